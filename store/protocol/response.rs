//! What clients are answered.

use serde_json::Value;

use super::{Error, RequestId};
use crate::index::Hit;
use crate::job::JobError;
use crate::object::{Bucket, Object};
use crate::ring::Partition;
use crate::solr::Found;

/// A node's answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// A write succeeded.
    Done,
    /// What a get found, or what a write with `return_body` left. Not every sibling is a tombstone.
    Found(Object),
    /// A get, or the read before a delete, found nothing, or only this tombstone.
    NotFound(Option<Object>),
    /// The partition that answered a ping.
    Pong(Partition),
    /// Some results of a streaming scan. More responses follow.
    Chunk(Box<[Hit]>),
    /// The end of an index query or key listing.
    Page(Box<Page>),
    /// The answer to a bucket listing, in no order.
    Buckets(Box<[Bucket]>),
    /// The answer to a search.
    Searched(Box<Found>),
    /// Some results of a streaming job. More responses follow.
    Outputs(Box<PhaseOutput>),
    /// The end of a job.
    Answer(Box<Answer>),
    /// The objects, and tombstones, that each kept step of a link walk reached.
    Walked(Box<[Vec<Object>]>),
    /// The request was turned down, and certainly changed nothing.
    Refused(Error),
    /// The request failed after it was dispatched. A write may have taken effect.
    Failed(Error),
}

impl Response {
    /// Why the request did not succeed.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Response::Refused(error) | Response::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// Whether this ends its request, and is not one part of a stream.
    #[inline]
    pub fn is_last(&self) -> bool {
        !matches!(self, Response::Chunk(_) | Response::Outputs(_))
    }

    /// The object or tombstone whose clock is the context for a later write.
    #[inline]
    pub fn object(&self) -> Option<&Object> {
        match self {
            Response::Found(object) | Response::NotFound(Some(object)) => Some(object),
            _ => None,
        }
    }
}

impl From<JobError> for Response {
    fn from(error: JobError) -> Response {
        match error.is_refusal() {
            true => Response::Refused(Error::Job(error.into())),
            false => Response::Failed(Error::Job(error.into())),
        }
    }
}

/// The last response to an index query or a key listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// The results that no chunk has carried.
    pub hits: Vec<Hit>,
    /// What follows them.
    pub end: End,
}

/// Why a [`Page`] ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// There is nothing more.
    Done,
    /// It has `max_results`. This is the continuation for the next page, which may be empty.
    More(String),
    /// It reached its `hold_after`. The scan, its cursors and its timeout stand still until
    /// the same node gets a [`Request::Resume`](crate::Request::Resume) with this id.
    Held(RequestId),
}

/// Some of what one kept phase emitted.
#[derive(Clone, Debug, PartialEq)]
pub struct PhaseOutput {
    /// The phase, counted from 0.
    pub phase: usize,
    /// Its outputs.
    pub data: Vec<Value>,
}

/// The last response to a job that has not failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// The outputs, in the order of their arrival, unless they were streamed.
    pub outputs: Vec<PhaseOutput>,
    /// Whether the job keeps more than one phase.
    pub keeps_several: bool,
    /// Set if the job has not ended, but reached its `hold_after`. It takes in no more
    /// inputs, and its timeout stands still, until the same node gets a
    /// [`Request::Resume`](crate::Request::Resume) with this id. All outputs come with the last answer.
    pub held: Option<RequestId>,
}

impl Answer {
    /// Riak's JSON array: the outputs if one phase is kept, and otherwise a list of them for each
    /// phase that emitted something.
    pub fn into_values(mut self) -> Vec<Value> {
        if !self.keeps_several {
            return self
                .outputs
                .into_iter()
                .flat_map(|part| part.data)
                .collect();
        }
        self.outputs.sort_by_key(|part| part.phase);
        let phases = self.outputs.chunk_by_mut(|a, b| a.phase == b.phase);
        let join = |parts: &mut [PhaseOutput]| {
            let parts = parts.iter_mut();
            parts
                .flat_map(|part| std::mem::take(&mut part.data))
                .collect()
        };
        phases.map(join).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_kept_phase_is_flat_and_several_are_grouped() {
        let part = |phase, data: &[i32]| PhaseOutput {
            phase,
            data: data.iter().map(|&n| n.into()).collect(),
        };
        let outputs = vec![part(2, &[3]), part(0, &[1]), part(0, &[2])];
        let mut answer = Answer {
            outputs,
            ..Answer::default()
        };
        assert_eq!(answer.clone().into_values(), [3, 1, 2]);
        answer.keeps_several = true;
        assert_eq!(answer.into_values(), [json!([1, 2]), json!([3])]);
    }
}
