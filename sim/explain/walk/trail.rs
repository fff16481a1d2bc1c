//! Following one write from version to version.

use ringsim_store::object::{Discard, Rule};
use ringsim_store::protocol::trace::Note;
use ringsim_store::{Object, Set, Sibling};

use super::Walk;
use crate::explain::case::siblings;
use crate::explain::record::stamped;
use crate::history::{Kind, OpId};
use crate::trace::{Event, What};

/// A write, and what stands for it: a version that has any of this has the write.
#[derive(Clone)]
pub(super) struct Trail {
    pub write: OpId,
    /// The write, and those that built on it or rightly took its place.
    heirs: Set<OpId>,
    /// Whether a delete is among the heirs, so that having nothing may be right.
    is_deleted: bool,
}

/// A merge's choice of one value over another.
#[derive(Clone, Copy)]
pub(super) struct Defeat<'a> {
    pub event: &'a Event,
    pub lost: &'a Sibling,
    pub kept: &'a Sibling,
    pub rule: Rule,
}

impl Trail {
    pub fn has(&self, sibling: &Sibling) -> bool {
        sibling.writes().any(|it| self.counts(it))
    }

    pub fn counts(&self, write: OpId) -> bool {
        self.heirs.contains(&write)
    }

    pub fn is_in(&self, object: Option<&Object>) -> bool {
        siblings(object).iter().any(|it| self.has(it))
    }

    /// Whether a reader who gets `object` has missed the write.
    pub fn is_missing_from(&self, object: Option<&Object>) -> bool {
        !(self.is_in(object) || self.is_deleted && object.is_none_or(Object::is_tombstone))
    }

    /// The choices against it that `event` made, if that is a merge.
    pub fn defeats<'e>(&self, event: &'e Event) -> Vec<Defeat<'e>> {
        let (discards, versions): (_, Vec<&Object>) = match &event.what {
            What::Noted(Note::Stored(it)) => {
                (&it.discards, it.before.iter().chain(&it.incoming).collect())
            }
            What::Noted(Note::Merged(it)) => (&it.discards, it.versions.iter().collect()),
            What::Remained(it) => (
                &it.discards,
                it.replicas.iter().flat_map(|it| &it.1).collect(),
            ),
            _ => return Vec::new(),
        };
        let values = versions.iter().flat_map(|it| it.siblings());
        let find = |(_, vtag)| values.clone().find(|it| it.vtag == vtag);
        let defeat = |it: &Discard| {
            Some(Defeat {
                event,
                lost: find(it.lost).filter(|it| self.has(it))?,
                kept: find(it.kept)?,
                rule: it.rule,
            })
        };
        discards.iter().filter_map(defeat).collect()
    }
}

impl Walk<'_> {
    /// The trail of `write` up to `until`, with only the writes that follow it.
    pub(super) fn descent(&self, write: OpId, until: &Event) -> Trail {
        self.trail(write, until, |_, follows| follows)
    }

    /// The trail of `write` up to `until`. A write may be its heir if it follows it, by its context
    /// or by the state that it built on, or else if a merge chose it, and it is no older.
    pub(super) fn trail(
        &self,
        write: OpId,
        until: &Event,
        is_heir: impl Fn(OpId, bool) -> bool,
    ) -> Trail {
        let mut trail = Trail {
            write,
            heirs: Set::from_iter([write]),
            is_deleted: false,
        };
        let span = self.stamp(write).map(|it| it.event.id)..=Some(until.id);
        for &event in self.events.iter().filter(|it| span.contains(&Some(it.id))) {
            let follows = |op: &OpId| match self.bases.get(op) {
                Some(base) => base.is_some_and(|it| trail.heirs.contains(&it)),
                None => trail.is_in(self.source(*op).and_then(|it| self.seen_by(it))),
            };
            let heir = stamped(event).and(event.op).filter(follows);
            let heir = heir.filter(|&op| is_heir(op, true));
            let is_due = |&op: &OpId| !self.is_older(op, write) && is_heir(op, false);
            let winners = trail.defeats(event).into_iter().map(|it| it.kept.write);
            trail.heirs.extend(winners.filter(is_due).chain(heir));
        }
        trail.is_deleted = trail.heirs.iter().any(|&op| self.is_delete(op));
        trail
    }

    /// The only value without a write is the tombstone that a leader leaves for a missing key.
    pub(super) fn is_delete(&self, op: OpId) -> bool {
        (op.known()).is_none_or(|it| self.history[it].kind == Kind::Delete)
    }

    /// The operation whose answer gave a write its context. A delete without one reads first.
    pub(super) fn source(&self, write: OpId) -> Option<OpId> {
        let own = self.is_delete(write).then_some(write);
        self.history[write.known()?].context_source().or(own)
    }
}
