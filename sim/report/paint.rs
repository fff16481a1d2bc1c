//! Colour for terminal text. The command line strips it where it is not wanted.

use std::fmt::Display;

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

/// `text` as one line that neither a terminal nor an XML parser can object to.
pub fn printable(text: &str) -> String {
    let text = text.replace(['\n', '\t'], " ");
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}
