//! A vnode's one mailbox: it does its tasks in turn, each in the time that the host gives it.

use super::{Data, Vnode, Vnodes};
use crate::object::{Key, Object};
use crate::protocol::trace::Strand;
use crate::protocol::{Cx, Message, Progress, Reply, RequestId, Task, Timer, Work, WorkClass};
use crate::ring::{NodeId, Partition};
use crate::time::Micros;

/// A task, with what is needed to answer it later.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Letter {
    pub from: NodeId,
    pub id: RequestId,
    pub task: Task,
    pub(super) arrived: Micros,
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
        let waiting = vnode.activity.mailbox.len();
        if waiting > 0 {
            // Behind writes that keep coming, a transfer would never have sent them all.
            let is_urgent = matches!(letter.task, Task::Ship(_));
            let place = if is_urgent { 1 } else { waiting };
            vnode.activity.mailbox.insert(place, letter);
        } else if vnode.take_up(letter, cx) && !vnode.activity.mailbox.is_empty() {
            vnode.work_on(cx);
        }
    }

    /// [`Vnodes::post`], for a task that is part of no request. Its answer, if any, goes to `node`.
    pub fn tell(&mut self, partition: Partition, node: NodeId, task: Task, cx: &mut Cx) {
        let letter = Letter::new(node, RequestId::none(), task, cx);
        self.post(partition, letter, cx);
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
        let (class, cause) = (WorkClass::Read, cx.cause());
        let work = Work { class, size: 1 };
        // A read of an expired key changes the memory backend.
        let has_husks = |data: &Data| !data.ages.husks.is_empty();
        let is_free = self.running.has_no_task(partition)
            && !self.stored.get(partition).is_some_and(has_husks)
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
            self.tell(partition, cx.id, Task::Remove(tombstone), cx);
        }
    }
}

impl Vnode<'_> {
    /// Does a task and returns true, or begins one that takes time.
    #[inline]
    fn take_up(&mut self, letter: Letter, cx: &mut Cx) -> bool {
        let partition = self.data.partition;
        let time = (cx.hardware).time_for(partition, letter.task.work(), letter.strand.cause);
        cx.strand = letter.strand;
        if matches!(letter.task, Task::Put { announce, .. } if announce || time.is_some()) {
            let begun = Reply::Written(Progress::Begun, None);
            cx.send(letter.from, Message::Reply(letter.id, partition, begun));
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
}
