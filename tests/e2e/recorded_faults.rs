//! What five real Riak nodes answered under faults, replayed on the simulated ones.

use std::fs;

use ringsim::scenario::Scenario;

use crate::support::misses_on_seeds;

#[test]
fn every_recording_passes_on_20_seeds() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/faults");
    let files: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|f| f.unwrap().path())
        .collect();
    assert_eq!(files.len(), 78);
    let scenarios = files.iter().map(|file| Scenario::load(file).unwrap());
    let misses: Vec<_> = scenarios
        .filter_map(|s| misses_on_seeds(&s, 1..=20))
        .collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
