//! Strong consistency: the primaries of each range of keys elect a leader, which orders every
//! request on them.
//!
//! One pulse drives all of a node's peers, and their heartbeats to one node share a message.

mod election;
mod exchange;
mod leader;
mod ledger;
mod peer;
mod requests;
mod round;
mod router;
mod survey;

pub(crate) use ledger::Ledger;
pub(crate) use survey::{Standing, has_settled};

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use crate::protocol::ensemble::{Body, Directory, Fact, Message, Seat, Topic};
use crate::protocol::entropy::Range;
use crate::protocol::{Cx, Timer};
use crate::random::Cause;
use crate::ring::{self, NodeId, Partition};
use crate::time::{MILLISECOND, Nanos};
use crate::vnode::Vnodes;
use peer::{Live, Outbox, Peer, State};
use router::Router;

/// How often a leader commits, and how long a round may take.
const TICK: Nanos = 500 * MILLISECOND;
/// How long a commit lets its leader answer reads alone.
const LEASE: Nanos = TICK * 3 / 2;
/// How long a follower goes without a commit. An election waits between one and two of these.
const FOLLOWER_TIMEOUT: Nanos = 4 * LEASE;
/// The ticks for which the ring must be unchanged before a leader follows it.
const STEADY_TICKS: u32 = 20;
/// The ticks from one gossip about leaders to the next.
const GOSSIP_TICKS: u64 = 4;

/// The ensembles' part of a node's process.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ensembles {
    /// In the order of the [`Ledger`]'s peers.
    peers: Vec<Live>,
    pub router: Router,
    /// Counts the ticks, once the node has heard of an ensemble.
    pulses: Option<u64>,
    /// The version of the cluster at the last tick, and for how many ticks it has been so.
    steady: Option<(ring::Version, u32)>,
    outbox: Outbox,
}

/// The ensembles, and all that they are lent for one input.
pub(crate) struct Consensus<'a, 'n, 'io> {
    pub own: &'a mut Ensembles,
    pub ledger: &'a mut Ledger,
    pub vnodes: &'a mut Vnodes<'n>,
    pub cx: &'a mut Cx<'n, 'io>,
}

impl Hash for Ensembles {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.pulses, &self.router).hash(state);
        for live in &self.peers {
            let (leader, exchange) = (live.leader(), live.exchange.as_ref());
            (discriminant(&live.state), live.bound_until, live.deadline).hash(state);
            (&live.round, exchange.map(|it| &it.round)).hash(state);
            if let Some(it) = leader {
                (it.lease, it.versions, &it.job, &it.queue).hash(state);
            }
        }
    }
}

impl Ensembles {
    /// Forgets the order in which votes came.
    pub fn tidy(&mut self) {
        for live in &mut self.peers {
            let job = match &mut live.state {
                peer::State::Leading(leader) => leader.job.as_mut().map(|it| &mut it.round),
                _ => None,
            };
            let exchange = live.exchange.as_mut().map(|it| &mut it.round);
            for round in [live.round.as_mut(), job, exchange].into_iter().flatten() {
                round.votes.sort_by_key(|it| it.0.partition);
            }
        }
    }

    /// Whether some ensemble may still count on this node.
    pub fn has_seats(&self) -> bool {
        self.peers.iter().any(|it| it.state != State::Spare)
    }

    /// Whether the node has heard of any ensemble.
    pub fn is_active(&self) -> bool {
        self.pulses.is_some()
    }
}

impl<'n, 'io> Consensus<'_, 'n, 'io> {
    #[inline]
    fn peer(&mut self, at: usize) -> Peer<'_, 'n, 'io> {
        let (&(ensemble, partition), saved) = self.ledger.at(at);
        Peer {
            at,
            ensemble,
            seat: Seat {
                partition,
                node: self.cx.id,
            },
            saved,
            live: &mut self.own.peers[at],
            router: &self.own.router,
            outbox: &mut self.own.outbox,
            vnodes: self.vnodes,
            cx: self.cx,
        }
    }

    /// Sets ensembles up as they are after a long time without a fault. Every node is given the
    /// same `cause`, and so picks the same leaders.
    pub fn found(&mut self, ensembles: &[Range], cause: Cause) {
        for &ensemble in ensembles {
            let fact = ledger::founding(ensemble, self.cx.ring(), cause);
            self.own.router.enter(ensemble, &fact);
            let id = self.cx.id;
            for seat in fact.views.seats().filter(|it| it.node == id) {
                let at = self.seat(ensemble, seat.partition, fact.clone());
                self.peer(at).take_office();
            }
        }
        self.start_pulse();
    }

    fn seat(&mut self, ensemble: Range, at: Partition, fact: Fact) -> usize {
        self.own.peers.push(Live::default());
        self.ledger.add(ensemble, at, fact)
    }

    /// Starts the peers that are on the disk.
    pub fn boot(&mut self) {
        self.own.peers = vec![Live::default(); self.ledger.len()];
        self.restart(None);
    }

    /// Starts the peers of one partition, or of all, again from what is on the disk.
    pub fn restart(&mut self, only: Option<Partition>) {
        for at in 0..self.own.peers.len() {
            self.start_pulse();
            let mut peer = self.peer(at);
            if only.is_none_or(|it| it == peer.seat.partition) {
                peer.start();
            }
        }
    }

    fn start_pulse(&mut self) {
        if self.own.pulses.is_none() {
            self.own.pulses = Some(self.cx.cause().named("gossip").below(GOSSIP_TICKS));
            self.cx.stagger("pulse", TICK, Timer::Pulse);
        }
    }

    /// Takes a tick. If the host knows that it `is_calm`, peers at rest leave out their heartbeats,
    /// which could only succeed.
    pub fn on_pulse(&mut self, is_calm: bool) {
        self.cx.repeat(TICK, Timer::Pulse);
        let cluster = self.cx.cluster;
        let ticks = match self.own.steady {
            Some((version, ticks)) if version == cluster.version() => ticks.saturating_add(1),
            _ => 0,
        };
        self.own.steady = Some((cluster.version(), ticks));
        let follows_ring = cluster.has_changed() && ticks >= STEADY_TICKS;
        let pulses = self.own.pulses.get_or_insert_default();
        *pulses += 1;
        if pulses.is_multiple_of(GOSSIP_TICKS) && !is_calm {
            for (live, (ensemble, fact)) in self.own.peers.iter().zip(self.ledger.facts()) {
                if live.leader().is_some_and(|it| it.has_committed(fact)) {
                    self.own.router.enter(ensemble, fact);
                }
            }
            self.own.router.gossip(self.cx);
        }
        self.together(|it| {
            for at in 0..it.own.peers.len() {
                let mut peer = it.peer(at);
                if !(is_calm && peer.doze()) {
                    peer.pulse(follows_ring);
                }
            }
        });
    }

    /// Sends the heartbeats that `work` makes, one message to each node.
    fn together(&mut self, work: impl FnOnce(&mut Self)) {
        self.own.outbox.open();
        let strand = self.cx.strand;
        work(self);
        self.cx.strand = strand;
        self.own.outbox.flush(self.cx);
    }

    pub fn on_heartbeats(&mut self, messages: Vec<Message>) {
        self.together(|it| (messages.into_iter()).for_each(|each| it.on_message(each)));
    }

    pub fn on_leaders(&mut self, from: NodeId, theirs: &Directory) {
        self.own.router.hear(from, theirs);
        self.start_pulse();
    }

    pub fn on_timer(&mut self, at: usize) {
        if at < self.own.peers.len() {
            self.peer(at).expire();
        }
    }

    #[inline]
    pub fn on_message(&mut self, message: Message) {
        let partition = message.to.partition;
        let at = match (self.ledger.find(message.ensemble, partition), &message.body) {
            (Some(at), _) => at,
            // A peer that is new to its ensemble learns of that from the first to ask it.
            (None, Body::Fact(fact)) if fact.views.contains(message.to) => {
                self.start_pulse();
                self.seat(message.ensemble, partition, ledger::blank(fact))
            }
            (None, Body::Ask(ask)) if message.topic == Topic::Request => {
                return requests::turn_away(message.ensemble, None, ask, self.cx);
            }
            (None, Body::Ask(_) | Body::Entry(..) | Body::Yes(_) | Body::No) => return,
            (None, _) => {
                return self
                    .cx
                    .send(message.from.node, message.answered(None).into());
            }
        };
        self.peer(at).on_message(message);
    }
}
