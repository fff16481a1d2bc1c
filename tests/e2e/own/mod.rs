//! Users' own code: scripts as clients and invariants, and real programs.

mod buckets;
mod examples;
#[cfg(all(unix, feature = "serve"))]
mod programs;
mod scripts;
