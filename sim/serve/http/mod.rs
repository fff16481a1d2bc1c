//! Riak's HTTP interface.
//!
//! Riak's resources are Webmachine's, which tests a request in a fixed order: method, syntax,
//! permission, `Accept`, existence, conditions. Each resource here keeps that order, because it
//! decides which of several errors a client sees. A resource returns early with `?`.

mod call;
mod conditions;
pub(super) mod connection;
mod content;
mod datatype;
mod failure;
mod guard;
mod job;
mod listing;
mod multipart;
mod negotiate;
mod node;
mod object;
mod params;
mod props;
mod repeats;
mod reply;
mod search;
mod url;

use bytes::Bytes;
use hyper::Method;
use ringsim_store::Bucket;

pub(super) use call::Call;
pub(super) use guard::Guard;
pub(super) use reply::{Answer, Reply};
use url::{Style, decode};

use super::Session;

/// Answers one request to a node's HTTP port.
pub(super) async fn route(call: &Call, session: &Session) -> Answer {
    let segments: Vec<&str> = call.segments().collect();
    match segments[..] {
        [] => node::resources(call),
        ["ping"] => node::ping(call),
        ["stats"] => node::stats(call, session),
        ["mapred"] => job::mapred(call, session).await,
        ["search", "query", index] | ["solr", index, "select"] => {
            search::query(call, session, index).await
        }
        ["search", "index"] => search::indexes(call, session),
        ["search", "index", name] => search::index(call, session, name),
        ["search", "schema", name] => search::schema(call, session, name),
        ["riak", ref rest @ ..] => old_urls(call, session, rest).await,
        ["buckets", ref rest @ ..] => buckets(call, session, None, rest).await,
        ["types", name, "props"] => props::of_type(call, session, decode(name)).await,
        ["types", name, "buckets", ref rest @ ..] => {
            buckets(call, session, Some(decode(name)), rest).await
        }
        _ => Err(Reply::not_found()),
    }
}

/// What follows `/riak`.
async fn old_urls(call: &Call, session: &Session, path: &[&str]) -> Answer {
    let [bucket, rest @ ..] = path else {
        return listing::buckets(call, session, None).await;
    };
    let (bucket, style) = (Bucket::new(decode(bucket)), Style::Old);
    match rest {
        [] if call.method() == Method::POST => object::create(call, session, &bucket, style).await,
        [] if call.param_is("keys", "true") || call.param_is("keys", "stream") => {
            listing::keys(call, session, bucket, !call.param_is("props", "false")).await
        }
        [] if call.param_is("props", "false") => Err(Reply::not_found()),
        [] => props::of_bucket(call, session, &bucket, style).await,
        [key] => object::serve(call, session, bucket.key(decode(key)), style).await,
        [key, steps @ ..] => job::walk(call, session, bucket.key(decode(key)), steps, style).await,
    }
}

/// What follows `/buckets` or `/types/TYPE/buckets`.
async fn buckets(call: &Call, session: &Session, kind: Option<Bytes>, path: &[&str]) -> Answer {
    let [bucket, rest @ ..] = path else {
        return listing::buckets(call, session, kind).await;
    };
    let style = kind.as_ref().map_or(Style::Untyped, |_| Style::Typed);
    let bucket = Bucket::typed(kind, decode(bucket));
    let key = |name| bucket.key(decode(name));
    let posts = call.method() == Method::POST;
    match (style, rest) {
        (_, ["keys", name]) => object::serve(call, session, key(name), style).await,
        (_, ["keys"]) if posts => object::create(call, session, &bucket, style).await,
        (_, ["keys"]) => listing::keys(call, session, bucket, false).await,
        (_, ["keys", name, "preflist"]) => node::preflist(call, session, &key(name)),
        (_, ["keys", name, steps @ ..]) => job::walk(call, session, key(name), steps, style).await,
        (_, ["props"]) => props::of_bucket(call, session, &bucket, style).await,
        (_, ["index", name, terms @ ..]) => {
            listing::index(call, session, bucket, name, terms).await
        }
        (Style::Untyped, ["counters", name]) => datatype::counter(call, session, key(name)).await,
        (Style::Typed, ["datatypes"]) if posts => {
            datatype::serve(call, session, &bucket, None).await
        }
        (Style::Typed, ["datatypes", name]) => {
            datatype::serve(call, session, &bucket, Some(decode(name))).await
        }
        _ => Err(Reply::not_found()),
    }
}
