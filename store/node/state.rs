//! What a node is made of: a disk, and a process that a crash drops whole.

use crate::catalog::Catalog;
use crate::coordinator::Coordinator;
use crate::ensemble::{Ensembles, Ledger};
use crate::entropy::Entropy;
use crate::gossip::Answered;
use crate::handoff::Handoff;
use crate::mapreduce::{Jobs, Pipeline};
use crate::protocol::trace::Strand;
use crate::protocol::{Agenda, Cx, Errand, Io, Proxies};
use crate::ring::{Membership, NodeId, NodeSet};
use crate::scan::Scans;
use crate::search::Searches;
use crate::vnode::{Running, Stored, Vnodes};

/// All that outlives a node's process.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Disk {
    pub id: NodeId,
    /// How many of its processes have ended.
    pub boots: u32,
    /// See [`Cx::serial`].
    pub serial: u32,
    pub cluster: Membership,
    pub catalog: Catalog,
    pub vnodes: Stored,
    pub ledger: Ledger,
}

/// All that a running node has in memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Process {
    /// The nodes that this one believes to be up, itself included.
    pub up: NodeSet,
    pub agenda: Agenda,
    pub proxies: Proxies,
    /// Empty between inputs.
    pub errands: Vec<(Strand, Errand)>,
    pub vnodes: Running,
    pub parts: Subsystems,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Subsystems {
    pub coordinator: Coordinator,
    pub scans: Scans,
    pub searches: Searches,
    pub jobs: Jobs,
    pub handoff: Handoff,
    pub entropy: Entropy,
    pub gossip: Answered,
    pub ensembles: Ensembles,
}

impl Process {
    /// A process that knows only what is on `disk`.
    pub fn new(disk: &Disk) -> Process {
        Process {
            up: NodeSet::from_iter([disk.id]),
            agenda: Agenda::new(disk.boots),
            proxies: Proxies::default(),
            errands: Vec::new(),
            vnodes: Running::new(disk.cluster.ring().size()),
            parts: Subsystems::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.agenda.is_idle()
            && self.vnodes.is_idle()
            && self.parts.coordinator.is_idle()
            && self.parts.entropy.is_idle()
    }

    /// Takes the node apart, so that each subsystem can be lent what it needs.
    #[inline]
    pub fn lend<'a, 'io>(
        &'a mut self,
        disk: &'a mut Disk,
        io: &'a mut Io<'io>,
    ) -> (&'a mut Subsystems, Vnodes<'a>, Cx<'a, 'io>, &'a mut Ledger) {
        let vnodes = Vnodes {
            stored: &mut disk.vnodes,
            running: &mut self.vnodes,
        };
        let cx = Cx {
            io,
            id: disk.id,
            cluster: &disk.cluster,
            up: &self.up,
            catalog: &disk.catalog,
            agenda: &mut self.agenda,
            proxies: &mut self.proxies,
            errands: &mut self.errands,
            serial: &mut disk.serial,
        };
        (&mut self.parts, vnodes, cx, &mut disk.ledger)
    }
}

impl Subsystems {
    pub fn pipeline<'a>(&'a mut self, vnodes: &'a Vnodes<'a>) -> Pipeline<'a> {
        Pipeline {
            jobs: &mut self.jobs,
            coordinator: &mut self.coordinator,
            scans: &mut self.scans,
            searches: &mut self.searches,
            vnodes,
        }
    }
}
