//! Moving a vnode's data to the node that should hold it.

mod ownership;

use std::collections::BTreeMap;

pub(crate) use ownership::{due_transfers, next_owner};

use crate::protocol::handoff::{BatchId, Body};
use crate::protocol::{Cx, View};
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};
use crate::vnode::Vnodes;

/// How often a node looks for vnodes to hand off.
pub(crate) const TICK: Nanos = 10 * SECOND;
const CONCURRENT_TRANSFERS: usize = 2;
const BATCH_OBJECTS: usize = 500;
const BATCH_TIMEOUT: Nanos = 120 * SECOND;

/// A node's transfers, and what it remembers of the partitions that it is giving up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handoff {
    sending: BTreeMap<Partition, Transfer>,
    /// Ownership transfers that have been set off, and wait for one of the node's slots.
    waiting: Vec<Partition>,
    /// Partitions that have just changed owner, and when. Requests for them are still on their way.
    departed: Vec<(Partition, Nanos)>,
}

/// The sending side of a transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Transfer {
    to: NodeId,
    /// The batch that awaits its acknowledgement, and when it was sent.
    batch: BatchId,
    sent: Nanos,
}

/// The owner of a partition that `node` only stands in for, if it looks up.
pub(crate) fn hinted_target(
    View {
        id: node,
        cluster,
        up,
    }: View,
    partition: Partition,
) -> Option<NodeId> {
    let owner = cluster.ring().owner(partition);
    let is_next_owner = cluster.transfer(partition).is_some_and(|it| it.to == node);
    (owner != node && up.contains(owner) && !is_next_owner).then_some(owner)
}

impl Handoff {
    /// Gives up the transfers whose receivers have been silent for too long.
    pub fn expire(&mut self, vnodes: &mut Vnodes, now: Nanos) {
        self.abandon(vnodes, |_, transfer| now >= transfer.sent + BATCH_TIMEOUT);
    }

    pub fn lose(&mut self, peer: NodeId, vnodes: &mut Vnodes) {
        self.abandon(vnodes, |_, transfer| transfer.to == peer);
    }

    fn abandon(&mut self, vnodes: &mut Vnodes, over: impl Fn(Partition, &Transfer) -> bool) {
        for (partition, _) in self.sending.extract_if(.., |at, it| over(*at, it)) {
            if let Some(vnode) = vnodes.get(partition) {
                vnode.activity.unsent = None;
            }
        }
    }

    /// Sets off the ownership transfers that are due, and those of fallbacks that are inactive.
    pub fn on_tick(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        self.move_partitions(vnodes, cx);
        let mut due = Vec::new();
        vnodes.each(|vnode| {
            let (partition, stays) = (vnode.data.partition, vnode.activity.is_sending(cx.now));
            let to = hinted_target(cx.view(), partition);
            if let Some(to) = to.filter(|_| vnode.is_inactive(cx.now)) {
                due.push((partition, to, vnode.is_vacant(), stays));
            }
        });
        for (partition, to, vacant, stays) in due {
            if !vacant {
                self.start(partition, to, vnodes, cx);
            } else if !stays {
                self.sending.remove(&partition);
                _ = vnodes.remove(partition, cx);
            }
        }
    }

    /// Begins to move a vnode to `to`, unless it is moving or this node has no transfer free.
    fn start(&mut self, partition: Partition, to: NodeId, vnodes: &mut Vnodes, cx: &mut Cx) {
        let vnode = vnodes.start(partition, cx);
        if self.sending.len() >= CONCURRENT_TRANSFERS || self.sending.contains_key(&partition) {
            return;
        }
        let keys = vnode.data.objects().map(|object| object.key().clone());
        vnode.activity.unsent = Some(Box::new(keys.collect()));
        let (transfer, sent) = (cx.next_serial(), cx.now);
        let batch = BatchId {
            transfer,
            number: 0,
        };
        self.sending.insert(partition, Transfer { to, batch, sent });
        cx.send(to, batch.message(partition, Body::Objects(Vec::new())));
    }

    /// Takes the answer to a batch, and sends the next. Returns whether the receiver now has
    /// everything, so that the vnode is to be deleted.
    pub fn on_stored(
        &mut self,
        partition: Partition,
        batch: BatchId,
        stored: bool,
        vnodes: &mut Vnodes,
        cx: &mut Cx,
    ) -> bool {
        let transfer = self.sending.get_mut(&partition);
        let Some(transfer) = transfer.filter(|it| it.batch == batch) else {
            return false;
        };
        let vnode = vnodes.start(partition, cx);
        let unsent = vnode.activity.unsent.as_mut();
        let Some(unsent) = unsent.filter(|keys| stored && !keys.is_empty()) else {
            // A scan must not find the data gone. A later tick sends it all again.
            let done = stored && !vnode.activity.is_reading(cx);
            self.abandon(vnodes, |at, _| at == partition);
            return done;
        };
        let keys = unsent.drain(unsent.len().saturating_sub(BATCH_OBJECTS)..);
        let objects = keys.filter_map(|key| vnode.data.get(&key).cloned());
        transfer.batch.number += 1;
        transfer.sent = cx.now;
        let body = Body::Objects(objects.collect());
        cx.send(transfer.to, transfer.batch.message(partition, body));
        false
    }
}
