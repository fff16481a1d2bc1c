//! Requests as steps, and responses as those steps' expectations.

use ringsim_store::{
    Change, Request, Response,
    scan::{Hit, Over},
};

use super::engine::Errand;
use crate::{
    run::{Answer, StepReport},
    scenario::{Action, Expected, Step, StepExpect},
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

/// The step that sends a request. Unless its context `is_traced`, a data type's is written out.
pub fn step(errand: &Errand, is_traced: bool) -> Option<Step> {
    let mut step = Step::sending(&errand.request, &errand.client, errand.node, is_traced)?;
    if let Action::Mapred { job, .. } = &mut step.action {
        *job = String::from_utf8_lossy(errand.source.as_ref()?).into();
    }
    Some(step)
}

/// What a replay of `request` must answer, given its scan's `hits` and its `last` response.
pub fn expectation(request: &Request, hits: &[Hit], last: Response) -> StepExpect {
    expect(&match action_name(request) {
        "delete" => Answer::of_delete(last),
        _ => Answer::from(last).with_hits(hits),
    })
}

/// What a replay of a control step must answer.
pub fn repeated(report: &StepReport) -> Option<StepExpect> {
    (report.answer != Answer::default() || report.action == "props").then(|| expect(&report.answer))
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
