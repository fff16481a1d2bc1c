//! Riak's default way to share partitions out (claim v2).
//!
//! Its exact choices are kept, odd ones included, because they decide which keys
//! have two replicas on one node.

use super::{Locations, MAX_NODES, NodeId, NodeSet};
use crate::random::Cause;

/// The distance that claim tries to keep between two partitions of one node.
const TARGET_N: usize = 4;

/// A number for each node, by [`NodeId::index`].
type PerNode = [i32; MAX_NODES as usize];

/// Lets each of `members` in turn take partitions until it has its share.
pub(super) fn claim(owners: &mut [NodeId], members: &NodeSet, locations: &Locations) {
    for node in members.iter() {
        let share = owners.len() / members.len();
        // A deal gives every member its share, so nothing can follow one.
        while owners.iter().filter(|&&owner| owner == node).count() < share {
            if !take_some(owners, members, locations, node) {
                return deal(owners, members, locations);
            }
        }
    }
}

/// How many partitions each node owns.
fn counts(owners: &[NodeId]) -> PerNode {
    let mut counts = [0; MAX_NODES as usize];
    for owner in owners {
        counts[owner.index()] += 1;
    }
    counts
}

/// Whether two partitions are at least [`TARGET_N`] apart in both directions.
fn spaced(a: usize, b: usize, size: usize) -> bool {
    let distance = a.abs_diff(b);
    distance >= TARGET_N && size - distance >= TARGET_N
}

/// One round of taking from nodes that have too many. False means that the ring
/// must be dealt afresh.
fn take_some(
    owners: &mut [NodeId],
    members: &NodeSet,
    locations: &Locations,
    node: NodeId,
) -> bool {
    let size = owners.len();
    let can_space = members.len() >= TARGET_N;
    let mut wants = wants(owners, members);
    let candidates = if can_space {
        crowded_first(owners)
    } else {
        stripe_first(size, members, locations, node)
    };
    let held: Vec<usize> = (0..size).filter(|&p| owners[p] == node).collect();

    let mut taken: Vec<usize> = Vec::new();
    for partition in candidates {
        if taken.len() as i32 >= wants[node.index()] {
            break;
        }
        let want = &mut wants[owners[partition].index()];
        if *want < 0
            && held
                .iter()
                .chain(taken.last())
                .all(|&p| spaced(p, partition, size))
        {
            *want += 1;
            taken.push(partition);
        }
    }
    for &partition in &taken {
        owners[partition] = node;
    }
    // Riak does not count crowding across the wrap-around here.
    let crowded = (1..TARGET_N).any(|gap| {
        owners
            .iter()
            .zip(owners.iter().skip(gap))
            .any(|(a, b)| a == b)
    });
    !(taken.is_empty() || can_space && crowded)
}

/// How many partitions each member should gain, or give up if negative.
fn wants(owners: &[NodeId], members: &NodeSet) -> PerNode {
    let counts = counts(owners);
    let share = (owners.len() / members.len()) as i32;
    let mut wants = [0; MAX_NODES as usize];
    for node in members.iter() {
        wants[node.index()] = share - counts[node.index()];
    }
    // The remainder stays with those that give; what is left goes to those that take.
    // Riak breaks ties by a hash of node names. Highest first matches the recordings.
    let mut uneven: Vec<NodeId> = members
        .iter()
        .filter(|node| wants[node.index()] != 0)
        .collect();
    uneven.sort_by_key(|&node| (wants[node.index()] > 0, std::cmp::Reverse(node)));
    for node in uneven.into_iter().take(owners.len() % members.len()) {
        wants[node.index()] += 1;
    }
    wants
}

/// Every partition, starting with the pairs that one node owns too close together.
fn crowded_first(owners: &[NodeId]) -> Vec<usize> {
    let size = owners.len();
    let mut order = Vec::with_capacity(3 * size);
    let mut crowded = vec![false; size];
    for at in 0..size + (TARGET_N - 1).min(size) {
        let mut behind = (at.saturating_sub(TARGET_N - 1)..at).rev();
        if let Some(earlier) = behind.find(|p| owners[p % size] == owners[at % size]) {
            for partition in [earlier % size, at % size] {
                order.push(partition);
                crowded[partition] = true;
            }
        }
    }
    order.extend((0..size).filter(|&p| !crowded[p]));
    order
}

/// Every partition, starting with those that `node` would get if [`TARGET_N`] nodes
/// took turns, so that later joins move little.
fn stripe_first(size: usize, members: &NodeSet, locations: &Locations, node: NodeId) -> Vec<usize> {
    // The places of nodes yet to come have no location, and sort last.
    let padded = members.iter().chain((MAX_NODES + 1..).map(NodeId));
    let order = locations.order(padded.take(TARGET_N));
    let rank = order.iter().take_while(|&&member| member != node).count();
    (0..TARGET_N)
        .flat_map(|shift| {
            (rank..size)
                .step_by(TARGET_N)
                .map(move |p| (p + shift) % size)
        })
        .collect()
}

/// Deals the whole ring round-robin. When the last round would be too short to keep
/// the spacing across the wrap-around, it is lengthened with turns from earlier rounds.
pub(super) fn deal(owners: &mut [NodeId], members: &NodeSet, locations: &Locations) {
    let nodes = locations.order(*members);
    let (rounds, overhang) = (owners.len() / nodes.len(), owners.len() % nodes.len());
    let mut shortfall = TARGET_N.saturating_sub(overhang);
    let spare = rounds * nodes.len().saturating_sub(TARGET_N);

    let mut tail: Vec<NodeId> = Vec::new();
    if overhang > 0 && shortfall > 0 && spare >= shortfall {
        tail.extend(&nodes[..TARGET_N]);
        let per_round = shortfall.div_ceil(rounds);
        let mut next = overhang;
        while shortfall > 0 {
            let skipped = per_round.min(shortfall);
            tail.splice(
                0..0,
                nodes[..next]
                    .iter()
                    .chain(&nodes[next + skipped..])
                    .copied(),
            );
            next += skipped;
            shortfall -= skipped;
        }
    }
    let head = nodes.iter().cycle().take(owners.len() - tail.len());
    for (owner, node) in owners.iter_mut().zip(head.chain(&tail)) {
        *owner = *node;
    }
}

/// Gives the partitions of `leaver` to `members`: singly, to the least loaded node that
/// keeps the spacing, or by a fresh deal if one partition has no such node.
pub(super) fn vacate(
    owners: &mut [NodeId],
    members: &NodeSet,
    locations: &Locations,
    leaver: NodeId,
    cause: Cause,
) {
    let size = owners.len();
    let mut counts = counts(owners);
    for partition in 0..size {
        if owners[partition] != leaver {
            continue;
        }
        let near = (1..TARGET_N).flat_map(|gap| [partition + gap, partition + gap * (size - 1)]);
        let apart = members.difference(&near.map(|p| owners[p % size]).collect());
        let Some(least) = apart.iter().map(|node| counts[node.index()]).min() else {
            return deal(owners, members, locations);
        };
        let best: NodeSet = apart
            .iter()
            .filter(|node| counts[node.index()] == least)
            .collect();
        if let Some(heir) = best.pick(cause.with(partition as u64)) {
            owners[partition] = heir;
            counts[heir.index()] += 1;
        }
    }
}
