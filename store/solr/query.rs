//! A parsed query, and which documents it matches.

use std::ops::{Bound, RangeBounds};

use bytes::Bytes;

use super::document::Document;
use super::phrase;
use super::regexp::Regexp;
use crate::index::Postings;
use crate::pattern::Pattern;
use crate::{Key, Map, Set, Term};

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
    /// Two terms or more, at most `slop` moves from being in a row.
    Phrase {
        terms: Vec<Term>,
        slop: usize,
    },
    Range(Bound<Term>, Bound<Term>),
    /// A word with wildcards.
    Pattern(Pattern),
    Regexp(Regexp),
    /// A term within so many edits.
    Fuzzy(Term, usize),
}

impl Query {
    /// The document's score, if it matches.
    pub fn score(&self, document: &Document) -> Option<f64> {
        match self {
            Query::All => Some(1.0),
            Query::Boost(factor, query) => Some(factor * query.score(document)?),
            Query::Field(name, test) => test.score(document.terms(name), document.is_text(name)),
            Query::Group(clauses) => {
                let (mut total, mut met, mut wanted) = (0.0, 0, 0);
                for (occur, query) in clauses {
                    match (occur, query.score(document)) {
                        (Occur::Must, None) | (Occur::MustNot, Some(_)) => return None,
                        (_, Some(score)) => (total, met) = (total + score, met + 1),
                        (_, None) => {}
                    }
                    wanted += u32::from(*occur != Occur::MustNot);
                }
                (met > 0).then(|| total * f64::from(met) / f64::from(wanted))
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
    /// Scores a field, given the terms of each of its values. Only text has frequencies and a length.
    fn score(&self, values: &[Vec<Term>], is_text: bool) -> Option<f64> {
        let terms = || values.iter().flatten();
        let weight = |frequency: f64| match is_text {
            true => frequency.sqrt() * length_norm(terms().count()),
            false => 1.0,
        };
        let count = |wanted: &Term| terms().filter(|term| *term == wanted).count() as f64;
        let frequency = match self {
            Test::Term(wanted) => count(wanted),
            Test::Phrase { terms, slop } => phrase::frequency(values, terms, *slop),
            Test::Fuzzy(Term::Bin(near), edits) => {
                let scores = Set::from_iter(terms())
                    .into_iter()
                    .filter_map(|term| match term {
                        Term::Bin(text) => {
                            Some(similarity(near, text, *edits)? * weight(count(term)))
                        }
                        Term::Int(_) => None,
                    });
                return scores.reduce(|a, b| a + b);
            }
            _ => return terms().any(|term| self.admits(term)).then_some(1.0),
        };
        (frequency > 0.0).then(|| weight(frequency))
    }

    /// Whether a field with this term may match.
    fn admits(&self, term: &Term) -> bool {
        match (self, term) {
            (Test::Term(wanted), _) => term == wanted,
            (Test::Phrase { terms, .. }, _) => *term == terms[0],
            (Test::Range(low, high), _) => (low.as_ref(), high.as_ref()).contains(term),
            (Test::Pattern(Pattern(regex)), Term::Bin(text)) => regex.is_match(text),
            (Test::Regexp(regexp), Term::Bin(text)) => {
                regexp.is_match(&String::from_utf8_lossy(text))
            }
            (Test::Pattern(_) | Test::Regexp(_), Term::Int(_)) => false,
            (Test::Fuzzy(Term::Bin(near), edits), Term::Bin(text)) => {
                similarity(near, text, *edits).is_some()
            }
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
            Test::Pattern(_) | Test::Regexp(_) | Test::Fuzzy(..) => (None, None),
        };
        field
            .seek(low.unwrap_or(&Term::Int(i128::MIN)), None)
            .take_while(|(term, _)| high.is_none_or(|high| term <= high))
            .filter(|(term, _)| self.admits(term))
            .map(|(_, key)| key)
            .collect()
    }
}

/// Lucene keeps this in one byte, so that fields of 3 and of 4 words score the same.
fn length_norm(words: usize) -> f64 {
    let exact = (1.0 / (words as f64).sqrt()) as f32;
    f32::from_bits(exact.to_bits() >> 21 << 21).into()
}

/// How alike two terms are, if they are within `edits` and those would not change all of either.
fn similarity(a: &Bytes, b: &Bytes, edits: usize) -> Option<f64> {
    let (a, b) = (String::from_utf8_lossy(a), String::from_utf8_lossy(b));
    let lengths = (a.chars().count(), b.chars().count());
    let shorter = lengths.0.min(lengths.1);
    match (lengths.0.abs_diff(lengths.1) <= edits).then(|| strsim::osa_distance(&a, &b))? {
        0 => Some(1.0),
        needed => {
            (needed <= edits && needed < shorter).then(|| 1.0 - needed as f64 / shorter as f64)
        }
    }
}
