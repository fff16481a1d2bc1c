//! A vnode's one mailbox: it does its tasks in turn, and answers them.

use super::{Vnode, Vnodes};
use crate::config::DeleteMode;
use crate::object::{Key, Object};
use crate::protocol::trace::{Strand, Why};
use crate::protocol::{Cx, Message, Progress, RequestId, Response, Task, Timer, handoff};
use crate::ring::{NodeId, Partition};
use crate::time::Micros;

/// A task, with what is needed to answer it later.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Letter {
    pub from: NodeId,
    pub id: RequestId,
    pub task: Task,
    arrived: Micros,
    pub strand: Strand,
}

impl Letter {
    #[inline]
    pub fn new(from: NodeId, id: RequestId, task: Task, cx: &Cx) -> Letter {
        let (arrived, strand) = (cx.clock(), cx.strand);
        Letter {
            from,
            id,
            task,
            arrived,
            strand,
        }
    }
}

impl Vnodes<'_> {
    /// Gives the vnode of `partition` a task, which it takes up when it has done those before.
    #[inline]
    pub fn post(&mut self, partition: Partition, letter: Letter, cx: &mut Cx) {
        let vnode = self.start(partition, cx);
        vnode.activity.last_active = cx.now;
        match vnode.activity.mailbox.is_empty() {
            _ if matches!(letter.task, Task::Receive(_)) => self.perform(partition, letter, cx),
            true => _ = self.take_up(partition, letter, cx),
            false => vnode.activity.mailbox.push_back(letter),
        }
    }

    /// Does a task and returns true, or begins one that takes time.
    #[inline]
    fn take_up(&mut self, partition: Partition, letter: Letter, cx: &mut Cx) -> bool {
        let (work, cause) = (letter.task.work(), letter.strand.cause);
        let Some(time) = cx.hardware.time_for(partition, work, cause) else {
            self.perform(partition, letter, cx);
            return true;
        };
        cx.strand = letter.strand;
        if let Task::Put { .. } = letter.task {
            let begun = written(letter.id, partition, Progress::Begun, None);
            cx.send(letter.from, begun);
        }
        cx.after(time, Timer::Worked(partition));
        (self.start(partition, cx).activity.mailbox).push_front(letter);
        false
    }

    /// The time for the first task of a mailbox has passed. Goes on to the next that takes any.
    pub fn on_worked(&mut self, partition: Partition, cx: &mut Cx) {
        let next = |vnodes: &mut Vnodes| vnodes.get(partition)?.activity.mailbox.pop_front();
        if let Some(letter) = next(self) {
            self.perform(partition, letter, cx);
            while next(self).is_some_and(|letter| self.take_up(partition, letter, cx)) {}
        }
    }

    #[inline]
    fn perform(&mut self, partition: Partition, letter: Letter, cx: &mut Cx) {
        let Letter { from, id, .. } = letter;
        cx.strand = letter.strand;
        let mut vnode = self.start(partition, cx);
        let answer = match letter.task {
            Task::Get(key) => {
                let object = vnode.data.get(&key).cloned();
                Message::Held {
                    id,
                    partition,
                    object,
                }
            }
            Task::Coordinate(write) => {
                let result = vnode
                    .coordinate(&write, letter.arrived, cx)
                    .map_err(Box::new);
                Message::Coordinated {
                    id,
                    partition,
                    result,
                }
            }
            Task::Put {
                object,
                return_body,
                sync,
            } => {
                let progress = match vnode.absorb(&object, Why::Replicated, cx) {
                    true => Progress::Stored,
                    false => Progress::Failed,
                };
                if sync {
                    vnode.data.sync();
                }
                let body = return_body.then(|| vnode.data.get(object.key()).cloned());
                written(id, partition, progress, body.flatten())
            }
            Task::Receive(batch) => {
                let stored = (batch.1.iter()).all(|it| vnode.absorb(it, Why::Received, cx));
                batch.0.message(partition, handoff::Body::Stored(stored))
            }
            Task::Ping => Message::Outcome(id, Response::Pong(partition).into()),
            Task::Repair(object) => {
                vnode.absorb(&object, Why::Repaired, cx);
                return;
            }
            Task::Reap(key) => {
                self.running.reaps += usize::from(vnode.start_reap(&key, cx));
                return;
            }
            Task::Scan(order) => return vnode.start_fold(id, order, cx),
        };
        cx.send(from, answer);
    }

    /// The time has come to remove a tombstone, if it is unchanged.
    pub fn on_reap(&mut self, partition: Partition, tombstone: &Object, cx: &mut Cx) {
        self.running.reaps -= 1;
        if let Some(mut vnode) = self.get(partition) {
            vnode.reap(tombstone, cx);
        }
    }
}

impl Vnode<'_> {
    /// Has a tombstone removed, as `delete_mode` says. Returns whether that set a timer.
    fn start_reap(&mut self, key: &Key, cx: &mut Cx) -> bool {
        let tombstone = self.data.get(key).filter(|it| it.is_tombstone()).cloned();
        match (tombstone, cx.config.delete_mode) {
            (Some(tombstone), DeleteMode::Immediate) => self.reap(&tombstone, cx),
            (Some(tombstone), DeleteMode::After(delay)) => {
                cx.after(delay, Timer::Reap(self.data.partition, tombstone));
                return true;
            }
            (None, _) | (_, DeleteMode::Keep) => {}
        }
        false
    }
}

#[inline]
fn written(
    id: RequestId,
    partition: Partition,
    progress: Progress,
    object: Option<Object>,
) -> Message {
    Message::Written {
        id,
        partition,
        progress,
        object,
    }
}
