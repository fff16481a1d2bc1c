//! Hashing, ownership, preflists and membership.

mod claim;
mod coverage;
mod hash;
mod nodes;
mod ownership;
#[cfg(test)]
mod tests;

pub use coverage::{Cover, KeyFilter};
pub use hash::Hash;
pub use nodes::{MAX_NODES, NodeId, NodeSet, Nodes};
pub use ownership::{Partition, Preflist, Replica, Ring};
