//! The operator's repair of partitions.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::Partition;
use ringsim_store::{Cause, Error as StoreError};

use super::{Answer, Sim};
use crate::scenario::{Error, NodeRef, Step};
use crate::world::State;

impl Sim {
    /// Sets the repair off on each node's console. The transfers go on after the step has ended.
    pub(super) fn repair(
        &self,
        step: &Step,
        listed: &[NodeRef],
        partition: Option<Partition>,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let mut refusal = None;
        for node in self.nodes_of(step, listed)? {
            let (mut world, strand) = (self.world(), Strand::new(cause));
            let begun = match world.state(node) {
                State::Running => world
                    .with_node(node, strand, |it, io| it.repair(partition, io))
                    .map_err(|it| (it.name(), it.to_string())),
                _ => Err((
                    StoreError::ConnectionRefused.name(),
                    "it is not running".into(),
                )),
            };
            refusal = refusal.or(begun.err().map(|it| (node, it)));
        }
        let Some((node, (outcome, why))) = refusal else {
            return Ok(Answer::default());
        };
        if step.expect.is_none() {
            let message = format!("`repair` of node {node} was refused with `{outcome}`: {why}");
            self.warn(&step.place, message);
        }
        Ok(Answer::refusal(
            outcome,
            format!("{outcome}: node {node}: {why}"),
        ))
    }
}
