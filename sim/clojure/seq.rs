//! Lists and lazy sequences, and walking any collection.

use std::cell::RefCell;

use super::collections::Vector;
use super::heap::{Shared, Text};
use super::machine::{Eval, Machine, throw};
use super::value::Value;

/// Gives the next item each time it is called.
type Generator = Box<dyn FnMut(&mut Machine) -> Eval<Option<Value>>>;

/// A chain of cells, each computed at most once.
#[derive(Clone)]
pub struct Seq(Shared<RefCell<Cell>>);

enum Cell {
    Computed(Option<(Value, Seq)>),
    /// The body of a `lazy-seq`: a function that returns a collection.
    Thunk(Value),
    Generated(Generator),
    /// Being computed, or its computation threw.
    Unfinished,
}

impl Seq {
    fn of(cell: Cell) -> Self {
        Self(Shared::new(RefCell::new(cell)))
    }

    pub fn empty() -> Self {
        Self::of(Cell::Computed(None))
    }

    pub fn cons(first: Value, rest: Seq) -> Self {
        Self::of(Cell::Computed(Some((first, rest))))
    }

    pub fn thunk(body: Value) -> Self {
        Self::of(Cell::Thunk(body))
    }

    pub fn generate(next: impl FnMut(&mut Machine) -> Eval<Option<Value>> + 'static) -> Self {
        Self::of(Cell::Generated(Box::new(next)))
    }

    fn computed(&self) -> Option<Option<(Value, Seq)>> {
        match &*self.0.borrow() {
            Cell::Computed(parts) => Some(parts.clone()),
            _ => None,
        }
    }

    /// The items that are already known.
    pub fn computed_items(&self) -> Vec<Value> {
        let cells =
            std::iter::successors(self.computed().flatten(), |(_, rest)| rest.computed()?);
        cells.map(|(item, _)| item).collect()
    }

    /// The first item and the rest, unless the sequence is empty.
    pub fn split(&self, m: &mut Machine) -> Eval<Option<(Value, Seq)>> {
        match self.computed() {
            Some(parts) => Ok(parts),
            None => m.nested(|m| self.compute(m)),
        }
    }

    /// A thunk may return another lazy sequence any number of times, so this loops.
    fn compute(&self, m: &mut Machine) -> Eval<Option<(Value, Seq)>> {
        let mut waiting = Vec::new();
        let mut current = self.clone();
        let parts = loop {
            match current.0.replace(Cell::Unfinished) {
                Cell::Computed(parts) => break parts,
                Cell::Generated(mut next) => {
                    break next(m)?.map(|item| (item, Self::of(Cell::Generated(next))));
                }
                Cell::Thunk(body) => {
                    let collection = m.call(&body, &mut [])?;
                    waiting.push(std::mem::replace(&mut current, m.seq(&collection)?));
                }
                Cell::Unfinished => {
                    let message = "a lazy sequence depends on itself, or failed earlier";
                    return Err(throw("IllegalStateException", message));
                }
            }
        };
        for seq in waiting.iter().chain([&current]) {
            seq.0.replace(Cell::Computed(parts.clone()));
        }
        Ok(parts)
    }
}

/// A position in any collection.
pub enum Cursor {
    Done,
    Vector(Vector, usize),
    /// With a byte offset.
    Text(Text, usize),
    Seq(Seq),
}

impl Cursor {
    pub fn next(&mut self, m: &mut Machine) -> Eval<Option<Value>> {
        m.tick(1)?;
        Ok(match self {
            Self::Done => None,
            Self::Vector(vector, index) => {
                *index += 1;
                vector.get(*index - 1).cloned()
            }
            Self::Text(text, offset) => {
                let next = text[*offset..].chars().next();
                *offset += next.map_or(0, char::len_utf8);
                next.map(Value::Char)
            }
            Self::Seq(seq) => seq.split(m)?.map(|(first, rest)| {
                *seq = rest;
                first
            }),
        })
    }

    /// What is left, as a sequence.
    pub fn into_seq(mut self) -> Seq {
        match self {
            Self::Done => Seq::empty(),
            Self::Seq(seq) => seq,
            _ => Seq::generate(move |m| self.next(m)),
        }
    }
}

impl Machine {
    pub fn cursor(&mut self, collection: &Value) -> Eval<Cursor> {
        let listed = |items: Vector| Cursor::Vector(items, 0);
        Ok(match collection {
            Value::Nil => Cursor::Done,
            Value::Vector(vector) => listed(vector.clone()),
            Value::Seq(seq) => Cursor::Seq(seq.clone()),
            Value::Str(text) => Cursor::Text(text.clone(), 0),
            Value::Map(table) => {
                self.tick(table.len())?;
                listed(Vector::new(
                    table.iter().map(|(k, v)| Value::pair(k.clone(), v.clone())),
                ))
            }
            Value::Set(table) => {
                self.tick(table.len())?;
                listed(Vector::new(table.iter().map(|(member, _)| member.clone())))
            }
            other => {
                let message = format!("cannot make a sequence from this {}", other.kind());
                return Err(throw("IllegalArgumentException", message));
            }
        })
    }

    /// `collection` as a sequence, which may be empty. Computes nothing.
    pub fn seq(&mut self, collection: &Value) -> Eval<Seq> {
        Ok(self.cursor(collection)?.into_seq())
    }

    /// `seq` as Clojure's `seq` and `next` give it: nil if it is empty.
    pub fn non_empty(&mut self, seq: Seq) -> Eval {
        Ok(if seq.split(self)?.is_some() {
            Value::Seq(seq)
        } else {
            Value::Nil
        })
    }

    pub fn for_each(
        &mut self,
        collection: &Value,
        mut visit: impl FnMut(&mut Self, Value) -> Eval<()>,
    ) -> Eval<()> {
        let mut cursor = self.cursor(collection)?;
        while let Some(item) = cursor.next(self)? {
            visit(self, item)?;
        }
        Ok(())
    }

    pub fn items(&mut self, collection: &Value) -> Eval<Vec<Value>> {
        let mut items = Vec::new();
        self.for_each(collection, |m, item| {
            items.push(item);
            m.reserve(size_of_val(&items[..]))
        })?;
        Ok(items)
    }
}
