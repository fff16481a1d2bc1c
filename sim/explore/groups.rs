//! What an exploration found: groups of seeds, each with a shrunk example.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use serde::Serialize;

use super::cause::witness;
use super::search::{Runner, Signature, Trouble};
use super::shrink::SHORT;
use super::{Family, shrink};
use crate::check::Verdict;
use crate::run::{Failure, Judgement, Status, never_violated};
use crate::scenario::{Scenario, ScopedCheck};
use crate::sweep::catch_panic;

/// Seeds that go wrong in one way.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// A check's name, a step's place such as `steps.4`, `panic`, `error` or `never-quiet`.
    pub check: String,
    /// What goes wrong, in a few words.
    pub cause: String,
    /// The kinds of fault that the shrunk example needs, or else the likeliest.
    pub faults: Vec<Family>,
    /// How many seeds there are.
    pub count: u64,
    /// Their share of those that were run.
    pub rate: f64,
    /// The lowest of them.
    pub first_seed: u64,
    /// What goes wrong in that seed, in full.
    pub witness: String,
    /// The end of what users' own code printed in that seed, line by line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    /// The command that replays it.
    pub replay: String,
    /// The file that holds the shrunk example, once it is written.
    pub shrunk: Option<String>,
    /// The shrunk example.
    #[serde(flatten)]
    pub example: Option<Example>,
    /// Why the example has many steps, or why there is none although shrinking was tried.
    pub why_not_shorter: Option<String>,
    /// Whether this misses an expectation.
    #[serde(skip)]
    pub status: Status,
    #[serde(skip)]
    trouble: Trouble,
    /// The lowest few of the seeds.
    #[serde(skip)]
    seeds: Vec<u64>,
}

/// A shrunk scenario.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    /// How many steps it has.
    #[serde(rename = "shrunk_steps")]
    pub steps: usize,
    /// Its file's text.
    #[serde(rename = "shrunk_toml")]
    pub text: String,
    /// Its size, in words.
    #[serde(skip)]
    pub size: String,
}

impl Group {
    pub(super) fn new(
        scenario: &Scenario,
        run: Runner,
        signature: Signature,
        count: u64,
        seeds: Vec<u64>,
    ) -> Group {
        let seed = seeds[0];
        let judged = |check: &ScopedCheck, verdict| {
            let judgement = Judgement::of(&scenario.expect, check, verdict);
            (check.to_string(), judgement.status())
        };
        let (check, status) = match &signature.trouble {
            Trouble::Panic => ("panic".into(), Status::Failed),
            Trouble::Error => ("error".into(), Status::Failed),
            Trouble::Warning => ("warning".into(), Status::Passed),
            Trouble::NeverQuiet => ("never-quiet".into(), Status::Passed),
            Trouble::Failed(Failure::Step(place)) => (place.clone(), Status::Failed),
            Trouble::Failed(Failure::Check(check)) => judged(check, Some(Verdict::Violated)),
            Trouble::Held(check) => judged(check, Some(Verdict::Holds)),
            Trouble::Unknown(check) => judged(check, Some(Verdict::Unknown)),
            Trouble::Idle(check) => judged(check, None),
        };
        let (witness, replay, output) = replay(scenario, run, &signature.trouble, seed);
        Group {
            check,
            cause: signature.symptom,
            faults: signature.faults,
            count,
            rate: 0.0,
            first_seed: seed,
            witness,
            output,
            replay,
            shrunk: None,
            example: None,
            why_not_shorter: None,
            seeds,
            status,
            trouble: signature.trouble,
        }
    }

    /// Shrinks one seed after another until one gives a short example, and keeps the shortest.
    fn shrink(&mut self, scenario: &Scenario, stop: &AtomicBool) {
        let Trouble::Failed(goal) = self.trouble.clone() else {
            return;
        };
        for seed in self.seeds.clone() {
            // The steps that set up users' own code stay, whatever the seed.
            let is_done = self.example.is_some() && scenario.has_own_clients();
            if is_done || self.example_steps() <= SHORT || stop.load(Ordering::Relaxed) {
                return;
            }
            let work = || shrink(scenario, seed, Some(goal.clone()));
            let why = match catch_panic(work, || scenario.command("shrink", seed)) {
                Ok(shrunk) if shrunk.is_readable() => {
                    let steps = shrunk.scenario.steps.len();
                    if steps < self.example_steps() {
                        let text = shrunk.to_text("");
                        let size = shrunk.size();
                        self.example = Some(Example { steps, text, size });
                        (self.faults, self.why_not_shorter) =
                            (shrunk.families(), shrunk.why_not_shorter());
                    }
                    continue;
                }
                Ok(shrunk) => shrunk.why_not_shorter(),
                Err(error) => Some(error.message().to_owned()),
            };
            if self.example.is_none() {
                self.why_not_shorter = self.why_not_shorter.take().or(why);
            }
        }
    }

    /// How many steps the example has; `usize::MAX` without one.
    pub(crate) fn example_steps(&self) -> usize {
        self.example.as_ref().map_or(usize::MAX, |it| it.steps)
    }

    fn violates(&self, check: &ScopedCheck) -> bool {
        self.trouble == Trouble::Failed(Failure::Check(check.clone()))
    }
}

/// What one seed does wrong, the command that shows it, and what its clients printed.
fn replay(
    scenario: &Scenario,
    run: Runner,
    trouble: &Trouble,
    seed: u64,
) -> (String, String, Vec<String>) {
    let command = scenario.command("run", seed);
    let run = match catch_panic(|| run(scenario, seed), || command.clone()) {
        Ok(run) => run,
        Err(error) => return (error.message().to_owned(), command, Vec::new()),
    };
    let text = match trouble {
        Trouble::Failed(Failure::Check(check)) | Trouble::Unknown(check) => {
            witness(&run, check).map(|witness| witness.text.clone())
        }
        Trouble::Failed(missed @ Failure::Step(place)) => {
            (missed.describe(&run)).map(|how| format!("{}: {how}", scenario.locate(place)))
        }
        _ => None,
    };
    let replay = scenario.replay_command(seed, run.history.fingerprint());
    (text.unwrap_or_default(), replay, run.own.shown_output())
}

/// The result of a [`Search`](super::Search).
#[derive(Clone, Debug, Serialize)]
pub struct Exploration {
    /// The scenario's name.
    pub scenario: String,
    /// How many seeds were run.
    pub seeds: u64,
    /// Whether it was stopped before its last seed.
    pub interrupted: bool,
    /// The groups that miss an expectation; with nothing expected, all.
    pub failures: Vec<Group>,
    /// The groups that violate a check which is expected to be violated `sometimes`.
    pub expected: Vec<Group>,
    /// The checks that should be violated sometimes, and never were.
    pub never_violated: Vec<ScopedCheck>,
    /// The checks that must hold, and had nothing to check in any seed.
    pub never_applied: Vec<ScopedCheck>,
    /// What every seed warned of, such as that the program sent no request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Exploration {
    pub(super) fn new(
        scenario: &Scenario,
        seeds: u64,
        interrupted: bool,
        groups: Vec<Group>,
    ) -> Self {
        let sometimes = &scenario.expect.sometimes;
        let is_expected = |group: &Group| sometimes.iter().any(|check| group.violates(check));
        let (expected, failures): (Vec<_>, _) = groups.into_iter().partition(is_expected);
        let was_violated = |check: &ScopedCheck| expected.iter().any(|group| group.violates(check));
        let mut exploration = Exploration {
            scenario: scenario.name().to_owned(),
            seeds,
            interrupted,
            never_violated: never_violated(&scenario.expect, was_violated),
            never_applied: Vec::new(),
            warnings: Vec::new(),
            failures,
            expected,
        };
        exploration.regroup();
        exploration
    }

    /// Whether the seeds that were run did what the scenario expects.
    pub fn status(&self) -> Status {
        let whole = match (self.interrupted, self.never_violated.is_empty()) {
            (true, _) => Status::Unknown,
            (false, true) if self.never_applied.is_empty() => Status::Passed,
            (false, true) => Status::Unknown,
            (false, false) => Status::Failed,
        };
        let of_groups = self.failures.iter().map(|group| group.status);
        of_groups.fold(whole, Status::max)
    }

    /// Every group.
    pub(crate) fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        self.failures.iter_mut().chain(&mut self.expected)
    }

    /// Shrinks a seed of each group until `stop` is set, and calls `progress` after each.
    /// Groups that turn out to need the same faults become one.
    pub(crate) fn shrink(
        &mut self,
        scenario: &Scenario,
        stop: &AtomicBool,
        progress: impl Fn() + Sync,
    ) {
        let groups: Vec<_> = self.groups_mut().collect();
        groups.into_par_iter().with_max_len(1).for_each(|group| {
            group.shrink(scenario, stop);
            progress();
        });
        self.regroup();
    }

    fn regroup(&mut self) {
        for groups in [&mut self.failures, &mut self.expected] {
            let way = |it: &Group| (it.trouble.clone(), it.cause.clone(), it.faults.clone());
            groups.sort_by_cached_key(|group| (way(group), group.first_seed));
            groups.dedup_by(|later, first| {
                if way(later) != way(first) {
                    return false;
                }
                first.count += later.count;
                if first.example_steps() > later.example_steps().max(SHORT) {
                    first.example = later.example.take();
                    first.why_not_shorter = later.why_not_shorter.take();
                }
                true
            });
            groups.sort_by_cached_key(|group| (group.trouble.clone(), group.first_seed));
            for group in groups {
                group.rate = group.count as f64 / self.seeds as f64;
            }
        }
    }
}
