//! What became of a message, and which nodes looked down.

use ringsim_store::protocol::trace::{Note, Sequel};
use ringsim_store::protocol::{Progress, Reply, handoff};
use ringsim_store::ring::NodeId;
use ringsim_store::time::SECOND;
use ringsim_store::{Message, MessageKind};

use super::Walk;
use crate::explain::record::{Vnode, node_of, placed};
use crate::trace::{Event, Queue, What};
use crate::words::seconds;

impl<'a> Walk<'a> {
    /// The event that shows why a message had not arrived, or its vnode not carried it out, by
    /// `until`. `None` if it had, or if `sent` sends nothing.
    pub(super) fn hindrance(&self, sent: &'a Event, until: &Event) -> Option<&'a Event> {
        let next = |event| self.next(event).filter(|it| it.id < until.id);
        let Some(arrived) = sent.sends().map(|_| self.arrival(sent, until))? else {
            let mishap = next(sent).rfind(|it| matches!(it.what, What::Lost(..) | What::Held(..)));
            return mishap.or(Some(sent));
        };
        for event in next(arrived) {
            match &event.what {
                What::Noted(Note::Refused(..)) => return Some(event),
                What::Sent(_, Message::Relayed(_)) => return self.hindrance(event, until),
                What::Sent(_, Message::Reply(.., Reply::Written(Progress::Begun, _))) => {}
                What::Slowed(..) | What::Queued(_) | What::Woke(_) => {}
                _ => return None,
            }
        }
        let slow = self.slow_disk(arrived, until)?;
        let is_mailbox = |it: &&Event| matches!(&it.what, What::Queued(it) if matches!(it.queue, Queue::Mailbox(_)));
        let queue = next(arrived).find(is_mailbox);
        (self
            .halt(node_of(arrived), arrived, until)
            .or(slow)
            .or(queue))
        .or(Some(arrived))
    }

    /// Tells what hindered each of the messages among `events`. Returns whether anything did.
    pub(super) fn hindrances(&self, events: &[&'a Event], until: &Event) -> bool {
        self.tell(events.iter().filter_map(|it| self.hindrance(it, until)))
    }

    /// If what `arrived` is a vnode's task: the slow write that it met before `until`, if any.
    fn slow_disk(&self, arrived: &Event, until: &Event) -> Option<Option<&'a Event>> {
        let partition = match self.get(arrived.after?)?.message()? {
            Message::Vnode { partition, .. } => *partition,
            Message::Relayed(it) => it.partition,
            Message::Handoff(it) if matches!(it.body, handoff::Body::Objects(_)) => it.partition,
            _ => return None,
        };
        let mut own = self.before(until).filter(|it| it.node == arrived.node);
        let last = own.find(|it| matches!(it.what, What::Slowed(at, _) if at == partition));
        Some(last.filter(|it| matches!(it.what, What::Slowed(_, ends) if ends > arrived.at)))
    }

    /// The first end or pause of a node's process between two events.
    pub(super) fn halt(&self, node: NodeId, from: &Event, until: &Event) -> Option<&'a Event> {
        let mut own = self.between(from, until).filter(|it| node_of(it) == node);
        own.find(|it| matches!(it.what, What::Ended | What::Paused))
    }

    /// Tells what delayed the events that led to `event`. Returns whether anything did.
    pub(super) fn delays(&self, event: &'a Event) -> bool {
        let (path, mut any) = (Vec::from_iter(self.path(event)), false);
        for (&then, &step) in path.iter().zip(&path[1..]).rev() {
            let is_mishap = |it: &&Event| match it.what {
                What::Held(..) => it.id < then.id,
                What::Doubled(..) => self.arrival(step, then).is_some(),
                _ => false,
            };
            let slow = step.message().and(step.fault).and(Some(step));
            any |= match (&step.what, &then.what) {
                (What::Arrived(..), _) if step.at < then.at => {
                    self.tell(self.slow_disk(step, then).flatten())
                }
                (_, What::Arrived(..)) => self.tell(self.next(step).rfind(is_mishap).or(slow)),
                (_, What::Noted(Note::Continued(Sequel::Retry))) => self.retried(then),
                _ => false,
            };
        }
        any | self.late_repair(event).is_some()
    }

    /// Tells what a read had waited for, if `event` is a repair that it sent long after it began.
    fn late_repair(&self, event: &'a Event) -> Option<()> {
        let sent = self.path(event).find(|it| it.sends().is_some())?;
        let op = sent
            .op
            .filter(|_| sent.sends() == Some(MessageKind::Repair))?;
        let mut choices = self.of(op).filter_map(placed);
        let (choice, placed) = choices.next().filter(|_| !self.history[op].kind.writes())?;
        (sent.at - choice.at > SECOND).then_some(())?;
        let (name, at) = (self.op(op), seconds(sent.at));
        self.say(format!(
            "{name} repaired only at {at}, since a read waits for all its replicas or its timeout"
        ));
        self.hindrances(&self.exchange(choice, sent), sent);
        (placed.replicas.len() < placed.primaries.len()).then(|| self.absences(choice, None));
        Some(())
    }

    /// Tells why a node sent a forwarded write to another coordinator.
    fn retried(&self, retry: &'a Event) -> bool {
        let kinds = [MessageKind::Forward, MessageKind::ForwardAck].map(Some);
        let last = (self.before(retry)).find(|it| it.op == retry.op && kinds.contains(&it.sends()));
        if !self.hindrances(last.as_slice(), retry) {
            self.say("the node that it was forwarded to sent no acknowledgement");
        }
        self.tell([retry])
    }

    /// Tells which nodes `choice` did without: all, or `only` one. Returns whether there were any.
    pub(super) fn absences(&self, choice: &Event, only: Option<NodeId>) -> bool {
        self.tell(self.next(choice).filter(|event| match event.what {
            What::Noted(Note::PassedOver(peer)) => only.is_none_or(|it| it == peer),
            _ => false,
        }))
    }

    /// Tells for whom a fallback stood in, in the get or put that `event` is part of.
    pub(super) fn stood_in(&self, (partition, _): Vnode, event: &'a Event) -> Option<bool> {
        let (choice, placed) = self.placement(event).filter(|it| it.0.key() == self.key)?;
        let owner = (placed.primaries.iter()).find(|it| it.partition == partition)?;
        Some(self.absences(choice, Some(owner.node)))
    }
}
