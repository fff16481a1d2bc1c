//! A simulated cluster for your own async code, inside a `#[madsim::test]`.
//!
//! Your tasks, sleeps, timeouts and madsim nodes run beside the store, on one clock and one seed.
//! A node that you [place](Cluster::place) on one of the cluster's machines meets its faults.
//!
//! ```
//! use ringsim::{Check, Cluster, Verdict};
//!
//! # madsim::runtime::Runtime::new().block_on(async {
//! let cluster = Cluster::start("[defaults]\nw = 1\ndw = 1".parse()?)?;
//! let (left, right) = (cluster.client("ann").via(1), cluster.client("bob").via(5));
//!
//! cluster.partition(&[&[1, 2], &[3, 4, 5]]).await?;
//! left.put("carts", "ann", "tea", None).await?;
//! assert!(right.get("carts", "ann").await?.values.is_empty());
//!
//! let run = cluster.finish().await?;
//! assert_eq!(run.verdict(Check::NoStaleReads), Some(Verdict::Violated));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

mod client;
mod placement;
mod pump;

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use madsim::runtime::{Handle, NodeHandle};
use ringsim_store::Map;
use ringsim_store::ring::NodeId;
use send_wrapper::SendWrapper;

pub use client::{Client, Context, Fetched};

use crate::history::ClientId;
use crate::run::{Lock, Options, Run, Simulation, StepReport};
use crate::scenario::{Action, Error, NodeRef, Scenario, Step, Until, Wait};
use pump::Pump;

/// A running cluster. Clones share it, and it stops when the last of them and of its clients goes.
///
/// It can be moved between madsim's tasks and nodes, which all run on one thread.
#[derive(Clone)]
pub struct Cluster(SendWrapper<Rc<Shared>>);

struct Shared {
    pump: Rc<Pump>,
    steps: Cell<u64>,
    /// How many requests each client has made.
    requests: RefCell<Map<ClientId, u64>>,
    stage: Cell<Stage>,
    /// Held while the cluster settles, so that new requests wait and do not keep it busy.
    settling: Rc<Lock>,
}

/// How far [`Cluster::finish`] has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// New requests are entered in the history.
    Running,
    /// Only the ends of open ones are.
    Settling,
    /// The history has been handed over.
    Finished,
}

fn refs(nodes: &[u16]) -> Vec<NodeRef> {
    nodes.iter().map(|&node| NodeId(node).into()).collect()
}

impl Cluster {
    /// Starts the cluster of `scenario`, with its steps, workloads and chaos if it has any. The
    /// seed is madsim's (`MADSIM_TEST_SEED`), not the scenario's.
    ///
    /// # Panics
    /// Outside a madsim runtime.
    pub fn start(scenario: Scenario) -> Result<Cluster, Error> {
        Cluster::start_with(scenario, Options::default())
    }

    /// [`Cluster::start`], with Rust functions for jobs and hooks, or an observer.
    pub fn start_with(scenario: Scenario, options: Options) -> Result<Cluster, Error> {
        scenario.validate()?;
        let sim = Simulation::new(
            scenario,
            Handle::current().seed(),
            options,
            crate::run::Clients::Any,
        )?;
        sim.start();
        Ok(Cluster(SendWrapper::new(Rc::new(Shared {
            stage: Cell::new(Stage::Running),
            settling: sim.lock(),
            pump: Pump::start(sim),
            steps: Cell::new(0),
            requests: Default::default(),
        }))))
    }

    /// The client of this name. The checks that follow one client go by the name.
    pub fn client(&self, name: &str) -> Client {
        Client::new(self.clone(), self.0.pump.sim.client(name))
    }

    /// Puts a madsim node on the machine of the cluster's node `machine`, for good. From now on,
    /// faults in force included:
    ///
    /// - it is killed, restarted, paused and resumed with that machine;
    /// - its traffic to another placed node is blocked while the link between their machines is;
    /// - a [`Client`] that it uses sends to that machine, and reaches others over the same links.
    ///
    /// # Errors
    /// If there is no such machine, or the node is on another one, or it is madsim's main node.
    pub fn place(&self, node: &NodeHandle, machine: u16) -> Result<(), Error> {
        let pump = &self.0.pump;
        pump.placement.add(&pump.sim, node.id(), NodeId(machine))
    }

    /// Runs one step, written as in a scenario: `{ do = "skew", node = 2, by = "-30s" }`.
    pub async fn step(&self, text: &str) -> Result<StepReport, Error> {
        let unreadable = |cause: toml::de::Error| Error::new(cause.to_string());
        let value = toml::de::ValueDeserializer::parse(text.trim()).map_err(unreadable)?;
        let value = serde::Deserialize::deserialize(value).map_err(unreadable)?;
        self.run_step(Step::from_json(&value)?).await
    }

    /// Runs one step that was built in code.
    pub fn run_step(&self, step: Step) -> impl Future<Output = Result<StepReport, Error>> + Send {
        SendWrapper::new(async move {
            let sim = &self.0.pump.sim;
            let cause = sim.cause("library").with(self.0.steps.get());
            self.0.steps.update(|count| count + 1);
            self.unless_stalled(sim.step(&step, cause)).await?
        })
    }

    async fn act(&self, action: Action) -> Result<(), Error> {
        self.run_step(action.into()).await.map(drop)
    }

    /// Splits the nodes into groups, which notice at once.
    pub async fn partition(&self, groups: &[&[u16]]) -> Result<(), Error> {
        self.split(groups, false).await
    }

    /// Splits the nodes into groups, which notice only after `detect_after`.
    pub async fn partition_silently(&self, groups: &[&[u16]]) -> Result<(), Error> {
        self.split(groups, true).await
    }

    async fn split(&self, groups: &[&[u16]], silent: bool) -> Result<(), Error> {
        let groups = groups.iter().map(|group| refs(group)).collect();
        self.act(Action::Partition { groups, silent }).await
    }

    /// Mends every partition and cut.
    pub async fn heal(&self) -> Result<(), Error> {
        let (from, to, silent) = Default::default();
        self.act(Action::Heal { from, to, silent }).await
    }

    /// Kills a node's process. Its disk stays.
    pub async fn kill(&self, node: u16) -> Result<(), Error> {
        let node = refs(&[node]);
        self.act(Action::Kill { node }).await
    }

    /// Starts a node again.
    pub async fn restart(&self, node: u16) -> Result<(), Error> {
        let (node, silent) = (refs(&[node]), false);
        self.act(Action::Start { node, silent }).await
    }

    /// Waits until handoff, repairs and reaps are done, and no request is open.
    pub async fn wait_until_quiet(&self) -> Result<(), Error> {
        self.act(Action::Wait(Wait::Until(Until::Quiet))).await
    }

    /// Waits for the scenario's own steps and workloads, lifts every fault, waits for quiet, and
    /// checks all that clients have done. Requests that are sent once the faults have been lifted
    /// wait until it returns, and are then served but not checked.
    pub fn finish(self) -> impl Future<Output = Result<Run, Error>> + Send {
        SendWrapper::new(async move {
            let (sim, stage) = (&self.0.pump.sim, &self.0.stage);
            self.unless_stalled(sim.wait_for(|_| sim.is_done())).await?;
            if stage.get() != Stage::Running {
                return Err(Error::new("the cluster has already been finished"));
            }
            let _held = self.0.settling.join();
            stage.set(Stage::Settling);
            self.unless_stalled(sim.settle()).await?;
            // Tasks that have just been answered, or thawed, have yet to enter their answers.
            madsim::time::sleep(Duration::from_millis(1)).await;
            stage.set(Stage::Finished);
            Ok(sim.finish())
        })
    }

    async fn unless_stalled<T>(&self, future: impl Future<Output = T>) -> Result<T, Error> {
        const HOUR: Duration = Duration::from_secs(3600);
        let pump = &self.0.pump;
        let mut future = pin!(pump.drive(future));
        loop {
            match madsim::time::timeout(HOUR, future.as_mut()).await {
                Ok(value) => return pump.sim.check().map(|()| value),
                Err(_) if pump.sim.has_stalled() => return Err(pump.sim.stalled()),
                Err(_) => {}
            }
        }
    }
}
