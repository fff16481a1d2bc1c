//! One question to all of an ensemble's peers, and the count of their answers.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::protocol::ensemble::{Happening, Seat, Topic, Views};
use crate::ring::NodeSet;
use crate::time::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Round {
    pub id: u32,
    pub topic: Topic,
    pub views: Arc<Views>,
    pub began: Nanos,
    pub deadline: Nanos,
    /// Each peer that has answered, and whether it agreed.
    pub votes: SmallVec<[(Seat, bool); 5]>,
}

impl Hash for Round {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id, self.began).hash(state);
        (self.votes.iter()).for_each(|it| (it.0.partition, it.1).hash(state));
    }
}

impl Round {
    #[inline]
    fn vote_of(&self, seat: Seat) -> Option<bool> {
        self.votes.iter().find(|it| it.0 == seat).map(|it| it.1)
    }

    /// Counts an answer, unless it is a second one.
    #[inline]
    pub fn count(&mut self, seat: Seat, agrees: bool) {
        if self.vote_of(seat).is_none() {
            self.votes.push((seat, agrees));
        }
    }

    /// Whether it has succeeded, once the answers have decided that.
    #[inline]
    pub fn verdict(&self) -> Option<bool> {
        if self.votes.len() <= self.views.current.len() / 2 && self.votes.iter().all(|it| it.1) {
            return None;
        }
        let mut verdict = Some(true);
        for view in [&self.views.current, &self.views.outgoing] {
            let need = match self.topic {
                _ if view.is_empty() => continue,
                Topic::ExchangeWithAll => view.len(),
                _ => view.len() / 2 + 1,
            };
            let votes = || self.votes.iter().filter(|it| view.contains(&it.0));
            let agreed = votes().filter(|it| it.1).count();
            if agreed < need {
                if view.len() - (votes().count() - agreed) < need {
                    return Some(false);
                }
                verdict = None;
            }
        }
        verdict
    }

    pub fn is_unanimous(&self) -> bool {
        (self.views.seats()).all(|seat| self.vote_of(seat) == Some(true))
    }

    /// The nodes of the peers that have not answered.
    pub fn unheard(&self) -> NodeSet {
        let silent = self.views.seats().filter(|it| self.vote_of(*it).is_none());
        silent.map(|it| it.node).collect()
    }

    pub fn failure(&self) -> Happening {
        let votes = |vote| (self.views.seats()).filter(move |it| self.vote_of(*it) == Some(vote));
        Happening::RoundFailed {
            topic: self.topic,
            agreed: votes(true).count(),
            refused: votes(false).count(),
            of: self.views.seats().count(),
            is_joint: !self.views.outgoing.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ring::NodeId;

    #[test]
    fn a_round_needs_a_majority_of_every_view() {
        let seat = |node| Seat {
            partition: 0,
            node: NodeId(node),
        };
        let verdict = |topic, votes: &[(u16, bool)]| {
            let [current, outgoing] = [[3, 4, 5], [1, 2, 3]].map(|it| it.map(seat)[..].into());
            let mut round = Round {
                id: 0,
                topic,
                views: Arc::new(Views { current, outgoing }),
                began: 0,
                deadline: 0,
                votes: SmallVec::new(),
            };
            (votes.iter()).for_each(|&(node, vote)| round.count(seat(node), vote));
            round.verdict()
        };
        let commit = |votes| verdict(Topic::Commit, votes);
        assert_eq!(commit(&[(3, true), (4, true), (5, true)]), None);
        assert_eq!(commit(&[(3, true), (4, true), (1, true)]), Some(true));
        assert_eq!(commit(&[(3, true), (3, true), (1, true)]), None);
        assert_eq!(commit(&[(3, true), (1, false), (2, false)]), Some(false));
        assert_eq!(verdict(Topic::ExchangeWithAll, &[(5, false)]), Some(false));
    }
}
