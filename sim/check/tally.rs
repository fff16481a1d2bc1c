//! Counting a check's offences, and keeping the earliest as its witness.

use super::{Finding, Involved, Role, Verdict, Witness};
use crate::history::{History, KeyId, OpId};
use crate::words::capital;

/// A [`Finding`] in the making.
#[derive(Debug, Default)]
pub(super) struct Tally {
    finding: Finding,
    /// The event at which the witness's offence showed.
    earliest: u32,
}

impl Tally {
    /// Counts an offence that showed at event `at`. The witness is built only if it is the earliest so far.
    pub fn offence(&mut self, at: u32, witness: impl FnOnce() -> Witness) {
        self.finding.count += 1;
        self.note(Verdict::Violated, at, witness);
    }

    /// Notes that the budget ran out on something.
    pub fn undecided(&mut self, at: u32, witness: impl FnOnce() -> Witness) {
        self.note(Verdict::Unknown, at, witness);
    }

    fn note(&mut self, verdict: Verdict, at: u32, witness: impl FnOnce() -> Witness) {
        if verdict > self.finding.verdict || (verdict == self.finding.verdict && at < self.earliest)
        {
            (self.finding.verdict, self.finding.witness, self.earliest) =
                (verdict, Some(witness()), at);
        }
    }

    pub fn finish(self) -> Finding {
        self.finding
    }
}

impl Witness {
    /// A witness whose sentence is `clause`, with a capital and a full stop.
    pub(super) fn new(clause: &str) -> Witness {
        Witness {
            text: capital(clause) + ".",
            ..Witness::default()
        }
    }

    /// A witness about one key.
    pub(super) fn on(history: &History, key: KeyId, clause: &str) -> Witness {
        Witness::new(&format!("on {}, {clause}", history.describe_key(key))).about(history, key)
    }

    pub(super) fn about(self, history: &History, key: KeyId) -> Witness {
        let text = |bytes| Some(String::from_utf8_lossy(bytes).into_owned());
        let bucket = text(&history[history[key].bucket].name);
        Witness {
            key_id: Some(key),
            bucket,
            key: text(history.key_name(key)),
            ..self
        }
    }

    /// Adds operations in a role, unless they already have one.
    pub(super) fn with(mut self, role: Role, ops: impl IntoIterator<Item = OpId>) -> Witness {
        for op in ops {
            if self.operations.iter().all(|involved| involved.op != op) {
                self.operations.push(Involved { op, role });
            }
        }
        self
    }
}

/// A read and its result, as in `the read (…) returned "tea"`.
pub(super) fn read_returned(history: &History, read: OpId) -> String {
    format!(
        "{} returned {}",
        history.describe(read),
        history.describe_values(history.returned(&history[read]))
    )
}
