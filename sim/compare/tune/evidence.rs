//! What the runs so far say about one tuning.

use std::{collections::BTreeMap, iter::zip};

use serde::{Deserialize, Serialize};

use super::{Goal, Objective, Quantity, Requirement};
use crate::compare::latencies::{Encoded, Pool};
use crate::compare::statistics::{Estimate, Moments};
use crate::registry::Metric;

/// What one seed gave in each scenario.
pub(super) type Reading = Vec<Row>;

/// One run's value of each watched quantity.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Row {
    /// Where a percentile of some bucket is watched.
    WithBuckets(Vec<Option<f64>>, Encoded, BTreeMap<String, Encoded>),
    WithLatencies(Vec<Option<f64>>, Encoded),
    /// As in shards of format 1.
    Alone(Vec<Option<f64>>),
}

impl Row {
    pub fn value(&self, column: usize) -> Option<f64> {
        let (Row::WithBuckets(values, ..) | Row::WithLatencies(values, _) | Row::Alone(values)) =
            self;
        values[column]
    }

    fn latencies(&self, bucket: Option<&str>) -> Option<&Encoded> {
        match (self, bucket) {
            (Row::WithBuckets(_, all, _) | Row::WithLatencies(_, all), None) => Some(all),
            (Row::WithBuckets(.., buckets), Some(name)) => buckets.get(name),
            _ => None,
        }
    }
}

/// For each watched quantity, its figure across some seeds in each scenario that has it.
type Figures = Vec<Vec<Estimate>>;

/// How a tuning stands with one requirement. Later variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Prospect {
    Met,
    /// Missed so far, but more seeds could change that.
    Open,
    Hopeless,
}

/// A tuning's readings, summed up.
#[derive(Clone, Debug, Default)]
pub(super) struct Standing {
    pub figures: Figures,
    /// For each requirement: the prospect, and the figure in the worst scenario.
    pub requirements: Vec<(Prospect, Option<f64>)>,
    /// For each seed, the objective's mean over the scenarios, signed so that less is better.
    pub costs: Vec<f64>,
    /// The same, of all the seeds together.
    pub cost: f64,
    /// For each seed, the sum of the p99 latencies, which settles ties.
    pub latencies: Vec<f64>,
    /// The same, of all the seeds together.
    pub latency: f64,
}

/// Judges readings.
pub(super) struct Judge {
    /// What is kept of each run.
    pub watched: ringsim_store::Set<Quantity>,
    pub goal: Goal,
}

impl Judge {
    fn figures(&self, readings: &[Reading]) -> Figures {
        let (mut figures, seeds) = (vec![Vec::new(); self.watched.len()], readings.len() as u64);
        for scenario in 0..readings.first().map_or(0, Vec::len) {
            let rows = || readings.iter().map(|reading| &reading[scenario]);
            let pool_of = |bucket| {
                let mut pool = Pool::default();
                // A single run's figures are its own.
                let runs = rows()
                    .filter(|_| seeds > 1)
                    .filter_map(|row| row.latencies(bucket));
                runs.for_each(|encoded| pool.add(&encoded.latencies()));
                pool
            };
            let mut pools = BTreeMap::new();
            for (column, quantity) in self.watched.iter().enumerate() {
                let runs = Moments::from_iter(rows().filter_map(|row| row.value(column)));
                let bucket = quantity.bucket();
                let pool = pools.entry(bucket).or_insert_with(|| pool_of(bucket));
                figures[column].extend((runs.count > 0).then(|| match quantity.metric() {
                    Some(metric) => pool.estimate(metric, &runs, seeds),
                    None => runs.estimate(1.0, seeds),
                }));
            }
        }
        figures
    }

    /// A quantity's position in rows and figures.
    pub fn column(&self, quantity: &Quantity) -> usize {
        self.watched.get_index_of(quantity).unwrap_or_default()
    }

    /// The standing after `readings`, of a tuning that would in the end be run on `seeds` seeds.
    pub fn standing(&self, readings: &[Reading], seeds: usize) -> Standing {
        let (had, to_come) = (readings.len() as u64, seeds.saturating_sub(readings.len()));
        let figures = self.figures(readings);
        let requirement = |requirement: &Requirement| {
            let scenarios = figures[self.column(&requirement.quantity)].iter();
            let worst = match requirement.is_floor {
                true => f64::min,
                false => f64::max,
            };
            let prospects = (scenarios.clone()).map(|it| prospect(requirement, it, had, to_come));
            let mean = scenarios.map(|it| it.mean).reduce(worst);
            (prospects.max().unwrap_or(Prospect::Hopeless), mean)
        };
        let (objective, by_latency) = (&self.goal.objective, Objective::latency());
        let each_seed = readings.chunks(1).map(|seed| self.figures(seed));
        let (costs, latencies): (Vec<_>, _) = each_seed
            .map(|it| (self.cost(&it, objective), self.cost(&it, &by_latency)))
            .unzip();
        let is_pooled =
            objective.is_default() || objective.terms.iter().any(Quantity::is_percentile);
        Standing {
            requirements: self.goal.requirements.iter().map(requirement).collect(),
            cost: match is_pooled {
                true => self.cost(&figures, objective),
                false => Moments::from_iter(costs.iter().copied()).mean,
            },
            latency: self.cost(&figures, &by_latency),
            figures,
            costs,
            latencies,
        }
    }

    fn cost(&self, figures: &Figures, objective: &Objective) -> f64 {
        /// For a run that has no value, such as a share of no successful reads.
        const WORST: f64 = 1e100;
        if objective.is_default() {
            let shares = [Metric::ReadAvailability, Metric::WriteAvailability];
            let shares = shares.map(|it| &figures[self.column(&Quantity::Metric(it))]);
            return -(shares.into_iter().flatten()).fold(1.0, |least, it| it.mean.min(least));
        }
        let sign = if objective.maximize { -1.0 } else { 1.0 };
        let term = |quantity| match &figures[self.column(quantity)][..] {
            // With no reads there is no time of reads, whatever the tuning.
            [] if quantity.is_percentile() && self.goal.objective.is_default() => 0.0,
            [] => WORST,
            scenarios => sign * Moments::from_iter(scenarios.iter().map(|it| it.mean)).mean,
        };
        objective.terms.iter().map(term).sum()
    }
}

fn prospect(requirement: &Requirement, seen: &Estimate, seeds: u64, to_come: usize) -> Prospect {
    if requirement.is_met_by(seen.mean) {
        return Prospect::Met;
    }
    let (had, to_come) = (seen.seeds.unwrap_or(seeds) as f64, to_come as f64);
    let at_best = match requirement.quantity.is_percentile() {
        true => requirement.ideal(),
        false => (seen.mean * had + requirement.ideal() * to_come) / (had + to_come),
    };
    let is_unlikely = match (had < 4.0, requirement.is_floor) {
        (true, _) => requirement.is_far_from(seen.mean),
        (false, true) => !requirement.is_met_by(seen.high),
        (false, false) => !requirement.is_met_by(seen.low),
    };
    match to_come == 0.0 || !requirement.is_met_by(at_best) || is_unlikely {
        true => Prospect::Hopeless,
        false => Prospect::Open,
    }
}

fn gaps(ours: &[f64], theirs: &[f64]) -> Moments {
    zip(ours, theirs).map(|(a, b)| a - b).collect()
}

impl Standing {
    /// The worst prospect among the requirements at the `wanted` positions.
    pub fn prospect(&self, wanted: &[usize]) -> Prospect {
        let prospects = wanted.iter().map(|&at| self.requirements[at].0);
        prospects.max().unwrap_or(Prospect::Met)
    }

    /// The requirements that it misses, each with its figure in the worst scenario.
    pub fn misses<'g>(
        &self,
        goal: &'g Goal,
    ) -> impl Iterator<Item = (&'g Requirement, Option<f64>)> {
        zip(&goal.requirements, &self.requirements)
            .filter(|(_, (prospect, _))| *prospect != Prospect::Met)
            .map(|(requirement, (_, figure))| (requirement, *figure))
    }

    /// How much more than `other` it cost on the seeds that both have had, and how much slower it
    /// was. Such differences say more than means over different seeds.
    pub fn behind(&self, other: &Standing) -> (f64, f64) {
        let dearer = gaps(&self.costs, &other.costs).mean;
        (dearer, gaps(&self.latencies, &other.latencies).mean)
    }

    /// Whether its objective is as good as that of `leader`, or worse by no more than luck explains.
    pub fn may_equal(&self, leader: &Standing) -> bool {
        may_be_less(&self.costs, &leader.costs).unwrap_or(true)
    }

    /// Whether more seeds could show this tuning to be better than `leader`, which has had them all.
    pub fn may_beat(&self, leader: &Standing, comes_first: bool) -> bool {
        (may_be_less(&self.costs, &leader.costs))
            .or_else(|| may_be_less(&self.latencies, &leader.latencies))
            .unwrap_or(comes_first)
    }
}

/// Whether `ours` could come out below `theirs`, given as many seeds. `None` if they are the same.
fn may_be_less(ours: &[f64], theirs: &[f64]) -> Option<bool> {
    let gaps = gaps(ours, theirs);
    let spread = Moments::from_iter(theirs.iter().copied()).deviation();
    let is_same = gaps.mean == 0.0 && gaps.deviation() == 0.0;
    // Equal counts can be chance, but equal fractions are the same behaviour.
    if is_same && (spread == 0.0 || ours.iter().any(|it| it.fract() != 0.0)) {
        return None;
    }
    let doubt = match gaps.count {
        ..4 => 3.0 * spread / (gaps.count as f64).sqrt(),
        _ => gaps.margin(),
    };
    Some(gaps.mean - doubt <= 0.0)
}
