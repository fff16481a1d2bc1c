//! Moves simulated time: as fast as it can while something is awaited, and otherwise with the wall.

use std::{cell::Cell, rc::Rc, time::Duration};

use ringsim_store::time::{Nanos, SECOND, nanos};
use tokio::{
    sync::Notify,
    task::yield_now,
    time::{Instant, MissedTickBehavior, interval, sleep},
};

use super::Engine;
use crate::run::Sim;

/// How long the simulation computes before the ports get a turn.
const TURN: Duration = Duration::from_millis(2);
/// How often a cluster that nobody talks to catches up with the wall.
const TICK: Duration = Duration::from_millis(250);
/// The most simulated time between two looks at the wall.
const STRIDE: Nanos = 10 * SECOND;

/// How simulated time relates to the wall's. With any of them, a `wait` step passes at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Clock {
    /// Requests are answered at once; between them the clock follows the wall
    #[default]
    Fast,
    /// The clock follows the wall, so latencies and timeouts are real
    Real,
    /// Requests are answered at once; between them only `wait` moves the clock
    Manual,
}

/// The state of the clock.
pub(super) struct Pace {
    pub clock: Clock,
    /// The wall's time when the simulation was last level with it.
    level: Cell<Instant>,
    /// How many [`Hurry`]s of this round there are.
    hurries: Cell<usize>,
    /// Rises when the clock gives up on those that there are.
    round: Cell<u64>,
    /// Tells [`drive`] that there is work.
    pub work: Notify,
    /// Tells those who hurry that what they wait for will never come.
    pub stalled: Notify,
}

/// Makes the clock run ahead of the wall for as long as it lives.
pub(super) struct Hurry(Rc<Pace>, u64);

impl Drop for Hurry {
    fn drop(&mut self) {
        let Hurry(pace, round) = self;
        if *round == pace.round.get() {
            pace.hurries.update(|count| count - 1);
        }
    }
}

impl Pace {
    pub fn new(clock: Clock) -> Rc<Pace> {
        Rc::new(Pace {
            clock,
            level: Cell::new(Instant::now()),
            hurries: Cell::new(0),
            round: Cell::new(0),
            work: Notify::new(),
            stalled: Notify::new(),
        })
    }

    pub fn hurry(self: &Rc<Self>) -> Hurry {
        self.hurries.update(|count| count + 1);
        Hurry(self.clone(), self.round.get())
    }

    /// How many times the clock has given up on those who hurried it.
    pub fn round(&self) -> u64 {
        self.round.get()
    }

    fn is_hurried(&self) -> bool {
        self.hurries.get() > 0
    }

    /// Runs the simulation for the time that has passed on the wall, and at least for `least`.
    pub fn catch_up(&self, sim: &Sim, least: Nanos) {
        let now = Instant::now();
        let passed = nanos(now - self.level.replace(now));
        let follows = self.clock != Clock::Manual && !self.is_hurried();
        sim.advance_to(sim.now() + least.max(if follows { passed } else { 0 }));
    }

    /// Runs the simulation until nothing hurries it, or for one turn.
    fn run_ahead(&self, sim: &Sim) {
        let began = Instant::now();
        let goes_on = || Ok(self.is_hurried() && began.elapsed() < TURN);
        if sim.drive(STRIDE, goes_on).is_err() {
            self.hurries.set(0);
            self.round.update(|round| round + 1);
            self.stalled.notify_waiters();
        }
        self.level.set(Instant::now());
    }
}

/// Runs the simulation, for ever.
pub(super) async fn drive(engine: Rc<Engine>) {
    let (sim, pace) = (&engine.sim, &engine.pace);
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        if pace.is_hurried() {
            pace.run_ahead(sim);
        } else if pace.clock != Clock::Manual {
            pace.catch_up(sim, 0);
        }
        engine.review();
        if pace.is_hurried() {
            yield_now().await;
            continue;
        }
        let is_awaited = pace.clock == Clock::Real && !sim.is_done();
        let next = sim.world().next_time().filter(|_| is_awaited);
        let until_next = Duration::from_nanos(next.unwrap_or(0).saturating_sub(sim.now()));
        tokio::select! {
            biased;
            () = pace.work.notified() => {}
            () = sleep(until_next), if next.is_some() => {}
            _ = ticks.tick() => {}
        }
    }
}
