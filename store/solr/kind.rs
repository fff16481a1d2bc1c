//! The types of fields, and how each turns text into index terms.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use crate::Term;

/// Lucene's tokenizer drops a longer word.
const LONGEST_WORD: usize = 255;

/// A field's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// One term, exactly as written.
    Str,
    /// Words, in lower case.
    Text,
    Int,
    Long,
    Float,
    Double,
    Bool,
    Date,
}

impl Kind {
    /// The type that a Solr class such as `solr.TrieIntField` stands for.
    pub fn of_class(class: &str) -> Kind {
        let kinds = [
            ("TextField", Kind::Text),
            ("IntField", Kind::Int),
            ("LongField", Kind::Long),
            ("FloatField", Kind::Float),
            ("DoubleField", Kind::Double),
            ("BoolField", Kind::Bool),
            ("DateField", Kind::Date),
        ];
        let known = kinds.into_iter().find(|(end, _)| class.ends_with(end));
        known.map_or(Kind::Str, |(_, kind)| kind)
    }

    /// The terms that `text` is indexed under.
    pub fn terms(self, text: &str) -> Result<Vec<Term>, String> {
        match self {
            Kind::Text => (text.unicode_words())
                .filter(|word| word.encode_utf16().count() <= LONGEST_WORD)
                .map(|word| self.term(word))
                .collect(),
            _ => Ok(vec![self.term(text)?]),
        }
    }

    /// `text` as one term. Terms of one type sort as their values do.
    pub fn term(self, text: &str) -> Result<Term, String> {
        let number = text.trim();
        let term = match self {
            Kind::Str => Some(binary(text)),
            Kind::Text => Some(binary(lower_case(text))),
            Kind::Int => number.parse::<i32>().ok().map(|n| Term::Int(n.into())),
            Kind::Long => number.parse::<i64>().ok().map(|n| Term::Int(n.into())),
            Kind::Float => number.parse::<f32>().ok().and_then(|n| ordered(n.into())),
            Kind::Double => number.parse().ok().and_then(ordered),
            Kind::Bool => Some(Term::Int(is_true(text).into())),
            Kind::Date => full_date(text).map(binary),
        };
        term.ok_or_else(|| match self {
            Kind::Date => format!("Invalid Date String:'{text}'"),
            _ => format!("Invalid Number: {text}"),
        })
    }

    /// What a missing value sorts as, unless the schema says. `None` is below every term.
    pub fn blank(self) -> Option<Term> {
        match self {
            Kind::Str | Kind::Text | Kind::Bool => None,
            Kind::Int | Kind::Long | Kind::Float | Kind::Double => Some(Term::Int(0)),
            Kind::Date => self.term("1970-01-01T00:00:00Z").ok(),
        }
    }

    /// How a value that [`Kind::term`] accepted appears in a result.
    pub fn shown(self, text: &str) -> Value {
        match self {
            Kind::Str | Kind::Text | Kind::Date => text.into(),
            Kind::Int | Kind::Long => text.trim().parse::<i64>().ok().into(),
            Kind::Float | Kind::Double => text.trim().parse::<f64>().ok().into(),
            Kind::Bool => is_true(text).into(),
        }
    }
}

/// One character for each, whatever is around it, as in Java's `Character`.
pub(super) fn lower_case(text: &str) -> String {
    text.chars()
        .filter_map(|c| c.to_lowercase().next())
        .collect()
}

fn binary(text: impl Into<String>) -> Term {
    Term::Bin(text.into().into())
}

/// Solr looks at the first letter only.
fn is_true(text: &str) -> bool {
    text.starts_with(['1', 't', 'T'])
}

/// An integer that sorts as `number` does.
fn ordered(number: f64) -> Option<Term> {
    let size = i128::from(number.abs().to_bits());
    let signed = if number < 0.0 { -size } else { size };
    (!number.is_nan()).then_some(Term::Int(signed))
}

/// A UTC date with exactly three decimals, so that dates sort as text.
fn full_date(text: &str) -> Option<String> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,3})\d*)?Z$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let parts = DATE.captures(text)?;
    let fraction = parts.get(2).map_or("", |digits| digits.as_str());
    Some(format!("{}.{fraction:0<3}", &parts[1]))
}
