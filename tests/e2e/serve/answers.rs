//! Answers that the tests of Riak's own clients expect.

use serde_json::json;

use super::client::Served;
use crate::support::Sandbox;

#[test]
fn a_map_takes_its_first_verb_and_a_set_takes_every_one() {
    let options = "--set types.maps.datatype=map --set types.sets.datatype=set";
    let served = Served::start(&Sandbox::new(), options);
    let after = |kind: &str, body: &str| {
        let url = format!("/types/{kind}/buckets/b/datatypes/k?returnbody=true");
        served.send_json("POST", &url, body).is(200).json()
    };
    after(
        "maps",
        r#"{"update": {"a_counter": 1, "b_counter": 1, "b_counter": 2, "s_set": {"add": "x", "add": "y"}},
            "update": {"c_counter": 1}}"#,
    );
    let map = after("maps", r#"{"remove": "a_counter", "remove": "b_counter"}"#);
    assert_eq!(map["value"], json!({"b_counter": 3, "s_set": ["x", "y"]}));

    let set = after("sets", r#"{"add": "x", "add": "y", "add": "z"}"#);
    let body = format!(
        r#"{{"remove": "x", "context": {}, "remove": "y"}}"#,
        set["context"]
    );
    assert_eq!(after("sets", &body)["value"], json!(["z"]));
}

#[test]
fn properties_are_refused_or_ignored_as_by_riak() {
    let served = Served::start(&Sandbox::new(), "--set types.plain.n_val=3");
    let set = |path, props| served.send_json("PUT", path, json!({ "props": props }));
    let quoted = set(
        "/buckets/b/props",
        json!({"old_vclock": 86400, "n_val": "4"}),
    );
    assert_eq!(quoted.is(400).json(), json!({"n_val": "not_integer"}));
    let of_default = set("/types/default/props", json!({"n_val": 2}));
    assert_eq!(of_default.is(400).json(), "no_default_update");

    set("/buckets/b/props", json!({"sloppy_quorum": false})).is(204);
    assert_eq!(
        served.get(1, "/buckets/b/props").json()["props"]["sloppy_quorum"],
        false
    );
    served.step(json!({"do": "stop", "node": [2, 3, 4, 5]}));
    served.step(json!({"do": "wait", "until": "detection"}));
    served.put(1, "/buckets/b/keys/k?w=all", &[], "v").is(204);
    assert_eq!(served.get(1, "/stats").json()["riak_core_version"], "3.2.0");
}
