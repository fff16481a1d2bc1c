//! What two primaries send each other to compare their hash trees.

use crate::catalog::Catalog;
use crate::object::Key;
use crate::ring::{Partition, Ring};
use crate::time::{MILLISECOND, Nanos};

/// From each length of the longest mailbox on, so many milliseconds pass between two keys.
const THROTTLE: [(usize, Nanos); 5] = [(200, 10), (500, 50), (750, 250), (900, 1000), (1100, 5000)];

/// How long anti-entropy waits after each key that it has read.
pub(super) fn pause(longest_mailbox: usize) -> Nanos {
    let tier = THROTTLE.iter().rfind(|tier| tier.0 <= longest_mailbox);
    tier.map_or(0, |tier| tier.1 * MILLISECOND)
}

/// The keys that have the same primaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    /// Their first primary.
    pub first: Partition,
    /// Their buckets' `n_val`.
    pub n: u16,
}

impl Range {
    /// That of `key`.
    #[inline]
    pub fn of(key: &Key, ring: &Ring, catalog: &Catalog) -> Range {
        Range::new(
            ring.partition_of(key.position()),
            catalog.props_of(key.bucket()).n_val,
            ring,
        )
    }

    /// That of the keys of one `n_val` whose first primary is `first`.
    pub fn new(first: Partition, n_val: u16, ring: &Ring) -> Range {
        Range {
            first,
            n: n_val.min(ring.size() as u16),
        }
    }
}

/// One step of an exchange between two primaries.
#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// The asker's root. An equal one gets no answer.
    Root(u64),
    /// Every key that the asked partition has in the range, with its hash.
    Leaves(Vec<(Key, u64)>),
    /// The keys that differed, which the asked partition is to hash again from its data.
    Rehash(Vec<Key>),
}

impl Message {
    pub(super) fn salt(&self) -> u32 {
        matches!(self.body, Body::Leaves(_)).into()
    }
}
