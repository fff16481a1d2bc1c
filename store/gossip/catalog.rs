//! How a change of bucket properties spreads.
//!
//! Its writer tells every member. A node that learns of it otherwise passes it down a tree, and
//! each node tells one other on every tick, which is how it crosses a partition that has healed.

use super::Gossip;
use crate::catalog::{Alteration, Rumour};
use crate::props::PropError;
use crate::protocol::trace::Note;
use crate::protocol::{Io, Message};
use crate::ring::{NodeId, NodeSet};

impl Gossip<'_> {
    /// Makes a change on this node. No other has to agree.
    pub fn alter(&mut self, alteration: &Alteration, io: &mut Io) -> Result<(), Vec<PropError>> {
        if self.catalog.alter(alteration, self.id, io.clock())? {
            self.answered.catalog = NodeSet::new();
            io.strand.after = io.note(|| Note::Catalog(Box::new(self.catalog.clone())));
            self.spread(self.cluster.members(), io);
        }
        Ok(())
    }

    pub fn on_rumour(&mut self, from: NodeId, theirs: &Rumour, io: &mut Io) {
        let witnesses = self.cluster.witnesses();
        let was_known = self.catalog.is_known_to(&witnesses) || theirs.is_known_to(&witnesses);
        let before = self.catalog.rumour().clone();
        let is_news = self.catalog.hear(theirs, self.id, from);
        if *self.catalog.rumour() != before {
            self.answered.catalog = NodeSet::new();
        }
        if is_news {
            io.strand.after = io.note(|| Note::Catalog(Box::new(self.catalog.clone())));
        }
        if !was_known && self.catalog.is_known_to(&witnesses) {
            return self.spread(self.cluster.members(), io);
        }
        let members = Vec::from_iter(witnesses);
        let place = members.binary_search(&self.id).ok().filter(|_| is_news);
        let children = place.into_iter().flat_map(|at| [2 * at + 1, 2 * at + 2]);
        let sender =
            (self.catalog.rumour() != theirs && self.answered.catalog.insert(from)).then_some(from);
        self.spread(
            children
                .map(|at| members[at % members.len()])
                .chain(sender)
                .collect(),
            io,
        );
    }

    /// Tells one other member, reachable or not.
    pub(super) fn spread_on_tick(&self, io: &mut Io) {
        let mut others = self.cluster.witnesses();
        others.remove(self.id);
        self.spread(
            others
                .pick(io.cause().named("catalog"))
                .into_iter()
                .collect(),
            io,
        );
    }

    /// Tells `peers`, unless no properties have ever changed.
    pub fn spread(&self, peers: NodeSet, io: &mut Io) {
        let rumour = self.catalog.rumour();
        for peer in peers
            .iter()
            .filter(|&it| it != self.id && rumour.has_changed())
        {
            io.send(peer, Message::Rumour(Box::new(rumour.clone())));
        }
    }
}
