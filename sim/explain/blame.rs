//! Which faults a failure needs: the seed is run again without each.

use rayon::prelude::*;
use ringsim_store::time::SECOND;
use ringsim_store::{Cause, EventId, Map, Set};

use super::case::Case;
use super::lookout::Lookout;
use super::reason::{Mechanism, Reason};
use super::reruns::reducing_once;
use super::subject::answers;
use super::watch::watched;
use crate::check::{Check, Fate, Involved, Role, Verdict, Witness, fates};
use crate::history::{FaultId, FaultPeriod, Op, OpId};
use crate::run::{Failure, Run};
use crate::scenario::Scenario;
use crate::trace::{Event, What};

/// The most faults that are tried of those that the walk met, and of the others.
pub(super) const TRIED: usize = 12;

/// For some harms, the faults that do them once their own are taken out. In the run itself such a
/// step may have had nothing left to do, and so be no fault there.
type Next = Map<EventId, FaultPeriod>;

/// What running the seed again has shown.
#[derive(Default)]
pub(super) struct Verdicts {
    /// The faults without which the failure is the same.
    pub cleared: Set<FaultId>,
    /// Whether there is any without which it is not.
    pub needs_any: bool,
    /// The fewest faults without which the failure goes, of those that were cleared and those that
    /// then stood in for them.
    pub jointly: Vec<FaultId>,
    pub next: Next,
    /// The harms whose next fault does not do the same, but is in the way further on.
    pub further: Set<EventId>,
    /// The faults that the walk did not meet, and without which the failure is certainly gone.
    pub unmet: Vec<(FaultId, Gone)>,
    /// Whether a job answers the same when each reduce function is called once.
    pub clears_re_reduce: bool,
}

/// The operations that make a failure the one that it is: its first, the write that prevailed over
/// that or that it missed, and a value that came back.
fn parties(check: Option<Check>, ops: &[Involved]) -> [Option<OpId>; 3] {
    let named = |role| Some(ops.iter().find(|it| it.role == role)?.op);
    let revived = named(Role::Returned).filter(|_| check == Some(Check::NoResurrection));
    let other = named(Role::Survivor).or(named(Role::Missed));
    [ops.first().map(|it| it.op), other, revived]
}

/// How far a failure is gone from another run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gone {
    /// The check holds, or the step meets its expectation.
    Wholly,
    /// The offender's twin is as it should be, and another operation violates the check.
    Here,
}

/// What a run without some faults has shown.
#[derive(Default)]
pub(super) struct Retrial {
    /// Whether the failure is the same.
    recurs: bool,
    /// Whether it is certainly gone. With neither, another failure may hide it.
    pub gone: Option<Gone>,
    next: Next,
    /// The faults of the first run that may have stood in for them.
    suspects: Vec<FaultId>,
}

/// A run, and what is asked about it.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub run: &'a Run,
    pub case: &'a Case<'a>,
}

impl Trial<'_> {
    /// Tries the faults that `reasons` name, and the last others before the failure.
    pub fn verdicts(self, reasons: &[Reason]) -> Verdicts {
        let cited = reasons.iter().flat_map(|it| &it.cited);
        let cited = Vec::from_iter(cited.filter_map(|&id| self.case.get(id)));
        let named = Set::from_iter(cited.iter().filter_map(|it| it.fault));
        let tried = Vec::from_iter(named.iter().copied().take(TRIED)).into_par_iter();
        let alone = tried.map(|fault| (fault, self.without(self.scenario, &[fault], &cited)));
        let (mut it, mut doubtful) = (Verdicts::default(), Set::default());
        for (fault, retrial) in alone.collect::<Vec<_>>() {
            it.needs_any |= !retrial.recurs;
            if retrial.recurs {
                it.cleared.insert(fault);
                let unnamed = (retrial.suspects.into_iter()).filter(|it| !named.contains(it));
                doubtful.extend([fault].into_iter().chain(unnamed));
            }
            it.next.extend(retrial.next);
        }
        let faults = (0..self.run.history.faults.len()).rev().map(FaultId::at);
        let is_in_time = |it: &FaultId| self.may_matter(self.run.history.faults[it.index()].start);
        let others = faults.filter(|it| !named.contains(it)).filter(is_in_time);
        let others = Vec::from_iter(others.take(TRIED)).into_par_iter();
        let alone = others.map(|fault| (fault, self.without(self.scenario, &[fault], &[])));
        for (fault, retrial) in alone.collect::<Vec<_>>().into_iter().rev() {
            it.needs_any |= !retrial.recurs;
            it.cleared.extend(retrial.recurs.then_some(fault));
            it.unmet.extend(retrial.gone.map(|it| (fault, it)));
        }
        // If no fault is needed alone, any other may have stood in for those that the walk met.
        if !it.needs_any && !named.is_empty() {
            doubtful.extend(it.cleared.iter().rev());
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
        let unnamed = Vec::from_iter(it.jointly.iter().filter(|it| !named.contains(*it)));
        let is_gone =
            !unnamed.is_empty() && self.without(self.scenario, &it.jointly, &[]).gone.is_some();
        for fault in unnamed.into_iter().filter(|_| is_gone) {
            let fault = &self.run.history.faults[fault.index()];
            let harms = cited.iter().filter(|harm| !it.next.contains_key(&harm.id));
            let mut harms =
                harms.filter(|harm| harm.fault.is_some_and(|own| it.jointly.contains(&own)));
            if let Some(harm) = harms.next().filter(|_| !is_told(&it.next, fault)) {
                it.next.insert(harm.id, fault.clone());
                it.further.insert(harm.id);
            }
        }
        if reasons.iter().any(|it| it.mechanism == Mechanism::ReReduce) {
            let once = reducing_once(self.scenario);
            it.clears_re_reduce = once.is_some_and(|it| self.without(&it, &[], &[]).recurs);
        }
        it
    }

    /// Whether there is a failure, and something that happens `at` that time comes before it shows.
    pub fn may_matter(self, at: u64) -> bool {
        let subject = self.case.subject;
        let shown = subject
            .ops
            .first()
            .filter(|it| matches!(it.role, Role::Read | Role::Failed));
        match subject.failure {
            Some(Failure::Check(ref it)) if it.check.is_own() => true,
            Some(Failure::Check(_)) => shown.is_none_or(|it| at <= self.run.history[it.op].end),
            // The step may be a later one than the subject's request.
            Some(Failure::Step(_)) => true,
            None => false,
        }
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
    pub fn retry(self, scenario: &Scenario, causes: Vec<Cause>, harms: &[&Event]) -> Retrial {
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
            parties: parties(subject.check(), &subject.ops).map(cause_of),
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
            gone: self.gone(&other, &lookout),
            next: next.collect(),
            suspects: suspects.filter_map(as_ours).map(FaultId::at).collect(),
        }
    }

    fn gone(self, other: &Run, lookout: &Lookout) -> Option<Gone> {
        let (subject, history) = (self.case.subject, &other.history);
        let check = match subject.failure.as_ref()? {
            Failure::Check(check) => check,
            step => return step.describe(other).is_none().then_some(Gone::Wholly),
        };
        let found = other.finding(check)?;
        if found.verdict != Verdict::Violated || check.check.is_own() {
            return (found.verdict == Verdict::Holds).then_some(Gone::Wholly);
        }
        let (&twin, _) = (lookout.twins.iter()).find(|it| Some(*it.1) == lookout.parties[0])?;
        let first = found.witness.as_ref()?.operations.first()?.op;
        let is_gone = match subject.ops.first()?.role {
            Role::Lost => {
                let (_, fate) = fates(history).into_iter().find(|it| it.0 == twin)?;
                matches!(fate, Fate::Kept | Fate::Replaced)
            }
            // Any other check's witness is its earliest case.
            Role::Read | Role::Failed if check.check != Check::Linearizable => {
                history[first].completed > history[twin].completed
            }
            _ => false,
        };
        is_gone.then_some(Gone::Here)
    }

    fn recurs(self, other: &Run, lookout: &Lookout) -> Option<bool> {
        let check = match &self.case.subject.failure {
            Some(Failure::Check(check)) if check.check.is_own() => {
                return Some(other.violates(check.clone()));
            }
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
        // A counter that ends wrong is known by its lost increment, which its witness does not name.
        let is_named = ours.operations.first().map(|it| it.op) == self.case.subject.offender();
        let parties = parties(Some(check.check), &theirs.operations);
        let parties = parties.map(|op| lookout.twins.get(&op?).copied());
        let has_parties = match is_named {
            true => parties == lookout.parties,
            false => self.gone(other, lookout).is_none(),
        };
        // What else must be alike: the offender's error or, with no offender, all that is said.
        let error = |run: &Run, it: &Witness| match it.operations.first() {
            Some(first) => run.history.error(&run.history[first.op]).map(str::to_owned),
            None => Some(it.text.clone()),
        };
        let is_alike = (&ours.key, &ours.scan) == (&theirs.key, &theirs.scan);
        let is_same = has_parties && is_alike;
        Some(is_same && error(self.run, ours) == error(other, theirs))
    }
}
