//! Partitions, cuts, and how nodes come to notice them.
//!
//! Two nodes share one connection. While a link is blocked its messages wait, as on TCP. Once
//! either end declares the connection dead they are lost, and a new one needs both directions.

use std::sync::Arc;

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::Nanos;

use super::queue::Event;
use super::resends::Stall;
use super::{Packet, Quality, Scope, State, World, draw_from};
use crate::history::{FaultId, Side};
use crate::trace::{Loss, What};

/// One direction between two nodes.
#[derive(Debug, Default)]
pub(super) struct Link {
    pub last_arrival: Nanos,
    /// Counts the connections between the two nodes.
    pub connection: u32,
    pub open: bool,
    /// It has opened without a word, and the sender has not announced itself since.
    pub unannounced: bool,
    /// The fault that ended each earlier connection.
    closings: Vec<Option<FaultId>>,
    /// Blocked by a partition, and by a cut.
    pub split: bool,
    pub cut: bool,
    /// What is different, and the fault that made it so.
    pub degraded: Option<Arc<(Quality, Option<FaultId>)>>,
    /// The connection that the sender's process left behind when it ended.
    pub draining: Option<u32>,
    /// When the receiver will give up on the sender, and how often it has had to wait so.
    noticed_at: Option<Nanos>,
    silences: u32,
    pub waiting: Vec<Packet>,
    pub stall: Option<Box<Stall>>,
}

impl Link {
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.split | self.cut
    }

    /// The fault that ended a connection or, for one that has yet to open, the one before it.
    pub fn closed_by(&self, connection: u32) -> Option<FaultId> {
        let closing = self.closings.get(connection as usize);
        *closing.or(self.closings.last())?
    }
}

/// Where a link is kept. Those among the first n nodes take the first n² places.
#[inline]
fn place_of(from: NodeId, to: NodeId) -> usize {
    let (from, to) = (from.index(), to.index());
    let higher = from.max(to);
    higher * higher + higher + from - to
}

impl World {
    #[inline]
    pub(super) fn link(&self, from: NodeId, to: NodeId) -> &Link {
        &self.links[place_of(from, to)]
    }

    #[inline]
    pub(super) fn link_mut(&mut self, from: NodeId, to: NodeId) -> &mut Link {
        &mut self.links[place_of(from, to)]
    }

    /// Every link from one of `from` to another node of `to`.
    pub(super) fn pairs(
        &self,
        from: &NodeSet,
        to: &NodeSet,
    ) -> impl Iterator<Item = (NodeId, NodeId)> + use<> {
        let all = NodeSet::first(self.machines.len() as u16);
        let to = to.intersection(&all);
        let from = from.intersection(&all).iter();
        from.flat_map(move |a| to.iter().filter(move |b| *b != a).map(move |b| (a, b)))
    }

    /// Splits the nodes into `groups`, in place of any earlier ones. The nodes that they leave out
    /// form one more.
    pub fn partition(&mut self, groups: &[NodeSet], silent: bool) {
        self.groups = groups.to_vec();
        self.end_faults(|_, scope| matches!(scope, Scope::Partition));
        let all = self.nodes();
        for (from, to) in self.pairs(&all, &all) {
            self.link_mut(from, to).split = self.are_split(from, to);
        }
        self.rewire(|world, from, to| !silent && world.link(from, to).split);
    }

    pub(super) fn are_split(&self, a: NodeId, b: NodeId) -> bool {
        let mut groups = self.groups.iter();
        groups.any(|group| group.contains(a) != group.contains(b))
    }

    /// Blocks the links from any of `from` to any of `to`.
    pub fn cut(&mut self, from: &NodeSet, to: &NodeSet, silent: bool) {
        for (from, to) in self.pairs(from, to) {
            self.link_mut(from, to).cut = true;
        }
        self.rewire(|_, a, b| !silent && from.contains(a) && to.contains(b));
    }

    /// Unblocks the links from any of `from` to any of `to`. Returns whether any was blocked.
    pub fn heal(&mut self, from: &NodeSet, to: &NodeSet, silent: bool) -> bool {
        let mut any = false;
        for (from, to) in self.pairs(from, to) {
            let link = self.link_mut(from, to);
            any |= link.is_blocked();
            (link.split, link.cut) = (false, false);
        }
        if !self.links.iter().any(|link| link.split) {
            self.groups.clear();
        }
        self.reconnect(silent);
        any
    }

    /// Where a node stands in the current partition.
    #[inline]
    pub fn side(&self, node: NodeId) -> Side {
        if self.groups.is_empty() {
            return Side::Whole;
        }
        let all = self.nodes();
        let beside = all.iter().filter(|&peer| !self.are_split(node, peer));
        match beside.count() {
            count if count == all.len() => Side::Whole,
            count if count * 2 > all.len() => Side::Majority,
            _ => Side::Minority,
        }
    }

    /// The nodes to which a partition or a cut blocks the link from `id`.
    #[cfg(madsim)]
    pub(crate) fn blocked_from(&self, id: NodeId) -> NodeSet {
        let peers = self.nodes().iter();
        peers.filter(|&to| self.link(id, to).is_blocked()).collect()
    }

    /// Whether `from` is making itself heard at `to`.
    fn is_audible(&self, from: NodeId, to: NodeId) -> bool {
        self.state(from) == State::Running && !self.link(from, to).is_blocked()
    }

    /// Whether two nodes can talk to each other.
    pub fn can_talk(&self, a: NodeId, b: NodeId) -> bool {
        self.is_audible(a, b) && self.is_audible(b, a)
    }

    /// Opens the connections that have become possible. If `silent`, the nodes on them see each
    /// other only at their next announcements.
    pub(super) fn reconnect(&mut self, silent: bool) {
        let all = self.nodes();
        for (from, to) in self.pairs(&all, &all).filter(|_| silent) {
            if !self.link(from, to).open && self.can_talk(from, to) {
                if self.node(to).sees_up().contains(from) {
                    self.mark_down(from, to);
                }
                let link = self.link_mut(from, to);
                (link.open, link.unannounced) = (true, true);
            }
        }
        self.rewire(|_, _, _| false);
    }

    /// Brings every connection in line with the links and the nodes' states, after a change.
    /// `at_once` says whether a receiver learns without delay that a sender has gone quiet.
    pub(super) fn rewire(&mut self, at_once: impl Fn(&World, NodeId, NodeId) -> bool) {
        let all = self.nodes();
        for (of, by) in self.pairs(&all, &all) {
            let link = self.link(of, by);
            let listening = self.state(by) == State::Running
                && (link.open || self.node(by).sees_up().contains(of));
            if !listening || self.can_talk(of, by) || link.open && self.is_audible(of, by) {
                self.link_mut(of, by).noticed_at = None;
            } else if at_once(self, of, by) || self.is_audible(of, by) {
                self.notice(of, by);
            } else if link.noticed_at.is_none() {
                self.start_noticing(of, by);
            }
        }
        for (from, to) in self.pairs(&all, &all) {
            if !self.link(from, to).is_blocked() {
                for packet in std::mem::take(&mut self.link_mut(from, to).waiting) {
                    self.queue.push_message(self.now, Event::Deliver(packet));
                }
            }
            if !self.link(from, to).open && self.can_talk(from, to) {
                self.link_mut(from, to).open = true;
                let connection = self.link(from, to).connection;
                let cause = self.cause.named("connect").with(connection.into());
                self.with_node(from, Strand::new(cause), |node, io| node.connected(to, io));
            }
        }
        self.review_faults();
    }

    fn start_noticing(&mut self, of: NodeId, by: NodeId) {
        let pair = u64::from(of.0) << 16 | u64::from(by.0);
        let silences = self.link(of, by).silences;
        let draw = self.cause.named("detect").with(pair).with(silences.into());
        let at = self.time_after(by, draw_from(self.detect_after, draw));
        let link = self.link_mut(of, by);
        (link.noticed_at, link.silences) = (Some(at), silences + 1);
        self.queue.push_timer(at, Event::Notice { of, by });
    }

    pub(super) fn on_notice(&mut self, of: NodeId, by: NodeId) {
        if self.link(of, by).noticed_at == Some(self.now) {
            self.notice(of, by);
        }
    }

    /// `by` declares `of` down and closes their connection, which `of` hears of if it can.
    fn notice(&mut self, of: NodeId, by: NodeId) {
        self.close(of, by);
        self.mark_down(of, by);
        if self.is_audible(by, of) && self.state(of) == State::Running {
            self.mark_down(by, of);
        }
    }

    fn mark_down(&mut self, of: NodeId, by: NodeId) {
        (self.link_mut(of, by).noticed_at, self.last_upheaval) = (None, self.now);
        let mut strand = Strand::new(self.cause);
        self.record(&mut strand, by, |world| {
            (What::Noticed(of), world.fault_between(of, by))
        });
        self.with_node(by, strand, |node, io| node.disconnected(of, io));
    }

    /// Ends the connection between two nodes, and with it the messages on their way.
    pub(super) fn close(&mut self, a: NodeId, b: NodeId) {
        let fault = self.faults.being_caused.or_else(|| self.obstacle(a, b));
        for (from, to) in [(a, b), (b, a)] {
            let link = self.link_mut(from, to);
            link.closings.extend(link.open.then_some(fault));
            link.connection += u32::from(link.open);
            (link.open, link.unannounced, link.last_arrival) = (false, false, 0);
            let stalled = link.stall.take().into_iter().flat_map(|it| it.packets);
            for packet in
                (std::mem::take(&mut link.waiting).into_iter()).chain(stalled.map(|it| it.0))
            {
                self.lose(&packet, Loss::Disconnected);
            }
        }
    }
}
