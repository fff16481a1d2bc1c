//! A deterministic simulation testbed for a Riak-style store.

pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod explore;
pub mod history;
pub mod run;
pub mod scenario;
pub mod script;
pub mod world;
