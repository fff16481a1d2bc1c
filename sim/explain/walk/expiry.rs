//! Copies that expired, and that came back.

use super::trail::Trail;
use super::{Found, Walk};
use crate::explain::case::Change;
use crate::explain::reason::Mechanism;
use crate::trace::Event;
use crate::words::seconds;

impl<'a> Walk<'a> {
    /// How a vnode's copy of a write went by `expiry`, and why the write outlived that if it did.
    /// It was missed at `until`.
    pub(super) fn expired(&self, trail: &Trail, expiry: Change<'a>, until: &Event) -> Found {
        let gains = |it: &Change| trail.is_in(it.after) && !trail.is_in(it.before);
        let at = seconds(expiry.event.at);
        self.say(format!(
            "at {at} a copy of {} came to the end of `expiry`",
            self.name(trail.write)
        ));
        self.tell([expiry.event]);
        let holders = self.copies(until).into_iter();
        for (vnode, _) in holders.filter(|(_, held)| trail.is_in(Some(held))) {
            let mut own = self.past(until).filter(|it| it.vnode == vnode);
            let written = own.find(|it| it.before != it.after)?.event;
            let since = seconds(written.at);
            self.say_of(
                vnode,
                until,
                format!("still had it, since its own copy dates from {since}"),
            );
        }
        let mut later = (self.changes.iter()).filter(|it| it.event.id > expiry.event.id);
        if let Some(comeback) = later.find(|it| gains(it)) {
            self.tell([comeback.event]);
            self.say("expiry leaves no tombstone, and a copy that is sent again starts a new life");
        }
        Some(Mechanism::Expired)
    }
}
