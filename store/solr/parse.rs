//! Lucene's classic query syntax, as Solr reads it.
//!
//! The parsers on crates.io read other dialects: they give `AND` a precedence that Lucene does
//! not, and lack `*:*`, `&&`, `!` or escaped wildcards.

use std::ops::Bound;

use regex::bytes::RegexBuilder;

use super::kind::Kind;
use super::query::{Occur, Query, Test};
use super::schema::Schema;
use crate::pattern::Pattern;

/// Solr's `maxBooleanClauses`, applied to the whole query.
const MAX_CLAUSES: usize = 1024;
const MAX_NESTING: usize = 64;
const MAX_PATTERN_BYTES: usize = 1 << 20;

/// What a query is read against.
#[derive(Clone, Copy)]
pub(super) struct Dialect<'a> {
    pub schema: &'a Schema,
    pub default_field: Option<&'a str>,
    /// Whether clauses with no operator between them are all required.
    pub and_by_default: bool,
}

impl Dialect<'_> {
    pub fn parse(self, text: &str) -> Result<Query, String> {
        let mut parser = Parser {
            dialect: self,
            rest: text,
            clauses: 0,
        };
        let parsed = parser.group(self.default_field, 0);
        let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
        let mut clauses =
            parsed.map_err(|why| format!("{why}, at character {column} of the query"))?;
        // Solr mends a purely negative query, but only at the top.
        if !clauses.is_empty() && clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
            clauses.push((Occur::Must, Query::All));
        }
        Ok(Query::Group(clauses))
    }
}

struct Parser<'a> {
    dialect: Dialect<'a>,
    rest: &'a str,
    clauses: usize,
}

/// A bare word, with its escapes removed.
#[derive(Default)]
struct Word {
    text: String,
    /// The same as a regular expression.
    pattern: String,
    wild: bool,
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || "():^[]{}\"~!".contains(c)
}

impl Parser<'_> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(sign);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn keyword(&mut self, word: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(word);
        rest.is_some_and(|rest| rest.chars().next().is_none_or(ends_word)) && self.eat(word)
    }

    /// Clauses up to the end of the text or, when nested, a closing parenthesis.
    fn group(&mut self, field: Option<&str>, depth: usize) -> Result<Vec<(Occur, Query)>, String> {
        if depth > MAX_NESTING {
            return Err(format!("more than {MAX_NESTING} nested parentheses"));
        }
        let and_by_default = self.dialect.and_by_default;
        let mut clauses: Vec<(Occur, Query)> = Vec::new();
        let mut first = true;
        loop {
            let and = !first && (self.keyword("AND") || self.eat("&&"));
            let or = !first && !and && (self.keyword("OR") || self.eat("||"));
            first = false;
            // Lucene has no precedence: an operator changes the clauses on both its sides.
            let joined = match and || (and_by_default && !or) {
                true => Occur::Must,
                false => Occur::Should,
            };
            if let Some((before, _)) = clauses.last_mut()
                && *before != Occur::MustNot
                && (and || (or && and_by_default))
            {
                *before = joined;
            }
            let occur = if self.eat("+") {
                Occur::Must
            } else if self.eat("-") || self.eat("!") || self.keyword("NOT") {
                Occur::MustNot
            } else {
                joined
            };
            clauses.extend(self.clause(field, depth)?.map(|query| (occur, query)));
            match (depth > 0, self.eat(")"), self.rest.is_empty()) {
                (true, true, _) | (false, false, true) => return Ok(clauses),
                (true, false, true) => return Err("a parenthesis is not closed".into()),
                (false, true, _) => return Err("a parenthesis was never opened".into()),
                (_, false, false) => {}
            }
        }
    }

    /// One clause. Text with no word in it gives none.
    fn clause(&mut self, field: Option<&str>, depth: usize) -> Result<Option<Query>, String> {
        self.clauses += 1;
        if self.clauses > MAX_CLAUSES {
            return Err(format!("more than {MAX_CLAUSES} clauses"));
        }
        let start = self.rest;
        let name = self.word()?.text;
        let named = !name.is_empty() && self.eat(":");
        if !named {
            self.rest = start;
        }
        let field = if named { Some(name.as_str()) } else { field };
        let query = match self.eat("(") {
            true => Some(Query::Group(self.group(field, depth + 1)?)),
            false => self.leaf(field)?,
        };
        if !self.eat("^") {
            return Ok(query);
        }
        let boost = self.number().ok_or("expected a number after ^")?;
        Ok(query.map(|query| Query::Boost(boost, Box::new(query))))
    }

    fn leaf(&mut self, field: Option<&str>) -> Result<Option<Query>, String> {
        if field.is_none_or(|name| name == "*") && self.keyword("*") {
            return Ok(Some(Query::All));
        }
        let name = field.ok_or("expected field:term, because no default field is set with `df`")?;
        let field = self.dialect.schema.field(name);
        let kind = field.ok_or_else(|| format!("undefined field {name}"))?.kind;
        let test = if self.eat("[") {
            Some(self.range(kind, true)?)
        } else if self.eat("{") {
            Some(self.range(kind, false)?)
        } else if self.eat("/") {
            let pattern = self.until('/', true)?;
            Some(pattern_test(kind, &pattern)?)
        } else if self.eat("\"") {
            let terms = kind.terms(&self.until('"', false)?)?;
            let slop = self.eat("~").then(|| self.number()).flatten();
            let slop = slop.unwrap_or(0.0) as usize;
            (!terms.is_empty()).then_some(Test::Phrase { terms, slop })
        } else {
            return self.term(name, kind);
        };
        Ok(test.map(|test| Query::Field(name.into(), test)))
    }

    fn term(&mut self, name: &str, kind: Kind) -> Result<Option<Query>, String> {
        let operator = ["AND", "OR", "NOT"]
            .into_iter()
            .find(|word| self.keyword(word));
        if let Some(operator) = operator {
            return Err(format!("expected a term, not {operator}"));
        }
        let word = self.word()?;
        let on_field = |test| Query::Field(name.into(), test);
        let test = if word.text.is_empty() {
            return Err("expected a term".into());
        } else if word.wild && word.text == "*" {
            Test::Range(Bound::Unbounded, Bound::Unbounded)
        } else if word.wild {
            pattern_test(kind, &word.pattern)?
        } else if self.eat("~") {
            let edits = self
                .number()
                .map_or(2, |edits| (edits.ceil() as usize).min(2));
            Test::Fuzzy(kind.term(&word.text)?, edits)
        } else {
            // A word such as `wi-fi` may be several terms, joined by the default operator.
            let occur = match self.dialect.and_by_default {
                true => Occur::Must,
                false => Occur::Should,
            };
            let terms = kind.terms(&word.text)?.into_iter();
            let parts: Vec<_> = terms
                .map(|term| (occur, on_field(Test::Term(term))))
                .collect();
            return Ok((!parts.is_empty()).then_some(Query::Group(parts)));
        };
        Ok(Some(on_field(test)))
    }

    fn range(&mut self, kind: Kind, low_included: bool) -> Result<Test, String> {
        let low = self.range_end()?;
        if !self.keyword("TO") {
            return Err("expected TO between the ends of a range".into());
        }
        let high = self.range_end()?;
        let high_included = self.eat("]");
        if !high_included && !self.eat("}") {
            return Err("a range is not closed".into());
        }
        let bound = |end: Option<String>, included| match (end, included) {
            (None, _) => Ok(Bound::Unbounded),
            (Some(text), true) => kind.term(&text).map(Bound::Included),
            (Some(text), false) => kind.term(&text).map(Bound::Excluded),
        };
        Ok(Test::Range(
            bound(low, low_included)?,
            bound(high, high_included)?,
        ))
    }

    /// One end of a range, or `None` for `*`.
    fn range_end(&mut self) -> Result<Option<String>, String> {
        if self.eat("\"") {
            return self.until('"', false).map(Some);
        }
        let word = self.word_until(|c| c.is_whitespace() || c == ']' || c == '}')?;
        match word.text.as_str() {
            "" => Err("a range lacks an end".into()),
            "*" if word.wild => Ok(None),
            _ => Ok(Some(word.text)),
        }
    }

    fn word(&mut self) -> Result<Word, String> {
        self.word_until(ends_word)
    }

    fn word_until(&mut self, ends: fn(char) -> bool) -> Result<Word, String> {
        let mut word = Word::default();
        let mut chars = self.rest.trim_start().chars();
        self.rest = chars.as_str();
        while let Some(written) = chars.next().filter(|&c| !ends(c)) {
            let meant = match written {
                '\\' => chars.next().ok_or("nothing follows a backslash")?,
                _ => written,
            };
            word.text.push(meant);
            word.wild |= matches!(written, '*' | '?');
            match written {
                '*' => word.pattern.push_str(".*"),
                '?' => word.pattern.push('.'),
                _ => word.pattern += &regex::escape(meant.encode_utf8(&mut [0; 4])),
            }
            self.rest = chars.as_str();
        }
        Ok(word)
    }

    /// The text up to `close`, which is consumed.
    fn until(&mut self, close: char, keep_escapes: bool) -> Result<String, String> {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        while let Some(c) = chars.next() {
            if c == close {
                self.rest = chars.as_str();
                return Ok(text);
            }
            if c != '\\' || keep_escapes {
                text.push(c);
            }
            if c == '\\' {
                text.extend(chars.next());
            }
        }
        Err(format!("a {close} is not closed"))
    }

    fn number(&mut self) -> Option<f64> {
        let rest = self
            .rest
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = self.rest[..self.rest.len() - rest.len()].parse().ok()?;
        self.rest = rest;
        Some(number)
    }
}

fn pattern_test(kind: Kind, pattern: &str) -> Result<Test, String> {
    if !matches!(kind, Kind::Str | Kind::Text) {
        return Err("wildcards and regular expressions need a string or text field".into());
    }
    let regex = RegexBuilder::new(&format!("^(?s:{pattern})$"))
        .case_insensitive(kind == Kind::Text)
        .size_limit(MAX_PATTERN_BYTES)
        .build();
    let regex = regex.map_err(|error| error.to_string())?;
    Ok(Test::Pattern(Pattern(regex)))
}
