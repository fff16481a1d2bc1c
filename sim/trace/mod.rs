//! The trace: all that happens in a run, each event with the one that led to it.
//!
//! Whatever interprets a run reads this, and infers nothing that the world or a node already knew.

mod backlog;
pub(crate) mod ensembles;
pub(crate) mod words;

use ringsim_store::object::Discard;
use ringsim_store::protocol::Timer;
use ringsim_store::protocol::trace::Note;
use ringsim_store::ring::{NodeId, Partition, Replica};
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, EventId, Key, Message, MessageKind, Object, OpId, Request, Response};

use crate::history::{FaultId, FaultPeriod};
pub use backlog::{Backlog, Contents, Queue};

/// Is shown every event of a run, in order, and can change none of it.
pub trait Observer {
    /// Takes one event.
    fn see(&mut self, event: &Event);
}

impl<F: FnMut(&Event)> Observer for F {
    fn see(&mut self, event: &Event) {
        self(event);
    }
}

/// One happening. It displays as a sentence about its node.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its number. A message is known by that of its sending.
    pub id: EventId,
    /// The earlier event that led to it. Steps, requests and periodic timers have none.
    pub after: Option<EventId>,
    /// The operation that set it off.
    pub op: Option<OpId>,
    /// The fault that brought it about, or that slowed or skewed it.
    pub fault: Option<FaultId>,
    /// When it happened.
    pub at: Nanos,
    /// Where. A client's request and its response count as being at the client's node.
    pub node: Option<NodeId>,
    /// What happened.
    pub what: What,
}

impl Event {
    /// The key that it names. A message has that of the event which led to it.
    pub(crate) fn key(&self) -> Option<&Key> {
        match &self.what {
            What::Requested(request, _) => request.key(),
            What::Noted(Note::Asked(it)) => it.request.key(),
            What::Noted(Note::Placed(it)) => Some(&it.key),
            What::Noted(Note::Stamped(it)) => Some(&it.key),
            What::Noted(Note::Stored(it)) => Some(&it.key),
            What::Noted(Note::Merged(it)) => Some(it.versions[0].key()),
            What::Noted(Note::Decided(it)) => Some(&it.key),
            What::Noted(Note::Mapped(it)) => Some(&it.key),
            What::Noted(Note::Uncommitted(_, key)) => Some(key),
            What::Noted(Note::Ensemble(it)) => it.key.as_ref(),
            What::Remained(it) => Some(&it.key),
            _ => None,
        }
    }

    /// The message that it sends.
    pub(crate) fn message(&self) -> Option<&Message> {
        match &self.what {
            What::Sent(_, message) => Some(message),
            _ => None,
        }
    }

    /// The kind of message that it sends, a client's request or a response included.
    pub(crate) fn sends(&self) -> Option<MessageKind> {
        match &self.what {
            What::Requested(..) => Some(MessageKind::Request),
            What::Responded(_) => Some(MessageKind::Response),
            _ => Some(self.message()?.identity().0),
        }
    }
}

/// The kinds of [`Event`].
#[derive(Clone, Debug)]
pub enum What {
    /// A client sent a request. The key of its draws finds it again in another run of the seed.
    Requested(Request, Cause),
    /// A node sent its client a response.
    Responded(Response),
    /// A client stopped waiting.
    GaveUp,
    /// A node sent a message to this one.
    Sent(NodeId, Message),
    /// The message, request or response of the event before arrived, from this node.
    Arrived(NodeId, MessageKind),
    /// It was kept waiting by the fault. It may arrive later, or be lost.
    Held(NodeId, MessageKind),
    /// It will never arrive.
    Lost(NodeId, MessageKind, Loss),
    /// It will arrive twice.
    Doubled(NodeId, MessageKind),
    /// The fault keeps this vnode's disk busy with one write until this time.
    Slowed(Partition, Nanos),
    /// What the event before brought or began came to a long queue.
    Queued(Box<Backlog>),
    /// A timer fired.
    Woke(Timer),
    /// A node decided or stored something.
    Noted(Note),
    /// A node declared its connection to this one dead.
    Noticed(NodeId),
    /// A node's process ended.
    Ended,
    /// A node's process was frozen.
    Paused,
    /// It was thawed.
    Resumed,
    /// An operator took the node out of the cluster. It may have data still to hand off.
    Retired,
    /// A node's process started again after the fault, and sees no other node as up yet.
    Started,
    /// The fault was caused. Its immediate consequences come just before this.
    FaultBegan(FaultPeriod),
    /// The fault was lifted.
    FaultEnded,
    /// The run is over, and this is left of a key.
    Remained(Box<Remains>),
}

/// See [`What::Remained`].
#[derive(Clone, Debug)]
pub struct Remains {
    /// The key.
    pub key: Key,
    /// Its preflist, and what each vnode holds.
    pub replicas: Vec<(Replica, Option<Object>)>,
    /// The merge of those: the key's final state.
    pub merged: Option<Object>,
    /// The values that the merge leaves out.
    pub discards: Vec<Discard>,
}

/// Why a message was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Its connection was closed, by a partition or because a node went down.
    Disconnected,
    /// Its link loses a share of messages, and the network is not ordered.
    Lossy,
    /// A `drop` step took it.
    Dropped,
    /// It was a copy of a finished write, on its way to a disk that was wiped.
    Wiped,
}
