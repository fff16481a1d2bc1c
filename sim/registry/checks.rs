//! The checks, in the order of reports.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use super::Gravity;

/// For each check: what it means when it holds, its variant, its name and its [`Gravity`].
macro_rules! checks {
    ($(#[doc = $meaning:literal] $variant:ident: $name:literal, $gravity:ident;)*) => {
        /// A property of a run. `docs/checks.md` has the exact definitions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
        pub enum Check {
            $(#[doc = $meaning] #[serde(rename = $name)] #[strum(to_string = $name)] $variant,)*
        }

        impl Check {
            /// Every check, in the order of reports.
            pub const ALL: [Check; [$($name),*].len()] = [$(Check::$variant),*];

            /// The name that users type.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Check::$variant => $name,)*
                }
            }

            /// What it means when the check holds, as a sentence.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Check::$variant => $meaning.trim_start(),)*
                }
            }

            /// How much harm a violation does. Of equals, the earlier check says more.
            pub(crate) fn gravity(self) -> Gravity {
                match self {
                    $(Check::$variant => Gravity::$gravity,)*
                }
            }
        }
    };
}

checks! {
    /// Each key behaves as a single register.
    Linearizable: "linearizable", Disorder;
    /// Reads see every write acknowledged before they began.
    NoStaleReads: "no-stale-reads", StaleAnswer;
    /// Clients see their own acknowledged writes.
    ReadYourWrites: "read-your-writes", StaleAnswer;
    /// A client's reads never go back in time.
    MonotonicReads: "monotonic-reads", StaleAnswer;
    /// No acknowledged write gives way to an older one, or to nothing.
    NoLostWrites: "no-lost-writes", LostData;
    /// No acknowledged write gives way to another that had not seen it.
    NoLostUpdates: "no-lost-updates", LostData;
    /// Refused writes are never read.
    NoFailedWritesRead: "no-failed-writes-read", FalseRefusal;
    /// Deleted values stay deleted.
    NoResurrection: "no-resurrection", WrongData;
    /// Replicas agree at the end.
    Converges: "converges", Divergence;
    /// Scans are right about every key that did not change meanwhile.
    ScansComplete: "scans-complete", WrongAnswer;
    /// Each scan shows one instant.
    ScansSnapshot: "scans-snapshot", Disorder;
    /// MapReduce answers come from current values.
    JobsExact: "jobs-exact", WrongAnswer;
    /// Counters add up.
    CountersExact: "counters-exact", WrongData;
    /// Every request succeeds.
    Available: "available", NoAnswer;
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

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
