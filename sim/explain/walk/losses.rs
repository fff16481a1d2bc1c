//! What is wrong at the end of a run: writes that are gone, and replicas that differ.

use ringsim_store::Object;
use ringsim_store::object::{Causality, Rule};
use ringsim_store::protocol::trace::Why;

use super::reads::Sight;
use super::trail::{Defeat, Trail};
use super::{Found, RECENT, Walk};
use crate::check::Role;
use crate::explain::case::{Change, siblings};
use crate::explain::reason::Mechanism;
use crate::explain::record::{Answer, vnode_of};
use crate::history::OpId;
use crate::trace::What;

impl<'a> Walk<'a> {
    pub(super) fn last_sight(&self) -> Option<Sight<'a>> {
        let event = *self.events.last()?;
        let What::Remained(it) = &event.what else {
            return None;
        };
        let answers = (it.replicas.iter()).map(|(at, held)| (vnode_of(at), event, held.as_ref()));
        Some(Sight {
            op: None,
            event,
            result: it.merged.as_ref(),
            answers: answers.collect(),
        })
    }

    /// Why an acknowledged write is gone. Its check names the last write that carried it on, and
    /// the one that prevailed, if there are such.
    pub(super) fn lost(&self, write: OpId) -> Found {
        let sight = self.last_sight()?;
        if self.is_delete(write) {
            self.showed(None, self.subject.named(Role::Survivor).as_slice());
        }
        if self.stamp(write).is_none() && self.is_delete(write) {
            return self.nothing_deleted(write, &sight);
        }
        let [carrier, rival] = [Role::Related, Role::Survivor].map(|it| self.subject.named(it));
        // A later write carries a change on. Any other has replaced it only in vain, if it failed.
        let is_vain = |op: OpId| !self.history[op].is_ok() && !self.history.endings.is_kept(op);
        let carries = carrier.is_some() || self.history[write].kind.updates();
        let is_heir = |op, follows| follows && carries || is_vain(op) && Some(op) != rival;
        let trail = self.trail(write, sight.event, is_heir);
        let Some(rival) = rival else {
            return self.destroyed(&trail, &sight);
        };
        let defeats = self.events.iter().flat_map(|it| trail.defeats(it));
        // What a read of a write-once key passes over stays where it is.
        let is_passing = |it: &Defeat| it.rule == Rule::EqualClock && self.is_write_once(*it);
        let defeats = defeats.filter(|it| it.kept.write == rival && !is_passing(it));
        if let Some(defeat) = defeats.min_by_key(|it| it.lost.write != carrier.unwrap_or(write)) {
            return self.defeat(&trail, defeat);
        }
        let mut reaps = self.past(sight.event).filter(|it| it.why == Why::Reaped);
        match reaps.find(|it| trail.is_in(it.before)) {
            Some(reap) => self.survival(self.stamp(rival)?.value, reap, sight.event),
            None if self.is_delete(write) || !trail.is_in(sight.result) => {
                self.destroyed(&trail, &sight)
            }
            None => self.outranked(write, rival),
        }
    }

    /// Why no replica has a write at the end, although nothing prevailed over it.
    fn destroyed(&self, trail: &Trail, sight: &Sight<'a>) -> Found {
        if trail.is_in(sight.result) {
            return self.forked(trail.write);
        }
        // If a merge lost a copy, it was not faults alone that did away with it.
        let mut ends =
            (self.changes.iter()).filter(|it| trail.is_in(it.before) && !trail.is_in(it.after));
        let is_merged = ends.clone().any(|it| it.incoming.is_some());
        if (is_merged || !ends.any(Change::is_erasure))
            && let Some(found) = self.forked(trail.write)
        {
            return Some(found);
        }
        let name = self.name(trail.write);
        self.say(format!("at the end no replica has {name}"));
        for change in self.changes.iter().filter(|it| trail.is_in(it.before)) {
            let heir = (siblings(change.before).iter().find(|it| trail.has(it))?).write;
            if change.is_erasure() {
                let how = if self.is_change(trail.write) {
                    "had gone into"
                } else {
                    "had given way to"
                };
                let said = || format!("{name} {how} {}", self.name(heir));
                (heir != trail.write).then(|| self.say(said()));
                self.tell([change.event]);
            }
        }
        for &(vnode, ..) in &sight.answers {
            self.lack(vnode, trail, sight.event);
        }
        for (vnode, held) in self.copies(sight.event) {
            if trail.is_in(Some(held)) {
                self.say_of(
                    vnode,
                    sight.event,
                    "still had it, but no longer served the key",
                );
            }
        }
        Some(Mechanism::CopiesLost)
    }

    /// Why the primaries differ at the end.
    pub(super) fn divergence(&self) -> Found {
        let mut sight = self.last_sight()?;
        let (end, mut all) = (sight.event, sight.answers.clone());
        all.retain(|(vnode, ..)| self.is_primary(*vnode, end) == Some(true));
        for &(vnode, _, held) in &all {
            self.say_of(vnode, end, format!("held {}", self.values(held)));
        }
        // The latest write that some primaries show, or have reaped, and some do not.
        let shows = |trail: &Trail, &(vnode, _, held): &Answer| {
            let parting = self.parting(vnode, trail, end).filter(|_| held.is_none());
            trail.is_in(held) || parting.is_some_and(|it| it.why == Why::Reaped)
        };
        let latest = self.stamps.iter().rev().take(RECENT).map(|it| it.value);
        for value in latest.chain(all.iter().flat_map(|(.., held)| siblings(*held))) {
            let trail = self.descent(value.write, end);
            sight.answers.clone_from(&all);
            (sight.answers).retain(|(.., held)| trail.is_missing_from(*held));
            if !sight.answers.is_empty() && all.iter().any(|it| shows(&trail, it)) {
                self.say(format!("they differ by {}", self.name(trail.write)));
                self.shortfalls(&sight, &trail);
                break;
            }
        }
        let copies = all.iter().map(|(.., held)| *held);
        let most = (copies.clone().flatten()).max_by_key(|it| it.siblings().len())?;
        let is_equal = |it: &Object| it.clock().compare(most.clock()) == Causality::Equal;
        self.say(match self.settings(OpId::NONE)?.config.anti_entropy {
            _ if copies.clone().all(|it| it.is_some_and(is_equal)) => {
                self.ask(move |it| it.without_dots(most).or_else(|| it.any_reissue()));
                "their clocks are equal, and read repair and anti-entropy compare only clocks"
            }
            false => "no read mended that, and anti-entropy is off",
            true if self.changes.iter().any(|it| it.why == Why::Wiped) => {
                "no read mended that, nor anti-entropy, whose hash trees can outlive a wipe"
            }
            true => "no read mended that, nor anti-entropy",
        });
        Some(Mechanism::NeverRepaired)
    }
}
