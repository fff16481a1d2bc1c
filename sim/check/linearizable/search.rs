//! Linearizability in general: a depth-first search for an order, which remembers where it has been
//! (Wing and Gong, 1993; Lowe, 2017) and gives up after a number of steps.
//!
//! Five rules keep it small, and none can lose an order:
//! - An operation that only observes, and fits now, is placed at once.
//! - A value is not replaced while an operation still needs it and none is left to write it in time.
//! - Of several operations with one effect that could come next, only the one due first is tried.
//! - Uncertain operations are optional, so none is put just before a write, which would hide it.
//! - A position is not tried again with more of the uncertain operations used up.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_128;

use super::demand::Demand;
use super::model::{Model, State};
use super::pending::{Link, NONE, Pool, link_events, pool_uncertain};
use super::{Conflict, Failure};
use crate::history::{Access, Effect};

/// One use of an uncertain operation, in a tree of all the uses that were ever tried.
struct Use {
    earlier: u32,
    pool: u32,
    rank: u32,
    on_path: bool,
}

/// A choice of the next operation. It also serves as a cursor over the choices.
#[derive(Clone, Copy)]
enum Move {
    Certain(u32),
    Uncertain(u32),
}

struct Frame {
    made: Move,
    /// Whether it was the only choice worth trying.
    forced: bool,
    state_before: State,
}

struct Search<'a> {
    accesses: &'a [Access],
    model: Model<'a>,
    /// Link 0 is both ends of the list.
    links: Vec<Link>,
    pools: Vec<Pool>,
    uses: Vec<Use>,
    last_use: u32,
    demand: Demand<'a>,
    state: State,
    /// The sum of a 128-bit hash of each certain operation placed, which stands for the set.
    placed: u128,
    /// Hashes of the set and state of each position visited, with its last use.
    visited: HashTable<([u64; 2], u32)>,
    path: Vec<Frame>,
    /// The last operation that stopped an order. No order gets past its completion.
    culprit: Option<&'a Access>,
    steps: u64,
}

/// Looks for an order of `accesses`, which use `values` values, within `budget` steps.
pub(super) fn search(
    accesses: &[Access],
    values: usize,
    texts: &[&[u8]],
    budget: u64,
) -> Result<(), Failure> {
    let mut search = Search::new(accesses, values, texts);
    let mut resume = None;
    while search.links[0].next != 0 {
        if search.steps > budget {
            return Err(Failure::OutOfSteps(search.culprit.copied()));
        }
        let due = search.first_due();
        search.blame(&accesses[due.access as usize]);
        if search.advance(resume.take(), due.event) {
            continue;
        }
        resume = search.retreat();
        if resume.is_none() {
            return Err(Failure::Conflict(Conflict::Stuck {
                op: search.culprit.map_or(0, |culprit| culprit.op),
            }));
        }
    }
    Ok(())
}

impl<'a> Search<'a> {
    fn new(accesses: &'a [Access], values: usize, texts: &'a [&'a [u8]]) -> Self {
        let mut model = Model::new(accesses, texts);
        Search {
            accesses,
            state: model.state(0),
            model,
            links: link_events(accesses),
            pools: pool_uncertain(accesses, values),
            uses: Vec::new(),
            last_use: NONE,
            demand: Demand::new(accesses, values),
            placed: 0,
            visited: HashTable::new(),
            path: Vec::new(),
            culprit: None,
            steps: 0,
        }
    }

    /// The first completion of an operation that is not yet placed. Only those invoked before it may come next.
    fn first_due(&mut self) -> Link {
        let mut link = self.links[self.links[0].next as usize];
        while link.completion != NONE {
            self.steps += 1;
            link = self.links[link.next as usize];
        }
        link
    }

    /// The position in the accesses of a move that has not been made.
    fn position(&self, choice: Move) -> u32 {
        match choice {
            Move::Certain(link) => self.links[link as usize].access,
            Move::Uncertain(pool) => self.pools[pool as usize].next().unwrap_or(NONE),
        }
    }

    fn access(&self, choice: Move) -> &'a Access {
        &self.accesses[self.position(choice) as usize]
    }

    /// The certain operations that could come next.
    fn ready(&self) -> impl Iterator<Item = Move> + use<'_> {
        let links = std::iter::successors(Some(self.links[0].next), |&link| {
            Some(self.links[link as usize].next)
        });
        links
            .take_while(|&link| self.links[link as usize].completion != NONE)
            .map(Move::Certain)
    }

    /// The choice after `choice`, among operations invoked before event `due`.
    fn after(&mut self, choice: Move, due: u32) -> Option<Move> {
        let first_pool = match choice {
            Move::Certain(link) => {
                let next = self.links[link as usize].next;
                if self.links[next as usize].completion != NONE {
                    return Some(Move::Certain(next));
                }
                0
            }
            Move::Uncertain(pool) => pool + 1,
        };
        let found = (first_pool..self.pools.len() as u32).find(|&pool| {
            self.steps += 1;
            self.pools[pool as usize]
                .next()
                .is_some_and(|at| self.accesses[at as usize].invoked < due)
        });
        found.map(Move::Uncertain)
    }

    /// Places one more operation, trying only the choices after `tried`.
    fn advance(&mut self, tried: Option<Move>, due: u32) -> bool {
        if tried.is_none()
            && let Some(observer) = self.fitting_observer()
        {
            return self.make(observer, self.state, true);
        }
        let last_move = self.path.last().map(|frame| frame.made);
        let after_uncertain = matches!(last_move, Some(Move::Uncertain(_)));
        let mut choice = tried.unwrap_or(Move::Certain(0));
        while let Some(next) = self.after(choice, due) {
            choice = next;
            let access = self.access(choice);
            let (effect, completed) = (access.effect, access.completed);
            let due_sooner = |other: &Access| other.effect == effect && other.completed < completed;
            if (after_uncertain && matches!(effect, Effect::Write(_)))
                || self.ready().any(|other| due_sooner(self.access(other)))
            {
                continue;
            }
            let state = self.model.step(self.state, effect);
            if state.is_some_and(|state| self.make(choice, state, false)) {
                return true;
            }
        }
        false
    }

    fn fitting_observer(&mut self) -> Option<Move> {
        let mut link = self.links[0].next;
        while self.links[link as usize].completion != NONE {
            let effect = self.access(Move::Certain(link)).effect;
            if effect.only_observes() && self.model.step(self.state, effect).is_some() {
                return Some(Move::Certain(link));
            }
            link = self.links[link as usize].next;
        }
        None
    }

    /// Makes a move, unless it leads nowhere new.
    fn make(&mut self, made: Move, state: State, forced: bool) -> bool {
        self.steps += 1;
        self.demand.set_placed(self.position(made), true);
        match made {
            Move::Certain(link) => {
                self.placed = self.placed.wrapping_add(xxh3_128(&link.to_le_bytes()));
                for link in [link, self.links[link as usize].completion] {
                    let Link { previous, next, .. } = self.links[link as usize];
                    self.links[previous as usize].next = next;
                    self.links[next as usize].previous = previous;
                }
            }
            Move::Uncertain(pool) => {
                let used = &mut self.pools[pool as usize].used;
                self.uses.push(Use {
                    earlier: self.last_use,
                    pool,
                    rank: *used,
                    on_path: true,
                });
                *used += 1;
                self.last_use = self.uses.len() as u32 - 1;
            }
        }
        let frame = Frame {
            made,
            forced,
            state_before: std::mem::replace(&mut self.state, state),
        };
        if !self.strands(frame.state_before) && self.visit() {
            self.path.push(frame);
            return true;
        }
        self.undo(&frame);
        if let Move::Uncertain(_) = made {
            self.uses.pop();
        }
        false
    }

    /// Whether the register has left a value that is still needed and cannot come back in time.
    fn strands(&mut self, before: State) -> bool {
        let left = matches!(self.model, Model::Register) && before != self.state;
        let Some(needy) = left.then(|| self.demand.stranded(before as u32)).flatten() else {
            return false;
        };
        self.blame(needy);
        true
    }

    fn blame(&mut self, access: &'a Access) {
        if self
            .culprit
            .is_none_or(|culprit| culprit.completed < access.completed)
        {
            self.culprit = Some(access);
        }
    }

    /// Records this position, and says whether it is new.
    fn visit(&mut self) -> bool {
        let hash = xxh3_128(&self.state.to_le_bytes()).wrapping_add(self.placed);
        let key = [hash as u64, (hash >> 64) as u64];
        for &(_, mut last_use) in self.visited.iter_hash(key[0]).filter(|it| it.0 == key) {
            // It is no better than the earlier visit if it has used all that that one had.
            loop {
                self.steps += 1;
                match self.uses.get(last_use as usize) {
                    None | Some(Use { on_path: true, .. }) => return false,
                    Some(used) if used.rank < self.pools[used.pool as usize].used => {
                        last_use = used.earlier
                    }
                    Some(_) => break,
                }
            }
        }
        self.visited
            .insert_unique(key[0], (key, self.last_use), |entry| entry.0[0]);
        true
    }

    fn undo(&mut self, frame: &Frame) {
        self.state = frame.state_before;
        match frame.made {
            Move::Certain(link) => {
                self.placed = self.placed.wrapping_sub(xxh3_128(&link.to_le_bytes()));
                for link in [self.links[link as usize].completion, link] {
                    let Link { previous, next, .. } = self.links[link as usize];
                    self.links[previous as usize].next = link;
                    self.links[next as usize].previous = link;
                }
            }
            Move::Uncertain(pool) => {
                self.pools[pool as usize].used -= 1;
                let used = &mut self.uses[self.last_use as usize];
                (used.on_path, self.last_use) = (false, used.earlier);
            }
        }
        self.demand.set_placed(self.position(frame.made), false);
    }

    /// Takes back moves up to the last free choice, and returns that choice.
    fn retreat(&mut self) -> Option<Move> {
        loop {
            let frame = self.path.pop()?;
            self.undo(&frame);
            if !frame.forced {
                return Some(frame.made);
            }
        }
    }
}
