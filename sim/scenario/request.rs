//! The keys of request steps.

use std::collections::BTreeMap;

use ringsim_store::props::Params;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use super::{
    Blob, Size, Step,
    read::read,
    step,
    table::{schema, table},
};

table! {
    /// Riak's request parameters.
    pub struct StepParams {
        /// Those of gets, puts and deletes.
        #[schemars(flatten)]
        store as "*": Params,
        /// For `index`: the size of a page. The step follows continuations to the end.
        max_results: Option<u32>,
        /// For `index`: whether to stop after the first page.
        one_page: Option<bool>,
        /// For `index`: where to resume.
        continuation: Option<String>,
        /// For `index`: whether a range query answers with each key's term.
        return_terms: Option<bool>,
        /// For `index`: keeps only the terms that match.
        term_regex: Option<String>,
        /// For `index`: whether results are sorted although there are no pages.
        pagination_sort: Option<bool>,
        /// For scans: whether results are sent as they are found.
        #[serde(alias = "chunked")]
        stream: Option<bool>,
        /// For `search`: the most documents to return.
        rows: Option<u32>,
        /// For `search`: how many documents to skip.
        start: Option<u32>,
        /// For `search`: the order, such as "age_i desc".
        sort: Option<String>,
        /// For `search`: further queries that hits must match.
        #[serde(alias = "filter")]
        fq: Vec<String>,
        /// For `search`: the field of a term that names none.
        df: Option<String>,
        /// For `search`: the fields to return.
        fl: Vec<String>,
        /// For `search`: "and" or "or", between terms with no operator.
        #[serde(alias = "q.op")]
        op: Option<String>,
    }
}

impl From<Params> for StepParams {
    fn from(store: Params) -> Self {
        Self {
            store,
            ..Self::default()
        }
    }
}

table! {
    /// Writes a value.
    pub struct Put {
        /// The value.
        value: Blob,
        /// Instead of `value`: writes the JSON array that `context` read, with this number added.
        add: Option<i64>,
        /// Its media type.
        content_type: Option<String>,
        /// Secondary index terms by index name. Integers are held as their digits.
        indexes: BTreeMap<String, Vec<Blob>>,
        /// Links, each [bucket, key, tag].
        links: Vec<(Blob, Blob, Blob)>,
        /// User metadata.
        meta: BTreeMap<String, Blob>,
        /// The name of the saved context to send.
        context: Option<String>,
        /// Saves the reply's context under this name.
        save: Option<String>,
    }
}

table! {
    /// Writes keys that are named by consecutive numbers.
    pub struct Fill {
        /// How many keys.
        count: u64,
        /// The first number.
        from: i64 = 1,
        /// What comes before the number in each key.
        prefix: Blob,
        /// Every key's value; by default its number.
        value: Option<Blob>,
        /// What each value weighs, if that is more than its length.
        value_size: Size,
        /// The values' media type.
        content_type: Option<String>,
        /// An integer index that holds each key's number.
        index: Option<String>,
    }
}

table! {
    /// Queries a secondary index, by `term` or by `range`.
    pub struct IndexQuery {
        /// The index: a name that ends in _bin or _int, or $key or $bucket.
        index: String,
        /// The term to match. Integers are held as their digits.
        term: Option<Blob>,
        /// The lowest and highest term, both included.
        range: Option<(Blob, Blob)>,
        /// Steps to run in the middle of the scan.
        during: Vec<During>,
    }
}

table! {
    /// Steps that run while a scan stands still.
    pub struct During {
        /// How many results must have arrived.
        after: u64,
        /// The steps.
        #[serde(deserialize_with = "step::list")]
        steps: Vec<Step>,
    }
}

table! {
    /// Queries a search index.
    pub struct Search {
        /// The index; by default the bucket's `search_index`.
        index: Option<String>,
        /// The query, in Solr's syntax.
        #[serde(alias = "q")]
        query: String,
    }
}

/// One hop of a link walk: `[bucket, tag, keep]`, `"bucket,tag,keep"` or a table of those keys.
/// `_` leaves a part out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WalkPhase {
    /// Follows only links into this bucket.
    pub bucket: Option<Blob>,
    /// Follows only links with this tag.
    pub tag: Option<Blob>,
    /// Whether the objects reached are in the answer; by default only the last hop's are.
    pub keep: Option<bool>,
}

impl<'de> Deserialize<'de> for WalkPhase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Named {
            bucket: Option<Value>,
            tag: Option<Value>,
            keep: Option<Value>,
        }

        let parts: Vec<Option<Value>> = match Value::deserialize(deserializer)? {
            Value::String(spec) => spec
                .split(',')
                .map(|part| Some(part.trim().into()))
                .collect(),
            Value::Array(parts) => parts.into_iter().map(Some).collect(),
            other => {
                let Named { bucket, tag, keep } = read(&other).map_err(D::Error::custom)?;
                vec![bucket, tag, keep]
            }
        };
        if !(2..=3).contains(&parts.len()) {
            return Err(D::Error::custom(
                "a hop is [bucket, tag, keep]; \"_\" matches anything",
            ));
        }
        let part = |n: usize| match parts.get(n).and_then(Option::as_ref) {
            Some(part) if part != "_" => Blob::from_json(part).map(Some).map_err(D::Error::custom),
            _ => Ok(None),
        };
        let keep = match part(2)?.as_deref() {
            None => None,
            Some(b"1" | b"true") => Some(true),
            Some(b"0" | b"false") => Some(false),
            Some(_) => return Err(D::Error::custom("a hop's keep is true, false or \"_\"")),
        };
        Ok(Self {
            bucket: part(0)?,
            tag: part(1)?,
            keep,
        })
    }
}

impl Serialize for WalkPhase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = |part: &Option<Blob>| part.as_ref().map_or("_".into(), Blob::to_json);
        let keep = self.keep.map_or("_".into(), Value::from);
        [name(&self.bucket), name(&self.tag), keep].serialize(serializer)
    }
}

schema!(WalkPhase, {"type": ["array", "string", "object"], "examples": [["people", "friend", true]]});
