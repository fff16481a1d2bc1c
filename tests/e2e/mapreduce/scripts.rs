//! Scripts that misbehave, and scripts that could make a run depend on its machine.

use ringsim::run::{Options, run_with};
use ringsim::script::Limits;

use super::*;
use crate::support::{Finished, Sandbox};

#[test]
fn each_node_has_globals_of_its_own_which_go_with_its_process() {
    let count = "function count(o) { calls = (typeof calls == 'undefined' ? 0 : calls) + 1; o.values[0].data = '' + calls; return o; }";
    let put = |via, calls| {
        format!("put via = {via}, params.return_body = true, expect.values = ['{calls}']\n")
    };
    let steps = [
        put(3, 1),
        put(3, 2),
        put(4, 1),
        "kill node = 3\nstart node = 3\nwait until = 'detection'\n".into(),
        put(3, 1),
        put(4, 2),
    ];
    let tables = format!("javascript = \"{count}\"\ndefaults.precommit = [{{ name = 'count' }}]");
    crate::support::passes(&steps.concat(), &tables);
}

#[test]
fn a_job_keeps_an_unknown_escape() {
    let source = r"function(o) { return [o.values[0].data.match(/\w+/)[0]]; }";
    let job = format!(
        r#"{{"inputs":"test","query":[{{"map":{{"language":"javascript","source":"{source}"}}}}]}}"#
    );
    let steps = format!(
        "put value = 'red fox', params.dw = 3\nmapred expect.result = ['red'], job = '{job}'"
    );
    crate::support::passes(&steps, "");
}

#[test]
fn a_bad_script_fails_its_job_and_the_run_goes_on() {
    let cases = [
        ("javascript", "function() { for (;;) {} }", "too many steps"),
        (
            "javascript",
            "function f() { return [f()] }",
            "too much recursion",
        ),
        (
            "javascript",
            "function() { var a = []; for (;;) a.push(new Uint8Array(1e7)) }",
            "out of memory",
        ),
        ("javascript", "function( {", "SyntaxError"),
        (
            "javascript",
            "function() { throw new Error('boom') }",
            "boom",
        ),
        (
            "javascript",
            "function() { return [require('fs')] }",
            "require",
        ),
        (
            "javascript",
            "function() { return [process.env] }",
            "process",
        ),
        (
            "javascript",
            "function() { return [new XMLHttpRequest()] }",
            "XMLHttpRequest",
        ),
        ("clojure", "(fn [_] (loop [] (recur)))", "too many steps"),
        ("clojure", "(fn f [x] (inc (f x)))", "too much recursion"),
        (
            "clojure",
            "(fn [_] (loop [s \"x\"] (recur (str s s))))",
            "out of memory",
        ),
        ("clojure", "(fn [x", "line 1"),
        ("clojure", "(fn [_] (throw (ex-info \"boom\" {})))", "boom"),
        ("clojure", "(fn [_] (slurp \"job.json\"))", "slurp"),
        (
            "clojure",
            "(fn [_] (System/getenv \"HOME\"))",
            "System/getenv",
        ),
    ];
    for (language, source, cause) in cases {
        let bad = json!({"language": language, "source": source});
        // A function that has hit a limit is given less the next time, so the two must differ.
        let other = json!({"language": language, "source": format!("{source} ")});
        let failed = json!({"outcome": "job_failed", "within": "1s"});
        let values = json!({"map": js("function(v) { return [v.key] }")});
        let steps = json!([
            fill(3),
            mapred(json!("b"), json!([{"map": bad}]), failed.clone()),
            mapred(json!("b"), json!([values, {"reduce": other}]), failed),
            mapred(json!("b"), json!([values]), json!({"values": [1, 2, 3]})),
        ]);
        // An unoptimised build on a busy machine could meet the watchdog before the default limit.
        let mut script_limits = Limits::default();
        if cause == "too many steps" {
            script_limits.steps = 1_000_000;
        }
        let options = Options {
            script_limits,
            ..Options::default()
        };
        let run = run_with(
            &scenario(json!({"bucket": "b", "steps": steps})),
            1,
            options,
        )
        .unwrap();
        assert_eq!(run.misses, [], "{source}");
        for phase in [0, 1] {
            let error = run.steps[phase + 1].answer.error.as_deref().unwrap();
            assert!(
                error.starts_with(&format!("phase {phase}: ")) && error.contains(cause),
                "{error}"
            );
        }
    }
}

#[test]
fn the_watchdog_ends_the_run_as_an_error() {
    let job = mapred(
        json!("b"),
        json!([{"map": js("function() { for (;;) {} }")}]),
        json!({}),
    );
    let real_time = std::time::Duration::from_millis(100);
    let script_limits = Limits {
        steps: u64::MAX,
        real_time,
        ..Limits::default()
    };
    let options = Options {
        script_limits,
        ..Options::default()
    };
    let ended = run_with(
        &scenario(json!({"bucket": "b", "steps": [fill(1), job]})),
        1,
        options,
    );
    assert!(
        ended
            .unwrap_err()
            .to_string()
            .contains("the watchdog ended a script")
    );
}

#[test]
fn randomness_and_dates_come_from_the_seed_and_the_simulated_clock() {
    let source = "function() { var now = new Date(); \
        return [[Math.random(), now.getFullYear(), now.getHours(), String(now), Date.now()]] }";
    let job = mapred(
        json!("b"),
        json!([{"map": js(source)}]),
        json!({"count": 1}),
    );
    let steps = json!([fill(1), {"do": "wait", "for": "3h"}, job]);
    let sandbox = Sandbox::new();
    sandbox.write(
        "job.json",
        json!({"bucket": "b", "steps": steps}).to_string(),
    );
    let output = |seed: &str, zone: &str| {
        let mut command = sandbox.command();
        command
            .args(["run", "job.json", "--json", "--seed", seed])
            .env("TZ", zone);
        Finished::of(&mut command).exits(0).json()
    };
    let (first, other_seed) = (output("1", "UTC"), output("2", "UTC"));
    assert_eq!(first, output("1", "NPT-5:45"));
    let [row, other] = [&first, &other_seed].map(|run| &run["steps"][2]["values"][0]);
    assert_eq!((&row[1], &row[2]), (&json!(2020), &json!(3)));
    assert_ne!(row[0], other[0]);
}

#[test]
fn named_functions_come_from_a_file_beside_the_scenario() {
    let twice = json!([{"map": {"language": "javascript", "name": "Shop.twice"}}]);
    let steps = json!([
        fill(2),
        mapred(json!("b"), twice, json!({"values": [2, 4]}))
    ]);
    let scenario = json!({"bucket": "b", "scripts": ["shop.js"], "steps": steps});
    let sandbox = Sandbox::new();
    sandbox.write(
        "shop.js",
        "var Shop = { twice: function(v) { return [2 * v.values[0].data] } };",
    );
    sandbox.write("job.json", scenario.to_string());
    sandbox.run("run job.json").exits(0);
}
