//! Where a run lives: in a madsim runtime when built with `--cfg madsim`, and in a plain call
//! otherwise. The world has its own clock and its own draws, so both give the same bytes.

use ringsim_store::time::Nanos;

/// Keeps the host's clock level with a world's.
pub struct Clock {
    #[cfg(madsim)]
    time: madsim::time::TimeHandle,
    now: Nanos,
}

impl Clock {
    /// Moves the host's clock on to `now`.
    #[inline]
    pub fn advance_to(&mut self, now: Nanos) {
        let passed = now.saturating_sub(self.now);
        #[cfg(madsim)]
        self.time.advance(std::time::Duration::from_nanos(passed));
        self.now += passed;
    }
}

/// Runs `pump` as the one task of a madsim runtime. Rust functions that the store calls see
/// simulated time there, and seeded randomness.
#[cfg(madsim)]
pub fn host<T>(seed: u64, pump: impl FnOnce(&mut Clock) -> T) -> T {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    let runtime = madsim::runtime::Runtime::with_seed_and_config(seed, Default::default());
    let outcome = runtime.block_on(async {
        let time = madsim::time::TimeHandle::current();
        // madsim would print its own account of a panic, and leave the task alive.
        catch_unwind(AssertUnwindSafe(|| pump(&mut Clock { time, now: 0 })))
    });
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs `pump`.
#[cfg(not(madsim))]
pub fn host<T>(_seed: u64, pump: impl FnOnce(&mut Clock) -> T) -> T {
    pump(&mut Clock { now: 0 })
}
