//! The ledger of faults: when each was in force, and whether it touched anything.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::{Cause, Request};

use super::{DiskFault, Packet, Quality, Selector, State, World};
use crate::history::{FaultId, FaultPeriod};
use crate::scenario::{ClockRate, Place};
use crate::trace::What;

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
    /// Nodes with slow cores.
    Cpu(NodeSet),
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
    /// The number that the fault will have which a step is causing at this moment.
    pub being_caused: Option<FaultId>,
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

    pub fn touch_filter(&mut self, id: usize) {
        self.touch(|scope| matches!(scope, Scope::Filter(own) if *own == id));
    }
}

impl World {
    /// Puts whatever happens from now on down to the next fault to be noted, or stops doing so.
    pub fn expect_fault(&mut self, expected: bool) {
        self.faults.being_caused = expected.then(|| self.next_fault());
    }

    /// The number that the next fault to be noted will have.
    pub(super) fn next_fault(&self) -> FaultId {
        FaultId::at(self.faults.all.len())
    }

    /// Enters a fault that has just been caused in the ledger.
    pub fn note_fault(
        &mut self,
        kind: &str,
        label: String,
        place: Place,
        cause: Cause,
        scope: Scope,
    ) {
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
            step: place.top_level(),
            cause,
        };
        let id = FaultId::at(faults.all.len());
        self.record(&mut Strand::new(self.cause), None, |_| {
            (What::FaultBegan(period.clone()), Some(id))
        });
        self.faults.all.push(Fault {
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

    /// Mends every link, disk, CPU and clock, and starts every node that is not lost.
    pub fn lift_faults(&mut self) {
        let all = self.nodes();
        if self.faults.in_force.is_empty() && self.running() == all {
            return;
        }
        self.release(&Selector::default());
        self.degrade(&all, &all, &Quality::default());
        self.heal(&all, &all, false);
        for node in all.iter() {
            self.set_disk(node, None, DiskFault::default());
            self.set_cpu(node, 1.0);
            self.set_clock(node, Some(0), ClockRate::TRUE);
            self.resume(node, false);
            self.start(node, false);
        }
    }

    /// Ends the faults that are no longer in force.
    pub(super) fn review_faults(&mut self) {
        self.last_upheaval = self.now;
        self.end_faults(|world, scope| !world.is_in_force(scope));
    }

    pub(super) fn end_faults(&mut self, lifted: impl Fn(&World, &Scope) -> bool) {
        let mut in_force = std::mem::take(&mut self.faults.in_force);
        let ended = in_force.extract_if(.., |at| lifted(self, &self.faults.all[*at].scope));
        for at in ended.collect::<Vec<_>>() {
            self.faults.all[at].period.end = Some(self.now);
            self.faults.untouched.retain(|&other| other != at);
            self.record(&mut Strand::new(self.cause), None, |_| {
                (What::FaultEnded, Some(FaultId::at(at)))
            });
        }
        self.faults.in_force = in_force;
    }

    /// The latest fault in force whose scope `applies`. An earlier one has been superseded there.
    pub(super) fn fault_where(&self, applies: impl Fn(&Scope) -> bool) -> Option<FaultId> {
        let mut in_force = self.faults.in_force.iter().copied();
        (in_force.rfind(|&at| applies(&self.faults.all[at].scope))).map(FaultId::at)
    }

    /// The fault that keeps a node from running.
    pub(super) fn outage(&self, node: NodeId) -> Option<FaultId> {
        let down = self.state(node) != State::Running;
        self.fault_where(|scope| down && matches!(scope, Scope::Down(on) if on.contains(node)))
    }

    /// The fault that blocks a link.
    pub(super) fn blockage(&self, from: NodeId, to: NodeId) -> Option<FaultId> {
        let link = self.link(from, to);
        self.fault_where(|scope| match scope {
            Scope::Partition => link.split,
            Scope::Cut(a, b) => link.cut && a.contains(from) && b.contains(to),
            _ => false,
        })
    }

    /// The fault that has degraded a link, if it did so in this `way`.
    pub(super) fn degradation(
        &self,
        from: NodeId,
        to: NodeId,
        way: fn(&Quality) -> bool,
    ) -> Option<FaultId> {
        let (quality, fault) = self.link(from, to).degraded.as_deref()?;
        fault.filter(|_| way(quality))
    }

    /// The first of the faults that keep two nodes from talking.
    pub(super) fn obstacle(&self, a: NodeId, b: NodeId) -> Option<FaultId> {
        let faults = [
            self.outage(a),
            self.outage(b),
            self.blockage(a, b),
            self.blockage(b, a),
        ];
        faults.into_iter().flatten().min()
    }

    fn is_in_force(&self, scope: &Scope) -> bool {
        let links = |from, to| self.pairs(from, to).map(|(a, b)| self.link(a, b));
        let machines = |nodes: &NodeSet| nodes.iter().map(|node| &self.machines[node.index()]);
        match scope {
            Scope::Partition => !self.groups.is_empty(),
            Scope::Cut(from, to) => links(from, to).any(|link| link.cut),
            Scope::Degraded(from, to) => links(from, to).any(|link| link.degraded.is_some()),
            Scope::Down(nodes) => machines(nodes).any(|m| m.state != State::Running),
            Scope::Disk(nodes) => machines(nodes).any(|m| m.hardware.has_fault()),
            Scope::Cpu(nodes) => machines(nodes).any(|m| m.hardware.slow_cpu.is_some()),
            Scope::Skew(nodes) => machines(nodes).any(|m| m.clock.is_wrong(self.now)),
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
            Scope::Down(on) | Scope::Disk(on) | Scope::Cpu(on) | Scope::Skew(on) => {
                !among(on).is_empty()
            }
            Scope::Filter(_) | Scope::Instant => false,
        });
        self.faults = faults;
    }

    /// A request meets the faults among its node and its key's primaries.
    #[inline]
    pub(super) fn touch_request(&mut self, via: NodeId, request: &Request) {
        if !self.faults.untouched.is_empty() {
            let primaries = |key| self.node(via).primaries(key).map(|it| it.node).collect();
            let mut nodes = request.key().map_or(self.nodes(), primaries);
            nodes.insert(via);
            self.touch(&nodes);
        }
    }

    pub(super) fn touch_link(&mut self, packet: &Packet) {
        if !self.faults.untouched.is_empty() && !packet.message.identity().0.is_routine() {
            self.touch(&NodeSet::from_iter([packet.from, packet.to]));
        }
    }

    /// A slow device that keeps a vnode waiting has met something, even if no client asked for it.
    #[inline]
    pub(super) fn touch_hardware(&mut self, node: NodeId) {
        if !self.faults.untouched.is_empty() {
            (self.faults)
                .touch(|it| matches!(it, Scope::Disk(on) | Scope::Cpu(on) if on.contains(node)));
        }
    }

    /// A change of members has to reach every member that `console` knows.
    pub fn touch_members(&mut self, console: NodeId) {
        let members = self.node(console).membership().members();
        self.touch(&members.intersection(&self.nodes()));
    }

    /// A node that is down for a wipe is not down in vain.
    pub(super) fn touch_node(&mut self, node: NodeId) {
        self.touch(&NodeSet::from_iter([node]));
    }
}
