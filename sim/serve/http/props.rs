//! The properties of buckets and of bucket types.

use bytes::Bytes;
use hyper::{Method, StatusCode};
use ringsim_store::{
    Alteration, Bucket,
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
    "hll_precision",
    "linkfun",
    "name",
    "repl",
    "search",
    "stat_tracked",
];

pub async fn of_bucket(call: &Call, session: &Session, bucket: &Bucket, style: Style) -> Answer {
    call.allow(match style {
        Style::Old => "HEAD, GET, PUT",
        Style::Untyped | Style::Typed => "HEAD, GET, PUT, DELETE",
    })?;
    let sent = sent(call, "bucket")?;
    call.accept(&[JSON])?;
    let props = forms::bucket_props(session, bucket);
    if let Some(sent) = sent {
        let patch = patch(call, &sent)?;
        props.ok_or_else(|| refusal_of_type("no_type"))?;
        return alter(session, Alteration::Bucket(bucket, &patch)).await;
    }
    if call.method() == Method::DELETE && props.is_some() {
        return alter(session, Alteration::Reset(bucket)).await;
    }
    show(props)
}

pub async fn of_type(call: &Call, session: &Session, name: Bytes) -> Answer {
    call.allow("HEAD, GET, PUT")?;
    let sent = sent(call, "bucket type")?;
    call.accept(&[JSON])?;
    let props = forms::type_props(session, &name);
    if let Some(sent) = sent {
        let patch = patch(call, &sent)?;
        forms::updatable_type(session, &name).map_err(refusal_of_type)?;
        return alter(session, Alteration::Type(&name, &patch)).await;
    }
    show(props)
}

fn show(props: Option<Value>) -> Answer {
    let props = props.ok_or_else(Reply::not_found)?;
    Ok(Reply::json(json!({ "props": props })))
}

async fn alter(session: &Session, alteration: Alteration<'_>) -> Answer {
    session.alter(alteration).await.map_err(refusal)?;
    Ok(Reply::done())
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
    Reply::json(word).with_status(StatusCode::BAD_REQUEST)
}

fn refusal(problems: Vec<PropError>) -> Reply {
    let problems = problems.iter().map(|it| match it.is_erlang_string() {
        true => (it.name, json!(it.reason.as_bytes())),
        false => (it.name, json!(it.reason)),
    });
    Reply::json(Value::from_iter(problems)).with_status(StatusCode::BAD_REQUEST)
}
