//! Decides whether a smaller scenario still fails in the same way, and for a reason.

use std::rc::Rc;

use ringsim_store::{Map, time::SECOND};

use super::{Goal, own, pins, remove, wait};
use crate::explore::cause::{Family, symptom, without_numbers, witness};
use crate::run::{Run, run};
use crate::scenario::{Action, Blob, Scenario};

/// The work that one stage may do. A unit is very roughly a microsecond, but is counted from what
/// the runs did, so that the result is the same on every machine.
const BUDGET: u64 = 3_000_000;
/// A large run may be repeated this often on top of that.
const REPEATS: u64 = 20;
/// What a run that ends in an error is taken to have cost.
const ERROR_COST: u64 = 5_000;
/// What it costs to start a script client, and a process. The second is far too little, so that a
/// program's failure gets some dozens of runs.
const SCRIPT_COST: u64 = 200;
const PROCESS_COST: u64 = 10_000;
/// The seeds on which a step gets a chance to meet its expectation.
const CONTROL_SEEDS: u64 = 8;

/// A condition of the caller's on a failing run.
pub(crate) type Admits = Rc<dyn Fn(&Run) -> bool>;

#[derive(Clone)]
pub(super) struct Judge {
    pub goal: Goal,
    /// A check's symptom, or a step's message.
    way: String,
    left: u64,
    /// Whether deletes and additions to a set have a read behind them, which they must then keep.
    is_careful: bool,
    /// Whether the failure goes away without `cluster.bugs`, as it then must go on doing.
    needs_bugs: bool,
    /// Whether the missed expectation can be met. It must then stay so: a read of a key that
    /// nobody wrote misses it too.
    can_be_met: bool,
    /// Whether the numbers in a step's message may change.
    is_loose: bool,
    /// The expected values that some put writes.
    written: Vec<Blob>,
    admits: Option<Admits>,
    /// Whether users' own code passes with no fault and no race, as it then must go on doing.
    passes_when_calm: bool,
}

impl Judge {
    /// `None` if `run` does not fail that way.
    pub fn new(goal: Goal, run: &Run) -> Option<Judge> {
        Some(Judge {
            way: way_of(&goal, run)?,
            goal,
            left: BUDGET + REPEATS * cost(run),
            is_careful: false,
            needs_bugs: false,
            can_be_met: false,
            is_loose: false,
            written: Vec::new(),
            admits: None,
            passes_when_calm: false,
        })
    }

    pub fn admitting(self, admits: Admits) -> Judge {
        let admits = Some(admits);
        Judge { admits, ..self }
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }

    /// Gives the next stage a budget of its own.
    pub fn grant_more(&mut self) {
        self.left = BUDGET;
    }

    /// Learns from the first transcript that fails what the later ones must keep.
    pub fn calibrate(&mut self, transcript: &Scenario) -> Option<Run> {
        let run = self.fails(transcript, transcript.seed)?;
        self.is_careful = is_careful(transcript, &run);
        self.needs_bugs =
            !transcript.cluster.bugs.is_empty() && !self.fails_without_bugs(transcript);
        let is_own = transcript.has_own_clients() || !transcript.invariants.is_empty();
        self.passes_when_calm = is_own && self.is_calm_enough(transcript);
        if let Some(expect) = transcript.all_steps().find_map(|step| step.expect.as_ref()) {
            self.can_be_met = self.is_ever_met(transcript);
            self.is_loose = self.can_be_met || expect.within.is_some();
            let choices = expect.any_of.iter().chain([expect]);
            let wanted = choices.flat_map(|it| it.values.iter().flatten().chain(&it.contains));
            let wanted = wanted.filter_map(|value| value.bytes());
            self.written = wanted.filter(|value| writes(transcript, value)).collect();
        }
        Some(run)
    }

    /// The run of `candidate`, if it is as good a failure as the first.
    pub fn accepts(&mut self, candidate: &Scenario) -> Option<Run> {
        if !self.written.iter().all(|value| writes(candidate, value)) {
            return None;
        }
        candidate.validate().ok()?;
        let run = self.fails(candidate, candidate.seed)?;
        let is_fair = (!self.is_careful || is_careful(candidate, &run))
            && !(self.needs_bugs && self.fails_without_bugs(candidate))
            && (!self.passes_when_calm || self.is_calm_enough(candidate))
            && (!self.can_be_met || self.is_ever_met(candidate));
        is_fair.then_some(run)
    }

    /// The run of one seed, if it fails in the same way.
    pub fn fails(&mut self, candidate: &Scenario, seed: u64) -> Option<Run> {
        let run = self.run(candidate, seed)?;
        let way = way_of(&self.goal, &run)?;
        let is_alike = self.is_loose && without_numbers(&way) == without_numbers(&self.way);
        let is_admitted = || self.admits.as_ref().is_none_or(|admits| admits(&run));
        ((way == self.way || is_alike) && is_admitted()).then_some(run)
    }

    fn is_calm_enough(&mut self, candidate: &Scenario) -> bool {
        let run = self.run(&own::calm(candidate), candidate.seed);
        run.is_some_and(|run| way_of(&self.goal, &run).is_none())
    }

    fn fails_without_bugs(&mut self, candidate: &Scenario) -> bool {
        let mut fixed = candidate.clone();
        fixed.cluster.bugs.clear();
        self.fails(&fixed, fixed.seed).is_some()
    }

    fn run(&mut self, candidate: &Scenario, seed: u64) -> Option<Run> {
        let scripts: u32 = candidate.script_workloads().map(|it| it.clients).sum();
        let processes = candidate
            .program
            .as_ref()
            .map_or(0, |it| it.clients.min(4) + 2);
        let run = run(candidate, seed);
        let spent = match &run {
            Ok(run) => {
                cost(run) + u64::from(scripts) * SCRIPT_COST + u64::from(processes) * PROCESS_COST
            }
            // Such as code that hangs without the client that it waits for.
            Err(error) if error.is_fatal() => BUDGET / if processes > 0 { 2 } else { 20 },
            Err(_) => ERROR_COST,
        };
        self.left = self.left.saturating_sub(spent);
        run.ok()
    }

    /// Whether the expectation is met without the faults, without haste, or with other draws.
    fn is_ever_met(&mut self, candidate: &Scenario) -> bool {
        let (mut calm, mut unpinned) = (candidate.clone(), candidate.clone());
        calm.steps
            .retain(|step| Family::of(step.action.name()).is_none());
        let mut slow = calm.clone();
        slow.steps.iter_mut().for_each(|it| it.background = None);
        let paced = slow.steps.into_iter().flat_map(|it| [wait(SECOND), it]);
        slow.steps = paced.collect();
        pins::pull_all(&mut unpinned);
        let seeds = (1..=CONTROL_SEEDS).map(|seed| (&unpinned, seed));
        let mut controls = [(&calm, 1), (&slow, 1)].into_iter().chain(seeds);
        controls.any(|(control, seed)| self.run(control, seed).is_some_and(|run| run.passed()))
    }
}

fn way_of(goal: &Goal, run: &Run) -> Option<String> {
    let message = goal.describe(run)?;
    Some(match goal {
        Goal::Check(check) => witness(run, check)
            .map_or_else(String::new, |it| symptom(check.check, it, &run.history)),
        Goal::Step(_) => message.to_owned(),
    })
}

fn cost(run: &Run) -> u64 {
    let (steps, operations) = (run.steps.len() as u64, run.history.ops().len() as u64);
    200 + 8 * steps + 2 * operations + run.history.totals.messages / 2
}

fn writes(scenario: &Scenario, value: &Blob) -> bool {
    (scenario.all_steps())
        .any(|step| matches!(&step.action, Action::Put(put) if put.value == *value))
}

/// Whether each step that depends on a read got an answer from it. A client would not go on
/// otherwise, and what followed would be its own fault.
fn is_careful(scenario: &Scenario, run: &Run) -> bool {
    let mut outcomes = Map::default();
    scenario.steps.iter().zip(&run.steps).all(|(step, report)| {
        let context = step.action.context();
        let read = context.and_then(|name| outcomes.get(name).copied());
        let is_sound = match read.filter(|_| remove::needs_its_context(step)) {
            Some("notfound") => matches!(step.action, Action::Put(_)),
            other => other.is_none_or(|outcome| outcome == "ok"),
        };
        outcomes.extend(step.action.save().map(|name| (name, report.answer.outcome)));
        is_sound
    })
}
