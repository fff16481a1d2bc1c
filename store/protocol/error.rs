//! Why a request fails, under Riak's names.

use crate::job::JobError;
use crate::object::{QueryError, datatype};

/// A threshold that replies must reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// Replies to a read.
    R,
    /// Replies to a read from primaries.
    Pr,
    /// Stored copies of a write to a write-once bucket.
    W,
    /// Writes that are on disk.
    Dw,
    /// Writes that are on primaries' disks.
    Pw,
    /// Distinct nodes with the write on disk.
    NodeConfirms,
}

/// A request's failure. It displays as the Erlang term that Riak reports.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Too few replies came in time.
    #[error("timeout")]
    Timeout,
    /// The node had no place for the request, or a vnode's proxy refused it.
    #[error("overload")]
    Overload,
    /// The proxy of one of a scan's vnodes refused it.
    #[error("mailbox_overload")]
    MailboxOverload,
    /// The node is not running.
    #[error("connection_refused")]
    ConnectionRefused,
    /// The node went down before it answered.
    #[error("connection_closed")]
    ConnectionClosed,
    /// The preflist is empty.
    #[error("all_nodes_down")]
    AllNodesDown,
    /// The bucket's type does not exist.
    #[error("no_type")]
    NoType,
    /// A quorum, or the request's `n_val`, is above the bucket's `n_val`.
    #[error("{{n_val_violation,{0}}}")]
    NValViolation(u16),
    /// A threshold is out of reach.
    #[error("{{{},{need},{got}}}", self.name())]
    Unsatisfied {
        /// Which one.
        threshold: Threshold,
        /// Its value.
        need: u16,
        /// How many replicas counted towards it.
        got: u16,
    },
    /// The preflist is shorter than a quorum.
    #[error("{{insufficient_vnodes,{got},need,{need}}}")]
    InsufficientVnodes {
        /// The quorum.
        need: u16,
        /// The preflist's length.
        got: u16,
    },
    /// A read heard from fewer nodes than `node_confirms`.
    #[error("{{insufficient_nodes,{got},need,{need}}}")]
    InsufficientNodes {
        /// The value of `node_confirms`.
        need: u16,
        /// How many nodes answered.
        got: u16,
    },
    /// The write would leave this many siblings.
    #[error("{{too_many_siblings,{0}}}")]
    TooManySiblings(usize),
    /// The write would leave an object of this many bytes.
    #[error("{{too_large,{0}}}")]
    TooLarge(usize),
    /// The coordinating vnode's disk refused the write.
    #[error("disk_failed")]
    DiskFailed,
    /// `if_none_match` found a value.
    #[error("match_found")]
    MatchFound,
    /// `if_not_modified` found another clock.
    #[error("modified")]
    Modified,
    /// `if_not_modified` found no value.
    #[error("notfound")]
    NotFound,
    /// A write to a consistent bucket did not have the context of its key's present version.
    #[error("failed")]
    Conflict,
    /// The leader of a consistent key was still exchanging trees, or could not refresh it for a get.
    #[error("failed")]
    LeaderFailed,
    /// The leader of a consistent key could not refresh it for a write.
    #[error("unavailable")]
    Unavailable,
    /// The bucket does not hold the data type that an update is for, or lacks `allow_mult`.
    #[error("wrong_datatype")]
    WrongDatatype,
    /// Some keys have no primary that looks up and takes part in coverage.
    #[error("insufficient_vnodes_available")]
    InsufficientVnodesAvailable,
    /// The backend has no secondary indexes.
    #[error("{{indexes_not_supported,riak_kv_bitcask_backend}}")]
    IndexesNotSupported,
    /// An index query is malformed.
    #[error("{0}")]
    Query(Box<QueryError>),
    /// No search index has this name.
    #[error("No index <<{0:?}>> found.")]
    NoSearchIndex(Box<str>),
    /// Solr would not run a search, for this reason.
    #[error("{0}")]
    InvalidSearch(Box<str>),
    /// A search's cached plan names a node that has gone down.
    #[error("Query unsuccessful check the logs.")]
    SearchFailed,
    /// A MapReduce job or a link walk was refused, or failed.
    #[error("{0}")]
    Job(Box<JobError>),
    /// A pre-commit hook stopped the write.
    #[error("{0}")]
    Precommit(Box<Rejection>),
    /// A data type refused an operation.
    #[error("{0}")]
    Datatype(Box<datatype::Error>),
}

impl Error {
    /// The name that a step's `outcome` gives this error.
    pub fn name(&self) -> &'static str {
        match self {
            Error::Timeout => "timeout",
            Error::Overload => "overload",
            Error::MailboxOverload => "mailbox_overload",
            Error::ConnectionRefused => "connection_refused",
            Error::ConnectionClosed => "connection_closed",
            Error::AllNodesDown => "all_nodes_down",
            Error::NoType => "no_type",
            Error::NValViolation(_) => "n_val_violation",
            Error::Unsatisfied { threshold, .. } => match threshold {
                Threshold::R => "r_val_unsatisfied",
                Threshold::Pr => "pr_val_unsatisfied",
                Threshold::W => "w_val_unsatisfied",
                Threshold::Dw => "dw_val_unsatisfied",
                Threshold::Pw => "pw_val_unsatisfied",
                Threshold::NodeConfirms => "node_confirms_val_unsatisfied",
            },
            Error::InsufficientVnodes { .. } => "insufficient_vnodes",
            Error::InsufficientNodes { .. } => "insufficient_nodes",
            Error::TooManySiblings(_) => "too_many_siblings",
            Error::TooLarge(_) => "too_large",
            Error::DiskFailed => "disk_failed",
            Error::MatchFound => "match_found",
            Error::Modified => "modified",
            Error::NotFound => "notfound",
            Error::Conflict | Error::LeaderFailed => "failed",
            Error::Unavailable => "unavailable",
            Error::WrongDatatype => "wrong_datatype",
            Error::InsufficientVnodesAvailable => "insufficient_vnodes_available",
            Error::IndexesNotSupported => "indexes_not_supported",
            Error::Query(error) => error.name(),
            Error::NoSearchIndex(_) => "no_index",
            Error::InvalidSearch(_) => "invalid_query",
            Error::SearchFailed => "search_failed",
            Error::Job(error) => error.name(),
            Error::Precommit(_) => "precommit_fail",
            Error::Datatype(error) => error.name(),
        }
    }

    /// Whether it is the answer to a compare-and-set whose condition did not hold.
    pub fn is_conflict(&self) -> bool {
        use Error::{Conflict, MatchFound, Modified, NotFound};
        matches!(self, Conflict | MatchFound | Modified | NotFound)
    }

    /// The numbers in a quorum error: how many were needed, and how many there were.
    pub fn shortfall(&self) -> Option<(u16, u16)> {
        match *self {
            Error::Unsatisfied { need, got, .. }
            | Error::InsufficientVnodes { need, got }
            | Error::InsufficientNodes { need, got } => Some((need, got)),
            _ => None,
        }
    }
}

/// Why a pre-commit hook stopped a write. It displays as the Erlang term that Riak reports.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// The hook returned `"fail"`.
    #[error("precommit_fail")]
    Fail,
    /// The hook gave this reason.
    #[error("{{precommit_fail,<<{0:?}>>}}")]
    Reason(String),
    /// The hook threw, crashed or does not exist.
    #[error("{{precommit_fail,{{hook_crashed,{0:?}}}}}")]
    Crashed(String),
    /// The hook returned something that cannot be stored.
    #[error("{{precommit_fail,{{invalid_return,{0:?}}}}}")]
    InvalidReturn(String),
}
