//! The operator's repair of a partition: the vnodes before and after it on the ring send it the
//! keys that it should have. Between them they are replicas of all of those, unless `n_val` is 1.

use super::Handoff;
use crate::protocol::handoff::{BatchId, Body};
use crate::protocol::{Cx, View};
use crate::ring::{NodeId, NodeSet, Partition};
use crate::vnode::Vnodes;

/// Why a node does not repair a partition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RepairRefusal {
    /// Partitions are changing owners.
    #[error("partitions are changing owners")]
    OwnershipChange,
    /// The owners of some neighbours look down.
    #[error(
        "the partitions {partitions:?} have neighbours on the nodes {nodes:?}, which look down"
    )]
    Down {
        /// The partitions that are not repaired.
        partitions: Vec<Partition>,
        /// Those owners.
        nodes: NodeSet,
    },
    /// The node does not own the partition, or owns none.
    #[error("it owns no such partition")]
    NotOwner,
}

impl RepairRefusal {
    /// The name that a step's `outcome` gives it.
    pub fn name(&self) -> &'static str {
        match self {
            RepairRefusal::OwnershipChange => "ownership_change_in_progress",
            RepairRefusal::Down { .. } => "down",
            RepairRefusal::NotOwner => "not_owner",
        }
    }
}

/// Whether the ring stands still, and has `node` as the owner of `partition`.
pub(super) fn is_settled_on(view: View, node: NodeId, partition: Partition) -> bool {
    view.cluster.transfers().is_empty() && view.cluster.ring().owner(partition) == node
}

impl Handoff {
    /// Begins the repair of one of the node's partitions, or of each whose neighbours look up.
    pub fn repair(&mut self, only: Option<Partition>, cx: &mut Cx) -> Result<(), RepairRefusal> {
        let ring = cx.ring();
        let chosen = |partition: &Partition| only.is_none_or(|only| only == *partition);
        let targets = Vec::from_iter(ring.owned_by(cx.id).filter(chosen));
        if !cx.cluster.transfers().is_empty() {
            return Err(RepairRefusal::OwnershipChange);
        } else if targets.is_empty() {
            return Err(RepairRefusal::NotOwner);
        }
        let (mut partitions, mut nodes) = (Vec::new(), NodeSet::new());
        for target in targets {
            let sources = [ring.before(target, 1), ring.after(target, 1)];
            let down = NodeSet::from_iter(sources.map(|it| ring.owner(it))).difference(cx.up);
            match down.is_empty() {
                true => self.repairs.extend(sources.map(|source| (source, target))),
                false => partitions.push(target),
            }
            nodes = nodes.union(&down);
        }
        self.ask_for_repairs(cx);
        match partitions.is_empty() {
            true => Ok(()),
            false => Err(RepairRefusal::Down { partitions, nodes }),
        }
    }

    /// The parts of repairs that can go on, each with the node that is to send it.
    pub fn due_repairs(&self, view: View) -> impl Iterator<Item = (NodeId, BatchId)> {
        let parts = self.repairs.iter().map(move |&(source, target)| {
            (
                view.cluster.ring().owner(source),
                BatchId::first(0, source, target),
            )
        });
        parts.filter(move |(node, _)| view.up.contains(*node))
    }

    /// Asks, again and again, for each part that has not come.
    pub(super) fn ask_for_repairs(&self, cx: &mut Cx) {
        for (node, batch) in self.due_repairs(cx.view()) {
            cx.send(node, batch.message(Body::Refill));
        }
    }

    /// Begins to send a neighbour its part of a repair.
    pub(super) fn refill(&mut self, to: NodeId, asked: BatchId, vnodes: &mut Vnodes, cx: &mut Cx) {
        let view = cx.view();
        if is_settled_on(view, cx.id, asked.source) && is_settled_on(view, to, asked.target) {
            self.start(asked.source, (to, asked.target), vnodes, cx);
        }
    }
}
