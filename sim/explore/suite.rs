//! Runs scenarios as a test suite: each on some seeds, against its own expectations.

use std::{collections::BTreeMap, iter::once};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::run::{self, Remark, Run, Status, never_violated};
use crate::scenario::{Error, Location, Scenario, ScopedCheck, Seeds};
use crate::sweep::{Jobs, Sweep};

/// Something to say about a line of a scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// The file and line, or the option.
    pub at: String,
    /// What to say.
    pub message: String,
}

impl Note {
    /// A run's remarks, with their lines.
    pub fn all(scenario: &Scenario, remarks: &[Remark]) -> Vec<Note> {
        let note = |remark: &Remark| Note {
            at: scenario.locate(&remark.place).to_string(),
            message: remark.message.clone(),
        };
        remarks.iter().map(note).collect()
    }

    /// The warnings that a scenario gives without being run.
    pub fn of_scenario(scenario: &Scenario) -> Vec<Note> {
        let note = |(at, message): (Location, _)| Note {
            at: at.to_string(),
            message,
        };
        scenario.warnings().into_iter().map(note).collect()
    }
}

/// How one scenario did on its seeds.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Case {
    /// The scenario's path or built-in name.
    pub scenario: String,
    /// Whether every seed met every expectation.
    pub passed: bool,
    /// How many seeds ran.
    pub seeds: u64,
    /// How many of them missed an expectation.
    pub failed_seeds: u64,
    /// How many missed none, but left an expected check unknown.
    pub unknown_seeds: u64,
    /// How many could not be run to their end.
    pub broken_seeds: u64,
    /// The checks that some seed violated.
    pub violated: BTreeMap<ScopedCheck, Violations>,
    /// The first seed of the worst kind, if any did not pass.
    pub first_failure: Option<FailedSeed>,
    /// The `sometimes` checks that no seed violated.
    pub never_violated: Vec<Note>,
    /// The warnings that every seed gave.
    pub warnings: Vec<Note>,
}

/// The seeds that violated one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Violations {
    /// How many.
    pub violated_seeds: u64,
    /// The lowest.
    pub first_seed: u64,
}

/// A seed that did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedSeed {
    /// The seed.
    pub seed: u64,
    /// In what way.
    pub kind: FailureKind,
    /// What went wrong.
    pub notes: Vec<Note>,
    /// The command that repeats it.
    pub replay: String,
    /// The end of what users' own code printed, line by line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

/// How a seed did not pass. Later variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// An expected check had nothing to judge, or ran out of its budget.
    Unknown,
    /// An expectation was not met.
    Unmet,
    /// A step turned out to be impossible.
    Broken,
}

/// What is kept of one run.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    violated: Vec<ScopedCheck>,
    failure: Option<FailedSeed>,
    warnings: Vec<Note>,
}

impl Brief {
    fn of(scenario: &Scenario, run: &Run) -> Brief {
        let kind = match run.status {
            Status::Passed => None,
            Status::Unknown => Some(FailureKind::Unknown),
            Status::Failed => Some(FailureKind::Unmet),
        };
        Brief {
            violated: run.violations_for(&scenario.expect),
            failure: kind.map(|kind| FailedSeed {
                seed: run.seed,
                kind,
                notes: Note::all(scenario, &run.misses),
                replay: scenario.replay_command(run.seed, run.history.fingerprint()),
                output: run.own.shown_output(),
            }),
            warnings: Note::all(scenario, &run.warnings),
        }
    }

    fn broken(scenario: &Scenario, seed: u64, error: &Error) -> Brief {
        let at = error.location().map(ToString::to_string);
        let at = at.unwrap_or_else(|| scenario.name().to_owned());
        let message = once(error.message()).chain(error.advice()).join("; ");
        let failure = FailedSeed {
            seed,
            kind: FailureKind::Broken,
            notes: vec![Note { at, message }],
            replay: scenario.command("run", seed),
            output: Vec::new(),
        };
        Brief {
            failure: Some(failure),
            ..Brief::default()
        }
    }
}

impl Case {
    /// A single run as a case.
    pub fn of(scenario: &Scenario, run: &Run) -> Case {
        let mut case = Case::new(scenario);
        case.add(run.seed, Brief::of(scenario, run));
        case.warnings.splice(0..0, Note::of_scenario(scenario));
        case
    }

    fn new(scenario: &Scenario) -> Case {
        Case {
            scenario: scenario.name().to_owned(),
            passed: true,
            ..Case::default()
        }
    }

    /// The worst way in which it did not pass.
    pub fn worst(&self) -> Option<FailureKind> {
        let of_sweep = (!self.never_violated.is_empty()).then_some(FailureKind::Unmet);
        self.first_failure.as_ref().map(|it| it.kind).max(of_sweep)
    }

    fn add(&mut self, seed: u64, brief: Brief) {
        self.seeds += 1;
        for check in brief.violated {
            let first = Violations {
                violated_seeds: 0,
                first_seed: seed,
            };
            self.violated.entry(check).or_insert(first).violated_seeds += 1;
        }
        match self.seeds {
            1 => self.warnings = brief.warnings,
            _ => self.warnings.retain(|it| brief.warnings.contains(it)),
        }
        let Some(failure) = brief.failure else {
            return;
        };
        self.passed = false;
        match failure.kind {
            FailureKind::Unknown => self.unknown_seeds += 1,
            FailureKind::Unmet => self.failed_seeds += 1,
            FailureKind::Broken => self.broken_seeds += 1,
        }
        if Some(failure.kind) > self.worst() {
            self.first_failure = Some(failure);
        }
    }

    fn judge_sometimes(&mut self, scenario: &Scenario) {
        for check in never_violated(&scenario.expect, |it| self.violated.contains_key(it)) {
            self.passed = false;
            self.never_violated.push(Note {
                at: scenario.locate("expect.sometimes").to_string(),
                message: format!("`{check}` should sometimes be violated, but no seed did that"),
            });
        }
    }
}

/// Scenarios, and the seeds to run each on.
pub(crate) struct Suite<'a> {
    /// The scenarios.
    pub scenarios: &'a [Scenario],
    /// The seeds; by default each scenario's own. `sometimes` is judged only if they are several.
    pub seeds: Option<Seeds>,
}

impl Suite<'_> {
    /// Runs everything, and gives one case for each scenario.
    pub fn run(&self, sweep: &mut Sweep) -> Result<Vec<Case>, Error> {
        let mut cases: Vec<_> = self.scenarios.iter().map(Case::new).collect();
        sweep.run(self, |job, brief| {
            let (index, seed) = self.job(job);
            cases[index].add(seed, brief);
        })?;
        for (case, scenario) in cases.iter_mut().zip(self.scenarios) {
            case.warnings.splice(0..0, Note::of_scenario(scenario));
            if self.seeds_each() > 1 {
                case.judge_sometimes(scenario);
            }
        }
        Ok(cases)
    }

    fn seeds_each(&self) -> u64 {
        self.seeds.map_or(1, Seeds::count)
    }

    /// A job's scenario and seed.
    fn job(&self, job: u64) -> (usize, u64) {
        let index = (job / self.seeds_each()) as usize;
        let first = self.seeds.map_or(self.scenarios[index].seed, |it| it.first);
        (index, first + job % self.seeds_each())
    }
}

impl Jobs for Suite<'_> {
    type Output = Brief;

    fn count(&self) -> u64 {
        self.scenarios.len() as u64 * self.seeds_each()
    }

    fn run(&self, job: u64) -> Result<Brief, Error> {
        let (index, seed) = self.job(job);
        let scenario = &self.scenarios[index];
        Ok(match run::run(scenario, seed) {
            Ok(run) => Brief::of(scenario, &run),
            Err(error) if error.is_fatal() && self.seeds_each() > 1 => return Err(error),
            Err(error) => Brief::broken(scenario, seed, &error),
        })
    }

    fn describe(&self, job: u64) -> String {
        let (index, seed) = self.job(job);
        self.scenarios[index].command("run", seed)
    }
}
