//! The causes that an explanation gives.

use std::collections::BTreeSet;

use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{EventId, MessageKind};
use serde::Serialize;

use crate::history::{KeyId, OpId};
use crate::words::capital;

/// A way in which the store comes to surprise its clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    /// Of two concurrent values, the one with the later timestamp was kept.
    LaterTimestamp,
    /// With `last_write_wins`, the value that arrived later was kept.
    LaterArrival,
    /// A coordinator that had forgotten a key gave out a counter again.
    ReissuedCounter,
    /// A clock covered a value that no client had replaced.
    CoveredClock,
    /// A write whose context covered a value replaced it.
    Replaced,
    /// The copies of a value were wiped, forgotten or out of reach.
    CopiesLost,
    /// The replicas that a read counted lacked a write.
    QuorumMissedWrite,
    /// A read saw a write that had reached only some replicas.
    PartialWrite,
    /// Concurrent values were kept side by side.
    Siblings,
    /// Without dots, values that a context covered were kept as siblings.
    SiblingsWithoutDots,
    /// A write that failed or timed out was stored all the same.
    FailedWriteStored,
    /// Two vnodes each coordinated one put.
    CoordinatedTwice,
    /// `pr` or `pw` was reported met by too few primaries.
    TooFewPrimaries,
    /// Two conditional puts both passed their tests.
    ConditionsRaced,
    /// A copy outlived the tombstones that would have superseded it.
    ReapedTooSoon,
    /// A backend dropped a copy that had not been written for as long as `expiry`.
    Expired,
    /// A key of a write-once bucket had two values, and no clock to choose between them.
    WrittenTwice,
    /// A restored backup was merged with what the cluster held.
    RestoreMerged,
    /// A tombstone was never reaped.
    UnreapedTombstone,
    /// Primaries held different values at the end.
    NeverRepaired,
    /// A scan or job read a key from one replica, which was behind.
    SingleReplica,
    /// A vnode had a write, and its search index had not committed it yet.
    NotCommitted,
    /// Keys changed while a scan ran.
    NoSnapshot,
    /// A scan took one key from several vnodes.
    ReadTwice,
    /// Some keys had no live primary for a scan to read.
    NoCoverage,
    /// A request was refused, for want of replicas that looked up.
    TooFewReplicas,
    /// The vnode that was to store a write first turned it down.
    CoordinatorRefused,
    /// A request waited for replicas that did not answer.
    Stall,
    /// A request waited in a long queue, or was refused at one.
    Overload,
    /// A reduce function was given its own output.
    ReReduce,
    /// A job's input was not found, and a marker stood for it.
    NotFoundMarker,
    /// A delete's own read found nothing, so it wrote no tombstone.
    NothingDeleted,
    /// An update of a data type was concurrent with a removal, and won.
    ConcurrentRemoval,
    /// A job went on without a node that had some of its work.
    WorkerLost,
    /// The node that was asked knew of no working leader for a consistent key.
    NoLeader,
    /// A leader's round did not get a majority, or its own vnode.
    NoMajority,
    /// A compare-and-set did not have its key's present version.
    Conflict,
    /// A leader answered on its lease, after another had been elected.
    StaleLease,
    /// One of the `bugs` that break consensus on purpose.
    BrokenConsensus,
    /// An index query cannot find the keys of a consistent bucket.
    Unindexed,
    /// The node that was asked was not running, or went down.
    NodeDown,
    /// A request was refused for what it asked, or for what its own function did.
    Rejected,
    /// The record shows nothing out of the ordinary.
    #[default]
    Ordinary,
}

/// One cause.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reason {
    /// Its kind.
    pub mechanism: Mechanism,
    /// What happened, in sentences.
    pub text: String,
    /// The operations that it is about.
    pub operations: BTreeSet<OpId>,
    /// The numbers, from 1, of the top-level steps that it blames.
    pub faults: BTreeSet<usize>,
    /// What each fault that it blames did, those of chaos included.
    pub harms: Vec<Harm>,
    /// The events that it rests on.
    #[serde(skip)]
    pub(super) cited: BTreeSet<EventId>,
    /// For a request about many keys: the one that it tells of.
    #[serde(skip)]
    pub(super) key: Option<KeyId>,
    /// What became of the anomaly that it explains.
    #[serde(skip)]
    pub(super) sequel: Option<Sequel>,
}

/// What became of an anomaly.
#[derive(Clone, Debug)]
pub(super) struct Sequel {
    /// Whether it lasted to the end of the run, if the run shows that.
    pub lasted: Option<bool>,
    /// What the run shows.
    pub facts: String,
}

impl Sequel {
    pub fn sentence(&self) -> String {
        match self.lasted {
            Some(true) => format!("It lasted: {}.", self.facts),
            Some(false) => format!("It did not last: {}.", self.facts),
            None => capital(&self.facts) + ".",
        }
    }
}

/// What one fault did on the way to a failure.
#[derive(Clone, Debug, Serialize)]
pub struct Harm {
    /// The fault, as its step would say it.
    pub fault: String,
    /// The number of its top-level step, unless chaos caused it.
    pub step: Option<usize>,
    /// That of the fault which does the same once this one is taken out.
    pub next_step: Option<usize>,
    /// When it did this, in nanoseconds.
    pub at: Nanos,
    /// The operation that met it.
    pub op: Option<OpId>,
    /// What it did.
    #[serde(flatten)]
    pub mark: Mark,
}

/// What a fault did, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Mark {
    /// To a message: `stopped`, `delayed`, or `avoided`, since its receiver looked down. To a
    /// node: `erased` for a copy, `disk`, `queue`, `clock` or `down`.
    pub harm: &'static str,
    /// The node, or the message's sender.
    pub node: NodeId,
    /// The message's receiver.
    pub to: Option<NodeId>,
    /// Its kind, if it was sent.
    pub message: Option<MessageKind>,
}
