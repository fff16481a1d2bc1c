//! What a script can sense and use, whatever its language. JavaScript and Clojure share it.

mod limits;
mod surroundings;

pub use limits::{Exceeded, Limits, start_watchdog};
pub use surroundings::Surroundings;
