//! One vnode's secondary indexes, and the batches that a scan reads from them.

use std::collections::BTreeSet;
use std::ops::Bound;

use bytes::Bytes;

use super::{Hit, Postings, Selection};
use crate::pattern::Pattern;
use crate::{Bucket, Key, Map, Object, Term};

/// The sorted views of one backend's objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Indexes {
    entries: Map<(Bucket, Bytes), Postings>,
    /// A bucket's keys are sorted when a scan first needs them, so other buckets pay nothing.
    keys: Map<Bucket, BTreeSet<Key>>,
}

/// What one stretch of a fold found.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Batch {
    pub hits: Vec<Hit>,
    /// How many entries were read, including those that did not pass.
    pub read: usize,
    /// Whether the fold ends here.
    pub last: bool,
}

/// Where a batch starts, and what goes into it.
pub(crate) struct Cursor<'a> {
    pub selection: &'a Selection,
    /// The last hit of the batch before.
    pub after: Option<&'a Hit>,
    pub size: usize,
    /// The coverage plan's filter.
    pub admits: &'a dyn Fn(&Key) -> bool,
}

fn entries_of(object: Option<&Object>) -> impl Iterator<Item = &(Bytes, Term)> {
    let siblings = object.into_iter().flat_map(Object::siblings);
    siblings.flat_map(|sibling| &sibling.content.metadata().indexes)
}

impl Indexes {
    /// Forgets an object, with its key.
    pub fn remove(&mut self, object: &Object) {
        self.update_keys(object.key(), true, false);
        self.update_entries(object.key(), Some(object), None);
    }

    /// Follows a change of the version of `key` that is indexed.
    #[inline]
    pub fn update_entries(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        // With no entries here, the old version has none.
        let old = old.filter(|_| !self.entries.is_empty());
        if entries_of(old).eq(entries_of(new)) {
            return;
        }
        for (index, term) in entries_of(old) {
            self.postings(key, index).remove(term, key);
        }
        for (index, term) in entries_of(new) {
            self.postings(key, index).insert(term, key);
        }
    }

    /// Follows a change of whether the backend has `key`.
    #[inline]
    pub fn update_keys(&mut self, key: &Key, was_present: bool, present: bool) {
        if !self.keys.is_empty()
            && was_present != present
            && let Some(keys) = self.keys.get_mut(key.bucket())
        {
            match present {
                true => keys.insert(key.clone()),
                false => keys.remove(key),
            };
        }
    }

    fn postings(&mut self, key: &Key, index: &Bytes) -> &mut Postings {
        let name = (key.bucket().clone(), index.clone());
        self.entries.entry(name).or_default()
    }

    /// Reads the next batch. `stored` is every key of the backend, in any order.
    pub fn read<'a>(&mut self, cursor: &Cursor, stored: impl Iterator<Item = &'a Key>) -> Batch {
        match cursor.selection {
            Selection::Entries {
                bucket,
                index,
                low,
                after,
                high,
                with_terms,
                regex,
            } => {
                let (low, after) = match cursor.after {
                    Some(hit) => (hit.term.as_ref().unwrap_or(low), Some(&hit.key)),
                    None => (low, after.as_ref()),
                };
                let postings = self.entries.get(&(bucket.clone(), index.clone()));
                let entries = postings.into_iter().flat_map(|all| all.seek(low, after));
                cursor.fill(
                    entries
                        .take_while(|(term, _)| term <= high)
                        .map(|(term, key)| {
                            let passes = !matches!(term, Term::Bin(text) if !fits(regex, text));
                            passes.then(|| (with_terms.then_some(term), key))
                        }),
                )
            }
            Selection::Keys {
                bucket,
                low,
                high,
                regex,
            } => {
                let sort = || {
                    stored
                        .filter(|key| key.bucket() == bucket)
                        .cloned()
                        .collect()
                };
                let keys = self.keys.entry(bucket.clone()).or_insert_with(sort);
                let low = cursor
                    .after
                    .map_or(low.as_ref(), |hit| Bound::Excluded(&hit.key));
                let keys = keys.range::<Key, _>((low, Bound::Unbounded));
                let keys =
                    keys.take_while(|key| high.as_ref().is_none_or(|high| key.name() <= high));
                cursor.fill(keys.map(|key| fits(regex, key.name()).then_some((None, key))))
            }
            Selection::Buckets(bucket_type) => buckets(bucket_type.as_ref(), stored),
        }
    }
}

fn fits(regex: &Option<Pattern>, text: &[u8]) -> bool {
    regex.as_ref().is_none_or(|regex| regex.0.is_match(text))
}

impl Cursor<'_> {
    /// Reads entries until the batch is full. `None` is one that the query rejects.
    fn fill<'a>(
        &self,
        entries: impl Iterator<Item = Option<(Option<&'a Term>, &'a Key)>>,
    ) -> Batch {
        let (mut hits, mut read) = (Vec::new(), 0);
        for entry in entries {
            read += 1;
            if let Some((term, key)) = entry.filter(|(_, key)| (self.admits)(key)) {
                let (term, key) = (term.cloned(), key.clone());
                hits.push(Hit { term, key });
                if hits.len() == self.size {
                    break;
                }
            }
        }
        let last = hits.len() < self.size;
        Batch { hits, read, last }
    }
}

/// One key of each bucket. Riak finds buckets by reading every key, and does not filter them.
fn buckets<'a>(bucket_type: Option<&Bytes>, stored: impl Iterator<Item = &'a Key>) -> Batch {
    let mut read = 0;
    let examples: Map<_, _> = stored
        .inspect(|_| read += 1)
        .filter(|key| key.bucket().bucket_type() == bucket_type)
        .map(|key| (key.bucket(), key))
        .collect();
    let hit = |key: &Key| Hit {
        term: None,
        key: key.clone(),
    };
    let hits = examples.into_values().map(hit).collect();
    Batch {
        hits,
        read,
        last: true,
    }
}
