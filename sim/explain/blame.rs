//! Whether a failure needs the faults that the walk met: the seed is run again without each.

use rayon::prelude::*;
use ringsim_store::protocol::trace::Note;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Cause, EventId, Map, Set};

use super::case::Case;
use super::reason::{Mark, Mechanism, Reason};
use super::record::{node_of, stored};
use super::reruns::reducing_once;
use super::subject::answers;
use super::watch::watched;
use crate::check::{Check, Role, Verdict, Witness};
use crate::history::{FaultId, FaultPeriod, Op, OpId};
use crate::run::{Failure, Run};
use crate::scenario::{Action, Scenario};
use crate::trace::{Event, What};

/// The most faults that are tried. Any further ones stay blamed for what they did.
const TRIED: usize = 12;

/// For some harms, the faults that do them once their own are taken out. In the run itself such a
/// step may have had nothing left to do, and so be no fault there.
type Next = Map<EventId, FaultPeriod>;

/// What running the seed again has shown.
#[derive(Default)]
pub(super) struct Verdicts {
    /// The faults without which the failure is the same.
    pub cleared: Set<FaultId>,
    /// The fewest faults without which the failure goes, of those that were cleared and those that
    /// then stood in for them.
    pub jointly: Vec<FaultId>,
    pub next: Next,
    /// Whether a job answers the same when each reduce function is called once.
    pub clears_re_reduce: bool,
}

/// What the fault of `event` did in it.
pub(super) fn mark(event: &Event) -> Mark {
    let here = node_of(event);
    let (harm, node, to) = match &event.what {
        What::Held(from, _) | What::Lost(from, ..) => ("stopped", *from, Some(here)),
        What::Doubled(from, _) => ("delayed", *from, Some(here)),
        What::Sent(to, _) => ("delayed", here, Some(*to)),
        What::Noticed(to) | What::Noted(Note::PassedOver(to)) => ("avoided", here, Some(*to)),
        What::Noted(Note::Stored(_)) => ("erased", here, None),
        What::Slowed(..) | What::Noted(Note::Refused(..)) => ("disk", here, None),
        What::Noted(Note::Stamped(_)) => ("clock", here, None),
        _ => ("down", here, None),
    };
    let message = match event.what {
        What::Held(_, kind) | What::Lost(_, kind, _) | What::Doubled(_, kind) => Some(kind),
        _ => event.sends(),
    };
    Mark {
        harm,
        node,
        to,
        message,
    }
}

/// The operations that make a violation the one that it is: its first, the write that prevailed
/// over that, and a value that came back.
fn parties(failure: Option<&Failure>, run: &Run) -> [Option<OpId>; 3] {
    let Some(Failure::Check(check)) = failure else {
        return [None; 3];
    };
    let witness = run.finding(check).and_then(|it| it.witness.as_ref());
    let named = |role| witness?.op(role);
    let first = witness.and_then(|it| it.operations.first());
    let revived = named(Role::Returned).filter(|_| check.check == Check::NoResurrection);
    [first.map(|it| it.op), named(Role::Survivor), revived]
}

/// Watches a run for the harms of another. Operations are matched by the keys of their draws.
#[derive(Default)]
struct Lookout {
    harms: Vec<(Event, Option<Cause>)>,
    /// The subject's offender, and the [`parties`] to its violation.
    offender: Option<Cause>,
    parties: [Option<Cause>; 3],
    /// When the failure showed, unless that was at the end. Later harms are not in its way.
    until: Option<Nanos>,
    twins: Map<OpId, Cause>,
    next: Map<EventId, FaultId>,
    /// The faults that do anything to the operations that met the harms.
    met: Set<FaultId>,
}

/// What a run without some faults has shown.
#[derive(Default)]
struct Retrial {
    /// Whether the failure is the same.
    recurs: bool,
    next: Next,
    /// The faults of the first run that may have stood in for them.
    suspects: Vec<FaultId>,
}

impl Lookout {
    fn see(&mut self, event: &Event) {
        if let (&What::Requested(_, cause), Some(op)) = (&event.what, event.op)
            && (self.offender == Some(cause)
                || self.parties.contains(&Some(cause))
                || self.harms.iter().any(|it| it.1 == Some(cause)))
        {
            self.twins.insert(op, cause);
        }
        let is_in_time = self.until.is_none_or(|it| event.at <= it);
        let Some(fault) = event.fault.filter(|_| is_in_time) else {
            return;
        };
        let cause = event.op.and_then(|op| self.twins.get(&op).copied());
        self.met.extend(cause.map(|_| fault));
        for (harm, own) in &self.harms {
            let is_then = match (stored(harm), stored(event)) {
                (Some(ours), Some(theirs)) => ours.1.before == theirs.1.before,
                _ if own.is_some() => cause == *own,
                _ => event.op.is_none() && event.at.abs_diff(harm.at) < SECOND,
            };
            let [ours, theirs] = [harm, event].map(mark);
            // A message survives a delay, but not the want of a way.
            let is_as_bad =
                ours.harm == theirs.harm || ours.to.is_some() && theirs.harm != "delayed";
            let is_there = (ours.node, ours.to) == (theirs.node, theirs.to);
            let kinds = ours.message.zip(theirs.message);
            if is_then && is_there && is_as_bad && kinds.is_none_or(|it| it.0 == it.1) {
                self.next.entry(harm.id).or_insert(fault);
            }
        }
    }
}

/// A run, and what is asked about it.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub run: &'a Run,
    pub case: &'a Case<'a>,
}

impl Trial<'_> {
    /// Tries the faults that `reasons` name.
    pub fn verdicts(self, reasons: &[Reason]) -> Verdicts {
        let cited = reasons.iter().flat_map(|it| &it.cited);
        let cited = Vec::from_iter(cited.filter_map(|&id| self.case.get(id)));
        let named = Set::from_iter(cited.iter().filter_map(|it| it.fault));
        let tried = Vec::from_iter(named.iter().copied().take(TRIED)).into_par_iter();
        let alone = tried.map(|fault| (fault, self.without(self.scenario, &[fault], &cited)));
        let (mut it, mut doubtful) = (Verdicts::default(), Set::default());
        for (fault, retrial) in alone.collect::<Vec<_>>() {
            if retrial.recurs {
                it.cleared.insert(fault);
                let unnamed = (retrial.suspects.into_iter()).filter(|it| !named.contains(it));
                doubtful.extend([fault].into_iter().chain(unnamed));
            }
            it.next.extend(retrial.next);
        }
        doubtful.truncate(TRIED);
        // If the failure goes with all of the doubtful ones, the fewest that it takes are blamed.
        let goes = |all: &Vec<FaultId>| match all[..] {
            [] => false,
            [only] if named.contains(&only) => false,
            _ => !self.without(self.scenario, all, &[]).recurs,
        };
        let doubtful = Some(Vec::from_iter(doubtful));
        it.jointly = doubtful.filter(goes).unwrap_or_default();
        for fault in it.jointly.clone() {
            let rest = it.jointly.iter().copied().filter(|it| *it != fault);
            match Some(rest.collect()).filter(goes) {
                Some(rest) => it.jointly = rest,
                None => _ = it.cleared.swap_remove(&fault),
            }
        }
        // One that was in the way only further on is named with the first harm that came before it.
        let is_told = |next: &Next, fault: &FaultPeriod| next.values().any(|it| it == fault);
        for fault in it.jointly.iter().filter(|it| !named.contains(*it)) {
            let fault = &self.run.history.faults[fault.index()];
            let harms = cited.iter().filter(|harm| !it.next.contains_key(&harm.id));
            let mut harms =
                harms.filter(|harm| harm.fault.is_some_and(|own| it.jointly.contains(&own)));
            if let Some(harm) = harms.next().filter(|_| !is_told(&it.next, fault)) {
                it.next.insert(harm.id, fault.clone());
            }
        }
        if reasons.iter().any(|it| it.mechanism == Mechanism::ReReduce) {
            let once = reducing_once(self.scenario);
            it.clears_re_reduce = once.is_some_and(|it| self.without(&it, &[], &[]).recurs);
        }
        it
    }

    /// A sentence for each change of properties, after the first request, that the failure needs.
    pub fn changes_of_properties(self) -> Vec<String> {
        let steps = (1..).zip(self.scenario.steps.iter().zip(&self.run.steps));
        let changes = steps.filter_map(|(number, (step, report))| match &step.action {
            Action::Props { props, .. } if report.ops.start > 0 => Some((number, props, report)),
            _ => None,
        });
        let changes = changes
            .filter(|_| self.case.subject.failure.is_some())
            .take(TRIED);
        let needed = changes.filter(|it| !self.retry(self.scenario, vec![it.2.cause], &[]).recurs);
        let sentence = |(number, props, _)| {
            let props = serde_json::to_string(props).unwrap_or_default();
            format!(
                " Step {number} had changed properties to {props}; without it this seed does not fail so."
            )
        };
        needed.map(sentence).collect()
    }

    /// Whether the failure is the same without `faults`, and which others then do the harms of the first.
    fn without(self, scenario: &Scenario, faults: &[FaultId], cited: &[&Event]) -> Retrial {
        let harms = cited
            .iter()
            .filter(|it| it.fault.as_ref() == faults.first());
        let causes = faults
            .iter()
            .map(|it| self.run.history.faults[it.index()].cause);
        self.retry(scenario, causes.collect(), &Vec::from_iter(harms.copied()))
    }

    /// Runs the seed without the steps whose draws have these `causes`, and looks out for `harms`.
    fn retry(self, scenario: &Scenario, causes: Vec<Cause>, harms: &[&Event]) -> Retrial {
        let cause_of = |op: Option<OpId>| match self.case.of(op?).next()?.what {
            What::Requested(_, cause) => Some(cause),
            _ => None,
        };
        let subject = self.case.subject;
        let answer = (subject.ops.first()).filter(|it| it.role == Role::Read);
        let lookout = Lookout {
            harms: harms
                .iter()
                .map(|&it| (it.clone(), cause_of(it.op)))
                .collect(),
            offender: cause_of(subject.offender()),
            parties: parties(subject.failure.as_ref(), self.run).map(cause_of),
            until: answer.map(|it| self.run.history[it.op].end),
            ..Lookout::default()
        };
        let (ours, seed) = (&self.run.history.faults, (scenario, self.run.seed));
        // A fault that later steps cannot do without is needed.
        let Ok((other, lookout)) = watched(seed, causes, lookout, Lookout::see) else {
            return Default::default();
        };
        let period = |fault: &FaultId| &other.history.faults[fault.index()];
        let as_ours = |fault| ours.iter().position(|it| it.cause == period(fault).cause);
        let suspects = lookout.next.values().chain(&lookout.met);
        let next = (lookout.next.iter()).map(|(&harm, fault)| {
            let fault = as_ours(fault).map_or(period(fault), |at| &ours[at]);
            (harm, fault.clone())
        });
        // So is one whose harm is then done by a step that it had left nothing to do.
        let is_repeated = lookout.next.values().any(|it| as_ours(it).is_none());
        Retrial {
            recurs: !is_repeated && self.recurs(&other, &lookout) == Some(true),
            next: next.collect(),
            suspects: suspects.filter_map(as_ours).map(FaultId::at).collect(),
        }
    }

    fn recurs(self, other: &Run, lookout: &Lookout) -> Option<bool> {
        let check = match &self.case.subject.failure {
            Some(Failure::Check(check)) => check,
            Some(step) => return Some(step.describe(self.run) == step.describe(other)),
            None => {
                let timed = |op: &Op| (op.outcome, (op.end - op.start) / SECOND);
                let [ours, theirs] = [self.run, other].map(|it| it.history.ops().iter().map(timed));
                return Some(ours.eq(theirs) && answers(self.run).eq(answers(other)));
            }
        };
        let ours = self.run.finding(check)?.witness.as_ref()?;
        let found = other
            .finding(check)
            .filter(|it| it.verdict == Verdict::Violated)?;
        let theirs = found.witness.as_ref()?;
        let parties = parties(self.case.subject.failure.as_ref(), other);
        let parties = parties.map(|op| lookout.twins.get(&op?).copied());
        // What else must be alike: the offender's error or, with no offender, all that is said.
        let error = |run: &Run, it: &Witness| match it.operations.first() {
            Some(first) => run.history.error(&run.history[first.op]).map(str::to_owned),
            None => Some(it.text.clone()),
        };
        let is_alike = (&ours.key, &ours.scan) == (&theirs.key, &theirs.scan);
        let is_same = parties == lookout.parties && is_alike;
        Some(is_same && error(self.run, ours) == error(other, theirs))
    }
}
