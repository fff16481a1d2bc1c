//! Coverage plans: a set of primaries that between them hold every key once.

use smallvec::{SmallVec, smallvec};

use super::{NodeId, NodeSet, Partition, Ring};

/// One vnode's part in a coverage plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    /// The partition that the vnode serves.
    pub partition: Partition,
    /// Its owner.
    pub node: NodeId,
    /// Which of its keys it reports.
    pub filter: KeyFilter,
}

/// The keys that a vnode answers for in one plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyFilter {
    /// All that it holds. As in Riak, that includes copies left by a higher `n_val`.
    All,
    /// Those whose first primary is one of these partitions.
    Only(SmallVec<[Partition; 8]>),
}

impl KeyFilter {
    /// Whether a key at `position` of `ring` passes.
    #[inline]
    pub fn admits(&self, ring: &Ring, position: u64) -> bool {
        match self {
            KeyFilter::All => true,
            KeyFilter::Only(firsts) => firsts.contains(&ring.partition_of(position)),
        }
    }
}

impl Ring {
    /// Riak's plan for reading each key of a bucket with `n` replicas once, from the
    /// primaries on the nodes of `usable`, in ring order. It is `None` when some key has none.
    ///
    /// `request` stands for Riak's request id: it picks where on the ring the plan starts.
    pub(crate) fn coverage(&self, n: usize, usable: &NodeSet, request: u64) -> Option<Vec<Cover>> {
        let size = self.size();
        let n = n.clamp(1, size);
        let start = (request % size as u64) as Partition;
        // Every nth vnode, backwards from the end of the ring as cut at `start`, then the
        // same shifted by one, and so on. Each takes whichever of its ranges are left.
        let candidates = (0..n).flat_map(|shift| (shift..size).step_by(n).rev());
        let mut wanted: SmallVec<[bool; 64]> = smallvec![true; size];
        let mut left = size;
        let mut plan = Vec::with_capacity(size / n + 1);
        for partition in candidates.map(|steps| self.after(start, steps)) {
            let node = self.owner(partition);
            if !usable.contains(node) {
                continue;
            }
            let firsts: SmallVec<[Partition; 8]> = (0..n)
                .map(|steps| self.before(partition, steps))
                .filter(|&first| std::mem::take(&mut wanted[usize::from(first)]))
                .collect();
            left -= firsts.len();
            let filter = match firsts.len() {
                0 => continue,
                taken if taken == n => KeyFilter::All,
                _ => KeyFilter::Only(firsts),
            };
            plan.push(Cover {
                partition,
                node,
                filter,
            });
            if left == 0 {
                plan.sort_unstable_by_key(|cover| cover.partition);
                return Some(plan);
            }
        }
        None
    }

    /// The nodes of the keys that have none of their `n` primaries on those of `usable`.
    pub(crate) fn uncovered(&self, n: usize, usable: &NodeSet) -> NodeSet {
        let owners = |first| self.walk(first, 0..n).map(|primary| primary.node);
        let ranges = (0..self.size()).map(|first| owners(first as Partition));
        let unserved = ranges.filter(|owners| !owners.clone().any(|node| usable.contains(node)));
        unserved.flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_healthy_ring_of_64_is_covered_by_22_vnodes_from_any_start() {
        let ring = Ring::claimed(64, 5);
        let mut uses = [0; 64];
        for request in 0..64 {
            let plan = ring.coverage(3, &NodeSet::first(5), request).unwrap();
            assert_eq!(plan.len(), 22);
            for cover in plan {
                uses[usize::from(cover.partition)] += 1;
            }
        }
        assert_eq!(uses, [22; 64], "no vnode is used more than another");
    }

    #[test]
    fn the_vnode_at_the_start_takes_what_is_left() {
        let plan = Ring::claimed(8, 4).coverage(3, &NodeSet::first(4), 0);
        let parts: Vec<_> = plan
            .unwrap()
            .into_iter()
            .map(|c| (c.partition, c.filter))
            .collect();
        let rest = KeyFilter::Only(smallvec![0, 7]);
        assert_eq!(parts, [(0, rest), (3, KeyFilter::All), (6, KeyFilter::All)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_plan_reads_each_key_once_or_is_refused(
            owners in (3..8u32).prop_flat_map(|bits| prop::collection::vec(1..=7u16, 1 << bits)),
            n in 1..10usize,
            down in prop::collection::vec(1..=7u16, 0..6),
            request: u64,
        ) {
            let ring = Ring::from_owners(owners.into_iter().map(NodeId).collect());
            let up = NodeSet::first(7).difference(&down.into_iter().map(NodeId).collect());
            let step = u64::MAX / ring.size() as u64 + 1;
            let positions = || (0..ring.size() as u64).map(|range| range * step + 1);
            let primaries = |position| ring.preflist(ring.partition_of(position), n, &up, false);
            let plan = ring.coverage(n, &up, request);
            prop_assert_eq!(plan.is_some(), positions().all(|at| !primaries(at).is_empty()));
            let Some(plan) = plan else { return Ok(()) };
            prop_assert!(plan.iter().all(|cover| up.contains(cover.node)));
            for position in positions() {
                let holders = primaries(position);
                let readers = plan.iter().filter(|cover| {
                    holders.iter().any(|replica| replica.partition == cover.partition)
                        && cover.filter.admits(&ring, position)
                });
                prop_assert_eq!(readers.count(), 1);
            }
        }
    }
}
