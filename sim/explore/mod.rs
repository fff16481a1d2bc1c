//! Many runs of a scenario: seed sweeps, their shards, and shrinking.

mod cause;
mod groups;
mod journal;
mod ordered;
mod packed;
mod search;
mod shards;
mod shrink;
pub mod suite;
mod sweep;

pub use cause::Family;
pub use groups::{Example, Exploration, Group};
pub use journal::{Journal, Records};
pub use packed::Packed;
pub use search::Search;
pub use shards::Shards;
pub use shrink::{Goal, Shrunk, shrink};
pub use sweep::{Jobs, Sweep};
