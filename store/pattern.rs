//! A regular expression as a value.

use regex::bytes::Regex;

/// A compiled expression, equal to any other of the same text.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}
