//! What clients ask and are answered, whichever way they reach a node.

use std::sync::Arc;

use super::{Error, RequestId};
use crate::coordinator::DEFAULT_TIMEOUT;
use crate::mapreduce::{Answer, PhaseOutput, Submission, Walk};
use crate::object::{Bucket, Clock, Content, Key, Object, datatype};
use crate::props::Params;
use crate::ring::Partition;
use crate::scan::{Hit, Page, Scan};
use crate::search::{Found, SearchQuery};
use crate::time::{Nanos, nanos};

/// Pairs a request with its responses. The host chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// A client's request.
#[derive(Clone, Debug)]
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
        /// The id in its [`End::Held`](crate::scan::End::Held), or in [`Answer::held`].
        scan: RequestId,
        /// Makes it stand still again after this many more keys or outputs.
        hold_after: Option<usize>,
    },
    /// Queries a search index.
    Search(Arc<SearchQuery>),
    /// Runs a MapReduce job.
    MapReduce(Arc<Submission>),
    /// Follows links from an object. A missing one gives [`Response::NotFound`].
    Walk(Arc<Walk>),
}

/// A request that changes one key.
#[derive(Clone, Debug)]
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
#[derive(Clone, Debug)]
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

/// A node's answer.
#[derive(Clone, Debug)]
pub enum Response {
    /// A write succeeded.
    Done,
    /// What a get found, or what a write with `return_body` left. Not every sibling is a tombstone.
    Found(Object),
    /// A get, or the read before a delete, found nothing, or only this tombstone.
    NotFound(Option<Object>),
    /// The partition that answered a ping.
    Pong(Partition),
    /// Some results of a streaming scan. More responses follow.
    Chunk(Box<[Hit]>),
    /// The end of an index query or key listing.
    Page(Box<Page>),
    /// The answer to a bucket listing, in no order.
    Buckets(Box<[Bucket]>),
    /// The answer to a search.
    Searched(Box<Found>),
    /// Some results of a streaming job. More responses follow.
    Outputs(Box<PhaseOutput>),
    /// The end of a job.
    Answer(Box<Answer>),
    /// The objects, and tombstones, that each kept step of a link walk reached.
    Walked(Box<[Vec<Object>]>),
    /// The request was turned down, and certainly changed nothing.
    Refused(Error),
    /// The request failed after it was dispatched. A write may have taken effect.
    Failed(Error),
}

impl Response {
    /// Why the request did not succeed.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Response::Refused(error) | Response::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// Whether this ends its request, and is not one part of a stream.
    #[inline]
    pub fn is_last(&self) -> bool {
        !matches!(self, Response::Chunk(_) | Response::Outputs(_))
    }

    /// The object or tombstone whose clock is the context for a later write.
    #[inline]
    pub fn object(&self) -> Option<&Object> {
        match self {
            Response::Found(object) | Response::NotFound(Some(object)) => Some(object),
            _ => None,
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
