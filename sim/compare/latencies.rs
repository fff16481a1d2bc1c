//! Latencies on their way from a run to a figure: encoded, pooled over seeds, and read off.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer, V2Serializer};
use serde::{Deserialize, Serialize};

use super::statistics::{Estimate, Moments};
use crate::check::Latencies;
use crate::history::History;
use crate::registry::{Metric, Pooling};
use crate::words::milliseconds;

/// The seeds are dealt into at most this many batches, so that memory does not grow with them.
const BATCHES: usize = 20;

/// Whether sweeps of this format keep every run's latencies. Format 1 did not, so what is merged
/// from its shards is of that format too: each percentile is the mean of the runs' own.
pub(super) fn are_kept_in(format: u32) -> bool {
    format > 1
}

/// One run's latencies in HdrHistogram's encoding, which is a small part of their size in use. In
/// JSON they are compressed as well, and in Base64.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Encoded(Vec<u8>);

impl Encoded {
    pub fn of(history: &History) -> Encoded {
        let mut latencies = Latencies::default();
        latencies.record(history);
        Encoded(encode(&latencies, V2Serializer::new()))
    }

    pub fn by_bucket(history: &History) -> BTreeMap<String, Encoded> {
        let each = Latencies::by_bucket(history).into_iter();
        each.map(|(name, it)| (name, Encoded(encode(&it, V2Serializer::new()))))
            .collect()
    }

    pub fn latencies(&self) -> Latencies {
        decode(&self.0).expect("it was encoded here, or checked when it was read")
    }
}

fn encode(latencies: &Latencies, mut serializer: impl Serializer) -> Vec<u8> {
    let mut bytes = Vec::new();
    for histogram in [&latencies.reads, &latencies.writes] {
        (serializer.serialize(histogram, &mut bytes)).expect("writing to memory cannot fail");
    }
    bytes
}

fn decode(mut bytes: &[u8]) -> Option<Latencies> {
    let mut deserializer = Deserializer::new();
    Some(Latencies {
        reads: deserializer.deserialize(&mut bytes).ok()?,
        writes: deserializer.deserialize(&mut bytes).ok()?,
    })
}

impl From<Encoded> for String {
    fn from(encoded: Encoded) -> String {
        STANDARD.encode(encode(&encoded.latencies(), V2DeflateSerializer::new()))
    }
}

impl TryFrom<String> for Encoded {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Encoded, Self::Error> {
        let latencies = STANDARD.decode(text).ok().and_then(|bytes| decode(&bytes));
        let latencies = latencies.ok_or("its latencies cannot be decoded")?;
        Ok(Encoded(encode(&latencies, V2Serializer::new())))
    }
}

/// The latencies of one scenario's runs under one tuning.
#[derive(Default)]
pub(super) struct Pool {
    pub all: Latencies,
    batches: Vec<Latencies>,
    runs: usize,
}

impl Pool {
    pub fn add(&mut self, run: &Latencies) {
        if self.batches.len() < BATCHES {
            self.batches.push(Latencies::default());
        }
        self.batches[self.runs % BATCHES].add(run);
        self.all.add(run);
        self.runs += 1;
    }

    /// The figure of a `metric` across `seeds`, pooled as the registry says. `runs` has the values
    /// that the runs themselves gave.
    pub fn estimate(&self, metric: &Metric, runs: &Moments, seeds: u64) -> Estimate {
        let entry = metric.entry();
        let (traffic, share) = match entry.pooling {
            Pooling::Percentile(traffic, per_thousand) if self.runs > 1 => {
                (traffic, f64::from(per_thousand) / 1000.0)
            }
            _ => return runs.estimate(entry.unit.most(), seeds),
        };
        let all = self.all.of(traffic);
        let batches: Vec<_> = self.batches.iter().map(|it| it.of(traffic)).collect();
        let at = |share: f64| milliseconds(all.value_at_quantile(share.clamp(0.0, 1.0)));
        // A histogram rounds up. The truth is between the runs' own figures, which are exact.
        let mean = at(share).clamp(runs.least, runs.most);
        let end = |share_at_end: f64| match at(share_at_end) {
            same if same == at(share) => mean,
            other => other,
        };
        // Woodruff's interval: that of the share of requests below the figure, as latencies.
        let latency = all.value_at_quantile(share);
        let below = all.lowest_equivalent(latency).checked_sub(1);
        // Batches that happen to agree are no surer than independent requests would be.
        let requests = all.len().max(1) as f64;
        let least = 1.96 * (share * (1.0 - share) / requests).sqrt();
        let more_below = below.map_or(0.0, |below| margins(&batches, below).1);
        Estimate {
            mean,
            low: end(share - more_below.max(least)).min(mean),
            high: end(share + margins(&batches, latency).0.max(least + 1.0 / requests)).max(mean),
            seeds: None,
        }
    }
}

/// How much lower and higher the share of requests within `latency` may be, from how the batches differ.
fn margins(batches: &[&Histogram<u64>], latency: u64) -> (f64, f64) {
    let counts = |it: &&Histogram<u64>| (it.count_between(0, latency) as f64, it.len() as f64);
    let counts: Vec<_> = batches.iter().map(counts).collect();
    let within: f64 = counts.iter().map(|it| it.0).sum();
    let all = counts.iter().map(|it| it.1).sum::<f64>().max(1.0);
    let excesses = counts.iter().map(|(own, of)| own - of * within / all);
    let (lower, higher) = Moments::from_iter(excesses).margins();
    let scale = batches.len() as f64 / all;
    (lower * scale, higher * scale)
}

#[cfg(test)]
mod tests {
    use ringsim_store::Cause;

    use super::*;

    /// The pool of runs whose reads took so many nanoseconds, and the estimate of their p99.
    fn pooled(runs: impl Iterator<Item = Vec<u64>>) -> (Pool, Estimate) {
        let (mut pool, mut own) = (Pool::default(), Moments::default());
        for mut reads in runs {
            let mut run = Latencies::default();
            reads.iter().for_each(|&it| run.reads.record(it).unwrap());
            pool.add(&run);
            reads.sort_unstable();
            own.add(milliseconds(reads[(reads.len() * 99).div_ceil(100) - 1]));
        }
        let estimate = pool.estimate(&Metric::ReadP99, &own, own.count);
        (pool, estimate)
    }

    #[test]
    fn a_few_timeouts_in_one_run_do_not_move_the_percentile_of_many() {
        let run = |seed| {
            let mut reads = vec![2_000_000; 100];
            reads[..if seed == 0 { 5 } else { 0 }].fill(60_000_000_000);
            reads
        };
        let (_, estimate) = pooled((0..50).map(run));
        assert!((2.0..2.002).contains(&estimate.mean), "{estimate:?}");
        assert_eq!(
            (estimate.low, estimate.high),
            (estimate.mean, estimate.mean)
        );
        let (_, in_doubt) = pooled((0..6).map(run));
        assert!(in_doubt.mean < 2.002 && in_doubt.high >= 60_000.0);
    }

    #[test]
    fn runs_that_agree_give_their_figure_exactly() {
        let (_, estimate) = pooled((0..3).map(|_| vec![2_000_000]));
        assert_eq!([estimate.low, estimate.mean, estimate.high], [2.0; 3]);
    }

    #[test]
    fn the_plot_passes_through_the_tables_figure() {
        let (pool, _) = pooled((1..=30).map(|seed| (0..100).map(|n| n * seed).collect()));
        let curve = crate::compare::plots::latency_curve(&pool.all.reads);
        let any = Moments::from_iter([0.0, 1.0]);
        for (share, metric) in [
            (0.5, Metric::ReadP50),
            (0.99, Metric::ReadP99),
            (0.999, Metric::ReadP999),
        ] {
            let plotted = curve.iter().find(|point| point.0 == share).unwrap();
            assert_eq!(plotted.1, pool.estimate(&metric, &any, 30).mean);
        }
    }

    /// A run's reads are spread evenly up to 1,000 ns or, for every other seed at random, 2,000 ns.
    #[test]
    fn the_interval_covers_the_truth_though_a_runs_requests_are_alike() {
        const TRUTH: f64 = 0.00196;
        let covers = |trial: &u64| {
            let run = |seed: u64| {
                let cause = Cause(*trial).with(seed);
                let slowest = 1000 * (1 + cause.named("slow").below(2));
                (0..100).map(|n| cause.with(n).below(slowest)).collect()
            };
            let (_, estimate) = pooled((0..30).map(run));
            assert!(estimate.high - estimate.low < 0.1 * TRUTH, "{estimate:?}");
            (estimate.low..=estimate.high).contains(&TRUTH)
        };
        let covered = (0..200).filter(covers).count();
        assert!((188..=200).contains(&covered), "{covered}");
    }

    #[test]
    fn damaged_latencies_are_refused() {
        let whole = String::from(Encoded::of(&History::default()));
        assert!(Encoded::try_from(whole.clone()).is_ok());
        assert!(Encoded::try_from(whole[..whole.len() / 8 * 4].to_owned()).is_err());
    }
}
