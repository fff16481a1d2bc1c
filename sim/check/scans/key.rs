//! One key in one scan: what it could have matched, against what was returned.

use std::ops::Range;

use super::entries::{Entry, matching};
use super::report::Class;
use crate::check::lifetimes::Version;
use crate::history::{History, KeyId, Query};

/// Working memory, which is reused from key to key.
#[derive(Default)]
pub(super) struct KeyInScan<'h> {
    /// Each version during the scan, with its part of `entries`.
    versions: Vec<(Version, Range<usize>)>,
    entries: Vec<Entry<'h>>,
    /// The entries that were certainly there throughout.
    certain: Vec<Entry<'h>>,
    /// The entries that may have been there at some time, in order.
    pub possible: Vec<Entry<'h>>,
    /// The distinct entries returned, in order, as far as the reply had their terms.
    returned: Vec<Entry<'h>>,
    /// How many times the key was returned.
    times: usize,
    has_terms: bool,
}

impl<'h> KeyInScan<'h> {
    pub fn load_versions(
        &mut self,
        history: &'h History,
        query: &Query,
        key: KeyId,
        versions: &[Version],
        start: u32,
    ) {
        self.versions.clear();
        self.entries.clear();
        for version in versions {
            let first = self.entries.len();
            matching(history, query, key, version, &mut self.entries);
            self.versions.push((*version, first..self.entries.len()));
        }
        self.possible.clone_from(&self.entries);
        self.possible.sort_unstable();
        self.possible.dedup();
        // The latest write is always there, with or without siblings.
        self.certain.clone_from(&self.possible);
        for (_, entries) in self
            .versions
            .iter()
            .filter(|(version, _)| version.latest_until > start)
        {
            self.certain
                .retain(|entry| self.entries[entries.clone()].binary_search(entry).is_ok());
        }
    }

    pub fn load_hits(&mut self, hits: impl ExactSizeIterator<Item = Option<Entry<'h>>>) {
        self.times = hits.len();
        self.returned.clear();
        self.returned.extend(hits.flatten());
        self.has_terms = self.returned.len() == self.times;
        self.returned.sort_unstable();
        self.returned.dedup();
    }

    /// `None` for a key that was rightly left out.
    pub fn class(&self) -> Option<Class> {
        let (invented, repeated, missing) = if self.has_terms {
            (
                !subset(&self.returned, &self.possible),
                self.times > self.returned.len(),
                !subset(&self.certain, &self.returned),
            )
        } else {
            (
                self.possible.is_empty(),
                self.times > self.possible.len(),
                self.times < self.certain.len(),
            )
        };
        match () {
            () if invented => Some(Class::DeletedEarlier),
            () if missing => Some(Class::Missing),
            () if repeated => Some(Class::Repeated),
            () if self.certain.len() < self.possible.len() => Some(Class::Changed),
            () => (self.times > 0).then_some(Class::Right),
        }
    }

    /// Reports the stretches of `instants` at which the key cannot have been as returned.
    pub fn impossible(
        &self,
        instants: &Range<u32>,
        siblings: bool,
        mut report: impl FnMut(Range<u32>),
    ) {
        // Those at which no version whose entries are `wanted` could have been there.
        let mut without = |wanted: &dyn Fn(&[Entry<'_>]) -> bool, life: fn(&Version) -> _| {
            let versions = self.versions.iter();
            let versions = versions.filter(|(_, entries)| wanted(&self.entries[entries.clone()]));
            gaps(versions.map(|it| life(&it.0)), instants, &mut report);
        };
        // A repeat says nothing more about the key than its first mention.
        let count = if self.has_terms {
            self.returned.len()
        } else {
            self.times.min(self.possible.len().max(1))
        };
        let fits = |entries: &[Entry<'_>]| {
            (entries.len() == count || (siblings && entries.len() < count))
                && (!self.has_terms || subset(entries, &self.returned))
        };
        without(&fits, Version::as_latest);
        if !siblings {
            return;
        }
        // Whatever the latest write does not account for must come from a sibling.
        for entry in &self.returned {
            without(&|entries| entries.contains(entry), Version::as_sibling);
        }
        if !self.has_terms {
            without(&|entries| !entries.is_empty(), Version::as_sibling);
        }
    }
}

fn subset(some: &[Entry<'_>], sorted: &[Entry<'_>]) -> bool {
    some.iter().all(|entry| sorted.binary_search(entry).is_ok())
}

/// Reports the parts of `whole` that are outside all of `covered`, which are in order of their start.
fn gaps(
    covered: impl Iterator<Item = Range<u32>>,
    whole: &Range<u32>,
    report: &mut impl FnMut(Range<u32>),
) {
    let mut reached = whole.start;
    for range in covered.chain(std::iter::once(whole.end..whole.end)) {
        if reached < range.start.min(whole.end) {
            report(reached..range.start.min(whole.end));
        }
        reached = reached.max(range.end);
    }
}
