//! A deterministic simulation testbed for a Riak-style store.

pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compare;
pub mod explore;
pub mod history;
pub mod report;
pub mod run;
pub mod scenario;
pub mod script;
#[cfg(feature = "serve")]
pub mod serve;
pub mod world;
