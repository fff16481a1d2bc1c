//! A deterministic simulation testbed for a Riak-style store.

pub mod check;
pub mod history;
pub mod scenario;
pub mod script;
