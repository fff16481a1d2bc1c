//! The cluster's state as nodes gossip it: members, ownership and pending transfers.
//!
//! One node, the claimant, makes each new version. The others only add facts to a
//! version: that they have seen it, that a transfer is done, that they are ready to exit.

mod claimant;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use claimant::{Change, Refusal};

use super::{Locations, NodeId, NodeSet, Partition, Ring};

/// A member's standing in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It has asked to join, and the change is not yet committed.
    Joining,
    /// An ordinary member.
    Valid,
    /// It is handing its partitions off.
    Leaving,
    /// It holds nothing more, and waits to be removed.
    Exiting,
    /// An operator has declared it unreachable, so that changes need not wait for it.
    Down,
}

/// A partition on its way to a new owner. `from` owns it until the claimant learns that it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The partition that moves.
    pub partition: Partition,
    /// Its owner.
    pub from: NodeId,
    /// Its next owner.
    pub to: NodeId,
    /// Whether all its data has arrived.
    pub done: bool,
    /// The version that it was planned from, which tells it from an earlier, equal move.
    planned: Version,
}

/// Orders the states of a cluster. The later one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// Rises when a claimant is marked down, so that nothing it did meanwhile prevails.
    term: u32,
    serial: u64,
    author: NodeId,
}

/// One node's view of the cluster. Clones share the large parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    version: Version,
    claimant: NodeId,
    ring: Ring,
    /// The labels of the members, and of nodes that are to get theirs as they join.
    pub(crate) locations: Locations,
    /// In order of partition.
    transfers: Arc<Vec<Transfer>>,
    /// Every member. Those in none of the next four sets are valid.
    members: NodeSet,
    joining: NodeSet,
    leaving: NodeSet,
    /// Leaving members that hold nothing more.
    exiting: NodeSet,
    down: NodeSet,
    /// The nodes known to have seen this version.
    seen: NodeSet,
}

impl Membership {
    /// A cluster at rest, whose lowest member is the claimant.
    pub(crate) fn settled(ring: Ring, members: NodeSet) -> Membership {
        let claimant = members.iter().next().unwrap_or(ring.owner(0));
        Membership {
            version: Version {
                term: 1,
                serial: 0,
                author: claimant,
            },
            claimant,
            ring,
            locations: Locations::default(),
            transfers: Arc::default(),
            members,
            joining: NodeSet::new(),
            leaving: NodeSet::new(),
            exiting: NodeSet::new(),
            down: NodeSet::new(),
            seen: members,
        }
    }

    /// A node that belongs to no cluster yet. Any cluster's state supersedes it.
    pub fn alone(node: NodeId, ring_size: usize) -> Membership {
        let mut state = Membership::settled(
            Ring::from_owners(vec![node; ring_size]),
            NodeSet::from_iter([node]),
        );
        state.version.term = 0;
        state
    }

    /// Whether this is still the state of [`Membership::alone`].
    pub fn is_alone(&self) -> bool {
        self.version.term == 0
    }

    /// Whether the cluster has changed since it was made.
    pub(crate) fn has_changed(&self) -> bool {
        self.version.serial > 0
    }

    /// The version of this state.
    pub(crate) fn version(&self) -> Version {
        self.version
    }

    /// The node that made this version.
    pub(crate) fn author(&self) -> NodeId {
        self.version.author
    }

    /// Whether both views are of one version, with the same transfers done and nodes exiting.
    pub fn is_as_far_as(&self, other: &Membership) -> bool {
        (self.version, self.exiting) == (other.version, other.exiting)
            && self.transfers == other.transfers
    }

    /// Whether the two views have nothing to tell each other that matters.
    pub(crate) fn agrees_with(&self, other: &Membership) -> bool {
        let witnessed = |view: &Membership| view.seen.intersection(&view.witnesses());
        self.is_as_far_as(other) && witnessed(self) == witnessed(other)
    }

    /// Tells this view from the others that one event sends over one link.
    pub(crate) fn salt(&self) -> u32 {
        (self.version.serial as u32) << 9 | self.seen.len() as u32
    }

    /// The node that makes changes.
    pub fn claimant(&self) -> NodeId {
        self.claimant
    }

    /// Who owns what now.
    #[inline]
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Every member, whatever its status.
    #[inline]
    pub fn members(&self) -> NodeSet {
        self.members
    }

    /// The status of `node`, if it is a member.
    pub fn status(&self, node: NodeId) -> Option<Status> {
        let special = [
            (&self.joining, Status::Joining),
            (&self.down, Status::Down),
            (&self.exiting, Status::Exiting),
            (&self.leaving, Status::Leaving),
        ];
        let status = special.into_iter().find(|(set, _)| set.contains(node));
        self.members
            .contains(node)
            .then(|| status.map_or(Status::Valid, |(_, status)| status))
    }

    /// The pending transfers, in order of partition.
    pub fn transfers(&self) -> &[Transfer] {
        &self.transfers
    }

    /// The pending transfer of `partition`, if it has one.
    #[inline]
    pub fn transfer(&self, partition: Partition) -> Option<&Transfer> {
        self.place(partition).map(|at| &self.transfers[at])
    }

    /// The node that has the data of `partition`: its owner, or the next one once that has it all.
    #[inline]
    pub fn holder(&self, partition: Partition) -> NodeId {
        let done = self.transfer(partition).filter(|transfer| transfer.done);
        done.map_or(self.ring.owner(partition), |transfer| transfer.to)
    }

    /// The nodes whose join is staged.
    pub(crate) fn joining(&self) -> NodeSet {
        self.joining
    }

    fn place(&self, partition: Partition) -> Option<usize> {
        self.transfers
            .binary_search_by_key(&partition, |transfer| transfer.partition)
            .ok()
    }

    /// The members that must see a version before anything more happens.
    pub fn witnesses(&self) -> NodeSet {
        self.members
            .difference(&self.joining)
            .difference(&self.down)
    }

    /// The members that are not known to have seen this version.
    pub(crate) fn unaware(&self) -> NodeSet {
        self.members.difference(&self.seen)
    }

    /// Whether every witness is known to have seen this version.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.witnesses().is_subset(&self.seen)
    }

    /// Whether the ring is ready and nothing is on the move.
    pub(crate) fn is_settled(&self) -> bool {
        self.is_ready()
            && self.transfers.is_empty()
            && self.joining.is_empty()
            && self.leaving.is_empty()
    }

    /// Records that the data of `partition` has reached its next owner.
    pub(crate) fn complete(&mut self, partition: Partition) {
        if let Some(at) = self.place(partition) {
            Arc::make_mut(&mut self.transfers)[at].done = true;
        }
    }

    /// Whether `node` is leaving and has no partition left, nor any to come.
    pub(crate) fn may_exit(&self, node: NodeId) -> bool {
        self.status(node) == Some(Status::Leaving)
            && self.is_ready()
            && !self.ring.owners().contains(&node)
            && self.transfers.iter().all(|transfer| transfer.to != node)
    }

    /// Records that a node which [may exit](Membership::may_exit) holds no more data.
    pub(crate) fn exit(&mut self, node: NodeId) {
        if self.may_exit(node) {
            self.exiting.insert(node);
        }
    }

    /// Takes in what another node knows, at node `me`. True if this view changed.
    pub(crate) fn reconcile(&mut self, me: NodeId, other: &Membership) -> bool {
        let before = self.clone();
        if other.version > self.version {
            *self = other.clone();
            self.add_facts(&before);
        } else {
            self.add_facts(other);
        }
        self.seen.insert(me);
        *self != before
    }

    fn add_facts(&mut self, other: &Membership) {
        if other.version == self.version {
            self.seen = self.seen.union(&other.seen);
            self.exiting = self.exiting.union(&other.exiting);
        }
        if Arc::ptr_eq(&self.transfers, &other.transfers) {
            return;
        }
        for theirs in other.transfers.iter().filter(|transfer| transfer.done) {
            if self.transfer(theirs.partition)
                == Some(&Transfer {
                    done: false,
                    ..*theirs
                })
            {
                self.complete(theirs.partition);
            }
        }
    }
}
