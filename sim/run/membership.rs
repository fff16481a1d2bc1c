//! The steps that change the cluster's members, carried out as an operator would.

use itertools::iproduct;
use ringsim_store::Cause;
use ringsim_store::node::Command;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{Change, MAX_NODES, Membership, NodeId, NodeSet, Refusal, Status};
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};

use super::faults::list;
use super::tasks::Held;
use super::{Answer, Remark, Sim};
use crate::scenario::{Action, Error, NodeRef, Scenario, Step};
use crate::world::{Scope, State, World};

/// How long the operator keeps trying. Silence is noticed sooner than this, by default.
const PATIENCE: Nanos = 90 * SECOND;
/// The operator's first pause between attempts. Later ones grow.
const RETRY: Nanos = MILLISECOND / 4;

/// What one step asks for.
#[derive(Default)]
struct Order {
    /// The node that the operator logs in to, if the step says.
    via: Option<NodeId>,
    joins: NodeSet,
    changes: Vec<Change>,
    /// The nodes to mark down.
    down: NodeSet,
}

impl Sim {
    /// Runs `join`, `leave`, `replace`, `force_remove` or `down`. It ends at the commit, when the
    /// transfers have only been planned.
    pub(super) async fn membership_step(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        let gives_up = step
            .client_timeout
            .map(|timeout| self.now() + timeout.nanos());
        let _turn = self.operators_turn(step, cause).await?;
        let order = self.order_of(step)?;
        // A change that chaos asked for is also given up when the work ends.
        let is_too_late =
            |now| gives_up.is_some_and(|time| now >= time) || self.notebook().work.is_over(now);
        let mut outcome = match is_too_late(self.now()) {
            true => Err(Refusal::RingNotReady),
            false => order.prepare(&mut self.world(), cause),
        };
        if outcome.is_ok() {
            let began = self.now();
            let deadline =
                began + PATIENCE.max(self.scenario().cluster.detect_after.high.nanos() + SECOND);
            self.expect_by(deadline);
            while !is_too_late(self.now()) {
                let now = self.now();
                outcome = order.attempt(&mut self.world(), cause.with(now - began));
                let may_pass = matches!(
                    outcome,
                    Err(Refusal::NotReachable | Refusal::RingNotReady | Refusal::IsUp)
                );
                // With no node that could take a command, waiting is pointless.
                if !may_pass || now >= deadline || order.console(&self.world()).is_err() {
                    break;
                }
                // The times of the attempts owe nothing to other events, so they survive shrinking.
                self.alarm(deadline.min(now + RETRY + (now - began) / 32))
                    .await;
            }
            order.conclude(&mut self.world(), outcome.is_ok(), cause);
        }

        let (name, place) = (step.action.name(), step.place.clone());
        let Err(refusal) = outcome else {
            (self.world()).note_fault(name, order.label(), place, cause, Scope::Instant);
            return Ok(Answer::default());
        };
        let outcome = refusal.name();
        if step.expect.is_none() {
            let message = format!("`{name}` was refused with `{outcome}`: {refusal}");
            self.warn(&place, message);
        }
        Ok(Answer::refusal(outcome, format!("{outcome}: {refusal}")))
    }

    /// A commit takes in every staged join, so two orders must not mix. Marking a node down stages
    /// nothing and waits for no other order, which may be waiting for just that.
    async fn operators_turn(&self, step: &Step, cause: Cause) -> Result<Option<Held>, Error> {
        if matches!(step.action, Action::Down { .. }) {
            return Ok(None);
        }
        let lock = self.lock();
        let lock = self.notebook().operator.get_or_insert(lock).clone();
        if lock.is_held() {
            let (order, mut world) = (self.order_of(step)?, self.world());
            for (console, node) in iproduct!(order.console(&world), order.forced()) {
                // A node that is up is refused here, and the order goes on in its turn.
                _ = run(&mut world, console, &Command::MarkDown(node), cause);
            }
        }
        Ok(Some(lock.take().await))
    }

    fn order_of(&self, step: &Step) -> Result<Order, Error> {
        let mut order = Order {
            via: self.nodes_of(step, step.via.as_slice())?.iter().next(),
            ..Order::default()
        };
        let each = |listed, change: fn(NodeId) -> Change| {
            Ok::<_, Error>(self.nodes_of(step, listed)?.iter().map(change).collect())
        };
        match &step.action {
            Action::Join { node } => order.joins = self.newcomers(step, node)?,
            Action::Leave { node } => order.changes = each(node, Change::Leave)?,
            Action::ForceRemove { node } => order.changes = each(node, Change::ForceRemove)?,
            Action::Down { node } => order.down = self.nodes_of(step, node)?,
            Action::Replace { node, with, force } => {
                order.joins = self.newcomers(step, std::slice::from_ref(with))?;
                let old = self.nodes_of(step, std::slice::from_ref(node))?;
                if (old.len(), order.joins.len()) != (1, 1) {
                    return Err(self.error_in(step, "`node` and `with` must each name one node"));
                }
                let change = if *force {
                    Change::ForceReplace
                } else {
                    Change::Replace
                };
                order.changes = old
                    .iter()
                    .zip(order.joins)
                    .map(|(old, new)| change(old, new))
                    .collect();
            }
            other => {
                return Err(self.error_in(step, format!("`{}` changes no members", other.name())));
            }
        }
        Ok(order)
    }

    /// The nodes that `listed` names, which need not exist yet.
    fn newcomers(&self, step: &Step, listed: &[NodeRef]) -> Result<NodeSet, Error> {
        let mut nodes = NodeSet::new();
        for node in listed {
            match node {
                NodeRef::Number(id) if (1..=MAX_NODES).contains(&id.0) => nodes.insert(*id),
                _ => return Err(self.error_in(step, "a new node is named by its number")),
            };
        }
        Ok(nodes)
    }
}

impl Order {
    fn label(&self) -> String {
        let going: NodeSet = self
            .changes
            .iter()
            .map(|change| change.node())
            .chain(self.down)
            .collect();
        match (going.is_empty(), self.joins.is_empty()) {
            (false, false) => format!("{} with {}", list(&going), list(&self.joins)),
            _ => list(&going.union(&self.joins)),
        }
    }

    /// The nodes that go without a handoff, and so need not be reachable.
    fn forced(&self) -> NodeSet {
        self.changes
            .iter()
            .filter(|change| change.is_forced())
            .map(|change| change.node())
            .collect()
    }

    /// The node that the operator types on: by default the lowest running member that is staying.
    fn console(&self, world: &World) -> Result<NodeId, Refusal> {
        let serves = |&node: &NodeId| {
            let view = world.node(node).membership();
            self.via.is_none_or(|via| via == node) && !view.is_alone() && has_joined(view, node)
        };
        let going = self.forced().union(&self.down);
        world
            .running()
            .iter()
            .filter(serves)
            .min_by_key(|&node| going.contains(node))
            .ok_or(Refusal::NotReachable)
    }

    /// Sets up the machines of the joining nodes.
    fn prepare(&self, world: &mut World, cause: Cause) -> Result<(), Refusal> {
        let view = world.node(self.console(world)?).membership().clone();
        if self.joins.iter().any(|node| has_joined(&view, node)) {
            return Err(if self.changes.is_empty() {
                Refusal::NotSingleNode
            } else {
                Refusal::InvalidReplacement
            });
        }
        for node in self.joins {
            world.provision(node, view.ring(), cause);
        }
        Ok(())
    }

    /// Takes the order as far as the cluster now allows.
    fn attempt(&self, world: &mut World, cause: Cause) -> Result<(), Refusal> {
        let console = self.console(world)?;
        world.touch_members(console);
        for node in self.down {
            if world.can_talk(console, node) {
                return Err(Refusal::IsUp);
            }
            run(world, console, &Command::MarkDown(node), cause)?;
        }
        if !self.down.is_empty() {
            return Ok(());
        }
        // As Riak's manual says, a dead node is marked down first if it is in the way.
        for node in self.forced() {
            let view = world.node(console).membership();
            let is_ready =
                view.is_ready() && world.node(console).catalog().is_known_to(&view.witnesses());
            let in_the_way = node == view.claimant() || !is_ready || !self.joins.is_empty();
            if in_the_way
                && !world.can_talk(console, node)
                && view.status(node) != Some(Status::Down)
            {
                run(world, console, &Command::MarkDown(node), cause)?;
            }
        }
        run(world, console, &Command::Stage(self.joins), cause)?;
        run(
            world,
            console,
            &Command::Commit(self.changes.clone()),
            cause,
        )
    }

    /// Tells clients where to go instead of the nodes that are going, or withdraws the joins.
    fn conclude(&self, world: &mut World, committed: bool, cause: Cause) {
        if committed {
            self.joins.iter().for_each(|node| world.enlist(node));
            return self
                .changes
                .iter()
                .for_each(|change| world.retire(change.node(), change.replacement()));
        }
        if let (Ok(console), false) = (self.console(world), self.joins.is_empty()) {
            // If this is refused too, the next order's staging withdraws them.
            _ = run(world, console, &Command::Stage(NodeSet::new()), cause);
        }
        self.joins.iter().for_each(|node| _ = world.destroy(node));
    }
}

fn has_joined(view: &Membership, node: NodeId) -> bool {
    view.status(node).is_some_and(|it| it != Status::Joining)
}

/// Marks the lost members down where a change of properties waits for them, as an operator would
/// have to. Until then no fallback hands off.
pub(super) fn give_up_on_lost_members(world: &mut World, cause: Cause) {
    for console in world.running() {
        let node = world.node(console);
        let lost = |id: &NodeId| world.state(*id) == State::Lost;
        let awaited = |id: &NodeId| !node.catalog().is_known_to(&NodeSet::from_iter([*id]));
        let mut members = node.membership().witnesses().iter();
        if let Some(member) = members.find(|id| lost(id) && awaited(id)) {
            // A refusal means that the nodes have yet to notice. It is tried again.
            _ = run(world, console, &Command::MarkDown(member), cause);
        }
    }
}

/// Warns, at the last step that changed the members, if they have come to share more replicas.
pub(super) fn crowding(scenario: &Scenario, world: &World) -> Vec<Remark> {
    use Action::{ForceRemove, Join, Leave, Replace};
    let changes = (scenario.all_steps()).filter(|it| {
        matches!(
            it.action,
            Join { .. } | Leave { .. } | Replace { .. } | ForceRemove { .. }
        )
    });
    let member = world.running().iter().find(|&node| world.is_serving(node));
    let (Some(step), Some(member)) = (changes.last(), member) else {
        return Vec::new();
    };
    let warnings = (scenario.cluster).sharing_on(world.node(member).ring(), scenario.n_vals());
    let remark = |message| Remark::new(step.place.clone(), message);
    warnings.into_iter().map(remark).collect()
}

/// Types a command on `console`, which passes it to the claimant.
fn run(world: &mut World, console: NodeId, command: &Command, cause: Cause) -> Result<(), Refusal> {
    let claimant = world.node(console).membership().claimant();
    let node = if *command == Command::MarkDown(claimant) {
        console
    } else {
        claimant
    };
    if !world.can_talk(console, node) {
        return Err(Refusal::NotReachable);
    }
    world.with_node(node, Strand::new(cause), |node, io| {
        node.operate(command, io)
    })
}
