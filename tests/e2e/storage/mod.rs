//! What vnodes keep, and for how long: write-once types, grow-only sets, expiry, limits and repair.
//!
//! The default key's primaries are on nodes 3, 4 and 5, in partitions 7, 8 and 9.

mod expiry;
mod gsets;
mod repair;
mod sizes;
mod write_once;

use ringsim::explain::Mechanism;
use ringsim::run::Run;
use ringsim::{Check, Scenario, Verdict};

use crate::support::{assert_cause, misses_on_seeds};

/// A file of `cases/`.
fn load(name: &str) -> Scenario {
    let root = env!("CARGO_MANIFEST_DIR");
    Scenario::load(format!("{root}/tests/e2e/storage/cases/{name}.toml")).unwrap()
}

/// The checks that a run violates.
fn violated(run: &Run) -> Vec<Check> {
    let failed = run
        .checks
        .iter()
        .filter(|it| it.1.verdict == Verdict::Violated);
    failed.map(|it| *it.0).collect()
}

#[test]
fn an_increment_that_last_write_wins_drops_is_put_down_to_that() {
    for check in [
        Check::NoLostWrites,
        Check::NoStaleReads,
        Check::CountersExact,
    ] {
        let (case, words) = (load("lww-on-a-data-type"), ["to an empty state"]);
        assert_cause(&case, 1, check, Mechanism::LaterArrival, &words);
    }
}

#[test]
fn each_case_passes_on_20_seeds() {
    for name in [
        "keys-expire",
        "lww-on-a-data-type",
        "object-size-limit",
        "operator-repair",
    ] {
        assert_eq!(misses_on_seeds(&load(name), 1..=20), None);
    }
}
