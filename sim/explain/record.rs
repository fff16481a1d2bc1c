//! What a watched run did to one key.

use ringsim_store::object::Dot;
use ringsim_store::props::Props;
use ringsim_store::protocol::trace::{Sequel, Stamped, Why};
use ringsim_store::ring::{Cover, NodeId, NodeSet, Partition, Replica, Ring};
use ringsim_store::time::{Micros, Nanos};
use ringsim_store::{Clock, EventId, Key, Map, Message, MessageKind, Object, Request, Response};
use ringsim_store::{Sibling, Write};
use serde_json::Value;

use crate::history::{KeyId, OpId};
use crate::trace::Loss;

/// A partition's vnode on one node: its primary there, or a fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Vnode {
    pub partition: Partition,
    pub node: NodeId,
}

impl From<Replica> for Vnode {
    fn from(
        Replica {
            partition, node, ..
        }: Replica,
    ) -> Vnode {
        Vnode { partition, node }
    }
}

/// One thread of work: a request, a later part of one, or a read of the store's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Strand {
    /// The event that began it.
    pub id: EventId,
    pub op: Option<OpId>,
    pub sequel: Option<Sequel>,
}

/// A request, with what its node knew when it came.
#[derive(Debug)]
pub(super) struct Asked {
    pub at: Nanos,
    pub node: NodeId,
    pub strand: Strand,
    pub request: Request,
    pub props: Option<Box<Props>>,
    pub ring: Ring,
    pub up: NodeSet,
}

/// A vnode's copy changed, or was offered a version.
#[derive(Debug)]
pub(super) struct Change {
    pub at: Nanos,
    pub vnode: Vnode,
    pub strand: Strand,
    pub why: Why,
    pub incoming: Option<Object>,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

/// A coordinator answered.
#[derive(Debug)]
pub(super) struct Decision {
    pub at: Nanos,
    pub node: NodeId,
    pub strand: Strand,
    pub write: bool,
    pub replicas: Vec<(Replica, bool)>,
    pub response: Response,
}

/// A message, and what became of it.
#[derive(Debug)]
pub(super) struct Flight {
    pub sent: Nanos,
    pub from: NodeId,
    pub to: NodeId,
    pub strand: Strand,
    pub message: Message,
    /// When it arrived or was lost, if it did either.
    pub ended: Option<Nanos>,
    pub loss: Option<Loss>,
}

impl Flight {
    pub fn kind(&self) -> MessageKind {
        self.message.identity().0
    }

    pub fn arrived_by(&self, time: Nanos) -> bool {
        self.loss.is_none() && self.ended.is_some_and(|at| at <= time)
    }

    /// Whether it is a message of this kind from a coordinator to `vnode`.
    pub fn is_to(&self, vnode: Vnode, kind: MessageKind) -> bool {
        (self.to, self.kind()) == (vnode.node, kind)
            && self.message.partition() == Some(vnode.partition)
    }

    pub fn is_from(&self, vnode: Vnode) -> bool {
        self.from == vnode.node
            && self.message.partition() == Some(vnode.partition)
            && !matches!(self.message, Message::Vnode { .. })
    }
}

/// One write's value, where it was first stored.
#[derive(Debug)]
pub(super) struct Birth {
    pub at: Nanos,
    pub vnode: Vnode,
    pub strand: Strand,
    /// `None` if its coordinator discarded it at once, in favour of what it held.
    pub sibling: Option<Sibling>,
    pub modified: Micros,
    pub skew: i64,
    pub dot: Option<Dot>,
    /// The clock that the write claimed to replace.
    pub context: Clock,
    /// Its position in [`Record::changes`].
    pub change: usize,
}

#[derive(Debug)]
pub(super) struct Mapped {
    pub at: Nanos,
    pub op: OpId,
    pub vnode: Vnode,
    pub key: Key,
    pub object: Option<Object>,
    pub outputs: Vec<Value>,
}

#[derive(Debug)]
pub(super) struct Reduced {
    pub at: Nanos,
    pub op: OpId,
    pub node: NodeId,
    pub inputs: Vec<Value>,
    pub fresh: usize,
    pub outputs: Vec<Value>,
}

/// Every list is in time order.
#[derive(Debug)]
pub(super) struct Record {
    pub key_id: Option<KeyId>,
    pub key: Option<Key>,
    /// The key's properties, as the latest request up to the subject found them.
    pub props: Props,
    /// The copies when the record begins, which in a long run is not at its start.
    pub initial: Map<Vnode, Object>,
    /// When the record filled up, if it did.
    pub full_at: Option<Nanos>,
    /// Never empty.
    pub rings: Vec<(Nanos, Ring)>,
    pub requests: Vec<Asked>,
    pub changes: Vec<Change>,
    pub decisions: Vec<Decision>,
    pub flights: Vec<Flight>,
    pub births: Vec<Birth>,
    /// The values that have been stamped, and that no vnode has been given yet.
    unborn: Vec<Birth>,
    /// The position in `births` of each sibling, by its vtag.
    pub vtags: Map<u64, Option<usize>>,
    pub plans: Vec<(Nanos, OpId, Vec<Cover>)>,
    pub mapped: Vec<Mapped>,
    pub reduced: Vec<Reduced>,
    /// When, which node had gone silent, and which noticed.
    pub noticed: Vec<(Nanos, NodeId, NodeId)>,
}

/// Whether a copy has the sibling with this vtag.
pub(super) fn has(object: Option<&Object>, vtag: u64) -> bool {
    object.is_some_and(|object| object.siblings().iter().any(|it| it.vtag == vtag))
}

impl Record {
    pub fn new(key: Option<(KeyId, Key)>, ring: Ring) -> Record {
        let (key_id, key) = key.unzip();
        Record {
            key_id,
            key,
            props: Props::untyped(),
            initial: Map::default(),
            full_at: None,
            rings: vec![(0, ring)],
            requests: Vec::new(),
            changes: Vec::new(),
            decisions: Vec::new(),
            flights: Vec::new(),
            births: Vec::new(),
            unborn: Vec::new(),
            vtags: Map::default(),
            plans: Vec::new(),
            mapped: Vec::new(),
            reduced: Vec::new(),
            noticed: Vec::new(),
        }
    }

    /// Enters a value's birth. The change that first stores it comes next.
    pub fn add_birth(&mut self, at: Nanos, node: NodeId, strand: Strand, stamped: Stamped) {
        self.unborn.push(Birth {
            at,
            vnode: Vnode {
                partition: stamped.partition.unwrap_or_default(),
                node,
            },
            strand,
            modified: stamped.sibling.modified,
            sibling: Some(stamped.sibling),
            skew: stamped.skew,
            dot: stamped.dot,
            context: stamped.context,
            change: 0,
        });
    }

    pub fn add_change(&mut self, change: Change) {
        let is_first = |birth: &Birth| match change.why {
            Why::Coordinated => birth.strand == change.strand,
            _ => birth.is_in(change.incoming.as_ref()),
        };
        if let Some(at) = self.unborn.iter().rposition(is_first) {
            let mut birth = self.unborn.remove(at);
            (birth.at, birth.vnode, birth.change) = (change.at, change.vnode, self.changes.len());
            if change.why == Why::Coordinated && !birth.is_in(change.after.as_ref()) {
                birth.sibling = None;
            }
            let position = Some(self.births.len());
            (self.vtags).extend(birth.sibling.as_ref().map(|it| (it.vtag, position)));
            self.births.push(birth);
        }
        self.changes.push(change);
    }

    pub fn asked_by(&self, strand: Strand) -> Option<&Asked> {
        self.requests.iter().rev().find(|asked| match strand.op {
            Some(_) => asked.strand.op == strand.op,
            None => asked.strand == strand,
        })
    }

    pub fn asked(&self, op: OpId) -> Option<&Asked> {
        self.requests.iter().find(|it| it.strand.op == Some(op))
    }

    /// What answered an operation's client.
    pub fn decision(&self, op: OpId) -> Option<&Decision> {
        let write = self.asked(op)?.write().is_some();
        let own = |it: &&Decision| it.strand.op == Some(op) && it.write == write;
        self.decisions.iter().find(own)
    }

    pub fn births_of(&self, op: OpId) -> impl Iterator<Item = &Birth> {
        (self.births.iter()).filter(move |birth| birth.strand.op == Some(op))
    }

    pub fn birth(&self, sibling: &Sibling) -> Option<&Birth> {
        Some(&self.births[(*self.vtags.get(&sibling.vtag)?)?])
    }

    pub fn flights_of(&self, op: OpId) -> impl Iterator<Item = &Flight> + Clone {
        (self.flights.iter()).filter(move |flight| flight.strand.op == Some(op))
    }

    /// A replica's answer to a read: the message, and the copy in it.
    pub fn reply(&self, read: Strand, vnode: Vnode) -> Option<(&Flight, Option<&Object>)> {
        self.flights
            .iter()
            .find_map(|flight| match &flight.message {
                Message::Held { object, .. } if flight.strand == read && flight.is_from(vnode) => {
                    Some((flight, object.as_ref()))
                }
                _ => None,
            })
    }

    /// The changes up to and including an instant.
    pub fn changes_until(&self, time: Nanos) -> &[Change] {
        &self.changes[..self.changes.partition_point(|change| change.at <= time)]
    }

    /// Every copy of the key at an instant.
    pub fn copies_at(&self, time: Nanos) -> Map<Vnode, &Object> {
        self.copies_after(self.changes_until(time).len())
    }

    /// Every copy of the key after so many changes.
    pub fn copies_after(&self, changes: usize) -> Map<Vnode, &Object> {
        let mut copies: Map<_, _> = self.initial.iter().map(|(at, it)| (*at, it)).collect();
        for change in &self.changes[..changes] {
            match &change.after {
                Some(object) => _ = copies.insert(change.vnode, object),
                None => _ = copies.swap_remove(&change.vnode),
            }
        }
        copies.sort_unstable_keys();
        copies
    }

    /// The vnodes that hold a sibling at an instant.
    pub fn holders(&self, vtag: u64, time: Nanos) -> Vec<Vnode> {
        let copies = self.copies_at(time).into_iter();
        let holding = copies.filter(|(_, copy)| has(Some(copy), vtag));
        holding.map(|(vnode, _)| vnode).collect()
    }

    pub fn ring_at(&self, time: Nanos) -> &Ring {
        &self.rings[self.rings.partition_point(|(at, _)| *at <= time).max(1) - 1].1
    }

    pub fn is_primary(&self, vnode: Vnode, time: Nanos) -> bool {
        self.ring_at(time).owner(vnode.partition) == vnode.node
    }
}

impl Asked {
    pub fn write(&self) -> Option<&Write> {
        match &self.request {
            Request::Write(write) => Some(write),
            _ => None,
        }
    }
}
