//! What a scan did with each key, and why.

use std::collections::BTreeSet;

use ringsim_store::protocol::trace::Note;
use ringsim_store::scan::{End, Hit, Over};
use ringsim_store::{Map, Object, Request, Response, Term};

use super::reads::Sight;
use super::{DEPTH, Found, RECENT, Walk};
use crate::explain::case::{Case, siblings};
use crate::explain::reason::{Mechanism, Reason, Sequel};
use crate::explain::record::{Answer, asked, node_of};
use crate::explain::words::{length, some_of};
use crate::history::{KeyId, OpId};
use crate::trace::{Event, What};
use crate::words::{counted, listed, quoted, seconds};

/// The vnode from which a scan took the key of `case`, and when.
pub(super) fn reader<'a>(case: &Case<'a>, op: OpId) -> Option<Answer<'a>> {
    readers(case, op, true)?.first().copied()
}

/// The vnodes that a scan asked for the key of `case`, the nearest to its partition first: on
/// `one_page`, that which reached the key, or on all. A lowered `n_val` leaves copies further on.
fn readers<'a>(case: &Case<'a>, op: OpId, one_page: bool) -> Option<Vec<Answer<'a>>> {
    let (key, mut term) = (case.key?.clone(), None);
    if let Request::Scan(scan) = case.request(op)?
        && let Over::Index(query) = &scan.over
    {
        let values = case.changes.iter().rev().flat_map(|it| siblings(it.after));
        let mut terms = values.flat_map(|it| &it.content.metadata().indexes);
        let own = terms.find(|(index, _)| index.eq_ignore_ascii_case(&query.index));
        term = own.filter(|_| query.has_terms()).map(|it| it.1.clone());
    }
    let (position, entry) = (key.position(), Hit { term, key });
    let (mut ring, mut plan, mut folds, mut last) = (None, Map::default(), Vec::new(), None);
    for event in case.of(op) {
        ring = asked(event).map(|(_, it)| &it.ring).or(ring);
        match (&event.what, ring) {
            (What::Noted(Note::Covered(covers)), Some(ring)) => {
                let admitting = covers.iter().filter(|it| it.filter.admits(ring, position));
                let distance = |it| ring.distance(ring.partition_of(position), it);
                plan = admitting
                    .map(|it| (it.partition, distance(it.partition)))
                    .collect();
                let nearest = plan.values().min().copied();
                // Only the nearest is owed the key, but any other gives what it has.
                let has_held = |at| case.changes.iter().any(|it| it.vnode.0 == at);
                plan.retain(|at, distance| Some(*distance) == nearest || has_held(*at));
                folds.retain(|_| !one_page);
            }
            (What::Noted(Note::Folded(at)), _) if let Some(distance) = plan.swap_remove(at) => {
                let vnode = (*at, node_of(event));
                folds.push((distance, (vnode, event, case.copy(vnode, event))));
            }
            (What::Responded(Response::Chunk(hits)), _) => last = hits.last().or(last),
            // Pages are in order, so the key belongs to the first that reaches it.
            (What::Responded(Response::Page(page)), _) => {
                last = page.hits.last().or(last);
                if one_page && matches!(page.end, End::More(_)) && last >= Some(&entry) {
                    break;
                }
            }
            _ => {}
        }
    }
    folds.sort_by_key(|it| it.0);
    Some(folds.into_iter().map(|it| it.1).collect())
}

/// A copy's terms in the indexes.
fn terms(copy: Option<&Object>) -> String {
    let indexes = siblings(copy)
        .iter()
        .flat_map(|it| &it.content.metadata().indexes);
    some_of(indexes.map(|(_, term)| match term {
        Term::Int(number) => number.to_string(),
        Term::Bin(bytes) => quoted(bytes),
    }))
}

impl<'a> Walk<'a> {
    /// Why a request about many keys was answered as it was.
    pub(super) fn query(&self, op: OpId) -> Vec<Reason> {
        let scanned = &self.subject.scanned;
        let is_torn = (self.subject.key).is_some_and(|key| scanned.get(&key) == Some(&false));
        let mut found = self.answer(move |it| is_torn.then(|| it.no_snapshot(op))?);
        let keys = scanned.iter().filter(|(_, wrong)| **wrong || is_torn);
        found.extend(self.by_cause(keys.map(|(key, _)| *key), |it, key| {
            match it.times_returned(op, key) {
                2.. if let Some(found) = it.read_twice(op) => Some(found),
                times => it.scanned(op, times > 0, scanned[&key]),
            }
        }));
        match self.request(op) {
            Some(Request::MapReduce(_)) => found = self.job(op),
            Some(Request::Search(query)) => {
                let keys = self.subject.keys.keys().copied();
                found = self.by_cause(keys, |it, _| it.searched(op, &query.index));
            }
            _ => {}
        }
        let unwritten = self.by_cause(self.subject.keys.keys().copied(), |it, _| it.unwritten(op));
        found.retain(|it| unwritten.is_empty() || it.mechanism != Mechanism::Ordinary);
        found.extend(unwritten);
        if self.subject.check().is_none() {
            found.extend(self.answer(move |it| it.slow(op)));
        }
        found
    }

    fn times_returned(&self, scan: OpId, key: KeyId) -> usize {
        let scan = self.history.scan(&self.history[scan]);
        scan.map_or(0, |it| it.hits.iter().filter(|it| it.key == key).count())
    }

    /// Asks of each key. Tells of one for each cause, and names all the others that have the same.
    pub(super) fn by_cause(
        &self,
        keys: impl Iterator<Item = KeyId>,
        question: impl Fn(&Walk, KeyId) -> Found,
    ) -> Vec<Reason> {
        let mut groups: Map<_, (Vec<KeyId>, Vec<Reason>)> = Map::default();
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_key(|it| Some(*it) != self.subject.key);
        for key in keys {
            let reasons = Walk::new(&self.on(key), self.verdicts).answer(|it| question(it, key));
            let cited = reasons.iter().flat_map(|it| &it.cited);
            let faults = BTreeSet::from_iter(cited.filter_map(|&id| self.get(id)?.fault));
            if let Some(first) = reasons.first() {
                let is_of_delete = first.operations.iter().any(|it| self.is_delete(*it));
                let kind = (first.mechanism, is_of_delete, faults);
                let (names, _) = (groups.entry(kind)).or_insert((Vec::new(), reasons));
                names.push(key);
            }
        }
        let mut found = Vec::new();
        for (at, (keys, mut reasons)) in groups.into_values().enumerate() {
            let names = Vec::from_iter(keys.iter().map(|it| self.history.describe_key(*it)));
            let first = &mut reasons[0];
            (first.key, first.text) = (Some(keys[0]), format!("Key {}: {}", names[0], first.text));
            if let Some(sequel) = &mut first.sequel {
                sequel.facts = format!("for {}, {}", names[0], sequel.facts);
            }
            if let [_, others @ ..] = &names[..]
                && !others.is_empty()
            {
                first.text += &format!(
                    " The same mechanism and faults show for {}.",
                    listed(others)
                );
            }
            found.extend(reasons.into_iter().take(if at < DEPTH { DEPTH } else { 1 }));
        }
        found
    }

    /// Why a scan `returned` a key or did not, if its replica was the cause.
    pub(super) fn scanned(&self, op: OpId, returned: bool, is_wrong: bool) -> Found {
        let all = readers(self, op, true)?;
        let holder = all.iter().find(|it| returned && it.2.is_some());
        let answer @ (vnode, event, held) = *holder.or(all.first())?;
        if returned && held.is_some_and(Object::is_tombstone) {
            if self.is_consistent() {
                return self.kept_tombstone(op, answer);
            }
            let deletes = Vec::from_iter(siblings(held).iter().map(|it| it.write));
            self.showed(Some(&Sight::of(op, &[answer])?), &deletes);
            return self.unreaped(vnode, event);
        }
        if !returned && let found @ Some(_) = self.unindexed(op, answer) {
            return found;
        }
        self.behind(op, &[answer], |it| {
            is_wrong || returned == self.is_delete(it)
        })
        .or_else(|| self.undeleted(op, answer).filter(|_| returned && is_wrong))
    }

    /// A value that a scan found beside the tombstone of a later delete.
    fn undeleted(&self, op: OpId, answer @ (vnode, event, held): Answer<'a>) -> Found {
        let stamps = siblings(held).iter().filter_map(|it| self.stamp_of(it));
        let delete = stamps
            .clone()
            .filter(|it| self.is_delete(it.op))
            .max_by_key(|it| it.event.id)?;
        let value = stamps
            .clone()
            .find(|it| !self.is_delete(it.op) && it.event.id < delete.event.id)?;
        self.showed(Some(&Sight::of(op, &[answer])?), &[value.op]);
        self.say_of(vnode, event, format!("held {}", self.values(held)));
        self.say("with allow_mult, a value that is concurrent with a tombstone stays beside it");
        self.unaware(value.op, delete);
        Some(Mechanism::Siblings)
    }

    /// A key that several vnodes gave to one scan.
    fn read_twice(&self, op: OpId) -> Found {
        let mut all = readers(self, op, false)?;
        all.retain(|it| it.2.is_some());
        all.dedup_by_key(|it| it.0);
        all.get(1)?;
        self.say(format!(
            "{} asked more than one vnode that had it, and merges no answers",
            self.name(op)
        ));
        for (vnode, event, held) in all {
            self.say_of(vnode, event, format!("held {}", self.values(held)));
        }
        Some(Mechanism::ReadTwice)
    }

    /// Why a search of `index` did not have the key's latest value, if its replica was the cause.
    fn searched(&self, op: OpId, index: &str) -> Found {
        let props = self.settings(*self.ops.last()?)?.props.as_ref()?;
        props.search_index.as_ref().filter(|it| **it == *index)?;
        let answer = reader(self, op)?;
        self.behind(op, &[answer], |_| true)
            .or_else(|| self.uncommitted(op, answer))
    }

    /// A write that the vnode which a search read had stored, and its index did not show yet.
    fn uncommitted(&self, op: OpId, (vnode, read, _): Answer<'a>) -> Found {
        let is_pending = |it: &&&Event| {
            let is_there = |at| it.op == Some(op) && (at, node_of(it)) == vnode;
            matches!(it.what, What::Noted(Note::Uncommitted(at, _)) if is_there(at))
        };
        let pending = *self.events.iter().find(is_pending)?;
        let change = self
            .past(read)
            .find(|it| it.vnode == vnode && it.before != it.after)?;
        let (name, ago) = (self.name(op), length(read.at - change.event.at));
        self.say(format!(
            "{name} read it {ago} after its replica had changed"
        ));
        self.tell([change.event, pending]);
        self.say("an index shows a write only after its next commit, up to a second later");
        let facts = format!(
            "the next commit of {} was due within a second",
            self.vnode(vnode, read)
        );
        self.draft.borrow_mut().reason.sequel = Some(Sequel {
            lasted: Some(false),
            facts,
        });
        Some(Mechanism::NotCommitted)
    }

    /// Why the vnodes from which a scan or job took a key lacked a write that `matters`.
    pub(super) fn behind(
        &self,
        op: OpId,
        answers: &[Answer<'a>],
        matters: impl Fn(OpId) -> bool,
    ) -> Found {
        let sight = Sight::of(op, answers)?;
        let (event, result) = (sight.event, sight.result);
        let mut done = self.done_before(u32::MAX);
        done.retain(|_, shown_by| self.history[*shown_by].end <= event.at);
        let done = done.keys().rev().take(RECENT).copied();
        // Nothing from before a delete is owed to a reader who got nothing.
        let is_gone = result.is_none_or(Object::is_tombstone);
        let deletes = done.clone().filter(|&it| is_gone && self.is_delete(it));
        let owed = done.filter(|&write| !deletes.clone().any(|it| self.is_older(write, it)));
        let mut missed = owed.filter(|&write| matters(write) && self.overlooks(&sight, write));
        // A write that was made while the request ran may be missed.
        let is_due = |&write: &OpId| self.is_older(write, op);
        let write = missed.clone().find(is_due).or_else(|| missed.next())?;
        self.missed(&sight, write)
    }

    /// What a scan made of the keys that changed while it ran.
    fn no_snapshot(&self, op: OpId) -> Found {
        let is_changed = |key: &&KeyId| self.subject.scanned.get(*key) == Some(&false);
        let changed = self.subject.keys.keys().filter(is_changed);
        let names = Vec::from_iter(changed.clone().map(|it| self.history.describe_key(*it)));
        let pages = (self.of(op)).filter(|it| matches!(it.what, What::Noted(Note::Covered(_))));
        let (scan, all) = (self.name(op), listed(&names));
        let pages = counted(pages.count() as u64, "page");
        self.say(format!("{scan} is no snapshot: for its {pages} each vnode read its keys at a moment of its own, and writes to {all} were under way or in doubt meanwhile"));
        for (&key, name) in changed.zip(&names).take(RECENT / 2) {
            let case = self.on(key);
            let mut writes = (case.ops.iter()).filter(|it| self.history[**it].kind.writes());
            let write = writes.rfind(|it| !self.is_older(op, **it) && !self.is_older(**it, op));
            let Some((&write, (vnode, read, held))) = write.zip(reader(&case, op)) else {
                continue;
            };
            let mut own = case.changes.iter().filter(|it| it.vnode == vnode);
            let arrival = own.find(|it| siblings(it.incoming).iter().any(|it| it.write == write));
            let what = match self.times_returned(op, key) {
                0 => format!("missed {name}"),
                1 => format!("returned {name}"),
                times => format!("returned {name} {times} times"),
            };
            let when = match arrival {
                Some(it) if it.event.id < read.id => {
                    format!("after {} got there", self.name(write))
                }
                Some(_) => format!("before {} got there", self.name(write)),
                None => format!("which {} never got to", self.name(write)),
            };
            let (at, from, held) = (seconds(read.at), case.vnode(vnode, read), case.values(held));
            self.say(format!(
                "it {what}: at {at} it read {held} from {from}, {when}"
            ));
            let [old, new] = [
                arrival.and_then(|it| it.before),
                arrival.and_then(|it| it.after),
            ]
            .map(terms);
            if old != new && !old.is_empty() && !new.is_empty() {
                self.say(format!(
                    "that moved {name} from {old} to {new} in the index"
                ));
            }
        }
        Some(Mechanism::NoSnapshot)
    }
}
