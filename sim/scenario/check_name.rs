//! The names of the checks, which scenarios mention in their expectations.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A property of a run. `docs/checks.md` has the exact definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    /// Each key behaves as a single register.
    Linearizable,
    /// Reads see every write acknowledged before they began.
    NoStaleReads,
    /// Clients see their own acknowledged writes.
    ReadYourWrites,
    /// A client's reads never go back in time.
    MonotonicReads,
    /// No acknowledged write gives way to an older one, or to nothing.
    NoLostWrites,
    /// No acknowledged put is replaced by a write that never saw it.
    NoLostUpdates,
    /// Refused writes are never read.
    NoFailedWritesRead,
    /// Deleted values stay deleted.
    NoResurrection,
    /// Replicas agree at the end.
    Converges,
    /// Scans are right about every key that did not change meanwhile.
    ScansComplete,
    /// Each scan shows one instant.
    ScansSnapshot,
    /// MapReduce answers come from current values.
    JobsExact,
    /// Counters add up.
    CountersExact,
    /// Running nodes answer every request.
    Available,
}

impl Check {
    /// Every check, in the order of reports.
    pub const ALL: [Check; 14] = [
        Check::Linearizable,
        Check::NoStaleReads,
        Check::ReadYourWrites,
        Check::MonotonicReads,
        Check::NoLostWrites,
        Check::NoLostUpdates,
        Check::NoFailedWritesRead,
        Check::NoResurrection,
        Check::Converges,
        Check::ScansComplete,
        Check::ScansSnapshot,
        Check::JobsExact,
        Check::CountersExact,
        Check::Available,
    ];

    /// The name that users type.
    pub const fn name(self) -> &'static str {
        match self {
            Check::Linearizable => "linearizable",
            Check::NoStaleReads => "no-stale-reads",
            Check::ReadYourWrites => "read-your-writes",
            Check::MonotonicReads => "monotonic-reads",
            Check::NoLostWrites => "no-lost-writes",
            Check::NoLostUpdates => "no-lost-updates",
            Check::NoFailedWritesRead => "no-failed-writes-read",
            Check::NoResurrection => "no-resurrection",
            Check::Converges => "converges",
            Check::ScansComplete => "scans-complete",
            Check::ScansSnapshot => "scans-snapshot",
            Check::JobsExact => "jobs-exact",
            Check::CountersExact => "counters-exact",
            Check::Available => "available",
        }
    }

    /// What it means when the check holds, as a clause with no capital or full stop.
    pub const fn meaning(self) -> &'static str {
        match self {
            Check::Linearizable => "each key behaves as a single register",
            Check::NoStaleReads => "reads see every write acknowledged before they began",
            Check::ReadYourWrites => "clients see their own acknowledged writes",
            Check::MonotonicReads => "a client's reads never go back in time",
            Check::NoLostWrites => "no acknowledged write gives way to an older one or to nothing",
            Check::NoLostUpdates => "no acknowledged put is replaced by a write that never saw it",
            Check::NoFailedWritesRead => "refused writes are never read",
            Check::NoResurrection => "deleted values stay deleted",
            Check::Converges => "replicas agree at the end",
            Check::ScansComplete => "scans are right about every key that did not change meanwhile",
            Check::ScansSnapshot => "each scan shows one instant",
            Check::JobsExact => "MapReduce answers come from current values",
            Check::CountersExact => "counters add up",
            Check::Available => "running nodes answer every request",
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not a check's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown check `{given}`; did you mean `{nearest}`? The checks are {}", Check::ALL.map(Check::name).join(", "))]
pub struct UnknownCheck {
    /// What was typed.
    pub given: String,
    /// The check with the most similar name.
    pub nearest: Check,
}

impl FromStr for Check {
    type Err = UnknownCheck;

    /// Ignores case, and takes `_` for `-`.
    fn from_str(text: &str) -> Result<Self, UnknownCheck> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        if let Some(check) = Check::ALL.into_iter().find(|check| check.name() == name) {
            return Ok(check);
        }
        let likeness = |check: &Check| strsim::sorensen_dice(check.name(), &name);
        let nearest = Check::ALL
            .into_iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        Err(UnknownCheck {
            given: text.to_owned(),
            nearest: nearest.unwrap_or(Check::Linearizable),
        })
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Check {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": (Check::ALL.map(Check::name)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_back_and_misspellings_get_a_suggestion() {
        for check in Check::ALL {
            assert_eq!(check.name().parse(), Ok(check));
        }
        assert_eq!("No_Lost_Writes".parse(), Ok(Check::NoLostWrites));
        assert_eq!(
            "linearisable".parse::<Check>().unwrap_err().nearest,
            Check::Linearizable
        );
    }
}
