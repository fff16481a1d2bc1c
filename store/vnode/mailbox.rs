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
        if self.stored.get(partition).is_none() && cx.ring().owner(partition) != cx.id {
            self.take_up(partition, Letter::new(cx.id, letter.id, Task::Open, cx), cx);
        }
        let vnode = self.start(partition, cx);
        vnode.activity.last_active = cx.now;
        if !vnode.activity.mailbox.is_empty() {
            return vnode.activity.mailbox.push_back(letter);
        }
        let has_sequel = matches!(letter.task, Task::Receive(_));
        if self.take_up(partition, letter, cx) && has_sequel {
            self.work_on(partition, cx);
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

    /// Does a task and returns true, or begins one that takes time.
    #[inline]
    fn take_up(&mut self, partition: Partition, letter: Letter, cx: &mut Cx) -> bool {
        let (mut work, cause) = (letter.task.work(), letter.strand.cause);
        if let Task::Receive(batch) = &letter.task
            && let Some(next) = batch.1.front()
            && (self.stored.object(partition, next.key()))
                .is_some_and(|held| held.clock().descends(next.clock()))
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
            self.perform(partition, letter, cx);
            return true;
        };
        cx.after(time, Timer::Worked(partition));
        (self.start(partition, cx).activity.mailbox).push_front(letter);
        false
    }

    /// The time for the first task of a mailbox has passed. Goes on to the next that takes any.
    pub fn on_worked(&mut self, partition: Partition, cx: &mut Cx) {
        if let Some(letter) = self.next_letter(partition) {
            self.perform(partition, letter, cx);
            self.work_on(partition, cx);
        }
    }

    fn work_on(&mut self, partition: Partition, cx: &mut Cx) {
        while (self.next_letter(partition)).is_some_and(|it| self.take_up(partition, it, cx)) {}
    }

    fn next_letter(&mut self, partition: Partition) -> Option<Letter> {
        self.get(partition)?.activity.mailbox.pop_front()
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
                let progress = match vnode.absorb(&object, Why::Replicated, None, cx) {
                    true => Progress::Stored,
                    false => Progress::Failed,
                };
                if sync {
                    vnode.data.sync();
                }
                let body = return_body.then(|| vnode.data.get(object.key()).cloned());
                written(id, partition, progress, body.flatten())
            }
            Task::Fetch(fetch) => {
                let objects = fetch.2.iter().map(|key| vnode.data.get(key).cloned());
                return (fetch.0).send(from, job::Body::Fetched(fetch.1, objects.collect()), cx);
            }
            Task::Ship(batch) => {
                let objects = batch
                    .1
                    .iter()
                    .filter_map(|key| vnode.data.get(key).cloned());
                (batch.0).message(partition, handoff::Body::Objects(objects.collect()))
            }
            Task::Receive(mut batch) => {
                let next = batch.1.pop_front();
                let stored = next.is_none_or(|it| vnode.absorb(&it, Why::Received, None, cx));
                if stored && !batch.1.is_empty() {
                    let task = Task::Receive(batch);
                    return vnode.activity.mailbox.push_back(Letter { task, ..letter });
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
                vnode.absorb(&object, Why::Repaired, readers.as_ref(), cx);
                return;
            }
            Task::Reap(key) => {
                self.running.reaps += usize::from(vnode.start_reap(&key, cx));
                return;
            }
            Task::Open => return,
            Task::Remove(tombstone) => return vnode.reap(&tombstone, cx),
            Task::Scan(order) => return vnode.start_fold(id, order, cx),
        };
        cx.send(from, answer);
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
