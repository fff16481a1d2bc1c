//! What the nodes that work on a job send each other.

use std::sync::Arc;

use serde_json::Value;

use super::{Io, RequestId};
use crate::job::plan::Plan;
use crate::job::{Input, JobError};
use crate::object::Object;
use crate::random::Cause;
use crate::ring::{NodeId, NodeSet, Partition};

/// Names a job throughout the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// The node that received it.
    pub(crate) home: NodeId,
    pub(crate) request: RequestId,
}

/// Pairs a message with its answer, and exposes a duplicate.
pub type Token = u64;

/// One step of a job or of a link walk.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub(crate) job: JobId,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    /// Inputs for a stage. The sender answers for them until they are taken.
    Work(Token, Arc<Plan>, usize, Batch),
    /// Outputs of a kept phase, for the job's home.
    Results(Token, usize, Kept),
    /// Whether work or results were taken.
    Taken(Token, bool),
    /// A vnode's answer to a [`Task::Fetch`](super::Task::Fetch).
    Fetched(Token, Vec<Option<Object>>),
    /// A stage will get no more inputs.
    Finish(Arc<Plan>, usize),
    /// All that this node emitted in a stage has been taken, and these nodes took it.
    Finished(usize, NodeSet),
    Failed(JobError),
    /// The job is over.
    Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Batch {
    /// Keys, each with the vnode that it is for.
    Keys(Vec<(Partition, Input)>),
    Values(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kept {
    Values(Vec<Value>),
    Objects(Vec<Object>),
}

impl JobId {
    pub(crate) fn send(self, to: NodeId, body: Body, io: &mut Io) {
        let message = Message { job: self, body };
        io.send(to, super::Message::Job(Box::new(message)));
    }
}

impl Message {
    /// Tells this message from the job's others on the same link.
    pub(crate) fn salt(&self) -> u32 {
        let (kind, number) = match self.body {
            Body::Work(token, ..) | Body::Results(token, ..) => (0, token),
            Body::Taken(token, _) | Body::Fetched(token, _) => (1, token),
            Body::Finish(_, stage) => (2, stage as u64),
            Body::Finished(stage, _) => (3, stage as u64),
            Body::Failed(_) | Body::Stop => (4, 0),
        };
        // Only a token's low half counts messages; see `Outbox`.
        Cause(kind).with((number as u32).into()).0 as u32
    }
}
