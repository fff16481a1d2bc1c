//! Reads a job from Riak's JSON, and refuses what Riak refuses.

use std::time::Duration;

use serde_json::Value;

use super::error::excerpt;
use super::functions::Function;
use super::spec::bytes;
use super::{
    Action, Callee, Code, Input, Inputs, Job, JobError, KeyFilter, LinkFilter, Phase, lenient,
};
use crate::index::{IndexQuery, Terms};
use crate::solr::SearchQuery;
use crate::{Bucket, Key};

/// The longest job, in bytes.
pub const MAX_JOB_BYTES: usize = 64 << 20;
/// The most phases of a job, and steps of a link walk.
pub const MAX_PHASES: usize = 1000;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

impl Job {
    /// Reads the body of a request. Strings may hold raw line breaks.
    pub fn parse(text: &[u8]) -> Result<Job, JobError> {
        if text.len() > MAX_JOB_BYTES {
            let limit = MAX_JOB_BYTES >> 20;
            return Err(JobError::Malformed(format!(
                "The job is longer than the limit of {limit} MiB.\n"
            )));
        }
        let json = lenient::parse(text).map_err(|cause| {
            JobError::Malformed(format!(
                "The POST body was not valid JSON.\nThe error from the parser was:\n{cause}\n"
            ))
        })?;
        Job::from_json(&json)
    }

    /// Reads a job that is JSON, or a string that holds its text.
    pub fn from_json_or_text(job: &Value) -> Result<Job, JobError> {
        match job {
            Value::String(text) => Job::parse(text.as_bytes()),
            table => Job::from_json(table),
        }
    }

    /// Reads a job that is already JSON.
    pub fn from_json(json: &Value) -> Result<Job, JobError> {
        let malformed = |text: &str| Err(JobError::Malformed(text.into()));
        if !json.is_object() {
            return malformed("The POST body was not a JSON object.\n");
        }
        let (Some(inputs), Some(query)) = (json.get("inputs"), json.get("query")) else {
            return malformed("The post body was missing the \"inputs\" or \"query\" field.\n");
        };
        let millis = json["timeout"].as_f64().filter(|&millis| millis > 0.0);
        Ok(Job {
            phases: phases(query).map_err(|cause| in_field("query", &cause))?,
            inputs: parse_inputs(inputs)?,
            timeout: millis.map_or(DEFAULT_TIMEOUT, |ms| {
                Duration::from_nanos((ms * 1e6).round() as u64)
            }),
        })
    }
}

fn in_field(field: &str, cause: &str) -> JobError {
    JobError::Malformed(format!(
        "An error occurred parsing the \"{field}\" field.\n{cause}\n"
    ))
}

fn unrecognized(inputs: &Value) -> JobError {
    let cause = format!(
        "Unrecognized format of \"inputs\" field: {}\n\
         Inputs are \"bucket\", [\"type\", \"bucket\"], a list of [bucket, key, keydata, type] \
         (the last two are optional), or an object with these fields: bucket and key_filters; \
         bucket, index and key; bucket, index, start and end; index and query; or module, \
         function and arg.",
        excerpt(inputs)
    );
    in_field("inputs", &cause)
}

fn parse_inputs(inputs: &Value) -> Result<Inputs, JobError> {
    if let Some(bucket) = bucket(inputs) {
        let filter = None;
        return Ok(Inputs::Bucket { bucket, filter });
    }
    if let Some(list) = inputs.as_array() {
        if list.is_empty() {
            return Err(in_field("inputs", "No inputs were given."));
        }
        let input = |item| Input::from_json(item).ok_or_else(|| unrecognized(item));
        return list
            .iter()
            .map(input)
            .collect::<Result<_, _>>()
            .map(Inputs::Keys);
    }
    if let Some(inputs) = function_inputs(inputs).or_else(|| search_inputs(inputs)) {
        return Ok(inputs);
    }
    let bucket = bucket(&inputs["bucket"]).ok_or_else(|| unrecognized(inputs))?;
    if let Some(index) = inputs["index"].as_str() {
        return index_inputs(bucket, index, inputs);
    }
    match &inputs["key_filters"] {
        chain @ Value::Array(steps) if !steps.is_empty() => {
            let filter = Some(KeyFilter::parse(chain)?);
            Ok(Inputs::Bucket { bucket, filter })
        }
        _ => Err(unrecognized(inputs)),
    }
}

/// Reads `"bucket"` or `["type", "bucket"]`.
fn bucket(value: &Value) -> Option<Bucket> {
    match value.as_array().map(Vec::as_slice) {
        Some([bucket_type, name]) => Some(Bucket::typed(Some(bytes(bucket_type)?), bytes(name)?)),
        _ => bytes(value).map(Bucket::new),
    }
}

fn erlang_function(spec: &Value) -> Option<Function> {
    Some(Function::Erlang {
        module: spec["module"].as_str()?.into(),
        function: spec["function"].as_str()?.into(),
    })
}

fn function_inputs(inputs: &Value) -> Option<Inputs> {
    let (function, arg) = (erlang_function(inputs)?, inputs.get("arg")?);
    // Older clients name a search by the function that runs it.
    match &*function.to_string() {
        "yokozuna:mapred_search" | "riak_search:mapred_search" => search(&arg[0], &arg[1], &arg[2]),
        _ => Some(Inputs::Function {
            function,
            arg: arg.clone(),
        }),
    }
}

fn search_inputs(inputs: &Value) -> Option<Inputs> {
    let index = inputs.get("index").unwrap_or(&inputs["bucket"]);
    search(index, &inputs["query"], &inputs["filter"])
}

fn search(index: &Value, query: &Value, filter: &Value) -> Option<Inputs> {
    let filters = filter
        .as_array()
        .map_or(std::slice::from_ref(filter), Vec::as_slice);
    Some(Inputs::Search(SearchQuery {
        index: index.as_str()?.into(),
        q: query.as_str()?.into(),
        fq: filters
            .iter()
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect(),
        rows: Some(usize::MAX),
        ..SearchQuery::default()
    }))
}

fn index_inputs(bucket: Bucket, index: &str, inputs: &Value) -> Result<Inputs, JobError> {
    let term = |field: &str| match &inputs[field] {
        Value::String(text) => Ok(text.clone().into()),
        Value::Number(number) => Ok(number.to_string().into()),
        _ => Err(unrecognized(inputs)),
    };
    let terms = match inputs.get("key") {
        Some(_) => Terms::Exact(term("key")?),
        None => Terms::Range(term("start")?, term("end")?),
    };
    let query = IndexQuery::new(bucket, index.to_owned(), terms);
    let checked = query.validate();
    checked.map_err(|error| in_field("inputs", &error.to_string()))?;
    Ok(Inputs::Index(query))
}

fn phases(query: &Value) -> Result<Vec<Phase>, String> {
    let Some(list) = query.as_array() else {
        let query = excerpt(query);
        return Err(format!(
            "The value of the \"query\" field was not a list: {query}"
        ));
    };
    if list.len() > MAX_PHASES {
        return Err(format!("A job may have at most {MAX_PHASES} phases."));
    }
    let numbered = |(number, json)| {
        phase(json, number + 1 == list.len())
            .map_err(|cause| format!("{cause} in phase {number}: {}", excerpt(json)))
    };
    list.iter().enumerate().map(numbered).collect()
}

fn phase(json: &Value, last: bool) -> Result<Phase, &'static str> {
    const UNRECOGNIZED: &str = "Expected {\"map\":{...}}, {\"reduce\":{...}} or {\"link\":{...}}";
    let fields = json.as_object().filter(|fields| fields.len() == 1);
    let only = fields.and_then(|fields| fields.iter().next());
    let (kind, spec) = only
        .filter(|(_, spec)| spec.is_object())
        .ok_or(UNRECOGNIZED)?;
    let keep = spec.get("keep").map_or(Some(last), Value::as_bool);
    let action = match kind.as_str() {
        "map" => Action::Map(callee(spec)?),
        "reduce" => Action::Reduce(callee(spec)?),
        "link" => {
            let field = |name| {
                let text = spec.get(name).map_or(Some("_"), Value::as_str);
                text.ok_or("The \"bucket\" and \"tag\" fields must have string values")
            };
            Action::Link(LinkFilter::new(
                field("bucket")?.as_bytes(),
                field("tag")?.as_bytes(),
            ))
        }
        _ => return Err(UNRECOGNIZED),
    };
    let keep = keep.ok_or("The \"keep\" field was not a boolean value")?;
    Ok(Phase { action, keep })
}

fn callee(spec: &Value) -> Result<Callee, &'static str> {
    let given = |field, function: fn(_) -> Function| {
        let text = spec[field].as_str();
        text.map(|text| Code::Given(function(text.into())))
    };
    let language = spec
        .get("language")
        .ok_or("No \"language\" was specified")?;
    let code = match language.as_str() {
        Some("javascript") => given("source", Function::JavaScriptSource)
            .or_else(|| given("name", Function::JavaScriptName))
            .or_else(|| stored(spec).map(Code::Stored))
            .ok_or("No function specified (\"source\", \"name\", or \"bucket\" and \"key\")")?,
        Some("clojure") => {
            given("source", Function::ClojureSource).ok_or("No function specified (\"source\")")?
        }
        Some("erlang") => match (
            erlang_function(spec),
            spec["source"].is_string() || stored(spec).is_some(),
        ) {
            (Some(function), false) => Code::Given(function),
            (None, true) => Code::ErlangSource,
            _ => return Err("No single function specified (\"module\" and \"function\")"),
        },
        _ => return Err("Unknown language (not \"javascript\", \"clojure\" or \"erlang\")"),
    };
    let arg = spec.get("arg").cloned();
    Ok(Callee { code, arg })
}

fn stored(spec: &Value) -> Option<Key> {
    Some(bucket(&spec["bucket"])?.key(bytes(&spec["key"])?))
}
