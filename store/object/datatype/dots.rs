//! The causal bookkeeping that sets, flags and maps share.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use smallvec::SmallVec;

use super::ParseError;

/// Who applies an operation: a vnode, never a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Actor(pub u64);

/// One event: an actor, and how many events it has had.
pub(super) type Dot = (Actor, u64);

/// At most one dot for each actor, in order. As a clock, a dot stands for all before it too.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Dots(SmallVec<[Dot; 1]>);

impl Dots {
    pub fn of(dot: Dot) -> Dots {
        Dots(SmallVec::from_buf([dot]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn place(&self, actor: Actor) -> Result<usize, usize> {
        self.0.binary_search_by_key(&actor, |dot| dot.0)
    }

    fn count(&self, actor: Actor) -> u64 {
        self.place(actor).map_or(0, |at| self.0[at].1)
    }

    /// The event that `actor` has next.
    pub fn next(&self, actor: Actor) -> Dot {
        (actor, self.count(actor) + 1)
    }

    pub fn covers(&self, (actor, count): Dot) -> bool {
        self.count(actor) >= count
    }

    pub fn descends(&self, other: &Dots) -> bool {
        other.0.iter().all(|&dot| self.covers(dot))
    }

    pub fn add(&mut self, dot: Dot) {
        match self.place(dot.0) {
            Ok(at) => self.0[at].1 = self.0[at].1.max(dot.1),
            Err(at) => self.0.insert(at, dot),
        }
    }

    pub fn merge(&mut self, other: &Dots) {
        other.0.iter().for_each(|&dot| self.add(dot));
    }

    /// The events that both clocks have seen.
    pub fn common(&self, other: &Dots) -> Dots {
        let shared = self
            .0
            .iter()
            .map(|&(actor, count)| (actor, count.min(other.count(actor))));
        Dots(shared.filter(|dot| dot.1 > 0).collect())
    }

    /// Drops the dots that `clock` has seen, unless `kept` lists them.
    pub fn drop_seen(&mut self, clock: &Dots, kept: Option<&Dots>) {
        self.0
            .retain(|dot| !clock.covers(*dot) || kept.is_some_and(|kept| kept.0.contains(dot)));
    }
}

/// Removals whose context was ahead of the replica. They are retried at each merge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Deferred<T>(BTreeMap<Dots, BTreeSet<T>>);

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Deferred(BTreeMap::new())
    }
}

impl<T: Ord + Clone> Deferred<T> {
    /// Remembers the removal of `item`, unless `clock` has seen all that its context has.
    pub fn note(&mut self, clock: &Dots, context: &Dots, item: &T) {
        if !clock.descends(context) {
            self.0
                .entry(context.clone())
                .or_default()
                .insert(item.clone());
        }
    }

    /// Empties this list, and returns its removals with those of `other`.
    pub fn take_with(&mut self, other: &Self) -> Vec<(Dots, T)> {
        let own = std::mem::take(&mut self.0);
        own.iter()
            .chain(&other.0)
            .flat_map(|(context, items)| items.iter().map(|item| (context.clone(), item.clone())))
            .collect()
    }
}

/// What a client had seen of a set or map. A removal that carries it removes only that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context(pub(super) Dots);

/// Starts every encoded context, so that none is empty: clients take that for no context.
const TAG: u8 = 0x83;

impl Context {
    /// Whether this has seen all that `other` has.
    pub fn descends(&self, other: &Context) -> bool {
        self.0.descends(&other.0)
    }

    /// The opaque form that clients get.
    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = self.0.0.iter().flat_map(|&(actor, count)| [actor.0, count]);
        std::iter::once(TAG)
            .chain(numbers.flat_map(u64::to_be_bytes))
            .collect()
    }

    /// Reads what [`Context::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Context, ParseError> {
        let Some((&TAG, rest)) = bytes.split_first() else {
            return Err(ParseError::Context);
        };
        let (entries, []) = rest.as_chunks::<16>() else {
            return Err(ParseError::Context);
        };
        let entries = entries.iter().map(|entry| u128::from_be_bytes(*entry));
        let dots: SmallVec<[Dot; 1]> = entries
            .map(|entry| (Actor((entry >> 64) as u64), entry as u64))
            .collect();
        if dots.is_sorted_by(|a, b| a.0 < b.0) {
            Ok(Context(Dots(dots)))
        } else {
            Err(ParseError::Context)
        }
    }

    /// The form that it has in JSON.
    pub fn to_base64(&self) -> String {
        STANDARD.encode(self.to_bytes())
    }

    /// Reads what [`Context::to_base64`] wrote.
    pub fn from_base64(text: &str) -> Result<Context, ParseError> {
        Context::from_bytes(&STANDARD.decode(text).map_err(|_| ParseError::Context)?)
    }
}
