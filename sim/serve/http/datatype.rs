//! Counters, sets and maps, and Riak 1.4's counters.

use bytes::Bytes;
use hyper::{Method, StatusCode, header};
use ringsim_store::{
    Bucket, Key, Request, Response,
    object::datatype::{self, Context, Crdt, Kind, Op},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Answer, Call, Reply,
    failure::{self, succeeded},
    object::created,
    params::Reader,
    reply::{JSON, TEXT},
    url::{Style, encode},
};
use crate::serve::{
    Session,
    forms::{self, state, update},
};

/// `/types/TYPE/buckets/BUCKET/datatypes`, with or without a key.
pub async fn serve(call: &Call, session: &Session, bucket: &Bucket, name: Option<Bytes>) -> Answer {
    call.allow("GET, HEAD, POST")?;
    if !call.reads() {
        let unacceptable = |reply: Reply| reply.with_status(StatusCode::NOT_ACCEPTABLE);
        call.must_send(JSON).map_err(unacceptable)?;
    }
    let mut reader = Reader::new(call);
    let mut params = reader.common();
    let with_context = reader.flag("include_context") != Some(false);
    params.return_body = reader.flag("returnbody");
    params.timeout = reader.lenient_timeout();
    reader.finish()?;
    let is_new = name.is_none();
    let key = bucket.key(name.unwrap_or_else(|| session.unique_id().into()));
    let kind = kind_of(session, &key)?;
    call.accept(&[JSON])?;
    let request = match call.reads() {
        true => Request::get(key.clone(), params),
        false => update(key.clone(), operation(&call.body, kind)?, params),
    };
    let reply = match succeeded(session.request(request).await)? {
        Response::Found(object) => show(&state(&object, kind), with_context),
        Response::NotFound(_) => {
            let reply = Reply::json(json!({"type": kind.name(), "error": "notfound"}));
            return Err(reply.with_status(StatusCode::NOT_FOUND));
        }
        _ => Reply::done(),
    };
    Ok(if is_new {
        created(reply, &key, Style::Typed)
    } else {
        reply
    })
}

/// `/buckets/BUCKET/counters/KEY`
pub async fn counter(call: &Call, session: &Session, key: Key) -> Answer {
    call.allow("GET, POST")?;
    let amount = (call.method() == Method::POST).then(|| {
        let amount = String::from_utf8_lossy(&call.body).parse();
        amount.map_err(|_| Reply::bad("The body must be an integer\n"))
    });
    let amount = amount.transpose()?;
    let mut reader = Reader::new(call);
    let mut params = reader.common();
    reader.finish()?;
    call.accept(&[TEXT])?;
    let request = match amount {
        None => Request::get(key, params),
        Some(amount) => {
            let taken = forms::takes_counters(session, key.bucket());
            taken.map_err(|message| Reply::text(StatusCode::CONFLICT, message))?;
            params.return_body = call.param_is("returnvalue", "true").then_some(true);
            update(key, (Op::Counter(amount), None), params)
        }
    };
    match session.request(request).await {
        Response::Found(object) => Ok(Reply::ok(TEXT, value(&state(&object, Kind::Counter)))),
        Response::Done => Ok(Reply::done()),
        other => Err(failure::instead(&other)),
    }
}

/// The data type that a key's bucket holds.
fn kind_of(session: &Session, key: &Key) -> Result<Kind, Reply> {
    let bucket = key.bucket();
    failure::known_type(session, bucket, "\n")?;
    if bucket.bucket_type().is_none() {
        let message = "Counters in the default bucket-type should use the legacy URL\n";
        let (bucket, key) = (encode(bucket.name()), encode(key.name()));
        let reply = Reply::text(StatusCode::MOVED_PERMANENTLY, message);
        let location = format!("/buckets/{bucket}/counters/{key}");
        return Err(reply.with(header::LOCATION, location));
    }
    let kind = forms::datatype(session, bucket);
    kind.map_err(|message| Reply::text(StatusCode::FORBIDDEN, format!("{message}\n")))
}

fn operation(body: &[u8], kind: Kind) -> Result<(Op, Option<Context>), Reply> {
    let text = str::from_utf8(body);
    let text = text.map_err(|_| Reply::bad("Malformed JSON submitted, invalid UTF-8"))?;
    if let (Kind::Counter, Some(amount)) = (kind, amount(text)) {
        return Ok((Op::Counter(amount), None));
    }
    let json = super::repeats::read(text, kind).map_err(|_| {
        let start = &text[..text.floor_char_boundary(500)];
        Reply::bad(format!(
            "Couldn't decode JSON: {{case_clause,<<{start:?}>>}}\n"
        ))
    })?;
    Op::from_json(kind, &json).map_err(|error| Reply::bad(format!("{error}\n")))
}

/// A counter's amount. Riak's may have more than the 64 bits of a number in a [`serde_json::Value`].
fn amount(text: &str) -> Option<i128> {
    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Amount {
        Increment(i128),
        Decrement(i128),
    }
    match serde_json::from_str(text) {
        Ok(Amount::Increment(amount)) => Some(amount),
        Ok(Amount::Decrement(amount)) => amount.checked_neg(),
        Err(_) => serde_json::from_str(text).ok(),
    }
}

/// A value in JSON, in which a counter of any size is a number.
fn value(state: &Crdt) -> String {
    match state.value() {
        datatype::Value::Counter(sum) => sum.to_string(),
        other => other.to_json().to_string(),
    }
}

fn show(state: &Crdt, with_context: bool) -> Reply {
    let (kind, value) = (state.kind().name(), value(state));
    let mut json = format!(r#"{{"type":"{kind}","value":{value}"#);
    if with_context && state.kind().has_context() {
        json += &format!(r#","context":"{}""#, state.context().to_base64());
    }
    Reply::ok(JSON, json + "}")
}
