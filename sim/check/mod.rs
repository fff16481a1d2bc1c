//! The properties and metrics of a run, computed from its [`History`] alone.
//!
//! `docs/checks.md` defines each of them. To add a check, enter it in the registry, write a file
//! here that counts its offences in a `Tally`, and call that from [`analyse`].

mod available;
mod converges;
mod counters;
mod failed_writes;
mod freshness;
mod grouping;
mod jobs;
mod key_log;
mod lifetimes;
mod linearizable;
mod lost;
mod metrics;
mod registers;
mod resurrection;
mod scans;
mod series;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

use crate::history::{Data, History, KeyId, Kind, OpId};
pub use crate::registry::Check;
use counters::Counters;
use grouping::Groups;
use lifetimes::Lifetimes;
pub use linearizable::{DEFAULT_STEPS, check_imported};
use metrics::Counts;
pub use metrics::{Metrics, Served};
pub use scans::{KeyList, ScanReport, scan_reports};
pub use series::{Bin, Latencies, age_of_bin, freshness_by_age, timeline};
use tally::Tally;
pub use verdict::{Checks, Finding, Involved, Role, Verdict, Witness};

/// Every check that applies to a history, and its metrics.
pub fn analyse(history: &History) -> (Checks, Metrics) {
    let (mut checks, mut counts) = (Checks::new(), Counts::default());
    let by_key = group_by_key(history);
    registers::check(history, &by_key, &mut checks, &mut counts);

    let (mut converges, mut counters) = (None::<Tally>, None::<Counters>);
    for (key, ops) in keys(history, &by_key) {
        if history.final_values(key).is_some() {
            converges::check(history, key, ops, converges.get_or_insert_default());
        }
        if history[key].data == Data::Counter {
            counters.get_or_insert_default().check(history, key, ops);
        }
    }
    checks.extend(converges.map(|tally| (Check::Converges, tally.finish())));
    if let Some(counters) = counters {
        (counts.counter_reads, counts.stale_counter_reads) = (counters.reads, counters.stale_reads);
        checks.insert(Check::CountersExact, counters.tally.finish());
    }
    if history.has(Kind::Scan) {
        let (complete, snapshot) = scans::check(history, Lifetimes::new(history, &by_key));
        checks.extend([
            (Check::ScansComplete, complete),
            (Check::ScansSnapshot, snapshot),
        ]);
    }
    if history.has(Kind::Job) {
        checks.insert(
            Check::JobsExact,
            jobs::check(history, Lifetimes::new(history, &by_key)),
        );
    }
    if !history.ops().is_empty() {
        checks.insert(Check::Available, available::check(history));
    }
    let metrics = metrics::compute(history, &checks, &counts);
    (checks, metrics)
}

/// Each key's operations, in order of invocation.
fn group_by_key(history: &History) -> Groups<OpId> {
    let keyed = history
        .ops()
        .iter()
        .zip(0..)
        .filter_map(|(op, id)| Some((op.key()?.index(), OpId(id))));
    Groups::new(history.keys().len(), keyed)
}

fn keys<'a>(
    history: &History,
    by_key: &'a Groups<OpId>,
) -> impl Iterator<Item = (KeyId, &'a [OpId])> + use<'a> {
    (0..history.keys().len() as u32).map(|key| (KeyId(key), by_key.get(key as usize)))
}
