use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn job(inputs: Value, query: Value) -> Result<Job, JobError> {
    Job::from_json(&json!({"inputs": inputs, "query": query}))
}

fn refusal(inputs: Value, query: Value) -> String {
    let error = job(inputs, query).unwrap_err();
    assert!(error.is_refusal());
    error.to_string()
}

#[test]
fn reads_every_form_of_inputs() {
    let inputs = |inputs| job(inputs, json!([])).unwrap().inputs;
    let Inputs::Bucket { bucket, .. } = inputs(json!(["t", "b"])) else {
        panic!("two strings are a typed bucket");
    };
    assert_eq!(bucket.to_string(), "t/b");

    let list = json!([["b", "k"], ["b", "k", {"n": 1}], ["b", "k", null, "t"]]);
    let Inputs::Keys(keys) = inputs(list.clone()) else {
        panic!("lists are keys");
    };
    assert_eq!(keys.iter().map(Input::to_json).collect::<Value>(), list);

    let range = json!({"bucket": "b", "index": "n_int", "start": 1, "end": "9"});
    assert!(matches!(inputs(range), Inputs::Index(_)));
    for search in [
        json!({"index": "i", "query": "a:b"}),
        json!({"bucket": "i", "query": "a:b", "filter": "c:d"}),
        json!({"module": "yokozuna", "function": "mapred_search", "arg": ["i", "a:b"]}),
    ] {
        assert!(matches!(inputs(search), Inputs::Search(it) if it.index == "i" && it.q == "a:b"));
    }
    let function = json!({"module": "m", "function": "f", "arg": 1});
    assert!(matches!(inputs(function), Inputs::Function { .. }));
}

#[test]
fn a_job_is_written_as_it_was_read() {
    let query = json!([
        {"link": {"bucket": "_", "tag": "t", "keep": true}},
        {"map": {"language": "javascript", "bucket": ["t", "b"], "key": "f", "arg": [1], "keep": false}},
        {"map": {"language": "erlang", "module": "m", "function": "f", "keep": false}},
        {"reduce": {"language": "clojure", "source": "count", "keep": true}},
    ]);
    for inputs in [
        json!({"bucket": "b", "key_filters": [["eq", "k"]]}),
        json!({"bucket": ["t", "b"], "index": "n_int", "start": "1", "end": "9"}),
        json!({"index": "i", "query": "a:b", "filter": "c:d"}),
    ] {
        let json = json!({"inputs": inputs, "query": query, "timeout": 1.5});
        assert_eq!(Job::from_json(&json).unwrap().to_json(), json);
    }
}

#[test]
fn refusals_name_the_field_the_phase_and_the_cause() {
    let not_an_object = JobError::Malformed("The POST body was not a JSON object.\n".into());
    assert_eq!(Job::parse(b"[1]").unwrap_err(), not_an_object);
    assert!(refusal(json!([]), json!([])).ends_with("No inputs were given."));
    assert!(refusal(json!([["b", 1]]), json!([])).contains("field: [\"b\",1]"));
    let untyped = json!({"bucket": "b", "index": "city", "key": "oslo"});
    assert!(refusal(untyped, json!([])).contains("unknown_field_type"));
    for (phase, cause) in [
        (
            json!({"link": {"keep": "yes"}}),
            "not a boolean value in phase 1",
        ),
        (
            json!({"map": {"source": "x"}}),
            "No \"language\" was specified",
        ),
        (json!({"map": {"language": "cobol"}}), "Unknown language"),
        (
            json!({"reduce": {"language": "javascript", "bucket": "b"}}),
            "No function",
        ),
        (json!({"fold": {}}), "Expected {\"map\""),
    ] {
        let message = refusal(json!("b"), json!([{"link": {}}, phase]));
        assert!(message.contains(cause), "{message}");
    }
    let endless = vec![json!({"link": {}}); MAX_PHASES + 1];
    assert!(refusal(json!("b"), endless.into()).contains("at most 1000 phases"));
    let deep = Job::parse(&[b'['; 100_000]).unwrap_err();
    assert!(deep.to_string().contains("recursion limit"));
}

#[test]
fn key_filters_transform_and_test() {
    let cases = json!([
        [
            [["tokenize", "-_", 2], ["string_to_int"], ["between", 5, 9]],
            "a-_9",
            "a-10"
        ],
        [[["string_to_int"], ["between", 5, 9, false]], "8", "9"],
        [[["less_than", "2"]], "101", "2"],
        [[["to_upper"], ["eq", "AB"]], "aB", "abc"],
        [[["urldecode"], ["eq", "a b/"]], "a+b%2F", "ab"],
        [[["string_to_float"], ["greater_than", 2]], "2.5", "2.0"],
        [
            [
                ["string_to_float"],
                ["float_to_string"],
                ["ends_with", "0e+01"]
            ],
            "15.0",
            "1.5"
        ],
        [
            [["string_to_int"], ["int_to_string"], ["set_member", 7, "8"]],
            "007",
            "9"
        ],
        [[["similar_to", "kitten", 1]], "mitten", "sitting"],
        [[["not", [["matches", "^g.*3$"]]]], "g4", "g23"],
        [[["or", [["eq", "x"]], [["starts_with", "y"]]]], "yz", "xz"],
        [
            [[
                "and",
                [["matches", "^\\d+$"]],
                [["string_to_int"], ["neq", 1]]
            ]],
            "2",
            "two"
        ],
    ]);
    for case in cases.as_array().unwrap() {
        let filter = KeyFilter::parse(&case[0]).unwrap();
        let accepts = |at: usize| filter.accepts(case[at].as_str().unwrap().as_bytes());
        assert_eq!((accepts(1), accepts(2)), (Ok(true), Ok(false)), "{case}");
    }
}

#[test]
fn a_key_filter_that_cannot_work_says_why() {
    let unknown = KeyFilter::parse(&json!([["not", [["nosuch", 1]]]])).unwrap_err();
    assert_eq!(unknown.to_json(), json!({"bad_filter": "nosuch"}));
    let filter = KeyFilter::parse(&json!([["string_to_int"], ["eq", 1]])).unwrap();
    let error = filter.accepts(b"one").unwrap_err().to_string();
    assert!(error.ends_with("\"one\": it is not a 64-bit integer"));
}

#[test]
fn erlang_reduces() {
    let marker = json!({"not_found": {"bucket": "b", "key": "k", "keydata": "undefined"}});
    let cases = json!([
        ["reduce_sum", [1, marker, 9007199254740992u64], [9007199254740993u64]],
        ["reduce_sum", [1, 0.5], [1.5]],
        ["reduce_count_inputs", [20, "x", 0.5], [22]],
        ["reduce_string_to_integer", ["-3", 4, marker], [-3, 4]],
        ["reduce_set_union", [1, "1", 1], [1, "1"]],
        ["reduce_sort", ["a", [1], {}, true, null, 10, 2.5], [2.5, 10, null, true, {}, [1], "a"]],
        ["reduce_identity", [["b", "1"], ["b", "2", "tag"]], [["b", "2"], ["b", "1"]]],
        ["reduce_plist_sum", [["a", 1], [["b", 2], ["a", 3]], {"b": 1}], [["a", 4], ["b", 3]]],
        ["reduce_sum", ["1"], null],
        ["reduce_string_to_integer", ["1.0"], null],
    ]);
    for case in cases.as_array().unwrap() {
        let reduce = erlang::reduce_function(erlang::MODULE, case[0].as_str().unwrap()).unwrap();
        let outputs = reduce(case[1].as_array().unwrap().clone());
        assert_eq!(json!(outputs.ok()), case[2], "{case}");
    }
}

#[test]
fn reads_a_walk() {
    let steps = WalkStep::parse_path("/my+pets,%5F,1/_,_,_/").unwrap();
    assert_eq!(steps[0].links.bucket.as_deref(), Some(&b"my pets"[..]));
    assert_eq!(steps[0].links.tag.as_deref(), Some(&b"_"[..]));
    assert_eq!(
        (steps[0].keep, &steps[1].links),
        (true, &LinkFilter::default())
    );
    for bad in ["", "a,b", "a,b,1/c", "a,,1"] {
        assert_eq!(WalkStep::parse_path(bad), Err(BadWalk));
    }
}

/// JSON made of the words that jobs use, so that much of it gets past the first checks.
fn joblike() -> impl Strategy<Value = Value> {
    const WORDS: &str = "bucket key index n_int start end query key_filters module function arg \
        map reduce link keep language javascript erlang source name and or not between tokenize \
        matches similar_to string_to_int string_to_float float_to_string set_member ( é";
    let word = || prop::sample::select(WORDS.split(' ').collect::<Vec<_>>());
    let leaf = prop_oneof![
        4 => word().prop_map(Value::from),
        1 => (-2i64..4).prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<bool>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        let fields = prop::collection::vec((word(), inner.clone()), 0..4);
        let list = prop::collection::vec(inner, 0..4);
        prop_oneof![
            list.prop_map(Value::from),
            fields.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_job_is_read_or_refused_with_a_cause(
        inputs in joblike(), query in joblike(), timeout in joblike(), cut in any::<(usize, u8)>(),
    ) {
        let json = json!({"inputs": inputs, "query": query, "timeout": timeout});
        let mut text = json.to_string().into_bytes();
        let whole = Job::parse(&text).map(drop);
        prop_assert_eq!(&whole, &Job::from_json(&json).map(drop));
        let at = cut.0 % text.len();
        text[at] = cut.1;
        let filtered = KeyFilter::parse(&inputs).and_then(|filter| filter.accepts(b"1.5"));
        let alone = job(inputs, json!([])).map(drop);
        for error in [whole, alone, Job::parse(&text).map(drop), filtered.map(drop)] {
            prop_assert!(error.err().is_none_or(|error| error.to_string().len() > 20));
        }
    }

    #[test]
    fn the_order_of_terms_is_total(mut values in prop::collection::vec(joblike(), 3)) {
        values.sort_by(order::compare);
        prop_assert!(order::compare(&values[0], &values[2]).is_le());
        prop_assert!(order::compare(&values[1], &values[0]).is_ge());
    }
}

#[test]
fn a_searchs_filters_stay_apart() {
    for (filter, count) in [
        (json!([]), 0),
        (json!("a:1"), 1),
        (json!(["a:1", "-b:2"]), 2),
    ] {
        let inputs = json!({"index": "i", "query": "*:*", "filter": filter});
        let job = Job::from_json(&json!({"inputs": inputs, "query": []})).unwrap();
        assert!(matches!(&job.inputs, Inputs::Search(search) if search.fq.len() == count));
        assert_eq!(job.to_json()["inputs"], inputs);
    }
}
