//! Secondary indexes and listings as values: what a client asks for, and what a vnode keeps.

mod continuation;
mod postings;
mod query;
mod table;

use std::time::Duration;

use bytes::Bytes;

pub use continuation::Continuation;
pub(crate) use postings::Postings;
pub(crate) use query::Selection;
pub use query::{BUCKET_INDEX, Hit, IndexQuery, KEY_INDEX, Terms};
pub(crate) use table::{Batch, Cursor, Indexes};

use crate::object::Bucket;

/// An index query or a listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// What to read.
    pub over: Over,
    /// When the coordinator gives up. Listings default to Riak's 8 minutes for keys and 5 for
    /// buckets. Riak waits for an index query for ever, and here that is an hour.
    pub timeout: Option<Duration>,
    /// Whether keys are sent as they come, in [`Response::Chunk`](crate::Response::Chunk)s.
    pub stream: bool,
    /// Makes the scan stand still once it has returned this many keys: see [`End::Held`](crate::scan::End::Held).
    pub hold_after: Option<usize>,
}

/// What a scan reads.
#[derive(Clone, Debug, PartialEq)]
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
