//! The network and the machines, as `docs/model.md` describes them, and how runs end.
//!
//! The default key's primaries are on nodes 3, 4 and 5, in partitions 7, 8 and 9.

use ringsim::check::{Check, Verdict};
use ringsim::history::Outcome;
use ringsim::run::run;

use crate::support::{Sandbox, passes, scenario};

/// A step that expects `values` on the first primary, and `a` on the other two.
fn first_primary_holds(values: &str) -> String {
    let others = "[8, 4, 'primary', ['a']], [9, 5, 'primary', ['a']]";
    format!("peek expect.replicas = [[7, 3, 'primary', {values}], {others}]")
}

#[test]
fn peers_notice_a_closed_connection_at_once_and_silence_later() {
    for (fault, silent) in [
        ("partition groups = [[3], 'rest']", false),
        ("partition groups = [[3], 'rest'], silent = true", true),
        ("cut from = 3, to = 'rest'", false),
        ("cut from = 3, to = 'rest', silent = true", true),
        ("stop node = 3", false),
        ("kill node = 3", false),
        ("lose node = 3", false),
        ("pause node = 3", true),
        ("power_off node = 3", true),
    ] {
        let outcome = if silent { "timeout" } else { "ok" };
        let steps = format!(
            "{fault}
            put via = 4, params = {{ w = 3, timeout = 100 }}, expect.outcome = '{outcome}'
            wait until = 'detection'
            put via = 4, params.w = 3, expect.outcome = 'ok'
            put via = 4, params.pw = 3, expect = {{ need = 3, got = 2 }}"
        );
        let waited = passes(&steps, "").steps[2].elapsed_ms;
        let window = if silent { 44_000.0..77_000.0 } else { 0.0..1.0 };
        assert!(window.contains(&waited), "{fault}: {waited}");
    }
}

#[test]
fn messages_wait_out_a_silence_unless_it_is_noticed() {
    for (fault, lift) in [
        ("partition groups = [[3], 'rest'], silent = true", "heal"),
        ("cut from = 4, to = 3, silent = true", "heal"),
        ("pause node = 3", "resume node = 3"),
    ] {
        for (lasts, held) in [("40s", "['a']"), ("80s", "[]")] {
            let peek = first_primary_holds(held);
            let steps = format!(
                "{fault}
                put via = 4, value = 'a'
                wait for = '{lasts}'
                {lift}
                wait for = '10ms'
                {peek}"
            );
            passes(&steps, "cluster.anti_entropy = false");
        }
    }
}

#[test]
fn what_survives_depends_on_the_backend_and_the_ending() {
    for (backend, ending, age, kept) in [
        ("leveldb", "stop", "1s", true),
        ("bitcask", "kill", "1s", true),
        ("leveldb", "power_off", "1s", false),
        ("leveldb", "power_off", "31s", true),
        ("memory", "stop", "31s", false),
    ] {
        let values = if kept { "['a']" } else { "[]" };
        let steps = format!(
            "put value = 'a'
            wait for = '{age}'
            {ending} node = [3, 4, 5]
            start node = [3, 4, 5]
            wait until = 'detection'
            peek expect.values = {values}"
        );
        let run = passes(&steps, &format!("cluster.backend = '{backend}'"));
        assert_eq!(run.metrics["lost_writes"], f64::from(!kept), "{steps}");
        // No request met the fault, so it was idle unless it cost data.
        assert_eq!(run.warnings.len(), usize::from(kept), "{steps}");
    }
}

#[test]
fn requests_to_nodes_that_are_down_or_frozen_fail() {
    let run = passes(
        "stop node = 1
        get via = 1, expect.outcome = 'connection_refused'
        pause node = 2
        get via = 2, params.timeout = 500, expect = { outcome = 'timeout', within = '1500ms' }
        hold messages = 'get'
        get via = 3, background = 'open', expect.outcome = 'connection_closed'
        wait for = '1s'
        kill node = 3
        wait until = 'open'",
        "expect.violated = ['available']",
    );
    assert_eq!(run.metrics["unreachable_requests"], 3.0);
}

#[test]
fn losing_every_node_loses_every_write() {
    let run = passes(
        "put value = 'a'
        lose node = [1, 2, 3, 4, 5]",
        "expect.violated = ['no-lost-writes']",
    );
    assert_eq!(run.warnings, []);
}

#[test]
fn a_refused_put_that_is_still_to_be_retried_may_take_effect() {
    let run = passes(
        "drop messages = 'forward_ack', from = 3
        drop messages = 'poll', to = [4, 5]
        disk node = 3, fail = true
        put via = 1, value = 'a', expect.outcome = 'disk_failed'
        wait for = '10s'
        get expect.values = ['a']",
        "",
    );
    assert_eq!(run.history.ops()[0].outcome, Outcome::Info);
    assert_eq!(run.verdict(Check::Linearizable), Some(Verdict::Holds));
}

#[test]
fn only_idle_faults_are_pointed_out() {
    for (fault, idle) in [
        ("stop node = 2", true),
        ("stop node = 3", false),
        ("cut from = 2, to = 3", true),
        ("cut from = 4, to = 3", false),
        ("hold messages = 'handoff'", true),
        ("hold messages = 'put', to = 5", false),
        ("wipe node = 3", true),
        ("heal", true),
        ("resume node = 3", true),
    ] {
        let run = passes(&format!("{fault}\nput via = 4\nwait for = '1s'"), "");
        assert_eq!(run.warnings.len(), usize::from(idle), "{fault}");
    }
}

#[test]
fn a_run_that_cannot_finish_names_its_line() {
    let held = "hold messages = 'handoff'
        stop node = 3
        put value = 'a'
        start node = 3
        wait until = 'handoff'";
    let instant = |keys| format!("network.latency = '0s'\nworkloads = [{{ {keys} }}]");
    let spinning = instant("duration = '1h'");
    let refused = instant("duration = '1s', reads = 1, params.r = 9");
    for (steps, tables, line, words) in [
        (held, "", 6, "can never finish"),
        ("", &spinning, 4, "past the limit of 50000000 operations"),
        ("", &refused, 4, "these clients spin"),
    ] {
        let error = run(&scenario(steps, tables), 1).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.location().unwrap().line, Some(line), "{error}");
    }
}

#[test]
fn idle_years_are_passed_over_but_handoff_and_reaping_are_not() {
    let peek = first_primary_holds("['a']");
    let steps = format!(
        "stop node = 3
        put value = 'a'
        wait for = '1000d'
        start node = 3
        wait for = '1000d'
        {peek}
        delete
        wait for = '4h'
        peek expect.values = ['<deleted>']
        wait for = '1000d'
        peek expect.values = []
        put value = 'b', params.w = 3
        wipe node = 4
        wait until = 'quiet', expect.within = '1h'"
    );
    let run = passes(&steps, "cluster.delete_mode = '5h'");
    assert!(run.metrics["messages"] < 100_000.0, "{:?}", run.metrics);
}

#[test]
fn one_seed_gives_the_same_bytes_and_another_does_not() {
    let sandbox = Sandbox::new();
    let text = "workloads = [{ rate = 2, duration = '100s', keys = 3, deletes = 0.1 }]\n[chaos]";
    sandbox.write("s.toml", text);
    let bytes = |seed: u64| {
        let line = format!("run s.toml --json --seed {seed} --history h.jsonl");
        (sandbox.run(&line).exits(0).stdout, sandbox.read("h.jsonl"))
    };
    let first = bytes(1);
    assert_eq!(first, bytes(1));
    assert_ne!(first.1, bytes(2).1);
}

#[test]
fn a_gap_lies_between_steps_and_rounds_once() {
    let scenario = r#"
        gap = "1s"
        steps = [{ do = "repeat", times = 3, steps = [{ do = "peek" }] }, { do = "peek" }]
    "#;
    let run = ringsim::run::run(&scenario.parse().unwrap(), 1).unwrap();
    assert_eq!(run.steps[1].started, 3_000_000_000);
}

#[test]
fn after_a_silent_heal_peers_see_each_other_only_when_they_announce_themselves() {
    for (fault, mend) in [
        ("partition groups = [[3], 'rest']", "heal"),
        ("kill node = 3", "start node = 3,"),
        ("pause node = 3", "resume node = 3,"),
    ] {
        for (until, silent, window) in [
            ("detection", false, 0.0..10.0),
            ("detection", true, 100.0..62_000.0),
            ("quiet", true, 100.0..62_000.0),
        ] {
            let steps = format!(
                "{fault}\nwait until = 'detection'\n{mend} silent = {silent}\nwait until = '{until}'\nput via = 4, params.pw = 3, expect.outcome = 'ok'"
            );
            let waited = passes(&steps, "").steps[3].elapsed_ms;
            assert!(window.contains(&waited), "{steps}: {waited}");
        }
    }
}

#[test]
fn a_replica_refuses_a_put_that_would_leave_too_many_siblings() {
    let steps = "put via = 5, value = 'a', params.dw = 3
        drop messages = 'put', from = 5
        put via = 5, value = 'b', params = { w = 1, dw = 1 }
        wait for = '1s'
        release
        put via = 3, value = 'c', params.dw = 3, expect = { outcome = 'dw_val_unsatisfied', need = 3 }
        wait for = '1s'
        peek expect.replicas = [[7, 3, 'primary', ['a', 'c']], [8, 4, 'primary', ['a', 'c']], [9, 5, 'primary', ['a', 'b']]]";
    passes(
        steps,
        "cluster.max_siblings = 2\ndefaults = { allow_mult = true, dvv_enabled = true }",
    );
}

#[test]
fn data_lost_under_a_surviving_tree_comes_back_when_the_tree_expires() {
    let steps = format!(
        "put value = 'a', params.dw = 3
        wipe node = 3, keep_id = true
        wait until = 'quiet'
        wait for = '6d'
        {}
        wait for = '2d'
        {}",
        first_primary_holds("[]"),
        first_primary_holds("['a']")
    );
    passes(&steps, "");
}

#[test]
fn handoff_waits_in_the_mailbox_of_a_slow_disk_and_lets_reads_in_between() {
    let steps = "stop node = 3
        fill count = 2000
        start node = 3
        disk node = 3, latency = '2s'
        wait for = '150s'
        get via = 3, params = { r = 3, timeout = '5s' }, expect.outcome = 'notfound'
        wait until = 'handoff'";
    let run = passes(steps, "cluster = { ring_size = 8, anti_entropy = false }");
    assert!(run.steps[6].elapsed_ms > 600_000.0, "{:?}", run.steps[6]);
}

#[test]
fn a_slow_disk_hands_off_while_writes_keep_coming() {
    let steps =
        "wait for = '5s'\ndisk node = 2, latency = '200ms'\nleave node = 2\nwait until = 'handoff'";
    let run = run(
        &scenario(
            steps,
            "workloads = [{ rate = 100, duration = '3m', keys = 1000 }]",
        ),
        1,
    )
    .unwrap();
    assert!(run.steps[3].elapsed_ms < 90_000.0, "{:?}", run.steps[3]);
}

#[test]
fn a_node_that_is_back_before_it_was_missed_frees_the_fold_workers_it_had() {
    let scan = "index index = 'n_int', range = [0, 9999], via = 1, background = 's', during = [{ after = 1, steps = [{ do = 'wait', for = '10s' }] }]\n";
    let steps = format!(
        "fill count = 4000, index = 'n_int'
        {}wait for = '1s'
        power_off node = 1
        start node = 1
        wait until = 'detection'
        keys via = 2, expect.outcome = 'ok'",
        scan.repeat(5)
    );
    passes(&steps, "cluster.ring_size = 8\ndefaults.n_val = 1");
}

#[test]
fn timers_run_at_the_rate_of_their_nodes_clock() {
    let get = "get via = 1, params.timeout = '4s', expect.outcome = 'timeout'";
    for (skew, seconds) in [("rate = 2", 2.0), ("rate = 0.25", 16.0), ("by = '1h'", 4.0)] {
        let steps = format!(
            "drop messages = 'get'\nskew node = 1, {skew}\n{get}\nskew node = 1, by = '0s'\n{get}"
        );
        let run = passes(&steps, "");
        let took = [2, 4].map(|at| (run.steps[at].elapsed_ms / 1000.0).round());
        assert_eq!(took, [seconds, 4.0], "{skew}");
        assert!(run.history.faults[1].end < run.history.faults[0].end);
    }
    // A timer that is set already goes on at the new rate: 1 s, and then 3 s in 6.
    let steps = format!(
        "drop messages = 'get'\n{get}, background = 'read'\nwait for = '1s'\nskew node = 1, rate = 0.5\nwait until = 'read'"
    );
    assert_eq!(
        (passes(&steps, "").steps[1].elapsed_ms / 1000.0).round(),
        7.0
    );
}

#[test]
fn a_drifting_clock_moves_timestamps_and_not_disks() {
    let steps = "skew node = 3, rate = 2
        wait for = '1m'
        put via = 3, value = 'early', params.w = 3
        wait for = '30s'
        put via = 4, value = 'late', params.w = 3
        get expect.values = ['early']";
    let took = passes(steps, "cluster.disk_latency = '100ms'").steps[2].elapsed_ms;
    assert!((200.0..210.0).contains(&took), "{took}");
}

#[test]
fn a_release_with_a_count_delivers_the_oldest_and_holds_the_rest() {
    let [none, a, b] = ["[]", "['b']", "['c']"].map(|values| format!("peek expect.replicas = [[7, 3, 'primary', {values}], [8, 4, 'primary', ['d']], [9, 5, 'primary', ['d']]]"));
    let steps = format!(
        "hold messages = 'put', to = 3
        put via = 4, value = 'a'
        put via = 4, value = 'b'
        put via = 4, value = 'c'
        put via = 4, value = 'd'
        {none}
        release count = 2
        {a}
        release messages = 'put', count = 1
        {b}"
    );
    passes(&steps, "gap = '10ms'");
}

#[test]
fn the_transfer_limit_paces_handoff() {
    let steps = "stop node = 3\nfill count = 200\nstart node = 3\nwait until = 'handoff'";
    let waited = |limit| {
        let tables = format!(
            "cluster = {{ anti_entropy = false, disk_latency = '1s', transfer_limit = {limit} }}"
        );
        let run = passes(steps, &tables);
        run.steps[3].elapsed_ms
    };
    let [none, one, many] = [0, 1, 16].map(waited);
    assert!(none < 1000.0, "{none:?}");
    assert!(one > 2.0 * many, "{one:?} {many:?}");
}
