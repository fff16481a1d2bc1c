//! The search: a race in which a tuning gets more seeds only while it could still win.
//!
//! Every choice depends only on the readings, so a search that finds them in a journal, or in
//! shards, takes the same path as one that runs them.

use std::collections::{BTreeMap, BTreeSet};

use ringsim_store::Map;

use super::{
    evidence::{Judge, Prospect, Reading, Standing},
    trials::Trials,
    vetting::Verifier,
};
use crate::{scenario::Error, sweep::Sweep, verify::Effort};

/// How many times the neighbours of the leaders are tried.
const REFINEMENTS: usize = 6;
/// So many contenders always stay in the race.
const FINALISTS: usize = 3;

/// One tuning's readings, from the first seed on.
#[derive(Default)]
pub(super) struct Trial {
    pub readings: Vec<Reading>,
    pub standing: Standing,
    /// The positions of the requirements that it misses whatever its seeds say.
    pub refuted: BTreeSet<usize>,
}

impl Trial {
    fn judge_again(&mut self, judge: &Judge, seeds: usize) {
        self.standing = judge.standing(&self.readings[..self.readings.len().min(seeds)], seeds);
        for &at in &self.refuted {
            self.standing.requirements[at].0 = Prospect::Hopeless;
        }
    }
}

pub(super) struct Search<'a> {
    pub trials: &'a Trials<'a>,
    pub judge: &'a Judge,
    pub sweep: &'a mut Sweep,
    pub verifier: &'a mut Verifier,
    recorded: Map<u64, Reading>,
    /// By position in the space.
    pub tried: BTreeMap<usize, Trial>,
    /// The seeds that a tuning must pass to lead.
    pub seeds: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        trials: &'a Trials,
        sweep: &'a mut Sweep,
        verifier: &'a mut Verifier,
    ) -> Result<Self, Error> {
        Ok(Self {
            trials,
            judge: &trials.judge,
            recorded: sweep.recorded()?.collect::<Result<_, _>>()?,
            sweep,
            verifier,
            tried: BTreeMap::new(),
            seeds: trials.plan.seeds.1 as usize,
        })
    }

    /// Runs each candidate until it has had that many seeds. One that cannot run is left out.
    pub fn extend(&mut self, wanted: &[(usize, usize)]) -> Result<(), Error> {
        let mut jobs = Vec::new();
        for &(candidate, seeds) in wanted {
            if self.tried.contains_key(&candidate) || self.trials.tuned(candidate).is_ok() {
                let had = self.tried.entry(candidate).or_default().readings.len();
                jobs.extend((had..seeds).map(|seed| (candidate, self.trials.job(candidate, seed))));
            }
        }
        let mut missing = Vec::from_iter(jobs.iter().map(|job| job.1));
        missing.retain(|job| !self.recorded.contains_key(job));
        self.sweep
            .run_these(self.trials, missing.into_iter(), |job, reading| {
                self.recorded.insert(job, reading);
            })?;
        for (candidate, job) in jobs {
            let readings = &mut self.tried.entry(candidate).or_default().readings;
            readings.extend(self.recorded.swap_remove(&job));
        }
        for (candidate, _) in wanted {
            if let Some(trial) = self.tried.get_mut(candidate) {
                trial.judge_again(self.judge, self.seeds);
            }
        }
        Ok(())
    }

    /// Notes that a tuning misses the `requirements` at these positions.
    pub fn refute(&mut self, candidate: usize, requirements: impl Iterator<Item = usize>) {
        if let Some(trial) = self.tried.get_mut(&candidate) {
            trial.refuted.extend(requirements);
            trial.judge_again(self.judge, self.seeds);
        }
    }

    /// As [`Search::extend`], for those that a glance does not refute.
    fn promote(&mut self, mut more: Vec<(usize, usize)>, wanted: &[usize]) -> Result<(), Error> {
        let candidates = Vec::from_iter(more.iter().map(|it| it.0));
        let passed = self.vet(&candidates, wanted, Effort::Glance)?;
        more.retain(|it| passed.contains(&it.0));
        self.extend(&more)
    }

    /// Makes `more` seeds part of the search.
    pub fn lengthen(&mut self, more: usize) {
        self.seeds += more;
        for trial in self.tried.values_mut() {
            trial.judge_again(self.judge, self.seeds);
        }
    }

    /// Those that may yet meet the `wanted` requirements, cheapest first.
    pub fn hopefuls(&self, wanted: &[usize]) -> Vec<(usize, &Standing)> {
        let standings = self.tried.iter().map(|(at, trial)| (*at, &trial.standing));
        let mut hopefuls: Vec<_> = standings
            .filter(|it| it.1.prospect(wanted) < Prospect::Hopeless)
            .collect();
        sort_by_floats(&mut hopefuls, |it| (it.cost, it.latency));
        hopefuls
    }

    /// Any tuning tried so far that meets the `wanted` requirements on all the seeds.
    pub fn any(&mut self, wanted: &[usize]) -> Result<Option<usize>, Error> {
        self.any_of(wanted, &|_| true)
    }

    /// The same, of those that `may_be` it.
    pub fn any_of(
        &mut self,
        wanted: &[usize],
        may_be: &dyn Fn(usize) -> bool,
    ) -> Result<Option<usize>, Error> {
        loop {
            let mut hopefuls = self.hopefuls(wanted);
            hopefuls.retain(|it| may_be(it.0));
            if let Some(&(leader, _)) = hopefuls.iter().find(|it| it.1.costs.len() == self.seeds) {
                match self.passes(leader, wanted, Effort::Glance)? {
                    true => return Ok(Some(leader)),
                    false => continue,
                }
            }
            if hopefuls.is_empty() {
                return Ok(None);
            }
            hopefuls.sort_by_key(|it| it.1.prospect(wanted));
            hopefuls.truncate(1 + self.tried.len() / 256);
            let more = |(at, it): &(usize, &Standing)| (*at, self.seeds.min(4 * it.costs.len()));
            self.promote(hopefuls.iter().map(more).collect(), wanted)?;
        }
    }

    /// The best of the tunings tried so far that meet the `wanted` requirements on all the seeds.
    pub fn race(&mut self, wanted: &[usize]) -> Result<Option<usize>, Error> {
        while let Some(leader) = self.any(wanted)? {
            let (mut hopefuls, leading) = (self.hopefuls(wanted), &self.tried[&leader].standing);
            sort_by_floats(&mut hopefuls, |it| it.behind(leading));
            // Successive halving: each doubling of the seeds is for half as many.
            let contenders = hopefuls.iter().enumerate().filter(|(rank, (at, it))| {
                let had = it.costs.len();
                let has_place = *rank < FINALISTS.max(hopefuls.len() / (2 * had));
                had < self.seeds && has_place && it.may_beat(leading, *at < leader)
            });
            let more = contenders.map(|(_, (at, it))| (*at, self.seeds.min(2 * it.costs.len())));
            let more: Vec<_> = more.take(8 + self.tried.len() / 16).collect();
            if more.is_empty() {
                return Ok(Some(leader));
            }
            self.promote(more, wanted)?;
        }
        Ok(None)
    }

    /// As [`Search::race`], and then again with the untried neighbours of the leaders.
    pub fn refine(&mut self, wanted: &[usize]) -> Result<Option<usize>, Error> {
        let space = &self.trials.space;
        let mut best = self.race(wanted)?;
        for _ in 0..REFINEMENTS {
            let leaders: Vec<usize> = best.into_iter().chain(self.nearest_miss(best)).collect();
            let is_new = |at: &usize| {
                !self.tried.contains_key(at)
                    && leaders.iter().any(|it| space.are_neighbours(*it, *at))
            };
            let neighbours: Vec<_> = (0..space.len()).filter(is_new).map(|at| (at, 1)).collect();
            let before = self.tried.len();
            self.extend(&neighbours)?;
            if self.tried.len() == before {
                break;
            }
            best = self.race(wanted)?;
        }
        Ok(best)
    }

    /// The plainest tuning like `best` that meets the `wanted` requirements and whose
    /// objective is no worse than luck explains.
    pub fn plainest(&mut self, best: usize, wanted: &[usize]) -> Result<usize, Error> {
        for plainer in self.trials.space.plainer(best) {
            self.extend(&[(plainer, 1)])?;
            let is_hopeful = |it: &Self| it.hopefuls(wanted).iter().any(|it| it.0 == plainer);
            if is_hopeful(self) {
                self.promote(vec![(plainer, self.seeds)], wanted)?;
            }
            let standing = |at| &self.tried[&at].standing;
            if is_hopeful(self) && standing(plainer).may_equal(standing(best)) {
                return Ok(plainer);
            }
        }
        Ok(best)
    }

    /// Of the tunings that would beat `best` if they met the requirements, the one that is closest.
    fn nearest_miss(&self, best: Option<usize>) -> Option<usize> {
        let to_beat = best.map_or(f64::INFINITY, |best| self.tried[&best].standing.cost);
        let distance = |standing: &Standing| -> f64 {
            let misses = standing.misses(&self.judge.goal);
            let by_how_much = |mean: f64, bound: f64| (mean - bound).abs() / (mean + bound + 1e-9);
            misses
                .map(|(it, mean)| 1.0 + mean.map_or(1.0, |mean| by_how_much(mean, it.bound)))
                .sum()
        };
        let misses = (self.tried.iter())
            .map(|(at, trial)| (distance(&trial.standing), trial.standing.cost, *at))
            .filter(|(distance, cost, _)| *distance > 0.0 && *cost < to_beat);
        misses
            .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|miss| miss.2)
    }
}

/// Equals are in the order of the space.
fn sort_by_floats(standings: &mut Vec<(usize, &Standing)>, key: impl Fn(&Standing) -> (f64, f64)) {
    let mut keyed: Vec<_> = standings.drain(..).map(|it| (key(it.1), it)).collect();
    keyed.sort_by(|(a, first), (b, second)| {
        (a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).then(first.0.cmp(&second.0))
    });
    standings.extend(keyed.into_iter().map(|(_, it)| it));
}
