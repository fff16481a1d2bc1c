//! What clients ask, whichever way they reach a node.

use std::sync::Arc;

use super::RequestId;
use crate::index::Scan;
use crate::job::{Job, Walk};
use crate::object::{Clock, Content, Key, Object, datatype};
use crate::props::Params;
use crate::solr::SearchQuery;
use crate::time::{MILLISECOND, Nanos, SECOND, nanos};

pub(crate) const DEFAULT_TIMEOUT: Nanos = 60 * SECOND;
/// How much longer than a request's own timeout the node that received it waits.
pub const GRACE: Nanos = 100 * MILLISECOND;

/// Pairs a request with its responses. The host chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// A client's request.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Reads a key.
    Get {
        /// The key.
        key: Key,
        /// What overrides the bucket's properties.
        params: Params,
    },
    /// Puts, deletes or updates a key.
    Write(Arc<Write>),
    /// Asks the first primary of a key which partition it is.
    Ping(Key),
    /// Queries a secondary index, or lists keys or buckets.
    Scan(Arc<Scan>),
    /// Lets a scan or job that stands still go on. The rest of its responses answer this request.
    Resume {
        /// The id in its [`End::Held`](crate::scan::End::Held), or in
        /// [`Answer::held`](super::Answer::held).
        scan: RequestId,
        /// Makes it stand still again after this many more keys or outputs.
        hold_after: Option<usize>,
    },
    /// Queries a search index.
    Search(Arc<SearchQuery>),
    /// Runs a MapReduce job.
    MapReduce(Arc<Submission>),
    /// Follows links from an object. A missing one gives [`NotFound`](super::Response::NotFound).
    Walk(Arc<Walk>),
}

/// A request that changes one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The key.
    pub key: Key,
    /// What becomes of it.
    pub change: Change,
    /// The clock of the version that the client means to replace.
    pub context: Option<Clock>,
    /// What overrides the bucket's properties.
    pub params: Params,
}

/// What a [`Write`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Stores a value.
    Put(Arc<Content>),
    /// Stores a tombstone.
    Delete,
    /// Applies an operation to a counter, set or map.
    Update(Box<(datatype::Op, Option<datatype::Context>)>),
    /// Stores a saved object again, with its own clock and siblings.
    Restore(Object),
}

/// A job, and how its results are to be delivered.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    /// The job.
    pub job: Job,
    /// Whether outputs are sent as they come, in [`Response::Outputs`](crate::Response::Outputs).
    pub stream: bool,
    /// Makes the job stand still once this many outputs have come: see [`Answer::held`](super::Answer::held).
    pub hold_after: Option<usize>,
}

impl From<Job> for Submission {
    /// A job with one response.
    fn from(job: Job) -> Submission {
        Submission {
            job,
            stream: false,
            hold_after: None,
        }
    }
}

impl Request {
    /// A get.
    pub fn get(key: Key, params: Params) -> Request {
        Request::Get { key, params }
    }

    /// A put, delete or update.
    #[inline]
    pub fn write(key: Key, change: Change, context: Option<Clock>, params: Params) -> Request {
        Request::Write(Arc::new(Write {
            key,
            change,
            context,
            params,
        }))
    }

    /// How long its node may take over it. For a request on more than one key this is a rough
    /// figure, by which a client can tell that the node has hung.
    #[inline]
    pub fn timeout(&self) -> Nanos {
        let timeout = match self {
            Request::Get { params, .. } => params.timeout,
            Request::Write(write) => write.params.timeout,
            Request::Scan(scan) => scan.timeout.filter(|timeout| !timeout.is_zero()),
            Request::MapReduce(submission) => Some(submission.job.timeout),
            _ => None,
        };
        timeout.map_or(DEFAULT_TIMEOUT, nanos)
    }

    /// The one key that the request is about, if there is one.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Request::Get { key, .. } | Request::Ping(key) => Some(key),
            Request::Write(write) => Some(&write.key),
            Request::Scan(_)
            | Request::Resume { .. }
            | Request::Search(_)
            | Request::MapReduce(_)
            | Request::Walk(_) => None,
        }
    }
}

impl Change {
    /// The value that a put or delete stores. Other changes have none of their own.
    #[inline]
    pub(crate) fn content(&self) -> Arc<Content> {
        match self {
            Change::Put(content) => content.clone(),
            Change::Delete => Arc::new(Content::tombstone()),
            Change::Update(_) | Change::Restore(_) => Arc::default(),
        }
    }
}
