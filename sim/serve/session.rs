//! One client's connection to one node, whatever its protocol.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use bytes::Bytes;
use itertools::Itertools;
use ringsim_store::{
    Bucket, Catalog, Error, Key, Request, Response,
    ring::{NodeId, NodeSet, Preflist},
};
use serde_json::{Value, json};

use super::{
    RIAK_VERSION,
    engine::{Engine, Errand, Responses},
    node_name,
    seat::{Seat, sleep_in},
};
use crate::run::StepReport;
use crate::scenario::Step;
use crate::world::State;

/// What a connection can ask of its node. Its requests go into the history and the recording.
///
/// Answer everything within [`Session::attend`]. When the node stops, the connection's task
/// is dropped.
pub struct Session {
    pub(super) engine: Rc<Engine>,
    /// The node.
    pub node: NodeId,
    /// Its name in the history.
    client: RefCell<Rc<str>>,
    /// The process that it belongs to, if the run is in lockstep with a program.
    pub(super) seat: Option<Rc<Seat>>,
}

/// What a request gets if the simulation ends first.
const CUT_OFF: Response = Response::Failed(Error::ConnectionClosed);

/// The last response, passing over the others.
pub async fn last(mut responses: Responses) -> Response {
    let mut last = CUT_OFF;
    while let Some(response) = responses.recv().await {
        last = response;
    }
    last
}

impl Session {
    pub(super) fn new(engine: Rc<Engine>, node: NodeId) -> Session {
        let client = RefCell::new(format!("c{}", engine.serial()).into());
        Session {
            engine,
            node,
            client,
            seat: None,
        }
    }

    /// A connection of a program's process.
    #[cfg(unix)]
    pub(super) fn seated(engine: Rc<Engine>, seat: Rc<Seat>) -> Session {
        let nodes = usize::from(engine.sim.scenario().cluster.nodes);
        Session {
            node: NodeId::from_index(seat.number.saturating_sub(1) as usize % nodes),
            client: RefCell::new(seat.name.clone()),
            seat: Some(seat),
            engine,
        }
    }

    /// Works out an `answer`, once the node is not paused or the program's turn has come.
    pub async fn attend<T>(&self, answer: impl Future<Output = T>) -> T {
        if let Some(seat) = &self.seat {
            return seat.attend(answer).await;
        }
        let is_awake = |states: &Vec<State>| states[self.node.index()] != State::Paused;
        // The sender is the engine's, which this keeps alive.
        let _ = self.engine.states().wait_for(is_awake).await;
        answer.await
    }

    /// Runs a step through its node, and gives its report unless it could not be run.
    pub(super) async fn step(&self, mut step: Step) -> Option<StepReport> {
        let (sim, stepper) = (&self.engine.sim, crate::run::Sim::clone(&self.engine.sim));
        step.via = Some(self.route().into());
        let Some(seat) = &self.seat else {
            return self.engine.step(step).await.ok()?;
        };
        let cause = seat.draw(sim);
        let work = async move { stepper.step(&step, cause).await.ok() };
        seat.wait_for(sim, work).await?
    }

    /// The node that its next request goes to.
    fn route(&self) -> NodeId {
        (self.seat.as_ref()).map_or(self.node, |seat| seat.route(&self.engine.sim))
    }

    /// Names the client, for the checks that follow one. Until then a connection is a client.
    pub fn set_client_id(&self, id: &[u8]) {
        const LONGEST: usize = 64;
        let id = id[..id.len().min(LONGEST)].escape_ascii().to_string();
        if self.seat.is_none() {
            self.client.replace(id.into());
        }
    }

    fn errand(&self, mut request: Request) -> Errand {
        // Riak stores a bucket's `sloppy_quorum`, and reads only a request's.
        let is_strict = |key: &Key| self.catalog(|it| !it.props_of(key.bucket()).sloppy_quorum);
        if request.key().is_some_and(is_strict) {
            match &mut request {
                Request::Get { params, .. } => _ = params.sloppy_quorum.get_or_insert(true),
                Request::Write(write) => {
                    let params = &mut Arc::make_mut(write).params;
                    params.sloppy_quorum.get_or_insert(true);
                }
                _ => {}
            }
        }
        Errand {
            node: self.route(),
            seat: self.seat.clone(),
            client: self.client.borrow().clone(),
            request,
            source: None,
            in_place_of: None,
        }
    }

    /// Sends a request that has one response, and waits for it. For a job, see [`Session::submit`].
    pub async fn request(&self, request: Request) -> Response {
        if let Some(seat) = &self.seat
            && let Some(time) = sleep_in(&request)
        {
            seat.sleep(&self.engine.sim, &time).await;
            return Response::NotFound(None);
        }
        last(self.stream(request)).await
    }

    /// The same, for a put whose condition holds only of the value that was `found`, or of none.
    pub async fn request_in_place_of(
        &self,
        request: Request,
        found: Option<Option<Bytes>>,
    ) -> Response {
        let mut errand = self.errand(request);
        errand.in_place_of = found;
        last(self.engine.submit(errand)).await
    }

    /// Sends a request that may have several responses.
    pub fn stream(&self, request: Request) -> Responses {
        self.engine.submit(self.errand(request))
    }

    /// Sends a job, which was read from `source`.
    pub fn submit(&self, job: Request, source: Bytes) -> Responses {
        let mut errand = self.errand(job);
        errand.source = Some(source);
        self.engine.submit(errand)
    }

    /// Whether a bucket's type exists.
    pub fn knows(&self, bucket: &Bucket) -> bool {
        self.catalog(|catalog| catalog.props(bucket).is_some())
    }

    /// Looks at the properties of buckets and types, and at search indexes.
    pub fn catalog<T>(&self, look: impl FnOnce(&Catalog) -> T) -> T {
        look(self.engine.sim.world().node(self.node).catalog())
    }

    /// A key's preflist as the node sees it, unless its bucket's type does not exist.
    pub fn preflist(&self, key: &Key) -> Option<Preflist> {
        let preflist = || self.engine.sim.world().node(self.node).preflist(key);
        self.knows(key.bucket()).then(preflist)
    }

    /// Letters and digits that no other call gets, for a new key or a multipart boundary.
    pub fn unique_id(&self) -> String {
        let serial = self.engine.serial();
        let draw = self.engine.sim.cause("id").with(serial).0;
        format!("{draw:016x}{serial:06x}")
    }

    /// What the node shows at `/stats`.
    pub fn stats(&self) -> Value {
        let world = self.engine.sim.world();
        let node = world.node(self.node);
        let names = |nodes: NodeSet| Vec::from_iter(nodes.iter().map(node_name));
        let owners = node.ring().owners().iter().copied();
        let owned = owners.clone().sorted().dedup_with_count();
        let mut shares = owned.map(|(count, owner)| format!("{{'{}',{count}}}", node_name(owner)));
        let ledger = self.engine.ledger.borrow();
        let traffic = ledger.traffic.get(&self.node).copied().unwrap_or_default();
        let backend = json!(world.config().backend);
        let backend = backend.as_str().unwrap_or_default();
        json!({
            "nodename": node_name(self.node),
            "connected_nodes": names(node.sees_up().iter().filter(|&it| it != self.node).collect()),
            "ring_members": names(owners.collect()),
            "ring_num_partitions": node.ring().size(),
            "ring_creation_size": node.ring().size(),
            "ring_ownership": format!("[{}]", shares.join(",")),
            "storage_backend": format!("riak_kv_{}_backend", backend.replace("level", "elevel")),
            "node_gets_total": traffic.gets,
            "node_puts_total": traffic.puts,
            "riak_api_version": RIAK_VERSION,
            "riak_core_version": RIAK_VERSION,
            "riak_kv_version": RIAK_VERSION,
            "riak_pipe_version": RIAK_VERSION,
            "ringsim_version": env!("CARGO_PKG_VERSION"),
        })
    }
}
