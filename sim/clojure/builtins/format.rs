//! `format`: the common part of Java's `Formatter`.

use std::sync::LazyLock;

use regex::Regex;

use crate::machine::{Eval, Machine, Signal, throw};
use crate::value::Value;

/// Flags, width, precision and conversion. The few digits allowed keep the output small.
static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%([-+,0]*)([0-9]{0,4})((?:\.[0-9]{1,3})?)((?s:.)?)").expect("a valid pattern")
});

pub fn format(m: &mut Machine, arguments: &[Value]) -> Eval {
    let template = m.read(&arguments[0])?;
    let mut values = arguments[1..].iter();
    let (mut out, mut copied) = (String::new(), 0);
    for found in SPECIFIER.captures_iter(template) {
        m.tick(4)?;
        let (whole, [flags, width, precision, conversion]) = found.extract();
        let place = found.get_match().range();
        m.append(&mut out, &template[copied..place.start])?;
        copied = place.end;
        let precision = precision.trim_start_matches('.').parse().ok();
        let mut value = || {
            values
                .next()
                .ok_or_else(|| illegal(format!("no argument for {whole}")))
        };
        let text = match conversion {
            "%" => "%".to_owned(),
            "n" => "\n".to_owned(),
            "s" | "c" => match value()? {
                Value::Nil => "null".to_owned(),
                other => m
                    .displayed(other)?
                    .chars()
                    .take(precision.unwrap_or(usize::MAX))
                    .collect(),
            },
            "b" => value()?.is_truthy().to_string(),
            "d" => decorate(&value()?.as_int()?.to_string(), flags),
            "x" => format!("{:x}", value()?.as_int()?),
            "X" => format!("{:X}", value()?.as_int()?),
            "o" => format!("{:o}", value()?.as_int()?),
            "f" => decorate(&fixed(value()?.as_float()?, precision.unwrap_or(6)), flags),
            "e" => decorate(
                &scientific(value()?.as_float()?, precision.unwrap_or(6)),
                flags,
            ),
            _ => return Err(illegal(format!("unsupported format {whole}"))),
        };
        m.append(&mut out, &pad(&text, flags, width.parse().unwrap_or(0)))?;
    }
    m.append(&mut out, &template[copied..])?;
    Ok(Value::text(&out))
}

fn illegal(message: String) -> Signal {
    throw("IllegalArgumentException", message)
}

/// Java rounds the shortest decimal form half up; Rust rounds the binary value half to even.
fn fixed(number: f64, precision: usize) -> String {
    let shortest = number.to_string();
    let fraction = shortest
        .split_once('.')
        .map_or("", |(_, fraction)| fraction);
    let is_half = fraction.len() == precision + 1 && fraction.ends_with('5');
    let number = if is_half {
        number.abs().next_up().copysign(number)
    } else {
        number
    };
    format!("{number:.precision$}")
}

/// Java's exponent has a sign and at least two digits.
fn scientific(number: f64, precision: usize) -> String {
    let text = format!("{number:.precision$e}");
    match text
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn split_sign(number: &str) -> (&str, &str) {
    number.split_at(usize::from(number.starts_with(['-', '+'])))
}

/// Adds the sign and the thousands separators that `flags` ask for.
fn decorate(number: &str, flags: &str) -> String {
    let (sign, digits) = split_sign(number);
    let mut text = digits.to_owned();
    if flags.contains(',') {
        let whole = digits.find('.').unwrap_or(digits.len());
        (1..whole)
            .rev()
            .skip(2)
            .step_by(3)
            .for_each(|place| text.insert(place, ','));
    }
    let sign = if sign.is_empty() && flags.contains('+') {
        "+"
    } else {
        sign
    };
    format!("{sign}{text}")
}

fn pad(text: &str, flags: &str, width: usize) -> String {
    if flags.contains('-') {
        format!("{text:<width$}")
    } else if flags.contains('0') {
        let (sign, digits) = split_sign(text);
        format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len()))
    } else {
        format!("{text:>width$}")
    }
}
