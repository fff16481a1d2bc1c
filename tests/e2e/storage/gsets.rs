//! Grow-only sets.

use ringsim::run::run;
use ringsim::{Check, Scenario};

use super::violated;
use crate::support::{passes, scenario};

const GSETS: &str = "type = 't'\ntypes.t.datatype = 'gset'";

#[test]
fn both_sides_of_a_split_keep_their_members() {
    let steps = "update op.add = 'a', params.dw = 3
        partition groups = [[1, 2], 'rest']
        update via = 1, op.add_all = ['b', 'a']
        update via = 3, op.add = 'c'
        heal
        wait until = 'quiet'
        get expect.result = ['a', 'b', 'c']";
    assert_eq!(violated(&passes(steps, GSETS)), []);
}

#[test]
fn nothing_is_removed() {
    let text = format!("steps = [{{ do = 'update', op.remove = 'a' }}]\n{GSETS}");
    let error = text.parse::<Scenario>().unwrap_err().to_string();
    assert!(
        error.contains("Invalid operation on datatype 'gset'"),
        "{error}"
    );
}

#[test]
fn a_member_that_its_coordinator_forgot_is_not_missed_once_it_is_back() {
    let steps = "update via = 'primary:1', op.add = 'a', params.dw = 3
        wait for = '1m'
        update via = 'primary:1', op.add = 'b', params.dw = 3
        power_off node = 'primary:1'
        start node = 'primary:1'
        wait for = '1s'
        update via = 'primary:1', op.add = 'c', params.dw = 3
        get via = 'primary:2', params.r = 1, expect.result = ['a', 'b', 'c']";
    let checks = violated(&passes(steps, GSETS));
    assert!(!checks.contains(&Check::NoStaleReads), "{checks:?}");
}

#[test]
fn a_set_workload_loses_nothing_to_partitions() {
    let tables = format!(
        "{GSETS}
        workloads = [{{ kind = 'set', keys = 2, rate = 5, duration = '30s', params.timeout = '1s' }}]
        chaos = {{ faults = ['partition', 'kill'], every = '1s..6s' }}"
    );
    for seed in 1..=10 {
        let run = run(&scenario("", &tables), seed).unwrap();
        let verdict = run.checks[&Check::NoLostWrites].verdict;
        assert_eq!(verdict, ringsim::Verdict::Holds, "seed {seed}");
    }
}
