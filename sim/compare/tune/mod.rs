//! Searches the tunings for the best one that meets some requirements.

mod buckets;
mod cautions;
mod evidence;
mod findings;
mod goal;
mod search;
mod space;
mod trials;
mod vetting;

use std::{borrow::Cow, collections::BTreeMap};

use itertools::Itertools;
use ringsim_store::props::PropsPatch;
use serde::{Deserialize, Serialize};

use super::Axis;
use crate::{
    registry::{Check, Metric},
    run::surveyed,
    scenario::{ClusterPatch, Error, Profile, Scenario, Seeds, Shard, Step},
    sweep::{Packed, Sweep},
    verify::Effort,
    words::listed,
};
pub use findings::{Conflict, Measured, TRADE_OFFS};
pub use goal::{Goal, Objective, Quantity, Requirement};
use search::Search;
use trials::{Stage, Trials};
use vetting::Verifier;
pub use vetting::{Obstacle, Verified};

/// How many winners may fail on fresh seeds before the search gives up.
const CONFIRMATIONS: usize = 8;
/// How many may fail the full systematic search.
const VERIFICATIONS: usize = 32;
/// The most seeds for each tuning.
const SEEDS: u64 = 1_000_000;

/// Where to look, and how hard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The properties to vary. With none, all vary, and consistent buckets are tried too.
    pub axes: Vec<Axis>,
    /// Properties that every tuning has.
    pub fixed: PropsPatch,
    /// Properties that single buckets have, whatever the tuning.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub buckets: BTreeMap<String, PropsPatch>,
    /// Settings of nodes that every tuning has.
    #[serde(default, skip_serializing_if = "ClusterPatch::is_empty")]
    pub cluster: ClusterPatch,
    /// The buckets that are tuned each by itself. With none, all get the same properties.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apart: Vec<String>,
    /// Whether to leave out the systematic search.
    #[serde(default)]
    pub no_verify: bool,
    /// The budget of a winner's verification, if that is not to be the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    /// In a space of up to this many tunings, each is tried. In a larger one, the usual tunings
    /// are, and then the neighbours of the best.
    pub screen: usize,
    /// Whether to run every tuning on every seed.
    pub exhaustive: bool,
}

/// All that decides a search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    scenarios: Vec<Packed>,
    #[serde(rename = "requirements")]
    pub(crate) goal: Goal,
    #[serde(rename = "tunings")]
    pub(crate) scope: Scope,
    /// The first, and how many.
    seeds: (u64, u64),
}

/// The result of a search.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tuning {
    /// The version of its layout in JSON, which is that of its sweep's results.
    pub format: u32,
    /// The version of ringsim that ran it.
    pub version: &'static str,
    /// As they were written.
    pub requirements: Vec<String>,
    /// The metric, or sum of metrics.
    pub objective: String,
    /// Whether more of it is better.
    pub maximize: bool,
    /// All that the winner sets, if there is one.
    pub best: Option<Profile>,
    /// What the systematic search says of it.
    pub verified: Vec<Verified>,
    /// What the winner did on seeds that the search had not used.
    pub confirmation: Option<Measured>,
    /// The winner, and others that meet the requirements and beat it in some other way.
    pub frontier: Vec<Measured>,
    /// The frontier of each bucket that was tuned by itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub frontiers: BTreeMap<String, Vec<Measured>>,
    /// Why there is no winner.
    pub conflict: Option<Conflict>,
    /// For each required check that no quorum tuning keeps, what is in the way.
    pub obstacles: Vec<Obstacle>,
    /// How many tunings there are to choose from.
    pub space: usize,
    /// How many of them were run.
    pub tried: usize,
    /// How many runs that took.
    pub runs: usize,
    /// What a reader could otherwise misread.
    pub notes: Vec<String>,
}

impl Plan {
    /// A search of `scope` on `seeds`. The winner is confirmed on as many seeds after those.
    pub fn new(
        scenarios: Vec<Scenario>,
        goal: Goal,
        mut scope: Scope,
        seeds: Seeds,
    ) -> Result<Self, Error> {
        if seeds.count() > SEEDS {
            return Err(Error::new(format!(
                "that is past a search's limit of {SEEDS} seeds"
            )));
        }
        goal.quantities()
            .try_for_each(|it| it.vouched_by(&scenarios))?;
        let has_requests = |scenario: &Scenario| {
            !scenario.workloads.is_empty() || scenario.all_steps().any(Step::is_request)
        };
        if !scenarios.iter().any(has_requests) {
            return Err(
                Error::new("these scenarios make no requests, so all tunings are alike")
                    .with_help("add a [[workloads]] table"),
            );
        }
        let survey = |it| surveyed(it).map(Cow::into_owned);
        let scenarios: Vec<_> = scenarios.iter().map(survey).try_collect()?;
        // Users' own code judges all buckets at once.
        if !goal
            .required()
            .filter_map(Quantity::check)
            .any(Check::is_own)
        {
            scope.apart = buckets::apart(&scenarios);
        }
        let plan = Self {
            scenarios: scenarios.into_iter().map(Packed).collect(),
            goal,
            scope,
            seeds: (seeds.first, seeds.count()),
        };
        plan.check_measurable()?;
        Ok(plan)
    }

    /// The scenarios.
    pub fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().map(|scenario| &scenario.0)
    }

    /// Refuses a goal that the scenarios never put to the test, which any tuning would "meet".
    fn check_measurable(&self) -> Result<(), Error> {
        let unseen = Trials::new(self, Stage::Alike, Sweep::default().format())?.unseen()?;
        let Some(quantity) = unseen.first() else {
            return Ok(());
        };
        let help = match quantity.metric().and_then(Metric::delay) {
            Some(delay) => format!("add a visibility workload with after = [\"{delay}\"]"),
            None => "`ringsim run` shows the checks and metrics that a scenario has".to_owned(),
        };
        Err(Error::new(format!("nothing in these scenarios measures `{quantity}`")).with_help(help))
    }

    /// Searches. A shard races only its own tunings, to record their runs, and concludes nothing.
    pub fn run(&self, sweep: &mut Sweep) -> Result<Option<Tuning>, Error> {
        let verifier = &mut Verifier::within(self.scope.budget);
        let mut found = match self.scope.apart.is_empty() {
            true => self.search(Stage::Alike, 0, sweep, verifier)?,
            false => buckets::search(self, sweep, verifier)?,
        };
        if let Some(tuning) = &mut found {
            tuning.notes.extend(cautions::all(self, tuning));
        }
        Ok(found)
    }

    /// One search, on the plan's seeds and `more`.
    fn search(
        &self,
        stage: Stage,
        more: usize,
        sweep: &mut Sweep,
        verifier: &mut Verifier,
    ) -> Result<Option<Tuning>, Error> {
        let (trials, shard) = (Trials::new(self, stage, sweep.format())?, sweep.shard());
        let mut search = Search::new(&trials, sweep, verifier)?;
        search.lengthen(more);
        let (screen, exhaustive, space) = (self.scope.screen, self.scope.exhaustive, &trials.space);
        let is_opening = |at: &usize| exhaustive || space.len() <= screen || space.is_landmark(*at);
        let seeds = if exhaustive { search.seeds } else { 1 };
        let opening = (0..).zip((0..space.len()).filter(is_opening));
        let ours = opening.filter(|(turn, _)| shard.unwrap_or(Shard::WHOLE).has(*turn));
        search.extend(&ours.map(|(_, at)| (at, seeds)).collect::<Vec<_>>())?;
        let all: Vec<usize> = (0..trials.judge.goal.requirements.len()).collect();
        match shard {
            Some(_) => search.race(&all).map(|_| None),
            None => self.conclude(search, &all).map(Some),
        }
    }

    fn conclude(&self, mut search: Search, all: &[usize]) -> Result<Tuning, Error> {
        let mut tuning = Tuning {
            format: search.trials.format,
            version: env!("CARGO_PKG_VERSION"),
            requirements: (self.goal.requirements.iter().map(|it| it.text.clone())).collect(),
            objective: self.goal.objective.to_string(),
            maximize: self.goal.objective.maximize,
            space: search.trials.space.len(),
            ..Tuning::default()
        };
        let (block, mut unlucky, mut refuted) = (self.seeds.1 as usize, 0, 0);
        while unlucky < CONFIRMATIONS && refuted < VERIFICATIONS {
            let Some(mut winner) = search.refine(all)? else {
                tuning.conflict = Some(search.conflict(all)?);
                break;
            };
            if self.scope.axes.is_empty() {
                winner = search.plainest(winner, all)?;
            }
            // Most that fail do so soon, or in the random scripts that end a search.
            if !search.passes(winner, all, Effort::Brief)?
                || !search.passes(winner, all, Effort::Full)?
            {
                refuted += 1;
                continue;
            }
            search.extend(&[(winner, search.seeds + block)])?;
            let fresh = search.measure(winner, search.seeds..search.seeds + block);
            if fresh.misses.is_empty() {
                tuning.best = Some(fresh.properties.clone());
                tuning.verified = search.verified(winner, all)?;
                tuning.frontier = search.frontier(winner, all)?;
                tuning.confirmation = Some(fresh);
                break;
            }
            // The seeds that caught this one out now test all its rivals.
            search.lengthen(block);
            unlucky += 1;
            tuning.notes = vec![format!(
                "An earlier winner missed {} on fresh seeds, so the search went on with {} seeds.",
                listed(&fresh.misses),
                search.seeds
            )];
        }
        if unlucky == CONFIRMATIONS {
            (tuning.notes).push("Every winner failed on fresh seeds. Try more --seeds.".into());
        } else if refuted == VERIFICATIONS {
            (tuning.notes).push(format!(
                "The {refuted} best tunings did not pass `verify`. {}",
                search.verifier.last_failure
            ));
        }
        if (tuning.best.as_ref()).is_none_or(|it| it.props.consistent == Some(true)) {
            for &at in all {
                tuning.obstacles.extend(search.obstacle(at)?);
            }
        }
        let readings = search.tried.values().map(|trial| trial.readings.len());
        tuning.runs = readings.sum::<usize>() * search.trials.scenarios.len();
        tuning.tried = search.tried.len();
        Ok(tuning)
    }
}
