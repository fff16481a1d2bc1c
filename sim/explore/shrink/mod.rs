//! From one failing seed to a short file of plain steps that fails on every seed.
//!
//! The run is written out as steps that repeat it exactly, each with its time and its draws pinned.
//! Steps are then taken out, put in sequence and simplified, and at last the pins are pulled. A
//! change is kept only if a real run still fails in the same way.

mod file;
mod judge;
mod pins;
mod remove;
mod simplify;
mod tidy;
mod transcript;

use super::cause::Family;
use crate::run::{self, Failure, Options, Run};
use crate::scenario::{Error, Scenario};
use judge::Judge;
use transcript::{Focus, transcribe};

/// The failure to keep.
pub type Goal = Failure;

/// A failure at its smallest.
#[derive(Clone, Debug)]
pub struct Shrunk {
    /// Plain steps, with no workload and no chaos.
    pub scenario: Scenario,
    /// What they still do wrong.
    pub goal: Goal,
    /// A run of them.
    pub run: Run,
    /// How many operations and faults the run had before.
    pub before: (usize, usize),
    /// The command that replays that run.
    pub source: String,
    /// Whether the search ran out of its budget, so that more steps could perhaps go.
    pub cut_short: bool,
}

impl Shrunk {
    /// The families of the faults that the failure needs.
    pub fn families(&self) -> Vec<Family> {
        let steps = self.scenario.all_steps();
        let mut families: Vec<_> = steps.filter_map(|s| Family::of(s.action.name())).collect();
        families.sort();
        families.dedup();
        families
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
/// If the seed does not fail that way.
pub fn shrink(scenario: &Scenario, seed: u64, goal: Option<Goal>) -> Result<Shrunk, Error> {
    let original = run_with_journal(scenario, seed)?;
    let goal = Failure::pick(scenario, &original, goal)?;
    let judge = goal.and_then(|goal| Judge::new(goal, &original));
    let mut judge = judge.ok_or_else(|| nothing_to_shrink(scenario, &original))?;
    let reproduced = Focus::ALL.into_iter().find_map(|focus| {
        let steps = transcribe(scenario, &original, judge.goal(), focus)?;
        judge.calibrate(&steps).map(|run| (steps, run))
    });
    let (steps, run) = reproduced.ok_or_else(|| {
        Error::new(format!(
            "seed {seed} does not fail when it is written as steps"
        ))
        .with_help("it hangs on the order of two events in one nanosecond: shrink another seed")
    })?;
    let mut shrinker = Shrinker {
        scenario: steps,
        run,
        judge,
    };
    shrinker.remove_steps();
    shrinker.put_in_sequence();
    while shrinker.simplify_steps() | shrinker.remove_steps() {}
    let cut_short = shrinker.judge.is_spent();
    shrinker.judge.grant_more();
    shrinker.tidy();
    shrinker.pull_pins();
    let history = &original.history;
    let mut shrunk = Shrunk {
        goal: shrinker.judge.goal().clone(),
        scenario: shrinker.scenario,
        run: shrinker.run,
        before: (history.ops().len(), history.faults.len()),
        source: scenario.command("run", seed),
        cut_short,
    };
    shrunk.describe()?;
    Ok(shrunk)
}

fn run_with_journal(scenario: &Scenario, seed: u64) -> Result<Run, Error> {
    let options = Options {
        journal: true,
        ..Options::default()
    };
    run::run_with(scenario, seed, options)
}

fn nothing_to_shrink(scenario: &Scenario, run: &Run) -> Error {
    let (how, help) = match run.violations().first() {
        None => (
            "violates no check",
            "`ringsim explore` finds seeds that do".to_owned(),
        ),
        Some(check) => (
            "fails only as its steps expect",
            format!("ask for --check {check}"),
        ),
    };
    let (name, seed) = (scenario.name(), run.seed);
    Error::new(format!(
        "there is nothing to shrink: seed {seed} of {name} {how}"
    ))
    .with_help(help)
}

/// The smallest scenario so far, and its run.
struct Shrinker {
    scenario: Scenario,
    run: Run,
    judge: Judge,
}

impl Shrinker {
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
