//! Each kind of request. Basho's own client tries them too, in `tests/python`.

use serde_json::json;

use super::*;
use crate::support::Sandbox;

fn start(options: &str) -> (Served, Pb) {
    let served = Served::start(&Sandbox::new(), &format!("--clock manual {options}"));
    let pb = Pb::to(&served, 1);
    (served, pb)
}

#[test]
fn a_node_tells_its_name_and_keeps_a_client_id_for_each_connection() {
    let (served, mut pb) = start("");
    let info: ServerInfoResp = Pb::to(&served, 2).send(7, Empty {}).receive(8);
    assert_eq!(
        (info.node(), info.server_version()),
        (&b"dev2@127.0.0.1"[..], &b"3.2.0"[..])
    );
    let id = ClientId {
        client_id: "ann".into(),
    };
    pb.send(5, id.clone()).done(6);
    assert_eq!(pb.send(3, Empty {}).receive::<ClientId>(4), id);
    assert_ne!(
        Pb::to(&served, 1).send(3, Empty {}).receive::<ClientId>(4),
        id
    );
}

#[test]
fn both_protocols_see_one_object() {
    let (served, mut pb) = start("--set defaults.allow_mult=true");
    served
        .put(2, "/riak/b/k", &[("X-Riak-Index-N_int", "7")], "tea")
        .is(204);
    pb.send(11, put("k", "rice")).done(12);
    let both = pb.read(get("k"));
    assert_eq!(
        Vec::from_iter(both.content.iter().map(|it| &it.value)),
        ["tea", "rice"]
    );
    assert_eq!(both.content[0].indexes[0].value(), b"7");
    let head = pb.read(GetReq {
        head: Some(true),
        ..get("k")
    });
    assert!(head.content.len() == 2 && head.content[0].value.is_empty());
    let same = pb.read(GetReq {
        if_modified: both.vclock.clone(),
        ..get("k")
    });
    assert!(same.unchanged() && same.content.is_empty());

    pb.send(
        11,
        PutReq {
            vclock: both.vclock,
            ..put("k", "both")
        },
    )
    .done(12);
    assert_eq!(served.get(3, "/riak/b/k").is(200).text(), "both");
    pb.send(13, delete("k")).done(14);
    pb.send(13, delete("never")).done(14);
    assert_eq!(pb.read(get("k")), GetResp::default());
    let tombstone = pb.read(GetReq {
        deletedvclock: Some(true),
        ..get("k")
    });
    assert!(tombstone.vclock.is_some() && tombstone.content.is_empty());
}

#[test]
fn refusals_have_riaks_words() {
    let (served, mut pb) = start("");
    let unchanged = |vclock| PutReq {
        vclock,
        if_not_modified: Some(true),
        ..put("k", "v")
    };
    assert_eq!(pb.send(11, unchanged(None)).error(), "notfound");
    pb.send(11, put("k", "v")).done(12);
    let old = pb.read(get("k")).vclock;
    pb.send(11, unchanged(old.clone())).done(12);
    assert_eq!(pb.send(11, unchanged(old)).error(), "modified");
    let fresh = PutReq {
        if_none_match: Some(true),
        ..put("k", "v")
    };
    assert_eq!(pb.send(11, fresh).error(), "match_found");
    assert_eq!(pb.send(9, get("")).error(), "Key cannot be zero-length");
    assert_eq!(
        pb.send(
            9,
            GetReq {
                r: Some(70_000),
                ..get("k")
            }
        )
        .error(),
        "{n_val_violation,3}"
    );
    let untyped = GetReq {
        bucket_type: Some("none".into()),
        ..get("k")
    };
    assert_eq!(pb.send(9, untyped).error(), "no_type");
    let mut indexed = put("k", "v");
    let entry = Pair {
        key: "age".into(),
        value: Some("1".into()),
    };
    indexed.content.as_mut().unwrap().indexes.push(entry);
    let complaint = r#"{precommit_fail,[{unknown_field_type,<<"age">>}]}"#;
    assert_eq!(pb.send(11, indexed).error(), complaint);

    served.step(json!({"do": "partition", "groups": [[1], "rest"]}));
    let strict = GetReq {
        pr: Some(4_294_967_292),
        ..get("k")
    };
    assert!(
        pb.send(9, strict)
            .error()
            .starts_with("{pr_val_unsatisfied,3,")
    );
    let keys = ListKeysReq {
        bucket: "b".into(),
        ..ListKeysReq::default()
    };
    assert_eq!(pb.send(17, keys).error(), "insufficient_vnodes_available");
    pb.ping();
}

#[test]
fn scans_and_jobs_page_and_stream() {
    let (served, mut pb) = start("");
    served.step(json!({"do": "fill", "bucket": "b", "count": 100, "index": "n_int"}));
    let first = IndexReq {
        max_results: Some(50),
        return_terms: Some(true),
        ..range()
    };
    let page: IndexResp = pb.send(25, first).receive(26);
    assert_eq!(
        (page.results.len(), &page.results[49].key[..]),
        (50, &b"50"[..])
    );
    assert_eq!(
        (page.continuation(), page.done),
        (&b"g2gCYTJtAAAAAjUw"[..], None)
    );

    pb.send(
        25,
        IndexReq {
            continuation: page.continuation,
            stream: Some(true),
            ..range()
        },
    );
    let parts = std::iter::repeat_with(|| pb.receive::<IndexResp>(26));
    let keys = parts.take_while(|it| !it.done()).flat_map(|it| it.keys);
    assert_eq!(
        Vec::from_iter(keys),
        Vec::from_iter((51..=100).map(|n| n.to_string()))
    );

    pb.send(
        17,
        ListKeysReq {
            bucket: "b".into(),
            ..ListKeysReq::default()
        },
    );
    let parts = std::iter::repeat_with(|| pb.receive::<ListResp>(18));
    assert_eq!(
        parts
            .take_while(|it| !it.done())
            .flat_map(|it| it.names)
            .count(),
        100
    );
    assert_eq!(pb.send(15, Empty {}).receive::<ListResp>(16).names, ["b"]);

    pb.send(
        23,
        job("function(object) { return [parseInt(object.key)]; }"),
    );
    let parts = std::iter::repeat_with(|| pb.receive::<MapRedResp>(24));
    let numbers = |it: MapRedResp| serde_json::from_slice::<Vec<u32>>(it.response()).unwrap();
    assert_eq!(
        parts
            .take_while(|it| !it.done())
            .flat_map(numbers)
            .sum::<u32>(),
        5050
    );
    assert!(
        pb.send(23, job("function() { throw 'no good'; }"))
            .error()
            .contains("no good")
    );
    pb.ping();
}

#[test]
fn properties_survive_a_round_trip() {
    let (served, mut pb) = start("");
    let bucket = BucketReq {
        bucket: "b".into(),
        bucket_type: None,
    };
    let usual = pb
        .send(19, bucket.clone())
        .receive::<PropsResp>(20)
        .props
        .unwrap();
    let changed = BucketProps {
        n_val: Some(2),
        r: Some(4_294_967_294),
        repl: Some(ReplMode::Fullsync.into()),
        precommit: vec![CommitHook {
            modfun: None,
            name: Some("check".into()),
        }],
        ..usual.clone()
    };
    pb.send(21, set_props(changed.clone())).done(22);
    assert_eq!(
        pb.send(19, bucket.clone()).receive::<PropsResp>(20).props,
        Some(changed)
    );
    assert_eq!(
        served.get(2, "/buckets/b/props").json()["props"]["r"],
        "one"
    );
    let zero = set_props(BucketProps {
        n_val: Some(0),
        ..BucketProps::default()
    });
    assert_eq!(
        pb.send(21, zero).error(),
        "Invalid bucket properties: [{n_val,not_integer}]"
    );
    pb.send(29, bucket.clone()).done(30);
    assert_eq!(
        pb.send(19, bucket).receive::<PropsResp>(20).props,
        Some(usual)
    );
}

#[test]
fn a_grow_only_set_has_fields_of_its_own_and_no_context() {
    let (served, mut pb) = start("--set types.maps.datatype=gset");
    let adds = vec![Bytes::from("tea")];
    let with = |op| DtUpdateReq {
        op: Some(op),
        ..add_to_map("")
    };
    let gset_op = Some(GsetOp { adds: adds.clone() });
    let added: DtUpdateResp = pb
        .send(
            82,
            with(DtOp {
                gset_op,
                ..DtOp::default()
            }),
        )
        .receive(83);
    assert_eq!((&added.gset_value, added.context), (&adds, None));
    let set_op = Some(SetOp {
        adds,
        removes: Vec::new(),
    });
    assert_eq!(
        pb.send(
            82,
            with(DtOp {
                set_op,
                ..DtOp::default()
            })
        )
        .error(),
        "Operation type is `set` but bucket type is `gset`."
    );
    let path = "/types/maps/buckets/b/datatypes/m";
    served
        .send_json("POST", path, json!({"add": "rice"}))
        .is(204);
    let refusal = served
        .send_json("POST", path, json!({"remove": "tea"}))
        .is(400);
    assert!(
        refusal
            .text()
            .starts_with("Invalid operation on datatype 'gset'")
    );
    assert_eq!(
        served.get(2, path).json(),
        json!({"type": "gset", "value": ["rice", "tea"]})
    );
    let (bucket, key, bucket_type) = ("b".into(), "m".into(), "maps".into());
    let fetch = DtFetchReq {
        bucket,
        key,
        bucket_type,
        ..Default::default()
    };
    let fetched: DtFetchResp = pb.send(80, fetch).receive(81);
    assert_eq!(fetched.data_type(), DataType::Gset);
    assert_eq!(fetched.value.unwrap().gset_value, ["rice", "tea"]);
}

#[test]
fn a_size_limit_and_a_repair_reach_served_clients() {
    let (served, mut pb) = start("--set cluster.max_object_size=3");
    assert_eq!(pb.send(11, put("k", "rice")).error(), "{too_large,4}");
    let refusal = served.put(1, "/riak/b/k", &[], "rice").is(500);
    assert_eq!(refusal.text(), "Error:\n{too_large,4}\n");
    assert_eq!(
        served.step(json!({"do": "repair", "node": 2}))["outcome"],
        "ok"
    );
}

#[test]
fn data_types_and_old_counters() {
    let (served, mut pb) = start("--set types.maps.datatype=map --set buckets.b.allow_mult=true");
    let map: DtUpdateResp = pb.send(82, add_to_map("tea")).receive(83);
    assert!(map.context.is_some() && map.map_value[0].set_value == ["tea"]);
    let seen = served.get(2, "/types/maps/buckets/b/datatypes/m").json();
    assert_eq!(seen["value"], json!({"items_set": ["tea"]}));
    let untyped = DtUpdateReq {
        bucket_type: "default".into(),
        ..add_to_map("tea")
    };
    assert_eq!(
        pb.send(82, untyped).error(),
        "non-counter operation on default bucket"
    );

    let (bucket, key) = (Bytes::from("b"), Bytes::from("k"));
    let ask = CounterGetReq {
        bucket: bucket.clone(),
        key: key.clone(),
        ..Default::default()
    };
    assert_eq!(
        pb.send(52, ask.clone()).receive::<CounterResp>(53).value,
        None
    );
    pb.send(
        50,
        CounterUpdateReq {
            bucket,
            key,
            amount: -4,
            ..Default::default()
        },
    )
    .done(51);
    assert_eq!(pb.send(52, ask).receive::<CounterResp>(53).value, Some(-4));
}

#[test]
fn a_search_repeats_a_field_that_has_several_values() {
    let (served, mut pb) = start("--set buckets.b.search_index=people");
    served
        .send_json("PUT", "/riak/b/ann", json!({"likes_ss": ["tea", "rice"]}))
        .is(204);
    served.step(json!({"do": "wait", "for": "2s"}));
    let asked = SearchReq {
        fl: vec!["likes_ss".into()],
        ..search("likes_ss:tea")
    };
    let found: SearchResp = pb.send(27, asked).receive(28);
    let values = found.docs[0].fields.iter().map(Pair::value);
    assert_eq!(Vec::from_iter(values), [&b"tea"[..], b"rice"]);
    let name = Bytes::from_static(b"\xff");
    let index = Some(SearchIndex {
        name,
        ..SearchIndex::default()
    });
    assert!(
        pb.send(56, SearchIndexPutReq { index })
            .error()
            .starts_with("Invalid character")
    );
    assert_eq!(
        pb.send(
            54,
            NameReq {
                name: Some("none".into())
            }
        )
        .error(),
        "notfound"
    );
}

#[test]
fn a_recorded_session_replays() {
    let sandbox = Sandbox::new();
    let served = Served::start(
        &sandbox,
        "--record session.toml --set types.maps.datatype=map",
    );
    let (mut left, mut right) = (Pb::to(&served, 1), Pb::to(&served, 5));
    left.send(11, put("k", &b"\xff\0"[..])).done(12);
    let vclock = left.read(get("k")).vclock;
    served.step(json!({"do": "partition", "groups": [[1, 2], "rest"]}));
    right
        .send(
            11,
            PutReq {
                vclock,
                ..put("k", "rice")
            },
        )
        .done(12);
    right
        .send(82, add_to_map("tea"))
        .receive::<DtUpdateResp>(83);
    left.read(get("k"));
    left.send(13, delete("k")).done(14);
    assert_eq!(served.terminate(), Some(0));
    let replay = sandbox
        .command()
        .args(["run", "session.toml", "--json"])
        .output()
        .unwrap();
    let report: serde_json::Value = serde_json::from_slice(&replay.stdout).unwrap();
    assert_eq!(report["passed"], true, "{report}");
    assert_eq!(report["steps"].as_array().unwrap().len(), 7);
}

#[test]
fn a_missing_type_is_refused_in_riaks_words() {
    let served = Served::start(&Sandbox::new(), "");
    let mut pb = Pb::to(&served, 1);
    let bucket_type = Bytes::from("nope");
    let asked = GetTypeReq {
        bucket_type: bucket_type.clone(),
    };
    assert_eq!(
        pb.send(31, asked).error(),
        r#"Invalid bucket type: <<"nope">>"#
    );
    for (name, word) in [("nope", "not_active"), ("default", "no_default_update")] {
        let (bucket_type, props) = (name.into(), Some(BucketProps::default()));
        let refusal = pb.send(32, SetTypeReq { bucket_type, props }).error();
        assert_eq!(refusal, format!("Invalid bucket properties: {word}"));
    }
    let asked = SetBucketReq {
        bucket_type: Some(bucket_type),
        ..set_props(BucketProps::default())
    };
    assert_eq!(pb.send(21, asked).error(), "No bucket-type named 'nope'");
}

#[test]
fn a_put_to_a_consistent_bucket_needs_the_present_context() {
    let (_served, mut pb) = start("--set defaults.consistent=true");
    let after = |vclock| PutReq {
        vclock,
        ..put("k", "v")
    };
    pb.send(11, after(None)).receive::<PutResp>(12);
    assert_eq!(pb.send(11, after(None)).error(), "failed");
    let seen = pb.read(get("k")).vclock;
    pb.send(11, after(seen.clone())).receive::<PutResp>(12);
    assert_eq!(pb.send(11, after(seen)).error(), "failed");
}
