//! Comparisons and tunings, for a terminal and as files.

pub mod capacity;
mod chart;
mod charts;
mod document;
mod escape;
mod riak;
mod spreadsheet;
mod tables;
mod terminal;
mod tuning;

pub use document::files;
pub(super) use document::templates;
pub use spreadsheet::csv;
pub use terminal::terminal;
pub use tuning::Advice;
