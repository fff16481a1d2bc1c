//! The walk back along a trace.
//!
//! It begins with one question about the subject, such as why a read missed a write. A question
//! picks out the events that answer it, has each told in its own words, and may raise further
//! questions about earlier events. A fault is named only with an event that the world put down to it.

mod clocks;
mod copies;
mod datatypes;
mod ensembles;
mod expiry;
mod failures;
mod jobs;
mod losses;
mod merges;
mod messages;
mod queues;
mod reads;
mod scans;
mod sequel;
mod tombstones;
mod trail;
mod values;
mod write_once;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Deref;

use super::blame::Verdicts;
use super::case::Case;
use super::lookout::mark;
use super::reason::{Harm, Mechanism, Reason, Sequel};
use super::record::Vnode;
use super::subject::KEYS;
use super::words::{Prose, dated, fault_words};
use crate::check::Role;
use crate::history::{FaultId, OpId};
use crate::scenario::Check;
use crate::trace::Event;

/// The most reasons that one question leads to, and the most events that each tells of.
const DEPTH: usize = 4;
const EVENTS: usize = 32;
/// How many of a key's operations are looked at beside the subject's.
const RECENT: usize = 16;

/// What a question finds. With `None`, whatever it has said is dropped.
type Found = Option<Mechanism>;
type Question<'a> = Box<dyn FnOnce(&Walk<'a>) -> Found + 'a>;

/// The causes of the subject, the nearest first.
pub(super) fn why<'a>(case: &'a Case<'a>, verdicts: &'a Verdicts) -> Vec<Reason> {
    let (walk, subject) = (Walk::new(case, verdicts), case.subject);
    let offender = subject.ops.first().map(|it| (it.role, it.op));
    let mut why = match (offender, subject.check()) {
        (Some((Role::Failed, op)), _) => walk.answer(move |it| it.failure(op)),
        (_, Some(Check::Converges)) if walk.is_consistent() => walk.answer(Walk::left_behind),
        (Some((_, op)), Some(_)) if walk.is_consistent() && case.history[op].key().is_some() => {
            walk.answer(Walk::inconsistency)
        }
        (Some((Role::Lost, op)), _) => walk.answer(move |it| it.lost(op)),
        (_, Some(Check::Converges)) => walk.answer(Walk::divergence),
        (_, Some(Check::CountersExact)) => walk.answer(Walk::miscounted),
        (_, Some(Check::NoFailedWritesRead)) => {
            walk.answer(|it| it.shown_failure(subject.named(Role::Returned)?))
        }
        (Some((_, op)), _) if case.history[op].key().is_none() => walk.query(op),
        (Some((_, op)), Some(_)) => walk.wrong_answer(op),
        (Some((_, op)), None) => [
            walk.answer(move |it| it.unwritten(op)),
            walk.oddities(&[op]),
        ]
        .concat(),
        (None, _) if subject.failure.is_none() => return Vec::new(),
        (None, _) => Vec::new(),
    };
    if subject.failure.is_none() {
        add_new(&mut why, walk.oddities(&case.ops));
    }
    let text = match subject.check() {
        _ if case.full_at.is_some() => {
            "The record filled up before it showed a cause. `ringsim shrink` gives a run that fits."
        }
        Some(_) => "The record shows no known mechanism; the story has what it does show.",
        None => "The record shows nothing out of the ordinary.",
    };
    if why.is_empty() {
        why.push(Reason::default());
        why[0].text = text.to_owned();
    }
    why
}

/// What became of the subject, if it has a cause.
pub(super) fn sequel(case: &Case, why: &[Reason]) -> Option<Sequel> {
    let cause = why.iter().find(|it| it.mechanism != Mechanism::Ordinary)?;
    let mut of_keys = why.iter().filter(|it| it.key.is_some());
    let noted = (cause.sequel.clone()).or_else(|| of_keys.find_map(|it| it.sequel.clone()));
    let noted = noted.filter(|_| case.subject.named(Role::Failed).is_none());
    noted.or_else(|| Walk::new(case, &Verdicts::default()).sequel(why))
}

/// What else is odd about the last operations on each key, if the run has only steps.
pub(super) fn besides(case: &Case, why: &[Reason], is_scripted: bool) -> Vec<Reason> {
    let (mut all, untried) = (why.to_vec(), Verdicts::default());
    for &key in case.subject.keys.keys().take(KEYS).filter(|_| is_scripted) {
        let (other, name) = (case.on(key), case.history.describe_key(key));
        let mut found = Walk::new(&other, &untried).oddities(&other.ops);
        for reason in found.iter_mut().filter(|_| Some(key) != case.id) {
            reason.text = format!("Key {name}: {}", reason.text);
        }
        add_new(&mut all, found);
    }
    all.split_off(why.len())
}

/// Adds those of `more` whose mechanisms are new.
fn add_new(reasons: &mut Vec<Reason>, more: Vec<Reason>) {
    for reason in more {
        if reasons.iter().all(|it| it.mechanism != reason.mechanism) {
            reasons.push(reason);
        }
    }
}

/// A walk over what is known of one key, to which it dereferences.
struct Walk<'a> {
    case: &'a Case<'a>,
    verdicts: &'a Verdicts,
    draft: RefCell<Draft<'a>>,
}

/// The answer that is being given, and the questions that it has raised.
#[derive(Default)]
struct Draft<'a> {
    prose: Prose,
    reason: Reason,
    raised: Vec<Question<'a>>,
}

impl<'a> Deref for Walk<'a> {
    type Target = Case<'a>;

    fn deref(&self) -> &Case<'a> {
        self.case
    }
}

impl<'a> Walk<'a> {
    fn new(case: &'a Case<'a>, verdicts: &'a Verdicts) -> Walk<'a> {
        let draft = RefCell::default();
        Walk {
            case,
            verdicts,
            draft,
        }
    }

    /// Whatever is odd about the last of some operations: the first reason of each mechanism.
    fn oddities(&self, ops: &[OpId]) -> Vec<Reason> {
        let of_writes = [Walk::failure, Walk::raced, Walk::coordinated_twice];
        let of_reads = [Walk::stale, Walk::siblings, Walk::failed_write_read];
        let others = [Walk::removal_lost, Walk::too_few_primaries, Walk::slow];
        let mut found = Vec::new();
        for &op in ops.iter().rev().take(RECENT) {
            for question in [of_writes, of_reads, others].concat() {
                add_new(&mut found, self.answer(move |it| question(it, op)));
            }
        }
        add_new(&mut found, self.answer(Walk::restored));
        found
    }

    /// Why an answer violates a check: the first account that the trace bears out. An order of
    /// events can be broken by an earlier answer, and show only in this one.
    fn wrong_answer(&self, op: OpId) -> Vec<Reason> {
        let mut all = vec![(Walk::named_misses as fn(&Self, OpId) -> Found, op)];
        if let Some(Check::Linearizable | Check::NoResurrection) = self.subject.check() {
            all.extend(self.subject.ops.iter().map(|it| (Walk::raced as _, it.op)));
            all.push((Walk::revived, op));
            all.push((Walk::siblings, op));
            let shown = self.history.shown.of(op).iter();
            all.extend(shown.map(|&write| (Walk::raced as _, write)));
        }
        all.push((Walk::stale, op));
        let earlier = self.ops.iter().rev().filter(|it| !self.is_older(op, **it));
        for question in [Walk::stale, Walk::raced] {
            all.extend(
                earlier
                    .clone()
                    .take(4 * RECENT)
                    .map(|&op| (question as _, op)),
            );
        }
        let mut accounts = (all.into_iter()).map(|(ask, op)| self.answer(move |it| ask(it, op)));
        accounts.find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// The answer to a question, and to those that it raises. Each is given once.
    fn answer(&self, question: impl FnOnce(&Walk<'a>) -> Found + 'a) -> Vec<Reason> {
        let mut open = VecDeque::from([Box::new(question) as Question<'a>]);
        let (mut reasons, mut asked) = (Vec::<Reason>::new(), 0..DEPTH * RECENT);
        let mut sequel = None;
        while let Some((question, _)) = open.pop_front().zip(asked.next()) {
            let (found, mut draft) = (question(self), self.draft.take());
            // The anomaly is that of the first answer, or of a question that led to it.
            sequel = draft.reason.sequel.take().or(sequel);
            let ours = (found, &draft.reason.operations);
            let is_same = |it: &Reason| (Some(it.mechanism), &it.operations) == ours;
            if reasons.iter().any(is_same) {
                continue;
            }
            if let Some(mechanism) = found {
                (draft.reason.mechanism, draft.reason.text) = (mechanism, draft.prose.text());
                draft.reason.sequel = sequel.take().filter(|_| reasons.is_empty());
                reasons.push(draft.reason);
            }
            open.extend(draft.raised);
        }
        reasons.truncate(if self.is_beside_the_point(&reasons) {
            0
        } else {
            DEPTH
        });
        reasons
    }

    /// No check says what is wrong with a step's answer, so any oddity may be its cause. But not
    /// one that comes only from faults that the miss does not need, while it needs others.
    fn is_beside_the_point(&self, reasons: &[Reason]) -> bool {
        let is_unchecked =
            self.subject.check().is_none() && self.subject.named(Role::Failed).is_none();
        is_unchecked
            && self.verdicts.needs_any
            && reasons.iter().any(|it| self.cites_a_fault(it))
            && reasons.iter().all(|it| it.harms.is_empty())
    }

    fn cites_a_fault(&self, reason: &Reason) -> bool {
        (reason.cited.iter()).any(|&id| self.get(id).is_some_and(|it| it.fault.is_some()))
    }

    fn ask(&self, question: impl FnOnce(&Walk<'a>) -> Found + 'a) {
        self.draft.borrow_mut().raised.push(Box::new(question));
    }

    /// Names an operation, which the present answer is then about.
    fn name(&self, op: OpId) -> String {
        self.draft.borrow_mut().reason.operations.extend(op.known());
        self.op(op)
    }

    fn say(&self, sentence: impl Into<String>) {
        (self.draft.borrow_mut().prose).add((String::new(), sentence.into()));
    }

    /// Says something of a vnode, as it was at `event`.
    fn say_of(&self, vnode: Vnode, event: &Event, said: impl Into<String>) {
        (self.draft.borrow_mut().prose).add((self.vnode(vnode, event), said.into()));
    }

    /// Tells of events, and blames their faults. Returns whether there were any.
    fn tell(&self, events: impl IntoIterator<Item = &'a Event>) -> bool {
        let told = events.into_iter().inspect(|&event| {
            let Draft { prose, reason, .. } = &mut *self.draft.borrow_mut();
            if reason.cited.len() < EVENTS
                && reason.cited.insert(event.id)
                && let Some((subject, said)) = self.phrase(event)
            {
                let blame = self.blame(event, reason).unwrap_or_default();
                prose.add((subject, said + &blame));
            }
        });
        told.count() > 0
    }

    /// The fault of `event` in brackets. It is blamed, unless the failure does not need it.
    fn blame(&self, event: &Event, reason: &mut Reason) -> Option<String> {
        let period = |id: FaultId| &self.history.faults[id.index()];
        let (own, next) = (period(event.fault?), self.verdicts.next.get(&event.id));
        let is_needed = !self.verdicts.cleared.contains(&event.fault?);
        let jointly =
            next.filter(|next| self.verdicts.jointly.iter().any(|it| period(*it) == *next));
        let mut words = dated(own);
        if !is_needed {
            words += ", which the failure does not need";
        }
        if !is_needed && jointly.is_none() {
            return Some(format!(" ({words})"));
        }
        let blamed = jointly.into_iter().chain(is_needed.then_some(own));
        reason.faults.extend(blamed.flat_map(|it| it.step));
        reason.harms.push(Harm {
            fault: fault_words(own).replace('`', ""),
            step: own.step,
            next_step: next.and_then(|it| it.step),
            at: event.at,
            op: event.op,
            mark: mark(event),
        });
        let is_further = self.verdicts.further.contains(&event.id);
        let how = if is_further {
            "is needed"
        } else {
            "is in the way"
        };
        let next = next.map(|it| format!("; without it, {} {how}", dated(it)));
        Some(format!(" ({words}{})", next.unwrap_or_default()))
    }
}
