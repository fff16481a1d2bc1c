//! The metrics that a run can have, in the order and the words of reports.

/// A metric, as a row of a report.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    /// As in JSON.
    pub name: &'static str,
    /// The heading that it is under.
    pub group: &'static str,
    /// In words. It starts with spaces if it is a detail of the row before.
    pub label: &'static str,
}

macro_rules! metrics {
    ($($group:literal { $($name:ident: $label:literal,)* })*) => {
        &[$($(Metric { name: stringify!($name), group: $group, label: $label },)*)*]
    };
}

/// All but the `fresh_after_` metrics, which are named by a scenario.
pub const METRICS: &[Metric] = metrics! {
    "Availability" {
        read_availability: "reads answered",
        majority_read_availability: "  on the majority side",
        minority_read_availability: "  on the minority side",
        write_availability: "writes acknowledged",
        majority_write_availability: "  on the majority side",
        minority_write_availability: "  on the minority side",
        unreachable_requests: "sent to a stopped node",
    }
    "Latency, with timeouts" {
        read_p50_ms: "read p50",
        read_p99_ms: "read p99",
        read_p999_ms: "read p99.9",
        write_p50_ms: "write p50",
        write_p99_ms: "write p99",
        write_p999_ms: "write p99.9",
    }
    "Consistency" {
        stale_reads: "stale reads",
        staleness_mean_ms: "  time behind, mean",
        staleness_max_ms: "  time behind, most",
        stale_versions_mean: "  versions behind, mean",
        stale_versions_max: "  versions behind, most",
        stale_counter_reads: "stale counter reads",
        acknowledged_writes: "acknowledged writes",
        lost_writes: "  lost writes",
        lost_updates: "  lost updates",
        max_siblings: "most siblings",
        scans: "scans",
        wrong_scans: "  wrong",
        torn_scans: "  of no single instant",
        jobs: "jobs",
        wrong_jobs: "  wrong",
        converge_ms: "time to converge",
    }
    "Cost" {
        operations: "operations",
        reads: "  reads",
        writes: "  writes",
        messages: "messages",
        copies_stored: "copies stored",
    }
};

/// The start of the name of a `visibility` workload's metrics.
pub(super) const FRESH_AFTER: &str = "fresh_after_";

/// The delay in milliseconds that a `fresh_after_` metric is about.
pub(super) fn delay_of(metric: &str) -> Option<f64> {
    let delay: crate::scenario::Time = metric.strip_prefix(FRESH_AFTER)?.parse().ok()?;
    Some(crate::words::milliseconds(delay.nanos()))
}
