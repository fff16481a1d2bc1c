//! One vnode's share of a search index: the queue of its writes, and the documents committed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::SearchIndex;
use super::document::Document;
use super::request::{Matches, Search};
use super::schema::Schema;
use crate::index::Postings;
use crate::ring::{KeyFilter, Partition, Ring};
use crate::time::{MILLISECOND, Nanos};
use crate::{Key, Map, Object, Set, Term};

/// The queue goes to Solr when it has this many writes, or its first has waited `QUEUE_DELAY`.
const QUEUE_SIZE: usize = 10;
const QUEUE_DELAY: Nanos = 500 * MILLISECOND;
/// Solr makes what it has visible this long after the first of it arrived.
const COMMIT_DELAY: Nanos = 500 * MILLISECOND;

/// A key with its new object, or none once it is removed.
type Write = (Key, Option<Object>);

/// A vnode's share of every index, by the index's id.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shards(Map<u64, Shard>);

impl Shards {
    /// Queues what the vnode now holds under `key`, whose bucket feeds `index`.
    pub fn write(&mut self, index: &SearchIndex, now: Nanos, key: &Key, object: Option<&Object>) {
        self.0.entry(index.id).or_default().write(now, key, object);
    }

    /// The keys with writes that `search`, which has just been made, did not see.
    pub fn pending(&self, search: &Search) -> Set<&Key> {
        let shard = self.0.get(&search.index.id).into_iter();
        let writes = shard.flat_map(|it| it.uncommitted.iter().map(|it| &it.1).chain(&it.queue));
        writes.map(|(key, _)| key).collect()
    }

    /// The best matches among the keys that the vnode of `partition` answers for.
    pub fn search(
        &mut self,
        search: &Search,
        partition: Partition,
        ring: &Ring,
        filter: &KeyFilter,
        now: Nanos,
    ) -> Matches {
        let shard = self.0.entry(search.index.id).or_default();
        shard.refresh(now, partition, &search.index.schema);
        shard.search(search, |key| {
            let first = ring.partition_of(key.position());
            ring.distance(first, partition) < search.n.into() && filter.admits(ring, key.position())
        })
    }
}

/// A vnode's documents in one index.
///
/// Only a query can tell whether a commit has happened, so there are no timers: each write and
/// query first works out what would have happened by now.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shard {
    queue: Vec<Write>,
    flush_at: Nanos,
    /// Writes that Solr has, each with the time of the commit that shows it.
    uncommitted: VecDeque<(Nanos, Write)>,
    /// Committed writes whose fields are extracted when the next query comes.
    committed: Map<Key, Option<Object>>,
    documents: Map<Key, Vec<Arc<Document>>>,
    fields: Map<String, Postings>,
}

impl Shard {
    /// Queues what the vnode now holds under `key`.
    pub fn write(&mut self, now: Nanos, key: &Key, object: Option<&Object>) {
        self.catch_up(now);
        if self.queue.is_empty() {
            self.flush_at = now + QUEUE_DELAY;
        }
        self.queue.push((key.clone(), object.cloned()));
        if self.queue.len() == QUEUE_SIZE {
            self.flush(now);
        }
    }

    fn flush(&mut self, at: Nanos) {
        let pending = self.uncommitted.back().map(|(commit, _)| *commit);
        let commit = pending
            .filter(|&commit| commit > at)
            .unwrap_or(at + COMMIT_DELAY);
        self.uncommitted
            .extend(self.queue.drain(..).map(|write| (commit, write)));
    }

    fn catch_up(&mut self, now: Nanos) {
        if self.flush_at <= now {
            self.flush(self.flush_at);
        }
        let due = self
            .uncommitted
            .partition_point(|(commit, _)| *commit <= now);
        self.committed
            .extend(self.uncommitted.drain(..due).map(|(_, write)| write));
    }

    /// Makes every write that is committed by `now` visible.
    pub fn refresh(&mut self, now: Nanos, partition: Partition, schema: &Schema) {
        self.catch_up(now);
        for (key, object) in std::mem::take(&mut self.committed) {
            let old = self.documents.swap_remove(&key).unwrap_or_default();
            self.post(&old, Postings::remove);
            if let Some(object) = object {
                let new = Document::all_of(&object, partition, schema);
                self.post(&new, Postings::insert);
                self.documents.insert(key, new);
            }
        }
    }

    fn post(&mut self, documents: &[Arc<Document>], change: fn(&mut Postings, &Term, &Key)) {
        for document in documents {
            for (name, terms) in document.postings() {
                let postings = self.fields.entry(name.clone()).or_default();
                terms.for_each(|term| change(postings, term, &document.key));
            }
        }
    }

    /// The best matches among the keys that the plan `admits`.
    pub fn search(&self, search: &Search, admits: impl Fn(&Key) -> bool) -> Matches {
        let queries = search.filters.iter().chain([&search.query]);
        let narrowest = queries
            .filter_map(|query| query.candidates(&self.fields))
            .min_by_key(Vec::len);
        let keys: Set<&Key> = match narrowest {
            Some(keys) => keys.into_iter().collect(),
            None => self.documents.keys().collect(),
        };
        let mut matches = Matches::default();
        let admitted = keys.into_iter().filter(|key| admits(key));
        for document in admitted.flat_map(|key| &self.documents[key]) {
            let passes = search
                .filters
                .iter()
                .all(|filter| filter.score(document).is_some());
            if let Some(score) = search.query.score(document).filter(|_| passes) {
                matches.push(score, document);
            }
        }
        search.rank(&mut matches);
        matches
    }
}
