//! MapReduce jobs, and the calls to users' functions.

pub mod functions;
pub mod json;
