//! One replica of one partition: its data, and the rules by which writes change it.

mod storage;
mod table;
mod tree;
mod write;

use std::collections::VecDeque;

pub(crate) use table::Vnodes;
pub use tree::Range;
pub(crate) use write::stamp;

use crate::node::handoff::Transfer;
use crate::node::{RequestId, Task};
use crate::object::{Key, Object, VnodeId};
use crate::ring::{NodeId, Partition};
use crate::scan::Scans;
use crate::time::{Micros, Nanos};
use crate::{Cause, Map};

/// How a disk behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Disk {
    /// Writes are refused.
    pub failing: bool,
    /// Writes take time, which the host decides, and other work waits behind them.
    pub slow: bool,
}

/// A task, with what is needed to answer it later.
#[derive(Debug)]
pub(crate) struct Letter {
    pub from: NodeId,
    pub id: RequestId,
    pub task: Task,
    pub arrived: Micros,
    pub cause: Cause,
}

#[derive(Debug)]
struct Stored {
    object: Object,
    /// The value of [`Vnode::syncs`] when it was written.
    written_in: u32,
}

#[derive(Debug)]
pub(crate) struct Vnode {
    pub partition: Partition,
    id: VnodeId,
    /// The last per-key epoch taken. Like the id, it is kept apart from the data.
    epoch: u32,
    objects: Map<Key, Stored>,
    /// What the disk itself holds for each key that has been written since the last sync.
    on_disk: Vec<(Key, Option<Object>)>,
    syncs: u32,
    /// When the operating system flushes the writes since the last sync.
    sync_at: Nanos,
    pub disk: Disk,
    /// Tasks that wait for a slow disk. The first is being written.
    pub mailbox: VecDeque<Letter>,
    pub last_active: Nanos,
    /// How long a fallback goes without a message before it hands off.
    pub idle_after: Nanos,
    trees: Option<tree::Trees>,
    pub scans: Scans,
    pub transfer: Option<Box<Transfer>>,
}

impl Vnode {
    #[inline]
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|stored| &stored.object)
    }

    /// Every object, in no useful order, but the same one in every run.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|stored| &stored.object)
    }

    /// The indexes, with the keys that they may need to sort.
    pub fn scans_and_keys(&mut self) -> (&mut Scans, impl Iterator<Item = &Key> + Clone) {
        (&mut self.scans, self.objects.keys())
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        !self.mailbox.is_empty()
    }

    /// Forgets what only the running process knew.
    pub fn halt(&mut self) {
        self.mailbox.clear();
        self.scans.halt();
        self.transfer = None;
    }
}
