//! What becomes of each write, in short runs.

use ringsim::Check;
use ringsim::check::{Fate, Loss, Role, fates};
use ringsim::history::{KeyId, OpId};
use ringsim::run::run;

use crate::support::{Sandbox, passes, scenario};

const WIPE: &str = "wait until = 'quiet'\nwipe node = [1, 2, 3, 4, 5]";
const SPLIT: &str = "wait until = 'quiet'\npartition groups = [['primary:1'], 'rest']";

/// Asserts the fates of the acknowledged writes, in order, on a few seeds.
#[track_caller]
fn assert_fates(steps: &str, tables: &str, expected: &str) {
    let name = |(_, fate): (OpId, Fate)| match fate {
        Fate::Kept => "kept".to_owned(),
        Fate::Replaced => "replaced".to_owned(),
        Fate::LostUpdate(to) => format!("overwritten by {}", to.0),
        Fate::LostWrite(Loss::GaveWay(to)) => format!("lost to {}", to.0),
        Fate::LostWrite(Loss::Undone(by)) => format!("undone by {}", by.0),
        Fate::LostWrite(Loss::Destroyed(..)) => "destroyed".to_owned(),
        Fate::LostWrite(Loss::Missing) => "missing".to_owned(),
    };
    for seed in 1..=3 {
        let history = run(&scenario(steps, tables), seed).unwrap().history;
        let names = Vec::from_iter(fates(&history).into_iter().map(name));
        assert_eq!(names.join(", "), expected, "seed {seed} of\n{steps}");
    }
}

#[test]
fn a_put_is_replaced_by_one_that_follows_it_or_has_no_context() {
    assert_fates(
        "put save = 'c'\nput context = 'c'\nput\ndelete",
        "",
        "replaced, replaced, replaced, replaced",
    );
    assert_fates("put\nput", "defaults.allow_mult = true", "kept, kept");
}

#[test]
fn an_update_is_lost_unless_a_later_write_has_seen_it() {
    let race = "put save = 'c'\nput context = 'c', save = 'd'\nput context = 'c'";
    assert_fates(race, "", "replaced, overwritten by 2, kept");
    // A later put without a context replaces only what is there.
    assert_fates(
        &format!("{race}\nwait until = 'quiet'\nput"),
        "",
        "replaced, overwritten by 2, replaced, kept",
    );
    assert_fates(
        &format!("{race}\nput context = 'd'"),
        "",
        "replaced, replaced, overwritten by 3, kept",
    );
    let witness = passes(race, "").checks[&Check::NoLostUpdates]
        .witness
        .clone()
        .unwrap();
    assert_eq!(
        [Role::Lost, Role::Survivor].map(|it| witness.op(it)),
        [1, 2].map(|it| Some(OpId(it)))
    );
}

#[test]
fn a_write_is_lost_to_an_older_one_or_with_its_disks() {
    assert_fates(
        "put\nskew node = [1, 2, 3, 4, 5], by = '-1m'\nput",
        "",
        "kept, lost to 0",
    );
    assert_fates(
        &format!("put save = 'c'\n{WIPE}\nput context = 'c'"),
        "",
        "destroyed, kept",
    );
    assert_fates(
        "put\nwait until = 'quiet'\nwipe node = 'primary:1'",
        "",
        "kept",
    );
}

#[test]
fn a_failed_write_replaces_another_only_if_it_lasts() {
    let failed = "put save = 'c'
        hold messages = 'put_reply'
        put context = 'c', params = { timeout = '1s' }
        release";
    assert_fates(failed, "", "replaced");
    assert_fates(&format!("{failed}\n{WIPE}"), "", "destroyed");
}

#[test]
fn a_delete_is_lost_only_if_an_older_value_outlives_it() {
    assert_fates(
        &format!("put\ndelete\n{WIPE}"),
        "cluster.delete_mode = 'keep'",
        "replaced, replaced",
    );
    let returns = "put\nbackup\ndelete\nwait until = 'quiet'\nrestore";
    assert_fates(returns, "", "kept, undone by 0");
    assert_fates(
        &format!("{returns}\nget params = {{ r = 3 }}\nput"),
        "",
        "replaced, undone by 0, kept",
    );
}

#[test]
fn a_change_to_a_data_type_is_kept_removed_or_lost() {
    let of = |datatype| format!("type = 't'\ntypes.t.datatype = '{datatype}'");
    let (counter, set, map) = (of("counter"), of("set"), of("map"));
    let twice = "update op = 1, via = 'primary:1'\nupdate op = -2, via = 'primary:2'";
    assert_fates(twice, &counter, "kept, kept");
    assert_fates(
        &format!("{twice}\n{WIPE}\nupdate op = 1"),
        &counter,
        "destroyed, destroyed, kept",
    );
    assert_fates(
        &format!("{twice}\ndelete\nupdate op = 1"),
        &counter,
        "replaced, replaced, kept, kept",
    );

    let (add, remove) = ("op = { add = 'x' }", "op = { remove = 'x' }, context = 'c'");
    assert_fates(
        &format!("update {add}, save = 'c'\nupdate {remove}"),
        &set,
        "replaced, kept",
    );
    let race = format!(
        "update {add}, save = 'c'\n{SPLIT}
        update {add}, via = 'primary:1'
        update {remove}, via = 'primary:2'"
    );
    assert_fates(&race, &set, "kept, kept, kept");

    let assign = |value| format!("update op = {{ update = {{ name_register = '{value}' }} }}");
    assert_fates(
        &[assign("a"), assign("b")].join("\n"),
        &map,
        "replaced, kept",
    );
    let behind = "\nskew node = [1, 2, 3, 4, 5], by = '-1m'\n";
    assert_fates(
        &[assign("a"), assign("b")].join(behind),
        &map,
        "kept, lost to 0",
    );
}

#[test]
fn a_dot_that_is_issued_twice_loses_both_members() {
    let run = passes(
        "update op = { add = 'a' }, via = 'primary:1'
        wait for = '1m'
        update op = { add = 'b' }, via = 'primary:1', params = { dw = 3 }
        power_off node = 'primary:1'
        start node = 'primary:1'
        update op = { add = 'c' }, via = 'primary:1'",
        "type = 't'\ntypes.t.datatype = 'set'",
    );
    let remaining = run.history.final_values(KeyId(0)).unwrap();
    assert_eq!(run.history.value_bytes(remaining[0]).unwrap(), br#"["a"]"#);
    assert_eq!(run.metrics["lost_writes"], 2.0);
}

#[test]
fn one_copy_does_not_outlast_two_disks() {
    let sandbox = Sandbox::new();
    let compared =
        sandbox.run("compare cap/node-loss --profiles n_val=1 --seeds 2 --json --no-verify");
    let cell = &compared.exits(0).json()["cells"][0];
    assert!(cell["metrics"]["lost_writes"]["mean"].as_f64().unwrap() >= 2.0);
    assert_eq!(cell["checks"]["no-lost-writes"]["violated_seeds"], 2);
    let line = "tune cap/node-loss --sweep n_val=1,3 --require no-lost-writes --seeds 2 --json";
    let tuned = sandbox.run(&format!("{line} --no-verify"));
    assert_eq!(tuned.exits(0).json()["best"]["n_val"], 3);
    let verified = sandbox.run(&format!("{line} --budget 1")).exits(1).json();
    assert_eq!(verified["obstacles"][0]["properties"]["n_val"], 3);
}

#[test]
fn a_partition_hides_no_lost_updates() {
    let share = |steps| {
        let load = "defaults = { n_val = 5 }
            workloads = [{ keys = 3, rate = 20, duration = '60s', params = { timeout = '500ms' } }]";
        let metrics = run(&scenario(steps, load), 1).unwrap().metrics;
        metrics["lost_updates"] / metrics["acknowledged_writes"]
    };
    let healthy = share("wait for = '1s'");
    let split = share("wait for = '10s'\npartition groups = [[1, 2], [3, 4, 5]], silent = true");
    assert!(healthy > 0.4 && split > 0.8 * healthy, "{healthy} {split}");
}

#[test]
fn a_register_is_overwritten_only_by_assignments_whose_contexts_lacked_it() {
    let assign = |value, context| format!("update op.update.n_register = '{value}'{context}");
    let first =
        assign("a", "") + "\nget save = 'c', params.r = 3\n" + &assign("b", ", context = 'c'");
    let map = "type = 'm'\ntypes.m.datatype = 'map'";
    for (read, context, fate) in [
        ("", ", context = 'c'", "overwritten by 3"),
        (
            "get save = 'c', params.r = 3\n",
            ", context = 'c'",
            "replaced",
        ),
        ("", "", "replaced"),
    ] {
        let steps = format!("{first}\n{read}{}", assign("c", context));
        assert_fates(&steps, map, &format!("replaced, {fate}, kept"));
    }
}
