//! Writes a run out as steps that repeat it exactly, whatever the seed.

use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Map, Set};

use super::{Goal, remove, simplify, wait, wait_until};
use crate::explore::cause::witness;
use crate::history::{Kind, OpId};
use crate::run::{Run, Sent, StepCauses};
use crate::scenario::{Action, Expect, Scenario, Step, Time, Until, WorkloadKind};

/// A `repeat` of more steps than this stays whole.
const UNROLLED: u64 = 2000;

/// How many of the workloads' requests to write out. Fewer are quicker, and often enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Focus {
    /// Those of the witness, and the reads that gave them their contexts.
    Witness,
    /// Those too, and all on the witness's key.
    Key,
    /// Those too, and one in so many of the others, which may be needed just to keep vnodes busy.
    OneIn(usize),
    /// None, where the workloads themselves stay.
    Nothing,
}

impl Focus {
    const WHOLE: Focus = Focus::OneIn(1);
    pub const ALL: [Focus; 6] = [
        Focus::Witness,
        Focus::Key,
        Focus::OneIn(64),
        Focus::OneIn(16),
        Focus::OneIn(4),
        Focus::WHOLE,
    ];
}

/// A step of a transcript, and how it went in the run.
struct Entry {
    step: Step,
    ended: Nanos,
    /// The positions of its invocation and completion in the history, if it is a request.
    events: Option<(u32, u32)>,
    /// Whether it is one of the scenario's own steps.
    is_own: bool,
}

impl Entry {
    fn began(&self) -> Nanos {
        self.step.at.unwrap_or_default().nanos()
    }

    /// Whether `later`, which began at the instant at which this ended, came after that.
    fn precedes(&self, later: &Entry) -> bool {
        let in_turn = self.is_own && later.is_own && self.step.background.is_none();
        let events = self.events.zip(later.events);
        in_turn && self.began() < self.ended || events.is_some_and(|(this, later)| this.1 < later.0)
    }
}

/// The steps in order of time, each in the background. A time cannot say which of two events in one
/// instant came first, so a step that began as another ended waits for that one.
fn in_order(mut entries: Vec<Entry>) -> Vec<Step> {
    entries.sort_by_key(Entry::began);
    let name = |number: usize| format!("#{number}");
    let (mut steps, mut ending) = (Vec::new(), Map::<Nanos, Vec<usize>>::default());
    for (number, entry) in entries.iter().enumerate() {
        let tied = ending.get_mut(&entry.began()).into_iter();
        let awaited =
            tied.flat_map(|tied| tied.extract_if(.., |&mut other| entries[other].precedes(entry)));
        steps.extend(awaited.map(|other| wait_until(Until::Background(name(other)))));
        steps.push(Step {
            background: Some(name(number)),
            ..entry.step.clone()
        });
        ending.entry(entry.ended).or_default().push(number);
    }
    steps
}

/// `None` if the failure has no such focus.
pub(super) fn transcribe(
    scenario: &Scenario,
    run: &Run,
    goal: &Goal,
    focus: Focus,
) -> Option<Scenario> {
    let (requests, history) = (Requests::new(scenario, run), &run.history);
    let events = |op: OpId| (history[op].invoked, history[op].completed);
    let own = scenario.steps.iter().zip(&run.steps);
    let own = own
        .filter(|(step, _)| !matches!(step.action, Action::Wait(_)) || step.expect.is_some())
        .map(|(step, report)| {
            let first =
                (step.is_request() && !report.ops.is_empty()).then_some(OpId(report.ops.start));
            Entry {
                step: pinned(step.clone(), report.started, report.cause),
                ended: simplify::end(report),
                events: first.map(events),
                is_own: true,
            }
        });
    let chaos = run.chaos.iter().map(|step| Entry {
        step: step.clone(),
        ended: step.at.unwrap_or_default().nanos(),
        events: None,
        is_own: false,
    });
    let chosen = requests.chosen(goal, focus)?;
    let sent = chosen.into_iter().filter_map(|sent| {
        Some(Entry {
            step: requests.step(sent)?,
            ended: history[sent.op].end,
            events: Some(events(sent.op)),
            is_own: false,
        })
    });
    let mut steps = in_order(own.chain(chaos).chain(sent).collect());
    steps.iter_mut().for_each(|step| keep_only(goal, step));
    // Faults stay in force until the last step.
    let ended = run.history.totals.faults_ended.unwrap_or(0);
    steps.push(pinned(wait(0), ended, Cause(0)));
    remove::mend_contexts(&mut steps);

    let mut transcript = Scenario {
        steps,
        seed: Scenario::default().seed,
        timing: Some(scenario.timing.unwrap_or(run.seed)),
        workloads: Vec::new(),
        chaos: None,
        invariants: Vec::new(),
        recorded: false,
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
    /// The reads that were made for one write alone, in its own turn.
    preludes: Set<OpId>,
}

impl<'a> Requests<'a> {
    fn new(scenario: &Scenario, run: &'a Run) -> Requests<'a> {
        // The workloads' clients are the first that a run names.
        let clients: u32 = scenario.workloads.iter().map(|it| it.clients).sum();
        let sent = run.journal.iter().filter(|it| it.origin.client.0 < clients);
        let (sent, history): (Vec<_>, _) = (sent.collect(), &run.history);
        let (mut reads, mut followers, mut preludes) =
            (Map::default(), Map::default(), Set::default());
        for Sent { op, origin, .. } in &sent {
            let same_turn = followers.swap_remove(&origin.cause);
            let prelude = same_turn.filter(|_| history[*op].kind == Kind::Write);
            preludes.extend(prelude);
            let read = history[*op].context_source().or(prelude);
            reads.extend(read.map(|read| (*op, read)));
            if history[*op].kind == Kind::Read {
                followers.insert(origin.then(1).cause, *op);
            }
        }
        let givers = reads.values().copied().collect();
        Requests {
            run,
            sent,
            reads,
            givers,
            preludes,
        }
    }

    fn chosen(&self, goal: &Goal, focus: Focus) -> Option<Vec<&'a Sent>> {
        match focus {
            Focus::WHOLE => return Some(self.sent.clone()),
            Focus::Nothing => return Some(Vec::new()),
            _ => {}
        }
        let (Goal::Check(check), false) = (goal, self.sent.is_empty()) else {
            return None;
        };
        let witness = witness(self.run, check)?;
        let key = witness.key_id.filter(|_| focus != Focus::Witness);
        let ops = self.sent.iter().map(|sent| sent.op).enumerate();
        let others = ops.filter_map(|(at, op)| {
            let is_sampled = matches!(focus, Focus::OneIn(stride) if at % stride == 0);
            (is_sampled || key.is_some() && self.run.history[op].key() == key).then_some(op)
        });
        let named = witness.operations.iter().map(|it| it.op);
        let chosen: Set<_> = (named.chain(others))
            .flat_map(|op| [op, *self.reads.get(&op).unwrap_or(&op)])
            .collect();
        let sent = self.sent.iter().copied();
        Some(sent.filter(|sent| chosen.contains(&sent.op)).collect())
    }

    fn step(&self, sent: &Sent) -> Option<Step> {
        let (history, id, origin) = (&self.run.history, &sent.op, sent.origin);
        let (op, client) = (&history[*id], history.client_name(origin.client));
        let mut step = Step::sending(&sent.request, client, origin.via, true)?;
        // A register's client sends the last context that it has, whichever reads are left.
        let name = |giver: OpId| match (op.key(), self.preludes.contains(&giver)) {
            (Some(key), false) => format!("{}/{}", op.client.0, key.0),
            _ => format!("{}{}", remove::PRELUDE, giver.0),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explore::shrink::run_with_journal;
    use crate::scenario::Check;

    #[test]
    fn a_whole_transcript_repeats_its_run() {
        let networks = ["", "network.preset = 'lnkd-ssd'"];
        let workloads = [
            "rate = 3\nduration = '40s'\ntimeout = '2s'",
            "kind = 'update'\nrate = 3\nduration = '40s'\nrouting = 'random'",
            "kind = 'set'\noperations = 60\nrouting = 'failover'",
        ];
        for seed in 1..=42 {
            let (network, workload) = (networks[seed % 2], workloads[seed % 3]);
            let text = format!(
                "{network}\ncluster.ring_size = 8\nchaos.every = '1s..5s'\n[[workloads]]\nkeys = 3\n{workload}"
            );
            let scenario: Scenario = text.parse().unwrap();
            let original = run_with_journal(&scenario, seed as u64).unwrap();
            let goal = Goal::Check(Check::Available.into());
            let steps = transcribe(&scenario, &original, &goal, Focus::WHOLE).unwrap();
            let seen = |run: &Run| {
                let history = &run.history;
                let ops = history.ops().iter();
                let ops = ops.map(|op| {
                    format!(
                        "{} to {}: {:?} {}",
                        op.start,
                        op.end,
                        op.outcome,
                        history.describe_values(history.returned(op))
                    )
                });
                let faults = history
                    .faults
                    .iter()
                    .map(|it| format!("{}: {} {}", it.start, it.kind, it.label));
                Vec::from_iter(faults.chain(ops))
            };
            let again = crate::run::run(&steps, 1).unwrap();
            assert_eq!(seen(&again), seen(&original), "seed {seed}");
        }
    }
}
