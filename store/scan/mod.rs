//! Secondary index queries and listings: requests that read one replica of every key.
//!
//! The node that is asked makes a coverage plan and orders a fold from each vnode in it. Folds
//! send batches, each acknowledged, and the coordinator passes them on or merges them in order.
//! A [search](crate::search) goes the same way, with one answer from each vnode.

mod coordinator;
mod merge;
mod results;

pub(crate) use coordinator::{Scans, Sink, plan};

pub use crate::index::{BUCKET_INDEX, Continuation, Hit, IndexQuery, KEY_INDEX, Over, Scan, Terms};
pub use crate::object::QueryError;
pub use crate::protocol::{End, Page};
