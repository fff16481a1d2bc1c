//! A vnode's hash trees: one for each preflist that it serves.
//!
//! Only the roots are kept, and only once an exchange has asked for one. The leaves are
//! read from the data when two roots differ.

use smallvec::SmallVec;

use super::Data;
use crate::catalog::Catalog;
use crate::object::{Key, Object};
use crate::protocol::entropy::Range;
use crate::random::Cause;
use crate::ring::Ring;
use crate::time::{Nanos, SECOND};

/// A tree is built again from the data after this long.
const LIFETIME: Nanos = 7 * 86_400 * SECOND;

/// The hash of a key and its clock. As in Riak, it does not cover the value.
fn leaf(object: &Object) -> u64 {
    let key = Cause(object.key().position());
    let entries = object.clock().entries().iter();
    let each = entries.map(|it| {
        key.with(it.actor.0 ^ u64::from(it.counter).wrapping_mul(0x9e37_79b9_7f4a_7c15))
            .0
    });
    each.fold(key.0, u64::wrapping_add)
}

/// For each range, the exclusive or of its leaves.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trees {
    /// Only its size matters, which never changes.
    ring: Ring,
    /// The catalog's revision when they were built. Another `n_val` moves keys between trees.
    revision: u64,
    roots: SmallVec<[(Range, u64); 5]>,
}

impl Trees {
    /// Adds those of a key's `versions` that are not in its tree, and removes those that are.
    pub fn toggle<'a>(
        &mut self,
        key: &Key,
        versions: impl IntoIterator<Item = &'a Object>,
        catalog: &Catalog,
    ) {
        let range = Range::of(key, &self.ring, catalog);
        let change = versions.into_iter().fold(0, |all, it| all ^ leaf(it));
        match self.roots.iter_mut().find(|(other, _)| *other == range) {
            Some((_, root)) => *root ^= change,
            None => self.roots.push((range, change)),
        }
    }
}

impl Data {
    fn hashed(&self) -> impl Iterator<Item = &Object> {
        (self.objects()).chain(self.ghosts.values().map(|(object, _)| object))
    }

    /// Leaves objects in the trees that have just been lost behind their back.
    pub fn haunt(&mut self, lost: Vec<Object>, now: Nanos) {
        lost.into_iter().for_each(|it| self.leave_in_trees(it, now));
        self.trees = None;
    }

    /// Keeps the leaf of an object that is gone, and that the trees have not been told of.
    pub(super) fn leave_in_trees(&mut self, gone: Object, now: Nanos) {
        self.ghosts
            .insert(gone.key().clone(), (gone, now + LIFETIME));
    }

    /// Takes out of the trees what was lost before `time`, less their lifetime.
    pub fn expire_trees(&mut self, time: Nanos) {
        let before = self.ghosts.len();
        self.ghosts.retain(|_, (_, found_out)| *found_out > time);
        self.trees.take_if(|_| self.ghosts.len() < before);
    }

    /// Makes the trees say what the data does of `key`.
    pub fn rehash(&mut self, key: &Key, catalog: &Catalog) {
        if let (Some((ghost, _)), Some(trees)) = (self.ghosts.swap_remove(key), &mut self.trees) {
            trees.toggle(key, [&ghost], catalog);
        }
    }

    /// Builds the trees, unless they are up to date.
    pub fn build_trees(&mut self, ring: &Ring, catalog: &Catalog) {
        let revision = catalog.revision();
        if self
            .trees
            .as_ref()
            .is_none_or(|trees| trees.revision != revision)
        {
            let mut trees = Trees {
                ring: ring.clone(),
                revision,
                roots: SmallVec::new(),
            };
            self.hashed()
                .for_each(|object| trees.toggle(object.key(), [object], catalog));
            self.trees = Some(trees);
        }
    }

    /// The roots of the trees as they were last built. An empty range may be left out.
    pub fn roots(&self) -> &[(Range, u64)] {
        self.trees.as_ref().map_or(&[], |trees| &trees.roots)
    }

    /// The root of one tree, which is 0 for an empty one.
    pub fn root(&self, range: Range) -> u64 {
        self.roots()
            .iter()
            .find(|(other, _)| *other == range)
            .map_or(0, |(_, root)| *root)
    }

    fn within(
        &self,
        range: Range,
        ring: &Ring,
        catalog: &Catalog,
    ) -> impl Iterator<Item = &Object> {
        (self.hashed()).filter(move |object| Range::of(object.key(), ring, catalog) == range)
    }

    /// The keys of one tree, with their hashes.
    pub fn leaves(&self, range: Range, ring: &Ring, catalog: &Catalog) -> Vec<(Key, u64)> {
        let within = self.within(range, ring, catalog);
        within.map(|it| (it.key().clone(), leaf(it))).collect()
    }

    /// The keys of one tree whose leaves `other` does not have.
    pub fn leaves_beyond(
        &self,
        other: Option<&Data>,
        range: Range,
        ring: &Ring,
        catalog: &Catalog,
    ) -> impl Iterator<Item = &Key> {
        let is_shared = move |own: &Object| {
            other.is_some_and(|other| {
                let ghost = other.ghosts.get(own.key()).map(|it| &it.0);
                (other.get(own.key()).into_iter().chain(ghost)).any(|it| leaf(it) == leaf(own))
            })
        };
        let within = self.within(range, ring, catalog);
        within.filter(move |it| !is_shared(it)).map(Object::key)
    }
}
