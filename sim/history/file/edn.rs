//! An EDN reader that borrows from its input, and allocates nothing for a map of plain values.

use std::borrow::Cow;

use super::datum::{Datum, NESTING_LIMIT};

/// What is wrong with a file, and at which byte.
#[derive(Debug)]
pub(super) struct Problem {
    pub at: usize,
    pub cause: String,
}

pub(super) fn problem<T>(at: usize, cause: impl Into<String>) -> Result<T, Problem> {
    let cause = cause.into();
    Err(Problem { at, cause })
}

/// A position in EDN text.
pub(super) struct Reader<'a> {
    text: &'a str,
    pub at: usize,
    depth: usize,
}

fn ends_token(byte: u8) -> bool {
    matches!(
        byte,
        0..=b' ' | b',' | b';' | b'"' | b'(' | b')' | b'[' | b']' | b'{' | b'}'
    )
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Reader { text, at, depth: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Skips space, commas, comments and discarded values, and returns the next byte.
    pub fn peek(&mut self) -> Result<Option<u8>, Problem> {
        loop {
            match self.rest() {
                [b' ' | b',' | b'\n' | b'\r' | b'\t', ..] => self.at += 1,
                [b';', comment @ ..] => {
                    self.at += 1 + comment.iter().take_while(|&&byte| byte != b'\n').count()
                }
                [b'#', b'_', ..] => {
                    self.at += 2;
                    self.nested(Self::value)?;
                }
                rest => return Ok(rest.first().copied()),
            }
        }
    }

    fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        if self.depth == NESTING_LIMIT {
            let cause = format!("values are nested more than {NESTING_LIMIT} deep");
            return problem(self.at, cause);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn token(&mut self) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&b| !ends_token(b)).count();
        &self.text[start..self.at]
    }

    /// Skips a tag such as `#inst` or `#jepsen.history.Op`, and returns the next byte.
    pub fn peek_untagged(&mut self) -> Result<Option<u8>, Problem> {
        while self.peek()? == Some(b'#') && !matches!(self.rest().get(1), Some(b'{' | b'#')) {
            self.token();
        }
        self.peek()
    }

    pub fn value(&mut self) -> Result<Datum<'a>, Problem> {
        let Some(first) = self.peek_untagged()? else {
            return problem(self.at, "a value is missing at the end");
        };
        match first {
            b':' => Ok(Datum::Keyword(&self.token()[1..])),
            b'"' => self.string().map(Datum::Text),
            b'[' | b'(' => self.list().map(Datum::List),
            b'{' => {
                let mut entries = Vec::new();
                self.map(|key, value| entries.push((key, value)))?;
                Ok(Datum::map(entries))
            }
            b'#' if self.rest().starts_with(b"#{") => {
                self.at += 1;
                let mut members = self.list()?;
                members.sort();
                Ok(Datum::List(members))
            }
            b'\\' => {
                // The character itself may be a bracket or a quote.
                let start = self.at;
                self.at = self.text.ceil_char_boundary(start + 2);
                self.token();
                Ok(Datum::Token(self.text[start..self.at].into()))
            }
            _ if ends_token(first) => problem(
                self.at,
                format!("expected a value, found {:?}", char::from(first)),
            ),
            _ => Ok(match self.token() {
                "nil" => Datum::Nil,
                token => match token.strip_suffix('N').unwrap_or(token).parse() {
                    Ok(number) => Datum::Int(number),
                    Err(_) => Datum::Token(token.into()),
                },
            }),
        }
    }

    /// Calls `item` for each item between the bracket here and its partner.
    pub fn sequence(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let start = self.at;
        let (open, close) = match self.rest().first() {
            Some(b'[') => ('[', b']'),
            Some(b'(') => ('(', b')'),
            _ => ('{', b'}'),
        };
        self.at += 1;
        self.nested(|reader| {
            loop {
                match reader.peek()? {
                    None => return problem(start, format!("this `{open}` is never closed")),
                    Some(byte) if byte == close => break,
                    Some(_) => item(reader)?,
                }
            }
            reader.at += 1;
            Ok(())
        })
    }

    fn list(&mut self) -> Result<Vec<Datum<'a>>, Problem> {
        let mut items = Vec::new();
        self.sequence(|reader| reader.value().map(|item| items.push(item)))?;
        Ok(items)
    }

    /// Calls `entry` for each key and value of the map here.
    pub fn map(&mut self, mut entry: impl FnMut(Datum<'a>, Datum<'a>)) -> Result<(), Problem> {
        let start = self.at;
        self.sequence(|reader| {
            let key = reader.value()?;
            if reader.peek()? == Some(b'}') {
                return problem(start, format!("the key {key} has no value"));
            }
            entry(key, reader.value()?);
            Ok(())
        })
    }

    fn string(&mut self) -> Result<Cow<'a, str>, Problem> {
        let start = self.at;
        let (bytes, mut end, mut escaped) = (self.text.as_bytes(), start + 1, false);
        loop {
            match bytes.get(end) {
                None => return problem(start, "this string is never closed"),
                Some(b'"') => break,
                Some(b'\\') => (end, escaped) = (end + 2, true),
                Some(_) => end += 1,
            }
        }
        self.at = end + 1;
        if !escaped {
            return Ok(self.text[start + 1..end].into());
        }
        // The escapes are JSON's, but control characters may also stand for themselves.
        let mut json = String::new();
        for character in self.text[start..=end].chars() {
            match character {
                ..' ' => json += &format!("\\u{:04x}", u32::from(character)),
                _ => json.push(character),
            }
        }
        serde_json::from_str::<String>(&json)
            .map(Cow::Owned)
            .or_else(|_| problem(start, "this string has a bad escape"))
    }
}
