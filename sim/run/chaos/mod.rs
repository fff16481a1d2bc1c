//! Random faults: a schedule of plain steps that the seed alone decides, and the task that plays it.

mod pace;
mod schedule;
#[cfg(test)]
mod tests;

pub use schedule::ChaosSchedule;

use ringsim_store::Cause;
use ringsim_store::time::nanos;

use super::Sim;
use crate::scenario::{Step, limits};

/// How many of its longest intervals chaos lasts when there is nothing else to wait for.
const INTERVALS_ALONE: u64 = 10;

/// Plays the scenario's chaos until the run settles.
pub(super) fn start(sim: &Sim) {
    let Some(schedule) = ChaosSchedule::new(sim.scenario(), sim.seed()) else {
        return;
    };
    let player = sim.clone();
    sim.tasks().spawn_daemon(Box::pin(async move {
        for (number, step) in (0..).zip(schedule) {
            // Faults are no progress: a step that waits for ever among them has still stalled.
            player.alarm(step.at.unwrap_or_default().nanos()).await;
            let timing = player.cause("chaos").with(number).0 >> 1;
            player.spawn(strike(player.clone(), step, timing));
        }
    }));
}

async fn strike(sim: Sim, mut step: Step, timing: u64) {
    step.timing = Some(timing);
    // The schedule is blind, so a step may name a node that has not joined, and is passed over.
    let is_taken = sim.perform(&step, Cause(timing)).await.is_ok();
    let mut recorder = sim.recorder();
    if is_taken && recorder.journal.is_some() {
        recorder.chaos.push(step);
    }
}

/// Keeps a run that has only chaos going for a while.
pub(super) fn give_time(sim: &Sim) {
    let scenario = sim.scenario();
    let is_alone = scenario.steps.is_empty() && scenario.workloads.is_empty();
    if let Some(chaos) = scenario.chaos.as_ref().filter(|_| is_alone) {
        let longest = limits::SIMULATED_TIME / 2;
        let time = chaos.every.high.nanos().saturating_mul(INTERVALS_ALONE);
        let (sleeper, time) = (sim.clone(), time.min(nanos(longest)));
        sim.spawn(async move { sleeper.sleep(time).await });
    }
}
