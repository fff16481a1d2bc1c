//! Requests as steps, and responses as those steps' expectations.

use std::collections::BTreeMap;

use bytes::Bytes;
use ringsim_store::{
    Bucket, Change, Content, Request, Response, Term, Write,
    mapreduce::{self, Walk, WalkStep},
    scan::{Hit, Over, Scan, Terms},
    search::SearchQuery,
};
use serde_json::Value;

use super::engine::Errand;
use crate::{
    run::{Answer, StepReport, values_of},
    scenario::{Action, Blob, Expected, IndexQuery, Put, Search, Step, StepExpect, WalkPhase},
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

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn blob(bytes: &Bytes) -> Blob {
    Blob(bytes.clone())
}

/// A step that does `action` to `bucket`. It names the type too, since a scenario may have its own.
pub fn in_bucket(bucket: &Bucket, action: Action) -> Step {
    Step {
        bucket_type: Some(
            bucket
                .bucket_type()
                .map_or("default".into(), |name| text(name)),
        ),
        bucket: Some(blob(bucket.name())),
        ..action.into()
    }
}

/// The step that sends a request. Unless its context `is_traced`, a data type's is written out.
pub fn step(errand: &Errand, is_traced: bool) -> Option<Step> {
    let mut step = match &errand.request {
        Request::Get { key, params } => Step {
            params: (*params).into(),
            ..in_bucket(key.bucket(), Action::Get { save: None })
        },
        Request::Write(write) => Step {
            params: write.params.into(),
            ..in_bucket(write.key.bucket(), change(write, is_traced)?)
        },
        Request::Ping(key) => in_bucket(key.bucket(), Action::Ping),
        Request::Scan(asked) => scan(asked),
        Request::Search(query) => search(query),
        Request::Walk(asked) => walk(asked),
        Request::MapReduce(submission) => {
            let (job, during) = (text(errand.source.as_ref()?).into(), Vec::new());
            let mut step = Step::from(Action::Mapred { job, during });
            step.params.stream = submission.stream.then_some(true);
            step
        }
        Request::Resume { .. } => return None,
    };
    step.key = step
        .key
        .or_else(|| errand.request.key().map(|key| blob(key.name())));
    step.via = Some(errand.node.into());
    step.client = Some(errand.client.to_string());
    Some(step)
}

fn change(write: &Write, is_traced: bool) -> Option<Action> {
    let (context, save) = (None, None);
    Some(match &write.change {
        Change::Put(content) => Action::Put(put(content)),
        Change::Delete => Action::Delete { context, save },
        Change::Update(update) => {
            let mut op = update.0.to_json();
            if let (Some(given), Value::Object(op), false) = (&update.1, &mut op, is_traced) {
                op.insert("context".into(), given.to_base64().into());
            }
            Action::Update { op, context, save }
        }
        Change::Restore(_) => return None,
    })
}

fn put(content: &Content) -> Put {
    let metadata = content.metadata();
    let mut indexes = BTreeMap::<_, Vec<_>>::new();
    for (name, term) in &metadata.indexes {
        indexes.entry(text(name)).or_default().push(match term {
            Term::Int(number) => number.to_string().into(),
            Term::Bin(bytes) => blob(bytes),
        });
    }
    let links = metadata.links.iter();
    Put {
        value: blob(&content.value),
        content_type: metadata.content_type.as_deref().map(text),
        indexes,
        links: links
            .map(|it| (blob(&it.bucket), blob(&it.key), blob(&it.tag)))
            .collect(),
        meta: metadata
            .user
            .iter()
            .map(|(name, value)| (text(name), blob(value)))
            .collect(),
        ..Put::default()
    }
}

fn scan(scan: &Scan) -> Step {
    let mut step = match &scan.over {
        Over::Keys(bucket) => in_bucket(bucket, Action::Keys { during: Vec::new() }),
        Over::Buckets(kind) => Step {
            bucket: None,
            ..in_bucket(&Bucket::typed(kind.clone(), ""), Action::Buckets)
        },
        Over::Index(query) => {
            let mut index = IndexQuery {
                index: text(&query.index),
                ..IndexQuery::default()
            };
            match &query.terms {
                Terms::Exact(term) => index.term = Some(blob(term)),
                Terms::Range(low, high) => index.range = Some((blob(low), blob(high))),
            }
            let mut step = in_bucket(&query.bucket, Action::Index(index));
            let page = query
                .max_results
                .map(|size| size.get().try_into().unwrap_or(u32::MAX));
            (step.params.max_results, step.params.one_page) = (page, page.map(|_| true));
            step.params.continuation = query.continuation.as_deref().map(text);
            step.params.pagination_sort = query.pagination_sort.then_some(true);
            step.params.term_regex.clone_from(&query.term_regex);
            step
        }
    };
    step.params.store.timeout = scan.timeout;
    step.params.stream = scan.stream.then_some(true);
    step
}

fn search(query: &SearchQuery) -> Step {
    let mut step = Step::from(Action::Search(Search {
        index: Some(query.index.clone()),
        query: query.q.clone(),
    }));
    let number = |number: usize| number.try_into().unwrap_or(u32::MAX);
    let params = &mut step.params;
    params.rows = query.rows.map(number);
    params.start = (query.start > 0).then(|| number(query.start));
    params.fq = query
        .fq
        .iter()
        .cloned()
        .reduce(|a, b| format!("({a}) AND ({b})"));
    params.fl = Vec::from_iter(query.fl.clone());
    (params.sort, params.df, params.op) = (query.sort.clone(), query.df.clone(), query.op.clone());
    step
}

fn walk(walk: &Walk) -> Step {
    let hop = |step: &WalkStep| WalkPhase {
        bucket: step.links.bucket.as_ref().map(blob),
        tag: step.links.tag.as_ref().map(blob),
        keep: step.keep.then_some(true),
    };
    let links = walk.steps.iter().map(hop).collect();
    Step {
        key: Some(blob(walk.start.name())),
        ..in_bucket(walk.start.bucket(), Action::Walk { links })
    }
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
