//! Ownership handoff: moving a partition to its next owner, and standing in until all know.

use super::repair::is_settled_on;
use super::{Handoff, TICK, hinted_target};
use crate::protocol::{Cx, View};
use crate::ring::{Membership, NodeId, Partition, Transfer};
use crate::vnode::Vnodes;

/// How many of the cluster's pending transfers each tick sets off.
const TRANSFERS_PER_TICK: usize = 8;

/// The transfers to run next, as a node that sees `up` has them.
pub(crate) fn due_transfers(View { cluster, up, .. }: View<'_>) -> impl Iterator<Item = &Transfer> {
    let pending = if cluster.is_ready() {
        cluster.transfers()
    } else {
        &[]
    };
    (pending.iter()).filter(|it| !it.done && up.contains(it.from) && up.contains(it.to))
}

/// Who is to get a partition that a node owns and has yet to hand off.
pub(crate) fn next_owner(view: View, partition: Partition) -> Option<NodeId> {
    let transfer = view.cluster.transfer(partition)?;
    (transfer.from == view.id && !transfer.done).then_some(transfer.to)
}

impl Handoff {
    pub(super) fn move_partitions(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        self.departed.retain(|&(_, since)| cx.now < since + TICK);
        let due = due_transfers(cx.view()).take(TRANSFERS_PER_TICK);
        let own = due.filter(|transfer| transfer.from == cx.id);
        self.waiting = own.map(|transfer| transfer.partition).collect();
        self.start_waiting(vnodes, cx);
    }

    /// Gives the node's free slots to the ownership transfers that wait.
    pub fn start_waiting(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        for partition in self.waiting.clone() {
            let to = next_owner(cx.view(), partition);
            if let Some(to) = to.filter(|&to| cx.up.contains(to)) {
                self.start(partition, (to, partition), vnodes, cx);
            }
        }
    }

    /// Follows a new version of the cluster, and drops the transfers that it makes wrong.
    pub fn adopt(&mut self, before: &Membership, vnodes: &mut Vnodes, cx: &mut Cx) {
        if before.ring() != cx.ring() && !before.is_alone() {
            let owned = before.ring().owned_by(cx.id);
            let lost = owned.filter(|&partition| cx.ring().owner(partition) != cx.id);
            (self.departed).extend(lost.map(|partition| (partition, cx.now)));
        }
        let view = cx.view();
        (self.repairs).retain(|&(_, target)| is_settled_on(view, view.id, target));
        let is_wrong = |partition, transfer: &super::Transfer| match transfer.batch.is_repair() {
            true => !is_settled_on(view, transfer.to, transfer.batch.target),
            false => {
                Some(transfer.to) != next_owner(view, partition).or(hinted_target(view, partition))
            }
        };
        self.abandon(vnodes, is_wrong, cx);
    }

    /// The node that now has the data of a partition which requests still expect at this one.
    #[inline]
    pub fn successor(&self, view: View, partition: Partition) -> Option<NodeId> {
        let View { id, cluster, up } = view;
        if !cluster.has_changed() {
            return None;
        }
        match cluster.transfer(partition) {
            Some(transfer) if transfer.from == id => transfer.done.then_some(transfer.to),
            _ => {
                let owner = cluster.ring().owner(partition);
                let recent = self.departed.iter().any(|&(other, _)| other == partition);
                (recent && owner != id && up.contains(owner)).then_some(owner)
            }
        }
    }
}
