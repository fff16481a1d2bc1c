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

impl Sim {
    /// Plays the scenario's chaos until the run settles.
    pub(super) fn start_chaos(&self) {
        let Some(schedule) = ChaosSchedule::new(self.scenario(), self.seed()) else {
            return;
        };
        let sim = self.clone();
        self.tasks().spawn_daemon(Box::pin(async move {
            for (number, step) in (0..).zip(schedule) {
                // Faults are no progress: a step that waits for ever among them has still stalled.
                sim.alarm(step.at.unwrap_or_default().nanos()).await;
                let timing = sim.cause("chaos").with(number).0 >> 1;
                sim.spawn(sim.clone().strike(step, timing));
            }
        }));
    }

    async fn strike(self, mut step: Step, timing: u64) {
        step.timing = Some(timing);
        // The schedule is blind, so a step may name a node that has not joined, and is passed over.
        let is_taken = self.perform(&step, Cause(timing)).await.is_ok();
        let mut recorder = self.recorder();
        if is_taken && recorder.journal.is_some() {
            recorder.chaos.push(step);
        }
    }

    /// Keeps a run that has only chaos going for a while.
    pub(super) fn give_chaos_time(&self) {
        let scenario = self.scenario();
        if let (Some(chaos), [], []) = (
            &scenario.chaos,
            &scenario.steps[..],
            &scenario.workloads[..],
        ) {
            let longest = limits::SIMULATED_TIME / 2;
            let time = chaos.every.high.nanos().saturating_mul(INTERVALS_ALONE);
            let (sim, time) = (self.clone(), time.min(nanos(longest)));
            self.spawn(async move { sim.sleep(time).await });
        }
    }
}
