//! Moving a vnode's data to the node that should hold it.

mod ownership;
mod repair;

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

pub(crate) use ownership::{due_transfers, next_owner};
pub use repair::RepairRefusal;

use crate::object::Key;
use crate::protocol::handoff::{BatchId, Body, Message};
use crate::protocol::{Cx, Task, View};
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};
use crate::vnode::{Unsent, Vnodes};

/// How often a node looks for vnodes to hand off.
pub(crate) const TICK: Nanos = 10 * SECOND;
const BATCH_TIMEOUT: Nanos = 120 * SECOND;

/// A node's transfers, and what it remembers of the partitions that it is giving up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handoff {
    sending: BTreeMap<Partition, Transfer>,
    /// By sender and the sender's partition: the transfer's number, and when it was last heard of.
    receiving: BTreeMap<(NodeId, Partition), (u32, Nanos)>,
    /// Ownership transfers that have been set off, and wait for one of the node's slots.
    waiting: SmallVec<[Partition; 4]>,
    /// Partitions that have just changed owner, and when. Requests for them are still on their way.
    departed: Vec<(Partition, Nanos)>,
    /// The parts of the operator's repairs that have yet to come: from a neighbour, to a partition.
    repairs: BTreeSet<(Partition, Partition)>,
}

/// The sending side of a transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Transfer {
    to: NodeId,
    /// The batch that awaits its acknowledgement, and when it was sent.
    batch: BatchId,
    sent: Nanos,
}

/// The owner of a partition that a node only stands in for, if it looks up.
pub(crate) fn hinted_target(view: View, partition: Partition) -> Option<NodeId> {
    let View { id, cluster, up } = view;
    let owner = cluster.ring().owner(partition);
    let is_next_owner = cluster.transfer(partition).is_some_and(|it| it.to == id);
    (owner != id && up.contains(owner) && !is_next_owner).then_some(owner)
}

impl Handoff {
    /// Gives up the transfers whose other ends have been silent for too long.
    pub fn expire(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        let now = cx.now;
        (self.receiving).retain(|_, (_, heard)| now < *heard + BATCH_TIMEOUT);
        self.abandon(vnodes, |_, it| now >= it.sent + BATCH_TIMEOUT, cx);
    }

    pub fn lose(&mut self, peer: NodeId, vnodes: &mut Vnodes, cx: &mut Cx) {
        self.receiving.retain(|(from, _), _| *from != peer);
        self.abandon(vnodes, |_, transfer| transfer.to == peer, cx);
    }

    fn abandon(
        &mut self,
        vnodes: &mut Vnodes,
        over: impl Fn(Partition, &Transfer) -> bool,
        cx: &mut Cx,
    ) {
        for (partition, transfer) in self.sending.extract_if(.., |at, it| over(*at, it)) {
            if let Some(vnode) = vnodes.get(partition) {
                vnode.activity.unsent = None;
            }
            if cx.up.contains(transfer.to) {
                cx.send(transfer.to, transfer.batch.message(Body::End));
            }
        }
    }

    fn is_full(&self, cx: &Cx) -> bool {
        self.sending.len() + self.receiving.len() >= cx.config.transfer_limit
    }

    /// Sets off the ownership transfers that are due, and those of fallbacks that are inactive.
    /// A change of properties that some member has not seen holds the fallbacks back.
    pub fn on_tick(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        self.move_partitions(vnodes, cx);
        self.ask_for_repairs(cx);
        if !cx.catalog.is_known_to(&cx.cluster.witnesses()) {
            return;
        }
        let mut due = Vec::new();
        vnodes.each(|vnode| {
            let (partition, stays) = (vnode.data.partition, vnode.activity.is_sending(cx));
            let to = hinted_target(cx.view(), partition);
            if let Some(to) = to.filter(|_| vnode.is_inactive(cx.now)) {
                due.push((partition, to, vnode.is_vacant(), stays));
            }
        });
        for (partition, to, vacant, stays) in due {
            if !vacant {
                self.start(partition, (to, partition), vnodes, cx);
            } else if !stays {
                self.abandon(vnodes, |at, _| at == partition, cx);
                _ = vnodes.remove(partition, cx);
            }
        }
    }

    /// Begins to send a vnode's data to that of `target` on `to`, unless it is sending already or
    /// this node has no transfer free. Another partition gets only the keys that belong there.
    fn start(
        &mut self,
        partition: Partition,
        (to, target): (NodeId, Partition),
        vnodes: &mut Vnodes,
        cx: &mut Cx,
    ) {
        let vnode = vnodes.start(partition, cx);
        if self.is_full(cx) || self.sending.contains_key(&partition) {
            return;
        }
        let (transfer, sent) = (cx.next_serial(), cx.now);
        let batch = BatchId::first(transfer, partition, target);
        let belongs = |key: &&Key| {
            let mut primaries = cx
                .ring()
                .primaries(key.position(), cx.catalog.props_of(key.bucket()).n_val);
            primaries.any(|it| it.partition == target)
        };
        let keys = vnode.data.objects().map(|object| object.key());
        let keys = keys.filter(|key| !batch.is_repair() || belongs(key));
        vnode.activity.unsent = Some(Box::new(Unsent {
            transfer,
            keys: keys.cloned().collect(),
            follows_writes: !batch.is_repair(),
        }));
        self.sending.insert(partition, Transfer { to, batch, sent });
        cx.send(to, batch.message(Body::Objects(Vec::new())));
    }

    /// Takes one step of a transfer. Returns whether it was the last of one that this node sends,
    /// so that the vnode is to be deleted.
    pub fn on_message(
        &mut self,
        from: NodeId,
        message: Message,
        vnodes: &mut Vnodes,
        cx: &mut Cx,
    ) -> bool {
        let (partition, batch) = (message.batch.source, message.batch);
        let (inbound, outbound) = ((from, partition), self.sending.get(&partition));
        let is_awaited = outbound.is_some_and(|it| it.batch == batch);
        match message.body {
            Body::Objects(_)
                if batch.number == 0
                    && from != cx.id
                    && self.is_full(cx)
                    && !self.receiving.contains_key(&inbound) =>
            {
                cx.send(from, batch.message(Body::Full));
            }
            Body::Objects(objects) => {
                self.receiving.insert(inbound, (batch.transfer, cx.now));
                let task = Task::Receive(Box::new((batch, objects.into())));
                vnodes.tell(batch.target, from, task, cx);
            }
            Body::End
                if (self.receiving.get(&inbound)).is_some_and(|it| it.0 == batch.transfer) =>
            {
                self.receiving.remove(&inbound);
            }
            Body::Refill => self.refill(from, batch, vnodes, cx),
            Body::Refilled => _ = self.repairs.remove(&(batch.source, batch.target)),
            Body::Stored(true) if is_awaited => return self.go_on(partition, vnodes, cx),
            Body::Stored(_) | Body::Full if is_awaited => {
                // A fallback tries again only after another spell without work.
                vnodes.start(partition, cx).activity.last_active = cx.now;
                self.abandon(vnodes, |at, _| at == partition, cx);
            }
            _ => {}
        }
        false
    }

    /// Has the next batch sent. Returns whether there is none, and the vnode is not needed.
    fn go_on(&mut self, partition: Partition, vnodes: &mut Vnodes, cx: &mut Cx) -> bool {
        let activity = vnodes.start(partition, cx).activity;
        let has_more = activity
            .unsent
            .as_ref()
            .is_some_and(|it| !it.keys.is_empty());
        let Some(transfer) = self.sending.get_mut(&partition) else {
            return false;
        };
        if !has_more {
            if transfer.batch.is_repair() {
                cx.send(transfer.to, transfer.batch.message(Body::Refilled));
            }
            // A scan must not find the data gone. A later tick sends it all again.
            let done = !transfer.batch.is_repair() && !activity.is_reading(cx);
            self.abandon(vnodes, |at, _| at == partition, cx);
            return done;
        }
        transfer.batch.number += 1;
        transfer.sent = cx.now;
        vnodes.tell(partition, transfer.to, Task::Ship(transfer.batch), cx);
        false
    }
}
