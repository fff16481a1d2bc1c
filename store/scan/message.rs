//! What a scan's coordinator and its vnodes send each other.

use std::sync::Arc;

use super::Selection;
use super::index::Batch;
use crate::node::{self, RequestId};
use crate::ring::{KeyFilter, NodeId, Partition};
use crate::search::{Matches, Search};
use crate::time::Nanos;

/// Tells a vnode to begin its part of a scan.
#[derive(Debug)]
pub struct Order {
    pub(super) coordinator: NodeId,
    pub(super) work: Arc<Work>,
    pub(super) filter: KeyFilter,
    pub(super) deadline: Nanos,
}

/// What every vnode of a plan does.
#[derive(Debug)]
pub(crate) enum Work {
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
#[derive(Clone, Debug)]
pub struct Message {
    pub(super) id: RequestId,
    pub(super) partition: Partition,
    /// The number of the batch that it carries or asks for, which tells a duplicate.
    pub(super) serial: u32,
    pub(super) body: Body,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    Part(Part),
    /// Acknowledges a batch, and so asks for the next.
    Next,
    Stop,
}

/// Some of what a vnode found.
#[derive(Clone, Debug)]
pub(super) enum Part {
    Batch(Batch),
    Matches(Matches),
    IndexesNotSupported,
}

/// A message that a vnode sends once the time to read it has passed.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) to: NodeId,
    pub(super) message: Message,
}

impl Part {
    pub fn is_last(&self) -> bool {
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

impl From<Message> for node::Message {
    fn from(message: Message) -> node::Message {
        node::Message::Scan(Box::new(message))
    }
}
