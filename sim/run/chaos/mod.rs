//! Random faults: a schedule of plain steps that the seed alone decides, and the task that plays it.

mod pace;
mod schedule;
#[cfg(test)]
mod tests;
mod work;

pub use schedule::ChaosSchedule;
pub(super) use work::Work;

use ringsim_store::Cause;
use ringsim_store::time::{Nanos, nanos};

use super::Sim;
use crate::scenario::{Step, Time, limits};

/// How many of its longest intervals chaos lasts when there is nothing else to wait for.
const INTERVALS_ALONE: u64 = 10;

/// Plays the scenario's chaos until the work is over. After that it only lifts faults.
pub(super) fn start(sim: &Sim) {
    let Some(mut schedule) = ChaosSchedule::new(sim.scenario(), sim.seed()) else {
        return;
    };
    schedule.postpone(sim.now());
    let player = sim.clone();
    sim.tasks().spawn_daemon(Box::pin(async move {
        let mut number = 0;
        while let Some(step) = schedule.next() {
            // Faults are no progress: a step that waits for ever among them has still stalled.
            player.alarm(step.at.unwrap_or_default().nanos()).await;
            let is_over = player.notebook().work.is_over(player.now());
            if is_over && schedule.end() {
                continue;
            }
            let timing = player.cause("chaos").with(number).0 >> 1;
            player.spawn(strike(player.clone(), step, timing));
            number += 1;
        }
    }));
}

async fn strike(sim: Sim, mut step: Step, timing: u64) {
    step.timing = Some(timing);
    // The schedule is blind, so a step may name a node that has not joined, and is passed over.
    let began = sim.now();
    let Ok(answer) = sim.perform(&step, Cause(timing)).await else {
        return;
    };
    if answer.error.is_some() && sim.notebook().work.is_over(sim.now()) {
        // As a step of a scenario, it would be work itself, and go on trying.
        step.client_timeout = Some(Time::from_nanos(sim.now() - began));
    }
    let mut recorder = sim.recorder();
    if recorder.journal.is_some() {
        recorder.chaos.push(step);
    }
}

/// Has chaos end with the scenario's own steps and workloads. With neither, it gets a while.
pub(super) fn end_with_work(sim: &Sim) {
    sim.notebook().work.is_all = true;
    let scenario = sim.scenario();
    let is_alone =
        scenario.steps.is_empty() && scenario.workloads.is_empty() && scenario.program.is_none();
    if let Some(chaos) = scenario.chaos.as_ref().filter(|_| is_alone) {
        let longest = limits::SIMULATED_TIME / 2;
        let time = chaos.every.high.nanos().saturating_mul(INTERVALS_ALONE);
        let (sleeper, time) = (sim.clone(), time.min(nanos(longest)));
        sim.spawn_work(Nanos::MAX, async move {
            sleeper.sleep(time).await;
            Ok(())
        });
    }
}
