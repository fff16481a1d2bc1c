//! A search as a client writes it, what it returns, and how results are ranked.

use std::cmp::Ordering;
use std::sync::Arc;

use serde_json::{Value, json};

use super::SearchIndex;
use super::document::Document;
use super::parse::Dialect;
use super::query::Query;
use super::schema::{Field, Schema, fits};
use crate::Key;

/// A search, with Solr's parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchQuery {
    /// The search index.
    pub index: String,
    /// The query.
    pub q: String,
    /// Queries that results must also match, and that do not score.
    pub fq: Vec<String>,
    /// The field of terms that name none.
    pub df: Option<String>,
    /// `q.op`: `and` or `or`, in any case. The default is `or`.
    pub op: Option<String>,
    /// The fields to return, separated by commas or spaces. A `*` at either end of a name is a
    /// wildcard, and `score` is the score. The default is `*`.
    pub fl: Option<String>,
    /// Such as `age_i desc, name_s asc`. The default is `score desc`.
    pub sort: Option<String>,
    /// How many results to skip.
    pub start: usize,
    /// How many to return. The default is 10.
    pub rows: Option<usize>,
}

/// The answer to a search.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// How many documents match, returned or not. Each sibling is one.
    pub num_found: usize,
    /// How many were skipped.
    pub start: usize,
    /// The highest score of any match.
    pub max_score: f64,
    /// The documents, in order.
    pub docs: Vec<FoundDoc>,
}

/// One result of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct FoundDoc {
    /// The object that it stands for.
    pub key: Key,
    /// The fields that `fl` asked for.
    pub fields: serde_json::Map<String, Value>,
}

impl Found {
    /// The `response` member of Solr's JSON reply.
    pub fn to_json(&self) -> Value {
        let docs: Vec<_> = self.docs.iter().map(|doc| &doc.fields).collect();
        json!({"numFound": self.num_found, "start": self.start, "maxScore": self.max_score, "docs": docs})
    }
}

/// A search that has been read against its index's schema.
#[derive(Debug, PartialEq)]
pub(crate) struct Search {
    pub(super) index: SearchIndex,
    /// The `n_val` that its coverage plan is for.
    pub(super) n: u16,
    pub(super) query: Query,
    pub(super) filters: Vec<Query>,
    order: Vec<SortKey>,
    shown: Vec<String>,
    start: usize,
    rows: usize,
}

/// One part of a search's order.
#[derive(Debug, PartialEq)]
struct SortKey {
    /// `None` for the score.
    field: Option<(String, Field)>,
    descends: bool,
}

/// The best matches of some vnodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Matches {
    pub count: usize,
    max_score: f64,
    best: Vec<(f64, Arc<Document>)>,
}

impl Matches {
    pub(super) fn push(&mut self, score: f64, document: &Arc<Document>) {
        self.count += 1;
        self.max_score = self.max_score.max(score);
        self.best.push((score, document.clone()));
    }

    pub fn absorb(&mut self, other: Matches) {
        self.count += other.count;
        self.max_score = self.max_score.max(other.max_score);
        self.best.extend(other.best);
    }
}

impl Search {
    pub fn new(asked: &SearchQuery, index: &SearchIndex, n: u16) -> Result<Search, String> {
        let schema = &*index.schema;
        let given = |text: &'_ Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let default_field = given(&asked.df).or_else(|| schema.default_field.clone());
        let dialect = Dialect {
            schema,
            default_field: default_field.as_deref(),
            and_by_default: match given(&asked.op).map(|op| op.to_lowercase()).as_deref() {
                Some("and") => true,
                Some("or") | None => false,
                Some(other) => {
                    return Err(format!(
                        "the default operator is `and` or `or`, not {other}"
                    ));
                }
            },
        };
        let filters = asked.fq.iter().filter(|text| !text.trim().is_empty());
        let sort = given(&asked.sort).unwrap_or_else(|| "score desc".into());
        let shown = given(&asked.fl).unwrap_or_else(|| "*".into());
        Ok(Search {
            index: index.clone(),
            n,
            query: dialect.parse(&asked.q)?,
            filters: filters
                .map(|text| dialect.parse(text))
                .collect::<Result<_, _>>()?,
            order: sort
                .split(',')
                .map(|key| sort_key(key, schema))
                .collect::<Result<_, _>>()?,
            shown: shown.split([',', ' ']).map(String::from).collect(),
            start: asked.start,
            rows: asked.rows.unwrap_or(10),
        })
    }

    /// Sorts the matches, and keeps those that could be on the page.
    pub(super) fn rank(&self, matches: &mut Matches) {
        matches.best.sort_by(|a, b| self.compare(a, b));
        matches.best.truncate(self.start.saturating_add(self.rows));
    }

    /// Keys break ties.
    fn compare(&self, a: &(f64, Arc<Document>), b: &(f64, Arc<Document>)) -> Ordering {
        let by_keys = self.order.iter().map(|SortKey { field, descends }| {
            let directed = |order: Ordering| if *descends { order.reverse() } else { order };
            let Some((name, field)) = field else {
                return directed(a.0.total_cmp(&b.0));
            };
            // Of a text's words, Lucene's cache keeps the last in order.
            let [ours, theirs] = [a, b].map(|(_, doc)| doc.terms(name).iter().flatten().max());
            let blank = ours
                .and(theirs)
                .map_or_else(|| field.kind.blank(), |_| None);
            match (ours, theirs, field.missing) {
                (None, Some(_), Some(place)) => place,
                (Some(_), None, Some(place)) => place.reverse(),
                _ => directed(ours.or(blank.as_ref()).cmp(&theirs.or(blank.as_ref()))),
            }
        });
        let deciding = by_keys.into_iter().find(|order| order.is_ne());
        deciding.unwrap_or_else(|| a.1.key.cmp(&b.1.key))
    }

    /// The answer, from the matches of every vnode.
    pub fn answer(&self, mut matches: Matches) -> Found {
        self.rank(&mut matches);
        let show = |(score, document): &(f64, Arc<Document>)| {
            let mut fields: serde_json::Map<_, _> = document
                .stored()
                .filter(|(name, _)| self.shown.iter().any(|pattern| fits(pattern, name)))
                .map(|(name, value)| (name.clone(), value))
                .collect();
            if self.shown.iter().any(|name| name == "score") {
                fields.insert("score".into(), (*score).into());
            }
            let key = document.key.clone();
            FoundDoc { key, fields }
        };
        Found {
            num_found: matches.count,
            start: self.start,
            max_score: matches.max_score,
            docs: matches.best.iter().skip(self.start).map(show).collect(),
        }
    }
}

fn sort_key(text: &str, schema: &Schema) -> Result<SortKey, String> {
    let (name, direction) = text.trim().split_once(' ').unwrap_or((text, ""));
    let descends = match direction.trim().to_lowercase().as_str() {
        "asc" => false,
        "desc" => true,
        _ => {
            return Err(format!(
                "Can't determine a Sort Order (asc or desc) in sort spec '{text}'"
            ));
        }
    };
    let field = match schema.field(name) {
        _ if name == "score" => None,
        None => return Err(format!("sort param field can't be found: {name}")),
        Some(field) if !field.indexed => {
            return Err(format!("can not sort on unindexed field: {name}"));
        }
        Some(field) if field.multi_valued => {
            return Err(format!("can not sort on multivalued field: {name}"));
        }
        Some(field) => Some((name.into(), field)),
    };
    Ok(SortKey { field, descends })
}
