//! Secondary index queries and listings: requests that read one replica of every key.
//!
//! The node that is asked makes a coverage plan and orders a fold from each vnode in it. Folds
//! send batches, each acknowledged, and the coordinator passes them on or merges them in order.
//! A [search](crate::search) goes the same way, with one answer from each vnode.

mod continuation;
mod coordinator;
mod fold;
mod index;
mod merge;
mod message;
mod postings;
mod query;
mod results;

use std::time::Duration;

use bytes::Bytes;

pub use continuation::Continuation;
pub(crate) use coordinator::{Coordinator, Sink};
pub(crate) use fold::Scans;
pub(crate) use message::Work;
pub use message::{Message, Order, Reply};
pub(crate) use postings::Postings;
use query::Selection;
pub use query::{BUCKET_INDEX, Hit, IndexQuery, KEY_INDEX, QueryError, Terms};

use crate::Bucket;
use crate::node::RequestId;

/// An index query or a listing.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What to read.
    pub over: Over,
    /// When the coordinator gives up. Listings default to Riak's 8 minutes for keys and 5 for
    /// buckets. Riak waits for an index query for ever, and here that is an hour.
    pub timeout: Option<Duration>,
    /// Whether keys are sent as they come, in [`Response::Chunk`](crate::Response::Chunk)s.
    pub stream: bool,
    /// Makes the scan stand still once it has returned this many keys: see [`End::Held`].
    pub hold_after: Option<usize>,
}

/// What a scan reads.
#[derive(Clone, Debug)]
pub enum Over {
    /// A secondary index.
    Index(IndexQuery),
    /// A bucket's keys, with its unreaped tombstones, in no order.
    Keys(Bucket),
    /// The buckets of a type, or the untyped ones, that hold any key.
    Buckets(Option<Bytes>),
}

impl Scan {
    /// A scan with one response and the default timeout.
    pub fn new(over: Over) -> Scan {
        Scan {
            over,
            timeout: None,
            stream: false,
            hold_after: None,
        }
    }
}

/// The last response to an index query or a key listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// The results that no chunk has carried.
    pub hits: Vec<Hit>,
    /// What follows them.
    pub end: End,
}

/// Why a [`Page`] ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// There is nothing more.
    Done,
    /// It has `max_results`. This is the continuation for the next page, which may be empty.
    More(String),
    /// It reached [`Scan::hold_after`]. The scan, its cursors and its timeout stand still until
    /// the same node gets a [`Request::Resume`](crate::Request::Resume) with this id.
    Held(RequestId),
}
