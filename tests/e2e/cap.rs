//! The trade-offs that the README's comparison shows come out of the runs.

use ringsim::check::Verdict;
use ringsim::history::{Kind, Side};
use ringsim::run::{Run, run};
use ringsim::scenario::{Check, Profile, Scenario};
use ringsim_store::Bucket;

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
