//! Erlang's order of terms, over the JSON values that stand for them.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// Numbers, then `false`, `null` and `true` (atoms), objects (tuples), arrays, and strings (binaries).
pub(super) fn compare(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => compare_numbers(a, b),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Array(a), Value::Array(b)) => {
            let pairs = a.iter().zip(b).map(|(a, b)| compare(a, b));
            first_difference(pairs).then(a.len().cmp(&b.len()))
        }
        (Value::Object(a), Value::Object(b)) => {
            let pairs = a.iter().zip(b);
            let pairs = pairs.map(|(a, b)| a.0.cmp(b.0).then_with(|| compare(a.1, b.1)));
            first_difference(pairs).then(a.len().cmp(&b.len()))
        }
        _ => rank(a).cmp(&rank(b)),
    }
}

/// Compares exactly, even an integer with a float that is too coarse to hold it.
pub(super) fn compare_numbers(a: &Number, b: &Number) -> Ordering {
    // Adding zero makes the two zeros one.
    let float = |number: &Number| number.as_f64().unwrap_or_default() + 0.0;
    let whole = |number: &Number| number.as_i128().unwrap_or(float(number) as i128);
    float(a).total_cmp(&float(b)).then(whole(a).cmp(&whole(b)))
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    let difference = orders.find(|order| order.is_ne());
    difference.unwrap_or(Ordering::Equal)
}

fn rank(value: &Value) -> u8 {
    match value {
        Value::Number(_) => 0,
        Value::Bool(false) => 1,
        Value::Null => 2,
        Value::Bool(true) => 3,
        Value::Object(_) => 4,
        Value::Array(_) => 5,
        Value::String(_) => 6,
    }
}
