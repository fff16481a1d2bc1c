//! What nodes send each other, and what they ask to be reminded of.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Error, MessageKind, RequestId, Response, WorkClass, Write};
use super::{ensemble, entropy, handoff, job, scan};
use crate::catalog::Rumour;
use crate::object::{Key, Object};
use crate::ring::{Membership, NodeId, Partition};

/// A message between nodes, or within one. Every event carries one, so it is kept small: box
/// what is rare.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// Work for a vnode.
    Vnode {
        /// The request to answer.
        id: RequestId,
        /// The vnode's partition.
        partition: Partition,
        /// The work.
        task: Task,
    },
    /// The answer to a request's read or write, from the vnode of a partition.
    Reply(RequestId, Partition, Reply),
    /// Asks a vnode's proxy whether that is free to coordinate a write.
    Poll(RequestId, Partition),
    /// The answer to [`Message::Poll`]: how long the vnode's mailbox is thought to be.
    Polled(RequestId, u32),
    /// Hands a write to a node of its preflist.
    Forward(Forwarded),
    /// A forwarded write has passed validation, and been taken up.
    Accepted(RequestId),
    /// The answer to a forwarded write, or to a ping.
    Outcome(RequestId, Box<Response>),
    /// Part of a running scan or search.
    Scan(Box<scan::Message>),
    /// Part of a MapReduce job or a link walk.
    Job(Box<job::Message>),
    /// The sender is up.
    Announce,
    /// The sender's view of the cluster.
    Gossip(Box<Membership>),
    /// The sender's view of the buckets' properties.
    Rumour(Box<Rumour>),
    /// Work for a vnode, from the node that has just handed it off.
    Relayed(Box<Relayed>),
    /// Part of an anti-entropy exchange.
    Exchange(Box<entropy::Message>),
    /// Part of a vnode's transfer.
    Handoff(Box<handoff::Message>),
    /// From one peer of an ensemble to another.
    Peer(Box<ensemble::Message>),
    /// The commits and probes of all of one node's peers for another's, or their answers.
    Heartbeats(Vec<ensemble::Message>),
    /// The leaders that the sender has heard of.
    Leaders(Arc<ensemble::Directory>),
}

const _: () = assert!(size_of::<Message>() <= 32);

/// Work for a vnode.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Reads a key.
    Get(Key),
    /// Gives a write its clock and stores it.
    Coordinate(Arc<Write>),
    /// Stores what a coordinator made.
    Put {
        /// The object.
        object: Object,
        /// Whether to answer with what is then held.
        return_body: bool,
        /// Whether to say that it has begun even if it takes no time.
        announce: bool,
        /// Whether to flush it to disk.
        sync: bool,
    },
    /// Stores what a read found, without an answer.
    Repair {
        /// The object.
        object: Object,
        /// The reader's `allow_mult`, which beats the vnode's own.
        allow_mult: bool,
        /// The reader's `last_write_wins`, likewise.
        last_write_wins: bool,
    },
    /// Has a tombstone removed, as `delete_mode` allows.
    Reap(Key),
    /// Removes a tombstone now, unless its key has changed.
    Remove(Object),
    /// Opens its backend. A new fallback does this before anything else.
    Open,
    /// Answers with the partition.
    Ping,
    /// Begins its part of a scan or search.
    Scan(Arc<scan::Order>),
    /// Reads keys for a job.
    Fetch(Box<(job::JobId, job::Token, Vec<Key>)>),
    /// Reads or stores for the leader of an ensemble.
    Peer(Box<ensemble::Message>),
    /// Sends the next batch of its transfer. It waits only for the task in hand.
    Ship(handoff::BatchId),
    /// Merges in the first object of a batch that another vnode hands off, and queues the rest.
    Receive(Box<(handoff::BatchId, VecDeque<Object>)>),
}

impl Task {
    /// What sort of work it is.
    #[inline]
    pub fn class(&self) -> WorkClass {
        match self {
            Task::Get(_) | Task::Reap(_) | Task::Fetch(_) => WorkClass::Read,
            Task::Ping | Task::Scan(_) => WorkClass::Read,
            Task::Peer(it) if it.cargo().is_empty() => WorkClass::Read,
            Task::Receive(batch) if batch.1.is_empty() => WorkClass::Read,
            Task::Open => WorkClass::Open,
            Task::Ship(_) => WorkClass::Ship,
            Task::Coordinate(_)
            | Task::Put { .. }
            | Task::Repair { .. }
            | Task::Remove(_)
            | Task::Peer(_)
            | Task::Receive(_) => WorkClass::Write,
        }
    }

    /// The one key that it is about.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Task::Get(key) | Task::Reap(key) => Some(key),
            Task::Coordinate(write) => Some(&write.key),
            Task::Put { object, .. } | Task::Repair { object, .. } | Task::Remove(object) => {
                Some(object.key())
            }
            _ => None,
        }
    }

    /// The kind of message that brings it.
    #[inline]
    pub fn kind(&self) -> MessageKind {
        match self {
            Task::Get(_) | Task::Open | Task::Ping => MessageKind::Get,
            Task::Coordinate(_) => MessageKind::Coordinate,
            Task::Put { .. } => MessageKind::Put,
            Task::Repair { .. } => MessageKind::Repair,
            Task::Reap(_) | Task::Remove(_) => MessageKind::Reap,
            Task::Scan(_) => MessageKind::Scan,
            Task::Peer(it) => it.kind(),
            Task::Fetch(_) => MessageKind::Mapreduce,
            Task::Ship(_) | Task::Receive(_) => MessageKind::Handoff,
        }
    }
}

/// What a vnode answers a coordinator.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// To [`Task::Get`]: what it holds.
    Held(Option<Object>),
    /// To [`Task::Get`]: its proxy refused.
    Overloaded,
    /// To [`Task::Coordinate`]: the object that it stored.
    Coordinated(Object),
    /// To [`Task::Coordinate`]: why it stored nothing.
    Refused(Box<Error>),
    /// To [`Task::Put`]: how far the write has come, and what it now holds if that was asked for.
    Written(Progress, Option<Object>),
}

/// How far a replica's write has come. `Stored` and `Failed` imply `Begun`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Progress {
    /// Taken up: it counts towards `w`.
    Begun,
    /// Stored: it counts towards `dw`.
    Stored,
    /// The disk refused it, or it would have left too many siblings.
    Failed,
    /// Its proxy refused it, so it never began.
    Overloaded,
}

/// A write on its way to a node of its preflist.
#[derive(Clone, Debug, PartialEq)]
pub struct Forwarded {
    /// The node that first forwarded it, which waits for its outcome.
    pub origin: NodeId,
    /// That node's request.
    pub id: RequestId,
    /// How often the write has been handed on.
    pub hops: u8,
    /// The write.
    pub write: Arc<Write>,
}

/// A vnode's task, passed on by the partition's last owner.
#[derive(Clone, Debug, PartialEq)]
pub struct Relayed {
    /// The coordinator, which the new owner answers.
    pub origin: NodeId,
    /// The coordinator's request.
    pub id: RequestId,
    /// The partition.
    pub partition: Partition,
    /// The work.
    pub task: Task,
}

impl Message {
    /// The vnode that a read, write or handoff message is for or from.
    pub fn partition(&self) -> Option<Partition> {
        match self {
            Message::Vnode { partition, .. } | Message::Reply(_, partition, _) => Some(*partition),
            Message::Handoff(message) => Some(message.partition),
            Message::Peer(it) => Some(if it.is_answer() { it.from } else { it.to }.partition),
            _ => None,
        }
    }

    /// The versions that it brings to be stored.
    pub fn cargo(&self) -> &[Object] {
        match self {
            Message::Vnode {
                task: Task::Put { object, .. } | Task::Repair { object, .. },
                ..
            } => std::slice::from_ref(object),
            Message::Handoff(it) if let handoff::Body::Objects(objects) = &it.body => objects,
            Message::Peer(it) => it.cargo(),
            _ => &[],
        }
    }

    /// The message's kind, and a number that tells it from the other messages of that kind which
    /// one operation sends over one link. The host keys its draws with both.
    #[inline(always)]
    pub fn identity(&self) -> (MessageKind, u32) {
        use MessageKind as Kind;
        match self {
            Message::Vnode {
                partition, task, ..
            } => (task.kind(), (*partition).into()),
            Message::Reply(_, partition, Reply::Held(_) | Reply::Overloaded) => {
                (Kind::GetReply, (*partition).into())
            }
            Message::Reply(.., Reply::Coordinated(_) | Reply::Refused(_)) => {
                (Kind::Coordinate, u32::MAX)
            }
            Message::Reply(_, partition, Reply::Written(progress, _)) => {
                let begun = u32::from(*progress == Progress::Begun);
                (Kind::PutReply, begun << 16 | u32::from(*partition))
            }
            Message::Poll(..) => (Kind::Poll, 0),
            Message::Polled(..) => (Kind::Poll, 1),
            Message::Forward(forwarded) => (Kind::Forward, forwarded.hops.into()),
            Message::Accepted(_) => (Kind::ForwardAck, 0),
            Message::Outcome(..) => (Kind::ForwardReply, 0),
            Message::Gossip(cluster) => (Kind::Gossip, cluster.salt()),
            Message::Rumour(rumour) => (Kind::Gossip, rumour.salt()),
            Message::Relayed(relayed) => {
                (relayed.task.kind(), 1 << 16 | u32::from(relayed.partition))
            }
            Message::Exchange(message) => (Kind::AntiEntropy, message.salt()),
            Message::Job(message) => (Kind::Mapreduce, message.salt()),
            Message::Scan(message) => (Kind::Scan, message.salt()),
            Message::Peer(message) => (message.kind(), message.salt()),
            Message::Heartbeats(_) => (Kind::Heartbeat, 0),
            Message::Leaders(_) => (Kind::Heartbeat, 1),
            Message::Announce => (Kind::Announce, 0),
            Message::Handoff(message) => (Kind::Handoff, message.salt()),
        }
    }
}

/// What a node asks to be reminded of. Timers die with the node's process.
#[derive(Clone, Debug, PartialEq)]
pub enum Timer {
    /// A request's deadline may have passed.
    Deadline,
    /// Time to look for vnodes to hand off.
    Tick,
    /// Time to tell the others that this node is up.
    Announce,
    /// Time for the next anti-entropy exchange.
    Exchange,
    /// Anti-entropy has read a key, and may read the next.
    Mended,
    /// Time for the ensembles' next tick.
    Pulse,
    /// A deadline of the peer with this place among the node's may have passed.
    Peer(usize),
    /// Time for the read that follows a delete.
    ReapRead(Key),
    /// Time to remove a tombstone, if it is unchanged.
    Reap(Partition, Object),
    /// A vnode has finished the task at the head of its mailbox.
    Worked(Partition),
    /// A copy in a vnode's backend may have expired.
    Expire(Partition),
    /// A vnode has read its next part of a scan.
    Scan(Box<scan::Reply>),
}

impl Timer {
    /// Whether a running node sets it again and again, even with nothing to do.
    pub fn is_periodic(&self) -> bool {
        matches!(
            self,
            Timer::Tick | Timer::Announce | Timer::Exchange | Timer::Pulse
        )
    }

    /// Whether it stands for work of the machine's, which takes as long whatever its clock says.
    #[inline]
    pub fn is_work(&self) -> bool {
        matches!(self, Timer::Worked(_) | Timer::Scan(_))
    }
}
