//! Keeping the trace: what becomes of each write, always, and every event for whoever watches.

use ringsim_store::protocol::ensemble::Happening;
use ringsim_store::protocol::trace::{Note, Strand, Why};
use ringsim_store::ring::NodeId;
use ringsim_store::{Error, EventId};
use tracing::Level;

use super::{Scope, World};
use crate::history::{Ending, Endings, FaultId};
use crate::trace::{Event, Observer, Remains, What};
use crate::words::seconds;

/// Shows an event to `RUST_LOG`. What nodes do while nothing is going on is at the lowest level.
pub(super) fn log(seed: u64, event: &Event) {
    let routine = match &event.what {
        What::Woke(timer) => timer.is_periodic(),
        What::Sent(_, message) => message.identity().0.is_routine(),
        What::Arrived(_, kind) | What::Held(_, kind) | What::Lost(_, kind, _) => kind.is_routine(),
        _ => false,
    };
    let node = (event.node).map_or("cluster".into(), |node| format!("node {node}"));
    macro_rules! log_at {
        ($level:expr) => {
            tracing::event!(
                target: "ringsim::trace",
                $level,
                seed,
                event = event.id.0,
                after = event.after.map(|it| it.0),
                op = event.op.map(|it| it.0),
                fault = event.fault.map(FaultId::number),
                "{} {node}: {event}", seconds(event.at)
            )
        };
    }
    match routine {
        true => log_at!(Level::TRACE),
        false => log_at!(Level::DEBUG),
    }
}

impl World {
    /// Shows `observer` every event from now on.
    pub fn watch(&mut self, observer: Box<dyn Observer>) {
        self.trace.keep_in_full();
        self.observers.push(observer);
    }

    /// Shows no more events to the observers.
    pub fn unwatch(&mut self) {
        self.observers.clear();
    }

    /// How the copies of writes have ended.
    pub fn endings(&mut self) -> &mut Endings {
        self.endings.applied.append(&mut self.trace.applied);
        (self.endings.read_by_deletes).append(&mut self.trace.read_by_deletes);
        &mut self.endings
    }

    /// Adds an event to `strand`, if the trace is kept in full. `what` also gives its fault.
    #[inline]
    pub(super) fn record(
        &mut self,
        strand: &mut Strand,
        node: impl Into<Option<NodeId>>,
        what: impl FnOnce(&World) -> (What, Option<FaultId>),
    ) {
        if self.trace.is_full() {
            let ((what, fault), id) = (what(self), self.trace.next_id());
            self.show(id, *strand, node.into(), what, fault);
            strand.after = id;
        }
    }

    /// Takes what a node has reported during one input.
    pub(super) fn take_report(&mut self, node: NodeId) {
        for (write, end) in self.trace.ends.drain(..) {
            let ending = Ending::of(end, self.faults.being_caused);
            self.endings.add(write, ending, self.now);
        }
        if self.trace.is_full() {
            self.show_notes(node);
        }
    }

    #[cold]
    fn show_notes(&mut self, node: NodeId) {
        for (id, strand, note) in std::mem::take(&mut self.trace.notes) {
            let fault = match &note {
                Note::Stamped(it) if it.skew != 0 => self.wrong_clock(node),
                Note::Stored(it) if it.why == Why::Expired => {
                    self.wrong_clock(node).or(self.faults.being_caused)
                }
                Note::PassedOver(peer) => self.fault_between(*peer, node),
                Note::Ensemble(it) if matches!(it.what, Happening::Read { leased: true, .. }) => {
                    let drifts = self.machines[node.index()].clock.drifts();
                    self.fault_where(|it| {
                        drifts && matches!(it, Scope::Skew(on) if on.contains(node))
                    })
                }
                Note::Unheard(peer) => self.fault_silencing(*peer, node),
                Note::Ensemble(it) if it.what == Happening::Started => {
                    let is_down = |it: &Scope| matches!(it, Scope::Down(on) if on.contains(node));
                    self.faults.being_caused.or(self.fault_where(is_down))
                }
                Note::Refused(partition, Error::DiskFailed) => {
                    self.machines[node.index()].hardware.fault(*partition)
                }
                _ => self.faults.being_caused,
            };
            self.show(id, strand, Some(node), What::Noted(note), fault);
        }
    }

    #[cold]
    fn show(
        &mut self,
        id: EventId,
        strand: Strand,
        node: Option<NodeId>,
        what: What,
        fault: Option<FaultId>,
    ) {
        let event = Event {
            id,
            after: Some(strand.after).filter(|it| *it != EventId::NONE),
            op: strand.op.known(),
            fault,
            at: self.now,
            node,
            what,
        };
        self.observers.iter_mut().for_each(|it| it.see(&event));
    }

    /// Tells the trace what is left of a key at the end.
    pub fn record_remains(&mut self, remains: Remains) {
        let what = What::Remained(Box::new(remains));
        self.record(&mut Strand::new(self.cause), None, |_| (what, None));
    }

    /// Whether the trace is kept in full.
    pub fn is_watched(&self) -> bool {
        self.trace.is_full()
    }

    /// Tells the trace of a change to a node's process or standing.
    pub(super) fn record_change(&mut self, node: NodeId, what: What, fault: Option<FaultId>) {
        self.record(&mut Strand::new(self.cause), node, |_| (what, fault));
    }

    /// The fault for which the clock of `node` is wrong.
    fn wrong_clock(&self, node: NodeId) -> Option<FaultId> {
        self.fault_where(|scope| matches!(scope, Scope::Skew(on) if on.contains(node)))
    }

    /// The fault that keeps `by` from hearing from `of` in time, or else the last that did.
    fn fault_silencing(&self, of: NodeId, by: NodeId) -> Option<FaultId> {
        let on_link = |from, to| self.degradation(from, to, |it| it.duplicate.is_none());
        let is_in_the_way = |scope: &Scope| match scope {
            Scope::Filter(id) => self.filter_lies_between(*id, of, by),
            Scope::Disk(on) | Scope::Cpu(on) => on.contains(of),
            _ => false,
        };
        (self
            .obstacle(of, by)
            .or(on_link(of, by))
            .or(on_link(by, of)))
        .or_else(|| self.fault_where(is_in_the_way))
        .or_else(|| self.fault_between(of, by))
    }

    /// The fault for which `by` sees `of` as down.
    pub(super) fn fault_between(&self, of: NodeId, by: NodeId) -> Option<FaultId> {
        let link = self.link(of, by);
        let present =
            (self.obstacle(of, by)).or(self.retirement(of).filter(|_| !self.state(of).is_alive()));
        let present = present.or_else(|| self.filter_on_announcements(of, by));
        present.or(link.closed_by(link.connection))
    }
}
