//! Active anti-entropy: primaries compare hash trees in turn, and read the keys that differ.

use smallvec::SmallVec;

use crate::Map;
use crate::coordinator::{Coordinator, own_read};
use crate::object::Key;
use crate::protocol::entropy::{Body, Message, Range};
use crate::protocol::trace::Sequel;
use crate::protocol::{self, Caller, Cx, Timer, View};
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};
use crate::vnode::Stored;

/// How often a node takes its next turn.
const TICK: Nanos = 15 * SECOND;

/// Where a node is in its round of exchanges.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entropy {
    /// The partition whose turn it last was.
    partition: Partition,
    /// Counts the passes over the node's partitions. It selects the range and the partner.
    pass: u64,
    /// The keys that differed and are still to be read. The last is being read.
    to_mend: Vec<Key>,
}

impl Entropy {
    pub fn is_idle(&self) -> bool {
        self.to_mend.is_empty()
    }

    /// Starts the round at a random place, as in a cluster that has been running for a while.
    pub fn start(&mut self, cx: &mut Cx) {
        if cx.config.anti_entropy {
            let cause = cx.cause().named("exchanges");
            self.partition = cause.below(cx.ring().size() as u64) as Partition;
            self.pass = cause.with(1).below(1 << 32);
            cx.start_timer(TICK + cause.with(2).below(TICK), Timer::Exchange, cause);
        }
    }

    pub fn on_timer(&mut self, stored: &mut Stored, cx: &mut Cx) {
        cx.repeat(TICK, Timer::Exchange);
        if !self.is_idle() {
            return;
        }
        let Some((range, asked)) = self.next_turn(cx) else {
            return;
        };
        let (asker, peer) = (self.partition, cx.cluster.holder(asked));
        // Each pair comes up on both of its nodes. As in Riak, only the lower partition acts.
        if asker < asked && cx.up.contains(peer) {
            let body = Body::Root(root(stored, asker, range, cx));
            let message = Message {
                range,
                asker,
                asked,
                body,
            };
            send(peer, message, cx);
        }
    }

    /// Moves on to the next owned partition, and gives its next range and partner.
    fn next_turn(&mut self, cx: &Cx) -> Option<(Range, Partition)> {
        let (ring, cluster, at) = (cx.ring(), cx.cluster, self);
        let mut onward = (1..=ring.size()).map(|steps| ring.after(at.partition, steps));
        let partition = onward.find(|&partition| cluster.holder(partition) == cx.id)?;
        at.pass += u64::from(partition <= at.partition);
        at.partition = partition;

        let mut n_vals: SmallVec<[u64; 8]> = SmallVec::new();
        for props in cx.catalog.all_props() {
            let n = Range::new(0, props.n_val, ring).n.into();
            if !n_vals.contains(&n) {
                n_vals.push(n);
            }
        }
        // For each n, the partition has n places in a preflist, and n - 1 partners in each.
        let turns = |n: u64| n * n.saturating_sub(1);
        let mut turn = at
            .pass
            .checked_rem(n_vals.iter().copied().map(turns).sum())?;
        for n in n_vals {
            if turn < turns(n) {
                let (place, offset) = (turn % n, 1 + turn / n);
                let first = ring.before(partition, place as usize);
                let partner = ring.after(first, ((place + offset) % n) as usize);
                return Some((Range { first, n: n as u16 }, partner));
            }
            turn -= turns(n);
        }
        None
    }

    pub fn on_message(
        &mut self,
        from: NodeId,
        message: Message,
        stored: &mut Stored,
        coordinator: &mut Coordinator,
        cx: &mut Cx,
    ) {
        let (range, asker, asked) = (message.range, message.asker, message.asked);
        let serves = |partition| is_primary(cx.view(), partition);
        match message.body {
            Body::Root(theirs) if serves(asked) && root(stored, asked, range, cx) != theirs => {
                let body = Body::Leaves(leaves(stored, asked, range, cx));
                send(from, Message { body, ..message }, cx);
            }
            Body::Leaves(theirs) if serves(asker) && self.is_idle() => {
                let mut ours = Map::from_iter(leaves(stored, asker, range, cx));
                let differing = theirs
                    .into_iter()
                    .filter(|(key, hash)| ours.swap_remove(key) != Some(*hash));
                self.to_mend = differing.map(|(key, _)| key).collect();
                self.to_mend.extend(ours.into_keys());
                self.to_mend.sort_unstable_by(|a, b| b.cmp(a));
                rehash(stored, asker, &self.to_mend, cx);
                let body = Body::Rehash(self.to_mend.clone());
                send(from, Message { body, ..message }, cx);
                self.mend(coordinator, cx);
            }
            Body::Rehash(keys) => rehash(stored, asked, &keys, cx),
            _ => {}
        }
    }

    /// Reads the next key that differed. Read repair does the mending.
    fn mend(&self, coordinator: &mut Coordinator, cx: &mut Cx) {
        let Some(key) = self.to_mend.last().cloned() else {
            return;
        };
        let cause = cx.cause().named("mend").with(key.position());
        cx.continue_as(cause, Sequel::Mend);
        coordinator.get(key, &own_read(), Caller::Exchange, cx);
    }

    pub fn on_mended(&mut self, coordinator: &mut Coordinator, cx: &mut Cx) {
        self.to_mend.pop();
        self.mend(coordinator, cx);
    }
}

/// Whether requests for `partition` end up at node `id`, directly or through its last owner.
pub(crate) fn is_primary(View { id, cluster, up }: View, partition: Partition) -> bool {
    cluster.holder(partition) == id && up.contains(cluster.ring().owner(partition))
}

fn root(stored: &mut Stored, partition: Partition, range: Range, cx: &Cx) -> u64 {
    stored.get_mut(partition).map_or(0, |data| {
        data.expire_trees(cx.now);
        data.build_trees(cx.ring(), cx.catalog);
        data.root(range)
    })
}

fn leaves(stored: &Stored, partition: Partition, range: Range, cx: &Cx) -> Vec<(Key, u64)> {
    let data = stored.get(partition);
    data.map_or_else(Vec::new, |data| data.leaves(range, cx.ring(), cx.catalog))
}

fn rehash(stored: &mut Stored, partition: Partition, keys: &[Key], cx: &Cx) {
    if let Some(data) = stored.get_mut(partition) {
        keys.iter().for_each(|key| data.rehash(key, cx.catalog));
    }
}

fn send(to: NodeId, message: Message, cx: &mut Cx) {
    cx.send(to, protocol::Message::Exchange(Box::new(message)));
}
