//! Watches a run without some faults for the harms and the operations of the run with them.

use ringsim_store::protocol::trace::Note;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Cause, Error, EventId, Map, Set};

use super::reason::Mark;
use super::record::{node_of, stored};
use crate::history::{FaultId, OpId};
use crate::trace::{Event, What};

/// What the fault of `event` did in it.
pub(super) fn mark(event: &Event) -> Mark {
    let here = node_of(event);
    let (harm, node, to) = match &event.what {
        What::Held(from, _) | What::Lost(from, ..) => ("stopped", *from, Some(here)),
        What::Doubled(from, _) => ("delayed", *from, Some(here)),
        What::Sent(to, _) => ("delayed", here, Some(*to)),
        What::Noticed(to) | What::Noted(Note::PassedOver(to)) => ("avoided", here, Some(*to)),
        What::Noted(Note::Unheard(from)) => ("stopped", *from, Some(here)),
        What::Noted(Note::Ensemble(it)) if it.key.is_some() => ("clock", here, None),
        What::Noted(Note::Stored(_)) => ("erased", here, None),
        What::Queued(_) | What::Noted(Note::Refused(_, Error::Overload)) => ("queue", here, None),
        What::Slowed(..) | What::Noted(Note::Refused(..)) => ("disk", here, None),
        What::Noted(Note::Stamped(_)) => ("clock", here, None),
        _ => ("down", here, None),
    };
    let message = match event.what {
        What::Held(_, kind) | What::Lost(_, kind, _) | What::Doubled(_, kind) => Some(kind),
        _ => event.sends(),
    };
    Mark {
        harm,
        node,
        to,
        message,
    }
}

/// Operations are matched by the keys of their draws.
#[derive(Default)]
pub(super) struct Lookout {
    /// The harms, each with the operation that met it.
    pub harms: Vec<(Event, Option<Cause>)>,
    /// The parties to the failure, of which the first is its offender.
    pub parties: [Option<Cause>; 3],
    /// When the failure showed, unless that was at the end. Later harms are not in its way.
    pub until: Option<Nanos>,
    /// This run's operations that are among those.
    pub twins: Map<OpId, Cause>,
    /// For each harm, the first fault that does the same here.
    pub next: Map<EventId, FaultId>,
    /// The faults that do anything to the twins.
    pub met: Set<FaultId>,
}

impl Lookout {
    pub fn see(&mut self, event: &Event) {
        if let (&What::Requested(_, cause), Some(op)) = (&event.what, event.op)
            && (self.parties.contains(&Some(cause))
                || self.harms.iter().any(|it| it.1 == Some(cause)))
        {
            self.twins.insert(op, cause);
        }
        let is_in_time = self.until.is_none_or(|it| event.at <= it);
        let Some(fault) = event.fault.filter(|_| is_in_time) else {
            return;
        };
        let cause = event.op.and_then(|op| self.twins.get(&op).copied());
        self.met.extend(cause.map(|_| fault));
        for (harm, own) in &self.harms {
            let is_then = match (stored(harm), stored(event)) {
                (Some(ours), Some(theirs)) => ours.1.before == theirs.1.before,
                _ if own.is_some() => cause == *own,
                _ => event.op.is_none() && event.at.abs_diff(harm.at) < SECOND,
            };
            let [ours, theirs] = [harm, event].map(mark);
            // A message survives a delay, but not the want of a way.
            let is_as_bad =
                ours.harm == theirs.harm || ours.to.is_some() && theirs.harm != "delayed";
            let is_there = (ours.node, ours.to) == (theirs.node, theirs.to);
            let kinds = ours.message.zip(theirs.message);
            if is_then && is_there && is_as_bad && kinds.is_none_or(|it| it.0 == it.1) {
                self.next.entry(harm.id).or_insert(fault);
            }
        }
    }
}
