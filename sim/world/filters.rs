//! Holding back and dropping messages by kind.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{NodeId, NodeSet, Partition};
use ringsim_store::{Cause, MessageKind};

use super::queue::Event;
use super::{Scope, World};
use crate::history::FaultId;
use crate::trace::{Loss, What};

/// Picks out messages. A part that is empty matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    /// The kinds. With none, it matches all messages between two nodes, but not those within a
    /// node or between a node and a client.
    pub kinds: Vec<MessageKind>,
    /// The senders. A client's request counts as sent by its node.
    pub from: NodeSet,
    /// The receivers. A response counts as received by its node.
    pub to: NodeSet,
    /// The partition whose vnodes they are for or from. Only holds and drops look at this.
    pub partition: Option<Partition>,
}

impl Selector {
    #[inline]
    pub(super) fn matches(&self, from: NodeId, to: NodeId, kind: MessageKind) -> bool {
        let among = |nodes: &NodeSet, node| nodes.is_empty() || nodes.contains(node);
        let of_kind = self.kinds.contains(&kind) || self.kinds.is_empty() && from != to;
        of_kind && among(&self.from, from) && among(&self.to, to)
    }

    fn selects(&self, it: &Passage) -> bool {
        self.matches(it.from, it.to, it.kind)
            && self.partition.is_none_or(|p| Some(p) == it.partition)
    }

    fn overlaps(&self, other: &Selector) -> bool {
        let meet = |a: &NodeSet, b: &NodeSet| {
            a.is_empty() || b.is_empty() || !a.intersection(b).is_empty()
        };
        let kinds = self.kinds.is_empty()
            || other.kinds.is_empty()
            || self.kinds.iter().any(|kind| other.kinds.contains(kind));
        let partitions = self
            .partition
            .zip(other.partition)
            .is_none_or(|(a, b)| a == b);
        kinds && partitions && meet(&self.from, &other.from) && meet(&self.to, &other.to)
    }

    /// Whether this selects everything that `other` does.
    fn covers(&self, other: &Selector) -> bool {
        let within = |own: &NodeSet, theirs: &NodeSet| {
            own.is_empty() || !theirs.is_empty() && theirs.is_subset(own)
        };
        let kinds = self.kinds.is_empty()
            || !other.kinds.is_empty() && other.kinds.iter().all(|kind| self.kinds.contains(kind));
        let partitions = self.partition.is_none() || self.partition == other.partition;
        kinds && partitions && within(&self.from, &other.from) && within(&self.to, &other.to)
    }
}

/// One message's arrival, as far as filters tell it from others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Passage {
    from: NodeId,
    to: NodeId,
    kind: MessageKind,
    partition: Option<Partition>,
    strand: Strand,
}

/// A hold or a drop.
#[derive(Debug)]
pub struct Filter {
    pub(super) id: usize,
    selector: Selector,
    /// The parts of it that have been released.
    released: Vec<Selector>,
    /// For a drop, the chance that it takes a message.
    chance: Option<f64>,
    /// How many more messages it takes.
    left: u64,
    held: Vec<(Passage, Event)>,
}

impl Filter {
    /// Holds messages until they are released.
    pub fn hold(selector: Selector) -> Filter {
        Filter {
            id: 0,
            selector,
            released: Vec::new(),
            chance: None,
            left: u64::MAX,
            held: Vec::new(),
        }
    }

    /// Drops each message with `chance`, until they are released or `count` have been dropped.
    pub fn drop(selector: Selector, chance: f64, count: Option<u64>) -> Filter {
        Filter {
            chance: Some(chance),
            left: count.unwrap_or(u64::MAX),
            ..Filter::hold(selector)
        }
    }

    fn takes(&self, selects: impl Fn(&Selector) -> bool, draw: Cause) -> bool {
        self.left > 0
            && selects(&self.selector)
            && !self.released.iter().any(selects)
            && self.chance.is_none_or(|chance| draw.fraction() < chance)
    }
}

impl World {
    /// Puts a filter in force, and returns its number.
    pub fn add_filter(&mut self, filter: Filter) -> usize {
        let id = self.faults.next_id();
        self.filters.push(Filter { id, ..filter });
        id
    }

    /// Ends the holds and drops of the selected messages, and delivers what they held. Returns
    /// whether there were any.
    pub fn release(&mut self, selector: &Selector) -> bool {
        let mut any = false;
        for filter in &mut self.filters {
            if selector.overlaps(&filter.selector) {
                any = true;
                filter.released.push(selector.clone());
                // Whatever is still to be held is caught again.
                for (_, event) in filter.held.drain(..) {
                    self.queue.push_message(self.now, event);
                }
            }
        }
        self.filters.retain(|f| !selector.covers(&f.selector));
        self.review_faults();
        any
    }

    /// Delivers the first `count` of the selected messages that are held, and leaves the holds in
    /// force. Returns whether there were any.
    pub fn let_through(&mut self, selector: &Selector, count: u64) -> bool {
        let before = self.passes.len();
        let held = (self.filters.iter_mut())
            .flat_map(|filter| filter.held.extract_if(.., |it| selector.selects(&it.0)));
        for (passage, event) in held.take(count as usize) {
            self.passes.push(passage);
            self.queue.push_message(self.now, event);
        }
        self.passes.len() > before
    }

    /// The hold or drop that the announcements from one node to another would meet.
    pub(super) fn filter_on_announcements(&self, from: NodeId, to: NodeId) -> Option<FaultId> {
        let selects =
            |it: &Selector| it.matches(from, to, MessageKind::Announce) && it.partition.is_none();
        let filter = self
            .filters
            .iter()
            .find(|it| selects(&it.selector) && !it.released.iter().any(selects))?;
        self.fault_where(|scope| matches!(scope, Scope::Filter(own) if *own == filter.id))
    }

    /// Whether a hold or a drop takes some of what the peers of ensembles on two nodes exchange.
    pub(super) fn filter_lies_between(&self, id: usize, a: NodeId, b: NodeId) -> bool {
        use MessageKind::{Election, Get, GetReply, Heartbeat, Put, PutReply};
        let takes = |it: &Selector, kind| it.matches(a, b, kind) || it.matches(b, a, kind);
        let mut kinds = [Heartbeat, Election, Get, GetReply, Put, PutReply].into_iter();
        let filter = self.filters.iter().find(|it| it.id == id);
        filter.is_some_and(|it| kinds.any(|kind| takes(&it.selector, kind)))
    }

    /// Gives an arriving message back, unless a filter takes it.
    pub(super) fn filter(
        &mut self,
        from: NodeId,
        to: NodeId,
        kind: MessageKind,
        mut strand: Strand,
        event: Event,
    ) -> Option<Event> {
        let route = u64::from(from.0) << 32 | u64::from(to.0) << 16 | kind as u64;
        let draw = strand.cause.named("drop").with(route);
        let partition = match &event {
            Event::Deliver(packet) => packet.message.partition(),
            _ => None,
        };
        let passage = Passage {
            from,
            to,
            kind,
            partition,
            strand,
        };
        if let Some(at) = self.passes.iter().position(|it| *it == passage) {
            self.passes.swap_remove(at);
            return Some(event);
        }
        let selects = |selector: &Selector| selector.selects(&passage);
        let mut filters = self.filters.iter();
        let Some(at) = filters.position(|filter| filter.takes(selects, draw)) else {
            return Some(event);
        };
        let (id, chance) = (self.filters[at].id, self.filters[at].chance);
        self.faults.touch_filter(id);
        self.record(&mut strand, to, |world| {
            let dropped = chance.map(|_| What::Lost(from, kind, Loss::Dropped));
            let fault =
                world.fault_where(|scope| matches!(scope, Scope::Filter(own) if *own == id));
            (dropped.unwrap_or(What::Held(from, kind)), fault)
        });
        let filter = &mut self.filters[at];
        if filter.chance.is_none() {
            filter.held.push((passage, event));
            return None;
        }
        filter.left -= 1;
        if filter.left == 0 {
            self.filters.remove(at);
            self.review_faults();
        }
        None
    }
}
