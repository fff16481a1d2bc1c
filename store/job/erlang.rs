//! The built-in functions of Erlang's module `riak_kv_mapreduce`, over JSON values.

use serde_json::{Number, Value, json};

use super::error::excerpt;
use super::functions::{FunctionError, FunctionErrorKind, MapInput};
use super::json::JsonObject;
use super::order::compare;
use super::rows;
use crate::{Map, Set};

/// The module that holds the built-ins.
pub(super) const MODULE: &str = "riak_kv_mapreduce";

type Outputs = Result<Vec<Value>, FunctionError>;

/// A built-in map function: an input, and the phase's argument.
pub(super) type MapFunction = fn(&MapInput<'_>, Option<&Value>) -> Outputs;
/// A built-in reduce function. Each gives the same items however its inputs are batched.
pub(super) type ReduceFunction = fn(Vec<Value>) -> Outputs;

pub(super) fn map_function(module: &str, name: &str) -> Option<MapFunction> {
    Some(match name {
        _ if (module, name) == rows::MAP_ROWS => rows::map_rows,
        _ if module != MODULE => return None,
        "map_identity" => map_identity,
        "map_object_value" => map_object_value,
        "map_object_value_list" => map_object_value_list,
        _ => return None,
    })
}

pub(super) fn reduce_function(module: &str, name: &str) -> Option<ReduceFunction> {
    Some(match name {
        _ if module != MODULE => return None,
        "reduce_identity" => reduce_identity,
        "reduce_set_union" => reduce_set_union,
        "reduce_sort" => reduce_sort,
        "reduce_sum" => reduce_sum,
        "reduce_plist_sum" => reduce_plist_sum,
        "reduce_string_to_integer" => reduce_string_to_integer,
        "reduce_count_inputs" => reduce_count_inputs,
        _ => return None,
    })
}

fn crash(message: impl Into<String>) -> FunctionError {
    FunctionError::new(FunctionErrorKind::Exception, message)
}

/// Erlang's `{error, notfound}`.
fn not_found() -> Value {
    json!({"error": "notfound"})
}

fn map_identity(input: &MapInput<'_>, _: Option<&Value>) -> Outputs {
    let object = input.object.map(JsonObject::new).transpose()?;
    Ok(vec![object.map_or_else(not_found, |object| json!(object))])
}

fn map_object_value(input: &MapInput<'_>, arg: Option<&Value>) -> Outputs {
    match only_value(input)? {
        Some(value) => Ok(vec![String::from_utf8_lossy(value).into()]),
        None => stand_in(input, arg),
    }
}

/// Erlang's clients store lists as terms. Here a list is stored as JSON.
fn map_object_value_list(input: &MapInput<'_>, arg: Option<&Value>) -> Outputs {
    match only_value(input)? {
        Some(value) => serde_json::from_slice(value)
            .map_err(|_| crash("non_list_result: the value is not a JSON array")),
        None => stand_in(input, arg),
    }
}

fn only_value<'a>(input: &MapInput<'a>) -> Result<Option<&'a [u8]>, FunctionError> {
    match input.object.map(|object| object.values.as_slice()) {
        None => Ok(None),
        Some([only]) => Ok(Some(&only.data)),
        Some(_) => Err(crash("badmatch: the object has siblings")),
    }
}

/// What a value map emits for a missing object.
fn stand_in(input: &MapInput<'_>, arg: Option<&Value>) -> Outputs {
    let arg = arg.unwrap_or(&Value::Null);
    match (arg.as_str(), &arg["sub"]) {
        (Some("filter_notfound"), _) => Ok(Vec::new()),
        (Some("include_notfound"), _) => Ok(vec![not_found()]),
        (Some("include_keydata"), _) => {
            Ok(vec![input.keydata.cloned().unwrap_or("undefined".into())])
        }
        (_, Value::Array(substitutes)) => Ok(substitutes.clone()),
        _ => Err(crash(
            "function_clause: the object is missing, and arg is not \"filter_notfound\", \
             \"include_notfound\", \"include_keydata\" or {\"sub\": [...]}",
        )),
    }
}

fn reduce_identity(values: Vec<Value>) -> Outputs {
    let pair = |value: &Value| match value.as_array().map(Vec::as_slice) {
        Some([bucket, key] | [bucket, key, _]) => Ok(json!([bucket, key])),
        Some([bucket, key, _, bucket_type]) => Ok(json!([bucket, key, null, bucket_type])),
        _ => Err(crash(format!("unhandled_entry: {}", excerpt(value)))),
    };
    values.iter().rev().map(pair).collect()
}

fn reduce_set_union(values: Vec<Value>) -> Outputs {
    Ok(values.into_iter().collect::<Set<_>>().into_iter().collect())
}

fn reduce_sort(mut values: Vec<Value>) -> Outputs {
    values.sort_by(compare);
    Ok(values)
}

/// Leaves out the markers that a script's map phase emits for missing objects.
fn without_markers(values: Vec<Value>) -> impl Iterator<Item = Value> {
    let values = values.into_iter();
    values.filter(|value| value["not_found"].get("key").is_none())
}

/// Adds exactly while the sum is an integer of 64 bits.
fn add(sum: &Number, value: &Value) -> Result<Number, FunctionError> {
    let total = value.as_number().and_then(|number| {
        let whole = sum.as_i128().zip(number.as_i128());
        let exact = whole.and_then(|(a, b)| Number::from_i128(a + b));
        exact.or_else(|| Number::from_f64(sum.as_f64()? + number.as_f64()?))
    });
    total.ok_or_else(|| crash(format!("badarith: cannot add {}", excerpt(value))))
}

fn sum(mut values: impl Iterator<Item = Value>) -> Outputs {
    let total = values.try_fold(Number::from(0), |sum, value| add(&sum, &value))?;
    Ok(vec![total.into()])
}

fn reduce_sum(values: Vec<Value>) -> Outputs {
    sum(without_markers(values))
}

fn reduce_count_inputs(values: Vec<Value>) -> Outputs {
    let subtotal = |value: Value| match value.is_i64() || value.is_u64() {
        true => value,
        false => 1.into(),
    };
    sum(values.into_iter().map(subtotal))
}

/// JSON has no tuples, so a pair is `[key, number]`, or a field of an object.
fn reduce_plist_sum(mut values: Vec<Value>) -> Outputs {
    let mut sums = Map::<Value, Number>::default();
    values.reverse();
    while let Some(value) = values.pop() {
        match value {
            Value::Array(pair) if matches!(pair[..], [_, Value::Number(_)]) => {
                let sum = sums.entry(pair[0].clone()).or_insert(0.into());
                *sum = add(sum, &pair[1])?;
            }
            Value::Array(list) => values.extend(list.into_iter().rev()),
            Value::Object(fields) => values.extend(fields.iter().rev().map(|field| json!(field))),
            other => {
                return Err(crash(format!(
                    "function_clause: {} is no pair",
                    excerpt(other)
                )));
            }
        }
    }
    Ok(sums.iter().map(|pair| json!(pair)).collect())
}

fn reduce_string_to_integer(values: Vec<Value>) -> Outputs {
    let integer = |value: Value| {
        let whole = match &value {
            Value::String(text) => text.parse().ok(),
            other => other.as_number().and_then(Number::as_i128),
        };
        let number = whole.and_then(Number::from_i128).map(Value::from);
        number.ok_or_else(|| crash(format!("badarg: {} is not an integer", excerpt(value))))
    };
    without_markers(values).map(integer).collect()
}
