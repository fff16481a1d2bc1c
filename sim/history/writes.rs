//! What the simulator knows of each write, and clients do not: which replies had it, how its copies
//! ended, and whether the cluster has it at the end.

use std::hint::black_box;
use std::ops::Range;

use ringsim_store::Map;
use ringsim_store::object::Rule;
use ringsim_store::object::datatype::{self, Applied};
use ringsim_store::protocol::trace::{End, Why};
use smallvec::SmallVec;

use super::{FaultId, History, KeyId, OpId, span};

/// How a copy of a write came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A merge discarded it.
    GaveWay {
        /// The write that was kept.
        to: OpId,
        /// The rule by which the first vnode did. One that follows a read's merge goes by the clock.
        rule: Rule,
    },
    /// It was taken off its disk, with nothing in its place.
    Removed {
        /// How.
        why: Why,
        /// The fault that did it. A reap has none.
        fault: Option<FaultId>,
    },
}

impl Ending {
    /// What a node has reported, while a step was causing `fault`.
    #[inline]
    pub(crate) fn of(end: End, fault: Option<FaultId>) -> Ending {
        match end {
            End::GaveWay(to, rule) => Ending::GaveWay { to, rule },
            End::Removed(why) => Ending::Removed { why, fault },
        }
    }

    /// Whether it tells nothing that `earlier` did not. Other replicas follow the merge that first
    /// chose between two writes, often by another rule.
    #[inline]
    fn repeats(self, earlier: Ending) -> bool {
        match (self, earlier) {
            (Ending::GaveWay { to, .. }, Ending::GaveWay { to: same, .. }) => to == same,
            _ => self == earlier,
        }
    }
}

/// The endings of every write's copies. The state of a data type stands for the latest update of
/// each of its actors, and those for the updates that they built on.
#[derive(Clone, Debug, Default)]
pub struct Endings {
    /// By operation: its first ending, and the time of its last. Most writes have only the one.
    first: Vec<Option<(Ending, u64)>>,
    later: Map<OpId, SmallVec<[Ending; 2]>>,
    /// By operation, once the final state has been looked at: whether a read of that finds it.
    kept: Option<Vec<bool>>,
    /// For each write of which a copy expired: when the first did.
    expired_at: Map<OpId, u64>,
    /// The same, as the number of the history's events that came before that.
    expired_after: Map<OpId, u32>,
    /// The updates of data types, in the order in which they were applied.
    pub(crate) applied: Vec<Applied>,
    /// Writes, each with a delete that came without a context and found it.
    pub(crate) read_by_deletes: Vec<(OpId, OpId)>,
}

impl Endings {
    /// Enters the end of a copy.
    #[inline]
    pub(crate) fn add(&mut self, write: OpId, ending: Ending, now: u64) {
        let Some(at) = write.known().map(OpId::index) else {
            return;
        };
        if self.first.len() <= at {
            self.first.resize(at + 1, None);
        }
        let (first, last) = self.first[at].get_or_insert((ending, now));
        *last = now;
        if !ending.repeats(*first) {
            let later = self.later.entry(write).or_default();
            if !later.iter().any(|&earlier| ending.repeats(earlier)) {
                later.push(ending);
            }
        }
        if let Ending::Removed {
            why: Why::Expired, ..
        } = ending
        {
            self.expired_at.entry(write).or_insert(now);
        }
    }

    /// The last event of the history before a copy of `write` first expired, if one did.
    #[inline]
    pub(crate) fn expiry(&self, write: OpId) -> Option<u32> {
        self.expired_after.get(&write).copied()
    }

    /// Those of `ops` that have an [expiry](Self::expiry), each with it.
    #[inline]
    pub(crate) fn expiries<'a>(&'a self, ops: &'a [OpId]) -> impl Iterator<Item = (OpId, u32)> {
        let ops = if self.expired_after.is_empty() {
            &[]
        } else {
            ops
        };
        ops.iter().filter_map(|&op| Some((op, self.expiry(op)?)))
    }

    /// Enters which writes the final state has.
    pub(crate) fn set_kept(&mut self, writes: Vec<OpId>) {
        let known = writes.iter().filter_map(|it| it.known()).map(OpId::index);
        let mut kept = vec![false; known.clone().max().map_or(0, |last| last + 1)];
        known.for_each(|at| kept[at] = true);
        self.kept = Some(kept);
    }

    /// Whether the final state has been entered.
    pub(crate) fn are_final(&self) -> bool {
        self.kept.is_some()
    }

    /// The different ways in which copies of `write` ended, in the order in which they first did.
    pub fn of(&self, write: OpId) -> impl Iterator<Item = Ending> + Clone {
        let first = self.first.get(write.index()).copied().flatten();
        let later = self.later.get(&write).into_iter().flatten();
        first.map(|it| it.0).into_iter().chain(later.copied())
    }

    /// When a copy of `write` last ended.
    pub(crate) fn last_time(&self, write: OpId) -> Option<u64> {
        Some(self.first.get(write.index()).copied()??.1)
    }

    /// Whether a read of the final state finds the value of `write`.
    pub fn is_kept(&self, write: OpId) -> bool {
        (self.kept.as_ref()).is_some_and(|kept| kept.get(write.index()) == Some(&true))
    }
}

/// For some operations, a list of writes that each saw.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sightings {
    by_op: Vec<Seen>,
    /// The lists of those that saw several.
    lists: Vec<Range<u32>>,
    writes: Vec<OpId>,
}

#[derive(Clone, Copy, Debug)]
enum Seen {
    Nothing,
    One(OpId),
    Several(u32),
}

impl Sightings {
    pub(super) fn reserve(&mut self, operations: usize) {
        self.by_op.reserve_exact(operations);
    }

    #[inline]
    pub(crate) fn set(&mut self, op: OpId, writes: impl Iterator<Item = OpId>) {
        let start = self.writes.len();
        writes.for_each(|it| self.writes.push(it));
        if self.by_op.len() <= op.index() {
            self.by_op.resize(op.index() + 1, Seen::Nothing);
        }
        self.by_op[op.index()] = match self.writes[start..] {
            [only] => {
                self.writes.pop();
                Seen::One(only)
            }
            _ => {
                self.lists.push(start as u32..self.writes.len() as u32);
                Seen::Several(self.lists.len() as u32 - 1)
            }
        };
    }

    #[inline]
    pub fn of(&self, op: OpId) -> &[OpId] {
        match self.by_op.get(op.index()) {
            Some(Seen::One(only)) => std::slice::from_ref(only),
            Some(&Seen::Several(at)) => span(&self.writes, &self.lists[at as usize]),
            Some(Seen::Nothing) | None => &[],
        }
    }
}

impl History {
    /// Enters how the copies of writes have ended, once the operations have been entered.
    pub(crate) fn set_endings(&mut self, mut endings: Endings) {
        if !endings.expired_at.is_empty() {
            let begun = self.ops.iter().map(|op| (op.start, op.invoked));
            let ended = self
                .ops
                .iter()
                .filter(|op| op.has_ended())
                .map(|op| (op.end, op.completed));
            let mut events = Vec::from_iter(begun.chain(ended));
            events.sort_unstable();
            let before = |time| events[..events.partition_point(|it| it.0 < time)].last();
            let placed = (endings.expired_at.iter())
                .map(|(&op, &time)| (op, before(time).map_or(0, |it| it.1)));
            endings.expired_after = placed.collect();
        }
        self.endings = endings;
    }

    /// Brings the records of `ops` into the processor's cache. Those of one key lie far apart, and
    /// a loop with no branch fetches many at once, where a check would wait for each in turn.
    pub(crate) fn prefetch(&self, ops: &[OpId]) {
        for &op in ops {
            let (own, at) = (&self[op], op.index());
            let (ending, seen) = (self.endings.first.get(at), self.shown.by_op.get(at));
            black_box((own.due, own.node_running, ending.copied(), seen.copied()));
        }
    }
}

/// What the updates of sets and maps asked for, and what came of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Collections {
    pub updates: Map<OpId, datatype::Op>,
    pub finals: Map<KeyId, datatype::Value>,
}
