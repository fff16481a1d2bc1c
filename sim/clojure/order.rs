//! One total order over all values, which gives equality, sorting and the order of large maps.
//!
//! It runs no code, so values must first go through [`Machine::realize`], which also pays for
//! the comparison and bounds its depth.

use std::cmp::Ordering;

use super::collections::Table;
use super::machine::{Eval, Machine};
use super::value::Value;

impl Machine {
    /// Computes every lazy part of `value`.
    pub fn realize(&mut self, value: &Value) -> Eval<()> {
        self.realize_at(value, 0)
    }

    fn realize_at(&mut self, value: &Value, depth: usize) -> Eval<()> {
        match value {
            Value::Vector(_) | Value::Seq(_) | Value::Map(_) | Value::Set(_) => {
                let depth = Self::deeper(depth)?;
                self.for_each(value, |m, item| m.realize_at(&item, depth))
            }
            Value::Str(text) | Value::Keyword(text) | Value::Symbol(text) => self.scan(text.len()),
            _ => Ok(()),
        }
    }

    /// Clojure's `=`.
    pub fn equal(&mut self, a: &Value, b: &Value) -> Eval<bool> {
        if a.is_sequential() && b.is_sequential() {
            // In step, because one of them may be endless.
            let (mut left, mut right) = (self.cursor(a)?, self.cursor(b)?);
            loop {
                match (left.next(self)?, right.next(self)?) {
                    (Some(a), Some(b)) if self.nested(|m| m.equal(&a, &b))? => {}
                    (a, b) => return Ok(a.is_none() && b.is_none()),
                }
            }
        }
        if let (Value::Float(a), Value::Float(b)) = (a, b) {
            return Ok(a == b);
        }
        if a.kind() != b.kind() {
            return Ok(false);
        }
        self.realize(a)?;
        self.realize(b)?;
        Ok(a == b)
    }

    /// Clojure's `compare`, which refuses values of different types.
    pub fn compare(&mut self, a: &Value, b: &Value) -> Eval<Ordering> {
        match (a, b) {
            (Value::Nil, _) | (_, Value::Nil) => Ok(a.cmp(b)),
            _ if a.number().is_some() => Ok(numeric(a, b)?.unwrap_or(Ordering::Equal)),
            _ if group(a) == group(b) && !matches!(a, Value::Map(_) | Value::Set(_)) => {
                self.realize(a)?;
                self.realize(b)?;
                Ok(a.cmp(b))
            }
            _ => Err(b.mismatch(&format!("something comparable with a {}", a.kind()))),
        }
    }

    /// Orders by a user's comparator, which gives a number or says whether `a` comes first.
    pub fn compare_with(&mut self, comparator: &Value, a: &Value, b: &Value) -> Eval<Ordering> {
        Ok(match self.call(comparator, &mut [a.clone(), b.clone()])? {
            Value::Bool(true) => Ordering::Less,
            Value::Bool(false) => self
                .call(comparator, &mut [b.clone(), a.clone()])?
                .is_truthy()
                .cmp(&false),
            number => (number.as_float()? as i64).cmp(&0),
        })
    }
}

/// Compares numbers by value alone; `None` if one is NaN.
pub fn numeric(a: &Value, b: &Value) -> Eval<Option<Ordering>> {
    if let (Value::Int(a), Value::Int(b)) = (a, b) {
        return Ok(Some(a.cmp(b)));
    }
    match exactly(a, b) {
        Some(order) => Ok(Some(order)),
        None => Ok(a.as_float()?.partial_cmp(&b.as_float()?)),
    }
}

fn exactly(a: &Value, b: &Value) -> Option<Ordering> {
    let ((a_top, a_bottom), (b_top, b_bottom)) = (a.fraction()?, b.fraction()?);
    Some((a_top * b_bottom).cmp(&(b_top * a_bottom)))
}

/// Values of one group compare with each other. Nil comes first.
fn group(value: &Value) -> &'static str {
    match value {
        Value::Nil => "",
        Value::Int(_) | Value::Ratio(..) | Value::Float(_) => "number",
        Value::Seq(_) => "vector",
        _ => value.kind(),
    }
}

/// What tells apart values that have no content to compare. Never an address, which would
/// differ from run to run.
fn identity(value: &Value) -> (u64, &str) {
    match value {
        Value::Closure(closure) => (closure.serial(), ""),
        Value::Native(native) => (0, native.name),
        Value::Regex(regex) => (0, regex.source()),
        Value::Atom(atom) => (atom.serial(), ""),
        Value::Reduced(inner) => (inner.serial(), ""),
        Value::Exception(exception) => (exception.serial(), ""),
        _ => (0, ""),
    }
}

fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Vector(vector) => vector.iter().cloned().collect(),
        Value::Seq(seq) => seq.computed_items(),
        _ => Vec::new(),
    }
}

fn sorted(table: &Table) -> Vec<(&Value, &Value)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort();
    entries
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        use Value::{Bool, Char, Int, Keyword, Map, Set, Str, Symbol, Vector};
        match (self, other) {
            (Str(a), Str(b)) | (Keyword(a), Keyword(b)) | (Symbol(a), Symbol(b)) => a.cmp(b),
            (Int(a), Int(b)) => a.cmp(b),
            (Bool(a), Bool(b)) => a.cmp(b),
            (Char(a), Char(b)) => a.cmp(b),
            (Vector(a), Vector(b)) => a.len().cmp(&b.len()).then_with(|| a.iter().cmp(b.iter())),
            (Map(a), Map(b)) | (Set(a), Set(b)) => sorted(a).cmp(&sorted(b)),
            (a, b) if a.is_sequential() && b.is_sequential() => {
                let (a, b) = (items(a), items(b));
                a.len().cmp(&b.len()).then_with(|| a.cmp(&b))
            }
            (a, b) => match (a.number(), b.number()) {
                // Adding zero turns -0.0 into 0.0.
                (Some(x), Some(y)) => (x + 0.0)
                    .total_cmp(&(y + 0.0))
                    .then_with(|| exactly(a, b).unwrap_or_else(|| a.kind().cmp(b.kind()))),
                _ => group(a)
                    .cmp(group(b))
                    .then_with(|| identity(a).cmp(&identity(b))),
            },
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) | (Self::Keyword(a), Self::Keyword(b)) => a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}
