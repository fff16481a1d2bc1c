//! The engines, as the store calls them.

mod clojure;
mod javascript;

use serde_json::{Value, json};

use super::*;

/// 2010-08-14 12:30:45.678 UTC.
const NOW: u64 = 1_281_789_045_678_000;

fn js(source: &str) -> Function {
    Function::JavaScriptSource(source.into())
}

fn call(function: &Function) -> Call<'_> {
    Call {
        function,
        arg: None,
        now_micros: NOW,
    }
}

fn object(data: &[u8]) -> ObjectView<'_> {
    let sibling = SiblingView {
        data: data.into(),
        content_type: Some("application/json".into()),
        vtag: Some("4v5xOg4bVwUYZdMkqf0d6I".into()),
        last_modified_micros: Some(NOW),
        ..SiblingView::default()
    };
    ObjectView {
        bucket_type: None,
        bucket: b"b".into(),
        key: b"k".into(),
        vclock: "a85hYGBgzGDKBVIcypz/fgaUHjmdwZTImMfKkD3z10m+LAA=".into(),
        values: vec![sibling],
    }
}

fn input<'a>(object: Option<&'a ObjectView<'a>>) -> MapInput<'a> {
    MapInput {
        bucket_type: None,
        bucket: b"b",
        key: b"k",
        keydata: None,
        object,
    }
}

fn map(engines: &mut Engines, function: &Function, data: &str) -> Result<Vec<Value>> {
    engines.map(call(function), &input(Some(&object(data.as_bytes()))))
}

fn reduce(function: &Function, values: Value) -> Result<Value> {
    let values = serde_json::from_value(values).unwrap();
    seeded(1).reduce(call(function), values).map(Value::from)
}

fn seeded(seed: u64) -> Engines {
    Engines::new(seed, Vec::new(), Registry::new(), Limits::default())
}

fn limited(limits: Limits) -> Engines {
    Engines::new(1, Vec::new(), Registry::new(), limits)
}

/// Small enough for runaway scripts to end at once in a debug build.
fn tight() -> Engines {
    limited(Limits {
        steps: 500_000,
        memory: 8 << 20,
        ..Limits::default()
    })
}

#[test]
fn no_engine_starts_until_a_script_runs() {
    let mut engines = seeded(1);
    engines.load().unwrap();
    let marker = engines
        .map(call(&js("not even parsed")), &input(None))
        .unwrap();
    assert_eq!(
        marker,
        [json!({"not_found": {"bucket": "b", "key": "k", "keydata": "undefined"}})]
    );
    assert!(engines.contexts.is_empty());
}

#[test]
fn registered_functions_are_found_by_name_and_role() {
    let registry = Registry::new()
        .map("m", "found", |input, _| {
            Ok(vec![input.object.is_some().into()])
        })
        .reduce("m", "count", |values, _| Ok(vec![values.len().into()]))
        .reduce("m", "refuse", |_, _| Err("no".into()))
        .reduce("m", "crash", |values, _| Ok(vec![values[9].clone()]))
        .precommit("m", "hook", |_| Ok(Precommit::Fail(None)))
        .postcommit("m", "hook", |_| Ok(()));
    let mut engines = Engines::new(1, Vec::new(), registry, Limits::default());
    let named = |name: &str| Function::Erlang {
        module: "m".into(),
        function: name.into(),
    };
    assert_eq!(
        engines.map(call(&named("found")), &input(None)).unwrap(),
        [false]
    );
    assert_eq!(
        engines
            .reduce(call(&named("count")), vec![json!(5)])
            .unwrap(),
        [1]
    );
    assert_eq!(
        engines.precommit(call(&named("hook")), &object(b"")),
        Ok(Precommit::Fail(None))
    );
    assert_eq!(
        engines.postcommit(call(&named("hook")), &object(b"")),
        Ok(())
    );
    let mut failure = |name| {
        engines
            .reduce(call(&named(name)), vec![])
            .unwrap_err()
            .message
    };
    assert_eq!(failure("found"), "undefined reduce function m:found");
    assert_eq!(failure("refuse"), "m:refuse: no");
    assert!(failure("crash").starts_with("m:crash: panicked: index out of bounds"));
}
