//! A Riak-style store as pure state machines.
//!
//! A [`Node`] takes one input at a time (a [`Request`], a [`Message`] or a timer), with the time
//! and a key for random draws in an [`Io`], and emits [`Effect`]s. It does no I/O and has no
//! clock, thread or hidden randomness, so every anomaly comes from messages. The crate `ringsim`
//! connects nodes with a simulated network.

mod catalog;
mod config;
mod coordinator;
pub mod mapreduce;
pub mod node;
pub mod object;
pub mod props;
mod random;
pub mod ring;
pub mod scan;
pub mod search;
pub mod time;
mod vnode;

pub use catalog::Catalog;
pub use config::{Backend, Bug, Config, Coordinator, DeleteMode};
pub use node::{
    Change, Effect, Error, Io, Message, MessageKind, Node, Request, Response, Ticket, Write,
};
pub use object::{Bucket, Clock, Content, Key, Link, Metadata, Object, Sibling, Term};
pub use random::Cause;
pub use vnode::Disk;

/// A hash map that iterates in insertion order, the same on every machine.
pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
/// A hash set that iterates in insertion order, the same on every machine.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
