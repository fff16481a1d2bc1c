//! Verdicts and figures, on runs whose truth is known.

mod buckets;
mod chaos;
mod fates;
mod figures;
mod recount;

use ringsim::run::Status;
use ringsim::{Check, Scenario, Verdict};

use crate::support::{Sandbox, misses_on_seeds, passes, scenario};

#[test]
fn each_scenario_of_a_hard_verdict_passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verdicts");
    let files = Vec::from_iter(std::fs::read_dir(folder).unwrap());
    assert!(files.len() >= 7);
    for file in files {
        let scenario = Scenario::load(file.unwrap().path()).unwrap();
        assert_eq!(misses_on_seeds(&scenario, 1..=20), None);
    }
}

#[test]
fn a_check_with_nothing_to_judge_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("put.toml", "steps = [{ do = 'put' }]");
    let run = |options: &str| sandbox.run(&format!("run put.toml --json {options}"));
    assert!(run("").exits(0).json()["checks"]["no-stale-reads"].is_null());
    for check in ["no-stale-reads", "scans-complete"] {
        let json = run(&format!("--set expect.holds={check}")).exits(3).json();
        assert_eq!(json["checks"][check]["verdict"], "unknown");
        run(&format!("--set expect.holds={check} --seeds 2")).exits(3);
        run(&format!("--set expect.violated={check}")).exits(1);
    }
    run("--set expect.holds=linearizable").exits(3);
    let refused = scenario(
        "kill node = 1\nget via = 1",
        "expect.holds = ['no-stale-reads']",
    );
    assert_eq!(
        ringsim::run::run(&refused, 1).unwrap().status,
        Status::Unknown
    );
}

#[test]
fn a_conditional_put_is_a_compare_and_set_in_a_run_and_in_its_history() {
    let race = |params: &str| {
        format!(
            "put value = 'first', save = 'c', params = {{ dw = 3 }}
            hold messages = 'coordinate'
            put value = 'a', context = 'c', params = {{ {params} }}, background = 'both'
            put value = 'b', context = 'c', params = {{ {params} }}, background = 'both'
            wait for = '100ms'
            release
            wait until = 'both'
            get"
        )
    };
    let sandbox = Sandbox::new();
    for (params, verdict, status) in [
        ("if_not_modified = true", Verdict::Violated, 1),
        ("", Verdict::Holds, 0),
    ] {
        let run = passes(&race(params), "");
        assert_eq!(run.verdict(Check::Linearizable), Some(verdict));
        sandbox.write("race.toml", scenario(&race(params), "").to_toml());
        for file in ["race.jsonl", "race.edn"] {
            sandbox
                .run(&format!("run race.toml --history {file}"))
                .exits(0);
            sandbox.run(&format!("check {file}")).exits(status);
        }
    }
}

#[test]
fn a_read_of_a_data_type_is_stale_if_it_lacks_an_update_that_nothing_removed() {
    for (datatype, op) in [
        ("counter", "1"),
        ("set", "{ add = 'x' }"),
        ("map", "{ update = { on_flag = 'enable' } }"),
    ] {
        let types = format!("type = 't'\ntypes.t.datatype = '{datatype}'\nexpect");
        passes(
            &format!(
                "partition groups = [['primary:1'], 'rest']
                update via = 'primary:2', op = {op}
                get via = 'primary:2'
                get via = 'primary:1'"
            ),
            &format!(
                "{types}.violated = ['no-stale-reads', 'read-your-writes', 'monotonic-reads']
                expect.holds = ['no-lost-writes']"
            ),
        );
        passes(
            &format!(
                "update op = {op}\nget\ndelete\nget\nwait until = 'quiet'\nget\nupdate op = {op}\nget"
            ),
            &format!("{types}.holds = ['no-stale-reads', 'monotonic-reads', 'no-lost-writes']"),
        );
    }
}
