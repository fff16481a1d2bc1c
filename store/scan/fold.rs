//! A vnode's side of a scan: its workers, their snapshots or cursors, and the time they take.

use std::collections::VecDeque;
use std::sync::Arc;

use super::index::{Batch, Cursor, Indexes};
use super::message::{Body, Part};
use super::{Hit, Message, Order, Reply, Selection, Work};
use crate::node::{Io, Node, RequestId, Timer};
use crate::ring::{NodeId, Partition, Ring};
use crate::search::Shards;
use crate::time::{MICROSECOND, Nanos};
use crate::vnode::Vnode;
use crate::{Backend, Cause, Key, Object};

/// How many folds a vnode runs at once. Others wait their turn.
const WORKERS: usize = 10;
const BATCH_SIZE: usize = 100;
/// The simulated cost of one batch, and of each entry read for it.
const SEEK_TIME: Nanos = 20 * MICROSECOND;
const ENTRY_TIME: Nanos = 2 * MICROSECOND;

/// All that a vnode keeps for scans and searches.
#[derive(Debug, Default)]
pub(crate) struct Scans {
    indexes: Indexes,
    shards: Shards,
    /// In order of arrival. The first [`WORKERS`] are running.
    folds: Vec<Fold>,
}

#[derive(Debug)]
struct Fold {
    id: RequestId,
    order: Arc<Order>,
    cause: Cause,
    /// How many batches it has begun to send.
    sent: u32,
    /// How many results it has read, and the last of them.
    count: usize,
    cursor: Option<Hit>,
    /// Batches that are read and not sent: the rest of a snapshot.
    ahead: VecDeque<Batch>,
}

impl Scans {
    /// Follows a change of what the backend holds under `key`.
    #[inline]
    pub fn update(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>, io: &Io) {
        self.indexes.update(key, old, new);
        self.shards.write(key, new, io);
    }

    /// Forgets the folds, which die with the process.
    pub fn halt(&mut self) {
        self.folds.clear();
    }

    /// Whether a fold has yet to read some of the vnode's data.
    pub fn is_reading(&self, io: &Io) -> bool {
        let reads = |fold: &Fold| fold.sent == 0 || io.config.backend == Backend::Memory;
        self.folds
            .iter()
            .any(|fold| reads(fold) && io.now <= fold.order.deadline)
    }

    /// Whether a fold is still being sent.
    pub fn is_sending(&self, now: Nanos) -> bool {
        self.folds.iter().any(|fold| now <= fold.order.deadline)
    }

    /// Takes over the folds of a vnode that has been deleted. Their snapshots outlive it.
    pub fn inherit(&mut self, deleted: Scans) {
        self.folds.extend(deleted.folds);
    }

    fn find(&self, coordinator: NodeId, id: RequestId) -> Option<usize> {
        let is_it = |fold: &Fold| fold.id == id && fold.order.coordinator == coordinator;
        self.folds.iter().position(is_it)
    }
}

impl Vnode {
    /// Reads the next part of the fold `at`, to be sent when the reading would be over.
    fn send_part(&mut self, at: usize, ring: &Ring, io: &mut Io) {
        let order = self.scans.folds[at].order.clone();
        let (part, read) = match &*order.work {
            Work::Search(search) => {
                let shards = &mut self.scans.shards;
                let matches = shards.search(search, self.partition, ring, &order.filter, io.now);
                let read = matches.count;
                (Part::Matches(matches), read)
            }
            Work::Fold {
                needs_indexes: true,
                ..
            } if io.config.backend == Backend::Bitcask => (Part::IndexesNotSupported, 0),
            Work::Fold {
                selection, limit, ..
            } => {
                let batch = self.next_batch(at, selection, *limit, ring, io.config.backend);
                let read = batch.read;
                (Part::Batch(batch), read)
            }
        };
        let fold = &mut self.scans.folds[at];
        let message = Message {
            id: fold.id,
            partition: self.partition,
            serial: fold.sent,
            body: Body::Part(part),
        };
        fold.sent += 1;
        let reply = Box::new(Reply {
            to: order.coordinator,
            message,
        });
        let cause = std::mem::replace(&mut io.cause, fold.cause);
        io.after(SEEK_TIME + read as Nanos * ENTRY_TIME, Timer::Scan(reply));
        io.cause = cause;
    }

    /// The memory backend reads each batch when it is asked for. The others see the moment at
    /// which the fold began, so all that the fold can be asked for is read then.
    fn next_batch(
        &mut self,
        at: usize,
        selection: &Selection,
        limit: usize,
        ring: &Ring,
        backend: Backend,
    ) -> Batch {
        let (Scans { indexes, folds, .. }, stored) = self.scans_and_keys();
        let fold = &mut folds[at];
        if let Some(batch) = fold.ahead.pop_front() {
            return batch;
        }
        let mut read = || {
            let cursor = Cursor {
                selection,
                after: fold.cursor.as_ref(),
                size: BATCH_SIZE.min(limit - fold.count),
                admits: &|key| fold.order.filter.admits(ring, key.position()),
            };
            let mut batch = indexes.read(&cursor, stored.clone());
            fold.count += batch.hits.len();
            fold.cursor = batch.hits.last().cloned();
            batch.last |= fold.count == limit;
            batch
        };
        let first = read();
        while backend != Backend::Memory && !fold.ahead.back().unwrap_or(&first).last {
            fold.ahead.push_back(read());
        }
        first
    }

    /// Ends the folds that are `over`, and gives the free workers to those that wait.
    fn release_folds(&mut self, over: impl Fn(&Fold) -> bool, ring: &Ring, io: &mut Io) {
        self.scans.folds.retain(|fold| !over(fold));
        for at in 0..self.scans.folds.len().min(WORKERS) {
            if self.scans.folds[at].sent == 0 {
                self.send_part(at, ring, io);
            }
        }
    }
}

impl Node {
    pub(crate) fn start_fold(
        &mut self,
        id: RequestId,
        partition: Partition,
        order: Arc<Order>,
        io: &mut Io,
    ) {
        let vnode = self.vnodes.start(partition, io);
        if vnode.scans.find(order.coordinator, id).is_some() {
            return;
        }
        vnode.scans.folds.push(Fold {
            id,
            order,
            cause: io.cause,
            sent: 0,
            count: 0,
            cursor: None,
            ahead: VecDeque::new(),
        });
        // A fold whose stop was lost must not keep its worker from others for ever.
        let (crowded, now) = (vnode.scans.folds.len() > WORKERS, io.now);
        vnode.release_folds(|fold| crowded && fold.order.deadline < now, &self.ring, io);
    }

    /// The time to read a part has passed.
    pub(crate) fn on_scan_read(&mut self, Reply { to, message }: Reply, io: &mut Io) {
        let (id, partition) = (message.id, message.partition);
        let last = matches!(&message.body, Body::Part(part) if part.is_last());
        io.send(to, message.into());
        if last {
            self.stop_fold(to, id, partition, io);
        }
    }

    pub(super) fn continue_fold(
        &mut self,
        from: NodeId,
        id: RequestId,
        partition: Partition,
        serial: u32,
        io: &mut Io,
    ) {
        if let Some(vnode) = self.vnodes.get_mut(partition)
            && let Some(at) = vnode.scans.find(from, id)
            && vnode.scans.folds[at].sent == serial
        {
            vnode.send_part(at, &self.ring, io);
        }
    }

    pub(super) fn stop_fold(
        &mut self,
        from: NodeId,
        id: RequestId,
        partition: Partition,
        io: &mut Io,
    ) {
        if let Some(vnode) = self.vnodes.get_mut(partition) {
            let over = |fold: &Fold| fold.id == id && fold.order.coordinator == from;
            vnode.release_folds(over, &self.ring, io);
        }
    }

    /// Ends the folds of a coordinator whose connection is gone.
    pub(crate) fn abandon_folds_for(&mut self, peer: NodeId, io: &mut Io) {
        for vnode in self.vnodes.iter_mut() {
            vnode.release_folds(|fold| fold.order.coordinator == peer, &self.ring, io);
        }
    }
}
