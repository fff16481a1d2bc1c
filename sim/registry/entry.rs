//! What the registry says about a metric.

use super::{Gravity, Metric};
use crate::words::Unit;

/// How a metric is read, pooled and shown.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// What it is measured in.
    pub unit: Unit,
    /// Which way is better.
    pub better: Better,
    /// The failure that it measures, if anything short of perfect is one.
    pub gravity: Option<Gravity>,
    /// How the runs of several seeds make one figure.
    pub pooling: Pooling,
}

/// Which way a metric is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    /// The higher.
    More,
    /// The lower.
    Less,
    /// It only says how much was done.
    Neither,
}

/// How the runs of several seeds make one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The mean over the runs that have it.
    Mean,
    /// The same, of a figure about anomalies. A run without any lacks it, and meets a bound as 0.
    MeanIfAny,
    /// The latency that so many in a thousand of all the runs' requests stay within.
    Percentile(Traffic, u16),
}

/// A metric's line in the table of every figure, with its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    /// A line of its own.
    Main(&'static str),
    /// The same, left out where it is 0 throughout.
    IfAny(&'static str),
    /// A line that says more about the one before.
    Detail(&'static str),
    /// A line of its own, under the metric's name.
    Named,
    /// None.
    Hidden,
}

/// Either half of a run's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// Requests that change nothing.
    Reads,
    /// Puts, deletes and updates.
    Writes,
}

impl Entry {
    /// How far `value` is from the best that it could be, in its own unit.
    pub fn shortfall(&self, value: f64) -> f64 {
        match (self.better, self.unit) {
            (Better::More, Unit::Share) => 1.0 - value,
            (Better::More, _) => -value,
            _ => value,
        }
    }

    /// Whether `value` shows that something went wrong.
    pub fn is_failure(&self, value: f64) -> bool {
        self.gravity.is_some() && self.shortfall(value) > 0.0
    }
}

impl Traffic {
    /// `reads` or `writes`.
    pub fn name(self) -> &'static str {
        match self {
            Traffic::Reads => "reads",
            Traffic::Writes => "writes",
        }
    }

    /// The shares that succeed: of all, during faults, at worst, and on either side of a partition.
    pub fn availabilities(self) -> [Metric; 5] {
        match self {
            Traffic::Reads => [
                Metric::ReadAvailability,
                Metric::FaultReadAvailability,
                Metric::WorstReadAvailability,
                Metric::MajorityReadAvailability,
                Metric::MinorityReadAvailability,
            ],
            Traffic::Writes => [
                Metric::WriteAvailability,
                Metric::FaultWriteAvailability,
                Metric::WorstWriteAvailability,
                Metric::MajorityWriteAvailability,
                Metric::MinorityWriteAvailability,
            ],
        }
    }
}
