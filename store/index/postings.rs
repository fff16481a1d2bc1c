//! A sorted set of (term, key), on which secondary indexes and search both stand.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::LazyLock;

use crate::{Bucket, Key, Term};

/// The key that sorts before all others.
static FIRST_KEY: LazyLock<Key> = LazyLock::new(|| Bucket::new("").key(""));

/// The entries of one index or field in one vnode.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Postings(BTreeSet<(Term, Key)>);

impl Postings {
    pub fn insert(&mut self, term: &Term, key: &Key) {
        self.0.insert((term.clone(), key.clone()));
    }

    pub fn remove(&mut self, term: &Term, key: &Key) {
        self.0.remove(&(term.clone(), key.clone()));
    }

    /// The entries of `term` that come after the key `after`, or all of them, and then those
    /// of every later term. Finding the first takes logarithmic time.
    pub fn seek(
        &self,
        term: &Term,
        after: Option<&Key>,
    ) -> impl Iterator<Item = &(Term, Key)> + use<'_> {
        let start = match after {
            Some(key) => Bound::Excluded((term.clone(), key.clone())),
            None => Bound::Included((term.clone(), FIRST_KEY.clone())),
        };
        self.0.range((start, Bound::Unbounded))
    }
}
