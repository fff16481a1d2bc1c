//! Passing over long stretches in which the nodes only tick, announce and compare equal trees.

use ringsim_store::time::{Nanos, SECOND};

use super::World;

/// How often the world asks whether it is idle, and how much of an idle stretch it still runs.
pub(super) const LOOK_EVERY: Nanos = 3600 * SECOND;

impl World {
    /// Puts off the nodes' periodic timers until shortly before something else is due, or
    /// `limit`, if they would change nothing in the meantime.
    #[cold]
    pub(super) fn skip_idle_time(&mut self, limit: Nanos) {
        if self.queue.has_messages() {
            return;
        }
        self.next_look = self.now + LOOK_EVERY;
        let until = self.queue.next_unusual_time().min(limit);
        let skipped = until.saturating_sub(self.next_look) / LOOK_EVERY * LOOK_EVERY;
        // A hold or a drop may be meant for the very messages that would be left out.
        let is_calm = !self.has_ensembles || self.is_calm();
        if skipped > 0
            && is_calm
            && self.filters.is_empty()
            && self.has_detected()
            && self.is_quiet()
        {
            self.queue.postpone_periodic(skipped);
        }
    }
}
