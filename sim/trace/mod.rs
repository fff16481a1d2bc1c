//! The trace: all that happens in a run, each event with the one that led to it.
//!
//! Whatever interprets a run reads this, and infers nothing that the world or a node already knew.

mod words;

use ringsim_store::protocol::Timer;
use ringsim_store::protocol::trace::Note;
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{EventId, Message, MessageKind, OpId, Request, Response};

use crate::history::{FaultId, FaultPeriod};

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

/// The kinds of [`Event`].
#[derive(Clone, Debug)]
pub enum What {
    /// A client sent a request.
    Requested(Request),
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
    /// A timer fired.
    Woke(Timer),
    /// A node decided or stored something.
    Noted(Note),
    /// A node declared its connection to this one dead.
    Noticed(NodeId),
    /// A node's process started again after the fault, and sees no other node as up yet.
    Started,
    /// The fault was caused. Its immediate consequences come just before this.
    FaultBegan(FaultPeriod),
    /// The fault was lifted.
    FaultEnded,
}

/// Why a message was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Its connection was closed, by a partition or because a node went down.
    Disconnected,
    /// Its link loses a share of messages.
    Lossy,
    /// A `drop` step took it.
    Dropped,
}
