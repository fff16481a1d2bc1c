//! Between the store's JSON and Clojure's values.

use serde_json::{Map, Value as Json};

use super::collections::Table;
use super::machine::{Arguments, Eval, Machine, refuse};
use super::value::Value;

/// What a JSON object becomes.
#[derive(Clone, Copy)]
pub enum Objects {
    /// A map with string keys.
    Maps,
    /// A map with keyword keys.
    KeywordMaps,
    /// `("struct" ((key value) …))`, which is how Erlang's term for it reached Clojure.
    Structs,
}

pub fn from_json(m: &mut Machine, json: &Json, objects: Objects) -> Eval {
    let inner = |m: &mut Machine, json| m.nested(|m| from_json(m, json, objects));
    Ok(match (json, objects) {
        (Json::Null, _) => Value::Nil,
        (Json::Bool(truth), _) => Value::Bool(*truth),
        (Json::Number(number), _) => match number.as_i64() {
            Some(int) => Value::Int(int),
            None => Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        (Json::String(text), _) => Value::text(text),
        (Json::Array(items), _) => Value::vector(
            items
                .iter()
                .map(|item| inner(m, item))
                .collect::<Eval<Arguments>>()?,
        ),
        (Json::Object(fields), Objects::Structs) => {
            let pairs = fields
                .iter()
                .map(|(k, v)| Ok(Value::pair(Value::text(k), inner(m, v)?)));
            Value::pair(
                Value::text("struct"),
                Value::vector(pairs.collect::<Eval<Vec<_>>>()?),
            )
        }
        (Json::Object(fields), _) => {
            let mut table = Table::for_json();
            for (name, value) in fields {
                let key = match objects {
                    Objects::KeywordMaps => Value::keyword(name),
                    _ => Value::text(name),
                };
                let value = inner(m, value)?;
                table.insert(m, &key, value)?;
            }
            Value::Map(table)
        }
    })
}

pub fn to_json(m: &mut Machine, value: &Value) -> Eval<Json> {
    m.nested(|m| Encoder { m, bytes: 0 }.encode(value, 0))
}

/// A reduce's result as a list of outputs. Pairs become one object, as in the Clojure fork of
/// Riak; that fork failed on anything else.
pub fn reduce_outputs(m: &mut Machine, result: &Value) -> Eval<Vec<Json>> {
    Ok(match to_json(m, result)? {
        Json::Null => vec![Json::Object(Map::new())],
        Json::Array(items) if items.iter().all(is_pair) => vec![object(items)],
        Json::Array(items) => items,
        single => vec![single],
    })
}

fn is_pair(item: &Json) -> bool {
    matches!(item.as_array().map(Vec::as_slice), Some([key, _]) if key.is_string() || key.is_i64())
}

/// The object of these pairs; or, so that nothing is lost, their list if a key repeats.
fn object(mut pairs: Vec<Json>) -> Json {
    let mut fields = Map::with_capacity(pairs.len());
    for pair in &pairs {
        if fields
            .insert(key_text(pair[0].clone()), Json::Null)
            .is_some()
        {
            return Json::Array(pairs);
        }
    }
    for (field, pair) in fields.values_mut().zip(&mut pairs) {
        *field = pair[1].take();
    }
    Json::Object(fields)
}

fn key_text(key: Json) -> String {
    if let Json::String(text) = key {
        text
    } else {
        key.to_string()
    }
}

struct Encoder<'m> {
    m: &'m mut Machine,
    /// The size of the JSON so far. Shared parts are copied, so it can dwarf the value.
    bytes: usize,
}

impl Encoder<'_> {
    fn encode(&mut self, value: &Value, depth: usize) -> Eval<Json> {
        self.bytes += size_of::<Json>();
        self.m.reserve(self.bytes)?;
        Ok(match value {
            Value::Nil => Json::Null,
            Value::Bool(truth) => (*truth).into(),
            Value::Int(int) => (*int).into(),
            Value::Ratio(..) | Value::Float(_) => value.number().into(),
            Value::Char(c) => c.to_string().into(),
            Value::Str(text) | Value::Keyword(text) | Value::Symbol(text) => {
                self.bytes += text.len();
                (**text).into()
            }
            Value::Map(table) => {
                let depth = Machine::deeper(depth)?;
                let mut fields = Map::with_capacity(table.len());
                for (key, value) in table.iter() {
                    fields.insert(
                        key_text(self.encode(key, depth)?),
                        self.encode(value, depth)?,
                    );
                }
                Json::Object(fields)
            }
            Value::Vector(_) | Value::Seq(_) | Value::Set(_) => {
                self.list(value, Machine::deeper(depth)?)?
            }
            other => return Err(refuse(format!("a {} cannot become JSON", other.kind()))),
        })
    }

    fn list(&mut self, collection: &Value, depth: usize) -> Eval<Json> {
        let mut cursor = self.m.cursor(collection)?;
        let mut items = Vec::with_capacity(2);
        while let Some(item) = cursor.next(self.m)? {
            items.push(self.encode(&item, depth)?);
        }
        Ok(match &mut items[..] {
            [tag, Json::Array(pairs)] if tag == "struct" && pairs.iter().all(is_pair) => {
                object(std::mem::take(pairs))
            }
            _ => Json::Array(items),
        })
    }
}
