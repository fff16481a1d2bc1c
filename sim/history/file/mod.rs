//! History files: writing a run's own, and reading those of any Jepsen test.
//!
//! `docs/histories.md` describes the formats.

mod collections;
mod datum;
mod edn;
mod events;
mod import;
mod log;
mod meaning;
mod options;
mod pairing;
mod registers;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;

pub(crate) use collections::{Collection, Reading};
pub(crate) use import::Contents;
pub use import::Imported;
pub use options::{Dialect, FailedCas, Model, NilRead, Options, StaleReads};
pub(super) use write::write;

/// The version of the fields that [`History::write`](super::History::write) writes. A file's first
/// event has it as `format`.
pub const FORMAT_VERSION: i64 = 1;

/// How a run's history is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// One JSON object a line.
    JsonLines,
    /// One EDN map a line, as in Jepsen's `history.edn`.
    Edn,
}

impl Format {
    /// EDN for a name that ends in `.edn`, and otherwise JSON Lines.
    pub fn of(path: &Path) -> Format {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("edn") => Format::Edn,
            _ => Format::JsonLines,
        }
    }
}
