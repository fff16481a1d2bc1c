//! Tries settings and an operator's remedies, each on as many seeds as it takes to judge it.

mod reliefs;
mod remedies;

use itertools::Itertools;
use rayon::prelude::*;
use ringsim_store::{Cause, Error};
use serde::Serialize;

pub(super) use remedies::reducing_once;

use super::blame::Trial;
use super::reason::{Mechanism, Reason};
use super::subject::{answers, store_key};
use crate::check::{Finding, Metrics, Role, Verdict};
use crate::history::KeyId;
use crate::registry::Metric;
use crate::run::{Failure, run};
use crate::scenario::{Check, Scenario};

/// The operations and messages that all reruns together may take, beyond those of the seed itself.
const WORK: u64 = 10_000_000;
/// What it counts as to start a script client.
const SCRIPT_WORK: u64 = 1000;
/// The numbers of seeds after which the remedies that do not help are given up.
const ROUNDS: [usize; 3] = [20, 100, 200];
/// The fewest seeds, and the fewest of them that fail, by which a remedy can be judged.
const FEWEST_SEEDS: usize = 20;
const FEWEST_FAILURES: usize = 5;

/// What one setting, or one remedy of an operator's, does.
#[derive(Clone, Debug, Serialize)]
pub struct Rerun {
    /// The change, as a scenario would spell it.
    pub setting: String,
    /// What it does to the subject.
    pub effect: Effect,
    /// The figures behind that, or what a step now answers, or why it cannot be judged.
    pub detail: String,
    /// On how many seeds it was tried: the explained one, and the lowest others.
    pub seeds: usize,
    /// How many of those fail in the same way without the change.
    pub failed_before: usize,
    /// How many do with it.
    pub failed_after: usize,
    /// The mean share of reads that succeed, without the change and with it.
    pub read_availability: Option<[f64; 2]>,
    /// The same for writes.
    pub write_availability: Option<[f64; 2]>,
    /// The checks that some seed violates with the change, and none without.
    pub newly_violated: Vec<Check>,
}

/// What a change does to the subject, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// No seed fails with it.
    Prevents,
    /// There are at most half as many violations or, for `linearizable`, siblings.
    Lessens,
    /// No check was violated, and some step's answer is different.
    Changes,
    /// The check is quieter only because requests or a check as grave fail, or it has no verdict.
    Silences,
    /// It seems to help, but too few seeds fail, or fit in the budget, to say so.
    Unknown,
    /// None of those.
    None,
}

/// What is kept of one run.
#[derive(Default)]
struct Outcome {
    /// How often it fails in the subject's way, unless the check has no verdict.
    offences: Option<u64>,
    /// Whether any of its timing was chosen, as shrinking does, to fail under the old settings.
    is_pinned: bool,
    failed_requests: u64,
    /// The final state of the subject's key, in a run of steps alone.
    ending: Option<String>,
    violated: Vec<Check>,
    metrics: Metrics,
    /// The steps' answers, where there is no failure to count.
    answers: Vec<String>,
    work: u64,
}

impl Outcome {
    /// A seed on which the scenario cannot run has no verdict, and took no work.
    fn of(scenario: &Scenario, seed: u64, trial: Trial) -> Outcome {
        // With all its `timing` pins, every seed would be the same run. Other odd seeds keep about
        // half, which makes the failure likely, and even ones none, which is fair to a change.
        let mut scenario = scenario.clone();
        let turns = scenario.workloads.iter_mut().flat_map(|it| &mut it.turns);
        let pins = (scenario.steps.iter_mut().map(|it| &mut it.timing))
            .chain(turns.map(|it| &mut it.timing))
            .chain([&mut scenario.timing]);
        let mut is_pinned = false;
        for pin in pins {
            let goes = |it: &mut u64| {
                [seed, Cause(*it).with(seed).0]
                    .iter()
                    .any(|it| it.is_multiple_of(2))
            };
            pin.take_if(|it| seed != trial.run.seed && goes(it));
            is_pinned |= pin.is_some();
        }
        let Ok(run) = run(&scenario, seed) else {
            return Outcome::default();
        };
        let (ops, failure) = (run.history.ops(), trial.case.subject.failure.as_ref());
        let is_judged = |it: &&Finding| it.verdict != Verdict::Unknown;
        // To refuse a condition that does not hold is to answer.
        let refusals = [Error::MatchFound, Error::Modified, Error::NotFound].map(|it| it.name());
        let errors = ops.iter().filter_map(|op| run.history.error(op));
        let mut keys = (0..run.history.keys().len() as u32).map(KeyId);
        let key = trial.case.key.filter(|_| scenario.workloads.is_empty());
        let key = key.and_then(|key| keys.find(|it| store_key(&run.history, *it) == *key));
        let ending = key.and_then(|it| run.history.final_values(it));
        let scripts: u64 = scenario
            .script_workloads()
            .map(|it| u64::from(it.clients))
            .sum();
        Outcome {
            ending: ending.map(|it| run.history.describe_values(it)),
            is_pinned,
            offences: match failure {
                Some(Failure::Check(it)) => run.finding(it).filter(is_judged).map(|it| it.count),
                _ => Some(failure.and_then(|it| it.describe(&run)).is_some().into()),
            },
            failed_requests: errors.filter(|it| !refusals.contains(it)).count() as u64,
            violated: run.violations(),
            answers: answers(&run).filter(|_| failure.is_none()).collect(),
            work: ops.len() as u64 + run.history.totals.messages + 100 + scripts * SCRIPT_WORK,
            metrics: run.metrics,
        }
    }
}

/// `lasted` says whether the anomaly did.
pub(super) fn try_remedies(trial: Trial, why: &[Reason], lasted: bool) -> Vec<Rerun> {
    let (seed, subject) = (trial.run.seed, trial.case.subject);
    let others = (1..).filter(|it| *it != seed).take(ROUNDS[2]);
    let seeds = Vec::from_iter([seed].into_iter().chain(others));
    // The first is the scenario as it is. Each has the outcomes of the seeds so far.
    let plain = [(String::new(), trial.scenario.clone())].into_iter();
    let (names, scenarios): (Vec<_>, Vec<_>) = plain.chain(remedies::all(trial)).unzip();
    let first = |scenario| vec![Outcome::of(scenario, seed, trial)];
    let mut all: Vec<_> = scenarios.par_iter().map(first).collect();
    let mut open = Vec::from_iter((0..all.len()).filter(|&at| all[at][0].work > 0));
    let (usable, mut left) = (open.clone(), WORK);
    let read = subject.ops.first().filter(|it| it.role == Role::Read);
    // A write that is acknowledged instead of refused may rightly stay.
    let read = read.filter(|_| subject.check() != Some(Check::NoFailedWritesRead));
    let is_stored = lasted && read.is_some_and(|it| trial.run.history[it.op].key().is_some());
    let is_torn = why.iter().any(|it| it.mechanism == Mechanism::NoSnapshot);
    let report = |all: &[Vec<Outcome>], at: usize| {
        let mut it = report(&names[at], [&all[0], &all[at]], trial, is_stored);
        // With siblings the checks of scans allow old entries beside new ones.
        if is_torn && it.setting.contains("allow_mult = true") && it.effect < Effect::None {
            it.effect = Effect::Silences;
            it.detail = "letting a scan return replaced entries".to_owned();
        }
        it
    };
    for round in ROUNDS.into_iter().filter(|_| subject.failure.is_some()) {
        let (done, costs) = (all[0].len(), all.iter().map(|it| it[0].work));
        let costs = Vec::from_iter(costs);
        let cost = |open: &[usize]| open.iter().map(|&at| costs[at]).sum::<u64>();
        if done > 1 || cost(&open) * round as u64 > left / 2 {
            let may_prevent = |it: Rerun| matches!(it.effect, Effect::Prevents | Effect::Unknown);
            open.retain(|&at| at == 0 || may_prevent(report(&all, at)));
        }
        let more = (round - done).min((left / cost(&open)) as usize);
        left -= more as u64 * cost(&open);
        for &at in open.iter().filter(|_| open.len() > 1) {
            let seeds = seeds[done..done + more].par_iter();
            all[at].par_extend(seeds.map(|&seed| Outcome::of(&scenarios[at], seed, trial)));
        }
    }
    usable[1..].iter().map(|&at| report(&all, at)).collect()
}

/// `is_stored` says that the subject is a read, and that the key ends as it was wrongly read.
fn report(setting: &str, [plain, after]: [&[Outcome]; 2], trial: Trial, is_stored: bool) -> Rerun {
    let (seeds, both) = (after.len(), [&plain[..after.len()], after]);
    let offences = both.map(|it| it.iter().flat_map(|it| it.offences));
    let [failed_before, failed_after] = (offences.clone()).map(|it| it.filter(|n| *n > 0).count());
    let [old, new] = offences.map(Iterator::sum::<u64>);
    let unpinned = both.map(|it| {
        it.iter()
            .filter(|it| !it.is_pinned)
            .flat_map(|it| it.offences)
    });
    let fails_unpinned = unpinned[0].clone().filter(|it| *it > 0).count();
    let [old_unpinned, new_unpinned] = unpinned.map(Iterator::sum::<u64>);
    let may_be_the_pins =
        new > 0 && fails_unpinned < FEWEST_FAILURES && new_unpinned <= old_unpinned;
    let mean = |metric: Metric| {
        let values = both.map(|it| it.iter().map(|it| it.metrics.get(&metric)));
        let [before, after] = values.map(Iterator::sum::<Option<f64>>);
        Some([before?, after?].map(|sum| sum / seeds as f64))
    };
    let is_of_siblings =
        trial.case.subject.violated() == Some(Check::Linearizable) && failed_after > 0;
    let siblings = mean(Metric::MaxSiblings).filter(|[a, b]| *a > 2.0 && b * 2.0 <= *a);
    let mut answers = plain[0].answers.iter().zip(&after[0].answers).enumerate();
    let mut detail = format!("{failed_after} of {seeds} seeds fail instead of {failed_before}");
    let effect = if let Some((at, (old, new))) = answers.rfind(|(_, (old, new))| old != new) {
        detail = format!("step {} gives {new} instead of {old}", at + 1);
        Effect::Changes
    } else if let Some([old, new]) = siblings.filter(|_| is_of_siblings) {
        detail = format!("{new:.0} siblings at most instead of {old:.0}");
        Effect::Lessens
    } else if old == 0 || new * 2 > old {
        Effect::None
    } else if let Some(how) = silencing(both, trial, is_stored) {
        detail = how;
        Effect::Silences
    } else if seeds < FEWEST_SEEDS || failed_before < FEWEST_FAILURES || may_be_the_pins {
        Effect::Unknown
    } else if new_unpinned * 2 > old_unpinned {
        Effect::None
    } else if new > 0 {
        detail += &format!(", {new} times in all instead of {old}");
        Effect::Lessens
    } else {
        Effect::Prevents
    };
    let violated = after.iter().flat_map(|it| &it.violated).copied();
    let is_new = |check: &Check| {
        both.map(|it| it.iter().any(|it| it.violated.contains(check))) == [false, true]
    };
    Rerun {
        setting: setting.to_owned(),
        effect,
        detail,
        seeds,
        failed_before,
        failed_after,
        read_availability: mean(Metric::ReadAvailability),
        write_availability: mean(Metric::WriteAvailability),
        newly_violated: violated.filter(is_new).sorted().dedup().collect(),
    }
}

/// How a change only keeps a failure from being seen, if it does on most seeds that it improves.
fn silencing([before, after]: [&[Outcome]; 2], trial: Trial, is_stored: bool) -> Option<String> {
    let is_scripted = trial.scenario.workloads.is_empty();
    let pairs = before.iter().zip(after);
    let improved = pairs.filter(|(old, new)| new.offences < old.offences);
    // To trade some consistency for availability is a remedy.
    let check = (trial.case.subject.violated()).filter(|it| *it != Check::Available);
    let gravity = check.map(Check::gravity);
    let hows = Vec::from_iter(improved.clone().filter_map(|(old, new)| {
        let Some(left) = new.offences else {
            return Some("leaving the check with no verdict".to_owned());
        };
        // Steps are few, and each counts. A workload may give up some requests for much more.
        let worth = if is_scripted { 1 } else { old.offences? - left };
        if new.failed_requests >= old.failed_requests + worth {
            return Some("making requests fail".to_owned());
        }
        if is_stored && new.ending.is_some() && new.ending == old.ending {
            return Some("changing the answer, and not what the key ends as".to_owned());
        }
        let is_as_grave = |it: &&Check| !old.violated.contains(it) && Some(it.gravity()) <= gravity;
        let instead = new.violated.iter().find(is_as_grave)?;
        Some(format!("violating {instead} instead"))
    }));
    (hows.len() * 2 > improved.count()).then(|| hows[0].clone())
}
