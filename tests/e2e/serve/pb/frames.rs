//! Bad frames, web pages, slow clients and nodes that fail.

use std::{net::Shutdown, time::Duration};

use ringsim::store::Cause;
use serde_json::json;

use super::*;
use crate::support::Sandbox;

#[test]
fn a_bad_message_is_refused_and_the_connection_goes_on() {
    let served = Served::start(&Sandbox::new(), "");
    let mut pb = Pb::to(&served, 1);
    assert!(pb.write(&[0; 4]).error().contains("empty"));
    assert_eq!(
        pb.write(&frame(99, b"")).error(),
        "Unknown message code: 99"
    );
    assert!(
        pb.write(&frame(9, b"\x0a\x7f"))
            .error()
            .starts_with("Malformed")
    );
    assert!(
        pb.send(
            11,
            PutReq {
                content: None,
                ..put("k", "")
            }
        )
        .error()
        .contains("no content")
    );
    let forged = PutReq {
        vclock: Some("?".into()),
        ..put("k", "v")
    };
    assert!(pb.send(11, forged).error().starts_with("Invalid vclock"));

    let mut deep = add_to_map("tea");
    let op = deep.op.as_mut().unwrap();
    for _ in 0..60 {
        let update = MapUpdate {
            map_op: op.map_op.take(),
            ..MapUpdate::default()
        };
        op.map_op.get_or_insert_default().updates.push(update);
    }
    assert!(pb.send(82, deep).error().contains("recursion limit"));
    let mut linked = put("k", "v");
    let link = Link {
        tag: Some(vec![0; 1 << 20].into()),
        ..Link::default()
    };
    linked.content.as_mut().unwrap().links = vec![link; 5];
    assert!(pb.send(11, linked).error().contains("limit of 4 MiB"));
    assert_eq!(pb.read(get("k")), GetResp::default());
    pb.send(11, put("k", vec![7; 5 << 20])).done(12);
    assert_eq!(pb.read(get("k")).content[0].value.len(), 5 << 20);
}

#[test]
fn a_frame_that_is_too_long_or_cut_short_ends_its_connection() {
    let served = Served::start(&Sandbox::new(), "");
    let mut pb = Pb::to(&served, 1);
    assert!(pb.write(&[0xff; 8]).error().contains("limit of 64 MiB") && pb.is_closed());
    let mut pb = Pb::to(&served, 1);
    pb.write(&[0, 0, 0, 9, 1])
        .0
        .shutdown(Shutdown::Write)
        .unwrap();
    assert!(pb.error().contains("ended early") && pb.is_closed());
    Pb::to(&served, 1).ping();
}

#[test]
fn a_frame_in_the_body_of_an_http_request_does_nothing() {
    let served = Served::start(&Sandbox::new(), "");
    let body = frame(11, &put("k", "v").encode_to_vec());
    for method in ["GET", "POST", "OPTIONS"] {
        let mut pb = Pb::to(&served, 1);
        let head = format!(
            "{method} / HTTP/1.1\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        pb.write(&[head.as_bytes(), &body].concat());
        assert!(pb.error().contains("looks like HTTP") && pb.is_closed());
    }
    assert_eq!(Pb::to(&served, 1).read(get("k")), GetResp::default());
}

#[test]
fn slow_and_vanished_clients_hold_up_no_other() {
    let served = Served::start(&Sandbox::new(), "");
    let [mut pb, mut slow, mut deaf] = [1; 3].map(|node| Pb::to(&served, node));
    pb.send(11, put("big", vec![7; 1 << 20])).done(12);
    slow.write(&[0, 0]);
    deaf.write(&frame(9, &get("big").encode_to_vec()).repeat(100));
    Pb::to(&served, 1).send(23, job("function() { return [1]; }"));
    pb.send(11, put("k", "v")).done(12);
    slow.write(&[0, 1, 1]).done(2);
    for _ in 0..100 {
        assert_eq!(deaf.receive::<GetResp>(10).content[0].value.len(), 1 << 20);
    }
}

#[test]
fn a_paused_node_hangs_and_a_stopped_one_refuses() {
    let served = Served::start(&Sandbox::new(), "");
    let mut pb = Pb::to(&served, 2);
    served.step(json!({"do": "pause", "node": 2}));
    pb.send(1, Empty {})
        .0
        .set_read_timeout(Some(Duration::from_millis(100)))
        .unwrap();
    assert!(pb.0.read(&mut [0]).is_err());
    pb.0.set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    served.step(json!({"do": "resume", "node": 2}));
    pb.done(2);
    served.step(json!({"do": "stop", "node": 2}));
    assert!(pb.is_closed() && TcpStream::connect(served.pb(2)).is_err());
}

/// A good frame of most kinds, for the fuzzer to damage.
fn samples(vclock: Option<Bytes>, context: Option<Bytes>) -> Vec<(u8, Vec<u8>)> {
    let props = BucketProps {
        n_val: Some(3),
        r: Some(2),
        allow_mult: Some(true),
        small_vclock: Some(9),
        ..BucketProps::default()
    };
    let page = IndexReq {
        max_results: Some(2),
        term_regex: Some("1+".into()),
        index: "n_bin".into(),
        ..range()
    };
    let write = PutReq {
        vclock: vclock.clone(),
        w: Some(2),
        timeout: Some(100),
        n_val: Some(2),
        ..put("k", "v")
    };
    vec![
        (
            9,
            GetReq {
                r: Some(2),
                timeout: Some(100),
                n_val: Some(2),
                ..get("k")
            }
            .encode_to_vec(),
        ),
        (11, write.encode_to_vec()),
        (
            13,
            DelReq {
                vclock,
                rw: Some(2),
                ..delete("k")
            }
            .encode_to_vec(),
        ),
        (21, set_props(props).encode_to_vec()),
        (23, job("function(v) { return [v.key]; }").encode_to_vec()),
        (25, page.encode_to_vec()),
        (27, search("a_s:(x* OR y) -n_i:[1 TO 5]").encode_to_vec()),
        (
            82,
            DtUpdateReq {
                context,
                ..add_to_map("tea")
            }
            .encode_to_vec(),
        ),
    ]
}

#[test]
fn every_damaged_frame_is_answered() {
    let options =
        "--clock manual --set types.maps.datatype=map --set buckets.b.search_index=people";
    let served = Served::start(&Sandbox::new(), options);
    let mut pb = Pb::to(&served, 1);
    pb.send(11, put("k", "v")).done(12);
    let context = pb
        .send(82, add_to_map("tea"))
        .receive::<DtUpdateResp>(83)
        .context;
    let samples = samples(pb.read(get("k")).vclock, context);
    let mut draws = (0..).map(|serial| Cause(1).with(serial).0);
    let mut below = |limit: usize| (draws.next().unwrap() % limit as u64) as usize;
    let mut refused = 0;
    for _ in 0..4000 {
        let (mut code, mut body) = samples[below(samples.len())].clone();
        for _ in 0..=below(2) {
            let at = below(body.len());
            match below(5) {
                0 => code = 2 + below(84) as u8,
                1 => body.truncate(at + 1),
                2 => body.insert(at, below(256) as u8),
                3 => body[at] = below(256) as u8,
                _ => body[at] ^= 1 << below(8),
            }
        }
        // The ping marks the end of the answer, which may be a stream.
        pb.write(&[frame(code, &body), frame(1, b"")].concat());
        let codes =
            Vec::from_iter(std::iter::repeat_with(|| pb.frame().0).take_while(|&it| it != 2));
        assert!(!codes.is_empty(), "{code}: {}", body.escape_ascii());
        refused += usize::from(codes.contains(&0));
    }
    assert!((1000..3800).contains(&refused), "{refused}");
    crate::serve::client::send(served.control(), "GET", "/checks", &[], b"").is(200);
}
