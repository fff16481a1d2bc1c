//! The reductions lose no violation.

use std::collections::BTreeSet;

use super::{Cluster, Search, Wanted};
use crate::scenario::{Check, Scenario};
use crate::verify::bound::{Bound, Rung, Scope};
use crate::verify::faults::Faults;
use crate::verify::finding::Rank;
use crate::verify::stage::Stage;

/// A check, with what a run needs to break it.
type Breach = (Check, Rank, Bound);

/// The breaches in `rung` that no other one undercuts, and the transitions that it took to find them.
fn least_breaches(stage: &Stage, rung: Rung, reduces: bool) -> (BTreeSet<Breach>, u64) {
    let checks = Vec::from_iter(Check::ALL.into_iter().filter(|it| stage.covers(it)));
    let (wanted, mut all) = (Wanted::new(&checks), BTreeSet::new());
    let mut cluster = Cluster::reducing(stage, rung.faults, reduces);
    let mut search = Search::new(&mut cluster, rung, &wanted);
    while !search.is_done() {
        all.extend((search.advance(&wanted)).map(|it| (it.check, it.rank, it.size)));
    }
    let undercuts = |a: &Breach, b: &Breach| a != b && a.0 == b.0 && a.1 <= b.1 && b.2.covers(a.2);
    let least = (all.iter()).filter(|it| !all.iter().any(|other| undercuts(other, it)));
    (least.copied().collect(), cluster.transitions())
}

/// Compares the search of each scope with one that merges no states and leaves out no run.
#[track_caller]
fn assert_complete(props: &str, faults: &str, deletes: bool, [requests, count, stalls]: [u8; 3]) {
    let text = format!("cluster.nodes = 4\ndefaults = {{ {props} }}");
    let scenario: Scenario = text.parse().unwrap();
    let stage = Stage::new(&scenario, (None, &scenario.bucket), Some(deletes));
    let rung = |scope| Rung {
        faults: faults.parse::<Faults>().unwrap(),
        bound: Bound {
            requests,
            faults: count,
            stalls,
        },
        is_primed: false,
        scope,
    };
    let (all, naive) = least_breaches(&stage, rung(Scope::All), false);
    assert!(!all.is_empty(), "there is nothing to miss");
    for scope in [Scope::All, Scope::Reads, Scope::Losses] {
        let (found, reduced) = least_breaches(&stage, rung(scope), true);
        let expected = BTreeSet::from_iter(all.iter().copied().filter(|it| scope.has(&it.0)));
        assert_eq!(found, expected, "{scope:?}");
        assert!(reduced < naive, "{reduced} against {naive} transitions");
    }
}

#[test]
fn no_violation_behind_a_slow_link_is_missed() {
    assert_complete("r = 1, w = 1, dw = 1", "delay", true, [2, 0, 2]);
}

#[test]
fn none_that_takes_three_requests_is_missed() {
    assert_complete("r = 1, w = 1, dw = 1", "delay", false, [3, 0, 1]);
}

#[test]
fn none_that_takes_a_timer_is_missed() {
    assert_complete("pr = 2, pw = 2", "stall", true, [2, 0, 1]);
}

#[test]
fn none_under_a_fault_is_missed() {
    for faults in ["partition", "kill", "power_off", "wipe", "skew"] {
        assert_complete("r = 1, allow_mult = false", faults, true, [2, 1, 0]);
    }
}
