//! How far a search goes: its bounds, in the order in which it takes them, and its budget.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::faults::{Faults, Kind};
use crate::scenario::Check;
use crate::words::{counted, listed};

/// The most that one run of a search has of each.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Rung {
    pub faults: Faults,
    pub bound: Bound,
    /// Whether the key has been written and read before it begins.
    pub is_primed: bool,
    pub scope: Scope,
}

/// The checks that a search is for. With fewer, it can leave out most runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Scope {
    All,
    /// Those that only what a read returns can break.
    Reads,
    /// Those that only the loss of a write can break.
    Losses,
}

impl Scope {
    pub fn has(self, check: &Check) -> bool {
        use Check::*;
        let own = match check {
            Available | Converges => Scope::All,
            NoLostWrites | NoLostUpdates | CountersExact => Scope::Losses,
            _ => Scope::Reads,
        };
        self == Scope::All || self == own
    }
}

/// The searches for `faults` and for delays alone, the cheapest first.
pub(super) fn ladder(faults: Faults, asked: Asked) -> Vec<Rung> {
    use Scope::*;
    const EMPTY: bool = false;
    const PRIMED: bool = true;
    let delay = Faults::DELAY;
    let stall = Faults::from_iter(faults.has(Kind::Stall).then_some(Kind::Stall));
    let is_counted = |faults: Faults| faults.counted().next().is_some();
    let rung = |faults, (requests, count, stalls), is_primed, scope| Rung {
        faults,
        bound: Bound {
            requests,
            faults: if is_counted(faults) { count } else { 0 },
            stalls,
        },
        is_primed,
        scope,
    };
    if let Ok(it) = std::env::var("RUNGS") {
        return it
            .split(',')
            .map(|it| {
                let b = it.as_bytes();
                rung(
                    faults,
                    (b[0] - 48, b[1] - 48, b[2] - 48),
                    it.contains('p'),
                    if it.contains('r') {
                        Reads
                    } else if it.contains('l') {
                        Losses
                    } else {
                        All
                    },
                )
            })
            .collect();
    }
    let mut rungs = vec![
        rung(faults, (3, 1, 0), EMPTY, All),
        rung(delay, (3, 0, 1), EMPTY, All),
        rung(delay, (3, 0, 2), EMPTY, Reads),
        rung(stall, (3, 0, 1), EMPTY, All),
        rung(faults, (3, 1, 0), PRIMED, Reads),
        rung(faults, (3, 1, 0), PRIMED, Losses),
        rung(delay, (3, 0, 1), PRIMED, Reads),
        rung(stall, (3, 0, 1), PRIMED, Reads),
        rung(faults, (3, 1, 1), EMPTY, Reads),
        rung(faults, (3, 1, 1), EMPTY, Losses),
        rung(delay, (3, 0, 1), PRIMED, Losses),
        rung(stall, (3, 0, 1), PRIMED, Losses),
        rung(stall, (3, 0, 2), EMPTY, Reads),
        rung(delay, (3, 0, 2), EMPTY, Losses),
        rung(stall, (3, 0, 2), EMPTY, Losses),
        rung(delay, (3, 0, 3), EMPTY, Reads),
        rung(faults, (3, 1, 1), PRIMED, Reads),
        rung(delay, (4, 0, 1), EMPTY, Reads),
        rung(faults, (3, 1, 1), PRIMED, Losses),
        rung(delay, (4, 0, 1), EMPTY, Losses),
        rung(delay, (3, 0, 3), EMPTY, Losses),
    ];
    rungs.retain(|it| it.bound.faults + it.bound.stalls > 0);
    if asked != Asked::default() {
        let whole = |faults: Faults, scope| {
            let usual = match faults == delay {
                true => 3,
                false => 2 - u8::from(is_counted(faults)),
            };
            let (count, stalls) = (asked.faults.unwrap_or(1), asked.stalls.unwrap_or(usual));
            let bound = (asked.requests.unwrap_or(3), count, stalls);
            rung(faults, bound, EMPTY, scope)
        };
        rungs.retain(|it| whole(it.faults, All).bound.covers(it.bound));
        rungs.extend([Reads, Losses, All].map(|it| whole(faults, it)));
    }
    rungs.into_iter().unique().collect()
}
