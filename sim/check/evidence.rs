//! What the checks gather, for each bucket and then for the whole run.

use std::ops::{Index, IndexMut};

use ringsim_store::Map;

use super::freshness::StaleRead;
use super::tally::Tally;
use super::{Check, Checks, Served};
use crate::history::{BucketId, History, NameId};

/// A [`Tally`] for each check, and what the checks count for the metrics on their way.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    tallies: [Tally; Check::ALL.len()],
    /// The successful reads that were judged for freshness.
    pub reads: u64,
    pub stale: Vec<StaleRead>,
    /// The most values in a final state.
    pub siblings: usize,
    /// For each delay of a `visibility` workload: its length, and the trials that saw their writes.
    pub trials: Map<NameId, (u64, Served)>,
}

impl Evidence {
    /// Notes that there were requests for `checks`, and whether any gave them something to judge.
    pub fn apply(&mut self, checks: &[Check], judged: bool) {
        checks.iter().for_each(|&check| self[check].apply(judged));
    }

    fn absorb(mut self, other: Evidence) -> Evidence {
        for (ours, theirs) in self.tallies.iter_mut().zip(other.tallies) {
            ours.absorb(theirs);
        }
        self.reads += other.reads;
        self.stale.extend(other.stale);
        self.siblings = self.siblings.max(other.siblings);
        for (label, (delay, fresh)) in other.trials {
            let ours = self.trials.entry(label);
            ours.or_insert((delay, Served::default())).1 += fresh;
        }
        self
    }

    /// The finding of each check that applies.
    pub fn into_checks(self) -> Checks {
        let tallies = Check::ALL.into_iter().zip(self.tallies);
        let applying = tallies.filter(|(_, tally)| tally.applies());
        applying
            .map(|(check, tally)| (check, tally.finish()))
            .collect()
    }
}

impl Index<Check> for Evidence {
    type Output = Tally;

    fn index(&self, check: Check) -> &Tally {
        &self.tallies[check.index()]
    }
}

impl IndexMut<Check> for Evidence {
    fn index_mut(&mut self, check: Check) -> &mut Tally {
        &mut self.tallies[check.index()]
    }
}

/// The evidence about each bucket. Those of one name and different types count as one.
pub(super) struct ByBucket {
    pub parts: Map<String, Evidence>,
    places: Vec<usize>,
}

impl ByBucket {
    pub fn new(history: &History) -> ByBucket {
        let mut parts: Map<String, Evidence> = Map::default();
        let places = history.buckets().iter().map(|bucket| {
            let entry = parts.entry(bucket.label());
            let place = entry.index();
            entry.or_default();
            place
        });
        let places = places.collect();
        ByBucket { parts, places }
    }

    /// A bucket's position among the parts.
    pub fn part_of(&self, bucket: BucketId) -> usize {
        self.places[bucket.index()]
    }

    pub fn of(&mut self, bucket: BucketId) -> &mut Evidence {
        &mut self.parts[self.places[bucket.index()]]
    }

    pub fn into_whole(self) -> Evidence {
        let parts = self.parts.into_values();
        parts.reduce(Evidence::absorb).unwrap_or_default()
    }
}
