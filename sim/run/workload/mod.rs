//! Generated clients. This file decides when each takes a turn; one file for each kind says what
//! a turn is.

mod counter;
mod index;
mod keys;
mod mapreduce;
mod register;
mod retry;
mod script;
mod set;
mod update;
mod visibility;

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use ringsim_store::props::Params;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{Bucket, Cause, Content};

use super::{Origin, Sim};
use crate::history::ClientId;
use crate::scenario::{Arrivals, Error, Routing, Workload, WorkloadKind, bucket_named, limits};
use crate::world::State;
pub(super) use keys::key;

/// How long a client that sends as soon as it is answered waits after its node was down.
const RECONNECT: Nanos = 100 * MILLISECOND;
/// The pace of clients that only `duration` stops is measured over at least this many turns.
const LAP: u64 = 20_000;

/// What a kind of workload does.
trait Work: 'static {
    /// One turn of one client.
    async fn turn(&self, shared: &Shared, turn: Turn<'_>);
}

/// What all clients of a workload have in common.
#[derive(Clone)]
struct Shared {
    sim: Sim,
    /// The workload's place in the scenario, from 0.
    number: usize,
    spec: Workload,
    bucket: Bucket,
    /// Whether the bucket takes a write only with the context of the key's present version.
    is_consistent: bool,
    /// The parameters of every request.
    params: Params,
    /// The start of each key's name.
    prefix: String,
    keys: keys::Keys,
    /// The nodes of the clients' zone, if they are in one.
    zone: Vec<NodeId>,
    /// When the current lap began, and how many turns it has had.
    lap: Cell<(Nanos, u64)>,
}

struct Client {
    /// Its place in the workload, from 0.
    number: u32,
    id: ClientId,
    cause: Cause,
    /// How many more operations it may make.
    left: Cell<u64>,
}

#[derive(Clone, Copy)]
struct Turn<'a> {
    client: &'a Client,
    /// The turn's place among all of the workload's, from 0. No two turns have the same.
    serial: u64,
    /// The origin of its first request.
    origin: Origin,
    /// The key of the draws that say what it does. A retry has the same.
    cause: Cause,
    /// How many attempts came before this one.
    attempt: u8,
}

/// What a turn does, by the workload's shares of `reads` and `deletes`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Read,
    Write,
    Delete,
}

pub(super) fn start(sim: &Sim, number: usize) {
    let spec = &sim.scenario().workloads[number];
    let (bucket_type, bucket) = sim.scenario().workload_target(spec);
    let bucket = bucket_named(bucket_type, bucket.0.clone());
    let is_consistent = sim.world().catalog().props_of(&bucket).consistent;
    let shared = Shared {
        sim: sim.clone(),
        number,
        spec: spec.clone(),
        bucket,
        is_consistent,
        params: spec.params.store,
        prefix: spec.prefix_for(sim.seed()),
        keys: keys::Keys::of(spec),
        zone: spec.neighbours(&sim.scenario().cluster).to_vec(),
        lap: Cell::new((spec.start.nanos(), 0)),
    };
    match spec.kind {
        WorkloadKind::Register => launch(register::Register::default(), shared),
        WorkloadKind::Update => launch(update::Update, shared),
        WorkloadKind::Set => launch(set::Set::new(&shared), shared),
        WorkloadKind::Counter => launch(counter::Counter::new(&shared), shared),
        WorkloadKind::Visibility => launch(visibility::Visibility, shared),
        WorkloadKind::Index => launch(index::Index::default(), shared),
        WorkloadKind::MapReduce => launch(mapreduce::MapReduce::default(), shared),
        WorkloadKind::Script => script::start(shared),
    }
}

fn launch<W: Work>(work: W, shared: Shared) {
    let both = Rc::new((work, shared));
    let Shared { sim, spec, .. } = &both.1;
    let cause = sim.cause("workload").with(both.1.number as u64);
    let clients = u64::from(spec.clients);
    for number in 0..spec.clients {
        let share = |total: u64| total / clients + u64::from(u64::from(number) < total % clients);
        let client = Client {
            number,
            id: sim.client(&format!("w{}c{}", both.1.number + 1, number + 1)),
            cause: cause.with(number.into()),
            left: Cell::new(spec.operation_limit().map_or(u64::MAX, share)),
        };
        match spec.rate {
            Some(rate) => {
                sim.spawn_work(both.1.end(), open_loop(both.clone(), Rc::new(client), rate))
            }
            None => sim.spawn_work(both.1.end(), closed_loop(both.clone(), client)),
        }
    }
}

/// Begins each turn as soon as the last has ended.
async fn closed_loop<W: Work>(both: Rc<(W, Shared)>, client: Client) -> Result<(), Error> {
    let (work, shared) = &*both;
    let sim = &shared.sim;
    sim.sleep_until(shared.spec.start.nanos()).await;
    for count in 0.. {
        let now = sim.now();
        if now >= shared.end() || !client.spend() {
            break;
        }
        if shared.spec.operation_limit().is_none() {
            shared.check_pace(now)?;
        }
        let (serial, origin) = shared.plan(&client, count)?;
        retry::persist(work, shared, Turn::first(&client, serial, origin)).await;
        if !sim.world().state(origin.via).is_alive() {
            sim.sleep(RECONNECT).await;
        }
    }
    shared.note_end(sim.now());
    Ok(())
}

/// Begins turns at its share of a rate, however long they take.
async fn open_loop<W: Work>(
    both: Rc<(W, Shared)>,
    client: Rc<Client>,
    rate: f64,
) -> Result<(), Error> {
    let shared = &both.1;
    // How many turns of all the clients are expected before this one.
    let mut turns = 0.0;
    for count in 0.. {
        turns = match shared.spec.arrivals {
            Arrivals::Even => shared.serial(&client, count) as f64,
            Arrivals::Poisson => {
                let draw = client.cause.with(count).named("arrival").fraction();
                turns - libm::log1p(-draw) * f64::from(shared.spec.clients)
            }
        };
        let after = turns * SECOND as f64 / rate;
        let due = shared.spec.start.nanos().saturating_add(after as Nanos);
        if due >= shared.end() || client.left.get() == 0 {
            shared.note_end(if client.left.get() == 0 {
                shared.sim.now()
            } else {
                due
            });
            break;
        }
        shared.sim.sleep_until(due).await;
        if !client.spend() {
            break;
        }
        let (serial, mut origin) = shared.plan(&client, count)?;
        origin.due = Some(due);
        let (both, client) = (both.clone(), client.clone());
        shared.sim.spawn(async move {
            retry::persist(&both.0, &both.1, Turn::first(&client, serial, origin)).await;
        });
    }
    Ok(())
}

impl Client {
    /// Takes one operation from the client's share, if there is one.
    #[inline]
    fn spend(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) > 0
    }
}

impl Shared {
    #[inline]
    fn end(&self) -> Nanos {
        let duration = self.spec.duration;
        duration.map_or(Nanos::MAX, |duration| {
            self.spec.start.nanos() + duration.nanos()
        })
    }

    /// A client has begun its last turn, or in a closed loop ended it.
    fn note_end(&self, at: Nanos) {
        let stretch = self.spec.start.nanos()..at.min(self.end());
        self.sim.recorder().history.note_work(self.number, stretch);
    }

    fn error(&self, message: &str) -> Error {
        let place = format!("workloads.{}", self.number + 1);
        self.sim.scenario().error_at(place, message)
    }

    /// Counts a turn, and refuses early what would otherwise run for minutes to the limit.
    fn check_pace(&self, now: Nanos) -> Result<(), Error> {
        let (began, turns) = self.lap.get();
        if turns < LAP.max(u64::from(self.spec.clients) * 10) {
            self.lap.set((began, turns + 1));
            return Ok(());
        }
        self.lap.set((now, 1));
        let limit = limits::OPERATIONS;
        let to_come = turns as f64 * (self.end() - now) as f64 / (now - began) as f64;
        if to_come <= limit as f64 {
            return Ok(());
        }
        let message = format!(
            "these clients spin with too little time passing: \
             at this pace the run goes past the limit of {limit} operations"
        );
        let help = "set a `rate`, shorten `duration`, or give the network more latency";
        Err(self.error(&message).with_help(help))
    }

    #[inline]
    fn serial(&self, client: &Client, count: u64) -> u64 {
        count * u64::from(self.spec.clients) + u64::from(client.number)
    }

    /// The serial and origin of a client's `count`th turn.
    #[inline]
    fn plan(&self, client: &Client, count: u64) -> Result<(u64, Origin), Error> {
        if self.sim.recorder().history.ops().len() as u64 > limits::OPERATIONS {
            let message = format!(
                "the run is past the limit of {} operations",
                limits::OPERATIONS
            );
            return Err(self
                .error(&message)
                .with_help("shorten `duration`, or set a `rate`"));
        }
        let cause = client.cause.with(count);
        let via = match (self.spec.kind, self.spec.routing) {
            // A script routes each request itself, and a choice here would use up its next retry.
            (WorkloadKind::Script, Routing::Failover) => self.sim.lowest_running(),
            _ => self.route(client, cause),
        };
        let origin = Origin {
            timeout: self.spec.timeout.map(|timeout| timeout.nanos()),
            beside: self.zone.first().copied(),
            ..Origin::new(client.id, via, cause)
        };
        Ok((self.serial(client, count), origin))
    }

    /// A sticky client keeps to its node even when that is down. A random one is behind a load
    /// balancer, which passes over nodes that refuse connections. A zone's own nodes come first.
    #[inline]
    fn route(&self, client: &Client, cause: Cause) -> NodeId {
        let world = self.sim.world();
        if self.spec.routing != Routing::Random {
            let nodes = u32::from(self.sim.scenario().cluster.nodes);
            let next = |by| NodeId::from_index(((client.number + by) % nodes) as usize);
            let near = |by| self.zone[(client.number as usize + by) % self.zone.len()];
            let near = (0..self.zone.len())
                .map(near)
                .filter(|it| world.state(*it) != State::Absent);
            let far = (0..nodes).map(next).filter(|it| !self.zone.contains(it));
            let mut order = near.chain(far).map(|it| world.address_of(it));
            let node = match self.spec.routing {
                Routing::Failover => self.sim.failover().choose(client.id, order, world.now()),
                _ => order.next(),
            };
            return node.unwrap_or(NodeId(1));
        }
        let (nodes, draw) = (world.highest_node().0.into(), cause.named("node"));
        let pick = |attempt| NodeId::from_index(draw.with(attempt).below(nodes) as usize);
        let alive = |node: &NodeId| world.is_serving(*node);
        let near = self.zone.iter().copied().filter(alive);
        if let count @ 1.. = near.clone().count() as u64 {
            return { near }
                .nth(draw.below(count) as usize)
                .unwrap_or(NodeId(1));
        }
        let mut picks = (0..nodes * 2)
            .map(pick)
            .chain((0..nodes as usize).map(NodeId::from_index));
        picks.find(alive).unwrap_or(NodeId(1))
    }

    #[inline]
    fn verb(&self, turn: Turn<'_>) -> Verb {
        match turn.cause.named("verb").fraction() {
            draw if draw < self.spec.read_share() => Verb::Read,
            draw if draw < self.spec.read_share() + self.spec.deletes.0 => Verb::Delete,
            _ => Verb::Write,
        }
    }

    /// The number of the key that a turn is about, from 0.
    #[inline]
    fn pick(&self, turn: Turn<'_>) -> u32 {
        (self.spec.distribution).draw(self.spec.keys, turn.cause.named("key"))
    }

    /// A number that no other turn of the run has.
    #[inline]
    fn unique(&self, turn: Turn<'_>) -> u64 {
        let workloads = self.sim.scenario().workloads.len() as u64;
        let attempts = u64::from(self.spec.retries) + 1;
        (turn.serial * attempts + u64::from(turn.attempt)) * workloads + self.number as u64
    }

    /// A value that no other turn writes.
    #[inline]
    fn unique_value(&self, turn: Turn<'_>) -> Bytes {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(self.unique(turn)).as_bytes();
        [b"w", digits].concat().into()
    }

    /// That value, with the workload's `value_size`.
    #[inline]
    fn content(&self, turn: Turn<'_>) -> Content {
        Content::new(self.unique_value(turn)).padded_to(self.spec.value_size.0)
    }
}
