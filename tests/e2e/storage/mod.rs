//! What vnodes keep, and for how long: write-once types, grow-only sets, expiry, limits and repair.
//!
//! The default key's primaries are on nodes 3, 4 and 5, in partitions 7, 8 and 9.

use ringsim::Scenario;

use crate::support::misses_on_seeds;

/// A file of `cases/`.
fn load(name: &str) -> Scenario {
    let root = env!("CARGO_MANIFEST_DIR");
    Scenario::load(format!("{root}/tests/e2e/storage/cases/{name}.toml")).unwrap()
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
