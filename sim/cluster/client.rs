//! A client of a [`Cluster`]. All that it does goes into the history.

use std::sync::Arc;

use bytes::Bytes;
use ringsim_store::props::Params;
use ringsim_store::ring::NodeId;
use ringsim_store::{Bucket, Change, Clock, Content, Error, Key, Object, Request, Response};
use send_wrapper::SendWrapper;

use super::Cluster;
use crate::history::{self, ClientId, OpId};
use crate::run::Origin;
use crate::world::State;

/// Sends requests to one node. Cloning is cheap, and a clone is the same client to the checks.
///
/// Dropping a request's future, as a timeout does, does not recall it: a write may still happen.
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
    op: OpId,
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

    /// The same client, sending to `node`. The default is the lowest node that is running.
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
        match self.send(request, context).await {
            Some((response, _)) => response,
            None => Response::Refused(Error::ConnectionRefused),
        }
    }

    async fn fetch(&self, request: Request, context: Option<&Context>) -> Result<Fetched, Error> {
        let from = context.map_or(history::Context::None, |c| history::Context::From(c.op));
        let sent = self.send(request, from).await;
        let (response, op) = sent.ok_or(Error::ConnectionRefused)?;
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
                op,
            }),
            object: Some(object.clone()),
        })
    }

    /// `None` if there is no node of the client's number.
    fn send(
        &self,
        request: Request,
        context: history::Context,
    ) -> impl Future<Output = Option<(Response, OpId)>> + Send {
        SendWrapper::new(async move {
            let shared = &self.cluster.0;
            let sim = &shared.pump.sim;
            let count = {
                let mut counts = shared.requests.borrow_mut();
                let count = counts.entry(self.id).or_default();
                std::mem::replace(count, *count + 1)
            };
            let cause = sim.cause("client").with(self.id.0.into()).with(count);
            let sending = async {
                let via = self.via.unwrap_or_else(|| sim.lowest_running());
                if via.0 == 0 || sim.world().state(via) == State::Absent {
                    return None;
                }
                Some(
                    sim.request(&Origin::new(self.id, via, cause), request, context)
                        .await,
                )
            };
            shared.pump.drive(sending).await
        })
    }
}
