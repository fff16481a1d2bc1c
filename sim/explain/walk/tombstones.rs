//! Tombstones that were never written, went too soon, or never went.

use ringsim_store::protocol::trace::{Note, Why};
use ringsim_store::{Bug, DeleteMode, MessageKind, Object, Sibling};

use super::reads::Sight;
use super::{Found, Walk};
use crate::check::Role;
use crate::explain::case::{Change, siblings};
use crate::explain::reason::Mechanism;
use crate::explain::record::{Vnode, answer, placed};
use crate::history::OpId;
use crate::trace::{Event, What};
use crate::words::seconds;

impl<'a> Walk<'a> {
    /// A delete that left what `later` shows, since it found nothing to delete.
    pub(super) fn nothing_deleted(&self, delete: OpId, later: &Sight<'a>) -> Found {
        let (own, name) = (self.sight(delete)?, self.name(delete));
        let found = self.values(own.result);
        self.say(format!("{name} had no context, so it read the key first; that read found {found}, so it was acknowledged and wrote no tombstone"));
        let live = siblings(later.result)
            .iter()
            .filter(|it| !it.content.deleted);
        let mut left = self
            .subject
            .named(Role::Survivor)
            .into_iter()
            .chain(live.flat_map(Sibling::writes));
        let Some(write) =
            left.find(|it| self.stamp(*it).is_some_and(|it| it.event.id < own.event.id))
        else {
            return Some(Mechanism::NothingDeleted);
        };
        if self.overlooks(&own, write) {
            self.ask(move |it| it.missed(&own, write));
            return Some(Mechanism::NothingDeleted);
        }
        // An earlier delete had taken it from the vnodes that were read, but not from all.
        let trail = self.descent(write, own.event);
        for (vnode, held) in self.copies(own.event) {
            if !held.is_tombstone() && trail.is_in(Some(held)) {
                let said = format!("still held {}, and went unheard", self.values(Some(held)));
                self.say_of(vnode, own.event, said);
                for earlier in siblings(own.result) {
                    self.lack(vnode, &self.descent(earlier.write, own.event), own.event);
                }
            }
        }
        Some(Mechanism::NothingDeleted)
    }

    /// How a value that `sight` shows outlived the tombstone of `reap`.
    pub(super) fn revival(&self, reap: Change<'a>, sight: &Sight<'a>) -> Found {
        let delete = siblings(reap.before).last()?.write;
        let is_old = |it: &&Sibling| !it.content.deleted && !self.is_older(delete, it.write);
        let value = siblings(sight.result).iter().find(is_old)?;
        self.survival(value, reap, sight.event)
    }

    /// How a deleted value came to be among a read's siblings, beside what followed the delete.
    pub(super) fn revived(&self, read: OpId) -> Found {
        let (write, delete) = (
            self.subject.named(Role::Returned)?,
            self.subject.named(Role::Missed)?,
        );
        let sight = self.sight(read).filter(|_| self.is_delete(delete))?;
        let value = siblings(sight.result).iter().find(|it| it.write == write)?;
        let (made, buried) = (self.stamp_of(value)?.event, self.stamp(delete)?.event);
        self.showed(None, &[write]);
        if made.id > buried.id {
            let ([name, delete], at) = ([write, delete].map(|it| self.name(it)), seconds(made.at));
            self.say(format!(
                "{name} got a new clock at {at}, which {delete} does not cover"
            ));
            return self.coordinated_twice(write);
        }
        let trail = self.descent(delete, sight.event);
        let mut reaps = self.past(sight.event).filter(|it| it.why == Why::Reaped);
        self.survival(value, reaps.find(|it| trail.is_in(it.before))?, sight.event)
    }

    /// How a tombstone outlived a reap of it that came before `until`.
    pub(super) fn outlived(&self, tombstone: &'a Sibling, until: &'a Event) -> Found {
        let mut reaps = self.past(until).filter(|it| it.why == Why::Reaped);
        let reap = reaps.find(|it| siblings(it.before).contains(tombstone))?;
        self.survival(tombstone, reap, self.events.last()?)
    }

    /// Where `value` was when a tombstone was reaped, and how it came back before `until`.
    pub(super) fn survival(&self, value: &'a Sibling, reap: Change<'a>, until: &'a Event) -> Found {
        let tombstone = siblings(reap.before).last()?;
        let delete = tombstone.write;
        let is_alike = |it: &&Change| {
            (it.why, it.event.op, it.before) == (Why::Reaped, reap.event.op, reap.before)
        };
        let reaps = self.changes.iter().filter(is_alike).map(|it| it.event);
        let reap = reaps.clone().rfind(|it| it.id < until.id)?;
        let has = |copy: Option<&Object>| siblings(copy).iter().any(|it| it.write == value.write);
        let gains = (self.changes.iter()).filter(|it| has(it.after) && !has(it.before));
        let comeback = (gains.clone()).find(|it| (reap.id..until.id).contains(&it.event.id));
        let anew = comeback.filter(|it| it.why == Why::Coordinated && value.write != delete);
        let is_later = |it: &Sibling| it.write == value.write && it.modified > tombstone.modified;
        if let Some(it) = anew.filter(|it| siblings(it.after).iter().any(is_later)) {
            return self.stamped_late(value.write, delete, it.event);
        }
        let (name, at) = (self.name(delete), seconds(reap.at));
        self.tell(reaps.filter(|it| it.id < until.id));
        self.say(format!(
            "so from {at} on there was no record there of {name}"
        ));
        let brought_it = |(partition, _): Vnode| match comeback {
            Some(it) if it.why == Why::Received => it.vnode.0 == partition,
            other => other.is_none_or(|it| it.why == Why::Repaired),
        };
        let mut holders = self.copies(reap);
        holders.retain(|vnode, held| has(Some(held)) && brought_it(*vnode));
        for &vnode in holders.keys() {
            let gain = (gains.clone()).rfind(|it| it.vnode == vnode && it.event.id < reap.id)?;
            self.say_of(vnode, reap, format!("still held {}", self.value(value)));
            if self.is_primary(vnode, reap) == Some(false) {
                self.stood_in(vnode, gain.event);
                self.unhanded(vnode, gain.event, reap);
            } else if value.write == delete {
                self.no_reap(vnode, delete, reap);
            } else {
                self.lack(vnode, &self.descent(delete, reap), reap);
            }
        }
        let name = self.name(value.write);
        if let Some(Change { event, .. }) = comeback {
            let at = seconds(event.at);
            self.say(format!("{name} came back at {at}, later than the reap"));
            self.tell([*event]);
            self.delays(event);
            self.ask(move |it| it.coordinated_twice(value.write));
        }
        Some(Mechanism::ReapedTooSoon)
    }

    /// A write that was coordinated, at `event`, after a delete. No tombstone would have stopped it.
    fn stamped_late(&self, write: OpId, delete: OpId, event: &'a Event) -> Found {
        let ([name, delete], at) = ([write, delete].map(|it| self.name(it)), seconds(event.at));
        self.say(format!(
            "{name} got a new clock and timestamp at {at}, later than those of {delete}"
        ));
        self.tell([event]);
        self.delays(event);
        self.ask(move |it| it.coordinated_twice(write));
        Some(Mechanism::LaterTimestamp)
    }

    /// Why a vnode still had a tombstone at `until`.
    pub(super) fn unreaped(&self, vnode: Vnode, until: &'a Event) -> Found {
        let delete = siblings(self.copy(vnode, until)).last()?.write;
        let name = self.name(delete);
        self.say_of(vnode, until, format!("still had the tombstone of {name}"));
        self.say("listings, $bucket and $key name a key until that is reaped");
        self.no_reap(vnode, delete, until);
        Some(Mechanism::UnreapedTombstone)
    }

    /// Tells why a vnode had not reaped the tombstone of `delete` by `until`.
    fn no_reap(&self, vnode: Vnode, delete: OpId, until: &'a Event) -> Option<bool> {
        let config = &self.settings(delete)?.config;
        if config.delete_mode == DeleteMode::Keep {
            self.say("with delete_mode = keep it never is");
            return None;
        }
        let later = self.between(self.stamp(delete)?.event, until);
        let choices = later.filter(|it| placed(it).is_some() && it.key() == self.key);
        let mut reads = Vec::from_iter(choices.map(|it| self.exchange(it, until)));
        reads.retain(|all| all.iter().any(|it| it.sends() == Some(MessageKind::Get)));
        let mut orders =
            (reads.iter().flatten()).filter(|it| it.sends() == Some(MessageKind::Reap));
        if let Some(&order) =
            orders.rfind(|it| it.message().and_then(|it| it.partition()) == Some(vnode.0))
        {
            let (read, at) = (self.work(order), seconds(order.at));
            self.say(format!("{read} asked for a reap at {at}"));
            self.say("a vnode first waits out delete_mode, with a timer that is only in memory");
            let Some(arrived) = self.arrival(order, until) else {
                return Some(self.hindrances(&[order], until));
            };
            let is_refusal =
                |it: &&Event| matches!(it.what, What::Noted(Note::Refused(at, _)) if at == vnode.0);
            let refusal = self.between(order, until).find(is_refusal);
            return Some(self.tell(self.halt(vnode.1, arrived, until).or(refusal)));
        }
        self.say("only a read that gets a copy from every primary has a tombstone reaped");
        if reads.is_empty() {
            self.say(match self.history[delete].is_ok() {
                true => "the one that follows the delete had not begun",
                false => "none had begun; one follows a delete only if that succeeds",
            });
            self.ask(move |it| it.failure(delete));
        }
        for read in [reads.first()?, reads.last()?] {
            self.say(format!("{} had asked for none", self.work(read[0])));
            if self.absences(read[0], None) || self.hindrances(read, until) {
                continue;
            }
            for (vnode, event, held) in read.iter().copied().filter_map(answer) {
                if !held.is_some_and(Object::is_tombstone) {
                    self.say_of(vnode, event, format!("held {}", self.values(held)));
                    self.lack(vnode, &self.descent(delete, event), event);
                }
            }
            let repairs = read
                .iter()
                .any(|it| it.sends() == Some(MessageKind::Repair));
            if repairs && config.has(Bug::RepairPreventsReap) {
                self.say("with the bug `repair-prevents-reap` it repaired instead of reaping");
            }
        }
        None
    }
}
