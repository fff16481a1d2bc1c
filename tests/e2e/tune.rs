//! `tune`.

use serde_json::{Value, json};

use crate::{
    compare::{contents, has_the_fields_of, merge_old, with_split},
    support::Sandbox,
};

const SMALL: &str = "pbs/lnkd-disk --set workloads.1.operations=150 --set workloads.1.after=[1ms] \
                     --sweep n=2..4 --sweep r=1..4 --sweep w=1..4 --seeds 20 --json";

#[test]
fn the_search_agrees_with_a_full_sweep_in_a_third_of_the_runs() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .run(&format!("compare {SMALL} --no-verify"))
        .exits(0)
        .json();
    let cells = report["cells"].as_array().unwrap();
    let mean = |cell: &Value, metric: &str| cell["metrics"][metric]["mean"].as_f64().unwrap();
    let cost = |cell: &Value| mean(cell, "read_p50_ms") + mean(cell, "write_p50_ms");
    for least in [0.7, 0.999] {
        let meeting = cells
            .iter()
            .filter(|cell| mean(cell, "fresh_after_1ms") >= least);
        let expected = meeting.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap();
        let goal =
            format!("--require fresh_after_1ms>={least} --minimize read_p50_ms+write_p50_ms");
        let tuning = sandbox.run(&format!("tune {SMALL} {goal}")).exits(0).json();
        assert_eq!(tuning["best"], expected["properties"]);
        assert_eq!(tuning["frontier"][0]["properties"], tuning["best"]);
        assert!(tuning["confirmation"]["first_seed"].as_u64().unwrap() > 20);
        let runs = tuning["runs"].as_u64().unwrap() as usize;
        assert!(3 * runs < 20 * cells.len(), "{runs} runs");
    }
}

#[test]
fn it_cannot_beat_the_cap_theorem_and_says_so() {
    let line = "tune split.toml --profile n_val=5 --seeds 4 --json --no-verify \
                --require converges linearizable available";
    let tuning = with_split().run(line).exits(1).json();
    assert_eq!(
        (&tuning["best"], &tuning["frontier"]),
        (&Value::Null, &json!([]))
    );
    let conflict = &tuning["conflict"];
    assert_eq!(
        conflict["requirements"],
        json!(["linearizable", "available"])
    );
    assert_eq!(conflict["without"][0]["misses"], json!(["linearizable"]));
    assert_eq!(conflict["without"][1]["misses"], json!(["available"]));
    assert!(
        conflict["explanation"]
            .as_str()
            .unwrap()
            .contains("CAP theorem")
    );
}

#[test]
fn the_winner_is_a_profile_that_works_and_shards_find_the_same() {
    let sandbox = with_split();
    let line = "tune split.toml --profile n_val=3 --seeds 3 --require write_availability>0.99 no-lost-updates --no-verify";
    let whole = sandbox.run(&format!("{line} --out whole")).exits(0).stdout;
    assert!(
        whole.contains("curl -X PUT http://127.0.0.1:8098/buckets/test/props"),
        "{whole}"
    );
    let best = sandbox.read("whole/best.toml");
    assert!(
        best.contains("allow_mult = true") && best.contains("dvv_enabled = true"),
        "{best}"
    );
    let run = sandbox
        .run("run split.toml --profile whole/best.toml --seed 99 --json")
        .json();
    assert_eq!(run["checks"]["no-lost-updates"]["verdict"], "holds");
    for shard in 1..=2 {
        sandbox
            .run(&format!("{line} --shard {shard}/2 --out shards --jobs 1"))
            .exits(0);
    }
    let refused = sandbox.run("merge shards --csv").exits(2);
    assert!(refused.stderr.contains("only `compare`"));
    assert_eq!(
        sandbox.run("merge shards --out merged").exits(0).stdout,
        whole
    );
    assert_eq!(
        contents(&sandbox.path().join("merged")),
        contents(&sandbox.path().join("whole"))
    );
}

#[test]
fn a_goal_that_nothing_measures_is_refused() {
    for (goal, refusal) in [
        ("--require scans-complete", "measures `scans-complete`"),
        ("--require fresh_after_10ms>0.9", "visibility workload"),
        ("--minimize read_p98_ms", "read_p99_ms"),
        ("--require linearisable", "`linearizable`"),
        ("--sweep cluster.nodes=5,7", "not a bucket property"),
        ("--sweep coordinator=riak,dynamo", "not a bucket property"),
        ("--set workloads=[]", "make no requests"),
        ("--sweep r=8,9", "above n_val"),
    ] {
        let error = with_split()
            .run(&format!("tune split.toml {goal}"))
            .exits(2)
            .stderr;
        assert!(error.contains(refusal), "{error}");
    }
}

#[test]
fn a_winner_that_refuses_requests_comes_with_a_warning() {
    let notes = |more: &str| {
        let line = format!("tune split.toml --profile strict --sweep r=3,4 --seeds 2 --json{more}");
        with_split().run(&line).exits(0).json()["notes"].to_string()
    };
    assert!(notes("").contains("of writes fail"));
    let asked = notes(" --require write_availability>0.1");
    assert!(asked.contains("of reads fail") && !asked.contains("of writes"));
}

#[test]
fn the_profile_file_keeps_the_coordinator_that_it_was_tuned_with() {
    let line = "tune split.toml --profile dynamo-one --sweep r=1,2 --seeds 1 --json";
    let tuning = with_split().run(line).exits(0).json();
    let file = tuning["profile"].as_str().unwrap();
    assert!(file.contains("coordinator = \"dynamo\""), "{file}");
}

#[test]
fn format_2_has_the_fields_of_format_1() {
    let line = "tune split.toml --sweep r=1,2 --require converges --seeds 2 --json --no-verify";
    let tuning = with_split().run(line).exits(0).json();
    let fixture = serde_json::from_str(include_str!("fixtures/tune-1.json")).unwrap();
    assert_eq!(tuning["format"], 2);
    assert!(has_the_fields_of(&tuning, &fixture), "{tuning:#}");
}

#[test]
fn shards_of_format_1_still_give_the_means_of_their_percentiles() {
    let shard = include_str!("fixtures/tune-shard-1.jsonl");
    let Some(tuning) = merge_old(shard) else {
        return;
    };
    assert_eq!(
        (&tuning["format"], &tuning["best"]),
        (&json!(1), &json!({ "r": 1 }))
    );
    let records = shard.lines().map(|line| line.parse::<Value>().unwrap());
    // The first tuning's jobs are its seeds, and the objective's terms follow the requirement.
    let own = records.filter(|it| it[0].as_u64().is_some_and(|job| job < 2));
    let own: Vec<_> = own.map(|it| it[1][0][1].as_f64().unwrap()).collect();
    let best = &tuning["frontier"][0];
    let shown = best["metrics"]["read_p99_ms"]["mean"].as_f64().unwrap();
    assert_eq!(best["seeds"], 2);
    assert!((shown - (own[0] + own[1]) / 2.0).abs() < 1e-9, "{own:?}");
}

#[test]
fn a_winners_percentiles_are_those_that_compare_gives() {
    let sandbox = with_split();
    let line = "tune split.toml --sweep r=1,2 --seeds 3 --minimize read_p99_ms+write_p99_ms --json";
    let winner = &sandbox.run(line).exits(0).json()["confirmation"];
    let r = &winner["properties"]["r"];
    let line = format!("compare split.toml --profile r={r} --seeds 4..6 --json --no-verify");
    let cell = &sandbox.run(&line).exits(0).json()["cells"][0];
    let p99s = ["read_p99_ms", "write_p99_ms"].map(|metric| {
        assert_eq!(winner["metrics"][metric], cell["metrics"][metric]);
        cell["metrics"][metric]["mean"].as_f64().unwrap()
    });
    assert_eq!(winner["objective"], p99s[0] + p99s[1]);
}

/// A sandbox whose `quiet.toml` has requests that never overlap, and `more`.
fn quiet(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let load = "[[workloads]]\nkind = 'update'\nkeys = 2\nclients = 2\nrate = 1\noperations = 12";
    sandbox.write("quiet.toml", format!("{more}\n{load}"));
    sandbox
}

#[test]
fn a_tuning_that_is_fresh_only_by_luck_does_not_win() {
    let line = "tune quiet.toml --sweep r=1,2 --sweep w+dw=1,2 --require no-stale-reads --seeds 2";
    let sandbox = quiet("");
    let lucky = sandbox.run(&format!("{line} --no-verify")).exits(0).stdout;
    assert!(
        lucky.contains("r=1 w=1") && lucky.contains("Not verified: no-stale-reads"),
        "{lucky}"
    );
    let tuning = sandbox
        .run(&format!("{line} --budget 1 --json"))
        .exits(0)
        .json();
    assert_eq!(tuning["best"], json!({ "r": 2, "w": 2, "dw": 2 }));
    assert_eq!(tuning["verified"][0]["verdict"], "holds");
    assert_eq!(tuning["frontier"].as_array().unwrap().len(), 1);
}

#[test]
fn settings_of_nodes_change_only_where_a_check_needs_it() {
    let line = "tune quiet.toml --profile n_val=3,r=2,w=2,dw=2,allow_mult=false,notfound_ok=true \
                --require no-stale-reads --seeds 2 --budget 4 --json";
    let calm = quiet("").run(line).exits(0).json();
    assert!(calm["best"]["retry_put_coordinator_failure"].is_null());
    assert_eq!(
        (&calm["riak_conf"], &calm["best"]["sloppy_quorum"]),
        (&json!([]), &json!(true))
    );

    let sandbox = quiet("steps = [{ do = 'pause', node = 1 }, { do = 'resume', node = 1 }]");
    let line = format!("{line} --set workloads.1.deletes=0.2 --require no-resurrection --out out");
    let tuning = sandbox.run(&line).exits(0).json();
    assert_eq!(
        tuning["riak_conf"],
        json!(["retry_put_coordinator_failure = off"])
    );
    assert_eq!(
        tuning["advanced_config"],
        "[{riak_kv, [{delete_mode, keep}]}]."
    );
    let curl = tuning["curl"].as_str().unwrap();
    assert!(
        !["sloppy", "retry", "delete_mode"]
            .iter()
            .any(|it| curl.contains(it)),
        "{curl}"
    );
    let line = "verify quiet.toml --set workloads.1.deletes=0.2 --check no-resurrection --budget 4 --seeds 300";
    sandbox
        .run(&format!("{line} --profile out/best.toml"))
        .exits(0);
    sandbox
        .run(&format!("{line} --profile out/best.toml,delete_mode=3s"))
        .exits(1);
}

#[test]
fn the_condition_that_breaks_every_quorum_is_named() {
    let sandbox = quiet("steps = [{ do = 'skew', node = 1, by = '-1ms' }]");
    let line = "tune quiet.toml --sweep r+w+dw=1..3 --require no-lost-writes --seeds 1 --budget 1 --out out";
    let tuning = sandbox.run(&format!("{line} --json")).exits(1).json();
    let obstacle = &tuning["obstacles"][0];
    assert_eq!(obstacle["properties"]["w"], 3);
    assert!(
        obstacle["explanation"].as_str().unwrap().contains("clock"),
        "{obstacle}"
    );
    let replayed = sandbox
        .run("run out/obstacle-1.toml --json")
        .exits(0)
        .json();
    assert_eq!(replayed["checks"]["no-lost-writes"]["verdict"], "violated");
}

#[test]
fn availability_is_put_to_the_test_on_the_smallest_quorums() {
    let sandbox = quiet("steps = [{ do = 'kill', node = 1 }]");
    let line = "tune quiet.toml --sweep r+w+dw=2,3 --require available --seeds 1 --budget 1 --json";
    let obstacle = &sandbox.run(line).exits(1).json()["obstacles"][0];
    assert_eq!(obstacle["properties"]["w"], 2);
}

#[test]
fn by_default_the_most_available_wins_and_then_the_fastest() {
    let line = "tune split.toml --sweep pr=2,0 --sweep r=3,2 --seeds 2 --json";
    assert_eq!(
        with_split().run(line).exits(0).json()["best"],
        json!({ "r": 2, "pr": 0 })
    );
    let line = "tune quiet.toml --profile r=1,w=1,dw=1,pr=0,pw=0 --seeds 1 --json";
    assert!(quiet("").run(line).exits(0).json()["best"]["n_val"].as_u64() >= Some(3));
}
