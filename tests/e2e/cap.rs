//! The trade-offs that the README's comparison shows come out of the runs.

use ringsim::check::Verdict;
use ringsim::history::{KeyId, Kind, Op, Side};
use ringsim::run::{Run, run};
use ringsim::scenario::{Check, Profile, Scenario};
use ringsim::store::Bucket;

fn tuned(scenario: &str, profile: &str) -> Run {
    let scenario = Scenario::load(scenario).unwrap();
    run(
        &scenario
            .with_profile(&Profile::load(profile).unwrap())
            .unwrap(),
        1,
    )
    .unwrap()
}

#[test]
fn a_healthy_cluster_has_races_and_few_of_them() {
    let scenario = Scenario::load("cap/healthy").unwrap();
    let scenario = scenario
        .with_profile(&Profile::load("ap").unwrap())
        .unwrap();
    let runs = Vec::from_iter((1..=5).map(|seed| run(&scenario, seed).unwrap()));
    let violating = |check| {
        runs.iter()
            .filter(|run| run.verdict(check) == Some(Verdict::Violated))
            .count()
    };
    assert!(violating(Check::Linearizable) >= 3 && violating(Check::NoLostUpdates) >= 3);
    for run in &runs {
        assert!(run.metrics["lost_updates"] < 0.02 * run.metrics["acknowledged_writes"]);
    }
    let first_key = |run: &Run| run.history.key_name(KeyId(0)).to_vec();
    assert_ne!(first_key(&runs[0]), first_key(&runs[1]));
}

#[test]
fn clients_of_lost_nodes_fail_over_and_their_failures_count() {
    let run = tuned("cap/node-loss", "riak");
    assert!((0.99..1.0).contains(&run.metrics["fault_read_availability"]));
    assert_eq!(run.verdict(Check::NoLostWrites), Some(Verdict::Holds));
}

#[test]
fn a_flapping_link_keeps_the_sides_apart_while_it_is_up() {
    let run = tuned("cap/flapping", "strict");
    let refused = run.history.ops().iter().filter(|op| !op.is_ok());
    let (whole, split): (Vec<&Op>, Vec<_>) = refused.partition(|op| op.side == Side::Whole);
    assert!(whole.len() > split.len() && split.len() > 100);
}

fn is_stale(run: &Run) -> bool {
    run.verdict(Check::NoStaleReads) == Some(Verdict::Violated)
}

#[test]
fn a_silent_split_costs_writes_in_the_order_ca_cp_ap() {
    let [ca, cp, ap] = ["ca", "cp", "ap"].map(|profile| tuned("cap/silent-split", profile));
    let written = |run: &Run| run.metrics["write_availability"];
    assert!(written(&ca) < 0.6 && written(&ca) + 0.2 < written(&cp) && written(&cp) < 0.9);
    assert!(written(&ap) > 0.99 && is_stale(&ap));
}

#[test]
fn once_noticed_a_split_leaves_sloppy_quorums_available_and_stale() {
    for profile in ["ca", "cp", "ap"] {
        let run = tuned("cap/noticed-split", profile);
        assert!(run.metrics["write_availability"] > 0.995, "{profile}");
        assert!(run.metrics["read_availability"] > 0.995, "{profile}");
        assert!(is_stale(&run), "{profile}");
    }
    assert!(!is_stale(&tuned("cap/healthy", "cp")));
    assert!(is_stale(&tuned("cap/split", "cp")));
}

#[test]
fn strict_stays_fresh_and_serves_a_key_only_where_most_of_its_primaries_are() {
    let run = tuned("cap/split", "strict");
    assert_eq!(run.verdict(Check::NoStaleReads), Some(Verdict::Holds));
    let ring = Scenario::default().cluster.ring();
    let healed = run.history.faults[0].end.unwrap();
    let during = run
        .history
        .ops()
        .iter()
        .filter(|op| op.side != Side::Whole && op.end < healed);
    let mut served = [0, 0];
    for op in during.filter(|op| matches!(op.kind, Kind::Read | Kind::Write)) {
        let key = Bucket::new("cap").key(run.history.key_name(op.key().unwrap()).to_vec());
        let first = ring.partition_of(key.position());
        let beside = |rank: &usize| (ring.owner(ring.after(first, *rank)).0 <= 2) == (op.node <= 2);
        assert_eq!(op.is_ok(), (0..5).filter(beside).count() >= 3, "{op:?}");
        served[usize::from(op.is_ok())] += 1;
    }
    assert!(served[0] > 1000 && served[1] > 1000);
}
