//! What the runs so far say about one tuning.

use super::goal::{Objective, Quantity, Requirement};
use crate::compare::statistics::Moments;

/// One seed's value of each watched quantity, in each scenario.
pub(super) type Reading = Vec<Vec<Option<f64>>>;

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
    /// For each requirement: the prospect, and the mean in the worst scenario.
    pub requirements: Vec<(Prospect, Option<f64>)>,
    /// For each seed, the objective's mean over the scenarios, signed so that less is better.
    pub costs: Vec<f64>,
    /// Their mean.
    pub cost: f64,
    /// For each seed, the default objective, which settles exact ties.
    pub latencies: Vec<f64>,
}

/// Judges readings.
pub(super) struct Judge<'a> {
    pub watched: &'a ringsim_store::Set<Quantity>,
    pub requirements: &'a [Requirement],
    pub objective: &'a Objective,
}

impl Judge<'_> {
    /// A quantity's values across seeds, for each scenario that has any.
    pub fn by_scenario(&self, readings: &[Reading], quantity: &Quantity) -> Vec<Moments> {
        let column = self.watched.get_index_of(quantity).unwrap_or_default();
        let values = |scenario| {
            readings.iter().filter_map(move |it: &Reading| {
                let row: &Vec<_> = &it[scenario];
                row[column]
            })
        };
        let scenarios = 0..readings.first().map_or(0, Vec::len);
        let moments = scenarios.map(|scenario| Moments::from_iter(values(scenario)));
        moments.filter(|moments| moments.count > 0).collect()
    }

    /// The standing after `readings`, of a tuning that would in the end be run on `seeds` seeds.
    pub fn standing(&self, readings: &[Reading], seeds: usize) -> Standing {
        let to_come = seeds.saturating_sub(readings.len());
        let requirement = |requirement: &Requirement| {
            let scenarios = self.by_scenario(readings, &requirement.quantity);
            let worst = if requirement.is_floor {
                f64::min
            } else {
                f64::max
            };
            let prospects = scenarios
                .iter()
                .map(|it| prospect(requirement, it, to_come));
            let mean = scenarios.iter().map(|it| it.mean).reduce(worst);
            (prospects.max().unwrap_or(Prospect::Hopeless), mean)
        };
        let costs_by = |objective: &Objective| -> Vec<f64> {
            readings
                .chunks(1)
                .map(|seed| self.cost(seed, objective))
                .collect()
        };
        let costs = costs_by(self.objective);
        Standing {
            requirements: self.requirements.iter().map(requirement).collect(),
            cost: Moments::from_iter(costs.iter().copied()).mean,
            costs,
            latencies: costs_by(&Objective::default()),
        }
    }

    fn cost(&self, seed: &[Reading], objective: &Objective) -> f64 {
        /// For a run that has no value, such as a share of no successful reads.
        const WORST: f64 = 1e100;
        let sign = if objective.maximize { -1.0 } else { 1.0 };
        let term = |quantity| {
            let scenarios = self.by_scenario(seed, quantity);
            let all = Moments::from_iter(scenarios.iter().map(|it| it.mean));
            if all.count == 0 {
                WORST
            } else {
                sign * all.mean
            }
        };
        objective.terms.iter().map(term).sum()
    }
}

fn prospect(requirement: &Requirement, seen: &Moments, to_come: usize) -> Prospect {
    if requirement.is_met_by(seen.mean) {
        return Prospect::Met;
    }
    let (had, to_come) = (seen.count as f64, to_come as f64);
    let at_best = (seen.mean * had + requirement.ideal() * to_come) / (had + to_come);
    let benefit = if requirement.is_floor {
        seen.margin()
    } else {
        -seen.margin()
    };
    let is_unlikely = match seen.count {
        ..4 => requirement.is_far_from(seen.mean),
        _ => !requirement.is_met_by(seen.mean + benefit),
    };
    match to_come == 0.0 || !requirement.is_met_by(at_best) || is_unlikely {
        true => Prospect::Hopeless,
        false => Prospect::Open,
    }
}

fn gaps(ours: &[f64], theirs: &[f64]) -> Moments {
    ours.iter()
        .zip(theirs)
        .map(|(ours, theirs)| ours - theirs)
        .collect()
}

impl Standing {
    /// The worst prospect among the requirements at the `wanted` positions.
    pub fn prospect(&self, wanted: &[usize]) -> Prospect {
        let prospects = wanted.iter().map(|&at| self.requirements[at].0);
        prospects.max().unwrap_or(Prospect::Met)
    }

    /// How much more than `other` it cost on the seeds that both have had, and how much slower it
    /// was. Such differences say more than means over different seeds.
    pub fn behind(&self, other: &Standing) -> (f64, f64) {
        (
            gaps(&self.costs, &other.costs).mean,
            gaps(&self.latencies, &other.latencies).mean,
        )
    }

    /// Whether more seeds could show this tuning to be better than `leader`, which has had them all.
    pub fn may_beat(&self, leader: &Standing, comes_first: bool) -> bool {
        let gaps = gaps(&self.costs, &leader.costs);
        let spread = Moments::from_iter(leader.costs.iter().copied()).deviation();
        let is_same = gaps.mean == 0.0 && gaps.deviation() == 0.0;
        // Equal counts can be chance, but equal fractions are the same behaviour.
        if is_same && (spread == 0.0 || self.cost.fract() != 0.0) {
            let slower = self.behind(leader).1;
            return slower < 0.0 || slower == 0.0 && comes_first;
        }
        let doubt = match gaps.count {
            ..4 => 3.0 * spread / (gaps.count as f64).sqrt(),
            _ => gaps.margin(),
        };
        gaps.mean - doubt <= 0.0
    }
}
