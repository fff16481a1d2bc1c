//! A vnode's one mailbox: it does its tasks in turn, and answers them.

use super::{Vnode, Vnodes};
use crate::config::DeleteMode;
use crate::object::{Key, Object};
use crate::props::Props;
use crate::protocol::trace::{Note, Strand, Why};
use crate::protocol::{
    Cx, Message, Progress, RequestId, Response, Task, Timer, Work, WorkClass, handoff, job,
};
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
        if self.stored.get(partition).is_none() {
            self.open(partition, cx);
        }
        let Some(mut vnode) = self.get(partition) else {
            return;
        };
        vnode.activity.last_active = cx.now;
        if !vnode.activity.mailbox.is_empty() {
            vnode.activity.mailbox.push_back(letter);
        } else if vnode.take_up(letter, cx) && !vnode.activity.mailbox.is_empty() {
            vnode.work_on(cx);
        }
    }

    /// Starts a vnode for a task. An owner's has been running all along, with nothing to do.
    #[cold]
    fn open(&mut self, partition: Partition, cx: &mut Cx) {
        let mut vnode = self.start(partition, cx);
        if cx.ring().owner(partition) != cx.id {
            vnode.take_up(Letter::new(cx.id, RequestId::none(), Task::Open, cx), cx);
        }
    }

    /// What a vnode holds of `key`, unless a task to read it would have to wait.
    pub fn read_at_once(
        &self,
        partition: Partition,
        key: &Key,
        cx: &mut Cx,
    ) -> Option<Option<&Object>> {
        let (work, cause) = (
            Work {
                class: WorkClass::Read,
                size: 1,
            },
            cx.cause(),
        );
        let is_free = self.running.has_no_task(partition)
            && cx.hardware.time_for(partition, work, cause).is_none();
        is_free.then(|| self.stored.object(partition, key))
    }

    /// The time for the first task of a mailbox has passed. Goes on to the next that takes any.
    pub fn on_worked(&mut self, partition: Partition, cx: &mut Cx) {
        if let Some(mut vnode) = self.get(partition)
            && let Some(letter) = vnode.activity.mailbox.pop_front()
        {
            vnode.perform(letter, cx);
            vnode.work_on(cx);
        }
    }

    /// The time has come to remove a tombstone, if it is unchanged.
    pub fn on_reap(&mut self, partition: Partition, tombstone: Object, cx: &mut Cx) {
        self.running.reaps -= 1;
        if self.stored.get(partition).is_some() {
            let letter = Letter::new(cx.id, RequestId::none(), Task::Remove(tombstone), cx);
            self.post(partition, letter, cx);
        }
    }
}

impl Vnode<'_> {
    /// Does a task and returns true, or begins one that takes time.
    #[inline]
    fn take_up(&mut self, letter: Letter, cx: &mut Cx) -> bool {
        let partition = self.data.partition;
        let (mut work, cause) = (letter.task.work(), letter.strand.cause);
        if let Task::Receive(batch) = &letter.task
            && let Some(next) = batch.1.front()
            && (self.data.get(next.key())).is_some_and(|held| held.clock().descends(next.clock()))
        {
            // So a transfer that starts again gets further each time.
            work.class = WorkClass::Read;
        }
        let time = cx.hardware.time_for(partition, work, cause);
        cx.strand = letter.strand;
        if matches!(letter.task, Task::Put { announce, .. } if announce || time.is_some()) {
            let begun = written(letter.id, partition, Progress::Begun, None);
            cx.send(letter.from, begun);
        }
        let Some(time) = time else {
            self.perform(letter, cx);
            return true;
        };
        cx.after(time, Timer::Worked(partition));
        self.activity.mailbox.push_front(letter);
        false
    }

    fn work_on(&mut self, cx: &mut Cx) {
        while (self.activity.mailbox.pop_front()).is_some_and(|it| self.take_up(it, cx)) {}
    }

    #[inline]
    fn perform(&mut self, letter: Letter, cx: &mut Cx) {
        let partition = self.data.partition;
        let Letter { from, id, .. } = letter;
        cx.strand = letter.strand;
        let answer = match letter.task {
            Task::Get(key) => {
                let object = self.data.get(&key).cloned();
                Message::Held {
                    id,
                    partition,
                    object,
                }
            }
            Task::Coordinate(write) => {
                let result = self
                    .coordinate(&write, letter.arrived, cx)
                    .inspect_err(|it| _ = cx.note(|| Note::Refused(partition, it.clone())))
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
                ..
            } => {
                let progress = match self.absorb(&object, Why::Replicated, None, cx) {
                    true => Progress::Stored,
                    false => Progress::Failed,
                };
                if sync {
                    self.data.sync();
                }
                let body = return_body.then(|| self.data.get(object.key()).cloned());
                written(id, partition, progress, body.flatten())
            }
            Task::Fetch(fetch) => {
                let objects = fetch.2.iter().map(|key| self.data.get(key).cloned());
                return (fetch.0).send(from, job::Body::Fetched(fetch.1, objects.collect()), cx);
            }
            Task::Ship(batch) => {
                let objects = batch.1.iter().filter_map(|key| self.data.get(key).cloned());
                (batch.0).message(partition, handoff::Body::Objects(objects.collect()))
            }
            Task::Receive(mut batch) => {
                let next = batch.1.pop_front();
                let stored = next.is_none_or(|it| self.absorb(&it, Why::Received, None, cx));
                if stored && !batch.1.is_empty() {
                    let task = Task::Receive(batch);
                    return self.activity.mailbox.push_back(Letter { task, ..letter });
                }
                batch.0.message(partition, handoff::Body::Stored(stored))
            }
            Task::Ping => Message::Outcome(id, Response::Pong(partition).into()),
            Task::Repair {
                object,
                allow_mult,
                last_write_wins,
            } => {
                let own = cx.catalog.props_of(object.key().bucket());
                let readers = ((own.allow_mult, own.last_write_wins)
                    != (allow_mult, last_write_wins))
                    .then(|| Props {
                        allow_mult,
                        last_write_wins,
                        ..own.clone()
                    });
                self.absorb(&object, Why::Repaired, readers.as_ref(), cx);
                return;
            }
            Task::Reap(key) => return self.start_reap(&key, cx),
            Task::Open => return,
            Task::Remove(tombstone) => return self.reap(&tombstone, cx),
            Task::Scan(order) => return self.start_fold(id, order, cx),
        };
        cx.send(from, answer);
    }

    /// Has a tombstone removed, as `delete_mode` says.
    fn start_reap(&mut self, key: &Key, cx: &mut Cx) {
        let tombstone = self.data.get(key).filter(|it| it.is_tombstone()).cloned();
        match (tombstone, cx.config.delete_mode) {
            (Some(tombstone), DeleteMode::Immediate) => self.reap(&tombstone, cx),
            (Some(tombstone), DeleteMode::After(delay)) => {
                cx.after(delay, Timer::Reap(self.data.partition, tombstone));
                *self.reaps += 1;
            }
            (None, _) | (_, DeleteMode::Keep) => {}
        }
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
