//! All that is known about one key, and the operations that its story is about.

use std::cell::RefCell;

use ringsim_store::Set;
use ringsim_store::object::datatype::Actor;
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;

use super::record::{Record, Vnode};
use super::subject::Subject;
use super::{Period, Reason};
use crate::history::{FaultPeriod, History, OpId};
use crate::scenario::Scenario;

/// With no more operations on a key than this, its story has them all.
const FEW: usize = 16;

pub(super) struct Case<'a> {
    pub scenario: &'a Scenario,
    pub history: &'a History,
    pub subject: &'a Subject,
    pub record: &'a Record,
    /// The operations on the key, and the subject's, in order.
    pub ops: Vec<OpId>,
    /// The actors of the clocks that have been put into words, in that order.
    pub actors: RefCell<Set<Actor>>,
}

impl<'a> Case<'a> {
    pub fn new(
        scenario: &'a Scenario,
        history: &'a History,
        subject: &'a Subject,
        record: &'a Record,
    ) -> Case<'a> {
        let ops = history.iter().filter(|(id, op)| match op.key() {
            None => subject.has(*id),
            key => key == record.key_id,
        });
        Case {
            scenario,
            history,
            subject,
            record,
            ops: ops.map(|(id, _)| id).collect(),
            actors: RefCell::default(),
        }
    }

    pub fn is_short(&self) -> bool {
        self.ops.len() <= FEW
    }

    /// The operations that are searched for anything odd.
    pub fn suspects(&self) -> Vec<OpId> {
        let own = self.subject.ops.iter().map(|it| it.op);
        match (self.is_short(), self.subject.check) {
            (true, _) => self.ops.clone(),
            (false, Some(_)) => own.take(FEW).collect(),
            (false, None) => {
                let last = own.max().unwrap_or(OpId(u32::MAX));
                let until = &self.ops[..self.ops.partition_point(|op| *op <= last)];
                until[until.len().saturating_sub(FEW / 2)..].to_vec()
            }
        }
    }

    /// The operations of the story: the suspects, those that reasons name, and the replies that
    /// gave them their contexts.
    pub fn cast<'r>(&self, reasons: impl Iterator<Item = &'r Reason>) -> Vec<OpId> {
        let mut cast = self.suspects();
        cast.extend(reasons.flat_map(|reason| &reason.operations));
        let sources = cast.iter().map(|&op| self.history[op].context_source());
        cast.extend(Vec::from_iter(sources.flatten()));
        cast.sort_unstable();
        cast.dedup();
        cast
    }

    /// The key's primaries at an instant.
    pub fn primaries(&self, time: Nanos) -> Vec<Vnode> {
        let (ring, Some(key)) = (self.record.ring_at(time), &self.record.key) else {
            return Vec::new();
        };
        let first = ring.partition_of(key.position());
        let n = usize::from(self.record.props.n_val).min(ring.size());
        let partitions = (0..n).map(|steps| ring.after(first, steps));
        let vnode = |partition| Vnode {
            partition,
            node: ring.owner(partition),
        };
        partitions.map(vnode).collect()
    }

    pub fn faults_during(
        &self,
        period: &Period,
    ) -> impl Iterator<Item = &'a FaultPeriod> + use<'a> {
        let (start, end) = (*period.start(), *period.end());
        let faults = self.history.faults.iter();
        faults.filter(move |it| it.start <= end && it.end.is_none_or(|lifted| lifted >= start))
    }

    /// The first fault that took `node` down during a period.
    pub fn outage(&self, node: NodeId, period: &Period) -> Option<&'a FaultPeriod> {
        self.faults_during(period).find(|fault| {
            matches!(
                &*fault.kind,
                "stop" | "kill" | "power_off" | "lose" | "pause"
            ) && fault.end.is_none_or(|end| end > *period.start())
                && names(&fault.label, node)
        })
    }

    /// A fault that stood between two nodes during a period.
    pub fn obstacle(&self, from: NodeId, to: NodeId, period: &Period) -> Option<&'a FaultPeriod> {
        let parts = |fault: &&FaultPeriod| match &*fault.kind {
            "partition" => (fault.label.split('|')).all(|it| !(names(it, from) && names(it, to))),
            "cut" => names(&fault.label, from) && names(&fault.label, to),
            _ => false,
        };
        (self.outage(to, period).or(self.outage(from, period))).or_else(|| {
            self.faults_during(period)
                .filter(|_| from != to)
                .find(parts)
        })
    }
}

/// Whether a fault's label, or a part of one, lists a node.
pub(super) fn names(label: &str, node: NodeId) -> bool {
    let mut numbers = label.split(|c: char| !c.is_ascii_digit());
    numbers.any(|number| number.parse() == Ok(node.0))
}
