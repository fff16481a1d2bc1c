//! The keys of the `wait` step.

use std::str::FromStr;

use derive_more::Display;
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
        let (time, until) = match wait {
            Wait::For(time) => (Some(time), None),
            Wait::Until(until) => (None, Some(until)),
        };
        Self { time, until }
    }
}

/// A state of the cluster to wait for.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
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

scalar!(Until, "\"detection\", \"handoff\", \"quiet\" or a background step's name", {
    "type": "string", "examples": ["detection", "handoff", "quiet"]
});
