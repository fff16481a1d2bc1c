//! A run's figures: availability, latency, staleness, losses and costs.

use ringsim_store::Map;

use super::freshness::StaleRead;
use super::{Check, Checks, available};
use crate::history::{History, KeyId, Kind, Op, Side, ValueId};
use crate::registry::{Metric, Pooling, Traffic};
use crate::words::milliseconds;

/// Figures in a fixed order, which can be indexed by name. `docs/checks.md` defines them, and says
/// which are always present.
pub type Metrics = Map<Metric, f64>;

/// What the checks count on their way.
#[derive(Default)]
pub(super) struct Counts {
    /// Successful reads of plain values.
    pub reads: u64,
    pub stale: Vec<StaleRead>,
    pub counter_reads: u64,
    pub stale_counter_reads: u64,
}

/// How many requests there were, and how many succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Served {
    /// Requests to running nodes.
    pub requests: u64,
    /// Those that succeeded.
    pub succeeded: u64,
}

impl Served {
    pub(super) fn add(&mut self, succeeded: bool) {
        self.requests += 1;
        self.succeeded += u64::from(succeeded);
    }

    /// The share that succeeded, if there were any.
    pub fn share(self) -> Option<f64> {
        ratio(self.succeeded, self.requests)
    }
}

impl std::ops::AddAssign for Served {
    fn add_assign(&mut self, other: Served) {
        self.requests += other.requests;
        self.succeeded += other.succeeded;
    }
}

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Nanoseconds from when a request was due until it ended, however it ended.
pub(super) fn latency(op: &Op) -> u64 {
    op.end - op.due
}

/// The reads, or the writes, of a run.
#[derive(Default)]
struct Requests {
    all: Served,
    majority: Served,
    minority: Served,
    latencies: Vec<u64>,
}

impl Requests {
    fn add(&mut self, op: &Op) {
        self.all.add(op.is_ok());
        match op.side {
            Side::Whole => {}
            Side::Majority => self.majority.add(op.is_ok()),
            Side::Minority => self.minority.add(op.is_ok()),
        }
        self.latencies.push(latency(op));
    }

    /// Each percentile of `traffic`, which these are, by nearest rank; 0 with no requests.
    fn percentiles(&mut self, traffic: Traffic) -> impl Iterator<Item = (Metric, f64)> {
        let (samples, mut sorted_below) = (&mut self.latencies, 0);
        let mut within = move |per_thousand: usize| {
            let rank = (samples.len() * per_thousand)
                .div_ceil(1000)
                .checked_sub(1)?;
            let from = if rank < sorted_below { 0 } else { sorted_below };
            sorted_below = rank;
            Some(*samples[from..].select_nth_unstable(rank - from).1)
        };
        (Metric::FIXED.iter()).filter_map(move |metric| match metric.entry().pooling {
            Pooling::Percentile(of, per_thousand) if of == traffic => {
                let latency = within(per_thousand.into()).unwrap_or(0);
                Some((metric.clone(), milliseconds(latency)))
            }
            _ => None,
        })
    }
}

fn siblings(values: &[ValueId]) -> usize {
    if values == [ValueId::ABSENT] {
        0
    } else {
        values.len()
    }
}

/// Everything that one pass over the operations gives.
#[derive(Default)]
struct Totals {
    reads: Requests,
    writes: Requests,
    acknowledged_writes: u64,
    unreachable: u64,
    scans: u64,
    jobs: u64,
    max_siblings: usize,
}

impl Totals {
    fn of(history: &History) -> Totals {
        let mut totals = Totals::default();
        for op in history.ops() {
            if available::counts(op) {
                (if op.kind.writes() {
                    &mut totals.writes
                } else {
                    &mut totals.reads
                })
                .add(op);
            }
            totals.unreachable += u64::from(!op.node_running);
            if op.is_ok() {
                totals.acknowledged_writes += u64::from(op.kind.writes());
                totals.scans += u64::from(op.kind == Kind::Scan);
                totals.jobs += u64::from(op.kind == Kind::Job);
                totals.max_siblings = totals.max_siblings.max(siblings(history.returned(op)));
            }
        }
        let finals =
            (0..history.keys().len() as u32).filter_map(|key| history.final_values(KeyId(key)));
        totals.max_siblings = finals.map(siblings).fold(totals.max_siblings, usize::max);
        totals
    }
}

pub(super) fn compute(history: &History, checks: &Checks, counts: &Counts) -> Metrics {
    use Metric::*;

    let mut totals = Totals::of(history);
    let (reads, writes) = (&mut totals.reads, &mut totals.writes);
    let offences = |check| checks.get(&check).map(|finding| finding.count as f64);
    let stale = counts.stale.len() as u64;
    let mut metrics = Metrics::with_capacity_and_hasher(Metric::FIXED.len(), Default::default());
    metrics.extend([
        (Operations, history.ops().len() as f64),
        (Messages, history.totals.messages as f64),
        (ReadAvailability, reads.all.share().unwrap_or(1.0)),
        (WriteAvailability, writes.all.share().unwrap_or(1.0)),
    ]);
    metrics.extend(reads.percentiles(Traffic::Reads));
    metrics.extend(writes.percentiles(Traffic::Writes));
    metrics.extend([
        (StaleReads, ratio(stale, counts.reads).unwrap_or(0.0)),
        (AcknowledgedWrites, totals.acknowledged_writes as f64),
        (LostWrites, offences(Check::NoLostWrites).unwrap_or(0.0)),
        (LostUpdates, offences(Check::NoLostUpdates).unwrap_or(0.0)),
        (MaxSiblings, totals.max_siblings as f64),
        (Reads, reads.all.requests as f64),
        (Writes, writes.all.requests as f64),
        (UnreachableRequests, totals.unreachable as f64),
        (CopiesStored, history.totals.copies_stored as f64),
    ]);

    let ages = || counts.stale.iter().map(|read| milliseconds(read.age));
    let versions = || counts.stale.iter().map(|read| f64::from(read.versions));
    let mean = |sum: f64| (stale > 0).then(|| sum / stale as f64);
    let stale_counts = ratio(counts.stale_counter_reads, counts.counter_reads);
    let (wrong_scans, wrong_jobs) = (offences(Check::ScansComplete), offences(Check::JobsExact));
    let settling = (history.totals.quiet.zip(history.totals.faults_ended))
        // Replicas that still differ have come to rest without converging.
        .filter(|_| offences(Check::Converges).unwrap_or(0.0) == 0.0)
        .map(|(quiet, ended)| quiet.saturating_sub(ended));
    let where_they_apply = [
        (MajorityReadAvailability, reads.majority.share()),
        (MajorityWriteAvailability, writes.majority.share()),
        (MinorityReadAvailability, reads.minority.share()),
        (MinorityWriteAvailability, writes.minority.share()),
        (StalenessMean, mean(ages().sum())),
        (StalenessMax, ages().reduce(f64::max)),
        (StaleVersionsMean, mean(versions().sum())),
        (StaleVersionsMax, versions().reduce(f64::max)),
        (StaleCounterReads, stale_counts),
        (Scans, wrong_scans.map(|_| totals.scans as f64)),
        (WrongScans, wrong_scans),
        (TornScans, offences(Check::ScansSnapshot)),
        (Jobs, wrong_jobs.map(|_| totals.jobs as f64)),
        (WrongJobs, wrong_jobs),
        (Convergence, settling.map(milliseconds)),
    ];
    let applying = where_they_apply.into_iter();
    metrics.extend(applying.filter_map(|(metric, value)| Some((metric, value?))));
    metrics.extend(visibility(history));
    metrics
}

/// For each delay, shortest first: of the trials whose write and read succeeded, the share that saw the write.
fn visibility(history: &History) -> impl Iterator<Item = (Metric, f64)> {
    let mut delays: Map<_, (u64, Served)> = Map::default();
    for trial in history.trials() {
        let (write, read) = (&history[trial.write], &history[trial.read]);
        if write.is_ok() && read.is_ok() {
            let (_, fresh) = delays
                .entry(trial.label)
                .or_insert((read.start.saturating_sub(write.end), Served::default()));
            fresh.add(history.returned(read).contains(&write.value));
        }
    }
    delays.sort_by_key(|_, delay| delay.0);
    delays.into_iter().filter_map(|(label, (_, fresh))| {
        let delay = String::from_utf8_lossy(history.name_bytes(label));
        Some((Metric::fresh_after(&delay), fresh.share()?))
    })
}
