//! Runs a scenario on many seeds, and groups what goes wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::cause::{Family, suspect, symptom, without_numbers, witness};
use super::{Exploration, Group};
use crate::check::{Finding, Verdict};
use crate::run::{Failure, Judgement, Run, run};
use crate::scenario::{Check, Error, Scenario, ScopedCheck, Seeds};
use crate::sweep::{Jobs, Packed, Sweep, catch_panic};

/// The most groups that are told apart, so that memory stays flat whatever messages say.
const GROUPS: usize = 200;
/// The most seeds of a group that shrinking tries.
const CANDIDATES: usize = 3;

/// What went wrong in a seed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Trouble {
    /// The run panicked.
    Panic,
    /// The run ended in an error, such as a step that can never finish.
    Error,
    /// A check was violated, or a step missed its expectation.
    Failed(Failure),
    /// A check that should be violated was not.
    Held(ScopedCheck),
    /// A check ran out of its budget.
    Unknown(ScopedCheck),
    /// The cluster did not come to rest after the faults.
    NeverQuiet,
    /// A check that must hold had nothing to check.
    Idle(ScopedCheck),
    /// The run as a whole gave a warning, such as that its program sent no request.
    Warning,
}

/// What runs one seed.
pub(super) type Runner = fn(&Scenario, u64) -> Result<Run, Error>;

fn plain_runner() -> Runner {
    run
}

/// Seeds with the same signature are one group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(super) trouble: Trouble,
    pub(super) symptom: String,
    pub(super) faults: Vec<Family>,
}

/// All that decides an exploration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    scenario: Packed,
    /// The first, and how many.
    seeds: (u64, u64),
    /// Whether to shrink one seed of each group.
    pub shrinks: bool,
    #[serde(skip, default = "plain_runner")]
    runner: Runner,
}

impl Search {
    /// A search of `seeds`, in which each of `checks` must hold, whatever the scenario says of it.
    pub fn new(mut scenario: Scenario, seeds: Seeds, checks: &[ScopedCheck]) -> Search {
        if scenario.recorded {
            scenario.forget_answers();
        }
        let expect = &mut scenario.expect;
        let is_left = |check: &ScopedCheck| !checks.contains(check);
        expect.holds.retain(is_left);
        expect.violated.retain(is_left);
        expect.sometimes.retain(is_left);
        expect.holds.extend_from_slice(checks);
        Search {
            scenario: Packed(scenario),
            seeds: (seeds.first, seeds.count()),
            shrinks: true,
            runner: run,
        }
    }

    /// The scenario, with the checks that must hold.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario.0
    }

    /// Runs the seeds. If the sweep is cancelled, this gives what was found until then.
    ///
    /// # Errors
    /// If no seed can be run to its end, or the sweep's files fail.
    pub fn run(&self, sweep: &mut Sweep) -> Result<Exploration, Error> {
        let (mut tallies, mut done) = (BTreeMap::<Signature, (u64, Vec<u64>)>::new(), 0);
        // These matter only if every seed has them.
        let mut remarks = BTreeMap::<Signature, u64>::new();
        let swept = sweep.run(self, |job, signatures| {
            done += 1;
            for mut signature in signatures {
                if matches!(signature.trouble, Trouble::Idle(_) | Trouble::Warning) {
                    *remarks.entry(signature).or_default() += 1;
                    continue;
                }
                if tallies.len() >= GROUPS && !tallies.contains_key(&signature) {
                    (signature.symptom, signature.faults) = ("other ways".into(), Vec::new());
                }
                let (count, seeds) = tallies.entry(signature).or_default();
                *count += 1;
                seeds.extend((seeds.len() < CANDIDATES).then_some(self.seeds.0 + job));
            }
        });
        let interrupted = swept.is_err() && sweep.cancellation().load(Ordering::Relaxed);
        swept.or_else(|error| if interrupted { Ok(()) } else { Err(error) })?;
        let errors = tallies
            .iter()
            .filter(|(it, _)| it.trouble == Trouble::Error);
        if sweep.shard().is_none() && done > 0 && errors.map(|(_, it)| it.0).sum::<u64>() == done {
            (self.runner)(self.scenario(), self.seeds.0)?;
        }
        let group = |(signature, (count, seeds))| {
            Group::new(self.scenario(), self.runner, signature, count, seeds)
        };
        let groups = tallies.into_iter().map(group).collect();
        let mut found = Exploration::new(self.scenario(), done, interrupted, groups);
        for (remark, _) in remarks.into_iter().filter(|it| it.1 == done) {
            match remark.trouble {
                Trouble::Idle(check) => found.never_applied.push(check),
                _ => found.warnings.push(remark.symptom),
            }
        }
        Ok(found)
    }

    fn signatures(&self, run: &Run) -> Vec<Signature> {
        let scenario = self.scenario();
        let (expect, history) = (&scenario.expect, &run.history);
        // Scripts are expected to pass without a word from the scenario. A program judges itself.
        let is_implied = |it: &ScopedCheck| *it == Check::ClientsPass && scenario.program.is_none();
        let wants_all = expect.holds.iter().all(is_implied)
            && (expect.violated.is_empty() && expect.sometimes.is_empty())
            && scenario.all_steps().all(|step| step.expect.is_none());
        let is_wanted = |it: &ScopedCheck| {
            wants_all || expect.holds.contains(it) || expect.sometimes.contains(it)
        };
        let of_failure = |failure: Failure| {
            let (symptom, fault) = match &failure {
                Failure::Check(check) => {
                    let witness = witness(run, check).filter(|_| is_wanted(check))?;
                    let symptom = symptom(check.check, witness, history);
                    let fault = suspect(&symptom, witness, history);
                    (symptom, fault)
                }
                Failure::Step(_) => (without_numbers(failure.describe(run)?), None),
            };
            Some(Signature {
                trouble: Trouble::Failed(failure),
                symptom,
                faults: Vec::from_iter(fault),
            })
        };
        let of_other_verdict = |check: ScopedCheck| {
            let verdict = run.finding(&check).and_then(Finding::judged);
            let is_cut_short = verdict == Some(Verdict::Unknown) && is_wanted(&check);
            let (trouble, symptom) = match (Judgement::of(expect, &check, verdict), is_cut_short) {
                (Judgement::Undecided, _) | (Judgement::Free, true) => {
                    (Trouble::Unknown(check), "the check ran out of its budget")
                }
                (Judgement::Held | Judgement::Untested, _) => {
                    (Trouble::Held(check), "it holds, and should be violated")
                }
                (Judgement::Idle, _) => (Trouble::Idle(check), ""),
                (Judgement::Free | Judgement::Met | Judgement::Violated, _) => return None,
            };
            Some(plain(trouble, symptom))
        };
        let failures = Failure::all(scenario, run).into_iter();
        let mut found: Vec<_> = failures.filter_map(of_failure).collect();
        let expected = expect.holds.iter().chain(&expect.violated);
        let applying = run.checks.keys().map(|&it| it.into());
        let checks: BTreeSet<_> = applying.chain(expected.cloned()).collect();
        found.extend(checks.into_iter().filter_map(of_other_verdict));
        let warnings = run.warnings.iter().filter(|it| it.place.0.is_none());
        found.extend(warnings.map(|it| plain(Trouble::Warning, &it.message)));
        if history.totals.quiet.is_none() {
            let symptom = "the cluster never comes to rest";
            found.push(plain(Trouble::NeverQuiet, symptom));
        }
        found
    }
}

pub(super) fn plain(trouble: Trouble, symptom: &str) -> Signature {
    Signature {
        trouble,
        symptom: symptom.to_owned(),
        faults: Vec::new(),
    }
}

impl Jobs for Search {
    type Output = Vec<Signature>;

    fn count(&self) -> u64 {
        self.seeds.1
    }

    fn run(&self, job: u64) -> Result<Vec<Signature>, Error> {
        let work = || {
            let run = (self.runner)(self.scenario(), self.seeds.0 + job);
            Ok(run.map(|run| self.signatures(&run)))
        };
        Ok(match catch_panic(work, || "run".to_owned()) {
            Ok(Ok(signatures)) => signatures,
            Ok(Err(error)) if error.is_fatal() => return Err(error),
            Ok(Err(error)) => vec![plain(Trouble::Error, &without_numbers(error.message()))],
            Err(panic) => vec![plain(Trouble::Panic, &without_numbers(panic.message()))],
        })
    }

    fn describe(&self, job: u64) -> String {
        self.scenario().command("run", self.seeds.0 + job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Status;

    fn search(checks: &[Check]) -> Search {
        let scenario = "workloads = [{ operations = 10 }]".parse().unwrap();
        let checks = Vec::from_iter(checks.iter().map(|&check| check.into()));
        Search::new(scenario, "10".parse().unwrap(), &checks)
    }

    #[test]
    fn a_seed_that_panics_is_reported_and_the_rest_go_on() {
        let mut search = search(&[Check::Converges]);
        search.runner = |scenario, seed| {
            assert!(seed % 4 != 3, "seed {seed} is unlucky");
            run(scenario, seed)
        };
        let found = search.run(&mut Sweep::default()).unwrap();
        assert_eq!((found.seeds, found.status()), (10, Status::Failed));
        let [group] = &found.failures[..] else {
            panic!("{found:?}");
        };
        assert_eq!(
            (&*group.check, group.count, group.first_seed),
            ("panic", 2, 3)
        );
        assert!(group.witness.contains("seed 3 is unlucky"), "{group:?}");
        assert!(group.replay.contains("--seed 3"), "{group:?}");
    }

    #[test]
    fn a_check_that_never_applies_is_named() {
        let search = search(&[Check::Converges, Check::CountersExact]);
        let found = search.run(&mut Sweep::default()).unwrap();
        assert_eq!(found.never_applied, [Check::CountersExact]);
        assert_eq!(found.status(), Status::Unknown);
    }
}
