//! JavaScript, in QuickJS. Values cross the boundary as JSON text, as they do in Riak.

mod asks;
mod crew;
mod guard;
mod sandbox;
mod spidermonkey;

use std::rc::Rc;

use ringsim_sandbox::{Exceeded, Surroundings};
use ringsim_store::Map;
use ringsim_store::mapreduce::json::{JsonObject, hook_answer};
use rquickjs::context::{EvalOptions, intrinsic};
use rquickjs::function::Rest;
use rquickjs::{Context, Ctx, Persistent, Runtime};
use serde::Serialize;
use serde_json::Value;

use super::{
    Call, Function, FunctionError, FunctionErrorKind as Kind, ObjectView, Precommit, Result,
    Script, undefined,
};
pub(crate) use asks::{Ask, Reply};
pub(crate) use crew::{Allowance, Crew, Failed, Member, News};
use guard::Guard;

/// Half of the 2 MB that Rust gives a thread.
const STACK_BYTES: usize = 1 << 20;
/// QuickJS calls the interrupt handler once in this many calls and jumps.
const STEPS_PER_INTERRUPT: u64 = 10_000;
/// A server may see any number of distinct sources.
const COMPILED_CAPACITY: usize = 1024;

/// Everything but `performance`, which is a real clock, and weak references, which show when
/// the collector ran.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

/// One QuickJS context. As in one of Riak's VMs, globals last from call to call.
pub(super) struct JavaScript {
    // Declared first, because these must be dropped before their context.
    compiled: Map<Function, Persistent<rquickjs::Function<'static>>>,
    context: Context,
    guard: Guard,
}

impl JavaScript {
    pub fn start(surroundings: Rc<Surroundings>, files: &[Script]) -> Result<Self> {
        let guard = Guard::new(surroundings);
        let context = new_context(&new_runtime(&guard, 0)?, &guard, |_| true)?;
        context.with(|ctx| load(&ctx, &guard, files))?;
        Ok(Self {
            compiled: Map::default(),
            context,
            guard,
        })
    }

    pub fn map(
        &mut self,
        call: Call<'_>,
        object: &ObjectView<'_>,
        keydata: Option<&Value>,
    ) -> Result<Vec<Value>> {
        let object = Argument::json(&JsonObject::new(object)?);
        let arguments = [
            object,
            Argument::or(keydata, "undefined"),
            Argument::or(call.arg, "none"),
        ];
        list("map", self.call(call.function, arguments)?)
    }

    pub fn reduce(&mut self, call: Call<'_>, values: &[Value]) -> Result<Vec<Value>> {
        let arguments = [Argument::json(&values), Argument::or(call.arg, "none")];
        list("reduce", self.call(call.function, arguments)?)
    }

    pub fn precommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<Precommit> {
        let argument = Argument::json(&JsonObject::new(object)?);
        hook_answer(object, self.call(call.function, [argument])?)
    }

    /// Gives `None` for a result that JSON cannot express, such as `undefined`.
    fn call<const N: usize>(
        &mut self,
        function: &Function,
        arguments: [Argument; N],
    ) -> Result<Option<Value>> {
        let (compiled, guard) = (&mut self.compiled, &self.guard);
        self.context.with(|ctx| {
            let callee = if let Some(saved) = compiled.get(function) {
                guard.check(&ctx, Kind::Exception, saved.clone().restore(&ctx))?
            } else {
                let callee = compile(&ctx, guard, function)?;
                if compiled.len() == COMPILED_CAPACITY {
                    compiled.clear();
                }
                compiled.insert(function.clone(), Persistent::save(&ctx, callee.clone()));
                callee
            };
            let text = guard.check(&ctx, Kind::Exception, apply(&ctx, &callee, arguments))?;
            let Some(text) = text else { return Ok(None) };
            // Parsed JSON is many times the size of its text.
            if text.len() > guard.surroundings.memory_limit() / 8 {
                return Err(guard.surroundings.error(Exceeded::Memory));
            }
            serde_json::from_slice(text.as_bytes())
                .map(Some)
                .map_err(|error| invalid(format!("the result is not usable JSON: {error}")))
        })
    }
}

fn cannot_start(error: rquickjs::Error) -> FunctionError {
    FunctionError::new(Kind::Fatal, format!("cannot start QuickJS: {error}"))
}

/// A runtime under the limits, with `extra` bytes of memory.
fn new_runtime(guard: &Guard, extra: usize) -> Result<Runtime> {
    let (runtime, handler) = (Runtime::new().map_err(cannot_start)?, guard.clone());
    runtime.set_max_stack_size(STACK_BYTES);
    runtime.set_memory_limit(guard.surroundings.memory_limit().saturating_add(extra));
    runtime.set_interrupt_handler(Some(Box::new(move || {
        handler.interrupt(STEPS_PER_INTERRUPT)
    })));
    Ok(runtime)
}

fn new_context(
    runtime: &Runtime,
    guard: &Guard,
    may_use: impl Fn(&str) -> bool,
) -> Result<Context> {
    let context = Context::custom::<Intrinsics>(runtime).map_err(cannot_start)?;
    (context.with(|ctx| sandbox::install(&ctx, guard, may_use))).map_err(cannot_start)?;
    Ok(context)
}

fn load(ctx: &Ctx<'_>, guard: &Guard, files: &[Script]) -> Result<()> {
    files.iter().try_for_each(|Script { name, text }| {
        let (loaded, trace) = (spidermonkey::run(ctx, name, text), pending_trace(ctx));
        let loaded = guard.check(ctx, Kind::Syntax, loaded).map(drop);
        loaded.map_err(|error| located(error, name, trace))
    })
}

/// The trace of what is being thrown. The error for a limit does not keep it.
fn pending_trace(ctx: &Ctx<'_>) -> Option<String> {
    let thrown = ctx.has_exception().then(|| ctx.catch())?;
    let trace = thrown.as_exception().and_then(rquickjs::Exception::stack);
    ctx.throw(thrown);
    trace
}

enum Argument {
    Json(Vec<u8>),
    Text(&'static str),
}

impl Argument {
    fn json(value: &impl Serialize) -> Self {
        let mut text = Vec::with_capacity(512);
        serde_json::to_writer(&mut text, value)
            .expect("keys are strings, and memory takes any write");
        Self::Json(text)
    }

    fn or(value: Option<&Value>, absent: &'static str) -> Self {
        value.map_or(Self::Text(absent), Self::json)
    }
}

/// Calls `callee`, and gives its result as JSON text.
fn apply<'js, const N: usize>(
    ctx: &Ctx<'js>,
    callee: &rquickjs::Function<'js>,
    arguments: [Argument; N],
) -> rquickjs::Result<Option<rquickjs::CString<'js>>> {
    let arguments = arguments.into_iter().map(|argument| match argument {
        Argument::Json(text) => ctx.json_parse(text),
        Argument::Text(text) => rquickjs::String::from_str(ctx.clone(), text).map(Into::into),
    });
    let arguments = arguments.collect::<rquickjs::Result<Vec<_>>>()?;
    let result: rquickjs::Value = callee.call((Rest(arguments),))?;
    ctx.json_stringify(result)?
        .map(rquickjs::String::to_cstring)
        .transpose()
}

fn compile<'js>(
    ctx: &Ctx<'js>,
    guard: &Guard,
    function: &Function,
) -> Result<rquickjs::Function<'js>> {
    if let Function::JavaScriptSource(source) = function {
        // An assignment, as in Riak, so that a final semicolon or comment is harmless.
        let wrapped = format!("(function () {{ var $phase = {source}\n; return $phase; }})()");
        let value = spidermonkey::run(ctx, "source", &wrapped);
        let trace = pending_trace(ctx);
        let value = guard.check(ctx, Kind::Syntax, value);
        return (value
            .map_err(|error| located(error, "source", trace))?
            .into_function())
        .ok_or_else(|| FunctionError::new(Kind::Syntax, "the source is not a function"));
    }
    let name = function.to_string();
    let is_path = name
        .chars()
        .all(|c| c.is_alphanumeric() || "_$.".contains(c));
    // Bound to its owner, so that `this` works in `Shop.total`.
    let owner = name.rsplit_once('.').map_or("this", |(owner, _)| owner);
    let lookup = || evaluate(ctx, "name", &format!("{name}.bind({owner})"));
    match is_path.then(|| guard.check(ctx, Kind::Undefined, lookup())) {
        Some(Err(error)) if error.kind != Kind::Undefined => Err(error),
        found => found
            .and_then(|value| value.ok()?.into_function())
            .ok_or_else(|| undefined(format!("no JavaScript function is named {name}"))),
    }
}

/// Evaluates in sloppy mode: real jobs rely on implicit globals.
fn evaluate<'js>(
    ctx: &Ctx<'js>,
    file: &str,
    source: &str,
) -> rquickjs::Result<rquickjs::Value<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file.to_owned());
    ctx.eval_with_options(source, options)
}

/// Puts the file and line, which QuickJS gives only in the trace, before the message.
fn located(mut error: FunctionError, file: &str, trace: Option<String>) -> FunctionError {
    let line = trace.and_then(|stack| {
        let (_, place) = stack.split_once(&format!("{file}:"))?;
        let line = place.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(format!(", line {line}"))
    });
    error.message = format!("{file}{}: {}", line.unwrap_or_default(), error.message);
    error
}

fn list(role: &str, result: Option<Value>) -> Result<Vec<Value>> {
    let found = match result {
        Some(Value::Array(items)) => return Ok(items),
        Some(Value::Object(_)) => "an object",
        Some(Value::String(_)) => "a string",
        Some(Value::Number(_)) => "a number",
        Some(Value::Bool(_)) => "a boolean",
        Some(Value::Null) => "null",
        None => "undefined",
    };
    Err(invalid(format!(
        "a {role} function must return an array, not {found}"
    )))
}

fn invalid(message: String) -> FunctionError {
    FunctionError::new(Kind::InvalidReturn, message)
}
