//! All that a node is given beside its input, and all that it can do.

use serde_json::Value;

use super::{Message, Request, Response, Ticket, Timer};
use crate::mapreduce::functions::Functions;
use crate::object::{Key, Object};
use crate::props::Props;
use crate::ring::{Cover, NodeId, NodeSet, Partition, Replica, Ring};
use crate::time::{EPOCH, MICROSECOND, Micros, Nanos};
use crate::{Catalog, Cause, Config};

/// The surroundings of one input to a node.
pub struct Io<'a> {
    /// The time since the run began. Timers count in it.
    pub now: Nanos,
    /// How far the node's calendar clock is ahead, in nanoseconds.
    pub skew: i64,
    /// The key of the random draws for this input. Effects inherit it.
    pub cause: Cause,
    /// The cluster's settings.
    pub config: &'a Config,
    /// The buckets' properties.
    pub catalog: &'a Catalog,
    /// Runs users' functions.
    pub functions: &'a mut dyn Functions,
    /// Where effects go, each with its cause.
    pub effects: &'a mut Vec<(Cause, Effect)>,
    /// Whether the host wants [`Effect::Note`]s.
    pub tracing: bool,
}

/// Something that a node asks its host to do.
#[derive(Debug)]
pub enum Effect {
    /// Sends a message to a node, which may be this one.
    Send(NodeId, Message),
    /// Sets a timer for an instant.
    Timer(Nanos, Timer),
    /// Sets [`Timer::Disk`] for when a vnode's slow disk has done one write.
    AwaitDisk(Partition),
    /// Answers a client.
    Respond(Ticket, Response),
    /// The node has left the cluster, or been removed from it. It is to be stopped.
    Exit,
    /// Adds to the run's causal record. It changes nothing.
    Note(Box<Note>),
}

/// A decision of a node's that its messages do not show.
#[derive(Clone, Debug)]
pub enum Note {
    /// A node took a client's request.
    Asked {
        /// The request.
        request: Request,
        /// Its key's properties, if it has a key.
        props: Option<Box<Props>>,
        /// The ring, as the node had last heard it.
        ring: Ring,
        /// The nodes that it believed to be up.
        up: NodeSet,
    },
    /// An operation went on under another cause.
    Continued(Cause, Sequel),
    /// A scan, or one page of it, was sent to these vnodes.
    Covered(Vec<Cover>),
    /// A map phase took one input.
    Mapped {
        /// The vnode that it came to.
        partition: Partition,
        /// The input's key.
        key: Key,
        /// What was found there, or at another primary.
        object: Option<Object>,
        /// What the phase made of it.
        outputs: Vec<Value>,
    },
    /// A reduce function was called.
    Reduced {
        /// Its previous output, followed by the new inputs.
        inputs: Vec<Value>,
        /// How many of them were new.
        fresh: usize,
        /// What it returned.
        outputs: Vec<Value>,
    },
    /// A vnode's copy of a key changed, or was offered a version and stayed as it was.
    Stored {
        /// The vnode's partition.
        partition: Partition,
        /// The key.
        key: Key,
        /// What brought it about.
        why: Why,
        /// The version that the vnode was sent.
        incoming: Option<Object>,
        /// The copy before.
        before: Option<Object>,
        /// The copy after.
        after: Option<Object>,
        /// How far the node's clock was ahead, in nanoseconds.
        skew: i64,
    },
    /// A coordinator stopped waiting for replicas, and answered.
    Decided {
        /// The key.
        key: Key,
        /// Whether it was a write.
        write: bool,
        /// The preflist, and whether each replica had answered a read or stored a write.
        replicas: Vec<(Replica, bool)>,
        /// The answer.
        response: Response,
    },
}

/// A later part of an operation, which has random draws of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// A forwarded put is sent to another coordinator.
    Retry,
    /// A delete reads its key again, to have the tombstone reaped.
    Reap,
    /// A job reads a stored function, or the start of a link walk.
    Fetch,
}

/// What changed a vnode's copy of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// It coordinated a write.
    Coordinated,
    /// Another vnode coordinated a write.
    Replicated,
    /// Read repair.
    Repaired,
    /// Another vnode handed off to it.
    Received,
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

impl Io<'_> {
    /// The date by this node's clock.
    #[inline]
    pub fn clock(&self) -> Micros {
        (EPOCH + self.now / MICROSECOND).saturating_add_signed(self.skew / MICROSECOND as i64)
    }

    /// The date by this node's clock, in whole seconds.
    #[inline]
    pub fn seconds(&self) -> u32 {
        (self.clock() / 1_000_000) as u32
    }

    #[inline]
    pub(crate) fn emit(&mut self, effect: Effect) {
        self.effects.push((self.cause, effect));
    }

    #[inline]
    pub(crate) fn send(&mut self, to: NodeId, message: Message) {
        self.emit(Effect::Send(to, message));
    }

    pub(crate) fn after(&mut self, delay: Nanos, timer: Timer) {
        self.emit(Effect::Timer(self.now + delay, timer));
    }

    /// Starts a periodic timer at a random point of its period.
    pub(crate) fn stagger(&mut self, purpose: &str, period: Nanos, timer: Timer) {
        let cause = self.cause.named(purpose);
        let effect = Effect::Timer(self.now + cause.below(period), timer);
        self.effects.push((cause, effect));
    }

    /// Sets a periodic timer again, and gives this round draws of its own.
    pub(crate) fn repeat(&mut self, period: Nanos, timer: Timer) {
        self.cause = self.cause.with(self.now);
        self.after(period, timer);
    }

    /// Goes on under `cause`, and lets the causal record follow.
    pub(crate) fn continue_as(&mut self, cause: Cause, sequel: Sequel) {
        self.note(|| Note::Continued(cause, sequel));
        self.cause = cause;
    }

    #[inline]
    pub(crate) fn note(&mut self, note: impl FnOnce() -> Note) {
        if self.tracing {
            self.emit(Effect::Note(Box::new(note())));
        }
    }
}
