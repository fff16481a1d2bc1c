//! Drives a scenario's steps, workloads and chaos over a world, and judges what its clients saw.

mod actor;
mod answer;
mod backup;
mod chaos;
mod client;
mod drive;
mod ensembles;
mod failover;
mod failure;
mod faults;
mod judgement;
mod mapred;
mod membership;
mod nodes;
mod outcome;
mod own;
mod recorder;
mod repair;
mod requests;
mod scan;
mod search;
mod settings;
mod shortfall;
mod sim;
mod steps;
mod survey;
mod tasks;
mod workload;

pub use answer::Answer;
pub use client::Origin;
pub(crate) use ensembles::Clients;
pub use failure::Failure;
pub(crate) use judgement::{Judgement, never_violated};
pub use outcome::{Remark, Run, Status};
pub(crate) use own::{OUTPUT_BYTES, Trail};
pub use own::{Own, Printed};
pub use recorder::Sent;
pub(crate) use recorder::{Recorder, nearest_i64, record_copies};
pub(crate) use requests::{context_in, request_of};
pub(crate) use sim::{Sim, Simulation};
pub(crate) use steps::StepCauses;
pub use steps::StepReport;
pub(crate) use survey::surveyed;
pub(crate) use tasks::Lock;

use std::sync::OnceLock;

use ringsim_store::Cause;
use ringsim_store::time::Nanos;

use crate::scenario::{Action, Error, Scenario, Workload};
use crate::script::{Limits, Registry, start_watchdog};
use crate::trace::Observer;

/// A hash map with no order, which is quicker to look a key up in than a `Map`.
type Lookup<K, V> = hashbrown::HashMap<K, V, rustc_hash::FxBuildHasher>;

/// What a run needs beyond its scenario and seed.
#[derive(Default)]
pub struct Options {
    /// Is shown every event of the trace.
    pub observer: Option<Box<dyn Observer>>,
    /// Whether to keep every request in [`Run::journal`].
    pub journal: bool,
    /// Steps to pass over, each by the key of its draws: a fault's [`cause`](crate::history::FaultPeriod::cause).
    pub without: Vec<Cause>,
    /// Rust functions that jobs and hooks can call by module and function name.
    pub functions: Registry,
    /// What one call of a script may use.
    pub script_limits: Limits,
}

/// Runs a scenario with one seed. The same two always give the same [`Run`].
///
/// ```
/// let scenario = r#"steps = [{ do = "put", value = "tea" }, { do = "get" }]"#.parse()?;
/// let run = ringsim::run::run(&scenario, 1)?;
/// assert_eq!(run.steps[1].answer.values, ["tea"]);
/// # Ok::<(), ringsim::scenario::Error>(())
/// ```
///
/// # Errors
/// If a step turns out to be impossible, such as a wait that can never end.
pub fn run(scenario: &Scenario, seed: u64) -> Result<Run, Error> {
    run_with(scenario, seed, Options::default())
}

/// [`run`], with [`Options`].
pub fn run_with(scenario: &Scenario, seed: u64, options: Options) -> Result<Run, Error> {
    if may_use_scripts(scenario) {
        start_watchdog();
    }
    if scenario.program.is_some() {
        let no_host = || Error::new("only the `ringsim` command on Unix runs programs");
        return PROGRAM_HOST.get().ok_or_else(no_host)?(scenario, seed, options);
    }
    let sim = Simulation::new(scenario.clone(), seed, options, Clients::Scripted)?;
    sim.start();
    sim.end_chaos_with_work();
    let run = sim.wind_down()?;
    Ok(sim.conclude(run))
}

type Host = fn(&Scenario, u64, Options) -> Result<Run, Error>;

/// What runs a scenario that has a program. That takes ports, so the command line supplies it.
pub(crate) static PROGRAM_HOST: OnceLock<Host> = OnceLock::new();

fn may_use_scripts(scenario: &Scenario) -> bool {
    scenario.javascript_sources().next().is_some()
        || (scenario.all_steps()).any(|step| matches!(step.action, Action::Mapred { .. }))
}

impl Sim {
    /// Starts the scenario's steps, workloads and chaos.
    pub fn start(&self) {
        let (sim, steps) = (self.clone(), self.scenario().steps.len());
        self.notebook().reports = vec![None; steps];
        if steps > 0 {
            self.spawn_work(Nanos::MAX, async move {
                (sim.run_list(&sim.scenario().steps, sim.cause("steps"), true)).await
            });
        }
        let requests = self
            .scenario()
            .workloads
            .iter()
            .map(Workload::likely_requests);
        (self.recorder().history).reserve(requests.sum::<usize>() + steps);
        for number in 0..self.scenario().workloads.len() {
            workload::start(self, number);
        }
        chaos::start(self);
    }

    /// Has chaos end with the steps, the workloads and whatever else has been spawned as work.
    pub(crate) fn end_chaos_with_work(&self) {
        chaos::end_with_work(self);
    }

    /// Runs the work to its end, lets the cluster settle, checks the history, and runs the
    /// invariants. What clients do from the settling on is no part of the run that this gives.
    pub(crate) fn wind_down(&self) -> Result<Run, Error> {
        self.run_tasks()?;
        let sim = self.clone();
        self.spawn(async move { sim.settle().await });
        self.run_tasks()?;
        if self.scenario().invariants.is_empty() && self.scenario().program.is_none() {
            return Ok(self.assess());
        }
        let kept = (self.recorder().clone(), self.world().endings().clone());
        let run = self.assess();
        (*self.recorder(), *self.world().endings()) = kept;
        self.world().unwatch();
        self.own().has_ended = true;
        self.spawn_vital(actor::run_invariants(self.clone()));
        self.run_tasks()?;
        Ok(run)
    }
}
