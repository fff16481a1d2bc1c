//! Operations on data types whose JSON repeats a key. Riak's parser keeps every one.

use std::fmt;

use ringsim_store::object::datatype::Kind;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value, json, value::RawValue};

/// An object's members, in order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Reads an operation on a `kind` as JSON that means the same and repeats no key.
pub fn read(text: &str, kind: Kind) -> serde_json::Result<Value> {
    // This also limits how deep the rest has to go.
    let plain: Value = serde_json::from_str(text)?;
    let mut json = operation(text, kind.name())?;
    if let (Some(context), Some(fields)) = (plain.get("context"), json.as_object_mut()) {
        fields.insert("context".into(), context.clone());
    }
    Ok(json)
}

/// A map takes the first of each verb, and a set takes every one. `kind` is as a field's name ends.
fn operation(text: &str, kind: &str) -> serde_json::Result<Value> {
    let Ok(Members(members)) = serde_json::from_str(text) else {
        return serde_json::from_str(text);
    };
    let mut verbs = Vec::new();
    for (verb, argument) in members {
        let argument = match (kind, verb.as_str()) {
            ("map", "update") => fields(argument.get())?,
            (_, "update") => operation(argument.get(), kind)?,
            _ => serde_json::from_str(argument.get())?,
        };
        verbs.push((verb, argument));
    }
    if kind == "map" {
        let mut first = Map::new();
        (verbs.into_iter()).for_each(|(verb, it)| _ = first.entry(verb).or_insert(it));
        return Ok(first.into());
    }
    verbs.retain(|(verb, _)| verb != "context");
    Ok(match joined(verbs) {
        list @ Value::Array(_) => json!({ "update": list }),
        object => object,
    })
}

/// The updates of a map's fields, all of which apply.
fn fields(text: &str) -> serde_json::Result<Value> {
    let Ok(Members(members)) = serde_json::from_str(text) else {
        return serde_json::from_str(text);
    };
    let update = |(name, op): (String, &RawValue)| {
        let op = operation(op.get(), name.rsplit('_').next().unwrap_or_default())?;
        Ok((name, op))
    };
    members
        .into_iter()
        .map(update)
        .collect::<Result<_, _>>()
        .map(joined)
}

/// One object or, if a key repeats, a list with an object for each member.
fn joined(members: Vec<(String, Value)>) -> Value {
    let object = Map::from_iter(members.iter().cloned());
    match object.len() == members.len() {
        true => object.into(),
        false => (members.into_iter().map(|it| Value::from_iter([it]))).collect(),
    }
}
