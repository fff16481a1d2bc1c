//! A vnode's backend: the one place where its data changes, and what survives a loss of power.

use super::{Stored, Vnode};
use crate::node::{Io, Note, Why};
use crate::object::{Key, Object};

/// A key's place in the backend, so that a write looks it up once.
#[derive(Clone, Copy)]
pub(super) struct Place(Option<usize>);

impl Vnode {
    #[inline]
    pub(super) fn find(&self, key: &Key) -> (Place, Option<&Object>) {
        match self.objects.get_full(key) {
            Some((at, _, stored)) => (Place(Some(at)), Some(&stored.object)),
            None => (Place(None), None),
        }
    }

    /// Writes or removes `key`. The change is lost if the power goes before the next sync.
    #[inline]
    pub(super) fn write(&mut self, key: &Key, place: Place, new: Option<Object>, io: &mut Io) {
        self.sync_if_due(io);
        let syncs = self.syncs;
        let old = self.replace(key, place, new, io);
        if old.as_ref().is_none_or(|old| old.written_in != syncs) {
            if self.on_disk.is_empty() {
                self.sync_at = io.now + io.config.sync_every;
            }
            self.on_disk.push((key.clone(), old.map(|old| old.object)));
        }
    }

    /// Every change to the data passes here, and so does whatever is derived from the data.
    #[inline]
    fn replace(
        &mut self,
        key: &Key,
        place: Place,
        new: Option<Object>,
        io: &mut Io,
    ) -> Option<Stored> {
        if let Some(transfer) = &mut self.transfer {
            transfer.unsent.insert(key.clone());
        }
        let old = place.0.map(|at| &self.objects[at].object);
        self.scans.update(key, old, new.as_ref(), io);
        if let Some(trees) = &mut self.trees {
            old.into_iter()
                .chain(&new)
                .for_each(|object| trees.toggle(object, io.catalog));
        }
        let written_in = self.syncs;
        match (place.0, new.map(|object| Stored { object, written_in })) {
            (Some(at), Some(new)) => Some(std::mem::replace(&mut self.objects[at], new)),
            (Some(at), None) => self.objects.swap_remove_index(at).map(|(_, old)| old),
            (None, Some(new)) => self.objects.insert(key.clone(), new),
            (None, None) => None,
        }
    }

    /// Adds to the causal record that `key` is about to become `after`.
    #[inline]
    pub(super) fn record(
        &self,
        key: &Key,
        why: Why,
        incoming: Option<&Object>,
        after: Option<&Object>,
        io: &mut Io,
    ) {
        let skew = io.skew;
        io.note(|| Note::Stored {
            skew,
            partition: self.partition,
            key: key.clone(),
            why,
            incoming: incoming.cloned(),
            before: self.get(key).cloned(),
            after: after.cloned(),
        });
    }

    #[inline]
    fn sync_if_due(&mut self, io: &Io) {
        if io.now >= self.sync_at && !self.on_disk.is_empty() {
            self.sync();
        }
    }

    /// Flushes every write so far.
    pub fn sync(&mut self) {
        self.on_disk.clear();
        self.syncs = self.syncs.wrapping_add(1);
    }

    /// Goes back to what the disk itself holds. Returns whether that undid any write.
    pub fn lose_unsynced(&mut self, io: &mut Io) -> bool {
        self.sync_if_due(io);
        let any = !self.on_disk.is_empty();
        for (key, object) in std::mem::take(&mut self.on_disk).into_iter().rev() {
            self.record(&key, Why::PowerLost, None, object.as_ref(), io);
            self.replace(&key, self.find(&key).0, object, io);
        }
        self.sync();
        any
    }

    /// Removes one key, or all, for good. Returns how many there were.
    pub fn erase(&mut self, only: Option<&Key>, why: Why, io: &mut Io) -> usize {
        let keys: Vec<Key> = match only {
            Some(key) => Vec::from_iter(self.get(key).map(|_| key.clone())),
            None => self.objects.keys().rev().cloned().collect(),
        };
        for key in &keys {
            self.record(key, why, None, None, io);
            self.replace(key, self.find(key).0, None, io);
        }
        let spared = |key: &Key| only.is_some_and(|only| only != key);
        self.on_disk.retain(|(key, _)| spared(key));
        keys.len()
    }
}
