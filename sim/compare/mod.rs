//! Profiles side by side, and the tuner.
//!
//! A [`Plan`] lists the cells: each scenario under each profile. Running it gives a [`Comparison`].

mod axis;
mod capacity;
mod cell;
mod latencies;
mod plan;
mod plots;
mod statistics;
mod summary;
pub mod tune;
mod verification;

use ringsim_store::Map;
use serde::Serialize;

use crate::registry::Metric;
pub use axis::Axis;
pub use capacity::{Capacity, Limit, Point};
pub use cell::{Cell, CheckTally};
pub use plan::{Plan, Tunings};
pub use plots::Curves;
pub use statistics::{Estimate, unseen_bound};
pub use summary::Summary;

/// What each profile did in each scenario.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The version of its layout in JSON, which is that of its sweep's results.
    pub format: u32,
    /// The version of ringsim that ran it.
    pub version: &'static str,
    /// The number of seeds in each cell.
    pub seeds: u64,
    /// The lowest of them.
    pub first_seed: u64,
    /// The part of a run that each of the cells' metrics covers.
    pub periods: Map<Metric, &'static str>,
    /// What each profile keeps and gives up.
    pub profiles: Vec<Summary>,
    /// By scenario, and then by profile.
    pub cells: Vec<Cell>,
    /// What a reader could otherwise misread, such as a fault that touched nothing.
    pub notes: Vec<String>,
}

impl Comparison {
    /// Whether its percentiles are of all the runs' requests, and not means of each run's.
    pub(crate) fn is_pooled(&self) -> bool {
        latencies::are_kept_in(self.format)
    }

    /// The cells of each scenario.
    pub fn scenarios(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.scenario == b.scenario)
    }
}
