//! From a scenario's names for nodes to the nodes themselves.

use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::{Bucket, Key};

use super::Sim;
use crate::history::ClientId;
use crate::scenario::{Error, NodeRef, Role, Step, bucket_named};
use crate::world::{Quality, Rule, Selector, State, World};

impl Sim {
    /// The bucket that a step addresses.
    pub fn bucket_of(&self, step: &Step) -> Bucket {
        let (bucket_type, bucket, _) = self.scenario().target(step);
        bucket_named(bucket_type, bucket.0.clone())
    }

    /// The key that a step addresses.
    pub fn key_of(&self, step: &Step) -> Key {
        self.bucket_of(step)
            .key(self.scenario().target(step).2.0.clone())
    }

    /// The nodes that `listed` names in `step`.
    pub fn nodes_of(&self, step: &Step, listed: &[NodeRef]) -> Result<NodeSet, Error> {
        let mut nodes = NodeSet::new();
        for node in listed {
            nodes = nodes.union(&match node {
                NodeRef::Rest => self.rest(step)?,
                NodeRef::Zone(name) => self.zone(step, name)?,
                NodeRef::Role(role) => NodeSet::from_iter([self.holder(step, *role)?]),
                NodeRef::Number(id) if self.world().state(*id) == State::Absent => {
                    let error = self.error_in(step, format!("there is no node {id}"));
                    return Err(error.with_help("a new node has to join first"));
                }
                NodeRef::Number(id) => NodeSet::from_iter([*id]),
            });
        }
        Ok(nodes)
    }

    /// The node that a step's request goes to.
    pub fn via_of(&self, step: &Step) -> Result<NodeId, Error> {
        let nodes = self.nodes_of(step, step.via.as_slice())?;
        Ok(nodes.iter().next().unwrap_or_else(|| self.lowest_running()))
    }

    /// The lowest node that is running, or node 1 if none is.
    pub fn lowest_running(&self) -> NodeId {
        self.world().running().iter().next().unwrap_or(NodeId(1))
    }

    /// The lowest node that is running and a member, or else [`Sim::lowest_running`].
    pub(crate) fn serving_node(&self) -> NodeId {
        let running = self.world().running();
        let serving = running.iter().find(|&node| self.world().is_serving(node));
        serving.unwrap_or_else(|| self.lowest_running())
    }

    /// The node for a client that fails over, and whose own is the one at `home`, wrapping.
    pub(crate) fn failover_node(&self, client: ClientId, home: u32) -> NodeId {
        let (world, nodes) = (self.world(), u32::from(self.scenario().cluster.nodes));
        let next = |by| world.address_of(NodeId::from_index(((home + by) % nodes) as usize));
        let node = self
            .failover()
            .choose(client, (0..nodes).map(next), world.now());
        node.unwrap_or(NodeId(1))
    }

    /// An error that points at a step.
    pub fn error_in(&self, step: &Step, message: impl Into<String>) -> Error {
        match step.place.0 {
            Some(_) => self.scenario().error_at(&step.place, message),
            None => Error::new(message),
        }
    }

    fn rest(&self, step: &Step) -> Result<NodeSet, Error> {
        let lists = step
            .action
            .nodes()
            .into_iter()
            .flat_map(|(_, listed)| listed);
        let others: Vec<_> = lists
            .filter(|node| **node != NodeRef::Rest)
            .cloned()
            .collect();
        let others = self.nodes_of(step, &others)?;
        Ok(self.world().nodes().difference(&others))
    }

    fn zone(&self, step: &Step, name: &str) -> Result<NodeSet, Error> {
        let zone = self.scenario().cluster.zones.get(name);
        let zone = zone.ok_or_else(|| self.error_in(step, format!("there is no zone `{name}`")))?;
        Ok(NodeSet::from_iter(zone.iter().copied()).intersection(&self.world().nodes()))
    }

    /// The node that has a role for the step's key, which it then keeps.
    fn holder(&self, step: &Step, role: Role) -> Result<NodeId, Error> {
        let binding = (self.key_of(step), role);
        if let Some(&node) = self.notebook().roles.get(&binding) {
            return Ok(node);
        }
        let observer = self.lowest_running();
        let (Role::Primary(rank) | Role::Fallback(rank) | Role::Outsider(rank)) = role;
        let holders = holders(&self.world(), observer, &binding.0, role);
        let Some(&node) = holders.get(usize::from(rank).wrapping_sub(1)) else {
            let error = self.error_in(step, format!("{} has no `{role}`", binding.0));
            return Err(error.with_help(format!("it has {} of that kind", holders.len())));
        };
        self.notebook().roles.insert(binding, node);
        Ok(node)
    }
}

/// The nodes that hold each rank of `role`'s kind for `key`, as `observer` sees the cluster.
fn holders(world: &World, observer: NodeId, key: &Key, role: Role) -> Vec<NodeId> {
    let node = world.node(observer);
    let (ring, up) = (node.ring(), node.sees_up());
    let primaries: Vec<_> = node.primaries(key).map(|it| it.node).collect();
    let first = ring.partition_of(key.position());
    let walk = (primaries.len()..ring.size()).map(|steps| ring.owner(ring.after(first, steps)));
    match role {
        Role::Primary(_) => primaries,
        Role::Fallback(_) => walk.filter(|&node| up.contains(node)).collect(),
        Role::Outsider(_) => {
            let outsiders = world.nodes().difference(&primaries.into_iter().collect());
            outsiders.iter().collect()
        }
    }
}

/// Gives the world the scenario's exceptions to its network's settings.
pub(super) fn add_network_rules(sim: &Sim) -> Result<(), Error> {
    let (network, cluster) = (&sim.scenario().network, &sim.scenario().cluster);
    for rule in &network.links {
        let mut step = Step::default();
        step.place.0 = Some("network.links".into());
        // A rule may name a node that joins later.
        let nodes = |listed: &[NodeRef]| {
            listed.iter().try_fold(NodeSet::new(), |nodes, node| {
                Ok::<_, Error>(nodes.union(&match node {
                    NodeRef::Number(id) => NodeSet::from_iter([*id]),
                    NodeRef::Zone(name) => cluster.zone(name).iter().copied().collect(),
                    other => sim.nodes_of(&step, std::slice::from_ref(other))?,
                }))
            })
        };
        let quality = Quality {
            latency: rule.latency.clone(),
            loss: rule.loss,
            duplicate: rule.duplicate,
        };
        let ends = rule.between.chunks(1).map(nodes);
        for (one, others) in crossings(&ends.collect::<Result<Vec<_>, _>>()?) {
            let selector = Selector {
                kinds: rule.messages.clone(),
                from: nodes(&rule.from)?.union(&one),
                to: nodes(&rule.to)?.union(&others),
                partition: None,
            };
            let quality = quality.clone();
            sim.world().add_rule(Rule { selector, quality });
        }
    }
    Ok(())
}

/// Each of `ends` with all the others. A lone one is paired with itself, and so is none.
fn crossings(ends: &[NodeSet]) -> Vec<(NodeSet, NodeSet)> {
    if ends.len() < 2 {
        let only = ends.first().copied().unwrap_or_default();
        return vec![(only, only)];
    }
    let pair = |at: usize| {
        let others = ends[..at].iter().chain(&ends[at + 1..]);
        (
            ends[at],
            others.fold(NodeSet::new(), |all, it| all.union(it)),
        )
    };
    // To a selector, no nodes means all.
    let is_link = |(one, others): &(NodeSet, NodeSet)| !one.is_empty() && !others.is_empty();
    (0..ends.len()).map(pair).filter(is_link).collect()
}
