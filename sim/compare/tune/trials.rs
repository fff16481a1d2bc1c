//! The jobs of one search: each is one tuning on one seed, in every scenario.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use ringsim_store::{Coordinator, Set, props::PropsPatch};

use super::{
    Goal, Plan, Quantity, TRADE_OFFS,
    evidence::{Judge, Reading, Row},
    space::{self, Candidate, Space},
};
use crate::{
    compare::latencies::{self, Encoded},
    scenario::{Action, ClusterPatch, DeleteMode, Error, Profile, Scenario},
    sweep::Jobs,
};

/// The copies that Riak keeps by default.
pub(super) const USUAL_COPIES: u16 = 3;
/// A job's number has its seed in the lowest bits, then its tuning, and then its stage.
const TUNING_SHIFT: u32 = 32;
const STAGE_SHIFT: u32 = 56;

/// Which of a plan's searches some trials are for.
#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    /// All buckets get the same properties.
    Alike,
    /// The bucket at this position of [`Scope::apart`](super::Scope::apart), whatever the others do.
    Bucket(usize),
    /// One tuning, made of each bucket's best.
    Together(&'a Profile),
}

pub(super) struct Trials<'a> {
    pub plan: &'a Plan,
    stage: Stage<'a>,
    /// The one bucket that they tune and judge, if so.
    pub bucket: Option<&'a str>,
    pub scenarios: Vec<&'a Scenario>,
    pub space: Space,
    pub judge: Judge,
    /// That of the results which these join.
    pub format: u32,
}

impl<'a> Trials<'a> {
    pub fn new(plan: &'a Plan, stage: Stage<'a>, format: u32) -> Result<Self, Error> {
        let scope = &plan.scope;
        let bucket = match stage {
            Stage::Bucket(at) => Some(scope.apart[at].as_str()),
            _ => None,
        };
        let has_bucket = |it: &&Scenario| bucket.is_none_or(|name| it.uses(name));
        let scenarios = plan.scenarios().filter(has_bucket).collect_vec();
        let mut fixed = scope.fixed.clone();
        (bucket.and_then(|it| scope.buckets.get(it)).iter()).for_each(|own| fixed.merge(own));
        let mut settings = vec![ClusterPatch::default()];
        let candidates = match (stage, scope.axes.as_slice()) {
            (Stage::Together(it), _) => vec![Candidate::new(it.props.clone(), it.cluster, true)],
            (_, []) => {
                settings = node_settings(plan, &scenarios);
                // Riak refuses a data type without siblings. Shards of format 1 count both kinds.
                if format > 1 && scenarios.iter().all(|it| has_only_data_types(it, bucket)) {
                    fixed.allow_mult.get_or_insert(true);
                }
                whole_space(&scenarios, bucket, fixed, &plan.goal)
            }
            (_, axes) => space::swept(axes, &fixed)?,
        };
        let mut trials = Self {
            plan,
            stage,
            bucket,
            scenarios,
            space: Space {
                candidates,
                settings,
            },
            judge: judge(plan.goal.clone()),
            format,
        };
        if let Some(name) = bucket {
            trials.judge = judge(plan.goal.of_bucket(name, |_| true));
            let unseen = trials.unseen()?;
            trials.judge = judge(plan.goal.of_bucket(name, |it| !unseen.contains(it)));
        }
        Ok(trials)
    }

    /// What the goal names and the scenarios never put to the test, so that any tuning "meets" it.
    pub fn unseen(&self) -> Result<Vec<Quantity>, Error> {
        let Some(first) = (0..self.space.len()).find(|&at| self.tuned(at).is_ok()) else {
            return self.tuned(0).map(|_| Vec::new());
        };
        let mut unseen = self.judge.goal.quantities().cloned().collect_vec();
        for seed in 0..self.plan.seeds.1.min(10) as usize {
            if !unseen.is_empty() {
                let reading = self.run(self.job(first, seed))?;
                let is_unseen = |column| reading.iter().all(|row| row.value(column).is_none());
                unseen.retain(|quantity| is_unseen(self.judge.column(quantity)));
            }
        }
        Ok(unseen)
    }

    pub fn job(&self, candidate: usize, seed: usize) -> u64 {
        let stage = match self.stage {
            Stage::Alike => 0,
            Stage::Together(_) => 1,
            Stage::Bucket(at) => 2 + at as u64,
        };
        stage << STAGE_SHIFT | (candidate as u64) << TUNING_SHIFT | seed as u64
    }

    fn split(&self, job: u64) -> (usize, u64) {
        let candidate = (job - self.job(0, 0)) >> TUNING_SHIFT;
        (candidate as usize, self.seed(job as u32 as usize))
    }

    pub fn seed(&self, position: usize) -> u64 {
        self.plan.seeds.0.wrapping_add(position as u64)
    }

    /// A tuning, with all that is fixed. Of one bucket's, the properties are for that bucket alone.
    pub fn profile(&self, candidate: usize) -> Profile {
        let scope = &self.plan.scope;
        let buckets = match self.stage {
            Stage::Alike => scope.buckets.clone(),
            Stage::Bucket(_) => BTreeMap::new(),
            Stage::Together(profile) => profile.buckets.clone(),
        };
        let cluster = self.space.cluster(candidate).over(scope.cluster);
        Profile::of(
            self.space.candidate(candidate).props.clone(),
            cluster,
            buckets,
        )
    }

    /// The scenarios under one tuning.
    pub fn tuned(&self, candidate: usize) -> Result<Vec<Scenario>, Error> {
        let (scope, mut profile) = (&self.plan.scope, self.profile(candidate));
        if let Some(name) = self.bucket {
            let mut buckets = scope.buckets.clone();
            buckets.insert(name.to_owned(), profile.props);
            profile = Profile::of(scope.fixed.clone(), profile.cluster, buckets);
        }
        let scenarios = self.scenarios.iter();
        scenarios.map(|it| it.with_profile(&profile)).collect()
    }
}

fn judge(goal: Goal) -> Judge {
    let trade_offs = TRADE_OFFS.map(Quantity::Metric);
    let watched = goal.quantities().cloned().chain(trade_offs).collect();
    Judge { watched, goal }
}

/// The scenarios' own settings, and where a check is required, those that take away a cause of
/// anomalies: retried forwards, and reaped tombstones.
fn node_settings(plan: &Plan, scenarios: &[&Scenario]) -> Vec<ClusterPatch> {
    let fixed = plan.scope.cluster;
    let varies = |key: &str, matters: fn(&Scenario) -> bool| {
        let mut settings = scenarios.iter().flat_map(|it| &it.origin.settings);
        plan.goal.required().any(|it| it.check().is_some())
            && !settings.any(|it| it.to_string().starts_with(&format!("cluster.{key}")))
            && scenarios.iter().any(|it| matters(it))
    };
    let retries = |it: &Scenario| {
        it.cluster.retry_put_coordinator_failure && it.cluster.coordinator != Coordinator::Dynamo
    };
    let reaps = |it: &Scenario| {
        let mut steps = it.known_steps();
        it.cluster.delete_mode != DeleteMode::Keep
            && (it.workloads.iter().any(|load| load.deletes.0 > 0.0)
                || steps.any(|step| matches!(step.action, Action::Delete { .. })))
    };
    let (mut retry, mut delete) = (vec![None], vec![None]);
    if fixed.retry_put_coordinator_failure.is_none() && varies("retry_put", retries) {
        retry.push(Some(false));
    }
    if fixed.delete_mode.is_none() && varies("delete_mode", reaps) {
        delete.push(Some(DeleteMode::Keep));
    }
    let patch = |(delete_mode, retry_put_coordinator_failure)| ClusterPatch {
        coordinator: None,
        retry_put_coordinator_failure,
        delete_mode,
    };
    iproduct!(delete, retry).map(patch).collect()
}

fn has_only_data_types(scenario: &Scenario, bucket: Option<&str>) -> bool {
    let used = scenario.buckets_in_use();
    let ours = used.filter(|(_, name)| bucket.is_none_or(|it| it.as_bytes() == &name[..]));
    let mut kinds = ours.map(|(bucket_type, name)| scenario.props(bucket_type, name)?.datatype);
    kinds.next().flatten().is_some() && kinds.all(|it| it.is_some())
}

/// `n_val` goes up to five, or the number of nodes, and also takes the scenarios' own values.
fn whole_space(
    scenarios: &[&Scenario],
    bucket: Option<&str>,
    mut fixed: PropsPatch,
    goal: &Goal,
) -> Vec<Candidate> {
    let nodes = scenarios.iter().map(|it| it.cluster.nodes);
    let nodes = nodes.min().unwrap_or(1);
    let own_props = |it: &&Scenario| {
        let is_ours = |name: &[u8]| bucket.is_some_and(|it| it.as_bytes() == name);
        let ours = it.buckets_in_use().find(|(_, name)| is_ours(name));
        let (bucket_type, name) = ours.unwrap_or((it.bucket_type.as_deref(), &it.bucket));
        it.props(bucket_type, name)
    };
    let own = scenarios.iter().filter_map(own_props).collect_vec();
    // A single copy is the fastest, and the most available until it is lost.
    let fewest = match goal.objective.is_default() {
        true => USUAL_COPIES.min(nodes),
        false => 1,
    };
    let sizes: Set<u16> = match fixed.n_val {
        Some(n) => Set::from_iter([n.resolve(nodes)]),
        None => ([3, 5, 4, 2, 1]
            .into_iter()
            .filter(|n| (fewest..=nodes).contains(n)))
        .chain(own.iter().map(|props| props.n_val))
        .collect(),
    };
    let last_write_wins = own.iter().any(|props| props.last_write_wins);
    let sizes = Vec::from_iter(sizes);
    if fixed.consistent == Some(true) {
        return space::consistent(&sizes).collect();
    }
    // Whoever fixes a quorum wants quorums, and a counter or a set cannot do without them.
    let beyond_size = PropsPatch {
        n_val: None,
        ..fixed.clone()
    };
    let may_agree =
        beyond_size.is_empty() && scenarios.iter().all(|it| it.could_be_consistent(bucket));
    let any_is = |it: &&Scenario| it.catalog().all_props().any(|it| it.consistent);
    let is_consistent = match bucket {
        Some(_) => own.iter().any(|it| it.consistent),
        None => scenarios.iter().any(any_is),
    };
    fixed.consistent = fixed.consistent.or(is_consistent.then_some(false));
    let mut all = space::whole(&sizes, &fixed, last_write_wins);
    if may_agree {
        all.extend(space::consistent(&sizes));
    }
    all
}

impl Jobs for Trials<'_> {
    type Output = Reading;

    fn count(&self) -> u64 {
        self.job(self.space.len(), 0)
    }

    fn run(&self, job: u64) -> Result<Reading, Error> {
        let (candidate, seed) = self.split(job);
        let watched = &self.judge.watched;
        let by_bucket = (watched.iter()).any(|it| it.bucket().is_some() && it.is_percentile());
        let row = |scenario: &Scenario| {
            let run = crate::run::run(scenario, seed)?;
            let values = watched.iter().map(|it| it.of(&run, self.bucket)).collect();
            if !latencies::are_kept_in(self.format) {
                return Ok(Row::Alone(values));
            }
            let own = (self.bucket).and_then(|it| Encoded::by_bucket(&run.history).remove(it));
            let all = own.unwrap_or_else(|| Encoded::of(&run.history));
            Ok(match by_bucket {
                true => Row::WithBuckets(values, all, Encoded::by_bucket(&run.history)),
                false => Row::WithLatencies(values, all),
            })
        };
        self.tuned(candidate)?.iter().map(row).collect()
    }

    fn describe(&self, job: u64) -> String {
        let (candidate, seed) = self.split(job);
        let scenarios = self.tuned(candidate).unwrap_or_default();
        let mut commands = scenarios.iter().map(|it| it.command("run", seed));
        commands.join("; ")
    }
}
