//! From one failing seed to a short file of plain steps that fails on every seed.
//!
//! The run is written out as steps that repeat it exactly, each with its time and its draws pinned.
//! Steps are then taken out, put in sequence and simplified, and at last the pins are pulled. A
//! change is kept only if a real run still fails in the same way.

mod file;
mod judge;
mod own;
mod pins;
mod remove;
mod simplify;
mod tidy;
mod transcript;

use itertools::Itertools;
use ringsim_store::time::Nanos;

use super::cause::Family;
use crate::run::{self, Failure, Options, Run};
use crate::scenario::{Action, Check, Error, Scenario, Step, Time, Until, Wait};
use crate::words::{counted, listed};
use judge::{Admits, Judge};
pub(crate) use own::needed_turns;
use transcript::{Focus, transcribe};

/// The most steps that a shrunk failure has without a reason being given.
pub(crate) const SHORT: usize = 15;
/// The most steps that are still worth printing.
const READABLE: usize = 60;

/// The failure to keep.
pub type Goal = Failure;

/// A failure at its smallest.
#[derive(Clone, Debug)]
pub struct Shrunk {
    /// Plain steps, with no chaos, and no workload unless the failure is of users' own code.
    pub scenario: Scenario,
    /// What they still do wrong.
    pub goal: Goal,
    /// A run of them.
    pub run: Run,
    /// How many operations and faults the run had before.
    pub before: (usize, usize),
    /// The command that replays that run, if there is one.
    pub source: String,
    /// Whether the search ran out of its budget, so that more steps could perhaps go.
    pub cut_short: bool,
}

impl Shrunk {
    /// The families of the faults that the failure needs.
    pub(crate) fn families(&self) -> Vec<Family> {
        let steps = self.scenario.all_steps();
        let families = steps.filter_map(|step| Family::of(step.action.name()));
        families.sorted().dedup().collect()
    }

    /// What is left, in words.
    pub(crate) fn size(&self) -> String {
        if !self.scenario.has_own_clients() {
            return counted(self.scenario.steps.len() as u64, "step");
        }
        let parts = own::size(&self.scenario)
            .into_iter()
            .zip(["client", "turn", "fault"]);
        listed(
            parts
                .filter(|it| *it != (0, "turn"))
                .map(|(count, noun)| counted(count, noun)),
        )
    }

    /// Why it has more than a few steps, or may have more than it needs.
    pub fn why_not_shorter(&self) -> Option<String> {
        let steps = self.size();
        if self.cut_short {
            return Some(format!("the search ran out of its budget at {steps}"));
        }
        (self.scenario.steps.len() > SHORT && !self.scenario.has_own_clients()).then(|| {
            format!("without any one of its {steps}, the run no longer fails in the same way")
        })
    }

    /// Whether it is short enough to be of use as an example.
    pub(crate) fn is_readable(&self) -> bool {
        self.scenario.steps.len() <= READABLE
    }
}

/// Shrinks the failure of one seed: `goal`, or by default [`Goal::of`] its run.
///
/// ```
/// use ringsim::explore::{Goal, shrink};
/// use ringsim::scenario::Check;
///
/// let scenario = "[[workloads]]\nkeys = 2\noperations = 100".parse()?;
/// let shrunk = shrink(&scenario, 1, Some(Goal::Check(Check::NoLostUpdates.into())))?;
/// assert!(shrunk.scenario.steps.len() <= 5);
/// # Ok::<(), ringsim::scenario::Error>(())
/// ```
///
/// # Errors
/// If the seed does not fail that way, or its run cannot be written as steps that do.
pub fn shrink(scenario: &Scenario, seed: u64, goal: Option<Goal>) -> Result<Shrunk, Error> {
    let original = run_with_journal(scenario, seed)?;
    let goal = Failure::pick(scenario, &original, goal)?;
    let judge = goal.and_then(|goal| Judge::new(goal, &original));
    let judge = judge.ok_or_else(|| nothing_to_shrink(scenario, &original))?;
    let is_own = own::is_kept(scenario, &judge.goal);
    let transcripts = (Focus::ALL.into_iter().filter(|_| !is_own))
        .filter_map(|focus| transcribe(scenario, &original, &judge.goal, focus));
    let mut best = is_own
        .then(|| own::shrink(scenario, &original, judge.clone()))
        .flatten();
    for mut shrinker in transcripts.filter_map(|steps| Shrinker::new(steps, judge.clone())) {
        shrinker.shorten();
        // A search that ends with many steps may do better from a wider start, if it can afford one.
        let is_last = shrinker.len() <= SHORT || shrinker.judge.is_spent();
        best = best.into_iter().chain([shrinker]).min_by_key(Shrinker::len);
        if is_last {
            break;
        }
    }
    let shrinker = best.ok_or_else(|| {
        Error::new(format!(
            "seed {seed} does not fail in the same way when it is written as steps"
        ))
        .with_help("shrink another seed, or `ringsim explain` this one")
    })?;
    let source = Some(scenario.command("run", seed));
    shrinker.finish(&original, source, pins::THOROUGH)
}

/// Shrinks `steps` that violate `check`, and that each have their `at` and `timing` or follow one
/// another. Every smaller scenario is one that `admits` lets through.
pub(crate) fn shrink_steps(steps: Scenario, check: Check, admits: Admits) -> Option<Shrunk> {
    let original = run::run(&steps, steps.seed).ok()?;
    let judge = Judge::new(Goal::Check(check.into()), &original)?;
    let mut shrinker = Shrinker::new(steps, judge.admitting(admits))?;
    shrinker.shorten();
    shrinker.finish(&original, None, pins::BRIEF).ok()
}

fn run_with_journal(scenario: &Scenario, seed: u64) -> Result<Run, Error> {
    let options = Options {
        journal: true,
        ..Options::default()
    };
    run::run_with(scenario, seed, options)
}

fn nothing_to_shrink(scenario: &Scenario, run: &Run) -> Error {
    let (name, seed) = (scenario.name(), run.seed);
    let opening = format!("there is nothing to shrink: seed {seed} of {name}");
    match run.violations().first() {
        None => Error::new(format!("{opening} violates no check"))
            .with_help("`ringsim explore` finds seeds that do"),
        Some(check) => Error::new(format!("{opening} fails only as its steps expect"))
            .with_help(format!("ask for --check {check}")),
    }
}

fn wait(time: Nanos) -> Step {
    Action::Wait(Wait::For(Time::from_nanos(time).into())).into()
}

fn wait_until(state: Until) -> Step {
    Action::Wait(Wait::Until(state)).into()
}

/// The smallest scenario so far, and its run.
struct Shrinker {
    scenario: Scenario,
    run: Run,
    judge: Judge,
}

impl Shrinker {
    /// `None` if `transcript` does not fail as the judge wants.
    fn new(transcript: Scenario, mut judge: Judge) -> Option<Shrinker> {
        Some(Shrinker {
            run: judge.calibrate(&transcript)?,
            scenario: transcript,
            judge,
        })
    }

    /// Goes on until no step can go, or the budget runs out.
    fn shorten(&mut self) {
        self.remove_steps();
        self.put_in_sequence();
        while self.simplify_steps() | self.remove_steps() {}
        if self.len() > SHORT {
            self.fold_waits();
            self.remove_steps();
        }
    }

    /// Tidies up, and pulls the pins without which so many `seeds` still fail.
    fn finish(mut self, from: &Run, source: Option<String>, seeds: u64) -> Result<Shrunk, Error> {
        let cut_short = self.judge.is_spent();
        self.judge.grant_more();
        if own::is_kept(&self.scenario, &self.judge.goal) {
            self.tidy_own();
        } else {
            self.tidy();
            if self.len() <= READABLE {
                self.pull_pins(seeds);
            }
        }
        let mut shrunk = Shrunk {
            goal: self.judge.goal,
            scenario: self.scenario,
            run: self.run,
            before: (from.history.ops().len(), from.history.faults.len()),
            source: source.unwrap_or_default(),
            cut_short,
        };
        shrunk.describe()?;
        Ok(shrunk)
    }

    /// Makes a change, and keeps it if the failure remains.
    fn attempt(&mut self, change: impl FnOnce(&mut Scenario)) -> bool {
        if self.judge.is_spent() {
            return false;
        }
        let mut candidate = self.scenario.clone();
        change(&mut candidate);
        remove::mend_contexts(&mut candidate.steps);
        if candidate == self.scenario {
            return false;
        }
        let Some(run) = self.judge.accepts(&candidate) else {
            return false;
        };
        (self.scenario, self.run) = (candidate, run);
        true
    }

    fn len(&self) -> usize {
        self.scenario.steps.len()
    }
}
