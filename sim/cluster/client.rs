//! A client of a [`Cluster`]. All that it does goes into the history.

use std::sync::Arc;

use bytes::Bytes;
use ringsim_store::props::Params;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Bucket, Cause, Change, Clock, Content, Error, Key, Object, Request, Response};
use send_wrapper::SendWrapper;

use super::{Cluster, Stage};
use crate::history::{self, ClientId, OpId};
use crate::run::{Origin, Sim};
use crate::world::State;

/// How long it takes to find that a link is blocked, so that time passes in a loop of retries.
const REFUSAL_TIME: Nanos = MILLISECOND;

/// Sends requests to one node. Cloning is cheap, and a clone is the same client to the checks.
///
/// Dropping a request's future, as a timeout or the death of its task's node does, does not recall
/// it: a write may still happen.
#[derive(Clone)]
pub struct Client {
    cluster: Cluster,
    id: ClientId,
    via: Option<NodeId>,
    bucket_type: Option<Bytes>,
    params: Params,
}

/// The causal context of a read. Send it with the write that replaces what was read.
#[derive(Clone, Debug)]
pub struct Context {
    clock: Clock,
    from: history::Context,
}

/// What a get found.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// One value for each sibling that is not a tombstone, oldest first. None if it was not found.
    pub values: Vec<Bytes>,
    /// The context, unless nothing at all is stored.
    pub context: Option<Context>,
    /// The whole object, with metadata, tombstones and any data type's state.
    pub object: Option<Object>,
}

impl Client {
    pub(super) fn new(cluster: Cluster, id: ClientId) -> Client {
        Client {
            cluster,
            id,
            via: None,
            bucket_type: None,
            params: Params::default(),
        }
    }

    /// The same client, sending to `node`. The default is the node of the machine on which the
    /// sending task is [placed](Cluster::place), or else the lowest node that is running.
    #[must_use]
    pub fn via(mut self, node: u16) -> Client {
        self.via = Some(NodeId(node));
        self
    }

    /// The same client, with Riak's request parameters, such as `r` or `timeout`.
    #[must_use]
    pub fn with_params(mut self, params: Params) -> Client {
        self.params = params;
        self
    }

    /// The same client, using the buckets of a type.
    #[must_use]
    pub fn with_type(mut self, bucket_type: &str) -> Client {
        self.bucket_type = Some(bucket_type.to_owned().into());
        self
    }

    /// A key, for a [`Request`] of your own.
    pub fn key(&self, bucket: &str, key: impl AsRef<[u8]>) -> Key {
        Bucket::typed(self.bucket_type.clone(), bucket.to_owned()).key(key.as_ref().to_vec())
    }

    /// Reads a key.
    pub async fn get(&self, bucket: &str, key: impl AsRef<[u8]>) -> Result<Fetched, Error> {
        let request = Request::get(self.key(bucket, key), self.params);
        self.fetch(request, None).await
    }

    /// Writes a value, in place of those that `context` covers. With `return_body` among the
    /// parameters it returns what is then stored.
    pub async fn put(
        &self,
        bucket: &str,
        key: impl AsRef<[u8]>,
        value: impl Into<Bytes>,
        context: Option<&Context>,
    ) -> Result<Fetched, Error> {
        let change = Change::Put(Arc::new(Content::new(value)));
        self.write(self.key(bucket, key), change, context).await
    }

    /// Deletes the values that `context` covers; without one, those that a read finds.
    pub async fn delete(
        &self,
        bucket: &str,
        key: impl AsRef<[u8]>,
        context: Option<&Context>,
    ) -> Result<(), Error> {
        let deleted = self.write(self.key(bucket, key), Change::Delete, context);
        deleted.await.map(drop)
    }

    /// Makes any change to a key: a put with metadata, or a data type's operation.
    pub async fn write(
        &self,
        key: Key,
        change: Change,
        context: Option<&Context>,
    ) -> Result<Fetched, Error> {
        let clock = context.map(|context| context.clock.clone());
        let request = Request::write(key, change, clock, self.params);
        self.fetch(request, context).await
    }

    /// Sends any request, such as a scan or a job, and returns its last response. The checks of
    /// scans cover only those that steps and workloads make.
    pub async fn request(&self, request: Request) -> Response {
        let context = match &request {
            Request::Write(write) if write.context.is_some() => history::Context::Unknown,
            _ => history::Context::None,
        };
        self.send(request, context).await.0
    }

    async fn fetch(&self, request: Request, context: Option<&Context>) -> Result<Fetched, Error> {
        let context = context.map_or(history::Context::None, |context| context.from);
        let (response, from) = self.send(request, context).await;
        if let Some(error) = response.error() {
            return Err(error.clone());
        }
        let Some(object) = response.object() else {
            return Ok(Fetched::default());
        };
        let contents = object.siblings().iter().map(|sibling| &sibling.content);
        let values = contents.filter(|content| !content.deleted && content.crdt.is_none());
        Ok(Fetched {
            values: values.map(|content| content.value.clone()).collect(),
            context: Some(Context {
                clock: object.clock().clone(),
                from,
            }),
            object: Some(object.clone()),
        })
    }

    /// Gives the last response, and how the history is to name a context that comes from it.
    fn send(
        &self,
        request: Request,
        context: history::Context,
    ) -> impl Future<Output = (Response, history::Context)> + Send {
        let shared = &*self.cluster.0;
        SendWrapper::new(shared.pump.drive(async move {
            let sim = &shared.pump.sim;
            let is_checked = shared.stage.get() == Stage::Running;
            if !is_checked {
                shared.settling.take().await;
            }
            let home = shared.pump.placement.machine_of(madsim::plugin::node());
            let via = self.via.or(home).unwrap_or_else(|| sim.lowest_running());
            let origin = Origin::new(self.id, via, self.next_cause());
            if sim.world().state(via) == State::Absent {
                let refused = Response::Refused(Error::ConnectionRefused);
                return (refused, history::Context::None);
            }
            let op = is_checked.then(|| sim.enter(&origin, &request, context));
            let response = exchange(sim, home, &origin, op.unwrap_or(OpId::NONE), request).await;
            if let Some(op) = op.filter(|_| shared.stage.get() != Stage::Finished) {
                sim.complete(op, &response);
            }
            let from = op.map_or(history::Context::Unknown, history::Context::From);
            (response, from)
        }))
    }

    /// The key of the draws of this client's next request.
    fn next_cause(&self) -> Cause {
        let shared = &self.cluster.0;
        let mut counts = shared.requests.borrow_mut();
        let count = counts.entry(self.id).or_default();
        let client = shared.pump.sim.cause("client").with(self.id.0.into());
        client.with(std::mem::replace(count, *count + 1))
    }
}

/// Sends a request from the machine `home`. One from outside the cluster meets no blocked link.
async fn exchange(
    sim: &Sim,
    home: Option<NodeId>,
    origin: &Origin,
    op: OpId,
    request: Request,
) -> Response {
    let is_blocked = |from, to| sim.world().blocked_from(from).contains(to);
    if home.is_some_and(|home| is_blocked(home, origin.via)) {
        sim.sleep(REFUSAL_TIME).await;
        return Response::Refused(Error::ConnectionRefused);
    }
    let response = sim.send(origin, op, request).last().await;
    match home.is_some_and(|home| is_blocked(origin.via, home)) {
        true => Response::Failed(Error::ConnectionClosed),
        false => response,
    }
}
