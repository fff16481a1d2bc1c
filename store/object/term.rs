//! Secondary index terms, and why one, or a query for some, cannot be read.

use bytes::Bytes;

/// A secondary index term.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// A term of an index whose name ends in `_int`.
    Int(i128),
    /// A term of an index whose name ends in `_bin`.
    Bin(Bytes),
}

impl Term {
    /// Reads a term of `index`, whose name is in lower case.
    ///
    /// # Errors
    /// If the name has no type, or the term is not of that type.
    pub fn parse(index: &[u8], term: Bytes) -> Result<Term, QueryError> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match index {
            [.., b'_', b'b', b'i', b'n'] => Ok(Term::Bin(term)),
            [.., b'_', b'i', b'n', b't'] => text(&term).parse().map(Term::Int).map_err(|_| {
                let (index, term) = (text(index), text(&term));
                QueryError::FieldParsingFailed { index, term }
            }),
            _ => Err(QueryError::UnknownFieldType(text(index))),
        }
    }
}

/// Why a query cannot be run. It displays as Riak's HTTP interface words it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// The index's name ends in neither `_bin` nor `_int`.
    #[error("Invalid query: {{unknown_field_type,<<{0:?}>>}}")]
    UnknownFieldType(String),
    /// A term of an `_int` index is no integer.
    #[error("Invalid query: {{field_parsing_failed,{{<<{index:?}>>,<<{term:?}>>}}}}")]
    FieldParsingFailed {
        /// The index.
        index: String,
        /// The term.
        term: String,
    },
    /// `term_regex` was given for an `_int` index.
    #[error("Can not use term regular expressions on integer queries")]
    RegexOnIntegers,
    /// `term_regex` does not compile.
    #[error("Invalid term regular expression {pattern:?} : {{{why:?},{}}}", .pattern.len())]
    InvalidRegex {
        /// The expression.
        pattern: String,
        /// What is wrong with it.
        why: String,
    },
    /// The continuation is not one that a query returned.
    #[error("Invalid query: invalid_continuation")]
    InvalidContinuation,
}

impl QueryError {
    /// The error's name, as a step's outcome.
    pub fn name(&self) -> &'static str {
        match self {
            QueryError::UnknownFieldType(_) => "unknown_field_type",
            QueryError::FieldParsingFailed { .. } => "field_parsing_failed",
            QueryError::RegexOnIntegers | QueryError::InvalidRegex { .. } => "invalid_term_regex",
            QueryError::InvalidContinuation => "invalid_continuation",
        }
    }
}
