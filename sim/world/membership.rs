//! Machines that are added to the cluster, and where the clients of departed ones go.

use ringsim_store::ring::{NodeId, NodeSet, Ring};
use ringsim_store::{Cause, Node};

use ringsim_store::protocol::trace::Strand;

use super::{State, World};
use crate::history::FaultId;
use crate::trace::What;

impl World {
    /// Starts an empty node that belongs to no cluster, in place of any of that number.
    pub fn provision(&mut self, id: NodeId, ring: &Ring, cause: Cause) {
        if self.state(id) == State::Absent {
            let catalog = self.catalog().clone();
            self.install(Node::new(
                id,
                ring.clone(),
                NodeSet::from_iter([id]),
                catalog,
            ));
        }
        self.destroy(id);
        self.with_node(id, Strand::new(cause), Node::forget_cluster);
        self.machines[id.index()].state = State::Stopped;
        self.start(id, false);
    }

    /// Whether clients are sent to a node: its process exists, and it has joined the cluster.
    #[inline]
    pub fn is_serving(&self, id: NodeId) -> bool {
        self.state(id).is_alive() && !self.node(id).membership().is_alone()
    }

    /// Records that a node has joined, so that the clients of its number come back to it.
    pub fn enlist(&mut self, id: NodeId) {
        self.retired.swap_remove(&id);
    }

    /// Records that the next fault to be noted takes a node out of the cluster, and which one
    /// replaces it.
    pub fn retire(&mut self, id: NodeId, replacement: Option<NodeId>) {
        self.retired.insert(id, (replacement, self.next_fault()));
        self.record_change(id, What::Retired, self.retirement(id));
    }

    /// The fault that takes a node out of the cluster.
    pub(super) fn retirement(&self, id: NodeId) -> Option<FaultId> {
        self.retired.get(&id).map(|it| it.1)
    }

    /// Stops a node that is out of the cluster, and destroys its disk.
    pub(super) fn exit(&mut self, id: NodeId) {
        self.faults.being_caused = self.retirement(id);
        self.destroy(id);
        self.faults.being_caused = None;
    }

    /// Where the clients of `id` connect: to it, until it has been taken out of the cluster and
    /// has stopped; then to its replacement, or else to the next node that is staying.
    #[inline]
    pub fn address_of(&self, id: NodeId) -> NodeId {
        if self.retired.is_empty() || self.is_serving(id) {
            return id;
        }
        let Some(&(replacement, _)) = self.retired.get(&id) else {
            return id;
        };
        let onward = self
            .nodes()
            .iter()
            .filter(|&node| node > id)
            .chain(self.nodes());
        let staying = |node: &NodeId| !self.retired.contains_key(node) && self.is_serving(*node);
        replacement
            .into_iter()
            .chain(onward)
            .find(staying)
            .unwrap_or(id)
    }
}
