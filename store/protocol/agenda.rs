//! The requests that a node has under way: their ids, their deadlines, and which stand still.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

use slotmap::{DefaultKey, Key, SecondaryMap, SlotMap};

use super::trace::Strand;
use super::{Effect, Io, Timer};
use crate::time::{Nanos, SECOND};

/// A request that stands still and that no one resumes is dropped after this long.
const LONGEST_HOLD: Nanos = 365 * 86_400 * SECOND;

/// Names a request on the node that coordinates it. A node never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId {
    /// Tells it from the requests of the node's earlier processes, whose answers may still come.
    series: u32,
    slot: DefaultKey,
}

impl RequestId {
    /// For messages that are not answered.
    pub(crate) fn none() -> RequestId {
        let slot = DefaultKey::null();
        RequestId { series: 0, slot }
    }
}

/// The subsystem that runs a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Coordinator,
    Scans,
    Jobs,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    owner: Owner,
    deadline: Nanos,
    strand: Strand,
    /// While it stands still, the time that it will have left when it goes on.
    time_left: Option<Nanos>,
}

/// Nearly every request ends long before its deadline, so deadlines are kept here, and the host
/// is asked for a timer only when none is set for as early a time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Agenda {
    boot: u32,
    /// What its ids begin with: `boot`, unless a search has set it.
    series: u32,
    entries: SlotMap<DefaultKey, Entry>,
    /// May also hold deadlines that have been moved, or whose requests have ended.
    deadlines: BinaryHeap<Reverse<(Nanos, DefaultKey)>>,
    /// When the host's timers will fire, latest first.
    timers: Vec<Nanos>,
}

impl PartialEq for Agenda {
    fn eq(&self, other: &Agenda) -> bool {
        (self.boot, self.series) == (other.boot, other.series)
            // As slices they would go to `memcmp`, which takes long over an empty vector.
            && self.timers.iter().eq(&other.timers)
            && self.entries.iter().eq(&other.entries)
    }
}

impl Hash for Agenda {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.series.hash(state);
        (self.entries.iter()).for_each(|(slot, it)| (slot, it.deadline, it.strand).hash(state));
    }
}

impl Agenda {
    /// The agenda of a node's `boot`th process.
    pub fn new(boot: u32) -> Agenda {
        Agenda {
            boot,
            series: boot,
            ..Agenda::default()
        }
    }

    /// Which of the node's processes this is.
    pub fn boot(&self) -> u32 {
        self.boot
    }

    #[inline]
    pub fn open(&mut self, owner: Owner, deadline: Nanos, io: &mut Io) -> RequestId {
        let slot = self.entries.insert(Entry {
            owner,
            deadline,
            strand: io.strand,
            time_left: None,
        });
        self.watch(slot, deadline, io);
        let series = self.series;
        RequestId { series, slot }
    }

    #[inline]
    pub fn close(&mut self, id: RequestId) {
        self.entries.remove(id.slot);
        self.earliest();
    }

    pub fn postpone(&mut self, id: RequestId, deadline: Nanos, io: &mut Io) {
        self.entries[id.slot].deadline = deadline;
        self.watch(id.slot, deadline, io);
    }

    /// Makes a request and its timeout stand still.
    pub fn hold(&mut self, id: RequestId, io: &mut Io) {
        let entry = &mut self.entries[id.slot];
        entry.time_left = Some(entry.deadline.saturating_sub(io.now));
        self.postpone(id, io.now + LONGEST_HOLD, io);
    }

    pub fn is_held(&self, id: RequestId) -> bool {
        self.entries[id.slot].time_left.is_some()
    }

    /// Lets a request go on, and says whose it is, if it stands still.
    pub fn resume(&mut self, id: RequestId, io: &mut Io) -> Option<Owner> {
        let entry = self.entries.get_mut(id.slot);
        let entry = entry.filter(|_| id.series == self.series)?;
        let (owner, time_left) = (entry.owner, entry.time_left.take()?);
        self.postpone(id, io.now + time_left, io);
        Some(owner)
    }

    /// The next request whose deadline has passed; `io` takes up its strand. Its owner closes or
    /// postpones it, and the node asks again until there is none.
    pub fn expired(&mut self, io: &mut Io) -> Option<(RequestId, Owner)> {
        while self.timers.pop_if(|at| *at <= io.now).is_some() {}
        let (deadline, slot) = self.earliest()?;
        if deadline > io.now {
            self.set_timer(deadline, io);
            return None;
        }
        self.deadlines.pop();
        let (series, entry) = (self.series, &self.entries[slot]);
        io.strand = entry.strand;
        Some((RequestId { series, slot }, entry.owner))
    }

    /// Whether no request is under way, but for those that stand still.
    pub fn is_idle(&self) -> bool {
        self.entries.values().all(|it| it.time_left.is_some())
    }

    /// Forgets the host's timers and, if no request is open, all the rest. Returns whether it did.
    pub fn tidy(&mut self) -> bool {
        self.timers.clear();
        if self.entries.is_empty() {
            *self = Agenda::default();
        }
        self.entries.is_empty()
    }

    pub fn begin_series(&mut self, series: u32) {
        if self.entries.is_empty() {
            self.series = series;
        }
    }

    pub fn open_ids(&self) -> impl Iterator<Item = RequestId> {
        let series = self.series;
        (self.entries.keys()).map(move |slot| RequestId { series, slot })
    }

    pub fn next_deadline(&self) -> Option<Nanos> {
        self.entries.values().map(|it| it.deadline).min()
    }

    #[inline]
    fn watch(&mut self, slot: DefaultKey, deadline: Nanos, io: &mut Io) {
        self.deadlines.push(Reverse((deadline, slot)));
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
    fn earliest(&mut self) -> Option<(Nanos, DefaultKey)> {
        if self.entries.is_empty() {
            self.deadlines.clear();
        }
        while let Some(&Reverse((deadline, slot))) = self.deadlines.peek() {
            if (self.entries.get(slot)).is_some_and(|it| it.deadline == deadline) {
                return Some((deadline, slot));
            }
            self.deadlines.pop();
        }
        None
    }
}

/// A subsystem's state for each of its requests on the [`Agenda`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table<T>(SecondaryMap<DefaultKey, (RequestId, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(SecondaryMap::new())
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn insert(&mut self, id: RequestId, state: T) {
        self.0.insert(id.slot, (id, state));
    }

    #[inline]
    pub fn get(&mut self, id: RequestId) -> Option<&mut T> {
        let (own, state) = self.0.get_mut(id.slot)?;
        (own.series == id.series).then_some(state)
    }

    /// Ends a request, if it is under way.
    #[inline]
    pub fn close(&mut self, id: RequestId, agenda: &mut Agenda) -> Option<T> {
        self.get(id)?;
        agenda.close(id);
        self.0.remove(id.slot).map(|(_, state)| state)
    }

    pub fn states(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|(_, state)| state)
    }

    pub fn ids(&self) -> Vec<RequestId> {
        self.0.values().map(|(id, _)| *id).collect()
    }
}
