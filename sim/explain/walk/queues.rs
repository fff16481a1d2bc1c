//! The queues that a request waited in, or was refused at.

use ringsim_store::protocol::trace::Note;
use ringsim_store::protocol::{Progress, Reply};
use ringsim_store::{Error, Map, Message};

use super::{Found, Walk};
use crate::explain::reason::Mechanism;
use crate::history::OpId;
use crate::trace::{Event, Queue, What};

/// The most queues that one reason tells of.
const QUEUES: usize = 3;

fn is_refusal(event: &&Event) -> bool {
    matches!(
        event.what,
        What::Noted(Note::Refused(_, Error::Overload) | Note::TurnedAway(_))
    )
}

impl<'a> Walk<'a> {
    /// Tells of the refusals for overload that `op` met before `end`, and of their queues.
    pub(super) fn refusals(&self, op: OpId, end: &'a Event) -> Found {
        let own = self.of(op).filter(|it| it.id < end.id);
        let refusals = Vec::from_iter(own.clone().filter(is_refusal));
        for &refusal in &refusals {
            let is_its = |it: &&Event| [refusal.after, Some(refusal.id)].contains(&it.after);
            self.tell([refusal]);
            self.tell(
                own.clone()
                    .filter(is_its)
                    .filter(|it| matches!(it.what, What::Queued(_))),
            );
        }
        let is_of_proxy = |it: &&Event| matches!(it.what, What::Noted(Note::Refused(..)));
        if refusals.iter().any(is_of_proxy) {
            self.say("a proxy refuses past `vnode_overload_threshold`");
        }
        (!refusals.is_empty()).then_some(Mechanism::Overload)
    }

    /// Tells of the queues in which `op` spent a good part of its time before `end`. If it
    /// succeeded, only those count that lay on the way to its answer.
    pub(super) fn queues(&self, op: OpId, end: &'a Event) -> Found {
        let own = &self.history[op];
        let path = Vec::from_iter(self.path(end).map(|it| it.id));
        let mut waits = Map::default();
        for event in self
            .of(op)
            .filter(|it| it.id <= end.id || it.after == Some(end.id))
        {
            let (What::Queued(backlog), Some(parent)) =
                (&event.what, event.after.and_then(|it| self.get(it)))
            else {
                continue;
            };
            let goes_on = |it: &&Event| match &it.what {
                What::Sent(_, Message::Reply(.., Reply::Written(Progress::Begun, _))) => false,
                What::Slowed(..) | What::GaveUp => false,
                // A task goes on from its mailbox to the queue for a device.
                What::Queued(_) => matches!(backlog.queue, Queue::Mailbox(_)),
                _ => true,
            };
            let left = self
                .next(parent)
                .filter(|it| it.id > event.id)
                .find(goes_on);
            let waited = left
                .map_or(own.end, |it| it.at.min(own.end))
                .saturating_sub(event.at);
            if waited * 5 >= own.end - own.start && (!own.is_ok() || path.contains(&parent.id)) {
                waits
                    .entry((event.node, backlog.queue))
                    .or_insert((waited, event));
            }
        }
        let mut waits = Vec::from_iter(waits.into_values());
        waits.sort_by_key(|(waited, _)| std::cmp::Reverse(*waited));
        (self.tell(waits.into_iter().take(QUEUES).map(|it| it.1))).then_some(Mechanism::Overload)
    }
}
