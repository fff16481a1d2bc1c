//! Logical backups, as `riak-admin backup` and `restore` make and use them.

use std::rc::Rc;

use ringsim_store::OpId;
use ringsim_store::props::{Params, Quorum};
use ringsim_store::ring::{NodeSet, Partition, Refusal};
use ringsim_store::{Cause, Change, Key, Map, Object, Request};

use super::{Answer, Sim};
use crate::scenario::{Error, Step};

/// Every distinct copy that the cluster's primaries held, in order of key.
pub(super) type Backup = Rc<[Object]>;

impl Sim {
    /// Saves what the owners of the ring hold. Its `result` is the number of keys.
    pub(super) fn backup(&self, step: &Step) -> Result<Answer, Error> {
        let via = self.via_of(step)?;
        let mut copies: Map<Key, Vec<Object>> = Map::default();
        let mut answer = Answer::default();
        let world = self.world();
        let view = world.node(via).membership();
        let partitions = 0..view.ring().size() as Partition;
        let owners: NodeSet = partitions.map(|partition| view.holder(partition)).collect();
        for owner in owners {
            if !world.can_talk(via, owner) {
                answer.outcome = Refusal::NotReachable.name();
                answer.error = Some(format!(
                    "node {owner} cannot be reached, so the backup lacks its copies"
                ));
                continue;
            }
            let owned = world
                .node(owner)
                .contents()
                .filter(|(partition, _)| view.holder(*partition) == owner);
            for (_, object) in owned {
                let versions = copies.entry(object.key().clone()).or_default();
                if !versions.contains(object) {
                    versions.push(object.clone());
                }
            }
        }
        copies.sort_unstable_keys();
        answer.result = Some(copies.len().into());
        self.notebook()
            .backups
            .insert(step.name.clone(), copies.into_values().flatten().collect());
        Ok(answer)
    }

    /// Puts each saved copy again with its saved clock, so that it merges with what is there.
    /// Its answer is the first failure, if there is one.
    pub(super) async fn restore(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        let backup = self.notebook().backups.get(&step.name).cloned();
        let backup = backup.ok_or_else(|| {
            self.error_in(step, "that backup has not been taken")
                .with_help("wait for the step that takes it")
        })?;
        let origin = self.origin_of(step, cause)?;
        let params = Params {
            w: Some(Quorum::One),
            dw: Some(Quorum::One),
            ..Params::default()
        };
        let mut failure = None;
        for (number, object) in (0..).zip(backup.iter()) {
            let request = Request::write(
                object.key().clone(),
                Change::Restore(object.clone()),
                None,
                params,
            );
            let response = self
                .send(&origin.then(number), OpId::NONE, request)
                .last()
                .await;
            if response.error().is_some() {
                failure.get_or_insert_with(|| response.into());
            }
        }
        Ok(failure.unwrap_or_default())
    }
}
