//! Counters, sets and maps: updates that are lost, and removals that lose.

use ringsim_store::object::datatype::{Context, MapOp, Op, SetOp};
use ringsim_store::{Change, Request};

use super::{Found, RECENT, Walk};
use crate::explain::case::Stamp;
use crate::explain::reason::Mechanism;
use crate::explain::words::some_of;
use crate::history::OpId;
use crate::words::quoted;

/// The members and fields that `op` changes, each with whether it removes it.
fn targets(op: &Op, within: &str) -> Vec<(String, bool)> {
    match op {
        Op::Counter(_) | Op::Register(_) => Vec::new(),
        Op::Flag(on) => vec![(format!("`true`{within}"), !on)],
        Op::Set(ops) => Vec::from_iter(ops.iter().map(|op| match op {
            SetOp::Add(member) => (quoted(member) + within, false),
            SetOp::Remove(member) => (quoted(member) + within, true),
        })),
        Op::Map(ops) => Vec::from_iter(ops.iter().flat_map(|op| match op {
            MapOp::Remove(field) => vec![(format!("`{field}`{within}"), true)],
            MapOp::Update(field, op) => {
                let name = format!("`{field}`{within}");
                [targets(op, &format!(" in {name}")), vec![(name, false)]].concat()
            }
        })),
    }
}

fn sets_register(op: &Op) -> bool {
    let within = |it: &MapOp| matches!(it, MapOp::Update(_, op) if sets_register(op));
    matches!(op, Op::Register(_)) || matches!(op, Op::Map(ops) if ops.iter().any(within))
}

impl<'a> Walk<'a> {
    /// Why a data type shows `rival` where it should show `write`, although no merge chose so.
    pub(super) fn outranked(&self, write: OpId, rival: OpId) -> Found {
        let (ours, theirs) = (self.stamp(write)?, self.stamp(rival)?);
        if let Some(removed) = self.removed(ours, theirs) {
            return self.outlasted([ours, theirs], &removed);
        }
        if let Some(both) = self
            .contested(ours, theirs)
            .filter(|_| ours.event.id < theirs.event.id)
        {
            let [write, rival] = [write, rival].map(|it| self.name(it));
            self.say(format!("{write} removed {both}, and {rival} put that back"));
            self.unaware(ours.op, theirs);
            return Some(Mechanism::ConcurrentRemoval);
        }
        let is_outdated = theirs.value.modified >= ours.value.modified;
        if !(is_outdated && sets_register(&self.update(ours)?.0)) {
            let found = self.forked(write)?;
            let removed = self.contested(theirs, ours);
            removed.inspect(|it| self.say(format!("{} had removed {it}", self.name(rival))));
            return Some(found);
        }
        let [write, rival] = [write, rival].map(|it| self.name(it));
        self.say(format!("{write} and {rival} set one register"));
        self.say("that keeps the value with the later timestamp");
        self.timestamps(ours, theirs);
        Some(Mechanism::LaterTimestamp)
    }

    /// A removal that lost to a concurrent update, both of which a read's answer has.
    pub(super) fn removal_lost(&self, read: OpId) -> Found {
        let answer = self.seen_by(read).filter(|it| it.crdt().is_some())?;
        let seen = (self.stamps.iter().rev()).filter(|it| it.is_in(answer.clock()));
        let seen = seen.take(4 * RECENT).copied();
        let mut pairs = seen.clone().flat_map(|a| seen.clone().map(move |b| [a, b]));
        let (pair, removed) = pairs.find_map(|it| Some((it, self.removed(it[0], it[1])?)))?;
        self.outlasted(pair, &removed)
    }

    /// Why the first of `pair`, which `removed` something, lost to the second.
    fn outlasted(&self, mut pair: [Stamp<'a>; 2], removed: &str) -> Found {
        let [removal, update] = pair.map(|it| self.name(it.op));
        let state = self.value(pair[1].value);
        self.say(format!("{removal} removed {removed}, but {update} was concurrent with that removal, and an update wins"));
        self.say(match self.is_delete(pair[0].op) {
            true => format!("it carries its vnode's whole state, {state}, which is kept beside the tombstone"),
            false if removed.contains("_counter") => "a removal takes only what it has seen, and one vnode's total of a counter stays or goes as a whole".to_owned(),
            false => "a removal takes only what it has seen".to_owned(),
        });
        pair.sort_by_key(|it| it.event.id);
        let [first, second] = pair.map(|it| self.name(it.op));
        let (vnode, made) = (pair[1].vnode?, pair[1].event);
        let trail = self.descent(pair[0].op, made);
        if trail.is_in(self.copy(vnode, made)) {
            self.say(format!("the context of {second} was older than {first}"));
        } else {
            self.say_of(vnode, made, format!("coordinated {second} without {first}"));
            self.lack(vnode, &trail, made);
        }
        Some(Mechanism::ConcurrentRemoval)
    }

    fn update(&self, stamp: Stamp) -> Option<&'a (Op, Option<Context>)> {
        match self.request(stamp.op)? {
            Request::Write(write) if let Change::Update(update) = &write.change => Some(update),
            _ => None,
        }
    }

    /// What `removal` removed and `update` changed, if neither had seen the other.
    fn removed(&self, removal: Stamp, update: Stamp) -> Option<String> {
        let made = self
            .update(update)
            .and(update.value.content.crdt.as_deref())?;
        let is_later = update.event.id > removal.event.id;
        if self.is_delete(removal.op) {
            let held = self.copy(update.vnode?, update.event);
            let is_blind = !is_later || held?.crdt().is_some() && !removal.is_in(held?.clock());
            return (is_blind && !update.is_in(removal.context)).then(|| "the key".to_owned());
        }
        let (both, (_, context)) = (self.contested(removal, update)?, self.update(removal)?);
        let left = removal.value.content.crdt.as_deref()?;
        let is_seen = (context.clone().unwrap_or_else(|| left.context())).descends(&made.context())
            || is_later && self.descent(removal.op, update.event).has(update.value);
        (!is_seen).then_some(both)
    }

    /// The members and fields that `removal` removes and `update` changes, if there are any.
    fn contested(&self, removal: Stamp, update: Stamp) -> Option<String> {
        let [mut both, theirs] =
            [self.update(removal)?, self.update(update)?].map(|it| targets(&it.0, ""));
        both.retain(|(name, removes)| *removes && theirs.contains(&(name.clone(), false)));
        both.first().filter(|_| removal.op != update.op)?;
        Some(some_of(both.into_iter().map(|(name, _)| name)))
    }
}
