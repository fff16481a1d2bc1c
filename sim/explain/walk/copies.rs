//! Why a vnode did not have a write.

use ringsim_store::protocol::trace::{Placed, Why};
use ringsim_store::{Message, Object};

use super::Walk;
use super::trail::Trail;
use crate::explain::case::{Change, siblings};
use crate::explain::record::{Vnode, node_of, vnode_of};
use crate::trace::{Event, What};
use crate::words::seconds;

fn is_end(event: &Event) -> bool {
    matches!(event.what, What::Remained(_))
}

impl<'a> Walk<'a> {
    /// The last change before `until` that left a vnode without a write: one of its own, or the
    /// merge by which the write's coordinator discarded it at once.
    pub(super) fn parting(&self, vnode: Vnode, trail: &Trail, until: &Event) -> Option<Change<'a>> {
        let has = |it: &Change| [it.before, it.incoming].iter().any(|it| trail.is_in(*it));
        let is_birth = |it: &Change| it.why == Why::Coordinated && it.event.op == Some(trail.write);
        let mut changes = (self.past(until)).filter(|it| it.vnode == vnode || is_birth(it));
        changes.find(has).filter(|it| !trail.is_in(it.after))
    }

    /// Tells why a vnode was without a write at `until`.
    pub(super) fn lack(&self, vnode: Vnode, trail: &Trail, until: &'a Event) {
        let (mut next, mut seen) = (Some(vnode), Vec::new());
        while let Some(vnode) = next.filter(|it| !seen.contains(it)) {
            seen.push(vnode);
            let Some(parting) = self.parting(vnode, trail, until) else {
                next = self.never_had(vnode, trail, until);
                continue;
            };
            self.tell([parting.event]);
            self.ask_of_defeat(trail, parting.event);
            let is_heir = |it: &Change| it.why == Why::Received && it.vnode.0 == vnode.0;
            let heir = self.past(parting.event).find(is_heir).map(|it| it.vnode);
            next = heir.filter(|_| parting.why == Why::HandedOff);
        }
    }

    /// Tells why a write never came to a vnode. Returns the vnode that it went to instead, if
    /// that is without it too.
    fn never_had(&self, vnode: Vnode, trail: &Trail, until: &'a Event) -> Option<Vnode> {
        let is_whole = self.full_at.is_none_or(|id| id > until.id);
        let Some(made) = self.stamp(trail.write).filter(|_| is_whole) else {
            self.say_of(vnode, until, "lacked it for a reason outside the record");
            return None;
        };
        let has_it = |it: &Object| Some(it.key()) == self.key && trail.is_in(Some(it));
        let is_for_it = |to, it: &Message| it.partition().map(|at| (at, to)) == Some(vnode);
        let sent = Vec::from_iter(self.between(made.event, until).filter(|event| {
            matches!(&event.what, What::Sent(to, it) if is_for_it(*to, it) && it.cargo().iter().any(has_it))
        }));
        // A put that was coordinated twice may have had other vnodes the second time.
        let stamps = self
            .stamps
            .iter()
            .filter(|it| it.op == made.op && it.event.id < until.id);
        let has_vnode = |it: &Placed| it.replicas.iter().any(|it| vnode_of(it) == vnode);
        let mut with_it =
            stamps.filter(|it| self.placement(it.event).is_some_and(|it| has_vnode(it.1)));
        let made = with_it.next().copied().unwrap_or(made);
        let ((choice, placed), name) = (self.placement(made.event)?, self.name(trail.write));
        let meant = (placed.replicas.iter().map(vnode_of)).find(|it| it.0 == vnode.0);
        let is_owner = self.is_primary(vnode, until) != Some(false);
        if meant == Some(vnode) {
            // The coordinator sends a write on once its own vnode has answered.
            if sent.is_empty() && made.vnode != Some(vnode) {
                self.say_of(vnode, until, format!("had not been sent {name}"));
                let own = (self.next(made.event)).filter_map(|it| self.hindrance(it, until));
                self.tell(own.filter(|it| it.fault.is_some()));
                self.delays(made.event);
            }
        } else if !is_owner {
            self.say_of(vnode, until, format!("had not stood in for {name}"));
        } else if placed.primaries.iter().all(|it| vnode_of(it) != vnode) {
            let n = placed.primaries.len();
            let said = match placed.primaries.iter().find(|it| it.partition == vnode.0) {
                None => format!("was no primary for {name}, whose n_val was only {n}"),
                Some(it) => format!(
                    "was no primary for {name}, whose coordinator had node {} as the owner of that partition",
                    it.node
                ),
            };
            self.say_of(vnode, until, said);
        } else if !self.absences(choice, Some(vnode.1)) {
            self.delays(choice);
        }
        let tries = sent.first().into_iter().chain(sent.last());
        self.hindrances(&Vec::from_iter(tries.copied()), until);

        let other = meant.filter(|it| *it != vnode && (is_owner || is_end(until)))?;
        self.say_of(other, choice, "was chosen for it instead");
        if !trail.is_in(self.copy(other, until)) {
            return Some(other);
        }
        self.unhanded(other, made.event, until);
        None
    }

    /// Tells how a vnode came to hold what it did at `until`, if that was by a loss of its copy, as
    /// a fallback, or from one that handed off only after the write of `trail` was made.
    pub(super) fn provenance(&self, vnode: Vnode, trail: &Trail, until: &'a Event) -> Option<()> {
        let changed = |vnode, until| {
            let mut own = self.past(until).filter(|it| it.vnode == vnode);
            own.find(|it| siblings(it.before) != siblings(it.after))
        };
        let (last, made) = (changed(vnode, until)?, self.stamp(trail.write)?.event);
        let as_fallback = |it: Change<'a>| {
            (self.is_primary(it.vnode, it.event) == Some(false)).then_some(())?;
            let (held, since) = (self.values(Some(it.after?)), seconds(it.event.at));
            self.say_of(it.vnode, it.event, format!("had held {held} since {since}"));
            self.stood_in(it.vnode, it.event).and(Some(()))
        };
        if last.is_erasure() {
            return self.tell([last.event]).then_some(());
        } else if last.why != Why::Received || last.event.id < made.id {
            return as_fallback(last);
        }
        let (sender, _) = self.copies(made).into_iter().find(|&(other, held)| {
            other.0 == vnode.0 && other != vnode && Some(held) == last.incoming
        })?;
        as_fallback(changed(sender, made)?)?;
        let at = seconds(last.event.at);
        self.say(format!("that fallback handed off only at {at}"));
        self.tell([last.event]).then_some(())
    }

    /// Tells why a vnode that no longer serves its partition still had its copy at `until`.
    pub(super) fn unhanded(&self, vnode: Vnode, since: &Event, until: &'a Event) {
        let ((partition, node), meanwhile) = (vnode, self.between(since, until).rev());
        let transfers = meanwhile.clone().filter(|event| match &event.what {
            What::Sent(to, Message::Handoff(it)) => {
                it.partition == partition && [*to, node_of(event)].contains(&node)
            }
            _ => false,
        });
        let stuck = transfers.take(2).find_map(|it| self.hindrance(it, until));
        let is_retired = |it: &&Event| node_of(it) == node && matches!(it.what, What::Retired);
        let cleared = &self.verdicts.cleared;
        let is_needed = |it: &&Event| it.fault.is_some_and(|it| !cleared.contains(&it));
        let retired = self.before(until).find(is_retired).filter(is_needed);
        if let Some(event) = stuck.or(retired) {
            self.say_of(vnode, until, "had not handed it off");
            self.tell([event]);
            return;
        }
        let said = match self.is_primary(vnode, since) {
            Some(false) if !is_end(until) => {
                "had not handed it off, which takes an owner that looks up, and a minute or two without requests"
            }
            _ => "had not handed it off",
        };
        self.say_of(vnode, until, said);
        // These may have put the handoff off, or it may not have been due. A run without them tells.
        let mut own = meanwhile.filter(|it| node_of(it) == node).filter(is_needed);
        self.tell(own.find(|event| match event.what {
            What::Noticed(peer) => self.primaries(until).contains(&(partition, peer)),
            ref other => matches!(other, What::Ended | What::Paused),
        }));
    }
}
