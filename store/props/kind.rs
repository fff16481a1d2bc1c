//! Which data type a bucket holds.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The data type of a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// An integer that is incremented and decremented.
    Counter,
    /// A set in which an add wins over a concurrent remove.
    Set,
    /// A set that only grows.
    Gset,
    /// Named counters, sets, registers, flags and maps.
    Map,
}

impl Kind {
    /// Whether a fetch gives a context, for the removals that follow.
    pub fn has_context(self) -> bool {
        matches!(self, Kind::Set | Kind::Map)
    }

    /// Riak's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Counter => "counter",
            Kind::Set => "set",
            Kind::Gset => "gset",
            Kind::Map => "map",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
