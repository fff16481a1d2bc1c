//! The metrics, in the order of reports.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::Gravity::{Disorder, LostData, NoAnswer, StaleAnswer, WrongAnswer};
use super::Row::{Detail, Hidden, IfAny, Main};
use super::Traffic::{Reads, Writes};
use super::entry::Entry;
use super::{Better, Gravity, Pooling, Row, Traffic};
use crate::words::Unit::{self, Bytes, Count, Milliseconds, Share};

/// The start of the name of a `visibility` workload's metrics.
const FRESH_AFTER: &str = "fresh_after_";

/// Under each heading of a report: a metric's meaning, variant, name, [`Entry`] and [`Row`].
macro_rules! metrics {
    ($($heading:literal {
        $(#[doc = $meaning:literal] $variant:ident: $name:literal, $entry:expr, $row:expr;)*
    })*) => {
        /// A figure of a run. `docs/checks.md` has the exact definitions.
        #[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
        #[display("{}", self.name())]
        pub enum Metric {
            $($(#[doc = $meaning] $variant,)*)*
            /// The chance of a fresh read after one delay. It holds the metric's whole name.
            FreshAfter(Box<str>),
        }

        impl Metric {
            /// Those that no scenario has to name.
            pub const FIXED: &[Metric] = &[$($(Metric::$variant,)*)*];

            /// The name that users type, and that JSON has.
            pub fn name(&self) -> &str {
                match self {
                    $($(Metric::$variant => $name,)*)*
                    Metric::FreshAfter(name) => name,
                }
            }

            /// What it measures, as a phrase with a capital and a full stop.
            pub fn meaning(&self) -> &'static str {
                match self {
                    $($(Metric::$variant => $meaning.trim_start(),)*)*
                    Metric::FreshAfter(_) => "The chance of reading a write, so long after it.",
                }
            }

            /// How it is read and pooled.
            pub(crate) fn entry(&self) -> Entry {
                match self {
                    $($(Metric::$variant => $entry,)*)*
                    Metric::FreshAfter(_) => successes(StaleAnswer),
                }
            }

            /// The heading that it is under in a report, and its row there.
            pub(crate) fn place(&self) -> (&'static str, Row) {
                match self {
                    $($(Metric::$variant => ($heading, $row),)*)*
                    Metric::FreshAfter(_) => ("Chance of a fresh read, over the whole run", Row::Named),
                }
            }
        }
    };
}

metrics! {
    "Availability, over the whole run" {
        /// The share of reads that succeed.
        ReadAvailability: "read_availability", successes(NoAnswer), Main("reads answered");
        /// The share of reads that succeed, of those sent while a fault is in force.
        FaultReadAvailability: "fault_read_availability", successes(NoAnswer), IN_FAULT;
        /// The share of reads that succeed in the worst 10 seconds.
        WorstReadAvailability: "worst_read_availability", successes(NoAnswer), WORST;
        /// The share of reads that succeed on a partition's majority side.
        MajorityReadAvailability: "majority_read_availability", successes(NoAnswer), MAJORITY;
        /// The share of reads that succeed on its other sides.
        MinorityReadAvailability: "minority_read_availability", successes(NoAnswer), MINORITY;
        /// The share of writes that succeed.
        WriteAvailability: "write_availability", successes(NoAnswer), Main("writes answered");
        /// The share of writes that succeed, of those sent while a fault is in force.
        FaultWriteAvailability: "fault_write_availability", successes(NoAnswer), IN_FAULT;
        /// The share of writes that succeed in the worst 10 seconds.
        WorstWriteAvailability: "worst_write_availability", successes(NoAnswer), WORST;
        /// The share of writes that succeed on a partition's majority side.
        MajorityWriteAvailability: "majority_write_availability", successes(NoAnswer), MAJORITY;
        /// The share of writes that succeed on its other sides.
        MinorityWriteAvailability: "minority_write_availability", successes(NoAnswer), MINORITY;
        /// Requests to nodes that were down.
        UnreachableRequests: "unreachable_requests", cost(Count), IfAny("sent to a stopped node");
        /// Requests that were refused with `overload`.
        Overloaded: "overloaded", cost(Count), IfAny("refused as overload");
    }
    "Latency, over the whole run, with failures" {
        /// The mean time of a read.
        ReadMean: "read_mean_ms", cost(Milliseconds), Main("read mean");
        /// The median time of a read.
        ReadP50: "read_p50_ms", latency(Reads, 500), Main("read p50");
        /// The time that 99% of reads stay within.
        ReadP99: "read_p99_ms", latency(Reads, 990), Main("read p99");
        /// The time that 99.9% of reads stay within.
        ReadP999: "read_p999_ms", latency(Reads, 999), Main("read p99.9");
        /// The mean time of a write.
        WriteMean: "write_mean_ms", cost(Milliseconds), Main("write mean");
        /// The median time of a write.
        WriteP50: "write_p50_ms", latency(Writes, 500), Main("write p50");
        /// The time that 99% of writes stay within.
        WriteP99: "write_p99_ms", latency(Writes, 990), Main("write p99");
        /// The time that 99.9% of writes stay within.
        WriteP999: "write_p999_ms", latency(Writes, 999), Main("write p99.9");
    }
    "Consistency, over the whole run" {
        /// The share of successful reads of keys that are stale.
        StaleReads: "stale_reads", harm(Share, StaleAnswer), Main("stale reads");
        /// How long a stale read is behind, on average.
        StalenessMean: "staleness_mean_ms", lag(Milliseconds), Detail("time behind, mean");
        /// How long a stale read is behind, at most.
        StalenessMax: "staleness_max_ms", lag(Milliseconds), Detail("time behind, most");
        /// How many writes a stale read is behind, on average.
        StaleVersionsMean: "stale_versions_mean", lag(Count), Detail("versions behind, mean");
        /// How many writes a stale read is behind, at most.
        StaleVersionsMax: "stale_versions_max", lag(Count), Detail("versions behind, most");
        /// The share of counter reads that lack an acknowledged increment.
        StaleCounterReads: "stale_counter_reads", harm(Share, StaleAnswer),
            Main("stale counter reads");
        /// Writes that succeeded.
        AcknowledgedWrites: "acknowledged_writes", work(Better::More), Main("acknowledged writes");
        /// Compare-and-sets that were turned down because their keys had changed.
        Conflicts: "conflicts", cost(Count), IfAny("conflicts");
        /// Acknowledged writes that gave way to older ones, or to nothing.
        LostWrites: "lost_writes", harm(Count, LostData), Detail("lost writes");
        /// Acknowledged writes that gave way to others that had not seen them.
        LostUpdates: "lost_updates", harm(Count, LostData), Detail("lost updates");
        /// The most values in one reply or final state.
        MaxSiblings: "max_siblings", cost(Count), Main("most siblings");
        /// Successful scans.
        Scans: "scans", work(Better::Neither), Main("scans");
        /// Scans that are wrong about a key that did not change meanwhile.
        WrongScans: "wrong_scans", harm(Count, WrongAnswer), Detail("wrong");
        /// Scans that show no single instant.
        TornScans: "torn_scans", harm(Count, Disorder), Detail("of no single instant");
        /// A workload's successful jobs.
        Jobs: "jobs", work(Better::Neither), Main("jobs");
        /// Jobs whose answers do not come from current values.
        WrongJobs: "wrong_jobs", harm(Count, WrongAnswer), Detail("wrong");
        /// The time from the end of the last fault until all was mended.
        Convergence: "converge_ms", cost(Milliseconds), Main("to converge after faults");
    }
    "Cost of the whole run" {
        /// All requests.
        Operations: "operations", work(Better::Neither), Main("operations");
        /// Requests that change nothing.
        Reads: "reads", work(Better::Neither), Hidden;
        /// Puts, deletes and updates.
        Writes: "writes", work(Better::Neither), Hidden;
        /// Successful requests a second, while workloads run.
        Throughput: "throughput", work(Better::More), Main("successes a second");
        /// The share of its cores that the busiest node uses in its worst 10 seconds.
        CpuPeak: "cpu_peak", cost(Share), Main("busiest CPU, worst 10 s");
        /// Messages between nodes.
        Messages: "messages", cost(Count), Main("messages");
        /// The bytes of the messages between nodes.
        BytesSent: "bytes_sent", cost(Bytes), Main("bytes between nodes");
        /// The bytes of the messages between nodes of different zones.
        CrossZoneBytes: "cross_zone_bytes", cost(Bytes), IfAny("bytes between zones");
        /// Objects held by all vnodes at the end.
        CopiesStored: "copies_stored", cost(Count), Main("copies at the end");
    }
}

const IN_FAULT: Row = Detail("during faults");
const WORST: Row = Detail("in the worst 10 s");
const MAJORITY: Row = Detail("while split, majority");
const MINORITY: Row = Detail("while split, minority");

/// Something of which less is better, and some is no failure.
fn cost(unit: Unit) -> Entry {
    Entry {
        unit,
        better: Better::Less,
        gravity: None,
        pooling: Pooling::Mean,
    }
}

/// A number of things done.
fn work(better: Better) -> Entry {
    Entry {
        better,
        ..cost(Count)
    }
}

/// Something of which any is a failure.
fn harm(unit: Unit, gravity: Gravity) -> Entry {
    Entry {
        gravity: Some(gravity),
        ..cost(unit)
    }
}

/// A share that should be all.
fn successes(failure: Gravity) -> Entry {
    Entry {
        better: Better::More,
        ..harm(Share, failure)
    }
}

/// How far the stale reads are behind.
fn lag(unit: Unit) -> Entry {
    Entry {
        pooling: Pooling::MeanIfAny,
        ..harm(unit, StaleAnswer)
    }
}

fn latency(traffic: Traffic, per_thousand: u16) -> Entry {
    Entry {
        pooling: Pooling::Percentile(traffic, per_thousand),
        ..cost(Milliseconds)
    }
}

impl Metric {
    /// The fixed metrics, and an example of those that a scenario names.
    pub(crate) fn known() -> impl Iterator<Item = Metric> {
        (Metric::FIXED.iter().cloned()).chain([Metric::fresh_after("10ms")])
    }

    /// The part of a run that it covers.
    pub(crate) fn period(&self) -> &'static str {
        use Metric::*;
        match self {
            FaultReadAvailability | FaultWriteAvailability => "while a fault is in force",
            WorstReadAvailability | WorstWriteAvailability | CpuPeak => "the worst 10 seconds",
            Throughput => "while workloads run",
            MajorityReadAvailability | MajorityWriteAvailability => "during a partition",
            MinorityReadAvailability | MinorityWriteAvailability => "during a partition",
            Convergence => "after the last fault",
            CopiesStored => "the end of the run",
            _ => "the whole run",
        }
    }

    /// The metric of this name, if there is one.
    pub fn named(name: &str) -> Option<Metric> {
        let fixed = Metric::FIXED.iter().find(|metric| metric.name() == name);
        (fixed.cloned()).or_else(|| name.strip_prefix(FRESH_AFTER).map(Metric::fresh_after))
    }

    /// The metric of a `visibility` workload's `delay`, spelled as the scenario gave it.
    pub(crate) fn fresh_after(delay: &str) -> Metric {
        Metric::FreshAfter(format!("{FRESH_AFTER}{delay}").into())
    }

    /// The delay that it is about, if it is a `visibility` workload's.
    pub(crate) fn delay(&self) -> Option<&str> {
        match self {
            Metric::FreshAfter(name) => name.strip_prefix(FRESH_AFTER),
            _ => None,
        }
    }
}

/// A map of metrics can be indexed by their names.
impl Borrow<str> for Metric {
    fn borrow(&self) -> &str {
        self.name()
    }
}

impl Hash for Metric {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name().hash(hasher);
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Metric::named(&name).ok_or_else(|| D::Error::custom(format!("there is no metric `{name}`")))
    }
}
