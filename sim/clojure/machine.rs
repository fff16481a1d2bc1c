//! The interpreter's state, and the accounting that bounds a call.

use std::rc::Rc;

use ringsim_sandbox::{Exceeded, Surroundings};
use ringsim_store::Map;
use smallvec::SmallVec;

use super::builtins::Pattern;
use super::heap::{self, Shared};
use super::value::{Exception, Value};

/// Nested evaluations. A recursive function takes about three for each call.
const MAX_DEPTH: usize = 20_000;
/// The nesting of data that is read, printed, used as a key or returned.
const MAX_NESTING: usize = 100;
/// The depth is counted, so it does not depend on the build; the real stack grows to suit.
const STACK_CHECK_EVERY: usize = 8;
const STACK_HEADROOM: usize = 512 << 10;
const STACK_SEGMENT: usize = 4 << 20;
const STEPS_PER_CHECK: usize = 256;
const BYTES_PER_STEP: usize = 32;
const BYTES_PER_TREE_ITEM: usize = 64;

pub type Eval<T = Value> = Result<T, Signal>;
pub type Arguments = SmallVec<[Value; 4]>;

/// Why an evaluation gave no value.
pub enum Signal {
    /// Jump to the enclosing loop, with [`Machine::recur_arguments`].
    Recur,
    Thrown(Shared<Exception>),
    /// Cannot be caught.
    Limit(Exceeded),
}

/// An exception of the Java class that Clojure would throw.
pub fn throw(class: &str, message: impl Into<String>) -> Signal {
    let exception = Exception {
        class: class.to_owned(),
        message: message.into(),
        data: Value::Nil,
    };
    Signal::Thrown(Shared::new(exception))
}

/// The interpreter's own complaint about a script or its result.
pub fn refuse(message: impl Into<String>) -> Signal {
    throw("", message)
}

pub struct Machine {
    pub surroundings: Rc<Surroundings>,
    /// The locals of every function that is running.
    pub stack: Vec<Value>,
    pub recur_arguments: Arguments,
    /// What `def` and the library have defined; `None` until the definition has run.
    pub globals: Vec<Option<Value>>,
    /// Where in `globals` the library's compiled functions are.
    pub library: Map<&'static str, usize>,
    pub patterns: Map<String, Rc<Pattern>>,
    depth: usize,
    unreported_steps: usize,
    bytes_before_call: usize,
    /// Trees share their nodes, so what a call adds to them counts until the call ends.
    tree_bytes: usize,
}

impl Machine {
    pub fn new(surroundings: Rc<Surroundings>) -> Self {
        Self {
            surroundings,
            stack: Vec::new(),
            recur_arguments: Arguments::new(),
            globals: Vec::new(),
            library: Map::default(),
            patterns: Map::default(),
            depth: 0,
            unreported_steps: 0,
            bytes_before_call: heap::live_bytes(),
            tree_bytes: 0,
        }
    }

    pub fn begin_call(&mut self) {
        self.unreported_steps = 0;
        self.bytes_before_call = heap::live_bytes();
        self.tree_bytes = 0;
    }

    /// Counts `steps` of work.
    #[inline]
    pub fn tick(&mut self, steps: usize) -> Eval<()> {
        self.unreported_steps += steps;
        if self.unreported_steps < STEPS_PER_CHECK {
            Ok(())
        } else {
            self.check()
        }
    }

    #[cold]
    fn check(&mut self) -> Eval<()> {
        let steps = std::mem::take(&mut self.unreported_steps);
        self.surroundings
            .spend(steps as u64)
            .map_err(Signal::Limit)?;
        self.reserve(0)
    }

    /// Counts the work of reading or writing `bytes` of text.
    pub fn scan(&mut self, bytes: usize) -> Eval<()> {
        self.tick(bytes / BYTES_PER_STEP)
    }

    /// The text of a string argument, with the work of reading it counted.
    pub fn read<'a>(&mut self, value: &'a Value) -> Eval<&'a str> {
        let text = value.as_str()?;
        self.scan(text.len())?;
        Ok(text)
    }

    /// Fails unless `bytes` more would fit.
    pub fn reserve(&self, bytes: usize) -> Eval<()> {
        let held = heap::live_bytes().saturating_sub(self.bytes_before_call);
        let held = held + self.tree_bytes + size_of_val(&self.stack[..]);
        if held.saturating_add(bytes) > self.surroundings.memory_limit() {
            return Err(Signal::Limit(Exceeded::Memory));
        }
        Ok(())
    }

    pub fn grow_tree(&mut self, items: usize) -> Eval<()> {
        self.tree_bytes += items * BYTES_PER_TREE_ITEM;
        self.tick(items)
    }

    /// Adds to a string that is being built.
    pub fn append(&mut self, out: &mut String, text: &str) -> Eval<()> {
        self.reserve(out.len() + text.len())?;
        out.push_str(text);
        self.scan(text.len())
    }

    /// Runs `work` one level deeper. Every unbounded recursion goes through here.
    #[inline]
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Eval<T>) -> Eval<T> {
        if self.depth == MAX_DEPTH {
            return Err(Signal::Limit(Exceeded::Stack));
        }
        self.tick(1)?;
        self.depth += 1;
        let result = if self.depth % STACK_CHECK_EVERY == 1 {
            with_stack(|| work(self))
        } else {
            work(self)
        };
        self.depth -= 1;
        result
    }

    /// The nesting of data one level below `depth`.
    pub fn deeper(depth: usize) -> Eval<usize> {
        if depth == MAX_NESTING {
            return Err(refuse(format!(
                "data is nested more than {MAX_NESTING} deep"
            )));
        }
        Ok(depth + 1)
    }
}

/// Runs `work` with stack to spare, on a new segment if need be.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_HEADROOM, STACK_SEGMENT, work)
}
