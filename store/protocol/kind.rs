//! The names by which scenarios pick out messages.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// The ring and the buckets' properties, on their way round.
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
    /// Ensembles' commits and probes, and the gossip about their leaders.
    Heartbeat,
    /// Ensembles' elections and exchanges of trees.
    Election,
}

impl MessageKind {
    /// Whether nodes send this kind of message even when nothing is going on.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::Announce | Self::Gossip | Self::AntiEntropy | Self::Heartbeat
        )
    }
}

impl fmt::Display for MessageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
