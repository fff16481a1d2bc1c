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

    pub fn add(&mut self, dot: Dot, amount: i64) {
        self.clock.add(dot);
        match self.place(dot.0) {
            Ok(at) => self.totals[at] = (dot, self.totals[at].1 + i128::from(amount)),
            Err(at) => self.totals.insert(at, (dot, amount.into())),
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

    pub fn value(&self) -> i64 {
        saturated(self.totals.iter().map(|(_, total)| total).sum())
    }
}

fn saturated(sum: i128) -> i64 {
    sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64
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

    pub fn add(&mut self, actor: Actor, amount: i64) {
        let (up, down) = self.sums(actor);
        *(if amount < 0 { down } else { up }) += u128::from(amount.unsigned_abs());
    }

    pub fn merge(&mut self, other: &PlainCounter) {
        for &(actor, their_up, their_down) in &other.0 {
            let (up, down) = self.sums(actor);
            (*up, *down) = (their_up.max(*up), their_down.max(*down));
        }
    }

    pub fn value(&self) -> i64 {
        saturated(
            self.0
                .iter()
                .map(|&(_, up, down)| up as i128 - down as i128)
                .sum(),
        )
    }
}
