//! The steps that read and write single keys.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use ringsim_store::object::datatype::{self, Kind, Op};
use ringsim_store::props::Params;
use ringsim_store::scan::QueryError;
use ringsim_store::{
    Cause, Change, Clock, Content, Key, Link, Metadata, Object, Request, Response, Term,
};

use super::answer::values_of;
use super::{Answer, Origin, Sim};
use crate::history::{Context, OpId};
use crate::scenario::{Action, Error, Fill, Put, ReplicaKind, Step};

/// How many of a `fill`'s puts are open at once.
const FILL_WIDTH: u64 = 16;

/// A causal context, and the reply that it came from.
#[derive(Clone, Debug, Default)]
pub(super) struct Saved {
    from: Context,
    object: Option<Object>,
    /// In place of the object: its clock, and a data type's own context.
    bare: Option<(Clock, Option<datatype::Context>)>,
}

/// The object whose clock a reply gives its client. As over Protocol Buffers, a tombstone's comes
/// only when it was asked for.
#[inline]
pub(crate) fn context_in<'a>(response: &'a Response, params: &Params) -> Option<&'a Object> {
    let shown = matches!(response, Response::Found(_)) || params.deletedvclock == Some(true);
    response.object().filter(|_| shown)
}

impl Saved {
    fn of(response: &Response, op: OpId, params: &Params) -> Saved {
        match context_in(response, params) {
            Some(object) => Saved {
                from: Context::From(op),
                object: Some(object.clone()),
                bare: None,
            },
            None => Saved::default(),
        }
    }

    /// The context without the values that came with it, unless the reply gave none.
    pub fn alone(self) -> Option<Saved> {
        let read = self.object?;
        let dots = read.crdt().map(|state| state.context());
        Some(Saved {
            from: self.from,
            object: None,
            bare: Some((read.clock().clone(), dots)),
        })
    }

    /// Gives a write the context that has been kept [`Saved::alone`].
    fn add_bare(&self, mut request: Request) -> Request {
        if let (Some((clock, dots)), Request::Write(write)) = (&self.bare, &mut request) {
            let write = Arc::make_mut(write);
            match &mut write.change {
                Change::Update(update) => update.1 = update.1.take().or_else(|| dots.clone()),
                _ => write.context = Some(clock.clone()),
            }
        }
        request
    }
}

/// Why a step makes no request.
#[derive(Debug)]
pub(crate) enum Unsendable {
    Index(QueryError),
    Op(String),
}

/// The request of a step on one key, whose context came with `read`. An update is of this `kind`.
pub(crate) fn request_of(
    action: &Action,
    key: Key,
    params: Params,
    read: Option<&Object>,
    kind: Kind,
) -> Result<Request, Unsendable> {
    let clock = read.map(|it| it.clock().clone());
    Ok(match action {
        Action::Put(put) => {
            let content = content_of(put, read).map_err(Unsendable::Index)?;
            Request::write(key, Change::Put(content), clock, params)
        }
        Action::Delete { .. } => Request::write(key, Change::Delete, clock, params),
        Action::Update { op, .. } => {
            let parsed = Op::from_json(kind, op);
            let (op, context) = parsed.map_err(|it| Unsendable::Op(it.to_string()))?;
            let state = read.and_then(Object::crdt);
            let update = Box::new((op, context.or(state.map(|state| state.context()))));
            Request::write(key, Change::Update(update), None, params)
        }
        Action::Ping => Request::Ping(key),
        _ => Request::get(key, params),
    })
}

impl Sim {
    pub(super) async fn request_step(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        let (origin, saved) = (self.origin_of(step, cause)?, self.saved_context(step)?);
        let (answer, given) = self.keyed_request(step, origin, saved).await?;
        if let Some((name, given)) = step.action.save().zip(given) {
            self.notebook().contexts.insert(name.to_owned(), given);
        }
        Ok(answer)
    }

    /// Sends a step's request about one key, with the context `saved`. Gives its answer and, if it
    /// was sent, the reply's context.
    pub(super) async fn keyed_request(
        &self,
        step: &Step,
        origin: Origin,
        saved: Saved,
    ) -> Result<(Answer, Option<Saved>), Error> {
        let (key, mut params) = (self.key_of(step), step.params.store);
        if step.action.save().is_some() {
            params.return_body = Some(true);
        }
        let kind = self.world().catalog().props_of(key.bucket()).data_kind();
        let request = match request_of(&step.action, key, params, saved.object.as_ref(), kind) {
            Ok(request) => saved.add_bare(request),
            Err(Unsendable::Index(error)) => {
                return Ok((Answer::refusal(error.name(), error), None));
            }
            Err(Unsendable::Op(cause)) => {
                let message = format!("`op` is no {} operation: {cause}", kind.name());
                return Err(self.error_in(step, message));
            }
        };
        let (response, op) = match step.action {
            Action::Put(Put {
                add: Some(element), ..
            }) => self.add_to_set(&origin, request, saved.from, element).await,
            _ => self.request(&origin, request, saved.from).await,
        };
        let given = Saved::of(&response, op, &params);
        let answer = match (&step.action, response) {
            (Action::Delete { .. }, response) => Answer::of_delete(response),
            (_, pong @ Response::Pong(partition)) => {
                let index = self.world().node(origin.via).ring().index_of(partition);
                let mut answer = Answer::from(pong);
                answer.values.push(index.into());
                answer
            }
            (_, response) => response.into(),
        };
        Ok((answer, Some(given)))
    }

    /// Sends a step's request, which has one response and no causal context.
    pub(super) async fn ask(
        &self,
        step: &Step,
        request: Request,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let origin = self.origin_of(step, cause)?;
        let (response, _) = self.request(&origin, request, Context::None).await;
        Ok(response.into())
    }

    /// As [`Sim::request`], for a put that the history is to know as adding `element` to a set.
    pub(super) async fn add_to_set(
        &self,
        origin: &Origin,
        put: Request,
        context: Context,
        element: i64,
    ) -> (Response, OpId) {
        let mut terms = Vec::new();
        let action = (self.recorder()).action(&put, context, self.world().catalog(), &mut terms);
        let op = self.invoke(origin, action.adding(element), &put);
        let response = self.send(origin, op, put).last().await;
        self.complete(op, &response);
        (response, op)
    }

    fn saved_context(&self, step: &Step) -> Result<Saved, Error> {
        let Some(name) = step.action.context() else {
            return Ok(Saved::default());
        };
        let saved = self.notebook().contexts.get(name).cloned();
        saved.ok_or_else(|| {
            self.error_in(step, format!("the context `{name}` has not been saved yet"))
                .with_help("wait for the step that saves it")
        })
    }

    /// Writes numbered keys. Its answer is the first failure, if there is one.
    pub(super) async fn fill(
        &self,
        step: &Step,
        fill: &Fill,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let (origin, bucket) = (self.origin_of(step, cause)?, self.bucket_of(step));
        let index = fill.index.as_deref().map(index_name);
        if let Some(Err(error)) = index.as_ref().map(|index| Term::parse(index, "0".into())) {
            return Ok(Answer::refusal(error.name(), error));
        }
        let shared = Rc::new((Cell::new(0), RefCell::new(None), fill.clone()));
        let (params, writers) = (step.params.store, self.lock());
        for _ in 0..FILL_WIDTH.min(fill.count) {
            let (sim, shared, held) = (self.clone(), shared.clone(), writers.join());
            let (bucket, index) = (bucket.clone(), index.clone());
            self.spawn(async move {
                let ((next, failure, fill), _held) = (&*shared, held);
                while next.get() < fill.count {
                    let nth = next.replace(next.get() + 1);
                    let (name, content) = filler(fill, index.as_ref(), nth);
                    let request =
                        Request::write(bucket.key(name), Change::Put(content), None, params);
                    let (response, _) =
                        sim.request(&origin.then(nth), request, Context::None).await;
                    if response.error().is_some() {
                        failure.borrow_mut().get_or_insert_with(|| response.into());
                    }
                }
            });
        }
        writers.take().await;
        Ok(shared.1.take().unwrap_or_default())
    }

    pub(super) fn peek(&self, step: &Step) -> Result<Answer, Error> {
        let (via, key) = (self.via_of(step)?, self.key_of(step));
        let world = self.world();
        let replicas = world.peek(via, &key).map(|(replica, held)| {
            let kind = match replica.primary {
                true => ReplicaKind::Primary,
                false => ReplicaKind::Fallback,
            };
            let values = held.map(values_of).unwrap_or_default();
            (replica.partition, replica.node, kind, values)
        });
        Ok(Answer {
            replicas: replicas.collect(),
            ..Answer::default()
        })
    }
}

fn index_name(name: &str) -> Bytes {
    name.to_ascii_lowercase().into()
}

fn content_of(put: &Put, read: Option<&Object>) -> Result<Arc<Content>, QueryError> {
    let mut indexes = Vec::new();
    for (name, terms) in &put.indexes {
        let name = index_name(name);
        for term in terms {
            indexes.push((name.clone(), Term::parse(&name, term.0.clone())?));
        }
    }
    let links = put.links.iter().map(|(bucket, key, tag)| Link {
        bucket: bucket.0.clone(),
        key: key.0.clone(),
        tag: tag.0.clone(),
    });
    let user = (put.meta.iter()).map(|(name, value)| (name.clone().into(), value.0.clone()));
    let metadata = Metadata {
        content_type: put.content_type.clone().map(Bytes::from),
        indexes,
        links: links.collect(),
        user: user.collect(),
        ..Metadata::default()
    };
    let value = match put.add {
        Some(element) => with_element(read, element).into(),
        None => put.value.0.clone(),
    };
    Ok(Arc::new(Content::new(value).with_metadata(metadata)))
}

/// The name and content of a `fill`'s `nth` key.
fn filler(fill: &Fill, index: Option<&Bytes>, nth: u64) -> (Bytes, Arc<Content>) {
    let number = Bytes::from(fill.from.saturating_add_unsigned(nth).to_string());
    let name = match fill.prefix.is_empty() {
        true => number.clone(),
        false => [&fill.prefix[..], &number].concat().into(),
    };
    let entry = |index: &Bytes| Some((index.clone(), Term::parse(index, number.clone()).ok()?));
    let metadata = Metadata {
        content_type: fill.content_type.clone().map(Bytes::from),
        indexes: Vec::from_iter(index.and_then(entry)),
        ..Metadata::default()
    };
    let value = fill.value.as_ref().map_or(number, |value| value.0.clone());
    (
        name,
        Arc::new(
            Content::new(value)
                .padded_to(fill.value_size.0)
                .with_metadata(metadata),
        ),
    )
}

/// The union of the JSON arrays that were `read`, and `element`.
pub(super) fn with_element(read: Option<&Object>, element: i64) -> Vec<u8> {
    let siblings = read.into_iter().flat_map(Object::siblings);
    // A tombstone, or something that a step put there, has no elements.
    let held = siblings
        .flat_map(|s| serde_json::from_slice::<Vec<i64>>(&s.content.value).unwrap_or_default());
    let mut elements: Vec<i64> = held.chain([element]).collect();
    elements.sort();
    elements.dedup();
    serde_json::to_vec(&elements).expect("numbers always serialise")
}
