//! `ringsim check`

use crate::support::Sandbox;

/// A write of 1, a failed cas from 1, and a read of nil.
const LOG: &str = "\
INFO  jepsen.util - 0 :invoke :write 1
INFO  jepsen.util - 0 :ok :write 1
INFO  jepsen.util - 0 :invoke :cas [1 2]
INFO  jepsen.util - 0 :fail :cas [1 2]
INFO  jepsen.util - 0 :invoke :read nil
INFO  jepsen.util - 0 :ok :read nil
";

#[test]
fn options_override_the_dialect_and_the_status_is_the_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("h.log", LOG);
    let cases = [
        ("", 1, "violated"),
        ("--nil-read any", 0, "holds"),
        ("--nil-read any --failed-cas mismatch", 1, "violated"),
        ("--nil-read any --dialect etcd", 1, "violated"),
        ("--dialect knossos", 0, "holds"),
        ("--nil-read any --dialect etcd --steps 0", 3, "unknown"),
    ];
    for (options, status, verdict) in cases {
        let report = sandbox
            .run(&format!(
                "check h.log --model cas-register --json {options}"
            ))
            .exits(status)
            .json();
        assert_eq!(report["verdict"], verdict);
    }
}

#[test]
fn a_violation_names_its_key_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "h.txt",
        "0 :invoke :write [7 1]\n0 :ok :write [7 1]\n1 :invoke :read [7 nil]\n1 :ok :read [7 5]\n",
    );
    let finished = sandbox.run("check h.txt").exits(1);
    assert!(
        finished.stdout.contains(
            "On key 7, nothing had written the result of the read of 5 invoked on line 3."
        )
    );
    let finished = sandbox
        .run("check h.txt --independent --initial 5")
        .exits(1);
    assert!(
        finished
            .stdout
            .contains("the write of 1 invoked on line 1 came after the initial state")
    );
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("h.log", LOG);
    assert!(
        sandbox
            .run("check h.log")
            .exits(2)
            .stderr
            .contains("h.log, line 3")
    );
    assert!(
        sandbox
            .run("check absent.edn")
            .exits(2)
            .stderr
            .contains("cannot read absent.edn")
    );
}

#[test]
fn several_files_give_the_worst_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.log", LOG).write("empty.edn", "[]");
    let report = sandbox
        .run("check empty.edn bad.log --model cas-register --json")
        .exits(1)
        .json();
    let verdicts =
        [&report, &report["files"][0], &report["files"][1]].map(|report| &report["verdict"]);
    assert_eq!(verdicts, ["violated", "unknown", "violated"]);
}

#[test]
fn sets_and_counters_have_models_of_their_own() {
    let sandbox = Sandbox::new();
    let history =
        |read| format!("0 :invoke :add 2\n0 :ok :add 2\n0 :invoke :read nil\n0 :ok :read {read}\n");
    sandbox
        .write("counter.txt", history("2"))
        .write("set.txt", history("#{}"));
    let counter = sandbox.run("check counter.txt --model counter").exits(0);
    assert_eq!(
        counter.stdout,
        "counter.txt: holds (2 operations on 1 key)\n"
    );
    let set = sandbox.run("check set.txt --model set --json").exits(1);
    assert_eq!(set.json()["count"], 1);
    let confused = sandbox.run("check set.txt --model counter").exits(2);
    assert!(confused.stderr.contains("set.txt, line 4: the value is []"));
}

#[test]
fn the_history_of_a_set_workload_is_judged_as_a_set() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "set.toml",
        "[[workloads]]\nkind = 'set'\nkeys = 1\noperations = 40",
    );
    for (siblings, file, status) in [
        (true, "h.jsonl", 0),
        (true, "h.edn", 0),
        (false, "h.jsonl", 1),
    ] {
        let run = format!("run set.toml --set defaults.allow_mult={siblings} --history {file}");
        sandbox.run(&run).exits(0);
        let report = sandbox
            .run(&format!("check {file} --model set --json"))
            .exits(status)
            .json();
        assert_eq!(report["keys"], 1);
    }
}
