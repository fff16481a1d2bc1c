//! How a change of membership spreads, and what a node does about it.
//!
//! A cluster whose membership is settled has nothing to tell of it, so it sends nothing.

mod catalog;

use crate::catalog::Catalog;
use crate::protocol::{Effect, Io, Message};
use crate::ring::{Change, Membership, NodeId, NodeSet, Partition, Refusal, Status};
use crate::vnode::{Data, Running, Stored};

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

/// The peers that have been sent each of a node's views in answer to theirs, since it last changed
/// or the node ticked. While views change quickly every answer is stale when it comes, and to
/// answer each of those would never end.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Answered {
    membership: NodeSet,
    catalog: NodeSet,
}

/// A node's view of its cluster, lent for one input so that it can be changed.
pub(crate) struct Gossip<'a, 'io> {
    pub io: &'a mut Io<'io>,
    pub id: NodeId,
    pub cluster: &'a mut Membership,
    pub catalog: &'a mut Catalog,
    pub answered: &'a mut Answered,
    pub up: &'a NodeSet,
    pub stored: &'a Stored,
    pub running: &'a Running,
    /// Whether some ensemble may count on the node, which must then not exit.
    pub has_seats: bool,
}

impl Gossip<'_, '_> {
    /// Makes the node a cluster of its own, which can be joined to another.
    pub fn forget_cluster(&mut self) {
        *self.cluster = Membership::alone(self.id, self.cluster.ring().size());
    }

    /// Records that a partition has reached its next owner.
    pub fn complete(&mut self, partition: Partition) {
        let before = self.cluster.clone();
        self.cluster.complete(partition);
        self.react(&before);
    }

    /// Carries out an operator's command.
    pub fn operate(&mut self, command: &Command) -> Result<(), Refusal> {
        let before = self.cluster.clone();
        let deposes = *command == Command::MarkDown(before.claimant());
        if before.claimant() != self.id && !deposes {
            return Err(Refusal::NotReachable);
        }
        match command {
            Command::Stage(nodes) if !nodes.is_subset(self.up) => Err(Refusal::NotReachable),
            Command::Stage(nodes) => self.cluster.stage_joins(*nodes),
            Command::Commit(changes) if !self.catalog.is_known_to(&before.witnesses()) => {
                self.cluster.check(changes).and(Err(Refusal::RingNotReady))
            }
            Command::Commit(changes) => self.cluster.commit(changes, self.io.cause()),
            Command::MarkDown(node) if self.up.contains(*node) => Err(Refusal::IsUp),
            Command::MarkDown(node) => self.cluster.mark_down(*node, self.id),
        }?;
        self.react(&before);
        Ok(())
    }

    pub fn on_membership(&mut self, from: NodeId, theirs: &Membership) {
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
            self.react(&before);
        }
        if self.cluster != theirs && self.answered.membership.insert(from) {
            self.tell(from);
        }
    }

    /// Acts on whatever has changed since `before`, and tells those who need to know.
    fn react(&mut self, before: &Membership) {
        self.answered.membership = NodeSet::new();
        if self.can_exit() {
            self.cluster.exit(self.id);
        }
        let leads = self.cluster.claimant() == self.id;
        let known = self.cluster.members();
        while self.cluster.claimant() == self.id && self.cluster.advance(self.io.cause()) {}

        let is_new = self.cluster.version() != before.version();
        let became_ready = self.cluster.is_ready() && !before.is_ready();
        if is_new && self.cluster.author() == self.id || leads && (is_new || became_ready) {
            // Nodes that have just been removed are told too.
            for peer in known.union(&before.members()) {
                self.tell(peer);
            }
        } else if !self.cluster.is_as_far_as(before) {
            self.tell(self.cluster.claimant());
        }
        // A claimant that removes itself stays until its successor has heard.
        let claimant = self.cluster.claimant();
        if self.cluster.status(self.id).is_none() && !self.cluster.unaware().contains(claimant) {
            self.io.emit(Effect::Exit);
        }
    }

    fn can_exit(&self) -> bool {
        !self.has_seats && can_exit(self.id, self.cluster, self.stored, self.running)
    }

    /// Makes up for gossip that was lost, for as long as something is unsettled.
    pub fn on_tick(&mut self) {
        *self.answered = Answered::default();
        self.spread_on_tick();
        if !self.cluster.has_changed() {
            return;
        }
        if self.cluster.claimant() == self.id {
            // A staged join stops all progress, so one whose node has gone is withdrawn.
            if !self.cluster.joining().is_subset(self.up) {
                _ = self.operate(&Command::Stage(NodeSet::new()));
            }
            for peer in self.cluster.unaware() {
                self.tell(peer);
            }
        }
        if self.cluster.is_settled() && self.cluster.status(self.id) == Some(Status::Valid) {
            return;
        }
        if self.can_exit() {
            self.react(&self.cluster.clone());
        }
        let anyone = self
            .cluster
            .members()
            .intersection(self.up)
            .pick(self.io.cause().named("gossip"));
        for peer in NodeSet::from_iter(anyone.into_iter().chain([self.cluster.claimant()])) {
            self.tell(peer);
        }
    }

    /// Sends this node's view to a peer that looks up, unless the cluster has never changed.
    pub fn tell(&mut self, peer: NodeId) {
        if peer != self.id && self.up.contains(peer) && self.cluster.has_changed() {
            let view = Box::new(self.cluster.clone());
            self.io.send(peer, Message::Gossip(view));
        }
    }
}

/// Whether `node` is leaving, and has handed everything off.
pub(crate) fn can_exit(
    node: NodeId,
    cluster: &Membership,
    stored: &Stored,
    running: &Running,
) -> bool {
    cluster.may_exit(node) && stored.iter().all(Data::is_empty) && running.has_no_tasks()
}
