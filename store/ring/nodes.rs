//! The names of nodes, and sets of them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::random::Cause;

/// The highest node number.
pub const MAX_NODES: u16 = 256;

/// A node, numbered from 1 to [`MAX_NODES`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct NodeId(pub u16);

impl NodeId {
    /// The node's place in a list that starts with node 1.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0).wrapping_sub(1)
    }

    /// The node at `index` of a list that starts with node 1.
    #[inline]
    pub fn from_index(index: usize) -> NodeId {
        NodeId(index as u16 + 1)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of nodes, as a bitset. It iterates in ascending order.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct NodeSet([u64; MAX_NODES as usize / 64]);

impl NodeSet {
    /// The empty set.
    pub fn new() -> NodeSet {
        NodeSet::default()
    }

    /// Nodes 1 to `count`.
    pub fn first(count: u16) -> NodeSet {
        (1..=count).map(NodeId).collect()
    }

    /// Whether `node` is in the set.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        let index = node.index();
        self.0
            .get(index / 64)
            .is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// Adds `node`, and says whether it was absent.
    ///
    /// # Panics
    /// If its number is not from 1 to [`MAX_NODES`].
    #[inline]
    pub fn insert(&mut self, node: NodeId) -> bool {
        let absent = !self.contains(node);
        self.0[node.index() / 64] |= 1 << (node.index() % 64);
        absent
    }

    /// Removes `node`, and says whether it was present.
    #[inline]
    pub fn remove(&mut self, node: NodeId) -> bool {
        let present = self.contains(node);
        if present {
            self.0[node.index() / 64] ^= 1 << (node.index() % 64);
        }
        present
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether the set has no node.
    pub fn is_empty(&self) -> bool {
        *self == NodeSet::default()
    }

    /// The nodes in either set.
    pub fn union(&self, other: &NodeSet) -> NodeSet {
        NodeSet(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    /// The nodes in both sets.
    pub fn intersection(&self, other: &NodeSet) -> NodeSet {
        NodeSet(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }

    /// The nodes that are not in `other`.
    pub fn difference(&self, other: &NodeSet) -> NodeSet {
        NodeSet(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }

    /// Whether every node is also in `other`.
    pub fn is_subset(&self, other: &NodeSet) -> bool {
        self.difference(other).is_empty()
    }

    /// One of the nodes at random, unless the set is empty.
    pub fn pick(&self, cause: Cause) -> Option<NodeId> {
        self.iter().nth(cause.below(self.len() as u64) as usize)
    }

    /// The nodes, lowest first. The iterator holds a copy of the set.
    pub fn iter(&self) -> Nodes {
        Nodes(*self)
    }
}

/// The nodes of a [`NodeSet`], lowest first.
#[derive(Clone, Debug)]
pub struct Nodes(NodeSet);

impl Iterator for Nodes {
    type Item = NodeId;

    #[inline]
    fn next(&mut self) -> Option<NodeId> {
        let (at, word) = self
            .0
            .0
            .iter_mut()
            .enumerate()
            .find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(NodeId::from_index(at * 64 + bit))
    }
}

impl IntoIterator for NodeSet {
    type Item = NodeId;
    type IntoIter = Nodes;

    fn into_iter(self) -> Nodes {
        Nodes(self)
    }
}

impl Extend<NodeId> for NodeSet {
    fn extend<I: IntoIterator<Item = NodeId>>(&mut self, nodes: I) {
        for node in nodes {
            self.insert(node);
        }
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> NodeSet {
        let mut set = NodeSet::new();
        set.extend(nodes);
        set
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set()
            .entries(self.iter().map(|node| node.0))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_holds_nodes_at_the_edges_of_its_words() {
        let nodes = [1, 64, 65, 128, 129, 256].map(NodeId);
        let mut set: NodeSet = nodes.into_iter().rev().collect();
        assert_eq!(set.iter().collect::<Vec<_>>(), nodes);
        assert!(!set.contains(NodeId(0)) && !set.contains(NodeId(257)));
        assert!(set.remove(NodeId(65)) && !set.remove(NodeId(65)));
        assert_eq!(set.len(), 5);
    }
}
