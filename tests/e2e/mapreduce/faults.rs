//! What splits, lost nodes and deletes do to a job's answer, and that `jobs-exact` sees it.

use std::collections::BTreeSet;

use ringsim::check::Verdict;
use ringsim::scenario::Check;

use super::*;

fn workload(fields: Value, steps: Value) -> Scenario {
    let base = json!({"kind": "mapreduce", "keys": 20, "rate": 50, "operations": 300});
    scenario(json!({"bucket": "b", "steps": steps, "workloads": [with(base, fields)]}))
}

/// Asserts that `jobs-exact` catches one of five seeds, and that the seed replays.
#[track_caller]
fn is_caught(scenario: &Scenario) {
    let mut runs = (1..=5).map(|seed| run(scenario, seed).unwrap());
    let caught = runs.find(|run| run.verdict(Check::JobsExact) == Some(Verdict::Violated));
    let caught = caught.expect("no seed violates jobs-exact");
    let again = run(scenario, caught.seed).unwrap();
    assert_eq!(again.history.fingerprint(), caught.history.fingerprint());
    assert_eq!((again.checks, again.steps), (caught.checks, caught.steps));
}

#[test]
fn jobs_are_exact_when_every_write_reaches_every_replica_first() {
    for (allow_mult, dots) in [(false, false), (true, true), (true, false)] {
        let fields = json!({"rate": 2000, "deletes": 0.1, "params": {"w": "all", "dw": "all"}});
        let mut scenario = workload(fields, json!([]));
        scenario.defaults.allow_mult = Some(allow_mult);
        scenario.defaults.dvv_enabled = Some(dots);
        for seed in 1..=5 {
            let run = run(&scenario, seed).unwrap();
            assert_eq!(
                run.verdict(Check::JobsExact),
                Some(Verdict::Holds),
                "{:?}",
                run.checks[&Check::JobsExact]
            );
        }
    }
}

#[test]
fn a_job_during_a_split_misses_the_other_sides_writes() {
    let split =
        json!([{"do": "wait", "for": "2s"}, {"do": "partition", "groups": [[1, 2], "rest"]}]);
    is_caught(&workload(json!({"params": {"w": "all"}}), split));
}

#[test]
fn a_job_returns_a_deleted_value_from_a_primary_that_missed_the_delete() {
    let steps = json!([
        fill(10),
        {"do": "stop", "key": "3", "node": "primary:1"},
        {"do": "delete", "key": "3", "expect": {"outcome": "ok"}},
        {"do": "start", "key": "3", "node": "primary:1"},
        {"do": "wait", "until": "detection"},
        mapred(json!([["b", "3"]]), json!([rows()]), json!({"result": [["3", "3"]]})),
    ]);
    passes(steps.clone());
    is_caught(&scenario(json!({"bucket": "b", "steps": steps})));
}

#[test]
fn deletes_while_a_job_stands_still_hide_only_the_keys_that_it_has_not_reached() {
    let inputs: Vec<_> = (1..=100).map(|n| json!(["b", n.to_string()])).collect();
    let delete = |key| json!({"do": "delete", "key": key, "params": {"w": "all"}});
    let during = json!([
        {"after": 50, "steps": [delete("15"), delete("67"), {"do": "wait", "for": "5m"}]},
        {"after": 80, "steps": [delete("75"), delete("86")]},
    ]);
    let expect = json!({"count": 98, "missing": [["67", "67"], ["86", "86"]]});
    passes(json!([
        fill(100),
        with(
            mapred(inputs.into(), json!([rows()]), expect),
            json!({"during": during})
        )
    ]));
}

#[test]
fn losing_a_node_during_a_job_fails_it_or_silently_spoils_its_answer() {
    let query = json!([rows(), {"reduce": erlang("reduce_sort")}]);
    let inputs: Vec<_> = (1..=30).map(|n| json!(["b", n.to_string()])).collect();
    let job =
        json!({"do": "mapred", "background": "job", "job": {"inputs": inputs, "query": query}});
    let steps =
        json!([fill(30), job, {"do": "wait", "for": "0ms..6ms"}, {"do": "lose", "node": 3}]);
    let mut seen = BTreeSet::new();
    for seed in 1..=100 {
        let run = run_steps(steps.clone(), seed);
        let answer = &run.steps[1].answer;
        let wrong = answer.outcome == "ok" && answer.values.len() != 30;
        assert_eq!(
            run.verdict(Check::JobsExact) == Some(Verdict::Violated),
            wrong,
            "seed {seed}"
        );
        if seen.insert((answer.outcome, wrong)) {
            assert_eq!(run_steps(steps.clone(), seed).steps, run.steps);
        }
    }
    assert_eq!(
        Vec::from_iter(seen),
        [("ok", false), ("ok", true), ("preflist_exhausted", false)]
    );
}

#[test]
fn a_silent_primary_is_replaced_only_once_it_is_noticed() {
    let job = |timeout: u32, expect: Value| {
        let job = json!({"inputs": [["b", "1"]], "query": [rows()], "timeout": timeout});
        json!({"do": "mapred", "key": "1", "via": "primary:2", "job": job, "expect": expect})
    };
    passes(json!([
        fill(1),
        {"do": "partition", "key": "1", "groups": [["primary:1"], "rest"], "silent": true},
        job(1000, json!({"outcome": "timeout", "within": "1100ms"})),
        job(100_000, json!({"result": [["1", "1"]]})),
    ]));
}

#[test]
fn duplicated_and_reordered_messages_change_no_answer() {
    let forward = js("function(v) { return [['b', String(v.key % 7 + 1)]] }");
    let query = json!([{"map": forward}, {"map": erlang("map_object_value")}, {"reduce": erlang("reduce_string_to_integer")}, {"reduce": erlang("reduce_sum")}]);
    let inputs: Vec<_> = (1..=70).map(|n| json!(["b", n.to_string()])).collect();
    let steps = json!([fill(70), {"do": "link", "duplicate": 0.5}, mapred(inputs.into(), query, json!({"result": [280]}))]);
    let scenario = scenario(
        json!({"bucket": "b", "steps": steps, "network": {"ordered": false, "latency": "1us..20ms"}}),
    );
    assert_eq!(misses_on_seeds(&scenario, 1..=20), None);
}
