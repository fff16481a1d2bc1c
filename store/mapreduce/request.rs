//! A job as a request to a node, and what the node answers.

use serde_json::Value;

use super::Job;
use crate::node::RequestId;

/// A job, and how its results are to be delivered.
#[derive(Clone, Debug)]
pub struct Submission {
    /// The job.
    pub job: Job,
    /// Whether outputs are sent as they come, in [`Response::Outputs`](crate::Response::Outputs).
    pub stream: bool,
    /// Makes the job stand still once this many outputs have come: see [`Answer::held`].
    pub hold_after: Option<usize>,
}

impl From<Job> for Submission {
    /// A job with one response.
    fn from(job: Job) -> Submission {
        Submission {
            job,
            stream: false,
            hold_after: None,
        }
    }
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
    /// Set if the job has not ended, but reached [`Submission::hold_after`]. It takes in no more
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
