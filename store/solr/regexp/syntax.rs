//! Reads Lucene's syntax of regular expressions, with all its optional operators.

use super::{ANY_CHARACTER, ANYTHING, EMPTY, Expr, NOTHING};

/// The most groups, complements and repeats around one character.
const MAX_NESTING: usize = 64;

type Parsed<T = Expr> = Result<T, String>;

pub(super) fn parse(pattern: &str) -> Parsed {
    if pattern.is_empty() {
        return Ok(EMPTY);
    }
    let mut reader = Reader(pattern);
    let (whole, _) = reader.union(0)?;
    match reader.0.is_empty() {
        true => Ok(whole),
        false => Err("a parenthesis of the regular expression was never opened".into()),
    }
}

/// The text that is left. A sign that cannot be an operator where it stands is a plain character.
struct Reader<'a>(&'a str);

/// An expression, and how deep it nests.
type Nested = (Expr, usize);

fn deeper(depth: usize) -> Parsed<usize> {
    let message = || format!("the regular expression nests more than {MAX_NESTING} deep");
    (depth < MAX_NESTING)
        .then_some(depth + 1)
        .ok_or_else(message)
}

impl<'a> Reader<'a> {
    fn eat(&mut self, sign: char) -> bool {
        self.0
            .strip_prefix(sign)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn expect(&mut self, sign: char) -> Parsed<()> {
        let message = || format!("the regular expression lacks a {sign}");
        self.eat(sign).then_some(()).ok_or_else(message)
    }

    /// The text up to `close`, which is consumed.
    fn until(&mut self, close: char) -> Parsed<&'a str> {
        let text;
        (text, self.0) = self.0.split_at(self.0.find(close).unwrap_or(self.0.len()));
        self.expect(close).map(|()| text)
    }

    /// One `part`, and another for as long as there is `more`.
    fn list(
        &mut self,
        part: impl Fn(&mut Self) -> Parsed<Nested>,
        more: impl Fn(&mut Self) -> bool,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Parsed<Nested> {
        let mut parts = vec![part(self)?];
        while more(self) {
            parts.push(part(self)?);
        }
        let (parts, depths): (_, Vec<_>) = parts.into_iter().unzip();
        Ok((join(parts), depths.into_iter().max().unwrap_or(0)))
    }

    fn union(&mut self, depth: usize) -> Parsed<Nested> {
        let goes_on = |it: &mut Self| it.0.starts_with(|c| !")|&".contains(c));
        let sequence = |it: &mut Self| it.list(|it| it.repeated(depth), goes_on, Expr::sequence);
        let intersection = |it: &mut Self| it.list(sequence, |it| it.eat('&'), Expr::both);
        self.list(intersection, |it| it.eat('|'), Expr::either)
    }

    fn repeated(&mut self, depth: usize) -> Parsed<Nested> {
        let (mut part, mut depth) = self.atom(depth)?;
        loop {
            let (least, most) = match () {
                () if self.eat('?') => (0, Some(1)),
                () if self.eat('*') => (0, None),
                () if self.eat('+') => (1, None),
                () if self.eat('{') => self.counts()?,
                () => return Ok((part, depth)),
            };
            (part, depth) = (part.repeat(least, most), deeper(depth)?);
        }
    }

    fn counts(&mut self) -> Parsed<(u32, Option<u32>)> {
        let text = self.until('}')?;
        let (least, most) = text.split_once(',').unwrap_or((text, text));
        let most = (!most.is_empty()).then(|| number(most)).transpose()?;
        Ok((number(least)?, most))
    }

    fn atom(&mut self, depth: usize) -> Parsed<Nested> {
        let part = match () {
            () if self.eat('~') => {
                let (inner, depth) = self.atom(deeper(depth)?)?;
                return Ok((inner.complement(), depth));
            }
            () if self.eat('(') => match self.eat(')') {
                true => EMPTY,
                false => {
                    let inner = self.union(deeper(depth)?)?;
                    return self.expect(')').map(|()| inner);
                }
            },
            () if self.eat('[') => self.class()?,
            () if self.eat('.') => ANY_CHARACTER,
            () if self.eat('#') => NOTHING,
            () if self.eat('@') => ANYTHING,
            () if self.eat('"') => Expr::sequence(self.until('"')?.chars().map(only)),
            () if self.eat('<') => interval(self.until('>')?)?,
            () => only(self.character()?),
        };
        Ok((part, depth))
    }

    fn class(&mut self) -> Parsed {
        let (is_negated, mut ranges) = (self.eat('^'), Vec::new());
        while ranges.is_empty() || !self.eat(']') {
            let first = self.character()?;
            let last = if self.eat('-') {
                self.character()?
            } else {
                first
            };
            if last < first {
                return Err(format!("the range {first}-{last} is backwards"));
            }
            ranges.push(Expr::Range(first, last));
        }
        Ok(match is_negated {
            true => Expr::both([ANY_CHARACTER, Expr::either(ranges).complement()]),
            false => Expr::either(ranges),
        })
    }

    fn character(&mut self) -> Parsed<char> {
        self.eat('\\');
        let mut chars = self.0.chars();
        let c = chars.next().ok_or("the regular expression ends too soon")?;
        self.0 = chars.as_str();
        Ok(c)
    }
}

fn only(c: char) -> Expr {
    Expr::Range(c, c)
}

fn number(digits: &str) -> Parsed<u32> {
    let number = digits.parse::<i32>().ok().and_then(|it| it.try_into().ok());
    let number = number.filter(|_| digits.bytes().all(|it| it.is_ascii_digit()));
    number.ok_or_else(|| "the regular expression lacks a number".into())
}

/// `<1-20>` is those numbers with any leading zeros, and `<01-20>` those of two digits.
fn interval(text: &str) -> Parsed {
    let (a, b) = text
        .split_once('-')
        .ok_or("an interval is written <1-20>")?;
    let (low, high) = (number(a)?.min(number(b)?), number(a)?.max(number(b)?));
    if a.len() == b.len() {
        // Further digits can only be zeros.
        let (width, zeros) = (a.len().min(10), a.len().saturating_sub(10) as u32);
        let zeros = only('0').repeat(zeros, Some(zeros));
        return Ok(Expr::sequence([
            zeros,
            digits(low.into(), high.into(), width as u32),
        ]));
    }
    let of_width = |width: u32| {
        let high = u64::from(high).min(10_u64.pow(width) - 1);
        (u64::from(low) <= high).then(|| digits(low.into(), high, width))
    };
    let numbers = Expr::either((1..=high.max(1).ilog10() + 1).filter_map(of_width));
    Ok(Expr::sequence([only('0').repeat(0, None), numbers]))
}

/// The numbers from `low` to `high`, each written with `width` digits.
fn digits(low: u64, high: u64, width: u32) -> Expr {
    if low == 0 && high + 1 == 10_u64.pow(width) {
        return Expr::Range('0', '9').repeat(width, Some(width));
    }
    let unit = 10_u64.pow(width - 1);
    Expr::either((low / unit..=high / unit).map(|first| {
        let (low, high) = (
            low.saturating_sub(first * unit),
            (high - first * unit).min(unit - 1),
        );
        Expr::sequence([
            only((b'0' + first as u8).into()),
            digits(low, high, width - 1),
        ])
    }))
}
