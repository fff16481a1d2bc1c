//! Bad input names its line and its cause.

use super::*;

/// `text`, as the second line of a file, is refused there with an error that holds `words`.
#[track_caller]
fn refused(text: &str, words: &str) {
    let error = format!("title = 'x'\n{text}")
        .parse::<Scenario>()
        .expect_err(text);
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(error.location().unwrap().line, Some(2), "{error}");
}

#[test]
fn bad_tables() {
    for (text, words) in [
        ("clutser.nodes = 3", "did you mean `cluster`?"),
        ("defaults.steps = []", "move it above the first [table]"),
        ("cluster.nodes = 0", "cannot have 0 nodes"),
        ("cluster.nodes = 257", "limit of 256"),
        ("cluster.nodes = 1000000000000", "limit"),
        ("cluster.nodes = 2.5", "whole number"),
        ("cluster.ring_size = 48", "power of two"),
        ("cluster.owners = [1, 2]", "2 owners are listed for 32"),
        ("cluster.backend = 'levledb'", "did you mean `leveldb`?"),
        ("cluster.zones = { a = [1], b = [1] }", "already in a zone"),
        ("cluster.detect_after = '9s..1s'", "runs backwards"),
        ("gap = 30", "needs a unit"),
        ("format = 3\nnovelty = 1", "install a newer ringsim"),
        ("defaults.r = 4", "above n_val = 3"),
        ("defaults = { r = 1, r_val = 2 }", "given twice"),
        ("defaults.datatype = 'set'", "only a bucket type"),
        (
            "buckets.b.n_val = 1\n[defaults]\nw = 2",
            "w = 2 is above n_val = 1",
        ),
        ("types.t.last_write_wins = true", "add dvv_enabled = false"),
        ("network.loss = 5", "0 to 1"),
        (
            "network.latency = { paretto = {} }",
            "did you mean `pareto`?",
        ),
        (
            "network.links = [{ from = 'east' }]",
            "no node or zone `east`",
        ),
        ("workloads = [{ rate = 0 }]", "above 0"),
        (
            "workloads = [{ rate = 1e6, duration = '1h' }]",
            "past the limit",
        ),
        (
            "workloads = [{ reads = 0.8, deletes = 0.3 }]",
            "more than 1",
        ),
        ("workloads = [{ kind = 'visibility' }]", "needs delays"),
        (
            "expect.holds = ['linearisable']",
            "did you mean `linearizable`?",
        ),
        (
            "expect = { holds = 'converges', violated = 'converges' }",
            "under both",
        ),
        ("variants.v.cluster.nods = 3", "did you mean `nodes`?"),
        ("key = “k”", "curly quotes"),
        ("seed =\u{a0}1", "no-break spaces"),
        ("title = 'y'", "not valid TOML"),
    ] {
        refused(text, words);
    }
}

#[test]
fn bad_steps() {
    for (step, words) in [
        ("value = 'x'", "`do` is missing"),
        ("do = 'gett'", "did you mean `get`?"),
        ("do = 'get', context = 'c'", "unknown key `context`"),
        ("do = 'heal', expct = {}", "did you mean `expect`?"),
        (
            "do = 'get', params = { max_result = 1 }",
            "did you mean `max_results`?",
        ),
        ("do = 'get', via = 6", "the nodes are 1 to 5"),
        ("do = 'get', via = 'primry:1'", "did you mean `primary`?"),
        ("do = 'get', type = 'sets'", "declare it with [types.sets]"),
        (
            "do = 'put', context = 'c', save = 'c'",
            "no earlier step saves",
        ),
        ("do = 'put', value = { hex = 'abc' }", "bad hex"),
        ("do = 'stop', node = 0", "numbered from 1"),
        ("do = 'stop', node = 1, params = { r = 1 }", "not a request"),
        ("do = 'disk', fail = true", "names no node"),
        ("do = 'wipe', node = 1, partition = 32", "from 0 to 31"),
        ("do = 'partition', groups = [[1, 2], [2]]", "listed twice"),
        ("do = 'mapred', job = { inputs = 'b' }", "not valid"),
        ("do = 'mapred', job = '{'", "not valid JSON"),
        ("do = 'update', op = { add = 'x' }", "datatype"),
        ("do = 'wait'", "exactly one"),
        ("do = 'wait', until = 'quite'", "did you mean `quiet`?"),
        ("do = 'index', index = 'a_int'", "exactly one"),
        ("do = 'restore', name = 'x'", "no earlier step takes"),
        ("do = 'props', props = { w = 4 }", "above n_val"),
        ("do = 'fill', count = 99999999999", "past the limit"),
        (
            "do = 'repeat', times = 9999, steps = [{ do = 'repeat', times = 9999, steps = [] }]",
            "past the limit",
        ),
        (
            "do = 'repeat', times = 2, steps = [{ do = 'wait', for = '3000d' }]",
            "simulated time",
        ),
    ] {
        refused(&format!("steps = [{{ {step} }}]"), words);
    }
}

#[test]
fn a_request_may_ask_for_more_than_n_and_a_joined_node_exists() {
    let text = "steps = [{ do = 'join', node = 6 }, { do = 'get', via = 6, params = { r = 9 } }]";
    assert_eq!(parse(text).steps[1].params.store.r, Some(Quorum::Count(9)));
}

#[test]
fn deep_nesting_is_refused() {
    let nest = |levels| {
        let open = "{ do = 'repeat', times = 1, steps = [".repeat(levels);
        format!("steps = [{open}{{ do = 'get' }}{}]", "] }".repeat(levels))
    };
    assert_eq!(
        parse(&nest(limits::NESTING)).all_steps().count(),
        limits::NESTING + 1
    );
    refused(&nest(limits::NESTING + 1), "nested past the limit");
    assert!(nest(10_000).parse::<Scenario>().is_err());
}

#[test]
fn json_errors_have_lines_too() {
    let load = |text| Scenario::parse("s.json", text, &LoadOptions::default()).unwrap_err();
    let unknown = load(
        "{\"title\": \"a \\\"}\",\n \"steps\": [{\"do\": \"get\"},\n {\"do\": \"get\", \"vai\": 1}]}",
    );
    insta::assert_snapshot!(unknown.render(false));
    assert_eq!(load("{\n\"seed\": 1,\n}").location().unwrap().line, Some(3));
}
