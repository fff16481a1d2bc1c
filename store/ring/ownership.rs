//! Which node owns which partition, and the preflists that follow from it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Locations, NodeId, NodeSet, claim};

/// A partition of the ring, numbered from 0.
pub type Partition = u16;

/// One vnode of a preflist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Replica {
    /// The partition that the vnode serves.
    pub partition: Partition,
    /// The node that runs it.
    pub node: NodeId,
    /// Whether that node owns the partition. Otherwise it is a fallback.
    pub primary: bool,
}

impl Replica {
    /// The vnode of `partition` on its owner.
    #[inline]
    pub(crate) fn primary(partition: Partition, node: NodeId) -> Replica {
        Replica {
            partition,
            node,
            primary: true,
        }
    }
}

/// The vnodes that serve a key: live primaries in ring order, then fallbacks.
pub type Preflist = SmallVec<[Replica; 8]>;

/// The owner of every partition. Clones share the list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ring {
    owners: Arc<[NodeId]>,
}

impl Ring {
    /// A ring with these owners.
    ///
    /// # Panics
    /// Unless their number is a power of two, at most 32,768.
    pub fn from_owners(owners: Vec<NodeId>) -> Ring {
        let size = owners.len();
        assert!(
            size.is_power_of_two() && size <= 1 << 15,
            "a ring cannot have {size} partitions"
        );
        Ring {
            owners: owners.into(),
        }
    }

    /// The ring that Riak makes when nodes 2 to `nodes` join node 1 together.
    ///
    /// # Panics
    /// As [`Ring::from_owners`] does, or with more than [`MAX_NODES`](super::MAX_NODES) nodes.
    pub fn claimed(size: usize, nodes: u16) -> Ring {
        Ring::located(size, nodes, &Locations::default())
    }

    /// The same, when the nodes are given their locations as they join.
    pub fn located(size: usize, nodes: u16, locations: &Locations) -> Ring {
        let (mut owners, members) = (vec![NodeId(1); size], NodeSet::first(nodes));
        match members.iter().any(|node| locations.of(node).is_some()) {
            true => claim::deal(&mut owners, &members, locations),
            false => claim::claim(&mut owners, &members, locations),
        }
        Ring::from_owners(owners)
    }

    /// The first partition of each preflist of `n` in which two owners are of one `group`.
    pub fn sharing<G: Ord>(
        &self,
        n: u16,
        group: impl Fn(NodeId) -> Option<G>,
    ) -> impl Iterator<Item = Partition> {
        // Going backwards twice round the ring, `clash` is where the first repeat after `at` is.
        let (size, mut next, mut clash) = (self.size(), BTreeMap::new(), usize::MAX);
        let mut found = Vec::new();
        for at in (0..2 * size).rev() {
            let same = group(self.owners[at % size]).and_then(|group| next.insert(group, at));
            clash = clash.min(same.unwrap_or(usize::MAX));
            if at < size && clash - at < size.min(n.into()) {
                found.push(at as Partition);
            }
        }
        found.into_iter().rev()
    }

    /// The number of partitions.
    #[inline]
    pub fn size(&self) -> usize {
        self.owners.len()
    }

    /// The owner of each partition, in order.
    #[inline]
    pub fn owners(&self) -> &[NodeId] {
        &self.owners
    }

    /// The owner of `partition`.
    #[inline]
    pub fn owner(&self, partition: Partition) -> NodeId {
        self.owners[usize::from(partition)]
    }

    /// The partitions that `node` owns, in order.
    pub fn owned_by(&self, node: NodeId) -> impl Iterator<Item = Partition> + '_ {
        (0..self.size() as Partition).filter(move |&partition| self.owner(partition) == node)
    }

    /// The partition `steps` after this one, wrapping.
    #[inline]
    pub fn after(&self, partition: Partition, steps: usize) -> Partition {
        (usize::from(partition).wrapping_add(steps) & (self.size() - 1)) as Partition
    }

    /// The partition `steps` before this one, wrapping.
    #[inline]
    pub(crate) fn before(&self, partition: Partition, steps: usize) -> Partition {
        self.after(partition, steps.wrapping_neg())
    }

    /// How many steps forward lead from one partition to the other.
    #[inline]
    pub fn distance(&self, from: Partition, to: Partition) -> usize {
        usize::from(to.wrapping_sub(from)) & (self.size() - 1)
    }

    /// The first primary of a key at `position`: the partition that follows it.
    #[inline]
    pub fn partition_of(&self, position: u64) -> Partition {
        let range = (u128::from(position) * self.size() as u128) >> 64;
        self.after(range as Partition, 1)
    }

    /// Riak's name for a partition: its place on the 160-bit ring, in decimal.
    pub fn index_of(&self, partition: Partition) -> String {
        (BigUint::from(partition) << (160 - self.size().ilog2())).to_string()
    }

    /// The vnodes for the `n` partitions from `first`, when the nodes of `up` look up.
    ///
    /// With `sloppy`, each partition whose owner is down goes to the next live owner
    /// after those `n`. The list is shorter than `n` when the ring runs out of them.
    #[inline]
    pub fn preflist(&self, first: Partition, n: usize, up: &NodeSet, sloppy: bool) -> Preflist {
        let n = n.min(self.size());
        let mut list = Preflist::new();
        for primary in self.walk(first, 0..n) {
            if up.contains(primary.node) {
                list.push(primary);
            }
        }
        if sloppy && list.len() < n {
            self.add_fallbacks(first, n, up, &mut list);
        }
        list
    }

    /// [`Ring::preflist`], for a key at `position`.
    #[inline]
    pub(crate) fn preflist_at(
        &self,
        position: u64,
        n: u16,
        up: &NodeSet,
        sloppy: bool,
    ) -> Preflist {
        self.preflist(self.partition_of(position), n.into(), up, sloppy)
    }

    /// The `n` primaries of a key at `position`, whether they look up or not.
    pub fn primaries(&self, position: u64, n: u16) -> impl Iterator<Item = Replica> + Clone {
        self.walk(self.partition_of(position), 0..self.size().min(n.into()))
    }

    /// The owners' vnodes of the partitions that are so many `steps` after `first`.
    #[inline]
    pub(super) fn walk(
        &self,
        first: Partition,
        steps: Range<usize>,
    ) -> impl Iterator<Item = Replica> + Clone {
        let partitions = steps.map(move |step| self.after(first, step));
        partitions.map(|partition| Replica::primary(partition, self.owner(partition)))
    }

    fn add_fallbacks(&self, first: Partition, n: usize, up: &NodeSet, list: &mut Preflist) {
        let is_up = |replica: &Replica| up.contains(replica.node);
        let orphans = self.walk(first, 0..n).filter(|it| !is_up(it));
        let hosts = self.walk(first, n..self.size()).filter(is_up);
        list.extend(orphans.zip(hosts).map(|(orphan, host)| Replica {
            partition: orphan.partition,
            node: host.node,
            primary: false,
        }));
    }
}
