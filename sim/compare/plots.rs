//! The data behind a cell's plots, pooled over its first seeds.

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

/// One run's share of the plots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Series {
    timeline: Timeline,
    /// Of reads and of writes: nanoseconds, and how many took them.
    latencies: [Vec<(u64, u64)>; 2],
    freshness: Vec<Served>,
}

impl Series {
    pub fn of(history: &History) -> Self {
        let mut latencies = Latencies::default();
        latencies.record(history);
        let sparse = |histogram: Histogram<u64>| {
            let recorded = histogram.iter_recorded();
            (recorded.map(|step| (step.value_iterated_to(), step.count_at_value()))).collect()
        };
        Self {
            timeline: Timeline::of(history),
            latencies: [latencies.reads, latencies.writes].map(sparse),
            freshness: check::freshness_by_age(history),
        }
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

#[derive(Default)]
pub(super) struct Pool {
    timeline: Option<Timeline>,
    latencies: Latencies,
    freshness: Vec<Served>,
}

impl Pool {
    pub fn add(&mut self, series: Series) {
        match &mut self.timeline {
            Some(timeline) => timeline.add(series.timeline),
            None => self.timeline = Some(series.timeline),
        }
        let pooled = [&mut self.latencies.reads, &mut self.latencies.writes];
        for (histogram, recorded) in pooled.into_iter().zip(series.latencies) {
            for (latency, count) in recorded {
                if histogram.record_n(latency, count).is_err() {
                    histogram.saturating_record_n(latency, count);
                }
            }
        }
        let bins = self.freshness.len().max(series.freshness.len());
        self.freshness.resize(bins, Served::default());
        for (ours, theirs) in self.freshness.iter_mut().zip(series.freshness) {
            ours.requests += theirs.requests;
            ours.succeeded += theirs.succeeded;
        }
    }

    pub fn finish(self) -> Curves {
        /// Fewer reads than this make a point that is mostly noise.
        const ENOUGH_READS: u64 = 30;
        let curve = |histogram: &Histogram<u64>| {
            // Ten points for each nine, from the median to 99.9%.
            let quantile = |step| 1.0 - libm::pow(10.0, -f64::from(step) / 10.0);
            let quantiles: Vec<f64> = (3..=30).map(quantile).collect();
            let latencies = Latencies::curve(histogram, &quantiles);
            quantiles.into_iter().zip(latencies).collect()
        };
        let freshness = self.freshness.iter().enumerate();
        Curves {
            timeline: self.timeline.unwrap_or_default(),
            latencies: [&self.latencies.reads, &self.latencies.writes].map(curve),
            freshness: freshness
                .filter(|(_, reads)| reads.requests >= ENOUGH_READS)
                .filter_map(|(bin, reads)| Some((check::age_of_bin(bin), reads.share()?)))
                .collect(),
        }
    }
}
