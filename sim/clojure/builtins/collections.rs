//! The functions on collections.

use super::{MANY, Native, changing, native};
use crate::collections::Table;
use crate::machine::{Eval, Machine, throw};
use crate::reader::Bracket;
use crate::value::Value;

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
