//! Real ports in front of a simulated cluster: Riak's two protocols, and a control port.
//!
//! The simulation and every connection are tasks of one thread, so a request crosses no thread.
//! A protocol's connection talks to its node through a [`Session`].

mod clock;
mod control;
mod engine;
mod forms;
mod http;
mod ledger;
mod pb;
mod ports;
#[cfg(unix)]
pub mod programs;
mod recording;
mod seat;
mod session;
mod settings;
mod transcribe;

use std::{mem::take, rc::Rc};

use ringsim_store::ring::NodeId;
use tokio::{net::TcpStream, runtime, sync::Mutex, task::LocalSet};

pub use clock::Clock;
pub use ports::{Addresses, Layout};
pub use recording::Sink;

use crate::scenario::{Error, Scenario};
use engine::{Engine, Responses};
use http::Guard;
use ports::{NodeAddresses, Port};
use session::Session;

/// The version of Riak that the nodes claim to be. Clients turn features on by it.
pub const RIAK_VERSION: &str = "3.2.0";
/// The most bytes in an HTTP body or a Protocol Buffers frame. Riak's largest object is 50 MB.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// A node's Erlang name.
pub fn node_name(node: NodeId) -> String {
    format!("dev{node}@127.0.0.1")
}

/// How to serve a scenario's cluster.
pub struct Options {
    /// The ports.
    pub layout: Layout,
    /// Host names that HTTP requests may use, besides `localhost` and IP addresses.
    pub allowed_hosts: Vec<String>,
    /// How simulated time relates to the wall's.
    pub clock: Clock,
    /// How many operations the checks see. Later ones are served, and not kept.
    pub max_history: usize,
    /// Is given the session so far, as a scenario: at the start, as it grows, and at the end.
    pub record: Option<Sink>,
    /// Is told what the user should know, such as that a limit has been reached.
    pub warn: fn(&str),
}

/// Runs the scenario's steps, opens the ports, calls `ready`, and serves until `stop` ends.
///
/// # Errors
/// If a port cannot be had, a step cannot be run, or the recording cannot be written.
pub fn serve(
    mut scenario: Scenario,
    mut options: Options,
    ready: impl FnOnce(&Addresses) -> Result<(), Error>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    if !scenario.workloads.is_empty() || scenario.chaos.is_some() {
        (options.warn)("the scenario's workloads and chaos do not run in a served cluster");
        (scenario.workloads, scenario.chaos) = (Vec::new(), None);
        scenario
            .expect
            .holds
            .retain(|it| *it != crate::Check::ClientsPass);
    }
    crate::script::start_watchdog();
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::new(format!("cannot start: {cause}")))?;
    let (steps, gap) = (take(&mut scenario.steps), take(&mut scenario.gap));
    let nodes = (0..scenario.cluster.nodes.into()).map(|index| options.layout.node(index));
    let server = Rc::new(Server {
        nodes: Mutex::new(nodes.collect::<Result<_, _>>()?),
        guard: Guard(take(&mut options.allowed_hosts)),
        layout: options.layout,
        engine: Engine::new(scenario, options)?,
    });
    let mut control = server.layout.control()?;
    let serving = async {
        server.engine.prepare(steps, gap).await?;
        server.follow_nodes().await?;
        let shared = server.clone();
        control.open(move |stream| control::serve(stream, shared.clone()))?;
        server.engine.save_recording()?;
        ready(&Addresses {
            nodes: server.addresses().await,
            control: control.address,
        })?;
        let mut states = server.engine.states();
        while states.changed().await.is_ok() {
            if let Err(error) = server.follow_nodes().await {
                server.engine.warn(error.message());
            }
        }
        Ok(())
    };
    LocalSet::new().block_on(&runtime, async {
        // A task of its own is woken without a system call.
        tokio::task::spawn_local(clock::drive(server.engine.clone()));
        tokio::select! {
            failure = serving => failure,
            () = stop => server.engine.save_recording(),
        }
    })
}

/// A served cluster.
struct Server {
    engine: Rc<Engine>,
    guard: Guard,
    layout: Layout,
    /// Each node's HTTP and Protocol Buffers port.
    nodes: Mutex<Vec<(Port, Port)>>,
}

impl Server {
    /// Opens the ports of the nodes that are alive, new ones too, and closes the others.
    async fn follow_nodes(self: &Rc<Self>) -> Result<(), Error> {
        let mut nodes = self.nodes.lock().await;
        let states = self.engine.states().borrow().clone();
        let mut outcome = Ok(());
        for (index, state) in states.into_iter().enumerate() {
            if index == nodes.len() {
                nodes.push(self.layout.node(index)?);
            }
            let ((http, pb), node) = (&mut nodes[index], NodeId::from_index(index));
            if state.is_alive() {
                let (server, engine) = (self.clone(), self.engine.clone());
                let serve_pb = move |stream| pb::serve(stream, Session::new(engine.clone(), node));
                outcome = outcome
                    .and(http.open(move |stream| server.clone().serve_http(stream, node)))
                    .and(pb.open(serve_pb));
            } else {
                http.close().await;
                pb.close().await;
            }
        }
        outcome
    }

    async fn addresses(&self) -> Vec<NodeAddresses> {
        let addresses = |(http, pb): &(Port, Port)| NodeAddresses {
            http: http.address,
            pb: pb.address,
        };
        self.nodes.lock().await.iter().map(addresses).collect()
    }

    async fn serve_http(self: Rc<Self>, stream: TcpStream, node: NodeId) {
        let session = Session::new(self.engine.clone(), node);
        let answer = async |call: http::Call| {
            if let Some(id) = call.header_bytes("x-riak-clientid") {
                session.set_client_id(&id);
            }
            session.attend(http::route(&call, &session)).await
        };
        http::connection::serve(stream, &self.guard, answer).await;
    }
}
