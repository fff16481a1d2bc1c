//! Which ensembles a run can come to use. The others are never set up, and so cost nothing.

use ringsim_store::protocol::entropy::Range;
use ringsim_store::ring::Partition;
use ringsim_store::{Bucket, Set};

use super::Sim;
use crate::scenario::{Action, WorkloadKind, bucket_named};

/// Who sends a run its requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clients {
    /// Only the scenario's steps and workloads.
    Scripted,
    /// A program too, which may ask for any key.
    #[cfg(any(madsim, feature = "serve"))]
    Any,
}

impl Sim {
    pub(super) fn found_ensembles(&self, clients: Clients) {
        let (catalog, ring) = {
            let world = self.world();
            if !world.catalog().all_props().any(|it| it.consistent) {
                return;
            }
            (world.catalog().clone(), self.scenario().cluster.ring())
        };
        let ring = &ring;
        let all_of = |n| (0..ring.size()).map(move |it| Range::new(it as Partition, n, ring));
        let n_val = |bucket: &Bucket| {
            catalog
                .props(bucket)
                .filter(|it| it.consistent)
                .map(|it| it.n_val)
        };
        // Jobs, link walks and restores ask for keys that only their run will show.
        let mut is_open = clients != Clients::Scripted || self.scenario().has_script_actors();
        let mut used = Set::default();
        for step in self.scenario().all_steps() {
            let key = self.key_of(step);
            match (&step.action, n_val(key.bucket())) {
                (Action::Mapred { .. } | Action::Walk { .. } | Action::Restore, _) => {
                    is_open = true
                }
                (Action::Fill(_), Some(n)) => used.extend(all_of(n)),
                (
                    Action::Put(_)
                    | Action::Get { .. }
                    | Action::Delete { .. }
                    | Action::Update { .. },
                    Some(_),
                ) => {
                    used.insert(Range::of(&key, ring, &catalog));
                }
                _ => {}
            }
        }
        for load in &self.scenario().workloads {
            let (bucket_type, name) = self.scenario().workload_target(load);
            let bucket = bucket_named(bucket_type, name.0.clone());
            let Some(n) = n_val(&bucket) else { continue };
            // Past this many keys, hardly an ensemble is left out.
            if load.kind == WorkloadKind::Visibility || load.keys as usize > 4 * ring.size() {
                used.extend(all_of(n));
            } else {
                let prefix = load.prefix_for(self.seed());
                let keys = (0..load.keys).map(|it| super::workload::key(&bucket, &prefix, it));
                used.extend(keys.map(|key| Range::of(&key, ring, &catalog)));
            }
        }
        let consistent = catalog.all_props().filter(|it| is_open && it.consistent);
        used.extend(consistent.flat_map(|it| all_of(it.n_val)));
        let mut used = Vec::from_iter(used);
        used.sort_unstable_by_key(|it| (it.n, it.first));
        self.world().found(&used);
    }
}
