//! What one call of a script may use, and the watchdog behind those limits.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cpu_time::ProcessTime;
use ringsim_store::mapreduce::functions::{FunctionError, FunctionErrorKind};

/// What one call of a JavaScript or Clojure function may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Roughly, function calls and turns of loops.
    pub steps: u64,
    /// Bytes of memory.
    pub memory: usize,
    /// Real time in which the process ran, after which the watchdog ends the run. See [`start_watchdog`].
    pub real_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 20_000_000,
            memory: 128 << 20,
            real_time: Duration::from_secs(10),
        }
    }
}

impl Limits {
    /// The allowance of a function that has already run away once.
    pub fn reduced(self) -> Self {
        Self {
            steps: self.steps / 50,
            ..self
        }
    }
}

/// The limit that ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceeded {
    Steps,
    Stack,
    Memory,
    RealTime,
}

impl Exceeded {
    pub(super) fn error(self, limits: Limits) -> FunctionError {
        let Limits {
            steps,
            memory,
            real_time,
        } = limits;
        let message = match self {
            Self::Steps => format!("too many steps: a call may take {steps}; is a loop endless?"),
            Self::Stack => "too much recursion".to_owned(),
            Self::Memory => format!("out of memory: a call may use {} MiB", memory >> 20),
            Self::RealTime => format!(
                "the watchdog ended a script that ran for more than {real_time:?} of real time"
            ),
        };
        let fatal = self == Self::RealTime;
        let kind = if fatal {
            FunctionErrorKind::Fatal
        } else {
            FunctionErrorKind::Limit
        };
        FunctionError::new(kind, message)
    }
}

const TICK: Duration = Duration::from_millis(100);
static COUNTED_MICROS: AtomicU64 = AtomicU64::new(0);

/// Starts the process's one watchdog thread, unless it is running.
///
/// The watchdog ends scripts that spend their time inside built-in functions, where steps are
/// hardly counted. Call this before a run that may use scripts, and outside any madsim runtime,
/// where spawning a thread panics.
pub fn start_watchdog() {
    static START: Once = Once::new();
    START.call_once(|| {
        let tick = || {
            let mut before = ProcessTime::now();
            loop {
                std::thread::sleep(TICK);
                let now = ProcessTime::now();
                // Time spent waiting for a core is not counted, so a busy machine changes no result.
                let ran = now.duration_since(before).min(TICK);
                COUNTED_MICROS.fetch_add(ran.as_micros() as u64, Ordering::Relaxed);
                before = now;
            }
        };
        if let Err(error) = std::thread::Builder::new()
            .name("watchdog".into())
            .spawn(tick)
        {
            tracing::warn!("scripts run without a watchdog: {error}");
        }
    });
}

/// Real time as the watchdog has counted it. `Instant` is simulated inside a madsim test.
pub(super) fn watchdog_time() -> Duration {
    Duration::from_micros(COUNTED_MICROS.load(Ordering::Relaxed))
}
