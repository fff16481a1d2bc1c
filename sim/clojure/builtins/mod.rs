//! The library's functions that are written in Rust. Names that end in `*` serve the part that
//! is written in Clojure.

mod collections;
mod format;
mod general;
mod numbers;
mod regex;
mod sequences;
mod strings;

use std::ops::RangeInclusive;

pub use regex::Pattern;

use super::machine::{Eval, Machine};
use super::value::Value;

/// No upper bound on the number of arguments.
const MANY: usize = usize::MAX;

type Read = fn(&mut Machine, &[Value]) -> Eval;
type Change = fn(&mut Machine, Value, &[Value]) -> Eval;

enum Body {
    Read(Read),
    /// Owns its first argument, so it can change a collection that nothing else points to.
    Change(Change),
}

pub struct Native {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    body: Body,
}

impl Native {
    /// The number of `arguments` must be within `arity`.
    pub fn run(&self, m: &mut Machine, arguments: &mut [Value]) -> Eval {
        match (&self.body, arguments) {
            (Body::Read(read), arguments) => read(m, arguments),
            (Body::Change(change), [first, rest @ ..]) => change(m, std::mem::take(first), rest),
            (Body::Change(_), []) => Ok(Value::vector([])),
        }
    }
}

const fn native(name: &'static str, arity: RangeInclusive<usize>, read: Read) -> Native {
    Native {
        name,
        arity,
        body: Body::Read(read),
    }
}

/// Without arguments, such a function gives `[]`, as `conj` does.
const fn changing(name: &'static str, arity: RangeInclusive<usize>, change: Change) -> Native {
    Native {
        name,
        arity,
        body: Body::Change(change),
    }
}

pub fn all() -> impl Iterator<Item = &'static Native> {
    let tables = [
        collections::NATIVES,
        general::NATIVES,
        numbers::NATIVES,
        regex::NATIVES,
        sequences::NATIVES,
        strings::NATIVES,
    ];
    tables.into_iter().flatten()
}
