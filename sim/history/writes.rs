//! What became of each write: how its copies ended, and whether the cluster has it at the end.

use ringsim_store::Map;
use ringsim_store::object::Rule;
use ringsim_store::protocol::trace::Why;
use smallvec::SmallVec;

use super::{FaultId, OpId};

/// How a copy of a write came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A merge discarded it.
    GaveWay {
        /// The write that was kept.
        to: OpId,
        /// The rule of the first merge that chose so.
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

/// The endings of every write's copies. The states of a data type are joined, and do not end by it.
#[derive(Clone, Debug, Default)]
pub struct Endings {
    /// By operation. Most writes have no other.
    first: Vec<Option<Ending>>,
    later: Map<OpId, SmallVec<[Ending; 2]>>,
    /// The writes whose values a read of the final state finds, in order.
    kept: Vec<OpId>,
}

impl Endings {
    /// Enters the end of a copy.
    #[inline]
    pub fn add(&mut self, write: OpId, ending: Ending) {
        let Some(at) = write.known().map(OpId::index) else {
            return;
        };
        if self.first.len() <= at {
            self.first.resize(at + 1, None);
        }
        if !ending.repeats(*self.first[at].get_or_insert(ending)) {
            let later = self.later.entry(write).or_default();
            if !later.iter().any(|&earlier| ending.repeats(earlier)) {
                later.push(ending);
            }
        }
    }

    /// Enters which writes the final state has.
    pub fn set_kept(&mut self, mut writes: Vec<OpId>) {
        writes.sort_unstable();
        self.kept = writes;
    }

    /// The different ways in which copies of `write` ended, in the order in which they first did.
    pub fn of(&self, write: OpId) -> impl Iterator<Item = Ending> + Clone {
        let first = self.first.get(write.index()).copied().flatten();
        let later = self.later.get(&write).into_iter().flatten();
        first.into_iter().chain(later.copied())
    }

    /// Whether a read of the final state finds the value of `write`.
    pub fn is_kept(&self, write: OpId) -> bool {
        self.kept.binary_search(&write).is_ok()
    }
}
