//! How far a search goes: its bounds, in the order in which it takes them, and its budget.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::faults::{Faults, Kind};
use crate::scenario::Check;
use crate::words::{counted, listed};

/// The most that one run of a search has of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bound {
    /// Requests of clients.
    pub requests: u8,
    /// Faults other than stalls. Undoing one is free.
    pub faults: u8,
    /// Times that a link, or all from one node, is held up.
    pub stalls: u8,
}

impl Bound {
    pub(super) fn covers(self, other: Bound) -> bool {
        self.requests >= other.requests
            && self.faults >= other.faults
            && self.stalls >= other.stalls
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.requests, "request"),
            (self.faults, "fault"),
            (self.stalls, "stall"),
        ];
        let parts = parts.iter().filter(|it| it.0 > 0);
        f.write_str(&listed(parts.map(|it| counted(it.0.into(), it.1))))
    }
}

/// The parts of a bound that the user has set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asked {
    /// See [`Bound::requests`].
    pub requests: Option<u8>,
    /// See [`Bound::faults`].
    pub faults: Option<u8>,
    /// See [`Bound::stalls`].
    pub stalls: Option<u8>,
}

/// How much is spent on one question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Enough to find the shortest counterexamples, which are left unshrunk.
    Glance,
    /// About a second.
    Brief,
    /// What `ringsim verify` does.
    Full,
}

/// All that limits the work on one question.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// With none of its parts, the search goes as far as the budget allows.
    pub bound: Asked,
    /// In millions of units of work. A unit is about one step of a node that has been seen before.
    pub budget: u64,
    /// The most megabytes that a search holds, by its own count.
    pub megabytes: u64,
    /// How many random scripts are run.
    pub seeds: u64,
}

impl Limits {
    /// Those of `effort` for a column, or of a search that is told its `bound`.
    pub fn of(effort: Effort, bound: Asked) -> Limits {
        let (budget, megabytes, seeds) = match effort {
            _ if bound != Asked::default() => (2000, 1500, 1000),
            Effort::Glance => (1, 100, 0),
            Effort::Brief => (25, 200, 200),
            Effort::Full => (150, 400, 1000),
        };
        Limits {
            bound,
            budget,
            megabytes,
            seeds,
        }
    }
}

/// One complete search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rung {
    pub faults: Faults,
    pub bound: Bound,
    /// Whether the key has been written and read before it begins.
    pub is_primed: bool,
    /// Whether it is only for the checks [of reads](is_of_reads), which let it leave out most runs.
    pub is_for_reads: bool,
}

/// Whether only what a read returns can break `check`.
pub(super) fn is_of_reads(check: &Check) -> bool {
    use Check::*;
    !matches!(
        check,
        Available | NoLostWrites | NoLostUpdates | Converges | CountersExact
    )
}

/// The searches for `faults` and for delays alone, the cheapest first.
pub(super) fn ladder(faults: Faults, asked: Asked) -> Vec<Rung> {
    let (delay, stall) = (Faults::DELAY, Faults::from_iter([Kind::Stall]));
    let is_counted = faults.counted().next().is_some();
    let stall = if faults.has(Kind::Stall) {
        stall
    } else {
        delay
    };
    let rung = |faults, (requests, count, stalls), is_primed| Rung {
        faults,
        bound: Bound {
            requests,
            faults: if faults.counted().next().is_some() {
                count
            } else {
                0
            },
            stalls,
        },
        is_primed,
        is_for_reads: false,
    };
    if let Ok(it) = std::env::var("RUNGS") {
        return it.split(',').map(|it| { let b = it.as_bytes(); Rung{is_for_reads: it.contains('r'), ..rung(faults, (b[0]-48,b[1]-48,b[2]-48), it.contains('p'))}}).collect();
    }
    let mut rungs = vec![
        rung(delay, (3, 0, 1), false),
        rung(faults, (3, 1, 0), false),
        rung(delay, (3, 0, 2), false),
        rung(stall, (3, 0, 1), false),
        rung(faults, (3, 1, 0), true),
        rung(faults, (3, 1, 1), false),
        rung(delay, (3, 0, 1), true),
        rung(stall, (3, 0, 1), true),
        rung(stall, (3, 0, 2), false),
        rung(delay, (3, 0, 3), false),
        rung(faults, (3, 1, 1), true),
        rung(delay, (4, 0, 1), false),
    ];
    rungs.retain(|it| it.bound.faults + it.bound.stalls > 0);
    if asked != Asked::default() {
        let whole = |faults: Faults, is_primed| {
            let usual = if faults == delay {
                3
            } else {
                2 - u8::from(is_counted)
            };
            let (count, stalls) = (asked.faults.unwrap_or(1), asked.stalls.unwrap_or(usual));
            rung(
                faults,
                (asked.requests.unwrap_or(3), count, stalls),
                is_primed,
            )
        };
        rungs.retain(|it| whole(it.faults, false).bound.covers(it.bound));
        for is_primed in [false, true] {
            rungs.extend([delay, faults].map(|it| whole(it, is_primed)));
        }
    }
    let mut distinct = Vec::new();
    for rung in rungs {
        distinct.extend((!distinct.contains(&rung)).then_some(rung));
    }
    distinct
}
