//! What a search over cloned nodes needs: a form in which nodes that will act alike are equal, and
//! a hand on the background work that this form no longer schedules.

use std::hash::{Hash, Hasher};

use super::Node;
use crate::object::Key;
use crate::protocol::{Io, RequestId};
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
        process.parts.gossip = Default::default();
        if process.parts.entropy.is_idle() {
            process.parts.entropy = Default::default();
        }
        if process.agenda.tidy() {
            process.parts.coordinator.forget_requests();
        }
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

/// Covers what differs most often. Equality covers everything.
impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (disk, process) = (&self.disk, &self.process);
        (disk.id, disk.serial, process.up).hash(state);
        disk.vnodes.iter().for_each(|data| data.hash(state));
        (&process.agenda, &process.parts.coordinator).hash(state);
        (&process.parts.ensembles, &disk.ledger).hash(state);
    }
}
