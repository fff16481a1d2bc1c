//! What jobs and walks answer on a healthy cluster.

use ringsim::run::{Options, run_with};
use ringsim::script::Registry;

use super::*;

#[test]
fn users_jobs_give_the_results_computed_in_node() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../jobs.json")).unwrap();
    assert_eq!(cases.len(), 7);
    for case in cases {
        let put =
            |object: &Value| with(object.clone(), json!({"do": "put", "params": {"w": "all"}}));
        let mut steps: Vec<_> = case["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(put)
            .collect();
        let field = if case["ordered"] == true {
            "result"
        } else {
            "values"
        };
        steps.push(
            json!({"do": "mapred", "job": case["job_text"], "expect": {field: case["expect"]}}),
        );
        let miss = misses_on_seeds(&scenario(json!({"steps": steps})), 1..=20);
        assert_eq!(miss, None, "{}", case["name"]);
    }
}

#[test]
fn a_reduce_sees_its_own_output_after_each_batch() {
    let one = js("function() { return [1] }");
    let length = |arg: Value| json!({"reduce": with(js("function(v) { return [v.length] }"), json!({"arg": arg}))});
    let job = |arg, count: u32| {
        mapred(
            json!("b"),
            json!([{"map": one}, length(arg)]),
            json!({"result": [count]}),
        )
    };
    passes(json!([
        job(json!({}), 0),
        fill(45),
        job(json!({}), 6),
        job(json!({"reduce_phase_batch_size": 40}), 6),
        job(json!({"reduce_phase_batch_size": 15}), 16),
        job(json!({"reduce_phase_only_1": true}), 45),
    ]));
}

#[test]
fn a_prereduce_runs_once_on_each_mapping_vnode() {
    let map = with(
        js("function() { return [1] }"),
        json!({"arg": {"do_prereduce": true}, "keep": true}),
    );
    let reduce = with(
        js("function(v) { return [v.length] }"),
        json!({"arg": {"reduce_phase_only_1": true}}),
    );
    let expect = json!({"result": [vec![1; 500], [32]]});
    passes(json!([
        fill(500),
        mapred(
            json!("b"),
            json!([{"map": map}, {"reduce": reduce}]),
            expect
        )
    ]));
}

#[test]
fn every_kind_of_input_feeds_a_job() {
    let values = json!([{"map": erlang("map_object_value")}]);
    let job = |inputs, found: Value| mapred(inputs, values.clone(), json!({"values": found}));
    let filters = json!([["string_to_int"], ["greater_than", 10]]);
    let steps = json!([
        fill(12),
        {"do": "put", "type": "t", "key": "k", "content_type": "application/json", "value": "{\"a_s\":\"x\"}"},
        {"do": "wait", "for": "2s"},
        job(json!({"bucket": "b", "key_filters": filters}), json!([11, 12])),
        job(json!({"bucket": "b", "index": "n_int", "start": 2, "end": 4}), json!([2, 3, 4])),
        job(json!({"bucket": "b", "index": "$key", "key": "7"}), json!([7])),
        job(json!(["t", "b"]), json!(["{\"a_s\":\"x\"}"])),
        job(json!({"index": "found", "query": "a_s:x"}), json!(["{\"a_s\":\"x\"}"])),
        mapred(json!(["t", "b"]), json!([]), json!({"result": [["b", "k", null, "t"]]})),
        mapred(json!([["b", "k", null, "u"]]), json!([]), json!({"outcome": "no_type"})),
        mapred(json!({"index": "none", "query": "*:*"}), json!([]), json!({"outcome": "no_index"})),
    ]);
    let scenario =
        scenario(json!({"bucket": "b", "steps": steps, "types": {"t": {"search_index": "found"}}}));
    assert_eq!(misses_on_seeds(&scenario, 1..=5), None);
}

#[test]
fn a_map_asks_the_other_primaries_and_is_given_tombstones() {
    let values = json!([{"map": erlang("map_object_value")}]);
    let job = |expect| mapred(json!([["b", "1"]]), values.clone(), expect);
    passes(json!([
        fill(1),
        {"do": "wipe", "key": "1", "node": "primary:1"},
        {"do": "wipe", "key": "1", "node": "primary:2"},
        job(json!({"result": ["1"]})),
        {"do": "put", "key": "1", "value": "2", "params": {"w": "all"}},
        {"do": "delete", "key": "1", "params": {"w": "all"}},
        job(json!({"result": [""]})),
        {"do": "wait", "until": "quiet"},
        job(json!({"outcome": "job_failed"})),
    ]));
}

#[test]
fn a_job_that_cannot_run_names_its_phase_and_the_cause() {
    let stored = json!({"language": "javascript", "bucket": "code", "key": "f"});
    for (phase, cause) in [
        (
            json!({"map": erlang("map_identity")}),
            "an input must be [bucket, key]",
        ),
        (
            json!({"map": erlang("map_nosuch")}),
            "riak_kv_mapreduce:map_nosuch is not a function",
        ),
        (
            json!({"reduce": {"language": "erlang", "source": "fun(V, _) -> V end."}}),
            "Erlang source is refused",
        ),
        (json!({"reduce": stored}), "stored at code/f: notfound"),
        (json!({"reduce": erlang("reduce_sum")}), "badarith"),
    ] {
        let query = json!([{"map": erlang("map_object_value")}, phase]);
        let run = run_steps(
            json!([
                fill(3),
                mapred(json!("b"), query, json!({"outcome": "job_failed"}))
            ]),
            1,
        );
        let error = last(&run).error.as_deref().unwrap();
        assert!(
            run.passed() && error.starts_with("phase 1: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn phases_that_multiply_their_inputs_meet_a_limit() {
    let links = vec![json!(["b", "k", "self"]); 2000];
    let steps = json!([
        {"do": "put", "key": "k", "value": "v", "links": links, "params": {"w": "all"}},
        {"do": "walk", "key": "k", "links": vec!["_,_,0"; 20], "expect": {"keys": ["k"]}},
        mapred(json!([["b", "k"]]), vec![json!({"link": {}}); 20].into(), json!({"outcome": "job_failed"})),
    ]);
    let run = run_steps(steps, 1);
    assert!(
        run.passed()
            && last(&run)
                .error
                .as_ref()
                .unwrap()
                .contains("phase 1: too many items")
    );
}

#[test]
fn rust_functions_stand_in_for_erlang_modules() {
    let functions = Registry::new()
        .reduce("mine", "keys", |_, arg| {
            Ok(vec![json!(["b", arg]), json!(["b", "none"])])
        })
        .map("mine", "exists", |input, _| {
            Ok(vec![input.object.is_some().into()])
        });
    let inputs = json!({"module": "mine", "function": "keys", "arg": "1"});
    let query = json!([{"map": {"language": "erlang", "module": "mine", "function": "exists"}}]);
    let steps = json!([
        fill(1),
        mapred(inputs, query, json!({"values": [true, false]}))
    ]);
    let options = Options {
        functions,
        ..Options::default()
    };
    let run = run_with(
        &scenario(json!({"bucket": "b", "steps": steps})),
        1,
        options,
    )
    .unwrap();
    assert_eq!(run.misses, []);
}

#[test]
fn a_walk_merges_identical_links_and_skips_dangling_ones() {
    let put = |key: &str, targets: &[&str]| {
        let links: Vec<_> = targets.iter().map(|target| ["b", target, "t"]).collect();
        json!({"do": "put", "key": key, "value": key, "links": links, "params": {"w": "all"}})
    };
    let walk = |key: &str, links: &[&str], expect: Value| json!({"do": "walk", "key": key, "links": links, "expect": expect});
    passes(json!([
        put("top", &["left", "right", "gone"]),
        put("left", &["end"]),
        put("right", &["end"]),
        put("end", &[]),
        walk("top", &["_,_,_", "b,t,0"], json!({"values": ["end"]})),
        walk(
            "top",
            &["_,_,1", "_,_,1", "_,_,1"],
            json!({"result": [[["b", "left"], ["b", "right"]], [["b", "end"]], []]})
        ),
        walk("top", &["_,other,1"], json!({"outcome": "ok", "keys": []})),
        walk("gone", &["_,_,1"], json!({"outcome": "notfound"})),
    ]));
}
