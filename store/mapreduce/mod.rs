//! MapReduce jobs, link walks, commit hooks, and the calls to users' functions.
//!
//! A job is a pipeline of stages. The node that receives it, its home, feeds in the inputs. Each
//! node maps the objects that its vnodes hold, and sends the outputs straight on: to the next
//! objects' nodes, to the one node that reduces, or to the home. Once all inputs have been taken,
//! the home ends the stages in turn, as Riak's `riak_pipe` does.

mod dispatch;
mod erlang;
mod error;
mod filter;
pub mod functions;
pub(crate) mod hooks;
mod inputs;
mod job;
pub mod json;
mod lenient;
mod message;
mod order;
mod outbox;
mod parse;
mod plan;
mod request;
mod rows;
mod run;
#[cfg(test)]
mod tests;
mod view;
mod walk;
mod worker;
mod write;

pub(crate) use dispatch::Jobs;
pub use error::JobError;
pub use filter::{KeyFilter, url_decode};
pub use hooks::Rejection;
pub use job::{Action, Callee, Code, Input, Inputs, Job, Phase};
pub use message::Message;
pub use parse::{MAX_JOB_BYTES, MAX_PHASES};
pub use request::{Answer, PhaseOutput, Submission};
pub(crate) use run::Run;
pub use walk::{BadWalk, LinkFilter, Walk, WalkStep};

/// The most items that a reduce phase may hold, and that a job may return.
pub const MAX_ITEMS: usize = 5_000_000;
/// The most outputs of maps and links that one node may have on their way at once.
pub const MAX_IN_FLIGHT: usize = 1_000_000;
