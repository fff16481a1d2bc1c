//! What a vnode does for each task, and what it answers.

use super::{Letter, Unsent, Vnode};
use crate::config::DeleteMode;
use crate::object::{Key, Object};
use crate::props::Props;
use crate::protocol::trace::{Note, Why};
use crate::protocol::{Cx, Message, Progress, Reply, Response, Task, Timer, handoff, job};

impl Vnode<'_> {
    #[inline]
    pub(super) fn perform(&mut self, letter: Letter, cx: &mut Cx) {
        let partition = self.data.partition;
        let Letter { from, id, .. } = letter;
        cx.strand = letter.strand;
        if cx.config.expiry.is_some() {
            self.expire(cx);
        }
        let reply = |reply| Message::Reply(id, partition, reply);
        let answer = match letter.task {
            Task::Get(key) => reply(Reply::Held(self.look_up(&key))),
            Task::Coordinate(write) => match self.coordinate(&write, letter.arrived, cx) {
                Ok(object) => reply(Reply::Coordinated(object)),
                Err(error) => {
                    cx.note(|| Note::Refused(partition, error.clone()));
                    reply(Reply::Refused(error.into()))
                }
            },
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
                reply(Reply::Written(progress, body.flatten()))
            }
            Task::Fetch(fetch) => {
                let objects = fetch.2.iter().map(|key| self.look_up(key));
                return (fetch.0).send(from, job::Body::Fetched(fetch.1, objects.collect()), cx);
            }
            Task::Ship(batch) => {
                let (count, _) = self.shipment();
                let unsent = self.activity.unsent.as_deref_mut();
                let Some(Unsent { keys, .. }) = unsent.filter(|it| it.transfer == batch.transfer)
                else {
                    return;
                };
                let keys = keys.drain(keys.len() - count..);
                let objects = keys.filter_map(|key| self.data.get(&key).cloned());
                batch.message(handoff::Body::Objects(objects.collect()))
            }
            Task::Receive(mut batch) => {
                let (mut next, mut stored) = (batch.1.pop_front(), true);
                let why = if batch.0.is_repair() {
                    Why::Refilled
                } else {
                    Why::Received
                };
                while let Some(object) = next.filter(|_| stored) {
                    stored = self.absorb(&object, why, None, cx);
                    // What it has already costs no write, so a transfer that starts again gets further.
                    let has = |it: &mut Object| {
                        // The versions of a write-once key all have one clock.
                        (self.data.get(it.key())).is_some_and(|held| {
                            held.is(it)
                                || held.clock().descends(it.clock())
                                    && !cx.catalog.props_of(it.key().bucket()).write_once
                        })
                    };
                    next = batch.1.pop_front_if(has);
                }
                if stored && !batch.1.is_empty() {
                    let task = Task::Receive(batch);
                    return self.activity.mailbox.push_back(Letter { task, ..letter });
                }
                batch.0.message(handoff::Body::Stored(stored))
            }
            Task::Peer(question) => question.answered(self.serve(&question, cx)).into(),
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

    /// How many of the last unsent keys make the next batch of its transfer, and their bytes.
    pub(super) fn shipment(&self) -> (usize, usize) {
        let keys = self
            .activity
            .unsent
            .iter()
            .flat_map(|it| it.keys.iter().rev());
        let (mut count, mut bytes) = (0, 0);
        for key in keys.take(handoff::BATCH_OBJECTS) {
            (count, bytes) = (
                count + 1,
                bytes + self.data.get(key).map_or(0, Object::size),
            );
            if bytes >= handoff::BATCH_BYTES {
                break;
            }
        }
        (count, bytes)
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
