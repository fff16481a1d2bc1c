//! Lucene's classic query syntax, as Solr reads it.
//!
//! The parsers on crates.io read other dialects: they give `AND` a precedence that Lucene does
//! not, and lack `*:*`, `&&`, `!` or escaped wildcards.

use std::ops::Bound;
use std::str::Chars;

use regex::bytes::RegexBuilder;

use super::kind::{Kind, lower_case};
use super::query::{Occur, Query, Test};
use super::regexp::Regexp;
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
        let parsed = parser.group(None, 0);
        let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
        let query = parsed.map_err(|why| format!("{why}, at character {column} of the query"))?;
        Ok(query.map_or(Query::Group(Vec::new()), mended))
    }
}

/// Solr mends a purely negative query, but only at the top.
fn mended(query: Query) -> Query {
    match query {
        Query::Boost(factor, inner) => Query::Boost(factor, Box::new(mended(*inner))),
        Query::Group(mut clauses) if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) => {
            clauses.push((Occur::Must, Query::All));
            Query::Group(clauses)
        }
        other => other,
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
    is_space(c) || "():^[]{}\"~".contains(c)
}

fn is_space(c: char) -> bool {
    " \t\n\r\u{3000}".contains(c)
}

/// The character that a backslash and what follows it stand for.
fn unescape(chars: &mut Chars) -> Result<char, String> {
    let unit = |chars: &mut Chars| {
        let digits = chars.as_str().get(..4).filter(|it| !it.starts_with('+'))?;
        chars.nth(3).and(u16::from_str_radix(digits, 16).ok())
    };
    match chars.next().ok_or("nothing follows a backslash")? {
        'u' => {
            let first = unit(chars).ok_or("\\u needs four hex digits")?;
            let mut ahead = chars.clone();
            let second = (ahead.as_str().starts_with("\\u"))
                .then(|| ahead.nth(1).and_then(|_| unit(&mut ahead)));
            let units = [first].into_iter().chain(second.flatten());
            let meant = char::decode_utf16(units).next().and_then(Result::ok);
            if meant.is_some_and(|c| c.len_utf16() == 2) {
                *chars = ahead;
            }
            Ok(meant.unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        other => Ok(other),
    }
}

/// `text` without its escapes.
fn unescaped(text: &str) -> Result<String, String> {
    let mut chars = text.chars();
    let next = || {
        chars.next().map(|c| {
            if c == '\\' {
                unescape(&mut chars)
            } else {
                Ok(c)
            }
        })
    };
    std::iter::from_fn(next).collect()
}

impl<'a> Parser<'a> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        let rest = self.rest.strip_prefix(sign);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn keyword(&mut self, word: &str) -> bool {
        let rest = self.rest.trim_start_matches(is_space).strip_prefix(word);
        rest.is_some_and(|rest| rest.chars().next().is_none_or(ends_word)) && self.eat(word)
    }

    /// `+`, `-` or `!`. With a space after it, such a sign is a term.
    fn modifier(&mut self, sign: &str) -> bool {
        let rest = self.rest.trim_start_matches(is_space).strip_prefix(sign);
        rest.is_some_and(|rest| !rest.starts_with(is_space)) && self.eat(sign)
    }

    /// Clauses up to the end of the text or, when nested, a closing parenthesis. `field` is the
    /// one named before the group. A lone clause with no modifier stands for the group.
    fn group(&mut self, field: Option<&str>, depth: usize) -> Result<Option<Query>, String> {
        if depth > MAX_NESTING {
            return Err(format!("more than {MAX_NESTING} nested parentheses"));
        }
        let and_by_default = self.dialect.and_by_default;
        let mut clauses: Vec<(Occur, Query)> = Vec::new();
        let (mut first, mut starts_plain) = (true, false);
        loop {
            let and = !first && (self.keyword("AND") || self.keyword("&&"));
            let or = !first && !and && (self.keyword("OR") || self.keyword("||"));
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
            let modified = if self.modifier("+") {
                Some(if and_by_default { joined } else { Occur::Must })
            } else if self.modifier("-") || self.modifier("!") || self.keyword("NOT") {
                Some(Occur::MustNot)
            } else {
                None
            };
            let clause = self.clause(field, depth)?;
            starts_plain |= std::mem::take(&mut first) && modified.is_none() && clause.is_some();
            clauses.extend(clause.map(|query| (modified.unwrap_or(joined), query)));
            match (depth > 0, self.eat(")"), self.rest.is_empty()) {
                (true, true, _) | (false, false, true) => break,
                (true, false, true) => return Err("a parenthesis is not closed".into()),
                (false, true, _) => return Err("a parenthesis was never opened".into()),
                (_, false, false) => {}
            }
        }
        Ok(match clauses.len() {
            0 => None,
            1 if starts_plain => clauses.pop().map(|(_, query)| query),
            _ => Some(Query::Group(clauses)),
        })
    }

    /// One clause. Text with no word in it gives none.
    fn clause(&mut self, field: Option<&str>, depth: usize) -> Result<Option<Query>, String> {
        self.clauses += 1;
        if self.clauses > MAX_CLAUSES {
            return Err(format!("more than {MAX_CLAUSES} clauses"));
        }
        let start = self.rest;
        let name = self.word()?;
        let is_name = !name.text.is_empty() && (!name.wild || name.text == "*");
        let named = is_name && self.eat(":");
        if !named {
            self.rest = start;
        }
        let field = if named {
            Some(name.text.as_str())
        } else {
            field
        };
        let query = match self.eat("(") {
            true => self.group(field, depth + 1)?,
            false => self.leaf(field)?,
        };
        Ok(match self.boost()? {
            Some(boost) => query.map(|query| Query::Boost(boost, Box::new(query))),
            None => query,
        })
    }

    fn boost(&mut self) -> Result<Option<f64>, String> {
        let boost = self
            .eat("^")
            .then(|| self.number().ok_or("expected a number after ^"));
        Ok(boost.transpose()?)
    }

    /// The number after a `~`, if there is a `~`.
    fn slop(&mut self) -> Option<Option<f64>> {
        self.eat("~").then(|| self.number())
    }

    fn leaf(&mut self, field: Option<&str>) -> Result<Option<Query>, String> {
        if field.is_none_or(|name| name == "*") && self.keyword("*") {
            self.slop();
            return Ok(Some(Query::All));
        }
        let name = (field.or(self.dialect.default_field))
            .ok_or("expected field:term, because no default field is set with `df`")?;
        let field = self.dialect.schema.field(name);
        let kind = field.ok_or_else(|| format!("undefined field {name}"))?.kind;
        let test = if self.eat("[") {
            Some(self.range(kind, true)?)
        } else if self.eat("{") {
            Some(self.range(kind, false)?)
        } else if self.eat("/") {
            let pattern = as_indexed(kind, self.until('/')?)?;
            self.slop();
            Some(Test::Regexp(Regexp::new(&pattern)?))
        } else if self.eat("\"") {
            let mut terms = kind.terms(&unescaped(self.until('"')?)?)?;
            let slop = self.slop().flatten().unwrap_or(0.0) as usize;
            match terms.len() {
                0 | 1 => terms.pop().map(Test::Term),
                _ => Some(Test::Phrase { terms, slop }),
            }
        } else {
            return self.term(name, kind);
        };
        Ok(test.map(|test| Query::Field(name.into(), test)))
    }

    fn term(&mut self, name: &str, kind: Kind) -> Result<Option<Query>, String> {
        let operator = ["AND", "OR", "NOT", "&&", "||"]
            .into_iter()
            .find(|word| self.keyword(word))
            .or_else(|| ["+", "-", "!"].into_iter().find(|sign| self.modifier(sign)));
        if let Some(operator) = operator {
            return Err(format!("expected a term, not {operator}"));
        }
        let word = self.word()?;
        if word.text.is_empty() {
            return Err("expected a term".into());
        }
        // The `~` may stand on either side of a boost.
        let (before, boost) = (self.slop(), self.boost()?);
        let slop = boost.and_then(|_| self.slop()).or(before);
        if self.eat("^") {
            return Err("a term has two boosts".into());
        }
        let on_field = |test| Query::Field(name.into(), test);
        let query = match slop {
            _ if word.wild && word.text == "*" => {
                on_field(Test::Range(Bound::Unbounded, Bound::Unbounded))
            }
            _ if word.wild => on_field(wildcard(&as_indexed(kind, &word.pattern)?)?),
            Some(slop) => on_field(Test::Fuzzy(
                kind.term(&word.text)?,
                edits(slop, &word.text)?,
            )),
            None => {
                // A word such as `wi-fi` may be several terms, joined by the default operator.
                let occur = match self.dialect.and_by_default {
                    true => Occur::Must,
                    false => Occur::Should,
                };
                let terms = kind.terms(&word.text)?.into_iter();
                match Vec::from_iter(terms.map(|term| (occur, on_field(Test::Term(term))))) {
                    parts if parts.is_empty() => return Ok(None),
                    parts => Query::Group(parts),
                }
            }
        };
        Ok(Some(Query::Boost(boost.unwrap_or(1.0), Box::new(query))))
    }

    fn range(&mut self, kind: Kind, low_included: bool) -> Result<Test, String> {
        let low = self.range_end()?;
        self.keyword("TO");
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
            return unescaped(self.until('"')?).map(Some);
        }
        if self.keyword("TO") {
            return Err("a range lacks an end".into());
        }
        let word = self.word_until(|c| c == ' ' || c == ']' || c == '}')?;
        match word.text.as_str() {
            "" => Err("a range lacks an end".into()),
            "*" if word.wild => Ok(None),
            _ => Ok(Some(word.text)),
        }
    }

    /// No word starts with a modifier or a slash, but a sign and a space is a word of its own.
    fn word(&mut self) -> Result<Word, String> {
        let mut chars = self.rest.trim_start_matches(is_space).chars();
        match (chars.next(), chars.next().is_some_and(is_space)) {
            (Some('/'), _) | (Some('+' | '-' | '!'), false) => Ok(Word::default()),
            _ => self.word_until(ends_word),
        }
    }

    fn word_until(&mut self, ends: fn(char) -> bool) -> Result<Word, String> {
        let mut word = Word::default();
        let mut chars = self.rest.trim_start_matches(is_space).chars();
        self.rest = chars.as_str();
        while let Some(written) = chars.next().filter(|&c| !ends(c)) {
            let meant = match written {
                '\\' => unescape(&mut chars)?,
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

    /// The text up to `close`, which is consumed, with its escapes.
    fn until(&mut self, close: char) -> Result<&'a str, String> {
        let mut chars = self.rest.char_indices();
        while let Some((at, c)) = chars.next() {
            if c == close {
                let text = &self.rest[..at];
                self.rest = chars.as_str();
                return Ok(text);
            }
            if c == '\\' {
                chars.next();
            }
        }
        Err(format!("a {close} is not closed"))
    }

    /// Digits, and perhaps a point and more of them.
    fn number(&mut self) -> Option<f64> {
        let skip = |text: &'a str| text.strip_prefix(|c: char| c.is_ascii_digit());
        let digits = |text| std::iter::successors(skip(text), |rest| skip(rest)).last();
        let whole = digits(self.rest)?;
        let rest = whole.strip_prefix('.').and_then(digits).unwrap_or(whole);
        let number = self.rest[..self.rest.len() - rest.len()].parse().ok();
        self.rest = rest;
        number
    }
}

/// The edits that `word~slop` allows. A number below 1 is the share of the word that must stay.
fn edits(slop: Option<f64>, word: &str) -> Result<usize, String> {
    const MOST: usize = 2;
    let edits = match slop.map_or(MOST as f32, |it| it as f32) {
        0.0 => 0.0,
        share @ ..1.0 => (1.0 - f64::from(share)) * word.chars().count() as f64,
        count if count.fract() == 0.0 => count.into(),
        _ => return Err("Fractional edit distances are not allowed!".into()),
    };
    Ok(MOST.min(edits as usize))
}

/// A pattern, in the case of the terms that it is to match.
fn as_indexed(kind: Kind, pattern: &str) -> Result<String, String> {
    match kind {
        Kind::Str => Ok(pattern.into()),
        Kind::Text => Ok(lower_case(pattern)),
        _ => Err("wildcards and regular expressions need a string or text field".into()),
    }
}

fn wildcard(pattern: &str) -> Result<Test, String> {
    let regex = RegexBuilder::new(&format!("^(?s:{pattern})$"))
        .size_limit(MAX_PATTERN_BYTES)
        .build();
    let regex = regex.map_err(|error| error.to_string())?;
    Ok(Test::Pattern(Pattern(regex)))
}
