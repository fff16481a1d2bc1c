//! What happens to a node from outside: starts, crashes, disks, and connections to its peers.

use super::state::Process;
use super::{Command, Node};
use crate::catalog::Alteration;
use crate::config::{Backend, Bug};
use crate::handoff::{RepairRefusal, TICK};
use crate::object::{Key, Object};
use crate::props::PropError;
use crate::protocol::entropy::Range;
use crate::protocol::trace::{Note, Why};
use crate::protocol::{Io, Message, Timer};
use crate::random::Cause;
use crate::ring::{NodeId, NodeSet, Partition, Refusal};
use crate::time::{Nanos, SECOND};

/// How often a node tells the others that it is up.
pub const ANNOUNCE_EVERY: Nanos = 60 * SECOND;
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
    /// Whether vnodes keep their ids, their hash trees and their peers' facts, which they store apart from their data.
    /// They always do when only one key goes.
    pub keep_id: bool,
}

impl Node {
    /// Sets the timers that a running node has.
    pub fn boot(&mut self, io: &mut Io) {
        io.stagger("tick", TICK, Timer::Tick);
        io.stagger("announce", ANNOUNCE_EVERY, Timer::Announce);
        self.turn(io, |parts, _, cx| parts.entropy.start(cx));
    }

    /// Starts again after [`Node::end`].
    pub fn restart(&mut self, io: &mut Io) {
        self.turn(io, |_, vnodes, cx| {
            for partition in 0..cx.ring().size() as Partition {
                let found_after = u64::from(partition) / PARTITIONS_PER_TICK * TICK;
                vnodes.wake(partition, cx.now + found_after, cx);
            }
        });
        self.boot(io);
        self.consensus(io, |all| all.boot());
        self.check_date(io);
    }

    /// Has the backends look at the date, after that has jumped or they have been off.
    pub fn check_date(&mut self, io: &mut Io) {
        if io.config.expiry.is_some() {
            self.turn(io, |_, vnodes, cx| {
                vnodes.each(|mut vnode| vnode.expire(cx))
            });
        }
    }

    /// Has the neighbours of one of this node's partitions, or of each, send what belongs there.
    ///
    /// # Errors
    /// If any partition is refused. The others go ahead.
    pub fn repair(&mut self, only: Option<Partition>, io: &mut Io) -> Result<(), RepairRefusal> {
        self.turn(io, |parts, _, cx| parts.handoff.repair(only, cx))
    }

    /// Sets up the `ensembles` of a cluster that has been running for a while, each with a leader.
    /// Every member is to be given the same, and the same `cause`.
    pub fn found(&mut self, ensembles: &[Range], cause: Cause, io: &mut Io) {
        self.consensus(io, |all| all.found(ensembles, cause));
    }

    /// Takes a [`Timer::Pulse`] at a time when no heartbeat could fail, and none would bring news.
    pub fn doze(&mut self, io: &mut Io) {
        self.consensus(io, |all| all.on_pulse(true));
    }

    /// Ends the process. Only the disk is left; the host forgets the node's timers. Returns
    /// whether any data was lost.
    pub fn end(&mut self, ending: Ending, io: &mut Io) -> bool {
        let mut lost = false;
        self.turn(io, |_, vnodes, cx| {
            vnodes.each(|mut vnode| match (cx.config.backend, ending) {
                (Backend::Memory, _) => lost |= vnode.erase(None, Why::Forgotten, cx) > 0,
                (_, Ending::Stop) => vnode.data.sync(),
                (_, Ending::Kill) => {}
                (_, Ending::PowerOff) => lost |= vnode.lose_unsynced(cx),
            })
        });
        if lost && ending == Ending::PowerOff {
            self.disk.ledger.roll_back(&self.disk.vnodes);
        }
        if io.config.has(Bug::ForgottenBallot) {
            self.disk.ledger.forget_ballots();
        }
        self.disk.boots += 1;
        self.process = Process::new(&self.disk);
        lost
    }

    /// Erases data, and returns how many copies went, and how many peers of ensembles lost their votes.
    pub fn wipe(&mut self, wipe: &Wipe, io: &mut Io) -> usize {
        let partitions = self.disk.vnodes.iter().map(|data| data.partition);
        let chosen = |partition: &Partition| wipe.partition.is_none_or(|only| only == *partition);
        let (partitions, mut erased) = (Vec::from_iter(partitions.filter(chosen)), 0);
        self.turn(io, |_, vnodes, cx| {
            for partition in partitions {
                let (mut vnode, only) = (vnodes.start(partition, cx), wipe.key.as_ref());
                let chosen = |object: &&Object| only.is_none_or(|key| key == object.key());
                let lost = Vec::from_iter(vnode.data.objects().filter(chosen).cloned());
                erased += vnode.erase(only, Why::Wiped, cx);
                if wipe.keep_id || only.is_some() {
                    vnode.data.haunt(lost, cx.now);
                } else {
                    vnode.data.expire_trees(Nanos::MAX);
                    vnodes.renew_id(partition, cx.id);
                }
            }
        });
        if !wipe.keep_id && wipe.key.is_none() {
            erased += self.disk.ledger.wipe(wipe.partition);
            self.consensus(io, |all| all.restart(wipe.partition));
        }
        erased
    }

    /// Makes the node a cluster of its own, which can be joined to another. It keeps its count of
    /// vnode ids, since clocks may still hold the old ones.
    pub fn forget_cluster(&mut self, io: &mut Io) {
        (self.disk.ledger, self.process.parts.ensembles) = Default::default();
        self.gossip(io, |gossip| gossip.forget_cluster());
    }

    /// Carries out an operator's command.
    pub fn operate(&mut self, command: &Command, io: &mut Io) -> Result<(), Refusal> {
        self.gossip(io, |gossip| gossip.operate(command))
    }

    /// Changes some properties here, and starts to spread that.
    ///
    /// # Errors
    /// If Riak would refuse the change.
    pub fn alter(&mut self, alteration: &Alteration, io: &mut Io) -> Result<(), Vec<PropError>> {
        self.gossip(io, |gossip| gossip.alter(alteration))
    }

    /// The connection to `peer` has been declared dead.
    pub fn disconnected(&mut self, peer: NodeId, io: &mut Io) {
        self.process.up.remove(peer);
        self.process.parts.ensembles.router.lose(peer);
        self.abandon_work_with(peer, io);
    }

    fn abandon_work_with(&mut self, peer: NodeId, io: &mut Io) {
        self.turn(io, |parts, vnodes, cx| {
            parts.handoff.lose(peer, vnodes, cx);
            vnodes.abandon_folds_for(peer, cx);
            parts.pipeline(vnodes).lose(peer, cx);
        });
    }

    /// There is a new connection to `peer`. It counts as up only once it has announced itself.
    pub fn connected(&mut self, peer: NodeId, io: &mut Io) {
        if self.sees_up().contains(peer) {
            // It had not noticed the end of the old one, which took whatever was under way.
            self.abandon_work_with(peer, io);
        }
        io.send(peer, Message::Announce);
        self.process.parts.ensembles.router.tell(peer, io);
    }

    pub(super) fn on_announce(&mut self, from: NodeId, io: &mut Io) {
        let is_back = self.process.up.insert(from);
        if is_back || !self.membership().members().contains(from) {
            self.gossip(io, |gossip| gossip.tell(from));
        }
        if is_back {
            self.gossip(io, |gossip| gossip.spread(NodeSet::from_iter([from])));
            io.note(|| Note::SawUp(from));
            io.strand.cause = io.cause().named("answer");
            io.send(from, Message::Announce);
        }
    }

    pub(super) fn on_announce_timer(&mut self, io: &mut Io) {
        io.repeat(ANNOUNCE_EVERY, Timer::Announce);
        let members = self.membership().members().iter();
        for peer in members.filter(|&peer| peer != self.id()) {
            io.send(peer, Message::Announce);
        }
    }
}
