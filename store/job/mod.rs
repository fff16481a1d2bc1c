//! MapReduce jobs and link walks as values, and the calls to users' functions.

mod erlang;
mod error;
mod filter;
pub mod functions;
pub mod json;
mod lenient;
mod order;
mod parse;
pub(crate) mod plan;
mod rows;
mod spec;
#[cfg(test)]
mod tests;
pub(crate) mod view;
mod walk;
mod write;

pub use error::JobError;
pub(crate) use error::excerpt;
pub use filter::{KeyFilter, url_decode};
pub use parse::{MAX_JOB_BYTES, MAX_PHASES};
pub use spec::{Action, Callee, Code, Input, Inputs, Job, Phase};
pub use walk::{BadWalk, LinkFilter, Walk, WalkStep};
