//! Bad requests, other origins, slow clients and ports in use.

use std::net::TcpListener;

use serde_json::json;

use super::client::{Served, receive, send, write};
use crate::support::Sandbox;

#[test]
fn pages_of_other_origins_drive_no_port() {
    let served = Served::start(&Sandbox::new(), "--allow-host riak");
    let stop = json!({"do": "stop", "node": 1}).to_string();
    for header in [
        ("Origin", "http://example.test"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Referer", "http://example.test/page"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "example.test:8098"),
        ("Host", "localhost.example.test"),
    ] {
        served.put(1, "/riak/b/k", &[header], "v").is(403);
        send(
            served.control(),
            "POST",
            "/steps",
            &[header],
            stop.as_bytes(),
        )
        .is(403);
    }
    served.get(1, "/riak/b/k").is(404);
    let own = format!("http://{}", served.http(1));
    for header in [
        ("Origin", &*own),
        ("Sec-Fetch-Site", "none"),
        ("Host", "localhost:8098"),
        ("Host", "[::1]:8098"),
        ("Host", "riak:8098"),
    ] {
        served.put(1, "/riak/b/k", &[header], "v").is(204);
    }
}

#[test]
fn bad_and_slow_clients_hold_up_no_other() {
    let served = Served::start(&Sandbox::new(), "");
    let put = "PUT /riak/b/k HTTP/1.1\r\nContent-Type: text/plain\r\n";
    let long = "x".repeat(300_000);
    for address in [served.http(1), served.control()] {
        let unfinished = ["GET /pi".into(), format!("{put}Content-Length: 9\r\n\r\nv")];
        let _slow = unfinished.map(|start: String| write(address, start.as_bytes()));
        for (request, status) in [
            ("\x00\x01\x02\r\n\r\n".into(), 400),
            (format!("{put}Content-Length: many\r\n\r\n"), 400),
            (
                format!("{put}Transfer-Encoding: chunked\r\n\r\nzz\r\n"),
                400,
            ),
            (
                format!("{put}Content-Length: 99999999999\r\n\r\n{long}"),
                413,
            ),
            (format!("{put}X-Riak-Meta-A: {long}{long}\r\n\r\n"), 431),
        ] {
            receive(write(address, request.as_bytes())).is(status);
        }
        served.get(1, "/riak/b/k").is(404);
    }
    served
        .send_json("POST", "/mapred", "[".repeat(100_000))
        .is(400);
    for step in [
        "{",
        "[]",
        r#"{"do": "explode"}"#,
        r#"{"do": "stop", "node": 9}"#,
    ] {
        let refusal = send(served.control(), "POST", "/steps", &[], step.as_bytes()).is(400);
        assert!(refusal.json()["error"].is_string(), "{step}");
    }
    assert_eq!(served.get(1, "/ping").text(), "OK");
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let failed = Sandbox::new()
        .run(&format!("serve --port {}", address.port()))
        .exits(2);
    assert!(
        failed
            .stderr
            .contains(&format!("{address}: the port is in use")),
        "{}",
        failed.stderr
    );
}
