//! Answers that have a value which they should not.

use ringsim_store::Object;
use ringsim_store::protocol::trace::Why;

use super::{Found, RECENT, Walk};
use crate::explain::case::Stamp;
use crate::explain::reason::Mechanism;
use crate::history::OpId;
use crate::words::counted;

impl<'a> Walk<'a> {
    /// Why a read returned siblings: those that a check names, or else the last two.
    pub(super) fn siblings(&self, read: OpId) -> Found {
        let object = self.response(read)?.object()?;
        let values = (object.siblings().iter()).filter(|_| object.crdt().is_none());
        let mut stamps = Vec::from_iter(values.filter_map(|it| self.stamp_of(it)));
        let is_named = |it: &&Stamp| self.subject.has(read) && self.subject.has(it.op);
        if stamps.iter().filter(is_named).count() > 1 {
            stamps.retain(|it| is_named(&it));
        }
        stamps.sort_by_key(|it| it.event.id);
        let &[first, second] = stamps.last_chunk()?;
        self.showed_siblings(object);
        if first.op == second.op {
            return self.coordinated_twice(first.op);
        } else if self.rival(second.op).is_some_and(|it| it.op == first.op) {
            return self.raced(second.op);
        }
        self.ask(move |it| it.without_dots(object));
        self.ask(move |it| {
            let (read, values) = (it.name(read), it.values(Some(object)));
            it.say(format!("{read} returned {values}"));
            it.say("with allow_mult, concurrent values are all kept");
            (!first.is_in(second.context)).then(|| it.unaware(first.op, second))?;
            it.ask(move |it| it.coordinated_twice(second.op));
            Some(Mechanism::Siblings)
        });
        None
    }

    /// Siblings that a write's context covered, and that were kept because they have no dots.
    pub(super) fn without_dots(&self, object: &'a Object) -> Found {
        let known = self.stamps.iter().filter(|it| it.is_in(object.clock()));
        let heir = |old: Stamp| Some(known.clone().find(|it| old.is_in(it.context))?.op);
        let undotted = object.siblings().iter().filter(|it| it.dot.is_none());
        let covered = undotted.filter_map(|it| Some([it.write, heir(self.stamp_of(it)?)?]));
        let example = (covered.clone()).min_by_key(|[old, _]| !self.subject.has(*old))?;
        let [old, new] = example.map(|it| self.name(it));
        let (count, all) = (covered.count(), object.siblings().len());
        let share = format!("{count} of {all} siblings");
        self.say("without dvv_enabled a vnode cannot tell which siblings a context covers, so if that misses even one write, it keeps them all");
        self.say(format!("{share} had been replaced, such as {old} by {new}"));
        // A vnode that went on from the old value, for want of the new one.
        let (value, next) = (example[0], self.stamp(example[1])?);
        let keeps = |it: &Object| it.writes().any(|it| it == value) && !next.is_in(it.clock());
        let mut later = self.changes.iter().filter(|it| it.event.id > next.event.id);
        let fork = later.find(|it| it.why == Why::Coordinated && it.after.is_some_and(keeps));
        if let Some(fork) = fork.filter(|it| self.is_older(next.op, it.event.op.unwrap_or(value))) {
            self.tell([fork.event]);
            self.lack(fork.vnode, &self.descent(next.op, fork.event), fork.event);
        }
        Some(Mechanism::SiblingsWithoutDots)
    }

    pub(super) fn coordinated_twice(&self, op: OpId) -> Found {
        let stamps = self.stamps.iter().filter(|it| it.op == op);
        let said = format!("gave {} a clock and a timestamp", self.name(op));
        for stamp in stamps.clone() {
            self.say_of(stamp.vnode?, stamp.event, &said);
            self.delays(stamp.event);
        }
        self.say(format!(
            "so it was coordinated {}",
            counted(stamps.clone().count() as u64, "time")
        ));
        (stamps.count() > 1).then_some(Mechanism::CoordinatedTwice)
    }

    /// The last write before a conditional put that the put's test did not see.
    fn rival(&self, op: OpId) -> Option<Stamp<'a>> {
        let (sight, own) = (self.sight(op)?, self.stamp(op)?);
        self.history.condition(op)?;
        let earlier = (self.stamps.iter().rev()).filter(|it| it.event.id < own.event.id);
        (earlier.take(RECENT).copied()).find(|it| self.overlooks(&sight, it.op))
    }

    /// A conditional put whose test passed, although another write came before its own.
    pub(super) fn raced(&self, op: OpId) -> Found {
        let (own, (test, decision)) = (
            self.history.condition(op).and(self.stamp(op))?,
            self.read(op)?,
        );
        let tested = format!("{} tested its condition by an ordinary read", self.name(op));
        if let Some(error) = decision.response.error() {
            self.say(format!("{tested}, whose `{error}` counted as not-found"));
            self.hindrances(&self.exchange(test, test), test);
            self.absences(self.placement(test)?.0, None);
            return Some(Mechanism::ConditionsRaced);
        }
        let sight = self.sight(op)?;
        let expected = self.history[op]
            .context_source()
            .and_then(|it| self.seen_by(it));
        if let Some((old, new)) = expected.zip(sight.result)
            && old.clock() == new.clock()
            && old.siblings() != new.siblings()
        {
            let [old, new] = [old, new].map(|it| self.values(Some(it)));
            self.say(format!("{tested}, which found {new}; the test compares only clocks, and that had the same one as {old}"));
            self.ask(Walk::any_reissue);
            return Some(Mechanism::ConditionsRaced);
        }
        let rival = self.rival(op)?;
        let (theirs, found) = (self.name(rival.op), self.values(sight.result));
        self.say(format!(
            "{tested}, which found {found}, although {theirs} came before its write"
        ));
        self.delays(own.event);
        let sight = Some(sight).filter(|it| it.event.id > rival.event.id);
        self.ask(move |it| it.missed(&sight?, rival.op));
        Some(Mechanism::ConditionsRaced)
    }

    /// A write that failed, and that `read` returned all the same.
    pub(super) fn failed_write_read(&self, read: OpId) -> Found {
        let (seen, end) = (self.response(read)?.object()?, self.end(read)?);
        let is_read = |op: &OpId| match self.history[*op].kind.updates() {
            true => self.descent(*op, end).is_in(Some(seen)),
            false => seen.writes().any(|it| it == *op),
        };
        let writes = self.stamps.iter().rev().map(|it| it.op);
        let failed = writes.filter(|&op| !self.history[op].is_ok());
        self.shown_failure(failed.take(RECENT).find(is_read)?)
    }

    /// Why a write that a read returned had failed, and how it was stored.
    pub(super) fn shown_failure(&self, write: OpId) -> Found {
        self.showed(None, &[write]);
        self.failure(write)
    }

    /// A restored copy that met a value written since the backup. A restore is no operation.
    pub(super) fn restored(&self) -> Found {
        let mut restores = self.changes.iter().filter(|it| it.event.op.is_none());
        let merge = restores.find(|it| it.why == Why::Replicated && it.after != it.incoming)?;
        self.say("a restore merges, and does not rewind");
        self.tell([merge.event]).then_some(Mechanism::RestoreMerged)
    }
}
