//! Writes a run out as steps that repeat it exactly, whatever the seed.

use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Map, Set};

use super::{Goal, remove};
use crate::history::{Data, History, KeyId, Kind, OpId};
use crate::run::{Run, Sent, StepCauses};
use crate::scenario::{Action, Expect, Scenario, Step, Time, Wait, WorkloadKind};

/// A `repeat` of more steps than this stays whole.
const UNROLLED: u64 = 2000;

/// How many of the workloads' requests to write out. Fewer are quicker, and often enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Focus {
    /// Those of the witness, and the reads that gave them their contexts.
    Witness,
    /// Those too, and all on the witness's key.
    Key,
    All,
}

impl Focus {
    pub const ALL: [Focus; 3] = [Focus::Witness, Focus::Key, Focus::All];
}

/// `None` if the failure has no such focus.
pub(super) fn transcribe(
    scenario: &Scenario,
    run: &Run,
    goal: &Goal,
    focus: Focus,
) -> Option<Scenario> {
    let requests = Requests::new(scenario, run);
    let chosen = requests.chosen(goal, focus)?;
    let own = scenario.steps.iter().zip(&run.steps);
    let own =
        own.filter(|(step, _)| !matches!(step.action, Action::Wait(_)) || step.expect.is_some());
    let mut steps: Vec<_> = own
        .map(|(step, report)| pinned(step.clone(), report.started, report.cause))
        .chain(run.chaos.iter().cloned())
        .chain(chosen.into_iter().filter_map(|sent| requests.step(sent)))
        .collect();
    steps.sort_by_key(|step| step.at);
    for (number, step) in steps.iter_mut().enumerate() {
        step.background = Some(format!("#{number}"));
        keep_only(goal, step);
    }
    // Faults stay in force until the last step.
    let end = Action::Wait(Wait::For(Time::default().into()));
    let ended = run.history.totals.faults_ended.unwrap_or(0);
    steps.push(pinned(end.into(), ended, Cause(0)));
    remove::mend_contexts(&mut steps);

    let mut transcript = Scenario {
        steps,
        seed: Scenario::default().seed,
        timing: Some(scenario.timing.unwrap_or(run.seed)),
        workloads: Vec::new(),
        chaos: None,
        expect: Expect::default(),
        ..scenario.clone()
    };
    for workload in &scenario.workloads {
        if workload.kind == WorkloadKind::Counter {
            let bucket = scenario.workload_target(workload).1.to_string();
            transcript.buckets.entry(bucket).or_default().allow_mult = Some(true);
        }
    }
    Some(transcript)
}

fn pinned(mut step: Step, at: Nanos, cause: Cause) -> Step {
    step.at = Some(Time::from_nanos(at));
    step.pin_draws(cause);
    step
}

/// Takes out every expectation but the one that is to be missed.
fn keep_only(goal: &Goal, step: &mut Step) {
    if !matches!(goal, Goal::Step(place) if place == step.place.as_ref()) {
        step.expect = None;
    }
    for (_, nested) in step.action.nested_mut() {
        nested.iter_mut().for_each(|step| keep_only(goal, step));
    }
}

/// The steps that a pinned `repeat` runs, with the draws that they have in it.
pub(super) fn unrolled(step: &Step) -> Option<Vec<Step>> {
    let Action::Repeat { times, steps } = &step.action else {
        return None;
    };
    let cause = Cause(step.timing?);
    let round = |round| {
        let mut causes = StepCauses::new(cause.with(round));
        steps.iter().cloned().map(move |mut step| {
            step.pin_draws(causes.draw(step.action.name()));
            step
        })
    };
    (times.saturating_mul(steps.len() as u64) <= UNROLLED)
        .then(|| (0..*times).flat_map(round).collect())
}

/// The requests of a run's workloads.
struct Requests<'a> {
    run: &'a Run,
    sent: Vec<&'a Sent>,
    /// The read that each write was based on, even one that found nothing and so gave no context.
    reads: Map<OpId, OpId>,
    /// The operations whose replies are needed.
    givers: Set<OpId>,
}

impl<'a> Requests<'a> {
    fn new(scenario: &Scenario, run: &'a Run) -> Requests<'a> {
        // The workloads' clients are the first that a run names.
        let clients: u32 = scenario.workloads.iter().map(|it| it.clients).sum();
        let sent = run.journal.iter().filter(|it| it.origin.client.0 < clients);
        let (sent, history): (Vec<_>, _) = (sent.collect(), &run.history);
        let (mut reads, mut followers) = (Map::default(), Map::default());
        for Sent { op, origin, .. } in &sent {
            let same_turn = followers.swap_remove(&origin.cause);
            let read = history[*op].context_source().or(same_turn);
            reads.extend(read.map(|read| (*op, read)));
            if history[*op].kind == Kind::Read && is_set(history, history[*op].key()) {
                followers.insert(origin.then(1).cause, *op);
            }
        }
        let givers = reads.values().copied().collect();
        Requests {
            run,
            sent,
            reads,
            givers,
        }
    }

    fn chosen(&self, goal: &Goal, focus: Focus) -> Option<Vec<&'a Sent>> {
        if focus == Focus::All {
            return Some(self.sent.clone());
        }
        let (Goal::Check(check), false) = (goal, self.sent.is_empty()) else {
            return None;
        };
        let witness = self.run.finding(check)?.witness.as_ref()?;
        let named = witness.operations.iter().map(|it| it.op);
        let named: Set<_> = named
            .flat_map(|op| [op, *self.reads.get(&op).unwrap_or(&op)])
            .collect();
        let key = witness.key_id.filter(|_| focus == Focus::Key);
        let is_chosen = |sent: &&Sent| {
            named.contains(&sent.op) || key.is_some() && self.run.history[sent.op].key() == key
        };
        Some(self.sent.iter().copied().filter(is_chosen).collect())
    }

    fn step(&self, sent: &Sent) -> Option<Step> {
        let (history, id, origin) = (&self.run.history, &sent.op, sent.origin);
        let (op, client) = (&history[*id], history.client_name(origin.client));
        let mut step = Step::sending(&sent.request, client, origin.via, true)?;
        // A register's client sends the last context that it has, whichever reads are left.
        let name = |giver: OpId| match (op.key(), is_set(history, op.key())) {
            (Some(key), false) => format!("{}/{}", op.client.0, key.0),
            _ => format!("#{}", giver.0),
        };
        let sends = self.reads.get(id).map(|&read| name(read));
        let found = op.kind == Kind::Read && op.is_ok();
        let saves = (found || self.givers.contains(id)).then(|| name(*id));
        step.name_contexts(sends, saves);
        if let (Action::Put(put), Some(element)) = (&mut step.action, history.number(op)) {
            (put.add, put.value) = (Some(element), Default::default());
        }
        step.params.one_page = None;
        step.client_timeout = origin.timeout.map(Time::from_nanos);
        Some(pinned(step, op.start, origin.cause))
    }
}

fn is_set(history: &History, key: Option<KeyId>) -> bool {
    key.is_some_and(|key| history[key].data == Data::Set)
}
