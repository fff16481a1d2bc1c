//! Stored objects: a key, a version vector, and one or more sibling values.

mod clock;
mod content;
pub mod datatype;
mod discard;
mod key;
mod merge;
mod term;
#[cfg(test)]
mod tests;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

pub use clock::{Causality, Clock, Dot, Entry, Version, VnodeId};
pub use content::{Content, Link, Metadata};
pub use discard::{Discard, Discards, Rule};
pub use key::{Bucket, Key};
pub(crate) use merge::NewValue;
pub use term::{QueryError, Term};

use crate::id::OpId;
use crate::random::Cause;
use crate::time::Micros;
use datatype::Crdt;

/// One of an object's values, as a coordinator stamped it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sibling {
    /// What the client wrote.
    pub content: Arc<Content>,
    /// When, by the coordinating node's clock.
    pub modified: Micros,
    /// Tells apart writes of equal content; HTTP shows it as the `ETag`.
    pub vtag: u64,
    /// The write that created it, where the bucket has `dvv_enabled`.
    pub dot: Option<Dot>,
    /// The operation that wrote it. Only the run's record reads this.
    pub write: OpId,
}

pub(crate) type Siblings = SmallVec<[Sibling; 1]>;

/// One version of a key. It is immutable and shared, so cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    key: Key,
    clock: Clock,
    /// Never empty, and sorted by [`Sibling::stamp`].
    siblings: Siblings,
    size: usize,
}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.clock().hash(state);
        self.siblings().iter().for_each(|it| it.vtag.hash(state));
    }
}

impl Sibling {
    /// The value of `write`, with a vtag that is new for each attempt to store it.
    #[inline]
    pub(crate) fn new(content: Arc<Content>, modified: Micros, write: OpId, cause: Cause) -> Self {
        Sibling {
            content,
            modified,
            vtag: cause.with(modified).0,
            dot: None,
            write,
        }
    }

    /// The writes that it stands for: its own or, for a data type, each actor's latest update.
    #[inline]
    pub fn writes(&self) -> impl Iterator<Item = OpId> {
        let state = self.content.crdt.as_deref();
        let own = state.is_none().then_some(self.write);
        own.into_iter()
            .chain(state.into_iter().flat_map(Crdt::tips))
    }

    /// The vtag as clients and scripts see it.
    pub fn etag(&self) -> String {
        format!("{:x}", self.vtag)
    }

    /// What orders siblings: oldest first.
    fn stamp(&self) -> (Micros, u64) {
        (self.modified, self.vtag)
    }

    /// Whether this value is one of `siblings`, which are in order.
    #[inline]
    pub(crate) fn is_among(&self, siblings: &[Sibling]) -> bool {
        (siblings.binary_search_by_key(&self.stamp(), Sibling::stamp)).is_ok()
    }
}

impl Object {
    pub(crate) fn new(key: Key, clock: Clock, siblings: Siblings) -> Object {
        debug_assert!(!siblings.is_empty());
        Object(Arc::new(Parts {
            key,
            clock,
            size: siblings.iter().map(|it| it.content.size()).sum(),
            siblings,
        }))
    }

    /// The object's key.
    #[inline]
    pub fn key(&self) -> &Key {
        &self.0.key
    }

    /// The causal context to send back with a write.
    #[inline]
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// The values, oldest first. There is at least one.
    #[inline]
    pub fn siblings(&self) -> &[Sibling] {
        &self.0.siblings
    }

    /// The bytes that clients have put in all its values.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    /// The [writes](Sibling::writes) of all its values.
    #[inline]
    pub fn writes(&self) -> impl Iterator<Item = OpId> {
        self.siblings().iter().flat_map(Sibling::writes)
    }

    /// Whether every sibling is a tombstone.
    #[inline]
    pub fn is_tombstone(&self) -> bool {
        self.siblings().iter().all(|s| s.content.deleted)
    }

    /// The state of the counter, set or map that the object holds.
    pub fn crdt(&self) -> Option<&Crdt> {
        let mut contents = self.siblings().iter().map(|s| &s.content);
        contents.find_map(|content| content.crdt.as_deref())
    }

    /// Whether the two are one allocation: a quick way to see that they are equal.
    #[inline]
    pub(crate) fn is(&self, other: &Object) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The same values under a changed clock.
    pub(crate) fn with_clock(&self, change: impl FnOnce(&mut Clock)) -> Object {
        let mut clock = self.clock().clone();
        change(&mut clock);
        Object::new(self.key().clone(), clock, self.0.siblings.clone())
    }
}
