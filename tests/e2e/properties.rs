//! How bucket properties spread, and how conflicts end.
//!
//! The keys have their primaries on nodes 3, 4 and 5. Where those are out of reach, a get's `need`
//! shows its node's `pr`.

use ringsim::run::run;
use ringsim::store::Cause;

use crate::support::{misses_on_seeds, passes, scenario};

const SPLIT: &str = "partition groups = [[1, 2], [3, 4, 5]]";
const HEAL: &str = "heal\nwait until = 'quiet'";

/// Steps that find this `pr` on nodes 1 and 2.
fn pr_is(pr: u16) -> String {
    format!("{SPLIT}\nget via = 1, expect.need = {pr}\nget via = 2, expect.need = {pr}")
}

#[test]
fn a_step_on_a_healthy_cluster_ends_with_every_node_knowing() {
    for (step, tables) in [
        ("props via = 5, props.pr = 2", "gap = '0s'"),
        (
            "props via = 5, props.pr = 2",
            "gap = '0s'\ntype = 't'\nkey = 'g'\n[types.t]",
        ),
        (
            "props via = 5, props.pr = 2, whole_type = true",
            "gap = '0s'\ntype = 't'\nkey = 'g'\n[types.t]",
        ),
    ] {
        passes(&format!("{step}\n{}", pr_is(2)), tables);
    }
}

#[test]
fn a_change_crosses_a_healed_split_and_reaches_a_node_that_was_down_or_is_new() {
    let change = "props via = 3, props.pr = 2";
    passes(
        &format!(
            "{SPLIT}\n{change}\nget via = 1, expect.outcome = 'notfound'\n{HEAL}\n{}",
            pr_is(2)
        ),
        "",
    );
    passes(
        &format!(
            "{SPLIT}\n{change}\nheal silent = true\nwait for = '40s'\n{}",
            pr_is(2)
        ),
        "",
    );
    passes(
        &format!(
            "kill node = [1, 2]\n{change}\nstart node = [1, 2]\nwait for = '1s'\n{}",
            pr_is(2)
        ),
        "",
    );
    let alone = "partition groups = [[6], 'rest']\nget via = 6, expect.need = 2";
    passes(
        &format!("{change}\njoin node = 6\nwait until = 'quiet'\n{alone}"),
        "",
    );
}

#[test]
fn an_untyped_bucket_goes_whole_to_the_later_second_by_its_writers_clock() {
    let (left, right) = (
        "props via = 1, props = { pr = 1, r = 1 }",
        "props via = 3, props.pr = 2",
    );
    for (steps, pr) in [
        (format!("{left}\nwait for = '2s'\n{right}"), 2),
        (format!("{right}\nwait for = '2s'\n{left}"), 1),
        (
            format!("skew node = 1, by = '-1m'\n{right}\nwait for = '2s'\n{left}"),
            2,
        ),
        // Within one second, the higher node's wins.
        (format!("{right}\n{left}"), 2),
    ] {
        passes(&format!("{SPLIT}\n{steps}\n{HEAL}\n{}", pr_is(pr)), "");
    }
    // Changes to different buckets do not conflict.
    passes(
        &format!(
            "{SPLIT}\n{right}\nwait for = '2s'\n{left}, bucket = 'other'\n{HEAL}\n{}",
            pr_is(2)
        ),
        "",
    );
}

#[test]
fn a_typed_bucket_merges_property_by_property() {
    let typed = "type = 't'\nkey = 'g'\n[types.t]\nallow_mult = false\npr = 'quorum'";
    let both = "put value = 'a'\nput value = 'b'\nget expect.values = ['a', 'b']";
    // The side that left `pr` alone votes for `quorum`, which sorts after every number.
    let steps =
        "props via = 3, props.allow_mult = true\nwait for = '2s'\nprops via = 1, props.pr = 3";
    passes(
        &format!("{SPLIT}\n{steps}\n{HEAL}\n{both}\n{}", pr_is(2)),
        typed,
    );
}

#[test]
fn a_bucket_with_properties_of_its_own_follows_its_type_only_once_it_is_reset() {
    let steps = format!(
        "props props.r = 1
        props whole_type = true, props.pr = 2
        {SPLIT}
        get via = 1, expect.outcome = 'notfound'
        props whole_type = true, via = 3, props.pr = 3, expect.outcome = 'not_reachable'
        props reset = true, via = 1
        {}",
        pr_is(2)
    );
    passes(&steps, "type = 't'\nkey = 'g'\n[types.t]");
}

#[test]
fn a_replica_that_has_not_heard_of_allow_mult_discards_siblings() {
    let steps = "hold messages = 'gossip', to = 5
        props via = 3, props.allow_mult = true
        put via = 3, value = 'a', params.dw = 3
        put via = 3, value = 'b', params.dw = 3
        peek via = 3, expect.replicas = [[7, 3, 'primary', ['a', 'b']], [8, 4, 'primary', ['a', 'b']], [9, 5, 'primary', ['b']]]";
    passes(steps, "");
}

#[test]
fn a_change_that_a_member_has_missed_holds_back_commits_and_hinted_handoff() {
    let holds = |values| {
        format!(
            "peek expect.replicas = [[7, 3, 'primary', {values}], [8, 4, 'primary', ['a']], [9, 5, 'primary', ['a']]]"
        )
    };
    let steps = format!(
        "stop node = [2, 3]
        put value = 'a'
        props props.r = 1
        start node = 3
        wait for = '5m'
        {}
        leave node = 1, expect.outcome = 'ring_not_ready'
        start node = 2
        wait until = 'handoff'
        {}",
        holds("[]"),
        holds("['a']")
    );
    passes(&steps, "cluster.anti_entropy = false");
}

#[test]
fn any_mixture_of_splits_clocks_and_changes_ends_with_one_view() {
    let gets = (1..=5).map(|node| format!("\nget via = {node}"));
    let alone = format!(
        "partition groups = [[1], [2], [3], [4], [5]]{}",
        String::from_iter(gets)
    );
    for (seed, tables) in (1..=60).zip(["", "type = 't'\ntypes.t = {}"].into_iter().cycle()) {
        let step = |at| {
            let draw = |purpose, bound| 1 + Cause(seed).with(at).with(purpose).below(bound);
            match draw(0, 6) {
                1 => format!("cut from = {}, to = 'rest'\n", draw(1, 5)),
                2 => format!("heal from = {}\n", draw(1, 5)),
                3 => format!("skew node = {}, by = '-{}s'\n", draw(1, 5), draw(2, 3)),
                _ => format!(
                    "props via = {}, props.pr = {}\n",
                    draw(1, 5),
                    1 + draw(2, 2)
                ),
            }
        };
        let steps = format!("{}{HEAL}\n{alone}", String::from_iter((0..40).map(step)));
        let run = run(&scenario(&steps, tables), seed).unwrap();
        let needs = Vec::from_iter(run.steps[43..].iter().map(|it| it.answer.need.unwrap()));
        assert_eq!(needs, [needs[0]; 5], "{steps}");
    }
}

#[test]
fn a_change_does_not_cut_a_wait_for_handoff_short_or_keep_a_dead_node_in() {
    let (away, tables) = (
        "stop node = 2\nfill count = 200\nstart node = 2",
        "defaults.n_val = 1\nexpect.holds = ['no-lost-writes']",
    );
    let change = "props bucket = 'other', props.r = 1";
    passes(
        &format!(
            "{away}\nwait for = '1s'\n{change}\nwait until = 'handoff'\nkeys expect.count = 200"
        ),
        tables,
    );
    // The end of the run marks the lost node down, so that the fallbacks hand off.
    passes(
        &format!(
            "lose node = 3\n{change}\nstop node = 2\nput key = 'k', params.n_val = 1\nstart node = 2"
        ),
        tables,
    );
    let remove = "force_remove node = 5, expect.outcome = 'ok'";
    passes(
        &format!("{change}\npartition groups = [[5], 'rest']\n{remove}"),
        "",
    );
    passes(&format!("lose node = 5\n{change}\n{remove}"), "");
}

#[test]
fn a_step_waits_for_gossip_that_a_lossy_network_loses() {
    let steps = format!("props via = 5, props.pr = 2\n{}", pr_is(2));
    assert_eq!(
        misses_on_seeds(&scenario(&steps, "network.loss = '50%'"), 1..=50),
        None
    );
}

#[test]
fn changes_on_two_sides_are_not_validated_as_one() {
    passes(
        &format!("{SPLIT}\nprops via = 1, props.n_val = 1\nprops via = 5, props.r = 3"),
        "",
    );
}
