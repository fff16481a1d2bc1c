//! Which faults a seed draws. It never looks at the run, so every profile meets the same ones.

use std::collections::VecDeque;

use ringsim_store::ring::{NodeId, NodeSet, Ring};
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{Cause, MessageKind};

use super::pace::{Pace, round};
use crate::scenario::{
    Action, Disk, DropMessages, FaultKind, Fraction, Latency, Link, Messages, NodeRef, Offset,
    Release, Scenario, Step, Time, TimeRange, limits,
};

/// The most nodes that chaos adds to a cluster.
const NEWCOMERS: u16 = 8;
/// Chaos never takes this node for good, so that some node always remains.
const SPARED: NodeId = NodeId(1);
/// The messages that chaos holds and drops.
const MESSAGES: [MessageKind; 10] = [
    MessageKind::Get,
    MessageKind::GetReply,
    MessageKind::Put,
    MessageKind::PutReply,
    MessageKind::Forward,
    MessageKind::ForwardAck,
    MessageKind::Repair,
    MessageKind::Reap,
    MessageKind::Handoff,
    MessageKind::AntiEntropy,
];

/// What one lifting step mends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Network,
    Process(NodeId),
    Disk(NodeId),
    Links(NodeId),
    Clock(NodeId),
    Messages(MessageKind),
}

/// A fault, and the step that lifts it if one does.
type Drawn = (Action, Option<(Slot, Action)>);

/// The endless steps of a scenario's `[chaos]`, each with its `at`, in order of time.
///
/// Swarm testing: each seed leaves out about half the kinds, and has its own habits for how long
/// faults last and how many nodes may be down, so that rare mixtures get their turn.
pub struct ChaosSchedule {
    cause: Cause,
    kinds: Vec<FaultKind>,
    pace: Pace,
    ring: Ring,
    /// A fault lasts up to this many quarters of an interval.
    quarters: u64,
    most_down: usize,
    /// Whether the network can deliver a message twice.
    can_double: bool,
    /// The nodes that have not been sent away.
    members: NodeSet,
    fewest_members: usize,
    /// The numbers that are left for new nodes.
    newcomers: std::ops::RangeInclusive<u16>,
    /// The number and the time of the next fault.
    next: (u64, Nanos),
    /// By time.
    lifts: VecDeque<(Nanos, Slot, Action)>,
    /// Whether the last step that it gave was a fault, and not a lifting.
    gave_fault: bool,
}

impl ChaosSchedule {
    /// The schedule for one seed, or `None` if the scenario draws no faults.
    pub fn new(scenario: &Scenario, seed: u64) -> Option<ChaosSchedule> {
        let chaos = scenario.chaos.as_ref()?;
        let (cause, nodes) = (Cause(seed).named("chaos"), scenario.cluster.nodes);
        let is_on = |kind: &FaultKind| cause.named("on").with(*kind as u64).below(2) == 0;
        let mut kinds: Vec<_> = chaos.faults.iter().copied().filter(is_on).collect();
        if kinds.is_empty() && !chaos.faults.is_empty() {
            kinds.push(one_of(&chaos.faults, cause.named("only")));
        }
        let named = scenario.all_steps().flat_map(|step| step.action.nodes());
        let highest = named.flat_map(|(_, listed)| listed).map(|node| match node {
            NodeRef::Number(id) => id.0,
            _ => 0,
        });
        let (highest, pace) = (highest.fold(nodes, u16::max), Pace::new(scenario, chaos));
        (!kinds.is_empty()).then(|| ChaosSchedule {
            cause,
            kinds,
            ring: scenario.cluster.ring(),
            quarters: one_of(&[2, 4, 8, 16], cause.named("length")),
            most_down: cause.named("down").between(1, u64::from(nodes) - 1) as usize,
            can_double: !scenario.network.is_ordered(),
            members: NodeSet::first(nodes),
            fewest_members: usize::from(nodes / 2 + 1),
            newcomers: highest + 1..=limits::NODES.min(highest + NEWCOMERS),
            next: (0, pace.first(cause.named("first"))),
            pace,
            lifts: VecDeque::new(),
            gave_fault: false,
        })
    }

    /// Begins so much later, as after a program's setup.
    pub(super) fn postpone(&mut self, by: Nanos) {
        self.next.1 = self.next.1.saturating_add(by);
        self.pace.begins = self.pace.begins.saturating_add(by);
    }

    /// Draws no more faults, so that only liftings are left. Returns whether the last step that it
    /// gave was a fault.
    pub(super) fn end(&mut self) -> bool {
        self.next.1 = Nanos::MAX;
        self.kinds.clear();
        self.gave_fault
    }

    /// Draws the next fault, and books its lifting. Some kinds find no target.
    fn strike(&mut self) -> Option<Step> {
        let (number, now) = self.next;
        let draw = self.cause.with(number);
        let interval = self.pace.interval(now, draw.named("interval"));
        self.next = (number + 1, now.saturating_add(interval));
        let first = draw.named("kind").below(self.kinds.len() as u64) as usize;
        let (action, lift) = (0..self.kinds.len())
            .find_map(|next| self.fault(self.kinds[(first + next) % self.kinds.len()], draw))?;
        if let Some((slot, lift)) = lift.filter(|(slot, _)| !self.is_taken(*slot)) {
            let longest = (self.pace.interval(now, draw.named("unit")) / 4) * self.quarters;
            let end =
                now.saturating_add(round(draw.named("length").between(longest / 16, longest)));
            let place = self.lifts.partition_point(|(time, ..)| *time <= end);
            self.lifts.insert(place, (end, slot, lift));
        }
        Some(timed(action, now))
    }

    fn is_taken(&self, slot: Slot) -> bool {
        self.lifts.iter().any(|(_, taken, _)| *taken == slot)
    }

    fn up(&self) -> NodeSet {
        let members = self.members.iter();
        (members.filter(|&id| !self.is_taken(Slot::Process(id)))).collect()
    }

    fn fault(&mut self, kind: FaultKind, draw: Cause) -> Option<Drawn> {
        let id = self.members.pick(draw.named("node"))?;
        let (node, how) = (vec![id.into()], draw.named("how"));
        Some(match kind {
            FaultKind::Partition | FaultKind::Cut => self.split(kind, draw)?,
            FaultKind::Stop | FaultKind::Kill | FaultKind::PowerOff | FaultKind::Pause => {
                self.outage(kind, draw)?
            }
            FaultKind::Wipe => (self.wipe(id, how)?, None),
            FaultKind::Disk => disk(id, how),
            FaultKind::Link => link(id, how, self.can_double),
            FaultKind::Skew => {
                let size = one_of(&[1, 10, 60, 600], how) * SECOND.cast_signed();
                let by = |nanos| Action::Skew {
                    node: node.clone(),
                    by: Some(Offset { nanos }),
                    rate: None,
                };
                let sign = one_of(&[-1, 1], how.named("sign"));
                (by(sign * size), Some((Slot::Clock(id), by(0))))
            }
            FaultKind::Hold | FaultKind::Drop => filter(kind, id, how),
            FaultKind::Join => {
                let node = vec![self.newcomer()?];
                (Action::Join { node }, None)
            }
            FaultKind::Lose | FaultKind::Leave | FaultKind::Replace | FaultKind::ForceRemove => {
                (self.departure(kind, draw)?, None)
            }
        })
    }

    fn split(&self, kind: FaultKind, draw: Cause) -> Option<Drawn> {
        let mut order: Vec<_> = self.members.iter().collect();
        order.sort_by_key(|id| draw.named("order").with(id.0.into()));
        let count = Some(order.len() as u64).filter(|count| *count > 1)?;
        let (some, others) = order.split_at(draw.named("size").between(1, count / 2) as usize);
        let (silent, shape) = (draw.named("silent").below(2) == 0, draw.named("shape"));
        let (some, rest, one) = (listed(some), vec![NodeRef::Rest], listed(&others[..1]));
        let cut = |from, to| Action::Cut { from, to, silent };
        let partition = |groups| Action::Partition { groups, silent };
        let action = match (kind, shape.below(4)) {
            (FaultKind::Cut, 0) => cut(some, rest),
            (FaultKind::Cut, 1) => cut(rest, some),
            (FaultKind::Cut, 2) => cut(some, one),
            (FaultKind::Cut, _) => cut(one, some),
            (_, 0) if others.len() > 1 => partition(vec![some, one, rest]),
            _ => partition(vec![some, rest]),
        };
        let (from, to, silent) = (Vec::new(), Vec::new(), false);
        let heal = Action::Heal { from, to, silent };
        Some((action, Some((Slot::Network, heal))))
    }

    fn outage(&self, kind: FaultKind, draw: Cause) -> Option<Drawn> {
        let up = self.up();
        let is_last = up.len() == 1 && self.members.len() > 1;
        if is_last || self.members.len() - up.len() >= self.most_down {
            return None;
        }
        let id = up.pick(draw.named("node"))?;
        let node = vec![NodeRef::from(id)];
        let lift = |node, silent| match kind {
            FaultKind::Pause => Action::Resume { node, silent },
            _ => Action::Start { node, silent },
        };
        let lift = lift(node.clone(), false);
        let action = match kind {
            FaultKind::Stop => Action::Stop { node },
            FaultKind::Kill => Action::Kill { node },
            FaultKind::PowerOff => Action::PowerOff { node },
            _ => Action::Pause { node },
        };
        Some((action, Some((Slot::Process(id), lift))))
    }

    fn wipe(&self, id: NodeId, how: Cause) -> Option<Action> {
        let owned = (0..self.ring.size() as u16).filter(|&at| self.ring.owner(at) == id);
        let owned: Vec<_> = owned.collect();
        let whole = how.below(2) == 0 && self.members.len() > 1;
        (whole || !owned.is_empty()).then(|| Action::Wipe {
            node: vec![id.into()],
            partition: (!whole).then(|| one_of(&owned, how.named("partition"))),
            keep_id: how.named("id").below(2) == 0,
        })
    }

    fn newcomer(&mut self) -> Option<NodeRef> {
        let id = NodeId(self.newcomers.next()?);
        self.members.insert(id);
        Some(id.into())
    }

    /// A node goes for good. A majority of the first size always remains, with one of them up.
    fn departure(&mut self, kind: FaultKind, draw: Cause) -> Option<Action> {
        let mut able = self.up();
        let too_few = kind != FaultKind::Replace && self.members.len() <= self.fewest_members;
        if too_few || able.len() < 2 {
            return None;
        }
        able.remove(SPARED);
        let id = able.pick(draw.named("node"))?;
        let node = vec![id.into()];
        let action = match kind {
            FaultKind::Lose => Action::Lose { node },
            FaultKind::Leave => Action::Leave { node },
            FaultKind::ForceRemove => Action::ForceRemove { node },
            _ => Action::Replace {
                node: id.into(),
                with: self.newcomer()?,
                force: false,
            },
        };
        self.members.remove(id);
        Some(action)
    }
}

impl Iterator for ChaosSchedule {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        loop {
            let due = self.next.1;
            if let Some((time, _, lift)) = self.lifts.pop_front_if(|(time, ..)| *time <= due) {
                self.gave_fault = false;
                return Some(timed(lift, time));
            }
            if self.kinds.is_empty() {
                return None;
            }
            let fault = self.strike();
            self.gave_fault = true;
            // With nothing to lift, a kind that found no target will not find one later.
            if fault.is_some() || self.lifts.is_empty() {
                return fault;
            }
        }
    }
}

fn timed(action: Action, time: Nanos) -> Step {
    Step {
        at: Some(Time::from_nanos(time)),
        ..action.into()
    }
}

fn one_of<T: Copy>(choices: &[T], draw: Cause) -> T {
    choices[draw.below(choices.len() as u64) as usize]
}

fn listed(nodes: &[NodeId]) -> Vec<NodeRef> {
    let sorted: NodeSet = nodes.iter().copied().collect();
    sorted.iter().map(NodeRef::from).collect()
}

/// A delay of up to 10 ms, 100 ms or 2 s.
fn slowness(draw: Cause) -> Latency {
    let high = one_of(&[10, 100, 2000], draw.named("slow")) * MILLISECOND;
    Latency::Uniform(TimeRange {
        low: Time::from_nanos(high / 10),
        high: Time::from_nanos(high),
    })
}

fn disk(id: NodeId, how: Cause) -> Drawn {
    let mended = Disk {
        node: vec![id.into()],
        ..Disk::default()
    };
    let fail = how.below(2) == 0;
    let faulty = Disk {
        fail,
        latency: (!fail).then(|| slowness(how)),
        ..mended.clone()
    };
    let lift = (Slot::Disk(id), Action::Disk(mended));
    (Action::Disk(faulty), Some(lift))
}

fn link(id: NodeId, how: Cause, can_double: bool) -> Drawn {
    let mended = Link {
        node: vec![id.into()],
        ..Link::default()
    };
    let (mut faulty, share) = (mended.clone(), one_of(&[0.05, 0.2, 0.5], how.with(1)));
    match how.below(3) {
        0 => faulty.latency = Some(slowness(how)),
        2 if can_double => faulty.duplicate = Some(Fraction(share)),
        _ => faulty.loss = Some(Fraction(share)),
    }
    let lift = (Slot::Links(id), Action::Link(mended));
    (Action::Link(faulty), Some(lift))
}

fn filter(kind: FaultKind, id: NodeId, how: Cause) -> Drawn {
    let message = one_of(&MESSAGES, how);
    let all = Messages {
        messages: vec![message],
        ..Messages::default()
    };
    let mut which = all.clone();
    match how.named("where").below(3) {
        0 => which.from.push(id.into()),
        1 => which.to.push(id.into()),
        _ => {}
    }
    let action = match kind {
        FaultKind::Hold => Action::Hold(which),
        _ => Action::Drop(DropMessages {
            which,
            count: None,
            chance: Fraction(one_of(&[0.2, 0.5, 1.0], how.named("chance"))),
        }),
    };
    let lift = (
        Slot::Messages(message),
        Action::Release(Release {
            which: all,
            count: None,
        }),
    );
    (action, Some(lift))
}
