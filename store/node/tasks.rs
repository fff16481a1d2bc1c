//! Runs the tasks that coordinators send to this node's vnodes, and answers them.

use super::{Effect, Io, Message, Node, Progress, Relayed, RequestId, Response, Task, Timer, Why};
use crate::DeleteMode;
use crate::object::{Key, Object};
use crate::ring::{NodeId, Partition};
use crate::vnode::Letter;

impl Node {
    #[inline]
    pub(crate) fn on_task(
        &mut self,
        from: NodeId,
        id: RequestId,
        partition: Partition,
        task: Task,
        io: &mut Io,
    ) {
        match self.successor(partition) {
            None => self.take_task(from, id, partition, task, io),
            Some(to) => io.send(
                to,
                Message::Relayed(Box::new(Relayed {
                    origin: from,
                    id,
                    partition,
                    task,
                })),
            ),
        }
    }

    pub(super) fn on_relayed(&mut self, relayed: Relayed, io: &mut Io) {
        self.take_task(
            relayed.origin,
            relayed.id,
            relayed.partition,
            relayed.task,
            io,
        );
    }

    #[inline]
    fn take_task(
        &mut self,
        from: NodeId,
        id: RequestId,
        partition: Partition,
        task: Task,
        io: &mut Io,
    ) {
        let vnode = self.vnodes.start(partition, io);
        vnode.last_active = io.now;
        if vnode.mailbox.is_empty() {
            // Reads need no disk time of their own; they only queue behind writes.
            if let Task::Get(key) = &task {
                return io.send(from, held(id, partition, vnode.get(key)));
            }
        }
        let letter = Letter {
            from,
            id,
            task,
            arrived: io.clock(),
            cause: io.cause,
        };
        if !vnode.disk.slow && vnode.mailbox.is_empty() {
            return self.perform(partition, letter, io);
        }
        vnode.mailbox.push_back(letter);
        if vnode.mailbox.len() == 1 {
            self.work_through_mailbox(partition, io);
        }
    }

    /// A slow disk has finished the write at the head of a vnode's mailbox.
    pub(super) fn on_disk(&mut self, partition: Partition, io: &mut Io) {
        let vnode = self.vnodes.get_mut(partition);
        if let Some(letter) = vnode.and_then(|vnode| vnode.mailbox.pop_front()) {
            self.perform(partition, letter, io);
            self.work_through_mailbox(partition, io);
        }
    }

    /// Performs waiting tasks, up to the next one that has to wait for the disk.
    fn work_through_mailbox(&mut self, partition: Partition, io: &mut Io) {
        while let Some(vnode) = self.vnodes.get_mut(partition) {
            let slow = vnode.disk.slow;
            let quick = |letter: &mut Letter| !(slow && letter.task.writes());
            if let Some(letter) = vnode.mailbox.pop_front_if(quick) {
                self.perform(partition, letter, io);
                continue;
            }
            if let Some(letter) = vnode.mailbox.front() {
                io.cause = letter.cause;
                if let Task::Put { .. } = letter.task {
                    let begun = written(letter.id, partition, Progress::Begun, None);
                    io.send(letter.from, begun);
                }
                io.emit(Effect::AwaitDisk(partition));
            }
            return;
        }
    }

    #[inline]
    fn perform(&mut self, partition: Partition, letter: Letter, io: &mut Io) {
        let Letter { from, id, .. } = letter;
        io.cause = letter.cause;
        let vnode = self.vnodes.start(partition, io);
        match letter.task {
            Task::Get(key) => io.send(from, held(id, partition, vnode.get(&key))),
            Task::Coordinate(write) => {
                let result = vnode.coordinate(&write, letter.arrived, io);
                let message = Message::Coordinated {
                    id,
                    partition,
                    result: result.map_err(Box::new),
                };
                io.send(from, message);
            }
            Task::Put {
                object,
                return_body,
                sync,
            } => {
                let progress = match self.absorb(partition, &object, Why::Replicated, io) {
                    true => Progress::Stored,
                    false => Progress::Failed,
                };
                if sync {
                    self.vnodes.start(partition, io).sync();
                }
                let body = return_body.then(|| self.stored(partition, object.key()).cloned());
                io.send(from, written(id, partition, progress, body.flatten()));
            }
            Task::Repair(object) => _ = self.absorb(partition, &object, Why::Repaired, io),
            Task::Reap(key) => self.start_reap(partition, &key, io),
            Task::Scan(order) => self.start_fold(id, partition, order, io),
            Task::Ping => io.send(from, Message::Outcome(id, Response::Pong(partition).into())),
        }
    }

    /// Merges another vnode's version into one of ours. Returns whether the disk took it.
    #[inline]
    pub(crate) fn absorb(
        &mut self,
        partition: Partition,
        object: &Object,
        why: Why,
        io: &mut Io,
    ) -> bool {
        let vnode = self.vnodes.start(partition, io);
        if vnode.disk.failing {
            return false;
        }
        if vnode.absorb(object, why, io) {
            // The vnode took a new epoch, so its clock is now ahead of the other replicas'.
            let cause = io.cause;
            self.repair(object.key().clone(), io);
            io.cause = cause;
        }
        true
    }

    fn start_reap(&mut self, partition: Partition, key: &Key, io: &mut Io) {
        let stored = self.stored(partition, key);
        let Some(tombstone) = stored.filter(|object| object.is_tombstone()).cloned() else {
            return;
        };
        match io.config.delete_mode {
            DeleteMode::Keep => {}
            DeleteMode::Immediate => self.vnodes.start(partition, io).reap(&tombstone, io),
            DeleteMode::After(delay) => {
                self.reaps += 1;
                io.after(delay, Timer::Reap(partition, tombstone));
            }
        }
    }

    pub(super) fn on_reap(&mut self, partition: Partition, tombstone: &Object, io: &mut Io) {
        self.reaps -= 1;
        if let Some(vnode) = self.vnodes.get_mut(partition) {
            vnode.reap(tombstone, io);
        }
    }
}

#[inline]
fn held(id: RequestId, partition: Partition, object: Option<&Object>) -> Message {
    Message::Held {
        id,
        partition,
        object: object.cloned(),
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
