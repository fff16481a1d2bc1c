//! The steps that cause faults and lift them.

use ringsim_store::Cause;
use ringsim_store::node::{Ending, Wipe};
use ringsim_store::ring::{NodeId, NodeSet};

use super::Sim;
use crate::scenario::{Action, ClockRate, Cpu, Disk, Error, Link, Messages, NodeRef, Offset, Step};
use crate::world::{DiskFault, Filter, Quality, Scope, Selector, World};

/// What a step did to the world.
enum Did {
    /// It caused a fault, with these few words for it.
    Cause(String, Scope),
    /// It lifted one.
    Lift,
    /// Nothing, for this reason.
    Nothing(&'static str),
}

impl Did {
    fn lift(any: bool, otherwise: &'static str) -> Did {
        if any {
            Did::Lift
        } else {
            Did::Nothing(otherwise)
        }
    }
}

/// Nodes as they are written in a fault's label: `1,2`.
pub(super) fn list(nodes: &NodeSet) -> String {
    let numbers: Vec<_> = nodes.iter().map(|node| node.to_string()).collect();
    numbers.join(",")
}

impl Sim {
    pub(super) fn fault(&self, step: &Step, cause: Cause) -> Result<(), Error> {
        let name = step.action.name();
        let lifts = matches!(
            step.action,
            Action::Heal { .. } | Action::Start { .. } | Action::Resume { .. } | Action::Release(_)
        );
        self.world().expect_fault(!lifts);
        let did = self.apply(step);
        self.world().expect_fault(false);
        match did? {
            Did::Cause(label, scope) => {
                self.world()
                    .note_fault(name, label, step.place.clone(), cause, scope)
            }
            Did::Lift => {}
            Did::Nothing(why) => self.warn(&step.place, format!("`{name}` touched nothing: {why}")),
        }
        Ok(())
    }

    fn apply(&self, step: &Step) -> Result<Did, Error> {
        let down = |listed, change: fn(&mut World, NodeId) -> bool| {
            let nodes = self.change_each(step, listed, change)?;
            Ok(match nodes.is_empty() {
                true => Did::Nothing("the node was not running"),
                false => Did::Cause(list(&nodes), Scope::Down(nodes)),
            })
        };
        let up = |listed, silent, change: fn(&mut World, NodeId, bool) -> bool, otherwise| {
            let nodes = self.change_each(step, listed, |world, id| change(world, id, silent))?;
            Ok(Did::lift(!nodes.is_empty(), otherwise))
        };
        match &step.action {
            Action::Partition { groups, silent } => self.partition(step, groups, *silent),
            Action::Cut { from, to, silent } => {
                let (from, to) = (self.nodes_of(step, from)?, self.nodes_of(step, to)?);
                self.world().cut(&from, &to, *silent);
                Ok(Did::Cause(arrow(&from, &to), Scope::Cut(from, to)))
            }
            Action::Heal { from, to, silent } => {
                let (from, to) = (self.or_all(step, from)?, self.or_all(step, to)?);
                Ok(Did::lift(
                    self.world().heal(&from, &to, *silent),
                    "no link was blocked",
                ))
            }
            Action::Stop { node } => down(node, |world, id| world.end(id, Ending::Stop)),
            Action::Kill { node } => down(node, |world, id| world.end(id, Ending::Kill)),
            Action::PowerOff { node } => down(node, |world, id| world.end(id, Ending::PowerOff)),
            Action::Lose { node } => down(node, World::destroy),
            Action::Pause { node } => down(node, World::pause),
            Action::Start { node, silent } => {
                up(node, *silent, World::start, "the node was not stopped")
            }
            Action::Resume { node, silent } => {
                up(node, *silent, World::resume, "the node was not paused")
            }
            Action::Wipe {
                node,
                partition,
                keep_id,
            } => {
                let wipe = Wipe {
                    partition: *partition,
                    key: step.key.is_some().then(|| self.key_of(step)),
                    keep_id: *keep_id,
                };
                let nodes = self.change_each(step, node, |world, id| world.wipe(id, &wipe) > 0)?;
                Ok(match nodes.is_empty() {
                    true => Did::Nothing("the node held no such data"),
                    false => Did::Cause(list(&nodes), Scope::Instant),
                })
            }
            Action::Skew { node, by, rate } => self.skew(step, node, *by, *rate),
            Action::Disk(disk) => self.disk(step, disk),
            Action::Cpu(Cpu { node, speed }) => {
                let nodes = self.change_each(step, node, |world, id| {
                    world.set_cpu(id, speed.0);
                    speed.0 < 1.0
                })?;
                Ok(match nodes.is_empty() {
                    true => Did::Lift,
                    false => Did::Cause(
                        format!("{} at speed {}", list(&nodes), speed.0),
                        Scope::Cpu(nodes),
                    ),
                })
            }
            Action::Link(link) => self.link(step, link),
            Action::Hold(which) => self.filter(step, which, Filter::hold),
            Action::Drop(drop) => self.filter(step, &drop.which, |selector| {
                Filter::drop(selector, drop.chance.0, drop.count)
            }),
            Action::Release(release) => {
                let selector = self.selector(step, &release.which)?;
                let any = match release.count {
                    Some(count) => self.world().let_through(&selector, count),
                    None => self.world().release(&selector),
                };
                Ok(Did::lift(any, "no such messages were held"))
            }
            other => Err(self.error_in(step, format!("`{}` is not a fault", other.name()))),
        }
    }

    /// Applies `change` to each listed node, and returns those for which it says that it did.
    fn change_each(
        &self,
        step: &Step,
        listed: &[NodeRef],
        change: impl Fn(&mut World, NodeId) -> bool,
    ) -> Result<NodeSet, Error> {
        let nodes = self.nodes_of(step, listed)?.iter();
        Ok(nodes.filter(|&id| change(&mut self.world(), id)).collect())
    }

    fn or_all(&self, step: &Step, listed: &[NodeRef]) -> Result<NodeSet, Error> {
        match listed {
            [] => Ok(self.world().nodes()),
            listed => self.nodes_of(step, listed),
        }
    }

    fn partition(&self, step: &Step, listed: &[Vec<NodeRef>], silent: bool) -> Result<Did, Error> {
        let (mut groups, mut seen) = (Vec::new(), NodeSet::new());
        for group in listed {
            let group = self.nodes_of(step, group)?;
            if let Some(twice) = group.intersection(&seen).iter().next() {
                return Err(self.error_in(step, format!("node {twice} is in two groups")));
            }
            seen = seen.union(&group);
            groups.push(group);
        }
        groups.push(self.world().nodes().difference(&seen));
        groups.retain(|group| !group.is_empty());
        if groups.len() < 2 {
            self.world().expect_fault(false);
            self.world().partition(&[], silent);
            return Ok(Did::Nothing("all nodes are in one group"));
        }
        self.world().partition(&groups, silent);
        let label: Vec<_> = groups.iter().map(list).collect();
        Ok(Did::Cause(label.join(" | "), Scope::Partition))
    }

    fn skew(
        &self,
        step: &Step,
        listed: &[NodeRef],
        by: Option<Offset>,
        rate: Option<ClockRate>,
    ) -> Result<Did, Error> {
        let nodes = self.change_each(step, listed, |world, id| {
            world.set_clock(id, by.map(|by| by.nanos), rate.unwrap_or_default())
        })?;
        let mut words = vec![list(&nodes)];
        words.extend(by.map(|by| format!("by {by}")));
        words.extend(rate.map(|rate| format!("at rate {rate}")));
        Ok(match nodes.is_empty() {
            true => Did::Lift,
            false => Did::Cause(words.join(" "), Scope::Skew(nodes)),
        })
    }

    fn disk(&self, step: &Step, disk: &Disk) -> Result<Did, Error> {
        let nodes = self.change_each(step, &disk.node, |world, id| {
            world.set_disk(
                id,
                disk.partition,
                DiskFault {
                    failing: disk.fail,
                    latency: disk.latency.clone(),
                },
            );
            disk.fail || disk.latency.is_some()
        })?;
        let how = if disk.fail { "failing" } else { "slow" };
        Ok(match nodes.is_empty() {
            true => Did::Lift,
            false => Did::Cause(format!("{} {how}", list(&nodes)), Scope::Disk(nodes)),
        })
    }

    fn link(&self, step: &Step, link: &Link) -> Result<Did, Error> {
        let quality = Quality {
            latency: link.latency.clone(),
            loss: link.loss,
            duplicate: link.duplicate,
        };
        let (mut from, to) = (self.or_all(step, &link.from)?, self.or_all(step, &link.to)?);
        let mut label = arrow(&from, &to);
        if !link.node.is_empty() {
            from = self.nodes_of(step, &link.node)?;
            label = list(&from);
            self.world().degrade(&to, &from, &quality);
        }
        self.world().degrade(&from, &to, &quality);
        Ok(match quality == Quality::default() {
            true => Did::Lift,
            false => Did::Cause(label, Scope::Degraded(from, to)),
        })
    }

    fn selector(&self, step: &Step, which: &Messages) -> Result<Selector, Error> {
        Ok(Selector {
            kinds: which.messages.clone(),
            from: self.nodes_of(step, &which.from)?,
            to: self.nodes_of(step, &which.to)?,
            partition: which.partition,
        })
    }

    fn filter(
        &self,
        step: &Step,
        which: &Messages,
        make: impl FnOnce(Selector) -> Filter,
    ) -> Result<Did, Error> {
        let selector = self.selector(step, which)?;
        let mut words: Vec<_> = selector.kinds.iter().map(ToString::to_string).collect();
        for (word, nodes) in [("from", &selector.from), ("to", &selector.to)] {
            words.extend((!nodes.is_empty()).then(|| format!("{word} {}", list(nodes))));
        }
        words.extend(
            selector
                .partition
                .map(|partition| format!("of partition {partition}")),
        );
        let id = self.world().add_filter(make(selector));
        Ok(Did::Cause(words.join(" "), Scope::Filter(id)))
    }
}

fn arrow(from: &NodeSet, to: &NodeSet) -> String {
    format!("{} to {}", list(from), list(to))
}
