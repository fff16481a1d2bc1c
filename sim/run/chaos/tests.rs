use std::collections::BTreeSet;

use ringsim_store::time::SECOND;

use super::ChaosSchedule;
use crate::run::run;
use crate::scenario::{Action, Scenario, Step};

fn scenario(text: &str) -> Scenario {
    text.parse().expect("a valid scenario")
}

fn first_steps(scenario: &Scenario, seed: u64, count: usize) -> Vec<Step> {
    let schedule = ChaosSchedule::new(scenario, seed).expect("chaos is on");
    schedule.take(count).collect()
}

#[test]
fn schedules_are_valid_steps_in_order_and_use_every_kind_but_not_all_at_once() {
    let mut seen = BTreeSet::new();
    for (seed, nodes) in (1..=120).zip([1, 2, 3, 5, 9].into_iter().cycle()) {
        let mut scenario = scenario(&format!("cluster.nodes = {nodes}\n[chaos]"));
        scenario.steps = first_steps(&scenario, seed, 100);
        scenario.validate().expect("valid steps");
        assert!(scenario.steps.is_sorted_by_key(|step| step.at));
        let names: BTreeSet<_> = scenario.steps.iter().map(|s| s.action.name()).collect();
        assert!(names.len() < 21, "seed {seed} has every kind");
        seen.extend(names);
    }
    // The seventeen faults, and `heal`, `start`, `resume` and `release`.
    assert_eq!(seen.len(), 21, "{seen:?}");
}

#[test]
fn a_majority_always_remains() {
    let scenario = scenario("chaos.faults = ['lose', 'leave', 'force_remove']");
    for seed in 1..=20 {
        let steps = first_steps(&scenario, seed, 100);
        assert_eq!(steps.len(), 2);
        assert!(
            !steps
                .iter()
                .any(|s| matches!(s.action, Action::Join { .. }))
        );
    }
}

#[test]
fn bucket_properties_do_not_change_the_faults() {
    let text = "chaos.faults = ['partition', 'kill']\n[[workloads]]\nrate = 2\nduration = '3m'\n";
    let starts = |text: &str| {
        let faults = run(&scenario(text), 7).expect("a run").history.faults;
        Vec::from_iter(faults.into_iter().map(|fault| (fault.start, fault.label)))
    };
    let (loose, strict) = (starts(text), starts(&format!("{text}[defaults]\npw = 3")));
    assert!(loose.len() >= 3);
    assert_eq!(loose[..3], strict[..3]);
}

#[test]
fn chaos_alone_and_beside_a_short_workload_still_strikes() {
    for workload in ["", "[[workloads]]\noperations = 500"] {
        let scenario = scenario(&format!("chaos.faults = ['partition']\n{workload}"));
        for seed in 1..=5 {
            let faults = run(&scenario, seed).expect("a run").history.faults;
            assert!((2..40).contains(&faults.len()), "{}", faults.len());
        }
    }
}

#[test]
fn no_fault_begins_after_the_work_has_ended() {
    // Changes of members wait for a cluster that is whole, and requests for nodes that are frozen.
    for (faults, pace) in [
        ("'lose', 'join', 'wipe'", "rate = 2"),
        ("'pause', 'hold'", "clients = 1\nparams.r = 3"),
    ] {
        let scenario = scenario(&format!(
            "chaos = {{ faults = [{faults}], every = '5s' }}\nnetwork.latency = '100ms'\n\
             [[workloads]]\nkeys = 3\nduration = '30s'\n{pace}"
        ));
        let runs = (1..=20).map(|seed| run(&scenario, seed).expect("a run"));
        let last = runs
            .flat_map(|run| run.history.faults)
            .map(|fault| fault.start)
            .max();
        assert!(
            (25 * SECOND..=30 * SECOND).contains(&last.expect("a fault")),
            "{faults}: {last:?}"
        );
    }
}
