//! Riak's locations: labels on nodes, which decide the order in which claim deals to them.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use super::{NodeId, NodeSet};

/// The nodes of each location. Those in none share one. Clones share the list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locations(Option<Arc<[NodeSet]>>);

impl FromIterator<NodeSet> for Locations {
    fn from_iter<I: IntoIterator<Item = NodeSet>>(groups: I) -> Locations {
        Locations(Some(groups.into_iter().collect()))
    }
}

impl Locations {
    /// The number of the location that `node` is labelled with.
    pub fn of(&self, node: NodeId) -> Option<usize> {
        let mut groups = self.0.as_deref()?.iter();
        groups.position(|group| group.contains(node))
    }

    /// Ascending `nodes`, rearranged so that the locations take turns, the largest first.
    pub(super) fn order(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let Some(labelled) = &self.0 else {
            return nodes.into_iter().collect();
        };
        let mut groups = vec![VecDeque::new(); labelled.len() + 1];
        for node in nodes {
            groups[self.of(node).unwrap_or(labelled.len())].push_back(node);
        }
        groups.retain(|group| !group.is_empty());
        groups.sort_by_key(|group| Reverse((group.len(), group.back().copied())));
        let mut order = Vec::new();
        while !groups.is_empty() {
            let turn = order.len() % groups.len();
            match groups[turn].pop_front() {
                Some(node) => order.push(node),
                None => _ = groups.remove(turn),
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ring::Ring;

    /// One letter for each node, and `-` for one with no label.
    fn labelled(letters: &str) -> Locations {
        let nodes = |letter| {
            let places = letters.match_indices(letter);
            places.map(|(at, _)| NodeId::from_index(at)).collect()
        };
        ('a'..='d').map(nodes).collect()
    }

    #[test]
    fn locations_take_turns_as_in_riak() {
        for (letters, order, crowded) in [
            ("aabbcc", &[5, 3, 1, 6, 4, 2][..], 2),
            ("aabbc", &[3, 1, 5, 4, 2], 26),
            ("aaabbc", &[1, 4, 6, 2, 5, 3], 32),
            ("aabbccdd", &[7, 5, 3, 1, 8, 6, 4, 2], 0),
            ("aabb--", &[5, 3, 1, 6, 4, 2], 2),
        ] {
            let (locations, nodes) = (labelled(letters), letters.len() as u16);
            let found = locations.order(NodeSet::first(nodes));
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.0)), order);
            let ring = Ring::located(64, nodes, &locations);
            let sharing = ring.sharing(3, |node| Some(locations.of(node)));
            assert_eq!(sharing.count(), crowded, "{letters}");
        }
    }
}
