//! MapReduce jobs and link walks.

use std::sync::Arc;

use hyper::StatusCode;
use ringsim_store::{
    Error, Key, Object, Request, Response,
    mapreduce::{JobError, Walk, WalkStep},
};
use serde_json::json;

use super::{
    Answer, Call, Reply, failure,
    multipart::{self, Boundary, MULTIPART},
    reply::JSON,
    url::Style,
};
use crate::serve::{Job, Session, forms::job_error};

const USAGE: &str = "This resource accepts POSTs with bodies containing JSON of the form:
{
 \"inputs\":[...list of inputs...],
 \"query\":[...list of map/reduce phases...]
}
";

pub async fn mapred(call: &Call, session: &Session) -> Answer {
    call.allow("GET, HEAD, POST")?;
    if call.reads() {
        return Err(Reply::bad(USAGE));
    }
    let streams = call.param_is("chunked", "true");
    let job = Job::parse(call.body.clone(), streams).map_err(|error| match error {
        JobError::Malformed(explanation) => Reply::bad(explanation),
        other => failed(&Error::Job(other.into())),
    })?;
    call.must_send(JSON)?;
    call.accept(&[JSON])?;
    let responses = session.submit(job);
    if streams {
        let boundary = Boundary::new(session);
        let reply = Reply::ok(boundary.streamed_type(), "");
        return Ok(reply.followed_by(responses, move |response| parts(&boundary, response)));
    }
    match responses.last().await {
        Response::Answer(answer) => Ok(Reply::json(&answer.into_values().into())),
        other => Err(other.error().map_or_else(Reply::not_found, failed)),
    }
}

fn failed(error: &Error) -> Reply {
    Reply::json(&job_error(error)).with_status(match error {
        Error::Job(error) if error.is_refusal() => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    })
}

/// One response to a streaming job, as parts of its body. An error is a part of its own.
fn parts(boundary: &Boundary, response: Response) -> Vec<u8> {
    let mut body = Vec::new();
    if let Response::Outputs(part) = &response {
        boundary.json(&mut body, &json!({"phase": part.phase, "data": part.data}));
    }
    if let Some(error) = response.error() {
        boundary.json(&mut body, &job_error(error));
    }
    if response.is_last() {
        boundary.close(&mut body);
    }
    body
}

pub async fn walk(
    call: &Call,
    session: &Session,
    start: Key,
    path: &[&str],
    style: Style,
) -> Answer {
    call.allow("GET, HEAD, POST")?;
    let steps = WalkStep::parse_path(&path.join("/")).map_err(|bad| Reply::bad(bad.to_string()))?;
    if start.bucket().bucket_type().is_some() {
        let message = "Link-walking is not allowed on keys stored in bucket-types.";
        return Err(Reply::text(StatusCode::FORBIDDEN, message));
    }
    call.accept(&[MULTIPART])?;
    let kept = match session
        .request(Request::Walk(Arc::new(Walk { start, steps })))
        .await
    {
        // Riak takes a POST, and answers it with nothing.
        Response::Walked(_) if !call.reads() => return Ok(Reply::done()),
        Response::Walked(kept) => kept,
        other => return Err(failure::instead(&other)),
    };
    let (outer, mut body) = (Boundary::new(session), Vec::new());
    for objects in &kept {
        let inner = Boundary::new(session);
        outer.open(&mut body);
        multipart::header(&mut body, "Content-Type", inner.media_type());
        for object in objects {
            inner.open(&mut body);
            reached(&mut body, object, style);
        }
        inner.close(&mut body);
    }
    outer.close(&mut body);
    Ok(Reply::ok(outer.media_type(), body))
}

/// Writes an object's first value, and names the others.
fn reached(body: &mut Vec<u8>, object: &Object, style: Style) {
    let (key, first) = (object.key(), &object.siblings()[0]);
    let others: Vec<_> = object.siblings()[1..].iter().map(|it| it.etag()).collect();
    let mut location = style.link(key.bucket().name(), key.name());
    if !others.is_empty() {
        location += &format!("?vtag={}", first.etag());
        multipart::header(body, "X-Riak-Sibling-VTags", others.join(","));
    }
    multipart::header(body, "X-Riak-Vclock", object.clock().to_base64());
    multipart::header(body, "Location", location);
    multipart::sibling(body, first, key.bucket(), style);
}
