//! What happens to a node from outside: starts, crashes, disks, and connections to its peers.

use super::{Io, Message, Node, Timer, Why, handoff};
use crate::Backend;
use crate::object::Key;
use crate::ring::{NodeId, NodeSet, Partition};
use crate::time::{Nanos, SECOND};
use crate::vnode::Disk;

const ANNOUNCE_EVERY: Nanos = 60 * SECOND;
/// A restarted node looks through this many partitions for leftover data on each tick.
const PARTITIONS_PER_TICK: u64 = 16;

/// How a node's process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It shuts down, and flushes its writes.
    Stop,
    /// It crashes. The operating system keeps its writes.
    Kill,
    /// The machine loses power, and with it the writes that were not flushed.
    PowerOff,
}

/// How much of a node's disk is erased.
#[derive(Clone, Debug, Default)]
pub struct Wipe {
    /// Only this partition.
    pub partition: Option<Partition>,
    /// Only this key.
    pub key: Option<Key>,
    /// Whether vnodes keep their ids, which they store apart from their data. They always do
    /// when only one key goes.
    pub keep_id: bool,
}

impl Node {
    /// Sets the timers that a running node has.
    pub fn boot(&mut self, io: &mut Io) {
        io.stagger("tick", handoff::TICK, Timer::Tick);
        io.stagger("announce", ANNOUNCE_EVERY, Timer::Announce);
        self.start_exchanges(io);
    }

    /// Starts again after [`Node::end`].
    pub fn restart(&mut self, io: &mut Io) {
        for vnode in self.vnodes.iter_mut() {
            let found_after = u64::from(vnode.partition) / PARTITIONS_PER_TICK * handoff::TICK;
            vnode.last_active = io.now + found_after;
        }
        self.boot(io);
    }

    /// Ends the process. Only the disk is left; the host forgets the node's timers. Returns
    /// whether any data was lost.
    pub fn end(&mut self, ending: Ending, io: &mut Io) -> bool {
        self.up = NodeSet::from_iter([self.id]);
        self.pending.clear();
        self.search_plans.clear();
        self.jobs = Default::default();
        self.reaps = 0;
        (self.departures, self.exchanges) = Default::default();
        let mut lost = false;
        for vnode in self.vnodes.iter_mut() {
            vnode.halt();
            match (io.config.backend, ending) {
                (Backend::Memory, _) => lost |= vnode.erase(None, Why::Forgotten, io) > 0,
                (_, Ending::Stop) => vnode.sync(),
                (_, Ending::Kill) => {}
                (_, Ending::PowerOff) => lost |= vnode.lose_unsynced(io),
            }
        }
        lost
    }

    /// Erases data, and returns how many copies went.
    pub fn wipe(&mut self, wipe: &Wipe, io: &mut Io) -> usize {
        let chosen = |partition: &Partition| wipe.partition.is_none_or(|only| only == *partition);
        let partitions: Vec<_> = self.vnodes.iter().map(|vnode| vnode.partition).collect();
        let mut erased = 0;
        for partition in partitions.into_iter().filter(chosen) {
            let vnode = self.vnodes.start(partition, io);
            erased += vnode.erase(wipe.key.as_ref(), Why::Wiped, io);
            if !wipe.keep_id && wipe.key.is_none() {
                self.vnodes.renew_id(partition);
            }
        }
        erased
    }

    /// Sets how the disk of one partition, or of all, behaves from now on.
    pub fn set_disk(&mut self, partition: Option<Partition>, disk: Disk) {
        self.vnodes.set_disk(partition, disk);
    }

    /// The connection to `peer` has been declared dead.
    pub fn disconnected(&mut self, peer: NodeId, io: &mut Io) {
        self.up.remove(peer);
        self.abandon_transfers_to(peer);
        self.abandon_folds_for(peer, io);
        self.jobs_lose(peer, io);
    }

    /// There is a new connection to `peer`. It counts as up only once it has announced itself.
    pub fn connected(&mut self, peer: NodeId, io: &mut Io) {
        io.send(peer, Message::Announce);
    }

    pub(super) fn on_announce(&mut self, from: NodeId, io: &mut Io) {
        let is_back = self.up.insert(from);
        if is_back || !self.members.contains(from) {
            self.gossip_to(from, io);
        }
        if is_back {
            io.cause = io.cause.named("answer");
            io.send(from, Message::Announce);
        }
    }

    pub(super) fn on_announce_timer(&mut self, io: &mut Io) {
        io.repeat(ANNOUNCE_EVERY, Timer::Announce);
        for peer in self.members.iter().filter(|&peer| peer != self.id) {
            io.send(peer, Message::Announce);
        }
    }
}
