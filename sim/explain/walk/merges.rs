//! Why a merge chose one value over another, and why two writes did not know of each other.

use ringsim_store::Response;
use ringsim_store::object::Rule;
use ringsim_store::time::MICROSECOND;

use super::trail::{Defeat, Trail};
use super::{Found, Walk};
use crate::explain::case::Stamp;
use crate::explain::reason::Mechanism;
use crate::explain::words::length;
use crate::history::OpId;
use crate::trace::{Event, words};
use crate::words::seconds;

impl<'a> Walk<'a> {
    /// Raises the question why `event` discarded a value of `trail`, if it did.
    pub(super) fn ask_of_defeat(&self, trail: &Trail, event: &'a Event) -> Option<()> {
        let (last, trail) = (trail.defeats(event).pop()?, trail.clone());
        self.ask(move |it| it.defeat(&trail, last));
        Some(())
    }

    /// The merge that first made the choice of `last`. One by timestamp leaves a clock that covers
    /// both values, which later merges only follow.
    fn origin(&self, trail: &Trail, last: Defeat<'a>) -> Defeat<'a> {
        if self.is_write_once(last) {
            return last;
        }
        let earlier = self.events.iter().take_while(|it| it.id <= last.event.id);
        let earlier = Vec::from_iter(earlier.flat_map(|it| trail.defeats(it)));
        let ours = self.stamp_of(last.lost);
        let is_heir = |it: Stamp| ours.is_some_and(|ours| ours.is_in(it.context));
        let by_time = earlier.iter().find(|it| {
            let is_ours = it.lost == last.lost || self.stamp_of(it.lost).is_some_and(is_heir);
            it.rule == Rule::Timestamp && !trail.has(it.kept) && is_ours
        });
        let is_same = |it: &&Defeat| (it.lost, it.kept) == (last.lost, last.kept);
        let follows = matches!(last.rule, Rule::Clock | Rule::Dot | Rule::Context);
        *(by_time.filter(|_| follows).or(earlier.iter().find(is_same))).unwrap_or(&last)
    }

    /// Why a value of `trail` was discarded.
    pub(super) fn defeat(&self, trail: &Trail, defeat: Defeat<'a>) -> Found {
        let (last, mut defeat) = (defeat, self.origin(trail, defeat));
        // A vnode that overwrites would have done so whatever the write's context covered.
        let props = self
            .settings(defeat.kept.write)
            .and_then(|it| it.props.as_ref());
        if defeat.rule == Rule::Context && props.is_some_and(|it| it.last_write_wins) {
            defeat.rule = Rule::Arrival;
        }
        let (lost, kept, event) = (defeat.lost.write, defeat.kept.write, defeat.event);
        let [write, ours, theirs] = [trail.write, lost, kept].map(|it| self.name(it));
        let (at, rule) = (seconds(event.at), words::rule(defeat.rule));
        let is_heir = lost != trail.write && defeat.lost.content.crdt.is_none();
        let standing = is_heir.then(|| format!(", which stood for {write},"));
        let ours = ours + &standing.unwrap_or_default();
        self.say(format!("at {at} {ours} gave way to {theirs}: {rule}"));
        self.tell([event]);
        if last.kept.write != kept {
            let [ours, theirs] = [last.lost, last.kept].map(|it| self.name(it.write));
            let at = seconds(last.event.at);
            self.say(format!("that merge left a clock which covers both; by such a clock, at {at} a copy of {ours} gave way to {theirs}"));
        }
        let write = trail.write;
        self.ask(move |it| it.replaced(write, lost));
        self.ask(move |it| it.failure(kept));
        self.ask(move |it| it.coordinated_twice(kept));
        let stamps = self.stamp_of(defeat.lost).zip(self.stamp_of(defeat.kept));
        match defeat.rule {
            Rule::Timestamp => {
                stamps.inspect(|&(loser, winner)| self.concurrency(trail, loser, winner));
                Some(Mechanism::LaterTimestamp)
            }
            Rule::Arrival if self.history[kept].kind.updates() => {
                self.say("with last_write_wins a vnode applies each update to an empty state");
                Some(Mechanism::LaterArrival)
            }
            Rule::Arrival => {
                self.delays(event);
                let later = stamps.filter(|(loser, winner)| winner.event.id > loser.event.id);
                later.inspect(|&(_, winner)| self.unaware(lost, winner));
                Some(Mechanism::LaterArrival)
            }
            Rule::Overwrite | Rule::Hash => self.written_twice(defeat),
            Rule::EqualClock if self.is_write_once(defeat) => self.written_twice(defeat),
            Rule::Version => None,
            Rule::Context | Rule::Clock | Rule::Dot | Rule::EqualClock => self.covered(defeat),
        }
    }

    /// How `heir` came to stand for `write`, if it had a context for that.
    fn replaced(&self, write: OpId, heir: OpId) -> Found {
        let read = self.source(heir).filter(|_| self.element(heir).is_none())?;
        self.seen_by(read)?
            .writes()
            .find(|it| *it == write && heir != write)?;
        let [write, heir] = [write, heir].map(|it| self.name(it));
        self.say(format!("{heir} had read {write}, and so replaced it"));
        Some(Mechanism::Replaced)
    }

    /// Tells why two writes were concurrent, and why the winner had the later timestamp.
    fn concurrency(&self, trail: &Trail, loser: Stamp<'a>, winner: Stamp<'a>) {
        let element = self.element(trail.write).and(self.stamp(trail.write));
        let ours = element.filter(|it| it.event.id < winner.event.id);
        match ours.unwrap_or(loser) {
            ours if ours.event.id < winner.event.id => self.unaware(ours.op, winner),
            _ => self.unaware(winner.op, loser),
        }
        self.timestamps(loser, winner);
    }

    /// Tells why one write had a later timestamp than another.
    pub(super) fn timestamps(&self, loser: Stamp<'a>, winner: Stamp<'a>) {
        let margin = winner.value.modified.saturating_sub(loser.value.modified) * MICROSECOND;
        let (name, by) = (self.name(winner.op), length(margin));
        self.say(match margin {
            0 => format!("the timestamps were equal, and the tie went to {name}"),
            _ => format!("{name} was stamped {by} later than {}", self.name(loser.op)),
        });
        if winner.skew - loser.skew > margin.cast_signed() {
            self.tell((winner.skew > 0).then_some(winner.event));
            self.tell((loser.skew < 0).then_some(loser.event));
        } else if winner.op < loser.op && winner.event.id > loser.event.id {
            self.say("it was sent first, but got to a coordinator last");
            self.delays(winner.event);
        }
    }

    /// Tells why the write of `later` did not follow `earlier`.
    pub(super) fn unaware(&self, earlier: OpId, later: Stamp<'a>) {
        let [ours, theirs] = [later.op, earlier].map(|it| self.name(it));
        let had_seen = |read| self.descent(earlier, later.event).is_in(self.seen_by(read));
        if self.source(later.op).is_some_and(had_seen) {
            return self.say(format!(
                "{ours} had seen {theirs}, but its context did not cover the copy's whole clock"
            ));
        }
        let client = |op: OpId| self.history[op].client;
        let mut own = (self.ops.iter()).filter(|op| client(**op) == client(later.op));
        let previous = own.rfind(|op| self.is_older(**op, later.op)).copied();
        let empty = previous.filter(|&op| matches!(self.response(op), Some(Response::NotFound(_))));
        let test = self.history.condition(later.op).and(Some(later.op));
        let (source, context) = match (self.source(later.op).or(test), empty) {
            (Some(own), _) if own == later.op => (own, "read the key first".to_owned()),
            (Some(read), _) => (read, format!("took its context from {}", self.name(read))),
            (_, Some(read)) => (read, format!("had no context after {}", self.name(read))),
            _ => return self.say(format!("{ours} had no context, so it followed nothing")),
        };
        let read = self.read(source).map(|it| it.0).or(self.end(source));
        if read.map(|it| it.id) < self.stamp(earlier).map(|it| it.event.id) {
            self.say(format!("{ours} {context}, before {theirs} was made"));
            // What held up either client may be what made the two overlap.
            let reads = [Some(source), self.source(earlier)].into_iter().flatten();
            let answers = reads.filter_map(|it| self.end(it));
            let made = self.stamp(earlier).map(|it| it.event);
            return answers.chain(made).for_each(|it| _ = self.delays(it));
        }
        self.say(match self.seen_by(source).filter(|it| !it.is_tombstone()) {
            found @ Some(_) => format!(
                "{ours} {context}, which showed {}, and not {theirs}",
                self.values(found)
            ),
            None if self.history[source].kind.reads_a_key() => {
                format!("{ours} {context}, which answered not-found")
            }
            None => format!("{ours} {context}, which showed no value"),
        });
        let sight = self.sight(source).filter(|it| self.overlooks(it, earlier));
        self.ask(move |it| it.missed(&sight?, earlier));
    }
}
