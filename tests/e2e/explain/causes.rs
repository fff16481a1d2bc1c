//! Causes that no incident has.

use ringsim::explain::Mechanism::*;
use ringsim::scenario::Check;

use super::{assert_causes, explained, why};
use crate::support::scenario;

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
