//! MapReduce jobs and link walks.
//!
//! A job is a pipeline of stages. The node that receives it, its home, feeds in the inputs. Each
//! node maps the objects that its vnodes hold, and sends the outputs straight on: to the next
//! objects' nodes, to the one node that reduces, or to the home. Once all inputs have been taken,
//! the home ends the stages in turn, as Riak's `riak_pipe` does.

mod dispatch;
mod inputs;
mod outbox;
mod run;
mod worker;

pub(crate) use dispatch::{Jobs, Pipeline};

pub use crate::job::{
    Action, BadWalk, Callee, Code, Input, Inputs, Job, JobError, KeyFilter, LinkFilter,
    MAX_JOB_BYTES, MAX_PHASES, Phase, Walk, WalkStep, functions, json, url_decode,
};
pub use crate::protocol::{Answer, PhaseOutput, Rejection, Submission};

/// The most items that a reduce phase may hold, and that a job may return.
pub const MAX_ITEMS: usize = 5_000_000;
/// The most outputs of maps and links that one node may have on their way at once.
pub const MAX_IN_FLIGHT: usize = 1_000_000;
