//! Figures for plots, computed only on demand: how a run went over time, and its latency curves.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::metrics::{Served, latency, milliseconds, ratio};
use super::{available, group_by_key, registers};
use crate::history::{Data, History, Kind, Op};

/// The most bins in a [`timeline`]. Later requests are left out.
const MOST_BINS: u64 = 100_000;

/// The requests that were due in one stretch of time. Bins of several runs can be added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bin {
    /// Requests that change nothing.
    pub reads: Served,
    /// Puts, deletes and updates.
    pub writes: Served,
    /// Successful reads of plain values.
    pub values_read: u64,
    /// Those of them that were stale.
    pub stale_reads: u64,
}

impl Bin {
    /// The share of the successful reads that were stale, if there were any.
    pub fn stale_share(&self) -> Option<f64> {
        ratio(self.stale_reads, self.values_read)
    }
}

impl std::ops::AddAssign for Bin {
    fn add_assign(&mut self, other: Bin) {
        for (ours, theirs) in [
            (&mut self.reads, other.reads),
            (&mut self.writes, other.writes),
        ] {
            ours.requests += theirs.requests;
            ours.succeeded += theirs.succeeded;
        }
        self.values_read += other.values_read;
        self.stale_reads += other.stale_reads;
    }
}

/// Availability and staleness in bins of `width` nanoseconds, from time zero to the last request.
pub fn timeline(history: &History, width: u64) -> Vec<Bin> {
    let position = |op: &Op| (op.due / width.max(1)).min(MOST_BINS) as usize;
    let count = history
        .ops()
        .iter()
        .map(position)
        .max()
        .map_or(0, |last| last + 1);
    let mut bins = vec![Bin::default(); count];
    for op in history.ops().iter().filter(|op| available::counts(op)) {
        let bin = &mut bins[position(op)];
        (if op.kind.writes() {
            &mut bin.writes
        } else {
            &mut bin.reads
        })
        .add(op.is_ok());
        let plain =
            op.kind == Kind::Read && op.key().is_some_and(|key| history[key].data <= Data::Set);
        bin.values_read += u64::from(plain && op.is_ok());
    }
    for read in registers::stale_reads(history, &group_by_key(history)) {
        bins[position(&history[read.op])].stale_reads += 1;
    }
    bins.truncate(MOST_BINS as usize);
    bins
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
        for op in history.ops().iter().filter(|op| available::counts(op)) {
            let histogram = if op.kind.writes() {
                &mut self.writes
            } else {
                &mut self.reads
            };
            if histogram.record(latency(op)).is_err() {
                histogram.saturating_record(latency(op));
            }
        }
    }

    /// The latency in milliseconds at each of `quantiles`, which are from 0 to 1; empty with no samples.
    pub fn curve(histogram: &Histogram<u64>, quantiles: &[f64]) -> Vec<f64> {
        let quantiles = if histogram.is_empty() { &[] } else { quantiles };
        quantiles
            .iter()
            .map(|&quantile| milliseconds(histogram.value_at_quantile(quantile)))
            .collect()
    }
}
