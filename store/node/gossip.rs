//! How a change of membership spreads, and what a node does about it.
//!
//! A settled cluster has nothing to tell, so it sends nothing.

use super::{Effect, Io, Message, Node};
use crate::ring::{Change, Membership, NodeId, NodeSet, Refusal, Status};

/// What an operator types on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Makes these the nodes that are about to join. On the claimant.
    Stage(NodeSet),
    /// Commits these changes, and the staged joins. On the claimant.
    Commit(Vec<Change>),
    /// Declares a member unreachable. On the claimant, or on any member if that is the one.
    MarkDown(NodeId),
}

impl Node {
    /// Makes the node a cluster of its own, which can be joined to another. It keeps its count of
    /// vnode ids, since clocks may still hold the old ones.
    pub fn forget_cluster(&mut self) {
        self.cluster = Membership::alone(self.id, self.ring.size());
        self.ring = self.cluster.ring().clone();
        self.members = self.cluster.members();
    }

    /// The cluster, as this node last heard of it.
    pub fn membership(&self) -> &Membership {
        &self.cluster
    }

    /// Carries out an operator's command.
    pub fn operate(&mut self, command: &Command, io: &mut Io) -> Result<(), Refusal> {
        let before = self.cluster.clone();
        let deposes = *command == Command::MarkDown(before.claimant());
        if before.claimant() != self.id && !deposes {
            return Err(Refusal::NotReachable);
        }
        match command {
            Command::Stage(nodes) if !nodes.is_subset(&self.up) => Err(Refusal::NotReachable),
            Command::Stage(nodes) => self.cluster.stage_joins(*nodes),
            Command::Commit(changes) => self.cluster.commit(changes, io.cause),
            Command::MarkDown(node) if self.up.contains(*node) => Err(Refusal::IsUp),
            Command::MarkDown(node) => self.cluster.mark_down(*node, self.id),
        }?;
        self.react(&before, io);
        Ok(())
    }

    pub(super) fn on_gossip(&mut self, from: NodeId, theirs: &Membership, io: &mut Io) {
        // What others remember of an earlier node of this number is not about this one.
        let status = theirs.status(self.id);
        let invited =
            status == Some(Status::Joining) || status.is_some() && from == theirs.claimant();
        if self.cluster.is_alone() && !invited {
            return;
        }
        let withdrawn = status.is_none() && theirs.version() > self.cluster.version();
        if withdrawn && self.cluster.status(self.id) == Some(Status::Joining) {
            return self.forget_cluster();
        }
        let before = self.cluster.clone();
        if self.cluster.reconcile(self.id, theirs) {
            self.react(&before, io);
        }
        if self.cluster != *theirs {
            self.gossip_to(from, io);
        }
    }

    /// Acts on whatever has changed since `before`, and tells those who need to know.
    pub(super) fn react(&mut self, before: &Membership, io: &mut Io) {
        if self.can_exit() {
            self.cluster.exit(self.id);
        }
        let leads = self.cluster.claimant() == self.id;
        let known = self.cluster.members();
        while self.cluster.claimant() == self.id && self.cluster.advance(io.cause) {}

        let is_new = self.cluster.version() != before.version();
        let became_ready = self.cluster.is_ready() && !before.is_ready();
        if is_new && self.cluster.author() == self.id || leads && (is_new || became_ready) {
            // Nodes that have just been removed are told too.
            for peer in known.union(&before.members()) {
                self.gossip_to(peer, io);
            }
        } else if !self.cluster.is_as_far_as(before) {
            self.gossip_to(self.cluster.claimant(), io);
        }
        if is_new {
            self.adopt_ring(before.is_alone(), io);
        }
        // A claimant that removes itself stays until its successor has heard.
        let claimant = self.cluster.claimant();
        if self.cluster.status(self.id).is_none() && !self.cluster.unaware().contains(claimant) {
            io.emit(Effect::Exit);
        }
    }

    /// Whether this node is leaving, and has handed everything off.
    fn can_exit(&self) -> bool {
        self.cluster.may_exit(self.id)
            && self
                .vnodes
                .iter()
                .all(|vnode| vnode.is_empty() && !vnode.is_busy())
    }

    /// Makes up for gossip that was lost, for as long as something is unsettled.
    pub(super) fn gossip_on_tick(&mut self, io: &mut Io) {
        if !self.cluster.has_changed() {
            return;
        }
        if self.cluster.claimant() == self.id {
            // A staged join stops all progress, so one whose node has gone is withdrawn.
            if !self.cluster.joining().is_subset(&self.up) {
                _ = self.operate(&Command::Stage(NodeSet::new()), io);
            }
            for peer in self.cluster.unaware() {
                self.gossip_to(peer, io);
            }
        }
        if self.cluster.is_settled() && self.cluster.status(self.id) == Some(Status::Valid) {
            return;
        }
        if self.can_exit() {
            self.react(&self.cluster.clone(), io);
        }
        let anyone = self
            .members
            .intersection(&self.up)
            .pick(io.cause.named("gossip"));
        for peer in NodeSet::from_iter(anyone.into_iter().chain([self.cluster.claimant()])) {
            self.gossip_to(peer, io);
        }
    }

    /// Sends this node's view to a peer that looks up, unless the cluster has never changed.
    pub(super) fn gossip_to(&self, peer: NodeId, io: &mut Io) {
        if peer != self.id && self.up.contains(peer) && self.cluster.has_changed() {
            io.send(peer, Message::Gossip(Box::new(self.cluster.clone())));
        }
    }
}

/// Whether a change of membership is under way among the `running` nodes, and can go on. One
/// that waits for a node which is down does not count. This is the view from outside.
pub fn is_changing(running: &[&Node]) -> bool {
    running
        .iter()
        .filter(|node| node.cluster.has_changed())
        .any(|node| {
            let mut peers = running.iter().filter(|peer| {
                node.up.contains(peer.id) && peer.up.contains(node.id) && !peer.cluster.is_alone()
            });
            let abandoned_join =
                node.cluster.claimant() == node.id && !node.cluster.joining().is_subset(&node.up);
            abandoned_join
                || node.can_exit()
                || node
                    .due_transfers()
                    .any(|transfer| transfer.from == node.id)
                || peers.any(|peer| !peer.cluster.agrees_with(&node.cluster))
        })
}
