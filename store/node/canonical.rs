//! What a search over cloned nodes needs: a form in which nodes that will act alike are equal, and
//! a hand on the background work that this form no longer schedules.

use std::hash::{Hash, Hasher};

use super::Node;
use super::state::{Disk, Process};
use crate::object::{Key, Object};
use crate::protocol::{Io, RequestId};
use crate::ring::{NodeSet, Partition};
use crate::time::Nanos;

impl Node {
    /// Forgets what only tells how the node came to be as it is. Every fallback then hands off at
    /// its next [`Timer::Tick`](crate::protocol::Timer::Tick), and the host has to keep
    /// [`Node::next_deadline`] itself. Writes are flushed if `flush`, and otherwise never.
    pub fn tidy(&mut self, flush: bool) {
        let (disk, process) = (&mut self.disk, &mut self.process);
        disk.boots = 0;
        disk.vnodes.iter_mut().for_each(|data| data.tidy(flush));
        process.vnodes.tidy();
        process.parts.ensembles.tidy();
        process.parts.gossip = Default::default();
        if process.parts.entropy.is_idle() {
            process.parts.entropy = Default::default();
        }
        if process.agenda.tidy() {
            process.parts.coordinator.forget_requests();
        }
    }

    /// Its parts, and the nodes that it sees up. Nodes that differ mostly do so in only one of them.
    pub fn split(mut self) -> (AtRest, AtWork, NodeSet) {
        let up = std::mem::take(&mut self.process.up);
        (AtRest(self.disk), AtWork(self.process), up)
    }

    /// The node that was [split](Node::split) so.
    pub fn join(AtRest(disk): AtRest, AtWork(process): AtWork, up: NodeSet) -> Node {
        let process = Process { up, ..process };
        Node { disk, process }
    }

    /// If no request is open, gives the next ones ids that no other `series` has. A tidy node
    /// would otherwise use those of its earlier requests.
    pub fn begin_series(&mut self, series: u32) {
        self.process.agenda.begin_series(series);
    }

    /// The requests that are open here. An answer to any other changes nothing.
    pub fn open_requests(&self) -> impl Iterator<Item = RequestId> {
        self.process.agenda.open_ids()
    }

    /// When [`Timer::Deadline`](crate::protocol::Timer::Deadline) next has something to do.
    pub fn next_deadline(&self) -> Option<Nanos> {
        self.process.agenda.next_deadline()
    }

    /// Reads `key` as anti-entropy does once it has found a difference.
    pub fn mend(&mut self, key: &Key, io: &mut Io) {
        self.turn(io, |parts, _, cx| parts.coordinator.repair(key.clone(), cx));
    }
}

/// All that a node keeps on its disk.
#[derive(Clone, PartialEq)]
pub struct AtRest(Disk);

/// All that it is doing.
#[derive(Clone, PartialEq)]
pub struct AtWork(Process);

impl AtRest {
    /// See [`Node::stored`].
    pub fn stored(&self, partition: Partition, key: &Key) -> Option<&Object> {
        self.0.vnodes.object(partition, key)
    }
}

// These cover what differs most often. Equality covers everything.
impl Hash for AtRest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.id, self.0.serial, &self.0.ledger).hash(state);
        self.0.vnodes.iter().for_each(|data| data.hash(state));
    }
}

impl Hash for AtWork {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Process { agenda, parts, .. } = &self.0;
        (agenda, &parts.coordinator, &parts.ensembles).hash(state);
    }
}
