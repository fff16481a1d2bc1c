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

type Run = fn(&mut Machine, &[Value]) -> Eval;

pub struct Native {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    /// Called only with a number of arguments that is within `arity`.
    pub run: Run,
}

const fn native(name: &'static str, arity: RangeInclusive<usize>, run: Run) -> Native {
    Native { name, arity, run }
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

impl Machine {
    /// The text of a string argument, with the work of reading it counted.
    fn read<'a>(&mut self, value: &'a Value) -> Eval<&'a str> {
        let text = value.as_str()?;
        self.scan(text.len())?;
        Ok(text)
    }
}
