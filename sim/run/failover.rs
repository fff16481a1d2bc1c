//! Which nodes have failed which clients, for those that then go elsewhere.

use ringsim_store::Map;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};

use crate::history::ClientId;

/// A client tries a node again after this long, once it has passed it over so many times.
const RETRY_AFTER: (Nanos, u32) = (10 * SECOND, 10);

/// For each node that has not answered a client since it last failed to: when that client last
/// tried it, and how often it has passed it over since.
#[derive(Default)]
pub(super) struct Failover(Map<(ClientId, NodeId), (Nanos, u32)>);

impl Failover {
    /// Notes the end of a request. An error from the store is an answer too.
    #[inline]
    pub fn note(&mut self, client: ClientId, node: NodeId, answered: bool, now: Nanos) {
        if !answered {
            self.0.insert((client, node), (now, 0));
        } else if !self.0.is_empty() {
            self.0.swap_remove(&(client, node));
        }
    }

    /// The first of `nodes` that `client` has no reason to avoid, or is due to try with one
    /// request. If all have failed it, the one that it tried longest ago.
    pub fn choose(
        &mut self,
        client: ClientId,
        nodes: impl Iterator<Item = NodeId>,
        now: Nanos,
    ) -> Option<NodeId> {
        let mut oldest = None;
        for node in nodes {
            let Some((tried, passed)) = self.0.get_mut(&(client, node)) else {
                return Some(node);
            };
            if now >= *tried + RETRY_AFTER.0 && *passed >= RETRY_AFTER.1 {
                oldest = Some((0, node));
                break;
            }
            *passed = passed.saturating_add(1);
            oldest = oldest.into_iter().chain([(*tried, node)]).min();
        }
        let (_, node) = oldest?;
        self.0.insert((client, node), (now, 0));
        Some(node)
    }
}
