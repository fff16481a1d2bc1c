//! Writes a job as the JSON that [`Job::from_json`] reads.

use bytes::Bytes;
use serde_json::{Value, json};

use super::functions::Function;
use super::{Action, Callee, Code, Input, Inputs, Job, Phase};
use crate::Bucket;
use crate::index::Terms;

impl Job {
    /// The job in Riak's JSON. Names that are not UTF-8 are not preserved.
    pub fn to_json(&self) -> Value {
        let query: Value = self.phases.iter().map(phase).collect();
        let timeout = match self.timeout.subsec_nanos() % 1_000_000 {
            0 => json!(self.timeout.as_millis() as u64),
            _ => json!(self.timeout.as_nanos() as f64 / 1e6),
        };
        json!({"inputs": inputs(&self.inputs), "query": query, "timeout": timeout})
    }
}

fn text(bytes: &Bytes) -> Value {
    String::from_utf8_lossy(bytes).into()
}

fn name(bucket: &Bucket) -> Value {
    match bucket.bucket_type() {
        Some(bucket_type) => json!([text(bucket_type), text(bucket.name())]),
        None => text(bucket.name()),
    }
}

fn inputs(inputs: &Inputs) -> Value {
    match inputs {
        Inputs::Keys(keys) => keys.iter().map(Input::to_json).collect(),
        Inputs::Bucket { bucket, filter } => match filter {
            Some(filter) => json!({"bucket": name(bucket), "key_filters": filter.as_json()}),
            None => name(bucket),
        },
        Inputs::Index(query) => {
            let (bucket, index) = (name(&query.bucket), text(&query.index));
            match &query.terms {
                Terms::Exact(key) => json!({"bucket": bucket, "index": index, "key": text(key)}),
                Terms::Range(start, end) => {
                    json!({"bucket": bucket, "index": index, "start": text(start), "end": text(end)})
                }
            }
        }
        Inputs::Search(query) => {
            let filter = match &query.fq[..] {
                [only] => json!(only),
                others => json!(others),
            };
            json!({"index": query.index, "query": query.q, "filter": filter})
        }
        Inputs::Function { function, arg } => {
            let mut spec = given(function);
            spec["arg"] = arg.clone();
            spec
        }
    }
}

fn phase(phase: &Phase) -> Value {
    let pattern = |exact: &Option<Bytes>| exact.as_ref().map_or("_".into(), text);
    let (kind, mut spec) = match &phase.action {
        Action::Map(function) => ("map", callee(function)),
        Action::Reduce(function) => ("reduce", callee(function)),
        Action::Link(it) => (
            "link",
            json!({"bucket": pattern(&it.bucket), "tag": pattern(&it.tag)}),
        ),
    };
    spec["keep"] = phase.keep.into();
    json!({kind: spec})
}

fn callee(callee: &Callee) -> Value {
    let mut spec = match &callee.code {
        Code::Given(function) => given(function),
        Code::Stored(key) => {
            json!({"language": "javascript", "bucket": name(key.bucket()), "key": text(key.name())})
        }
        Code::ErlangSource => json!({"language": "erlang", "source": ""}),
    };
    if let Some(arg) = &callee.arg {
        spec["arg"] = arg.clone();
    }
    spec
}

fn given(function: &Function) -> Value {
    match function {
        Function::JavaScriptSource(source) => json!({"language": "javascript", "source": source}),
        Function::JavaScriptName(name) => json!({"language": "javascript", "name": name}),
        Function::ClojureSource(source) => json!({"language": "clojure", "source": source}),
        Function::Erlang { module, function } => {
            json!({"language": "erlang", "module": module, "function": function})
        }
    }
}
