//! Knows whether a run's steps and workloads are still going, since chaos ends with them.

use ringsim_store::time::Nanos;
use slab::Slab;

/// The tasks that chaos is there to disturb.
#[derive(Default)]
pub(in crate::run) struct Work {
    /// For each that has not ended, the time after which it only waits for answers.
    pub deadlines: Slab<Nanos>,
    /// Whether they are all that there is. A library's user has tasks of their own.
    pub is_all: bool,
}

impl Work {
    /// Whether no fault may begin any more.
    pub fn is_over(&self, now: Nanos) -> bool {
        self.is_all && self.deadlines.iter().all(|(_, &deadline)| deadline < now)
    }
}
