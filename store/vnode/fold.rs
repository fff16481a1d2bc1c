//! A vnode's side of a scan: its workers, their snapshots or cursors, and the time they take.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Activity, Vnode, Vnodes};
use crate::config::Backend;
use crate::index::{Batch, Cursor, Hit, Selection};
use crate::protocol::scan::{Body, Message, Order, Part, Query, Reply};
use crate::protocol::trace::{Note, Strand};
use crate::protocol::{Cx, Effect, RequestId, Timer, Work, WorkClass};
use crate::ring::NodeId;

/// How many folds a vnode runs at once. Others wait their turn.
const WORKERS: usize = 5;
const BATCH_SIZE: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fold {
    id: RequestId,
    order: Arc<Order>,
    strand: Strand,
    /// How many batches it has begun to send.
    sent: u32,
    /// How many results it has read, and the last of them.
    count: usize,
    cursor: Option<Hit>,
    /// Batches that are read and not sent: the rest of a snapshot.
    ahead: VecDeque<Batch>,
}

impl Fold {
    fn is(&self, coordinator: NodeId, id: RequestId) -> bool {
        self.id == id && self.order.coordinator == coordinator
    }
}

impl Activity {
    /// Whether a fold has yet to read some of the vnode's data.
    pub fn is_reading(&self, cx: &Cx) -> bool {
        let reads = |fold: &Fold| fold.sent == 0 || cx.config.backend == Backend::Memory;
        self.folds
            .iter()
            .any(|fold| reads(fold) && cx.true_time <= fold.order.deadline)
    }

    /// Whether a fold is still being sent.
    pub fn is_sending(&self, cx: &Cx) -> bool {
        self.folds
            .iter()
            .any(|fold| cx.true_time <= fold.order.deadline)
    }
}

impl Vnode<'_> {
    /// Reads the next part of the fold `at`, to be sent when the reading would be over.
    fn send_part(&mut self, at: usize, cx: &mut Cx) {
        let (partition, order) = (self.data.partition, self.activity.folds[at].order.clone());
        let (part, read) = match &*order.query {
            Query::Search(search) => {
                let shards = &mut self.data.shards;
                let matches = shards.search(search, partition, cx.ring(), &order.filter, cx.now);
                let read = matches.count;
                (Part::Matches(matches), read)
            }
            Query::Fold {
                needs_indexes: true,
                ..
            } if cx.config.backend == Backend::Bitcask => (Part::IndexesNotSupported, 0),
            Query::Fold {
                selection, limit, ..
            } => {
                let batch = self.next_batch(at, selection, *limit, cx);
                let read = batch.read;
                (Part::Batch(batch), read)
            }
        };
        let fold = &mut self.activity.folds[at];
        let message = Message {
            id: fold.id,
            partition,
            serial: fold.sent,
            body: Body::Part(part),
        };
        fold.sent += 1;
        let reply = Box::new(Reply {
            to: order.coordinator,
            message,
        });
        let strand = std::mem::replace(&mut cx.strand, fold.strand);
        if fold.sent == 1 {
            cx.note(|| Note::Folded(partition));
            if let (Query::Search(search), true) = (&*order.query, cx.trace.is_full()) {
                for key in self.data.shards.pending(search) {
                    cx.note(|| Note::Uncommitted(partition, key.clone()));
                }
            }
        }
        let (work, timer) = (Work::new(WorkClass::Fold, read, 0), Timer::Scan(reply));
        match cx.hardware.takes_time(partition, work.class) {
            true => cx.emit(Effect::Work(partition, work, timer)),
            false => cx.after(0, timer),
        }
        cx.strand = strand;
    }

    /// The memory backend reads each batch when it is asked for. The others see the moment at
    /// which the fold began, so all that the fold can be asked for is read then.
    fn next_batch(&mut self, at: usize, selection: &Selection, limit: usize, cx: &Cx) -> Batch {
        let (fold, data) = (&mut self.activity.folds[at], &mut *self.data);
        if let Some(batch) = fold.ahead.pop_front() {
            return batch;
        }
        let mut read = || {
            let cursor = Cursor {
                selection,
                after: fold.cursor.as_ref(),
                size: BATCH_SIZE.min(limit - fold.count),
                admits: &|key| fold.order.filter.admits(cx.ring(), key.position()),
            };
            let mut batch = data
                .indexes
                .read(&cursor, data.objects.keys().chain(data.ages.husks.keys()));
            fold.count += batch.hits.len();
            fold.cursor = batch.hits.last().cloned();
            batch.last |= fold.count == limit;
            batch
        };
        let first = read();
        while cx.config.backend != Backend::Memory && !fold.ahead.back().unwrap_or(&first).last {
            fold.ahead.push_back(read());
        }
        first
    }

    /// Ends the folds that are `over`, and gives the free workers to those that wait.
    fn release_folds(&mut self, over: impl Fn(&Fold) -> bool, cx: &mut Cx) {
        self.activity.folds.retain(|fold| !over(fold));
        for at in 0..self.activity.folds.len().min(WORKERS) {
            if self.activity.folds[at].sent == 0 {
                self.send_part(at, cx);
            }
        }
    }

    pub(super) fn start_fold(&mut self, id: RequestId, order: Arc<Order>, cx: &mut Cx) {
        let folds = &mut self.activity.folds;
        if folds.iter().any(|fold| fold.is(order.coordinator, id)) {
            return;
        }
        folds.push(Fold {
            id,
            order,
            strand: cx.strand,
            sent: 0,
            count: 0,
            cursor: None,
            ahead: VecDeque::new(),
        });
        // A fold whose stop was lost must not keep its worker from others for ever.
        let (crowded, now) = (folds.len() > WORKERS, cx.true_time);
        self.release_folds(|fold| crowded && fold.order.deadline < now, cx);
    }
}

impl Vnodes<'_> {
    /// The time to read a part has passed.
    pub fn on_folded(&mut self, Reply { to, message }: Reply, cx: &mut Cx) {
        let (id, partition) = (message.id, message.partition);
        let last = matches!(&message.body, Body::Part(part) if part.is_last());
        cx.send(to, message.into());
        if let Some(mut vnode) = self.get(partition).filter(|_| last) {
            vnode.release_folds(|fold| fold.is(to, id), cx);
        }
    }

    /// Takes a coordinator's word that a fold is to go on, or to stop.
    pub fn steer_fold(&mut self, from: NodeId, message: &Message, cx: &mut Cx) {
        let Some(mut vnode) = self.get(message.partition) else {
            return;
        };
        let is_it = |fold: &Fold| fold.is(from, message.id);
        let is_due = |fold: &Fold| is_it(fold) && fold.sent == message.serial;
        if message.body == Body::Stop {
            vnode.release_folds(is_it, cx);
        } else if let Some(at) = vnode.activity.folds.iter().position(is_due) {
            vnode.send_part(at, cx);
        }
    }

    /// Ends the folds of a coordinator whose connection is gone.
    pub fn abandon_folds_for(&mut self, peer: NodeId, cx: &mut Cx) {
        self.each(|mut vnode| vnode.release_folds(|fold| fold.order.coordinator == peer, cx));
    }
}
