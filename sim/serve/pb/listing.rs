//! Listings of keys and buckets, and secondary index queries.

use std::num::NonZeroUsize;

use bytes::Bytes;
use ringsim_store::{
    Bucket, Response,
    scan::{BUCKET_INDEX, Hit, IndexQuery, Over, Terms},
};

use super::{
    Answer, Refusal, Reply, content, fields,
    reply::{Frames, succeeded},
    wire,
};
use crate::serve::{Session, forms, forms::hits};

fn key_names(hits: &[Hit]) -> Vec<Bytes> {
    hits.iter().map(|hit| hit.key.name().clone()).collect()
}

pub fn buckets(session: &Session, asked: wire::ListBucketsReq) -> Answer {
    let streams = asked.stream();
    let any = fields::known_type(session, Bucket::typed(asked.bucket_type, ""))?;
    let over = Over::Buckets(any.bucket_type().cloned());
    let responses = session.stream(forms::scan(over, fields::timeout(asked.timeout), false));
    let encode = move |response| listed(16, response, streams);
    Ok(Reply::stream(responses, encode))
}

pub fn keys(session: &Session, asked: wire::ListKeysReq) -> Answer {
    let bucket = fields::known_type(session, fields::bucket(asked.bucket_type, asked.bucket)?)?;
    let request = forms::scan(Over::Keys(bucket), fields::timeout(asked.timeout), true);
    let encode = |response| listed(18, response, true);
    Ok(Reply::stream(session.stream(request), encode))
}

/// One response to a listing. In a stream `done` has a frame of its own: clients stop at it.
fn listed(code: u8, response: Response, streams: bool) -> Result<Frames, Refusal> {
    let response = succeeded(response)?;
    let names = match &response {
        Response::Buckets(buckets) => buckets.iter().map(|it| it.name().clone()).collect(),
        other => key_names(hits(other)),
    };
    let mut frames = Frames::default();
    if !streams || !names.is_empty() {
        frames = frames.and(code, &wire::ListResp { names, done: None });
    }
    if streams && response.is_last() {
        let (names, done) = (Vec::new(), Some(true));
        frames = frames.and(code, &wire::ListResp { names, done });
    }
    Ok(frames)
}

pub fn index(session: &Session, asked: wire::IndexReq) -> Answer {
    let (streams, wants_terms) = (asked.stream(), asked.return_terms());
    let timeout = fields::positive_timeout(asked.timeout);
    let query = read_query(asked)?;
    query.validate().map_err(|error| content::term(&error))?;
    let with_terms = wants_terms && query.has_terms();
    let responses = session.stream(forms::scan(Over::Index(query), timeout, streams));
    let encode = move |response| Ok(results(&succeeded(response)?, with_terms, streams));
    Ok(Reply::stream(responses, encode))
}

fn read_query(asked: wire::IndexReq) -> Result<IndexQuery, Refusal> {
    let pagination_sort = asked.pagination_sort();
    let range = asked.range_min.zip(asked.range_max);
    let terms = match (asked.qtype.try_into(), asked.key, range) {
        (Ok(wire::QueryType::Exact), Some(term), _) => Terms::Exact(term),
        (Ok(wire::QueryType::Range), _, Some((low, high))) => Terms::Range(low, high),
        _ if asked.index == BUCKET_INDEX => Terms::Exact(Bytes::new()),
        (Ok(wire::QueryType::Exact), ..) => return Err("Invalid equality query undefined".into()),
        _ => return Err("Invalid range query: it needs qtype 1, range_min and range_max".into()),
    };
    let page = |size| NonZeroUsize::new(size as usize).ok_or("max_results must be positive");
    let text = |regex: Bytes| String::from_utf8(regex.into());
    let term_regex = asked.term_regex.map(text).transpose();
    let bucket = fields::bucket(asked.bucket_type, asked.bucket)?;
    Ok(IndexQuery {
        max_results: asked.max_results.map(page).transpose()?,
        continuation: asked.continuation.filter(|it| !it.is_empty()),
        pagination_sort,
        term_regex: term_regex.map_err(|_| "Invalid term regular expression: it is not UTF-8")?,
        ..IndexQuery::new(bucket, asked.index, terms)
    })
}

/// One response to an index query. In a stream the continuation comes with `done`, and alone.
fn results(response: &Response, with_terms: bool, streams: bool) -> Frames {
    let pair = |hit: &Hit| {
        let term = hit.term.as_ref().map(forms::term_bytes);
        content::pair(term.unwrap_or_default(), hit.key.name().clone())
    };
    let (hits, mut found) = (hits(response), wire::IndexResp::default());
    match with_terms {
        true => found.results = hits.iter().map(pair).collect(),
        false => found.keys = key_names(hits),
    }
    let continuation = forms::continuation(response).map(|it| it.to_owned().into());
    let mut frames = Frames::default();
    if !streams {
        found.continuation = continuation;
        return frames.and(26, &found);
    }
    if !hits.is_empty() {
        frames = frames.and(26, &found);
    }
    if response.is_last() {
        let end = wire::IndexResp {
            continuation,
            done: Some(true),
            ..wire::IndexResp::default()
        };
        frames = frames.and(26, &end);
    }
    frames
}
