//! One scenario under one profile: what each run gives, and what the runs add up to.

use std::collections::BTreeMap;

use ringsim_store::Map;
use serde::{Deserialize, Serialize, Serializer};

use super::{
    Curves, Estimate,
    latencies::{Encoded, Pool},
    plan::Entry,
    plots::Series,
    statistics::{Moments, unseen_bound},
};
use crate::{
    check::{Check, Checks, Metrics, Verdict},
    history::FaultPeriod,
    registry::Metric,
    run::Run,
    scenario::{Profile, Time},
    verify::{Bound, Finding},
    words::milliseconds,
};

/// What a comparison keeps of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub(super) checks: BTreeMap<Check, Verdict>,
    pub(super) metrics: Metrics,
    /// Shards of format 1 lack them.
    latencies: Option<Encoded>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    witnesses: BTreeMap<Check, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    buckets: BTreeMap<String, Sample>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only_bucket: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    series: Option<Box<Series>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
    /// The metrics of the same seed with no fault, if that was run.
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub(super) control: Metrics,
}

impl Sample {
    /// With `details`, it has witnesses and what the plots show.
    pub(super) fn of(run: &Run, details: bool) -> Self {
        let mut sample = Self::new(&run.checks, &run.metrics, Encoded::of(&run.history));
        if !run.buckets.is_empty() {
            let latencies = Encoded::by_bucket(&run.history).into_values();
            for ((name, part), latencies) in run.buckets.iter().zip(latencies) {
                let part = Self::new(&part.checks, &part.metrics, latencies);
                sample.buckets.insert(name.clone(), part);
            }
        }
        if let [only] = run.history.buckets() {
            sample.only_bucket = Some(only.label());
        }
        if details {
            let witnesses = run.checks.iter();
            sample.witnesses = witnesses
                .filter_map(|(check, found)| Some((*check, found.witness.as_ref()?.text.clone())))
                .collect();
            sample.series = Some(Box::new(Series::of(&run.history)));
        }
        sample
    }

    fn new(checks: &Checks, metrics: &Metrics, latencies: Encoded) -> Self {
        let verdicts = checks.iter().map(|(check, found)| (*check, found.verdict));
        Self {
            checks: verdicts.collect(),
            metrics: metrics.clone(),
            latencies: Some(latencies),
            ..Self::default()
        }
    }
}

/// How one check fared across a cell's seeds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckTally {
    /// The seeds that violate it.
    pub violated_seeds: u64,
    /// The lowest of them.
    pub first_seed: Option<u64>,
    /// The seeds on which it had nothing to judge, or its budget ran out. They do not count as holding.
    pub unknown_seeds: u64,
    /// The command that replays `first_seed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// If it held on every seed: with 95% confidence, the share of all seeds that violate it is
    /// below this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violation_rate_below: Option<f64>,
    /// Whether a seed or the systematic search breaks it, or the search shows that no short run does.
    pub verified: Verdict,
    /// The scenario by which the search breaks it, as TOML.
    pub counterexample: Option<String>,
    /// What the search covered, if it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
    /// All that the search found, if there was one.
    #[serde(skip)]
    pub finding: Option<Finding>,
    /// What happened on `first_seed`, if that is one of the first few.
    #[serde(skip)]
    pub witness: Option<String>,
    /// The seeds on which it applied.
    #[serde(skip)]
    pub seeds: u64,
}

/// One scenario under one profile, across the seeds.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    /// The scenario's name.
    pub scenario: String,
    /// Its title.
    pub title: String,
    /// Its longer explanation.
    #[serde(skip)]
    pub about: String,
    /// The profile's name, or a sweep's values.
    pub profile: String,
    /// What the profile sets.
    pub properties: Profile,
    /// The command that searches it systematically.
    #[serde(skip)]
    pub verify: String,
    /// The number of seeds.
    pub seeds: u64,
    /// Each check that applies.
    pub checks: BTreeMap<Check, CheckTally>,
    /// Each metric of a run, across the seeds.
    pub metrics: Map<Metric, Estimate>,
    /// The same for each bucket by its name, if the scenario uses several.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        serialize_with = "only_figures"
    )]
    pub buckets: BTreeMap<String, Cell>,
    /// The name of its bucket, if it uses only one.
    #[serde(skip)]
    pub(super) only_bucket: Option<String>,
    /// What its plots show.
    #[serde(skip)]
    pub curves: Curves,
    /// Whether the seed draws its faults.
    #[serde(skip)]
    pub(super) has_chaos: bool,
    /// The metrics of its first seed with the faults taken out; empty if that was not run.
    #[serde(skip)]
    pub(super) control: Metrics,
}

fn only_figures<S: Serializer>(buckets: &BTreeMap<String, Cell>, to: S) -> Result<S::Ok, S::Error> {
    let figures =
        |cell: &Cell| serde_json::json!({ "checks": cell.checks, "metrics": cell.metrics });
    to.collect_map(buckets.iter().map(|(name, cell)| (name, figures(cell))))
}

/// Gives each metric, or 0 if there is none.
pub(super) type Figures<'a> = &'a dyn Fn(Metric) -> f64;

/// The share of all requests that failed.
pub(super) fn failed_share(figures: Figures) -> f64 {
    let failed = |count, share| figures(count) * (1.0 - figures(share));
    let failed = failed(Metric::Reads, Metric::ReadAvailability)
        + failed(Metric::Writes, Metric::WriteAvailability);
    failed / (figures(Metric::Reads) + figures(Metric::Writes)).max(f64::MIN_POSITIVE)
}

impl Cell {
    /// A metric's mean, or 0 if no run had it.
    pub fn mean(&self, metric: Metric) -> f64 {
        self.metrics.get(&metric).map_or(0.0, |found| found.mean)
    }

    /// The share of all requests that succeeded.
    pub fn availability(&self) -> f64 {
        1.0 - failed_share(&|metric| self.mean(metric))
    }

    /// The share of successful reads that were not stale.
    pub fn freshness(&self) -> f64 {
        1.0 - self.mean(Metric::StaleReads)
    }

    /// Whether none of `rivals` is as good in availability and freshness, and better in one.
    pub fn is_on_frontier(&self, rivals: &[Cell]) -> bool {
        let place = |cell: &Cell| (cell.availability(), cell.freshness());
        let ours = place(self);
        !(rivals.iter().map(place)).any(|its| its.0 >= ours.0 && its.1 >= ours.1 && its != ours)
    }

    /// Whether some seed violates `check`.
    pub fn violates(&self, check: Check) -> bool {
        (self.checks.get(&check)).is_some_and(|tally| tally.violated_seeds > 0)
    }

    /// Each of a `visibility` workload's delays in milliseconds, with the chance of a fresh read.
    pub fn visibility(&self) -> impl Iterator<Item = (f64, f64)> {
        self.metrics.iter().filter_map(|(metric, share)| {
            let delay: Time = metric.delay()?.parse().ok()?;
            Some((milliseconds(delay.nanos()), share.mean))
        })
    }

    /// The faults of the first seed.
    pub fn faults(&self) -> &[FaultPeriod] {
        &self.curves.timeline.faults
    }
}

/// A cell whose runs are still coming in.
#[derive(Default)]
pub(super) struct Totals {
    seeds: u64,
    checks: BTreeMap<Check, CheckTally>,
    metrics: Map<Metric, Moments>,
    pool: Pool,
    series: Option<Series>,
    buckets: BTreeMap<String, Totals>,
    only_bucket: Option<String>,
    control: Metrics,
}

impl Totals {
    pub fn add(&mut self, seed: u64, mut sample: Sample) {
        self.seeds += 1;
        for (check, verdict) in sample.checks {
            let tally = self.checks.entry(check).or_default();
            tally.seeds += 1;
            tally.verified = tally.verified.max(verdict).max(Verdict::Unknown);
            tally.unknown_seeds += u64::from(verdict == Verdict::Unknown);
            if verdict == Verdict::Violated {
                tally.violated_seeds += 1;
                if tally.first_seed.is_none() {
                    tally.first_seed = Some(seed);
                    tally.witness = sample.witnesses.remove(&check);
                }
            }
        }
        for (metric, value) in sample.metrics {
            self.metrics.entry(metric).or_default().add(value);
        }
        for (name, part) in sample.buckets {
            self.buckets.entry(name).or_default().add(seed, part);
        }
        self.only_bucket = sample.only_bucket;
        self.control.extend(sample.control);
        if let Some(encoded) = sample.latencies {
            self.pool.add(&encoded.latencies());
        }
        if let Some(series) = sample.series {
            series.add_latencies_to(&mut self.pool.all);
            match &mut self.series {
                Some(sum) => sum.add(*series),
                None => self.series = Some(*series),
            }
        }
    }

    pub fn finish(mut self, entry: &Entry) -> Cell {
        let scenario = &entry.scenario.0;
        for tally in self.checks.values_mut() {
            tally.replay = tally.first_seed.map(|seed| scenario.command("run", seed));
            let held = tally.violated_seeds + tally.unknown_seeds == 0;
            tally.violation_rate_below = held.then(|| unseen_bound(tally.seeds));
        }
        let estimates = self.metrics.into_iter().map(|(metric, moments)| {
            let estimate = self.pool.estimate(&metric, &moments, self.seeds);
            (metric, estimate)
        });
        Cell {
            scenario: scenario.name().to_owned(),
            title: scenario.title.clone(),
            about: scenario.about.clone(),
            profile: entry.profile.clone(),
            properties: entry.properties(),
            verify: scenario.invocation("verify"),
            seeds: self.seeds,
            checks: self.checks,
            metrics: estimates.collect(),
            buckets: (self.buckets.into_iter())
                .map(|(name, it)| (name, it.finish(entry)))
                .collect(),
            only_bucket: self.only_bucket,
            curves: self.series.unwrap_or_default().finish(&self.pool.all),
            has_chaos: scenario.chaos.is_some(),
            control: self.control,
        }
    }
}
