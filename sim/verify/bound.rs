//! How far a search goes: its bounds, in the order in which it takes them, and its budget.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::faults::{Faults, Kind};
use crate::scenario::Check;
use crate::words::{counted, listed};
use Scope::*;
use Under::*;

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
    /// About a second, or a few with deletes and stalls.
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
    /// Whether it leaves out the widest searches, and any that its budget would not see to the end.
    pub(super) is_frugal: bool,
}

impl Limits {
    /// Those for each column of a table that has so many, beside that of delays, unless the user
    /// gives a `budget`. A search that is told its `bound` gets more.
    pub fn full(bound: Asked, columns: usize, budget: Option<u64>) -> Limits {
        let (usual, megabytes) = match bound == Asked::default() {
            true => ((168 / columns.clamp(1, 6) as u64).min(140), 400),
            false => (2000, 1500),
        };
        Limits::new(bound, budget.unwrap_or(usual), megabytes)
    }

    /// Those of `effort`, within the user's `budget`. Deletes and stalls each multiply the runs, so
    /// a brief effort doubles for each of its `hardships`.
    pub(super) fn of(effort: Effort, hardships: [bool; 2], budget: Option<u64>) -> Limits {
        let (bound, most) = (Asked::default(), budget.unwrap_or(u64::MAX));
        let doublings = hardships.iter().filter(|it| **it).count();
        match effort {
            Effort::Glance => Limits {
                seeds: 0,
                ..Limits::new(bound, 1, 100)
            },
            Effort::Brief => Limits {
                is_frugal: true,
                ..Limits::new(bound, most.min(9 << doublings), 300)
            },
            Effort::Full => Limits::full(bound, 1, budget),
        }
    }

    fn new(bound: Asked, budget: u64, megabytes: u64) -> Limits {
        Limits {
            bound,
            budget,
            megabytes,
            seeds: (budget * SCRIPTS_PER_MILLION).min(MOST_SCRIPTS),
            is_frugal: false,
        }
    }
}

/// With so many, the random scripts take about a sixth of the time.
const SCRIPTS_PER_MILLION: u64 = 25;
const MOST_SCRIPTS: u64 = 3500;

/// One complete search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Rung {
    pub faults: Faults,
    pub bound: Bound,
    /// Whether the key has been written and read before it begins.
    pub is_primed: bool,
    pub scope: Scope,
}

impl Rung {
    /// Whether it is more than a brief effort takes on.
    pub fn is_wide(self) -> bool {
        let Bound {
            requests,
            faults,
            stalls,
        } = self.bound;
        let is_slow = self.faults == Faults::DELAY;
        self.scope == Losses || faults + stalls > 1 + u8::from(is_slow) || is_slow && requests > 3
    }

    /// Whether it has all the runs of `other`, and all its checks.
    pub fn covers(self, other: Rung) -> bool {
        (self.faults, self.is_primed) == (other.faults, other.is_primed)
            && (self.scope == Scope::All || self.scope == other.scope)
            && self.bound.covers(other.bound)
    }
}

/// The checks that a search is for. With fewer, it can leave out most runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Scope {
    All,
    /// Those that only what a read returns can break.
    Reads,
    /// Those that only the loss of a write can break.
    Losses,
    /// `no-resurrection` alone, which takes a delete and two reads, and so leaves few runs to try.
    Returns,
}

impl Scope {
    pub fn has(self, check: &Check) -> bool {
        use Check::*;
        let own = match check {
            Available | Converges => Scope::All,
            NoLostWrites | NoLostUpdates | CountersExact => Scope::Losses,
            _ => Scope::Reads,
        };
        self == Scope::All || self == own || (self, check) == (Returns, &NoResurrection)
    }
}

/// Which of a column's kinds of fault a search has.
#[derive(Clone, Copy)]
enum Under {
    Delays,
    Stalls,
    Every,
}

const EMPTY: bool = false;
const PRIMED: bool = true;

/// A search, with its requests, faults and stalls.
type Step = (Under, [u8; 3], bool, Scope);

/// The searches for quorums. Those that find the most for their cost come first.
const QUORUMS: &[Step] = &[
    (Every, [2, 1, 0], EMPTY, All),
    (Delays, [2, 0, 1], EMPTY, All),
    (Stalls, [2, 0, 1], EMPTY, All),
    (Every, [3, 1, 0], EMPTY, Reads),
    (Delays, [3, 0, 1], EMPTY, Reads),
    (Stalls, [3, 0, 1], EMPTY, Reads),
    (Delays, [3, 0, 2], EMPTY, Reads),
    (Every, [3, 1, 0], PRIMED, Returns),
    (Delays, [3, 0, 1], PRIMED, Returns),
    (Stalls, [3, 0, 1], PRIMED, Returns),
    (Every, [3, 1, 0], EMPTY, All),
    (Delays, [3, 0, 1], EMPTY, All),
    (Stalls, [3, 0, 1], EMPTY, All),
    (Every, [3, 1, 0], PRIMED, Reads),
    (Every, [3, 1, 0], PRIMED, Losses),
    (Delays, [3, 0, 1], PRIMED, Reads),
    (Stalls, [3, 0, 1], PRIMED, Reads),
    (Stalls, [4, 0, 1], EMPTY, Reads),
    (Every, [3, 1, 1], EMPTY, Reads),
    (Every, [3, 1, 1], EMPTY, Losses),
    (Delays, [3, 0, 3], EMPTY, Reads),
    (Delays, [3, 0, 2], EMPTY, Losses),
    (Delays, [4, 0, 1], EMPTY, Reads),
    (Delays, [3, 0, 1], PRIMED, Losses),
    (Stalls, [3, 0, 2], EMPTY, Reads),
    (Stalls, [3, 0, 1], PRIMED, Losses),
    (Every, [3, 1, 1], PRIMED, Reads),
    (Every, [3, 1, 1], EMPTY, All),
    (Stalls, [3, 0, 2], EMPTY, Losses),
    (Every, [3, 1, 1], PRIMED, Losses),
    (Delays, [4, 0, 1], EMPTY, Losses),
    (Delays, [3, 0, 3], EMPTY, Losses),
];

/// Those for ensembles, whose heartbeats make every wait a costly one.
const ENSEMBLES: &[Step] = &[
    (Every, [1, 1, 0], EMPTY, All),
    (Stalls, [1, 0, 1], EMPTY, All),
    (Delays, [2, 0, 1], EMPTY, All),
    (Every, [2, 1, 0], EMPTY, Reads),
    (Stalls, [2, 0, 1], EMPTY, Reads),
    (Every, [2, 1, 0], EMPTY, All),
    (Delays, [3, 0, 1], EMPTY, All),
    (Stalls, [2, 0, 1], EMPTY, All),
    (Every, [3, 1, 0], EMPTY, Reads),
    (Delays, [3, 0, 2], EMPTY, Reads),
    (Stalls, [3, 0, 1], EMPTY, Reads),
    (Every, [3, 1, 0], EMPTY, All),
];

/// With fewer requests than this, no check is said to hold unless the user has set the bound. It
/// takes three to break most checks with quorums; the search of an ensemble seldom gets that far.
pub(super) fn fewest_requests(has_ensembles: bool) -> u8 {
    if has_ensembles { 1 } else { 3 }
}

/// The searches for `faults` and for delays alone, in the order in which they are made.
pub(super) fn ladder(faults: Faults, asked: Asked, has_ensembles: bool) -> Vec<Rung> {
    let delay = Faults::DELAY;
    let stall = Faults::from_iter(faults.has(Kind::Stall).then_some(Kind::Stall));
    let is_counted = |faults: Faults| faults.counted().next().is_some();
    let rung = |faults, [requests, count, stalls]: [u8; 3], is_primed, scope| Rung {
        faults,
        bound: Bound {
            requests,
            faults: if is_counted(faults) { count } else { 0 },
            stalls,
        },
        is_primed,
        scope,
    };
    let steps = if has_ensembles { ENSEMBLES } else { QUORUMS };
    let mut rungs = Vec::from_iter(
        steps
            .iter()
            .filter_map(|&(under, bound, is_primed, scope)| {
                let faults = match under {
                    Delays => delay,
                    Stalls if stall != delay => stall,
                    Every if is_counted(faults) => faults,
                    _ => return None,
                };
                Some(rung(faults, bound, is_primed, scope))
            }),
    );
    if asked != Asked::default() {
        let whole = |faults: Faults, scope| {
            let usual = match faults == delay {
                true => 3,
                false => 2 - u8::from(is_counted(faults)),
            };
            let (count, stalls) = (asked.faults.unwrap_or(1), asked.stalls.unwrap_or(usual));
            let bound = [asked.requests.unwrap_or(3), count, stalls];
            rung(faults, bound, EMPTY, scope)
        };
        rungs.retain(|it| whole(it.faults, All).bound.covers(it.bound));
        rungs.extend([Reads, Losses, All].map(|it| whole(faults, it)));
    }
    let is_new = |&(at, rung): &(usize, &Rung)| !rungs[..at].iter().any(|it| it.covers(*rung));
    (rungs.iter().enumerate().filter(is_new).map(|it| *it.1)).collect()
}
