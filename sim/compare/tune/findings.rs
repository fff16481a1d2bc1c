//! What a search concludes: the winner and its rivals, or the requirements that conflict.

use std::{iter::zip, ops::Range};

use ringsim_store::Map;
use serde::Serialize;

use super::{
    evidence::{Prospect, Reading},
    goal::{Quantity, Requirement},
    search::Search,
};
use crate::{
    compare::Estimate,
    registry::{Check, Gravity, Metric, split_bucket},
    scenario::{Action, Error, FaultKind, Profile, Scenario},
    verify::Effort,
    words::listed,
};

/// The metrics in which the tunings of a frontier differ, besides the objective.
pub const TRADE_OFFS: [Metric; 6] = [
    Metric::ReadAvailability,
    Metric::WriteAvailability,
    Metric::StaleReads,
    Metric::LostWrites,
    Metric::ReadP99,
    Metric::WriteP99,
];
/// The most tunings in a frontier.
const FRONTIER: usize = 6;

/// A tuning, and what it did.
#[derive(Clone, Debug, Serialize)]
pub struct Measured {
    /// What it sets.
    pub properties: Profile,
    /// The number of seeds that the figures are from.
    pub seeds: u64,
    /// The lowest of them.
    pub first_seed: u64,
    /// The objective's value.
    pub objective: Option<f64>,
    /// The metrics of the goal and of the trade-offs, each in the scenario where it is worst.
    #[serde(serialize_with = "super::goal::by_name")]
    pub metrics: Map<Quantity, Estimate>,
    /// The requirements that it misses.
    pub misses: Vec<String>,
}

/// Why no tuning will do.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    /// Requirements that no tuning meets together, though one does if any is dropped.
    pub requirements: Vec<String>,
    /// The same, and the reason, in sentences.
    pub explanation: String,
    /// For each of those requirements, a tuning that meets the others.
    pub without: Vec<Measured>,
    /// Whether one of them bounds the whole run, which buckets may meet together and not each.
    #[serde(skip)]
    pub(super) has_bound: bool,
}

impl Search<'_> {
    /// What a candidate did on the seeds at these positions, as far as it has had them.
    pub(super) fn measure(&self, candidate: usize, seeds: Range<usize>) -> Measured {
        let readings = &self.tried[&candidate].readings;
        let readings: &[Reading] = &readings[seeds.start..readings.len().min(seeds.end)];
        let mut standing = self.judge.standing(readings, readings.len());
        for &at in &self.tried[&candidate].refuted {
            standing.requirements[at].0 = Prospect::Hopeless;
        }
        let worst = |(quantity, scenarios): (&Quantity, &Vec<Estimate>)| {
            let metric = quantity.metric()?;
            let shortfall = |it: &Estimate| metric.entry().shortfall(it.mean);
            let worst = (scenarios.iter()).max_by(|a, b| shortfall(a).total_cmp(&shortfall(b)));
            Some((quantity.clone(), *worst?))
        };
        let figures = self.judge.watched.iter().zip(&standing.figures);
        let misses = standing.misses(&self.judge.goal);
        Measured {
            properties: self.trials.profile(candidate),
            seeds: readings.len() as u64,
            first_seed: self.trials.seed(seeds.start),
            objective: Some(standing.cost.abs()).filter(|cost| *cost < 1e50),
            metrics: figures.filter_map(worst).collect(),
            misses: misses.map(|(it, _)| it.text.clone()).collect(),
        }
    }

    /// `best`, and those that meet the requirements too and are clearly better in some other way.
    pub(super) fn frontier(
        &mut self,
        best: usize,
        wanted: &[usize],
    ) -> Result<Vec<Measured>, Error> {
        // All are shown on the same seeds. In a small search, all of those would cost too much.
        let enough = (self.tried.len() / 8).clamp(self.seeds.div_ceil(4), self.seeds);
        for _ in 0..2 {
            let rivals = self.vetted_rivals(best, wanted, 1, Effort::Glance)?;
            self.extend(&rivals.iter().map(|at| (*at, enough)).collect::<Vec<_>>())?;
        }
        let rivals = self.vetted_rivals(best, wanted, enough, Effort::Brief)?;
        Ok((rivals.iter().map(|at| self.measure(*at, 0..enough))).collect())
    }

    fn vetted_rivals(
        &mut self,
        best: usize,
        wanted: &[usize],
        least_seeds: usize,
        effort: Effort,
    ) -> Result<Vec<usize>, Error> {
        loop {
            let rivals = self.rivals(best, wanted, least_seeds);
            if self.vet(&rivals[1..], wanted, effort)?.len() + 1 == rivals.len() {
                return Ok(rivals);
            }
        }
    }

    /// A tuning that meets the `wanted` requirements, on the seeds and in a brief search.
    fn witness(&mut self, wanted: &[usize]) -> Result<Option<usize>, Error> {
        while let Some(found) = self.any(wanted)? {
            if self.passes(found, wanted, Effort::Brief)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn rivals(&self, best: usize, wanted: &[usize], least_seeds: usize) -> Vec<usize> {
        // How far each trade-off is from perfect.
        let costs = |Measured { metrics, .. }: &Measured| {
            TRADE_OFFS.map(|it| {
                (metrics.get(&Quantity::Metric(it.clone())))
                    .map_or(0.0, |figure| it.entry().shortfall(figure.mean))
            })
        };
        let gains_on = |ours: &[f64; 6], theirs: &[f64; 6]| {
            zip(ours, theirs).any(|(ours, theirs)| *ours < 0.8 * theirs - 1e-3)
        };
        let measure = |at: usize| self.measure(at, 0..least_seeds);
        let mut chosen = vec![(best, costs(&measure(best)))];
        for (at, standing) in self.hopefuls(wanted) {
            if standing.prospect(wanted) == Prospect::Met && standing.costs.len() >= least_seeds {
                let measured = measure(at);
                let ours = costs(&measured);
                let gains = chosen.iter().all(|(_, theirs)| gains_on(&ours, theirs));
                if measured.misses.is_empty() && gains {
                    chosen.push((at, ours));
                }
            }
        }
        chosen.iter().map(|(at, _)| *at).take(FRONTIER).collect()
    }

    /// Drops each of the `wanted` requirements that the rest conflict without.
    pub(super) fn conflict(&mut self, wanted: &[usize]) -> Result<Conflict, Error> {
        let without = |all: &[usize], dropped| -> Vec<usize> {
            all.iter().copied().filter(|at| *at != dropped).collect()
        };
        let mut core = wanted.to_vec();
        for &dropped in wanted.iter().rev() {
            if self.witness(&without(&core, dropped))?.is_none() {
                core = without(&core, dropped);
            }
        }
        let mut witnesses = Vec::new();
        for &dropped in &core {
            let witness = match core.len() {
                1 => self.closest(dropped)?,
                _ => self.witness(&without(&core, dropped))?,
            };
            witnesses.extend(witness.map(|at| self.measure(at, 0..self.seeds)));
        }
        let core = Vec::from_iter(core.iter().map(|&at| &self.judge.goal.requirements[at]));
        Ok(Conflict {
            requirements: core.iter().map(|it| it.text.clone()).collect(),
            explanation: self.explain(&core),
            without: witnesses,
            has_bound: core
                .iter()
                .any(|it| it.quantity.metric().is_some() && split_bucket(&it.text).0.is_none()),
        })
    }

    /// The tuning that comes closest to one bound, run on all the seeds.
    fn closest(&mut self, requirement: usize) -> Result<Option<usize>, Error> {
        let Requirement {
            bound, quantity, ..
        } = &self.judge.goal.requirements[requirement];
        if quantity.check().is_some() {
            return Ok(None);
        }
        let gaps = self.tried.iter().filter_map(|(at, trial)| {
            let (_, figure) = trial.standing.requirements[requirement];
            Some((*at, (figure? - bound).abs()))
        });
        let closest = gaps.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at);
        self.extend(&Vec::from_iter(closest.map(|at| (at, self.seeds))))?;
        Ok(closest)
    }

    fn explain(&self, core: &[&Requirement]) -> String {
        let names = listed(core.iter().map(|it| &it.text));
        let mut text = match core.len() {
            1 => format!("No tuning tried meets {names}, even with nothing else required."),
            _ => format!(
                "{names} conflict: no tuning tried meets them together, and one does if any is dropped."
            ),
        };
        if let Some(bucket) = self.trials.bucket {
            text.insert_str(0, &format!("In the bucket {bucket}: "));
        }
        let asks = |about: fn(&Quantity) -> bool| core.iter().any(|it| about(&it.quantity));
        let is_split = self.trials.plan.scenarios().any(splits);
        if asks(is_freshness) && asks(is_availability) && is_split {
            text += " While the network is split, a side that answers every request cannot know \
                     what the other has written. This is the CAP theorem.";
        } else if asks(|it| it.check() == Some(Check::Linearizable)) {
            text += " Quorums alone do not make a register linearizable: a write that is still \
                     under way, or that failed, can be seen by one read and missed by the next.";
            if is_split && self.judge.goal.required().any(is_availability) {
                text += " And it conflicts with availability in any store: while the network is \
                         split, a side that answers cannot know what the other has written.";
            }
        }
        text
    }
}

fn is_freshness(quantity: &Quantity) -> bool {
    let checks = [Some(Check::Linearizable), Some(Check::NoStaleReads)];
    checks.contains(&quantity.check()) || measures(quantity, Gravity::StaleAnswer)
}

fn is_availability(quantity: &Quantity) -> bool {
    quantity.check() == Some(Check::Available) || measures(quantity, Gravity::NoAnswer)
}

fn measures(quantity: &Quantity, failure: Gravity) -> bool {
    (quantity.metric()).is_some_and(|it| it.entry().gravity == Some(failure))
}

fn splits(scenario: &Scenario) -> bool {
    (scenario.all_steps()).any(|step| matches!(step.action, Action::Partition { .. }))
        || (scenario.chaos.iter()).any(|chaos| chaos.faults.contains(&FaultKind::Partition))
}
