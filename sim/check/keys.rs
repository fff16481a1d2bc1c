//! Runs the checks that take one key at a time.

use super::evidence::{ByBucket, Evidence};
use super::fates::Fates;
use super::freshness::{self, Freshness, StaleRead};
use super::grouping::{each_key, group_by_key};
use super::key_log::KeyLog;
use super::linearizable::Linearizable;
use super::resurrection::Resurrection;
use super::{Check, converges, counters, failed_writes, lost, metrics};
use crate::history::{Data, History, KeyId, OpId};

/// About as many operations as a processor's cache holds.
const PREFETCHED: usize = 4096;

/// What a key's operations are loaded into. Turning to another key reuses its memory.
struct Bench<'h> {
    log: KeyLog<'h>,
    fates: Fates<'h>,
    freshness: Freshness,
}

impl<'h> Bench<'h> {
    fn new(history: &'h History) -> Self {
        Bench {
            log: KeyLog::new(history),
            fates: Fates::new(history),
            freshness: Freshness::new(history),
        }
    }

    /// Loads what the key's kind of data needs, and finds its stale reads.
    fn check_freshness(&mut self, key: KeyId, ops: &[OpId], evidence: &mut Evidence) {
        let data = self.log.history[key].data;
        if data.is_plain() {
            self.log.load(key, ops);
            self.freshness.check(&self.log, ops, evidence);
        } else if data.is_joined() {
            freshness::check_data_type(self.fates.of(key, ops), ops, evidence);
        }
    }
}

pub(super) fn stale_reads(history: &History) -> Vec<StaleRead> {
    let (mut bench, mut evidence) = (Bench::new(history), Evidence::default());
    for (key, ops) in each_key(history, &group_by_key(history)) {
        bench.check_freshness(key, ops, &mut evidence);
    }
    evidence.stale
}

pub(super) fn check<'a>(
    history: &History,
    keys: impl IntoIterator<Item = (KeyId, &'a [OpId])>,
    buckets: &mut ByBucket,
) {
    let mut bench = Bench::new(history);
    let (mut linearizable, mut resurrection) = (Linearizable::default(), Resurrection::default());
    for (key, ops) in keys {
        let (data, evidence) = (history[key].data, buckets.of(history[key].bucket));
        history.prefetch(&ops[..ops.len().min(PREFETCHED)]);
        let earlier_keys = evidence.stale.len();
        bench.check_freshness(key, ops, evidence);
        if data.is_plain() && !ops.is_empty() {
            let (log, stale) = (&bench.log, evidence.stale.get(earlier_keys).copied());
            if log.was_asked {
                let checks = [Check::NoFailedWritesRead, Check::NoResurrection];
                evidence.apply(&checks, !log.reads.is_empty());
            }
            linearizable.check(log, stale, &mut evidence[Check::Linearizable]);
            failed_writes::check(log, &mut evidence[Check::NoFailedWritesRead]);
            resurrection.check(log, &mut evidence[Check::NoResurrection]);
        }
        if data == Data::Counter {
            counters::check(history, key, ops, &mut evidence[Check::CountersExact]);
        }
        if let Some(values) = history.final_values(key) {
            evidence.siblings = evidence.siblings.max(metrics::siblings(values));
            converges::check(history, key, ops, &mut evidence[Check::Converges]);
            if history.endings.are_final() {
                lost::check(bench.fates.of(key, ops), values, evidence);
            }
        }
    }
}
