//! How a peer finds a leader, or comes to be one.

use super::peer::{Live, Peer, State};
use super::round::Round;
use super::{FOLLOWER_TIMEOUT, TICK};
use crate::object::Version;
use crate::protocol::ensemble::{Answer, Body, Fact, Happening, Message, Seat, Topic};
use crate::ring::NodeSet;
use crate::time::Nanos;

/// How long a peer waits before it probes again, and for the announcement of an epoch.
const PAUSE: Nanos = 2 * TICK;

const PROBE: State = State::Probe {
    led: None,
    is_wanted: false,
};

impl Peer<'_, '_, '_> {
    /// Takes its place in an ensemble that has been running all along.
    pub fn take_office(&mut self) {
        self.live.is_trusted = true;
        match self.saved.fact.leader == self.seat {
            true => self.lead_already(),
            false => self.heed(),
        }
    }

    /// Starts with nothing but its disk. It cannot know when it last renewed a lease.
    pub fn start(&mut self) {
        *self.live = Live {
            bound_until: self.cx.now + FOLLOWER_TIMEOUT,
            ..Live::default()
        };
        self.note(None, || Happening::Started);
        self.probe();
    }

    fn is_member(&self) -> bool {
        self.saved.fact.views.contains(self.seat)
    }

    pub fn probe(&mut self) {
        self.enter(PROBE, None);
        self.open(Topic::Probe, self.saved.fact.clone());
    }

    pub fn probe_later(&mut self) {
        self.enter(PROBE, Some(PAUSE));
    }

    pub fn await_election(&mut self) {
        let draw = (self.cx.cause().named("election")).with(self.ensemble.first.into());
        let draw = draw.with(self.seat.partition.into());
        let time = draw.between(FOLLOWER_TIMEOUT, 2 * FOLLOWER_TIMEOUT);
        self.enter(State::Election, Some(time));
    }

    pub fn prepare(&mut self) {
        let epoch = self.epoch() + 1;
        self.enter(State::Prepare(epoch), None);
        self.open(Topic::Prepare, self.proposal(epoch));
    }

    fn proposal(&self, epoch: u32) -> Fact {
        Fact {
            version: Version { epoch, seq: 0 },
            leader: self.seat,
            views: self.saved.fact.views.clone(),
        }
    }

    fn follow(&mut self) {
        self.enter(State::Following { is_ready: false }, Some(FOLLOWER_TIMEOUT));
        self.exchange();
    }

    /// Follows its leader for another while.
    #[inline]
    pub fn heed(&mut self) {
        let until = self.cx.now + FOLLOWER_TIMEOUT;
        self.live.state = State::Following { is_ready: true };
        (self.live.deadline, self.live.bound_until) = (Some(until), until);
    }

    /// Begins the round of its state. A peer that is alone has its verdict at once.
    pub fn open(&mut self, topic: Topic, fact: Fact) {
        self.live.round = Some(self.ask(topic, &Body::Fact(fact)));
        self.conclude();
    }

    #[inline]
    pub fn count_vote(&mut self, sender: Seat, answer: Option<Answer>) {
        if let Some(round) = &mut self.live.round {
            round.count(sender, answer.is_some());
        }
        if let Some(Answer::Fact(fact, is_led)) = answer {
            if let State::Probe { led, is_wanted } = &mut self.live.state {
                let is_news = is_led && fact.version > self.live.abandoned;
                *led = (*led).max(is_news.then_some(fact.version.epoch));
                *is_wanted |= fact.views.contains(self.seat);
            }
            self.saved.adopt(fact);
        }
        self.conclude();
    }

    #[inline]
    fn conclude(&mut self) {
        if let Some(verdict) = self.live.round.as_ref().and_then(Round::verdict)
            && let Some(round) = self.live.round.take()
        {
            self.round_ended(round, verdict);
        }
    }

    #[inline]
    pub fn round_ended(&mut self, round: Round, succeeded: bool) {
        if !succeeded {
            self.report(None, || (round.failure(), round.unheard()));
        }
        match self.live.state {
            State::Leading(_) if succeeded => self.committed(round),
            State::Leading(_) => self.step_down(Peer::probe),
            State::Probe { led, is_wanted } if succeeded => self.probed(&round, led, is_wanted),
            State::Probe { .. } => {
                // All the peers that it knows of may have left.
                let heard = self.router.fact(self.ensemble).cloned();
                heard.into_iter().for_each(|fact| self.saved.adopt(fact));
                self.probe_later();
            }
            State::Prepare(epoch) if succeeded && self.is_member() => {
                self.enter(State::Prelead(epoch), None);
                self.open(Topic::NewEpoch, self.proposal(epoch));
            }
            State::Prelead(epoch) if succeeded => {
                self.saved.fact = self.proposal(epoch);
                self.lead();
            }
            _ => self.probe(),
        }
    }

    fn probed(&mut self, round: &Round, led: Option<u32>, is_wanted: bool) {
        if !self.is_member() {
            // Its node may leave once it is spare, so the others must be able to do without it.
            self.live.is_trusted = false;
            match is_wanted || round.views != self.saved.fact.views {
                true => self.probe_later(),
                false => self.enter(State::Spare, None),
            }
        } else if !self.live.is_trusted {
            self.enter(State::Exchange, None);
            self.exchange();
        } else if led == Some(self.epoch()) && self.saved.fact.leader != self.seat {
            self.follow();
        } else {
            self.await_election();
        }
    }

    /// Its state has lasted for as long as it may.
    pub fn waited(&mut self) {
        match self.live.state {
            State::Election => return self.prepare(),
            State::Following { .. } => {
                let leader = self.saved.fact.leader;
                self.live.abandoned = self.saved.fact.version;
                let silent = NodeSet::from_iter([leader.node]);
                self.report(None, || (Happening::Abandoned(leader), silent));
            }
            _ => {}
        }
        self.probe();
    }

    /// Answers a question that comes with a fact.
    #[inline]
    pub fn on_fact(&mut self, fact: Fact, question: &Message) {
        let sender = question.from;
        let (epoch, own) = (fact.version.epoch, self.epoch());
        let is_undecided = matches!(self.live.state, State::Election | State::Spare);
        let follows = matches!(self.live.state, State::Following { .. });
        let answer = match question.topic {
            Topic::Probe => Some(Answer::Fact(self.saved.fact.clone(), self.live.is_led())),
            // A proposal or a commit that is out of date gets no answer from these.
            Topic::Prepare if is_undecided && epoch <= own => return,
            Topic::Commit if (is_undecided || follows) && epoch < own => return,
            Topic::Prepare if is_undecided && self.cx.now >= self.live.bound_until => {
                self.enter(State::Prefollow(sender, epoch), Some(PAUSE));
                Some(Answer::Fact(self.saved.fact.clone(), false))
            }
            Topic::NewEpoch if self.live.state == State::Prefollow(sender, epoch) => {
                self.saved.fact = fact;
                self.answer(question, Some(Answer::Done));
                return self.follow();
            }
            Topic::NewEpoch if matches!(self.live.state, State::Prefollow(..)) => {
                return self.probe();
            }
            Topic::Commit if is_undecided || follows => {
                self.saved.adopt(fact);
                self.answer(question, Some(Answer::Done));
                self.heed();
                if is_undecided {
                    self.exchange();
                }
                return;
            }
            _ => None,
        };
        self.answer(question, answer);
    }
}
