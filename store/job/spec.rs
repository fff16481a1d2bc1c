//! A job: its inputs and its phases.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use super::functions::Function;
use super::{KeyFilter, LinkFilter};
use crate::index::IndexQuery;
use crate::solr::SearchQuery;
use crate::{Bucket, Key};

/// A MapReduce job. [`Job::parse`] reads one from Riak's JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// What the first phase is given.
    pub inputs: Inputs,
    /// The phases, in order. With none, the job returns its inputs.
    pub phases: Vec<Phase>,
    /// How long the whole job may take.
    pub timeout: Duration,
}

/// Where a job's inputs come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Inputs {
    /// A list of keys.
    Keys(Vec<Input>),
    /// A listing of a bucket.
    Bucket {
        /// The bucket.
        bucket: Bucket,
        /// Which of its keys to take.
        filter: Option<KeyFilter>,
    },
    /// The keys that a secondary index query finds, once for each matching term.
    Index(IndexQuery),
    /// The keys that a search finds.
    Search(SearchQuery),
    /// The keys that a registered function returns. It is called as a reduce function, on nothing.
    Function {
        /// The function.
        function: Function,
        /// Its argument.
        arg: Value,
    },
}

/// A key, with the data that a map function is given beside its object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// The key.
    pub key: Key,
    /// Its keydata.
    pub keydata: Option<Value>,
}

impl Input {
    /// Reads `[bucket, key]`, `[bucket, key, keydata]` or `[bucket, key, keydata, type]`.
    pub fn from_json(value: &Value) -> Option<Input> {
        let (bucket, key, keydata, bucket_type) = match value.as_array()?.as_slice() {
            [bucket, key] => (bucket, key, &Value::Null, None),
            [bucket, key, keydata] => (bucket, key, keydata, None),
            [bucket, key, keydata, name] => (bucket, key, keydata, Some(bytes(name)?)),
            _ => return None,
        };
        Some(Input {
            key: Bucket::typed(bucket_type, bytes(bucket)?).key(bytes(key)?),
            keydata: (!keydata.is_null()).then(|| keydata.clone()),
        })
    }

    /// The shortest of those forms that says everything.
    pub fn to_json(&self) -> Value {
        let text = String::from_utf8_lossy;
        let (bucket, key) = (text(self.key.bucket().name()), text(self.key.name()));
        match (self.key.bucket().bucket_type(), &self.keydata) {
            (Some(bucket_type), keydata) => json!([bucket, key, keydata, text(bucket_type)]),
            (None, Some(keydata)) => json!([bucket, key, keydata]),
            (None, None) => json!([bucket, key]),
        }
    }
}

impl From<Key> for Input {
    fn from(key: Key) -> Input {
        Input { key, keydata: None }
    }
}

/// The bytes of a JSON string.
pub(super) fn bytes(value: &Value) -> Option<Bytes> {
    value.as_str().map(|text| text.to_owned().into())
}

/// One phase of a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    /// What it does.
    pub action: Action,
    /// Whether its outputs are part of the answer.
    pub keep: bool,
}

/// The kinds of phase.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Calls a function on each input's object, where that is stored.
    Map(Callee),
    /// Calls a function on all inputs, a batch at a time, on one node.
    Reduce(Callee),
    /// Emits `[bucket, key, tag]` for each matching link of each input's object.
    Link(LinkFilter),
}

/// The function of a map or reduce phase.
#[derive(Clone, Debug, PartialEq)]
pub struct Callee {
    /// Where the function is.
    pub code: Code,
    /// The phase's `arg`.
    pub arg: Option<Value>,
}

/// Where a phase's function is.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    /// In the job, or known by name.
    Given(Function),
    /// JavaScript source that is the value of this key.
    Stored(Key),
    /// Erlang source, which fails the job when it starts.
    ErlangSource,
}
