//! Figures, lists and users' text as people read them. It knows nothing of what they are about.

mod units;

use std::fmt;

pub use units::{Unit, milliseconds};

/// The most characters of a name or value that a sentence quotes.
const QUOTED: usize = 48;

/// Bytes as text, cut short.
pub fn shortened(bytes: &[u8]) -> String {
    clipped(&String::from_utf8_lossy(bytes), QUOTED)
}

/// The first `most` characters of `text`, and a mark if there are more.
pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}

/// Bytes in quotation marks, escaped and cut short.
pub fn quoted(bytes: &[u8]) -> String {
    format!("{:?}", shortened(bytes))
}

/// A time of the run, to the microsecond.
pub fn seconds(nanoseconds: u64) -> String {
    format!(
        "{}.{:06}s",
        nanoseconds / 1_000_000_000,
        nanoseconds % 1_000_000_000 / 1000
    )
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(items: impl IntoIterator<Item: fmt::Display>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `1 seed`, or `2,000 seeds`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", units::digits(count as f64, 0))
}

/// `text`, with its first letter in upper case.
pub fn capital(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

/// Wraps lines at `width` columns, and only at spaces.
pub fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false)
}
