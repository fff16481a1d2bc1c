//! `[[workloads]]` and `[chaos]`: what runs beside the steps.

use ringsim_store::ring::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{
    Blob, Cluster, Delay, Distribution, Fraction, Size, StepParams, Time, TimeRange, Turn,
    table::table,
};

table! {
    /// Clients that send generated requests.
    pub struct Workload {
        /// What the clients do.
        kind: WorkloadKind,
        /// The bucket, if it is not the scenario's.
        bucket: Option<Blob>,
        /// The bucket type, if it is not the scenario's.
        bucket_type as "type": Option<String>,
        /// How many clients there are.
        clients: u32 = 5,
        /// How many keys they share.
        keys: u32 = 100,
        /// How often each key is chosen.
        distribution: Distribution,
        /// What each value weighs.
        value_size: Size,
        /// What each key's name starts with. `{seed}` stands for the run's seed.
        prefix: String,
        /// The share of operations that only read: 0.5, or for `update` none.
        reads: Option<Fraction>,
        /// The share of operations that delete.
        deletes: Fraction,
        /// When the clients begin.
        start: Time,
        /// How long they go on.
        duration: Option<Time>,
        /// How many operations they make in all; 1000 if there is no `duration`.
        #[serde(alias = "ops")]
        operations: Option<u64>,
        /// Operations a second over all clients. Without it, each sends when it is answered.
        rate: Option<f64>,
        /// How the operations of a `rate` are spread over time.
        arrivals: Arrivals,
        /// When a client gives up on a request.
        #[serde(alias = "client_timeout")]
        timeout: Option<Time>,
        /// How often a client repeats an operation that has failed or timed out.
        retries: u8,
        /// The wait before the first retry. It doubles with each one.
        backoff: TimeRange,
        /// The zone that the clients are in. They use its nodes first.
        zone: Option<String>,
        /// The parameters of every request.
        params: StepParams,
        /// Which node a client sends to.
        routing: Routing,
        /// For `set`: whether a lock serialises the clients.
        lock: bool,
        /// For `update`: whether its puts have the entries that an `index` workload scans.
        indexed: bool,
        /// For `visibility`: the delays between a write and its read.
        after: Vec<Delay>,
        /// For `script`: the function that is one turn of one client.
        function: Option<String>,
        /// For `script`: the only turns that are taken, as `shrink` lists them.
        turns: Vec<Turn>,
    }
}

impl Workload {
    /// The start of each key's name, in the run of `seed`.
    pub(crate) fn prefix_for(&self, seed: u64) -> String {
        self.prefix.replace("{seed}", &seed.to_string())
    }

    /// The share of operations that only read.
    #[inline]
    pub(crate) fn read_share(&self) -> f64 {
        match (self.reads, self.kind) {
            (Some(share), _) => share.0,
            (None, WorkloadKind::Update) => 0.0,
            (None, _) => 0.5,
        }
    }

    /// The nodes of its clients' zone, if they are in one.
    pub(crate) fn neighbours<'a>(&self, cluster: &'a Cluster) -> &'a [NodeId] {
        self.zone.as_ref().map_or(&[], |it| cluster.zone(it))
    }

    /// How many operations it makes, as far as that is known beforehand.
    pub(crate) fn expected_operations(&self) -> f64 {
        let paced = self.rate.zip(self.duration);
        let by_rate = paced.map(|(rate, time)| rate * time.as_secs_f64());
        let by_count = self.operation_limit().map(|count| count as f64);
        itertools::chain(by_rate, by_count)
            .reduce(f64::min)
            .unwrap_or(0.0)
    }

    /// How many requests to make room for, rather more than fewer; 0 if that depends on the answers.
    pub(crate) fn likely_requests(&self) -> usize {
        use WorkloadKind::{Set, Update, Visibility};
        /// A long workload's room grows as it runs, so that one which ends early never asks for it.
        const MOST_TIMED: f64 = 4e6;
        let each = 1 + usize::from(matches!(self.kind, Update | Set | Visibility));
        let turns = self.expected_operations();
        each * match (self.duration, self.rate) {
            (None, _) => turns as usize,
            (Some(_), Some(_)) => (turns + 4.0 * turns.sqrt()).min(MOST_TIMED) as usize,
            (Some(_), None) => 0,
        }
    }

    /// The number of operations after which it ends, unless only `duration` ends it.
    pub(crate) fn operation_limit(&self) -> Option<u64> {
        self.operations.or(self.duration.is_none().then_some(1000))
    }
}

/// What a workload's clients do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkloadKind {
    /// Read, and write unique values with their last context.
    #[default]
    Register,
    /// Read a key, and write it back with that context.
    Update,
    /// Read a set, add an element and write it back, taking the union of siblings.
    Set,
    /// Increment and read Riak's old counters.
    Counter,
    /// Scan an index beside writes and deletes.
    Index,
    /// Run jobs beside writes and deletes.
    #[serde(alias = "mapred")]
    MapReduce,
    /// Write a fresh key, wait, and read it.
    Visibility,
    /// Call a `function` of the scenario's scripts.
    Script,
}

/// Which node a client sends to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Routing {
    /// Client i uses node i, wrapping.
    #[default]
    Sticky,
    /// The same, but a client that gets no answer moves to the next node, and back later.
    Failover,
    /// Any node, anew for each request.
    Random,
}

/// How the operations of a `rate` are spread over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    /// At random, as independent users send them.
    #[default]
    Poisson,
    /// At equal intervals.
    Even,
}

table! {
    /// Random faults. The seed picks which kinds are on, their targets and how long each lasts.
    pub struct Chaos {
        /// The fault steps to draw from.
        faults: Vec<FaultKind> = FaultKind::ALL.to_vec(),
        /// The time between faults.
        every: TimeRange = TimeRange::seconds(10, 60),
    }
}

/// A fault step that chaos can draw.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// Split the nodes into groups.
    Partition,
    /// Cut links one way.
    Cut,
    /// Stop a node cleanly.
    Stop,
    /// Kill a node's process.
    Kill,
    /// Cut a node's power.
    PowerOff,
    /// Freeze a node.
    Pause,
    /// Destroy a node for good.
    Lose,
    /// Erase a node's data.
    Wipe,
    /// Fail or slow a node's writes.
    Disk,
    /// Slow links, or make them lose or duplicate messages.
    Link,
    /// Move a node's clock.
    Skew,
    /// Hold back a kind of message.
    Hold,
    /// Drop a kind of message.
    Drop,
    /// Add a node.
    Join,
    /// Have a node hand off and leave.
    Leave,
    /// Replace a node with a new one.
    Replace,
    /// Remove a node without handoff.
    ForceRemove,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();
}
