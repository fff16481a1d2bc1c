//! Settings that every node of a cluster shares.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// A storage engine, as far as a client or an operator can tell them apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Sorted, with secondary indexes and snapshots.
    #[default]
    #[serde(alias = "eleveldb")]
    Leveldb,
    /// Unsorted, without secondary indexes.
    Bitcask,
    /// Sorted, with secondary indexes and live cursors. It loses everything when its node stops.
    Memory,
}

/// Who gives a write its clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Coordinator {
    /// One replica writes first, and its result goes to the others.
    #[default]
    Riak,
    /// The node that the client asked sends to all replicas at once.
    Dynamo,
}

/// What a vnode does when it is asked to reap a tombstone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteMode {
    /// Keeps it.
    Keep,
    /// Removes it at once.
    Immediate,
    /// Removes it after a delay, if it is unchanged.
    After(Nanos),
}

/// A bug that Riak had and fixed, or a way to break its consensus on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Bug {
    /// Before 1.3.1: `pr` and `pw` are compared with the preflist, and never with the replies.
    PrimaryQuorumsIgnoreReplies,
    /// Before 3.0.10: a read that repairs a tombstone does not also ask for it to be reaped.
    RepairPreventsReap,
    /// Before 2.1.0 (kv679): a vnode that has forgotten a key counts its writes from 1 again.
    NoKeyEpochs,
    /// Until 2017 (kv679): a vnode that is sent its own forgotten writes takes no new epoch.
    NoEpochOnRepair,
    /// Never in Riak: a new leader answers from its own copies, without reading a majority's.
    NoRefresh,
    /// Never in Riak: a peer that restarts has forgotten its epoch.
    ForgottenBallot,
    /// Never in Riak: a leader's lease lasts for a minute, long past the next election.
    LongLease,
}

impl Bug {
    /// Every bug.
    pub const ALL: [Bug; 7] = [
        Bug::PrimaryQuorumsIgnoreReplies,
        Bug::RepairPreventsReap,
        Bug::NoKeyEpochs,
        Bug::NoEpochOnRepair,
        Bug::NoRefresh,
        Bug::ForgottenBallot,
        Bug::LongLease,
    ];
}

impl fmt::Display for Bug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What `riak.conf` would hold.
#[derive(Clone, Debug)]
pub struct Config {
    /// The storage engine.
    pub backend: Backend,
    /// Who gives a write its clock.
    pub coordinator: Coordinator,
    /// When tombstones go.
    pub delete_mode: DeleteMode,
    /// Whether replicas compare hash trees in the background.
    pub anti_entropy: bool,
    /// Whether clients' reads mend the stale replicas that they find.
    pub read_repair: bool,
    /// A vnode refuses a put that would leave more siblings than this.
    pub max_siblings: usize,
    /// A vnode refuses a put that would leave more bytes than this.
    pub max_object_size: usize,
    /// How long a backend keeps a copy after it was last written there.
    pub expiry: Option<Nanos>,
    /// Whether a forwarded put that is not acknowledged is sent to another coordinator.
    pub retry_put_coordinator_failure: bool,
    /// Whether a put is forwarded to the first replica to answer a poll, or to a random one.
    pub mbox_check: bool,
    /// How long the operating system leaves a write in its cache.
    pub sync_every: Nanos,
    /// How many transfers a node has at once, those that it sends and receives together.
    pub transfer_limit: usize,
    /// A vnode's proxy refuses requests while it believes the mailbox to be longer than this.
    pub vnode_overload_threshold: u32,
    /// How many gets a node runs at once, and how many puts.
    pub max_concurrent_requests: usize,
    /// The fixed bugs that are switched back on.
    pub bugs: Vec<Bug>,
}

impl Config {
    /// Whether `bug` is switched on.
    #[inline]
    pub fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(&bug)
    }
}
