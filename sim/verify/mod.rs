//! The search for a short run that breaks a check, whatever the seeds have shown.
//!
//! A [`Question`] is one bucket under some kinds of fault and request. `search` goes through every
//! run within a bound, and `seeds` through random ones beyond it. Nothing is called a violation
//! until the simulator has run it as a scenario.

mod bound;
mod faults;
mod finding;
mod inquiry;
mod plan;
mod question;
mod search;
mod seeds;
mod stage;

pub use bound::{Asked, Bound, Effort, Limits};
pub use faults::Faults;
pub use finding::{Finding, Need};
pub use plan::{Cell, Plan, Request, Verification};
pub use question::Question;
pub use search::REQUESTS;
