//! Write-once types, beyond what was recorded.

use ringsim::explain::Mechanism;
use ringsim::run::run;
use ringsim::{Check, Scenario};

use super::{assert_cause, violated};
use crate::support::{passes, scenario};

const ONCE: &str = "type = 't'\ntypes.t.write_once = true";

#[test]
fn a_put_needs_no_coordinator_and_runs_no_hook() {
    let steps = "drop messages = ['poll', 'forward', 'coordinate']
        put via = 'outsider:1', value = 'a', expect = { outcome = 'ok', within = '10ms' }
        get expect.values = ['a']";
    let hook = "types.t.precommit = [{ mod = 'no', fun = 'such' }]";
    assert_eq!(violated(&passes(steps, &format!("{ONCE}\n{hook}"))), []);
}

#[test]
fn only_stored_copies_count() {
    let steps = "disk node = ['primary:1', 'primary:2'], fail = true
        put params.w = 1, expect = { outcome = 'w_val_unsatisfied', need = 2 }
        put params = { w = 1, dw = 1 }, expect.outcome = 'ok'
        put params.pw = 2, expect = { outcome = 'pw_val_unsatisfied', need = 2 }
        put params = { pw = 1, timeout = '1s' }, expect.outcome = 'timeout'";
    passes(steps, ONCE);
}

#[test]
fn a_missing_copy_is_repaired_and_only_then_indexed() {
    let steps = "put value = 'a', indexes.n_int = [1], params.w = 3
        index index = 'n_int', term = 1, expect.keys = []
        wipe node = 'primary:1'
        get params.r = 3
        wipe node = ['primary:2', 'primary:3']
        get params.r = 3, expect.values = ['a']
        index index = 'n_int', term = 1, expect.keys = ['key']";
    assert_eq!(
        violated(&passes(steps, &format!("gap = '10ms'\n{ONCE}"))),
        []
    );
}

#[test]
fn handoff_keeps_either_put_and_the_loss_of_the_later_is_explained() {
    let steps = "partition groups = [[1, 2], 'rest']
        put via = 1, value = 'early'
        put via = 4, value = 'late'
        heal
        get params.r = 3
        wait until = 'handoff'";
    let scenario = scenario(steps, ONCE);
    let is_lost =
        |seed: &u64| violated(&run(&scenario, *seed).unwrap()).contains(&Check::NoLostWrites);
    let lost = Vec::from_iter((1..=40).filter(is_lost));
    assert!((10..=30).contains(&lost.len()), "{lost:?}");
    let words = ["the lower hash wins", "`partition 1,2 | 3,4,5`"];
    assert_cause(
        &scenario,
        lost[0],
        Check::NoLostWrites,
        Mechanism::WrittenTwice,
        &words,
    );
}

#[test]
fn the_property_never_changes_and_takes_no_data_type() {
    let steps = "props props.write_once = false, expect.outcome = 'invalid_props'
        props props.datatype = 'set', expect.outcome = 'invalid_props'
        props props = { write_once = true, n_val = 2 }, expect.outcome = 'ok'
        props type = 'u', props.write_once = true, whole_type = true, expect.outcome = 'invalid_props'
        update op.increment = 1, expect.outcome = 'wrong_datatype'";
    passes(steps, &format!("{ONCE}\ntypes.u = {{}}"));
    let both = format!("{ONCE}\ntypes.t.datatype = 'set'").parse::<Scenario>();
    assert!(
        both.unwrap_err()
            .to_string()
            .contains("cannot hold a data type")
    );
}
