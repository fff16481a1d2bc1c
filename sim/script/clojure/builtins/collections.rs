//! Building collections and looking into them.

use super::{MANY, Native, changing, native};
use crate::script::clojure::collections::Table;
use crate::script::clojure::machine::{Eval, Machine, Signal, throw};
use crate::script::clojure::reader::Bracket;
use crate::script::clojure::seq::Seq;
use crate::script::clojure::value::Value;

pub const NATIVES: &[Native] = &[
    native("list", 0..=MANY, |m, a| Bracket::List.collect(m, a)),
    native("vector", 0..=MANY, |m, a| Bracket::Vector.collect(m, a)),
    native("hash-map", 0..=MANY, |m, a| Bracket::Map.collect(m, a)),
    native("hash-set", 0..=MANY, |m, a| Bracket::Set.collect(m, a)),
    native("sorted-map*", 0..=1, |_, a| {
        Ok(Value::Map(Table::sorted(a.first().cloned())))
    }),
    native("sorted-set*", 0..=1, |_, a| {
        Ok(Value::Set(Table::sorted(a.first().cloned())))
    }),
    native("vec", 1..=1, |m, a| Ok(Value::vector(m.items(&a[0])?))),
    native("count", 1..=1, |m, a| m.count(&a[0]).map(Value::from)),
    native("get", 2..=3, |m, a| m.get_or(&a[0], &a[1], a.get(2))),
    native("contains?", 2..=2, |m, a| {
        Ok(m.get(&a[0], &a[1])?.is_some().into())
    }),
    native("nth", 2..=3, |m, a| m.nth(&a[0], &a[1], a.get(2))),
    changing("assoc", 3..=MANY, Machine::assoc),
    changing("conj", 0..=MANY, conj),
    changing("into*", 2..=2, into),
    changing("dissoc", 1..=MANY, without),
    changing("disj", 1..=MANY, without),
    native("pop", 1..=1, pop),
    native("empty", 1..=1, |_, a| Ok(empty(&a[0]))),
];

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

    fn count(&mut self, collection: &Value) -> Eval<usize> {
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

fn conj(m: &mut Machine, collection: Value, items: &[Value]) -> Eval {
    items
        .iter()
        .try_fold(collection, |grown, item| m.conj(grown, item.clone()))
}

fn into(m: &mut Machine, mut collection: Value, arguments: &[Value]) -> Eval {
    m.for_each(&arguments[0], |m, item| {
        collection = m.conj(std::mem::take(&mut collection), item)?;
        Ok(())
    })?;
    Ok(collection)
}

fn without(m: &mut Machine, mut collection: Value, keys: &[Value]) -> Eval {
    match &mut collection {
        Value::Nil => {}
        Value::Map(table) | Value::Set(table) => {
            keys.iter().try_for_each(|key| table.remove(m, key))?
        }
        other => return Err(other.mismatch("a map or a set")),
    }
    Ok(collection)
}

fn pop(m: &mut Machine, arguments: &[Value]) -> Eval {
    let is_empty = || throw("IllegalStateException", "cannot pop an empty collection");
    match arguments[0].clone() {
        Value::Nil => Ok(Value::Nil),
        Value::Seq(seq) => Ok(Value::Seq(seq.split(m)?.ok_or_else(is_empty)?.1)),
        Value::Vector(vector) if vector.len() == 0 => Err(is_empty()),
        Value::Vector(mut vector) => vector.pop(m).map(|()| Value::Vector(vector)),
        other => Err(other.mismatch("a vector or a list")),
    }
}

fn empty(collection: &Value) -> Value {
    match collection {
        Value::Vector(_) => Value::vector([]),
        Value::Seq(_) => Value::list([]),
        Value::Map(table) => Value::Map(table.emptied()),
        Value::Set(table) => Value::Set(table.emptied()),
        _ => Value::Nil,
    }
}
