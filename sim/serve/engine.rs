//! The served simulation. Requests and steps enter it here, as the steps of a run would.

use std::{
    cell::{Cell, RefCell, RefMut},
    future::poll_fn,
    pin::pin,
    rc::Rc,
    slice::from_ref,
    task::Poll,
};

use bytes::Bytes;
use ringsim_store::{
    Cause, Request, Response,
    ring::NodeId,
    time::{MICROSECOND, SECOND, nanos},
};
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Clock, Options,
    clock::Pace,
    ledger::{Ledger, Verdicts},
    recording::Recording,
    seat::Seat,
    transcribe,
};
use crate::{
    history::{OpId, ValueId},
    run::{self, Origin, Sim, Simulation, StepCauses, StepReport},
    scenario::{Action, Error, Scenario, Step, Time, TimeRange, Wait, limits},
    world::State,
};

/// A request, and who sends it where.
pub(super) struct Errand {
    pub node: NodeId,
    pub client: Rc<str>,
    pub seat: Option<Rc<Seat>>,
    pub request: Request,
    /// A job as it was written.
    pub source: Option<Bytes>,
    /// For a put whose condition the port has tested: the value that it found, if any.
    pub in_place_of: Option<Option<Bytes>>,
}

/// The responses to one request, up to the one that [`Response::is_last`]. The request goes on if
/// this is dropped.
pub type Responses = mpsc::UnboundedReceiver<Response>;

pub(super) struct Engine {
    pub sim: Simulation,
    pub pace: Rc<Pace>,
    pub ledger: RefCell<Ledger>,
    recording: Option<RefCell<Recording>>,
    causes: RefCell<StepCauses>,
    /// By node.
    states: watch::Sender<Vec<State>>,
    serial: Cell<u64>,
    warn: fn(&str),
}

impl Engine {
    pub fn new(scenario: Scenario, options: Options) -> Result<Rc<Engine>, Error> {
        let recording = |sink| RefCell::new(Recording::new(sink, options.warn));
        let seed = scenario.seed;
        let sim = Simulation::new(scenario, seed, run::Options::default(), run::Clients::Any)?;
        Ok(Rc::new(Engine {
            pace: Pace::new(options.clock),
            recording: options.record.map(recording),
            ..Engine::around(sim, options.max_history, options.warn)
        }))
    }

    /// One whose sessions all have seats. Whoever has those moves the simulation.
    #[cfg(unix)]
    pub fn in_lockstep(sim: Simulation) -> Rc<Engine> {
        Rc::new(Engine::around(sim, usize::MAX, |_| ()))
    }

    fn around(sim: Simulation, max_history: usize, warn: fn(&str)) -> Engine {
        let engine = Engine {
            pace: Pace::new(Clock::Manual),
            ledger: RefCell::new(Ledger::new(max_history, warn)),
            recording: None,
            causes: RefCell::new(StepCauses::new(sim.cause("steps"))),
            states: watch::Sender::default(),
            serial: Cell::new(0),
            warn,
            sim,
        };
        engine.publish_states();
        engine
    }

    pub fn warn(&self, message: &str) {
        (self.warn)(message);
    }

    /// A number that no other call gets.
    pub fn serial(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    /// The state of each node, and its changes.
    pub fn states(&self) -> watch::Receiver<Vec<State>> {
        self.states.subscribe()
    }

    fn publish_states(&self) {
        let world = self.sim.world();
        let last = world.nodes().iter().last();
        let count = last.map_or(0, |last| last.index() + 1);
        let states = (0..count).map(|index| world.state(NodeId::from_index(index)));
        if !states.clone().eq(self.states.borrow().iter().copied()) {
            self.states.send_replace(states.collect());
        }
    }

    /// Deals with what has come of the simulation's last turn.
    pub fn review(&self) {
        self.publish_states();
        self.ledger.borrow().tidy(&self.sim);
        if let Err(error) = self.sim.check() {
            self.warn(error.message());
            self.sim.world().engines.recover();
        }
        if let Some(mut recording) = self.recording() {
            recording.save_if_due(&self.sim);
        }
    }

    /// The verdicts so far. A client is answered before the slowest replica has had its say, so
    /// a cluster without faults first gets up to a second for such messages to arrive.
    pub fn verdicts(&self) -> Verdicts {
        let sim = &self.sim;
        self.pace.catch_up(sim, 0);
        let limit = sim.now() + SECOND;
        let next_straggler = || {
            let world = sim.world();
            let is_due = world.faults_in_force().is_empty() && world.has_stragglers();
            world.next_time().filter(|&time| is_due && time <= limit)
        };
        while let Some(time) = next_straggler() {
            sim.advance(time);
        }
        self.ledger.borrow().verdicts(sim)
    }

    pub fn save_recording(&self) -> Result<(), Error> {
        self.recording().map_or(Ok(()), |mut it| it.save(&self.sim))
    }

    /// The recording, if one is being made.
    pub fn recording(&self) -> Option<RefMut<'_, Recording>> {
        self.recording.as_ref().map(RefCell::borrow_mut)
    }

    /// Brings the clock up to date for a step that is about to begin, and gives its draws.
    ///
    /// Each begins at a microsecond of its own, after everything that is due by then. A replay's
    /// `at` therefore finds the same state.
    pub fn begin(&self, action: &'static str) -> Cause {
        self.pace.catch_up(&self.sim, 1);
        let start = self.sim.now().next_multiple_of(MICROSECOND);
        self.sim.advance_to(start);
        self.causes.borrow_mut().draw(action)
    }

    /// Starts a task of the simulation.
    fn spawn(&self, hurries: bool, task: impl Future<Output = ()> + 'static) {
        let hurry = hurries.then(|| self.pace.hurry());
        self.sim.spawn(async move {
            task.await;
            drop(hurry);
        });
        self.sim.run_ready();
        self.pace.work.notify_one();
    }

    /// Sends a request.
    pub fn submit(self: &Rc<Self>, errand: Errand) -> Responses {
        let (sender, responses) = mpsc::unbounded_channel();
        let seat = errand.seat.clone();
        let cause = match &seat {
            Some(seat) => seat.draw(&self.sim),
            None => self.begin(transcribe::action_name(&errand.request)),
        };
        let (engine, sim) = (self.clone(), Sim::clone(&self.sim));
        let task = async move {
            let request = &errand.request;
            let giver = engine.ledger.borrow().giver(request);
            let entry = engine.recording().and_then(|mut recording| {
                let step = transcribe::step(&errand, giver.entry.is_some());
                recording.begin(step?, sim.now(), cause, giver.entry)
            });
            let is_kept = engine.ledger.borrow_mut().admit(&sim, &errand);
            let client = sim.client(if is_kept { &errand.client } else { "" });
            let origin = Origin::new(client, errand.node, cause);
            let op = is_kept.then(|| match request {
                Request::Scan(scan) => sim.enter_scan(&origin, scan, true),
                request => sim.enter(&origin, request, giver.context),
            });
            if let (Some(op), Some(found)) = (op, &errand.in_place_of) {
                let history = &mut sim.recorder().history;
                let found = found.as_ref().map(|it| history.value(it));
                history.make_conditional(op, found.unwrap_or(ValueId::ABSENT));
            }
            let exchange = sim.send(&origin, op.unwrap_or(OpId::NONE), request.clone());
            let mut hits = Vec::new();
            // The client may have gone.
            let deliver = |response: &Response| _ = sender.send(response.clone());
            let last = exchange.gather(&mut hits, deliver).await;
            let mut ledger = engine.ledger.borrow_mut();
            match (op, request) {
                (Some(op), Request::Scan(_)) => {
                    ledger.hits += hits.len();
                    sim.complete_scan(op, &hits, &last);
                }
                (Some(op), _) => sim.complete(op, &last),
                (None, _) => {}
            }
            ledger.note_reply(request, &last, op, entry);
            if let Some((mut recording, entry)) = engine.recording().zip(entry) {
                recording.end(entry, Some(transcribe::expectation(request, &hits, last)));
            }
        };
        match seat {
            Some(seat) => seat.spawn(&self.sim, task),
            None => self.spawn(self.pace.clock != Clock::Real, task),
        }
        responses
    }

    /// Runs the steps that a served scenario begins with.
    pub async fn prepare(self: &Rc<Self>, steps: Vec<Step>, gap: TimeRange) -> Result<(), Error> {
        for step in steps {
            let place = step.place.clone();
            let report = self.step(step).await?;
            if let Some(unmet) = report.and_then(|report| report.unmet) {
                self.warn(&self.sim.scenario().error_at(place, unmet).to_string());
            }
            if gap != TimeRange::default() {
                self.step(Action::Wait(Wait::For(gap)).into()).await?;
            }
        }
        Ok(())
    }

    /// Runs a step at once. One that goes to the background has no report.
    pub async fn step(self: &Rc<Self>, mut step: Step) -> Result<Option<StepReport>, Error> {
        if self.sim.now() > nanos(limits::SIMULATED_TIME) {
            return Err(Error::new(
                "the cluster is past the limit of 3650d of simulated time",
            ));
        }
        let sim = Sim::clone(&self.sim);
        if let Some(time) = step.at.take().map(Time::nanos) {
            let sim = sim.clone();
            self.hurried(async move { sim.sleep_until(time).await })
                .await?;
        }
        let cause = self.begin(step.action.name());
        let recording = self.recording();
        let entry = recording.and_then(|mut it| it.begin(step.clone(), sim.now(), cause, None));
        if step.is_request() || step.action.nested().next().is_some() {
            self.ledger.borrow_mut().has_room(&sim);
        }
        let report = self.hurried(async move {
            if step.background.is_none() {
                return sim.step(&step, cause).await.map(Some);
            }
            step.pin_draws(cause);
            sim.run_steps(from_ref(&step), cause).await?;
            // It has had its first turn, in which it finds out whether it can be run.
            sim.check().map(|()| None)
        });
        let report = report.await.flatten();
        self.publish_states();
        if let Some((mut recording, entry)) = self.recording().zip(entry) {
            match &report {
                Ok(report) => recording.end(entry, report.as_ref().and_then(transcribe::repeated)),
                Err(_) => recording.cancel(entry),
            }
            recording.save_if_due(&self.sim);
        }
        report
    }

    /// Runs `work` in the simulation, as fast as it can be computed.
    async fn hurried<T: 'static>(
        &self,
        work: impl Future<Output = T> + 'static,
    ) -> Result<T, Error> {
        let (sender, result) = oneshot::channel();
        let stalled = self.pace.stalled.notified();
        let (pace, round) = (self.pace.clone(), self.pace.round());
        self.spawn(true, async move {
            let mut work = pin!(work);
            // Work that has been reported as stalled must not come back to life.
            let done = poll_fn(|context| match pace.round() == round {
                true => work.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            });
            if let Some(done) = done.await {
                _ = sender.send(done);
            }
        });
        tokio::select! {
            biased;
            Ok(result) = result => Ok(result),
            () = stalled => Err(self.sim.stalled()),
        }
    }
}
