//! Causes that no incident has, and faults that must or must not be blamed.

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
fn a_map_s_register_goes_by_timestamps() {
    let steps = "skew node = 'primary:1', by = '30s'
        update via = 'primary:1', op.update.name_register = 'ann', params.dw = 3
        update via = 'primary:2', op.update.name_register = 'bob', params.dw = 3";
    let tables = "type = 'maps'\ntypes.maps.datatype = 'map'";
    let it = why(Check::NoLostWrites, steps, tables);
    assert_causes(
        &it,
        &[LaterTimestamp],
        &[1],
        &["one register", "30.0s ahead"],
    );
}

#[test]
fn a_counter_under_skew_is_not_said_to_lose_an_increment() {
    let steps = "skew node = 'primary:1', by = '30s'
        update via = 'primary:1', op.increment = 1, params.dw = 3
        update via = 'primary:2', op.increment = 1, params.dw = 3
        get expect.result = 2";
    let it = explained(&scenario(steps, "defaults.allow_mult = true"), None, false);
    assert_causes(&it, &[Ordinary], &[], &[]);
}

#[test]
fn a_counter_that_ends_too_low_is_traced_to_its_lost_increment() {
    let steps = "update op.increment = 1, params.dw = 3
        wipe node = ['primary:1', 'primary:2', 'primary:3']
        update op.increment = 2, params.dw = 3";
    let it = why(Check::CountersExact, steps, "defaults.allow_mult = true");
    assert_causes(&it, &[CopiesLost], &[2], &["the increment by 1"]);
}

#[test]
fn a_job_with_no_live_primary_names_the_nodes_that_are_down() {
    let map =
        "{ language = 'erlang', module = 'riak_kv_mapreduce', function = 'map_object_value' }";
    let steps = format!(
        "stop node = ['primary:1', 'primary:2', 'primary:3']
        mapred job = {{ inputs = [['test', 'key']], query = [{{ map = {map} }}] }}"
    );
    assert_causes(
        &why(Check::Available, &steps, ""),
        &[NoCoverage],
        &[1],
        &["looked down"],
    );
}

#[test]
fn a_scan_is_explained_for_every_key_that_it_got_wrong() {
    let steps = "fill count = 30, params.dw = 3
        wipe node = [1, 2, 3, 4, 5]
        keys";
    let it = why(Check::ScansComplete, steps, "");
    let words = String::from_iter(it.why.iter().map(|it| it.text.as_str()));
    for key in 1..=30 {
        assert!(words.contains(&format!("\"test/{key}\"")), "{key}: {words}");
    }
    assert!(it.why.iter().all(|it| it.faults.iter().eq(&[2])));
}

#[test]
fn an_old_context_under_last_write_wins_reissues_a_counter() {
    let steps = "put via = 'primary:1', value = 'v1', params.dw = 3, save = 'v1'
        put via = 'primary:1', value = 'v2', params.dw = 3, context = 'v1'
        drop messages = 'put'
        put via = 'primary:1', value = 'v3', params = { w = 1, dw = 1 }
        get params.r = 3";
    let it = why(
        Check::NoStaleReads,
        steps,
        "defaults.last_write_wins = true",
    );
    assert_causes(
        &it,
        &[ReissuedCounter],
        &[3],
        &["last_write_wins", "still had the old clock"],
    );
}

#[test]
fn a_condition_that_could_not_be_tested_is_traced_to_the_read_s_messages() {
    let steps = "put value = 'tea', params.dw = 3
        hold messages = 'get_reply'
        put value = 'coffee', params.if_none_match = true";
    let it = why(Check::Linearizable, steps, "");
    assert_causes(
        &it,
        &[ConditionsRaced],
        &[2],
        &["`timeout` counted as not-found"],
    );
}

#[test]
fn an_addition_that_an_old_removal_takes_is_traced_to_the_delete_between() {
    let steps = "update via = 'primary:2', op.add = 'b', params.dw = 3
        get save = 'old'
        delete params.dw = 3
        update via = 'primary:1', op.remove = 'a', context = 'old', params.dw = 3
        update via = 'primary:2', op.add = 'a', params.dw = 3";
    let it = why(
        Check::NoLostWrites,
        steps,
        "type = 'sets'\ntypes.sets.datatype = 'set'",
    );
    assert_causes(
        &it,
        &[ReissuedCounter],
        &[],
        &["a tombstone", "began again"],
    );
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
fn a_change_of_n_val_is_named() {
    let steps = "put value = 'tea'\nprops props.n_val = 3\nget via = 4, params.r = 1";
    let it = why(Check::NoStaleReads, steps, "defaults.n_val = 1");
    assert_causes(
        &it,
        &[QuorumMissedWrite],
        &[],
        &["n_val was only 1", "needs step 2, which changed"],
    );
}

#[test]
fn a_search_is_followed_to_the_vnode_that_it_read() {
    let steps = "search_index index = 'ix'
        props props.search_index = 'ix'
        partition groups = [['outsider:1', 'outsider:2'], 'rest']
        put via = 'outsider:1', value = '{\"name_s\":\"ann\"}', content_type = 'application/json'
        heal
        wait for = '5s'
        search query = 'name_s:ann', expect.keys = ['key']";
    let it = explained(&scenario(steps, ""), None, false);
    assert_causes(&it, &[SingleReplica], &[3], &["The search"]);
}

#[test]
fn an_old_value_that_a_fallback_brings_late_is_traced_to_it() {
    let steps = "stop node = 'primary:1'
        put via = 'primary:2', value = 'tea'
        start node = 'primary:1'
        wait for = '1s'
        drop messages = ['put', 'repair'], to = 'primary:1'
        put via = 'primary:2', value = 'rice'
        wait until = 'handoff'";
    let it = why(Check::Converges, steps, "cluster.anti_entropy = false");
    assert_causes(
        &it,
        &[NeverRepaired],
        &[5],
        &["had held \"tea\" since", "by handoff"],
    );
}

#[test]
fn keys_that_a_scan_gets_wrong_in_opposite_ways_are_told_apart() {
    let delete = |key| format!("delete key = '{key}', params = {{ w = 1, dw = 1 }}\n");
    let steps = format!(
        "fill count = 20, index = 'n_int', params.dw = 3
        drop messages = ['put', 'repair']
        fill count = 20, from = 21, index = 'n_int', params = {{ w = 1, dw = 1 }}
        {}index index = 'n_int', range = [1, 40]",
        String::from_iter((1..=20).map(delete))
    );
    let it = why(Check::ScansComplete, &steps, "");
    assert_causes(
        &it,
        &[SingleReplica, SingleReplica],
        &[2],
        &["missed the delete", "missed the put"],
    );
    let key = it.key.unwrap();
    assert!(
        it.why[0].text.starts_with(&format!("Key {key}")) && it.afterwards.unwrap().contains(&key)
    );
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
fn an_increment_on_a_state_that_went_back_is_traced_to_the_power_cut() {
    let add = |by| format!("update via = 'primary:1', op.increment = {by}, params.dw = 3");
    let cut = "power_off node = 'primary:1'\nstart node = 'primary:1'";
    let steps = format!(
        "{}\nwait for = '60s'\n{}\n{cut}\n{}",
        add(1),
        add(10),
        add(5)
    );
    let it = why(
        Check::CountersExact,
        &steps,
        "type = 'c'\ntypes.c.datatype = 'counter'",
    );
    assert_causes(&it, &[ReissuedCounter], &[4], &["the power went"]);
}

#[test]
fn a_fallbacks_old_value_is_traced_to_the_outage_that_left_it_there() {
    let steps = "kill node = 'primary:3'
        put via = 'primary:1', value = 'a', params.dw = 3
        start node = 'primary:3'
        get via = 'primary:1', save = 'c', params.r = 3
        delete via = 'primary:1', context = 'c', params.dw = 3
        wait for = '5s'
        get via = 'primary:1'
        partition groups = [['fallback:1'], 'rest']
        get via = 'fallback:1', params.r = 3";
    let it = why(Check::NoResurrection, steps, "");
    assert_causes(
        &it,
        &[QuorumMissedWrite],
        &[1, 8],
        &["had held \"a\" since"],
    );
}

#[test]
fn a_put_that_is_coordinated_again_after_a_delete_is_not_put_down_to_the_reap() {
    let steps = "hold messages = 'forward', to = 'primary:1'
        link node = ['primary:2', 'primary:3'], latency = '5ms'
        put via = 'outsider:1', value = 'tea'
        delete via = 'primary:2'
        wait for = '10s'
        release";
    let it = why(Check::NoLostWrites, steps, "");
    assert_eq!(
        Vec::from_iter(it.why.iter().map(|it| it.mechanism)),
        [LaterTimestamp, CoordinatedTwice]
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
fn a_search_before_the_commit_names_the_write_that_it_did_not_see() {
    let put =
        |key| format!("put key = '{key}', value = 'x', content_type = 'text/plain', params.dw = 3");
    let search = "search query = 'text:x', expect.keys = ['rex', 'tom']";
    let steps = format!("{}\nwait for = '2s'\n{}\n{search}", put("rex"), put("tom"));
    let it = explained(
        &scenario(&steps, "defaults.search_index = 'ix'"),
        None,
        false,
    );
    assert_causes(&it, &[NotCommitted], &[], &["had not committed"]);
    assert_eq!(
        (it.key.as_deref(), it.lasted),
        (Some("\"test/tom\""), Some(false))
    );
}

#[test]
fn a_key_that_a_scan_repeats_is_traced_to_the_copies_that_it_read() {
    let steps = "put value = 'tea', params.dw = 3\nprops props.n_val = 1\nkeys";
    let phrases = ["more than one vnode", "needs step 2"];
    assert_causes(
        &why(Check::ScansComplete, steps, ""),
        &[ReadTwice],
        &[],
        &phrases,
    );
}

#[test]
fn a_removal_that_is_lost_is_traced_to_the_addition_that_had_not_seen_it() {
    let steps = "update op.add = 'x'\nget save = 'old'\nupdate op.add = 'a'\nupdate op.remove = 'a'
        delete\nupdate op.add = 'a', context = 'old'";
    let it = why(
        Check::NoLostUpdates,
        steps,
        "type = 's'\ntypes.s.datatype = 'set'",
    );
    assert_causes(
        &it,
        &[ConcurrentRemoval],
        &[],
        &["removed \"a\"", "took its context"],
    );
}

#[test]
fn a_read_of_a_conditional_put_that_timed_out_is_traced_to_its_test() {
    let steps = "put value = 'a', params = { if_none_match = true, dw = 3 }
        partition groups = [['primary:1'], 'rest'], silent = true
        put via = 'primary:1', value = 'b', params.if_none_match = true
        get via = 'primary:1'";
    let it = why(Check::Linearizable, steps, "cluster.detect_after = '100s'");
    assert_causes(&it, &[ConditionsRaced], &[2], &["counted as not-found"]);
}

#[test]
fn a_deleted_value_among_siblings_is_traced_to_its_second_coordinator() {
    let steps = "drop messages = ['forward_ack', 'forward_reply'], from = 'primary:1'
        link node = ['primary:2', 'primary:3'], latency = '5ms'
        put via = 'outsider:1', value = 'tea', background = 'slow'
        wait for = '1s'
        get via = 'primary:1', save = 'c'
        delete via = 'primary:1', context = 'c'
        get via = 'primary:1'
        put via = 'primary:1', value = 'rice'
        wait until = 'slow'
        get via = 'primary:1', params.r = 3";
    let it = why(
        Check::NoResurrection,
        steps,
        "defaults = { allow_mult = true, dvv_enabled = true }",
    );
    assert_causes(&it, &[CoordinatedTwice], &[1, 2], &["got a new clock"]);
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
fn a_copy_of_a_lost_write_that_is_out_of_reach_is_named() {
    let steps = "put value = 'tea', params.dw = 3\nwipe node = 'primary:1'\nprops props.n_val = 1";
    let it = why(Check::NoLostWrites, steps, "cluster.anti_entropy = false");
    assert_causes(
        &it,
        &[CopiesLost],
        &[2],
        &["still had it, but no longer", "needs step 3"],
    );
}

#[test]
fn a_vnode_that_overwrites_is_not_said_to_go_by_a_counter() {
    let put = |value| format!("put via = 'primary:1', value = '{value}', params.dw = 3");
    let steps = [
        put("a"),
        "get save = 'c'".into(),
        put("b"),
        put("c") + ", context = 'c'",
    ]
    .join("\n");
    let it = why(
        Check::NoLostUpdates,
        &steps,
        "defaults.last_write_wins = true",
    );
    assert_causes(
        &it,
        &[LaterArrival],
        &[],
        &["before the put of \"b\" was made"],
    );
}

#[test]
fn a_key_that_a_scan_finds_beside_its_tombstone_is_traced_to_the_delete_s_context() {
    let steps = "put via = 'primary:1', value = 'a', params.dw = 3
        drop messages = ['put', 'repair'], to = 'primary:2'
        put via = 'primary:1', value = 'b'
        release
        delete via = 'primary:2', params = { r = 1, dw = 3 }
        keys via = 'primary:1'";
    let it = why(
        Check::ScansComplete,
        steps,
        "defaults = { allow_mult = true, dvv_enabled = true }",
    );
    assert_causes(
        &it,
        &[Siblings, QuorumMissedWrite],
        &[],
        &["stays beside it", "and not the put of \"b\""],
    );
}

#[test]
fn an_increment_that_a_merge_drops_after_a_wipe_is_traced_to_its_reissued_dot() {
    let add = "update via = 'primary:1', op.increment = 1, params.dw = 3";
    let steps = format!("{add}\nwipe node = 'primary:1', keep_id = true\n{add}");
    let tables = "defaults.allow_mult = true\ncluster.bugs = ['no-key-epochs']";
    assert_causes(
        &why(Check::CountersExact, &steps, tables),
        &[ReissuedCounter],
        &[2],
        &["reissued a dot"],
    );
}

#[test]
fn an_update_that_never_reached_the_replica_that_remains_is_not_said_to_be_outranked() {
    let steps = "update op.add = 'a', params.dw = 3
        drop messages = 'put', to = 'primary:1'
        update via = 'primary:2', op.add = 'b'
        props props.n_val = 1";
    let it = why(
        Check::NoLostWrites,
        steps,
        "type = 's'\ntypes.s.datatype = 'set'",
    );
    assert_causes(&it, &[CopiesLost], &[2], &["was dropped", "still had it"]);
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

#[test]
fn a_condition_that_passes_on_an_equal_clock_is_said_to() {
    let put = |value| {
        format!(
            "put value = '{value}', context = 'c', params = {{ if_not_modified = true, dw = 3 }}"
        )
    };
    let steps = format!(
        "put value = 'a', params.dw = 3\nget save = 'c'\n{}\n{}",
        put("b"),
        put("c")
    );
    let it = why(
        Check::Linearizable,
        &steps,
        "type = 'w'\ntypes.w.write_once = true",
    );
    assert_causes(
        &it,
        &[ConditionsRaced],
        &[],
        &["found \"b\"", "only clocks"],
    );
}
