//! How many replicas there are, and how many must answer.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::scalar;

/// How many of a key's replicas a request needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Quorum {
    /// One replica.
    One,
    /// A majority.
    Quorum,
    /// Every replica.
    All,
    /// That many replicas.
    Count(u16),
}

impl Quorum {
    /// The number of replicas that this means, out of `n`.
    #[inline]
    pub fn resolve(self, n: u16) -> u16 {
        match self {
            Self::One => 1,
            Self::Quorum => n / 2 + 1,
            Self::All => n,
            Self::Count(count) => count,
        }
    }
}

impl FromStr for Quorum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().trim_start_matches('<').trim_end_matches('>');
        match word.to_ascii_lowercase().as_str() {
            "one" => Ok(Self::One),
            "quorum" | "majority" | "quorum+" | "n_val quorum+" => Ok(Self::Quorum),
            "all" => Ok(Self::All),
            other => other.parse().map(Self::Count).map_err(|_| {
                format!(
                    "`{text}` is not a number of replicas: \
                     write a whole number, \"one\", \"quorum\" or \"all\""
                )
            }),
        }
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::One => f.pad("one"),
            Self::Quorum => f.pad("quorum"),
            Self::All => f.pad("all"),
            Self::Count(count) => count.fmt(f),
        }
    }
}

impl Serialize for Quorum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u16(*count),
            word => serializer.collect_str(word),
        }
    }
}

impl<'de> Deserialize<'de> for Quorum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar::deserialize(deserializer, "a number, \"one\", \"quorum\" or \"all\"")
    }
}

impl JsonSchema for Quorum {
    fn schema_name() -> Cow<'static, str> {
        "Quorum".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer", "minimum": 0}, {"enum": ["one", "quorum", "all"]}]})
    }
}

/// A bucket's number of replicas, before the size of the cluster is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(into = "Quorum")]
pub enum NVal {
    /// As many as there are nodes.
    All,
    /// That many.
    Count(u16),
}

impl NVal {
    /// The number of replicas in a cluster of `nodes`.
    pub fn resolve(self, nodes: u16) -> u16 {
        Quorum::from(self).resolve(nodes)
    }
}

impl From<NVal> for Quorum {
    fn from(n_val: NVal) -> Self {
        match n_val {
            NVal::All => Self::All,
            NVal::Count(count) => Self::Count(count),
        }
    }
}

impl FromStr for NVal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(Quorum::All) => Ok(Self::All),
            Ok(Quorum::Count(count)) if count > 0 => Ok(Self::Count(count)),
            _ => Err(format!(
                "`{text}` is not a number of replicas: write a whole number from 1, or \"all\""
            )),
        }
    }
}

impl<'de> Deserialize<'de> for NVal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar::deserialize(deserializer, "a number or \"all\"")
    }
}

impl JsonSchema for NVal {
    fn schema_name() -> Cow<'static, str> {
        "NVal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer", "minimum": 1}, {"const": "all"}]})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn spellings_mean_what_they_say() {
        for (written, of_five) in [
            (json!(2), 2),
            (json!("2"), 2),
            (json!("One"), 1),
            (json!("QUORUM"), 3),
            (json!("<n_val quorum+>"), 3),
            (json!("<all>"), 5),
        ] {
            assert_eq!(from_value::<Quorum>(written).unwrap().resolve(5), of_five);
        }
        for bad in [json!(-1), json!(1.5), json!("most"), json!(true)] {
            assert!(from_value::<Quorum>(bad).is_err());
        }
        assert_eq!("<all>".parse(), Ok(NVal::All));
        assert!("0".parse::<NVal>().is_err());
    }
}
