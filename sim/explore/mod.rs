//! Many runs of a scenario: test suites, searches of its seeds, and shrinking.

mod cause;
mod groups;
mod search;
mod shrink;
pub(crate) mod suite;

pub use crate::sweep::Sweep;
pub use cause::Family;
pub use groups::{Example, Exploration, Group};
pub use search::Search;
pub use shrink::{Goal, Shrunk, shrink};
pub(crate) use shrink::{needed_turns, shrink_steps};
