//! Secondary indexes and listings, from scenario to verdict.

use std::collections::BTreeSet;

use ringsim::check::Verdict;
use ringsim::run::{Run, run};
use ringsim::scenario::{Check, LoadOptions, Scenario};
use ringsim::store::{Cause, Response};
use ringsim::trace::What;

use crate::support::{Sandbox, misses_on_seeds, scenario, traced};

#[track_caller]
pub fn passes(text: &str, seeds: u64) -> Run {
    let scenario: Scenario = text.parse().unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(misses_on_seeds(&scenario, 1..=seeds), None);
    run(&scenario, 1).unwrap()
}

/// The keys that a step returned, in order, with spaces between them.
pub fn keys(run: &Run, step: usize) -> String {
    let keys: Vec<_> = run.steps[step]
        .answer
        .keys
        .iter()
        .map(ToString::to_string)
        .collect();
    keys.join(" ")
}

/// The numbers of keys that the last step of a scenario returns on 30 seeds.
fn counts(scenario: &Scenario) -> Vec<usize> {
    let count = |seed| {
        let run = run(scenario, seed).unwrap();
        assert!(run.passed(), "seed {seed}: {:?}", run.misses);
        run.steps.last().unwrap().answer.keys.len()
    };
    (1..=30)
        .map(count)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn pages_lose_what_is_deleted_ahead_of_them_and_one_query_does_not() {
    let name = "articles/002-deletes-during-scan";
    let paged = Scenario::load(name).unwrap();
    assert_eq!(counts(&paged), [98]);
    let report = run(&paged, 1).unwrap().steps[1]
        .answer
        .scan
        .clone()
        .unwrap();
    assert_eq!(
        report.to_string(),
        "97 right; 3 changed during the scan (15, 67, 86)"
    );
    let variant = Some("one-query".into());
    let options = LoadOptions {
        variant,
        ..LoadOptions::default()
    };
    assert_eq!(counts(&Scenario::load_with(name, &options).unwrap()), [100]);
}

#[test]
fn races_go_both_ways() {
    assert_eq!(
        counts(&Scenario::load("articles/002-racing-deletes").unwrap()),
        [97, 98]
    );
    assert_eq!(
        counts(&Scenario::load("articles/002-racing-insert").unwrap()),
        [100, 101]
    );
}

#[test]
fn only_a_live_cursor_sees_a_later_delete_sorted_or_not() {
    for (backend, count) in [("memory", 2999), ("leveldb", 3000)] {
        let scenario = format!(
            r#"cluster = {{ backend = "{backend}", ring_size = 8 }}
            steps = [
              {{ do = "fill", count = 3000, index = "n_int", params = {{ w = "all" }} }},
              {{ do = "index", index = "n_int", range = [0, 3000], expect = {{ count = {count} }},
                 during = [{{ after = 50, steps = [{{ do = "delete", key = "2900" }}] }}] }},
              {{ do = "fill", from = 2900, count = 1, index = "n_int", params = {{ w = "all" }} }},
              {{ do = "index", index = "n_int", range = [0, 3000], params = {{ pagination_sort = true }},
                 during = [{{ after = 50, steps = [{{ do = "delete", key = "2800" }}] }}], expect = {{ count = {count} }} }},
            ]"#
        );
        passes(&scenario, 2);
    }
}

#[test]
fn queries_answer_as_riak_does() {
    let run = passes(
        r#"defaults = { w = "all", dw = "all" }
        types.kept = {}
        steps = [
          { do = "put", key = "ann", indexes = { age_int = [30], City_bin = ["oslo"] } },
          { do = "put", key = "bob", indexes = { age_int = [9], city_bin = ["paris", "lima"] } },
          { do = "put", key = "cat", indexes = { age_int = ["1180591620717411303424"], city_bin = ["oslo"] } },
          { do = "index", index = "CITY_bin", range = ["a", "z"], params = { max_results = 1 } },
          { do = "index", index = "city_bin", term = "oslo", params = { max_results = 1, return_terms = true }, expect = { keys = ["ann", "cat"] } },
          { do = "index", index = "age_int", range = [9, 30], params = { pagination_sort = true, return_terms = true }, expect = { result = [{ 9 = "bob" }, { 30 = "ann" }] } },
          { do = "index", index = "age_int", range = [30, 9], expect = { keys = [] } },
          { do = "index", index = "age_int", term = "1180591620717411303425", expect = { keys = [] } },
          { do = "index", index = "age_int", range = [0, 99], params = { continuation = "g2gCYQltAAAAA2JvYg==" }, expect = { keys = ["ann"] } },
          { do = "index", index = "city_bin", range = ["a", "z"], params = { term_regex = "^l|z" }, expect = { keys = ["bob"] } },
          { do = "index", index = "$key", range = ["b", "d"], params = { max_results = 1 }, expect = { keys = ["bob", "cat"] } },
          { do = "index", index = "$key", range = ["a", "z"], params = { term_regex = "n$" }, expect = { keys = ["ann"] } },
          { do = "index", index = "$key", term = "bob", expect = { keys = ["bob"] } },
          { do = "put", key = "ann", indexes = { age_int = [31] } },
          { do = "put", key = "dan" },
          { do = "index", index = "city_bin", term = "oslo", expect = { keys = ["cat"] } },
          { do = "index", index = "$bucket", params = { max_results = 2 }, expect = { keys = ["ann", "bob", "cat", "dan"] } },
          { do = "put", type = "kept", bucket = "b", key = "k", value = "1", indexes = { t_bin = ["x"] } },
          { do = "put", type = "kept", bucket = "b", key = "k", value = "2", indexes = { t_bin = ["x", "y"] } },
          { do = "index", type = "kept", bucket = "b", index = "t_bin", range = ["a", "z"], expect = { keys = ["k", "k"] } },
          { do = "buckets", type = "kept", expect = { keys = ["b"] } },
          { do = "buckets", expect = { count = 1, missing = ["b"] } },
          { do = "index", index = "age", term = 1, expect = { outcome = "unknown_field_type" } },
          { do = "index", index = "age_int", term = "old", expect = { outcome = "field_parsing_failed" } },
          { do = "index", index = "age_int", term = 1, params = { term_regex = "1" }, expect = { outcome = "invalid_term_regex" } },
          { do = "index", index = "age_int", term = 1, params = { continuation = "junk" }, expect = { outcome = "invalid_continuation" } },
        ]
        expect.holds = ["scans-complete", "scans-snapshot"]"#,
        5,
    );
    assert_eq!(keys(&run, 3), "bob ann cat bob");
}

#[test]
fn the_pages_of_a_quiet_index_add_up_to_the_whole_query() {
    for case in (0..24).map(|case| Cause(case).named("pages")) {
        let draw = |what, low, high| case.named(what).between(low, high);
        let put = |key: u64| {
            let term = |which| case.with(key).with(which).below(12);
            let indexes = format!("{{ t_int = [{}, {}] }}", term(1), term(2));
            format!(r#"{{ do = "put", key = "{key}", indexes = {indexes} }},"#)
        };
        let puts: String = (0..draw("keys", 0, 250)).map(put).collect();
        let query = [
            r#"index = "t_int", range = [2, 10]"#,
            r#"index = "t_int", term = 3"#,
            r#"index = "$key", range = ["1", "5"]"#,
            r#"index = "$bucket""#,
        ][draw("query", 0, 3) as usize];
        let backend = ["leveldb", "memory"][draw("backend", 0, 1) as usize];
        let (n, size) = (draw("n", 1, 5), draw("size", 1, 12).pow(2));
        let run = passes(
            &format!(
                r#"cluster = {{ ring_size = 8, backend = "{backend}" }}
                defaults = {{ n_val = {n}, w = "all" }}
                expect.holds = ["scans-complete", "scans-snapshot"]
                steps = [
                  {{ do = "repeat", times = 1, steps = [{puts} {{ do = "wait", for = "1s" }}] }},
                  {{ do = "index", {query}, params = {{ pagination_sort = true }} }},
                  {{ do = "index", {query}, params = {{ max_results = {size}, stream = true }} }},
                ]"#
            ),
            0,
        );
        assert!(run.passed(), "{:?}", run.misses);
        assert_eq!(keys(&run, 1), keys(&run, 2));
    }
}

#[test]
fn a_sorted_stream_comes_in_uneven_chunks() {
    let steps = "fill count = 3000, index = 'n_int', params.w = 'all'
        index index = 'n_int', range = [0, 3000], params = { stream = true, pagination_sort = true }";
    let (_, events) = traced(&scenario(steps, ""), 1);
    let sizes = events.iter().filter_map(|event| match &event.what {
        What::Responded(Response::Chunk(hits)) => Some(hits.len()),
        _ => None,
    });
    let distinct: BTreeSet<_> = sizes.collect();
    assert!(distinct.len() > 2, "{distinct:?}");
}

#[test]
fn a_scan_takes_time_in_proportion_to_what_it_reads() {
    let run = passes(
        r#"network.latency = "10us"
        cluster.ring_size = 8
        steps = [
          { do = "fill", count = 5000, index = "n_int" },
          { do = "index", index = "n_int", range = [1, 500], expect = { count = 500 } },
          { do = "index", index = "n_int", range = [1, 5000], expect = { count = 5000 } },
        ]"#,
        1,
    );
    let ratio = run.steps[2].elapsed_ms / run.steps[1].elapsed_ms;
    assert!((7.0..12.0).contains(&ratio), "{ratio}");
}

#[test]
fn listings_show_tombstones_until_they_are_reaped_and_bitcask_has_no_indexes() {
    let steps = r#"steps = [
      { do = "fill", count = 2, index = "n_int", params = { w = "all" } },
      { do = "delete", key = "1", params = { w = "all" } },
      { do = "keys", expect = { keys = ["1", "2"] } },
      { do = "index", index = "n_int", range = [1, 2], expect = EXPECTED },
      { do = "wait", for = "4s" },
      { do = "keys", expect = { keys = ["2"] } },
    ]"#;
    passes(&steps.replace("EXPECTED", r#"{ keys = ["2"] }"#), 5);
    let refused = steps.replace("EXPECTED", r#"{ outcome = "indexes_not_supported" }"#);
    passes(&format!("{refused}\ncluster.backend = 'bitcask'"), 5);
}

#[test]
fn a_returning_node_spoils_answers_unless_it_is_left_out_of_coverage() {
    let scenario = |participate| {
        format!(
            r#"cluster = {{ nodes = 4, anti_entropy = false }}
            steps = [
              {{ do = "hold", messages = "handoff" }},
              {{ do = "stop", node = 3 }},
              {{ do = "fill", count = 100, index = "n_int", params = {{ w = "all" }} }},
              {{ do = "coverage", node = 3, participate = {participate} }},
              {{ do = "start", node = 3 }},
              {{ do = "wait", until = "detection" }},
              {{ do = "index", index = "n_int", range = [1, 100] }},
            ]"#
        )
    };
    assert_eq!(counts(&scenario(false).parse().unwrap()), [100]);
    let spoilt = passes(&scenario(true), 0);
    assert_eq!(
        spoilt.verdict(Check::ScansComplete),
        Some(Verdict::Violated)
    );
    assert!(spoilt.steps[6].answer.scan.as_ref().unwrap().missing.count > 0);
}

#[test]
fn a_vnode_that_is_lost_is_not_replaced_but_the_next_page_is_planned_anew() {
    passes(
        r#"cluster.ring_size = 8
        steps = [
          { do = "fill", count = 1000, index = "n_int", params = { w = "all" } },
          { do = "keys", expect = { outcome = "timeout" }, during = [{ after = 1, steps = [{ do = "kill", node = [2, 3, 4, 5] }] }] },
          { do = "start", node = [2, 3, 4, 5] },
          { do = "wait", until = "detection" },
          { do = "index", index = "n_int", range = [1, 1000], params = { max_results = 100, timeout = "1s" }, expect = { count = 1000 }, during = [
            { after = 200, steps = [{ do = "kill", node = 2 }] },
            { after = 150, steps = [{ do = "wait", for = "1m" }, { do = "wait", until = "quiet" }] },
          ] },
          { do = "keys", expect = { outcome = "connection_closed" }, during = [{ after = 1, steps = [{ do = "kill", node = 1 }, { do = "start", node = 1 }] }] },
        ]"#,
        3,
    );
}

#[test]
fn steps_that_a_scan_never_reaches_are_pointed_out() {
    let run = passes(
        r#"steps = [{ do = "keys", during = [{ after = 5, steps = [{ do = "ping" }] }] }]"#,
        0,
    );
    assert!(run.warnings[0].message.contains("after result 5 never ran"));
}

#[test]
fn many_scans_over_links_that_duplicate_and_reorder_stay_exact() {
    let run = passes(
        r#"cluster.ring_size = 8
        network.ordered = false
        steps = [
          { do = "fill", count = 600, index = "n_int", params = { w = "all" } },
          { do = "link", duplicate = 0.3 },
          { do = "repeat", times = 40, steps = [
            { do = "index", background = "scan", index = "n_int", range = [1, 600], params = { pagination_sort = true }, expect = { count = 600, within = "1s" } },
          ] },
        ]"#,
        2,
    );
    assert_eq!(run.verdict(Check::ScansComplete), Some(Verdict::Holds));
}

#[test]
fn the_workload_finds_that_scans_are_complete_on_a_healthy_cluster_but_no_snapshots() {
    let run = passes(
        r#"defaults = { w = "all", dw = "all" }
        expect = { holds = ["scans-complete", "available"], violated = ["scans-snapshot"] }
        [[workloads]]
        kind = "index"
        keys = 20
        reads = 0.2
        deletes = 0.4
        params = { max_results = 3 }"#,
        3,
    );
    assert_eq!(run.metrics["operations"], 1000.0);
}

#[test]
fn the_command_shows_the_class_of_each_key() {
    let sandbox = Sandbox::new();
    let shown = sandbox.run("run articles/002-deletes-during-scan").exits(0);
    let classes = "  97 right; 3 changed during the scan (15, 67, 86)\n";
    assert!(shown.stdout.contains(classes), "{}", shown.stdout);
    let json = sandbox
        .run("run articles/002-deletes-during-scan --json")
        .json();
    assert_eq!(json["steps"][1]["scan"]["changed"]["count"], 3);
}
