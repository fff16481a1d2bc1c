//! Keys of consistent buckets: elections, leases and refreshes.

use ringsim_store::protocol::ensemble::{Happening, Milestone, Seat, Topic};
use ringsim_store::protocol::trace::{Note, Why};
use ringsim_store::{Bug, MessageKind, Object};

use super::{Found, Walk};
use crate::check::Role;
use crate::explain::case::Change;
use crate::explain::reason::Mechanism;
use crate::explain::record::{Answer, milestone, node_of};
use crate::history::OpId;
use crate::trace::{Event, What};
use crate::words::{listed, seconds};

type Noted<'a> = (&'a Event, &'a Milestone);

/// The most events of one kind that are told.
const FEW: usize = 5;

fn seat_of((event, it): Noted) -> Option<Seat> {
    let (partition, node) = (it.peer?, node_of(event));
    Some(Seat { partition, node })
}

fn is_election((_, it): &Noted) -> bool {
    matches!(it.what, Happening::Elected(_))
}

impl<'a> Walk<'a> {
    /// Whether the key is in a consistent bucket.
    pub(super) fn is_consistent(&self) -> bool {
        let settings = self.ops.last().and_then(|&op| self.settings(op));
        (settings.and_then(|it| it.props.as_ref())).is_some_and(|it| it.consistent)
    }

    /// What happened in the key's ensemble before `until`, the latest first.
    fn milestones(&self, until: &Event) -> impl Iterator<Item = Noted<'a>> + Clone + use<'a> {
        let mut own = self.events.iter().copied().filter_map(milestone);
        let ensemble = own.next().map(|it| it.1.ensemble);
        let all = self.case.before(until).filter_map(milestone);
        all.filter(move |it| Some(it.1.ensemble) == ensemble)
    }

    fn own_milestones(&self, op: OpId) -> impl DoubleEndedIterator<Item = Noted<'a>> + use<'a> {
        self.case.of(op).filter_map(milestone)
    }

    /// Tells of a milestone with its time, and of the nodes that it went without.
    fn tell_of(&self, (event, _): Noted<'a>) {
        let is_silence = |it: &&Event| matches!(it.what, What::Noted(Note::Unheard(_)));
        self.tell(
            [event]
                .into_iter()
                .chain(self.case.next(event).filter(is_silence)),
        );
    }

    /// Why a request on a consistent key failed at `end`.
    pub(super) fn turned_down(&self, op: OpId, end: &'a Event) -> Found {
        let is_outcome = |it: &Noted| {
            use Happening::{Read, Refreshed, SteppedDown};
            it.0.id < end.id && !matches!(it.1.what, Read { .. } | Refreshed(_) | SteppedDown(_))
        };
        let Some(own) = self.own_milestones(op).find(is_outcome) else {
            return self.unanswered(op, end);
        };
        self.tell_of(own);
        match own.1.what {
            Happening::Conflict { context, held } => {
                let has_it =
                    |it: Option<&Object>| it.is_some_and(|it| it.clock().version() == held);
                let change = (self.changes.iter()).find(|it| held.is_some() && has_it(it.after));
                let maker = change.and_then(|it| it.event.op);
                let mut refreshes = maker.into_iter().flat_map(|it| self.own_milestones(it));
                let written = change.and_then(|it| it.after?.writes().next()?.known());
                match refreshes.find(|it| matches!(it.1.what, Happening::Refreshed(_))) {
                    Some(refresh) if maker != written && context.is_some() => {
                        self.say("an election makes every earlier context stale");
                        self.last_election(refresh.0);
                        self.tell_of(refresh);
                    }
                    _ => written.into_iter().for_each(|it| {
                        self.say(format!("that was the value of {}", self.name(it)))
                    }),
                }
                Some(Mechanism::Conflict)
            }
            Happening::Unreachable(leader) => self.leaderless(leader, own.0),
            Happening::NotLeading => self.leaderless(seat_of(own), own.0),
            Happening::NotReady => {
                self.last_election(own.0);
                Some(Mechanism::NoLeader)
            }
            Happening::CopyMissing(_) => {
                let is_expiry = |it: &Change| it.why == Why::Expired;
                if self.tell(
                    self.past(own.0)
                        .filter(is_expiry)
                        .map(|it| it.event)
                        .take(FEW),
                ) {
                    self.say("an ensemble's trees know nothing of expiry");
                    return Some(Mechanism::Expired);
                }
                self.tell(self.erasures(own.0).take(FEW));
                Some(Mechanism::CopiesLost)
            }
            _ => {
                let is_refusal = |it: &&Event| matches!(it.what, What::Noted(Note::Refused(..)));
                self.tell(
                    self.case
                        .of(op)
                        .filter(|it| it.id < end.id)
                        .filter(is_refusal),
                );
                self.say("a leader whose round fails steps down, and undoes nothing");
                Some(Mechanism::NoMajority)
            }
        }
    }

    /// A request that no leader answered in time.
    fn unanswered(&self, op: OpId, end: &'a Event) -> Found {
        let own = Vec::from_iter(self.case.of(op).filter(|it| it.id < end.id));
        let is_way = |it: &&Event| {
            use MessageKind::{Forward, ForwardReply, Request, Response};
            matches!(
                it.sends(),
                Some(Request | Forward | ForwardReply | Response)
            )
        };
        let way = Vec::from_iter(own.iter().copied().filter(is_way));
        if self.hindrances(&way, end) {
            self.say("every request on a consistent key goes through its leader");
            return Some(Mechanism::Stall);
        }
        let arrival = self.arrival(way.last()?, end)?;
        self.delays(arrival);
        let (leader, at) = (node_of(arrival), seconds(arrival.at));
        self.say(format!(
            "it reached the leader on node {leader} at {at}, which runs one request at a time"
        ));
        let since = self.milestones(end).take_while(|it| it.0.id > arrival.id);
        let mut abdications = since
            .filter(|it| node_of(it.0) == leader && matches!(it.1.what, Happening::SteppedDown(_)));
        if let Some(abdication) = abdications.by_ref().last() {
            self.deposal(seat_of(abdication)?, end);
            return Some(Mechanism::NoMajority);
        }
        if !self.tell(self.halt(leader, arrival, end)) && !self.hindrances(&own, end) {
            let mut earlier = self.case.before(end).filter(|it| it.node == arrival.node);
            self.tell(
                earlier.find(|it| matches!(it.what, What::Slowed(_, until) if until > arrival.at)),
            );
        }
        Some(Mechanism::Stall)
    }

    /// Tells how the peer at `seat` last stopped leading before `until`, and returns when.
    fn deposal(&self, seat: Seat, until: &Event) -> Option<&'a Event> {
        let mut own = self
            .milestones(until)
            .filter(|it| seat_of(*it) == Some(seat));
        let last = own.clone().find(is_election).map(|it| it.0.id);
        let term = own.by_ref().take_while(|it| Some(it.0.id) > last);
        let term = Vec::from_iter(term);
        let is_end =
            |it: &Noted| matches!(it.1.what, Happening::SteppedDown(_) | Happening::Started);
        let at = term.iter().rposition(is_end)?;
        if let (Happening::SteppedDown(_), Some(&cause)) = (&term[at].1.what, term.get(at + 1))
            && !matches!(
                cause.1.what,
                Happening::Read { .. } | Happening::Conflict { .. }
            )
        {
            self.tell_of(cause);
        }
        self.tell_of(term[at]);
        Some(term[at].0)
    }

    /// Why a node knew of no working leader at `event`, but only of `known`.
    fn leaderless(&self, known: Option<Seat>, event: &'a Event) -> Found {
        let Some(known) = known else {
            let mut own = self.case.before(event).filter(|it| it.node == event.node);
            self.tell(own.find(|it| matches!(it.what, What::Ended)));
            return Some(Mechanism::NoLeader);
        };
        self.deposal(known, event);
        let all = self.milestones(event);
        let latest = all.clone().find(is_election);
        let since = all.take_while(|it| latest.is_none_or(|latest| it.0.id > latest.0.id));
        let is_setback = |it: &Noted| {
            use Topic::{ExchangeWithAll, NewEpoch, Prepare, Probe};
            matches!(
                it.1.what,
                Happening::RoundFailed {
                    topic: Probe | Prepare | NewEpoch | ExchangeWithAll,
                    ..
                }
            )
        };
        let mut setbacks = since.clone().filter(is_setback);
        let own = setbacks.clone().find(|it| it.0.node == event.node);
        match latest.filter(|it| seat_of(*it) != Some(known)) {
            Some(successor) => {
                self.tell_of(successor);
                self.say(
                    "nodes hear of a new leader by gossip, and the one that was asked had not",
                );
                own.into_iter().for_each(|it| self.tell_of(it));
            }
            None => {
                let is_despair = |it: &Noted| it.1.what == Happening::Abandoned(known);
                (since.clone().filter(is_despair).last().into_iter())
                    .for_each(|it| self.tell_of(it));
                let setback = own.or(setbacks.clone().next());
                let is_distrust = |it: &Noted| matches!(it.1.what, Happening::RoundFailed { topic, .. } if topic == Topic::ExchangeWithAll);
                let distrust = setbacks.find(is_distrust);
                if let Some(distrust) = distrust {
                    let mut starts = self
                        .milestones(distrust.0)
                        .filter(|it| it.1.what == Happening::Started);
                    self.tell(
                        starts
                            .find(|it| seat_of(*it) == seat_of(distrust))
                            .map(|it| it.0),
                    );
                    self.tell_of(distrust);
                }
                let is_new = |it: &Noted| distrust.is_none_or(|told| told.0.id != it.0.id);
                (setback.filter(is_new).into_iter()).for_each(|it| self.tell_of(it));
                self.say(match setback {
                    Some(_) => "no other leader had been elected, which takes a majority of trusted peers",
                    None => "no other leader had been elected: peers wait 3 s for a commit, and 3 to 6 s more before they stand",
                });
            }
        }
        Some(Mechanism::NoLeader)
    }

    /// Tells of the last election before `until`, and of how the leader before was lost.
    fn last_election(&self, until: &Event) -> Option<()> {
        let election = self.milestones(until).find(is_election)?;
        let earlier = self
            .milestones(election.0)
            .take_while(|it| !is_election(it));
        let is_loss = |it: &Noted| matches!(it.1.what, Happening::Abandoned(_));
        let mut starts = earlier.clone().filter(|it| it.1.what == Happening::Started);
        (earlier.filter(is_loss).last().or(starts.next()).into_iter())
            .for_each(|it| self.tell_of(it));
        self.tell_of(election);
        Some(())
    }

    fn erasures(&self, until: &Event) -> impl Iterator<Item = &'a Event> {
        (self.past(until).filter(|it| it.is_erasure())).map(|it| it.event)
    }

    /// Why a consistent key was read out of order, or lost a write.
    pub(super) fn inconsistency(&self) -> Found {
        let parties = || self.subject.ops.iter().map(|it| it.op);
        let write = (self.subject.named(Role::Lost)).or(self.subject.named(Role::Missed));
        let end = match self.subject.named(Role::Lost) {
            Some(_) => *self.events.last()?,
            None => self.end(self.subject.offender()?)?,
        };
        let began = write
            .or(parties().min())
            .and_then(|op| self.case.of(op).next())?;
        let config = &self.settings(parties().next()?)?.config;
        let bugs = [Bug::NoRefresh, Bug::ForgottenBallot, Bug::LongLease].into_iter();
        let bugs = Vec::from_iter(
            bugs.filter(|it| config.has(*it))
                .map(|it| format!("`{it}`")),
        );
        let name_bugs = || {
            if !bugs.is_empty() {
                self.say(format!(
                    "the protocol is broken on purpose, by {}",
                    listed(&bugs)
                ));
            }
        };
        for read in parties().flat_map(|op| self.own_milestones(op)) {
            let Happening::Read {
                epoch,
                leased: true,
            } = read.1.what
            else {
                continue;
            };
            let is_later =
                |it: &Noted| matches!(it.1.what, Happening::Elected(later) if later > epoch);
            if self
                .milestones(read.0)
                .find(is_election)
                .is_some_and(|it| is_later(&it))
            {
                self.say(format!(
                    "{} went to a leader whose lease had outlasted its term",
                    self.name(read.0.op?)
                ));
                self.last_election(read.0);
                write
                    .into_iter()
                    .for_each(|it| self.say(format!("it lacked {}", self.name(it))));
                self.tell_of(read);
                name_bugs();
                return Some(Mechanism::StaleLease);
            }
        }
        write
            .into_iter()
            .for_each(|it| self.say(format!("a majority had stored {}", self.name(it))));
        let mut events = Vec::from_iter(self.erasures(end).filter(|it| it.id > began.id).take(FEW));
        let was_erased = !events.is_empty();
        let since = self.milestones(end).take_while(|it| it.0.id > began.id);
        let since = Vec::from_iter(since.filter(|it| match it.1.what {
            Happening::Elected(_) | Happening::Started => true,
            Happening::Refreshed(_) => it.1.key.as_ref() == self.key,
            Happening::Read { .. } => it.0.op == self.subject.offender(),
            _ => false,
        }));
        events.extend(since.iter().rev().take(2 * FEW).map(|it| it.0));
        events.sort_by_key(|it| it.id);
        self.tell(events);
        name_bugs();
        match was_erased {
            true => Some(Mechanism::CopiesLost),
            false => (!bugs.is_empty()).then_some(Mechanism::BrokenConsensus),
        }
    }

    /// Why the peers of a consistent key end with different copies.
    pub(super) fn left_behind(&self) -> Found {
        let end = self.last_sight()?;
        let version = |held: Option<&Object>| held?.clock().version();
        let newest = end.answers.iter().map(|it| version(it.2)).max()?;
        let change = (self.changes.iter()).find(|it| version(it.after) == newest)?;
        self.say("a leader waits only for a majority, and a peer that misses a write gets the key only with a later one, a refresh or anti-entropy");
        for &(vnode, event, held) in end.answers.iter().filter(|it| version(it.2) < newest) {
            self.say_of(vnode, event, format!("ends with {}", self.values(held)));
            let own = self.past(event).find(|it| it.vnode == vnode);
            if !self.tell(own.filter(|it| it.is_erasure()).map(|it| it.event)) {
                let is_its = |it: &&Event| {
                    it.message()
                        .is_some_and(|it| !it.cargo().is_empty() && it.partition() == Some(vnode.0))
                };
                self.hindrances(
                    &Vec::from_iter(self.case.of(change.event.op?).filter(is_its)),
                    event,
                );
            }
        }
        Some(Mechanism::NeverRepaired)
    }

    /// A key that a listing returned, though its vnode held only a tombstone.
    pub(super) fn kept_tombstone(&self, op: OpId, (vnode, event, held): Answer<'a>) -> Found {
        let maker = match held?.writes().next()?.known() {
            Some(delete) => format!("of {}", self.name(delete)),
            None => "that a leader left when it found the key missing".to_owned(),
        };
        self.say_of(vnode, event, format!("held the tombstone {maker}"));
        self.say(format!(
            "{} returned the key, since a consistent bucket never reaps a tombstone",
            self.name(op)
        ));
        Some(Mechanism::UnreapedTombstone)
    }

    /// A key that an index query left out, since its vnode keeps no entries for it.
    pub(super) fn unindexed(&self, op: OpId, (vnode, event, held): Answer<'a>) -> Found {
        let has_entries = |it: &&Object| !it.siblings()[0].content.metadata().indexes.is_empty();
        held.filter(has_entries).filter(|_| self.is_consistent())?;
        self.say(format!(
            "{} could not find it: a consistent bucket keeps no index entries",
            self.name(op)
        ));
        self.say_of(vnode, event, format!("held {}", self.values(held)));
        Some(Mechanism::Unindexed)
    }
}
