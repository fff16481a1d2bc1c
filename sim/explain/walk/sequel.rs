//! Whether an anomaly lasted: whether the final state still lacks the write that was missed, or
//! still has the value that was wrongly shown. Where other writes have taken over, it shows neither.

use ringsim_store::{Object, Sibling};

use super::Walk;
use super::reads::Sight;
use super::trail::Trail;
use crate::check::{Check, Role};
use crate::explain::case::siblings;
use crate::explain::lookout::mark;
use crate::explain::reason::{Reason, Sequel};
use crate::explain::record::Vnode;
use crate::explain::words::{fault_words, some_of};
use crate::history::{Kind, Op, OpId};
use crate::trace::Event;
use crate::words::seconds;

fn live(state: Option<&Object>) -> impl Iterator<Item = &Sibling> {
    siblings(state).iter().filter(|it| !it.content.deleted)
}

impl<'a> Walk<'a> {
    /// The vnode that a scan or a job went by.
    fn only_replica(&self, sight: &Sight) -> Option<Vnode> {
        let (vnode, ..) = sight.answers.first()?;
        self.history[sight.op?].key().is_none().then_some(*vnode)
    }

    /// What the likes of `sight` would see at the end, and that in words. A scan or a job sees one
    /// primary's copy, and a read the merge of all.
    fn ending(&self, sight: Option<&Sight>) -> Option<(Option<&'a Object>, String)> {
        let end = self.last_sight().filter(|_| self.full_at.is_none())?;
        let Some((partition, _)) = sight.and_then(|it| self.only_replica(it)) else {
            let values = live(end.result).next().map(|_| self.values(end.result));
            let values = values.as_deref().unwrap_or("not-found");
            return Some((end.result, format!("the key ends as {values}")));
        };
        let &(vnode, _, held) = end.answers.iter().find(|it| it.0.0 == partition)?;
        self.is_primary(vnode, end.event).filter(|it| *it)?;
        let (vnode, values) = (self.vnode(vnode, end.event), self.values(held));
        Some((held, format!("{vnode} ends with {values}")))
    }

    /// Whether a write changes a value, so that later ones carry it on, and do not replace it.
    pub(super) fn is_change(&self, write: OpId) -> bool {
        let updates = |it: OpId| self.history[it].kind.updates();
        write.known().is_some_and(updates) || self.element(write).is_some()
    }

    /// Whether `state` has the write of `trail` itself, and not only what replaced it.
    fn has(&self, state: Option<&Object>, trail: &Trail) -> bool {
        if self.is_delete(trail.write) {
            return state.is_some_and(Object::is_tombstone) && trail.is_in(state);
        }
        let is_carried = self.is_change(trail.write) && live(state).any(|it| trail.has(it));
        is_carried || siblings(state).iter().any(|it| it.write == trail.write)
    }

    /// A clause on how `state` stands for the write of `trail`, unless it is that write's value.
    fn part(&self, state: Option<&Object>, trail: &Trail) -> String {
        let name = self.op(trail.write);
        match siblings(state) {
            [only] if only.write == trail.write && !self.is_change(only.write) => String::new(),
            _ if self.has(state, trail) => format!(", with {name}"),
            _ => format!(", which follows {name}"),
        }
    }

    fn note(&self, lasted: Option<bool>, facts: String) -> Option<()> {
        self.draft.borrow_mut().reason.sequel = Some(Sequel { lasted, facts });
        Some(())
    }

    /// Notes what became of an anomaly in which `writes` were wrongly shown.
    pub(super) fn showed(&self, sight: Option<&Sight>, writes: &[OpId]) -> Option<()> {
        let ((state, ending), end) = (self.ending(sight)?, self.events.last()?);
        let trails = Vec::from_iter(writes.iter().map(|&it| self.descent(it, end)));
        if let Some(kept) = trails.iter().find(|it| self.has(state, it)) {
            return self.note(Some(true), ending + &self.part(state, kept));
        }
        let is_built_on = |trail: &&Trail| live(state).any(|it| trail.has(it));
        match trails
            .iter()
            .filter(|it| !self.is_delete(it.write))
            .find(is_built_on)
        {
            Some(it) => self.note(
                None,
                format!("{ending}, which follows {}", self.op(it.write)),
            ),
            None => {
                let values = writes.iter().filter(|it| !self.is_delete(**it));
                let gone = some_of(values.map(|&it| self.op(it)));
                let without = if gone.is_empty() { "" } else { ", without " };
                writes.first()?;
                self.note(Some(false), format!("{ending}{without}{gone}"))
            }
        }
    }

    /// Notes what became of the siblings of `object`.
    pub(super) fn showed_siblings(&self, object: &Object) -> Option<()> {
        let (state, ending) = self.ending(None)?;
        let kept = (object.siblings().iter()).filter(|it| siblings(state).contains(it));
        match (kept.count(), siblings(state).len()) {
            (2.., _) => self.note(Some(true), ending),
            (_, 2..) => self.note(Some(false), format!("those siblings went, and {ending}")),
            _ => self.note(Some(false), ending),
        }
    }

    /// Notes what became of an anomaly in which `sight` lacked `write`.
    pub(super) fn lacked(&self, sight: &Sight<'a>, write: OpId) -> Option<()> {
        let (state, ending) = self.ending(Some(sight))?;
        if self.is_delete(write) {
            let older = live(state).filter(|it| self.is_older(it.write, write));
            let values = live(sight.result).chain(older).map(|it| it.write);
            return self.showed(Some(sight), &Vec::from_iter(values));
        }
        let (trail, name) = (self.descent(write, self.events.last()?), self.op(write));
        let is_new = |op: OpId| {
            !self.is_older(op, write) && siblings(sight.result).iter().all(|it| it.write != op)
        };
        let is_overtaken = match live(state).next().is_some() && !self.is_change(write) {
            true => live(state).any(|it| is_new(it.write)),
            false => (self.stamps.iter()).any(|it| self.is_delete(it.op) && is_new(it.op)),
        };
        match (
            trail.is_missing_from(state),
            is_overtaken,
            self.mending(sight, &trail),
        ) {
            (false, _, None) => self.note(Some(false), ending + &self.part(state, &trail)),
            (false, _, Some(mended)) | (true, true, Some(mended)) => {
                self.note(Some(false), format!("{mended}; {ending}"))
            }
            (true, false, None) => self.note(Some(true), format!("{ending}, without {name}")),
            (true, false, Some(mended)) => {
                self.note(None, format!("{mended}, but {ending}, without it"))
            }
            (true, true, None) => self.note(
                None,
                format!("a write that had not seen {name} took over, and {ending}"),
            ),
        }
    }

    /// When the vnode that `sight` went by first got the write of `trail`, or a later read had it.
    fn mending(&self, sight: &Sight, trail: &Trail) -> Option<String> {
        if let Some(vnode) = self.only_replica(sight) {
            let mut later = self
                .changes
                .iter()
                .filter(|it| it.event.id > sight.event.id);
            let event = later
                .find(|it| it.vnode == vnode && trail.is_in(it.after))?
                .event;
            let (vnode, said) = self.phrase(event)?;
            return Some(format!("at {} {vnode} {said}", seconds(event.at)));
        }
        let since = self.history[sight.op?].completed;
        let mut later =
            (self.history.iter()).filter(|(_, op)| op.invoked > since && op.kind.reads_a_key());
        let (read, write) = later.find_map(|(read, _)| {
            let mut shown = self.history.shown.of(read).iter();
            Some((read, *shown.find(|it| trail.counts(**it))?))
        })?;
        let is_own = write == trail.write || self.is_change(trail.write) && !self.is_delete(write);
        let what = if is_own {
            "had"
        } else {
            "had a write that followed"
        };
        Some(format!("{} {what} {}", self.op(read), self.op(trail.write)))
    }

    /// What became of a subject for which the walk noted nothing.
    pub(super) fn sequel(&self, why: &[Reason]) -> Option<Sequel> {
        let ending = self.ending(None).map(|it| it.1);
        match self.subject.ops.first().map(|it| (it.role, it.op)) {
            Some((Role::Failed, op)) => self.retries(op, why),
            _ if self.subject.check() == Some(Check::Converges) => self.note(
                Some(true),
                "they still differ once the cluster is quiet".into(),
            ),
            Some((Role::Lost, op)) if !self.is_delete(op) => self.note(
                Some(true),
                format!("{} is lost for good, and {}", self.op(op), ending?),
            ),
            // A counter's check of the final state has no read.
            Some((Role::Related, _)) | None => self.note(Some(true), ending?),
            Some((_, op)) if self.history[op].key().is_none() => {
                let key = self.history.describe_key(self.id?);
                self.note(None, format!("for {key}, {}", ending?))
            }
            Some((_, op)) => match self
                .seen_by(op)
                .filter(|it| it.siblings().len() > 1 && it.crdt().is_none())
            {
                Some(object) => self.showed_siblings(object),
                None => self.note(None, ending?),
            },
        };
        self.draft.take().reason.sequel
    }

    /// Whether a later request like a failed one worked, or else whether its faults ended.
    fn retries(&self, op: OpId, why: &[Reason]) -> Option<()> {
        let own = Some(&self.history[op]).filter(|it| it.kind != Kind::Other)?;
        let is_alike = |it: &&Op| (it.kind, it.key(), it.node) == (own.kind, own.key(), own.node);
        let later = self
            .history
            .ops()
            .iter()
            .filter(|it| it.invoked > own.invoked);
        let (later, of) = (
            later.filter(is_alike),
            own.key().map_or("", |_| " of this key"),
        );
        let kind = if own.kind.reads_a_key() {
            "read"
        } else {
            own.kind.into()
        };
        let such = format!("{kind}{of} through node {}", own.node);
        if let Some(it) = later.clone().find(|it| it.is_ok()) {
            return self.note(
                Some(false),
                format!("the {such} at {} worked", seconds(it.start)),
            );
        }
        let cause = why.first()?;
        let events = cause.cited.iter().filter_map(|&id| self.get(id));
        let is_blamed = |it: &&Event| {
            cause
                .harms
                .iter()
                .any(|harm| (harm.at, harm.mark) == (it.at, mark(it)))
        };
        let faults = events.filter(is_blamed).filter_map(|it| it.fault);
        let faults = faults.map(|it| &self.history.faults[it.index()]);
        let first = faults.min_by_key(|it| it.end.unwrap_or(u64::MAX));
        let ended = first.and_then(|it| Some((it, it.end.filter(|end| *end > it.start)?)));
        let ended = ended.map(|(it, at)| format!("; {} ended at {}", fault_words(it), seconds(at)));
        let ended = ended.unwrap_or_default();
        let is_same = |it: &Op| self.history.error(it) == self.history.error(own);
        let last = self.history.ops().last()?.start;
        let is_in_force = first.is_some_and(|fault| fault.end.is_none_or(|end| last < end));
        match later.clone().next() {
            None => self.note(None, format!("no later {such} was sent{ended}")),
            Some(_) => {
                let lasted = is_in_force && later.clone().all(is_same);
                self.note(
                    lasted.then_some(true),
                    format!("every later {such} failed too{ended}"),
                )
            }
        }
    }
}
