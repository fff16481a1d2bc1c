//! One client's connection to one node, whatever its protocol.

use std::{
    cell::RefCell,
    future::poll_fn,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use ringsim_store::{
    Catalog, Error, Key, Map, Request, Response,
    mapreduce::{self, JobError, Submission},
    ring::{NodeId, NodeSet, Preflist},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    RIAK_VERSION,
    engine::{Engine, Errand},
    node_name,
};
use crate::world::State;

/// What a connection can ask of its node. Its requests go into the history and the recording.
///
/// Call [`Session::awake`] before answering anything. When the node stops, the connection's task
/// is dropped.
pub struct Session {
    pub(super) engine: Rc<Engine>,
    node: NodeId,
    /// Its name in the history.
    client: RefCell<Rc<str>>,
}

/// A MapReduce job that is ready to be submitted.
pub struct Job {
    submission: Submission,
    source: Bytes,
}

/// The responses to one request. The request goes on if this is dropped.
pub struct Responses(mpsc::UnboundedReceiver<Response>);

/// What a request gets if the simulation ends first.
const CUT_OFF: Response = Response::Failed(Error::ConnectionClosed);

impl Responses {
    /// The next response, or `None` after the one that [`Response::is_last`].
    pub async fn next(&mut self) -> Option<Response> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// As [`Responses::next`].
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Response>> {
        self.0.poll_recv(context)
    }

    /// The last response, passing over the others.
    pub async fn last(mut self) -> Response {
        let mut last = CUT_OFF;
        while let Some(response) = self.next().await {
            last = response;
        }
        last
    }
}

impl Session {
    pub(super) fn new(engine: Rc<Engine>, node: NodeId) -> Session {
        let client = RefCell::new(format!("c{}", engine.serial()).into());
        Session {
            engine,
            node,
            client,
        }
    }

    /// The node.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// Waits for as long as the node is paused.
    pub async fn awake(&self) {
        let is_awake = |states: &Vec<State>| states[self.node.index()] != State::Paused;
        // The sender is the engine's, which this keeps alive.
        let _ = self.engine.states().wait_for(is_awake).await;
    }

    /// Names the client, for the checks that follow one. Until then a connection is a client.
    pub fn set_client_id(&self, id: &[u8]) {
        const LONGEST: usize = 64;
        let id = id[..id.len().min(LONGEST)].escape_ascii().to_string();
        self.client.replace(id.into());
    }

    fn errand(&self, mut request: Request, source: Option<Bytes>) -> Errand {
        // Riak stores a bucket's `sloppy_quorum`, and reads only a request's.
        let is_strict = |key: &Key| self.catalog(|it| !it.props_of(key.bucket()).sloppy_quorum);
        if request.key().is_some_and(is_strict) {
            match &mut request {
                Request::Get { params, .. } => _ = params.sloppy_quorum.get_or_insert(true),
                Request::Write(write) => {
                    _ = Arc::make_mut(write)
                        .params
                        .sloppy_quorum
                        .get_or_insert(true)
                }
                _ => {}
            }
        }
        Errand {
            node: self.node,
            client: self.client.borrow().clone(),
            request,
            source,
            in_place_of: None,
        }
    }

    /// Sends a request that has one response, and waits for it. For a job, see [`Session::submit`].
    pub async fn request(&self, request: Request) -> Response {
        self.request_in_place_of(request, None).await
    }

    /// The same, for a put whose condition holds only of the value that was `found`, or of none.
    pub async fn request_in_place_of(
        &self,
        request: Request,
        found: Option<Option<Bytes>>,
    ) -> Response {
        let errand = Errand {
            in_place_of: found,
            ..self.errand(request, None)
        };
        let (sender, response) = oneshot::channel();
        let mut sender = Some(sender);
        self.engine.submit(errand, move |response| {
            if let Some(sender) = sender.take_if(|_| response.is_last()) {
                // The client may have gone.
                let _ = sender.send(response);
            }
        });
        response.await.unwrap_or(CUT_OFF)
    }

    /// Sends a request that may have several responses.
    pub fn stream(&self, request: Request) -> Responses {
        self.stream_errand(self.errand(request, None))
    }

    fn stream_errand(&self, errand: Errand) -> Responses {
        let (sender, responses) = mpsc::unbounded_channel();
        self.engine
            .submit(errand, move |response| _ = sender.send(response));
        Responses(responses)
    }

    /// Sends a job.
    pub fn submit(&self, job: Job) -> Responses {
        let request = Request::MapReduce(Arc::new(job.submission));
        self.stream_errand(self.errand(request, Some(job.source)))
    }

    /// Looks at the properties of buckets and types, and at search indexes.
    pub fn catalog<T>(&self, look: impl FnOnce(&Catalog) -> T) -> T {
        look(self.engine.sim.world().node(self.node).catalog())
    }

    /// A key's preflist as the node sees it, unless its bucket's type does not exist.
    pub fn preflist(&self, key: &Key) -> Option<Preflist> {
        let world = self.engine.sim.world();
        let node = world.node(self.node);
        (node.catalog().props(key.bucket())).map(|_| node.preflist(key))
    }

    /// Letters and digits that no other call gets, for a new key or a multipart boundary.
    pub fn unique_id(&self) -> String {
        let serial = self.engine.serial();
        format!(
            "{:016x}{serial:06x}",
            self.engine.sim.cause("id").with(serial).0
        )
    }

    /// What the node shows at `/stats`.
    pub fn stats(&self) -> Value {
        let world = self.engine.sim.world();
        let node = world.node(self.node);
        let names = |nodes: NodeSet| Vec::from_iter(nodes.iter().map(node_name));
        let mut owned = Map::<NodeId, usize>::default();
        for &owner in node.ring().owners() {
            *owned.entry(owner).or_default() += 1;
        }
        owned.sort_keys();
        let shares = owned
            .iter()
            .map(|(&owner, count)| format!("{{'{}',{count}}}", node_name(owner)));
        let traffic = self
            .engine
            .ledger
            .borrow()
            .traffic
            .get(&self.node)
            .copied()
            .unwrap_or_default();
        let backend = json!(world.config().backend);
        let backend = backend
            .as_str()
            .unwrap_or_default()
            .replace("level", "elevel");
        json!({
            "nodename": node_name(self.node),
            "connected_nodes": names(node.sees_up().iter().filter(|&it| it != self.node).collect()),
            "ring_members": names(owned.keys().copied().collect()),
            "ring_num_partitions": node.ring().size(),
            "ring_creation_size": node.ring().size(),
            "ring_ownership": format!("[{}]", Vec::from_iter(shares).join(",")),
            "storage_backend": format!("riak_kv_{backend}_backend"),
            "node_gets_total": traffic.gets,
            "node_puts_total": traffic.puts,
            "riak_kv_version": RIAK_VERSION,
            "ringsim_version": env!("CARGO_PKG_VERSION"),
        })
    }
}

impl Job {
    /// Reads a job in Riak's JSON. If it `streams`, its outputs come as they are made.
    ///
    /// # Errors
    /// If it is not a job.
    pub fn parse(source: Bytes, streams: bool) -> Result<Job, JobError> {
        let submission = Submission {
            stream: streams,
            ..mapreduce::Job::parse(&source)?.into()
        };
        Ok(Job { submission, source })
    }
}
