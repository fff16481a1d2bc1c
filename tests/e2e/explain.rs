//! `ringsim explain`: each incident's explanation names its cause, and so do those of random runs.

use ringsim::explain::{Effect, Explanation, Mechanism, Mechanism::*, Question, explain};
use ringsim::scenario::{Check, LoadOptions, Scenario};

use crate::support::Sandbox;

/// An incident, the mechanisms of its causes, words that must be said, and a setting that helps.
type Incident = (
    &'static str,
    &'static [Mechanism],
    &'static [&'static str],
    &'static str,
);

const SIBLINGS: &str = "allow_mult = true, dvv_enabled = true";
const KEEP: &str = "cluster.delete_mode = \"keep\"";
const EPOCHS: &str = "cluster.bugs without \"no-key-epochs\"";

#[rustfmt::skip]
const INCIDENTS: [Incident; 25] = [
    ("conditional-puts-both-succeed", &[ConditionsRaced], &["if_none_match", "both found nothing"], ""),
    ("coordinator-forgets-its-clock", &[ReissuedCounter], &["wiped", "reissued counter 1"], EPOCHS),
    ("counter-double-counts-on-retry", &[FailedWriteStored], &["was dropped", "made 2"], ""),
    ("deleted-key-returns-after-handoff", &[ReapedTooSoon], &["survived on fallback", "handoff brought"], KEEP),
    ("deleted-key-stays-in-listings", &[UnreapedTombstone], &["while a fallback is involved"], ""),
    ("doomstone-from-fallback", &[ReissuedCounter], &["reaped", "tombstone survived on fallback"], EPOCHS),
    ("doomstone-on-crashed-primary", &[ReissuedCounter], &["lost the timer", "read repair brought"], EPOCHS),
    ("failed-write-beats-successful-write", &[FailedWriteStored], &["(2 of 3)", "refused", "read repair spread"], ""),
    ("index-results-vary-between-queries", &[SingleReplica], &["force_remove", "starting empty"], "cluster.anti_entropy = true"),
    ("index-results-worsen-when-node-returns", &[SingleReplica], &["node 4 had looked down", "handoff had not"], ""),
    ("insufficient-vnodes-available", &[NoCoverage], &["no live primary", "never uses fallbacks"], ""),
    ("keys-deleted-during-paginated-scan", &[NoSnapshot], &["3 pages", "k10\" (returned)"], ""),
    ("latency-at-start-of-silent-partition", &[Stall], &["1 of 3", "was silent", "3.0s late"], "cluster.detect_after = \"2s\""),
    ("loss-despite-pr-pw-quorum", &[LaterTimestamp, FailedWriteStored], &["timeout", "was silent"], SIBLINGS),
    ("lww-loss-on-healthy-cluster", &[LaterTimestamp], &["before the put of \"[1]\" was made"], SIBLINGS),
    ("lww-loss-under-partition", &[QuorumMissedWrite, LaterTimestamp], &["fallback starts empty", "had found nothing"], ""),
    ("mapreduce-not-found-inputs", &[NotFoundMarker], &["\"k3\"", "[object Object]"], ""),
    ("not-found-then-found", &[QuorumMissedWrite], &["fallback starts empty", "set off read repair"], "r = 1, notfound_ok = false"),
    ("old-backup-resurrects-deleted-keys", &[ReapedTooSoon], &["restore of a backup brought \"old b\"", "merges"], KEEP),
    ("one-forwarded-put-makes-siblings", &[CoordinatedTwice], &["was dropped", "3.0s"], "cluster.retry_put_coordinator_failure = false"),
    ("pw-met-by-unreachable-primary", &[TooFewPrimaries, TooFewReplicas], &["pw = 3 on the replies of 2"], "cluster.bugs without \"primary-quorums-ignore-replies\""),
    ("re-reduce-miscounts", &[ReReduce], &["5 times for 100 inputs"], ""),
    ("read-repair-rewinds-coordinator-clock", &[ReissuedCounter], &["old copy, \"v2\"", "reissued counter 3"], "cluster.bugs without \"no-epoch-on-repair\""),
    ("sibling-explosion-without-dvv", &[SiblingsWithoutDots, Siblings], &["99 siblings"], "dvv_enabled = true"),
    ("tombstone-reap-loses-race", &[UnreapedTombstone], &["repaired instead of reaping"], "cluster.bugs without \"repair-prevents-reap\""),
];

fn mechanisms(explanation: &Explanation) -> Vec<Mechanism> {
    explanation.why.iter().map(|it| it.mechanism).collect()
}

fn words(explanation: &Explanation) -> String {
    let reasons = explanation.why.iter().chain(&explanation.besides);
    Vec::from_iter(reasons.map(|it| it.text.as_str())).join("\n")
}

fn explained(text: &str, check: Check) -> Explanation {
    let question = Question {
        check: Some(check.into()),
        reruns: false,
    };
    explain(&text.parse().unwrap(), 1, question).unwrap()
}

#[test]
fn each_incident_is_given_its_cause_and_its_remedy() {
    for (name, causes, phrases, remedy) in INCIDENTS {
        let scenario = Scenario::load(format!("incidents/{name}")).unwrap();
        let question = Question {
            check: None,
            reruns: !remedy.is_empty(),
        };
        let explanation = explain(&scenario, scenario.seed, question).unwrap();
        let words = words(&explanation);
        assert_eq!(mechanisms(&explanation), causes, "{name}: {words}");
        for phrase in phrases {
            assert!(words.contains(phrase), "{name} lacks `{phrase}`: {words}");
        }
        let mut helpful = explanation
            .reruns
            .iter()
            .filter(|it| it.effect != Effect::None);
        assert!(
            remedy.is_empty() || helpful.any(|it| it.setting == remedy),
            "{name}"
        );
    }
}

#[test]
fn every_violation_under_chaos_has_a_cause() {
    let settings = [
        "workloads.1.keys=4",
        "workloads.1.rate=4",
        "workloads.1.deletes=0.1",
    ];
    let mut seen = Vec::new();
    for (name, seed) in (1..=4)
        .map(|seed| ("cap/chaos", seed))
        .chain([("cap/split", 1)])
    {
        let options = LoadOptions {
            settings: settings.map(|it| it.parse().unwrap()).into(),
            ..LoadOptions::default()
        };
        let scenario = Scenario::load_with(name, &options).unwrap();
        let first = explain(&scenario, seed, Question::default()).unwrap();
        for check in first.check.into_iter().chain(first.also_violated) {
            let question = Question {
                check: Some(check.into()),
                reruns: false,
            };
            let found = mechanisms(&explain(&scenario, seed, question).unwrap());
            assert!(
                !found.is_empty() && !found.contains(&Ordinary),
                "{name} {seed} {check}"
            );
            seen.extend(found);
        }
    }
    for mechanism in [LaterTimestamp, QuorumMissedWrite, Stall] {
        assert!(seen.contains(&mechanism), "{mechanism:?}");
    }
}

#[test]
fn skew_is_named_when_it_turns_the_order_round() {
    let scenario = r#"steps = [
        { do = "skew", node = "primary:1", by = "30s" },
        { do = "put", via = "primary:1", value = "early", params = { w = 3, dw = 3 } },
        { do = "put", via = "primary:2", value = "late" },
    ]"#;
    let words = words(&explained(scenario, Check::NoLostWrites));
    assert!(
        words.contains("stamped the put of \"early\" was 30.0s ahead"),
        "{words}"
    );
}

#[test]
fn a_scan_that_lacks_a_discarded_write_is_traced_to_the_merge() {
    let scenario = r#"steps = [
        { do = "skew", node = "primary:1", by = "30s" },
        { do = "put", via = "primary:1", value = "early", params = { w = 3, dw = 3 } },
        { do = "put", via = "primary:2", value = "tea", indexes = { n_int = [1] }, params = { w = 3, dw = 3 } },
        { do = "index", index = "n_int", term = 1 },
    ]"#;
    let explanation = explained(scenario, Check::ScansComplete);
    assert_eq!(mechanisms(&explanation), [LaterTimestamp]);
}

#[test]
fn a_job_with_no_live_primary_names_the_nodes_that_are_down() {
    let scenario = r#"steps = [
        { do = "stop", node = ["primary:1", "primary:2", "primary:3"] },
        { do = "mapred", job = { inputs = [["test", "key"]], query = [{ map = { language = "erlang", module = "riak_kv_mapreduce", function = "map_object_value" } }] } },
    ]"#;
    let explanation = explained(scenario, Check::Available);
    assert_eq!(mechanisms(&explanation), [NoCoverage]);
}

#[test]
fn a_wipe_of_the_only_copy_is_named() {
    let scenario = r#"steps = [
        { do = "drop", messages = "put" },
        { do = "put", via = "primary:1", value = "tea", params = { w = 1, dw = 1 } },
        { do = "wait", for = "10ms" },
        { do = "wipe", node = "primary:1" },
    ]"#;
    let explanation = explained(scenario, Check::NoLostWrites);
    let words = words(&explanation);
    assert_eq!(mechanisms(&explanation), [CopiesLost]);
    assert!(
        words.contains("wiped") && words.contains("was dropped"),
        "{words}"
    );
}

#[test]
fn an_old_context_under_last_write_wins_reissues_a_counter() {
    let scenario = r#"steps = [
        { do = "put", via = "primary:1", value = "v1", params = { dw = 3 }, save = "v1" },
        { do = "put", via = "primary:1", value = "v2", params = { dw = 3 }, context = "v1" },
        { do = "drop", messages = "put" },
        { do = "put", via = "primary:1", value = "v3", params = { w = 1, dw = 1 } },
        { do = "get", params = { r = 3 } },
    ]
    defaults.last_write_wins = true"#;
    let explanation = explained(scenario, Check::NoStaleReads);
    assert_eq!(mechanisms(&explanation), [ReissuedCounter]);
    assert!(words(&explanation).contains("last_write_wins"));
}

#[test]
fn a_counter_under_skew_is_not_said_to_lose_an_increment() {
    let scenario = r#"steps = [
        { do = "skew", node = "primary:1", by = "30s" },
        { do = "update", via = "primary:1", op = { increment = 1 }, params = { dw = 3 } },
        { do = "update", via = "primary:2", op = { increment = 1 }, params = { dw = 3 } },
        { do = "get", expect = { result = 2 } },
    ]
    defaults.allow_mult = true"#;
    let explanation = explain(&scenario.parse().unwrap(), 1, Question::default()).unwrap();
    assert_eq!(mechanisms(&explanation), [Ordinary]);
}

#[test]
fn the_command_explains_a_missed_step_and_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    let steps = r#"steps = [
        { do = "put", value = "<script>\u001b[31m" },
        { do = "get", expect = { values = ["tea"] } },
    ]"#;
    sandbox.write("mine.toml", steps).write("empty.toml", "");
    let text = sandbox
        .run("explain mine.toml --html why.html")
        .exits(1)
        .stdout;
    assert!(
        text.contains("Step 2 (`get`) missed") && !text.contains('\u{1b}'),
        "{text}"
    );
    let page = sandbox.read("why.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    let json = |jobs| {
        sandbox
            .run(&format!("explain mine.toml --json --jobs {jobs}"))
            .json()
    };
    assert_eq!(json(1), json(2));

    let refusal = sandbox.run("explain mine.toml --check converges").exits(2);
    assert!(refusal.stderr.contains("does not violate `converges`"));
    sandbox.run("explain mine.toml --html mine.toml").exits(2);
    let idle = sandbox.run("explain empty.toml --html empty.html").exits(0);
    assert!(idle.stdout.contains("nothing to explain"));
}

#[test]
fn an_explanation_reads_as_it_did() {
    let finished = Sandbox::new()
        .run("explain incidents/not-found-then-found")
        .exits(0);
    insta::assert_snapshot!(finished.stdout);
}
