//! What a script asks of its `client`, and the replies that it gets.

use ringsim_store::Map;
use ringsim_store::time::{MILLISECOND, Nanos, nanos};
use rquickjs::{Array, Coerced, Ctx, Exception, IntoJs, Object, Result, Value};
use serde_json::{Value as Json, json};

use crate::scenario::{Action, Blob, Put, Step, StepParams, limits};

/// The keys of a step that only a scenario's own steps can have.
const NOT_FOR_SCRIPTS: [&str; 8] = [
    "save",
    "add",
    "during",
    "background",
    "at",
    "timing",
    "client",
    "expect",
];
/// How many sets of parameters are remembered.
const REMEMBERED: usize = 256;

/// Something that a script waits for.
pub enum Ask {
    /// A request. Its `context` is a [`Reply`]'s.
    Request(Box<Step>),
    /// Simulated time.
    Sleep(Nanos),
}

impl Ask {
    /// About how many bytes of the script's it takes out of the interpreter.
    pub(super) fn bytes(&self) -> usize {
        let Ask::Request(step) = self else {
            return 0;
        };
        let names = [&step.bucket, &step.key].into_iter().flatten();
        let body = match &step.action {
            Action::Put(put) => put.value.len(),
            Action::Update { op, .. } => op.to_string().len(),
            _ => 0,
        };
        names.map(|it| it.len()).sum::<usize>() + body
    }
}

/// The answer to a request.
pub struct Reply {
    pub outcome: &'static str,
    pub error: Option<String>,
    pub values: Vec<Json>,
    pub keys: Vec<Blob>,
    pub result: Option<Json>,
    pub context: Option<String>,
}

/// The client's methods.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Method {
    Get,
    Put,
    Delete,
    Update,
    Step,
    Sleep,
}

/// Reads the arguments of the client's methods.
#[derive(Default)]
pub(super) struct Reader {
    /// By their JSON, since most scripts use the same few.
    params: Map<(Method, String), StepParams>,
}

fn refuse<T>(ctx: &Ctx<'_>, message: &str) -> Result<T> {
    // QuickJS cuts the message of its own kinds of error short.
    Err(Exception::throw_message(ctx, message))
}

fn is_missing(value: &Value<'_>) -> bool {
    value.is_undefined() || value.is_null()
}

fn json_text<'js>(ctx: &Ctx<'js>, value: &Value<'js>) -> Result<String> {
    let text = ctx.json_stringify(value)?;
    text.map_or_else(|| Ok("null".to_owned()), |text| text.to_string())
}

fn json_of<'js>(ctx: &Ctx<'js>, value: &Value<'js>) -> Result<Json> {
    serde_json::from_str(&json_text(ctx, value)?).or_else(|why| refuse(ctx, &why.to_string()))
}

fn step_of(ctx: &Ctx<'_>, json: &Json) -> Result<Step> {
    Step::from_json(json).or_else(|error| refuse(ctx, &error.to_string()))
}

/// Text or a number as it is, and anything else but a name as JSON.
fn bytes_of<'js>(ctx: &Ctx<'js>, what: &str, value: &Value<'js>) -> Result<Blob> {
    let text = match value.as_string() {
        Some(text) => text.to_string()?,
        None if value.is_number() => value.get::<Coerced<String>>()?.0,
        None if what == "value" && !value.is_undefined() && !value.is_promise() => {
            json_text(ctx, value)?
        }
        None => return refuse(ctx, &format!("a {what} cannot be {}", value.type_name())),
    };
    if text.len() > limits::VALUE_BYTES {
        let limit = limits::VALUE_BYTES >> 20;
        return refuse(ctx, &format!("the {what} is past the limit of {limit} MiB"));
    }
    Ok(text.into())
}

impl Reader {
    pub fn read<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        method: Method,
        given: &[Value<'js>],
    ) -> Result<Ask> {
        let absent = Value::new_undefined(ctx.clone());
        let argument = |at: usize| given.get(at).unwrap_or(&absent);
        let (context, save) = (None, None);
        let (action, params) = match method {
            Method::Sleep => return sleep(ctx, argument(0)),
            Method::Step => return any_request(ctx, argument(0)),
            Method::Get => (Action::Get { save }, argument(2)),
            Method::Delete => (Action::Delete { context, save }, argument(2)),
            Method::Update => {
                let op = json_of(ctx, argument(2))?;
                (Action::Update { op, context, save }, argument(3))
            }
            Method::Put => {
                let put = Put {
                    value: bytes_of(ctx, "value", argument(2))?,
                    content_type: argument(2).is_object().then(|| "application/json".into()),
                    ..Put::default()
                };
                (Action::Put(put), argument(3))
            }
        };
        let mut step = Box::new(Step {
            bucket: Some(bytes_of(ctx, "bucket", argument(0))?),
            key: Some(bytes_of(ctx, "key", argument(1))?),
            ..action.into()
        });
        match params.as_object() {
            Some(params) => self.add_params(ctx, method, params, &mut step)?,
            None if is_missing(params) => {}
            None => {
                return refuse(
                    ctx,
                    "the parameters are an object, such as { context: reply.context }",
                );
            }
        }
        Ok(Ask::Request(step))
    }

    fn add_params<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        method: Method,
        params: &Object<'js>,
        step: &mut Step,
    ) -> Result<()> {
        let mut others = String::new();
        for entry in params.props::<String, Value>() {
            let (key, value) = entry?;
            match (key.as_str(), value.as_string()) {
                _ if is_missing(&value) => {}
                ("context", Some(text)) => step.name_contexts(Some(text.to_string()?), None),
                ("context", None) => return refuse(ctx, "`context` takes a reply's `context`"),
                ("type", Some(text)) => step.bucket_type = Some(text.to_string()?),
                _ => others += &format!(",{}:{}", json!(key), json_text(ctx, &value)?),
            }
        }
        if others.is_empty() {
            return Ok(());
        }
        let entry = (method, others);
        if let Some(known) = self.params.get(&entry) {
            step.params = known.clone();
            return Ok(());
        }
        let params: Json = serde_json::from_str(&format!("{{{}}}", &entry.1[1..]))
            .or_else(|why| refuse(ctx, &why.to_string()))?;
        let mut whole = json!(step);
        whole["params"] = params;
        step.params = step_of(ctx, &whole)?.params;
        if self.params.len() < REMEMBERED {
            self.params.insert(entry, step.params.clone());
        }
        Ok(())
    }
}

fn sleep(ctx: &Ctx<'_>, milliseconds: &Value<'_>) -> Result<Ask> {
    let time = milliseconds.as_number().map(|it| it * MILLISECOND as f64);
    match time.filter(|it| (0.0..=nanos(limits::SIMULATED_TIME) as f64).contains(it)) {
        Some(time) => Ok(Ask::Sleep(time as Nanos)),
        None => refuse(
            ctx,
            "`sleep` takes a number of milliseconds, from 0 to ten years",
        ),
    }
}

fn any_request<'js>(ctx: &Ctx<'js>, request: &Value<'js>) -> Result<Ask> {
    let json = json_of(ctx, request)?;
    if let Some(key) = NOT_FOR_SCRIPTS.iter().find(|key| json.get(key).is_some()) {
        return refuse(ctx, &format!("a script's request takes no `{key}`"));
    }
    let step = step_of(ctx, &json)?;
    if !step.is_request() {
        let name = step.action.name();
        return refuse(
            ctx,
            &format!("`{name}` is not a request; make it one of the scenario's steps"),
        );
    }
    Ok(Ask::Request(Box::new(step)))
}

fn from_json<'js>(ctx: &Ctx<'js>, json: &Json) -> Result<Value<'js>> {
    match json {
        Json::String(text) => text.into_js(ctx),
        Json::Null => Ok(Value::new_null(ctx.clone())),
        other => ctx.json_parse(other.to_string()),
    }
}

impl<'js> IntoJs<'js> for Reply {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let list = |items: &[Json]| {
            let array = Array::new(ctx.clone())?;
            (0..)
                .zip(items)
                .try_for_each(|(at, item)| array.set(at, from_json(ctx, item)?))?;
            Result::Ok(array)
        };
        let reply = Object::new(ctx.clone())?;
        reply.set("outcome", self.outcome)?;
        reply.set("values", list(&self.values)?)?;
        reply.set("result", from_json(ctx, &self.result.unwrap_or_default())?)?;
        reply.set("context", from_json(ctx, &self.context.into())?)?;
        reply.set(
            "keys",
            list(&Vec::from_iter(self.keys.iter().map(Blob::to_json)))?,
        )?;
        if let Some(error) = self.error {
            reply.set("error", error)?;
        }
        Ok(reply.into_value())
    }
}
