//! Riak Search: each replica indexes its own writes, and a query reads one replica of each key.

mod coordinator;
mod document;
mod extract;
mod indexes;
mod kind;
mod parse;
mod query;
mod request;
mod schema;
mod shard;
#[cfg(test)]
mod tests;

pub(crate) use coordinator::Plans;
pub use indexes::{IndexError, SearchIndex, SearchIndexes};
pub use request::{Found, FoundDoc, SearchQuery};
pub(crate) use request::{Matches, Search};
pub use schema::{DEFAULT_SCHEMA, Schema};
pub(crate) use shard::Shards;
