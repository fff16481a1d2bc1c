//! Jobs, link walks and commit hooks on a simulated cluster.

mod faults;
mod hooks;
mod jobs;
mod scripts;

use ringsim::run::{Answer, Run, run};
use ringsim::scenario::{LoadOptions, Scenario};
use serde_json::{Value, json};

use crate::support::misses_on_seeds;

fn scenario(json: Value) -> Scenario {
    let parsed = Scenario::parse("job.json", &json.to_string(), &LoadOptions::default());
    parsed.unwrap_or_else(|error| panic!("{error}"))
}

/// Runs `steps` on the bucket `b`.
fn run_steps(steps: Value, seed: u64) -> Run {
    run(&scenario(json!({"bucket": "b", "steps": steps})), seed).unwrap()
}

/// Asserts that `steps`, on the bucket `b`, meet their expectations on five seeds.
#[track_caller]
fn passes(steps: Value) {
    let scenario = scenario(json!({"bucket": "b", "steps": steps}));
    assert_eq!(misses_on_seeds(&scenario, 1..=5), None);
}

fn last(run: &Run) -> &Answer {
    &run.steps.last().unwrap().answer
}

/// Keys from `"1"`, each of which holds its number, on all replicas.
fn fill(count: u32) -> Value {
    json!({"do": "fill", "count": count, "index": "n_int", "params": {"w": "all"}})
}

fn mapred(inputs: Value, query: Value, expect: Value) -> Value {
    json!({"do": "mapred", "job": {"inputs": inputs, "query": query}, "expect": expect})
}

/// `object` with more fields.
fn with(mut object: Value, fields: Value) -> Value {
    let (Some(own), Value::Object(fields)) = (object.as_object_mut(), fields) else {
        panic!("both must be objects");
    };
    own.extend(fields);
    object
}

fn js(source: &str) -> Value {
    json!({"language": "javascript", "source": source})
}

fn erlang(function: &str) -> Value {
    json!({"language": "erlang", "module": "riak_kv_mapreduce", "function": function})
}

/// The query whose answers `jobs-exact` judges.
fn rows() -> Value {
    json!({"map": {"language": "erlang", "module": "ringsim", "function": "map_rows"}})
}
