//! All that a node is given beside its input, and all that it can do.

use std::collections::VecDeque;

use super::trace::{Note, Sequel, Strand, Trace};
use super::{Message, Response, Ticket, Timer};
use crate::config::Config;
use crate::id::EventId;
use crate::job::functions::Functions;
use crate::random::Cause;
use crate::ring::{NodeId, Partition};
use crate::time::{EPOCH, MICROSECOND, Micros, Nanos};

/// The surroundings of one input to a node.
pub struct Io<'a> {
    /// The node's monotonic clock, which read 0 when the run began. Timers count in it. It may run
    /// fast or slow, so one node's readings mean nothing to another.
    pub now: Nanos,
    /// How far the node's calendar is ahead of that clock, in nanoseconds.
    pub skew: i64,
    /// The time since the run began. It is for the trace and for tidying up, since no real node
    /// could read it.
    pub true_time: Nanos,
    /// What this input is part of. Effects inherit it.
    pub strand: Strand,
    /// The cluster's settings.
    pub config: &'a Config,
    /// Runs users' functions for this node.
    pub functions: &'a mut dyn Functions,
    /// The machine under this node.
    pub hardware: &'a mut dyn Hardware,
    /// Where effects go, each with its strand.
    pub effects: &'a mut VecDeque<(Strand, Effect)>,
    /// Where the node says what it did, and why.
    pub trace: &'a mut Trace,
}

/// Something that a node asks its host to do.
#[derive(Debug)]
pub enum Effect {
    /// Sends a message to a node, which may be this one.
    Send(NodeId, Message),
    /// Sets a timer for a reading of [`Io::now`].
    Timer(Nanos, Timer),
    /// Has the machine do a vnode's work, and then fire the timer.
    Work(Partition, Work, Timer),
    /// Answers a client.
    Respond(Ticket, Response),
    /// The node has left the cluster, or been removed from it. It is to be stopped.
    Exit,
}

/// Says how a node's machine performs. The store knows no costs of its own.
pub trait Hardware {
    /// Whether the vnode of `partition` takes time over such work. If not, it is done at once.
    fn takes_time(&self, partition: Partition, class: WorkClass) -> bool;

    /// Whether the disk of `partition` refuses writes.
    fn is_failing(&self, partition: Partition) -> bool;

    /// The longest mailbox on any connected node, when anti-entropy last asked.
    fn longest_mailbox(&self) -> usize {
        0
    }
}

/// Something for a vnode to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// What it is.
    pub class: WorkClass,
    /// How many objects or index entries it is done to.
    pub size: u32,
    /// How much it moves to or from the disk.
    pub bytes: u32,
}

impl Work {
    #[inline]
    pub(crate) fn new(class: WorkClass, size: usize, bytes: usize) -> Work {
        let [size, bytes] = [size, bytes].map(|it| u32::try_from(it).unwrap_or(u32::MAX));
        Work { class, size, bytes }
    }
}

/// The kinds of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkClass {
    /// Looking keys up.
    Read,
    /// Putting objects on the disk, or taking them off it.
    Write,
    /// Reading on through the data or an index. Workers do it beside the vnode.
    Fold,
    /// Reading a batch of a transfer.
    Ship,
    /// Opening a new fallback's backend.
    Open,
}

impl Io<'_> {
    /// The date by this node's clock.
    #[inline]
    pub(crate) fn clock(&self) -> Micros {
        (EPOCH + self.now / MICROSECOND).saturating_add_signed(self.skew / MICROSECOND as i64)
    }

    /// The date by this node's clock, in whole seconds.
    #[inline]
    pub(crate) fn seconds(&self) -> u32 {
        (self.clock() / 1_000_000) as u32
    }

    /// How far this node's date is ahead of the true one, in nanoseconds.
    pub(crate) fn clock_error(&self) -> i64 {
        self.skew + self.now.wrapping_sub(self.true_time).cast_signed()
    }

    /// The key of the random draws for this input.
    #[inline]
    pub(crate) fn cause(&self) -> Cause {
        self.strand.cause
    }

    #[inline]
    pub(crate) fn emit(&mut self, effect: Effect) {
        self.effects.push_back((self.strand, effect));
    }

    #[inline]
    pub(crate) fn send(&mut self, to: NodeId, message: Message) {
        self.emit(Effect::Send(to, message));
    }

    pub(crate) fn after(&mut self, delay: Nanos, timer: Timer) {
        self.emit(Effect::Timer(self.now + delay, timer));
    }

    /// Sets a timer that begins a strand of its own, which draws from `cause`.
    pub(crate) fn start_timer(&mut self, delay: Nanos, timer: Timer, cause: Cause) {
        let effect = Effect::Timer(self.now + delay, timer);
        self.effects.push_back((Strand::new(cause), effect));
    }

    /// Starts a periodic timer at a random point of its period.
    pub(crate) fn stagger(&mut self, purpose: &str, period: Nanos, timer: Timer) {
        let cause = self.cause().named(purpose);
        self.start_timer(cause.below(period), timer, cause);
    }

    /// Sets a periodic timer again, and gives this round draws of its own.
    pub(crate) fn repeat(&mut self, period: Nanos, timer: Timer) {
        self.strand.cause = self.cause().with(self.now);
        self.start_timer(period, timer, self.cause());
    }

    /// Goes on to a later part of the work, which draws from `cause`.
    pub(crate) fn continue_as(&mut self, cause: Cause, sequel: Sequel) {
        self.strand.after = self.note(|| Note::Continued(sequel));
        self.strand.cause = cause;
    }

    /// Adds an event to the trace, if it is kept in full.
    #[inline]
    pub(crate) fn note(&mut self, note: impl FnOnce() -> Note) -> EventId {
        match self.trace.is_full() {
            true => self.trace.add(self.strand, note()),
            false => EventId::NONE,
        }
    }
}
