//! `shrink` ends with a few steps, or says why not.

use std::collections::BTreeMap;

use rayon::prelude::*;
use ringsim::Scenario;
use ringsim::explore::{Goal, shrink};
use ringsim::scenario::{Action, Check};

use crate::drawn;
use crate::support::{Sandbox, misses_on_seeds};

/// What the first few seeds that violate `check` shrink to.
fn shrunk(text: &str, check: Check) -> Vec<Scenario> {
    let scenario: Scenario = text.parse().unwrap();
    let violates =
        |&seed: &u64| ringsim::run::run(&scenario, seed).unwrap().checks[&check].count > 0;
    let seeds = (1..=20).filter(violates).take(2);
    let files = seeds.map(|seed| {
        shrink(&scenario, seed, Some(Goal::Check(check.into())))
            .unwrap()
            .scenario
    });
    let files: Vec<_> = files.collect();
    assert_eq!(files.len(), 2);
    files
}

#[test]
fn a_client_that_sends_in_the_instant_of_its_answer_shrinks() {
    for file in shrunk(include_str!("instant-hops.toml"), Check::NoLostWrites) {
        assert!(file.steps.len() <= 6, "{}", file.to_toml());
    }
}

#[test]
fn thousands_of_requests_around_a_replacement_shrink_to_a_few() {
    for file in shrunk(include_str!("replaced-node.toml"), Check::NoResurrection) {
        assert!(file.steps.len() <= 15, "{}", file.to_toml());
    }
}

#[test]
fn an_update_keeps_its_read() {
    let text = "workloads = [{ kind = 'update', keys = 1, operations = 40 }]";
    for file in shrunk(text, Check::NoLostUpdates) {
        let puts = file
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Put(_)));
        let contexts: Vec<_> = puts.map(|step| step.action.context().is_some()).collect();
        assert!(
            contexts.len() >= 2 && !contexts.contains(&false),
            "{}",
            file.to_toml()
        );
    }
}

/// A read that expects the values of `count` puts and one more, so that none of the puts can go.
fn needing_puts(count: usize) -> String {
    let puts: String = (1..=count)
        .map(|n| format!("{{ do = 'put', value = 'v{n}' }},\n"))
        .collect();
    let values: String = (0..=count).map(|n| format!("'v{n}',")).collect();
    format!("steps = [\n{puts}{{ do = 'get', expect.values = [{values}] }}]")
}

#[test]
fn a_failure_that_stays_long_says_why_and_a_very_long_one_is_not_printed() {
    let sandbox = Sandbox::new();
    sandbox
        .write("long.toml", needing_puts(16))
        .write("longer.toml", needing_puts(70));
    let long = sandbox.run("shrink long.toml").exits(0).stdout;
    assert!(long.contains("# Without any one of its 17 steps"), "{long}");
    for (command, status) in [
        ("shrink longer.toml", 3),
        ("explore longer.toml --seeds 2", 1),
    ] {
        let said = sandbox.run(command).exits(status).stdout;
        assert!(said.contains("without any one of its 71 steps"), "{said}");
        assert!(said.lines().count() < 10, "{said}");
    }
    sandbox.run("shrink longer.toml --out saved.toml").exits(0);
    assert_eq!(sandbox.read("saved.toml").matches("do = ").count(), 71);
}

#[test]
fn failures_under_chaos_shrink_to_a_few_steps_or_say_why_not() {
    let failures = drawn::failures(12, drawn::chaos).into_par_iter();
    let lengths = failures.map(|(scenario, check)| {
        let report = drawn::report(&["shrink"], &scenario, check);
        let file: Scenario = report["shrunk_toml"].as_str().unwrap().parse().unwrap();
        let about = format!("seed {}, {check}:\n{}", scenario.seed, file.to_toml());
        assert_eq!(file.expect.violated, [check], "{about}");
        assert_eq!(misses_on_seeds(&file, [1, 2]), None, "{about}");
        assert!(
            file.steps.len() <= 15 || report["why_not_shorter"].is_string(),
            "{about}"
        );
        file.steps.len()
    });
    let lengths: Vec<_> = lengths.collect();
    let mut counts = BTreeMap::<_, usize>::new();
    lengths
        .iter()
        .for_each(|length| *counts.entry(length).or_default() += 1);
    println!("{} failures, by their steps: {counts:?}", lengths.len());
    let long = lengths.iter().filter(|&&length| length > 15).count();
    assert!(long <= lengths.len().div_ceil(100), "{long} are long");
}
