//! A node: a value that takes one input at a time and emits messages, timers and responses.
//!
//! It knows only what it has been told: its own ring, its own view of who is up, its own disk.

mod canonical;
mod dispatch;
mod life;
mod state;
mod survey;
#[cfg(test)]
mod tests;

pub use canonical::{AtRest, AtWork};
pub use life::{ANNOUNCE_EVERY, Ending, Wipe};
pub use survey::{has_entropy, is_changing, is_electing, is_reseating, is_spreading};

use crate::catalog::Catalog;
pub use crate::gossip::Command;
pub use crate::handoff::RepairRefusal;
use crate::id::OpId;
use crate::object::{Key, Object};
use crate::protocol::{Task, View};
use crate::ring::{Locations, Membership, NodeId, NodeSet, Partition, Preflist, Replica, Ring};
use crate::vnode::Stored;
use state::{Disk, Process};

/// One member of the cluster. A clone is a node of its own. Equal nodes hold and know the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    disk: Disk,
    process: Process,
}

impl Node {
    /// A node of a cluster that has been running for a while, with no data and every member up.
    /// Call [`Node::boot`] before anything else.
    pub fn new(id: NodeId, ring: Ring, members: NodeSet, catalog: Catalog) -> Node {
        let disk = Disk {
            id,
            boots: 0,
            serial: 0,
            vnodes: Stored::new(ring.size()),
            cluster: Membership::settled(ring, members),
            catalog,
            ledger: Default::default(),
        };
        let process = Process {
            up: members,
            ..Process::new(&disk)
        };
        Node { disk, process }
    }

    /// The same node, in a cluster whose claim heeds `locations`.
    #[must_use]
    pub fn with_locations(mut self, locations: Locations) -> Node {
        self.disk.cluster.locations = locations;
        self
    }

    /// The node's number.
    pub fn id(&self) -> NodeId {
        self.disk.id
    }

    /// The cluster, as this node last heard of it.
    #[inline]
    pub fn membership(&self) -> &Membership {
        &self.disk.cluster
    }

    /// The ring, as this node last heard it.
    #[inline]
    pub fn ring(&self) -> &Ring {
        self.disk.cluster.ring()
    }

    /// The buckets' properties, as this node last heard them.
    #[inline]
    pub fn catalog(&self) -> &Catalog {
        &self.disk.catalog
    }

    /// The same, for the settings that an operator gives each node, and that none gossips.
    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.disk.catalog
    }

    /// The nodes that this one believes to be up, itself included.
    pub fn sees_up(&self) -> &NodeSet {
        &self.process.up
    }

    /// The vnodes, fallbacks included, that this node would send a request for `key` to.
    pub fn preflist(&self, key: &Key) -> Preflist {
        let n = self.catalog().props_of(key.bucket()).n_val;
        (self.ring()).preflist_at(key.position(), n, self.sees_up(), true)
    }

    /// The primaries of `key`, as this node has the ring, whether they look up or not.
    pub fn primaries<'a>(&'a self, key: &Key) -> impl Iterator<Item = Replica> + Clone + use<'a> {
        let n = self.catalog().props_of(key.bucket()).n_val;
        self.ring().primaries(key.position(), n)
    }

    /// The node that now has the data of a partition which requests still expect here.
    pub fn successor(&self, partition: Partition) -> Option<NodeId> {
        (self.process.parts.handoff).successor(self.view(), partition)
    }

    /// This node's copy of `key` for `partition`. Looking changes nothing.
    pub fn stored(&self, partition: Partition, key: &Key) -> Option<&Object> {
        self.disk.vnodes.object(partition, key)
    }

    /// Every copy that this node holds, with its partition.
    pub fn contents(&self) -> impl Iterator<Item = (Partition, &Object)> {
        let vnodes = self.disk.vnodes.iter();
        vnodes.flat_map(|data| data.objects().map(|object| (data.partition, object)))
    }

    /// Whether some ensemble may count on this node.
    pub fn has_seats(&self) -> bool {
        self.process.parts.ensembles.has_seats()
    }

    /// Whether no request, repair or reap is under way here.
    pub fn is_idle(&self) -> bool {
        self.process.is_idle()
    }

    /// How many puts, or gets, hold one of the places of `max_concurrent_requests`.
    #[inline]
    pub fn requests_running(&self, puts: bool) -> usize {
        self.process.parts.coordinator.running(puts)
    }

    /// The tasks of the vnode of `partition`, each with its operation. It is at work on the first.
    pub fn mailbox(&self, partition: Partition) -> impl ExactSizeIterator<Item = (&Task, OpId)> {
        let letters = self.process.vnodes.mailbox(partition);
        letters.map(|it| (&it.task, it.strand.op))
    }

    /// How many tasks the busiest vnode has.
    pub fn longest_mailbox(&self) -> usize {
        self.process.vnodes.longest_mailbox()
    }

    /// Whether anti-entropy is reading keys that differed.
    pub fn is_mending(&self) -> bool {
        !self.process.parts.entropy.is_idle()
    }

    fn view(&self) -> View<'_> {
        View {
            id: self.id(),
            cluster: self.membership(),
            up: self.sees_up(),
        }
    }
}
