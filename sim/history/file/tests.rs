use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::history::record::LONGEST_VALUE;
use crate::history::{
    Access, Action, Call, Context, Data, History, Hit, Over, Query, Term, ValueId,
};

fn parse(bytes: impl AsRef<[u8]>, model: Model) -> Result<Imported, String> {
    let options = Options {
        model,
        ..Options::default()
    };
    Imported::parse(Path::new("h"), bytes.as_ref(), &options).map_err(|error| error.to_string())
}

fn accesses(imported: &Imported) -> impl Iterator<Item = &Access> {
    let Contents::Registers(accesses) = &imported.contents else {
        panic!("the model has no registers");
    };
    accesses.iter().map(|(_, access)| access)
}

/// The operations of a history in words, with `?` after those that are uncertain.
fn effects_in(text: &str, dialect: Option<Dialect>) -> Vec<String> {
    let options = Options {
        model: Model::CasRegister,
        dialect,
        ..Options::default()
    };
    let imported = Imported::parse(Path::new("h"), text.as_bytes(), &options).unwrap();
    let describe = |access: &Access| {
        let words = imported.describe(access);
        let mark = if access.is_certain() { "" } else { "?" };
        format!(
            "{}{mark}",
            &words["the ".len()..words.find(" invoked").unwrap()]
        )
    };
    accesses(&imported).map(describe).collect()
}

fn effects(text: &str) -> Vec<String> {
    effects_in(text, None)
}

const NONE: [&str; 0] = [];

const JSON: &str = r#"{"process":0,"type":"invoke","f":"write","value":3}
{"process":"nemesis","type":"info","f":"start","value":{"cut":[1.5,true]}}
{"process":0,"type":"ok","f":"write","value":3}
{"process":1,"type":"invoke","f":"cas","value":[3,"a\n"]}
{"process":1,"type":"info","f":"cas","value":"timed-out"}
{"process":0,"type":"invoke","f":"read"}
{"process":0,"type":"ok","f":"read","value":3.0}
"#;
const EDN: &str = r#"; a comment
{:process 0, :type :invoke, :f :write, :value 3}
{:process :nemesis :type :info :f :start :value {"n1" #{"n2"}, :at #inst "2020" :c \} :d ##Inf}}
#jepsen.history.Op{:type :ok :process 0 :f :write :value 3N #_:index #_2}
{:process 1, :type :invoke, :f :cas, :value [3 "a\n"]}
{:process 1, :type :info, :f :cas, :value :timed-out}
{:process 0, :type :invoke, :f :read, :value nil}
{:process 0, :type :ok, :f :read, :value 3}
"#;
const LOG: &str = r#"INFO  jepsen.util - 0	:invoke	:write	3
INFO  jepsen.util - :nemesis	:info	:start	Cut off {
INFO [2020-01-01 10:00:00,123] jepsen worker 0 - jepsen.util 0	:ok	:write	3

INFO  jepsen.util - 1 :invoke :cas [3 "a\n"]
INFO  jepsen.util - 1 :info :cas [3 "a\n"] indeterminate: timeout
0	:invoke	:read	nil
0	:ok	:read	3
"#;
/// An error and the nemesis's value may take several lines.
const TABLE: &str = "0\t:invoke\t:write\t3
:nemesis\t:info\t[:start :all]\t{:a 1,
 :b 2}
0\t:ok\t:write\t3
1\t:invoke\t:cas\t[3 \"a\\n\"]
1\t:info\t:cas\t[3 \"a\\n\"]\tindeterminate: it's \"gone
\tat jepsen.util$retry.invoke(util.clj:1)
0\t:invoke\t:read\tnil
0\t:ok\t:read\t3\t:slow
";
/// The crash of a process is a warning and no event, and the analysis lists operations again.
const WHOLE_LOG: &str = "2020-01-01 10:00:00,000{GMT}\tINFO\t[jepsen test runner] jepsen.core: Running test:
{:concurrency 2
 :nemesis :partition}
2020-01-01 10:00:01,000{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:invoke\t:write\t3
2020-01-01 10:00:01,001{GMT}\tINFO\t[jepsen node n1] jepsen.util: 3 tries left
2020-01-01 10:00:01,002{GMT}\tINFO\t[n1 stderr] maelstrom.process: 5 :ok :read 9
2020-01-01 10:00:01,003{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:ok\t:write\t3
2020-01-01 10:00:01,004{GMT}\tINFO\t[jepsen worker 1] jepsen.print: 1\t:invoke\t:cas\t[3 \"a\\n\"]
2020-01-01 10:00:01,005{GMT}\tWARN\t[jepsen worker 1] jepsen.generator.interpreter: Process 1 crashed
java.net.SocketTimeoutException: Read timed out
\tat jepsen.util$retry.invoke(util.clj:1)
2020-01-01 10:00:01,006{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:invoke\t:read\tnil
2020-01-01 10:00:01,007{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:ok\t:read\t3
The prefix was:
0\t:invoke\t:write\t3
0\t:ok\t:write\t3
";

#[test]
fn every_syntax_gives_the_same_operations_however_it_is_saved() {
    let expected = ["write of 3", r#"cas from 3 to "a\n"?"#, "read of 3"];
    let (array, list) = (
        format!("[\n{}]", JSON.trim_end().replace("}\n", "},\n")),
        format!("({EDN})"),
    );
    for text in [JSON, EDN, LOG, TABLE, WHOLE_LOG, &array, &list] {
        assert_eq!(effects(text), expected);
        assert_eq!(
            effects(&format!(
                "\u{feff}\n{}",
                text.trim_end().replace('\n', "\r\n")
            )),
            expected
        );
    }
    assert_eq!(effects(""), NONE);
}

#[test]
fn the_syntax_picks_the_dialect() {
    let edn = "{:process 0 :type :invoke :f :read} {:process 0 :type :ok :f :read :value nil}
               {:process 0 :type :invoke :f :cas :value [0 1]} {:process 0 :type :fail :f :cas}";
    let log = "0 :invoke :read nil\n0 :ok :read nil\n0 :invoke :cas [0 1]\n0 :fail :cas [0 1]";
    assert_eq!(effects(edn), ["read of nil"]);
    assert_eq!(effects(log), ["read of nil"]);
    assert_eq!(effects(&format!("[{edn}]")), NONE);
}

#[test]
fn a_cas_that_fails_with_an_error_saw_nothing() {
    let in_etcd = |text: String| effects_in(&text, Some(Dialect::Etcd));
    let log = |end| in_etcd(format!("0 :invoke :cas [1 2]\n0 :fail :cas {end}"));
    let edn = |end| {
        in_etcd(format!(
            "{{:process 0 :type :invoke :f :cas :value [1 2]}} {{:process 0 :type :fail :f :cas {end}}}"
        ))
    };
    for declined in [log("[1 2]"), edn(""), edn(":value [1 2] :error nil")] {
        assert_eq!(declined, ["failed cas from 1"]);
    }
    for failed in [
        log(":timed-out"),
        log("[1 2]\tno leader"),
        edn(":value [1 2] :error [:no-leader]"),
    ] {
        assert_eq!(failed, NONE);
    }
}

#[test]
fn a_write_has_the_value_of_its_completion() {
    let cases = [
        ("write", "4", ":ok", "5", "write of 5"),
        ("write", "nil", ":ok", "5", "write of 5"),
        ("write", "4", ":ok", "nil", "write of 4"),
        ("write", "4", ":info", "5", "write of 4?"),
        ("cas", "nil", ":ok", "[1 2]", "cas from 1 to 2"),
        ("cas", "[1 2]", ":ok", "true", "cas from 1 to 2"),
    ];
    for (f, given, kind, returned, expected) in cases {
        let log = format!("0 :invoke :{f} {given}\n0 {kind} :{f} {returned}");
        assert_eq!(effects(&log), [expected]);
    }
}

#[test]
fn pairs_of_key_and_value_show_themselves() {
    let write = "0 :invoke :write [7 1]\n0 :ok :write [7 1]\n";
    let cases = [
        ("1 :invoke :read [8 nil]", "write of 1"),
        ("1 :invoke :cas [8 [1 2]]", "write of 1"),
        ("1 :invoke :read nil", "write of [7 1]"),
        (
            "1 :invoke :cas [[7 1] [7 2]]\n2 :invoke :read nil",
            "write of [7 1]",
        ),
    ];
    for (rest, expected) in cases {
        assert_eq!(effects(&format!("{write}{rest}"))[0], expected, "{rest}");
    }
}

#[test]
fn a_malformed_event_is_an_error_with_its_line() {
    let json = r#"{"process":0,"type":"invoke","f":"read"}"#;
    let (edn, log) = (
        "{:process 0 :type :invoke :f :read}",
        "INFO  jepsen.util - 0 :invoke :read nil",
    );
    let deep = format!("{{:value {}", "[".repeat(100_000));
    let cases = [
        (json, r#"{"process":0,"type":"ok""#, "not valid JSON"),
        (json, "oops", "expected an event"),
        (json, json, "its operation of line 1 has not ended"),
        (
            json,
            r#"{"process":1,"type":"ok","f":"read"}"#,
            "did not invoke",
        ),
        (
            json,
            r#"{"process":0,"type":"ok","f":"write"}"#,
            "invoked something else on line 1",
        ),
        (
            json,
            r#"{"process":0,"type":"ok","f":"read"}"#,
            "no `value`",
        ),
        (
            json,
            r#"{"process":0,"type":"done","f":"read"}"#,
            "must be invoke, ok, fail or info",
        ),
        (
            json,
            r#"{"process":1,"type":"invoke","f":"cas","value":[1,2]}"#,
            "use the model cas-register",
        ),
        (
            json,
            r#"{"process":1,"type":"invoke","f":"txn"}"#,
            "unknown function",
        ),
        (json, r#"{"type":"invoke","f":"read"}"#, "no `process`"),
        (json, r#"{"format":2}"#, "use a newer one"),
        (
            edn,
            "{:process 0 :type :ok :f :read :value 1",
            "closing `}`",
        ),
        (
            edn,
            "{:process 0 :type :ok :f :read :value}",
            "has no value",
        ),
        (
            edn,
            "{:process 0 :type :ok :f :read :value \"a}",
            "never closed",
        ),
        (
            edn,
            "{:process 0 :type :ok :f :read :value",
            "not valid EDN",
        ),
        (
            edn,
            "{:process 0 :type :ok :type :fail :f :read}",
            ":type twice",
        ),
        (
            edn,
            "{:process 0 :type :ok :f :read :key 2 :value 1}",
            "on another on line 1",
        ),
        (
            log,
            "INFO  jepsen.util - 0 :ok :read 1x",
            "`1x` is no value",
        ),
        (edn, "[1 2]", "expected an event"),
        (edn, &deep, "nested more than 128 deep"),
        (
            log,
            "INFO  jepsen.util - 0 :ok :read",
            "expected a process, type",
        ),
        (
            log,
            "INFO  jepsen.util - 0 :ok :read 1 2",
            "expected a process, type",
        ),
        (
            log,
            "INFO  jepsen.core - Running test:",
            "another test begins",
        ),
        (
            log,
            "INFO  jepsen.util - 0 :okay :read 1",
            "must be invoke, ok",
        ),
        (
            log,
            "INFO  jepsen.util - 1 :invoke :add 1",
            "use the model set or counter",
        ),
        (
            "0 :invoke :read nil",
            "0 ok :read 1",
            "expected a process, type",
        ),
    ];
    for (good, bad, cause) in cases {
        let error = parse(format!("{good}\n\n{bad}\n{good}\n{good}"), Model::Register).unwrap_err();
        assert!(
            error.starts_with("h, line 3: ") && error.contains(cause),
            "{cause}: {error}"
        );
    }
    assert!(
        parse(b"\xff\xfe{\0", Model::Register)
            .unwrap_err()
            .contains("not UTF-8")
    );
}

/// One of each kind of operation and field.
fn sample() -> History {
    let mut h = History::default();
    let (bucket, typed) = (
        h.bucket(b"default", b"carts", true),
        h.bucket(b"counters", b"hits", true),
    );
    let (key, counter) = (
        h.key(bucket, b"ann", Data::Register),
        h.key(typed, b"\xff", Data::Counter),
    );
    let (call, index, tea, rice) = (
        Call::new(h.client("c"), 2),
        h.name(b"n_int"),
        h.value(b"tea"),
        h.value(b"\"rice\"\n"),
    );
    let put = h.invoke(
        0,
        call,
        Action::Write {
            key,
            value: tea,
            context: Context::None,
            terms: &[(index, Term::Int(7))],
        },
    );
    h.ok(put, 1, &[tea]);
    let late = h.invoke(
        2,
        Call {
            due: Some(1),
            ..call
        },
        Action::Write {
            key,
            value: rice,
            context: Context::None,
            terms: &[],
        },
    );
    let delete = h.invoke(
        2,
        call,
        Action::Delete {
            key,
            context: Context::From(put),
        },
    );
    h.info(late, 3, "timeout");
    h.ok(delete, 3, &[]);
    let get = h.invoke(4, call, Action::Read { key });
    h.ok(get, 5, &[rice, ValueId::ABSENT]);
    let over = Over::Index {
        index,
        low: Term::Int(0),
        high: Term::Int(9),
    };
    let scan = h.invoke(
        6,
        call,
        Action::Scan(Query {
            bucket,
            over,
            regex: None,
            sorted: true,
        }),
    );
    h.ok_scan(
        scan,
        7,
        vec![Hit {
            key,
            term: Some(Term::Int(7)),
        }],
    );
    let job = h.invoke(
        8,
        call,
        Action::Job {
            bucket,
            inputs: Some(vec![key]),
        },
    );
    h.ok_job(job, 9, vec![(key, rice)]);
    let increment = h.invoke(
        10,
        call,
        Action::Increment {
            key: counter,
            by: -2,
        },
    );
    h.fail(increment, 11, "overload");
    h.invoke(12, call, Action::ReadCounter { key: counter });
    h
}

/// When the format changes, these stay as they are and new ones are added.
const FORMAT_1: [(Format, &str); 2] = [
    (Format::JsonLines, include_str!("fixtures/format-1.jsonl")),
    (Format::Edn, include_str!("fixtures/format-1.edn")),
];

#[test]
fn format_1_is_written_and_read() {
    for (format, fixture) in FORMAT_1 {
        let mut written = Vec::new();
        sample().write(format, &mut written).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), fixture);
        let imported = parse(fixture, Model::Register).unwrap();
        let described: Vec<_> = accesses(&imported)
            .map(|access| imported.describe(access))
            .collect();
        assert_eq!((imported.operations, described.len()), (8, 4));
        assert_eq!(
            described[3],
            r#"the read of siblings ["\"rice\"\n" nil] invoked on line 7"#
        );
    }
}

#[test]
fn long_values_are_abbreviated_and_stay_distinct() {
    let mut history = History::default();
    let [a, b, again] = [b'a', b'b', b'a']
        .map(|last| history.value(&[&[b'x'; LONGEST_VALUE][..], &[last]].concat()));
    assert!(a != b && a == again);
    assert!(history.value_bytes(a).unwrap().len() < 100);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn no_damage_to_a_file_causes_a_panic(
        text in prop::sample::select(vec![JSON, EDN, LOG, TABLE, WHOLE_LOG, FORMAT_1[0].1, FORMAT_1[1].1]),
        model in prop::sample::select(vec![Model::Register, Model::CasRegister, Model::Kv, Model::Set, Model::Counter]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..40usize, r#"[\[\](){}"\\#_:;, \n0é\x00-]{0,4}"#), 1..4),
        cut in any::<prop::sample::Index>(),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + removed.saturating_sub(25)), inserted.bytes());
        }
        for bytes in [&bytes, &bytes[..cut.index(bytes.len() + 1)]] {
            if let Err(error) = parse(bytes, model) {
                prop_assert!(error.starts_with("h, line "), "{}", error);
            }
        }
    }
}
