//! What Riak refuses when properties are set. It accepts `r` above `n_val`: requests then fail.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Props, PropsPatch, Quorum};

/// A refused property.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name}: {reason}")]
pub struct PropError {
    /// The property's name.
    pub name: &'static str,
    /// The reason, in Riak's words.
    pub reason: &'static str,
}

impl PropError {
    fn bad_value(name: &'static str) -> Self {
        let reason = match name {
            "r" | "w" | "dw" | "rw" | "pr" | "pw" | "node_confirms" => NOT_QUORUM,
            "n_val" | "small_vclock" | "big_vclock" | "young_vclock" | "old_vclock" => NOT_INTEGER,
            "sync_on_write" => "not_valid_sync_param",
            "datatype" => "not supported for bucket datatype property",
            "precommit" | "postcommit" => "not_valid_hooks",
            "search_index" => "not_string",
            _ => NOT_BOOLEAN,
        };
        Self { name, reason }
    }

    /// Whether Riak's reason is a list of characters, and neither an atom nor a binary.
    pub fn is_erlang_string(&self) -> bool {
        self.reason.contains(' ') && self.name != "search_index"
    }
}

const NOT_BOOLEAN: &str = "not_boolean";
const NOT_INTEGER: &str = "not_integer";
const NOT_QUORUM: &str = "not_valid_quorum";

impl Props {
    /// Riak's objections to these properties; none if it accepts them.
    pub fn problems(&self) -> Vec<PropError> {
        let zero = |quorum| quorum == Quorum::Count(0);
        let positive = [
            ("n_val", self.n_val == 0),
            ("r", zero(self.r)),
            ("w", zero(self.w)),
            ("rw", zero(self.rw)),
            ("small_vclock", self.small_vclock == 0),
            ("big_vclock", self.big_vclock == 0),
            ("old_vclock", self.old_vclock == 0),
        ];
        let zeros = positive.into_iter().filter(|(_, is_zero)| *is_zero);
        let mut problems: Vec<_> = zeros.map(|(name, _)| PropError::bad_value(name)).collect();
        if self.last_write_wins && self.dvv_enabled {
            problems.push(PropError {
                name: "dvv_enabled",
                reason: "If last_write_wins is true, dvv_enabled must be false",
            });
        }
        if self.write_once && self.consistent {
            problems.push(PropError {
                name: "consistent",
                reason: "Write once buckets must not be consistent=true",
            });
        } else if self.write_once && self.datatype.is_some() {
            problems.push(PropError {
                name: "datatype",
                reason: "Write once buckets must not have datatype defined",
            });
        } else if self.datatype.is_some() && !self.allow_mult {
            problems.push(PropError {
                name: "allow_mult",
                reason: "Data Type buckets must be allow_mult=true",
            });
        }
        problems
    }

    /// Riak's objection to a change to `next` that would put keys in or out of their ensembles.
    pub(crate) fn consistency_problem(&self, next: &Props) -> Option<PropError> {
        let (name, reason) = match self.consistent {
            _ if self.consistent != next.consistent => {
                ("consistent", "cannot update consistent property")
            }
            true if self.n_val != next.n_val => (
                "n_val",
                "n_val cannot be modified for existing consistent type",
            ),
            _ => return None,
        };
        Some(PropError { name, reason })
    }

    /// A live bucket's properties after `patch`, or Riak's objections to the change.
    pub(crate) fn updated(
        &self,
        patch: &PropsPatch,
        nodes: u16,
        is_typed: bool,
    ) -> Result<Self, Vec<PropError>> {
        let mut updated = self.clone().with(patch, nodes);
        let write_once = std::mem::replace(&mut updated.write_once, self.write_once);
        let mut problems = Vec::new();
        // A write-once bucket has an objection of its own.
        if !self.write_once {
            problems.extend(self.consistency_problem(&updated));
            updated.consistent = self.consistent;
        }
        problems.extend(updated.problems());
        if write_once != self.write_once {
            let reason = match (write_once, self.datatype) {
                (false, _) => "Cannot modify write_once property once set to true",
                (true, None) if is_typed && !self.consistent => {
                    "Cannot set existing bucket type to `write_once`"
                }
                (true, _) => "cannot update write_once property",
            };
            problems.push(PropError {
                name: "write_once",
                reason,
            });
        }
        if updated.datatype != self.datatype && !self.write_once {
            problems.push(PropError {
                name: "datatype",
                reason: "Cannot update datatype on existing bucket",
            });
        }
        if problems.is_empty() {
            Ok(updated)
        } else {
            Err(problems)
        }
    }
}

impl PropsPatch {
    /// Reads the `props` object of an HTTP request. Unknown names become custom properties.
    pub fn from_json(props: &Map<String, Value>) -> Result<Self, Vec<PropError>> {
        let mut patch = Self::default();
        let mut problems = Vec::new();
        for (name, value) in props {
            let Some(&name) = Self::NAMES.iter().find(|known| *known == name) else {
                patch.custom.insert(name.clone(), value.clone());
                continue;
            };
            let refusal = PropError::bad_value(name);
            let value = match refusal.reason {
                NOT_BOOLEAN => coerce_bool(value),
                NOT_INTEGER if !value.is_u64() => Value::Null,
                NOT_QUORUM if !is_quorum(value) => Value::Null,
                _ => value.clone(),
            };
            match Self::deserialize(json!({ name: value })) {
                Ok(one) if !one.is_empty() => patch.merge(&one),
                _ => problems.push(refusal),
            }
        }
        if problems.is_empty() {
            Ok(patch)
        } else {
            Err(problems)
        }
    }
}

/// Riak takes no other spelling of the words, and no number in quotes.
fn is_quorum(value: &Value) -> bool {
    value.is_u64() || matches!(value.as_str(), Some("one" | "quorum" | "all"))
}

/// Riak takes integers, and the two words in any case, for booleans.
fn coerce_bool(value: &Value) -> Value {
    match value {
        Value::String(word) => json!(word.to_lowercase().parse::<bool>().ok()),
        Value::Number(number) => json!(number.as_i64().map(|n| n > 0)),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(props: Value) -> Result<Props, String> {
        PropsPatch::from_json(props.as_object().unwrap())
            .and_then(|patch| Props::untyped().updated(&patch, 5, false))
            .map_err(|problems| problems[0].to_string())
    }

    #[test]
    fn refusals_are_riaks() {
        for (props, refusal) in [
            (json!({"n_val": 0}), "n_val: not_integer"),
            (json!({"allow_mult": "maybe"}), "allow_mult: not_boolean"),
            (json!({"r": "most"}), "r: not_valid_quorum"),
            (json!({"n_val": "4"}), "n_val: not_integer"),
            (json!({"n_val": "all"}), "n_val: not_integer"),
            (json!({"old_vclock": 1.5}), "old_vclock: not_integer"),
            (json!({"pw": "2"}), "pw: not_valid_quorum"),
            (json!({"r": "ALL"}), "r: not_valid_quorum"),
            (json!({"w": 0}), "w: not_valid_quorum"),
            (
                json!({"last_write_wins": true, "dvv_enabled": true}),
                "dvv_enabled: If",
            ),
        ] {
            assert!(set(props).unwrap_err().starts_with(refusal), "{refusal}");
        }
        let props = set(json!({"r": 5, "allow_mult": "True", "colour": "blue"})).unwrap();
        assert!(props.allow_mult);
        assert_eq!(json!(props)["colour"], "blue");
    }
}
