//! `explore` and `shrink`, and what they find in the store.

use ringsim::check::Verdict;
use ringsim::explore::{Exploration, Goal, Search, Shrunk, Sweep, shrink};
use ringsim::run::run;
use ringsim::scenario::{Action, Check, LoadOptions, Scenario};

use crate::compare::merge_old;
use crate::support::{Sandbox, misses_on_seeds};

const SPLITS: &str = "chaos = { faults = ['partition', 'kill'], every = '2s..10s' }\n";
const BRIEF: &str = "keys = 3\nrate = 2\nduration = '40s'\nrouting = 'random'\n";

fn explore(scenario: Scenario, seeds: &str) -> Exploration {
    let search = Search::new(scenario, seeds.parse().unwrap(), &[]);
    search.run(&mut Sweep::default()).unwrap()
}

/// The file, as it loads again.
fn reloaded(shrunk: &Shrunk) -> Scenario {
    let text = shrunk.to_text("small.toml");
    let file: Scenario = text.parse().unwrap();
    assert!(file.workloads.is_empty() && file.chaos.is_none(), "{text}");
    assert!(file.steps.len() <= 15 && text.starts_with("# "), "{text}");
    file
}

#[track_caller]
fn assert_shrinks(check: Check, head: &str, workload: &str) -> Scenario {
    let text = format!("{head}[[workloads]]\n{BRIEF}{workload}");
    let scenario: Scenario = text.parse().unwrap();
    let violates =
        |seed: &u64| run(&scenario, *seed).unwrap().verdict(check) == Some(Verdict::Violated);
    let seed = (1..=100).find(violates).expect("some seed violates it");
    let file = reloaded(&shrink(&scenario, seed, Some(Goal::Check(check.into()))).unwrap());
    assert_eq!(file.expect.violated, [check]);
    assert_eq!(misses_on_seeds(&file, 5001..=5020), None);
    file
}

#[test]
fn a_stale_read_shrinks() {
    assert_shrinks(Check::NoStaleReads, SPLITS, "");
}

#[test]
fn a_lost_element_shrinks_to_additions_that_each_read_first() {
    let file = assert_shrinks(Check::NoLostWrites, SPLITS, "kind = 'set'");
    for step in &file.steps {
        if let Action::Put(put) = &step.action {
            assert!(put.add.is_some() && put.context.is_some());
        }
    }
}

#[test]
fn a_wrong_count_shrinks() {
    let wipes = "chaos = { faults = ['wipe'], every = '1s' }\n";
    assert_shrinks(Check::CountersExact, wipes, "kind = 'counter'");
}

#[test]
fn a_wrong_scan_shrinks() {
    let workload = "kind = 'index'\ndeletes = 0.2\nparams.max_results = 1";
    assert_shrinks(Check::ScansComplete, SPLITS, workload);
}

#[test]
fn a_wrong_job_shrinks() {
    let file = assert_shrinks(Check::JobsExact, SPLITS, "kind = 'mapreduce'");
    for step in &file.steps {
        if let Action::Mapred { job, .. } = &step.action {
            assert!(job["inputs"].as_array().is_none_or(|keys| keys.len() == 1));
        }
    }
}

#[test]
fn a_missed_expectation_keeps_the_steps_that_make_it_reasonable() {
    let scenario: Scenario = r#"steps = [
      { do = "repeat", times = 3, steps = [{ do = "put", key = "other", value = "x" }] },
      { do = "put", value = "tea" },
      { do = "wait", for = "3s" },
      { do = "stop", node = "primary:3" },
      { do = "delete" },
      { do = "get", key = "other", expect = { values = ["x"] } },
      { do = "stop", node = ["primary:1", "primary:2"] },
      { do = "start", node = "primary:3" },
      { do = "wait", for = "1s" },
      { do = "get", via = "primary:3", params = { r = 1, pr = 1, sloppy_quorum = false }, expect = { outcome = "notfound" } },
    ]"#
    .parse()
    .unwrap();
    let file = reloaded(&shrink(&scenario, 1, None).unwrap());
    let has = |name| file.steps.iter().any(|step| step.action.name() == name);
    assert!(
        has("put") && has("delete") && !has("repeat"),
        "{}",
        file.to_toml()
    );
    assert!((5001..=5020).all(|seed| !run(&file, seed).unwrap().passed()));
}

#[test]
fn shards_merge_into_the_same_files_and_each_example_replays() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", format!("[[workloads]]\n{BRIEF}"));
    let explore = "explore a.toml --seeds 6 --check no-lost-updates --json";
    let whole = sandbox
        .run(&format!("{explore} --out whole"))
        .exits(1)
        .json();
    for shard in 1..=2 {
        sandbox
            .run(&format!("{explore} --shard {shard}/2 --out s{shard} -j 1"))
            .exits(0);
    }
    sandbox.run("merge s1 s2 --out merged").exits(1);
    for name in ["explore.json", "no-lost-updates-1.toml"] {
        assert_eq!(
            sandbox.read(&format!("whole/{name}")),
            sandbox.read(&format!("merged/{name}"))
        );
    }
    let group = &whole["failures"][0];
    assert_eq!(
        (&whole["seeds"], &group["check"]),
        (&6.into(), &"no-lost-updates".into())
    );
    let replay = sandbox
        .run(&group["replay"].as_str().unwrap()["ringsim ".len()..])
        .exits(0);
    assert!(!replay.stderr.contains("differs"));
    sandbox
        .run(&format!(
            "run {} --seed 99",
            group["shrunk"].as_str().unwrap()
        ))
        .exits(0);
}

#[test]
fn shards_of_format_1_still_merge() {
    if let Some(found) = merge_old(include_str!("fixtures/explore-shard-1.jsonl")) {
        let group = &found["failures"][0];
        assert_eq!(group["check"], "no-lost-updates");
        assert_eq!(group["count"], 2);
    }
}

#[test]
fn statuses_follow_the_expectations() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", format!("[[workloads]]\n{BRIEF}"));
    let explore = |more: &str| {
        sandbox.run(&format!(
            "explore a.toml --seeds 3 --no-shrink --json {more}"
        ))
    };
    assert_ne!(
        explore("").exits(0).json()["failures"][0],
        serde_json::Value::Null
    );
    assert_eq!(
        explore("--check converges").exits(0).json()["failures"],
        serde_json::json!([])
    );
    explore("--set expect.sometimes=no-lost-updates").exits(0);
    explore("--set expect.sometimes=converges").exits(1);
    assert_eq!(
        explore("--set expect.violated=converges").exits(1).json()["failures"][0]["count"],
        3
    );
    let refused = sandbox
        .run("shrink a.toml --check converges --out b.toml")
        .exits(2);
    assert!(refused.stderr.contains("no-lost-updates") && !sandbox.path().join("b.toml").exists());
    sandbox.run("shrink a.toml --out a.toml").exits(2);
}

/// A refused write is read, which is graver than the refusal itself.
const TWO_FAILURES: &str = r#"cluster.anti_entropy = false
steps = [
  { do = "put", via = 3, value = "a", params = { dw = 3 }, save = "a" },
  { do = "disk", node = [4, 5], fail = true },
  { do = "put", via = 3, value = "b", context = "a" },
  { do = "get", params = { r = 3 } },
]"#;

#[test]
fn explain_and_shrink_pick_the_same_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", TWO_FAILURES);
    for (expectation, failure) in [
        ("", "no-failed-writes-read"),
        ("--set expect.violated=available", "available"),
        (
            "--set expect.holds=[available,no-failed-writes-read]",
            "no-failed-writes-read",
        ),
    ] {
        for command in ["explain --no-reruns", "shrink"] {
            let picked = sandbox.run(&format!("{command} a.toml --json {expectation}"));
            assert_eq!(picked.json()["check"], failure, "{command} {expectation}");
        }
    }
}

#[test]
fn an_error_that_a_step_expects_is_shrunk_only_when_asked_for() {
    let sandbox = Sandbox::new();
    let steps = r#"steps = [
      { do = "stop", node = "primary:1" },
      { do = "get", via = "outsider:1", params = { pr = 3 }, expect.outcome = "pr_val_unsatisfied" },
    ]"#;
    let refused = sandbox.write("a.toml", steps).run("shrink a.toml").exits(2);
    assert!(refused.stderr.contains("--check available"));
    sandbox.run("shrink a.toml --check available").exits(0);
}

#[test]
fn a_seed_that_ends_in_an_error_does_not_stop_the_others() {
    let text = r#"steps = [
      { do = "get", save = "a", background = "read" },
      { do = "wait", for = "0ms..5ms" },
      { do = "put", context = "a" },
    ]
    expect.holds = ["converges"]"#;
    let found = explore(text.parse().unwrap(), "20");
    assert_eq!(
        (found.seeds, found.failures[0].check.as_str()),
        (20, "error")
    );
    assert!(found.failures[0].count < 20);
}

#[test]
fn chaos_finds_each_fixed_bug_and_nothing_without_it() {
    for bug in ringsim::store::Bug::ALL {
        let name = format!("bugs/{bug}");
        let scenario = Scenario::load(&name).unwrap();
        let check = scenario.expect.sometimes[0].check;
        let violates =
            |seed: &u64| run(&scenario, *seed).unwrap().verdict(check) == Some(Verdict::Violated);
        let seed = (1..=2000)
            .find(violates)
            .unwrap_or_else(|| panic!("{bug} is not found"));
        let fixed = LoadOptions {
            variant: Some("fixed".into()),
            ..LoadOptions::default()
        };
        let fixed = Scenario::load_with(&name, &fixed).unwrap();
        assert_eq!(misses_on_seeds(&fixed, (1..=10).chain([seed])), None);
    }
}

#[test]
fn a_bug_shrinks_to_steps_that_need_it() {
    let scenario = Scenario::load("bugs/repair-prevents-reap").unwrap();
    let shrunk = (1..=200).find_map(|seed| {
        shrink(
            &scenario,
            seed,
            Some(Goal::Check(Check::ScansComplete.into())),
        )
        .ok()
    });
    let mut file = reloaded(&shrunk.expect("some seed shows it"));
    assert!(run(&file, 1).unwrap().passed());
    file.cluster.bugs.clear();
    assert!(!run(&file, 1).unwrap().passed(), "{}", file.to_toml());
}

#[test]
fn a_split_shrinks_to_the_groups_that_it_needs() {
    let scenario: Scenario = r#"steps = [
      { do = "partition", groups = [["outsider:1"], ["outsider:2"], "rest"] },
      { do = "get", via = "outsider:1", params = { pr = 1 } },
    ]"#
    .parse()
    .unwrap();
    let file = reloaded(&shrink(&scenario, 1, Some(Goal::Check(Check::Available.into()))).unwrap());
    assert!(matches!(&file.steps[0].action, Action::Partition { groups, .. } if groups.len() == 2));
}

#[test]
fn faults_too_frequent_to_play_are_refused() {
    let every = |time: &str| format!("chaos.every = '{time}'").parse::<Scenario>();
    assert!(every("1ns").unwrap_err().message().contains("at least"));
    assert!(every("0s..1ms").is_ok());
}

#[test]
fn a_put_that_adds_takes_no_value() {
    let both = "steps = [{ do = 'put', add = 1, value = 'tea' }]".parse::<Scenario>();
    assert!(
        both.unwrap_err()
            .message()
            .contains("either `value` or `add`")
    );
}

#[test]
fn the_store_loses_nothing_under_chaos() {
    let found = explore(Scenario::load("bugs/none").unwrap(), "100");
    assert!(found.failures.is_empty(), "{:?}", found.failures);
}

#[test]
fn no_mixture_of_faults_and_workloads_panics_or_stalls() {
    let mut text = "chaos.every = '2s..20s'\n".to_owned();
    for kind in ["register", "set", "counter", "index", "mapreduce"] {
        let deletes = if matches!(kind, "set" | "counter") {
            0.0
        } else {
            0.15
        };
        text += &format!(
            "[[workloads]]\nkind = '{kind}'\nbucket = '{kind}'\nkeys = 4\ndeletes = {deletes}\n\
             rate = 0.2\nduration = '3m'\nrouting = 'random'\n"
        );
    }
    for group in explore(text.parse().unwrap(), "40").failures {
        assert!(group.check.parse::<Check>().is_ok(), "{group:?}");
    }
}
