//! Secondary index queries, as clients write them and as vnodes run them.

use std::num::NonZeroUsize;
use std::ops::Bound;

use bytes::Bytes;
use regex::bytes::{Regex, RegexBuilder};

use super::Continuation;
use crate::object::{Bucket, Key, QueryError, Term};
use crate::pattern::Pattern;

/// The index that ranges over a bucket's keys.
pub const KEY_INDEX: &[u8] = b"$key";
/// The index that matches every key of a bucket, whatever the term.
pub const BUCKET_INDEX: &[u8] = b"$bucket";

/// The terms that a query asks for, as text. The index's name says how to read them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terms {
    /// One term.
    Exact(Bytes),
    /// All from the first to the second, both included.
    Range(Bytes, Bytes),
}

/// A secondary index query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexQuery {
    /// The bucket.
    pub bucket: Bucket,
    /// The index's name, in any case: `NAME_bin`, `NAME_int`, `$key` or `$bucket`.
    pub index: Bytes,
    /// What to match.
    pub terms: Terms,
    /// The size of a page.
    pub max_results: Option<NonZeroUsize>,
    /// Where the page starts: the continuation of the one before.
    pub continuation: Option<Bytes>,
    /// Whether results are sorted even without pages.
    pub pagination_sort: bool,
    /// A regular expression that must match somewhere in the term.
    pub term_regex: Option<String>,
}

/// One result of a scan. Results sort by term, then key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// The term, wherever `return_terms` applies: see [`IndexQuery::has_terms`].
    pub term: Option<Term>,
    /// The key.
    pub key: Key,
}

/// What a scan reads in each vnode.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selection {
    /// Entries of an ordinary index.
    Entries {
        bucket: Bucket,
        index: Bytes,
        low: Term,
        /// The last key of `low` that an earlier page returned.
        after: Option<Key>,
        high: Term,
        with_terms: bool,
        regex: Option<Pattern>,
    },
    /// Keys of a bucket, tombstones included.
    Keys {
        bucket: Bucket,
        low: Bound<Key>,
        high: Option<Bytes>,
        regex: Option<Pattern>,
    },
    /// One key of each bucket of a type.
    Buckets(Option<Bytes>),
}

impl Selection {
    /// All of a bucket's keys, or those that follow one.
    pub fn keys_after(bucket: Bucket, after: Option<Key>) -> Selection {
        Selection::Keys {
            bucket,
            low: after.map_or(Bound::Unbounded, Bound::Excluded),
            high: None,
            regex: None,
        }
    }
}

impl IndexQuery {
    /// An unsorted query for all its results.
    pub fn new(bucket: Bucket, index: impl Into<Bytes>, terms: Terms) -> IndexQuery {
        IndexQuery {
            bucket,
            index: index.into(),
            terms,
            max_results: None,
            continuation: None,
            pagination_sort: false,
            term_regex: None,
        }
    }

    /// Whether results come in order of term, then key.
    pub fn is_sorted(&self) -> bool {
        self.pagination_sort || self.max_results.is_some() || self.continuation.is_some()
    }

    /// Whether results have terms, and so whether `return_terms` applies: only in a range of an
    /// ordinary index.
    pub fn has_terms(&self) -> bool {
        let is = |name| self.index.eq_ignore_ascii_case(name);
        matches!(self.terms, Terms::Range(..)) && !is(KEY_INDEX) && !is(BUCKET_INDEX)
    }

    /// Checks the query as a node will, for a front end that answers before it streams.
    ///
    /// # Errors
    /// What a node would answer.
    pub fn validate(&self) -> Result<(), QueryError> {
        self.selection().map(drop)
    }

    /// `term_regex`, compiled to match bytes as Erlang's does.
    ///
    /// # Errors
    /// If it is invalid, or uses look-around or back-references.
    pub fn regex(&self) -> Result<Option<Regex>, QueryError> {
        let compile = |pattern: &String| {
            let compiled = RegexBuilder::new(pattern).unicode(false).build();
            compiled.map_err(|error| QueryError::InvalidRegex {
                pattern: pattern.clone(),
                why: regex_fault(&error),
            })
        };
        self.term_regex.as_ref().map(compile).transpose()
    }

    /// The lowest and highest term.
    ///
    /// # Errors
    /// If the index's name has no type, or a term is not of that type.
    pub fn bounds(&self) -> Result<(Term, Term), QueryError> {
        let index = self.index.to_ascii_lowercase();
        let term = |term: &Bytes| match &index[..] {
            KEY_INDEX | BUCKET_INDEX => Ok(Term::Bin(term.clone())),
            index => Term::parse(index, term.clone()),
        };
        let (low, high) = self.terms.ends();
        Ok((term(low)?, term(high)?))
    }

    pub(crate) fn selection(&self) -> Result<Selection, QueryError> {
        let regex = self.regex()?.map(Pattern);
        let (low, high) = self.bounds()?;
        if regex.is_some() && matches!(low, Term::Int(_)) {
            return Err(QueryError::RegexOnIntegers);
        }
        let decode = |text| Continuation::decode(text).ok_or(QueryError::InvalidContinuation);
        let (resumed, after) = match self.continuation.as_deref().map(decode).transpose()? {
            Some(Continuation { term, key }) => (term, Some(self.bucket.key(key))),
            None => (None, None),
        };
        let bucket = self.bucket.clone();
        let (first, last) = self.terms.ends();
        Ok(match &self.index.to_ascii_lowercase()[..] {
            BUCKET_INDEX => Selection::keys_after(bucket, after),
            KEY_INDEX => Selection::Keys {
                low: after.map_or_else(
                    || Bound::Included(bucket.key(first.clone())),
                    Bound::Excluded,
                ),
                bucket,
                high: Some(last.clone()),
                regex,
            },
            index => Selection::Entries {
                bucket,
                index: Bytes::copy_from_slice(index),
                low: resumed.unwrap_or(low),
                after,
                high,
                with_terms: self.has_terms(),
                regex,
            },
        })
    }
}

impl Terms {
    fn ends(&self) -> (&Bytes, &Bytes) {
        match self {
            Terms::Exact(term) => (term, term),
            Terms::Range(low, high) => (low, high),
        }
    }
}

/// The cause alone, without the crate's drawing of the pattern.
fn regex_fault(error: &regex::Error) -> String {
    let text = error.to_string();
    match text.rsplit("error: ").next().unwrap_or_default() {
        "unclosed group" => "missing )".into(),
        why => why.into(),
    }
}
