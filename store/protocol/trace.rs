//! A node's part of the trace: the decisions that its messages do not show, and what becomes of
//! each write.

use serde_json::Value;

use super::ensemble::Milestone;
use super::{Error, Request, Response};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::id::{EventId, OpId};
use crate::object::datatype::Applied;
use crate::object::{Clock, Discard, Dot, Key, Object, Rule, Sibling};
use crate::props::Props;
use crate::random::Cause;
use crate::ring::{Cover, NodeId, NodeSet, Partition, Preflist, Replica, Ring};

/// A thread of work. Messages, timers and queued tasks carry it, so that whatever they lead to
/// has its draws, its operation and its place in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strand {
    /// The key of its random draws.
    pub cause: Cause,
    /// The event that led here.
    pub after: EventId,
    /// The operation that set it off.
    pub op: OpId,
}

impl Strand {
    /// One that nothing led to.
    #[inline]
    pub fn new(cause: Cause) -> Strand {
        let (after, op) = (EventId::NONE, OpId::NONE);
        Strand { cause, after, op }
    }
}

/// What nodes have reported since their host last emptied it.
#[derive(Debug, Default)]
pub struct Trace {
    /// The latest event's id, if the trace is kept in full.
    latest: Option<EventId>,
    /// The events, each with its id and its strand.
    pub notes: Vec<(EventId, Strand, Note)>,
    /// The ends of copies of writes. These, and the two lists below, are always kept.
    pub ends: Vec<(OpId, End)>,
    /// The updates of data types.
    pub applied: Vec<Applied>,
    /// Writes, each with a delete that came without a context and found it.
    pub read_by_deletes: Vec<(OpId, OpId)>,
}

impl Trace {
    /// Keeps every event from now on.
    pub fn keep_in_full(&mut self) {
        self.latest.get_or_insert_default();
    }

    /// Whether every event is kept.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.latest.is_some()
    }

    /// The id for the next event, which may be one of the host's own.
    pub fn next_id(&mut self) -> EventId {
        let latest = self.latest.get_or_insert_default();
        latest.0 += 1;
        *latest
    }

    #[cold]
    pub(super) fn add(&mut self, strand: Strand, note: Note) -> EventId {
        let id = self.next_id();
        self.notes.push((id, strand, note));
        id
    }
}

/// How one copy of a write came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// A merge discarded it for this write, by this rule.
    GaveWay(OpId, Rule),
    /// It was taken off its disk, with nothing in its place.
    Removed(Why),
}

/// Something that a node did or decided.
#[derive(Clone, Debug)]
pub enum Note {
    /// It took a client's request.
    Asked(Asked),
    /// It went on to a later part of some work.
    Continued(Sequel),
    /// It heard from a node that it had believed to be down.
    SawUp(NodeId),
    /// It changed some bucket's properties, or heard of a change. This is now its view.
    Catalog(Box<Catalog>),
    /// It chose the vnodes for a request on one key.
    Placed(Placed),
    /// The event before did without this node, which looked down.
    PassedOver(NodeId),
    /// A scan, or one page of it, was sent to these vnodes.
    Covered(Vec<Cover>),
    /// Some keys had no primary for a scan. These of their nodes take no part in coverage.
    Uncovered(NodeSet),
    /// A vnode began to read its keys for a scan.
    Folded(Partition),
    /// A vnode answered a search while its index had not committed a write to this key.
    Uncommitted(Partition, Key),
    /// A vnode would not store or remove something.
    Refused(Partition, Error),
    /// It had no place for one more get, or put: this many were under way.
    TurnedAway(usize),
    /// A map phase took one input.
    Mapped(Mapped),
    /// A reduce function was called.
    Reduced(Reduced),
    /// A write was given its timestamp and its place in its key's history.
    Stamped(Stamped),
    /// A vnode's copy of a key changed, or was offered a version and stayed as it was.
    Stored(Stored),
    /// A coordinator merged its replicas' answers, and left values out.
    Merged(Merged),
    /// A coordinator stopped waiting for replicas, and answered.
    Decided(Decided),
    /// Something happened in an ensemble.
    Ensemble(Box<Milestone>),
    /// The event before went without word from this node.
    Unheard(NodeId),
}

/// See [`Note::Asked`].
#[derive(Clone, Debug)]
pub struct Asked {
    /// The request.
    pub request: Request,
    /// Its key's properties, if it has a key.
    pub props: Option<Box<Props>>,
    /// The cluster's settings.
    pub config: Box<Config>,
    /// The ring, as the node had last heard it.
    pub ring: Ring,
    /// The nodes that it believed to be up.
    pub up: NodeSet,
}

/// See [`Note::Placed`].
#[derive(Clone, Debug)]
pub struct Placed {
    /// The key.
    pub key: Key,
    /// Its primaries, as the node knew them, whether they looked up or not.
    pub primaries: Preflist,
    /// The vnodes that it chose.
    pub replicas: Preflist,
}

/// See [`Note::Mapped`].
#[derive(Clone, Debug)]
pub struct Mapped {
    /// The vnode that the input came to.
    pub partition: Partition,
    /// The input's key.
    pub key: Key,
    /// What was found there, or at another primary.
    pub object: Option<Object>,
    /// What the phase made of it.
    pub outputs: Vec<Value>,
}

/// See [`Note::Reduced`].
#[derive(Clone, Debug)]
pub struct Reduced {
    /// The function's previous output, followed by the new inputs.
    pub inputs: Vec<Value>,
    /// How many of them were new.
    pub fresh: usize,
    /// What it returned.
    pub outputs: Vec<Value>,
}

/// See [`Note::Stamped`].
#[derive(Clone, Debug)]
pub struct Stamped {
    /// The vnode that did it. A Dynamo-style coordinator has none.
    pub partition: Option<Partition>,
    /// The key.
    pub key: Key,
    /// The new value.
    pub sibling: Sibling,
    /// The clock of what it was meant to replace.
    pub context: Clock,
    /// The counter that it was given, unless it came with its own clock.
    pub dot: Option<Dot>,
    /// How far the node's clock was ahead, in nanoseconds.
    pub skew: i64,
}

/// See [`Note::Stored`].
#[derive(Clone, Debug)]
pub struct Stored {
    /// The vnode's partition.
    pub partition: Partition,
    /// The key.
    pub key: Key,
    /// What brought it about.
    pub why: Why,
    /// The version that the vnode was sent, or a new value alone, under its client's context.
    pub incoming: Option<Object>,
    /// The copy before.
    pub before: Option<Object>,
    /// The copy after.
    pub after: Option<Object>,
    /// The values that a merge left out.
    pub discards: Vec<Discard>,
}

/// See [`Note::Merged`].
#[derive(Clone, Debug)]
pub struct Merged {
    /// The different answers, in order of arrival.
    pub versions: Vec<Object>,
    /// The values of theirs that were left out.
    pub discards: Vec<Discard>,
}

/// See [`Note::Decided`].
#[derive(Clone, Debug)]
pub struct Decided {
    /// The key.
    pub key: Key,
    /// Whether it was a write.
    pub write: bool,
    /// The preflist, and whether each replica had answered a read or stored a write.
    pub replicas: Vec<(Replica, bool)>,
    /// How many of them it needed.
    pub need: u16,
    /// The answer.
    pub response: Response,
}

/// A later part of some work, which has random draws of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// A forwarded put is sent to another coordinator.
    Retry,
    /// A delete reads its key again, to have the tombstone reaped.
    Reap,
    /// A job reads a stored function, or the start of a link walk.
    Fetch,
    /// A vnode that has met its own forgotten writes has the key read, to spread its new epoch.
    Epoch,
    /// Anti-entropy reads a key whose hashes differ.
    Mend,
}

/// What changed a vnode's copy of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Why {
    /// It coordinated a write.
    Coordinated,
    /// Another vnode coordinated a write.
    Replicated,
    /// Read repair.
    Repaired,
    /// Another vnode handed off to it.
    Received,
    /// A neighbour sent its copy, for the operator's `repair`.
    Refilled,
    /// It had not been written for as long as `expiry`.
    Expired,
    /// It handed off, and deleted its data.
    HandedOff,
    /// It removed a tombstone.
    Reaped,
    /// Its disk was wiped or lost.
    Wiped,
    /// It had kept the key in memory, and its node stopped.
    Forgotten,
    /// The write had not reached the disk when the power went.
    PowerLost,
}

impl Why {
    /// Whether the version came in a transfer of a vnode's data.
    #[inline]
    pub fn is_transfer(self) -> bool {
        matches!(self, Why::Received | Why::Refilled)
    }
}
