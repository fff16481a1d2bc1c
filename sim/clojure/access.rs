//! Looking into a collection of any kind, and adding to it.

use super::collections::Table;
use super::machine::{Eval, Machine, Signal, throw};
use super::seq::Seq;
use super::value::Value;

impl Machine {
    pub fn get(&mut self, collection: &Value, key: &Value) -> Eval<Option<Value>> {
        Ok(match collection {
            Value::Map(table) | Value::Set(table) => table.get(self, key)?.cloned(),
            Value::Vector(vector) => key.index().and_then(|index| vector.get(index)).cloned(),
            Value::Str(text) => {
                let Some(index) = key.index() else {
                    return Ok(None);
                };
                self.scan(index.min(text.len()))?;
                text.chars().nth(index).map(Value::Char)
            }
            _ => None,
        })
    }

    pub fn get_or(&mut self, collection: &Value, key: &Value, default: Option<&Value>) -> Eval {
        Ok(self
            .get(collection, key)?
            .or_else(|| default.cloned())
            .unwrap_or_default())
    }

    pub fn nth(&mut self, collection: &Value, index: &Value, default: Option<&Value>) -> Eval {
        let position = index.as_float()? as i64;
        let found = match collection {
            Value::Nil => Some(default.cloned().unwrap_or_default()),
            Value::Vector(_) | Value::Str(_) => self.get(collection, &Value::Int(position))?,
            Value::Seq(_) => {
                let mut cursor = self.cursor(collection)?;
                let mut found = None;
                for _ in 0..=position {
                    found = cursor.next(self)?;
                    if found.is_none() {
                        break;
                    }
                }
                found
            }
            other => return Err(other.mismatch("a sequence")),
        };
        found
            .or_else(|| default.cloned())
            .ok_or_else(|| out_of_bounds(position))
    }

    pub fn count(&mut self, collection: &Value) -> Eval<usize> {
        match collection {
            Value::Vector(vector) => Ok(vector.len()),
            Value::Map(table) | Value::Set(table) => Ok(table.len()),
            Value::Str(_) => Ok(self.read(collection)?.chars().count()),
            _ => {
                let mut count = 0;
                self.for_each(collection, |_, _| {
                    count += 1;
                    Ok(())
                })?;
                Ok(count)
            }
        }
    }

    /// `entries` alternates keys and values.
    pub fn assoc(&mut self, mut collection: Value, entries: &[Value]) -> Eval {
        let (entries, []) = entries.as_chunks() else {
            return Err(throw("IllegalArgumentException", "a key has no value"));
        };
        if matches!(collection, Value::Nil) {
            collection = Value::Map(Table::new());
        }
        for [key, value] in entries {
            match &mut collection {
                Value::Map(table) => table.insert(self, key, value.clone())?,
                Value::Vector(vector) => match key.index() {
                    Some(index) if index < vector.len() => {
                        vector.set(self, index, value.clone())?
                    }
                    Some(index) if index == vector.len() => vector.push(self, value.clone())?,
                    _ => return Err(out_of_bounds(key.as_int()?)),
                },
                other => return Err(other.mismatch("a map or a vector")),
            }
        }
        Ok(collection)
    }

    pub fn conj(&mut self, mut collection: Value, item: Value) -> Eval {
        match (&mut collection, &item) {
            (Value::Nil, _) => return Ok(Value::list([item])),
            (Value::Seq(seq), _) => *seq = Seq::cons(item, seq.clone()),
            (Value::Vector(vector), _) => vector.push(self, item)?,
            (Value::Set(table), _) => table.insert(self, &item, item.clone())?,
            (Value::Map(_), Value::Nil) => {}
            (Value::Map(table), Value::Map(other)) => {
                other
                    .iter()
                    .try_for_each(|(key, value)| table.insert(self, key, value.clone()))?;
            }
            (Value::Map(table), Value::Vector(pair))
                if let (Some(key), Some(value), 2) = (pair.get(0), pair.get(1), pair.len()) =>
            {
                table.insert(self, key, value.clone())?;
            }
            (Value::Map(_), other) => return Err(other.mismatch("a [key value] pair")),
            (other, _) => return Err(other.mismatch("a collection")),
        }
        Ok(collection)
    }
}

pub fn out_of_bounds(index: i64) -> Signal {
    throw(
        "IndexOutOfBoundsException",
        format!("index {index} is out of bounds"),
    )
}
