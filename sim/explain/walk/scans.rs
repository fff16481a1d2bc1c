//! What a scan did with each key, and why.

use std::collections::BTreeSet;

use ringsim_store::protocol::trace::{Note, Why};
use ringsim_store::scan::{End, Hit, Over};
use ringsim_store::{Map, Object, Request, Response, Term};

use super::reads::Sight;
use super::{DEPTH, Found, RECENT, Walk};
use crate::explain::case::{Case, siblings};
use crate::explain::reason::{Mechanism, Reason};
use crate::explain::record::{Answer, Vnode, asked, node_of};
use crate::explain::words::some_of;
use crate::history::{KeyId, OpId};
use crate::trace::{Event, What};
use crate::words::{counted, listed, quoted, seconds};

/// The vnode from which a scan took the key of `case`, and when.
pub(super) fn reader<'a>(case: &Case<'a>, op: OpId) -> Option<Answer<'a>> {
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
    let (mut ring, mut plan, mut fold, mut last) = (None, None, None, None);
    for event in case.of(op) {
        ring = asked(event).map(|(_, it)| &it.ring).or(ring);
        match (&event.what, ring) {
            (What::Noted(Note::Covered(covers)), Some(ring)) => {
                let admitting = covers.iter().filter(|it| it.filter.admits(ring, position));
                let distance = |it: &u16| ring.distance(ring.partition_of(position), *it);
                (plan, fold) = (admitting.map(|it| it.partition).min_by_key(distance), None);
            }
            (What::Noted(Note::Folded(at)), _) if plan == Some(*at) => fold = fold.or(Some(event)),
            (What::Responded(Response::Chunk(hits)), _) => last = hits.last().or(last),
            // Pages are in order, so the key belongs to the first that reaches it.
            (What::Responded(Response::Page(page)), _) => {
                last = page.hits.last().or(last);
                if matches!(page.end, End::More(_)) && last >= Some(&entry) {
                    break;
                }
            }
            _ => {}
        }
    }
    let vnode = (plan?, node_of(fold?));
    Some((vnode, fold?, case.copy(vnode, fold?)))
}

impl<'a> Walk<'a> {
    /// Why a request about many keys was answered as it was.
    pub(super) fn query(&self, op: OpId) -> Vec<Reason> {
        let scanned = &self.subject.scanned;
        let is_torn = (self.subject.key).is_some_and(|key| scanned.get(&key) == Some(&false));
        let mut found = self.answer(move |it| is_torn.then(|| it.no_snapshot(op))?);
        let keys = scanned.iter().filter(|(_, wrong)| **wrong || is_torn);
        found.extend(self.by_cause(keys.map(|(key, _)| *key), |it, key| {
            let is_returned = it.times_returned(op, key) > 0;
            it.scanned(op, is_returned, scanned[&key])
        }));
        match self.request(op) {
            Some(Request::MapReduce(_)) => found = self.job(op),
            Some(Request::Search(query)) => {
                let keys = self.subject.keys.keys().copied();
                found = self.by_cause(keys, |it, _| it.searched(op, &query.index));
                if found.is_empty() {
                    found = self.answer(move |it| it.uncommitted(op));
                }
            }
            _ => {}
        }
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
        let mut groups: Map<_, (Vec<String>, Vec<Reason>)> = Map::default();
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
                names.push(self.history.describe_key(key));
            }
        }
        let mut found = Vec::new();
        for (at, (keys, mut reasons)) in groups.into_values().enumerate() {
            reasons[0].text = format!("Key {}: {}", keys[0], reasons[0].text);
            for (_, sequel) in reasons.iter_mut().flat_map(|it| &mut it.sequel) {
                *sequel = format!("for {}, {sequel}", keys[0]);
            }
            if keys.len() > 1 {
                reasons[0].text += &format!(" The same goes for {}.", listed(&keys[1..]));
            }
            found.extend(reasons.into_iter().take(if at < DEPTH { DEPTH } else { 1 }));
        }
        found
    }

    /// Why a scan `returned` a key or did not, if its replica was the cause.
    pub(super) fn scanned(&self, op: OpId, returned: bool, is_wrong: bool) -> Found {
        let answer @ (vnode, event, held) = reader(self, op)?;
        if returned && held.is_some_and(Object::is_tombstone) {
            self.sequel(vnode, event, |it| !it.is_some_and(Object::is_tombstone));
            return self.unreaped(vnode, event);
        }
        self.behind(op, &[answer], |it| {
            is_wrong || returned == self.is_delete(it)
        })
    }

    /// Why a search of `index` did not have the key's latest value, if its replica was the cause.
    fn searched(&self, op: OpId, index: &str) -> Found {
        let props = self.settings(*self.ops.last()?)?.props.as_ref()?;
        props.search_index.as_ref().filter(|it| **it == *index)?;
        self.behind(op, &[reader(self, op)?], |_| true)
    }

    /// A search whose vnodes were not behind.
    fn uncommitted(&self, op: OpId) -> Found {
        self.say(format!(
            "the vnodes that {} read had the latest writes of the keys that were looked at",
            self.name(op)
        ));
        self.say("an index shows a write only after its next commit, about a second later");
        Some(Mechanism::Ordinary)
    }

    /// Why the vnodes from which a scan or job took a key lacked a write that `matters`.
    pub(super) fn behind(
        &self,
        op: OpId,
        answers: &[Answer<'a>],
        matters: impl Fn(OpId) -> bool,
    ) -> Found {
        let &(vnode, event, result) = answers.first()?;
        let (op, answers) = (Some(op), answers.to_vec());
        let sight = Sight {
            op,
            event,
            result,
            answers,
        };
        let mut done = self.done_before(u32::MAX);
        done.retain(|_, shown_by| self.history[*shown_by].end <= event.at);
        let done = done.keys().rev().take(RECENT).copied();
        // Nothing from before a delete is owed to a reader who got nothing.
        let is_gone = result.is_none_or(Object::is_tombstone);
        let deletes = done.clone().filter(|&it| is_gone && self.is_delete(it));
        let owed = done.filter(|&write| !deletes.clone().any(|it| self.is_older(write, it)));
        let mut missed = owed.filter(|&write| matters(write) && self.overlooks(&sight, write));
        // A write that was made while the request ran may be missed.
        let is_due = |&write: &OpId| op.is_some_and(|op| self.is_older(write, op));
        let write = missed.clone().find(is_due).or_else(|| missed.next())?;
        let trail = self.trail(write, self.events.last()?, |_, _| true);
        self.sequel(vnode, event, |it| {
            let is_newer = siblings(it).iter().any(|it| self.is_older(write, it.write));
            is_newer || trail.is_in(it) || self.is_delete(write) && it.is_none()
        });
        self.missed(&sight, write)
    }

    /// Notes whether a vnode's copy was put right after `read`, or went to another vnode.
    fn sequel(&self, vnode: Vnode, read: &'a Event, is_right: impl Fn(Option<&Object>) -> bool) {
        let mut later = self.changes.iter().filter(|it| it.event.id > read.id);
        let change =
            later.find(|it| it.vnode == vnode && (is_right(it.after) || it.why == Why::HandedOff));
        if change.is_some_and(|it| it.why == Why::HandedOff) {
            return;
        }
        let mended = change.and_then(|it| {
            let (at, (vnode, said)) = (seconds(it.event.at), self.phrase(it.event)?);
            Some((false, format!("at {at} {vnode} {said}")))
        });
        let stays = (
            true,
            format!("{} is never put right", self.vnode(vnode, read)),
        );
        self.draft.borrow_mut().reason.sequel = mended.or(self.full_at.is_none().then_some(stays));
    }

    /// What a scan made of the keys that changed while it ran.
    fn no_snapshot(&self, op: OpId) -> Found {
        let is_changed = |key: &&KeyId| self.subject.scanned.get(*key) == Some(&false);
        let changed = self.subject.keys.keys().filter(is_changed);
        let names = Vec::from_iter(changed.clone().map(|it| self.history.describe_key(*it)));
        let pages = (self.of(op)).filter(|it| matches!(it.what, What::Noted(Note::Covered(_))));
        let (scan, all) = (self.name(op), listed(&names));
        let pages = counted(pages.count() as u64, "page");
        self.say(format!("{scan} is no snapshot: for its {pages} each vnode read its keys at a moment of its own, and {all} changed meanwhile"));
        for (&key, name) in changed.zip(&names).take(RECENT / 2) {
            let case = self.on(key);
            let mut writes = (case.ops.iter()).filter(|it| self.history[**it].kind.writes());
            let write = writes.rfind(|it| !self.is_older(op, **it) && !self.is_older(**it, op));
            if let Some((&write, (vnode, read, _))) = write.zip(reader(&case, op)) {
                let own = case.past(read).filter(|it| it.vnode == vnode);
                let mut given = own.flat_map(|it| siblings(it.incoming));
                let had_it = given.any(|it| it.write == write);
                let when = if had_it { "after" } else { "before" };
                let what = match self.times_returned(op, key) {
                    0 => format!("missed {name}"),
                    1 => format!("returned {name}"),
                    times => format!("returned {name} {times} times"),
                };
                let (at, vnode) = (seconds(read.at), case.vnode(vnode, read));
                let how = format!(
                    "at {at} from {vnode}, {when} {} got there",
                    self.name(write)
                );
                self.say(format!("it {what}, which it read {how}"));
                let terms = |op| {
                    let indexes = &case.stamp(op)?.value.content.metadata().indexes;
                    Some(some_of(indexes.iter().map(|(_, term)| match term {
                        Term::Int(number) => number.to_string(),
                        Term::Bin(bytes) => quoted(bytes),
                    })))
                };
                let earlier = case.stamps.iter().rfind(|it| self.is_older(it.op, op));
                let moved = earlier.and_then(|it| terms(it.op)).zip(terms(write));
                if let Some((old, new)) =
                    moved.filter(|(old, new)| old != new && !old.is_empty() && !new.is_empty())
                {
                    self.say(format!(
                        "that moved {name} from {old} to {new} in the index"
                    ));
                }
            }
        }
        self.draft.borrow_mut().reason.sequel = Some((false, "it is in this scan alone".into()));
        Some(Mechanism::NoSnapshot)
    }
}
