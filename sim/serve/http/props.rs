//! The properties of buckets and of bucket types.

use bytes::Bytes;
use hyper::{Method, StatusCode};
use ringsim_store::Alteration;
use ringsim_store::{
    Bucket,
    props::{PropError, PropsPatch},
};
use serde_json::{Map, Value, json};

use super::{Answer, Call, Reply, reply::JSON, url::Style};
use crate::serve::{Session, forms};

/// Properties that Riak knows and that have no effect here. They are kept and shown.
const INERT: &[&str] = &[
    "active",
    "backend",
    "chash_keyfun",
    "claimant",
    "consistent",
    "hll_precision",
    "linkfun",
    "name",
    "repl",
    "search",
    "write_once",
];

pub async fn of_bucket(call: &Call, session: &Session, bucket: &Bucket, style: Style) -> Answer {
    call.allow(match style {
        Style::Old => "HEAD, GET, PUT",
        Style::Untyped | Style::Typed => "HEAD, GET, PUT, DELETE",
    })?;
    let sent = sent(call, "bucket")?;
    call.accept(&[JSON])?;
    if let Some(sent) = sent {
        let patch = patch(call, &sent)?;
        forms::bucket_props(session, bucket).ok_or_else(|| refusal_of_type("no_type"))?;
        session
            .alter(Alteration::Bucket(bucket, &patch))
            .await
            .map_err(refusal)?;
        return Ok(Reply::done());
    }
    let props = forms::bucket_props(session, bucket).ok_or_else(Reply::not_found)?;
    if call.method() == Method::DELETE {
        session
            .alter(Alteration::Reset(bucket))
            .await
            .map_err(refusal)?;
        return Ok(Reply::done());
    }
    Ok(Reply::json(&json!({ "props": props })))
}

pub async fn of_type(call: &Call, session: &Session, name: Bytes) -> Answer {
    call.allow("HEAD, GET, PUT")?;
    let sent = sent(call, "bucket type")?;
    call.accept(&[JSON])?;
    if let Some(sent) = sent {
        let patch = patch(call, &sent)?;
        forms::type_props(session, &name).ok_or_else(|| refusal_of_type("not_active"))?;
        session
            .alter(Alteration::Type(&name, &patch))
            .await
            .map_err(refusal)?;
        return Ok(Reply::done());
    }
    let props = forms::type_props(session, &name);
    Ok(Reply::json(
        &json!({"props": props.ok_or_else(Reply::not_found)?}),
    ))
}

/// The properties in the body of a PUT.
fn sent(call: &Call, what: &str) -> Result<Option<Map<String, Value>>, Reply> {
    if call.method() != Method::PUT {
        return Ok(None);
    }
    let body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
    body["props"].as_object().cloned().map(Some).ok_or_else(|| {
        Reply::bad(format!(
            "{what} PUT must be a JSON object of the form:\n\
             {{\"props\":{{...bucket properties...}}}}"
        ))
    })
}

fn patch(call: &Call, sent: &Map<String, Value>) -> Result<PropsPatch, Reply> {
    call.must_send(JSON)?;
    let is_known = |name: &str| PropsPatch::NAMES.contains(&name) || INERT.contains(&name);
    if let Some(name) = sent.keys().find(|name| !is_known(name)) {
        let message = format!("Error:\nunknown bucket property {name:?}\n");
        return Err(Reply::text(StatusCode::INTERNAL_SERVER_ERROR, message));
    }
    PropsPatch::from_json(sent).map_err(refusal)
}

/// Riak's word for a type that does not exist depends on the resource.
fn refusal_of_type(word: &str) -> Reply {
    Reply::json(&word.into()).with_status(StatusCode::BAD_REQUEST)
}

fn refusal(problems: Vec<PropError>) -> Reply {
    let problems = problems.iter().map(|it| (it.name, it.reason));
    Reply::json(&Value::from_iter(problems)).with_status(StatusCode::BAD_REQUEST)
}
