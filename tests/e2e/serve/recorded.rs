//! Replays what a real Riak 3.2 answered over HTTP: `tests/recordings/http*.jsonl`.
//!
//! A case is a list of requests, each with an `expect`. `save` names part of a reply, which
//! `${name}` then stands for, and `${any}` matches any value.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::client::{Message, Served, send};
use crate::support::Sandbox;

const ANY: &str = "${any}";

/// Riak's accidents that `docs/serve.md` lists as not followed.
const NOT_FOLLOWED: &[&str] = &[
    "root-resources",
    "missing-content-type",
    "missing-content-type-post",
    "invalid-vclock",
    "list-buckets-not-requested",
    "link-typed",
    "index-bad-continuation",
    "index-bad-arity",
    "mr-notfound-included",
    "mr-filter-urldecode",
    "mr-javascript",
];

#[test]
fn every_case_gets_riaks_answers() {
    let cluster = include_str!("../../recordings/http-cluster.toml");
    replay_all(cluster, include_str!("../../recordings/http.jsonl"));
}

#[test]
fn every_case_on_consistent_and_write_once_types_gets_riaks_answers() {
    let cluster = include_str!("../../recordings/http-types-cluster.toml");
    replay_all(cluster, include_str!("../../recordings/http-types.jsonl"));
}

fn replay_all(cluster: &str, cases: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.toml", cluster);
    let served = Served::start(&sandbox, "cluster.toml --clock manual");
    let mut surprises = Vec::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let name = text(&case["name"]);
        match (replay(&served, &case), NOT_FOLLOWED.contains(&name)) {
            (Err(problem), false) => surprises.push(format!("{name}: {problem}")),
            (Ok(()), true) => surprises.push(format!("{name} is followed after all")),
            _ => {}
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value))
}

fn replay(served: &Served, case: &Value) -> Result<(), String> {
    let mut saved = BTreeMap::new();
    for written in case["steps"].as_array().unwrap() {
        let step = filled(written, &saved);
        if let Some(millis) = step["sleep_ms"].as_u64() {
            served.step(json!({"do": "wait", "for": format!("{millis}ms")}));
        }
        let headers: Vec<_> = fields(&step["headers"])
            .map(|(name, it)| (name, text(it)))
            .collect();
        let mut body = BASE64_STANDARD.decode(text(&step["body_base64"])).unwrap();
        body.extend(text(&step["body"]).bytes());
        let (method, path) = (text(&step["method"]), text(&step["path"]));
        let reply = send(served.http(1), method, path, &headers, &body);
        for (name, source) in fields(&step["save"]) {
            saved.insert(
                name.to_owned(),
                extract(text(source), &reply).unwrap_or_default(),
            );
        }
        let expect = filled(&written["expect"], &saved);
        if !meets(&expect, &reply) {
            let (status, headers, body) = (reply.status, &reply.headers, reply.text());
            return Err(format!(
                "{method} {path}\n  want {expect}\n  got {status} {headers:?} {body:?}"
            ));
        }
    }
    Ok(())
}

fn filled(value: &Value, saved: &BTreeMap<String, String>) -> Value {
    let mut json = value.to_string();
    for (name, value) in saved {
        let encoded = utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
        json = json.replace(&format!("${{{name}|url}}"), &encoded);
        json = json.replace(&format!("${{{name}}}"), &value.replace('"', "\\\""));
    }
    serde_json::from_str(&json).unwrap()
}

fn extract(source: &str, reply: &Message) -> Option<String> {
    Some(match source.split_once(':').unwrap_or((source, "")) {
        ("header", name) => reply.headers.get(&name.to_lowercase())?.clone(),
        ("json", field) => reply.json()[field].as_str()?.into(),
        ("json_stream", field) => merged(reply)[field].as_str()?.into(),
        ("location_key", _) => reply.headers.get("location")?.rsplit('/').next()?.into(),
        ("part_etag", body) => reply
            .parts()?
            .iter()
            .find(|part| part.text() == body)?
            .headers["etag"]
            .clone(),
        _ => panic!("cannot save {source}"),
    })
}

fn meets(expect: &Value, got: &Message) -> bool {
    fields(expect).all(|(kind, want)| match kind {
        "status" => *want == got.status,
        "headers" => fields(want).all(|(name, want)| has_header(got, &name.to_lowercase(), want)),
        "body" => got.body == text(want).as_bytes(),
        "body_base64" => BASE64_STANDARD.encode(&got.body) == text(want),
        "body_contains" => got.text().contains(text(want)),
        "body_excludes" => !got.text().contains(text(want)),
        "json" | "json_unordered" | "json_subset" => same_json(want, &got.json(), kind),
        "json_stream" => same_json(want, &merged(got), "json_unordered"),
        "siblings" => got
            .text()
            .strip_prefix("Siblings:\n")
            .is_some_and(|it| *want == it.lines().count()),
        "multipart" => got.parts().is_some_and(|parts| {
            let wants = want.as_array().unwrap();
            let ordered = wants.iter().any(|part| part.get("multipart").is_some());
            wants.len() == parts.len() && pair_up(wants, &parts, ordered, meets)
        }),
        _ => panic!("cannot expect {kind}"),
    })
}

fn has_header(message: &Message, name: &str, want: &Value) -> bool {
    let items = |list: &str| {
        let mut items: Vec<_> = list.split(',').map(|item| item.trim().to_owned()).collect();
        items.sort();
        items
    };
    let is_list = ["link", "allow"].contains(&name) || name.starts_with("x-riak-index-");
    match (want.as_str(), message.headers.get(name)) {
        (None, None) | (Some(ANY), Some(_)) => true,
        (Some("multipart/mixed"), Some(got)) => got.starts_with("multipart/mixed;"),
        (Some(want), Some(got)) => want == got || is_list && items(want) == items(got),
        _ => false,
    }
}

/// Whether each of `wants` can have one of `gots` to itself.
fn pair_up<G>(
    wants: &[Value],
    gots: &[G],
    ordered: bool,
    same: impl Fn(&Value, &G) -> bool,
) -> bool {
    let mut left: Vec<_> = gots.iter().collect();
    wants.iter().all(|want| {
        let found = left.iter().position(|got| same(want, got));
        found
            .filter(|&at| at == 0 || !ordered)
            .map(|at| left.remove(at))
            .is_some()
    })
}

fn same_json(want: &Value, got: &Value, mode: &str) -> bool {
    let same = |want: &Value, got: &Value| same_json(want, got, mode);
    let sized = |want, got| want == got || mode == "json_subset";
    match (want, got) {
        (Value::Object(want), Value::Object(got)) => {
            let has = |(name, want)| got.get::<String>(name).is_some_and(|got| same(want, got));
            sized(want.len(), got.len()) && want.iter().all(has)
        }
        (Value::Array(want), Value::Array(got)) => {
            sized(want.len(), got.len()) && pair_up(want, got, mode == "json", same)
        }
        _ => want == ANY || want == got,
    }
}

/// A streamed answer as one document, however it was cut up.
pub fn merged(reply: &Message) -> Value {
    let documents: Vec<Value> = match reply.parts() {
        Some(parts) => parts.iter().map(Message::json).collect(),
        None => serde_json::Deserializer::from_slice(&reply.body)
            .into_iter()
            .flatten()
            .collect(),
    };
    let mut whole = Map::new();
    for mut document in documents {
        if document.get("data").is_some() {
            document = json!({document["phase"].to_string(): document["data"]});
        }
        for (name, value) in fields(&document) {
            match (whole.get_mut(name), value) {
                (Some(Value::Array(known)), Value::Array(more)) => known.extend(more.clone()),
                _ if *value == json!([]) => {}
                _ => drop(whole.insert(name.into(), value.clone())),
            }
        }
    }
    whole.into()
}
