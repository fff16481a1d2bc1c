//! A vnode's backend: the one place where its data changes, and what survives a loss of power.

use super::Vnode;
use super::tree::Trees;
use crate::Map;
use crate::index::Indexes;
use crate::object::{Discard, Key, Object, Sibling, VnodeId};
use crate::protocol::Cx;
use crate::protocol::trace::{self, End, Note, Why};
use crate::ring::Partition;
use crate::solr::Shards;
use crate::time::Nanos;

/// All that one vnode has on its node's disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Data {
    pub partition: Partition,
    pub(super) id: VnodeId,
    /// The last per-key epoch taken. Like the id, it is kept apart from the objects.
    pub(super) epoch: u32,
    pub(super) objects: Map<Key, Entry>,
    /// What the disk itself holds for each key that has been written since the last sync.
    on_disk: Vec<(Key, Option<Object>)>,
    syncs: u32,
    /// When the operating system flushes the writes since the last sync.
    sync_at: Nanos,
    pub(super) indexes: Indexes,
    pub(super) shards: Shards,
    pub(super) trees: Option<Trees>,
    /// Objects that are gone and that the trees still have, each with when it is found out.
    pub(super) ghosts: Map<Key, (Object, Nanos)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    object: Object,
    /// The value of [`Data::syncs`] when it was written.
    written_in: u32,
}

/// A key's place in the backend, so that a write looks it up once.
#[derive(Clone, Copy)]
pub(super) struct Place(Option<usize>);

impl Data {
    pub(super) fn new(partition: Partition, id: VnodeId) -> Data {
        Data {
            partition,
            id,
            ..Data::default()
        }
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|entry| &entry.object)
    }

    #[inline]
    pub(super) fn find(&self, key: &Key) -> (Place, Option<&Object>) {
        match self.objects.get_full(key) {
            Some((at, _, entry)) => (Place(Some(at)), Some(&entry.object)),
            None => (Place(None), None),
        }
    }

    /// Every object, in no useful order, but the same one in every run.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|entry| &entry.object)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    #[inline]
    fn sync_if_due(&mut self, now: Nanos) {
        if now >= self.sync_at && !self.on_disk.is_empty() {
            self.sync();
        }
    }

    /// Flushes every write so far.
    pub fn sync(&mut self) {
        self.on_disk.clear();
        self.syncs = self.syncs.wrapping_add(1);
    }

    /// Tells the trace of a change that is about to be made, or of an offer that changed nothing.
    #[inline]
    pub(super) fn record(
        &self,
        key: &Key,
        why: Why,
        incoming: Option<&Object>,
        after: Option<&Object>,
        discards: &[Discard],
        cx: &mut Cx,
    ) {
        let ends = discards.iter();
        (cx.trace.ends).extend(ends.map(|it| (it.lost.0, End::GaveWay(it.kept.0, it.rule))));
        cx.note(|| {
            Note::Stored(trace::Stored {
                partition: self.partition,
                key: key.clone(),
                why,
                incoming: incoming.cloned(),
                before: self.get(key).cloned(),
                after: after.cloned(),
                discards: discards.to_vec(),
            })
        });
    }

    /// Tells the trace that `key` is about to be removed, or to go back to an older copy.
    pub(super) fn record_removal(&self, key: &Key, why: Why, after: Option<&Object>, cx: &mut Cx) {
        let left = after.map_or(&[][..], Object::siblings);
        let held = self.get(key).into_iter().flat_map(Object::siblings);
        // What a vnode has handed off lives on at the receiver.
        let ended = held.filter(|it| why != Why::HandedOff && !it.is_among(left));
        let ended = ended.flat_map(Sibling::writes);
        (cx.trace.ends).extend(ended.map(|write| (write, End::Removed(why))));
        self.record(key, why, None, after, &[], cx);
    }
}

impl Vnode<'_> {
    /// Writes or removes `key`. The change is lost if the power goes before the next sync.
    #[inline]
    pub(super) fn write(&mut self, key: &Key, place: Place, new: Option<Object>, cx: &Cx) {
        self.data.sync_if_due(cx.now);
        let old = self.replace(key, place, new, cx);
        let data = &mut *self.data;
        if old.as_ref().is_none_or(|old| old.written_in != data.syncs) {
            if data.on_disk.is_empty() {
                data.sync_at = cx.now + cx.config.sync_every;
            }
            data.on_disk.push((key.clone(), old.map(|old| old.object)));
        }
    }

    /// Every change to the data passes here, and so does whatever is derived from the data.
    #[inline]
    fn replace(&mut self, key: &Key, place: Place, new: Option<Object>, cx: &Cx) -> Option<Entry> {
        if let Some(unsent) = &mut self.activity.unsent {
            unsent.1.insert(key.clone());
        }
        let data = &mut *self.data;
        if !data.ghosts.is_empty() {
            data.rehash(key, cx.catalog);
        }
        let old = place.0.map(|at| &data.objects[at].object);
        data.indexes.update(key, old, new.as_ref());
        if let Some(index) = cx.catalog.index_fed_by(key.bucket()) {
            data.shards.write(index, cx.now, key, new.as_ref());
        }
        if let Some(trees) = &mut data.trees {
            trees.toggle(key, old.into_iter().chain(&new), cx.catalog);
        }
        let written_in = data.syncs;
        match (place.0, new.map(|object| Entry { object, written_in })) {
            (Some(at), Some(new)) => Some(std::mem::replace(&mut data.objects[at], new)),
            (Some(at), None) => data.objects.swap_remove_index(at).map(|(_, old)| old),
            (None, Some(new)) => data.objects.insert(key.clone(), new),
            (None, None) => None,
        }
    }

    /// Goes back to what the disk itself holds. Returns whether that undid any write.
    pub fn lose_unsynced(&mut self, cx: &mut Cx) -> bool {
        self.data.sync_if_due(cx.now);
        let any = !self.data.on_disk.is_empty();
        for (key, object) in std::mem::take(&mut self.data.on_disk).into_iter().rev() {
            (self.data).record_removal(&key, Why::PowerLost, object.as_ref(), cx);
            self.replace(&key, self.data.find(&key).0, object, cx);
        }
        self.data.sync();
        any
    }

    /// Removes one key, or all, for good. Returns how many there were.
    pub fn erase(&mut self, only: Option<&Key>, why: Why, cx: &mut Cx) -> usize {
        let keys: Vec<Key> = match only {
            Some(key) => Vec::from_iter(self.data.get(key).map(|_| key.clone())),
            None => self.data.objects.keys().rev().cloned().collect(),
        };
        for key in &keys {
            self.data.record_removal(key, why, None, cx);
            self.replace(key, self.data.find(key).0, None, cx);
        }
        let spared = |key: &Key| only.is_some_and(|only| only != key);
        self.data.on_disk.retain(|(key, _)| spared(key));
        keys.len()
    }
}
