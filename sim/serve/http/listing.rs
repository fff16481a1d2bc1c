//! Listings of keys and buckets, and secondary index queries.

use std::{num::NonZeroUsize, time::Duration};

use bytes::Bytes;
use ringsim_store::{
    Bucket, Response,
    scan::{BUCKET_INDEX, Hit, IndexQuery, Over, Terms},
};
use serde_json::{Value, json};

use super::{
    Answer, Call, Reply,
    failure::{self, succeeded},
    multipart,
    params::{self, integer, shown},
    reply::JSON,
    url::decode,
};
use crate::serve::{
    Session,
    forms::{bucket_props, continuation, hits, scan, term_bytes},
};

fn text(bytes: &[u8]) -> Value {
    String::from_utf8_lossy(bytes).into()
}

/// One response to a scan, as Riak's JSON.
fn document(response: &Response, with_terms: bool) -> Value {
    let key = |hit: &Hit| text(hit.key.name());
    let pair = |hit: &Hit| {
        let term = hit.term.as_ref().map(term_bytes).unwrap_or_default();
        json!({ String::from_utf8_lossy(&term): key(hit) })
    };
    let hits = hits(response).iter();
    match (response, response.error()) {
        (_, Some(error)) => json!({"error": error.to_string()}),
        (Response::Buckets(buckets), _) => {
            json!({"buckets": Value::from_iter(buckets.iter().map(|it| text(it.name())))})
        }
        _ if with_terms => json!({"results": Value::from_iter(hits.map(pair))}),
        _ => json!({"keys": Value::from_iter(hits.map(key))}),
    }
}

/// A listing's stream is JSON documents, one after another.
fn concatenated(response: Response) -> Vec<u8> {
    document(&response, false).to_string().into_bytes()
}

/// The tests that both listings begin with. Gives the timeout.
fn admit(call: &Call, session: &Session, bucket: &Bucket) -> Result<Option<Duration>, Reply> {
    call.allow("GET, HEAD")?;
    let timeout = params::timeout(call)?;
    call.accept(&[JSON])?;
    failure::known_type(session, bucket, "")?;
    Ok(timeout)
}

pub async fn buckets(call: &Call, session: &Session, kind: Option<Bytes>) -> Answer {
    let any = Bucket::typed(kind, "");
    let timeout = admit(call, session, &any)?;
    let request = scan(Over::Buckets(any.bucket_type().cloned()), timeout, false);
    Ok(match call.param("buckets") {
        Some("true") => Reply::json(document(&succeeded(session.request(request).await)?, false)),
        Some("stream") => Reply::ok(JSON, "").followed_by(session.stream(request), concatenated),
        _ => Reply::json(json!({"buckets": []})),
    })
}

/// Lists keys. The old URL shows the bucket's properties first.
pub async fn keys(call: &Call, session: &Session, bucket: Bucket, with_props: bool) -> Answer {
    let timeout = admit(call, session, &bucket)?;
    let mut first = json!({});
    if with_props {
        first["props"] = bucket_props(session, &bucket).into();
    }
    let request = |stream| scan(Over::Keys(bucket), timeout, stream);
    Ok(match call.param("keys") {
        Some("stream") => {
            let first = if with_props {
                first.to_string()
            } else {
                String::new()
            };
            Reply::ok(JSON, first).followed_by(session.stream(request(true)), concatenated)
        }
        Some("true") => {
            let response = session.request(request(false)).await;
            let mut listing = document(&response, false);
            // Riak reports a listing that failed with status 200.
            if response.error().is_none() {
                first["keys"] = listing["keys"].take();
                listing = first;
            }
            Reply::json(listing)
        }
        _ => Reply::json(first),
    })
}

pub async fn index(
    call: &Call,
    session: &Session,
    bucket: Bucket,
    name: &str,
    terms: &[&str],
) -> Answer {
    call.allow("GET, HEAD")?;
    let name = decode(name);
    let terms = match terms {
        [low, high] => Terms::Range(decode(low), decode(high)),
        [term] => Terms::Exact(decode(term)),
        _ if name == BUCKET_INDEX => Terms::Exact(Bytes::new()),
        // Riak looks for a term that no entry has. This range is as empty.
        [] => Terms::Range("1".into(), "0".into()),
        _ => {
            return Err(Reply::bad(
                "Invalid query: give one term, or two for a range\n",
            ));
        }
    };
    let mut query = IndexQuery::new(bucket, name, terms);
    query.pagination_sort = flag(call, "pagination_sort")?;
    let with_terms = flag(call, "return_terms")? && query.has_terms();
    query.term_regex = call.param("term_regex").map(Into::into);
    query.continuation = call.param("continuation").map(|it| it.to_owned().into());
    query.validate().map_err(|error| match error.to_string() {
        message if message.starts_with("Invalid query") => Reply::bad(message + "\n"),
        message => Reply::bad(message),
    })?;
    query.max_results = call.param("max_results").map(page_size).transpose()?;
    let timeout = call.param("timeout").map_or(Ok(None), index_timeout)?;
    call.accept(&[JSON])?;
    failure::known_type(session, &query.bucket, "")?;
    let streams = call.param_is("stream", "true");
    let request = scan(Over::Index(query), timeout, streams);
    if streams {
        let parts = move |response: &Response| parts(response, with_terms);
        return Ok(multipart::stream(session, session.stream(request), parts));
    }
    let response = succeeded(session.request(request).await)?;
    let mut page = document(&response, with_terms);
    if let Some(continuation) = continuation(&response) {
        page["continuation"] = continuation.into();
    }
    Ok(Reply::json(page))
}

/// One response to a streaming index query, as parts of its body.
fn parts(response: &Response, with_terms: bool) -> [Option<Value>; 2] {
    let is_empty = matches!(response, Response::Page(page) if page.hits.is_empty());
    let more = continuation(response).map(|it| json!({ "continuation": it }));
    [(!is_empty).then(|| document(response, with_terms)), more]
}

fn flag(call: &Call, name: &str) -> Result<bool, Reply> {
    let text = call.param(name).unwrap_or("false");
    let complaint = |_| Reply::bad(format!("Invalid {name:?}. {text:?} is not a boolean"));
    text.to_lowercase().parse().map_err(complaint)
}

fn page_size(text: &str) -> Result<NonZeroUsize, Reply> {
    let size = integer(text).and_then(|size| NonZeroUsize::new(size.try_into().ok()?));
    let complaint = |text| format!("Invalid \"max_results\". {text} is not a positive integer");
    size.ok_or_else(|| Reply::bad(complaint(shown(text))))
}

/// Zero means no timeout.
fn index_timeout(text: &str) -> Result<Option<Duration>, Reply> {
    let complaint = |text| format!("Bad timeout value {text}. Must be a non-negative integer\n");
    let timeout = integer(text).and_then(params::millis);
    let timeout = timeout.ok_or_else(|| Reply::bad(complaint(shown(text))))?;
    Ok((!timeout.is_zero()).then_some(timeout))
}
