//! Searches the tunings for the best one that meets some requirements.

mod evidence;
mod findings;
mod goal;
mod search;
mod space;

use std::collections::BTreeMap;

use itertools::Itertools;
use ringsim_store::{Set, props::PropsPatch};
use serde::{Deserialize, Serialize};

use super::{
    Axis,
    latencies::{self, Encoded},
    plan::overridden,
    summary::failures,
};
use crate::{
    registry::{Metric, Traffic},
    scenario::{Error, Profile, Scenario, Seeds, Shard, Step},
    sweep::{Jobs, Packed, Sweep},
    words::listed,
};
use evidence::{Judge, Reading, Row};
pub use findings::{Conflict, Measured, TRADE_OFFS};
pub use goal::{Objective, Quantity, Requirement};
use search::Search;
use space::Candidate;

/// How many winners may fail on fresh seeds before the search gives up.
const CONFIRMATIONS: usize = 8;
/// The most seeds for each tuning.
const SEEDS: u64 = 1_000_000;

/// What is wanted of a tuning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Goal {
    /// Each must be met in every scenario that it applies to.
    pub requirements: Vec<Requirement>,
    /// What decides among the tunings that meet them.
    pub objective: Objective,
}

impl Goal {
    /// All that the requirements bound.
    fn required(&self) -> impl Iterator<Item = &Quantity> {
        self.requirements.iter().map(|it| &it.quantity)
    }

    /// Those, and then the objective's terms.
    pub fn quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.required().chain(&self.objective.terms)
    }
}

/// Where to look, and how hard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The properties to vary. With none, all nine vary, and consistent buckets are tried too.
    pub axes: Vec<Axis>,
    /// Properties that every tuning has.
    pub fixed: PropsPatch,
    /// Properties that single buckets have, whatever the tuning.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub buckets: BTreeMap<String, PropsPatch>,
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
#[derive(Clone, Debug, Serialize)]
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
    /// The winner's bucket properties, if there is one.
    pub best: Option<PropsPatch>,
    /// What the winner did on seeds that the search had not used.
    pub confirmation: Option<Measured>,
    /// The winner, and others that meet the requirements and beat it in some other way.
    pub frontier: Vec<Measured>,
    /// Why there is no winner.
    pub conflict: Option<Conflict>,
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
        scope: Scope,
        seeds: Seeds,
    ) -> Result<Self, Error> {
        if seeds.count() > SEEDS {
            return Err(Error::new(format!(
                "that is past a search's limit of {SEEDS} seeds"
            )));
        }
        let has_requests = |scenario: &Scenario| {
            !scenario.workloads.is_empty() || scenario.all_steps().any(Step::is_request)
        };
        if !scenarios.iter().any(has_requests) {
            return Err(
                Error::new("these scenarios make no requests, so all tunings are alike")
                    .with_help("add a [[workloads]] table"),
            );
        }
        let plan = Self {
            scenarios: scenarios.into_iter().map(Packed).collect(),
            goal,
            scope,
            seeds: (seeds.first, seeds.count()),
        };
        plan.check_measurable(&Trials::new(&plan, &Sweep::default())?)?;
        Ok(plan)
    }

    /// The scenarios.
    pub fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().map(|scenario| &scenario.0)
    }

    /// Refuses a goal that the scenarios never put to the test, which any tuning would "meet".
    fn check_measurable(&self, trials: &Trials) -> Result<(), Error> {
        let mut runnable = (0..trials.space.len()).filter(|&at| trials.scenarios(at).is_ok());
        let Some(first) = runnable.next() else {
            return trials.scenarios(0).map(drop);
        };
        let mut unseen: Vec<_> = self.goal.quantities().collect();
        for seed in 0..self.seeds.1.min(10) as usize {
            let reading = trials.run(Trials::job(first, seed))?;
            let is_unseen = |column| reading.iter().all(|row| row.value(column).is_none());
            unseen.retain(|quantity| is_unseen(trials.judge.column(quantity)));
            if unseen.is_empty() {
                return Ok(());
            }
        }
        let quantity = unseen[0];
        let help = match quantity.metric().and_then(Metric::delay) {
            Some(delay) => format!("add a visibility workload with after = [\"{delay}\"]"),
            None => "`ringsim run` shows the checks and metrics that a scenario has".to_owned(),
        };
        Err(Error::new(format!("nothing in these scenarios measures `{quantity}`")).with_help(help))
    }

    /// Searches. A shard races only its own tunings, to record their runs, and concludes nothing.
    pub fn run(&self, sweep: &mut Sweep) -> Result<Option<Tuning>, Error> {
        let (trials, shard) = (Trials::new(self, sweep)?, sweep.shard());
        let mut search = Search::new(&trials, sweep)?;
        let (screen, exhaustive) = (self.scope.screen, self.scope.exhaustive);
        let is_opening = |at: &usize| {
            exhaustive || trials.space.len() <= screen || trials.space[*at].is_landmark
        };
        let seeds = if exhaustive { search.seeds } else { 1 };
        let opening = (0..).zip((0..trials.space.len()).filter(is_opening));
        let ours = opening.filter(|(turn, _)| shard.unwrap_or(Shard::WHOLE).has(*turn));
        search.extend(&ours.map(|(_, at)| (at, seeds)).collect::<Vec<_>>())?;
        let all: Vec<usize> = (0..self.goal.requirements.len()).collect();
        match shard {
            Some(_) => search.race(&all).map(|_| None),
            None => self.conclude(search, &all).map(Some),
        }
    }

    fn conclude(&self, mut search: Search, all: &[usize]) -> Result<Tuning, Error> {
        let (mut confirmation, mut frontier, mut conflict) = (None, Vec::new(), None);
        let (block, mut notes) = (search.seeds, Vec::new());
        for _ in 0..CONFIRMATIONS {
            let Some(winner) = search.refine(all)? else {
                conflict = Some(search.conflict(all)?);
                break;
            };
            search.extend(&[(winner, search.seeds + block)])?;
            let fresh = search.measure(winner, search.seeds..search.seeds + block);
            if fresh.misses.is_empty() {
                (confirmation, frontier) = (Some(fresh), search.frontier(winner, all)?);
                break;
            }
            // The seeds that caught this one out now test all its rivals.
            search.lengthen(block);
            notes = vec![format!(
                "An earlier winner missed {} on fresh seeds, so the search went on with {} seeds.",
                listed(&fresh.misses),
                search.seeds
            )];
        }
        if confirmation.is_none() && conflict.is_none() {
            notes.push("Every winner failed on fresh seeds. Try more --seeds.".to_owned());
        }
        let best = confirmation.as_ref().map(|it| it.properties.clone());
        notes.extend(self.cautions(&search.trials.space[0].props, best.as_ref()));
        notes.extend(confirmation.as_ref().and_then(|it| self.refusals(it)));
        let readings = search.tried.values().map(|trial| trial.readings.len());
        let requirements = self.goal.requirements.iter().map(|it| it.text.clone());
        Ok(Tuning {
            format: search.trials.format,
            version: env!("CARGO_PKG_VERSION"),
            requirements: requirements.collect(),
            objective: self.goal.objective.to_string(),
            maximize: self.goal.objective.maximize,
            best,
            confirmation,
            frontier,
            conflict,
            space: search.trials.space.len(),
            tried: search.tried.len(),
            runs: readings.sum::<usize>() * self.scenarios.len(),
            notes,
        })
    }

    /// A refusal is quick and never stale, so a search that lets requests fail favours that.
    fn refusals(&self, winner: &Measured) -> Option<String> {
        let bounded: Vec<_> = self.goal.required().filter_map(Quantity::metric).collect();
        let is_free =
            |kind: &Traffic| !kind.availabilities().iter().any(|it| bounded.contains(&it));
        let mut kinds = vec![Traffic::Reads, Traffic::Writes];
        kinds.retain(is_free);
        let figures = |metric| {
            let figure = winner.metrics.get(&Quantity::Metric(metric));
            figure.map_or(1.0, |it| it.mean)
        };
        let availability = |kind: &Traffic| kind.availabilities()[0].clone();
        let lowest = (kinds.iter().map(availability))
            .min_by(|a, b| figures(a.clone()).total_cmp(&figures(b.clone())))?;
        let failures = failures(kinds, &figures, 0.01)?;
        Some(format!(
            "With the best tuning {failures}, which no requirement forbids. To limit that, add a \
             bound such as --require '{lowest}>=0.9'."
        ))
    }

    fn cautions(&self, varied: &PropsPatch, best: Option<&PropsPatch>) -> Vec<String> {
        let mut notes = Vec::from_iter(self.scenarios().filter_map(|it| overridden(it, varied)));
        let Some(best) = best else { return notes };
        let copies = best.n_val.map(|n| n.resolve(u16::MAX));
        if let Some(copies @ ..3) = copies.filter(|_| self.scope.fixed.n_val.is_none()) {
            notes.push(format!(
                "n_val = {copies} keeps fewer copies than Riak's usual three. To rule that out, \
                 add --profile n_val=3, or a scenario that loses a node."
            ));
        }
        if best.sloppy_quorum == Some(false) {
            notes.push(
                "Real Riak takes sloppy_quorum only from a request: send sloppy_quorum=false with each."
                    .to_owned(),
            );
        }
        notes
    }
}

/// A plan's jobs: each is one tuning on one seed, in every scenario.
struct Trials<'a> {
    plan: &'a Plan,
    space: Vec<Candidate>,
    judge: Judge<'a>,
    /// That of the results which these join.
    format: u32,
}

impl<'a> Trials<'a> {
    fn new(plan: &'a Plan, sweep: &Sweep) -> Result<Self, Error> {
        let Plan { goal, scope, .. } = plan;
        let space = match scope.axes.as_slice() {
            [] => Self::whole_space(plan),
            axes => space::swept(axes, &scope.fixed)?,
        };
        let trade_offs = TRADE_OFFS.map(Quantity::Metric);
        let watched = goal.quantities().cloned().chain(trade_offs).collect();
        Ok(Self {
            plan,
            space,
            judge: Judge { watched, goal },
            format: sweep.format(),
        })
    }

    /// `n_val` goes up to five, or the number of nodes, and also takes the scenarios' own values.
    fn whole_space(plan: &Plan) -> Vec<Candidate> {
        let nodes = plan.scenarios().map(|it| it.cluster.nodes);
        let nodes = nodes.min().unwrap_or(1);
        let own_props = |it: &Scenario| it.props(it.bucket_type.as_deref(), &it.bucket);
        let own = plan.scenarios().filter_map(own_props).collect_vec();
        let sizes: Set<u16> = match plan.scope.fixed.n_val {
            Some(n) => Set::from_iter([n.resolve(nodes)]),
            None => ([3, 5, 4, 2, 1].into_iter().filter(|n| *n <= nodes))
                .chain(own.iter().map(|props| props.n_val))
                .collect(),
        };
        let last_write_wins = own.iter().any(|props| props.last_write_wins);
        let (sizes, mut fixed) = (Vec::from_iter(sizes), plan.scope.fixed.clone());
        if fixed.consistent == Some(true) {
            return space::consistent(&sizes).collect();
        }
        // Whoever fixes a quorum wants quorums, and a counter or a set cannot do without them.
        let beyond_size = PropsPatch {
            n_val: None,
            ..fixed.clone()
        };
        let may_agree =
            beyond_size.is_empty() && plan.scenarios().all(Scenario::could_be_consistent);
        let any_is = |it: &Scenario| it.catalog().all_props().any(|it| it.consistent);
        fixed.consistent = fixed
            .consistent
            .or(plan.scenarios().any(any_is).then_some(false));
        let mut all = space::whole(&sizes, &fixed, last_write_wins);
        if may_agree {
            all.extend(space::consistent(&sizes));
        }
        all
    }

    fn job(candidate: usize, seed: usize) -> u64 {
        (candidate as u64) << 32 | seed as u64
    }

    fn split(&self, job: u64) -> (usize, u64) {
        ((job >> 32) as usize, self.seed(job as u32 as usize))
    }

    fn seed(&self, position: usize) -> u64 {
        self.plan.seeds.0.wrapping_add(position as u64)
    }

    /// The scenarios under one tuning.
    fn scenarios(&self, candidate: usize) -> Result<Vec<Scenario>, Error> {
        let Candidate { props, table, .. } = &self.space[candidate];
        let mut name = table.iter().map(|(name, value)| format!("{name}={value}"));
        let mut profile = Profile::new(name.join(","), props.clone());
        for (bucket, props) in &self.plan.scope.buckets {
            for (name, value) in serde_json::json!(props).as_object().into_iter().flatten() {
                profile.name += &format!(",{bucket}:{name}={value}");
            }
        }
        profile.buckets.clone_from(&self.plan.scope.buckets);
        let scenarios = self.plan.scenarios();
        scenarios.map(|it| it.with_profile(&profile)).collect()
    }
}

impl Jobs for Trials<'_> {
    type Output = Reading;

    fn count(&self) -> u64 {
        Self::job(self.space.len(), 0)
    }

    fn run(&self, job: u64) -> Result<Reading, Error> {
        let (candidate, seed) = self.split(job);
        let watched = &self.judge.watched;
        let by_bucket = (watched.iter()).any(|it| it.bucket().is_some() && it.is_percentile());
        let row = |scenario: &Scenario| {
            let run = crate::run::run(scenario, seed)?;
            let values = watched.iter().map(|it| it.of(&run)).collect();
            if !latencies::are_kept_in(self.format) {
                return Ok(Row::Alone(values));
            }
            let all = Encoded::of(&run.history);
            Ok(match by_bucket {
                true => Row::WithBuckets(values, all, Encoded::by_bucket(&run.history)),
                false => Row::WithLatencies(values, all),
            })
        };
        self.scenarios(candidate)?.iter().map(row).collect()
    }

    fn describe(&self, job: u64) -> String {
        let (candidate, seed) = self.split(job);
        let scenarios = self.scenarios(candidate).unwrap_or_default();
        let mut commands = scenarios.iter().map(|it| it.command("run", seed));
        commands.join("; ")
    }
}
