//! Which index entries a query matches, and which keys could have any.

use ringsim_store::Map;

use crate::check::lifetimes::Version;
use crate::history::{BucketId, History, Hit, KeyId, NameId, Op, Over, Query, Term};

/// An index term in a form that sorts as Riak sorts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry<'h> {
    /// The one entry that an existing key has in a listing, `$bucket` or `$key`.
    Key,
    Int(i64),
    Bin(&'h [u8]),
}

impl<'h> Entry<'h> {
    fn of(history: &'h History, term: Term) -> Self {
        match term {
            Term::Int(number) => Entry::Int(number),
            Term::Bin(name) => Entry::Bin(history.name_bytes(name)),
        }
    }

    /// The entry that a result stands for, if the reply tells.
    pub fn of_hit(history: &'h History, query: &Query, hit: &Hit) -> Option<Self> {
        match query.over {
            Over::Bucket | Over::Keys(..) => Some(Entry::Key),
            Over::Index { low, high, .. } => hit
                .term
                .or((low == high).then_some(low))
                .map(|term| Entry::of(history, term)),
        }
    }
}

/// Appends the entries that `query` should find while `key` is at `version`, sorted and without repeats.
pub(super) fn matching<'h>(
    history: &'h History,
    query: &Query,
    key: KeyId,
    version: &Version,
    into: &mut Vec<Entry<'h>>,
) {
    let Some(op) = version.op.filter(|_| version.exists) else {
        return;
    };
    let passes = |text: &[u8]| query.regex.as_ref().is_none_or(|it| it.is_match(text));
    match query.over {
        Over::Bucket => into.push(Entry::Key),
        Over::Keys(low, high) => {
            let name = history.key_name(key);
            if (history.name_bytes(low)..=history.name_bytes(high)).contains(&name) && passes(name)
            {
                into.push(Entry::Key);
            }
        }
        Over::Index { index, low, high } => {
            let start = into.len();
            let range = Entry::of(history, low)..=Entry::of(history, high);
            for entry in of_index(history, &history[op], index) {
                if range.contains(&entry)
                    && !matches!(entry, Entry::Bin(text) if !passes(text))
                    && let Err(at) = into[start..].binary_search(&entry)
                {
                    into.insert(start + at, entry);
                }
            }
        }
    }
}

/// Every entry that was ever written, in order, so that a narrow scan need not consider a whole bucket.
/// `None` stands for the `$key` index.
#[derive(Default)]
pub(super) struct EverWritten<'h>(Map<(BucketId, Option<NameId>), Entries<'h>>);

type Entries<'h> = Vec<(Entry<'h>, KeyId)>;

impl<'h> EverWritten<'h> {
    /// Appends the keys that may match `query`, out of the bucket's keys `all`. Some may be repeated.
    pub fn candidates(
        &mut self,
        history: &'h History,
        query: &Query,
        all: &[KeyId],
        into: &mut Vec<KeyId>,
    ) {
        let (index, low, high) = match query.over {
            Over::Bucket => return into.extend(all),
            Over::Keys(low, high) => (None, Term::Bin(low), Term::Bin(high)),
            Over::Index { index, low, high } => (Some(index), low, high),
        };
        let entries = self.0.entry((query.bucket, index)).or_insert_with(|| {
            let mut entries = match index {
                Some(index) => written(history, query.bucket, index),
                None => all
                    .iter()
                    .map(|&key| (Entry::Bin(history.key_name(key)), key))
                    .collect(),
            };
            entries.sort_unstable();
            entries.dedup();
            entries
        });
        let (low, high) = (Entry::of(history, low), Entry::of(history, high));
        let entries = &entries[entries.partition_point(|entry| entry.0 < low)..];
        let entries = &entries[..entries.partition_point(|entry| entry.0 <= high)];
        if entries.len() < all.len() {
            into.extend(entries.iter().map(|entry| entry.1));
        } else {
            into.extend(all);
        }
    }
}

fn written(history: &History, bucket: BucketId, index: NameId) -> Entries<'_> {
    let mut entries = Vec::new();
    for op in history.ops() {
        if let Some(key) = op.key().filter(|&key| history[key].bucket == bucket) {
            entries.extend(of_index(history, op, index).map(|entry| (entry, key)));
        }
    }
    entries
}

/// A put's entries in one index.
fn of_index<'h>(history: &'h History, put: &Op, index: NameId) -> impl Iterator<Item = Entry<'h>> {
    let terms = history.terms(put).iter().filter(move |it| it.0 == index);
    terms.map(|&(_, term)| Entry::of(history, term))
}
