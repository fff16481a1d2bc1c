//! Equality, calls, atoms, exceptions and JSON.

use std::cell::RefCell;

use super::{MANY, Native, native};
use crate::heap::Shared;
use crate::json::{self, Objects};
use crate::machine::{Eval, Machine, Signal, throw};
use crate::reader;
use crate::value::{Exception, Value};

pub const NATIVES: &[Native] = &[
    native("=", 1..=MANY, all_equal),
    native("compare", 2..=2, |m, a| {
        Ok(Value::Int(m.compare(&a[0], &a[1])? as i64))
    }),
    native("not", 1..=1, |_, a| Ok((!a[0].is_truthy()).into())),
    native("nil?", 1..=1, |_, a| Ok(matches!(a[0], Value::Nil).into())),
    native("identity", 1..=1, |_, a| Ok(a[0].clone())),
    native("is*", 2..=MANY, is_of_kind),
    native("apply", 2..=MANY, apply),
    native("atom", 1..=1, |_, a| {
        Ok(Value::Atom(Shared::new(RefCell::new(a[0].clone()))))
    }),
    native("deref", 1..=1, deref),
    native("reset!", 2..=2, reset),
    native("reduced", 1..=1, |_, a| {
        Ok(Value::Reduced(Shared::new(a[0].clone())))
    }),
    native("exception*", 3..=3, new_exception),
    native("throw", 1..=1, |_, a| {
        Err(Signal::Thrown(exception(&a[0])?.clone()))
    }),
    native(".getMessage", 1..=1, |_, a| {
        Ok(Value::text(&exception(&a[0])?.message))
    }),
    native(".getData", 1..=1, |_, a| Ok(exception(&a[0])?.data.clone())),
    native("log*", 1..=1, log),
    native("System/currentTimeMillis", 0..=0, |m, _| {
        Ok(Value::Int(m.surroundings.now_millis() as i64))
    }),
    native("read-string", 1..=1, read_string),
    native("read-json*", 2..=2, read_json),
    native("json/write-str", 1..=1, write_json),
];

fn all_equal(m: &mut Machine, arguments: &[Value]) -> Eval {
    for other in &arguments[1..] {
        if !m.equal(&arguments[0], other)? {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

/// `(is* value kind…)`, with the names that [`Value::kind`] gives.
fn is_of_kind(_: &mut Machine, arguments: &[Value]) -> Eval {
    let kind = arguments[0].kind();
    Ok(arguments[1..]
        .iter()
        .any(|name| matches!(name, Value::Keyword(name) if **name == *kind))
        .into())
}

fn apply(m: &mut Machine, arguments: &[Value]) -> Eval {
    let last = arguments.len() - 1;
    let mut all = m.items(&arguments[last])?;
    all.splice(..0, arguments[1..last].iter().cloned());
    m.nested(|m| m.call(&arguments[0], &mut all))
}

fn deref(_: &mut Machine, arguments: &[Value]) -> Eval {
    match &arguments[0] {
        Value::Atom(atom) => Ok(atom.borrow().clone()),
        Value::Reduced(inner) => Ok(Value::clone(inner)),
        other => Err(other.mismatch("an atom")),
    }
}

fn reset(_: &mut Machine, arguments: &[Value]) -> Eval {
    let Value::Atom(atom) = &arguments[0] else {
        return Err(arguments[0].mismatch("an atom"));
    };
    atom.replace(arguments[1].clone());
    Ok(arguments[1].clone())
}

/// `(exception* class message data)`
fn new_exception(m: &mut Machine, arguments: &[Value]) -> Eval {
    let (class, message) = (m.displayed(&arguments[0])?, m.displayed(&arguments[1])?);
    let size = (class.len() + message.len()) / size_of::<Value>();
    let exception = Exception {
        class,
        message,
        data: arguments[2].clone(),
    };
    Ok(Value::Exception(Shared::holding(exception, size)))
}

fn exception(value: &Value) -> Eval<&Shared<Exception>> {
    match value {
        Value::Exception(exception) => Ok(exception),
        other => Err(other.mismatch("an exception")),
    }
}

fn log(m: &mut Machine, arguments: &[Value]) -> Eval {
    let line = m.read(&arguments[0])?;
    tracing::info!("{line}");
    Ok(Value::Nil)
}

fn read_string(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = arguments[0].as_str()?;
    m.tick(text.len() / 4)?;
    let forms = reader::read(text).map_err(|signal| match signal {
        Signal::Thrown(error) => throw(
            "RuntimeException",
            format!("read-string: {}", error.message),
        ),
        other => other,
    })?;
    forms
        .first()
        .ok_or_else(|| throw("RuntimeException", "EOF while reading"))?
        .quoted(m)
}

/// `(read-json* text keyword-keys?)`
fn read_json(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = arguments[0].as_str()?;
    m.tick(text.len() / 8)?;
    // What parsing takes before any of it is counted as values.
    m.reserve(text.len() * 8)?;
    let parsed = serde_json::from_str(text)
        .map_err(|error| throw("Exception", format!("invalid JSON: {error}")))?;
    let objects = if arguments[1].is_truthy() {
        Objects::KeywordMaps
    } else {
        Objects::Maps
    };
    json::from_json(m, &parsed, objects)
}

fn write_json(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = json::to_json(m, &arguments[0])?.to_string();
    m.scan(text.len())?;
    Ok(Value::text(&text))
}
