//! Figures for plots, computed only on demand: how a run went over time, and its latency curves.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::grouping::{each_key, group_by_key};
use super::keys::stale_reads;
use super::metrics::latency;
use super::served::{Served, ratio};
use crate::history::{Data, History, Op};
use crate::registry::Traffic;
use crate::words::milliseconds;

/// The most bins in a [`timeline`]. Later requests are left out.
const MOST_BINS: u64 = 100_000;

/// Ages of less than this many nanoseconds count as this.
const YOUNGEST: u64 = 125_000;

/// The requests that were due in one stretch of time. Bins of several runs can be added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
pub struct Bin {
    /// Requests that change nothing.
    pub reads: Served,
    /// Puts, deletes and updates.
    pub writes: Served,
    /// Successful reads of keys.
    pub values_read: u64,
    /// Those of them that were stale.
    pub stale_reads: u64,
}

impl Bin {
    /// The share of the successful reads that were stale, if there were any.
    pub(crate) fn stale_share(&self) -> Option<f64> {
        ratio(self.stale_reads, self.values_read)
    }
}

/// Availability and staleness in bins of `width` nanoseconds, from time zero to the last request.
pub fn timeline(history: &History, width: u64) -> Vec<Bin> {
    let position = |op: &Op| (op.due / width.max(1)).min(MOST_BINS) as usize;
    let last = history.ops().iter().map(position).max();
    let mut bins = vec![Bin::default(); last.map_or(0, |last| last + 1)];
    for op in history.ops().iter().filter(|op| op.has_ended()) {
        let bin = &mut bins[position(op)];
        match op.kind.writes() {
            true => bin.writes.add(op.was_served()),
            false => bin.reads.add(op.is_ok()),
        }
        bin.values_read += u64::from(reads_a_value(history, op));
    }
    for read in stale_reads(history) {
        bins[position(&history[read.op])].stale_reads += 1;
    }
    bins.truncate(MOST_BINS as usize);
    bins
}

fn reads_a_value(history: &History, op: &Op) -> bool {
    let is_judged = op.key().is_some_and(|key| history[key].data != Data::Other);
    op.kind.reads_a_key() && op.is_ok() && is_judged
}

/// The successful reads, and those of them that were fresh, by how long before the read its key's
/// latest write was acknowledged. Each bin's ages are twice those of the one before.
pub fn freshness_by_age(history: &History) -> Vec<Served> {
    let by_key = group_by_key(history);
    let mut is_stale = vec![false; history.ops().len()];
    for read in stale_reads(history) {
        is_stale[read.op.index()] = true;
    }
    let (mut bins, mut acknowledged) = (Vec::<Served>::new(), Vec::new());
    for (_, ops) in each_key(history, &by_key) {
        let writes = ops.iter().map(|&op| &history[op]);
        let writes = writes.filter(|op| op.kind.writes() && op.is_ok());
        acknowledged.clear();
        acknowledged.extend(writes.map(|write| (write.completed, write.end)));
        acknowledged.sort_unstable();
        for id in ops
            .iter()
            .filter(|&&id| reads_a_value(history, &history[id]))
        {
            let read = &history[*id];
            let before = acknowledged.partition_point(|write| write.0 < read.invoked);
            if let Some((_, written)) = acknowledged[..before].last() {
                let age = read.start.saturating_sub(*written);
                let bin = (age / YOUNGEST).max(1).ilog2() as usize;
                bins.resize(bins.len().max(bin + 1), Served::default());
                bins[bin].add(!is_stale[id.index()]);
            }
        }
    }
    bins
}

/// The age in milliseconds at the middle of a bin of [`freshness_by_age`].
pub fn age_of_bin(bin: usize) -> f64 {
    milliseconds(YOUNGEST << bin) * std::f64::consts::SQRT_2
}

/// The latencies of one or more runs, to three significant digits. Failures and timeouts count.
#[derive(Clone, Debug)]
pub struct Latencies {
    /// Of requests that change nothing, in nanoseconds.
    pub reads: Histogram<u64>,
    /// Of puts, deletes and updates, in nanoseconds.
    pub writes: Histogram<u64>,
}

impl Default for Latencies {
    fn default() -> Self {
        let empty = Histogram::new(3).expect("three significant digits are allowed");
        Latencies {
            reads: empty.clone(),
            writes: empty,
        }
    }
}

impl Latencies {
    /// Adds a run's requests.
    pub fn record(&mut self, history: &History) {
        history.ops().iter().for_each(|op| self.record_one(op));
    }

    /// Those of each bucket, by its name.
    pub(crate) fn by_bucket(history: &History) -> BTreeMap<String, Latencies> {
        let mut each = vec![Latencies::default(); history.buckets().len()];
        for op in history.ops() {
            (history.bucket_of(op).iter()).for_each(|it| each[it.index()].record_one(op));
        }
        let mut named = BTreeMap::<_, Latencies>::new();
        for (bucket, latencies) in history.buckets().iter().zip(each) {
            named.entry(bucket.label()).or_default().add(&latencies);
        }
        named
    }

    fn record_one(&mut self, op: &Op) {
        let histogram = match op.kind.writes() {
            true => &mut self.writes,
            false => &mut self.reads,
        };
        if op.has_ended() && histogram.record(latency(op)).is_err() {
            histogram.saturating_record(latency(op));
        }
    }

    /// Adds those of other runs.
    pub(crate) fn add(&mut self, other: &Latencies) {
        (self.reads.add(&other.reads))
            .and_then(|()| self.writes.add(&other.writes))
            .expect("the histograms grow as needed");
    }

    /// Those of the reads, or of the writes.
    pub(crate) fn of(&self, traffic: Traffic) -> &Histogram<u64> {
        match traffic {
            Traffic::Reads => &self.reads,
            Traffic::Writes => &self.writes,
        }
    }

    /// The latency in milliseconds at each of `quantiles`, which are from 0 to 1; empty with no samples.
    pub fn curve(histogram: &Histogram<u64>, quantiles: &[f64]) -> Vec<f64> {
        let quantiles = if histogram.is_empty() { &[] } else { quantiles };
        let latency = |&quantile| milliseconds(histogram.value_at_quantile(quantile));
        quantiles.iter().map(latency).collect()
    }
}
