//! Moving a vnode's data to the node that should hold it.

use super::{Io, Node, Timer, Why};
use crate::Set;
use crate::object::{Key, Object};
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};
use crate::vnode::Vnode;

/// How often a node looks for vnodes to hand off.
pub(crate) const TICK: Nanos = 10 * SECOND;
const CONCURRENT_TRANSFERS: usize = 2;
const BATCH_OBJECTS: usize = 500;
const BATCH_TIMEOUT: Nanos = 120 * SECOND;

/// One step of a transfer.
#[derive(Clone, Debug)]
pub struct Message {
    /// The partition that is moving.
    pub partition: Partition,
    /// The sender's number for the transfer.
    pub transfer: u32,
    /// The batch's number. Batch 0 is empty: it asks whether the receiver is there.
    pub batch: u32,
    /// The batch, or its acknowledgement.
    pub body: Body,
}

/// What a handoff [`Message`] says.
#[derive(Clone, Debug)]
pub enum Body {
    /// Objects to merge.
    Objects(Vec<Object>),
    /// Whether the receiver's disk took them all.
    Stored(bool),
}

impl Message {
    pub(super) fn salt(&self) -> u32 {
        self.batch << 10 | u32::from(self.partition)
    }
}

/// The sending side of a transfer.
#[derive(Debug)]
pub(crate) struct Transfer {
    pub to: NodeId,
    number: u32,
    /// The batch that awaits its acknowledgement, and when it was sent.
    batch: u32,
    sent: Nanos,
    /// What the receiver has yet to be sent, including keys written since they were last sent.
    pub unsent: Set<Key>,
}

impl Node {
    /// Whether this node holds data for an owner that it believes to be up.
    pub fn owes_handoff(&self) -> bool {
        let mut vnodes = self.vnodes.iter();
        vnodes.any(|vnode| !vnode.is_empty() && self.hinted_target(vnode).is_some())
    }

    /// The owner of a partition that this node only stands in for, if it looks up.
    pub(super) fn hinted_target(&self, vnode: &Vnode) -> Option<NodeId> {
        let owner = self.ring.owner(vnode.partition);
        (owner != self.id && self.up.contains(owner) && !self.awaits(vnode.partition))
            .then_some(owner)
    }

    pub(super) fn on_tick(&mut self, io: &mut Io) {
        io.repeat(TICK, Timer::Tick);
        for vnode in self.vnodes.iter_mut() {
            let now = io.now;
            vnode.transfer.take_if(|t| now >= t.sent + BATCH_TIMEOUT);
        }
        self.gossip_on_tick(io);
        self.move_partitions_on_tick(io);
        let idle = |vnode: &&Vnode| io.now >= vnode.last_active + vnode.idle_after;
        let due: Vec<_> = (self.vnodes.iter().filter(idle))
            .filter_map(|vnode| Some((vnode.partition, self.hinted_target(vnode)?)))
            .collect();
        for (partition, to) in due {
            let vnode = self.vnodes.start(partition, io);
            if vnode.is_empty() && !vnode.is_busy() {
                if !vnode.scans.is_sending(io.now) {
                    self.vnodes.remove(partition);
                }
            } else {
                self.start_transfer(partition, to, io);
            }
        }
    }

    /// Begins to move a vnode to `to`, unless it is moving or this node has no transfer free.
    pub(crate) fn start_transfer(&mut self, partition: Partition, to: NodeId, io: &mut Io) {
        let running = self.vnodes.iter().filter(|v| v.transfer.is_some()).count();
        let vnode = self.vnodes.start(partition, io);
        if running >= CONCURRENT_TRANSFERS || vnode.transfer.is_some() {
            return;
        }
        self.serial += 1;
        vnode.transfer = Some(Box::new(Transfer {
            to,
            number: self.serial,
            batch: 0,
            sent: io.now,
            unsent: vnode.objects().map(|object| object.key().clone()).collect(),
        }));
        send(to, partition, self.serial, 0, Body::Objects(Vec::new()), io);
    }

    pub(super) fn abandon_transfers_to(&mut self, peer: NodeId) {
        for vnode in self.vnodes.iter_mut() {
            vnode.transfer.take_if(|transfer| transfer.to == peer);
        }
    }

    pub(super) fn on_handoff(&mut self, from: NodeId, message: Message, io: &mut Io) {
        let (partition, number, batch) = (message.partition, message.transfer, message.batch);
        match message.body {
            Body::Objects(objects) => {
                self.vnodes.start(partition, io).last_active = io.now;
                let mut objects = objects.iter();
                let stored = objects.all(|o| self.absorb(partition, o, Why::Received, io));
                send(from, partition, number, batch, Body::Stored(stored), io);
            }
            Body::Stored(stored) => {
                let Some(vnode) = self.vnodes.get_mut(partition) else {
                    return;
                };
                let awaited = |t: &mut Box<Transfer>| (t.number, t.batch) == (number, batch);
                if let Some(transfer) = vnode.transfer.take_if(awaited).filter(|_| stored) {
                    self.continue_transfer(partition, transfer, io);
                }
            }
        }
    }

    fn continue_transfer(
        &mut self,
        partition: Partition,
        mut transfer: Box<Transfer>,
        io: &mut Io,
    ) {
        if transfer.unsent.is_empty() {
            return self.finish_transfer(partition, io);
        }
        let vnode = self.vnodes.start(partition, io);
        let rest = transfer.unsent.len().saturating_sub(BATCH_OBJECTS);
        let keys = transfer.unsent.drain(rest..);
        let objects = keys.filter_map(|key| vnode.get(&key).cloned()).collect();
        transfer.batch += 1;
        transfer.sent = io.now;
        let (to, number, batch) = (transfer.to, transfer.number, transfer.batch);
        send(to, partition, number, batch, Body::Objects(objects), io);
        vnode.transfer = Some(transfer);
    }

    /// The receiver has everything: the vnode deletes its data and its id.
    fn finish_transfer(&mut self, partition: Partition, io: &mut Io) {
        // A scan must not find the data gone. A later tick sends it all again.
        if self.vnodes.start(partition, io).scans.is_reading(io) {
            return;
        }
        let Some(mut vnode) = self.vnodes.remove(partition) else {
            return;
        };
        vnode.erase(None, Why::HandedOff, io);
        if vnode.scans.is_sending(io.now) {
            self.vnodes.start(partition, io).scans.inherit(vnode.scans);
        }
        self.handed_off(partition, io);
        for letter in vnode.mailbox {
            io.cause = letter.cause;
            self.on_task(letter.from, letter.id, partition, letter.task, io);
        }
    }
}

fn send(to: NodeId, partition: Partition, transfer: u32, batch: u32, body: Body, io: &mut Io) {
    let message = Message {
        partition,
        transfer,
        batch,
        body,
    };
    io.send(to, super::Message::Handoff(Box::new(message)));
}
