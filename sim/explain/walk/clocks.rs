//! Clocks that mislead: counters given out twice.

use ringsim_store::protocol::trace::Why;
use ringsim_store::{Bug, Map, Object};

use super::trail::Defeat;
use super::{Found, Walk};
use crate::explain::case::{Change, Stamp};
use crate::explain::reason::Mechanism;
use crate::history::OpId;
use crate::trace::Event;
use crate::words::seconds;

/// Whether `later` was given a counter that its vnode had given out by the time of `earlier`.
fn reissues([earlier, later]: &[Stamp; 2]) -> bool {
    let dots = earlier.dot.zip(later.dot);
    let is_spent = dots.is_some_and(|(old, new)| old.actor == new.actor && new <= old);
    is_spent && earlier.event.id < later.event.id
}

impl<'a> Walk<'a> {
    /// Why a clock covered a value that no client had replaced.
    pub(super) fn covered(&self, defeat: Defeat<'a>) -> Found {
        let ours = self.stamp_of(defeat.lost)?;
        if let Some(pair) = self.clash(ours, defeat.event) {
            self.ask(move |it| it.outlived(defeat.kept, pair[1].event));
            return self.reissue(pair);
        }
        let theirs = self.stamp_of(defeat.kept)?;
        let [lost, kept] = [ours, theirs].map(|it| self.name(it.op));
        let dots = ours.dot.zip(theirs.dot);
        if let Some(read) = self
            .source(theirs.op)
            .filter(|_| ours.is_in(theirs.context))
        {
            let (name, found) = (self.name(read), self.values(self.seen_by(read)));
            self.say(format!(
                "{kept} had the context of {name}, which covers {lost}, and came with {found}"
            ));
        } else if dots.is_some_and(|(old, new)| old.actor == new.actor && old < new) {
            self.unaware(ours.op, theirs);
            self.say(match ours.vnode {
                None => "a Dynamo-style coordinator has one counter for all its writes, so each covers those before it".to_owned(),
                Some(_) => format!("one vnode coordinated both, and gave {kept} the higher counter"),
            });
        }
        Some(Mechanism::CoveredClock)
    }

    /// Why an update is not in a state that it was merged into: its vnode forgot it, or an earlier one.
    pub(super) fn forked(&self, update: OpId) -> Found {
        let ours = self
            .stamp(update)
            .filter(|_| self.history[update].kind.updates())?;
        if let Some(pair) = self.clash(ours, self.events.last()?) {
            return self.reissue(pair);
        }
        // A set or a map has a clock of its own, which goes with its state.
        let has_state = |copy: Option<&Object>| copy.is_some_and(|it| it.crdt().is_some());
        let mut past = self
            .past(ours.event)
            .filter(|it| Some(it.vnode) == ours.vnode);
        let end =
            past.find(|it| has_state(it.before) && (it.is_erasure() || !has_state(it.after)))?;
        let actor = |it: &Stamp| it.dot.map(|it| it.actor);
        let mut earlier = self.stamps.iter().filter(|it| it.event.id < end.event.id);
        earlier.find(|it| actor(it) == actor(&ours))?;
        self.tell([end.event]);
        let name = self.name(update);
        let how = if has_state(end.after) {
            "went back"
        } else {
            "began again"
        };
        self.say(format!("so its count within the data type {how}, and {name} got a dot that older states and contexts cover"));
        Some(Mechanism::ReissuedCounter)
    }

    /// A write before `until` whose counter `ours` got again, or the other way round. They are in order.
    fn clash(&self, ours: Stamp<'a>, until: &Event) -> Option<[Stamp<'a>; 2]> {
        let others = (self.stamps.iter().rev()).filter(|it| it.event.id < until.id);
        let pairs = others.flat_map(|&other| [[other, ours], [ours, other]]);
        pairs.filter(reissues).min_by_key(|[a, b]| a.dot != b.dot)
    }

    /// How a vnode came to give out a counter again.
    fn reissue(&self, [earlier, later]: [Stamp<'a>; 2]) -> Found {
        let (vnode, old, new) = (later.vnode?, earlier.dot?.counter, later.dot?.counter);
        let [first, second] = [earlier, later].map(|it| self.name(it.op));
        let (at, name) = (seconds(later.event.at), self.vnode(vnode, later.event));
        self.say(format!(
            "at {at} {name} reissued a dot: {second} got counter {new}, and {first} had got {old}"
        ));
        self.say("so a clock that covers the old dot covers the new");
        let knows = |copy: Option<&Object>| copy.is_some_and(|it| earlier.is_in(it.clock()));
        let past = Vec::from_iter(self.past(later.event).filter(|it| it.vnode == vnode));
        if let Some(at) = (past.iter()).position(|it| knows(it.before) && !knows(it.after)) {
            let forgot = seconds(past[at].event.at);
            self.say(format!("that vnode had forgotten its count at {forgot}"));
            let is_refill = |it: &&Change| it.before.is_none() && it.why != Why::Coordinated;
            self.tell([past[at].event]);
            if self.tell(past[..at].last().filter(is_refill).map(|it| it.event)) {
                self.say("with that copy the key was not new to it, so it began no new epoch");
            }
        }
        // Where the old clock had lived on meanwhile.
        for (holder, held) in self.copies(later.event) {
            let gain = |it: &Change| it.vnode == holder && knows(it.after) && !knows(it.before);
            if let Some(gain) = self
                .past(later.event)
                .find(gain)
                .filter(|_| holder != vnode && knows(Some(held)))
            {
                let said = format!(
                    "still had the old clock at {at}, with {}",
                    self.values(Some(held))
                );
                self.say_of(holder, later.event, said);
                if self.is_primary(holder, gain.event) == Some(false) {
                    self.stood_in(holder, gain.event);
                }
            }
        }
        let settings = self.settings(later.op)?;
        if settings.props.as_ref()?.last_write_wins {
            self.say("with last_write_wins a vnode counts on from the client's context");
        }
        for bug in [Bug::NoKeyEpochs, Bug::NoEpochOnRepair] {
            (settings.config.has(bug)).then(|| self.say(format!("the bug `{bug}` is on")));
        }
        Some(Mechanism::ReissuedCounter)
    }

    /// A dot that was given out twice: to acknowledged writes, if there is such a one.
    pub(super) fn any_reissue(&self) -> Found {
        let (mut first, mut pairs) = (Map::default(), Vec::new());
        for &stamp in &self.stamps {
            let dot = stamp.dot.map(|it| (it.actor, it.counter));
            pairs.push([*first.entry(dot).or_insert(stamp), stamp]);
        }
        let has_failed = |pair: &[Stamp; 2]| pair.iter().any(|it| !self.history[it.op].is_ok());
        self.reissue(pairs.into_iter().filter(reissues).min_by_key(has_failed)?)
    }

    /// Why a counter has a number that its increments do not allow, if none of them is lost.
    pub(super) fn miscounted(&self) -> Found {
        let is_second = |it: &&Stamp| self.stamp(it.op).map(|it| it.event.id) < Some(it.event.id);
        match self.stamps.iter().find(is_second) {
            Some(stamp) => self.coordinated_twice(stamp.op),
            None => self.any_reissue(),
        }
    }
}
