//! A deterministic simulation testbed for a Riak-style store.
//!
//! [`run::run`] runs a [`Scenario`] with a seed, and gives its verdicts, metrics and history.
//! With `--cfg madsim`, `Cluster` runs the store beside your own async code.
//!
//! What is public is what the manual shows, with the types that those calls take and give.

#![warn(unnameable_types)]
// The full build finds dead code. The others leave out some of its callers.
#![cfg_attr(
    not(all(feature = "cli", feature = "serve", madsim)),
    allow(dead_code, unused_imports)
)]

pub mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(madsim)]
mod cluster;
#[cfg(feature = "cli")]
mod compare;
pub mod explain;
pub mod explore;
pub mod history;
mod registry;
#[cfg(feature = "cli")]
mod report;
pub mod run;
pub mod scenario;
pub mod script;
#[cfg(feature = "serve")]
mod serve;
mod sweep;
pub mod trace;
#[cfg(feature = "cli")]
mod verify;
mod words;
mod world;

pub use check::Verdict;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
#[cfg(madsim)]
pub use cluster::{Client, Cluster, Context, Fetched};
pub use registry::Check;
pub use scenario::Scenario;

/// The store's requests, responses and values, as clients and the [`trace`] have them.
pub mod store {
    pub use ringsim_store::ring::{NodeId, Partition, Replica};
    pub use ringsim_store::{
        Bucket, Bug, Cause, Change, Clock, Content, Error, EventId, Key, Link, Message,
        MessageKind, Metadata, Object, OpId, Request, Response, Sibling, Term, Write, mapreduce,
        object, props, protocol, scan, search, time,
    };
}
