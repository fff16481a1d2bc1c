//! The checks, in the order of reports.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Gravity;

/// For each check: what it means when it holds, its variant, its name and its [`Gravity`].
macro_rules! checks {
    ($(#[doc = $meaning:literal] $variant:ident: $name:literal, $gravity:ident;)*) => {
        /// A property of a run. `docs/checks.md` has the exact definitions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Check {
            $(#[doc = $meaning] $variant,)*
            /// One of a scenario's `invariants`, by its name. See [`Check::invariant`].
            Invariant(&'static str),
        }

        impl Check {
            /// Every check but the invariants, in the order of reports.
            pub const ALL: [Check; [$($name),*].len()] = [$(Check::$variant),*];

            /// The name that users type.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Check::$variant => $name,)*
                    Check::Invariant(name) => name,
                }
            }

            /// What it means when the check holds, as a sentence.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Check::$variant => $meaning.trim_start(),)*
                    Check::Invariant(_) => "The scenario's function of this name passes at the end.",
                }
            }

            /// How much harm a violation does. Of equals, the earlier check says more.
            pub(crate) fn gravity(self) -> Gravity {
                match self {
                    $(Check::$variant => Gravity::$gravity,)*
                    Check::Invariant(_) => Gravity::OwnRule,
                }
            }

            /// Its place in [`Check::ALL`]. An invariant's is past the end.
            #[inline]
            pub(crate) const fn index(self) -> usize {
                enum Place {
                    $($variant,)*
                }
                match self {
                    $(Check::$variant => Place::$variant as usize,)*
                    Check::Invariant(_) => Check::ALL.len(),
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
    /// No turn of a script throws, and every program exits with 0.
    ClientsPass: "clients-pass", OwnRule;
}

impl Check {
    /// The check of the invariant called `name`. Each name is kept for the life of the process.
    pub fn invariant(name: &str) -> Check {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let name = (names.get(name).copied()).unwrap_or_else(|| String::from(name).leak());
        names.insert(name);
        Check::Invariant(name)
    }

    /// The check called `name`, or else an invariant, which the scenario has yet to vouch for.
    pub(crate) fn or_invariant(name: &str) -> Check {
        (name.parse()).unwrap_or_else(|_| Check::invariant(name.trim()))
    }

    /// Whether users' own code judges it, and not the history.
    pub(crate) fn is_own(self) -> bool {
        self.gravity() == Gravity::OwnRule
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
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

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Check::or_invariant(&String::deserialize(deserializer)?))
    }
}
