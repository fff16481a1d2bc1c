//! Counters, on their own and inside maps.

use smallvec::SmallVec;

use super::dots::{Actor, Dot, Dots};

/// A counter in a map: each actor's total, with the event that last changed it.
/// The clock tells a total that was removed from one that is new.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Counter {
    pub clock: Dots,
    totals: SmallVec<[(Dot, i128); 1]>,
}

impl Counter {
    fn place(&self, actor: Actor) -> Result<usize, usize> {
        self.totals.binary_search_by_key(&actor, |(dot, _)| dot.0)
    }

    pub fn add(&mut self, dot: Dot, amount: i128) {
        self.clock.add(dot);
        match self.place(dot.0) {
            Ok(at) => self.totals[at] = (dot, self.totals[at].1.saturating_add(amount)),
            Err(at) => self.totals.insert(at, (dot, amount)),
        }
    }

    pub fn merge(&mut self, other: &Counter) {
        self.totals
            .retain(|(dot, _)| other.place(dot.0).is_ok() || !other.clock.covers(*dot));
        for &theirs in &other.totals {
            let (dot, _) = theirs;
            match self.place(dot.0) {
                Ok(at) => self.totals[at] = self.totals[at].max(theirs),
                Err(at) if !self.clock.covers(dot) => self.totals.insert(at, theirs),
                Err(_) => {}
            }
        }
        self.clock.merge(&other.clock);
    }

    pub fn value(&self) -> i128 {
        let totals = self.totals.iter().map(|&(_, total)| total);
        totals.fold(0, i128::saturating_add)
    }
}

/// A counter that is a whole object: each actor's increments and decrements, merged by maximum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct PlainCounter(SmallVec<[(Actor, u128, u128); 1]>);

impl PlainCounter {
    fn sums(&mut self, actor: Actor) -> (&mut u128, &mut u128) {
        let at = self
            .0
            .binary_search_by_key(&actor, |entry| entry.0)
            .unwrap_or_else(|at| {
                self.0.insert(at, (actor, 0, 0));
                at
            });
        let (_, up, down) = &mut self.0[at];
        (up, down)
    }

    pub fn add(&mut self, actor: Actor, amount: i128) {
        let (up, down) = self.sums(actor);
        let sum = if amount < 0 { down } else { up };
        *sum = sum.saturating_add(amount.unsigned_abs());
    }

    pub fn merge(&mut self, other: &PlainCounter) {
        for &(actor, their_up, their_down) in &other.0 {
            let (up, down) = self.sums(actor);
            (*up, *down) = (their_up.max(*up), their_down.max(*down));
        }
    }

    pub fn value(&self) -> i128 {
        let net = |&(_, up, down): &(Actor, u128, u128)| match up.checked_sub(down) {
            Some(gain) => 0i128.saturating_add_unsigned(gain),
            None => 0i128.saturating_sub_unsigned(down - up),
        };
        self.0.iter().map(net).fold(0, i128::saturating_add)
    }
}
