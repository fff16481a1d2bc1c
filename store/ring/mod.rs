//! Hashing, ownership, preflists and membership.

mod claim;
mod hash;
mod nodes;
mod ownership;
#[cfg(test)]
mod tests;

pub use hash::Hash;
pub use nodes::{MAX_NODES, NodeId, NodeSet, Nodes};
pub use ownership::{Partition, Preflist, Replica, Ring};
