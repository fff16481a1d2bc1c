//! Loss on an ordered network. As on TCP, a lost message is sent again, and those behind it wait.

use std::collections::VecDeque;

use ringsim_store::Cause;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};

use super::queue::Event;
use super::{Packet, World};

/// Linux's least and most time before it sends again.
const FIRST_WAIT: Nanos = 200 * MILLISECOND;
const LONGEST_WAIT: Nanos = 120 * SECOND;

/// A link on which a message is missing.
#[derive(Debug)]
pub(super) struct Stall {
    /// That message and those behind it, each with the key of its draws if it too is missing.
    pub packets: VecDeque<(Packet, Option<Cause>)>,
    /// The time between the last attempt and the next, and when that is due.
    wait: Nanos,
    due: Nanos,
}

impl World {
    /// A message would have arrived now, had it not been lost.
    #[cold]
    pub(super) fn on_missing(&mut self, packet: Packet, draw: Cause) {
        let (from, to) = (packet.from, packet.to);
        if self.link(from, to).connection != packet.connection {
            return self.deliver(packet);
        }
        if self.link(from, to).stall.is_none() {
            self.stall(from, to, VecDeque::new(), FIRST_WAIT);
        }
        self.wait_for_resend(packet, Some(draw));
    }

    pub(super) fn wait_for_resend(&mut self, packet: Packet, missing: Option<Cause>) {
        let (from, to) = (packet.from, packet.to);
        self.hold(&packet, self.degradation(from, to, |it| it.loss.is_some()));
        if let Some(stall) = &mut self.link_mut(from, to).stall {
            stall.packets.push_back((packet, missing));
        }
    }

    fn stall(
        &mut self,
        from: NodeId,
        to: NodeId,
        packets: VecDeque<(Packet, Option<Cause>)>,
        wait: Nanos,
    ) {
        let due = self.now + wait;
        self.link_mut(from, to).stall = Some(Box::new(Stall { packets, wait, due }));
        self.queue.push_timer(due, Event::Resend { from, to });
        self.has_stalled = true;
    }

    /// Has what is missing on a link sent again now, since the link has changed.
    pub(super) fn resend_now(&mut self, from: NodeId, to: NodeId) {
        let now = self.now;
        if let Some(stall) = &mut self.link_mut(from, to).stall {
            stall.due = now;
            self.queue.push_timer(now, Event::Resend { from, to });
        }
    }

    /// Sends every missing message again, and delivers up to the first that is lost once more.
    #[cold]
    pub(super) fn on_resend(&mut self, from: NodeId, to: NodeId) {
        let now = self.now;
        let Some(mut stall) = self.link_mut(from, to).stall.take_if(|it| it.due == now) else {
            return;
        };
        for (packet, missing) in &mut stall.packets {
            let loss = self.terms(from, to, packet.message.identity().0).loss;
            *missing = missing
                .map(|it| it.with(6))
                .filter(|it| it.fraction() < loss);
        }
        let mut wait = LONGEST_WAIT.min(stall.wait * 2);
        while let Some((packet, _)) = stall.packets.pop_front_if(|it| it.1.is_none()) {
            self.deliver(packet);
            wait = FIRST_WAIT;
        }
        if !stall.packets.is_empty() {
            self.stall(from, to, stall.packets, wait);
        }
    }

    /// The messages that are on their way, in no order.
    pub(super) fn packets(&self) -> impl Iterator<Item = &Packet> {
        let links = if self.has_stalled {
            &self.links[..]
        } else {
            &[]
        };
        let stalls = links.iter().filter_map(|link| link.stall.as_deref());
        (self.queue.packets()).chain(stalls.flat_map(|it| &it.packets).map(|it| &it.0))
    }

    /// Takes some of them out.
    pub(super) fn take_packets(&mut self, is_taken: impl Fn(&Packet) -> bool) -> Vec<Packet> {
        let mut taken = self.queue.take_packets(&is_taken);
        for stall in self
            .links
            .iter_mut()
            .filter_map(|it| it.stall.as_deref_mut())
        {
            let packets = stall.packets.iter().map(|it| &it.0);
            taken.extend(packets.filter(|it| is_taken(it)).cloned());
            stall.packets.retain(|it| !is_taken(&it.0));
        }
        taken
    }
}
