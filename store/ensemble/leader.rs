//! What a leader does between requests: commits, leases, and changes of views.

use std::collections::VecDeque;
use std::sync::Arc;

use super::peer::{Peer, State};
use super::requests::Job;
use super::round::Round;
use super::{FOLLOWER_TIMEOUT, LEASE};
use crate::config::Bug;
use crate::protocol::ensemble::{Ask, Fact, Happening, Topic, Views};
use crate::protocol::trace::Strand;
use crate::time::Nanos;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Leader {
    /// Until when it may answer reads alone.
    pub lease: Nanos,
    /// The views of its last commit that succeeded.
    committed: Option<Arc<Views>>,
    /// How many versions it has given out.
    pub versions: u32,
    /// The request that it is working on, and those that wait.
    pub job: Option<Job>,
    pub queue: VecDeque<(Strand, Ask)>,
}

impl Leader {
    /// Whether a majority has taken the views of `fact` from it.
    #[inline]
    pub fn has_committed(&self, fact: &Fact) -> bool {
        self.committed.as_ref() == Some(&fact.views)
    }

    pub fn deadline(&self) -> Option<Nanos> {
        self.job.as_ref().map(Job::deadline)
    }
}

impl Peer<'_, '_, '_> {
    #[inline]
    pub fn leader(&mut self) -> Option<&mut Leader> {
        match &mut self.live.state {
            State::Leading(leader) => Some(leader),
            _ => None,
        }
    }

    /// Leads as if it had just committed.
    pub fn lead_already(&mut self) {
        self.enter(State::Leading(Box::default()), None);
        let round = self.round(Topic::Commit);
        self.committed(round);
    }

    pub fn lead(&mut self) {
        let epoch = self.epoch();
        self.note(None, || Happening::Elected(epoch));
        self.enter(State::Leading(Box::default()), None);
        self.commit(false);
        self.exchange();
    }

    /// Begins a commit, which may take the next step from the views that it has to the ring's.
    #[inline]
    pub fn commit(&mut self, follows_ring: bool) {
        if let Some(views) = self.next_views(follows_ring).map(Arc::new) {
            self.note(None, || Happening::Reseated(views.clone()));
            self.saved.fact.views = views;
        }
        self.saved.fact.version.seq += 1;
        self.open(Topic::Commit, self.saved.fact.clone());
    }

    #[inline]
    fn next_views(&self, follows_ring: bool) -> Option<Views> {
        let fact = &self.saved.fact;
        let is_joint = !fact.views.outgoing.is_empty();
        if !(is_joint || follows_ring) || !self.live.leader()?.has_committed(fact) {
            return None;
        }
        let current = fact.views.current.clone();
        if is_joint {
            let outgoing = Default::default();
            return Some(Views { current, outgoing });
        }
        let wanted = Views::of(self.ensemble, self.cx.ring());
        (wanted.current != current).then_some(Views {
            outgoing: current,
            ..wanted
        })
    }

    /// The lease counts from when the round began, since no follower can have answered sooner.
    #[inline]
    pub fn committed(&mut self, round: Round) {
        if !round.views.contains(self.seat) {
            return self.step_down(Peer::probe);
        }
        self.renew_lease(round.began);
        if let Some(leader) = self.leader() {
            leader.committed = Some(round.views);
        }
    }

    #[inline]
    pub fn renew_lease(&mut self, from: Nanos) {
        let lease = match self.cx.config.has(Bug::LongLease) {
            true => 20 * FOLLOWER_TIMEOUT,
            false => LEASE,
        };
        if let Some(leader) = self.leader() {
            leader.lease = from + lease;
        }
    }

    /// Drops its requests unanswered, and goes on to `next`.
    pub fn step_down(&mut self, next: fn(&mut Self)) {
        let open = |it: &mut Leader| it.queue.len() + usize::from(it.job.is_some());
        let dropped = self.leader().map_or(0, open);
        self.note(None, || Happening::SteppedDown(dropped));
        // What follows is no longer the work of a request.
        self.cx.strand.op = crate::OpId::NONE;
        next(self);
    }
}
