//! MapReduce jobs and link walks.

use std::sync::Arc;

use hyper::StatusCode;
use ringsim_store::{
    Error, Key, Object, Request, Response,
    mapreduce::{JobError, Walk, WalkStep},
};
use serde_json::{Value, json};

use super::{
    Answer, Call, Reply, failure,
    multipart::{self, Boundary, MULTIPART},
    reply::JSON,
    url::Style,
};
use crate::serve::{Session, forms, session::last};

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
    let job = forms::job(&call.body, streams).map_err(|error| match error {
        JobError::Malformed(explanation) => Reply::bad(explanation),
        other => failed(&Error::Job(other.into())),
    })?;
    call.must_send(JSON)?;
    call.accept(&[JSON])?;
    let responses = session.submit(job, call.body.clone());
    if streams {
        return Ok(multipart::stream(session, responses, parts));
    }
    match last(responses).await {
        Response::Answer(answer) => Ok(Reply::json(answer.into_values())),
        other => Err(other.error().map_or_else(Reply::not_found, failed)),
    }
}

fn failed(error: &Error) -> Reply {
    Reply::json(forms::job_error(error)).with_status(match error {
        Error::Job(error) if error.is_refusal() => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    })
}

/// One response to a streaming job, as parts of its body. An error is a part of its own.
fn parts(response: &Response) -> [Option<Value>; 2] {
    let outputs = match response {
        Response::Outputs(part) => Some(json!({"phase": part.phase, "data": part.data})),
        _ => None,
    };
    [outputs, response.error().map(forms::job_error)]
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
    let request = Request::Walk(Arc::new(Walk { start, steps }));
    let kept = match session.request(request).await {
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
