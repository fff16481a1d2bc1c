//! What Riak's HTTP interface does beyond the recorded cases.

use serde_json::{Value, json};

use super::{
    client::{Served, send},
    recorded::merged,
};
use crate::support::Sandbox;

fn start(options: &str) -> Served {
    Served::start(&Sandbox::new(), options)
}

#[test]
fn a_binary_file_comes_back_intact_from_another_node() {
    let served = start("");
    let image: Vec<u8> = (0..300_000u32)
        .map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect();
    let path = "/riak/images/horse.jpg";
    send(
        served.http(1),
        "PUT",
        path,
        &[("Content-Type", "image/jpeg")],
        &image,
    )
    .is(204);
    let got = served.get(4, path).is(200);
    assert_eq!(got.headers["content-type"], "image/jpeg");
    assert!(got.body == image);
    served
        .put(
            1,
            path,
            &[("Content-MD5", "XUFAKrxLKna5cZ2REBfFkg==")],
            "hello",
        )
        .is(204);
    served
        .put(
            1,
            path,
            &[("Content-MD5", "XUFAKrxLKna5cZ2REBfFkg==")],
            "jello",
        )
        .is(400);
}

#[test]
fn jobs_run_in_javascript_and_clojure_with_raw_line_breaks() {
    let served = start("");
    served
        .send_json(
            "PUT",
            "/riak/users/ann@example.com",
            json!({"first": "Ann"}),
        )
        .is(204);
    let job = r#"{"inputs":"users","query":[{"map":{"language":"javascript","source":"function(r) {
        return [[r.key, JSON.parse(r.values[0].data).first]];
    }"}}]}"#;
    let rows = json!([["ann@example.com", "Ann"]]);
    assert_eq!(
        served.send_json("POST", "/mapred", job).is(200).json(),
        rows
    );
    let streamed = served
        .send_json("POST", "/mapred?chunked=true", job)
        .is(200);
    assert_eq!(merged(&streamed), json!({"0": rows}));
    let job = r#"{"inputs":"users","query":[{"map":{"language":"clojure","source":"(fn [text]
        (count text))"}}]}"#;
    assert_eq!(
        served.send_json("POST", "/mapred", job).is(200).json(),
        json!([15])
    );

    let throws = json!({"language": "javascript", "source": "function() { throw 'no'; }"});
    let job = json!({"inputs": "users", "query": [{"map": throws}]});
    assert_eq!(
        served.send_json("POST", "/mapred", &job).is(500).json()["phase"],
        0
    );
    let streamed = served
        .send_json("POST", "/mapred?chunked=true", &job)
        .is(200);
    assert!(merged(&streamed)["error"].as_str().unwrap().contains("no"));
}

#[test]
fn a_put_can_depend_on_the_clock() {
    let served = start("");
    let path = "/buckets/b/keys/k";
    let clock = served
        .put(1, &format!("{path}?returnbody=true"), &[], "one")
        .headers["x-riak-vclock"]
        .clone();
    let unchanged = [
        ("X-Riak-If-Not-Modified", &*clock),
        ("X-Riak-Vclock", &*clock),
    ];
    served.put(1, path, &unchanged, "two").is(204);
    served.put(1, path, &unchanged, "three").is(409);
    let got = served.get(1, path);
    assert_eq!(got.text(), "two");
    let tags = format!("\"other\", {}", got.headers["etag"]);
    send(
        served.http(1),
        "GET",
        path,
        &[("If-None-Match", &tags)],
        b"",
    )
    .is(304);
}

#[test]
fn search_finds_what_a_bucket_feeds_it() {
    let served = start("");
    let attach = |index: &str| {
        served.send_json(
            "PUT",
            "/buckets/b/props",
            json!({"props": {"search_index": index}}),
        )
    };
    attach("people").is(400);
    served
        .send_json("PUT", "/search/index/people", json!({"schema": "other"}))
        .is(400);
    served
        .send_json("PUT", "/search/index/people", json!({}))
        .is(204);
    let index = json!({"name": "people", "n_val": 3, "schema": "_yz_default"});
    assert_eq!(served.get(2, "/search/index").json(), json!([index]));
    attach("people").is(204);
    served
        .send_json("PUT", "/buckets/b/keys/ann", json!({"age_i": 30}))
        .is(204);
    served.step(json!({"do": "wait", "for": "2s"}));
    let found = served
        .get(1, "/search/query/people?wt=json&q=age_i:%5B20+TO+*%5D")
        .is(200)
        .json();
    assert_eq!(found["response"]["docs"][0]["_yz_rk"], "ann");
    served.get(1, "/search/query/people?q=(").is(400);
    served.get(1, "/search/query/nobody?q=*:*").is(404);

    let delete = || send(served.http(1), "DELETE", "/search/index/people", &[], b"");
    delete().is(409);
    attach("_dont_index_").is(204);
    delete().is(204);
    served.get(1, "/search/index/people").is(404);
    let schema = served.get(1, "/search/schema/_yz_default").is(200).body;
    let xml = [("Content-Type", "application/xml")];
    send(served.http(1), "PUT", "/search/schema/mine", &xml, &schema).is(204);
    send(
        served.http(1),
        "PUT",
        "/search/schema/mine",
        &xml,
        b"<schema",
    )
    .is(400);
}

#[test]
fn a_node_describes_itself() {
    let served = start("--set cluster.ring_size=64 --set types.sets.datatype=set");
    let stats = served.get(2, "/stats").is(200).json();
    assert_eq!(stats["nodename"], "dev2@127.0.0.1");
    assert_eq!(stats["connected_nodes"].as_array().unwrap().len(), 4);
    let resources = send(
        served.http(1),
        "GET",
        "/",
        &[("Accept", "application/json")],
        b"",
    )
    .json();
    assert_eq!(resources["riak_kv_wm_mapred"], "/mapred");
    let preflist = served
        .get(1, "/buckets/my-bucket/keys/my-key/preflist")
        .json();
    let partitions = preflist["preflist"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["partition"].clone());
    assert_eq!(Value::from_iter(partitions), json!([34, 35, 36]));
    served
        .send_json("PUT", "/types/sets/props", json!({"props": {"r": 1}}))
        .is(204);
    let props = &served.get(1, "/types/sets/buckets/b/props").json()["props"];
    assert_eq!(
        [&props["r"], &props["datatype"]],
        [&json!(1), &json!("set")]
    );
}

#[test]
fn riaks_crashes_are_plain_errors() {
    let served = start("--set types.plain.allow_mult=false");
    let path = "/types/plain/buckets/b/keys/k";
    let untyped = send(served.http(1), "PUT", path, &[], b"v").is(400);
    assert_eq!(untyped.text(), "Missing Content-Type request header");
    served
        .put(1, path, &[("X-Riak-Vclock", "junk")], "v")
        .is(400);
    served
        .get(1, "/buckets/b/index/f_bin/a/z?continuation=junk")
        .is(400);
    served.get(1, "/buckets/b/index/f_bin/a/b/c").is(400);
    assert_eq!(
        served.get(1, "/buckets").is(200).json(),
        json!({"buckets": []})
    );
    let link = "</buckets/b/keys/a>; riaktag=\"t\"";
    served.put(1, path, &[("Link", link)], "v").is(204);
    assert!(served.get(1, path).is(200).headers["link"].starts_with(link));
}

#[test]
fn counters_go_past_64_bits() {
    let served = start("--set types.c.datatype=counter --set defaults.allow_mult=true");
    let (old, typed) = ("/buckets/b/counters/k", "/types/c/buckets/b/datatypes/k");
    let big = 1i128 << 70;
    for path in [old, typed] {
        served.send_json("POST", path, big).is(204);
    }
    served.send_json("POST", old, 1).is(204);
    let decrement = format!(r#"{{"decrement": {}}}"#, 3 * big);
    served.send_json("POST", typed, decrement).is(204);
    assert_eq!(served.get(1, old).text(), (big + 1).to_string());
    let value = format!(r#"{{"type":"counter","value":{}}}"#, -2 * big);
    assert_eq!(served.get(1, typed).text(), value);
    let checks = send(served.control(), "GET", "/checks", &[], b"").json();
    assert_ne!(checks["checks"]["counters-exact"]["verdict"], "violated");
}

#[test]
fn a_date_with_the_wrong_weekday_is_still_a_condition() {
    let served = start("");
    served.put(1, "/riak/b/k", &[], "old").is(204);
    let since = [("If-Unmodified-Since", "Tue, 01 Jan 1990 00:00:00 GMT")];
    served.put(1, "/riak/b/k", &since, "new").is(412);
}

#[test]
fn complaints_about_indexes_and_types_are_riaks() {
    let served = start("");
    let indexes = [("X-Riak-Index-c", "1, 2"), ("X-Riak-Index-n_int", "x")];
    assert_eq!(
        served.put(1, "/riak/b/k", &indexes, "v").is(400).text(),
        "Could not parse field 'n_int', value 'x'.\nUnknown field type for field: 'c'.\n"
    );
    for (path, word) in [
        ("/types/t/buckets/b/props", "no_type"),
        ("/types/t/props", "not_active"),
    ] {
        let reply = served.send_json("PUT", path, json!({"props": {"n_val": 2}}));
        assert_eq!(reply.is(400).json(), word);
    }
}

#[test]
fn a_delete_finds_a_key_missing_before_it_minds_its_quorum() {
    let served = start("");
    let delete = || send(served.http(1), "DELETE", "/riak/b/k?rw=4", &[], b"");
    delete().is(404);
    served.put(1, "/riak/b/k", &[], "v").is(204);
    delete().is(400);
}
