//! The ensembles, across the nodes: setting them up, and whether they have come to rest.

use ringsim_store::node::{is_electing, is_reseating};
use ringsim_store::protocol::Timer;
use ringsim_store::protocol::entropy::Range;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Message, MessageKind, Node};

use super::World;
use super::queue::Event;

/// An ensemble that has not settled this long after the last upheaval lacks the peers to do so.
const PATIENCE: Nanos = 60 * SECOND;
/// Longer than any of the ensembles' own waits, so whatever an event sets off has begun by then.
const CALM_AFTER: Nanos = 15 * SECOND;

impl World {
    /// Gives each of `ensembles` its peers and a leader, as they would have had for a long time.
    pub(crate) fn found(&mut self, ensembles: &[Range]) {
        if ensembles.is_empty() {
            return;
        }
        self.has_ensembles = true;
        let cause = self.cause.named("ensembles");
        for id in self.running().iter() {
            let strand = Strand::new(cause.with(id.0.into()));
            self.with_node(id, strand, |node, io| node.found(ensembles, cause, io));
        }
    }

    /// When each node's ensembles next tick, and with which draws.
    pub(crate) fn pulses(&self) -> impl Iterator<Item = (Nanos, NodeId, Strand)> {
        self.queue.timers().filter_map(|(at, event)| match event {
            Event::Timer {
                node,
                strand,
                timer: Timer::Pulse,
                ..
            } => Some((at, *node, *strand)),
            _ => None,
        })
    }

    /// Whether any bucket that the run uses is consistent.
    #[inline]
    pub(crate) fn has_ensembles(&self) -> bool {
        self.has_ensembles
    }

    pub(super) fn note_stir(&mut self, to: NodeId, message: &Message, kind: MessageKind) {
        match message {
            Message::Gossip(ring) if !ring.is_as_far_as(self.node(to).membership()) => {
                self.last_upheaval = self.now
            }
            _ if kind == MessageKind::Election => self.last_stir = self.now,
            _ => {}
        }
    }

    /// Whether nothing has happened for so long, on links so sure, that heartbeats change nothing.
    pub(super) fn is_calm(&self) -> bool {
        self.now >= self.last_stir.max(self.last_upheaval) + CALM_AFTER
            && self.network.loss.0 == 0.0
            && self.filters.is_empty()
            && self.rules.iter().all(|it| it.quality.loss.is_none())
            && !(self.has_exceptions && self.links.iter().any(|it| it.degraded.is_some()))
    }

    /// Whether some ensemble is on its way to a leader that all know of.
    pub(super) fn is_electing(&self) -> bool {
        self.may_yet(is_electing)
    }

    /// Whether some ensemble is on its way to the ring's owners.
    pub(super) fn is_reseating(&self) -> bool {
        self.may_yet(is_reseating)
    }

    fn may_yet(&self, is_under_way: fn(&[&Node]) -> bool) -> bool {
        self.has_ensembles
            && self.now < self.last_upheaval + PATIENCE
            && is_under_way(&Vec::from_iter(self.running_nodes()))
    }
}
