//! Changes of membership, anti-entropy and backups, through whole runs.

use ringsim::run::run;
use ringsim::scenario::Scenario;
use ringsim::store::Cause;

use crate::support::misses_on_seeds;

/// Asserts that the scenario meets its expectations, and ends quiet, on seeds 1 to `seeds`.
#[track_caller]
fn passes(seeds: u64, text: &str) {
    let scenario: Scenario = text
        .parse()
        .unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(misses_on_seeds(&scenario, 1..=seeds), None, "{text}");
    assert!(
        run(&scenario, 1).unwrap().history.totals.quiet.is_some(),
        "{text}"
    );
}

/// Joins, leaves and replacements drawn from `cause`, some of them while others are under way.
fn changes(cause: Cause, nodes: u16) -> String {
    let (mut members, mut steps): (Vec<u16>, _) = ((1..=nodes).collect(), String::new());
    for new in nodes + 1..=nodes + 4 {
        let cause = cause.with(new.into());
        let at = cause.with(1).below(members.len() as u64) as usize;
        let change = match cause.below(3) {
            0 if members.len() > 1 => format!("do = 'leave', node = {}", members.remove(at)),
            1 => format!(
                "do = 'replace', node = {}, with = {new}",
                std::mem::replace(&mut members[at], new)
            ),
            _ => {
                members.push(new);
                format!("do = 'join', node = {new}")
            }
        };
        steps += &format!(
            "{{ do = 'wait', for = '1s..50s' }}, {{ {change}, expect = {{ outcome = 'ok' }} }},\n"
        );
    }
    steps
}

/// A scenario in which only handoff can carry the acknowledged writes through those changes.
fn under_load(case: u64, rest: &str) -> String {
    let cause = Cause(case).named("membership");
    let nodes = 1 + cause.below(6) as u16;
    format!(
        "steps = [{}]
         cluster = {{ nodes = {nodes}, ring_size = {}, anti_entropy = false, read_repair = false }}
         defaults = {{ n_val = {}, allow_mult = true, dvv_enabled = true }}
         {rest}",
        changes(cause, nodes),
        8 << (case % 4),
        [1, 3][case as usize % 2],
    )
}

#[test]
fn changes_under_load_lose_no_acknowledged_write() {
    for case in 0..16 {
        let rest = "workloads = [
              { kind = 'set', bucket = 'sets', keys = 40, rate = 4, duration = '200s' },
              { kind = 'register', keys = 200, rate = 10, duration = '200s', routing = 'random' },
            ]
            expect.holds = ['no-lost-writes', 'no-lost-updates']";
        passes(1, &under_load(case, rest));
    }
}

#[test]
fn a_slow_lossy_network_delays_changes_and_loses_nothing() {
    for case in 16..24 {
        let rest = "workloads = [{ kind = 'register', keys = 100, rate = 10, duration = '300s' }]
            network.links = [
              { messages = 'gossip', loss = 0.1 },
              { messages = 'handoff', latency = '100ms..2s' },
            ]
            expect.holds = ['no-lost-writes', 'no-lost-updates']";
        passes(1, &under_load(case, rest));
    }
}

#[test]
fn the_old_owner_passes_requests_on_until_all_know_the_new_one() {
    passes(
        5,
        "steps = [
          { do = 'fill', count = 100 },
          { do = 'put', key = 'k', value = 'v' },
          { do = 'replace', key = 'k', node = 'primary:1', with = 6 },
          { do = 'wait', for = '1s' },
          { do = 'hold', messages = 'gossip' },
          { do = 'wait', for = '1m' },
          { do = 'get', key = 'k', expect = { values = ['v'] } },
          { do = 'keys', expect = { count = 101 } },
          { do = 'release' },
          { do = 'wait', until = 'handoff' },
          { do = 'get', key = 'k', via = 6, expect = { values = ['v'] } },
          { do = 'get', key = 'k', via = 'primary:1', expect = { outcome = 'connection_refused' } },
          { do = 'keys', expect = { count = 101 } },
        ]
        defaults.n_val = 1",
    );
}

#[test]
fn a_scan_outlives_the_handoff_of_its_vnodes() {
    passes(
        3,
        "steps = [
          { do = 'fill', count = 4000, index = 'n_int' },
          { do = 'index', index = 'n_int', range = [0, 9999], params = { pagination_sort = true, timeout = '10m' }, during = [
            { after = 10, steps = [{ do = 'join', node = [2, 3] }, { do = 'wait', until = 'handoff' }] },
          ], expect = { outcome = 'ok', count = 4000 } },
        ]
        cluster = { nodes = 1, ring_size = 8 }
        defaults.n_val = 1",
    );
}

#[test]
fn changes_are_refused_as_riak_refuses_them() {
    passes(
        3,
        "steps = [
          { do = 'join', node = 2, expect = { outcome = 'not_single_node' } },
          { do = 'replace', node = 2, with = 3, expect = { outcome = 'invalid_replacement' } },
          { do = 'force_remove', node = 1, expect = { outcome = 'is_claimant' } },
          { do = 'down', node = 2, expect = { outcome = 'is_up' } },
          { do = 'leave', node = [1, 2, 3, 4, 5], expect = { outcome = 'only_member' } },
          { do = 'stop', node = 4 },
          { do = 'join', node = 6, expect = { outcome = 'ring_not_ready' } },
          { do = 'down', node = 4, expect = { outcome = 'ok' } },
          { do = 'join', node = 6, expect = { outcome = 'ok' } },
          { do = 'start', node = 4 },
          { do = 'leave', node = 2, expect = { outcome = 'ok' } },
          { do = 'leave', node = 2, expect = { outcome = 'already_leaving' } },
          { do = 'wait', until = 'handoff' },
          { do = 'leave', node = 2, expect = { outcome = 'not_member' } },
          { do = 'join', node = 2, expect = { outcome = 'ok' } },
        ]",
    );
}

#[test]
fn a_change_that_waits_for_a_lost_node_does_not_keep_the_run_from_ending() {
    for lost in [1, 2, 6] {
        passes(
            3,
            &format!(
                "steps = [
                  {{ do = 'fill', count = 50 }},
                  {{ do = 'hold', messages = 'handoff' }},
                  {{ do = 'replace', node = 2, with = 6 }},
                  {{ do = 'wait', for = '0s..12s' }},
                  {{ do = 'lose', node = {lost} }},
                  {{ do = 'release' }},
                  {{ do = 'wait', until = 'quiet' }},
                  {{ do = 'force_remove', node = {lost}, expect = {{ outcome = 'ok' }} }},
                ]
                expect.holds = ['no-lost-writes', 'converges']"
            ),
        );
    }
}

#[test]
fn data_that_has_moved_counts_although_the_ring_is_stuck() {
    passes(
        4,
        "steps = [
          { do = 'fill', count = 200, params = { w = 'all' } },
          { do = 'replace', node = 2, with = 6 },
          { do = 'wait', for = '100ms' },
          { do = 'lose', node = 1 },
          { do = 'wait', until = 'handoff' },
          { do = 'wipe', node = 6 },
        ]
        expect.holds = ['no-lost-writes', 'converges']",
    );
}

#[test]
fn a_join_that_was_cut_short_does_not_block_other_changes() {
    passes(
        4,
        "steps = [
          { do = 'leave', node = 2 },
          { do = 'hold', messages = 'gossip' },
          { do = 'join', node = 6, background = 'join', expect = { outcome = 'not_reachable' } },
          { do = 'wait', for = '1s' },
          { do = 'stop', node = 1 },
          { do = 'wait', until = 'join' },
          { do = 'release' },
          { do = 'start', node = 1 },
          { do = 'wait', until = 'detection' },
          { do = 'wait', until = 'handoff' },
          { do = 'get', via = 2, expect = { outcome = 'connection_refused' } },
        ]",
    );
}

/// Keys that nothing reads are written, `damage` is done, and the run ends.
fn unread_after(damage: &str, anti_entropy: bool) -> String {
    let verdict = if anti_entropy { "holds" } else { "violated" };
    format!(
        "steps = [{{ do = 'fill', count = 60, params = {{ w = 'all' }} }}, {damage}]
         cluster.anti_entropy = {anti_entropy}
         expect.{verdict} = ['converges']"
    )
}

#[test]
fn only_anti_entropy_mends_keys_that_no_one_reads() {
    for damage in [
        "{ do = 'wait', for = '1h' }, { do = 'wipe', node = 2 }",
        "{ do = 'force_remove', node = 3 }",
        "{ do = 'lose', node = 1 }, { do = 'replace', node = 1, with = 6, force = true }",
        "{ do = 'wait', for = '1h' }, { do = 'props', props = { n_val = 5 } }",
    ] {
        passes(4, &unread_after(damage, true));
        passes(1, &unread_after(damage, false));
    }
}

#[test]
fn lowering_n_val_leaves_copies_that_come_back_when_it_is_raised() {
    passes(
        3,
        "steps = [
          { do = 'put', value = 'old', params = { w = 3 } },
          { do = 'props', props = { n_val = 2 } },
          { do = 'delete' },
          { do = 'wait', until = 'quiet' },
          { do = 'get', expect = { outcome = 'notfound' } },
          { do = 'props', props = { n_val = 3 } },
          { do = 'wait', until = 'quiet' },
          { do = 'get', params = { r = 1 }, expect = { values = ['old'] } },
        ]",
    );
}

#[test]
fn a_restore_merges_with_what_is_there() {
    for (delete_mode, a, b) in [
        ("3s", "['new', 'old']", "values = ['old']"),
        ("keep", "['new']", "outcome = 'notfound'"),
    ] {
        passes(
            5,
            &format!(
                "steps = [
                  {{ do = 'put', key = 'a', value = 'old' }},
                  {{ do = 'put', key = 'b', value = 'old' }},
                  {{ do = 'backup', expect = {{ result = 2 }} }},
                  {{ do = 'delete', key = 'a' }},
                  {{ do = 'delete', key = 'b' }},
                  {{ do = 'wait', until = 'quiet' }},
                  {{ do = 'get', key = 'a', params = {{ deletedvclock = true }}, save = 'gone' }},
                  {{ do = 'put', key = 'a', value = 'new', context = 'gone' }},
                  {{ do = 'restore' }},
                  {{ do = 'get', key = 'a', params = {{ r = 3 }}, expect = {{ values = {a} }} }},
                  {{ do = 'get', key = 'b', params = {{ r = 3 }}, expect = {{ {b} }} }},
                ]
                cluster.delete_mode = '{delete_mode}'
                defaults.allow_mult = true"
            ),
        );
    }
}

#[test]
fn duplicated_messages_make_no_second_write() {
    passes(
        10,
        "steps = [
           { do = 'put', via = 'outsider:1', value = 'once' },
           { do = 'get', params = { r = 3 }, expect = { values = ['once'] } },
           { do = 'join', node = 6 },
         ]
         network.duplicate = 1.0
         defaults.allow_mult = true
         workloads = [{ kind = 'counter', bucket = 'counts', keys = 5, operations = 60, rate = 1 }]
         expect.holds = ['counters-exact', 'converges']",
    );
}

#[test]
fn gossip_does_not_echo_on_a_network_that_doubles_messages() {
    let text = r#"network.duplicate = 0.5
        chaos.faults = ["partition", "leave", "force_remove", "replace", "cut", "drop"]
        workloads = [{ operations = 10 }]"#;
    for seed in 1..=20 {
        let run = ringsim::run::run(&text.parse().unwrap(), seed).unwrap();
        assert!(run.history.totals.messages < 100_000, "{seed}");
    }
}
