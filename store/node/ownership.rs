//! Ownership handoff: moving a partition to its next owner, and standing in until all know.

use super::{Io, Node, RequestId, Task, handoff};
use crate::ring::{NodeId, Partition, Transfer};
use crate::time::Nanos;

/// How many of the cluster's pending transfers each tick sets off.
const TRANSFERS_PER_TICK: usize = 8;

/// What a node remembers of the partitions that it is giving up.
#[derive(Debug, Default)]
pub(crate) struct Departures {
    /// Transfers that have been set off, and wait for one of the node's slots.
    waiting: Vec<Partition>,
    /// Partitions that have just changed owner, and when. Requests for them are still on their way.
    recent: Vec<(Partition, Nanos)>,
}

/// A vnode's task, passed on by the partition's last owner.
#[derive(Clone, Debug)]
pub struct Relayed {
    /// The coordinator, which the new owner answers.
    pub origin: NodeId,
    /// The coordinator's request.
    pub id: RequestId,
    /// The partition.
    pub partition: Partition,
    /// The work.
    pub task: Task,
}

impl Node {
    /// The transfers to run next, as this node sees the cluster.
    pub(super) fn due_transfers(&self) -> impl Iterator<Item = &Transfer> {
        let pending = if self.cluster.is_ready() {
            self.cluster.transfers()
        } else {
            &[]
        };
        let possible = |transfer: &&Transfer| {
            !transfer.done && self.up.contains(transfer.from) && self.up.contains(transfer.to)
        };
        pending.iter().filter(possible)
    }

    pub(super) fn move_partitions_on_tick(&mut self, io: &mut Io) {
        self.departures
            .recent
            .retain(|&(_, since)| io.now < since + handoff::TICK);
        let own = self
            .due_transfers()
            .take(TRANSFERS_PER_TICK)
            .filter(|transfer| transfer.from == self.id);
        self.departures.waiting = own.map(|transfer| transfer.partition).collect();
        self.start_waiting_transfers(io);
    }

    fn start_waiting_transfers(&mut self, io: &mut Io) {
        for partition in self.departures.waiting.clone() {
            if let Some(to) = self
                .next_owner(partition)
                .filter(|&to| self.up.contains(to))
            {
                self.start_transfer(partition, to, io);
            }
        }
    }

    /// Who is to get a partition that this node owns and has yet to hand off.
    fn next_owner(&self, partition: Partition) -> Option<NodeId> {
        let transfer = self.cluster.transfer(partition)?;
        (transfer.from == self.id && !transfer.done).then_some(transfer.to)
    }

    /// Whether this node is to be the next owner of `partition`.
    pub(super) fn awaits(&self, partition: Partition) -> bool {
        self.cluster
            .transfer(partition)
            .is_some_and(|transfer| transfer.to == self.id)
    }

    /// A vnode has sent all its data, for whichever reason, and is gone.
    pub(super) fn handed_off(&mut self, partition: Partition, io: &mut Io) {
        if self.next_owner(partition).is_some() {
            let before = self.cluster.clone();
            self.cluster.complete(partition);
            self.react(&before, io);
        }
        self.start_waiting_transfers(io);
    }

    /// Takes on the ring of a new version, and drops the transfers that it makes wrong.
    pub(super) fn adopt_ring(&mut self, was_alone: bool, io: &mut Io) {
        let old = std::mem::replace(&mut self.ring, self.cluster.ring().clone());
        self.members = self.cluster.members();
        if old != self.ring && !was_alone {
            let lost = old
                .owned_by(self.id)
                .filter(|&partition| self.ring.owner(partition) != self.id);
            self.departures
                .recent
                .extend(lost.map(|partition| (partition, io.now)));
        }
        let wrong = self.vnodes.iter().filter(|vnode| {
            let target = self
                .next_owner(vnode.partition)
                .or(self.hinted_target(vnode));
            vnode
                .transfer
                .as_ref()
                .is_some_and(|transfer| Some(transfer.to) != target)
        });
        for partition in wrong.map(|vnode| vnode.partition).collect::<Vec<_>>() {
            self.vnodes.start(partition, io).transfer = None;
        }
    }

    /// The node that now has the data of a partition which requests still expect here.
    #[inline]
    pub fn successor(&self, partition: Partition) -> Option<NodeId> {
        if !self.cluster.has_changed() {
            return None;
        }
        match self.cluster.transfer(partition) {
            Some(transfer) if transfer.from == self.id => transfer.done.then_some(transfer.to),
            _ => {
                let owner = self.ring.owner(partition);
                let recent = self
                    .departures
                    .recent
                    .iter()
                    .any(|&(other, _)| other == partition);
                (recent && owner != self.id && self.up.contains(owner)).then_some(owner)
            }
        }
    }
}
