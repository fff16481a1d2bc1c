//! The data behind a cell's plots: the latencies of all its seeds, and the rest of the first few.

use std::iter::zip;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{
    check::{self, Bin, Latencies, Served},
    history::{FaultPeriod, History},
};

/// The most bins in a timeline.
const BINS: u64 = 80;
/// Bins are this many nanoseconds times a power of two, so that they nest and one is a second.
const NARROWEST: u64 = 1_000_000_000 >> 9;

/// Requests over time, with the faults that they met.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// The width of a bin, in nanoseconds.
    pub width: u64,
    /// From time zero.
    pub bins: Vec<Bin>,
    /// The faults of the first seed.
    pub faults: Vec<FaultPeriod>,
    /// Whether the other seeds had the same faults. Only those that had are in the bins.
    pub is_typical: bool,
}

impl Timeline {
    fn of(history: &History) -> Self {
        let last = history.ops().iter().map(|op| op.due).max().unwrap_or(0);
        let width = NARROWEST * (last / BINS / NARROWEST + 1).next_power_of_two();
        Self {
            width,
            bins: check::timeline(history, width),
            faults: history.faults.clone(),
            is_typical: true,
        }
    }

    /// Adds `other`'s requests, unless it met other faults, which would blur the picture.
    fn add(&mut self, other: Self) {
        let width = self.width.max(other.width);
        let near = |a: u64, b: u64| a.abs_diff(b) <= width;
        let alike = |(a, b): (&FaultPeriod, &FaultPeriod)| {
            let ends = [a, b].map(|fault| fault.end.unwrap_or(u64::MAX));
            // The end of the run lifts faults, and its time varies.
            let outlast = ends[0].min(ends[1]) / self.width + 1 >= self.bins.len() as u64;
            a.label == b.label && near(a.start, b.start) && (outlast || near(ends[0], ends[1]))
        };
        let mut pairs = self.faults.iter().zip(&other.faults);
        if self.faults.len() != other.faults.len() || !pairs.all(alike) {
            self.is_typical = false;
            return;
        }
        let mut bins: Vec<Bin> = Vec::new();
        for timeline in [&*self, &other] {
            for (position, bin) in timeline.bins.iter().enumerate() {
                let position = position / (width / timeline.width) as usize;
                bins.resize(bins.len().max(position + 1), Bin::default());
                bins[position] += *bin;
            }
        }
        (self.width, self.bins) = (width, bins);
    }
}

/// What a cell's plots show.
#[derive(Clone, Debug, Default)]
pub struct Curves {
    /// Availability and staleness over time.
    pub timeline: Timeline,
    /// Of reads and of writes: quantiles from the median up, each with its milliseconds.
    pub latencies: [Vec<(f64, f64)>; 2],
    /// Milliseconds since a key's last acknowledged write, each with the share of fresh reads.
    pub freshness: Vec<(f64, f64)>,
}

/// One run's share of the plots, or those of a cell's runs added up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Series {
    timeline: Timeline,
    /// Only in shards of format 1. Of reads and of writes: nanoseconds, and how many took them.
    #[serde(default, skip_serializing)]
    latencies: [Vec<(u64, u64)>; 2],
    freshness: Vec<Served>,
}

impl Series {
    pub fn of(history: &History) -> Self {
        Self {
            timeline: Timeline::of(history),
            latencies: Default::default(),
            freshness: check::freshness_by_age(history),
        }
    }

    /// Adds what a shard of format 1 has for the latency plots.
    pub fn add_latencies_to(&self, all: &mut Latencies) {
        for (histogram, counts) in zip([&mut all.reads, &mut all.writes], &self.latencies) {
            for &(latency, count) in counts {
                if histogram.record_n(latency, count).is_err() {
                    histogram.saturating_record_n(latency, count);
                }
            }
        }
    }

    pub fn add(&mut self, series: Series) {
        self.timeline.add(series.timeline);
        let bins = self.freshness.len().max(series.freshness.len());
        self.freshness.resize(bins, Served::default());
        for (ours, theirs) in self.freshness.iter_mut().zip(series.freshness) {
            *ours += theirs;
        }
    }

    pub fn finish(self, latencies: &Latencies) -> Curves {
        /// Fewer reads than this make a point that is mostly noise.
        const ENOUGH_READS: u64 = 30;
        let freshness = self.freshness.iter().enumerate();
        Curves {
            timeline: self.timeline,
            latencies: [&latencies.reads, &latencies.writes].map(latency_curve),
            freshness: freshness
                .filter(|(_, reads)| reads.requests >= ENOUGH_READS)
                .filter_map(|(bin, reads)| Some((check::age_of_bin(bin), reads.share()?)))
                .collect(),
        }
    }
}

/// Ten points for each nine, from the median to 99.9%.
pub(super) fn latency_curve(histogram: &Histogram<u64>) -> Vec<(f64, f64)> {
    let quantile = |step| (1.0 - libm::pow(10.0, -f64::from(step) / 10.0)).max(0.5);
    let quantiles: Vec<f64> = (3..=30).map(quantile).collect();
    let latencies = Latencies::curve(histogram, &quantiles);
    quantiles.into_iter().zip(latencies).collect()
}
