//! Riak Search as values: schemas, documents, queries, and one vnode's share of an index.

mod document;
mod extract;
mod indexes;
mod kind;
mod parse;
mod phrase;
mod query;
mod regexp;
mod request;
mod schema;
mod shard;
#[cfg(test)]
mod tests;

pub use indexes::{IndexError, SearchIndex, SearchIndexes};
pub use request::{Found, FoundDoc, SearchQuery};
pub(crate) use request::{Matches, Search};
pub use schema::{DEFAULT_SCHEMA, Schema};
pub(crate) use shard::Shards;
