//! Operations and values in Riak's JSON form.

use bytes::Bytes;
use serde_json::{Value as Json, json};

use super::{Context, Field, FieldKind, Kind, MapOp, Op, SetOp, Value};

/// Why JSON or a context was refused. The first two display as Riak's HTTP replies do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// This JSON is no operation on the kind of this name.
    #[error("Invalid operation on datatype '{0}': {1}")]
    Operation(&'static str, String),
    /// This name does not end in a kind, such as `_counter`.
    #[error("Invalid map field name '{0}'")]
    FieldName(String),
    /// The context is not one that a fetch returned.
    #[error("Invalid context: send it exactly as a fetch returned it")]
    Context,
}

impl Op {
    /// Reads an update of a `kind`, and the `context` that it may carry.
    pub fn from_json(kind: Kind, json: &Json) -> Result<(Op, Option<Context>), ParseError> {
        let mut json = json.clone();
        let context = json
            .as_object_mut()
            .and_then(|fields| fields.shift_remove("context"));
        let context =
            context.map(|text| Context::from_base64(text.as_str().ok_or(ParseError::Context)?));
        let op = match (parse(kind.into(), &json), kind) {
            (op, Kind::Gset) => (op.ok().filter(|op| op.fits(kind)))
                .ok_or_else(|| ParseError::Operation(kind.name(), json.to_string())),
            (op, _) => op,
        };
        Ok((op?, context.transpose()?))
    }

    /// The operation as Riak's clients send it. Bytes that are not UTF-8 are replaced.
    pub fn to_json(&self) -> Json {
        match self {
            Op::Counter(amount) => match amount.checked_neg() {
                Some(less @ 1..) => json!({ "decrement": integer_to_json(less) }),
                _ => json!({ "increment": integer_to_json(*amount) }),
            },
            Op::Register(value) => text(value),
            Op::Flag(true) => json!("enable"),
            Op::Flag(false) => json!("disable"),
            Op::Set(ops) => set_to_json(ops),
            Op::Map(ops) => {
                let (mut json, mut updates) = (json!({}), Vec::new());
                for op in ops {
                    match op {
                        MapOp::Remove(field) => push(&mut json["remove"], field.to_string().into()),
                        MapOp::Update(field, op) => updates.push((field.to_string(), op.to_json())),
                    }
                }
                // An object has each field once, so a repeated one needs the list form.
                let fields = serde_json::Map::from_iter(updates.iter().cloned());
                if fields.len() < updates.len() {
                    json["update"] =
                        (updates.into_iter().map(|it| Json::from_iter([it]))).collect();
                } else if !fields.is_empty() {
                    json["update"] = fields.into();
                }
                json
            }
        }
    }
}

impl Value {
    /// The value as Riak returns it. Bytes that are not UTF-8 are replaced.
    pub fn to_json(&self) -> Json {
        match self {
            Value::Counter(sum) => integer_to_json(*sum),
            Value::Register(value) => text(value),
            Value::Flag(enabled) => json!(enabled),
            Value::Set(members) => members.iter().map(text).collect(),
            Value::Map(fields) => fields
                .iter()
                .map(|(field, value)| (field.to_string(), value.to_json()))
                .collect(),
        }
    }
}

/// An integer past 64 bits is its digits as text, because neither TOML nor [`Json`] holds it.
fn integer_to_json(number: i128) -> Json {
    i64::try_from(number).map_or_else(|_| number.to_string().into(), Json::from)
}

/// The inverse of [`integer_to_json`].
fn integer(json: &Json) -> Option<i128> {
    match json.as_str() {
        Some(digits) if digits.parse::<i64>().is_err() => digits.parse().ok(),
        _ => json.as_number()?.as_i128(),
    }
}

fn text(bytes: &Bytes) -> Json {
    String::from_utf8_lossy(bytes).into()
}

fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn push(list: &mut Json, item: Json) {
    match list {
        Json::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn set_to_json(ops: &[SetOp]) -> Json {
    let parts = |op: &SetOp| match op {
        SetOp::Add(member) => ("add_all", text(member)),
        SetOp::Remove(member) => ("remove_all", text(member)),
    };
    let runs = ops.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
    let runs: Vec<(&str, Json)> = runs
        .map(|run| (parts(&run[0]).0, run.iter().map(|op| parts(op).1).collect()))
        .collect();
    // An object has each verb once, so a longer alternation needs the list form.
    if runs.len() <= 2 {
        return runs.into_iter().collect();
    }
    json!({ "update": runs.into_iter().map(|run| Json::from_iter([run])).collect::<Json>() })
}

fn parse(kind: FieldKind, json: &Json) -> Result<Op, ParseError> {
    let only = json
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.iter().next());
    let only = only.map(|(verb, argument)| (verb.as_str(), argument));
    let op = match (kind, json.as_str(), only) {
        (FieldKind::Map, ..) => return parse_map(json),
        (FieldKind::Set, ..) => {
            let mut ops = Vec::new();
            parse_set(json, &mut ops).map(|()| Op::Set(ops))
        }
        (FieldKind::Flag, Some("enable"), _) => Some(Op::Flag(true)),
        (FieldKind::Flag, Some("disable"), _) => Some(Op::Flag(false)),
        (FieldKind::Register, Some(value), _) => Some(Op::Register(bytes(value))),
        (FieldKind::Register, _, Some(("assign", Json::String(value)))) => {
            Some(Op::Register(bytes(value)))
        }
        (FieldKind::Counter, Some("increment"), _) => Some(Op::Counter(1)),
        (FieldKind::Counter, Some("decrement"), _) => Some(Op::Counter(-1)),
        (FieldKind::Counter, _, Some(("increment", amount))) => integer(amount).map(Op::Counter),
        (FieldKind::Counter, _, Some(("decrement", amount))) => {
            integer(amount).and_then(i128::checked_neg).map(Op::Counter)
        }
        (FieldKind::Counter, ..) => integer(json).map(Op::Counter),
        _ => None,
    };
    op.ok_or_else(|| ParseError::Operation(kind.name(), json.to_string()))
}

fn parse_set(json: &Json, ops: &mut Vec<SetOp>) -> Option<()> {
    for (verb, argument) in json.as_object()? {
        let change = if verb.starts_with("add") {
            SetOp::Add
        } else {
            SetOp::Remove
        };
        match (verb.as_str(), argument) {
            ("add" | "remove", Json::String(member)) => ops.push(change(bytes(member))),
            ("add_all" | "remove_all", Json::Array(members)) => {
                for member in members {
                    ops.push(change(bytes(member.as_str()?)));
                }
            }
            ("update", Json::Array(parts)) => {
                parts.iter().try_for_each(|part| parse_set(part, ops))?
            }
            ("update", part) => parse_set(part, ops)?,
            _ => return None,
        }
    }
    Some(())
}

/// Removes come before updates, in whatever order they are written.
fn parse_map(json: &Json) -> Result<Op, ParseError> {
    let invalid = |part: &Json| ParseError::Operation(Kind::Map.name(), part.to_string());
    let verbs = json.as_object().ok_or_else(|| invalid(json))?;
    if let Some(verb) = verbs
        .keys()
        .find(|verb| !matches!(verb.as_str(), "update" | "remove"))
    {
        return Err(invalid(&json!(verb)));
    }
    let mut ops = Vec::new();
    for name in listed(verbs.get("remove")) {
        ops.push(MapOp::Remove(parse_field(
            name.as_str().ok_or_else(|| invalid(json))?,
        )?));
    }
    for updates in listed(verbs.get("update")) {
        for (name, op) in updates.as_object().ok_or_else(|| invalid(json))? {
            let field = parse_field(name)?;
            let op = parse(field.kind, op)?;
            ops.push(MapOp::Update(field, op));
        }
    }
    Ok(Op::Map(ops))
}

/// A verb's arguments: a list, or one alone.
fn listed(argument: Option<&Json>) -> &[Json] {
    match argument {
        Some(Json::Array(items)) => items,
        other => other.map_or(&[], std::slice::from_ref),
    }
}

fn parse_field(full: &str) -> Result<Field, ParseError> {
    let field = full.rsplit_once('_').and_then(|(name, suffix)| {
        let kind = FieldKind::ALL
            .into_iter()
            .find(|kind| kind.name() == suffix)?;
        Some(Field {
            name: bytes(name),
            kind,
        })
    });
    field.ok_or_else(|| ParseError::FieldName(full.to_owned()))
}
