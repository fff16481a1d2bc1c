//! A run's figures: availability, latency, staleness, losses and costs.

use std::borrow::Cow;

use ringsim_store::Map;

use super::freshness::StaleRead;
use super::{Check, Checks, available};
use crate::history::{History, KeyId, Kind, Op, Side, ValueId};
use crate::words::milliseconds;

/// Figures by name, in a fixed order. `docs/checks.md` defines them, and says which are always present.
pub type Metrics = Map<Cow<'static, str>, f64>;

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

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Nanoseconds from when a request was due until it ended, however it ended.
pub(super) fn latency(op: &Op) -> u64 {
    op.end - op.due
}

/// The reads, or the writes, of a run.
#[derive(Default)]
struct Traffic {
    all: Served,
    majority: Served,
    minority: Served,
    latencies: Vec<u64>,
}

impl Traffic {
    fn add(&mut self, op: &Op) {
        self.all.add(op.is_ok());
        match op.side {
            Side::Whole => {}
            Side::Majority => self.majority.add(op.is_ok()),
            Side::Minority => self.minority.add(op.is_ok()),
        }
        self.latencies.push(latency(op));
    }
}

/// The 50th, 99th and 99.9th percentiles in milliseconds, by nearest rank; 0 with no samples.
fn percentiles(samples: &mut [u64]) -> [f64; 3] {
    let mut sorted_below = 0;
    [500, 990, 999].map(|per_thousand| {
        let Some(rank) = (samples.len() * per_thousand).div_ceil(1000).checked_sub(1) else {
            return 0.0;
        };
        let sample = *samples[sorted_below..]
            .select_nth_unstable(rank - sorted_below)
            .1;
        sorted_below = rank;
        milliseconds(sample)
    })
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
    reads: Traffic,
    writes: Traffic,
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
    let mut totals = Totals::of(history);
    let (read, write) = (
        percentiles(&mut totals.reads.latencies),
        percentiles(&mut totals.writes.latencies),
    );
    let offences = |check| checks.get(&check).map(|finding| finding.count as f64);
    let stale = counts.stale.len() as u64;
    let ages = || counts.stale.iter().map(|read| read.age);
    let versions = || counts.stale.iter().map(|read| f64::from(read.versions));
    let always = [
        ("operations", history.ops().len() as f64),
        ("messages", history.totals.messages as f64),
        ("read_availability", totals.reads.all.share().unwrap_or(1.0)),
        (
            "write_availability",
            totals.writes.all.share().unwrap_or(1.0),
        ),
        ("read_p50_ms", read[0]),
        ("read_p99_ms", read[1]),
        ("read_p999_ms", read[2]),
        ("write_p50_ms", write[0]),
        ("write_p99_ms", write[1]),
        ("write_p999_ms", write[2]),
        ("stale_reads", ratio(stale, counts.reads).unwrap_or(0.0)),
        ("acknowledged_writes", totals.acknowledged_writes as f64),
        ("lost_writes", offences(Check::NoLostWrites).unwrap_or(0.0)),
        (
            "lost_updates",
            offences(Check::NoLostUpdates).unwrap_or(0.0),
        ),
        ("max_siblings", totals.max_siblings as f64),
        ("reads", totals.reads.all.requests as f64),
        ("writes", totals.writes.all.requests as f64),
        ("unreachable_requests", totals.unreachable as f64),
        ("copies_stored", history.totals.copies_stored as f64),
    ];
    let settling = history
        .totals
        .quiet
        .zip(history.totals.faults_ended)
        // Replicas that still differ have come to rest without converging.
        .filter(|_| offences(Check::Converges).unwrap_or(0.0) == 0.0)
        .map(|(quiet, ended)| quiet.saturating_sub(ended));
    let where_they_apply = [
        ("majority_read_availability", totals.reads.majority.share()),
        (
            "majority_write_availability",
            totals.writes.majority.share(),
        ),
        ("minority_read_availability", totals.reads.minority.share()),
        (
            "minority_write_availability",
            totals.writes.minority.share(),
        ),
        (
            "staleness_mean_ms",
            (stale > 0).then(|| ages().map(milliseconds).sum::<f64>() / stale as f64),
        ),
        ("staleness_max_ms", ages().max().map(milliseconds)),
        (
            "stale_versions_mean",
            (stale > 0).then(|| versions().sum::<f64>() / stale as f64),
        ),
        ("stale_versions_max", versions().reduce(f64::max)),
        (
            "stale_counter_reads",
            ratio(counts.stale_counter_reads, counts.counter_reads),
        ),
        (
            "scans",
            offences(Check::ScansComplete).map(|_| totals.scans as f64),
        ),
        ("wrong_scans", offences(Check::ScansComplete)),
        ("torn_scans", offences(Check::ScansSnapshot)),
        (
            "jobs",
            offences(Check::JobsExact).map(|_| totals.jobs as f64),
        ),
        ("wrong_jobs", offences(Check::JobsExact)),
        ("converge_ms", settling.map(milliseconds)),
    ];
    let mut metrics = Metrics::with_capacity_and_hasher(
        always.len() + where_they_apply.len(),
        Default::default(),
    );
    let applying = where_they_apply
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    metrics.extend(
        always
            .into_iter()
            .chain(applying)
            .map(|(name, value)| (name.into(), value)),
    );
    metrics.extend(visibility(history));
    metrics
}

/// For each delay, shortest first: of the trials whose write and read succeeded, the share that saw the write.
fn visibility(history: &History) -> impl Iterator<Item = (Cow<'static, str>, f64)> {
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
        Some((
            format!(
                "fresh_after_{}",
                String::from_utf8_lossy(history.name_bytes(label))
            )
            .into(),
            fresh.share()?,
        ))
    })
}
