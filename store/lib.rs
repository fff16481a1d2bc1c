//! A Riak-style store as pure state machines.
//!
//! A [`Node`] takes one input at a time (a [`Request`], a [`Message`] or a timer), with the time
//! and a key for random draws in an [`Io`], and emits [`Effect`]s. It does no I/O and has no
//! clock, thread or hidden randomness, so every anomaly comes from messages. The crate `ringsim`
//! connects nodes with a simulated network.
//!
//! Each group of modules below uses only those before it.

// Values, with no messages.
mod catalog;
mod config;
mod id;
mod index;
mod job;
pub mod object;
mod pattern;
pub mod props;
mod random;
pub mod ring;
mod solr;
pub mod time;

// All that goes into a node, comes out of one, or passes between two.
pub mod protocol;

// One replica.
mod vnode;

// The subsystems. Each owns its state, and is lent the rest.
mod coordinator;
mod ensemble;
mod entropy;
mod gossip;
mod handoff;
pub mod mapreduce;
pub mod scan;
pub mod search;

// Puts them together, and dispatches.
pub mod node;

pub use catalog::{Alteration, Catalog, Rumour};
pub use config::{Backend, Bug, Config, Coordinator, DeleteMode};
pub use id::{EventId, OpId};
pub use node::Node;
pub use object::{Bucket, Clock, Content, Key, Link, Metadata, Object, Sibling, Term};
pub use protocol::{
    Change, Effect, Error, Io, Message, MessageKind, Request, Response, Ticket, Write,
};
pub use random::Cause;

/// A hash map that iterates in insertion order, the same on every machine.
pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
/// A hash set that iterates in insertion order, the same on every machine.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
