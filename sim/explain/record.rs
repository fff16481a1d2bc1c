//! The part of a trace that has been kept, and the ways along it.

use ringsim_store::protocol::Reply;
use ringsim_store::protocol::ensemble::Milestone;
use ringsim_store::protocol::trace::{
    Asked, Decided, Mapped, Note, Placed, Reduced, Stamped, Stored,
};
use ringsim_store::ring::{NodeId, Partition, Replica};
use ringsim_store::{EventId, Map, Message, Object, OpId, Request, Response};

use crate::trace::{Event, What};

/// One partition's replica on one node.
pub(super) type Vnode = (Partition, NodeId);

/// A vnode, the event at which it was read, and what it held.
pub(super) type Answer<'a> = (Vnode, &'a Event, Option<&'a Object>);

/// For each kind of note, a function that gives an event with its note if it is one.
macro_rules! notes {
    ($($name:ident: $kind:ident),*) => {$(
        pub(super) fn $name(event: &Event) -> Option<(&Event, &$kind)> {
            match &event.what {
                What::Noted(Note::$kind(it)) => Some((event, it)),
                _ => None,
            }
        }
    )*};
}

notes!(asked: Asked, decided: Decided, mapped: Mapped, placed: Placed);
notes!(reduced: Reduced, stamped: Stamped, stored: Stored);

pub(super) fn milestone(event: &Event) -> Option<(&Event, &Milestone)> {
    match &event.what {
        What::Noted(Note::Ensemble(it)) => Some((event, it)),
        _ => None,
    }
}

/// Where an event happened. Only a fault's beginning and end, and the final state, are nowhere.
pub(super) fn node_of(event: &Event) -> NodeId {
    event.node.unwrap_or(NodeId(0))
}

pub(super) fn vnode_of(replica: &Replica) -> Vnode {
    (replica.partition, replica.node)
}

/// The answer to a read that an event sends.
pub(super) fn answer(event: &Event) -> Option<Answer<'_>> {
    let Message::Reply(_, partition, Reply::Held(object)) = event.message()? else {
        return None;
    };
    Some(((*partition, node_of(event)), event, object.as_ref()))
}

/// Events in order, with those that each led to and those of each operation.
#[derive(Default)]
pub(super) struct Record {
    pub all: Vec<Event>,
    next: Map<Option<EventId>, Vec<usize>>,
    of_op: Map<Option<OpId>, Vec<usize>>,
    /// The first event for which there was no room.
    pub full_at: Option<EventId>,
    /// What came to the longest queue of the whole run, whatever its key.
    pub longest_queue: Option<Event>,
}

impl Record {
    pub fn new(
        mut all: Vec<Event>,
        full_at: Option<EventId>,
        longest_queue: Option<Event>,
    ) -> Record {
        all.sort_by_key(|event| event.id);
        let mut it = Record::default();
        for (at, event) in all.iter().enumerate() {
            it.next.entry(event.after).or_default().push(at);
            it.of_op.entry(event.op).or_default().push(at);
        }
        Record {
            all,
            full_at,
            longest_queue,
            ..it
        }
    }

    pub fn get(&self, id: EventId) -> Option<&Event> {
        let at = self.all.binary_search_by_key(&id, |event| event.id);
        at.ok().map(|at| &self.all[at])
    }

    /// The events before `until`, the latest first.
    pub fn before(&self, until: &Event) -> impl Iterator<Item = &Event> + Clone + use<'_> {
        let count = self.all.partition_point(|it| it.id < until.id);
        self.all[..count].iter().rev()
    }

    /// The events after `from` and before `until`, in order.
    pub fn between(&self, from: &Event, until: &Event) -> std::slice::Iter<'_, Event> {
        let earlier = &self.all[..self.all.partition_point(|it| it.id < until.id)];
        earlier[earlier.partition_point(|it| it.id <= from.id)..].iter()
    }

    /// `event`, the one that led to it, and so on back.
    pub fn path<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = &'a Event> {
        std::iter::successors(Some(event), |it| self.get(it.after?))
    }

    /// The events that `event` led to directly.
    pub fn next(&self, event: &Event) -> impl DoubleEndedIterator<Item = &Event> + use<'_> {
        let places = self.next.get(&Some(event.id)).into_iter().flatten();
        places.map(|&at| &self.all[at])
    }

    pub fn of(&self, op: OpId) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        let places = self.of_op.get(&Some(op)).into_iter().flatten();
        places.map(|&at| &self.all[at])
    }

    /// The choice of replicas that `event` followed from.
    pub fn placement<'a>(&'a self, event: &'a Event) -> Option<(&'a Event, &'a Placed)> {
        self.path(event).find_map(placed)
    }

    /// The events before `until` of the one get or put that `event` is part of, in order.
    pub fn exchange<'a>(&'a self, event: &'a Event, until: &Event) -> Vec<&'a Event> {
        let (mut all, mut at) = (Vec::from_iter(self.placement(event).map(|it| it.0)), 0);
        while let Some(&event) = all.get(at) {
            let is_part = |it: &&Event| it.id < until.id && placed(it).is_none();
            all.extend(self.next(event).filter(is_part));
            at += 1;
        }
        all.sort_by_key(|event| event.id);
        all
    }

    /// The arrival of a message, if that was before `until`.
    pub fn arrival(&self, sent: &Event, until: &Event) -> Option<&Event> {
        (self.next(sent)).find(|it| it.id < until.id && matches!(it.what, What::Arrived(..)))
    }

    /// The answers that a read had when it decided. Of a doubled one, the first to arrive counts.
    pub fn answers<'a>(&'a self, decision: &'a Event) -> Vec<Answer<'a>> {
        let exchange = self.exchange(decision, decision).into_iter();
        let arrivals = exchange.filter(|it| matches!(it.what, What::Arrived(..)));
        let mut answers = Vec::from_iter(arrivals.filter_map(|it| answer(self.get(it.after?)?)));
        answers.sort_by_key(|((partition, _), ..)| *partition);
        answers.dedup_by_key(|((partition, _), ..)| *partition);
        answers
    }

    pub fn request(&self, op: OpId) -> Option<&Request> {
        self.of(op).find_map(|event| match &event.what {
            What::Requested(request, _) => Some(request),
            _ => None,
        })
    }

    /// The settings and the ring, as the node that took `op` had them, or else any node.
    pub fn settings(&self, op: OpId) -> Option<&Asked> {
        Some(self.of(op).chain(&self.all).find_map(asked)?.1)
    }

    /// The event that gave an operation its outcome.
    pub fn end(&self, op: OpId) -> Option<&Event> {
        let mut own = self.of(op);
        let gave_up = own.clone().find(|it| matches!(it.what, What::GaveUp));
        gave_up.or(own.rfind(|it| matches!(it.what, What::Responded(_))))
    }

    pub fn response(&self, op: OpId) -> Option<&Response> {
        match &self.end(op)?.what {
            What::Responded(response) => Some(response),
            _ => None,
        }
    }

    /// The decision of a get, or of the read that a delete or a conditional put makes first.
    pub fn read(&self, op: OpId) -> Option<(&Event, &Decided)> {
        self.of(op).find_map(decided).filter(|(_, it)| !it.write)
    }

    /// The version that an operation was answered with or, if it got none, that it read first.
    pub fn seen_by(&self, op: OpId) -> Option<&Object> {
        let reply = self.response(op)?.object();
        reply.or_else(|| self.read(op)?.1.response.object())
    }
}
