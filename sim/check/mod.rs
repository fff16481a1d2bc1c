//! The properties and metrics of a run, computed from its [`History`] alone.
//!
//! `docs/checks.md` defines each of them. To add a check, enter it in the registry, write a file
//! here that counts its offences in the `Evidence`, and call that from [`analyse`] or `keys.rs`.

mod available;
mod converges;
mod counters;
mod evidence;
mod failed_writes;
mod fates;
mod freshness;
mod grouping;
mod imported;
mod jobs;
mod key_log;
mod keys;
mod lifetimes;
mod linearizable;
mod lost;
mod metrics;
mod resurrection;
mod scans;
mod series;
mod served;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;

use crate::history::{History, KeyId, Kind, Op, OpId};
pub use crate::registry::{Check, Metric};
use evidence::{ByBucket, Evidence};
pub use fates::{Fate, Loss, fates};
use grouping::{Groups, each_key, group_by_key};
pub(crate) use imported::{Assessment, DEFAULT_STEPS, check_imported};
use lifetimes::Lifetimes;
pub use metrics::Metrics;
pub use scans::{KeyList, ScanReport, scan_reports};
pub use series::{Bin, Latencies, timeline};
pub(crate) use series::{age_of_bin, freshness_by_age};
pub use served::Served;
pub use verdict::{Checks, Finding, Involved, Role, Verdict, Witness};

/// The checks and metrics of some of a run's requests.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The finding of each check that applies.
    pub checks: Checks,
    /// The figures.
    pub metrics: Metrics,
}

/// Every check that applies to a history, and its metrics.
pub fn analyse(history: &History) -> (Checks, Metrics) {
    let (Analysis { checks, metrics }, _) = analyse_with_buckets(history);
    (checks, metrics)
}

/// What the checks that take one key at a time find of `key`, and which of its requests failed.
pub(crate) fn analyse_key(history: &History, key: KeyId) -> Checks {
    let ops = history.iter().filter(|(_, op)| op.key() == Some(key));
    let placed = ops.clone().map(|(id, _)| (key.index(), id));
    let (by_key, mut evidence) = (Groups::new(key.index() + 1, placed), ByBucket::new(history));
    keys::check(history, [(key, by_key.get(key.index()))], &mut evidence);
    conclude(history, ops, evidence.into_whole()).checks
}

/// The analysis of the whole history and, if it uses several buckets, of each by its name.
pub(crate) fn analyse_with_buckets(history: &History) -> (Analysis, BTreeMap<String, Analysis>) {
    let (by_key, mut evidence) = (group_by_key(history), ByBucket::new(history));
    keys::check(history, each_key(history, &by_key), &mut evidence);
    if history.has(Kind::Scan) {
        scans::check(history, Lifetimes::new(history, &by_key), &mut evidence);
    }
    if history.has(Kind::Job) {
        jobs::check(history, Lifetimes::new(history, &by_key), &mut evidence);
    }
    metrics::count_trials(history, &mut evidence);

    let mut buckets = BTreeMap::new();
    if evidence.parts.len() > 1 {
        let placed = history
            .iter()
            .filter_map(|(id, op)| Some((evidence.part_of(history.bucket_of(op)?), id)));
        let ops = Groups::new(evidence.parts.len(), placed);
        for (at, (name, part)) in evidence.parts.iter().enumerate() {
            let ops = ops.get(at).iter().map(|&id| (id, &history[id]));
            buckets.insert(name.clone(), conclude(history, ops, part.clone()));
        }
    }
    let mut whole = conclude(history, history.iter(), evidence.into_whole());
    metrics::add_those_of_the_cluster(history, &mut whole);
    (whole, buckets)
}

/// Adds what needs only the `ops` themselves to the `evidence` about them.
fn conclude<'h>(
    history: &'h History,
    ops: impl Iterator<Item = (OpId, &'h Op)> + Clone,
    mut evidence: Evidence,
) -> Analysis {
    available::check(history, ops.clone(), &mut evidence[Check::Available]);
    Analysis {
        metrics: metrics::compute(history, ops.map(|(_, op)| op), &evidence),
        checks: evidence.into_checks(),
    }
}
