//! Hashing, ownership, preflists and membership.

mod claim;
mod coverage;
mod hash;
mod locations;
mod membership;
mod nodes;
mod ownership;
#[cfg(test)]
mod tests;

pub use coverage::{Cover, KeyFilter};
pub use hash::Hash;
pub use locations::Locations;
pub use membership::{Change, Membership, Refusal, Status, Transfer, Version};
pub use nodes::{MAX_NODES, NodeId, NodeSet, Nodes};
pub use ownership::{Partition, Preflist, Replica, Ring};
