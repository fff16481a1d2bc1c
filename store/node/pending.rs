//! The requests that a node is coordinating, and their deadlines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

use super::{Effect, Io, Timer};
use crate::Cause;
use crate::coordinator::Machine;
use crate::time::Nanos;

/// Names a request on the node that coordinates it. A node never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId {
    serial: u32,
    slot: u32,
}

impl RequestId {
    /// For messages that are not answered.
    pub(crate) const NONE: RequestId = RequestId {
        serial: 0,
        slot: u32::MAX,
    };
}

#[derive(Debug)]
struct Entry {
    serial: u32,
    deadline: Nanos,
    cause: Cause,
    machine: Machine,
}

/// Nearly every request ends long before its deadline, so deadlines are kept here, and the host
/// is asked for a timer only when none is set for as early a time.
#[derive(Debug, Default)]
pub(crate) struct Pending {
    entries: Slab<Entry>,
    serial: u32,
    /// May also hold deadlines that have been moved, or whose requests have ended.
    deadlines: BinaryHeap<Reverse<(Nanos, RequestId)>>,
    /// When the host's timers will fire, latest first.
    timers: Vec<Nanos>,
}

impl Pending {
    /// The id that the next [`Pending::insert`] gives.
    #[inline]
    pub fn next_id(&self) -> RequestId {
        RequestId {
            serial: self.serial,
            slot: self.entries.vacant_key() as u32,
        }
    }

    #[inline]
    pub fn insert(&mut self, machine: Machine, deadline: Nanos, io: &mut Io) -> RequestId {
        let id = self.next_id();
        self.serial = self.serial.wrapping_add(1);
        self.entries.insert(Entry {
            serial: id.serial,
            deadline,
            cause: io.cause,
            machine,
        });
        self.watch(id, deadline, io);
        id
    }

    #[inline]
    fn entry(&mut self, id: RequestId) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(id.slot as usize)?;
        (entry.serial == id.serial).then_some(entry)
    }

    #[inline]
    pub fn get(&mut self, id: RequestId) -> Option<&mut Machine> {
        self.entry(id).map(|entry| &mut entry.machine)
    }

    pub fn remove(&mut self, id: RequestId) {
        if self.entry(id).is_some() {
            self.entries.remove(id.slot as usize);
            self.earliest();
        }
    }

    pub fn postpone(&mut self, id: RequestId, deadline: Nanos, io: &mut Io) {
        if let Some(entry) = self.entry(id) {
            entry.deadline = deadline;
            self.watch(id, deadline, io);
        }
    }

    /// The next request whose deadline has passed; `io` takes on its cause. The caller removes
    /// or postpones it, and asks again until there is none.
    pub fn expired(&mut self, io: &mut Io) -> Option<RequestId> {
        while self.timers.pop_if(|at| *at <= io.now).is_some() {}
        let (deadline, id) = self.earliest()?;
        if deadline > io.now {
            self.set_timer(deadline, io);
            return None;
        }
        self.deadlines.pop();
        io.cause = self.entry(id)?.cause;
        Some(id)
    }

    /// Whether any request is under way. A scan or job that stands still is not.
    pub fn is_busy(&self) -> bool {
        self.entries
            .iter()
            .any(|(_, entry)| !entry.machine.is_held())
    }

    /// Forgets every request, as a crash does.
    pub fn clear(&mut self) {
        *self = Pending {
            serial: self.serial,
            ..Pending::default()
        };
    }

    #[inline]
    fn watch(&mut self, id: RequestId, deadline: Nanos, io: &mut Io) {
        self.deadlines.push(Reverse((deadline, id)));
        self.set_timer(deadline, io);
    }

    #[inline]
    fn set_timer(&mut self, at: Nanos, io: &mut Io) {
        if self.timers.last().is_none_or(|&set| at < set) {
            self.timers.push(at);
            io.emit(Effect::Timer(at, Timer::Deadline));
        }
    }

    /// The earliest deadline that still stands.
    #[inline]
    fn earliest(&mut self) -> Option<(Nanos, RequestId)> {
        if self.entries.is_empty() {
            self.deadlines.clear();
        }
        while let Some(&Reverse((deadline, id))) = self.deadlines.peek() {
            if self.entry(id).is_some_and(|e| e.deadline == deadline) {
                return Some((deadline, id));
            }
            self.deadlines.pop();
        }
        None
    }
}
