//! A Riak-style store as pure state machines.

pub mod mapreduce;
pub mod object;
pub mod props;
pub mod ring;

/// A hash map that iterates in insertion order, the same on every machine.
pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
/// A hash set that iterates in insertion order, the same on every machine.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
