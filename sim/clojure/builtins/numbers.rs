//! Arithmetic on longs, ratios and doubles.

use std::cmp::Ordering;

use super::{MANY, Native, native};
use crate::machine::{Eval, Machine, throw};
use crate::order::numeric;
use crate::value::Value::{self, Float, Int};

pub const NATIVES: &[Native] = &[
    native("+", 0..=MANY, |_, a| fold(Int(0), a, add)),
    native("-", 1..=MANY, |_, a| fold(Int(0), a, subtract)),
    native("*", 0..=MANY, |_, a| fold(Int(1), a, multiply)),
    native("/", 1..=MANY, |_, a| fold(Int(1), a, divide)),
    native("inc", 1..=1, |_, a| add(&a[0], &Int(1))),
    native("dec", 1..=1, |_, a| subtract(&a[0], &Int(1))),
    native("quot", 2..=2, |_, a| quotient(&a[0], &a[1])),
    native("rem", 2..=2, |_, a| remainder(&a[0], &a[1])),
    native("==", 1..=MANY, |_, a| ordered(a, Ordering::is_eq)),
    native("<", 1..=MANY, |_, a| ordered(a, Ordering::is_lt)),
    native("<=", 1..=MANY, |_, a| ordered(a, Ordering::is_le)),
    native(">", 1..=MANY, |_, a| ordered(a, Ordering::is_gt)),
    native(">=", 1..=MANY, |_, a| ordered(a, Ordering::is_ge)),
    native("long", 1..=1, |_, a| long(&a[0])),
    native("double", 1..=1, |_, a| real(a, |x| x)),
    native("float", 1..=1, |_, a| real(a, single)),
    native("char", 1..=1, |_, a| character(&a[0])),
    native("numerator", 1..=1, |_, a| {
        Value::exact(fraction(&a[0])?.0, 1)
    }),
    native("denominator", 1..=1, |_, a| {
        Value::exact(fraction(&a[0])?.1, 1)
    }),
    native("bit-and", 2..=MANY, |_, a| bits(a, |x, y| x & y)),
    native("bit-or", 2..=MANY, |_, a| bits(a, |x, y| x | y)),
    native("bit-xor", 2..=MANY, |_, a| bits(a, |x, y| x ^ y)),
    native("bit-shift-left", 2..=2, |_, a| {
        bits(a, |x, n| x.wrapping_shl(n as u32))
    }),
    native("bit-shift-right", 2..=2, |_, a| {
        bits(a, |x, n| x.wrapping_shr(n as u32))
    }),
    native("parse-long", 1..=2, parse_long),
    native("parse-double", 1..=1, parse_double),
    native("rand*", 0..=0, |m, _| Ok(Float(m.surroundings.random()))),
    native("Math/sqrt", 1..=1, |_, a| real(a, libm::sqrt)),
    native("Math/cbrt", 1..=1, |_, a| real(a, libm::cbrt)),
    native("Math/floor", 1..=1, |_, a| real(a, libm::floor)),
    native("Math/ceil", 1..=1, |_, a| real(a, libm::ceil)),
    native("Math/rint", 1..=1, |_, a| real(a, libm::rint)),
    native("Math/exp", 1..=1, |_, a| real(a, libm::exp)),
    native("Math/log", 1..=1, |_, a| real(a, libm::log)),
    native("Math/log10", 1..=1, |_, a| real(a, libm::log10)),
    native("Math/sin", 1..=1, |_, a| real(a, libm::sin)),
    native("Math/cos", 1..=1, |_, a| real(a, libm::cos)),
    native("Math/tan", 1..=1, |_, a| real(a, libm::tan)),
    native("Math/asin", 1..=1, |_, a| real(a, libm::asin)),
    native("Math/acos", 1..=1, |_, a| real(a, libm::acos)),
    native("Math/atan", 1..=1, |_, a| real(a, libm::atan)),
    native("Math/atan2", 2..=2, |_, a| {
        Ok(Float(libm::atan2(a[0].as_float()?, a[1].as_float()?)))
    }),
    native("Math/pow", 2..=2, |_, a| {
        Ok(Float(libm::pow(a[0].as_float()?, a[1].as_float()?)))
    }),
];

/// With fewer than two arguments, `unit` stands for the first: `(- x)` is `(- 0 x)`.
fn fold(unit: Value, arguments: &[Value], step: fn(&Value, &Value) -> Eval) -> Eval {
    match arguments {
        [] => Ok(unit),
        [only] => step(&unit, only),
        [a, b] => step(a, b),
        [first, rest @ ..] => rest
            .iter()
            .try_fold(first.clone(), |total, next| step(&total, next)),
    }
}

/// Applies `exact` to two fractions, or `inexact` if either number is a double.
fn combine(
    a: &Value,
    b: &Value,
    exact: impl Fn((i128, i128), (i128, i128)) -> (i128, i128),
    inexact: impl Fn(f64, f64) -> f64,
) -> Eval {
    let Some((a, b)) = a.fraction().zip(b.fraction()) else {
        return Ok(Float(inexact(a.as_float()?, b.as_float()?)));
    };
    match exact(a, b) {
        (top, 1) if let Ok(int) = i64::try_from(top) => Ok(Int(int)),
        (top, bottom) => Value::exact(top, bottom),
    }
}

pub fn add(a: &Value, b: &Value) -> Eval {
    combine(a, b, |(p, q), (r, s)| (p * s + r * q, q * s), |x, y| x + y)
}

fn subtract(a: &Value, b: &Value) -> Eval {
    combine(a, b, |(p, q), (r, s)| (p * s - r * q, q * s), |x, y| x - y)
}

fn multiply(a: &Value, b: &Value) -> Eval {
    combine(a, b, |(p, q), (r, s)| (p * r, q * s), |x, y| x * y)
}

fn divide(a: &Value, b: &Value) -> Eval {
    combine(a, b, |(p, q), (r, s)| (p * s, q * r), |x, y| x / y)
}

fn quotient(a: &Value, b: &Value) -> Eval {
    if b.as_float()? == 0.0 {
        return Err(throw("ArithmeticException", "Divide by zero"));
    }
    combine(
        a,
        b,
        |(p, q), (r, s)| (p * s / (q * r), 1),
        |x, y| libm::trunc(x / y),
    )
}

fn remainder(a: &Value, b: &Value) -> Eval {
    subtract(a, &multiply(&quotient(a, b)?, b)?)
}

fn ordered(arguments: &[Value], holds: fn(Ordering) -> bool) -> Eval {
    for pair in arguments.windows(2) {
        if !numeric(&pair[0], &pair[1])?.is_some_and(holds) {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn long(value: &Value) -> Eval {
    match *value {
        Value::Char(c) => Ok(Int(u32::from(c).into())),
        // The cast saturates, so what is too large for a long stays too large.
        Float(float) => Value::exact((float as i128).max(-i128::MAX), 1),
        _ => quotient(value, &Int(1)),
    }
}

fn character(value: &Value) -> Eval {
    let code = u32::try_from(long(value)?.as_int()?)
        .ok()
        .and_then(char::from_u32);
    code.map(Value::Char)
        .ok_or_else(|| throw("IllegalArgumentException", "out of range for char"))
}

fn fraction(value: &Value) -> Eval<(i128, i128)> {
    value.fraction().ok_or_else(|| value.mismatch("a ratio"))
}

fn bits(arguments: &[Value], step: fn(i64, i64) -> i64) -> Eval {
    let first = arguments[0].as_int()?;
    arguments[1..]
        .iter()
        .try_fold(first, |bits, next| Ok(step(bits, next.as_int()?)))
        .map(Int)
}

fn real(arguments: &[Value], function: fn(f64) -> f64) -> Eval {
    Ok(Float(function(arguments[0].as_float()?)))
}

/// The double that prints as Java's nearest float does.
fn single(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(number)
}

/// The radix is for `Long/parseLong`.
fn parse_long(m: &mut Machine, arguments: &[Value]) -> Eval {
    let (text, radix) = (
        m.read(&arguments[0])?,
        arguments.get(1).map_or(Ok(10), Value::as_int)?,
    );
    let radix = u32::try_from(radix)
        .ok()
        .filter(|radix| (2..=36).contains(radix));
    let number = radix.and_then(|radix| i64::from_str_radix(text, radix).ok());
    Ok(number.map_or(Value::Nil, Int))
}

fn parse_double(m: &mut Machine, arguments: &[Value]) -> Eval {
    let text = m.read(&arguments[0])?.trim();
    // Rust would also take words such as "inf" and "nan".
    let is_java = text.contains(|c: char| c.is_ascii_digit())
        || matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    Ok(text
        .parse()
        .ok()
        .filter(|_| is_java)
        .map_or(Value::Nil, Float))
}
