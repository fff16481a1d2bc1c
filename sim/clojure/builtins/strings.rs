//! Strings, characters and names. Positions count characters.

use super::format::format;
use super::{MANY, Native, native};
use crate::access::out_of_bounds;
use crate::heap::Text;
use crate::machine::{Eval, Machine};
use crate::value::Value;

pub const NATIVES: &[Native] = &[
    native("str", 0..=MANY, |m, a| join(m, "", a, Machine::display)),
    native("pr-str", 0..=MANY, |m, a| join(m, " ", a, Machine::print)),
    native("format", 1..=MANY, format),
    native("subs", 2..=3, subs),
    native("keyword*", 1..=1, |_, a| {
        Ok(name(&a[0]).map_or(Value::Nil, Value::Keyword))
    }),
    native("symbol*", 1..=1, |_, a| name(&a[0]).map(Value::Symbol)),
    native("full-name*", 1..=1, |_, a| name(&a[0]).map(Value::Str)),
    native("str/join", 1..=2, join_collection),
    native("str/upper-case", 1..=1, |m, a| {
        recase(m, &a[0], str::to_uppercase)
    }),
    native("str/lower-case", 1..=1, |m, a| {
        recase(m, &a[0], str::to_lowercase)
    }),
    native("str/trim", 1..=1, |m, a| {
        Ok(Value::text(m.read(&a[0])?.trim()))
    }),
    native("str/triml", 1..=1, |m, a| {
        Ok(Value::text(m.read(&a[0])?.trim_start()))
    }),
    native("str/trimr", 1..=1, |m, a| {
        Ok(Value::text(m.read(&a[0])?.trim_end()))
    }),
    native("str/starts-with?", 2..=2, |m, a| {
        Ok(a[0].as_str()?.starts_with(m.read(&a[1])?).into())
    }),
    native("str/ends-with?", 2..=2, |m, a| {
        Ok(a[0].as_str()?.ends_with(m.read(&a[1])?).into())
    }),
    native("str/includes?", 2..=2, |m, a| {
        Ok(m.read(&a[0])?.contains(m.read(&a[1])?).into())
    }),
    native(".getBytes", 1..=2, bytes),
    native("str/index-of", 2..=3, index_of),
    native("str/last-index-of", 2..=2, last_index_of),
    native("Character/isDigit", 1..=1, |_, a| {
        character_is(a, char::is_numeric)
    }),
    native("Character/isLetter", 1..=1, |_, a| {
        character_is(a, char::is_alphabetic)
    }),
    native("Character/isLetterOrDigit", 1..=1, |_, a| {
        character_is(a, char::is_alphanumeric)
    }),
    native("Character/isUpperCase", 1..=1, |_, a| {
        character_is(a, char::is_uppercase)
    }),
    native("Character/isLowerCase", 1..=1, |_, a| {
        character_is(a, char::is_lowercase)
    }),
    native("Character/isWhitespace", 1..=1, |_, a| {
        character_is(a, char::is_whitespace)
    }),
];

type Write = fn(&mut Machine, &mut String, &Value) -> Eval<()>;

fn join(m: &mut Machine, separator: &str, items: &[Value], write: Write) -> Eval {
    let mut out = String::new();
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            m.append(&mut out, separator)?;
        }
        write(m, &mut out, item)?;
    }
    Ok(Value::text(&out))
}

fn join_collection(m: &mut Machine, arguments: &[Value]) -> Eval {
    let separator = if let [given, _] = arguments {
        m.displayed(given)?
    } else {
        String::new()
    };
    let items = m.items(&arguments[arguments.len() - 1])?;
    join(m, &separator, &items, Machine::display)
}

/// As in Clojure, anything but nil is first made a string.
fn recase(m: &mut Machine, value: &Value, change: fn(&str) -> String) -> Eval {
    Ok(Value::text(&match value {
        Value::Str(_) | Value::Nil => change(m.read(value)?),
        other => change(&m.displayed(other)?),
    }))
}

/// A string's UTF-8, in Java's signed bytes.
fn bytes(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[0])?;
    m.reserve(text.len() * size_of::<Value>())?;
    Ok(Value::vector(
        text.bytes()
            .map(|byte| Value::Int(byte.cast_signed().into())),
    ))
}

/// The byte offset of a position, which may be the end.
fn offset(text: &str, position: i64) -> Option<usize> {
    let offsets = text.char_indices().map(|(offset, _)| offset);
    offsets.chain([text.len()]).nth(position.try_into().ok()?)
}

fn position(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Value::Nil, |offset| text[..offset].chars().count().into())
}

fn subs(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[0])?;
    let bound = |value: &Value| {
        let position = value.as_float()? as i64;
        offset(text, position).ok_or_else(|| out_of_bounds(position))
    };
    let (start, end) = (
        bound(&arguments[1])?,
        arguments.get(2).map_or(Ok(text.len()), bound)?,
    );
    text.get(start..end)
        .map(Value::text)
        .ok_or_else(|| out_of_bounds(start as i64))
}

fn index_of(m: &mut Machine, arguments: &[Value]) -> Eval {
    let (text, wanted) = (m.read(&arguments[0])?, m.displayed(&arguments[1])?);
    let from = offset(text, arguments.get(2).map_or(Ok(0), Value::as_int)?.max(0));
    Ok(position(
        text,
        from.and_then(|from| Some(from + text[from..].find(&wanted)?)),
    ))
}

fn last_index_of(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[0])?;
    Ok(position(text, text.rfind(&m.displayed(&arguments[1])?)))
}

fn name(value: &Value) -> Eval<Text> {
    match value {
        Value::Str(name) | Value::Keyword(name) | Value::Symbol(name) => Ok(name.clone()),
        other => Err(other.mismatch("a string, keyword or symbol")),
    }
}

fn character_is(arguments: &[Value], test: fn(char) -> bool) -> Eval {
    match arguments[0] {
        Value::Char(c) => Ok(test(c).into()),
        ref other => Err(other.mismatch("a character")),
    }
}
