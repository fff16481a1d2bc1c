//! The ledger of faults: when each was in force, and whether it touched anything.

use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::Nanos;
use ringsim_store::{Key, MessageKind, Request};

use super::{Packet, Quality, Selector, State, World};
use crate::history::FaultPeriod;
use crate::scenario::Place;

/// What a fault applies to. It has been lifted once none of that is faulty.
#[derive(Clone, Debug)]
pub enum Scope {
    /// The current partition.
    Partition,
    /// Blocked links, from and to.
    Cut(NodeSet, NodeSet),
    /// Slow or lossy links, from and to.
    Degraded(NodeSet, NodeSet),
    /// Nodes that are not running.
    Down(NodeSet),
    /// Nodes with faulty disks.
    Disk(NodeSet),
    /// Nodes with wrong clocks.
    Skew(NodeSet),
    /// The hold or drop with this number.
    Filter(usize),
    /// Something that is over as it happens, such as a wipe.
    Instant,
}

/// One fault.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What it was, and when.
    pub period: FaultPeriod,
    /// The step that caused it.
    pub place: Place,
    /// What it applied to.
    pub scope: Scope,
    /// Whether a request or a message of one met it, or it destroyed data.
    pub touched: bool,
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    all: Vec<Fault>,
    in_force: Vec<usize>,
    /// Those in force that nothing has met yet.
    untouched: Vec<usize>,
    /// The nodes that lost data or requests as they went down, until that fault is noted.
    pub harmed: NodeSet,
    filters: usize,
}

impl Faults {
    pub fn next_id(&mut self) -> usize {
        self.filters += 1;
        self.filters
    }

    fn touch(&mut self, met: impl Fn(&Scope) -> bool) {
        self.untouched.retain(|&at| {
            let fault = &mut self.all[at];
            fault.touched = met(&fault.scope);
            !fault.touched
        });
    }

    fn end(&mut self, now: Nanos, lifted: impl Fn(&Scope) -> bool) {
        for at in self
            .in_force
            .extract_if(.., |at| lifted(&self.all[*at].scope))
            .collect::<Vec<_>>()
        {
            self.all[at].period.end = Some(now);
            self.untouched.retain(|&other| other != at);
        }
    }

    pub fn touch_filter(&mut self, id: usize) {
        self.touch(|scope| matches!(scope, Scope::Filter(own) if *own == id));
    }

    pub fn end_partition(&mut self, now: Nanos) {
        self.end(now, |scope| matches!(scope, Scope::Partition));
    }
}

impl World {
    /// Enters a fault that has just been caused in the ledger.
    pub fn note_fault(&mut self, kind: &str, label: String, place: Place, scope: Scope) {
        let faults = &mut self.faults;
        let harmed = std::mem::take(&mut faults.harmed);
        let touched = match &scope {
            Scope::Down(nodes) => !nodes.intersection(&harmed).is_empty(),
            other => matches!(other, Scope::Instant),
        };
        faults.in_force.push(faults.all.len());
        faults
            .untouched
            .extend((!touched).then_some(faults.all.len()));
        let period = FaultPeriod {
            kind: kind.to_owned(),
            label,
            start: self.now,
            end: None,
        };
        faults.all.push(Fault {
            period,
            place,
            scope,
            touched,
        });
        self.review_faults();
    }

    /// Every fault so far, in the order in which they began.
    pub fn faults(&self) -> &[Fault] {
        &self.faults.all
    }

    /// Mends every link, disk and clock, and starts every node that is not lost.
    pub fn lift_faults(&mut self) {
        let all = self.nodes();
        if self.faults.in_force.is_empty() && self.running() == all {
            return;
        }
        self.release(&Selector::default());
        self.degrade(&all, &all, &Quality::default());
        self.heal(&all, &all);
        for node in all.iter() {
            self.set_disk(node, None, false, None);
            self.set_skew(node, 0);
            self.resume(node);
            self.start(node);
        }
    }

    /// Ends the faults that are no longer in force.
    pub(super) fn review_faults(&mut self) {
        let mut faults = std::mem::take(&mut self.faults);
        faults.end(self.now, |scope| !self.is_in_force(scope));
        self.faults = faults;
    }

    fn is_in_force(&self, scope: &Scope) -> bool {
        let links = |from, to| self.pairs(from, to).map(|(a, b)| self.link(a, b));
        let machines = |nodes: &NodeSet| nodes.iter().map(|node| &self.machines[node.index()]);
        match scope {
            Scope::Partition => !self.groups.is_empty(),
            Scope::Cut(from, to) => links(from, to).any(|link| link.cut),
            Scope::Degraded(from, to) => links(from, to).any(|link| link.degraded.is_some()),
            Scope::Down(nodes) => machines(nodes).any(|m| m.state != State::Running),
            Scope::Disk(nodes) => machines(nodes).any(|m| !m.disk_faults.is_empty()),
            Scope::Skew(nodes) => machines(nodes).any(|m| m.skew != 0),
            Scope::Filter(id) => self.filters.iter().any(|filter| filter.id == *id),
            Scope::Instant => false,
        }
    }

    /// Marks the faults that lie between `nodes`, or on one of them.
    fn touch(&mut self, nodes: &NodeSet) {
        let mut faults = std::mem::take(&mut self.faults);
        let among = |other: &NodeSet| other.intersection(nodes);
        faults.touch(|scope| match scope {
            Scope::Partition => (self.pairs(nodes, nodes)).any(|(a, b)| self.link(a, b).split),
            Scope::Cut(from, to) | Scope::Degraded(from, to) => {
                self.pairs(&among(from), &among(to)).next().is_some()
            }
            Scope::Down(on) | Scope::Disk(on) | Scope::Skew(on) => !among(on).is_empty(),
            Scope::Filter(_) | Scope::Instant => false,
        });
        self.faults = faults;
    }

    /// A request meets the faults among its node and its key's primaries.
    #[inline]
    pub(super) fn touch_request(&mut self, via: NodeId, request: &Request) {
        if !self.faults.untouched.is_empty() {
            let mut nodes = request
                .key()
                .map_or(self.nodes(), |key| self.primaries(via, key));
            nodes.insert(via);
            self.touch(&nodes);
        }
    }

    fn primaries(&self, via: NodeId, key: &Key) -> NodeSet {
        let ring = self.node(via).ring();
        let first = ring.partition_of(key.position());
        let ranks = 0..usize::from(self.n_val(key));
        ranks
            .map(|rank| ring.owner(ring.after(first, rank)))
            .collect()
    }

    pub(super) fn touch_link(&mut self, packet: &Packet) {
        if !self.faults.untouched.is_empty() && !is_routine(packet.message.identity().0) {
            self.touch(&NodeSet::from_iter([packet.from, packet.to]));
        }
    }

    /// A node that is down for a wipe is not down in vain.
    pub(super) fn touch_node(&mut self, node: NodeId) {
        self.touch(&NodeSet::from_iter([node]));
    }
}

/// Whether nodes send this kind of message even when nothing is going on.
pub(super) fn is_routine(kind: MessageKind) -> bool {
    matches!(
        kind,
        MessageKind::Announce | MessageKind::Gossip | MessageKind::AntiEntropy
    )
}
