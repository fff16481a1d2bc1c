//! Whether an anomaly is said to have lasted, and when nothing is said either way.

use ringsim::scenario::Check;

use super::{explained, load, why};

#[test]
fn it_says_whether_the_anomaly_lasted() {
    for (name, lasted) in [
        ("deleted-key-returns-after-handoff", true),
        ("not-found-then-found", false),
        ("failed-write-beats-successful-write", true),
        ("two-failures", false),
        ("index-results-vary-between-queries", true),
        ("index-results-worsen-when-node-returns", false),
        ("latency-at-start-of-silent-partition", false),
    ] {
        let explanation = explained(&load(name), None, false);
        assert_eq!(explanation.lasted, Some(lasted), "{name}");
    }
}

#[test]
fn a_write_that_takes_over_leaves_it_open() {
    let steps = "put value = 'tea', params.dw = 3\nwipe node = [1, 2, 3, 4, 5]\nget";
    assert_eq!(why(Check::NoStaleReads, steps, "").lasted, Some(true));
    let it = why(
        Check::NoStaleReads,
        &format!("{steps}\nput value = 'rice'"),
        "",
    );
    assert_eq!(it.lasted, None);
    assert!(it.afterwards.unwrap().contains("the key ends as \"rice\""));
}

#[test]
fn an_outage_lasted_only_if_its_own_fault_did() {
    let steps = "kill node = 1\nget via = 1\nget via = 1";
    assert_eq!(why(Check::Available, steps, "").lasted, Some(true));
    let steps = "kill node = 1\nget via = 1\nstart node = 1\nstop node = 1\nget via = 1";
    let it = why(Check::Available, steps, "");
    assert_eq!(it.lasted, None);
    assert!(it.afterwards.unwrap().contains("`kill 1` ended"));
}

#[test]
fn a_later_delete_or_loss_does_not_decide_whether_it_lasted() {
    let stale = "partition groups = [['outsider:1', 'outsider:2'], 'rest']
        put via = 'outsider:1', value = 'tea'
        heal
        get via = 'primary:1'
        wait until = 'quiet'
        delete";
    assert_eq!(why(Check::NoStaleReads, stale, "").lasted, Some(false));
    let missed = "put value = 'old', params.dw = 3
        drop messages = 'put'
        put via = 'primary:1', indexes.n_int = [2], params = { w = 1, dw = 1 }
        lose node = 'primary:1'
        index via = 'primary:2', index = 'n_int', range = [2, 2]
        wipe node = ['primary:2', 'primary:3']";
    assert_eq!(why(Check::ScansComplete, missed, "").lasted, Some(true));
}

#[test]
fn siblings_that_were_resolved_did_not_last_even_if_others_came() {
    let steps = "put value = 'a'\nput value = 'b'\nget save = 'c', params.r = 3
        put value = 'c', context = 'c'\nput value = 'd'";
    let it = why(
        Check::Linearizable,
        steps,
        "defaults = { allow_mult = true, dvv_enabled = true }",
    );
    assert_eq!(it.lasted, Some(false));
}

#[test]
fn a_stale_read_lasted_if_the_write_is_gone_for_good() {
    let steps = "update op.add = 'a'\nwipe node = [1, 2, 3, 4, 5]\nget\nupdate op.add = 'c'\nget";
    let it = why(
        Check::NoStaleReads,
        steps,
        "type = 's'\ntypes.s.datatype = 'set'",
    );
    assert_eq!(it.lasted, Some(true));
}

#[test]
fn a_resurrection_did_not_last_if_a_later_delete_ended_it() {
    let steps = "stop node = 'primary:3'
        put via = 'primary:1', value = 'a', params.dw = 3
        start node = 'primary:3'
        get via = 'primary:1', save = 'c', params.r = 3
        delete via = 'primary:1', context = 'c', params.dw = 3
        get via = 'primary:1'
        wait until = 'quiet'
        get via = 'primary:1', save = 'c', params.r = 3";
    let lasted = |steps: &str| why(Check::NoResurrection, steps, "").lasted;
    assert_eq!(lasted(steps), Some(true));
    assert_eq!(
        lasted(&format!("{steps}\ndelete context = 'c'")),
        Some(false)
    );
}

#[test]
fn an_outage_that_ends_while_clients_work_is_not_said_to_last() {
    let steps = "kill node = 1\nget via = 1\nget via = 1\nstart node = 1\nget via = 2";
    assert_eq!(why(Check::Available, steps, "").lasted, None);
}
