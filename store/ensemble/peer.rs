//! One peer: its state, its deadlines, and what it does with each message.

use super::exchange::Exchange;
use super::leader::Leader;
use super::ledger::Saved;
use super::round::Round;
use super::router::Router;
use super::{TICK, requests};
use crate::object::Key;
use crate::object::Version;
use crate::protocol::ensemble::{Answer, Body, Happening, Message, Milestone, Seat, Topic};
use crate::protocol::entropy::Range;
use crate::protocol::trace::Note;
use crate::protocol::{self, Cx, Relayed, RequestId, Task, Timer};
use crate::ring::{NodeId, NodeSet};
use crate::time::Nanos;
use crate::vnode::Vnodes;

/// Room for the heartbeats to one node, as many as a ring of the default size has.
const BUNDLE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum State {
    /// It is in no view that it knows to count, and waits to be asked.
    #[default]
    Spare,
    /// It looks for a leader, or waits to look again.
    Probe {
        /// The latest epoch that some peer said it leads or follows in.
        led: Option<u32>,
        /// Whether some peer's views had this one.
        is_wanted: bool,
    },
    /// It is not trusted, and fetches trees.
    Exchange,
    /// It waits for a candidate, or for its own turn to be one.
    Election,
    /// It proposes this epoch.
    Prepare(u32),
    /// It announces this epoch.
    Prelead(u32),
    /// It has accepted a candidate's epoch, and waits for the announcement.
    Prefollow(Seat, u32),
    /// It serves its leader once it `is_ready`, which takes a commit.
    Following {
        is_ready: bool,
    },
    Leading(Box<Leader>),
}

/// What a peer has in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Live {
    pub state: State,
    /// When it has waited long enough in its state.
    pub deadline: Option<Nanos>,
    /// The round of its state.
    pub round: Option<Round>,
    pub exchange: Option<Box<Exchange>>,
    pub is_trusted: bool,
    /// Until when some leader may hold a lease on its word. It gives no vote before.
    pub bound_until: Nanos,
    /// The fact by which it last gave up on a leader.
    pub abandoned: Version,
}

impl Live {
    #[inline]
    pub fn leader(&self) -> Option<&Leader> {
        match &self.state {
            State::Leading(leader) => Some(leader),
            _ => None,
        }
    }

    /// Whether it leads or follows, with nothing under way.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        let is_idle = match &self.state {
            State::Following { is_ready } => *is_ready,
            State::Leading(leader) => leader.job.is_none(),
            _ => false,
        };
        is_idle && self.exchange.is_none()
    }

    pub fn is_led(&self) -> bool {
        matches!(self.state, State::Following { .. } | State::Leading(_))
    }
}

/// Heartbeats that are to share messages, while some are being gathered.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Outbox {
    is_open: bool,
    bundles: Vec<(NodeId, Vec<Message>)>,
}

impl Outbox {
    pub fn open(&mut self) {
        self.is_open = true;
    }

    pub fn flush(&mut self, cx: &mut Cx) {
        self.is_open = false;
        for (to, bundle) in self.bundles.drain(..) {
            cx.send(to, protocol::Message::Heartbeats(bundle));
        }
    }

    #[inline]
    fn send(&mut self, message: Message, cx: &mut Cx) {
        let to = message.to.node;
        if !(self.is_open && matches!(message.topic, Topic::Commit | Topic::Probe)) {
            return cx.send(to, message.into());
        }
        match self.bundles.iter_mut().find(|it| it.0 == to) {
            Some((_, bundle)) => bundle.push(message),
            None => {
                let mut bundle = Vec::with_capacity(BUNDLE);
                bundle.push(message);
                self.bundles.push((to, bundle));
            }
        }
    }
}

/// A peer's two halves, and all that it is lent for one input.
pub(super) struct Peer<'a, 'n, 'io> {
    /// Its place among the node's peers.
    pub at: usize,
    pub ensemble: Range,
    pub seat: Seat,
    pub saved: &'a mut Saved,
    pub live: &'a mut Live,
    pub router: &'a Router,
    pub outbox: &'a mut Outbox,
    pub vnodes: &'a mut Vnodes<'n>,
    pub cx: &'a mut Cx<'n, 'io>,
}

/// Tells the trace what has happened, and which nodes it went without.
#[cold]
pub(super) fn report(milestone: Milestone, unheard: NodeSet, cx: &mut Cx) {
    let before = cx.strand.after;
    cx.strand.after = cx.note(|| Note::Ensemble(Box::new(milestone)));
    for node in unheard {
        cx.note(|| Note::Unheard(node));
    }
    cx.strand.after = before;
}

impl Peer<'_, '_, '_> {
    #[inline]
    pub fn epoch(&self) -> u32 {
        self.saved.fact.version.epoch
    }

    /// Tells the trace of something that is about `key`, or about the whole ensemble.
    #[inline]
    pub fn report(&mut self, key: Option<&Key>, what: impl FnOnce() -> (Happening, NodeSet)) {
        if self.cx.trace.is_full() {
            let (what, unheard) = what();
            let milestone = Milestone {
                ensemble: self.ensemble,
                peer: Some(self.seat.partition),
                key: key.cloned(),
                what,
            };
            report(milestone, unheard, self.cx);
        }
    }

    #[inline]
    pub fn note(&mut self, key: Option<&Key>, what: impl FnOnce() -> Happening) {
        self.report(key, || (what(), NodeSet::new()));
    }

    /// Leaves its state, with that state's rounds, for another that lasts for `time`.
    pub fn enter(&mut self, state: State, time: Option<Nanos>) {
        let live = &mut *self.live;
        (live.state, live.deadline) = (state, time.map(|time| self.cx.now + time));
        (live.round, live.exchange) = (None, None);
    }

    #[inline]
    pub fn message(&self, to: Seat, round: u32, topic: Topic, body: Body) -> Message {
        Message {
            ensemble: self.ensemble,
            from: self.seat,
            to,
            round,
            topic,
            body,
        }
    }

    /// Sends every other peer the same.
    #[inline]
    pub fn tell_all(&mut self, round: u32, topic: Topic, body: &Body) {
        for seat in self.saved.fact.views.seats().filter(|it| *it != self.seat) {
            let message = self.message(seat, round, topic, body.clone());
            self.outbox.send(message, self.cx);
        }
    }

    /// A round that it has agreed to, and that no one has been asked yet.
    #[inline]
    pub fn round(&mut self, topic: Topic) -> Round {
        Round {
            id: self.cx.next_serial(),
            topic,
            views: self.saved.fact.views.clone(),
            began: self.cx.now,
            deadline: self.cx.now + TICK,
            votes: smallvec::smallvec![(self.seat, true)],
        }
    }

    /// Asks every other peer.
    #[inline]
    pub fn ask(&mut self, topic: Topic, body: &Body) -> Round {
        let round = self.round(topic);
        self.tell_all(round.id, topic, body);
        round
    }

    #[inline]
    pub fn answer(&mut self, question: &Message, answer: Option<Answer>) {
        self.outbox.send(question.answered(answer), self.cx);
    }

    /// Has its partition's vnode carry out a get or a put, and answer the asker. Until the ensemble
    /// follows the ring, that vnode may be on another node.
    #[inline]
    pub fn hand_to_vnode(&mut self, question: Message) {
        let asker = question.from.node;
        let (partition, task) = (self.seat.partition, Task::Peer(Box::new(question)));
        let holder = self.cx.cluster.holder(partition);
        if holder == self.cx.id {
            return self.vnodes.tell(partition, asker, task, self.cx);
        }
        let relayed = Relayed {
            origin: asker,
            id: RequestId::none(),
            partition,
            task,
        };
        (self.cx).send(holder, protocol::Message::Relayed(Box::new(relayed)));
    }

    #[inline]
    pub fn on_message(&mut self, message: Message) {
        let epoch = self.epoch();
        let serves =
            |theirs| theirs == epoch && self.live.state == State::Following { is_ready: true };
        match (message.topic, &message.body) {
            (_, Body::Yes(_) | Body::No) => self.on_answer(message),
            (_, Body::Ask(_)) => self.on_request(message),
            (_, Body::Get(theirs, _)) if serves(*theirs) => self.hand_to_vnode(message),
            (_, Body::Put(it)) if it.clock().version().is_some_and(|it| serves(it.epoch)) => {
                self.hand_to_vnode(message)
            }
            (_, Body::Entry(key, version)) => {
                if matches!(self.live.state, State::Following { .. }) {
                    requests::enter(&mut self.saved.tree, key, *version);
                }
            }
            (Topic::Confirm, Body::Epoch(theirs)) => {
                let follows = *theirs == epoch && self.live.is_led();
                self.answer(&message, follows.then_some(Answer::Done));
            }
            (Topic::Exchange | Topic::ExchangeWithAll, _) => self.on_exchange(&message),
            (_, Body::Fact(fact)) => self.on_fact(fact.clone(), &message),
            _ => self.answer(&message, None),
        }
    }

    #[inline]
    fn on_answer(&mut self, message: Message) {
        let sender = message.from;
        // After a pause, an answer may be found before the timer that ended its round.
        let is_open = |it: &Round| it.id == message.round && self.cx.now < it.deadline;
        let answer = match message.body {
            Body::Yes(answer) => Some(answer),
            _ => None,
        };
        if self.live.round.as_ref().is_some_and(is_open) {
            self.count_vote(sender, answer);
        } else if (self.live.exchange.as_ref()).is_some_and(|it| is_open(&it.round)) {
            self.count_tree(sender, answer);
        } else {
            self.count_copy(sender, message.round, answer);
        }
    }

    /// Acts on the deadlines that have passed.
    #[inline]
    pub fn expire(&mut self) {
        let now = self.cx.now;
        if let Some(round) = self.live.round.take_if(|it| it.deadline <= now) {
            self.round_ended(round, false);
        }
        if (self.live.exchange.as_ref()).is_some_and(|it| it.round.deadline <= now) {
            self.exchange_failed();
        }
        if self.live.deadline.take_if(|it| *it <= now).is_some() {
            self.waited();
        }
        self.expire_request();
    }

    /// Goes on as if a commit had just succeeded, and returns true, if it is at rest.
    #[inline]
    pub fn doze(&mut self) -> bool {
        let is_at_rest =
            self.live.is_at_rest() && self.saved.is_seated(self.ensemble, self.cx.cluster);
        match self.live.leader() {
            _ if !is_at_rest => {}
            Some(_) => self.renew_lease(self.cx.now),
            None => self.heed(),
        }
        is_at_rest
    }

    /// Does what is due at a tick, and sets a timer for what will be before the next.
    #[inline]
    pub fn pulse(&mut self, follows_ring: bool) {
        let strand = self.cx.strand;
        self.expire();
        self.cx.strand = strand;
        if self.live.leader().is_some() && self.live.round.is_none() {
            self.commit(follows_ring);
        }
        let live = &*self.live;
        // Probes wait for a tick, so that they can share their messages.
        let state = (live.deadline).filter(|_| !matches!(live.state, State::Probe { .. }));
        let deadlines = [
            state,
            live.round.as_ref().map(|it| it.deadline),
            live.exchange.as_ref().map(|it| it.round.deadline),
            live.leader().and_then(Leader::deadline),
        ];
        let soon = self.cx.now + 1..self.cx.now + TICK;
        for deadline in deadlines
            .into_iter()
            .flatten()
            .filter(|it| soon.contains(it))
        {
            self.wake_after(deadline - self.cx.now);
        }
    }

    pub fn wake_after(&mut self, delay: Nanos) {
        self.cx.after(delay, Timer::Peer(self.at));
    }
}
