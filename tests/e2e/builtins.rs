//! Every built-in scenario does what it says, in every variant.

use ringsim::check::Verdict;
use ringsim::run::run;
use ringsim::scenario::{LoadOptions, Scenario, builtin};

use crate::support::{Sandbox, misses_on_seeds};

/// The built-in scenarios under `folder`, and each of their variants.
fn variants_under(folder: &str) -> Vec<Scenario> {
    let names = builtin::scenarios().into_iter().map(|builtin| builtin.name);
    let mut all = Vec::new();
    for name in names.filter(|name| name.starts_with(folder)) {
        let plain = Scenario::load(name).unwrap();
        for variant in &plain.origin.variants {
            let options = LoadOptions {
                variant: Some(variant.clone()),
                ..LoadOptions::default()
            };
            all.push(Scenario::load_with(name, &options).unwrap());
        }
        all.push(plain);
    }
    assert!(!all.is_empty());
    all
}

fn assert_pass(folder: &str, seeds: u64) {
    let scenarios = variants_under(folder);
    let misses: Vec<_> = scenarios
        .iter()
        .filter_map(|s| misses_on_seeds(s, 1..=seeds))
        .collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    for scenario in &scenarios {
        for check in &scenario.expect.sometimes {
            let violates = |seed| {
                run(scenario, seed).unwrap().verdict(check.clone()) == Some(Verdict::Violated)
            };
            assert!(
                (1..=100).any(violates),
                "{} never violates {check}",
                scenario.name()
            );
        }
    }
}

#[test]
fn articles_pass() {
    assert_pass("articles/", 2);
}

#[test]
fn jepsens_experiments_pass() {
    assert_pass("jepsen/", 2);
}

#[test]
fn cap_scenarios_pass() {
    assert_pass("cap/", 1);
}

#[test]
fn most_unlocked_writes_are_lost_on_a_healthy_cluster() {
    let run = run(&Scenario::load("jepsen/healthy").unwrap(), 1).unwrap();
    assert_eq!(run.metrics["acknowledged_writes"], 1000.0);
    assert!((600.0..900.0).contains(&run.metrics["lost_writes"]));
}

#[test]
fn incidents_and_their_preventions_pass_on_100_seeds() {
    assert_pass("incidents/", 100);
    for scenario in variants_under("incidents/") {
        assert!(
            scenario.origin.variants.contains(&"prevented".into()),
            "{}",
            scenario.name()
        );
    }
}

/// A step's `expect` can bound its time only from above.
#[test]
fn the_put_forwarded_across_a_silent_partition_is_three_seconds_late() {
    let line = "run incidents/latency-at-start-of-silent-partition --json --seed";
    for seed in 1..=3 {
        let run = Sandbox::new()
            .run(&format!("{line} {seed}"))
            .exits(0)
            .json();
        assert!(run["steps"][5]["elapsed_ms"].as_f64().unwrap() >= 3000.0);
    }
}

#[test]
fn the_manual_lists_every_incident_with_its_variants() {
    let manual = include_str!("../../docs/incidents.md");
    for scenario in variants_under("incidents/") {
        let name = format!("| `{}` |", scenario.name().trim_start_matches("incidents/"));
        let row = manual.lines().find(|line| line.starts_with(&name));
        let row = row.unwrap_or_else(|| panic!("{name} is not listed"));
        for variant in scenario
            .origin
            .variants
            .iter()
            .filter(|it| *it != "prevented")
        {
            assert!(row.contains(&format!("`{variant}`")), "{name} {variant}");
        }
    }
}

#[test]
fn a_stale_primary_returns_a_deleted_key_to_a_later_page_on_some_seeds() {
    let scenario = Scenario::load("incidents/keys-deleted-during-paginated-scan").unwrap();
    let keys = |seed| run(&scenario, seed).unwrap().steps[1].answer.keys.len();
    let counts: Vec<_> = (1..=30).map(keys).collect();
    assert!(counts.contains(&28) && counts.contains(&29), "{counts:?}");
}
