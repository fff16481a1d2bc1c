//! What five real Riak nodes answered, replayed on the simulated ones.

use std::fs;
use std::path::PathBuf;

use ringsim::scenario::Scenario;

use crate::support::misses_on_seeds;

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/recordings", name]
        .iter()
        .collect()
}

fn assert_all_pass_on_20_seeds(folder: &str, count: usize) {
    let files = fs::read_dir(path(folder)).unwrap();
    let scenarios = Vec::from_iter(files.map(|file| Scenario::load(file.unwrap().path()).unwrap()));
    assert_eq!(scenarios.len(), count);
    let misses = Vec::from_iter(
        scenarios
            .iter()
            .filter_map(|it| misses_on_seeds(it, 1..=20)),
    );
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn every_recorded_fault_passes() {
    assert_all_pass_on_20_seeds("faults", 78);
}

#[test]
fn every_recorded_rule_passes() {
    assert_all_pass_on_20_seeds("rules", 27);
}

#[test]
fn every_recording_of_a_write_once_type_passes() {
    assert_all_pass_on_20_seeds("write-once", 3);
}

#[test]
fn an_empty_fallback_beside_a_primary_often_answers_first() {
    let scenario = Scenario::load(path("local-fallback-answers-first.toml")).unwrap();
    let first = (1..=200)
        .filter(|&seed| misses_on_seeds(&scenario, [seed]).is_none())
        .count();
    // Riak: 66 in 100.
    assert!((110..=155).contains(&first), "{first}");
}

#[test]
fn every_recording_of_a_consistent_type_passes() {
    assert_all_pass_on_20_seeds("consistent", 9);
}
