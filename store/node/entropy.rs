//! Active anti-entropy: primaries compare hash trees in turn, and read the keys that differ.

use smallvec::SmallVec;

use super::{Io, Node, Timer};
use crate::coordinator::Caller;
use crate::object::Key;
use crate::props::{Params, Quorum};
use crate::ring::{NodeId, Partition};
use crate::time::{Nanos, SECOND};
pub use crate::vnode::Range;
use crate::{Catalog, Map};

/// How often a node takes its next turn.
const TICK: Nanos = 15 * SECOND;

/// One step of an exchange between two primaries.
#[derive(Clone, Debug)]
pub struct Message {
    /// The keys that are compared.
    pub range: Range,
    /// The partition that began the exchange.
    pub asker: Partition,
    /// The partition that it asked.
    pub asked: Partition,
    /// What is said.
    pub body: Body,
}

/// What an anti-entropy [`Message`] says.
#[derive(Clone, Debug)]
pub enum Body {
    /// The asker's root. An equal one gets no answer.
    Root(u64),
    /// Every key that the asked partition has in the range, with its hash.
    Leaves(Vec<(Key, u64)>),
}

impl Message {
    pub(super) fn salt(&self) -> u32 {
        matches!(self.body, Body::Leaves(_)).into()
    }
}

/// Where a node is in its round of exchanges.
#[derive(Debug, Default)]
pub(crate) struct Exchanges {
    /// The partition whose turn it last was.
    partition: Partition,
    /// Counts the passes over the node's partitions. It selects the range and the partner.
    pass: u64,
    /// The keys that differed and are still to be read. The last is being read.
    to_mend: Vec<Key>,
}

impl Exchanges {
    pub fn is_busy(&self) -> bool {
        !self.to_mend.is_empty()
    }
}

impl Node {
    /// Starts the round at a random place, as in a cluster that has been running for a while.
    pub(super) fn start_exchanges(&mut self, io: &mut Io) {
        if io.config.anti_entropy {
            let cause = io.cause.named("exchanges");
            self.exchanges = Exchanges {
                partition: cause.below(self.ring.size() as u64) as Partition,
                pass: cause.with(1).below(1 << 32),
                to_mend: Vec::new(),
            };
            let first = io.now + TICK + cause.with(2).below(TICK);
            io.effects
                .push((cause, super::Effect::Timer(first, Timer::Exchange)));
        }
    }

    pub(super) fn on_exchange_timer(&mut self, io: &mut Io) {
        io.repeat(TICK, Timer::Exchange);
        if self.exchanges.is_busy() {
            return;
        }
        let Some((range, asked)) = self.next_turn(io.catalog) else {
            return;
        };
        let (asker, peer) = (self.exchanges.partition, self.cluster.holder(asked));
        // Each pair comes up on both of its nodes. As in Riak, only the lower partition acts.
        if asker < asked && self.up.contains(peer) {
            let body = Body::Root(self.root(asker, range, io.catalog));
            send(
                peer,
                Message {
                    range,
                    asker,
                    asked,
                    body,
                },
                io,
            );
        }
    }

    /// Moves on to the next owned partition, and gives its next range and partner.
    fn next_turn(&mut self, catalog: &Catalog) -> Option<(Range, Partition)> {
        let (ring, cluster, at) = (&self.ring, &self.cluster, &mut self.exchanges);
        let mut onward = (1..=ring.size()).map(|steps| ring.after(at.partition, steps));
        let partition = onward.find(|&partition| cluster.holder(partition) == self.id)?;
        at.pass += u64::from(partition <= at.partition);
        at.partition = partition;

        let mut n_vals: SmallVec<[u64; 8]> = SmallVec::new();
        for n in catalog
            .all_props()
            .map(|props| Range::new(0, props.n_val, ring).n.into())
        {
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

    pub(super) fn on_exchange(&mut self, from: NodeId, message: Message, io: &mut Io) {
        let Message {
            range,
            asker,
            asked,
            ..
        } = message;
        match message.body {
            Body::Root(root) => {
                if self.is_primary(asked) && self.root(asked, range, io.catalog) != root {
                    let body = Body::Leaves(self.leaves(asked, range, io.catalog));
                    send(
                        from,
                        Message {
                            range,
                            asker,
                            asked,
                            body,
                        },
                        io,
                    );
                }
            }
            Body::Leaves(theirs) if self.is_primary(asker) && !self.exchanges.is_busy() => {
                let mut ours = Map::from_iter(self.leaves(asker, range, io.catalog));
                let differing = theirs
                    .into_iter()
                    .filter(|(key, hash)| ours.swap_remove(key) != Some(*hash));
                let mut keys: Vec<Key> = differing.map(|(key, _)| key).collect();
                keys.extend(ours.into_keys());
                keys.sort_unstable_by(|a, b| b.cmp(a));
                self.exchanges.to_mend = keys;
                self.mend(io);
            }
            Body::Leaves(_) => {}
        }
    }

    /// Reads the next key that differed. Read repair does the mending.
    fn mend(&mut self, io: &mut Io) {
        let Some(key) = self.exchanges.to_mend.last().cloned() else {
            return;
        };
        io.cause = io.cause.named("mend").with(key.position());
        let params = Params {
            r: Some(Quorum::One),
            pr: Some(Quorum::Count(0)),
            ..Params::default()
        };
        self.start_get(key, &params, Caller::Exchange, io);
    }

    pub(super) fn on_mended(&mut self, io: &mut Io) {
        self.exchanges.to_mend.pop();
        self.mend(io);
    }

    /// Whether requests for `partition` end up here, directly or through its last owner.
    fn is_primary(&self, partition: Partition) -> bool {
        self.cluster.holder(partition) == self.id && self.up.contains(self.ring.owner(partition))
    }

    fn root(&mut self, partition: Partition, range: Range, catalog: &Catalog) -> u64 {
        self.vnodes.get_mut(partition).map_or(0, |vnode| {
            vnode.build_trees(&self.ring, catalog);
            vnode.root(range)
        })
    }

    fn leaves(&self, partition: Partition, range: Range, catalog: &Catalog) -> Vec<(Key, u64)> {
        let vnode = self.vnodes.get(partition);
        vnode.map_or_else(Vec::new, |vnode| vnode.leaves(range, &self.ring, catalog))
    }

    /// Whether an exchange could mend this node's copy of `partition`.
    fn can_mend(&self, partition: Partition) -> bool {
        self.is_primary(partition) && !self.vnodes.disk(partition).failing
    }
}

fn send(to: NodeId, message: Message, io: &mut Io) {
    io.send(to, super::Message::Exchange(Box::new(message)));
}

/// Whether two primaries among the `running` nodes, in order of number, see each other as up and
/// hold different clocks for a key. This is the view from outside, which no node has.
pub fn has_work(running: &mut [&mut Node], catalog: &Catalog) -> bool {
    for node in running.iter_mut() {
        node.vnodes
            .iter_mut()
            .for_each(|vnode| vnode.build_trees(&node.ring, catalog));
    }
    let differs = |node: &Node, partition: Partition, range: Range, root: u64| {
        let holder = node.cluster.holder(partition);
        running
            .binary_search_by_key(&holder, |peer| peer.id)
            .is_ok_and(|at| {
                let peer = &running[at];
                peer.vnodes
                    .get(partition)
                    .map_or(0, |vnode| vnode.root(range))
                    != root
                    && node.up.contains(node.ring.owner(partition))
                    && node.up.contains(peer.id)
                    && peer.up.contains(node.id)
                    && peer.can_mend(partition)
            })
    };
    running.iter().any(|node| {
        let mut primaries = node
            .vnodes
            .iter()
            .filter(|vnode| node.can_mend(vnode.partition));
        primaries.any(|vnode| {
            vnode.roots().iter().any(|&(range, root)| {
                let n = usize::from(range.n);
                // A lowered `n_val` leaves copies outside their preflist, which nothing visits.
                node.ring.distance(range.first, vnode.partition) < n
                    && (0..n)
                        .any(|step| differs(node, node.ring.after(range.first, step), range, root))
            })
        })
    })
}
