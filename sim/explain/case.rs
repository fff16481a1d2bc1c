//! What a record and a history say about one key.

use std::ops::Deref;

use ringsim_store::object::Dot;
use ringsim_store::protocol::trace::Why;
use ringsim_store::{Clock, Key, Map, Object, Set, Sibling};

use super::record::{Record, Vnode, asked, node_of, placed, stamped, stored, vnode_of};
use super::subject::Subject;
use crate::history::{History, KeyId, OpId};
use crate::trace::{Event, What};

/// A change to a vnode's copy.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub event: &'a Event,
    pub vnode: Vnode,
    pub why: Why,
    pub incoming: Option<&'a Object>,
    pub before: Option<&'a Object>,
    pub after: Option<&'a Object>,
}

impl Change<'_> {
    /// Whether a fault took the copy, or turned it back to an older one.
    pub fn is_erasure(&self) -> bool {
        matches!(self.why, Why::Wiped | Why::Forgotten | Why::PowerLost)
    }
}

/// A write, as its coordinator made it.
#[derive(Clone, Copy)]
pub(super) struct Stamp<'a> {
    pub event: &'a Event,
    pub op: OpId,
    /// A Dynamo-style coordinator has none.
    pub vnode: Option<Vnode>,
    pub value: &'a Sibling,
    pub dot: Option<Dot>,
    pub context: &'a Clock,
    pub skew: i64,
}

impl Stamp<'_> {
    /// Whether `clock` has seen this write.
    pub fn is_in(self, clock: &Clock) -> bool {
        self.dot.is_some_and(|dot| clock.covers(dot))
    }
}

/// It dereferences to its record.
pub(super) struct Case<'a> {
    record: &'a Record,
    pub history: &'a History,
    pub subject: &'a Subject,
    pub id: Option<KeyId>,
    pub key: Option<&'a Key>,
    /// The events that name the key, and of those the changes, the writes and the operations.
    pub events: Vec<&'a Event>,
    pub changes: Vec<Change<'a>>,
    pub stamps: Vec<Stamp<'a>>,
    pub ops: Vec<OpId>,
    /// For each update of a data type, the last one of the same vnode's that it built on.
    pub bases: Map<OpId, Option<OpId>>,
}

impl<'a> Deref for Case<'a> {
    type Target = &'a Record;

    fn deref(&self) -> &&'a Record {
        &self.record
    }
}

pub(super) fn siblings(object: Option<&Object>) -> &[Sibling] {
    object.map_or(&[], Object::siblings)
}

impl<'a> Case<'a> {
    pub fn new(
        record: &'a Record,
        history: &'a History,
        of: &'a Subject,
        id: Option<KeyId>,
    ) -> Self {
        let key = id.and_then(|it| of.keys.get(&it));
        let is_ours = |event: &&Event| key.is_some() && event.key() == key;
        let events = record.all.iter().filter(is_ours);
        let changes = events.clone().filter_map(stored).map(|(event, it)| Change {
            event,
            vnode: (it.partition, node_of(event)),
            why: it.why,
            incoming: it.incoming.as_ref(),
            before: it.before.as_ref(),
            after: it.after.as_ref(),
        });
        let stamps = events.clone().filter_map(stamped).map(|(event, it)| Stamp {
            event,
            op: it.sibling.write,
            vnode: it.partition.zip(event.node),
            value: &it.sibling,
            dot: it.dot,
            context: &it.context,
            skew: it.skew,
        });
        let requests = (events.clone()).filter(|it| matches!(it.what, What::Requested(..)));
        let ops = Vec::from_iter(requests.flat_map(|it| it.op));
        let updates = Set::from_iter(ops.iter().filter(|op| history[**op].kind.updates()));
        let applied = history.endings.applied.iter().rev();
        let applied = applied.filter(|it| updates.contains(&it.write));
        Case {
            record,
            history,
            subject: of,
            id,
            key,
            changes: changes.collect(),
            stamps: stamps.collect(),
            bases: applied.map(|it| (it.write, it.after)).collect(),
            ops,
            events: events.collect(),
        }
    }

    /// The same for another key.
    pub fn on(&self, key: KeyId) -> Case<'a> {
        Case::new(self.record, self.history, self.subject, Some(key))
    }

    /// The changes before `until`, the latest first.
    pub fn past(&self, until: &Event) -> impl Iterator<Item = Change<'a>> + Clone {
        let count = self.changes.partition_point(|it| it.event.id < until.id);
        self.changes[..count].iter().rev().copied()
    }

    pub fn copy(&self, vnode: Vnode, until: &Event) -> Option<&'a Object> {
        self.past(until).find(|it| it.vnode == vnode)?.after
    }

    /// The vnodes that held the key once `event` had happened, with their copies.
    pub fn copies(&self, event: &Event) -> Map<Vnode, &'a Object> {
        let changes = self.changes.iter().take_while(|it| it.event.id <= event.id);
        let last = Map::from_iter(changes.map(|it| (it.vnode, it.after)));
        Map::from_iter((last.into_iter()).filter_map(|(vnode, held)| Some((vnode, held?))))
    }

    /// Where a write was first given its clock.
    pub fn stamp(&self, op: OpId) -> Option<Stamp<'a>> {
        self.stamps.iter().copied().find(|it| it.op == op)
    }

    pub fn stamp_of(&self, value: &Sibling) -> Option<Stamp<'a>> {
        (self.stamps.iter().copied()).find(|it| it.value.vtag == value.vtag)
    }

    /// The key's primaries, as the last request before `until` had them, or else the first.
    pub fn primaries(&self, until: &Event) -> Vec<Vnode> {
        let mut choices = self.events.iter().copied().filter_map(placed);
        let last = choices.clone().rfind(|(event, _)| event.id < until.id);
        let choice = last.or_else(|| choices.next()).into_iter();
        Vec::from_iter(choice.flat_map(|(_, it)| it.primaries.iter().map(vnode_of)))
    }

    /// Whether a vnode owned its partition, by the last word on that up to `event`.
    pub fn is_primary(&self, vnode: Vnode, event: &Event) -> Option<bool> {
        let (earlier, mut has_other_owner) = ([event].into_iter().chain(self.before(event)), false);
        for event in earlier {
            let replicas = match (&event.what, asked(event), placed(event)) {
                (_, Some((_, it)), _) if it.ring.owner(vnode.0) != vnode.1 => {
                    has_other_owner = true;
                    continue;
                }
                (_, Some(_), _) => return (!has_other_owner).then_some(true),
                (.., Some((_, it))) => it.replicas.to_vec(),
                (What::Remained(it), ..) => it.replicas.iter().map(|it| it.0).collect(),
                _ => continue,
            };
            if let Some(it) = replicas.iter().find(|it| vnode_of(it) == vnode) {
                // One that has lost its partition is neither a primary nor a fallback.
                return Some(it.primary).filter(|&is| !(is && has_other_owner));
            }
        }
        None
    }

    /// Whether one operation was acknowledged before the other began.
    pub fn is_older(&self, op: OpId, than: OpId) -> bool {
        let both = op.known().zip(than.known());
        both.is_some_and(|(op, than)| self.history[op].acknowledged() < self.history[than].invoked)
    }
}
