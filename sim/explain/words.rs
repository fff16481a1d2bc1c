//! Names for vnodes, values, clocks, faults and messages.

use std::time::Duration;

use ringsim_store::object::VnodeId;
use ringsim_store::object::datatype::Actor;
use ringsim_store::protocol::trace::{Sequel, Why};
use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Clock, Object, Sibling};

use super::case::{Case, names};
use super::record::{Birth, Change, Flight, Vnode};
use crate::history::{FaultPeriod, Kind, OpId};
use crate::trace::Loss;
use crate::words::{counted, listed, quoted, seconds, shortened};

/// The most items of a list that a sentence names.
const NAMED: usize = 5;

/// `a, b and c`, cut short.
pub(super) fn some_of(items: impl IntoIterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    if items.len() > NAMED {
        let rest = items.split_off(NAMED - 1);
        items.push(format!("{} more", rest.len()));
    }
    listed(&items)
}

/// `node 2`, or `nodes 2 and 3`.
pub(super) fn nodes(nodes: impl IntoIterator<Item = NodeId>) -> String {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_unstable();
    nodes.dedup();
    let plural = if nodes.len() == 1 { "" } else { "s" };
    format!(
        "node{plural} {}",
        some_of(nodes.iter().map(NodeId::to_string))
    )
}

pub(super) fn length(nanoseconds: Nanos) -> String {
    format!("{:.1?}", Duration::from_nanos(nanoseconds))
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    shortened(&serde_json::to_vec(value).unwrap_or_default())
}

/// A fault as its step would say it: `` `partition` 1,2 | 3,4,5 ``.
pub(super) fn fault(fault: &FaultPeriod) -> String {
    let label = shortened(fault.label.as_bytes());
    format!("`{} {label}`", fault.kind).replace(" `", "`")
}

/// A fault and its time in brackets, if there is one to blame.
pub(super) fn blame(cause: Option<&FaultPeriod>) -> String {
    cause.map_or_else(String::new, |it| {
        format!(" ({} at {})", fault(it), seconds(it.start))
    })
}

impl Case<'_> {
    /// `primary p13 on node 4`, by the partition's number.
    pub fn vnode(&self, vnode: Vnode, time: Nanos) -> String {
        let role = match self.record.is_primary(vnode, time) {
            true => "primary",
            false => "fallback",
        };
        format!("{role} p{} on node {}", vnode.partition, vnode.node)
    }

    pub fn vnodes(&self, vnodes: impl IntoIterator<Item = Vnode>, time: Nanos) -> String {
        some_of(vnodes.into_iter().map(|vnode| self.vnode(vnode, time)))
    }

    /// `the put of "tea"`.
    pub fn op(&self, op: OpId) -> String {
        format!("the {}", self.history.describe_briefly(op))
    }

    /// `the put of "tea" at 0.001200s`.
    pub fn dated(&self, op: OpId) -> String {
        format!("{} at {}", self.op(op), seconds(self.history[op].start))
    }

    /// The write that gave a value.
    pub fn writer(&self, birth: &Birth) -> String {
        let Some(op) = birth.strand.op else {
            return "an earlier write".to_owned();
        };
        let name = |op: OpId| {
            let op = &self.history[op];
            (op.kind, op.value, self.history.number(op))
        };
        let mut others = self.record.births.iter().filter_map(|it| it.strand.op);
        match others.any(|other| other != op && name(other) == name(op)) {
            true => self.dated(op),
            false => self.op(op),
        }
    }

    pub fn value(&self, sibling: &Sibling) -> String {
        let op = self.record.birth(sibling).and_then(|birth| birth.strand.op);
        let op = op
            .map(|op| &self.history[op])
            .filter(|op| op.kind == Kind::Write);
        let content = &sibling.content;
        match (&content.crdt, op.and_then(|op| self.history.number(op))) {
            (Some(state), _) => json(&state.value().to_json()),
            _ if content.deleted => "a tombstone".to_owned(),
            // Sets of many elements would all be cut short to the same words.
            (_, Some(element)) if content.value.len() > 24 => {
                format!("the set that added {element}")
            }
            _ => quoted(&content.value),
        }
    }

    pub fn copy(&self, object: Option<&Object>) -> String {
        match object.map_or(&[][..], Object::siblings) {
            [] => "nothing".to_owned(),
            [only] => self.value(only),
            all @ ([_, _] | [_, _, _]) => {
                format!("siblings {}", some_of(all.iter().map(|it| self.value(it))))
            }
            all => counted(all.len() as u64, "sibling"),
        }
    }

    /// A letter for an actor, the same throughout an explanation.
    pub fn actor(&self, actor: Actor) -> String {
        let number = self.actors.borrow_mut().insert_full(actor).0;
        let letter = char::from(b'A' + (number % 26) as u8);
        match number / 26 {
            0 => letter.to_string(),
            round => format!("{letter}{round}"),
        }
    }

    /// `{A:2, B:1}`.
    pub fn clock(&self, clock: &Clock) -> String {
        let entries = clock.entries().iter().take(2 * NAMED);
        let mut entries: Vec<_> = entries
            .map(|entry| format!("{}:{}", self.actor(entry.actor), entry.counter))
            .collect();
        entries.sort_unstable();
        entries.extend((clock.entries().len() > entries.len()).then(|| "…".to_owned()));
        format!("{{{}}}", entries.join(", "))
    }

    /// Who each letter that has been used stands for.
    pub fn actors(&self) -> Vec<String> {
        let actors = self.actors.borrow().clone();
        let name = |actor: Actor| {
            let births = self.record.births.iter();
            let mut own = births.filter(|it| it.dot.is_some_and(|dot| dot.actor == actor));
            let node = VnodeId::of(actor).node();
            let vnode = own.find(|birth| birth.vnode.node == node);
            let vnode = vnode.map_or_else(String::new, |it| format!("p{} on ", it.vnode.partition));
            format!("{} is {vnode}node {node}", self.actor(actor))
        };
        actors.into_iter().take(26).map(name).collect()
    }

    /// What brought a version to a vnode.
    pub fn carrier(&self, change: &Change) -> &'static str {
        let asked = self
            .record
            .asked_by(change.strand)
            .and_then(|it| it.write());
        match (change.why, change.strand.op, change.strand.sequel) {
            (Why::Received, ..) => "handoff",
            (Why::Repaired, _, Some(Sequel::Reap)) => "the delete's own read repair",
            (Why::Repaired, None, _) if self.scenario.cluster.anti_entropy => "anti-entropy",
            (Why::Repaired, ..) => "read repair",
            _ if asked.is_some_and(|it| matches!(it.change, ringsim_store::Change::Restore(_))) => {
                "the restore of a backup"
            }
            _ => "replication",
        }
    }

    /// What became of a message that had not arrived by `time`: `was lost …`.
    pub fn mishap(&self, flight: &Flight, time: Nanos) -> String {
        let period = flight.sent..=flight.ended.unwrap_or(time).min(time).max(flight.sent);
        let of_kind = |kind: &str| self.faults_during(&period).find(|it| it.kind == kind);
        let link = || {
            let ends =
                |it: &&FaultPeriod| names(&it.label, flight.from) || names(&it.label, flight.to);
            self.faults_during(&period)
                .filter(|it| it.kind == "link")
                .find(ends)
        };
        let obstacle = self.obstacle(flight.from, flight.to, &period);
        match (flight.loss, flight.ended) {
            (Some(Loss::Dropped), _) => format!("was dropped{}", blame(of_kind("drop"))),
            (Some(Loss::Lossy), _) => format!("was lost on a lossy link{}", blame(link())),
            (Some(Loss::Disconnected), _) => format!("never arrived{}", blame(obstacle)),
            (None, None) => format!(
                "was held up for good{}",
                blame(obstacle.or(of_kind("hold")))
            ),
            (None, Some(at)) => match obstacle.or(of_kind("hold")).or_else(link) {
                fault @ Some(_) if at - flight.sent > MILLISECOND => {
                    format!(
                        "was held up for {}{}",
                        length(at - flight.sent),
                        blame(fault)
                    )
                }
                _ => format!("arrived {} too late", length(at.saturating_sub(time))),
            },
        }
    }
}

/// How a vnode came to hold nothing.
pub(super) fn removal(why: Why) -> &'static str {
    match why {
        Why::Reaped => "reaped the tombstone",
        Why::HandedOff => "finished handoff and deleted its copy",
        Why::Forgotten => "lost its copy, which the memory backend does not keep over a restart",
        Why::PowerLost => "lost a write that had not reached the disk when the power went",
        _ => "lost its data to a wiped or lost disk",
    }
}
