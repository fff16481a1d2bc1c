//! Faults that must or must not be blamed.

use ringsim::explain::Mechanism::*;
use ringsim::scenario::Check;

use super::{assert_causes, explained, why};
use crate::support::scenario;

#[test]
fn of_two_faults_in_one_message_s_way_both_are_named() {
    let steps = "hold messages = 'put'
        drop messages = 'put'
        put via = 'primary:1', value = 'tea', params.timeout = '1s'";
    let it = why(Check::Available, steps, "");
    assert_causes(&it, &[Stall], &[1, 2], &["without it,", "is in the way"]);
}

#[test]
fn a_fault_that_did_harm_is_not_blamed_if_the_failure_does_not_need_it() {
    let steps = "drop messages = 'put', to = 'primary:3'
        put via = 'primary:1', value = 'tea'
        wipe node = ['primary:1', 'primary:2', 'primary:3']";
    let it = why(Check::NoLostWrites, steps, "");
    assert_causes(&it, &[CopiesLost], &[3], &["does not need"]);
}

#[test]
fn a_wipe_of_the_only_copy_needs_what_kept_it_the_only_one() {
    let steps = "drop messages = 'put'
        put via = 'primary:1', value = 'tea', params = { w = 1, dw = 1 }
        wait for = '10ms'
        wipe node = 'primary:1'";
    let it = why(Check::NoLostWrites, steps, "");
    assert_causes(&it, &[CopiesLost], &[1, 4], &["wiped", "were dropped"]);
}

#[test]
fn skew_is_blamed_when_it_turns_the_order_round() {
    let steps = "skew node = 'primary:1', by = '30s'
        put via = 'primary:1', value = 'early', params = { w = 3, dw = 3 }
        put via = 'primary:2', value = 'tea', indexes.n_int = [1], params = { w = 3, dw = 3 }
        index index = 'n_int', term = 1";
    for check in [Check::NoLostWrites, Check::ScansComplete] {
        assert_causes(
            &why(check, steps, ""),
            &[LaterTimestamp],
            &[1],
            &["30.0s ahead"],
        );
    }
}

#[test]
fn a_fault_stays_blamed_when_a_later_step_only_repeats_it() {
    let steps = "kill node = 'primary:3'
        kill node = 'primary:3'
        put via = 'primary:1', value = 'tea', params.pw = 3";
    let it = why(Check::Available, steps, "");
    assert_causes(&it, &[TooFewReplicas], &[1], &["looked down"]);
}

#[test]
fn faults_on_different_legs_are_both_blamed_when_either_is_enough() {
    for leg in [
        "hold messages = 'put'",
        "pause node = ['primary:2', 'primary:3']",
    ] {
        let put = "put via = 'primary:1', params.timeout = 300";
        let steps = format!("drop messages = 'put_reply'\nskew node = 1, by = '3s'\n{leg}\n{put}");
        let it = why(Check::Available, &steps, "");
        assert_causes(&it, &[Stall], &[1, 3], &["without it, `drop put_reply`"]);
    }
}

#[test]
fn only_the_next_fault_is_blamed_when_it_alone_is_needed() {
    let steps = "put value = 'tea', params.dw = 3
        lose node = 3
        replace node = 3, with = 6, force = true
        wait until = 'handoff'
        get via = 6, params.r = 1";
    let it = why(Check::NoStaleReads, steps, "cluster.anti_entropy = false");
    assert_causes(
        &it,
        &[QuorumMissedWrite],
        &[3],
        &["does not need; without it, `replace"],
    );
}

#[test]
fn the_next_fault_is_named_even_if_it_had_nothing_left_to_do() {
    let steps = "put params.dw = 3
        power_off node = [3, 4, 5]
        start node = [3, 4, 5]
        wipe node = [3, 4, 5]";
    let it = why(Check::NoLostWrites, steps, "");
    assert_causes(&it, &[CopiesLost], &[2], &["without it, `wipe 3,4,5`"]);
    assert_eq!(it.why[0].harms[0].next_step, Some(4));
}

#[test]
fn the_wipe_that_emptied_a_scans_replica_is_blamed() {
    let steps = "put value = 'a', params.dw = 3
        wipe node = 'primary:1'
        hold messages = 'put', to = 'primary:1'
        put via = 'primary:2', value = 'b'
        keys";
    assert_causes(
        &why(Check::ScansComplete, steps, "seed = 2"),
        &[SingleReplica],
        &[2, 3],
        &["wiped"],
    );
}

#[test]
fn a_pause_that_makes_two_updates_overlap_is_blamed() {
    let tables = "[[workloads]]\nkind = 'update'\nkeys = 1\nclients = 1\nreads = 0\nrate = 1
        arrivals = 'even'\nduration = '10s'";
    let steps = "pause node = 1, at = '1500ms'\nresume node = 1, at = '3500ms'";
    let it = why(Check::NoLostUpdates, steps, tables);
    assert_causes(&it, &[LaterTimestamp], &[1], &["held up"]);
}

#[test]
fn a_forced_removal_is_not_told_as_a_handoff_to_come() {
    let steps = "put value = 'tea', via = 1
        stop node = 3
        force_remove node = 3
        wait for = '1s'
        get via = 1, params.r = 1";
    let it = why(
        Check::NoStaleReads,
        steps,
        "defaults.n_val = 1\ncluster.anti_entropy = false",
    );
    assert!(
        it.why[0].faults.contains(&3) && !it.why[0].text.contains("yet, which"),
        "{:?}",
        it.why
    );
}

#[test]
fn changes_of_members_that_put_two_replicas_on_one_node_are_blamed() {
    let steps = "leave node = [4, 5]
        wait until = 'handoff'
        skew node = 1, by = '3s'
        leave node = 3
        wait until = 'handoff'
        put params.node_confirms = 3";
    let phrases = ["also needs `leave 4,5`", "nodes 2, 1 and 2 for the put"];
    assert_causes(
        &why(Check::Available, steps, ""),
        &[TooFewReplicas],
        &[1, 4],
        &phrases,
    );
}

#[test]
fn a_step_that_sends_no_request_is_put_down_to_the_fault_that_it_needs() {
    let steps = "kill node = 3\njoin node = 6, expect.outcome = 'ok'";
    let it = explained(&scenario(steps, ""), None, false);
    assert_causes(&it, &[Ordinary], &[1], &["needs `kill 3`"]);
}

#[test]
fn a_missed_step_is_put_down_to_the_oddity_whose_fault_it_needs() {
    let steps = "drop messages = 'put_reply'
        update via = 'primary:1', op.increment = 1, params.timeout = 100
        release
        kill node = 'outsider:1'
        update via = 'outsider:1', op.increment = 2
        link node = 'primary:1', latency = '80ms'
        get via = 'primary:1', expect.result = 3";
    let it = explained(&scenario(steps, "defaults.allow_mult = true"), None, false);
    assert_causes(
        &it,
        &[NodeDown],
        &[4],
        &["increment by 2", "No vnode had stored it"],
    );
    assert!(
        it.besides
            .iter()
            .any(|it| it.mechanism == FailedWriteStored)
    );
}

#[test]
fn a_fault_is_blamed_if_another_would_only_have_the_same_write_missed_another_way() {
    let steps = "skew node = 'primary:1', by = '10m'
        put via = 'primary:1', value = 'a', params.dw = 3
        skew node = 'primary:2', by = '1m'
        put via = 'primary:2', value = 'b', params.dw = 3
        put via = 'primary:3', value = 'c', params.dw = 3, client = 'ann'
        get client = 'ann'";
    let phrases = ["; without it, `skew", "is needed"];
    assert_causes(
        &why(Check::ReadYourWrites, steps, ""),
        &[LaterTimestamp],
        &[1, 3],
        &phrases,
    );
}
