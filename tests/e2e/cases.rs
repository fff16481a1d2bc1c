//! Small scenarios, each of which pins one rule of the store.

use ringsim::scenario::{Scenario, builtin};

use crate::support::{misses_on_seeds, passes};

#[test]
fn every_case_passes_on_20_seeds() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    for file in builtin::expand(folder.as_ref()).unwrap() {
        assert_eq!(
            misses_on_seeds(&Scenario::load(file).unwrap(), 1..=20),
            None
        );
    }
}

#[test]
fn a_member_that_blocks_a_join_is_no_idle_fault_and_can_be_got_out_of_the_way() {
    for action in ["down", "force_remove"] {
        let steps = format!(
            "stop node = 2
            join node = 4, background = 'j', expect = {{ outcome = 'ok' }}
            wait for = '30s'
            {action} node = 2, expect = {{ outcome = 'ok' }}
            wait until = 'j'"
        );
        let run = passes(&steps, "cluster.nodes = 3");
        assert!(
            run.warnings
                .iter()
                .all(|it| !it.message.contains("touched"))
        );
    }
}
