//! The claimant's part: checking changes, planning transfers, and acting on finished ones.

use std::sync::Arc;

use super::{Membership, Status, Transfer, Version};
use crate::random::Cause;
use crate::ring::{NodeId, NodeSet, Partition, Ring, claim};

/// A change that an operator commits. Every commit also makes the joining nodes valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The node hands its partitions off and exits.
    Leave(NodeId),
    /// The node's partitions get new owners at once, and start empty.
    ForceRemove(NodeId),
    /// The first node leaves, and all its partitions go to the second, which is joining.
    Replace(NodeId, NodeId),
    /// The second node, which is joining, takes the first one's partitions at once, empty.
    ForceReplace(NodeId, NodeId),
}

impl Change {
    /// The node that goes.
    pub fn node(self) -> NodeId {
        match self {
            Change::Leave(node)
            | Change::ForceRemove(node)
            | Change::Replace(node, _)
            | Change::ForceReplace(node, _) => node,
        }
    }

    /// The node that takes its place.
    pub fn replacement(self) -> Option<NodeId> {
        match self {
            Change::Replace(_, with) | Change::ForceReplace(_, with) => Some(with),
            Change::Leave(_) | Change::ForceRemove(_) => None,
        }
    }

    /// Whether the node goes without handing anything off.
    pub fn is_forced(self) -> bool {
        matches!(self, Change::ForceRemove(_) | Change::ForceReplace(..))
    }
}

/// Why a change of membership was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Refusal {
    /// A join of a node that is a member already.
    #[error("the node is already a member of the cluster")]
    NotSingleNode,
    /// The claimant, or a joining node, did not answer.
    #[error("the claimant or the joining node cannot be reached")]
    NotReachable,
    /// The node is not in the cluster.
    #[error("the node is not a member of the cluster")]
    NotMember,
    /// No member would be left to own the ring.
    #[error("the node is the only member")]
    OnlyMember,
    /// The node is on its way out, or is marked down.
    #[error("the node is already leaving, or is marked down")]
    AlreadyLeaving,
    /// The claimant cannot be removed by force while it runs.
    #[error("the node is the claimant; stop it first, or let it leave")]
    IsClaimant,
    /// The replacement is not a joining node.
    #[error("the replacement must be a new node")]
    InvalidReplacement,
    /// One node cannot replace two.
    #[error("the replacement is already replacing another node")]
    AlreadyReplacement,
    /// A node that answers cannot be marked down.
    #[error("the node is up")]
    IsUp,
    /// Some member has not seen the last change.
    #[error("a member has not seen the last change; start it, or mark it down")]
    RingNotReady,
    /// A commit with no change and no joining node.
    #[error("there is nothing to commit")]
    NothingPlanned,
}

impl Refusal {
    /// Riak's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Refusal::NotSingleNode => "not_single_node",
            Refusal::NotReachable => "not_reachable",
            Refusal::NotMember => "not_member",
            Refusal::OnlyMember => "only_member",
            Refusal::AlreadyLeaving => "already_leaving",
            Refusal::IsClaimant => "is_claimant",
            Refusal::InvalidReplacement => "invalid_replacement",
            Refusal::AlreadyReplacement => "already_replacement",
            Refusal::IsUp => "is_up",
            Refusal::RingNotReady => "ring_not_ready",
            Refusal::NothingPlanned => "nothing_planned",
        }
    }
}

impl Membership {
    /// Makes `nodes` the joining ones, in place of any that were. At the claimant.
    pub(crate) fn stage_joins(&mut self, nodes: NodeSet) -> Result<(), Refusal> {
        let full_members = self.members.difference(&self.joining);
        if !full_members.intersection(&nodes).is_empty() {
            return Err(Refusal::NotSingleNode);
        }
        if nodes != self.joining {
            (self.members, self.joining) = (full_members.union(&nodes), nodes);
            self.publish(self.claimant);
        }
        Ok(())
    }

    /// Whether Riak would accept these changes for staging.
    pub(crate) fn check(&self, changes: &[Change]) -> Result<(), Refusal> {
        let mut staying = self.claiming();
        let mut replacements = NodeSet::new();
        for change in changes {
            let node = change.node();
            if change.is_forced() && node == self.claimant {
                return Err(Refusal::IsClaimant);
            }
            let status = self.status(node).ok_or(Refusal::NotMember)?;
            if !change.is_forced() && !matches!(status, Status::Valid | Status::Joining) {
                return Err(Refusal::AlreadyLeaving);
            }
            if let Some(with) = change.replacement() {
                if !self.joining.contains(with)
                    || changes.iter().any(|change| change.node() == with)
                {
                    return Err(Refusal::InvalidReplacement);
                }
                if !replacements.insert(with) {
                    return Err(Refusal::AlreadyReplacement);
                }
            }
            staying.remove(node);
        }
        if staying.is_subset(&self.down) {
            return Err(Refusal::OnlyMember);
        }
        if changes.is_empty() && self.joining.is_empty() {
            return Err(Refusal::NothingPlanned);
        }
        Ok(())
    }

    /// Commits the changes and the joins, and plans their transfers. At the claimant.
    pub(crate) fn commit(&mut self, changes: &[Change], cause: Cause) -> Result<(), Refusal> {
        self.check(changes)?;
        if !self.is_ready() {
            return Err(Refusal::RingNotReady);
        }
        let replaces = |node| changes.iter().any(|it| it.replacement() == Some(node));
        let mut joining = self.joining.iter();
        let labels = joining.any(|node| self.locations.of(node).is_some() && !replaces(node));
        self.joining = NodeSet::new();
        for change in changes {
            if change.is_forced() {
                self.remove(change.node());
            } else {
                self.leaving.insert(change.node());
            }
        }
        self.plan(changes, labels, cause);
        self.publish(self.claimant);
        Ok(())
    }

    /// Marks `node` down, at node `me`: the claimant, unless `node` is the claimant.
    pub(crate) fn mark_down(&mut self, node: NodeId, me: NodeId) -> Result<(), Refusal> {
        if self.status(node).ok_or(Refusal::NotMember)? == Status::Down {
            return Ok(());
        }
        let mut staying = self.claiming();
        staying.remove(node);
        if staying.is_subset(&self.down) {
            return Err(Refusal::OnlyMember);
        }
        // As in Riak, it comes back as an ordinary member.
        self.remove(node);
        self.members.insert(node);
        self.down.insert(node);
        if node == self.claimant {
            self.version.term += 1;
        }
        self.publish(me);
        Ok(())
    }

    /// The claimant's routine, whenever the ring is ready: it moves the ownership of
    /// finished transfers, lets exiting nodes go, takes back those that were down, and
    /// plans what remains. True if that made a new version.
    pub(crate) fn advance(&mut self, cause: Cause) -> bool {
        if !self.is_ready() || !self.joining.is_empty() {
            return false;
        }
        let before = self.clone();
        self.down = self.down.difference(&self.seen);
        for node in before.exiting {
            self.remove(node);
        }
        if self.has_changed() {
            self.plan(&[], false, cause);
        }
        let changed = *self != before;
        if changed {
            self.publish(self.claimant);
        }
        changed
    }

    /// The members that are to own partitions.
    fn claiming(&self) -> NodeSet {
        self.members.difference(&self.leaving)
    }

    fn remove(&mut self, node: NodeId) {
        for set in [
            &mut self.members,
            &mut self.joining,
            &mut self.leaving,
            &mut self.exiting,
            &mut self.down,
        ] {
            set.remove(node);
        }
    }

    /// Makes the state a new version, which only its author has seen.
    fn publish(&mut self, author: NodeId) {
        self.version = Version {
            serial: self.version.serial + 1,
            author,
            ..self.version
        };
        self.seen = NodeSet::from_iter([author]);
        if !self.witnesses().contains(self.claimant) {
            self.claimant = self.witnesses().iter().next().unwrap_or(author);
        }
    }

    /// Brings owners and transfers up to date with the members. A commit that `labels` a node with
    /// a location deals the ring afresh.
    fn plan(&mut self, changes: &[Change], labels: bool, cause: Cause) {
        let mut owners = self.ring.owners().to_vec();
        let mut future = owners.clone();
        let reachable = self.members.difference(&self.down);
        for transfer in self
            .transfers
            .iter()
            .filter(|transfer| self.members.contains(transfer.to))
        {
            let partition = usize::from(transfer.partition);
            if transfer.done {
                owners[partition] = transfer.to;
            }
            if transfer.done || reachable.contains(transfer.from) && reachable.contains(transfer.to)
            {
                future[partition] = transfer.to;
            }
        }
        // Leaves and claims wait for the transfers under way. A removal cannot.
        let idle = future == owners;
        let going = if idle { self.claiming() } else { self.members };
        let going = owners
            .iter()
            .copied()
            .collect::<NodeSet>()
            .difference(&going);
        for node in going {
            let change = changes.iter().find(|change| change.node() == node);
            match change.and_then(|change| change.replacement()) {
                Some(with) => future
                    .iter_mut()
                    .filter(|owner| **owner == node)
                    .for_each(|owner| *owner = with),
                None => claim::vacate(&mut future, &self.claiming(), &self.locations, node, cause),
            }
        }
        for (owner, next) in owners.iter_mut().zip(&future) {
            if !self.members.contains(*owner) {
                *owner = *next;
            }
        }
        if idle && future == owners {
            let share_out = if labels { claim::deal } else { claim::claim };
            share_out(&mut future, &self.claiming(), &self.locations);
        }
        self.schedule(owners, &future, cause);
    }

    /// Sets the owners, and the transfers that lead from them to `future`.
    fn schedule(&mut self, owners: Vec<NodeId>, future: &[NodeId], cause: Cause) {
        let heirs = self.claiming().difference(&self.down);
        let mut transfers = Vec::new();
        for (partition, (&from, &to)) in (0 as Partition..).zip(owners.iter().zip(future)) {
            let pending = self
                .transfer(partition)
                .filter(|pending| pending.from == from && from != to);
            let pending = pending.filter(|pending| self.witnesses().contains(pending.to));
            let to = if self.leaving.contains(from) && self.down.contains(to) {
                heirs.pick(cause.with(partition.into())).unwrap_or(to)
            } else {
                to
            };
            if from != to && !self.down.contains(from) && !self.down.contains(to) {
                let planned = Transfer {
                    partition,
                    from,
                    to,
                    done: false,
                    planned: self.version,
                };
                transfers.push(pending.copied().unwrap_or(planned));
            }
        }
        if transfers != *self.transfers {
            self.transfers = Arc::new(transfers);
        }
        if owners != self.ring.owners() {
            self.ring = Ring::from_owners(owners);
        }
    }
}
