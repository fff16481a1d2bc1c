//! What a scan's coordinator and its vnodes send each other.

use std::sync::Arc;

use super::RequestId;
use crate::index::{Batch, Selection};
use crate::ring::{KeyFilter, NodeId, Partition};
use crate::solr::{Matches, Search};
use crate::time::Nanos;

/// Tells a vnode to begin its part of a scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub(crate) coordinator: NodeId,
    pub(crate) query: Arc<Query>,
    pub(crate) filter: KeyFilter,
    /// The true time after which its coordinator no longer waits.
    pub(crate) deadline: Nanos,
}

/// What every vnode of a plan does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Query {
    Fold {
        selection: Selection,
        /// No vnode needs to return more than this.
        limit: usize,
        /// Whether it is an index query, which not every backend can answer.
        needs_indexes: bool,
    },
    Search(Arc<Search>),
}

/// A message about one vnode's part of a running scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub(crate) id: RequestId,
    pub(crate) partition: Partition,
    /// The number of the batch that it carries or asks for, which tells a duplicate.
    pub(crate) serial: u32,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Part(Part),
    /// Acknowledges a batch, and so asks for the next.
    Next,
    Stop,
}

/// Some of what a vnode found.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    Batch(Batch),
    Matches(Matches),
    IndexesNotSupported,
    /// Its proxy refused the order.
    Overloaded,
}

/// A message that a vnode sends once the time to read it has passed.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub(crate) to: NodeId,
    pub(crate) message: Message,
}

impl Part {
    pub(crate) fn is_last(&self) -> bool {
        !matches!(self, Part::Batch(Batch { last: false, .. }))
    }
}

impl Message {
    /// Tells this message from the others that one scan sends over one link.
    pub(crate) fn salt(&self) -> u32 {
        let kind = match self.body {
            Body::Part(_) => 1,
            Body::Next => 2,
            Body::Stop => 3,
        };
        self.serial << 18 | kind << 16 | u32::from(self.partition)
    }
}

impl From<Message> for super::Message {
    fn from(message: Message) -> super::Message {
        super::Message::Scan(Box::new(message))
    }
}
