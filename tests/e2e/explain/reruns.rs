//! Settings and remedies: what is said to prevent a failure, and what is not.

use ringsim::explain::{Effect, Rerun};

use super::{explained, load};
use crate::support::scenario;

#[track_caller]
fn rerun(name: &str, setting: &str) -> Rerun {
    let mut all = explained(&load(name), None, true).reruns.into_iter();
    all.find(|it| it.setting == setting).unwrap()
}

#[test]
fn a_remedy_prevents_a_failure_on_every_seed() {
    #[rustfmt::skip]
    let remedies = [
        ("deleted-key-returns-after-handoff", "cluster.delete_mode = \"keep\""),
        ("lww-loss-on-healthy-cluster", "allow_mult = true, dvv_enabled = true"),
        ("coordinator-forgets-its-clock", "cluster.bugs without \"no-key-epochs\""),
        ("left-out-of-coverage", "cluster.not_in_coverage = []"),
        ("lww-delete", "waiting for detection and handoff before step 5"),
        ("decoy-drop", "turning anti-entropy on, and waiting for it before step 4"),
        ("reap-read-fails", "waiting for detection, a repairing read and 5s more before step 6"),
    ];
    for (name, setting) in remedies {
        let it = rerun(name, setting);
        assert_eq!(it.effect, Effect::Prevents, "{name}: {it:?}");
        assert_eq!((it.seeds, it.failed_after), (200, 0), "{name}");
        assert!(it.failed_before >= 5, "{name}");
    }
}

#[test]
fn lower_quorums_are_tried_only_against_failed_requests() {
    let lower = "r = 1, w = 1, dw = 1";
    let all = explained(&load("weaker-quorums"), None, true).reruns;
    assert!(all.len() > 10 && all.iter().all(|it| it.setting != lower));
    let steps = "drop messages = 'put'\nput via = 'primary:1', params.timeout = 100";
    assert_eq!(effect(steps, "", lower), Effect::Prevents);
}

#[test]
fn a_setting_that_only_makes_requests_fail_is_no_remedy() {
    for name in ["deleted-key-returns-after-handoff", "not-found-then-found"] {
        let it = rerun(name, "sloppy_quorum = false");
        assert_eq!((it.effect, it.failed_after), (Effect::Silences, 0));
    }
}

#[test]
fn with_no_failure_it_says_which_answers_change() {
    let it = rerun("re-reduce-miscounts", "reduce_phase_only_1 = true");
    assert_eq!(it.effect, Effect::Changes);
    assert_eq!(it.detail, "step 6 gives [100] instead of [21]");
    let it = rerun("sibling-explosion-without-dvv", "dvv_enabled = true");
    assert_eq!(it.effect, Effect::Lessens);
}

#[test]
fn steps_that_a_remedy_adds_do_not_hide_a_missed_step() {
    let steps = "stop node = 1
        put via = 2, value = 'tea'
        get via = 2, expect.values = ['coffee']";
    let reruns = explained(&scenario(steps, ""), None, true).reruns;
    assert!(
        reruns
            .iter()
            .any(|it| it.setting.ends_with("before step 3"))
    );
    assert!(
        reruns.iter().all(|it| it.effect == Effect::None),
        "{reruns:?}"
    );
}

fn effect(steps: &str, tables: &str, setting: &str) -> Effect {
    let mut all = explained(&scenario(steps, tables), None, true)
        .reruns
        .into_iter();
    all.find(|it| it.setting == setting).unwrap().effect
}

#[test]
fn a_condition_that_is_rightly_refused_is_no_outage() {
    let steps = "put value = 'ann', params = { if_none_match = true, dw = 3 }
        wipe node = ['primary:1', 'primary:2']
        link node = 'primary:3', latency = '80ms'
        put via = 'primary:1', value = 'bob', params.if_none_match = true";
    let tables = "expect.holds = ['linearizable']";
    assert_eq!(effect(steps, tables, "r = \"all\""), Effect::Prevents);
}

#[test]
fn a_setting_that_leaves_the_wrong_value_stored_is_no_remedy() {
    let steps = "put value = 'draft', params.dw = 3
        props props.n_val = 2
        delete via = 'primary:1'
        wait for = '10s'
        get via = 'primary:1'
        props props.n_val = 3
        get via = 'primary:1', params.r = 3";
    let tables = "expect.holds = ['no-resurrection']";
    assert_eq!(
        effect(steps, tables, "notfound_ok = false"),
        Effect::Silences
    );
    assert_eq!(
        effect(steps, tables, "cluster.delete_mode = \"keep\""),
        Effect::Prevents
    );
}

#[test]
fn siblings_are_no_remedy_for_a_torn_scan() {
    let put = |key, term| {
        format!(
            "{{ do = 'put', key = {key}, value = 'x', indexes.n_int = [{term}], params.dw = 3 }}"
        )
    };
    let during = format!(
        "during = [{{ after = 2, steps = [{}, {}] }}]",
        put(1, 50),
        put(5, 0)
    );
    let steps = format!(
        "fill count = 6, index = 'n_int'
        index index = 'n_int', range = [0, 99], params.max_results = 2, {during}"
    );
    assert_eq!(
        effect(&steps, "", "allow_mult = true, dvv_enabled = true"),
        Effect::Silences
    );
}
