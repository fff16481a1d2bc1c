//! Regular expressions, with Java's meaning.

use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};
use smallvec::SmallVec;

use super::{Native, native};
use crate::machine::{Eval, Machine, Signal, throw};
use crate::value::Value;

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const CACHE_CAPACITY: usize = 256;
/// What compiling a pattern counts for, in steps and in items of memory.
const COMPILE_COST: usize = 2000;

/// Classes that mean something else in Java, where most hold only ASCII characters.
const JAVA_CLASSES: [(&str, &str); 15] = [
    ("h", r"[\t\p{Zs}]"),
    ("H", r"[^\t\p{Zs}]"),
    ("w", "[[:word:]]"),
    ("W", "[[:^word:]]"),
    ("d", "[[:digit:]]"),
    ("D", "[[:^digit:]]"),
    ("s", "[[:space:]]"),
    ("S", "[[:^space:]]"),
    ("p{Alpha}", "[[:alpha:]]"),
    ("p{Alnum}", "[[:alnum:]]"),
    ("p{Digit}", "[[:digit:]]"),
    ("p{Lower}", "[[:lower:]]"),
    ("p{Upper}", "[[:upper:]]"),
    ("p{Punct}", "[[:punct:]]"),
    ("p{Space}", "[[:space:]]"),
];

pub const NATIVES: &[Native] = &[
    native("re-pattern", 1..=1, |m, a| {
        m.displayed(&a[0])
            .and_then(|it| Pattern::compile(m, &it))
            .map(Value::Regex)
    }),
    native("re-find", 2..=2, |m, a| {
        first_match(m, pattern(&a[0])?, &a[1])
    }),
    native("re-matches", 2..=2, whole_match),
    native("re-seq", 2..=2, all_matches),
    native("str/split", 2..=3, split),
    native("str/replace", 3..=3, |m, a| replace(m, a, usize::MAX)),
    native("str/replace-first", 3..=3, |m, a| replace(m, a, 1)),
];

pub struct Pattern {
    source: String,
    regex: Regex,
}

/// Where a match and its groups are.
struct Found {
    whole: Range<usize>,
    groups: SmallVec<[Option<Range<usize>>; 1]>,
}

fn bad_pattern(cause: String) -> Signal {
    throw(
        "PatternSyntaxException",
        format!("invalid regular expression: {cause}"),
    )
}

/// From Java's syntax to that of the regex crates.
fn translate(mut source: &str) -> String {
    let has_flag = |flag| {
        let groups = source.split("(?").skip(1);
        let mut flags = groups.flat_map(|group| group.chars().take_while(char::is_ascii_lowercase));
        flags.any(|given| given == flag)
    };
    let (multiline, dot_is_any) = (has_flag('m'), has_flag('s'));
    let (mut out, mut open_classes) = (String::new(), 0_usize);
    while let Some(c) = source.chars().next() {
        source = &source[c.len_utf8()..];
        match c {
            '\\' => source = translate_escape(source, &mut out),
            // Java's also matches before a final newline, which stored text often has.
            '$' if open_classes == 0 && !multiline => out.push_str(r"(?=\r?\n\z|\z)"),
            // Java's stops at every kind of line end.
            '.' if open_classes == 0 && !dot_is_any => {
                out.push_str(r"[^\n\r\x{85}\x{2028}\x{2029}]")
            }
            // In a class, two of these would be an operator.
            '~' => out.push_str(r"\x7E"),
            _ => out.push(c),
        }
        open_classes = (open_classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
    }
    out
}

/// Translates what follows a backslash, and gives the rest.
fn translate_escape<'a>(escaped: &'a str, out: &mut String) -> &'a str {
    if let Some((name, class)) = JAVA_CLASSES
        .iter()
        .find(|class| escaped.starts_with(class.0))
    {
        out.push_str(class);
        return &escaped[name.len()..];
    }
    if let Some(quoted) = escaped.strip_prefix('Q') {
        let (literal, rest) = quoted.split_once("\\E").unwrap_or((quoted, ""));
        out.push_str(&fancy_regex::escape(literal));
        return rest;
    }
    let (first, rest) = escaped.split_at(escaped.ceil_char_boundary(1));
    // Escaped, these two would be word boundaries.
    if first != "<" && first != ">" {
        out.push('\\');
    }
    out.push_str(first);
    rest
}

impl Pattern {
    /// Compiles a pattern, unless it has been lately.
    pub fn compile(m: &mut Machine, source: &str) -> Eval<Rc<Pattern>> {
        if let Some(pattern) = m.patterns.get(source) {
            return Ok(Rc::clone(pattern));
        }
        if source.len() > MAX_PATTERN_BYTES {
            return Err(bad_pattern(format!(
                "longer than {MAX_PATTERN_BYTES} bytes"
            )));
        }
        m.grow_tree(COMPILE_COST + source.len())?;
        let regex = RegexBuilder::new(&translate(source))
            .delegate_size_limit(MAX_COMPILED_BYTES)
            .build();
        let regex = regex.map_err(|error| bad_pattern(format!("#\"{source}\": {error}")))?;
        if m.patterns.len() == CACHE_CAPACITY {
            m.patterns.clear();
        }
        let pattern = Rc::new(Pattern {
            source: source.to_owned(),
            regex,
        });
        m.patterns.insert(source.to_owned(), Rc::clone(&pattern));
        Ok(pattern)
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The first `limit` matches.
    fn find(&self, m: &mut Machine, text: &str, limit: usize) -> Eval<Vec<Found>> {
        let mut matches = Vec::new();
        let mut start = 0;
        while matches.len() < limit && start <= text.len() {
            let found = self.find_from(text, start);
            let found = found.map_err(|error| throw("StackOverflowError", error.to_string()))?;
            let Some(found) = found else { break };
            m.tick(2 + found.groups.len())?;
            m.reserve(size_of_val(&matches[..]) * (1 + found.groups.len()))?;
            // As in Java, an empty match may follow another match, but not another empty one.
            start = match found.whole.end {
                end if !found.whole.is_empty() => end,
                end => end + text[end..].chars().next().map_or(1, char::len_utf8),
            };
            matches.push(found);
        }
        Ok(matches)
    }

    fn find_from(&self, text: &str, start: usize) -> fancy_regex::Result<Option<Found>> {
        if self.regex.captures_len() == 1 {
            let found = self.regex.find_from_pos(text, start)?;
            return Ok(found.map(|found| Found {
                whole: found.range(),
                groups: SmallVec::new(),
            }));
        }
        let captures = self.regex.captures_from_pos(text, start)?;
        Ok(captures.and_then(|captures| {
            let mut ranges = captures.iter().map(|group| Some(group?.range()));
            let (whole, groups) = (ranges.next()??, ranges.collect());
            Some(Found { whole, groups })
        }))
    }
}

impl Found {
    /// The matched text; or, if the pattern has groups, a vector of that and the groups.
    fn value(&self, m: &mut Machine, text: &str) -> Eval {
        let mut part = |range: &Range<usize>| {
            m.scan(range.len())?;
            Ok(Value::text(&text[range.clone()]))
        };
        let whole = part(&self.whole)?;
        if self.groups.is_empty() {
            return Ok(whole);
        }
        let mut parts = vec![whole];
        for group in &self.groups {
            parts.push(group.as_ref().map_or(Ok(Value::Nil), &mut part)?);
        }
        Ok(Value::vector(parts))
    }

    /// Appends `template`, in which `$1` is a group and a backslash escapes.
    fn expand(&self, m: &mut Machine, out: &mut String, template: &str, text: &str) -> Eval<()> {
        const MALFORMED: &str = "illegal group reference in a replacement";
        let malformed = || throw("IllegalArgumentException", MALFORMED);
        let mut chars = template.chars();
        while let Some(c) = chars.next() {
            m.tick(1)?;
            match c {
                '\\' => out.push(chars.next().ok_or_else(malformed)?),
                '$' => {
                    let number = chars.next().and_then(|c| c.to_digit(10));
                    let range = number.and_then(|number| self.group(number as usize));
                    m.append(out, &text[range.ok_or_else(malformed)?])?;
                }
                _ => out.push(c),
            }
        }
        Ok(())
    }

    /// Where a group is, if the pattern has it. Group 0 is the match, and one not matched is empty.
    fn group(&self, number: usize) -> Option<Range<usize>> {
        match number {
            0 => Some(self.whole.clone()),
            _ => Some(self.groups.get(number - 1)?.clone().unwrap_or_default()),
        }
    }
}

fn pattern(value: &Value) -> Eval<&Pattern> {
    match value {
        Value::Regex(pattern) => Ok(pattern),
        other => Err(other.mismatch("a regular expression")),
    }
}

fn first_match(m: &mut Machine, pattern: &Pattern, text: &Value) -> Eval {
    let text = m.read(text)?;
    pattern
        .find(m, text, 1)?
        .first()
        .map_or(Ok(Value::Nil), |found| found.value(m, text))
}

fn whole_match(m: &mut Machine, arguments: &[Value]) -> Eval {
    let anchored = format!(r"\A(?:{})\z", pattern(&arguments[0])?.source);
    let anchored = Pattern::compile(m, &anchored)?;
    first_match(m, &anchored, &arguments[1])
}

fn all_matches(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[1])?;
    let matches = pattern(&arguments[0])?.find(m, text, usize::MAX)?;
    let values = matches
        .iter()
        .map(|found| found.value(m, text))
        .collect::<Eval<Vec<_>>>()?;
    Ok(if values.is_empty() {
        Value::Nil
    } else {
        Value::list(values)
    })
}

/// Java's `split`: a positive limit bounds the parts, and a limit of 0 drops empty ones at the end.
fn split(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[0])?;
    let limit = arguments.get(2).map_or(Ok(0), Value::as_int)?;
    let cuts = if limit > 0 {
        limit as usize - 1
    } else {
        usize::MAX
    };
    let matches = pattern(&arguments[1])?.find(m, text, cuts.saturating_add(1))?;
    let (mut parts, mut start) = (Vec::new(), 0);
    for found in matches
        .iter()
        .filter(|found| found.whole.end > 0)
        .take(cuts)
    {
        parts.push(&text[start..found.whole.start.max(start)]);
        start = found.whole.end;
    }
    parts.push(&text[start..]);
    while limit == 0 && !text.is_empty() && parts.last() == Some(&"") {
        parts.pop();
    }
    Ok(Value::vector(parts.into_iter().map(Value::text)))
}

fn replace(m: &mut Machine, arguments: &[Value], limit: usize) -> Eval {
    let (text, wanted, replacement) = (m.read(&arguments[0])?, &arguments[1], &arguments[2]);
    let matches = match wanted {
        Value::Regex(pattern) => pattern.find(m, text, limit)?,
        Value::Str(_) | Value::Char(_) => {
            let literal = m.displayed(wanted)?;
            m.reserve(text.matches(&literal).take(limit).count() * size_of::<Found>())?;
            let at = |(start, _)| Found {
                whole: start..start + literal.len(),
                groups: SmallVec::new(),
            };
            text.match_indices(&literal).take(limit).map(at).collect()
        }
        other => return Err(other.mismatch("a string, character or regular expression")),
    };
    let (mut out, mut copied) = (String::new(), 0);
    for found in matches {
        m.tick(1)?;
        m.append(&mut out, &text[copied..found.whole.start.max(copied)])?;
        copied = found.whole.end;
        match (wanted, replacement) {
            (Value::Regex(_), Value::Str(template)) => found.expand(m, &mut out, template, text)?,
            (Value::Regex(_), function) => {
                let matched = found.value(m, text)?;
                let computed = m.nested(|m| m.call(function, &mut [matched]))?;
                m.append(&mut out, computed.as_str()?)?;
            }
            _ => m.display(&mut out, replacement)?,
        }
    }
    m.append(&mut out, &text[copied..])?;
    Ok(Value::text(&out))
}
