//! `counters-exact`: a counter stays within what its increments allow.
//!
//! At the end it must hold every acknowledged increment, and may hold any uncertain one. A read
//! before then may come from replicas that lag, so it may lack any increment, but cannot invent one.

use std::ops::RangeInclusive;

use super::tally::{Tally, read_returned};
use super::{Role, Witness};
use crate::history::{History, KeyId, Kind, OpId, Outcome};

/// Running totals of the positive and the negative increments, by the event at which each was counted.
struct Sums(Vec<(u32, i128, i128)>);

impl Sums {
    fn new(increments: impl Iterator<Item = (u32, i64)>) -> Sums {
        let mut increments: Vec<_> = increments.collect();
        increments.sort_unstable();
        let (mut up, mut down) = (0, 0);
        let totals = increments.into_iter().map(|(event, by)| {
            *(if by < 0 { &mut down } else { &mut up }) += i128::from(by);
            (event, up, down)
        });
        Sums(totals.collect())
    }

    fn before(&self, event: u32) -> (i128, i128) {
        self.0[..self.0.partition_point(|entry| entry.0 < event)]
            .last()
            .map_or((0, 0), |entry| (entry.1, entry.2))
    }
}

/// The totals that a counter's increments allow at any time.
pub(super) struct Bounds {
    possible: Sums,
    certain: Sums,
}

impl Bounds {
    /// Each increment is an event and an amount: its invocation for all that may have taken effect,
    /// and its acknowledgement for those that must be counted.
    pub fn new(
        possible: impl Iterator<Item = (u32, i64)>,
        certain: impl Iterator<Item = (u32, i64)>,
    ) -> Bounds {
        Bounds {
            possible: Sums::new(possible),
            certain: Sums::new(certain),
        }
    }

    /// The totals that hold all increments acknowledged before `from`, and any begun before `to`.
    pub fn between(&self, from: u32, to: u32) -> RangeInclusive<i128> {
        let ((certain_up, certain_down), (up, down)) =
            (self.certain.before(from), self.possible.before(to));
        certain_up + down..=up + certain_down
    }
}

pub(super) fn check(history: &History, key: KeyId, ops: &[OpId], tally: &mut Tally) {
    tally.apply(false);
    let of = |kind| {
        ops.iter()
            .map(|&id| (id, &history[id]))
            .filter(move |(_, op)| op.kind == kind && op.outcome != Outcome::Fail)
    };
    if of(Kind::Write).next().is_some() {
        // A put can store a counter of any value.
        return;
    }
    let increments = || of(Kind::Increment).filter_map(|(_, op)| Some((op, history.number(op)?)));
    // A delete may take any increment with it, unless the delete is the older. So may expiry.
    let deletes = of(Kind::Delete).map(|(_, op)| op.acknowledged());
    let expiries = history.endings.expiries(ops).map(|it| it.1);
    let last_delete = deletes.chain(expiries).max().unwrap_or(0);
    let lasting = increments().filter(|(op, _)| op.invoked > last_delete);
    let bounds = Bounds::new(
        increments().map(|(op, by)| (op.invoked, by)),
        lasting.map(|(op, by)| (op.acknowledged(), by)),
    );
    let widest = bounds.between(0, u32::MAX);
    if *widest.start() <= i64::MIN.into() || *widest.end() >= i64::MAX.into() {
        // A history's numbers stop at 64 bits, and the counter's do not.
        return;
    }
    tally.apply(ops.iter().any(|&op| history[op].is_ok()));

    for (id, op) in of(Kind::ReadCounter) {
        let Some(count) = history.number(op).map(i128::from) else {
            continue;
        };
        let range = bounds.between(0, op.completed);
        if !range.contains(&count) {
            tally.offence(op.completed, || {
                let clause = format!("{}, but {}", read_returned(history, id), allowed(range));
                Witness::on(history, key, &clause).with(Role::Read, [id])
            });
        }
    }

    let range = bounds.between(u32::MAX, u32::MAX);
    let Some(remaining) = history.final_values(key) else {
        return;
    };
    let mut counts = remaining.iter().filter_map(|&it| history.value_number(it));
    let count = counts.next_back().map_or(0, i128::from);
    if !range.contains(&count) {
        tally.offence(u32::MAX, || {
            let last = of(Kind::Increment).rfind(|(_, op)| op.is_ok());
            let clause = format!("the counter ends at {count}, but {}", allowed(range));
            Witness::on(history, key, &clause).with(Role::Related, last.map(|(id, _)| id))
        });
    }
}

/// A range of totals, as in `its increments allow 3 to 5`.
pub(super) fn allowed(range: RangeInclusive<i128>) -> String {
    match range.into_inner() {
        (low, high) if low == high => format!("its increments allow only {low}"),
        (low, high) => format!("its increments allow {low} to {high}"),
    }
}
