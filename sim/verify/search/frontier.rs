//! Goes through the states of one bound, by requests, then faults, then stalls.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;

use super::flow::Flow;
use super::moves::Move;
use super::pool::Ix;
use super::state::{State, Troubles};
use super::story::{Gist, Stories};
use super::tally::Tally;
use super::{Checks, Cluster};
use crate::history::Interner;
use crate::scenario::Check;
use crate::verify::bound::{Bound, Rung, Scope};
use crate::verify::finding::Rank;
use crate::verify::stage::Verb;

/// The most times that one run waits for timers, and for elections. Behind a stall, reaps, repairs
/// and new epochs can set each other off for ever.
const WAITS: u8 = 3;
const ELECTIONS: u8 = 2;
const NONE: Ix = Ix::MAX;

/// For each [`Rank`], the checks of which a counterexample of that rank would be news.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted([Checks; 3]);

impl Wanted {
    pub fn new(checks: &[Check]) -> Wanted {
        let (all, of_deletes) = (
            Checks::from_iter(checks),
            Checks::of(&Check::NoResurrection),
        );
        Wanted([all.but(of_deletes), all.but(of_deletes), all])
    }

    /// Wants `check` no more, unless at a lower rank than this.
    pub fn settle(&mut self, check: &Check, rank: Rank) {
        (self.0[rank as usize..].iter_mut()).for_each(|it| *it = it.but(Checks::of(check)));
    }

    pub fn has(&self, check: &Check, rank: Rank) -> bool {
        !self.0[rank as usize].and(Checks::of(check)).is_empty()
    }

    /// Leaves out what only a run with a delete could give.
    pub fn without_deletes(mut self) -> Wanted {
        self.0[Rank::Delete as usize] = Checks::default();
        self
    }

    /// What `rung` searches for.
    pub fn within(mut self, rung: Rung) -> Wanted {
        let scope = Checks::within(rung.scope);
        self.0 = self.0.map(|it| it.and(scope));
        self
    }

    /// What a run of this rank could yet lead to.
    fn from(&self, rank: Rank) -> Checks {
        (self.0[rank as usize..].iter().copied()).fold(Checks::default(), Checks::or)
    }

    pub fn is_empty(&self) -> bool {
        self.from(Rank::Plain).is_empty()
    }
}

/// What a run has used. None of it is part of the state, so that a cheaper way there is as good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    used: Bound,
    has_retried: bool,
    waits: u8,
}

impl Cost {
    fn is_within(self, other: Cost) -> bool {
        other.used.covers(self.used)
            && self.has_retried <= other.has_retried
            && self.waits <= other.waits
    }
}

/// A move, and how it came out.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub what: Move,
    /// Which of its ends this is.
    pub nth: u32,
    /// See [`Flow::is_last`].
    pub is_last: bool,
}

impl From<Move> for Way {
    fn from(what: Move) -> Way {
        let (nth, is_last) = (0, false);
        Way { what, nth, is_last }
    }
}

/// One way to a state.
struct Visit {
    state: Ix,
    /// The way before it that was found to the same state.
    rival: Ix,
    parent: Ix,
    by: Way,
    cost: Cost,
}

/// A run that breaks a check.
pub struct Find {
    pub check: Check,
    pub rank: Rank,
    pub size: Bound,
    visit: Ix,
}

pub struct Search<'a> {
    pub(super) cluster: &'a mut Cluster,
    pub(super) rung: Rung,
    of_reads: Checks,
    of_the_end: Checks,
    states: Interner,
    /// By state.
    latest: Vec<Ix>,
    visits: Vec<Visit>,
    queues: BTreeMap<Cost, VecDeque<Ix>>,
    finds: Vec<Find>,
    /// How many moves have led to a state, new or not.
    arrivals: u64,
    scratch: (Vec<u8>, Vec<Move>, Vec<Flow>),
}

impl<'a> Search<'a> {
    pub fn new(cluster: &'a mut Cluster, rung: Rung, wanted: &Wanted) -> Search<'a> {
        let wanted = wanted.within(rung);
        let of_the_end = wanted.from(Rank::Plain).and(Checks::of_the_end());
        cluster.stories.keeps_fates = !of_the_end.is_empty();
        let mut search = Search {
            cluster,
            rung,
            of_reads: Checks::within(Scope::Reads),
            of_the_end: Checks::of_the_end(),
            states: Interner::default(),
            latest: Vec::new(),
            visits: Vec::new(),
            queues: BTreeMap::new(),
            finds: Vec::new(),
            arrivals: 0,
            scratch: Default::default(),
        };
        let mut state = search.cluster.first.clone();
        state.story = Stories::EMPTY;
        for what in search.primer() {
            let mut ends = Vec::new();
            (search.cluster).make(Flow::new(state, 0), what, rung.faults, &mut ends);
            state = ends.swap_remove(0).state;
        }
        search.arrive(&state, NONE, Move::Wait.into(), Cost::default());
        search
    }

    pub(super) fn primer(&self) -> Vec<Move> {
        match self.rung.is_primed {
            true => self.cluster.primer(),
            false => Vec::new(),
        }
    }

    pub fn states(&self) -> u64 {
        self.states.len() as u64
    }

    /// The cluster's work, and its own.
    pub fn work(&self) -> u64 {
        self.cluster.work() + self.own_work()
    }

    pub fn own_work(&self) -> u64 {
        self.arrivals * (4 + self.cluster.first.nodes.len() as u64 / 8)
    }

    /// About how much memory it holds, with its cluster. Vectors are taken to be half as large again.
    pub fn bytes(&self) -> u64 {
        let own = self.states.arena().0.len() + 32 * self.states.len() + 32 * self.visits.len();
        self.cluster.bytes() + own as u64 * 3 / 2
    }

    pub fn is_done(&self) -> bool {
        self.queues.is_empty() && self.finds.is_empty()
    }

    /// Goes on for a short while, and gives a run that is `wanted` if it meets one.
    pub fn advance(&mut self, wanted: &Wanted) -> Option<Find> {
        let wanted = &wanted.within(self.rung);
        if wanted.is_empty() {
            self.queues.clear();
        }
        for _ in 0..16 {
            while let Some(find) = self.finds.pop() {
                if wanted.has(&find.check, find.rank) {
                    return Some(find);
                }
            }
            let mut queue = self.queues.first_entry()?;
            match queue.get_mut().pop_front() {
                Some(visit) => self.expand(visit, wanted),
                None => _ = queue.remove(),
            }
        }
        None
    }

    /// Whether the state is known to be reached at no more than `cost`, by another way than `but`.
    fn has_better(&self, state: Ix, cost: Cost, but: Ix) -> bool {
        let mut visit = self.latest[state as usize];
        while visit != NONE {
            let other = &self.visits[visit as usize];
            if visit != but && other.cost.is_within(cost) {
                return self.cluster.reduces;
            }
            visit = other.rival;
        }
        false
    }

    fn arrive(&mut self, state: &State, parent: Ix, by: Way, cost: Cost) {
        self.arrivals += 1;
        state.pack(&mut self.scratch.0);
        let state = self.states.intern(&self.scratch.0);
        self.latest.resize(self.states.len(), NONE);
        if !self.has_better(state, cost, NONE) {
            let visit = self.visits.len() as Ix;
            self.visits.push(Visit {
                state,
                rival: std::mem::replace(&mut self.latest[state as usize], visit),
                parent,
                by,
                cost,
            });
            let order = Cost { waits: 0, ..cost };
            self.queues.entry(order).or_default().push_back(visit);
        }
    }

    fn expand(&mut self, visit: Ix, wanted: &Wanted) {
        let Visit { state, cost, .. } = self.visits[visit as usize];
        if self.has_better(state, cost, visit) {
            return;
        }
        let state = State::unpack(self.states.get(state), self.cluster.first.nodes.len());
        let Gist {
            tally,
            mut violated,
            ..
        } = *self.cluster.stories.gist(state.story);
        let (bound, used, rank) = (self.rung.bound, cost.used, rank_of(tally, cost));
        let left = Bound {
            requests: bound.requests - used.requests,
            faults: bound.faults - used.faults,
            stalls: bound.stalls - used.stalls,
        };
        let now = wanted.0[rank as usize];
        let is_clear = state.troubles == Troubles::NONE && state.stalled.is_empty();
        if is_clear && !now.and(self.of_the_end).is_empty() {
            violated = violated.or(self.cluster.settle(&state));
        }
        self.finds
            .extend(violated.and(now).iter().map(|check| Find {
                check,
                rank,
                size: used,
                visit,
            }));
        let prospects = self.prospects(tally, cost, wanted);
        if prospects.is_empty() {
            return;
        }
        let (mut moves, mut ends) = (take(&mut self.scratch.1), take(&mut self.scratch.2));
        (self.cluster).moves(&state, self.rung.faults, left, &mut moves);
        for what in moves.drain(..) {
            let mut cost = cost;
            cost.used.faults += u8::from(what.is_fault());
            cost.waits += u8::from(what == Move::Wait);
            let prospects = match what {
                Move::Ask { call, .. } => {
                    let verb = self.cluster.stage.calls[usize::from(call)].verb;
                    cost.used.requests += 1;
                    match verb == Verb::Get && self.is_read_idle(tally, left.requests) {
                        true => continue,
                        false => self.prospects(tally.asking(verb), cost, wanted),
                    }
                }
                _ => prospects,
            };
            let most_waits = if self.cluster.has_ensembles {
                ELECTIONS
            } else {
                WAITS
            };
            if prospects.is_empty() || cost.waits > most_waits {
                continue;
            }
            let is_last = self.cluster.reduces
                && cost.used.requests == bound.requests
                && prospects.but(self.of_reads).is_empty();
            let mut flow = Flow::new(state.clone(), left.stalls);
            flow.is_last = is_last;
            self.cluster.make(flow, what, self.rung.faults, &mut ends);
            for (nth, end) in (0..).zip(&ends).filter(|it| !it.1.is_endless) {
                let mut cost = cost;
                cost.used.stalls = bound.stalls - end.stalls_left;
                cost.has_retried |= end.has_retried;
                let Gist {
                    tally, violated, ..
                } = *self.cluster.stories.gist(end.state.story);
                let news = violated.and(wanted.0[rank_of(tally, cost) as usize]);
                if !is_last || tally.open_reads > 0 || !news.is_empty() {
                    self.arrive(&end.state, visit, Way { what, nth, is_last }, cost);
                }
            }
            ends.clear();
        }
        (self.scratch.1, self.scratch.2) = (moves, ends);
    }

    /// The `wanted` checks that a run could yet break.
    fn prospects(&self, tally: Tally, cost: Cost, wanted: &Wanted) -> Checks {
        let (rank, left) = (
            rank_of(tally, cost),
            self.rung.bound.requests - cost.used.requests,
        );
        if !self.cluster.reduces {
            return wanted.from(rank);
        }
        // A check that is wanted after a retry is also wanted without one.
        let as_it_is = wanted.0[rank as usize];
        let by_delete = (left > 0 && tally.deletes == 0)
            .then(|| (tally.asking(Verb::Delete)).exposes(wanted.from(Rank::Delete), left - 1));
        (tally.exposes(as_it_is, left)).or(by_delete.unwrap_or_default())
    }

    /// A read before any write can only fail, or give a set's first addition its context. One
    /// after the last write loses nothing, unless it reaps.
    fn is_read_idle(&self, tally: Tally, requests_left: u8) -> bool {
        let is_idle = match requests_left {
            1 => self.rung.scope == Scope::Losses && tally.deletes == 0,
            _ => tally.writes == 0 && !self.cluster.stage.has(Verb::Add),
        };
        self.cluster.reduces && is_idle
    }

    /// The ways that lead to `find`, each with the stalls that it had left.
    pub(super) fn path(&self, find: &Find) -> Vec<(Way, u8)> {
        let (mut path, mut visit) = (Vec::new(), &self.visits[find.visit as usize]);
        while let Some(parent) = self.visits.get(visit.parent as usize) {
            path.push((visit.by, self.rung.bound.stalls - parent.cost.used.stalls));
            visit = parent;
        }
        path.extend(self.primer().into_iter().rev().map(|it| (it.into(), 0)));
        path.reverse();
        path
    }
}

fn rank_of(tally: Tally, cost: Cost) -> Rank {
    match tally.deletes > 0 {
        true => Rank::Delete,
        false if cost.has_retried => Rank::Retry,
        false => Rank::Plain,
    }
}
