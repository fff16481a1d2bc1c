//! How a change of bucket properties spreads.
//!
//! Its writer tells every member. A node that learns of it otherwise passes it down a tree, and
//! each node tells one other on every tick, which is how it crosses a partition that has healed.

use super::Gossip;
use crate::catalog::{Alteration, Rumour};
use crate::props::PropError;
use crate::protocol::Message;
use crate::protocol::trace::Note;
use crate::ring::{NodeId, NodeSet};

impl Gossip<'_, '_> {
    /// Makes a change on this node. No other has to agree.
    pub fn alter(&mut self, alteration: &Alteration) -> Result<(), Vec<PropError>> {
        if self.catalog.alter(alteration, self.id, self.io.clock())? {
            self.answered.catalog = NodeSet::new();
            self.note_catalog();
            self.spread(self.cluster.members());
        }
        Ok(())
    }

    pub fn on_rumour(&mut self, from: NodeId, theirs: &Rumour) {
        let witnesses = self.cluster.witnesses();
        let was_known = self.catalog.is_known_to(&witnesses) || theirs.is_known_to(&witnesses);
        let before = self.catalog.rumour().clone();
        let is_news = self.catalog.hear(theirs, self.id, from);
        if *self.catalog.rumour() != before {
            self.answered.catalog = NodeSet::new();
        }
        if is_news {
            self.note_catalog();
        }
        if !was_known && self.catalog.is_known_to(&witnesses) {
            return self.spread(self.cluster.members());
        }
        let members = Vec::from_iter(witnesses);
        let place = members.binary_search(&self.id).ok().filter(|_| is_news);
        let children = place.into_iter().flat_map(|at| [2 * at + 1, 2 * at + 2]);
        let sender =
            (self.catalog.rumour() != theirs && self.answered.catalog.insert(from)).then_some(from);
        let children = children.map(|at| members[at % members.len()]);
        self.spread(children.chain(sender).collect());
    }

    fn note_catalog(&mut self) {
        let note = || Note::Catalog(Box::new(self.catalog.clone()));
        self.io.strand.after = self.io.note(note);
    }

    /// Tells one other member, reachable or not.
    pub(super) fn spread_on_tick(&mut self) {
        let mut others = self.cluster.witnesses();
        others.remove(self.id);
        let one = others.pick(self.io.cause().named("catalog"));
        self.spread(NodeSet::from_iter(one));
    }

    /// Tells `peers`, unless no properties have ever changed.
    pub fn spread(&mut self, peers: NodeSet) {
        let rumour = self.catalog.rumour();
        let is_told = |&peer: &NodeId| peer != self.id && rumour.has_changed();
        for peer in peers.iter().filter(is_told) {
            self.io.send(peer, Message::Rumour(rumour.clone().into()));
        }
    }
}
