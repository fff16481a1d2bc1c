//! A vnode's one mailbox: it does its tasks in turn, each in the time that the host gives it.

use super::{Data, Vnode, Vnodes};
use crate::object::{Key, Object};
use crate::protocol::trace::{Note, Strand};
use crate::protocol::{
    Cx, Effect, Error, Message, Progress, Reply, RequestId, Response, Task, Timer, Work, WorkClass,
    scan,
};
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
        if !vnode.activity.mailbox.is_empty() {
            return vnode.queue(letter, cx);
        }
        let is_proxied = is_proxied(&letter.task);
        match vnode.take_up(letter, cx) {
            true if !vnode.activity.mailbox.is_empty() => vnode.work_on(cx),
            false if is_proxied => cx.proxies.count(partition, true, 1),
            _ => {}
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
        // A read of an expired key changes the memory backend.
        let has_husks = |data: &Data| !data.ages.husks.is_empty();
        let is_free = self.running.has_no_task(partition)
            && !self.stored.get(partition).is_some_and(has_husks)
            && !cx.hardware.takes_time(partition, WorkClass::Read);
        is_free.then(|| self.stored.object(partition, key))
    }

    /// The time for the first task of a mailbox has passed. Goes on to the next that takes any.
    pub fn on_worked(&mut self, partition: Partition, cx: &mut Cx) {
        if let Some(mut vnode) = self.get(partition)
            && let Some(letter) = vnode.activity.mailbox.pop_front()
        {
            cx.proxies.advance(partition);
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

/// Whether a task comes by way of the vnode's proxy. Transfers and the vnode's own timers do not.
#[inline]
fn is_proxied(task: &Task) -> bool {
    use Task::{Open, Receive, Remove, Ship};
    !matches!(task, Open | Receive(_) | Remove(_) | Ship(_))
}

impl Vnode<'_> {
    /// Puts a task behind the one in hand, unless the proxy refuses it.
    fn queue(&mut self, letter: Letter, cx: &mut Cx) {
        let (partition, mailbox) = (self.data.partition, &mut self.activity.mailbox);
        match letter.task {
            // Behind writes that keep coming, a transfer would never have sent them all.
            Task::Ship(_) => mailbox.insert(1, letter),
            _ if !is_proxied(&letter.task) => mailbox.push_back(letter),
            _ => {
                let is_full = cx.proxies.load(partition) > cx.config.vnode_overload_threshold;
                let passed = !(is_full && refuse(partition, &letter, cx));
                mailbox.extend(passed.then_some(letter));
                cx.proxies.count(partition, passed, mailbox.len());
            }
        }
    }

    /// Does a task and returns true, or begins one that takes time.
    #[inline]
    fn take_up(&mut self, letter: Letter, cx: &mut Cx) -> bool {
        let (partition, class) = (self.data.partition, letter.task.class());
        let takes_time = cx.hardware.takes_time(partition, class);
        cx.strand = letter.strand;
        if matches!(letter.task, Task::Put { announce, .. } if announce || takes_time) {
            let begun = Reply::Written(Progress::Begun, None);
            cx.send(letter.from, Message::Reply(letter.id, partition, begun));
        }
        if !takes_time {
            self.perform(letter, cx);
            return true;
        }
        let (size, bytes) = match &letter.task {
            Task::Fetch(fetch) => (fetch.2.len(), 0),
            Task::Ship(_) => self.shipment(),
            task => (1, task.bytes()),
        };
        let work = Work::new(class, size, bytes);
        cx.emit(Effect::Work(partition, work, Timer::Worked(partition)));
        self.activity.mailbox.push_front(letter);
        false
    }

    fn work_on(&mut self, cx: &mut Cx) {
        let partition = self.data.partition;
        while let Some(letter) = self.activity.mailbox.pop_front() {
            if !self.take_up(letter, cx) {
                return;
            }
            cx.proxies.advance(partition);
        }
        cx.proxies.clear(partition);
    }
}

/// Answers for an overloaded vnode, and returns true. The reads of jobs and the work of ensembles
/// are never refused.
#[cold]
fn refuse(partition: Partition, letter: &Letter, cx: &mut Cx) -> bool {
    let id = letter.id;
    let reply = |reply| Some(Message::Reply(id, partition, reply));
    let answer = match letter.task {
        Task::Get(_) => reply(Reply::Overloaded),
        Task::Coordinate(_) => reply(Reply::Refused(Error::Overload.into())),
        Task::Put { .. } => reply(Reply::Written(Progress::Overloaded, None)),
        Task::Ping => Some(Message::Outcome(
            id,
            Response::Refused(Error::Overload).into(),
        )),
        Task::Scan(_) => Some(Message::from(scan::Message {
            id,
            partition,
            serial: 0,
            body: scan::Body::Part(scan::Part::Overloaded),
        })),
        Task::Repair { .. } | Task::Reap(_) => None,
        _ => return false,
    };
    cx.note(|| Note::Refused(partition, Error::Overload));
    answer.into_iter().for_each(|it| cx.send(letter.from, it));
    true
}
