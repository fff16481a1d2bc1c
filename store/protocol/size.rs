//! How many bytes things take on a wire or a disk. Nothing is serialised, so these are estimates.

use super::{Change, Message, Reply, Request, Response, Task, Write, ensemble, entropy, job, scan};
use crate::object::Object;

/// What every message has beside its contents: its framing, its ids and a key.
const ENVELOPE: usize = 100;
/// One key or result in a list.
const ENTRY: usize = 40;

fn of_all<'a>(objects: impl IntoIterator<Item = &'a Object>) -> usize {
    objects.into_iter().map(Object::size).sum()
}

impl Write {
    #[inline]
    fn bytes(&self) -> usize {
        match &self.change {
            Change::Put(content) => content.size(),
            Change::Restore(object) => object.size(),
            Change::Delete | Change::Update(_) => ENTRY,
        }
    }
}

impl Request {
    /// Its size on a wire.
    #[inline]
    pub fn bytes(&self) -> usize {
        match self {
            Request::Write(write) => ENVELOPE + write.bytes(),
            _ => ENVELOPE,
        }
    }
}

impl Response {
    /// Its size on a wire.
    #[inline]
    pub fn bytes(&self) -> usize {
        let contents = match self {
            Response::Found(object) => object.size(),
            Response::Chunk(hits) => hits.len() * ENTRY,
            Response::Page(page) => page.hits.len() * ENTRY,
            Response::Outputs(part) => part.data.len() * ENTRY,
            Response::Answer(it) => it.outputs.iter().map(|it| it.data.len() * ENTRY).sum(),
            Response::Walked(steps) => of_all(steps.iter().flatten()),
            _ => 0,
        };
        ENVELOPE + contents
    }
}

impl Task {
    /// The size of what it stores.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Task::Coordinate(write) => write.bytes(),
            Task::Put { object, .. } | Task::Repair { object, .. } => object.size(),
            Task::Peer(it) => of_all(it.cargo()),
            Task::Receive(batch) => of_all(batch.1.front()),
            _ => 0,
        }
    }
}

impl Message {
    /// Its size on a wire.
    #[inline]
    pub fn bytes(&self) -> usize {
        let contents = match self {
            Message::Vnode { task, .. } => task.bytes(),
            Message::Reply(.., Reply::Held(held) | Reply::Written(_, held)) => of_all(held),
            Message::Poll(..) | Message::Polled(..) | Message::Accepted(_) => 0,
            Message::Forward(it) => it.write.bytes(),
            Message::Outcome(_, response) => return response.bytes(),
            rare => rare.rare_bytes(),
        };
        ENVELOPE + contents
    }

    #[inline(never)]
    fn rare_bytes(&self) -> usize {
        match self {
            Message::Relayed(it) => it.task.bytes(),
            Message::Job(it) if let job::Body::Fetched(_, objects) = &it.body => {
                of_all(objects.iter().flatten())
            }
            Message::Peer(it) => match &it.body {
                ensemble::Body::Yes(ensemble::Answer::Held(held)) => of_all(held),
                ensemble::Body::Ask(ask) if let ensemble::Wish::Write(write) = &ask.wish => {
                    write.bytes()
                }
                _ => of_all(it.cargo()),
            },
            Message::Heartbeats(all) => all.len() * ENTRY,
            _ => of_all(self.cargo()) + self.entries() * ENTRY,
        }
    }

    /// How many keys or results of a scan, a job or an exchange its receiver has to go through.
    pub fn entries(&self) -> usize {
        match self {
            Message::Scan(it) => match &it.body {
                scan::Body::Part(scan::Part::Batch(batch)) => batch.hits.len(),
                _ => 0,
            },
            Message::Job(it) => match &it.body {
                job::Body::Work(.., job::Batch::Keys(keys)) => keys.len(),
                job::Body::Work(.., job::Batch::Values(values))
                | job::Body::Results(.., job::Kept::Values(values)) => values.len(),
                job::Body::Results(.., job::Kept::Objects(objects)) => objects.len(),
                _ => 0,
            },
            Message::Exchange(it) => match &it.body {
                entropy::Body::Leaves(leaves) => leaves.len(),
                entropy::Body::Rehash(keys) => keys.len(),
                entropy::Body::Root(_) => 0,
            },
            _ => 0,
        }
    }
}
