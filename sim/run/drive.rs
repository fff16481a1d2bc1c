//! Moving a run on. Commands, the library and the served ports all drive it from here.

use ringsim_store::time::{Nanos, nanos};

use super::Sim;
use crate::scenario::{Error, limits};
use crate::world::Notice;

impl Sim {
    /// Runs the tasks that are ready, without moving the clock.
    #[inline]
    pub(crate) fn run_ready(&self) {
        self.tasks().run_ready();
    }

    /// Runs the tasks that are ready, then the world until one has been woken and has run, or
    /// until `limit`. Returns whether one was woken.
    #[inline]
    pub(crate) fn advance(&self, limit: Nanos) -> bool {
        self.run_ready();
        let notice = self.world().step(limit);
        match notice {
            None => return false,
            Some(Notice::Alarm(token)) => self.tasks().post(token, None),
            Some(Notice::Response(token, response)) => {
                self.expect_by(self.now());
                self.tasks().post(token, Some(response));
            }
        }
        self.run_ready();
        true
    }

    /// Runs everything that is due by `time`, and leaves the clock there.
    #[cfg(any(madsim, feature = "serve"))]
    pub(crate) fn advance_to(&self, time: Nanos) {
        while self.advance(time) {}
    }

    /// Runs for as long as `goes_on` says, unless the run stalls first. It is asked after each
    /// turn of a task, and at least once in every `stride`.
    pub(crate) fn drive(
        &self,
        stride: Nanos,
        mut goes_on: impl FnMut() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        self.run_ready();
        while goes_on()? {
            let limit = self.deadline().min(self.now().saturating_add(stride));
            if !self.advance(limit) && self.has_stalled() {
                return Err(self.stalled());
            }
        }
        Ok(())
    }

    /// Runs until every task has ended.
    pub fn run_tasks(&self) -> Result<(), Error> {
        self.drive(Nanos::MAX, || self.check().map(|()| !self.is_done()))
    }

    #[inline]
    fn deadline(&self) -> Nanos {
        self.stall_time().min(nanos(limits::SIMULATED_TIME))
    }

    /// Whether what is still awaited will never come.
    pub(crate) fn has_stalled(&self) -> bool {
        self.now() >= self.deadline()
    }

    /// The error for a run that has stalled.
    pub(crate) fn stalled(&self) -> Error {
        if self.now() >= nanos(limits::SIMULATED_TIME) {
            return self.stuck("the run is past the limit of 3650d of simulated time");
        }
        let faults = self.world().faults_in_force();
        let error = self.stuck("this step can never finish: a simulated day passed without it");
        match faults.as_slice() {
            [] => error.with_help("give it a timeout, or wait for something that will happen"),
            _ => error.with_help(format!(
                "still in force: `{}`; lift what stands in its way first",
                faults.join("`, `")
            )),
        }
    }
}
