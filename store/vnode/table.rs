//! A node's vnodes, each made when it is first needed.

use std::collections::VecDeque;

use super::{Disk, Vnode};
use crate::Map;
use crate::node::Io;
use crate::object::VnodeId;
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};

/// A fallback hands off after this long without a message, plus up to as long again.
const INACTIVITY: Nanos = 60 * SECOND;

#[derive(Debug)]
pub(crate) struct Vnodes {
    node: NodeId,
    by_partition: Vec<Option<Box<Vnode>>>,
    ids_issued: u32,
    /// The disk of a vnode that has none of its own in `disks`.
    disk: Disk,
    disks: Map<Partition, Disk>,
}

impl Vnodes {
    pub fn new(node: NodeId, ring_size: usize) -> Vnodes {
        Vnodes {
            node,
            by_partition: (0..ring_size).map(|_| None).collect(),
            ids_issued: 0,
            disk: Disk::default(),
            disks: Map::default(),
        }
    }

    #[inline]
    pub fn get(&self, partition: Partition) -> Option<&Vnode> {
        self.by_partition.get(usize::from(partition))?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, partition: Partition) -> Option<&mut Vnode> {
        self.by_partition[usize::from(partition)].as_deref_mut()
    }

    /// The vnode of `partition`, started if it is not running.
    #[inline]
    pub fn start(&mut self, partition: Partition, io: &Io) -> &mut Vnode {
        let Vnodes {
            node,
            by_partition,
            ids_issued,
            disk,
            disks,
        } = self;
        by_partition[usize::from(partition)].get_or_insert_with(|| {
            let disk = *disks.get(&partition).unwrap_or(disk);
            Vnode::new(partition, issue(*node, ids_issued), disk, io)
        })
    }

    pub fn remove(&mut self, partition: Partition) -> Option<Box<Vnode>> {
        self.by_partition[usize::from(partition)].take()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Vnode> {
        self.by_partition.iter().filter_map(Option::as_deref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Vnode> {
        let vnodes = self.by_partition.iter_mut();
        vnodes.filter_map(Option::as_deref_mut)
    }

    /// Gives a vnode an id that no clock has seen.
    pub fn renew_id(&mut self, partition: Partition) {
        let id = issue(self.node, &mut self.ids_issued);
        if let Some(vnode) = self.get_mut(partition) {
            (vnode.id, vnode.epoch) = (id, 0);
        }
    }

    /// How the disk of `partition` behaves.
    pub fn disk(&self, partition: Partition) -> Disk {
        *self.disks.get(&partition).unwrap_or(&self.disk)
    }

    pub fn set_disk(&mut self, partition: Option<Partition>, disk: Disk) {
        match partition {
            Some(partition) => _ = self.disks.insert(partition, disk),
            None => (self.disk, self.disks) = (disk, Map::default()),
        }
        for vnode in self.iter_mut() {
            if partition.is_none_or(|only| only == vnode.partition) {
                vnode.disk = disk;
            }
        }
    }
}

/// The next id. Serial 0 is left for the node itself, as a Dynamo-style coordinator.
fn issue(node: NodeId, issued: &mut u32) -> VnodeId {
    *issued += 1;
    VnodeId::new(node, *issued)
}

impl Vnode {
    #[cold]
    fn new(partition: Partition, id: VnodeId, disk: Disk, io: &Io) -> Box<Vnode> {
        let draw = io.cause.named("inactivity").with(partition.into());
        Box::new(Vnode {
            partition,
            id,
            epoch: 0,
            objects: Map::default(),
            on_disk: Vec::new(),
            syncs: 0,
            sync_at: 0,
            disk,
            mailbox: VecDeque::new(),
            last_active: io.now,
            idle_after: INACTIVITY + draw.below(INACTIVITY),
            trees: None,
            scans: Default::default(),
            transfer: None,
        })
    }
}
