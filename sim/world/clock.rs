//! Each machine's own clock, which may be set wrong and may run at the wrong rate.

use ringsim_store::Node;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;

use super::World;
use super::queue::Event;
use crate::scenario::ClockRate;

/// A monotonic clock, and a calendar that moves with it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    rate: ClockRate,
    /// When it took that rate, and what the monotonic clock read then.
    since: (Nanos, Nanos),
    /// How far the calendar is ahead of the monotonic clock.
    pub skew: i64,
}

impl Clock {
    /// What the monotonic clock reads at the time `now`.
    #[inline]
    pub fn read(&self, now: Nanos) -> Nanos {
        self.since.1 + self.rate.ticks_in(now - self.since.0)
    }

    /// The first time at which it has come to `reading`.
    #[inline]
    pub fn time_of(&self, reading: Nanos) -> Nanos {
        (self.since.0).saturating_add(self.rate.time_for(reading.saturating_sub(self.since.1)))
    }

    /// How far the monotonic clock has run ahead by `now`.
    fn drift(&self, now: Nanos) -> i64 {
        self.read(now).wrapping_sub(now).cast_signed()
    }

    pub fn drifts(&self) -> bool {
        self.rate != ClockRate::TRUE
    }

    pub fn is_wrong(&self, now: Nanos) -> bool {
        self.drifts() || self.skew + self.drift(now) != 0
    }
}

impl World {
    /// Sets the rate of a node's clock, and with it that of its timers, even those already set.
    /// `ahead` moves its calendar to that far from the true date, which no timer notices. Returns
    /// whether the clock is now wrong.
    pub fn set_clock(&mut self, id: NodeId, ahead: Option<i64>, rate: ClockRate) -> bool {
        let (now, clock) = (self.now, &mut self.machines[id.index()].clock);
        let old = *clock;
        clock.skew = ahead.map_or(old.skew, |ahead| ahead - old.drift(now));
        if rate != old.rate {
            (clock.rate, clock.since) = (rate, (now, old.read(now)));
            self.queue.move_timers(|at, event| match event {
                Event::Timer { node, timer, .. } if *node == id && !timer.is_work() => {
                    clock.time_of(old.read(at))
                }
                _ => at,
            });
        }
        let is_wrong = clock.is_wrong(now);
        if self.state(id).is_alive() {
            self.with_node(id, Strand::new(self.cause), Node::check_date);
        }
        self.review_faults();
        is_wrong
    }

    /// When `delay` will have passed by the clock of `node`.
    pub(super) fn time_after(&self, node: NodeId, delay: Nanos) -> Nanos {
        let clock = &self.machines[node.index()].clock;
        clock.time_of(clock.read(self.now) + delay).max(self.now)
    }
}
