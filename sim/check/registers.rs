//! Runs the checks on plain values over every key that holds them.

use super::freshness::{Freshness, StaleRead};
use super::grouping::Groups;
use super::key_log::KeyLog;
use super::linearizable::Linearizable;
use super::lost::Lost;
use super::metrics::Counts;
use super::resurrection::Resurrection;
use super::tally::Tally;
use super::{Check, Checks, failed_writes, keys};
use crate::history::{Data, History, OpId};

/// Calls `visit` with the log and operations of each key that has plain values.
fn for_each_log(
    history: &History,
    by_key: &Groups<OpId>,
    mut visit: impl FnMut(&KeyLog<'_>, &[OpId]),
) {
    let mut log = KeyLog::new(history);
    for (key, ops) in keys(history, by_key)
        .filter(|(key, ops)| history[*key].data <= Data::Set && !ops.is_empty())
    {
        log.load(key, ops);
        visit(&log, ops);
    }
}

pub(super) fn stale_reads(history: &History, by_key: &Groups<OpId>) -> Vec<StaleRead> {
    let mut freshness = Freshness::new(history);
    for_each_log(history, by_key, |log, ops| freshness.check(log, ops));
    freshness.stale_reads
}

pub(super) fn check(
    history: &History,
    by_key: &Groups<OpId>,
    checks: &mut Checks,
    counts: &mut Counts,
) {
    let mut freshness = Freshness::new(history);
    let mut linearizable = Linearizable::default();
    let mut lost = Lost::default();
    let mut failed = Tally::default();
    let mut resurrection = Resurrection::default();
    let (mut any_key, mut any_final) = (false, false);
    for_each_log(history, by_key, |log, ops| {
        any_key = true;
        any_final |= history.final_values(log.key).is_some();
        counts.reads += log.reads.len() as u64;
        let earlier_keys = freshness.stale_reads.len();
        freshness.check(log, ops);
        linearizable.check(log, freshness.stale_reads.get(earlier_keys));
        lost.check(log);
        failed_writes::check(log, &mut failed);
        resurrection.check(log);
    });
    counts.stale = freshness.stale_reads;
    let tallies = [
        (Check::Linearizable, linearizable.tally, any_key),
        (Check::NoStaleReads, freshness.stale, any_key),
        (Check::ReadYourWrites, freshness.own_writes, any_key),
        (Check::MonotonicReads, freshness.monotonic, any_key),
        (Check::NoLostWrites, lost.writes, any_final),
        (Check::NoLostUpdates, lost.updates, any_final),
        (Check::NoFailedWritesRead, failed, any_key),
        (Check::NoResurrection, resurrection.tally, any_key),
    ];
    checks.extend(
        tallies
            .into_iter()
            .filter(|tally| tally.2)
            .map(|(check, tally, _)| (check, tally.finish())),
    );
}
