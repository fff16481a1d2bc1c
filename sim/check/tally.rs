//! Counting a check's offences, and keeping the earliest as its witness.

use super::{Finding, Involved, Role, Verdict, Witness};
use crate::history::file::Imported;
use crate::history::{History, KeyId, OpId};
use crate::words::capital;

/// A [`Finding`] in the making.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    finding: Finding,
    /// `None` while the check does not apply, and then whether it has had anything to judge.
    judged: Option<bool>,
    /// The event at which the witness's offence showed.
    earliest: u32,
}

impl Tally {
    /// Notes that there was a request for the check, and whether that gave it something to judge.
    #[inline]
    pub fn apply(&mut self, judged: bool) {
        self.judged = self.judged.max(Some(judged));
    }

    pub fn applies(&self) -> bool {
        self.judged.is_some()
    }

    pub fn offences(&self) -> u64 {
        self.finding.count
    }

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

    /// Adds the tally of other keys.
    pub fn absorb(&mut self, other: Tally) {
        self.judged = self.judged.max(other.judged);
        self.finding.count += other.finding.count;
        if let Some(witness) = other.finding.witness {
            self.note(other.finding.verdict, other.earliest, || witness);
        }
    }

    pub fn finish(self) -> Finding {
        match self.judged {
            Some(false) if self.finding.verdict == Verdict::Holds => Finding::idle(),
            _ => self.finding,
        }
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

    /// A witness about one key of a file.
    pub(super) fn in_file(history: &Imported, key: u32, clause: &str) -> Witness {
        match history.describe_key(key) {
            Some(name) => Witness {
                key: Some(name.clone()),
                ..Witness::new(&format!("on key {name}, {clause}"))
            },
            None => Witness::new(clause),
        }
    }

    /// Adds the operation that was invoked on `line`.
    pub(super) fn with_line(self, role: Role, line: u32) -> Witness {
        self.with(role, [OpId(line)])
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
    let values = || history.describe_values(history.returned(&history[read]));
    let result = (history.number(&history[read])).map_or_else(values, |count| count.to_string());
    format!("{} returned {result}", history.describe(read))
}
