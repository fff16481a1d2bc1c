//! Drives a scenario's steps, workloads and chaos over a world, and judges what its clients saw.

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
mod recorder;
mod repair;
mod requests;
mod scan;
mod search;
mod settings;
mod shortfall;
mod sim;
mod steps;
mod tasks;
mod workload;

pub use answer::Answer;
pub use client::Origin;
pub(crate) use ensembles::Clients;
pub use failure::Failure;
pub(crate) use judgement::{Judgement, never_violated};
pub use outcome::{Remark, Run, Status};
pub use recorder::Sent;
pub(crate) use recorder::{Recorder, nearest_i64, record_copies};
pub(crate) use requests::{context_in, request_of};
pub(crate) use sim::{Sim, Simulation};
pub(crate) use steps::StepCauses;
pub use steps::StepReport;
pub(crate) use tasks::Lock;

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
    let sim = Simulation::new(scenario.clone(), seed, options, Clients::Scripted)?;
    sim.start();
    chaos::end_with_work(&sim);
    sim.run_tasks()?;
    let settling = sim.clone();
    sim.spawn(async move { settling.settle().await });
    sim.run_tasks()?;
    Ok(sim.finish())
}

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
        // A workload that has a `duration` may stop far short of its `operations`.
        let counted = (self.scenario().workloads.iter()).filter(|it| it.duration.is_none());
        let operations: u64 = counted.filter_map(Workload::operation_limit).sum();
        self.recorder().history.reserve(operations as usize + steps);
        for number in 0..self.scenario().workloads.len() {
            workload::start(self, number);
        }
        chaos::start(self);
    }
}
