//! Commit hooks.

use std::sync::{Arc, Mutex};

use ringsim::run::{Options, run_with};
use ringsim::script::Registry;

use super::*;

const HOOKS: &str = "
    function shout(object) {
        var value = object.values[0];
        value.data = value.data.toUpperCase();
        value.metadata.index = { length_int: value.data.length };
        return object;
    }
    function guard(object) {
        var value = object.values[0];
        if (value.metadata['X-Riak-Deleted']) return { fail: 'no deletes' };
        if (value.data == 'CRASH') throw 'boom';
        if (value.data == 'INDEX') value.metadata.index = { n_int: 'x' };
        return { FAIL: 'fail', JUNK: 7 }[value.data] || object;
    }";

#[test]
fn precommit_hooks_change_or_refuse_writes_in_order() {
    let put = |value| json!({"do": "put", "value": value, "params": {"w": "all"}});
    let steps = json!([
        put("tea"), put("fail"), put("crash"), put("junk"), put("index"), {"do": "delete"},
        {"do": "get", "expect": {"values": ["TEA"]}},
        {"do": "index", "index": "length_int", "term": 3, "expect": {"keys": ["k"]}},
    ]);
    let hooks = json!({"precommit": [{"name": "shout"}, {"name": "guard"}]});
    let scenario =
        scenario(json!({"key": "k", "steps": steps, "javascript": HOOKS, "defaults": hooks}));
    let run = run(&scenario, 1).unwrap();
    assert_eq!(run.misses, []);
    let causes = [
        "precommit_fail",
        "hook_crashed",
        "invalid_return",
        "field_parsing_failed",
        "<<\"no deletes\">>",
    ];
    for (step, cause) in run.steps[1..].iter().zip(causes) {
        let error = step.answer.error.as_deref().unwrap();
        assert!(
            step.answer.outcome == "precommit_fail" && error.contains(cause),
            "{error}"
        );
    }
    let violated = run
        .checks
        .iter()
        .filter(|(_, finding)| finding.verdict == ringsim::check::Verdict::Violated);
    assert_eq!(
        violated
            .map(|(check, _)| check.name())
            .filter(|name| *name != "available")
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn postcommit_hooks_hear_of_each_success_once_and_never_of_repairs() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let functions = Registry::new().postcommit("audit", "note", move |object| {
        let value = &object.values[0];
        log.lock()
            .unwrap()
            .push((value.data.to_vec(), value.deleted));
        Err("ignored".into())
    });
    let steps = json!([
        {"do": "put", "via": "outsider:1", "value": "tea", "params": {"w": "all"}, "expect": {"outcome": "ok"}},
        {"do": "wipe", "node": "primary:2"},
        {"do": "get", "params": {"r": "all"}},
        {"do": "put", "value": "refused", "params": {"w": 9}},
        {"do": "delete", "expect": {"outcome": "ok"}},
    ]);
    let hooks = json!({"postcommit": [{"mod": "audit", "fun": "note"}]});
    let options = Options {
        functions,
        ..Options::default()
    };
    let run = run_with(
        &scenario(json!({"steps": steps, "defaults": hooks})),
        1,
        options,
    )
    .unwrap();
    assert_eq!(run.misses, []);
    assert_eq!(
        *heard.lock().unwrap(),
        [(b"tea".to_vec(), false), (Vec::new(), true)]
    );
}
