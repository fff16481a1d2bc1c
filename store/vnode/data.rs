//! A vnode's backend: the one place where its data changes, and what survives a loss of power.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use super::Vnode;
use super::expiry::Ages;
use super::tree::Trees;
use crate::Map;
use crate::index::Indexes;
use crate::object::{Discard, Key, Object, Sibling, VnodeId};
use crate::protocol::Cx;
use crate::protocol::trace::{self, End, Note, Why};
use crate::ring::Partition;
use crate::solr::Shards;
use crate::time::{Micros, Nanos};

/// All that one vnode has on its node's disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Data {
    pub partition: Partition,
    pub(super) id: VnodeId,
    /// The last per-key epoch taken. Like the id, it is kept apart from the objects.
    pub(super) epoch: u32,
    pub(super) objects: Map<Key, Entry>,
    /// What the disk itself holds for each key that has been written since the last sync.
    on_disk: Vec<(Key, Option<Entry>)>,
    syncs: u32,
    /// When the operating system flushes the writes since the last sync.
    sync_at: Nanos,
    pub(super) indexes: Indexes,
    pub(super) shards: Shards,
    pub(super) trees: Option<Trees>,
    /// Objects that are gone and that the trees still have, each with when it is found out.
    pub(super) ghosts: Map<Key, (Object, Nanos)>,
    pub(super) ages: Ages,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    object: Object,
    /// The value of [`Data::syncs`] when it was written.
    written_in: u32,
    /// When that was, by the node's date.
    date: Micros,
    /// Whether the secondary indexes have its entries.
    is_indexed: bool,
}

/// A key's place in the backend, so that a write looks it up once.
#[derive(Clone, Copy)]
pub(super) struct Place(Option<usize>);

impl Hash for Data {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.partition, self.epoch, self.on_disk.len()).hash(state);
        self.objects().for_each(|it| it.hash(state));
    }
}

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
        self.find(key).1
    }

    #[inline]
    pub(super) fn find(&self, key: &Key) -> (Place, Option<&Object>) {
        let hint = key.hint(self.partition);
        let hinted = hint.load(Relaxed) as usize;
        if let Some((_, entry)) = self.objects.get_index(hinted).filter(|it| it.0.is(key)) {
            return (Place(Some(hinted)), Some(&entry.object));
        }
        let Some((at, _, entry)) = self.objects.get_full(key) else {
            return (Place(None), None);
        };
        hint.store(at as u32, Relaxed);
        (Place(Some(at)), Some(&entry.object))
    }

    /// Every object, in no useful order, but the same one in every run.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|entry| &entry.object)
    }

    /// Takes a copy from among the objects, and leaves all that is derived from it as it is.
    pub(super) fn take_out(&mut self, key: &Key) -> Option<Object> {
        let entry = self.objects.swap_remove(key)?;
        self.ages.by_date.remove(&(entry.date, key.clone()));
        Some(entry.object)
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

    /// Forgets when each copy was written and, unless it is to `flush` now, when it would.
    pub fn tidy(&mut self, flush: bool) {
        if flush {
            self.sync();
        }
        let older = self.on_disk.iter_mut().filter_map(|it| it.1.as_mut());
        for entry in self.objects.values_mut().chain(older) {
            (entry.written_in, entry.date) = ((entry.written_in == self.syncs).into(), 0);
        }
        (self.syncs, self.sync_at) = (1, Nanos::MAX);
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
    pub(super) fn write(&mut self, key: &Key, place: Place, new: Option<Object>, cx: &mut Cx) {
        self.store(key, place, new, true, cx);
    }

    /// The same, with no entries in secondary indexes.
    pub(super) fn write_unindexed(&mut self, object: Object, place: Place, cx: &mut Cx) {
        self.store(&object.key().clone(), place, Some(object), false, cx);
    }

    #[inline]
    fn store(
        &mut self,
        key: &Key,
        place: Place,
        new: Option<Object>,
        is_indexed: bool,
        cx: &mut Cx,
    ) {
        self.data.sync_if_due(cx.now);
        let new = new.map(|object| Entry {
            object,
            written_in: self.data.syncs,
            date: cx.clock(),
            is_indexed,
        });
        let old = self.replace(key, place, new, cx);
        if cx.config.expiry.is_some() {
            self.watch_expiry(cx);
        }
        let data = &mut *self.data;
        if old.as_ref().is_none_or(|old| old.written_in != data.syncs) {
            if data.on_disk.is_empty() {
                data.sync_at = cx.now + cx.config.sync_every;
            }
            data.on_disk.push((key.clone(), old));
        }
    }

    /// Every change to the data passes here, and so does whatever is derived from the data.
    #[inline]
    fn replace(&mut self, key: &Key, place: Place, new: Option<Entry>, cx: &Cx) -> Option<Entry> {
        if let Some(unsent) = self.activity.unsent.as_mut().filter(|it| it.follows_writes) {
            unsent.keys.insert(key.clone());
        }
        let data = &mut *self.data;
        if !data.ghosts.is_empty() {
            data.rehash(key, cx.catalog);
        }
        if cx.config.expiry.is_some() {
            data.sweep_husk(key);
            let dated = |entry: &Entry| (entry.date, key.clone());
            place
                .0
                .inspect(|&at| _ = data.ages.by_date.remove(&dated(&data.objects[at])));
            data.ages.by_date.extend(new.as_ref().map(dated));
        }
        let entries = [place.0.map(|at| &data.objects[at]), new.as_ref()];
        let [old, object] = entries.map(|it| it.map(|it| &it.object));
        let [was_indexed, indexed] =
            entries.map(|it| it.filter(|it| it.is_indexed).map(|it| &it.object));
        data.indexes
            .update_keys(key, old.is_some(), object.is_some());
        data.indexes.update_entries(key, was_indexed, indexed);
        if let Some(index) = cx.catalog.index_fed_by(key.bucket()) {
            data.shards.write(index, cx.now, key, object);
        }
        if let Some(trees) = &mut data.trees {
            trees.toggle(key, old.into_iter().chain(object), cx.catalog);
        }
        match (place.0, new) {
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
        for (key, entry) in std::mem::take(&mut self.data.on_disk).into_iter().rev() {
            let object = entry.as_ref().map(|it| &it.object);
            (self.data).record_removal(&key, Why::PowerLost, object, cx);
            self.replace(&key, self.data.find(&key).0, entry, cx);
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
        for (_, husk) in self.data.ages.husks.extract_if(.., |key, _| !spared(key)) {
            self.data.indexes.remove(&husk);
        }
        keys.len()
    }
}
