//! Units of simulated time.

use std::time::Duration;

/// Nanoseconds: a span, or an instant counted from the start of a run.
pub type Nanos = u64;
/// Microseconds since 1970 by one node's clock, which may be skewed.
pub type Micros = u64;

/// One microsecond.
pub const MICROSECOND: Nanos = 1_000;
/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// One second.
pub const SECOND: Nanos = 1_000_000_000;

/// The date at which every run starts: 2020-01-01T00:00:00Z.
pub const EPOCH: Micros = 1_577_836_800 * 1_000_000;

/// A duration in nanoseconds, capped at a century so that sums cannot overflow.
#[inline]
pub fn nanos(duration: Duration) -> Nanos {
    const CENTURY: Nanos = 100 * 365 * 86_400 * SECOND;
    duration.as_nanos().min(u128::from(CENTURY)) as Nanos
}
