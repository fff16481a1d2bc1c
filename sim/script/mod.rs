//! Users' JavaScript, Clojure and Rust functions, behind the store's [`Functions`] trait.
//!
//! Scripts see only their arguments, a seeded generator and simulated time. See
//! `docs/scripts.md` for the languages and the limits.

mod javascript;
mod registry;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub(crate) use javascript::{Allowance, Ask, Crew, Failed, Member, News, Reply};
pub use registry::Registry;
pub use ringsim_sandbox::Limits;
pub(crate) use ringsim_sandbox::start_watchdog;
pub(crate) use ringsim_store::mapreduce::functions::{
    Call, Function, FunctionError, FunctionErrorKind, Functions,
};
pub use ringsim_store::mapreduce::functions::{MapInput, ObjectView, Precommit, SiblingView};

use crate::scenario::Script;
use javascript::JavaScript;
use registry::invoke;
use ringsim_clojure::Clojure;
use ringsim_sandbox::Surroundings;
use ringsim_store::Set;
use serde_json::Value;

type Result<T, E = FunctionError> = std::result::Result<T, E>;

/// The script engines of one run. Each node has its own, which starts on first use, so creating this costs nothing.
#[derive(Default)]
pub(crate) struct Engines {
    seed: u64,
    /// JavaScript whose global functions jobs and hooks can call by name.
    files: Vec<Script>,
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
    /// Engines whose `Math.random` and `rand` follow `seed`. The `files` load in order, and the
    /// `registry` has the Rust functions that stand in for Erlang modules.
    pub fn new(seed: u64, files: Vec<Script>, registry: Registry, limits: Limits) -> Self {
        Self {
            seed,
            files,
            registry,
            limits,
            ..Self::default()
        }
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
        self.registry.maps.contains_key(function) || self.registry.reduces.contains_key(function)
    }

    fn map(&mut self, call: Call<'_>, input: &MapInput<'_>) -> Result<Vec<Value>> {
        if let Function::Erlang { .. } = call.function {
            let maps = &self.registry.maps;
            return invoke(maps, "map function", call, |body| body(input, call.arg));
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
        if let Function::Erlang { .. } = call.function {
            let reduces = &self.registry.reduces;
            return invoke(reduces, "reduce function", call, |f| f(values, call.arg));
        }
        self.guarded(call, &[], |engines| match call.function {
            Function::ClojureSource(source) => engines.clojure().reduce(source, &values),
            _ => engines.javascript()?.reduce(call, &values),
        })
    }

    fn precommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<Precommit> {
        let hooks = &self.registry.precommits;
        match call.function {
            Function::Erlang { .. } => invoke(hooks, "pre-commit hook", call, |body| body(object)),
            Function::ClojureSource(_) => Err(undefined("a pre-commit hook cannot be Clojure")),
            _ => self.guarded(call, &object.key, |it| {
                it.javascript()?.precommit(call, object)
            }),
        }
    }

    fn postcommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<()> {
        let hooks = &self.registry.postcommits;
        match call.function {
            Function::Erlang { .. } => invoke(hooks, "post-commit hook", call, |body| body(object)),
            _ => Err(undefined(
                "a post-commit hook must be named by module and function",
            )),
        }
    }
}

fn undefined(message: impl Into<String>) -> FunctionError {
    FunctionError::new(FunctionErrorKind::Undefined, message)
}
