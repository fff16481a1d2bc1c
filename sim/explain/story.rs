//! What happened to a key, in time order.

use std::collections::BTreeSet;

use ringsim_store::protocol::trace::{Note, Why};
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Clock, EventId, Set};
use serde::Serialize;

use super::case::Case;
use super::reason::Reason;
use super::record::{Vnode, decided};
use super::words::{Prose, length};
use crate::history::{Kind, Op, OpId};
use crate::trace::{Event, What};
use crate::words::shortened;

/// With no more operations on a key than this, its story has them all.
const FEW: usize = 16;
/// The most moments in a story, and the most vnodes whose copies are shown.
const MOMENTS: usize = 60;
const VNODES: usize = 12;
/// What an operation does within this time is told in its own moment.
const PROMPT: Nanos = 50 * MILLISECOND;

/// One step of a story.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    /// When, in nanoseconds. An operation's time is when it was sent.
    pub at: Nanos,
    /// What happened.
    pub text: String,
    /// Whether it is one of the subject's operations, or an event that a cause rests on.
    pub pivotal: bool,
    /// What each replica held afterwards.
    pub replicas: Vec<Holding>,
}

/// One vnode's copy of the key.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Holding {
    /// Its partition.
    pub partition: Partition,
    /// Its node.
    pub node: NodeId,
    /// Whether the node owns the partition.
    pub primary: bool,
    /// Whether the node is down or paused.
    pub down: bool,
    /// Its values in words, or `nothing`.
    pub value: String,
    /// Its clock.
    pub clock: Option<String>,
}

/// What a story is about.
pub(super) struct Cast<'a> {
    pub case: &'a Case<'a>,
    /// All the operations of a key that has few, or else the subject's, those that the reasons
    /// name, and the reads that gave them their contexts.
    pub ops: BTreeSet<OpId>,
    /// The events that the reasons rest on.
    pub cited: Set<EventId>,
}

impl<'a> Cast<'a> {
    pub fn new(case: &'a Case<'a>, reasons: &[Reason]) -> Cast<'a> {
        let named = reasons.iter().flat_map(|it| &it.operations).take(2 * FEW);
        let all = case.ops.iter().filter(|_| case.ops.len() <= FEW);
        let own = case.subject.ops.iter().map(|it| &it.op).take(FEW);
        let mut ops = BTreeSet::from_iter(named.chain(all).chain(own).copied());
        let sources = ops.iter().flat_map(|&op| case.history[op].context_source());
        ops.extend(Vec::from_iter(sources));
        let cited = reasons.iter().flat_map(|it| &it.cited).copied().collect();
        Cast { case, ops, cited }
    }

    /// The story, and how many of the key's operations and other events it leaves out.
    pub fn story(&self) -> (Vec<Moment>, usize) {
        let events = Vec::from_iter(self.case.all.iter().filter(|it| self.is_told(it)));
        // What is furthest from anything pivotal goes first.
        let pivots = (0..events.len()).filter(|&at| self.is_pivotal(events[at]));
        let pivots = Vec::from_iter(pivots.take(MOMENTS));
        let mut kept = Vec::from_iter(0..events.len());
        kept.sort_by_key(|&at| pivots.iter().map(|it| it.abs_diff(at)).min());
        kept.truncate(MOMENTS);
        kept.sort_unstable();
        let (key, ops) = (self.case.id, self.case.history.iter());
        let ops = ops.filter(|(id, op)| key.is_some() && op.key() == key && !self.ops.contains(id));
        let moments = kept.iter().map(|&at| self.moment(events[at]));
        (moments.collect(), ops.count() + events.len() - kept.len())
    }

    fn is_told(&self, event: &Event) -> bool {
        let (case, is_cited) = (self.case, self.cited.contains(&event.id));
        let op = event.op.filter(|op| self.ops.contains(op));
        let is_behind = |id: &EventId| case.get(*id).is_some_and(|it| it.fault == event.fault);
        let fault = event.fault.map(|it| &case.history.faults[it.index()]);
        match (&event.what, fault) {
            (What::Requested(..), _) => op.is_some_and(|op| case.history[op].start == event.at),
            (What::FaultEnded, Some(fault)) if fault.start == event.at => false,
            (What::FaultBegan(_) | What::FaultEnded, Some(fault)) => {
                fault.step.is_some() || self.cited.iter().any(is_behind)
            }
            (What::Noted(Note::Stored(it)), _) if Some(&it.key) == case.key => {
                let is_prompt = |op: &Op| event.at.max(op.end) <= op.start + PROMPT;
                let is_write = matches!(it.why, Why::Coordinated | Why::Replicated);
                let is_routine = is_write && op.is_some_and(|op| is_prompt(&case.history[op]));
                let is_ours = op.is_some() || case.ops.len() <= FEW;
                let [old, new] = [&it.before, &it.after].map(|it| case.values(it.as_ref()));
                is_cited || is_ours && !is_routine && old != new
            }
            (What::Noted(Note::Reduced(_)), _) => true,
            (What::Held(..) | What::Lost(..) | What::Noted(Note::Refused(..)), _) => is_cited,
            _ => false,
        }
    }

    fn is_pivotal(&self, event: &Event) -> bool {
        match (&event.what, event.op) {
            (What::Requested(..), Some(op)) => self.case.subject.has(op),
            _ => self.cited.contains(&event.id),
        }
    }

    fn moment(&self, event: &'a Event) -> Moment {
        let (case, mut prose, mut last) = (self.case, Prose::default(), event);
        if let (What::Requested(..), Some(op)) = (&event.what, event.op) {
            prose.add((String::new(), self.operation(op)));
            let own = (case.of(op)).filter(|it| Some(it.id) < case.end(op).map(|it| it.id));
            let decisions = own
                .filter(|it| decided(it).is_some() && case.work(it) == case.op(op))
                .take(2);
            (decisions.filter_map(|it| case.phrase(it))).for_each(|it| prose.add(it));
            // A prompt operation is shown with all that it did.
            last = (case.of(op).rfind(|it| it.at <= event.at + PROMPT)).unwrap_or(event);
        } else if let Some(phrase) = case.phrase(event) {
            prose.add(phrase);
        }
        let copies = case.copies(last);
        let mut vnodes = Set::from_iter(case.primaries(last));
        vnodes.extend(copies.keys());
        let holding = |&vnode: &Vnode| Holding {
            partition: vnode.0,
            node: vnode.1,
            primary: case.is_primary(vnode, last) != Some(false),
            down: self.is_down(vnode.1, last) == Some(true),
            value: case.values(copies.get(&vnode).copied()),
            clock: copies.get(&vnode).map(|it| it.clock().to_string()),
        };
        Moment {
            at: event.at,
            text: prose.text(),
            pivotal: self.is_pivotal(event),
            replicas: vnodes.iter().take(VNODES).map(holding).collect(),
        }
    }

    fn is_down(&self, node: NodeId, event: &Event) -> Option<bool> {
        let mut own = self.case.before(event).filter(|it| it.node == Some(node));
        own.find_map(|it| match it.what {
            What::Ended | What::Paused => Some(true),
            What::Started | What::Resumed => Some(false),
            _ => None,
        })
    }

    fn operation(&self, id: OpId) -> String {
        let (case, op) = (self.case, &self.case.history[id]);
        let client = shortened(case.history.client_name(op.client).as_bytes());
        let mut text = format!("the {}", case.kind(id));
        if let Some(key) = op.key().filter(|it| Some(*it) != case.id) {
            text += &format!(" of key {}", case.history.describe_key(key));
        }
        text += &format!(", from client {client} through node {}", op.node);
        match op.context_source() {
            Some(source) => text += &format!(", with the context of {}", case.op(source)),
            None if op.kind == Kind::Write => text += ", with no context",
            None => {}
        }
        text + &format!(": {} after {}", case.outcome(id), length(op.end - op.start))
    }

    /// The vnode behind each name in the clocks of the story's writes.
    pub fn actors(&self) -> Vec<String> {
        let names = self.ops.iter().filter_map(|&op| {
            let stamp = self.case.stamp(op)?;
            let (name, (partition, node)) = (Clock::name(stamp.dot?.actor), stamp.vnode?);
            Some(format!("{name} is p{partition} on node {node}"))
        });
        Set::from_iter(names).into_iter().collect()
    }
}
