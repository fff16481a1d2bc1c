//! The one queue of everything that is going to happen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ringsim_store::protocol::Timer;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, EventId, Message, Response, Ticket};
use slab::Slab;

use super::Token;
use super::devices::{Device, Job};

/// The most messages that are kept beside the heap.
const IMMINENT: usize = 8;

/// A message on its way.
#[derive(Clone, Debug)]
pub(super) struct Packet {
    pub from: NodeId,
    pub to: NodeId,
    /// The connection that it was sent on.
    pub connection: u32,
    /// It follows the message's sending.
    pub strand: Strand,
    pub message: Message,
}

#[derive(Debug)]
pub(super) enum Event {
    Deliver(Packet),
    /// A node's timer, set during the `boot`th run of its process.
    Timer {
        node: NodeId,
        boot: u32,
        strand: Strand,
        timer: Timer,
    },
    /// A message would have arrived, and will be sent again. It has the key of its draws.
    Missing(Box<(Packet, Cause)>),
    /// What is missing on a link may be due to be sent again.
    Resend {
        from: NodeId,
        to: NodeId,
    },
    /// A device has finished a job of the `boot`th run of a node's process.
    Served {
        node: NodeId,
        boot: u32,
        device: Device,
        job: Job,
    },
    /// A client's request reaches its node.
    Request(Ticket),
    /// A response, sent in this event of the trace, reaches its client.
    Response(Ticket, EventId, Response),
    /// A client stops waiting.
    GiveUp(Ticket),
    /// `by` may have heard nothing from `of` for too long.
    Notice {
        of: NodeId,
        by: NodeId,
    },
    /// A node is no longer a member, and shuts down.
    Exit(NodeId),
    Alarm(Token),
}

impl Event {
    pub fn packet(&self) -> Option<&Packet> {
        match self {
            Event::Deliver(packet) => Some(packet),
            Event::Missing(lost) => Some(&lost.0),
            _ => None,
        }
    }

    fn is_periodic(&self) -> bool {
        matches!(self, Event::Timer { timer, .. } if timer.is_periodic())
    }
}

/// An event's time, its place among events of that time, and where it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Due(u128);

impl Due {
    const NEVER: Due = Due(u128::MAX);
    const SLOT_BITS: u32 = 26;

    fn time(self) -> Nanos {
        (self.0 >> 64) as Nanos
    }

    /// How many events had been pushed before it.
    fn serial(self) -> u64 {
        (self.0 as u64 >> Self::SLOT_BITS) - 1
    }

    fn slot(self) -> usize {
        self.0 as usize & ((1 << Self::SLOT_BITS) - 1)
    }
}

/// Events leave in order of time, then of arrival.
///
/// Timers are many and far off, and messages few and near. Keeping them in two heaps leaves the
/// busy one shallow. A third of all messages stay within a node, and come before all the others:
/// those never enter a heap.
#[derive(Debug, Default)]
pub(super) struct Queue {
    events: Slab<Event>,
    /// Messages that are due before all of `messages`, the last first.
    imminent: Vec<Due>,
    messages: BinaryHeap<Reverse<Due>>,
    timers: BinaryHeap<Reverse<Due>>,
    pushed: u64,
}

impl Queue {
    #[inline(always)]
    fn keep(&mut self, at: Nanos, event: Event) -> Reverse<Due> {
        let slot = self.events.insert(event) as u64;
        assert!(slot < 1 << Due::SLOT_BITS, "too many events are pending");
        self.pushed += 1;
        let order = self.pushed << Due::SLOT_BITS | slot;
        Reverse(Due(u128::from(at) << 64 | u128::from(order)))
    }

    #[inline]
    pub fn push_message(&mut self, at: Nanos, event: Event) {
        let Reverse(mut due) = self.keep(at, event);
        if self.messages.peek().is_none_or(|first| due < first.0) {
            let place = self.imminent.iter().rposition(|&other| other > due);
            self.imminent.insert(place.map_or(0, |at| at + 1), due);
            if self.imminent.len() <= IMMINENT {
                return;
            }
            due = self.imminent.remove(0);
        }
        self.messages.push(Reverse(due));
    }

    pub fn push_timer(&mut self, at: Nanos, event: Event) {
        let due = self.keep(at, event);
        self.timers.push(due);
    }

    #[inline]
    fn heads(&self) -> (Due, Due) {
        let head = |heap: &BinaryHeap<Reverse<Due>>| heap.peek().map_or(Due::NEVER, |due| due.0);
        let message = self.imminent.last().copied();
        (
            message.unwrap_or_else(|| head(&self.messages)),
            head(&self.timers),
        )
    }

    pub fn next_time(&self) -> Option<Nanos> {
        let (message, timer) = self.heads();
        (!self.events.is_empty()).then(|| message.min(timer).time())
    }

    /// The next event, unless it comes after `limit`.
    #[inline]
    pub fn pop(&mut self, limit: Nanos) -> Option<(Nanos, Event)> {
        let (message, timer) = self.heads();
        if message.min(timer).time() > limit {
            return None;
        }
        let due = match message < timer {
            true => (self.imminent.pop()).or_else(|| Some(self.messages.pop()?.0))?,
            false => self.timers.pop()?.0,
        };
        Some((due.time(), self.events.remove(due.slot())))
    }

    /// Whether anything but timers is pending.
    pub fn has_messages(&self) -> bool {
        !self.imminent.is_empty() || !self.messages.is_empty()
    }

    /// When the first timer is due that is not one of a node's periodic ones.
    pub fn next_unusual_time(&self) -> Nanos {
        let timers = self.timers.iter().map(|due| due.0);
        let unusual = timers.filter(|due| !self.events[due.slot()].is_periodic());
        unusual.min().unwrap_or(Due::NEVER).time()
    }

    /// The timers, in no order, each with its time.
    pub fn timers(&self) -> impl Iterator<Item = (Nanos, &Event)> {
        (self.timers.iter()).map(|Reverse(due)| (due.time(), &self.events[due.slot()]))
    }

    /// Makes every periodic timer later by `delay`.
    pub fn postpone_periodic(&mut self, delay: Nanos) {
        self.move_timers(|at, event| if event.is_periodic() { at + delay } else { at });
    }

    /// Gives each timer the time that `to` makes of its present one.
    pub fn move_timers(&mut self, to: impl Fn(Nanos, &Event) -> Nanos) {
        let mut timers = std::mem::take(&mut self.timers).into_vec();
        for Reverse(due) in &mut timers {
            let at = to(due.time(), &self.events[due.slot()]);
            due.0 = u128::from(at) << 64 | u128::from(due.0 as u64);
        }
        self.timers = timers.into();
    }

    /// How many events there have been.
    #[inline]
    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    /// Takes some of the messages in flight out.
    pub fn take_packets(&mut self, is_taken: impl Fn(&Packet) -> bool) -> Vec<Packet> {
        let taken = self.take_since(0, |it| it.packet().is_some_and(&is_taken));
        taken.iter().filter_map(Event::packet).cloned().collect()
    }

    /// Takes out some events that are no timers, of those that came after the first `pushed`.
    pub fn take_since(&mut self, pushed: u64, is_taken: impl Fn(&Event) -> bool) -> Vec<Event> {
        let mut taken = Vec::new();
        let mut stays = |due: &Due| {
            let goes = due.serial() >= pushed && is_taken(&self.events[due.slot()]);
            taken.extend(goes.then(|| self.events.remove(due.slot())));
            !goes
        };
        self.imminent.retain(&mut stays);
        self.messages.retain(|due| stays(&due.0));
        taken
    }

    /// The messages in flight, in no order.
    pub fn packets(&self) -> impl Iterator<Item = &Packet> {
        let dues = self.messages.iter().map(|due| &due.0).chain(&self.imminent);
        let events = dues.map(|due| &self.events[due.slot()]);
        events.filter_map(Event::packet)
    }
}
