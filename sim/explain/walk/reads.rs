//! Answers that lack a write.

use ringsim_store::protocol::trace::Why;
use ringsim_store::{Map, Object, Response, Sibling};

use super::trail::Trail;
use super::{Found, RECENT, Walk};
use crate::check::Role;
use crate::explain::case::siblings;
use crate::explain::reason::Mechanism;
use crate::explain::record::{Answer, answer, vnode_of};
use crate::history::OpId;
use crate::trace::Event;

/// A look at a key: by a read, a scan or a job or, with no operation, at the end of the run.
#[derive(Clone)]
pub(super) struct Sight<'a> {
    pub op: Option<OpId>,
    pub event: &'a Event,
    pub result: Option<&'a Object>,
    /// The vnodes that it counted.
    pub answers: Vec<Answer<'a>>,
}

impl<'a> Sight<'a> {
    /// That of a scan or a job, which goes by the first of `answers`.
    pub fn of(op: OpId, answers: &[Answer<'a>]) -> Option<Sight<'a>> {
        let &(_, event, result) = answers.first()?;
        Some(Sight {
            op: Some(op),
            event,
            result,
            answers: answers.to_vec(),
        })
    }
}

impl<'a> Walk<'a> {
    /// What a get saw, or the read that a write makes first.
    pub(super) fn sight(&self, op: OpId) -> Option<Sight<'a>> {
        let (event, decision) = self.read(op)?;
        decision.response.error().is_none().then(|| Sight {
            op: Some(op),
            event,
            result: decision.response.object(),
            answers: self.answers(event),
        })
    }

    /// The writes that were known to be done before the history's event `position`, in order,
    /// each with the operation that showed it: itself, or a read that returned it.
    pub(super) fn done_before(&self, position: u32) -> Map<OpId, OpId> {
        let (mut ops, mut done) = (self.ops.clone(), Map::default());
        ops.retain(|&op| self.history[op].acknowledged() < position);
        ops.sort_by_key(|&op| self.history[op].completed);
        for op in ops {
            let returned = self.seen_by(op).into_iter().flat_map(Object::writes);
            for write in returned.chain(self.history[op].kind.writes().then_some(op)) {
                done.entry(write).or_insert(op);
            }
        }
        done
    }

    /// The trail of a write that `sight` may have missed.
    fn trail_for(&self, sight: &Sight, write: OpId) -> Trail {
        let is_shown = |heir, it: &Sibling| it.write == heir && !it.content.deleted;
        let is_gone = |heir| !siblings(sight.result).iter().any(|it| is_shown(heir, it));
        self.trail(write, sight.event, |op, follows| follows || is_gone(op))
    }

    /// Whether `sight` has neither `write` nor only what came after it.
    pub(super) fn overlooks(&self, sight: &Sight, write: OpId) -> bool {
        let is_newer = |it: &Sibling| it.content.crdt.is_none() && self.is_older(write, it.write);
        let is_past = (sight.result).is_some_and(|it| it.siblings().iter().all(is_newer));
        !is_past && self.trail_for(sight, write).is_missing_from(sight.result)
    }

    /// Why the reads that a check names missed the writes that it names.
    pub(super) fn named_misses(&self, _: OpId) -> Found {
        let mut named = self.subject.ops.clone();
        named.sort_by_key(|it| it.role != Role::Missed);
        named.first().filter(|it| it.role == Role::Missed)?;
        let ops = named.iter().map(|it| it.op);
        for read in ops.clone().filter(|&op| !self.history[op].kind.writes()) {
            let sight = self.sight(read)?;
            let done = self.done_before(self.history[read].invoked);
            let mut writes = ops.clone().filter(|it| done.contains_key(it));
            let write = writes.find(|it| self.overlooks(&sight, *it));
            self.ask(move |it| it.missed(&sight, write?));
        }
        None
    }

    /// Why a read lacks a write that was done. A check minds that only if the read went back.
    pub(super) fn stale(&self, read: OpId) -> Found {
        let sight = self.sight(read)?;
        let done = self.done_before(self.history[read].invoked);
        let shown = siblings(sight.result).iter().map(|it| done.get(&it.write));
        let is_minded = |later: OpId| {
            let is_before = |it: Option<&OpId>| it.is_some_and(|it| self.is_older(*it, later));
            self.subject.check().is_none() || shown.clone().all(is_before)
        };
        let mut recent = done.iter().rev().take(RECENT);
        let (write, _) =
            recent.find(|(write, by)| is_minded(**by) && self.overlooks(&sight, **write))?;
        self.missed(&sight, *write)
    }

    /// Why `sight` does not have `write`.
    pub(super) fn missed(&self, sight: &Sight<'a>, write: OpId) -> Found {
        self.lacked(sight, write);
        if let Some(Response::NotFound(_)) = self.response(write) {
            return self.nothing_deleted(write, sight);
        }
        let (trail, name) = (self.trail_for(sight, write), self.name(write));
        let op = sight.op?;
        let (reader, heard) = (self.name(op), sight.answers.len());
        if self.history[op].key().is_none() {
            self.say(format!(
                "{reader} takes each key from one replica, and missed {name}"
            ));
            return (self.shortfalls(sight, &trail)).then_some(Mechanism::SingleReplica);
        }
        let (choice, placed) = self.placement(sight.event)?;
        let share = format!("{heard} of {} replicas", placed.replicas.len());
        self.say(format!("{reader} went by {share}, and missed {name}"));
        self.shortfalls(sight, &trail).then_some(())?;
        // Why it did not hear from those that had the write.
        let exchange = self.exchange(choice, sight.event);
        let answers = Vec::from_iter(exchange.iter().copied().filter_map(answer));
        for replica in placed.primaries.iter().chain(&placed.replicas) {
            let (vnode, is_asked) = (vnode_of(replica), placed.replicas.contains(replica));
            let is_own = |it: &&Event| it.message().and_then(|it| it.partition()) == Some(vnode.0);
            let last = exchange.iter().copied().filter(|_| is_asked).rfind(is_own);
            let answer = answers.iter().find(|it| it.0 == vnode);
            let held = answer.map_or_else(|| self.copy(vnode, sight.event), |it| it.2);
            if trail.is_in(held) {
                let is_plain = siblings(held)
                    .iter()
                    .any(|it| it.write == write && it.content.crdt.is_none());
                let how = match self.is_change(write) {
                    _ if is_plain => "",
                    true => ", which reflects it",
                    false => ", which had taken its place",
                };
                let said = format!("held {}{how}, and went unheard", self.values(held));
                self.say_of(vnode, choice, said);
                self.absences(choice, Some(replica.node));
                self.hindrances(last.as_slice(), sight.event);
            }
        }
        self.ask(move |it| it.partial_write(write, op));
        Some(Mechanism::QuorumMissedWrite)
    }

    /// Tells why each vnode that `sight` counted lacked a write, and returns whether there was
    /// anything to tell. A merge or a reap that did away with it is a question of its own.
    pub(super) fn shortfalls(&self, sight: &Sight<'a>, trail: &Trail) -> bool {
        let write = trail.write;
        if sight.answers.iter().any(|(.., held)| trail.is_in(*held)) {
            let mut own = self.events.iter().rev().filter(|it| it.op == sight.op);
            let defeat = own
                .find_map(|it| (it.id <= sight.event.id).then(|| self.ask_of_defeat(trail, it))?);
            defeat.unwrap_or_else(|| self.ask(move |it| it.forked(write)));
            return false;
        }
        let mut any = false;
        for &(vnode, read, held) in &sight.answers {
            match self.parting(vnode, trail, read) {
                Some(it) if self.ask_of_defeat(trail, it.event).is_some() => {}
                Some(it) if it.incoming.is_some() => self.ask(move |it| it.forked(write)),
                Some(expiry) if expiry.why == Why::Expired => {
                    let trail = trail.clone();
                    self.ask(move |it| it.expired(&trail, expiry, read));
                }
                Some(reap) if reap.why == Why::Reaped => {
                    let sight = sight.clone();
                    self.ask(move |it| it.revival(reap, &sight));
                }
                _ => {
                    self.say_of(vnode, read, format!("held {}", self.values(held)));
                    self.stood_in(vnode, read);
                    self.lack(vnode, trail, read);
                    self.provenance(vnode, trail, read);
                    any = true;
                }
            }
        }
        any
    }

    /// How a write that had not been acknowledged came to be read before `later` missed it.
    fn partial_write(&self, write: OpId, later: OpId) -> Found {
        let read = *self.done_before(self.history[later].invoked).get(&write)?;
        let [name, reader] = [write, read].map(|it| self.name(it));
        self.say(format!("{reader} had seen {name}, which had not been acknowledged, but can be read wherever it has got to"));
        self.tell([self.read(read)?.0]);
        self.ask(move |it| it.failure(write));
        (!self.is_older(write, later)).then_some(Mechanism::PartialWrite)
    }
}
