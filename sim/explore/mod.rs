//! Many runs of a scenario: seed sweeps, their shards, and shrinking.

mod journal;
mod ordered;
mod packed;
mod shards;
pub mod suite;
mod sweep;

pub use journal::{Journal, Records};
pub use packed::Packed;
pub use shards::Shards;
pub use sweep::{Jobs, Sweep};
