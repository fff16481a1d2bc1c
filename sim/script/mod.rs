//! Users' JavaScript, Clojure and Rust functions, behind the store's [`Functions`] trait.
//!
//! Scripts see only their arguments, a seeded generator and simulated time. See
//! `docs/scripts.md` for the languages and the limits.

mod javascript;
mod registry;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

pub use registry::Registry;
pub use ringsim_sandbox::Limits;
pub(crate) use ringsim_sandbox::start_watchdog;
pub(crate) use ringsim_store::mapreduce::functions::{
    Call, Function, FunctionError, FunctionErrorKind, Functions,
};
pub use ringsim_store::mapreduce::functions::{MapInput, ObjectView, Precommit, SiblingView};

use javascript::JavaScript;
use ringsim_clojure::Clojure;
use ringsim_sandbox::Surroundings;
use ringsim_store::Set;
use serde_json::Value;

type Result<T> = std::result::Result<T, FunctionError>;

/// A file of JavaScript whose global functions jobs and hooks can call by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ScriptFile {
    /// Shown in error messages.
    pub name: Arc<str>,
    pub source: Arc<str>,
}

/// The script engines of one run. Each node has its own, which starts on first use, so creating this costs nothing.
#[derive(Default)]
pub(crate) struct Engines {
    seed: u64,
    files: Vec<ScriptFile>,
    registry: Registry,
    limits: Limits,
    surroundings: Option<Rc<Surroundings>>,
    /// By node, and the one whose calls these are.
    contexts: Vec<Context>,
    node: usize,
    /// Functions that have hit a limit. A job's other vnodes call such a function before they
    /// hear of the failure, and each would otherwise spend the whole allowance again.
    runaways: Set<Function>,
    fatal: Option<FunctionError>,
}

/// One node's interpreters, with whatever its scripts have left in their globals.
#[derive(Default)]
struct Context {
    javascript: Option<Box<JavaScript>>,
    clojure: Option<Box<Clojure>>,
}

impl Engines {
    /// Engines whose `Math.random` and `rand` follow `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// Adds files of named JavaScript functions, which load in order.
    #[must_use]
    pub fn with_javascript(mut self, files: impl IntoIterator<Item = ScriptFile>) -> Self {
        self.files.extend(files);
        self.contexts.clear();
        self
    }

    /// Sets the Rust functions that stand in for Erlang modules.
    #[must_use]
    pub fn with_registry(mut self, registry: Registry) -> Self {
        self.registry = registry;
        self
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Loads the JavaScript files now, so that a mistake in one is reported before any job.
    pub fn load(&mut self) -> Result<()> {
        if !self.files.is_empty() {
            self.javascript()?;
        }
        Ok(())
    }

    /// Set once the watchdog has ended a call. What happened from then on depends on the
    /// machine, so the run must end with this error and no verdict.
    pub fn fatal(&self) -> Option<&FunctionError> {
        self.fatal.as_ref()
    }

    /// Starts afresh after a [`fatal`](Self::fatal) error, for a server that must go on.
    pub fn recover(&mut self) {
        if self.fatal.take().is_some() {
            self.contexts.clear();
        }
    }

    /// Makes the calls from now on those of the node with this index.
    #[inline]
    pub(crate) fn on(&mut self, node: usize) -> &mut Self {
        self.node = node;
        self
    }

    /// Drops a node's interpreters, as the end of its process does.
    pub(crate) fn forget(&mut self, node: usize) {
        *self.on(node).context() = Context::default();
    }

    fn context(&mut self) -> &mut Context {
        let count = self.contexts.len().max(self.node + 1);
        self.contexts.resize_with(count, Context::default);
        &mut self.contexts[self.node]
    }

    fn surroundings(&mut self) -> Rc<Surroundings> {
        let start = || Rc::new(Surroundings::new(self.seed, self.limits));
        Rc::clone(self.surroundings.get_or_insert_with(start))
    }

    fn javascript(&mut self) -> Result<&mut JavaScript> {
        let engine = match self.context().javascript.take() {
            Some(engine) => engine,
            None => Box::new(JavaScript::start(self.surroundings(), &self.files)?),
        };
        Ok(self.context().javascript.insert(engine))
    }

    fn clojure(&mut self) -> &mut Clojure {
        let surroundings = self.surroundings();
        self.context()
            .clojure
            .get_or_insert_with(|| Box::new(Clojure::new(surroundings)))
    }

    /// Runs one script call under the limits. `key` is what the call is about, if anything.
    fn guarded<T>(
        &mut self,
        call: Call<'_>,
        key: &[u8],
        script: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(fatal) = &self.fatal {
            return Err(fatal.clone());
        }
        let runaway = !self.runaways.is_empty() && self.runaways.contains(call.function);
        let limits = if runaway {
            self.limits.reduced()
        } else {
            self.limits
        };
        self.surroundings().begin_call(call.now_micros, key, limits);
        script(self).inspect_err(|error| match error.kind {
            FunctionErrorKind::Fatal => self.fatal = Some(error.clone()),
            FunctionErrorKind::Limit => {
                self.runaways.insert(call.function.clone());
                // Globals may still hold what the script allocated.
                match call.function {
                    Function::ClojureSource(_) => self.context().clojure = None,
                    _ => self.context().javascript = None,
                }
            }
            _ => {}
        })
    }
}

impl Functions for Engines {
    fn defines(&self, function: &Function) -> bool {
        self.registry.has_phase_function(function)
    }

    fn map(&mut self, call: Call<'_>, input: &MapInput<'_>) -> Result<Vec<Value>> {
        if let Function::Erlang { .. } = call.function {
            return self.registry.call_map(call, input);
        }
        let Some(object) = input.object else {
            return Ok(vec![input.not_found_marker()]);
        };
        self.guarded(call, input.key, |engines| match call.function {
            Function::ClojureSource(source) => engines.clojure().map(source, object),
            _ => engines.javascript()?.map(call, object, input.keydata),
        })
    }

    fn reduce(&mut self, call: Call<'_>, values: Vec<Value>) -> Result<Vec<Value>> {
        match call.function {
            Function::Erlang { .. } => self.registry.call_reduce(call, values),
            Function::ClojureSource(source) => self.guarded(call, &[], |engines| {
                engines.clojure().reduce(source, &values)
            }),
            _ => self.guarded(call, &[], |engines| {
                engines.javascript()?.reduce(call, &values)
            }),
        }
    }

    fn precommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<Precommit> {
        match call.function {
            Function::Erlang { .. } => self.registry.call_precommit(call, object),
            Function::ClojureSource(_) => Err(undefined("a pre-commit hook cannot be Clojure")),
            _ => self.guarded(call, &object.key, |it| {
                it.javascript()?.precommit(call, object)
            }),
        }
    }

    fn postcommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<()> {
        match call.function {
            Function::Erlang { .. } => self.registry.call_postcommit(call, object),
            _ => Err(undefined(
                "a post-commit hook must be named by module and function",
            )),
        }
    }
}

fn undefined(message: impl Into<String>) -> FunctionError {
    FunctionError::new(FunctionErrorKind::Undefined, message)
}
