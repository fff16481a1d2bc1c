//! All that a running script can sense: simulated time, seeded draws and its allowance.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use ringsim_store::mapreduce::functions::FunctionError;

use super::limits::{Exceeded, Limits, watchdog_time};

/// The state of the current call, shared with the engines' callbacks.
pub struct Surroundings {
    seed: u64,
    now_micros: Cell<u64>,
    /// Calls made at this same instant, so that they do not repeat each other's draws.
    calls_this_instant: Cell<u64>,
    draw_key: Cell<u64>,
    generator: RefCell<Option<Xoshiro256PlusPlus>>,
    limits: Cell<Limits>,
    steps: Cell<u64>,
    began: Cell<Duration>,
}

impl Surroundings {
    /// For the scripts of a run with this `seed`.
    pub fn new(seed: u64, limits: Limits) -> Self {
        Self {
            seed,
            now_micros: Cell::new(0),
            calls_this_instant: Cell::new(0),
            draw_key: Cell::new(seed),
            generator: RefCell::new(None),
            limits: Cell::new(limits),
            steps: Cell::new(0),
            began: Cell::new(watchdog_time()),
        }
    }

    /// Renews the allowance. Draws are keyed by the seed, the time and `key`, so one call's
    /// draws do not shift another's.
    pub fn begin_call(&self, now_micros: u64, key: &[u8], limits: Limits) {
        let same_instant = self.now_micros.replace(now_micros) == now_micros;
        let ordinal = if same_instant {
            self.calls_this_instant.get() + 1
        } else {
            0
        };
        self.calls_this_instant.set(ordinal);
        let words = [self.seed, now_micros, ordinal].into_iter();
        let words = words.chain(key.iter().map(|&byte| u64::from(byte)));
        let mix = |hash: u64, word: u64| {
            (hash ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        self.begin_with_draws(now_micros, words.fold(1, mix), limits);
    }

    /// Renews the allowance, with draws that depend on `draw_key` alone.
    pub fn begin_with_draws(&self, now_micros: u64, draw_key: u64, limits: Limits) {
        self.now_micros.set(now_micros);
        self.draw_key.set(draw_key);
        self.generator.replace(None);
        self.limits.set(limits);
        self.steps.set(0);
        self.began.set(watchdog_time());
    }

    /// Milliseconds since the Unix epoch, by the calling node's clock.
    pub fn now_millis(&self) -> u64 {
        self.now_micros.get() / 1000
    }

    /// A draw from [0, 1).
    pub fn random(&self) -> f64 {
        let start = || Xoshiro256PlusPlus::seed_from_u64(self.draw_key.get());
        self.generator
            .borrow_mut()
            .get_or_insert_with(start)
            .random()
    }

    /// The bytes that the call may use.
    #[inline]
    pub fn memory_limit(&self) -> usize {
        self.limits.get().memory
    }

    /// Counts `steps` against the call, and says whether it may go on.
    pub fn spend(&self, steps: u64) -> Result<(), Exceeded> {
        let limits = self.limits.get();
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > limits.steps {
            Err(Exceeded::Steps)
        } else if watchdog_time() - self.began.get() > limits.real_time {
            Err(Exceeded::RealTime)
        } else {
            Ok(())
        }
    }

    /// The error of a call that has passed a limit.
    pub fn error(&self, exceeded: Exceeded) -> FunctionError {
        exceeded.error(self.limits.get())
    }
}
