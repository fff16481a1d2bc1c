//! The control port, and the clocks.

use std::{io::Read, net::TcpStream, thread::sleep, time::Duration};

use serde_json::{Value, json};

use super::client::{Served, begin, receive, send};
use crate::support::Sandbox;

const CART: &str = "/buckets/carts/keys/ann";

fn ask(served: &Served, path: &str) -> Value {
    send(served.control(), "GET", path, &[], b"").is(200).json()
}

fn seconds(served: &Served) -> f64 {
    ask(served, "/nodes")["simulated_seconds"].as_f64().unwrap()
}

#[test]
fn a_partition_makes_siblings() {
    let served = Served::start(&Sandbox::new(), "--set defaults.allow_mult=true");
    served.step(json!({"do": "partition", "groups": [[1, 2], "rest"]}));
    served.put(1, CART, &[], "tea").is(204);
    served.put(5, CART, &[], "rice").is(204);
    served.step(json!({"do": "heal"}));
    served.step(json!({"do": "wait", "until": "quiet"}));
    served.get(3, CART).is(300);
    let expect = json!({"values": ["tea", "rice"]});
    let get = served.step(json!({"do": "get", "bucket": "carts", "key": "ann", "expect": expect}));
    assert_eq!(get["met"], true, "{get}");
    let checks = &ask(&served, "/checks")["checks"];
    assert_eq!(checks["linearizable"]["verdict"], "violated");
    assert_eq!(checks["no-lost-updates"]["verdict"], "holds");
}

#[test]
fn properties_stay_on_their_side_and_a_buckets_sloppy_quorum_does_nothing() {
    let served = Served::start(&Sandbox::new(), "");
    let props = |node| served.get(node, "/buckets/carts/props").json()["props"].clone();
    let set = |props| {
        served
            .send_json("PUT", "/buckets/carts/props", json!({"props": props}))
            .is(204)
    };
    set(json!({"sloppy_quorum": false, "dw": 3}));
    assert_eq!(props(5)["sloppy_quorum"], false);
    served.step(json!({"do": "partition", "groups": [[1], "rest"]}));
    served.put(1, CART, &[], "tea").is(204);
    set(json!({"r": 1}));
    assert_eq!(
        [&props(1)["r"], &props(5)["r"]],
        [&json!(1), &json!("quorum")]
    );
}

#[test]
fn a_put_with_a_condition_in_its_headers_is_a_compare_and_set() {
    let served = Served::start(&Sandbox::new(), "");
    served.step(json!({"do": "partition", "groups": [[1, 2], "rest"]}));
    served
        .put(1, CART, &[("If-None-Match", "*")], "tea")
        .is(204);
    served
        .put(5, CART, &[("If-None-Match", "*")], "rice")
        .is(204);
    let witness = ask(&served, "/checks")["checks"]["linearizable"]["witness"].to_string();
    assert_eq!(
        witness.matches("in place of not-found").count(),
        2,
        "{witness}"
    );
}

#[test]
fn a_lost_update_is_traced_through_clients_contexts() {
    let served = Served::start(&Sandbox::new(), "");
    let verdict = || {
        served.step(json!({"do": "wait", "until": "quiet"}));
        ask(&served, "/checks")["checks"]["no-lost-updates"]["verdict"].clone()
    };
    served.put(1, CART, &[], "tea").is(204);
    let clock = served.get(2, CART).headers["x-riak-vclock"].clone();
    served
        .put(3, CART, &[("X-Riak-Vclock", &clock)], "tea, rice")
        .is(204);
    assert_eq!(verdict(), "holds");
    served
        .put(4, CART, &[("X-Riak-Vclock", &clock)], "tea, salt")
        .is(204);
    assert_eq!(verdict(), "violated");
}

#[test]
fn a_timeout_passes_at_once() {
    let served = Served::start(&Sandbox::new(), "--set cluster.detect_after=1d");
    served.step(json!({"do": "partition", "groups": [[1], "rest"], "silent": true}));
    let reply = served
        .get(1, &format!("{CART}?r=all&timeout=3600000"))
        .is(503);
    assert_eq!(reply.text(), "request timed out\n");
    assert!(seconds(&served) >= 3600.0);
}

#[test]
fn ports_follow_their_nodes() {
    let served = Served::start(&Sandbox::new(), "");
    let mut open = TcpStream::connect(served.http(2)).unwrap();
    served.step(json!({"do": "stop", "node": 2}));
    assert_eq!(open.read(&mut [0]).unwrap_or(0), 0);
    for port in ["http", "pb"] {
        assert!(TcpStream::connect(served.ready["nodes"][1][port].as_str().unwrap()).is_err());
    }
    served.step(json!({"do": "start", "node": 2}));
    served.put(2, CART, &[], "tea").is(204);

    served.step(json!({"do": "pause", "node": 2}));
    let hung = begin(served.http(2), "GET", "/ping", &[], b"");
    served.get(1, CART).is(200);
    hung.set_read_timeout(Some(Duration::from_millis(200)))
        .unwrap();
    assert!(hung.peek(&mut [0]).is_err());
    served.step(json!({"do": "resume", "node": 2}));
    hung.set_read_timeout(None).unwrap();
    receive(hung).is(200);

    served.step(json!({"do": "join", "node": 6}));
    let sixth = &ask(&served, "/nodes")["nodes"][5];
    send(sixth["http"].as_str().unwrap(), "GET", "/ping", &[], b"").is(200);
}

#[test]
fn only_a_manual_clock_stands_still() {
    for (clock, moves) in [("fast", true), ("real", true), ("manual", false)] {
        let served = Served::start(&Sandbox::new(), &format!("--clock {clock}"));
        served.put(1, CART, &[], "tea").is(204);
        let before = seconds(&served);
        sleep(Duration::from_millis(50));
        assert_eq!(seconds(&served) >= before + 0.04, moves, "{clock}");
        served.step(json!({"do": "wait", "for": "1h"}));
        assert!(seconds(&served) >= 3600.0, "{clock}");
    }
}

#[test]
fn a_real_clock_makes_clients_wait() {
    let served = Served::start(&Sandbox::new(), "--clock real --set network.latency=1h");
    let slow = begin(served.http(1), "GET", CART, &[], b"");
    slow.set_read_timeout(Some(Duration::from_millis(200)))
        .unwrap();
    assert!(slow.peek(&mut [0]).is_err());
    served.step(json!({"do": "wait", "for": "3h"}));
    slow.set_read_timeout(None).unwrap();
    receive(slow).is(503);
}

#[test]
fn a_scenarios_steps_run_before_the_ports_open() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        r#"steps = [{ do = "put", value = "tea" }, { do = "kill", node = 5 }]"#,
    );
    let served = Served::start(&sandbox, "s.toml");
    assert_eq!(served.get(1, "/riak/test/key").text(), "tea");
    assert!(TcpStream::connect(served.http(5)).is_err());
}

#[test]
fn a_full_history_proves_nothing_about_what_came_later() {
    let served = Served::start(&Sandbox::new(), "--max-history 3");
    let verdict = || ask(&served, "/checks")["checks"]["available"]["verdict"].clone();
    served.put(1, CART, &[], "tea").is(204);
    assert_eq!(verdict(), "holds");
    for _ in 0..10 {
        served.get(1, CART).is(200);
    }
    assert_eq!(verdict(), "unknown");
    assert_eq!(
        ask(&served, "/checks")["metrics"]["operations"].as_f64(),
        Some(3.0)
    );
}

#[test]
fn verdicts_wait_for_the_slowest_replica_and_name_the_faults_in_their_way() {
    let served = Served::start(&Sandbox::new(), "--clock manual");
    for value in ["tea", "rice", "salt"] {
        served
            .put(1, &format!("{CART}?w=1&dw=1"), &[], value)
            .is(204);
        let verdicts = ask(&served, "/checks");
        assert_eq!(
            verdicts["checks"]["converges"]["verdict"], "holds",
            "{verdicts}"
        );
    }
    assert!(seconds(&served) < 0.1);
    served.step(json!({"do": "stop", "node": 2}));
    let verdicts = ask(&served, "/checks");
    assert_eq!(verdicts["settled"], false);
    assert!(verdicts["faults"][0].as_str().unwrap().starts_with("stop"));
}

#[test]
fn a_step_that_was_refused_as_stalled_does_not_go_on_later() {
    let served = Served::start(
        &Sandbox::new(),
        "--clock manual --set cluster.anti_entropy=false",
    );
    served.step(json!({"do": "hold", "messages": "handoff"}));
    served.step(json!({"do": "stop", "node": 3}));
    served.step(json!({"do": "fill", "count": 9}));
    served.step(json!({"do": "start", "node": 3}));
    let steps = json!([{"do": "wait", "until": "handoff"}, {"do": "stop", "node": 1}]);
    let step = json!({"do": "repeat", "times": 1, "steps": steps}).to_string();
    send(served.control(), "POST", "/steps", &[], step.as_bytes()).is(400);
    served.step(json!({"do": "release", "messages": "handoff"}));
    served.step(json!({"do": "wait", "for": "1h"}));
    assert_eq!(ask(&served, "/nodes")["nodes"][0]["state"], "running");
}

#[test]
fn a_background_step_that_cannot_be_run_is_refused() {
    let served = Served::start(&Sandbox::new(), "");
    let post = |step: &str| send(served.control(), "POST", "/steps", &[], step.as_bytes());
    let refusal = post(r#"{"do": "get", "via": 77, "background": "b"}"#).is(400);
    assert_eq!(refusal.json()["error"], "there is no node 77");
    post("\u{feff}{\"do\": \"get\", \"background\": \"b\"}").is(200);
}

#[test]
#[cfg(target_os = "linux")]
fn a_port_that_was_taken_meanwhile_does_not_fail_every_step() {
    let served = Served::start(&Sandbox::new(), "");
    served.step(json!({"do": "stop", "node": 2}));
    let _taken = std::net::TcpListener::bind(served.http(2)).unwrap();
    let started = served.step(json!({"do": "start", "node": 2}));
    assert!(started["warning"].as_str().unwrap().contains("in use"));
    assert_eq!(served.step(json!({"do": "heal"}))["outcome"], "ok");
}
