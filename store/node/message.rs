//! What nodes send each other, and what they ask to be reminded of.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Relayed, RequestId, Response, Write, entropy, handoff};
use crate::object::{Key, Object};
use crate::ring::{Membership, NodeSet, Partition};
use crate::scan;

/// A message between nodes, or within one. Every event carries one, so it is kept small: box
/// what is rare.
#[derive(Clone, Debug)]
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
    /// A vnode's answer to [`Task::Get`].
    Held {
        /// The request.
        id: RequestId,
        /// The vnode's partition.
        partition: Partition,
        /// What it holds.
        object: Option<Object>,
    },
    /// The coordinating vnode's answer to [`Task::Coordinate`].
    Coordinated {
        /// The request.
        id: RequestId,
        /// The vnode's partition.
        partition: Partition,
        /// The object that it stored.
        result: Result<Object, Box<Error>>,
    },
    /// A vnode's answer to [`Task::Put`].
    Written {
        /// The request.
        id: RequestId,
        /// The vnode's partition.
        partition: Partition,
        /// How far the write has come.
        progress: Progress,
        /// What the vnode now holds, if that was asked for.
        object: Option<Object>,
    },
    /// Asks whether a node is free to coordinate a write.
    Poll(RequestId),
    /// The answer to [`Message::Poll`].
    Polled(RequestId),
    /// Hands a write to a node of its preflist.
    Forward {
        /// The forwarder's request.
        id: RequestId,
        /// How often the write has been handed on.
        hops: u8,
        /// The write.
        write: Arc<Write>,
        /// Nodes that were handed it and did not acknowledge.
        avoid: Option<Box<NodeSet>>,
    },
    /// A forwarded write has been taken up.
    Accepted(RequestId),
    /// The answer to a forwarded write, or to a ping.
    Outcome(RequestId, Box<Response>),
    /// Part of a running scan or search.
    Scan(Box<scan::Message>),
    /// Part of a MapReduce job or a link walk.
    Job(Box<crate::mapreduce::Message>),
    /// The sender is up.
    Announce,
    /// The sender's view of the cluster.
    Gossip(Box<Membership>),
    /// Work for a vnode, from the node that has just handed it off.
    Relayed(Box<Relayed>),
    /// Part of an anti-entropy exchange.
    Exchange(Box<entropy::Message>),
    /// Part of a vnode's transfer.
    Handoff(Box<handoff::Message>),
}

const _: () = assert!(size_of::<Message>() <= 32);

/// Work for a vnode.
#[derive(Clone, Debug)]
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
        /// Whether to flush it to disk.
        sync: bool,
    },
    /// Stores what a read found, without an answer.
    Repair(Object),
    /// Removes a tombstone, as `delete_mode` allows.
    Reap(Key),
    /// Answers with the partition.
    Ping,
    /// Begins its part of a scan or search.
    Scan(Arc<scan::Order>),
}

impl Task {
    /// Whether it puts something on the vnode's disk.
    #[inline]
    pub fn writes(&self) -> bool {
        matches!(
            self,
            Task::Coordinate(_) | Task::Put { .. } | Task::Repair(_)
        )
    }
}

/// How far a replica's write has come. The later stages imply the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Taken up: it counts towards `w`.
    Begun,
    /// Stored: it counts towards `dw`.
    Stored,
    /// The disk refused it.
    Failed,
}

/// The kinds of message that scenarios can hold, drop or delay.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum MessageKind {
    /// A client's request to a node.
    Request,
    /// A node's response to a client.
    Response,
    /// A read, from its coordinator to a replica.
    #[serde(alias = "read")]
    Get,
    /// A replica's answer to a read.
    #[serde(alias = "read_reply")]
    GetReply,
    /// A write, to the vnode that stores it first, and that vnode's answer.
    Coordinate,
    /// A write, from its coordinator to another replica.
    #[serde(alias = "write", alias = "replicate")]
    Put,
    /// A replica's acknowledgement of a write.
    #[serde(alias = "ack", alias = "put_ack", alias = "write_ack")]
    PutReply,
    /// The poll that picks a write's coordinator, and its answers.
    Poll,
    /// A write, from the node that received it to a node of its preflist.
    Forward,
    /// The word that a forwarded write has been taken up.
    ForwardAck,
    /// The outcome of a forwarded write.
    ForwardReply,
    /// Read repair.
    #[serde(alias = "read_repair")]
    Repair,
    /// A request to remove a tombstone.
    Reap,
    /// A node's word that it is up.
    Announce,
    /// Hinted and ownership handoff.
    Handoff,
    /// The ring, on its way round.
    Gossip,
    /// Hash tree exchanges.
    #[serde(alias = "aae")]
    AntiEntropy,
    /// Index queries, listings and searches.
    #[serde(alias = "index", alias = "coverage")]
    Scan,
    /// MapReduce jobs.
    #[serde(alias = "mapred")]
    Mapreduce,
}

impl fmt::Display for MessageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Task {
    #[inline]
    fn kind(&self) -> MessageKind {
        match self {
            Task::Get(_) | Task::Ping => MessageKind::Get,
            Task::Coordinate(_) => MessageKind::Coordinate,
            Task::Put { .. } => MessageKind::Put,
            Task::Repair(_) => MessageKind::Repair,
            Task::Reap(_) => MessageKind::Reap,
            Task::Scan(_) => MessageKind::Scan,
        }
    }
}

impl Message {
    /// The vnode that a read, write or handoff message is for or from.
    pub fn partition(&self) -> Option<Partition> {
        match self {
            Message::Vnode { partition, .. }
            | Message::Held { partition, .. }
            | Message::Coordinated { partition, .. }
            | Message::Written { partition, .. } => Some(*partition),
            Message::Handoff(message) => Some(message.partition),
            _ => None,
        }
    }

    /// The message's kind, and a number that tells it from the other messages of that kind which
    /// one operation sends over one link. The host keys its draws with both.
    #[inline]
    pub fn identity(&self) -> (MessageKind, u32) {
        use MessageKind as Kind;
        match *self {
            Message::Vnode {
                partition,
                ref task,
                ..
            } => (task.kind(), partition.into()),
            Message::Held { partition, .. } => (Kind::GetReply, partition.into()),
            Message::Coordinated { .. } => (Kind::Coordinate, u32::MAX),
            Message::Written { partition, .. } => (Kind::PutReply, partition.into()),
            Message::Poll(_) => (Kind::Poll, 0),
            Message::Polled(_) => (Kind::Poll, 1),
            Message::Forward { hops, .. } => (Kind::Forward, hops.into()),
            Message::Accepted(_) => (Kind::ForwardAck, 0),
            Message::Outcome(..) => (Kind::ForwardReply, 0),
            Message::Gossip(ref cluster) => (Kind::Gossip, cluster.salt()),
            Message::Relayed(ref relayed) => {
                (relayed.task.kind(), 1 << 16 | u32::from(relayed.partition))
            }
            Message::Exchange(ref message) => (Kind::AntiEntropy, message.salt()),
            Message::Job(ref message) => (Kind::Mapreduce, message.salt()),
            Message::Scan(ref message) => (Kind::Scan, message.salt()),
            Message::Announce => (Kind::Announce, 0),
            Message::Handoff(ref message) => (Kind::Handoff, message.salt()),
        }
    }
}

/// What a node asks to be reminded of. Timers die with the node's process.
#[derive(Clone, Debug)]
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
    /// Time for the read that follows a delete.
    ReapRead(Key),
    /// Time to remove a tombstone, if it is unchanged.
    Reap(Partition, Object),
    /// A slow disk has finished a vnode's write.
    Disk(Partition),
    /// A vnode has read its next part of a scan.
    Scan(Box<scan::Reply>),
}

impl Timer {
    /// Whether a running node sets it again and again, even with nothing to do.
    pub fn is_periodic(&self) -> bool {
        matches!(self, Timer::Tick | Timer::Announce | Timer::Exchange)
    }
}
