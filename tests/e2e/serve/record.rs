//! `--record`: a session replays to the answers that its clients got.

use serde_json::{Value, json};

use super::client::{Served, begin, receive, send};
use crate::support::Sandbox;

/// Uses every kind of request, across a partition. With `r=1` the reads race replication.
fn busy_session(served: &Served) {
    served
        .send_json(
            "PUT",
            "/buckets/b/props",
            json!({"props": {"allow_mult": true, "r": 1}}),
        )
        .is(204);
    served
        .send_json("PUT", "/types/sets/props", json!({"props": {"r": 3}}))
        .is(204);
    served.step(json!({"do": "partition", "groups": [[1, 2], "rest"], "silent": true}));
    send(
        served.control(),
        "POST",
        "/steps",
        &[],
        br#"{"do": "heal", "from": 9}"#,
    )
    .is(400);
    for n in 0..60 {
        let path = format!("/buckets/b/keys/{}%FF?w=1&dw=1", n % 4);
        let read = served.get(n % 5 + 1, &path);
        let link = ("Link", "</buckets/b/keys/1%FF>; riaktag=\"t\"");
        let mut headers = vec![("X-Riak-Index-n_int", "7"), link];
        headers.extend(
            read.headers
                .get("x-riak-vclock")
                .map(|it| ("X-Riak-Vclock", &**it)),
        );
        let put = |node| {
            begin(
                served.http(node),
                "PUT",
                &path,
                &[&headers[..], &[("Content-Type", "a/b")]].concat(),
                &[n as u8],
            )
        };
        drop([put(n % 3 + 1), put(5)].map(receive));
        if n == 30 {
            served.step(json!({"do": "heal"}));
            served.step(json!({"do": "wait", "for": "1s", "background": "later"}));
        }
    }
    served.step(json!({"do": "peek", "bucket": "b", "key": {"hex": "31ff"}}));
    send(served.http(2), "DELETE", "/buckets/b/keys/2%FF", &[], b"").is(204);
    send(served.http(2), "DELETE", "/buckets/b/props", &[], b"").is(204);
    let set = "/types/sets/buckets/s/datatypes/k";
    served
        .send_json("POST", set, json!({"add_all": ["a", "b"]}))
        .is(204);
    let context = served.get(3, set).json()["context"].clone();
    served
        .send_json("POST", set, json!({"remove": "a", "context": context}))
        .is(204);
    for path in [
        set,
        "/buckets?buckets=true",
        "/buckets/b/keys?keys=stream",
        "/buckets/b/index/n_int/7?max_results=2",
        "/buckets/b/keys/0%FF/_,_,_",
    ] {
        served.get(4, path).is(200);
    }
    search(served);
    let count = json!({"language": "erlang", "module": "riak_kv_mapreduce", "function": "reduce_count_inputs"});
    served
        .send_json(
            "POST",
            "/mapred?chunked=true",
            json!({"inputs": "b", "query": [{"reduce": count}]}),
        )
        .is(200);
}

/// Searches by a field that only a schema of its own has.
fn search(served: &Served) {
    let schema = served
        .get(1, "/search/schema/_yz_default")
        .text()
        .replace("dynamicField name=\"*_i\"", "field name=\"age\"");
    let xml = [("Content-Type", "application/xml")];
    send(
        served.http(1),
        "PUT",
        "/search/schema/own",
        &xml,
        schema.as_bytes(),
    )
    .is(204);
    for index in ["/search/index/people", "/search/index/other"] {
        served
            .send_json("PUT", index, json!({"schema": "own"}))
            .is(204);
    }
    send(served.http(1), "DELETE", "/search/index/other", &[], b"").is(204);
    served.get(1, "/search/query/other?q=age:30").is(404);
    served.get(1, "/search/query/other?q=").is(404);
    served
        .send_json(
            "PUT",
            "/buckets/p/props",
            json!({"props": {"search_index": "people"}}),
        )
        .is(204);
    served
        .send_json("PUT", "/buckets/p/keys/ann", json!({"age": 30}))
        .is(204);
    served.step(json!({"do": "wait", "for": "2s"}));
    let found = served.get(1, "/search/query/people?q=age:30").json();
    assert_eq!(found["response"]["numFound"], 1);
}

#[test]
fn a_session_replays_to_the_same_answers() {
    for file in ["session.toml", "session.json"] {
        let sandbox = Sandbox::new();
        let options = format!(
            "--record {file} --seed 9 --set types.sets.datatype=set --set network.latency=1ms..90ms"
        );
        let served = Served::start(&sandbox, &options);
        busy_session(&served);
        let live = send(served.control(), "GET", "/checks", &[], b"").json();
        assert_eq!(served.terminate(), Some(0));

        let run = sandbox.run(&format!("run {file} --json")).exits(0).json();
        assert!(run["steps"].as_array().unwrap().len() > 190);
        for metric in ["read_p99_ms", "write_p50_ms", "stale_reads", "max_siblings"] {
            assert_ne!(live["metrics"][metric], Value::Null, "{metric}");
            assert_eq!(
                run["metrics"][metric].as_f64(),
                live["metrics"][metric].as_f64(),
                "{metric}"
            );
        }
        // Another seed is another schedule, in which some client is told something else.
        sandbox.run(&format!("run {file} --seed 10")).exits(1);
        // That is no failure to `explore`, which judges the checks.
        let found = sandbox.run(&format!("explore {file} --seeds 9..10 --no-shrink --json"));
        let failures = found.exits(0).json()["failures"].to_string();
        assert!(failures.contains("linearizable") && !failures.contains("steps."));
    }
}

#[test]
fn a_recording_spares_the_scenario() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "title = \"mine\"");
    sandbox
        .run("serve s.toml --port 0 --record s.toml")
        .exits(2);
    assert_eq!(sandbox.read("s.toml"), "title = \"mine\"");
}
