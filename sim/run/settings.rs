//! The steps that change bucket properties.

use ringsim_store::props::PropsPatch;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::Refusal;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Alteration, Cause, Error as StoreError};

use super::{Answer, Sim};
use crate::scenario::{Error, Step};
use crate::world::State;

/// A network that loses all gossip does not hold a step up for longer than this.
const LONGEST_SPREAD: Nanos = 300 * SECOND;

impl Sim {
    /// Makes a change through the step's node, and waits while it spreads to those in reach.
    pub(super) async fn set_props(
        &self,
        step: &Step,
        props: &PropsPatch,
        reset: bool,
        whole_type: bool,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let (via, bucket) = (self.via_of(step)?, self.bucket_of(step));
        let name = bucket.bucket_type().cloned().unwrap_or_default();
        let change = match whole_type {
            true => Some(Alteration::Type(&name, props)),
            false => (!props.is_empty()).then_some(Alteration::Bucket(&bucket, props)),
        };
        let mut alterations = reset
            .then_some(Alteration::Reset(&bucket))
            .into_iter()
            .chain(change);
        let altered = alterations.try_for_each(|alteration| {
            let mut world = self.world();
            let node = match alteration {
                _ if world.state(via) != State::Running => {
                    return Err((
                        StoreError::ConnectionRefused.name(),
                        format!("node {via} is not running"),
                    ));
                }
                Alteration::Type(..) => world.node(via).membership().claimant(),
                _ => via,
            };
            if !world.can_talk(via, node) {
                let why = format!("the claimant, node {node}, cannot be reached");
                return Err((Refusal::NotReachable.name(), why));
            }
            let altered =
                world.with_node(node, Strand::new(cause), |it, io| it.alter(&alteration, io));
            self.recorder().props_changed(world.node(node).catalog());
            altered.map_err(|problems| {
                let problems = Vec::from_iter(problems.iter().map(ToString::to_string));
                ("invalid_props", problems.join("; "))
            })
        });
        let limit = self.now() + LONGEST_SPREAD;
        (self.wait_for(|world| world.has_spread() || world.now() > limit)).await;
        let Err((outcome, error)) = altered else {
            return Ok(Answer::default());
        };
        self.warn(&step.place, format!("the properties were refused: {error}"));
        Ok(Answer::refusal(outcome, error))
    }
}
