//! A deterministic simulation testbed for a Riak-style store.
//!
//! [`run::run`] runs a [`Scenario`] with a seed, and gives its verdicts, metrics and history.
//! With `--cfg madsim`, `Cluster` runs the store beside your own async code.
//!
//! Data flows one way: [`scenario`], [`world`], [`history`], [`check`], and then the reports.

pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(madsim)]
pub mod cluster;
pub mod compare;
pub mod explain;
pub mod explore;
pub mod history;
mod registry;
pub mod report;
pub mod run;
pub mod scenario;
pub mod script;
#[cfg(feature = "serve")]
pub mod serve;
mod sweep;
pub mod trace;
mod words;
pub mod world;

pub use check::Verdict;
#[cfg(madsim)]
pub use cluster::{Client, Cluster, Context, Fetched};
pub use registry::Check;
pub use ringsim_store as store;
pub use scenario::Scenario;
