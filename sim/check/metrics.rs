//! A run's figures: availability, latency, staleness, losses and costs.

use ringsim_store::Map;
use ringsim_store::time::SECOND;

use super::evidence::{ByBucket, Evidence};
use super::served::{Served, ratio, worst_share};
use super::{Analysis, Check};
use crate::history::{History, Kind, Op, Side, ValueId};
use crate::registry::{Metric, Pooling, Traffic};
use crate::words::milliseconds;

/// Figures in a fixed order, which can be indexed by name. `docs/checks.md` defines them, and says
/// which are always present.
pub type Metrics = Map<Metric, f64>;

/// Nanoseconds from when a request was due until it ended, however it ended.
pub(super) fn latency(op: &Op) -> u64 {
    op.end - op.due
}

/// The reads, or the writes, of a run.
#[derive(Default)]
struct Requests {
    all: Served,
    in_fault: Served,
    majority: Served,
    minority: Served,
    latencies: Vec<u64>,
}

impl Requests {
    fn add(&mut self, op: &Op, in_fault: bool) {
        self.all.add(op.was_served());
        if in_fault {
            self.in_fault.add(op.was_served());
        }
        match op.side {
            Side::Whole => {}
            Side::Majority => self.majority.add(op.was_served()),
            Side::Minority => self.minority.add(op.was_served()),
        }
        self.latencies.push(latency(op));
    }

    /// In milliseconds; 0 with no requests.
    fn mean(&self) -> f64 {
        let sum: f64 = self.latencies.iter().map(|it| milliseconds(*it)).sum();
        if self.latencies.is_empty() {
            0.0
        } else {
            sum / self.latencies.len() as f64
        }
    }

    /// Each percentile of `traffic`, which these are, by nearest rank; 0 with no requests.
    fn percentiles(&mut self, traffic: Traffic) -> impl Iterator<Item = (Metric, f64)> {
        let (samples, mut sorted_below) = (&mut self.latencies, 0);
        let mut within = move |per_thousand: usize| {
            let count = (samples.len() * per_thousand).div_ceil(1000);
            let rank = count.checked_sub(1)?;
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

pub(super) fn siblings(values: &[ValueId]) -> usize {
    match values {
        [ValueId::ABSENT] => 0,
        _ => values.len(),
    }
}

/// Everything that one pass over the operations gives.
#[derive(Default)]
struct Totals {
    operations: u64,
    reads: Requests,
    writes: Requests,
    unreachable: u64,
    overloaded: u64,
    /// The requests that succeeded while workloads ran.
    served_in_time: u64,
    conflicts: u64,
    counter_reads: u64,
    scans: u64,
    jobs: u64,
    max_siblings: usize,
}

impl Totals {
    fn of<'h>(history: &History, ops: impl Iterator<Item = &'h Op>) -> Totals {
        let mut totals = Totals::default();
        // Both the operations and the faults are in order of their start.
        let (mut faults, mut faulty_until) = (history.faults.iter().peekable(), 0);
        let working = history.working();
        for op in ops {
            while let Some(fault) = faults.next_if(|fault| fault.start <= op.start) {
                faulty_until = fault.end.unwrap_or(u64::MAX).max(faulty_until);
            }
            if op.has_ended() {
                let requests = match op.kind.writes() {
                    true => &mut totals.writes,
                    false => &mut totals.reads,
                };
                requests.add(op, op.start < faulty_until);
            }
            totals.operations += 1;
            totals.conflicts += u64::from(op.is_conflict());
            totals.unreachable += u64::from(!op.node_running);
            if op.was_served() {
                let is_in_time = working
                    .iter()
                    .any(|it| it.start <= op.end && op.end <= it.end);
                totals.served_in_time += u64::from(is_in_time);
            } else if let Some("overload" | "mailbox_overload") = history.error(op) {
                totals.overloaded += 1;
            }
            if op.is_ok() {
                totals.counter_reads += u64::from(op.kind == Kind::ReadCounter);
                totals.scans += u64::from(op.kind == Kind::Scan);
                totals.jobs += u64::from(op.kind == Kind::Job);
                totals.max_siblings = totals.max_siblings.max(siblings(history.returned(op)));
            }
        }
        totals
    }
}

/// The metrics of `ops`, which are all of a run's or those of one bucket.
pub(super) fn compute<'h>(
    history: &History,
    ops: impl Iterator<Item = &'h Op> + Clone,
    evidence: &Evidence,
) -> Metrics {
    use Metric::*;

    let mut totals = Totals::of(history, ops.clone());
    let (reads, writes) = (&mut totals.reads, &mut totals.writes);
    let worst = |all: Served, writes: bool| {
        if all.succeeded == all.requests {
            return 1.0;
        }
        let alike = ops
            .clone()
            .filter(|op| op.has_ended() && op.kind.writes() == writes);
        worst_share(&Vec::from_iter(alike.map(|op| (op.start, op.was_served()))))
    };
    let offences = |check| evidence[check].offences() as f64;
    let stale = evidence.stale.len() as u64;
    let max_siblings = totals.max_siblings.max(evidence.siblings);
    let mut metrics = Metrics::with_capacity_and_hasher(Metric::FIXED.len(), Default::default());
    metrics.extend([
        (Operations, totals.operations as f64),
        (ReadAvailability, reads.all.share().unwrap_or(1.0)),
        (WriteAvailability, writes.all.share().unwrap_or(1.0)),
        (WorstReadAvailability, worst(reads.all, false)),
        (WorstWriteAvailability, worst(writes.all, true)),
    ]);
    metrics.extend([(ReadMean, reads.mean()), (WriteMean, writes.mean())]);
    metrics.extend(reads.percentiles(Traffic::Reads));
    metrics.extend(writes.percentiles(Traffic::Writes));
    metrics.extend([
        (StaleReads, ratio(stale, evidence.reads).unwrap_or(0.0)),
        (
            AcknowledgedWrites,
            (writes.all.succeeded - totals.conflicts) as f64,
        ),
        (Conflicts, totals.conflicts as f64),
        (LostWrites, offences(Check::NoLostWrites)),
        (LostUpdates, offences(Check::NoLostUpdates)),
        (MaxSiblings, max_siblings as f64),
        (Reads, reads.all.requests as f64),
        (Writes, writes.all.requests as f64),
        (UnreachableRequests, totals.unreachable as f64),
        (Overloaded, totals.overloaded as f64),
        (
            Throughput,
            ratio(totals.served_in_time * SECOND, history.working_time()).unwrap_or(0.0),
        ),
    ]);

    let ages = || evidence.stale.iter().map(|read| milliseconds(read.age));
    let versions = || evidence.stale.iter().map(|read| f64::from(read.versions));
    let mean = |sum: f64| (stale > 0).then(|| sum / stale as f64);
    let of_counters = (evidence.stale.iter()).filter(|it| history[it.op].kind == Kind::ReadCounter);
    let stale_counts = ratio(of_counters.count() as u64, totals.counter_reads);
    let of_scans = |figure| evidence[Check::ScansComplete].applies().then_some(figure);
    let of_jobs = |figure| evidence[Check::JobsExact].applies().then_some(figure);
    let where_they_apply = [
        (FaultReadAvailability, reads.in_fault.share()),
        (FaultWriteAvailability, writes.in_fault.share()),
        (MajorityReadAvailability, reads.majority.share()),
        (MajorityWriteAvailability, writes.majority.share()),
        (MinorityReadAvailability, reads.minority.share()),
        (MinorityWriteAvailability, writes.minority.share()),
        (StalenessMean, mean(ages().sum())),
        (StalenessMax, ages().reduce(f64::max)),
        (StaleVersionsMean, mean(versions().sum())),
        (StaleVersionsMax, versions().reduce(f64::max)),
        (StaleCounterReads, stale_counts),
        (Scans, of_scans(totals.scans as f64)),
        (WrongScans, of_scans(offences(Check::ScansComplete))),
        (TornScans, of_scans(offences(Check::ScansSnapshot))),
        (Jobs, of_jobs(totals.jobs as f64)),
        (WrongJobs, of_jobs(offences(Check::JobsExact))),
    ];
    let applying = where_they_apply.into_iter();
    metrics.extend(applying.filter_map(|(metric, value)| Some((metric, value?))));

    let mut delays = Vec::from_iter(&evidence.trials);
    delays.sort_by_key(|(_, (delay, _))| delay);
    metrics.extend(delays.into_iter().filter_map(|(&label, (_, fresh))| {
        let delay = String::from_utf8_lossy(history.name_bytes(label));
        Some((Metric::fresh_after(&delay), fresh.share()?))
    }));
    metrics
}

/// Adds the figures that belong to no bucket.
pub(super) fn add_those_of_the_cluster(history: &History, whole: &mut Analysis) {
    let (totals, metrics) = (history.totals, &mut whole.metrics);
    metrics.insert(Metric::Messages, totals.messages as f64);
    metrics.insert(Metric::BytesSent, totals.bytes_sent as f64);
    metrics.insert(Metric::CrossZoneBytes, totals.cross_zone_bytes as f64);
    metrics.extend(totals.cpu_peak.map(|share| (Metric::CpuPeak, share)));
    metrics.insert(Metric::CopiesStored, totals.copies_stored as f64);
    // Replicas that still differ have come to rest without converging.
    let converged = (whole.checks.get(&Check::Converges)).is_none_or(|it| it.count == 0);
    if let (Some(quiet), Some(ended), true) = (totals.quiet, totals.faults_ended, converged) {
        let time = milliseconds(quiet.saturating_sub(ended));
        metrics.insert(Metric::Convergence, time);
    }
}

/// Counts, of the trials whose write and read succeeded, those that saw the write.
pub(super) fn count_trials(history: &History, evidence: &mut ByBucket) {
    for trial in history.trials() {
        let (write, read) = (&history[trial.write], &history[trial.read]);
        if let (true, Some(bucket)) = (write.is_ok() && read.is_ok(), history.bucket_of(write)) {
            let (_, fresh) = (evidence.of(bucket).trials.entry(trial.label))
                .or_insert((read.start.saturating_sub(write.end), Served::default()));
            fresh.add(history.returned(read).contains(&write.value));
        }
    }
}
