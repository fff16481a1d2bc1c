//! What can be seen of several nodes at once. This is the view from outside, which no node has.

use super::Node;
use crate::ensemble::{self, Standing};
use crate::object::Key;
use crate::props::Props;
use crate::protocol::entropy::Range;
use crate::ring::{NodeId, NodeSet, Partition};
use crate::vnode::Data;
use crate::{coordinator, entropy, gossip, handoff};

impl Node {
    /// Whether this node holds data for an owner that it believes to be up, or waits for such a
    /// neighbour's part of a repair.
    pub fn has_transfers_due(&self) -> bool {
        self.owes_handoff()
            || (self.process.parts.handoff)
                .due_repairs(self.view())
                .next()
                .is_some()
    }

    fn owes_handoff(&self) -> bool {
        let mut holding = self.disk.vnodes.iter().filter(|data| !data.is_empty());
        self.catalog().is_known_to(&self.membership().witnesses())
            && holding.any(|data| handoff::hinted_target(self.view(), data.partition).is_some())
    }

    /// Whether an exchange that this node began would lead to a read that it does not refuse.
    fn would_mend(&self, own: Partition, peer: &Node, theirs: Partition, range: Range) -> bool {
        let preflist = self
            .ring()
            .preflist(range.first, range.n.into(), self.sees_up(), true);
        let is_readable =
            |props: &Props| !props.consistent && coordinator::is_readable(props, &preflist);
        // A leader can mend a key from a copy that is as new as its peers' trees say.
        let has_leader = |key: &Key| {
            let ends = [(self, own), (peer, theirs)];
            let [known, also] = ends.map(|(node, at)| node.standing().known(range, at, key));
            let held = ends.map(|(node, at)| node.stored(at, key)?.clock().version());
            let is_new_enough =
                |(known, also): (Option<_>, _)| held[0].max(held[1]) >= known.max(also);
            held[0] != held[1] && known.zip(also).is_some_and(is_new_enough)
        };
        let mut buckets = self.catalog().all_props().filter(|it| it.n_val == range.n);
        let can_mend = |key: &Key| match self.catalog().props_of(key.bucket()) {
            props if props.consistent => has_leader(key),
            props => is_readable(props),
        };
        let (ours, others) = (self.disk.vnodes.get(own), peer.disk.vnodes.get(theirs));
        let has_more = |node: &Node, data: Option<&Data>, other| {
            data.is_some_and(|it| {
                (it.leaves_beyond(other, range, node.ring(), node.catalog())).any(can_mend)
            })
        };
        buckets.all(is_readable) || has_more(self, ours, others) || has_more(peer, others, ours)
    }

    fn standing(&self) -> Standing<'_> {
        Standing {
            id: self.id(),
            own: &self.process.parts.ensembles,
            ledger: &self.disk.ledger,
            cluster: self.membership(),
        }
    }

    fn is_in_touch_with(&self, peer: &Node) -> bool {
        self.sees_up().contains(peer.id()) && peer.sees_up().contains(self.id())
    }
}

/// Whether a change of membership is under way among the `running` nodes, and can go on. One
/// that waits for a node which is down does not count, nor one that waits for transfers unless
/// nodes `can_move` data.
pub fn is_changing(running: &[&Node], can_move: bool) -> bool {
    let mut changed = running
        .iter()
        .filter(|node| node.membership().has_changed());
    changed.any(|node| {
        let (id, cluster) = (node.id(), node.membership());
        let mut peers = (running.iter())
            .filter(|peer| node.is_in_touch_with(peer) && !peer.membership().is_alone());
        let abandoned_join =
            cluster.claimant() == id && !cluster.joining().is_subset(node.sees_up());
        abandoned_join
            || !node.has_seats()
                && gossip::can_exit(id, cluster, &node.disk.vnodes, &node.process.vnodes)
            || can_move && handoff::due_transfers(node.view()).any(|transfer| transfer.from == id)
            || peers.any(|peer| !peer.membership().agrees_with(cluster))
    })
}

/// Whether some ensemble lacks a leader that all the `running` members know of, or a peer has yet to
/// follow it.
pub fn is_electing(running: &[&Node]) -> bool {
    let members = running.iter().filter(|node| !node.membership().is_alone());
    running
        .iter()
        .any(|it| it.process.parts.ensembles.is_active())
        && !ensemble::has_settled(&Vec::from_iter(members.map(|it| it.standing())))
}

/// Whether an ensemble with a peer on the `running` nodes has yet to follow a change of the ring.
pub fn is_reseating(running: &[&Node]) -> bool {
    running.iter().any(|node| node.standing().is_reseating())
}

/// Whether two of the `running` members see each other as up, and have not heard the same of the
/// buckets' properties, or of who has seen them.
pub fn is_spreading(running: &[&Node]) -> bool {
    let members = || running.iter().filter(|node| !node.membership().is_alone());
    let mut informed = members().filter(|node| node.catalog().rumour().has_changed());
    informed.any(|node| {
        let witnesses = node.membership().witnesses();
        let own = node.catalog().rumour();
        let peers = members().filter(|it| node.is_in_touch_with(it));
        let mut heard = peers.map(|peer| peer.catalog().rumour());
        let seen = heard
            .clone()
            .fold(NodeSet::new(), |all, it| all.union(&it.seen));
        heard.any(|theirs| !theirs.has_same_entries(own))
            || !own.is_known_to(&witnesses) && witnesses.is_subset(&seen)
    })
}

/// Whether two primaries among the `running` nodes, in order of number, see each other as up and
/// have different hashes for a key that can be read. A vnode whose disk `is_failing` cannot be mended.
pub fn has_entropy(
    running: &mut [&mut Node],
    is_failing: impl Fn(NodeId, Partition) -> bool,
) -> bool {
    for Node { disk, .. } in running.iter_mut() {
        let vnodes = disk.vnodes.iter_mut();
        vnodes.for_each(|data| data.build_trees(disk.cluster.ring(), &disk.catalog));
    }
    let can_mend = |node: &Node, partition| {
        entropy::is_primary(node.view(), partition) && !is_failing(node.id(), partition)
    };
    let differs = |node: &Node, own: Partition, partition: Partition, range: Range, root: u64| {
        let holder = node.membership().holder(partition);
        let at = running.binary_search_by_key(&holder, |peer| peer.id());
        at.is_ok_and(|at| {
            let (peer, data) = (&*running[at], running[at].disk.vnodes.get(partition));
            data.map_or(0, |data| data.root(range)) != root
                && node.sees_up().contains(node.ring().owner(partition))
                && node.is_in_touch_with(peer)
                && can_mend(peer, partition)
                && if own < partition {
                    node.would_mend(own, peer, partition, range)
                } else {
                    peer.would_mend(partition, node, own, range)
                }
        })
    };
    let has_differing_tree = |node: &Node, data: &Data| {
        let (ring, own) = (node.ring(), data.partition);
        data.roots().iter().any(|&(range, root)| {
            let n = usize::from(range.n);
            let mut partitions = (0..n).map(|step| ring.after(range.first, step));
            // A lowered `n_val` leaves copies outside their preflist, which nothing visits.
            ring.distance(range.first, own) < n
                && partitions.any(|partition| differs(node, own, partition, range, root))
        })
    };
    running.iter().any(|node| {
        let mut vnodes = node.disk.vnodes.iter();
        vnodes.any(|data| can_mend(node, data.partition) && has_differing_tree(node, data))
    })
}
