//! A message's way from one node to another: its delay, its loss, and its arrival.

use std::sync::Arc;

use ringsim_store::protocol::Reply;
use ringsim_store::protocol::entropy::Body;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Message, MessageKind};

use super::queue::Event;
use super::{Packet, Selector, State, World, latency};
use crate::history::FaultId;
use crate::scenario::{Fraction, Latency};
use crate::trace::{Loss, Queue, What};

/// What differs from the network's own settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quality {
    /// The one-way delay.
    pub latency: Option<Latency>,
    /// The share of messages that are lost.
    pub loss: Option<Fraction>,
    /// The share of messages that arrive twice.
    pub duplicate: Option<Fraction>,
}

/// A lasting exception to the network's settings.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The messages that it is for.
    pub selector: Selector,
    /// What is different for them.
    pub quality: Quality,
}

/// The settings that apply to one message.
#[derive(Default)]
pub(super) struct Terms<'a> {
    pub latency: Option<&'a Latency>,
    pub loss: f64,
    duplicate: f64,
}

impl<'a> Terms<'a> {
    fn apply(&mut self, quality: &'a Quality) {
        self.latency = quality.latency.as_ref().or(self.latency);
        self.loss = quality.loss.map_or(self.loss, |share| share.0);
        self.duplicate = quality.duplicate.map_or(self.duplicate, |share| share.0);
    }
}

impl World {
    /// Adds an exception to the network's settings. It beats the earlier ones.
    pub fn add_rule(&mut self, rule: Rule) {
        self.rules.push(rule);
        self.has_exceptions = true;
    }

    /// Sets how the links from any of `from` to any of `to` differ. The default mends them.
    pub fn degrade(&mut self, from: &NodeSet, to: &NodeSet, quality: &Quality) {
        let fault = self.faults.being_caused;
        let quality = (*quality != Quality::default()).then(|| Arc::new((quality.clone(), fault)));
        for (from, to) in self.pairs(from, to) {
            self.link_mut(from, to).degraded.clone_from(&quality);
            self.resend_now(from, to);
        }
        let is_degraded = self.links.iter().any(|it| it.degraded.is_some());
        self.has_exceptions = is_degraded || !self.rules.is_empty();
        self.review_faults();
    }

    #[inline(always)]
    pub(super) fn terms(&self, from: NodeId, to: NodeId, kind: MessageKind) -> Terms<'_> {
        let mut terms = Terms::default();
        if from != to {
            (terms.loss, terms.duplicate) = (self.network.loss.0, self.network.duplicate.0);
            terms.latency = self.across_zones(from, to);
        }
        if self.has_exceptions {
            self.make_exceptions(&mut terms, from, to, kind);
        }
        terms
    }

    fn make_exceptions<'a>(
        &'a self,
        terms: &mut Terms<'a>,
        from: NodeId,
        to: NodeId,
        kind: MessageKind,
    ) {
        for rule in self
            .rules
            .iter()
            .filter(|it| it.selector.matches(from, to, kind))
        {
            terms.apply(&rule.quality);
        }
        if let Some((quality, _)) = self.link(from, to).degraded.as_deref() {
            terms.apply(quality);
        }
    }

    #[inline]
    pub(super) fn send(&mut self, from: NodeId, to: NodeId, mut strand: Strand, message: Message) {
        self.record(&mut strand, from, |world| {
            (
                What::Sent(to, message.clone()),
                world.degradation(from, to, |it| it.latency.is_some()),
            )
        });
        let ((kind, salt), cause) = (message.identity(), strand.cause);
        let route = u64::from(from.0) << 12 | u64::from(to.0);
        let draw = cause.with((kind as u64) << 56 | route << 32 | u64::from(salt));
        let terms = self.terms(from, to, kind);
        let mut delay = match (terms.latency, self.network.preset) {
            (Some(latency), _) => latency::draw(latency, draw),
            (None, Some(preset)) => latency::draw_preset(preset, &message, from == to, cause, draw),
            (None, None) if from == to => {
                let node = self.node(from);
                let misses_peers = || !node.membership().members().is_subset(node.sees_up());
                latency::draw_local(&message, &self.network.latency, misses_peers, draw)
            }
            (None, None) => latency::draw(&self.network.latency, draw),
        };
        let (lost, doubled) = match terms.loss + terms.duplicate > 0.0 {
            true => mishaps(&terms, draw),
            false => (false, false),
        };

        if from != to {
            delay += self.transmit(from, to, message.bytes(), kind, strand);
        }
        if mends(&message) {
            self.last_mended = self.now;
        }
        if self.has_ensembles {
            self.note_stir(to, &message, kind);
        }
        let (now, ordered) = (self.now, self.network.is_ordered());
        let link = self.link_mut(from, to);
        let packet = Packet {
            from,
            to,
            connection: link.connection,
            strand,
            message,
        };
        let (open, degraded) = (link.open, link.degraded.is_some());
        let mut arrives = now + delay;
        if ordered && open {
            arrives = arrives.max(link.last_arrival);
            // Each vnode answers in its own time, so what is sent later may still come first.
            if !matches!(
                packet.message,
                Message::Reply(.., Reply::Held(_) | Reply::Written(..))
            ) {
                link.last_arrival = arrives;
            }
        }
        link.unannounced &= kind != MessageKind::Announce;
        if degraded {
            self.touch_link(&packet);
        }
        if !open {
            return self.lose(&packet, Loss::Disconnected);
        }
        if lost && ordered {
            let missing = Event::Missing(Box::new((packet, draw)));
            return self.queue.push_message(arrives, missing);
        } else if lost {
            return self.lose(&packet, Loss::Lossy);
        }
        // Riak counts on its transport to deliver once, and a second forward would be a second write.
        if doubled && !ordered && kind != MessageKind::Forward {
            self.record(&mut strand, to, |world| {
                let fault = world.degradation(from, to, |it| it.duplicate.is_some());
                (What::Doubled(from, kind), fault)
            });
            let again = Event::Deliver(packet.clone());
            self.queue.push_message(arrives + delay, again);
        }
        self.queue.push_message(arrives, Event::Deliver(packet));
    }

    /// Counts a message between two nodes, and gives the time that their links take over it.
    #[inline]
    fn transmit(
        &mut self,
        from: NodeId,
        to: NodeId,
        bytes: usize,
        kind: MessageKind,
        strand: Strand,
    ) -> Nanos {
        self.traffic.messages += 1;
        if !self.link(from, to).open {
            return 0;
        }
        self.traffic.bytes += bytes as u64;
        self.traffic.cross_zone_bytes += bytes as u64 * u64::from(self.crosses_zones(from, to));
        let leaves = self.carry(from, Queue::LinkOut, bytes, kind, strand);
        leaves.max(self.carry(to, Queue::LinkIn, bytes, kind, strand))
    }

    /// The delay between two nodes, if their zones decide it.
    #[inline]
    pub(super) fn across_zones(&self, from: NodeId, to: NodeId) -> Option<&Latency> {
        (self.network.cross_zone_latency.as_ref()).filter(|_| self.crosses_zones(from, to))
    }

    #[inline]
    pub(super) fn crosses_zones(&self, from: NodeId, to: NodeId) -> bool {
        let zone = |node: NodeId| *self.zones.get(node.index())?;
        zone(from)
            .zip(zone(to))
            .is_some_and(|(from, to)| from != to)
    }

    #[inline]
    pub(super) fn deliver(&mut self, packet: Packet) {
        let link = self.link(packet.from, packet.to);
        let awake = self.machines[packet.to.index()].state == State::Running;
        let clear =
            link.connection == packet.connection && !link.is_blocked() && link.stall.is_none();
        let mut packet = match awake && clear && self.filters.is_empty() {
            true => packet,
            false => match self.screen(packet) {
                Some(packet) => packet,
                None => return,
            },
        };
        let arrived = |_: &World| {
            (
                What::Arrived(packet.from, packet.message.identity().0),
                None,
            )
        };
        self.record(&mut packet.strand, packet.to, arrived);
        if self.trace.is_full() {
            self.record_mailbox(packet.to, &packet.message, packet.strand);
        }
        if matches!(&packet.message, Message::Exchange(it) if matches!(it.body, Body::Leaves(_))) {
            self.poll_mailboxes(packet.to);
        }
        if self.hardware.is_some() {
            self.charge_for(packet.to, &packet.message, packet.strand);
        }
        self.with_node(packet.to, packet.strand, |node, io| {
            node.receive(packet.from, packet.message, io);
        });
    }

    /// Loses or sets aside a message that a fault stands in the way of, or gives it back.
    #[cold]
    fn screen(&mut self, packet: Packet) -> Option<Packet> {
        let (from, to) = (packet.from, packet.to);
        let (link, state) = (self.link(from, to), self.state(to));
        let kind = packet.message.identity().0;
        // What a process had sent before it ended still arrives, but is no sign of life.
        let parting = link.draining == Some(packet.connection) && kind != MessageKind::Announce;
        let connected = link.connection == packet.connection || parting && !link.is_blocked();
        if !connected || !state.is_alive() {
            self.lose(&packet, Loss::Disconnected);
        } else if link.stall.is_some() {
            self.wait_for_resend(packet, None);
        } else if link.is_blocked() {
            self.hold(&packet, self.blockage(from, to));
            self.link_mut(from, to).waiting.push(packet);
        } else if state == State::Paused {
            self.hold(&packet, self.outage(to));
            self.machines[to.index()].inbox.push(Event::Deliver(packet));
        } else if let Event::Deliver(packet) =
            self.filter(from, to, kind, packet.strand, Event::Deliver(packet))?
        {
            return Some(packet);
        }
        None
    }

    pub(super) fn hold(&mut self, packet: &Packet, fault: Option<FaultId>) {
        self.touch_link(packet);
        let held = What::Held(packet.from, packet.message.identity().0);
        self.record(&mut { packet.strand }, packet.to, |_| (held, fault));
    }

    #[cold]
    pub(super) fn lose(&mut self, packet: &Packet, loss: Loss) {
        self.touch_link(packet);
        let Packet { from, to, .. } = *packet;
        self.record(&mut { packet.strand }, to, |world| {
            let fault = match loss {
                // With no connection to send it on, what counts is why there is none now.
                Loss::Disconnected if packet.connection == world.link(from, to).connection => {
                    world.fault_between(from, to)
                }
                Loss::Disconnected => world.link(from, to).closed_by(packet.connection),
                Loss::Wiped => world.faults.being_caused,
                Loss::Lossy | Loss::Dropped => world.degradation(from, to, |it| it.loss.is_some()),
            };
            (What::Lost(from, packet.message.identity().0, loss), fault)
        });
    }
}

/// Whether a message shows that some replica is still behind.
#[inline]
fn mends(message: &Message) -> bool {
    match message {
        Message::Handoff(_) => true,
        Message::Exchange(exchange) => matches!(exchange.body, Body::Leaves(_)),
        _ => false,
    }
}

/// Whether a message is lost, and whether it arrives twice.
#[cold]
fn mishaps(terms: &Terms, draw: Cause) -> (bool, bool) {
    let happens = |chance: f64, purpose| draw.with(purpose).fraction() < chance;
    (happens(terms.loss, 3), happens(terms.duplicate, 4))
}
