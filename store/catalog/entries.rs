//! The part of a catalog that nodes gossip, and how two nodes' copies of it combine.
//!
//! Riak keeps untyped buckets' properties in the ring, and types and their buckets in the cluster's
//! metadata. Each settles a conflict in its own way.

use std::sync::Arc;

use bytes::Bytes;

use crate::Map;
use crate::object::datatype::Actor;
use crate::object::{Bucket, Causality, Clock};
use crate::props::Props;
use crate::ring::NodeId;
use crate::time::Micros;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entries {
    /// Counts each node's changes, and those of them that were to untyped buckets.
    pub clock: Clock,
    pub ring_clock: Clock,
    pub types: Map<Bytes, Arc<Entry>>,
    pub buckets: Map<Bucket, Arc<Entry>>,
    /// Whether any entry has ever named a search index.
    pub feeds_search: bool,
}

/// The full list of a type's or a bucket's properties.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entry {
    /// `None` for a bucket that has been reset.
    pub props: Option<Props>,
    /// The changes that its writer knew of.
    clock: Clock,
    date: Micros,
    /// The highest node that has held it in a tie, and the node that wrote it.
    precedence: (u16, u16),
}

impl Entries {
    /// The properties of each type, and of each bucket that has its own.
    pub fn props(&self) -> impl Iterator<Item = &Props> {
        let entries = self.types.values().chain(self.buckets.values());
        entries.filter_map(|entry| entry.props.as_ref())
    }

    /// An entry that every node has from the start.
    pub fn settled(&mut self, props: Option<Props>) -> Arc<Entry> {
        self.feeds_search |= props.as_ref().is_some_and(|it| it.search_index.is_some());
        Arc::new(Entry {
            props,
            ..Entry::default()
        })
    }

    /// An entry that `writer` makes now, in place of all that it knows.
    pub fn written(&mut self, props: Option<Props>, writer: NodeId, date: Micros) -> Arc<Entry> {
        self.clock.increment(actor(writer), 0);
        let mut entry = self.settled(props);
        let new = Arc::make_mut(&mut entry);
        (new.clock, new.date, new.precedence) = (self.clock.clone(), date, (0, writer.0));
        entry
    }

    /// What node `us`, which holds these, makes of node `them`'s.
    pub fn merge(&self, theirs: &Entries, us: NodeId, them: NodeId) -> Entries {
        let (mut merged, rings) = (self.clone(), self.ring_clock.compare(&theirs.ring_clock));
        merged.clock.merge(&theirs.clock);
        merged.ring_clock.merge(&theirs.ring_clock);
        merged.feeds_search |= theirs.feeds_search;
        for (name, other) in &theirs.types {
            let own = merged.types.entry(name.clone()).or_insert(other.clone());
            *own = settle(own, other, own.clock.compare(&other.clock), later_whole);
        }
        for (bucket, other) in &theirs.buckets {
            let own = merged
                .buckets
                .entry(bucket.clone())
                .or_insert(other.clone());
            *own = match (bucket.bucket_type(), rings) {
                (Some(_), _) => settle(own, other, own.clock.compare(&other.clock), by_property),
                (None, Causality::Concurrent) => settle(own, other, rings, |a, b| {
                    later_second((a, us.0), (b, them.0))
                }),
                (None, _) => settle(own, other, rings, |a, b| later_second((a, 0), (b, 0))),
            };
        }
        merged
    }
}

pub(super) fn actor(node: NodeId) -> Actor {
    Actor(node.0.into())
}

/// The entry that follows the other or, if neither does, what `conflict` makes of the two.
fn settle(
    own: &Arc<Entry>,
    other: &Arc<Entry>,
    order: Causality,
    conflict: impl Fn(&Entry, &Entry) -> Entry,
) -> Arc<Entry> {
    match order {
        Causality::Before => other.clone(),
        _ if order == Causality::After || Arc::ptr_eq(own, other) || own == other => own.clone(),
        _ => {
            let mut clock = own.clock.clone();
            clock.merge(&other.clock);
            Arc::new(Entry {
                clock,
                ..conflict(own, other)
            })
        }
    }
}

/// For a type: the later microsecond.
fn later_whole(a: &Entry, b: &Entry) -> Entry {
    std::cmp::max_by_key(a, b, |it| (it.date, it.precedence)).clone()
}

/// For an untyped bucket: the later second, and on a tie the entry of the higher holder.
fn later_second(a: (&Entry, u16), b: (&Entry, u16)) -> Entry {
    let rank = |(entry, holder): &(&Entry, u16)| {
        let (highest, writer) = entry.precedence;
        (
            entry.date / 1_000_000,
            (highest.max(*holder), writer),
            entry.date,
        )
    };
    let winner = std::cmp::max_by_key(a, b, rank);
    Entry {
        precedence: rank(&winner).1,
        ..winner.0.clone()
    }
}

/// For a typed bucket: property by property. A change beats a reset, where Riak would crash.
fn by_property(a: &Entry, b: &Entry) -> Entry {
    let props = match (&a.props, &b.props) {
        (Some(a), Some(b)) => Some(a.resolve(b)),
        (a, b) => a.as_ref().or(b.as_ref()).cloned(),
    };
    Entry {
        props,
        ..later_whole(a, b)
    }
}
