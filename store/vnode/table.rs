//! A node's vnodes, each made when it is first needed.

use super::{Activity, Data, Letter, Vnode};
use crate::object::{Key, Object, VnodeId};
use crate::protocol::Cx;
use crate::protocol::trace::Why;
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};

/// A fallback hands off after this long without a message, plus up to as long again.
const INACTIVITY: Nanos = 60 * SECOND;

/// The vnodes' part of a node's disk.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    by_partition: Vec<Option<Box<Data>>>,
    ids_issued: u32,
}

/// The vnodes' part of a node's process.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Running {
    by_partition: Vec<Option<Box<Activity>>>,
    /// How many timers are set that remove a tombstone.
    pub(super) reaps: usize,
}

/// Both parts, lent for one input.
pub(crate) struct Vnodes<'a> {
    pub stored: &'a mut Stored,
    pub running: &'a mut Running,
}

impl Stored {
    pub fn new(ring_size: usize) -> Stored {
        Stored {
            by_partition: vec![None; ring_size],
            ids_issued: 0,
        }
    }

    #[inline]
    pub fn get(&self, partition: Partition) -> Option<&Data> {
        self.by_partition.get(usize::from(partition))?.as_deref()
    }

    /// The copy of `key` that the vnode of `partition` holds.
    #[inline]
    pub fn object(&self, partition: Partition, key: &Key) -> Option<&Object> {
        self.get(partition)?.get(key)
    }

    #[inline]
    pub fn get_mut(&mut self, partition: Partition) -> Option<&mut Data> {
        self.by_partition[usize::from(partition)].as_deref_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Data> {
        self.by_partition.iter().filter_map(Option::as_deref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Data> {
        (self.by_partition.iter_mut()).filter_map(Option::as_deref_mut)
    }

    /// An id that no clock has seen. Serial 0 is the node's own, as a Dynamo-style coordinator.
    fn issue_id(&mut self, node: NodeId) -> VnodeId {
        self.ids_issued += 1;
        VnodeId::new(node, self.ids_issued)
    }
}

impl Running {
    pub fn new(ring_size: usize) -> Running {
        Running {
            by_partition: vec![None; ring_size],
            reaps: 0,
        }
    }

    pub(super) fn has_no_task(&self, partition: Partition) -> bool {
        (self.by_partition[usize::from(partition)].as_ref()).is_none_or(|it| it.mailbox.is_empty())
    }

    /// Forgets for how long each vnode has been idle, and with that all about those that are.
    pub fn tidy(&mut self) {
        for activity in &mut self.by_partition {
            activity.take_if(|it| {
                (it.last_active, it.idle_after) = (0, 0);
                **it == Activity::default()
            });
        }
    }

    pub fn mailbox(&self, partition: Partition) -> impl ExactSizeIterator<Item = &Letter> {
        let activity = self.by_partition[usize::from(partition)].as_ref();
        activity.map(|it| it.mailbox.iter()).unwrap_or_default()
    }

    pub fn longest_mailbox(&self) -> usize {
        let lengths = (self.by_partition.iter().flatten()).map(|it| it.mailbox.len());
        lengths.max().unwrap_or(0)
    }

    /// Whether every mailbox is empty.
    pub fn has_no_tasks(&self) -> bool {
        (self.by_partition.iter().flatten()).all(|activity| activity.mailbox.is_empty())
    }

    /// Whether no vnode has a task or a reap to come.
    pub fn is_idle(&self) -> bool {
        self.reaps == 0 && self.has_no_tasks()
    }
}

impl Vnodes<'_> {
    /// The vnode of `partition`, if there is one.
    #[inline]
    pub fn get(&mut self, partition: Partition) -> Option<Vnode<'_>> {
        let data = self.stored.get_mut(partition)?;
        let activity = self.running.by_partition[usize::from(partition)].get_or_insert_default();
        let reaps = &mut self.running.reaps;
        Some(Vnode {
            data,
            activity,
            reaps,
        })
    }

    /// The vnode of `partition`, which is made if there is none.
    pub fn start(&mut self, partition: Partition, cx: &Cx) -> Vnode<'_> {
        if self.stored.get(partition).is_none() {
            let data = Box::new(Data::new(partition, self.stored.issue_id(cx.id)));
            self.stored.by_partition[usize::from(partition)] = Some(data);
            self.wake(partition, cx.now, cx);
        }
        self.get(partition).expect("it has been made")
    }

    /// Starts the process of the vnode of `partition`, if there is one, as of `time`.
    pub fn wake(&mut self, partition: Partition, time: Nanos, cx: &Cx) {
        if let Some(Vnode { activity, .. }) = self.get(partition) {
            let draw = cx.cause().named("inactivity").with(partition.into());
            (activity.last_active, activity.idle_after) =
                (time, INACTIVITY + draw.below(INACTIVITY));
        }
    }

    pub fn each(&mut self, mut visit: impl FnMut(Vnode<'_>)) {
        for partition in 0..self.stored.by_partition.len() {
            self.get(partition as Partition).map(&mut visit);
        }
    }

    /// Gives a vnode an id that no clock has seen.
    pub fn renew_id(&mut self, partition: Partition, node: NodeId) {
        let id = self.stored.issue_id(node);
        if let Some(data) = self.stored.get_mut(partition) {
            (data.id, data.epoch) = (id, 0);
        }
    }

    /// Deletes a vnode that has nothing more to hand off, with its data and its id. Returns the
    /// tasks that it had not done.
    pub fn remove(
        &mut self,
        partition: Partition,
        cx: &mut Cx,
    ) -> impl Iterator<Item = Letter> + use<> {
        if let Some(mut vnode) = self.get(partition) {
            vnode.erase(None, Why::HandedOff, cx);
        }
        self.stored.by_partition[usize::from(partition)] = None;
        let gone = self.running.by_partition[usize::from(partition)].take();
        let gone = gone.unwrap_or_default();
        cx.proxies.clear(partition);
        if gone.is_sending(cx) {
            // Their snapshots outlive it.
            self.start(partition, cx).activity.folds = gone.folds;
        }
        gone.mailbox.into_iter()
    }
}
