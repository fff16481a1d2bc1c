//! The verdict on a history from a file.

mod conventions;
mod counter;
mod set;
#[cfg(test)]
mod tests;

use super::linearizable::check_registers;
use super::tally::Tally;
use super::{Finding, Witness};
use crate::history::file::{Contents, Dialect, Imported};

/// The search's usual budget for each key: a few seconds, and under a gigabyte.
pub const DEFAULT_STEPS: u64 = 100_000_000;

/// A verdict on a file, with what a reader should know beside it.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Assessment {
    /// The count is of keys that fit no order, or of a set's or counter's wrong elements and reads.
    /// The witness names operations by their lines.
    #[serde(flatten)]
    pub finding: Finding,
    /// Sentences on what was not judged, and on where other checkers would differ.
    pub notes: Vec<String>,
}

/// Judges a history by its model, searching at most `steps` steps for each key of a register.
pub fn check_imported(history: &Imported, steps: u64) -> Assessment {
    let mut assessment = match &history.contents {
        Contents::Registers(accesses) => {
            if history.census.succeeded == 0
                && !accesses.iter().any(|(_, access)| access.is_certain())
            {
                return idle(history);
            }
            let finding = check_registers(history, accesses, steps);
            let note = conventions::note(history, accesses, &finding, steps);
            let notes = Vec::from_iter(note);
            Assessment { finding, notes }
        }
        Contents::Sets(keys) => set::check(history, keys),
        Contents::Counters { first, keys } => counter::check(history, *first, keys),
    };
    if let Some(line) = history.census.changed_write {
        assessment.notes.push(format!(
            "The operation invoked on line {line} succeeded with another value. As in Knossos, \
             a completion's value is the one that counts; unlike there, nil changes nothing."
        ));
    }
    assessment
}

/// The verdict on registers on which nothing succeeded.
fn idle(history: &Imported) -> Assessment {
    let census = history.census;
    // Knossos's own examples of valid histories include runs in which no client got through.
    let passes =
        history.dialect == Dialect::Knossos && census.events > 0 && census.failed == census.invoked;
    let note =
        "No operation succeeded. Only the knossos dialect passes such a history, as Knossos does.";
    match passes {
        true => conclude(Tally::default(), None, [note.into()]),
        false => conclude(Tally::default(), Some("no operation succeeded"), None),
    }
}

/// What `tally` found, or `unknown` if it found nothing and had nothing to judge because of `lack`.
fn conclude(
    tally: Tally,
    lack: Option<&str>,
    notes: impl IntoIterator<Item = String>,
) -> Assessment {
    let (mut finding, notes) = (tally.finish(), Vec::from_iter(notes));
    if let (0, Some(lack)) = (finding.count, lack) {
        let clause = format!("{lack}, so there is nothing to judge");
        finding = Finding::idle();
        finding.witness = Some(Witness::new(&clause));
    }
    Assessment { finding, notes }
}
