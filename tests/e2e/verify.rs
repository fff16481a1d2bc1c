//! `verify`.

use ringsim::run::run;
use ringsim::scenario::Scenario;
use serde_json::{Value, json};

use crate::{compare::contents, support::Sandbox};

/// Quorums of primaries, with no retried forward.
const PRIMARIES: &str = "pr=2,pw=2,retry_put_coordinator_failure=false";
const SIBLINGS: &str = "pr=2,pw=2,allow_mult=true,dvv_enabled=true";

/// The cells of a verification, whose counterexamples all replay and are short.
#[track_caller]
fn cells(options: &str) -> Vec<Value> {
    let done = Sandbox::new().run(&format!("verify --json {options}"));
    assert_eq!(done.stderr, "");
    let cells = done.json()["cells"].as_array().unwrap().clone();
    for cell in &cells {
        let text = cell["counterexample"].as_str();
        assert_eq!(text.is_some(), cell["verdict"] == "violated", "{cell}");
        if let Some(text) = text {
            let scenario: Scenario = text.parse().unwrap();
            assert_eq!(scenario.expect.violated[0].to_string(), cell["check"]);
            assert!(scenario.steps.len() <= 25, "{text}");
            let misses = run(&scenario, scenario.seed).unwrap().misses;
            assert!(misses.is_empty(), "{text}");
        }
    }
    cells
}

/// What the counterexample of each column needs, or else its verdict, with little spent on those.
#[track_caller]
fn row(options: &str) -> Value {
    let cells = cells(&format!("--budget 2 --seeds 20 {options}"));
    let key = |cell: &Value| match cell["verdict"] == "violated" {
        true => "needs",
        false => "verdict",
    };
    cells.iter().map(|it| it[key(it)].clone()).collect()
}

#[test]
fn overlapping_quorums_are_fresh_until_fallbacks_count() {
    let line = "--check no-stale-reads --faults delay,partition --deletes no --profile";
    let sloppy = row(&format!(
        "{line} r=2,w=2,retry_put_coordinator_failure=false"
    ));
    assert_eq!(sloppy, json!(["holds", ["partition"]]));
    assert_eq!(
        row(&format!("{line} {PRIMARIES}")),
        json!(["holds", "holds"])
    );
}

#[test]
fn slow_links_alone_keep_quorums_from_being_linearizable() {
    for profile in [PRIMARIES, "strict"] {
        let line = format!("--check linearizable --faults delay --deletes no --profile {profile}");
        assert_eq!(cells(&line)[0]["needs"], json!(["slow_link"]));
    }
}

#[test]
fn a_wrong_clock_loses_writes_unless_there_are_siblings() {
    let line = "--check no-lost-writes --faults skew --deletes no --profile";
    assert_eq!(row(&format!("{line} {PRIMARIES}")), json!([["skew"]]));
    assert_eq!(row(&format!("{line} {SIBLINGS}")), json!(["holds"]));
}

#[test]
fn a_counterexample_says_that_it_needs_a_delete_or_a_retry() {
    let line = "--faults stall --profile pr=2,pw=2 --check no-stale-reads,no-resurrection";
    let cells = cells(line);
    let of = |check: &str| cells.iter().find(|it| it["check"] == check).unwrap();
    assert_eq!(of("no-stale-reads")["needs"], json!(["retry", "stall"]));
    assert_eq!(of("no-stale-reads")["needs_delete"], false);
    assert_eq!(of("no-resurrection")["needs_delete"], true);
}

#[test]
fn a_scan_misses_a_write_that_is_late_at_one_replica() {
    let line = format!("--check scans-complete --faults delay --profile {PRIMARIES}");
    assert_eq!(cells(&line)[0]["needs"], json!(["slow_link"]));
}

#[test]
fn reaps_and_repairs_that_feed_each_other_do_not_keep_it_from_ending() {
    let line = "--check no-lost-updates --faults delay --requests 2 --stalls 2 --seeds 0";
    let cells = cells(&format!(
        "{line} --profile {SIBLINGS},delete_mode=immediate"
    ));
    assert_ne!(cells[0]["verdict"], "unknown");
}

#[test]
fn a_slow_read_undoes_a_delete_at_any_quorum() {
    let line = "--check no-resurrection --faults stall --budget 1 --seeds 200 --profile";
    let cells = cells(&format!("{line} r=all,w=all,dw=all,pr=all,pw=all"));
    assert_eq!(cells[0]["needs"], json!(["delete", "stall"]));
}

#[test]
fn old_bugs_of_riak_change_a_cell() {
    let options = "--check no-lost-updates --faults wipe";
    for bug in ["no-key-epochs", "no-epoch-on-repair"] {
        let line = format!("--profile {SIBLINGS} --deletes no --budget 1 --seeds 400 {options}");
        assert_ne!(cells(&line)[0]["verdict"], "violated");
        let old = cells(&format!("{line} --set cluster.bugs={bug}"));
        assert_eq!(old[0]["verdict"], "violated", "{bug}");
    }
}

/// The verdict on `check` of a scenario under delays alone, with no random scripts.
fn searched(scenario: &str, check: &str) -> Value {
    let line = format!("verify a.toml --faults delay --seeds 0 --budget 4 --json --check {check}");
    Sandbox::new().write("a.toml", scenario).run(&line).json()["cells"][0]["verdict"].clone()
}

#[test]
fn a_counter_goes_back_behind_slow_links() {
    let counter = "type = 'c'\ntypes.c.datatype = 'counter'";
    let scenario = format!("{counter}\nsteps = [{{ do = 'update', op = {{ increment = 1 }} }}]");
    assert_eq!(searched(&scenario, "monotonic-reads"), "violated");
}

#[test]
fn no_request_of_a_scenario_is_passed_over() {
    let gets = ["r = 2", "r = 3", "pr = 2", "r = 1"];
    let gets = gets.map(|it| format!("{{ do = 'get', params = {{ {it} }} }}"));
    let varied = format!("steps = [{{ do = 'put' }}, {}]", gets.join(", "));
    assert_eq!(searched(&varied, "no-stale-reads"), "violated");
    let props = |r| format!("{{ do = 'props', props = {{ r = {r} }} }}");
    let once = format!("steps = [{}, {{ do = 'get' }}]", props(2));
    assert_eq!(searched(&once, "no-stale-reads"), "holds");
    let twice = format!("steps = [{}, {{ do = 'get' }}, {}]", props(1), props(2));
    assert_eq!(searched(&twice, "no-stale-reads"), "unknown");
}

#[test]
fn a_link_that_outlasts_a_timeout_is_not_just_slow() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.toml",
        "steps = [{ do = 'put', params = { timeout = '30ms' } }]",
    );
    let line = "verify a.toml --faults delay,stall --check available --budget 2 --json";
    let cells = &sandbox.run(line).json()["cells"];
    assert_eq!(cells[0]["verdict"], "holds");
    assert_eq!(cells[1]["needs"], json!(["short_stall"]));
}

#[test]
fn a_bound_that_does_not_fit_is_unknown() {
    for limit in ["--budget 1", "--memory 1"] {
        let line = format!(
            "verify --profile {PRIMARIES} --faults partition --deletes no --check no-stale-reads \
             --requests 6 --stalls 3 --seeds 0 {limit}"
        );
        let done = Sandbox::new().run(&line).exits(3);
        let words = Vec::from_iter(done.stdout.split_whitespace()).join(" ");
        let cause = "the search of 6 requests, 1 fault and 3 stalls did not end";
        assert!(words.contains(cause), "{words}");
    }
}

#[test]
fn a_scenario_gives_its_own_kinds_of_fault_and_request() {
    let sandbox = Sandbox::new();
    let steps = "steps = [{ do = 'put' }, { do = 'skew', node = 1, by = '1ms' }, { do = 'get' }]";
    sandbox.write(
        "a.toml",
        format!("{steps}\nexpect.holds = ['no-lost-writes']"),
    );
    let line = "verify a.toml --budget 1 --seeds 0 --json";
    let found = sandbox.run(line).exits(1).json();
    for cell in found["cells"].as_array().unwrap() {
        assert_eq!(cell["faults"], "skew");
        assert_eq!(cell["needs_delete"], false);
    }
}

#[test]
fn shards_and_threads_find_the_same_and_what_is_saved_can_be_explained() {
    let sandbox = Sandbox::new();
    let line = "verify --faults kill,partition --check no-stale-reads --budget 1 --seeds 10";
    sandbox.run(&format!("{line} --out whole")).exits(1);
    for shard in 1..=2 {
        let part = format!("{line} --shard {shard}/2 --out shards --jobs 1");
        sandbox.run(&part).exits(0);
    }
    sandbox.run("merge shards --out merged").exits(1);
    let [whole, merged] = ["whole", "merged"].map(|it| contents(&sandbox.path().join(it)));
    assert_eq!(whole, merged);
    let explained = sandbox.run("explain whole/no-stale-reads-partition.toml --no-reruns");
    assert!(explained.exits(0).stdout.contains("no-stale-reads"));
}

#[test]
fn a_mistake_is_named() {
    for (options, cause) in [
        ("--faults partiton", "partition"),
        ("--check linearisable", "linearizable"),
        ("--check carts:available", "no bucket `carts`"),
        ("--requests 0", "--requests"),
    ] {
        let done = Sandbox::new().run(&format!("verify {options}")).exits(2);
        assert!(done.stderr.contains(cause), "{}", done.stderr);
    }
}
