//! Compiled code: a tree in which every name has been resolved to a place.

use std::rc::Rc;

use super::heap::Shared;
use super::reader::Bracket;
use super::value::Value;

pub enum Expr {
    Constant(Value),
    Variable(Place),
    /// The last use of a local, which leaves nil in its slot.
    Move(usize),
    Global(usize, Rc<str>),
    Define(usize, Box<Expr>),
    If(Box<[Expr; 3]>),
    Do(Vec<Expr>),
    Let(Vec<(Binding, Expr)>, Box<Expr>),
    /// Slots before `first_slot` belong to the code around the loop.
    Loop {
        first_slot: usize,
        bindings: Vec<(Binding, Expr)>,
        body: Box<Expr>,
    },
    Recur(Vec<Expr>),
    /// Makes the first function of a group.
    Function(Rc<Group>),
    /// `letfn`: makes all of a group, in the slots from this one on, and runs the body.
    Functions(Rc<Group>, usize, Box<Expr>),
    Call(Box<Expr>, Vec<Expr>),
    Collection(Bracket, Vec<Expr>),
    Try(Box<Try>),
}

/// Where the running function finds a variable.
#[derive(Clone, Copy)]
pub enum Place {
    Local(usize),
    Captured(usize),
    /// A function of the same group, perhaps the running one.
    Sibling(usize),
}

/// The left side of a binding: a name, or a shape to take apart.
pub enum Binding {
    Slot(usize),
    Sequence {
        items: Vec<Binding>,
        rest: Option<Box<Binding>>,
        whole: Option<usize>,
    },
    Map {
        fields: Vec<Field>,
        whole: Option<usize>,
    },
}

pub struct Field {
    pub binding: Binding,
    pub key: Expr,
    pub default: Option<Expr>,
}

pub struct Try {
    pub body: Expr,
    /// A class's name, the slot for the exception, and the handler.
    pub catches: Vec<(String, usize, Expr)>,
    pub finally: Option<Expr>,
}

/// Functions that can call each other. They share their captured values and refer to each other
/// by index, so no reference cycle forms.
pub struct Group {
    pub functions: Vec<Function>,
    /// Places in the function that makes the group.
    pub captures: Vec<Place>,
}

pub struct Function {
    pub name: Rc<str>,
    /// The variadic one is last.
    pub arities: Vec<Arity>,
}

pub struct Arity {
    /// If `variadic`, the last takes the remaining arguments.
    pub parameters: Vec<Binding>,
    pub variadic: bool,
    pub slots: usize,
    pub body: Expr,
}

impl Arity {
    pub fn required(&self) -> usize {
        self.parameters.len() - usize::from(self.variadic)
    }
}

pub struct Closure {
    pub group: Rc<Group>,
    pub index: usize,
    pub captured: Rc<[Value]>,
}

impl Closure {
    pub fn value(group: &Rc<Group>, index: usize, captured: &Rc<[Value]>) -> Value {
        let closure = Self {
            group: Rc::clone(group),
            index,
            captured: Rc::clone(captured),
        };
        Value::Closure(Shared::holding(closure, captured.len()))
    }
}
