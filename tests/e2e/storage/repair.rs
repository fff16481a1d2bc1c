//! The operator's `repair`.

use ringsim::run::run;
use ringsim::store::protocol::trace::{Note, Why};
use ringsim::trace::What;

use super::violated;
use crate::support::{passes, scenario, traced};

const NO_AAE: &str = "cluster.anti_entropy = false";

/// How many copies of 200 keys there are after node 3 is wiped and `steps` have run.
#[track_caller]
fn copies_after(steps: &str, tables: &str) -> u64 {
    let steps = format!("fill count = 200, params.w = 'all'\nwipe node = 3\n{steps}");
    let run = passes(&steps, &format!("{NO_AAE}\n{tables}"));
    run.history.totals.copies_stored
}

#[test]
fn neighbours_send_all_that_belongs_there_and_nothing_else() {
    let repair = "repair node = 3, expect.outcome = 'ok'\nwait until = 'handoff'";
    assert!(copies_after("", "") < 550);
    for (tables, copies) in [
        ("", 600),
        ("defaults.n_val = 2", 400),
        ("defaults.n_val = 5", 1000),
        ("cluster.transfer_limit = 1", 600),
    ] {
        assert_eq!(copies_after(repair, tables), copies, "{tables}");
    }
    assert!(copies_after(repair, "defaults.n_val = 1") < 200);
    let one = copies_after("repair node = 3, partition = 7", "");
    assert!((copies_after("", "") + 1..600).contains(&one), "{one}");
}

#[test]
fn a_node_that_owns_neighbouring_partitions_repairs_one_from_another() {
    let steps = "fill count = 50, params.w = 3\nwipe node = 1, partition = 2\nrepair node = 1";
    let tables =
        format!("{NO_AAE}\ncluster.nodes = 1\ncluster.ring_size = 8\ncluster.transfer_limit = 1");
    assert_eq!(passes(steps, &tables).history.totals.copies_stored, 150);
}

#[test]
fn a_repair_outlasts_faults_but_not_its_own_node() {
    for (fault, lift) in [
        ("hold messages = 'handoff'", "release"),
        ("drop messages = 'handoff', chance = 0.5", "release"),
        ("partition groups = [[3], 'rest'], silent = true", "heal"),
        ("disk node = 3, fail = true", "disk node = 3"),
        ("pause node = 4", "resume node = 4"),
    ] {
        let steps =
            format!("{fault}\nrepair node = 3\nwait for = '5m'\n{lift}\nwait until = 'handoff'");
        assert_eq!(copies_after(&steps, ""), 600, "{fault}");
    }
    let killed = "drop messages = 'handoff'\nrepair node = 3\nwait for = '1s'\nkill node = 3\nstart node = 3\nrelease";
    assert_eq!(copies_after(killed, ""), copies_after("", ""));
}

#[test]
fn it_is_refused_as_in_riak() {
    for (before, keys, outcome) in [
        ("stop node = 4", "node = 3", "down"),
        ("stop node = 3", "node = 3", "connection_refused"),
        ("wait for = '1s'", "node = 3, partition = 8", "not_owner"),
        (
            "join node = 6\nwait for = '1s'",
            "node = 3",
            "ownership_change_in_progress",
        ),
    ] {
        let steps = format!(
            "hold messages = 'handoff'\n{before}\nrepair {keys}, expect.outcome = '{outcome}'"
        );
        passes(&steps, "");
    }
    let warned = run(&scenario("stop node = 4\nrepair node = 3", ""), 1).unwrap();
    assert!(warned.warnings[0].message.contains("refused with `down`"));
}

#[test]
fn the_trace_names_it_and_the_write_is_kept() {
    let steps = "put params.w = 3\nwipe node = [3, 5]\nrepair node = [3, 5]";
    let (run, events) = traced(&scenario(steps, NO_AAE), 1);
    let refills = events.iter().filter_map(|event| match &event.what {
        What::Noted(Note::Stored(it)) if it.why == Why::Refilled && it.before.is_none() => {
            Some(it.partition)
        }
        _ => None,
    });
    let mut refills = Vec::from_iter(refills);
    refills.sort_unstable();
    assert_eq!((refills, violated(&run)), (vec![7, 9], vec![]));
}
