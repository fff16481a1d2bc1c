//! Machines that are added to the cluster, and where the clients of departed ones go.

use ringsim_store::ring::{NodeId, NodeSet, Ring};
use ringsim_store::{Cause, Node};

use super::{State, World};

impl World {
    /// Starts an empty node that belongs to no cluster, in place of any of that number.
    pub fn provision(&mut self, id: NodeId, ring: &Ring, cause: Cause) {
        if self.state(id) == State::Absent {
            self.install(Node::new(id, ring.clone(), NodeSet::from_iter([id])));
        }
        self.destroy(id);
        self.with_node(id, cause, |node, _| node.reinstall());
        self.machines[id.index()].state = State::Stopped;
        self.retired.swap_remove(&id);
        self.start(id);
    }

    /// Records that a node is on its way out of the cluster, and which one replaces it.
    pub fn retire(&mut self, id: NodeId, replacement: Option<NodeId>) {
        self.retired.insert(id, replacement);
    }

    /// Where the clients of `id` connect: to it, until it has been taken out of the cluster and
    /// has stopped; then to its replacement, or else to the next node that is staying.
    #[inline]
    pub fn address_of(&self, id: NodeId) -> NodeId {
        if self.retired.is_empty() || self.state(id).is_alive() {
            return id;
        }
        let Some(&replacement) = self.retired.get(&id) else {
            return id;
        };
        let onward = self
            .nodes()
            .iter()
            .filter(|&node| node > id)
            .chain(self.nodes());
        let staying =
            |node: &NodeId| !self.retired.contains_key(node) && self.state(*node) != State::Lost;
        replacement
            .into_iter()
            .chain(onward)
            .find(staying)
            .unwrap_or(id)
    }
}
