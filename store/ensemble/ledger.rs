//! What a node's peers keep on its disk.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::Map;
use crate::object::Version;
use crate::protocol::ensemble::{Fact, Tree, Views};
use crate::protocol::entropy::Range;
use crate::random::Cause;
use crate::ring::{Membership, Partition, Ring};
use crate::vnode::Stored;

/// Every peer that a node has had. One that has left its ensemble stays, so that a candidate with
/// old views cannot get the vote of a peer that remembers nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ledger(Map<(Range, Partition), Saved>);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Saved {
    /// It is synced before anyone is told of it.
    pub fact: Fact,
    pub tree: Tree,
}

/// The fact of an ensemble that has had one election.
pub(super) fn founding(ensemble: Range, ring: &Ring, cause: Cause) -> Fact {
    let views = Views::of(ensemble, ring);
    let draw = cause.with(ensemble.first.into()).with(ensemble.n.into());
    Fact {
        version: Version { epoch: 1, seq: 0 },
        leader: views.current[draw.below(ensemble.n.into()) as usize],
        views: Arc::new(views),
    }
}

/// The fact of a peer that knows who the others are, and nothing more.
pub(super) fn blank(fact: &Fact) -> Fact {
    Fact {
        version: Version::default(),
        ..fact.clone()
    }
}

impl Saved {
    /// Whether its views are the owners that `cluster` has.
    #[inline]
    pub fn is_seated(&self, ensemble: Range, cluster: &Membership) -> bool {
        !cluster.has_changed() || *self.fact.views == Views::of(ensemble, cluster.ring())
    }

    /// Takes `fact` in place of its own, if it is later.
    #[inline]
    pub fn adopt(&mut self, fact: Fact) {
        if fact.version > self.fact.version {
            self.fact = fact;
        }
    }
}

impl Hash for Ledger {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for saved in self.0.values() {
            saved.fact.version.hash(state);
            saved.tree.values().for_each(|it| it.hash(state));
        }
    }
}

impl Ledger {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn find(&self, ensemble: Range, partition: Partition) -> Option<usize> {
        self.0.get_index_of(&(ensemble, partition))
    }

    #[inline]
    pub(super) fn at(&mut self, at: usize) -> (&(Range, Partition), &mut Saved) {
        self.0.get_index_mut(at).expect("no peer is ever removed")
    }

    pub(super) fn add(&mut self, ensemble: Range, partition: Partition, fact: Fact) -> usize {
        let tree = Tree::default();
        (self
            .0
            .insert_full((ensemble, partition), Saved { fact, tree }))
        .0
    }

    pub(super) fn peers(&self) -> impl Iterator<Item = (&(Range, Partition), &Saved)> {
        self.0.iter()
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = (Range, &Fact)> {
        self.0.iter().map(|(id, saved)| (id.0, &saved.fact))
    }

    /// Erases the facts and trees of one partition's peers, or of all. Returns how many peers that is.
    pub fn wipe(&mut self, only: Option<Partition>) -> usize {
        let chosen = (self.0.iter_mut()).filter(|(id, _)| only.is_none_or(|it| it == id.1));
        let erased = chosen.map(|(_, it)| (it.fact.version, it.tree) = Default::default());
        erased.count()
    }

    /// Erases every fact's version, for [`Bug::ForgottenBallot`](crate::Bug::ForgottenBallot).
    pub fn forget_ballots(&mut self) {
        (self.0.values_mut()).for_each(|it| it.fact.version = Version::default());
    }

    /// Trees are no better synced than objects, so a loss of power turns both back.
    pub fn roll_back(&mut self, stored: &Stored) {
        for (&(_, partition), saved) in &mut self.0 {
            Arc::make_mut(&mut saved.tree).retain(|key, known| {
                let held = (stored.object(partition, key)).and_then(|it| it.clock().version());
                held.inspect(|held| *known = *held.min(known)).is_some()
            });
        }
    }
}
