//! A small Clojure interpreter, bounded in steps, stack and memory.
//!
//! Source is read into forms (`reader`), rewritten (`macros`), compiled to a tree with resolved
//! variables (`compile`, `code`) and walked (`eval`). The library is partly Rust (`builtins`)
//! and partly Clojure (`library/`), which is compiled on first use.

mod access;
mod bindings;
mod builtins;
mod code;
mod collections;
mod compile;
mod eval;
mod heap;
mod json;
mod last_use;
mod library;
mod machine;
mod macros;
mod order;
mod print;
mod reader;
mod seq;
#[cfg(test)]
mod tests;
mod value;

use std::rc::Rc;
use std::sync::Arc;

use ringsim_sandbox::Surroundings;
use ringsim_store::Map;
use ringsim_store::mapreduce::functions::{FunctionError, FunctionErrorKind as Kind, ObjectView};
use ringsim_store::mapreduce::json::utf8;
use serde_json::Value as Json;

use json::Objects;
use machine::{Eval, Machine, Signal};
use value::Value;

type Result<T> = std::result::Result<T, FunctionError>;

/// A server may see any number of distinct sources; past this many, the engine starts afresh.
const COMPILED_CAPACITY: usize = 1024;

/// Runs the Clojure phases of jobs, and keeps what it has compiled.
pub struct Clojure {
    machine: Machine,
    compiled: Map<Arc<str>, Result<Phase>>,
}

#[derive(Clone)]
struct Phase {
    function: Value,
    objects: Objects,
}

impl Clojure {
    /// An interpreter whose scripts sense and use only what `surroundings` allows.
    pub fn new(surroundings: Rc<Surroundings>) -> Self {
        Self {
            machine: Machine::new(surroundings),
            compiled: Map::default(),
        }
    }

    /// The function gets the value as a string, and its whole result is one output.
    pub fn map(&mut self, source: &Arc<str>, object: &ObjectView<'_>) -> Result<Vec<Json>> {
        let phase = self.phase(source)?;
        let [sibling] = &object.values[..] else {
            let message = "a Clojure map takes one value, and the object has siblings";
            return Err(FunctionError::new(Kind::Exception, message));
        };
        let data = utf8(&sibling.data)?;
        let result = self.run(Kind::Exception, |m| {
            m.call(&phase.function, &mut [Value::text(data)])
        })?;
        self.run(Kind::InvalidReturn, |m| {
            Ok(vec![json::to_json(m, &result)?])
        })
    }

    /// The function gets the values as one vector.
    pub fn reduce(&mut self, source: &Arc<str>, values: &[Json]) -> Result<Vec<Json>> {
        let phase = self.phase(source)?;
        let result = self.run(Kind::Exception, |m| {
            let values = values
                .iter()
                .map(|value| json::from_json(m, value, phase.objects));
            let values = Value::vector(values.collect::<Eval<Vec<_>>>()?);
            m.call(&phase.function, &mut [values])
        })?;
        self.run(Kind::InvalidReturn, |m| json::reduce_outputs(m, &result))
    }

    /// Begins a call of `source`, compiling it if it is new.
    fn phase(&mut self, source: &Arc<str>) -> Result<Phase> {
        if self.compiled.len() == COMPILED_CAPACITY {
            *self = Self::new(Rc::clone(&self.machine.surroundings));
        }
        self.machine.begin_call();
        if let Some(phase) = self.compiled.get(source) {
            return phase.clone();
        }
        let phase = self.compile(source);
        self.compiled.insert(Arc::clone(source), phase.clone());
        phase
    }

    fn compile(&mut self, source: &str) -> Result<Phase> {
        let program = self.run(Kind::Syntax, |m| compile::program(m, source))?;
        let function = self.run(Kind::Exception, |m| m.call(&program, &mut []))?;
        if !matches!(
            function,
            Value::Closure(_) | Value::Native(_) | Value::Keyword(_)
        ) {
            return Err(FunctionError::new(
                Kind::Syntax,
                "the source is not a function",
            ));
        }
        let knows_erlang = source.contains("remove-struct") || source.contains("\"struct\"");
        let objects = if knows_erlang {
            Objects::Structs
        } else {
            Objects::Maps
        };
        Ok(Phase { function, objects })
    }

    /// `kind` is the kind of a failure that is neither a limit nor an exception of the script's.
    fn run<T>(&mut self, kind: Kind, work: impl FnOnce(&mut Machine) -> Eval<T>) -> Result<T> {
        work(&mut self.machine).map_err(|signal| match signal {
            Signal::Limit(exceeded) => self.machine.surroundings.error(exceeded),
            Signal::Thrown(thrown) if thrown.class.is_empty() => {
                FunctionError::new(kind, &thrown.message)
            }
            Signal::Thrown(thrown) => FunctionError::new(Kind::Exception, thrown.to_string()),
            Signal::Recur => FunctionError::new(Kind::Syntax, "recur outside a loop"),
        })
    }
}
