//! Colour and layout for terminal text. The command line strips colour where it is not wanted.

use std::fmt::Display;

use textwrap::core::display_width;

use crate::words::wrapping;

/// The columns of a terminal.
pub const WIDTH: usize = 100;

/// A way to show text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paint {
    /// As it is.
    Plain = 0,
    /// A heading.
    Bold = 1,
    /// Of lesser interest.
    Dim = 2,
    /// An expectation that was not met.
    Red = 31,
    /// One that was.
    Green = 32,
    /// Worth a look.
    Yellow = 33,
}

impl Paint {
    /// `text` in this style. Its control characters are replaced, since it may be a user's.
    pub fn on(self, text: impl Display) -> String {
        let text = printable(&text.to_string());
        match self {
            Paint::Plain => text,
            _ => format!("\x1b[{}m{text}\x1b[0m", self as u8),
        }
    }
}

/// `text`, wrapped, with `lead` before its first line and the others indented to match.
pub fn hanging(lead: &str, text: &str, break_words: bool) -> String {
    let indent = " ".repeat(display_width(lead));
    let options = wrapping(WIDTH).break_words(break_words);
    let options = options.initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(&printable(text), options) + "\n"
}

/// The characters in the longest of `texts`.
pub fn widest(texts: impl Iterator<Item = impl AsRef<str>>) -> usize {
    let widths = texts.map(|text| text.as_ref().chars().count());
    widths.max().unwrap_or(0)
}

/// `text` as one line that neither a terminal nor an XML parser can object to.
pub fn printable(text: &str) -> String {
    let text = text.replace(['\n', '\t'], " ");
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}
