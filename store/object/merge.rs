//! How versions of one key combine: at a replica, at a read, and at a coordinator.

use std::sync::Arc;

use super::datatype::Actor;
use super::{
    Causality, Clock, Content, Discard, Discards, Dot, Key, Object, Rule, Sibling, Siblings,
};
use crate::props::Props;

impl Object {
    /// What a replica or a read keeps of two versions. Only a strictly dominated one is
    /// discarded whole. The result is one of the two, not a copy, wherever it can be.
    #[must_use]
    pub(crate) fn merge(&self, other: &Object, props: &Props, discards: &mut Discards) -> Object {
        if self.is(other) {
            return self.clone();
        }
        if props.consistent {
            return match self.clock().version() < other.clock().version() {
                true => other.in_place_of(self, Rule::Version, discards),
                false => self.in_place_of(other, Rule::Version, discards),
            };
        }
        let causality = self.clock().compare(other.clock());
        match causality {
            Causality::After => return self.in_place_of(other, Rule::Clock, discards),
            Causality::Before => return other.in_place_of(self, Rule::Clock, discards),
            _ if props.write_once => return self.or_lower_hash(other, discards),
            Causality::Equal | Causality::Concurrent => {}
        }
        let ours = (self.siblings(), self.clock());
        let siblings = surviving(
            ours,
            (other.siblings(), other.clock()),
            props,
            Rule::Dot,
            discards,
        );
        if causality == Causality::Equal && siblings[..] == *self.siblings() {
            return self.clone();
        }
        let mut clock = self.clock().clone();
        clock.merge(other.clock());
        Object::new(self.key().clone(), clock, siblings)
    }

    /// Riak compares the SHA-1 of two write-once versions. A vtag is as arbitrary.
    fn or_lower_hash(&self, other: &Object, discards: &mut Discards) -> Object {
        let hash = |it: &Object| it.siblings()[0].vtag;
        match hash(self) <= hash(other) {
            true => self.in_place_of(other, Rule::Hash, discards),
            false => other.in_place_of(self, Rule::Hash, discards),
        }
    }

    /// This version, with nothing of `other`.
    #[inline]
    pub(crate) fn in_place_of(
        &self,
        other: &Object,
        rule: Rule,
        discards: &mut Discards,
    ) -> Object {
        Discard::list(other.siblings(), self.siblings(), |_| rule, discards);
        self.clone()
    }

    /// The merge of any number of versions. Those that another dominates go first, so that they
    /// add no siblings to a third.
    pub fn merge_all(
        versions: &[&Object],
        props: &Props,
        discards: &mut Discards,
    ) -> Option<Object> {
        let mut merged: Option<Object> = None;
        for version in versions {
            let is_later = |it: &&&Object| {
                !it.is(version) && it.clock().compare(version.clock()) == Causality::After
            };
            match (versions.iter().find(is_later), &merged) {
                (Some(later), _) => _ = later.in_place_of(version, Rule::Clock, discards),
                (None, Some(so_far)) => merged = Some(so_far.merge(version, props, discards)),
                (None, None) => merged = Some(Object::clone(version)),
            }
        }
        merged
    }

    /// The object as a bucket with `props` has it: one without `allow_mult` keeps one value, even
    /// of siblings that were stored while it had it, or by a node that believed so.
    #[must_use]
    #[inline]
    pub fn resolved(self, props: &Props, discards: &mut Discards) -> Object {
        if props.allow_mult || self.siblings().len() == 1 {
            return self;
        }
        let siblings = newest(self.siblings().iter());
        Discard::list(self.siblings(), &siblings, |_| Rule::Timestamp, discards);
        Object::new(self.key().clone(), self.clock().clone(), siblings)
    }
}

/// A client's write, about to be given its place in a key's history.
pub(crate) struct NewValue<'a> {
    pub key: &'a Key,
    /// The clock that the client sent.
    pub context: &'a Clock,
    pub sibling: Sibling,
    pub actor: Actor,
    pub seconds: u32,
}

impl NewValue<'_> {
    /// The object that the coordinating vnode stores in place of `stored`, and the write's dot.
    pub fn over(
        mut self,
        stored: Option<&Object>,
        props: &Props,
        discards: &mut Discards,
    ) -> (Object, Dot) {
        let rival = stored.filter(|s| !props.last_write_wins && !self.context.descends(s.clock()));
        let mut clock = self.context.clone();
        if let Some(rival) = rival {
            clock.merge(rival.clock());
        }
        let dot = clock.increment(self.actor, self.seconds);
        if props.dvv_enabled && self.sibling.content.crdt.is_none() {
            self.sibling.dot = Some(dot);
        }
        let is_state = |sibling: &Sibling| sibling.content.crdt.is_some();
        // An updated data type already has all that the stored state has.
        let rival =
            rival.filter(|old| !(is_state(&self.sibling) && old.siblings().iter().all(is_state)));
        let new = [self.sibling];
        let siblings = match rival {
            Some(old) => surviving(
                (&new, self.context),
                (old.siblings(), old.clock()),
                props,
                Rule::Context,
                discards,
            ),
            None => {
                if let Some(old) = stored {
                    let unseen = props.last_write_wins && !self.context.descends(old.clock());
                    let rule = if unseen { Rule::Arrival } else { Rule::Context };
                    Discard::list(old.siblings(), &new, |_| rule, discards);
                }
                Siblings::from_buf(new)
            }
        };
        if stored.is_some() {
            clock.prune(props, self.seconds);
        }
        (Object::new(self.key.clone(), clock, siblings), dot)
    }
}

type Side<'a> = (&'a [Sibling], &'a Clock);

/// The values that outlive a merge of two sides, in order. `covered` is the rule for those whose
/// dots the other side has seen.
fn surviving(
    ours: Side<'_>,
    theirs: Side<'_>,
    props: &Props,
    covered: Rule,
    discards: &mut Discards,
) -> Siblings {
    // A side that has seen a write and no longer holds it has overwritten it.
    let overwritten = |sibling: &Sibling, (held, clock): Side<'_>| {
        let dot = sibling.dot.filter(|_| props.dvv_enabled);
        dot.is_some_and(|dot| clock.covers(dot) && held.iter().all(|s| s.dot != Some(dot)))
    };
    let (mut left, mut right) = (ours.0, theirs.0);
    let kept = std::iter::from_fn(|| {
        loop {
            let (next, gone) = match (left, right) {
                ([], []) => return None,
                ([a, ..], [b, ..]) if a == b => {
                    (left, right) = (&left[1..], &right[1..]);
                    (a, false)
                }
                ([a, ..], _) if right.first().is_none_or(|b| a.stamp() <= b.stamp()) => {
                    left = &left[1..];
                    (a, overwritten(a, theirs))
                }
                _ => {
                    let b = &right[0];
                    right = &right[1..];
                    (b, overwritten(b, ours))
                }
            };
            if !gone {
                return Some(next);
            }
        }
    });
    let mut siblings = match props.allow_mult {
        true => {
            let mut all = Siblings::with_capacity(ours.0.len().max(theirs.0.len()));
            all.extend(kept.cloned());
            merge_datatypes(&mut all);
            all
        }
        false => newest(kept),
    };
    if siblings.is_empty() {
        // Pruned or rewound clocks can make each side seem to have overwritten the other.
        siblings = newest(ours.0.iter().chain(theirs.0));
    }
    for (side, other) in [(ours, theirs), (theirs, ours)] {
        let rule = |lost: &Sibling| match overwritten(lost, other) {
            true => covered,
            false => Rule::Timestamp,
        };
        Discard::list(side.0, &siblings, rule, discards);
    }
    siblings
}

/// The last-modified value. On a tie, a live value beats a tombstone.
fn newest<'a>(siblings: impl Iterator<Item = &'a Sibling>) -> Siblings {
    let winner = siblings.max_by_key(|s| (s.modified, !s.content.deleted, s.vtag));
    winner.map_or_else(Siblings::new, |s| Siblings::from_buf([s.clone()]))
}

/// Folds the states of a data type into the newest sibling that has one.
fn merge_datatypes(siblings: &mut Siblings) {
    let mut states = siblings.iter().filter_map(|s| s.content.crdt.as_deref());
    let (Some(first), Some(second)) = (states.next(), states.next()) else {
        return;
    };
    let mut merged = first.clone();
    merged.merge(second);
    states.for_each(|state| merged.merge(state));
    let Some(last) = siblings.iter().rposition(|s| s.content.crdt.is_some()) else {
        return;
    };
    siblings[last].content = Arc::new(Content::from(merged));
    let mut places = 0..;
    siblings.retain(|s| places.next() == Some(last) || s.content.crdt.is_none());
}
