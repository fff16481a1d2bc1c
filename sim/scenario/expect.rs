//! What a scenario expects of the checks, and of single steps.

use itertools::{Itertools, chain};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Blob, NodeRef, ScopedCheck, Time, table::table};

table! {
    /// The verdicts that a scenario expects.
    pub struct Expect {
        /// Checks that must hold on every seed.
        holds: Vec<ScopedCheck>,
        /// Checks that must be violated on every seed.
        violated: Vec<ScopedCheck>,
        /// Checks that some seed of a sweep must violate.
        sometimes: Vec<ScopedCheck>,
    }
}

impl Expect {
    /// The checks of single buckets that something is expected of.
    pub(crate) fn of_buckets(&self) -> impl Iterator<Item = &ScopedCheck> {
        let all = chain!(&self.holds, &self.violated, &self.sometimes);
        all.filter(|it| it.bucket.is_some()).sorted().dedup()
    }
}

table! {
    /// What a step must answer. Everything that is given must be so.
    pub struct StepExpect {
        /// "ok", "notfound", or Riak's name for an error.
        #[serde(deserialize_with = "outcome")]
        outcome: Option<String>,
        /// The number that a quorum error needed.
        need: Option<u64>,
        /// The number that a quorum error got.
        got: Option<u64>,
        /// Siblings, a set's members or a job's outputs, in any order. A tombstone is `"<deleted>"`.
        #[serde(alias = "value")]
        values: Option<Vec<Expected>>,
        /// The keys of a scan, in any order.
        keys: Option<Vec<Blob>>,
        /// Values or keys that must be in the answer.
        contains: Vec<Expected>,
        /// Values or keys that must not be in the answer.
        missing: Vec<Expected>,
        /// The number of values or keys.
        count: Option<u64>,
        /// A data type's value or a job's answer, exactly.
        result: Option<Value>,
        /// For `peek`: each vnode of the preflist, in order.
        replicas: Option<Vec<ExpectedReplica>>,
        /// The longest that the step may take.
        within: Option<Time>,
        /// Expectations of which at least one must be met.
        any_of: Vec<StepExpect>,
    }
}

/// Riak's names are in lower case, with underscores except in `notfound`.
fn outcome<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let written = String::deserialize(deserializer)?;
    let name = written.trim().to_lowercase().replace(['-', ' '], "_");
    Ok(Some(match name.as_str() {
        "not_found" => "notfound".to_owned(),
        _ => name,
    }))
}

/// An expected value: bytes, as text or `{ hex }`, or any JSON that a job may emit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Expected(pub Value);

impl Expected {
    /// The bytes that it spells, unless it is a list or a table other than `{ hex }`.
    pub(crate) fn bytes(&self) -> Option<Blob> {
        Blob::from_json(&self.0).ok()
    }
}

/// `[partition, node, "primary" or "fallback", values]`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExpectedReplica(pub u16, pub NodeRef, pub ReplicaKind, pub Vec<Expected>);

/// Whether a vnode runs on its partition's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReplicaKind {
    /// It does.
    Primary,
    /// It stands in for the owner.
    Fallback,
}
