//! Clojure's values.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::builtins::{Native, Pattern};
use super::code::Closure;
use super::collections::{Table, Vector};
use super::heap::{Shared, Text};
use super::machine::{Eval, Signal, throw};
use super::seq::Seq;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    /// In lowest terms, with a denominator above 1.
    Ratio(i64, i64),
    Float(f64),
    Char(char),
    Str(Text),
    Keyword(Text),
    Symbol(Text),
    Vector(Vector),
    /// A list or a lazy sequence.
    Seq(Seq),
    Map(Table),
    /// A table of each member to itself.
    Set(Table),
    Closure(Shared<Closure>),
    Native(&'static Native),
    Regex(Rc<Pattern>),
    Atom(Shared<RefCell<Value>>),
    Reduced(Shared<Value>),
    Exception(Shared<Exception>),
}

pub struct Exception {
    /// The name of the Java class; empty for the interpreter's own complaints about a script.
    pub class: String,
    pub message: String,
    pub data: Value,
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.class, self.message)
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Str(Text::new(text))
    }

    pub fn keyword(name: &str) -> Self {
        Self::Keyword(Text::new(name))
    }

    pub fn vector(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Vector(Vector::new(items))
    }

    pub fn pair(first: Value, second: Value) -> Self {
        Self::vector([first, second])
    }

    pub fn list(items: impl IntoIterator<Item = Value, IntoIter: DoubleEndedIterator>) -> Self {
        Self::Seq(
            items
                .into_iter()
                .rfold(Seq::empty(), |rest, item| Seq::cons(item, rest)),
        )
    }

    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Nil | Self::Bool(false))
    }

    pub fn is_sequential(&self) -> bool {
        matches!(self, Self::Vector(_) | Self::Seq(_))
    }

    /// The name of the value's type, for messages and for the library's predicates.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Ratio(..) => "ratio",
            Self::Float(_) => "double",
            Self::Char(_) => "character",
            Self::Str(_) => "string",
            Self::Keyword(_) => "keyword",
            Self::Symbol(_) => "symbol",
            Self::Vector(_) => "vector",
            Self::Seq(_) => "sequence",
            Self::Map(_) => "map",
            Self::Set(_) => "set",
            Self::Closure(_) | Self::Native(_) => "function",
            Self::Regex(_) => "regex",
            Self::Atom(_) => "atom",
            Self::Reduced(_) => "reduced",
            Self::Exception(_) => "exception",
        }
    }

    /// The exception for finding this value where `wanted` belongs.
    pub fn mismatch(&self, wanted: &str) -> Signal {
        let class = match self {
            Self::Nil => "NullPointerException",
            _ => "ClassCastException",
        };
        throw(class, format!("expected {wanted}, got {}", self.kind()))
    }

    pub fn as_str(&self) -> Eval<&str> {
        match self {
            Self::Str(text) => Ok(text),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub fn as_int(&self) -> Eval<i64> {
        match *self {
            Self::Int(int) => Ok(int),
            _ => Err(self.mismatch("an integer")),
        }
    }

    pub fn as_float(&self) -> Eval<f64> {
        self.number().ok_or_else(|| self.mismatch("a number"))
    }

    /// As a double, if this is a number.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(int) => Some(int as f64),
            Self::Ratio(top, bottom) => Some(ratio_as_double(top, bottom)),
            Self::Float(float) => Some(float),
            _ => None,
        }
    }

    /// The numerator and denominator, if this is an exact number.
    pub fn fraction(&self) -> Option<(i128, i128)> {
        match *self {
            Self::Int(int) => Some((int.into(), 1)),
            Self::Ratio(top, bottom) => Some((top.into(), bottom.into())),
            _ => None,
        }
    }

    /// The exact number `top / bottom`.
    pub fn exact(top: i128, bottom: i128) -> Eval {
        if bottom == 0 {
            return Err(throw("ArithmeticException", "Divide by zero"));
        }
        let (mut divisor, mut rest) = (top.abs(), bottom.abs());
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let divisor = divisor * bottom.signum();
        match (
            i64::try_from(top / divisor),
            i64::try_from(bottom / divisor),
        ) {
            (Ok(top), Ok(1)) => Ok(Self::Int(top)),
            (Ok(top), Ok(bottom)) => Ok(Self::Ratio(top, bottom)),
            _ => Err(throw("ArithmeticException", "long overflow")),
        }
    }

    /// This as a position in a vector or string, if it can be one.
    pub fn index(&self) -> Option<usize> {
        match *self {
            Self::Int(int) => usize::try_from(int).ok(),
            _ => None,
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

/// Clojure first rounds a ratio to 16 decimal digits, half to even, so 2/3 ends in 7.
fn ratio_as_double(top: i64, bottom: i64) -> f64 {
    const LEAST: u128 = 10_u128.pow(15);
    let (mut over, mut under) = (
        u128::from(top.unsigned_abs()),
        u128::from(bottom.unsigned_abs()),
    );
    let mut exponent = 0;
    while over != 0 && over < under * LEAST {
        (over, exponent) = (over * 10, exponent - 1);
    }
    while over >= under * LEAST * 10 {
        (under, exponent) = (under * 10, exponent + 1);
    }
    let (digits, twice_left) = (over / under, over % under * 2);
    let digits = digits + u128::from(twice_left > under || twice_left == under && digits % 2 == 1);
    let size: f64 = format!("{digits}e{exponent}")
        .parse()
        .expect("digits and an exponent");
    size.copysign(top as f64)
}
