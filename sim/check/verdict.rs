//! What a check concludes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::ScanReport;
use crate::history::{KeyId, OpId};
use crate::registry::Check;

/// The finding of each check that applies to a history, in the order of reports.
pub type Checks = BTreeMap<Check, Finding>;

/// Whether a property held. Later variants are worse.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Nothing in the history breaks it.
    #[default]
    Holds,
    /// The check had nothing to judge, or its budget of steps ran out. This never passes for `Holds`.
    Unknown,
    /// The history breaks it.
    Violated,
}

/// One check's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Whether the property held.
    pub verdict: Verdict,
    /// How many reads, writes, keys, scans or jobs offend, depending on the check.
    pub count: u64,
    /// The earliest offence; for an unknown verdict, where the budget ran out.
    pub witness: Option<Witness>,
    /// Whether the verdict is unknown because no request gave the check anything to judge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_to_judge: bool,
}

impl Finding {
    /// That of a check with nothing to judge.
    pub(crate) fn idle() -> Finding {
        Finding {
            verdict: Verdict::Unknown,
            nothing_to_judge: true,
            ..Finding::default()
        }
    }

    /// The verdict, unless there was nothing to judge.
    pub(crate) fn judged(&self) -> Option<Verdict> {
        (!self.nothing_to_judge).then_some(self.verdict)
    }
}

/// The evidence for a violation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    /// What happened, in one plain sentence.
    pub text: String,
    /// The key concerned, as an id in the history that was checked.
    #[serde(skip)]
    pub key_id: Option<KeyId>,
    /// The bucket concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// The key concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The operations that show it. The first is the offender.
    pub operations: Vec<Involved>,
    /// For a scan, the class of each of its keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<Box<ScanReport>>,
    /// For users' own code: how it failed, in words that are the same for every such failure.
    #[serde(skip)]
    pub symptom: Option<String>,
}

impl Witness {
    /// The first operation in the given role.
    pub fn op(&self, role: Role) -> Option<OpId> {
        Some(self.operations.iter().find(|it| it.role == role)?.op)
    }
}

/// An operation in a witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Involved {
    /// The operation. For a history from a file, this is the line of its invocation.
    pub op: OpId,
    /// Its part in the violation.
    pub role: Role,
}

/// An operation's part in a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The read, scan or job whose answer is wrong.
    Read,
    /// The write whose value it returned.
    Returned,
    /// The put or delete that it should have reflected.
    Missed,
    /// An earlier read that had already seen the missed write.
    EarlierRead,
    /// The acknowledged write that was lost.
    Lost,
    /// The write that it gave way to, or one whose value remains at the end.
    Survivor,
    /// The request that failed.
    Failed,
    /// Any other operation that the violation needs.
    Related,
}
