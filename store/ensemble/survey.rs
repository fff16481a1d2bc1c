//! What can be seen of the ensembles from outside.

use super::peer::{Live, State};
use super::{Ensembles, Ledger};
use crate::object::{Key, Version};
use crate::protocol::ensemble::Fact;
use crate::protocol::entropy::Range;
use crate::ring::{Membership, NodeId, NodeSet, Partition};

/// One running node's part in the ensembles.
#[derive(Clone, Copy)]
pub(crate) struct Standing<'a> {
    pub id: NodeId,
    pub own: &'a Ensembles,
    pub ledger: &'a Ledger,
    pub cluster: &'a Membership,
}

impl Standing<'_> {
    /// For a peer that leads or follows: the version that its tree has for `key`, if any.
    pub fn known(&self, ensemble: Range, at: Partition, key: &Key) -> Option<Option<Version>> {
        let at = self.ledger.find(ensemble, at)?;
        let (_, saved) = self.ledger.peers().nth(at)?;
        (self.own.peers[at].is_led()).then(|| saved.tree.get(key).copied())
    }

    /// Whether a peer of its own is in an ensemble whose views are not yet the ring's.
    pub fn is_reseating(&self) -> bool {
        let mut peers = self.own.peers.iter().zip(self.ledger.peers());
        peers.any(|(live, (id, saved))| {
            live.state != State::Spare && !saved.is_seated(id.0, self.cluster)
        })
    }

    /// Each of its peers that is in a view, with its ensemble and its fact.
    fn seated(&self) -> impl Iterator<Item = (&Live, (Range, &Fact))> {
        let peers = self.own.peers.iter().zip(self.ledger.facts());
        peers.filter(|(live, _)| live.state != State::Spare)
    }

    /// Whether all its peers are at rest, under leaders that it would send requests to.
    fn is_at_rest(&self) -> bool {
        self.seated().all(|(live, (ensemble, fact))| {
            let known = self.own.router.fact(ensemble).map(|it| it.version.epoch);
            live.is_at_rest() && known == Some(fact.version.epoch)
        })
    }
}

/// Whether every ensemble has a leader among the `running` nodes, which they all know of and follow.
pub(crate) fn has_settled(running: &[Standing]) -> bool {
    let Some(router) = running.first().map(|it| &it.own.router) else {
        return true;
    };
    let nodes = NodeSet::from_iter(running.iter().map(|it| it.id));
    let peers = || running.iter().flat_map(Standing::seated);
    let leaders = || peers().filter(|(live, _)| live.leader().is_some());
    let seats = leaders().flat_map(|(_, (_, fact))| fact.views.seats());
    let agrees = |it: &Standing| it.own.router.digest() == router.digest();
    running
        .iter()
        .all(|it| agrees(it) && it.is_at_rest() && !it.is_reseating())
        && leaders().count() == router.len()
        && seats.filter(|it| nodes.contains(it.node)).count() == peers().count()
}
