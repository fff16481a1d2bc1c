//! A parsed query, and which documents it matches.

use std::ops::{Bound, RangeBounds};

use bytes::Bytes;

use super::document::Document;
use crate::index::Postings;
use crate::pattern::Pattern;
use crate::{Key, Map, Term};

/// A clause's part in its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occur {
    Must,
    Should,
    MustNot,
}

#[derive(Debug, PartialEq)]
pub(super) enum Query {
    All,
    Field(String, Test),
    Group(Vec<(Occur, Query)>),
    Boost(f64, Box<Query>),
}

/// What a field must hold.
#[derive(Debug, PartialEq)]
pub(super) enum Test {
    Term(Term),
    /// At least one term, in order, with at most `slop` other words among them.
    Phrase {
        terms: Vec<Term>,
        slop: usize,
    },
    Range(Bound<Term>, Bound<Term>),
    Pattern(Pattern),
    /// A term within so many edits.
    Fuzzy(Term, usize),
}

impl Query {
    /// The document's score, if it matches.
    pub fn score(&self, document: &Document) -> Option<f64> {
        match self {
            Query::All => Some(1.0),
            Query::Boost(factor, query) => Some(factor * query.score(document)?),
            Query::Field(name, test) => test.score(document.terms(name)),
            Query::Group(clauses) => {
                let mut total = None;
                for (occur, query) in clauses {
                    match (occur, query.score(document)) {
                        (Occur::Must, None) | (Occur::MustNot, Some(_)) => return None,
                        (_, Some(score)) => *total.get_or_insert(0.0) += score,
                        (_, None) => {}
                    }
                }
                total
            }
        }
    }

    /// Keys among which all matches are, with repeats, or `None` if any key might match.
    pub fn candidates<'a>(&self, fields: &'a Map<String, Postings>) -> Option<Vec<&'a Key>> {
        match self {
            Query::All => None,
            Query::Boost(_, query) => query.candidates(fields),
            Query::Field(name, test) => Some(
                fields
                    .get(name)
                    .map_or(Vec::new(), |field| test.candidates(field)),
            ),
            Query::Group(clauses) => {
                let those = |wanted| {
                    let chosen = clauses.iter().filter(move |(occur, _)| *occur == wanted);
                    chosen.map(|(_, query)| query.candidates(fields))
                };
                if clauses.iter().any(|(occur, _)| *occur == Occur::Must) {
                    return those(Occur::Must).flatten().min_by_key(Vec::len);
                }
                Some(those(Occur::Should).collect::<Option<Vec<_>>>()?.concat())
            }
        }
    }
}

impl Test {
    /// Scores a field, given the terms of each of its values.
    fn score(&self, values: &[Vec<Term>]) -> Option<f64> {
        let terms = || values.iter().flatten();
        let count = match self {
            Test::Term(_) => terms().filter(|term| self.admits(term)).count(),
            Test::Phrase { terms, slop } => values
                .iter()
                .map(|value| count_phrase(value, terms, *slop))
                .sum(),
            _ => return terms().any(|term| self.admits(term)).then_some(1.0),
        };
        // Lucene's term frequency and length norm.
        (count > 0).then(|| (count as f64 / terms().count() as f64).sqrt())
    }

    /// Whether a field with this term may match.
    fn admits(&self, term: &Term) -> bool {
        match (self, term) {
            (Test::Term(wanted), _) => term == wanted,
            (Test::Phrase { terms, .. }, _) => *term == terms[0],
            (Test::Range(low, high), _) => (low.as_ref(), high.as_ref()).contains(term),
            (Test::Pattern(Pattern(regex)), Term::Bin(text)) => regex.is_match(text),
            (Test::Pattern(Pattern(_)), Term::Int(_)) => false,
            (Test::Fuzzy(Term::Bin(near), edits), Term::Bin(text)) => within(near, text, *edits),
            (Test::Fuzzy(wanted, _), _) => term == wanted,
        }
    }

    fn candidates<'a>(&self, field: &'a Postings) -> Vec<&'a Key> {
        let end = |bound| match bound {
            &Bound::Included(ref term) | &Bound::Excluded(ref term) => Some(term),
            &Bound::Unbounded => None,
        };
        let (low, high) = match self {
            Test::Term(term) => (Some(term), Some(term)),
            Test::Phrase { terms, .. } => (terms.first(), terms.first()),
            Test::Range(low, high) => (end(low), end(high)),
            Test::Pattern(Pattern(_)) | Test::Fuzzy(..) => (None, None),
        };
        field
            .seek(low.unwrap_or(&Term::Int(i128::MIN)), None)
            .take_while(|(term, _)| high.is_none_or(|high| term <= high))
            .filter(|(term, _)| self.admits(term))
            .map(|(_, key)| key)
            .collect()
    }
}

fn within(a: &Bytes, b: &Bytes, edits: usize) -> bool {
    let (a, b) = (String::from_utf8_lossy(a), String::from_utf8_lossy(b));
    a.chars().count().abs_diff(b.chars().count()) <= edits && strsim::osa_distance(&a, &b) <= edits
}

fn count_phrase(words: &[Term], phrase: &[Term], slop: usize) -> usize {
    let starts = (0..words.len()).filter(|&at| words[at] == phrase[0]);
    let fits = |&start: &usize| {
        let mut window = words[start..]
            .iter()
            .take(phrase.len().saturating_add(slop));
        phrase
            .iter()
            .all(|wanted| window.any(|word| word == wanted))
    };
    starts.filter(fits).count()
}
