//! A run in progress: a world, its history, and the tasks that drive them.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::Deref;
use std::rc::Rc;

use ringsim_store::Cause;
use ringsim_store::time::{Nanos, SECOND};

use super::actor::Stage;
use super::failover::Failover;
use super::recorder::Recorder;
use super::steps::Notebook;
use super::tasks::{Lock, Mailbox, Tasks};
use super::{Clients, Options, Own, nodes};
use crate::scenario::{Error, Scenario};
use crate::script::Engines;
use crate::world::World;

/// A run in which nothing has been due or answered for this long will never finish.
pub(super) const STALL: Nanos = 86_400 * SECOND;

/// Owns a run. It dereferences to the [`Sim`] that its tasks share.
pub struct Simulation(Sim);

/// A handle to a run. Cloning is cheap. What it lends must not be held across an `await`.
#[derive(Clone)]
pub struct Sim(Rc<Shared>);

struct Shared {
    scenario: Scenario,
    seed: u64,
    world: RefCell<World>,
    recorder: RefCell<Recorder>,
    notebook: RefCell<Notebook>,
    failover: RefCell<Failover>,
    own: RefCell<Own>,
    /// For the scripts that are clients or invariants.
    stage: Option<Stage>,
    tasks: Rc<Tasks>,
    /// The latest time at which something has happened, or is due to.
    horizon: Cell<Nanos>,
    failure: RefCell<Option<Error>>,
}

impl Simulation {
    /// The cluster of `scenario`, at time zero. Nothing runs until [`Sim::start`], or until tasks
    /// are spawned, and time moves only while it is driven, as by [`Sim::run_tasks`].
    pub fn new(
        scenario: Scenario,
        seed: u64,
        options: Options,
        clients: Clients,
    ) -> Result<Simulation, Error> {
        let files = scenario.javascript_sources().collect();
        let draws = scenario.timing.unwrap_or(seed);
        let mut engines = Engines::new(draws, files, options.functions, options.script_limits);
        let place = if scenario.scripts.is_empty() {
            "javascript"
        } else {
            "scripts"
        };
        let stage = Stage::new(&scenario, Cause(draws), options.script_limits, place)?;
        if stage.is_none() {
            (engines.load()).map_err(|error| scenario.error_at(place, error.to_string()))?;
        }
        let mut world = World::new(&scenario, seed, engines);
        if let Some(observer) = options.observer {
            world.watch(observer);
        }
        let sim = Sim(Rc::new(Shared {
            scenario,
            seed,
            world: RefCell::new(world),
            recorder: RefCell::new(Recorder::new(options.journal)),
            notebook: RefCell::default(),
            failover: RefCell::default(),
            own: RefCell::default(),
            stage,
            tasks: Rc::default(),
            horizon: Cell::new(0),
            failure: RefCell::new(None),
        }));
        let simulation = Simulation(sim);
        simulation.notebook().without = options.without;
        nodes::add_network_rules(&simulation)?;
        simulation.found_ensembles(clients);
        Ok(simulation)
    }

    /// Drops every task. They hold handles, so they would keep the run alive.
    pub fn abandon(&self) {
        self.tasks().clear();
    }
}

impl Deref for Simulation {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl Sim {
    /// The scenario that is being run.
    #[inline]
    pub fn scenario(&self) -> &Scenario {
        &self.0.scenario
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// The key of the run's draws for one purpose.
    pub fn cause(&self, purpose: &str) -> Cause {
        Cause(self.0.seed).named(purpose)
    }

    /// The world.
    #[inline]
    pub fn world(&self) -> RefMut<'_, World> {
        self.0.world.borrow_mut()
    }

    /// The history so far, and what names things in it.
    #[inline]
    pub fn recorder(&self) -> RefMut<'_, Recorder> {
        self.0.recorder.borrow_mut()
    }

    #[inline]
    pub(super) fn failover(&self) -> RefMut<'_, Failover> {
        self.0.failover.borrow_mut()
    }

    /// What users' own code has done so far.
    pub(crate) fn own(&self) -> RefMut<'_, Own> {
        self.0.own.borrow_mut()
    }

    pub(super) fn stage(&self) -> &Stage {
        (self.0.stage.as_ref()).expect("only a scenario with such scripts has actors")
    }

    pub(super) fn notebook(&self) -> RefMut<'_, Notebook> {
        self.0.notebook.borrow_mut()
    }

    #[inline]
    pub(super) fn tasks(&self) -> &Rc<Tasks> {
        &self.0.tasks
    }

    /// The time since the run began.
    #[inline]
    pub fn now(&self) -> Nanos {
        self.0.world.borrow().now()
    }

    /// Starts a task. It may wait only for what a `Sim` offers.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.tasks().spawn(Box::pin(task));
    }

    /// Starts a task whose error ends the run.
    pub fn spawn_vital(&self, task: impl Future<Output = Result<(), Error>> + 'static) {
        let sim = self.clone();
        self.spawn(async move { task.await.unwrap_or_else(|error| sim.fail(error)) });
    }

    /// As [`Sim::spawn_vital`], for a task that keeps chaos going until it ends, or until `deadline`.
    pub(crate) fn spawn_work(
        &self,
        deadline: Nanos,
        task: impl Future<Output = Result<(), Error>> + 'static,
    ) {
        let (sim, entry) = (
            self.clone(),
            self.notebook().work.deadlines.insert(deadline),
        );
        self.spawn_vital(async move {
            let result = task.await;
            sim.notebook().work.deadlines.try_remove(entry);
            result
        });
    }

    /// Ends the run with an error, unless it has one.
    pub fn fail(&self, error: Error) {
        self.0.failure.borrow_mut().get_or_insert(error);
    }

    /// Takes the error that has ended the run, if there is one.
    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        if let Some(fatal) = self.0.world.borrow().engines.fatal() {
            return Err(self.stuck(fatal.to_string()));
        }
        self.0.failure.take().map_or(Ok(()), Err)
    }

    /// A new lock.
    pub fn lock(&self) -> Rc<Lock> {
        Lock::new(self.tasks())
    }

    /// Waits until `time`. It returns at once if that has come.
    pub async fn sleep_until(&self, time: Nanos) {
        if time > self.now() {
            self.expect_by(time);
            self.alarm(time).await;
        }
    }

    /// Waits for `duration`.
    pub async fn sleep(&self, duration: Nanos) {
        self.sleep_until(self.now() + duration).await;
    }

    /// Lets the tasks that are ready run first. No time passes, and no event happens.
    pub(super) async fn yield_now(&self) {
        let mailbox = Mailbox::new(self.tasks());
        let (tasks, token) = (self.tasks().clone(), mailbox.token);
        self.spawn(async move { tasks.post(token, None) });
        mailbox.rung().await;
    }

    /// Waits until `time` and the events due by then, without counting that as progress.
    pub(super) async fn alarm(&self, time: Nanos) {
        let mailbox = Mailbox::new(self.tasks());
        self.world().alarm(time, mailbox.token);
        mailbox.rung().await;
    }

    #[inline]
    pub(super) fn expect_by(&self, time: Nanos) {
        self.0.horizon.set(self.0.horizon.get().max(time));
    }

    /// The time at which a run that still waits is taken never to finish.
    #[inline]
    pub(super) fn stall_time(&self) -> Nanos {
        self.0.horizon.get() + STALL
    }

    /// Whether every task has ended.
    pub fn is_done(&self) -> bool {
        self.tasks().is_empty()
    }

    /// An error that points at the step that began last and has not ended.
    pub(super) fn stuck(&self, message: impl Into<String>) -> Error {
        let place = self.notebook().current().unwrap_or_default();
        self.scenario().error_at(place, message)
    }
}
