//! Requests as steps, and responses as those steps' expectations.

use bytes::Bytes;
use ringsim_store::{
    Change, Request, Response, mapreduce,
    scan::{Hit, Over},
};

use super::engine::Errand;
use crate::{
    run::{Answer, StepReport, values_of},
    scenario::{Action, Blob, Expected, Step, StepExpect},
};

/// Values of more bytes than this are expected by their number alone.
const LONGEST_EXPECTED: usize = 4096;

/// The `do` of a request's step.
pub fn action_name(request: &Request) -> &'static str {
    match request {
        Request::Get { .. } => "get",
        Request::Write(write) => match write.change {
            Change::Put(_) | Change::Restore(_) => "put",
            Change::Delete => "delete",
            Change::Update(_) => "update",
        },
        Request::Scan(scan) => match scan.over {
            Over::Index(_) => "index",
            Over::Keys(_) => "keys",
            Over::Buckets(_) => "buckets",
        },
        Request::Search(_) => "search",
        Request::MapReduce(_) => "mapred",
        Request::Walk(_) => "walk",
        Request::Ping(_) | Request::Resume { .. } => "ping",
    }
}

fn blob(bytes: &Bytes) -> Blob {
    Blob(bytes.clone())
}

/// The step that sends a request. Unless its context `is_traced`, a data type's is written out.
pub fn step(errand: &Errand, is_traced: bool) -> Option<Step> {
    let mut step = Step::sending(&errand.request, is_traced)?;
    if let Action::Mapred { job, .. } = &mut step.action {
        *job = String::from_utf8_lossy(errand.source.as_ref()?).into();
    }
    step.via = Some(errand.node.into());
    step.client = Some(errand.client.to_string());
    Some(step)
}

/// What a replay of `request` must answer, given its streamed `parts` and its `last` response.
pub fn expectation(request: &Request, parts: &[Response], last: &Response) -> StepExpect {
    let mut answer = Answer::from(last);
    if action_name(request) == "delete" && answer.error.is_none() {
        answer = Answer::default();
    }
    answer
        .keys
        .extend(hits(parts, last).map(|hit| blob(hit.key.name())));
    match last {
        Response::Buckets(all) => answer.keys.extend(all.iter().map(|it| blob(it.name()))),
        Response::Searched(found) => answer
            .keys
            .extend(found.docs.iter().map(|it| blob(it.key.name()))),
        Response::Walked(kept) => {
            for object in kept.iter().flatten() {
                answer.values.extend(values_of(object));
            }
        }
        Response::Answer(job) => {
            let streamed = parts.iter().filter_map(|part| match part {
                Response::Outputs(outputs) => Some(&**outputs),
                _ => None,
            });
            let mut job = mapreduce::Answer::clone(job);
            job.outputs.extend(streamed.cloned());
            answer.values = job.into_values();
        }
        _ => {}
    }
    expect(&answer)
}

/// The results of a scan, in the order received.
pub fn hits<'a>(parts: &'a [Response], last: &'a Response) -> impl Iterator<Item = &'a Hit> {
    parts
        .iter()
        .chain([last])
        .flat_map(|response| match response {
            Response::Chunk(hits) => hits,
            Response::Page(page) => &page.hits[..],
            _ => &[],
        })
}

/// What a replay of a control step must answer.
pub fn repeated(report: &StepReport) -> Option<StepExpect> {
    (report.answer != Answer::default()).then(|| expect(&report.answer))
}

/// The expectation that `answer` meets.
pub fn expect(answer: &Answer) -> StepExpect {
    let mut expect = StepExpect {
        outcome: Some(answer.outcome.into()),
        ..StepExpect::default()
    };
    if answer.error.is_some() {
        return expect;
    }
    let values = &answer.values;
    if values.iter().map(|it| it.to_string().len()).sum::<usize>() > LONGEST_EXPECTED {
        expect.count = Some(values.len().max(answer.keys.len()) as u64);
    } else if !values.is_empty() {
        expect.values = Some(values.iter().cloned().map(Expected).collect());
    }
    if !answer.replicas.is_empty() {
        expect.replicas = serde_json::from_value(serde_json::json!(answer.replicas)).ok();
    }
    expect.keys = (!answer.keys.is_empty()).then(|| answer.keys.clone());
    expect
}
