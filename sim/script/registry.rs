//! Rust functions that stand where Riak would call an Erlang module.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;

use super::{
    Call, Function, FunctionError, FunctionErrorKind, MapInput, ObjectView, Precommit, Result,
    undefined,
};

/// What a registered function returns. Any error fails the job or rejects the write.
type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type MapFn = dyn Fn(&MapInput<'_>, Option<&Value>) -> Outcome<Vec<Value>> + Send + Sync;
type ReduceFn = dyn Fn(Vec<Value>, Option<&Value>) -> Outcome<Vec<Value>> + Send + Sync;
type HookFn<T> = dyn Fn(&ObjectView<'_>) -> Outcome<T> + Send + Sync;
type Table<F> = BTreeMap<Function, Arc<F>>;

/// Rust functions by module and function name, for jobs whose language is `erlang` and for
/// hooks given as `{"mod", "fun"}`.
///
/// They run without limits. For a seed to replay, they must depend only on their arguments.
///
/// ```
/// let registry = ringsim::script::Registry::new().map("shop", "size", |input, _arg| {
///     let siblings = input.object.iter().flat_map(|object| &object.values);
///     Ok(siblings.map(|sibling| sibling.data.len().into()).collect())
/// });
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    pub(super) maps: Table<MapFn>,
    pub(super) reduces: Table<ReduceFn>,
    pub(super) precommits: Table<HookFn<Precommit>>,
    pub(super) postcommits: Table<HookFn<()>>,
}

impl Registry {
    /// A registry without functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a map function of the input and the phase's `arg`. It is called for missing
    /// objects too.
    #[must_use]
    pub fn map<F>(mut self, module: &str, function: &str, body: F) -> Self
    where
        F: Fn(&MapInput<'_>, Option<&Value>) -> Outcome<Vec<Value>> + Send + Sync + 'static,
    {
        self.maps.insert(named(module, function), Arc::new(body));
        self
    }

    /// Adds a reduce function of the values and the phase's `arg`.
    #[must_use]
    pub fn reduce<F>(mut self, module: &str, function: &str, body: F) -> Self
    where
        F: Fn(Vec<Value>, Option<&Value>) -> Outcome<Vec<Value>> + Send + Sync + 'static,
    {
        self.reduces.insert(named(module, function), Arc::new(body));
        self
    }

    /// Adds a pre-commit hook.
    #[must_use]
    pub fn precommit<F>(mut self, module: &str, function: &str, body: F) -> Self
    where
        F: Fn(&ObjectView<'_>) -> Outcome<Precommit> + Send + Sync + 'static,
    {
        self.precommits
            .insert(named(module, function), Arc::new(body));
        self
    }

    /// Adds a post-commit hook.
    #[must_use]
    pub fn postcommit<F>(mut self, module: &str, function: &str, body: F) -> Self
    where
        F: Fn(&ObjectView<'_>) -> Outcome<()> + Send + Sync + 'static,
    {
        self.postcommits
            .insert(named(module, function), Arc::new(body));
        self
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phases = self.maps.keys().chain(self.reduces.keys());
        let hooks = self.precommits.keys().chain(self.postcommits.keys());
        f.debug_list()
            .entries(phases.chain(hooks).map(Function::to_string))
            .finish()
    }
}

fn named(module: &str, function: &str) -> Function {
    Function::Erlang {
        module: module.into(),
        function: function.into(),
    }
}

/// A panic fails only the call, as a crash of an Erlang function would.
pub(super) fn invoke<F: ?Sized, T>(
    table: &Table<F>,
    role: &str,
    call: Call<'_>,
    run: impl FnOnce(&F) -> Outcome<T>,
) -> Result<T> {
    let name = call.function;
    let body = table
        .get(name)
        .ok_or_else(|| undefined(format!("undefined {role} {name}")))?;
    let cause = match catch_unwind(AssertUnwindSafe(|| run(body))) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let text = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
            format!("panicked: {}", text.unwrap_or("no message"))
        }
    };
    let message = format!("{name}: {cause}");
    Err(FunctionError::new(FunctionErrorKind::Exception, message))
}
