//! The queues that a request waited in, or was refused at.

use ringsim_store::protocol::trace::Note;
use ringsim_store::protocol::{Progress, Reply};
use ringsim_store::{Error, Map, Message};

use super::{Found, Walk};
use crate::explain::reason::Mechanism;
use crate::explain::words;
use crate::history::OpId;
use crate::trace::{Event, Queue, What};
use crate::words::seconds;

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
        (!refusals.is_empty()).then(|| self.overload(op))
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
        (self.tell(waits.into_iter().take(QUEUES).map(|it| it.1))).then(|| self.overload(op))
    }

    /// Goes on to tell how bad it got, if some queue grew far longer than those that `op` met.
    fn overload(&self, op: OpId) -> Mechanism {
        let length = |event: &Event| match &event.what {
            What::Queued(it) => it.length,
            _ => 0,
        };
        let met = self.of(op).map(length).max().unwrap_or(0);
        if let Some(longest) = (self.case.longest_queue.as_ref()).filter(|it| length(it) > 2 * met)
        {
            self.ask(move |it| {
                let (queue, said) = it.phrase(longest)?;
                let begun = it.history.faults.iter().filter(|it| it.start <= longest.at);
                let ended = begun.map(|it| it.end.unwrap_or(u64::MAX)).max();
                let after = (ended.filter(|ended| *ended < longest.at)).map(|ended| {
                    format!(
                        ", {} after the last fault had ended",
                        words::length(longest.at - ended)
                    )
                });
                let (at, after) = (seconds(longest.at), after.unwrap_or_default());
                it.say(format!(
                    "the run's longest queue was at {at}{after}, when {queue} {said}"
                ));
                Some(Mechanism::Overload)
            });
        }
        Mechanism::Overload
    }
}
