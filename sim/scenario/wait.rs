//! The keys of the `wait` step.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    TimeRange,
    table::{scalar, table},
};

/// What a `wait` step waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WaitKeys", into = "WaitKeys")]
pub enum Wait {
    /// A length of time.
    For(TimeRange),
    /// A state of the cluster.
    Until(Until),
}

table! {
    /// Either `for` or `until`.
    #[allow(unnameable_types)]
    pub struct WaitKeys {
        /// A length of time.
        #[serde(alias = "duration")]
        time as "for": Option<TimeRange>,
        /// "detection", "handoff", "quiet", or the name of a background step.
        until: Option<Until>,
    }
}

impl TryFrom<WaitKeys> for Wait {
    type Error = &'static str;

    fn try_from(keys: WaitKeys) -> Result<Self, Self::Error> {
        match (keys.time, keys.until) {
            (Some(time), None) => Ok(Self::For(time)),
            (None, Some(until)) => Ok(Self::Until(until)),
            _ => Err("a wait takes exactly one of `for = \"10s\"` and `until = \"quiet\"`"),
        }
    }
}

impl From<Wait> for WaitKeys {
    fn from(wait: Wait) -> Self {
        match wait {
            Wait::For(time) => Self {
                time: Some(time),
                until: None,
            },
            Wait::Until(until) => Self {
                time: None,
                until: Some(until),
            },
        }
    }
}

/// A state of the cluster to wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Until {
    /// Every node's view of who is up is right.
    Detection,
    /// No running node holds data for an owner that it sees as up.
    Handoff,
    /// That, and no request, repair or reap is pending, and anti-entropy has nothing to mend.
    Quiet,
    /// The background step of this name has ended.
    Background(String),
}

impl FromStr for Until {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim().to_lowercase().as_str() {
            "detection" => Self::Detection,
            "handoff" => Self::Handoff,
            "quiet" => Self::Quiet,
            _ => Self::Background(text.to_owned()),
        })
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Detection => "detection",
            Self::Handoff => "handoff",
            Self::Quiet => "quiet",
            Self::Background(name) => name,
        })
    }
}

scalar!(Until, "\"detection\", \"handoff\", \"quiet\" or a background step's name", {
    "type": "string", "examples": ["detection", "handoff", "quiet"]
});
