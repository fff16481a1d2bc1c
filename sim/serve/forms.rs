//! The forms that requests and answers have in both of Riak's protocols.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use ringsim_store::{
    Bucket, Change, Content, Error, Key, Object, Request, Response, Term,
    mapreduce::{Job, JobError, Submission},
    object::datatype::{Context, Crdt, Kind, Op},
    props::{Params, Props},
    ring::NodeId,
    scan::{End, Hit, Over, Scan},
};
use serde_json::{Value, json};

use super::{Session, node_name};

/// Riak's words for a search that lacks coverage.
pub const NO_COVERAGE: &str = "Not enough nodes are up to service this request.";

/// A listing or an index query.
pub fn scan(over: Over, timeout: Option<Duration>, stream: bool) -> Request {
    Request::Scan(Arc::new(Scan {
        timeout,
        stream,
        ..Scan::new(over)
    }))
}

/// An operation on a data type.
pub fn update(key: Key, operation: (Op, Option<Context>), params: Params) -> Request {
    Request::write(key, Change::Update(Box::new(operation)), None, params)
}

/// Reads a job in Riak's JSON. If it `streams`, its outputs come as they are made.
///
/// # Errors
/// If it is not a job.
pub fn job(source: &[u8], streams: bool) -> Result<Request, JobError> {
    Ok(Request::MapReduce(Arc::new(Submission {
        stream: streams,
        ..Job::parse(source)?.into()
    })))
}

/// The results in one response to a scan.
pub fn hits(response: &Response) -> &[Hit] {
    match response {
        Response::Chunk(hits) => hits,
        Response::Page(page) => &page.hits,
        _ => &[],
    }
}

/// Where the next page starts, if `response` ends a full one.
pub fn continuation(response: &Response) -> Option<&str> {
    match response {
        Response::Page(page) if let End::More(continuation) = &page.end => Some(continuation),
        _ => None,
    }
}

/// A term as text.
pub fn term_bytes(term: &Term) -> Vec<u8> {
    match term {
        Term::Int(number) => number.to_string().into_bytes(),
        Term::Bin(bytes) => bytes.to_vec(),
    }
}

/// A stored value's media type, if it has one.
pub fn content_type(content: &Content) -> Option<Bytes> {
    let of_state = |state: &Crdt| format!("application/riak_{}", state.kind().name()).into();
    let declared = content.metadata().content_type.clone();
    declared.or_else(|| content.crdt.as_deref().map(of_state))
}

/// A stored value's bytes. A data type's are its value in JSON, where Riak has its own encoding.
pub fn body(content: &Content) -> Bytes {
    match &content.crdt {
        Some(state) => state.value().to_json().to_string().into(),
        None => content.value.clone(),
    }
}

/// An object that holds no state of this kind reads as an empty one.
pub fn state(object: &Object, kind: Kind) -> Crdt {
    let state = object.crdt().filter(|state| state.kind() == kind);
    state.cloned().unwrap_or_else(|| Crdt::new(kind))
}

/// The data type that a typed bucket holds, or why it holds none.
pub fn datatype(session: &Session, bucket: &Bucket) -> Result<Kind, &'static str> {
    session.catalog(|catalog| match catalog.props_of(bucket) {
        props if !props.allow_mult => Err("Bucket must be allow_mult=true"),
        props => props
            .datatype
            .ok_or("Bucket datatype 'undefined' is not a supported type."),
    })
}

/// Refuses a bucket in which Riak 1.4's counters cannot be updated.
pub fn takes_counters(session: &Session, bucket: &Bucket) -> Result<(), &'static str> {
    match session.catalog(|catalog| catalog.props_of(bucket).allow_mult) {
        true => Ok(()),
        false => Err("Counters require bucket property 'allow_mult=true'"),
    }
}

/// Why a job failed.
pub fn job_error(error: &Error) -> Value {
    match error {
        Error::Job(error) => error.to_json(),
        other => json!({"error": other.to_string()}),
    }
}

/// A bucket's properties as Riak shows them, unless its type does not exist.
pub fn bucket_props(session: &Session, bucket: &Bucket) -> Option<Value> {
    let kind = bucket.bucket_type().map_or(&b"default"[..], |name| name);
    let mut props = session.catalog(|catalog| Some(shown(catalog.props(bucket)?, kind)))?;
    props["name"] = String::from_utf8_lossy(bucket.name()).into();
    Some(props)
}

/// A bucket type's properties as Riak shows them, unless it does not exist.
pub fn type_props(session: &Session, name: &[u8]) -> Option<Value> {
    session.catalog(|catalog| Some(shown(catalog.type_props(Some(name))?, name)))
}

/// Riak's word for why a bucket type's properties cannot be changed, if they cannot.
pub fn updatable_type(session: &Session, name: &[u8]) -> Result<(), &'static str> {
    match session.catalog(|catalog| catalog.type_props(Some(name)).is_some()) {
        _ if name == b"default" => Err("no_default_update"),
        true => Ok(()),
        false => Err("not_active"),
    }
}

fn shown(props: &Props, bucket_type: &[u8]) -> Value {
    let mut json = json!({
        "chash_keyfun": {"mod": "riak_core_util", "fun": "chash_std_keyfun"},
        "linkfun": {"mod": "riak_kv_wm_link_walker", "fun": "mapreduce_linkfun"},
    });
    let is_typed = bucket_type != b"default";
    if is_typed {
        json["active"] = true.into();
        json["claimant"] = node_name(NodeId(1)).into();
    }
    for (name, value) in json!(props).as_object().into_iter().flatten() {
        // Riak has no such property, so it shows only where a scenario has turned it off.
        let is_unset = name == "write_once" && is_typed && !props.write_once
            || name == "consistent" && !props.consistent;
        if !is_unset && (name != "sloppy_quorum" || !props.sloppy_quorum) {
            json[name] = value.clone();
        }
    }
    json
}
