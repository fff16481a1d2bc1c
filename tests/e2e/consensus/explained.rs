//! What `explain` says of consistent buckets.

use ringsim::explain::Mechanism;
use ringsim::run::run;
use ringsim::scenario::{LoadOptions, Scenario};
use ringsim::{Check, Verdict};

use super::CONSISTENT;
use crate::support::{assert_cause, causes, scenario};

#[test]
fn a_context_that_an_election_made_stale_is_put_down_to_the_refresh() {
    let steps = "put value = 'a'
        get save = 'c'
        stop node = [1, 2, 3, 4, 5]
        start node = [1, 2, 3, 4, 5]
        wait for = '30s'
        put value = 'b', context = 'c', expect = { outcome = 'ok' }";
    let words = ["was elected leader", "refreshed the key"];
    assert_cause(
        &scenario(steps, CONSISTENT),
        1,
        None,
        Mechanism::Conflict,
        &words,
    );
}

#[test]
fn an_outage_names_the_peer_that_is_not_trusted() {
    let steps = "put value = 'a'
        kill node = ['primary:2', 'primary:3']
        start node = 'primary:2'
        wait for = '1m'
        get";
    let tables = "type = 'c'\ntypes.c.consistent = true";
    assert_cause(
        &scenario(steps, tables),
        1,
        None,
        Mechanism::NoLeader,
        &["untrusted"],
    );
}

#[test]
fn a_key_that_expiry_has_made_unreadable_is_put_down_to_that() {
    let steps = "put value = 'a'\nwait for = '2m'\nget";
    let tables = format!("{CONSISTENT}cluster.expiry = '1m'");
    assert_cause(
        &scenario(steps, &tables),
        1,
        None,
        Mechanism::Expired,
        &["trees"],
    );
}

#[test]
fn a_listing_shows_the_tombstone_that_a_get_left() {
    let steps = "get\nwait for = '1m'\nkeys";
    let words = ["found the key missing"];
    assert_cause(
        &scenario(steps, CONSISTENT),
        1,
        None,
        Mechanism::UnreapedTombstone,
        &words,
    );
}

#[test]
fn each_break_of_the_protocol_is_named() {
    for (bug, cause) in [
        ("no-refresh", Mechanism::BrokenConsensus),
        ("forgotten-ballot", Mechanism::BrokenConsensus),
        ("long-lease", Mechanism::StaleLease),
    ] {
        let broken = Scenario::load(format!("bugs/{bug}")).unwrap();
        let verdict = |seed| run(&broken, seed).unwrap().verdict(Check::Linearizable);
        let seed = (1..=500).find(|seed| verdict(*seed) == Some(Verdict::Violated));
        assert_cause(&broken, seed.unwrap(), Check::Linearizable, cause, &[bug]);
    }
}

#[test]
fn every_violation_under_destructive_chaos_has_a_cause() {
    let faults = "chaos.faults=['wipe','power_off','lose','kill','partition']";
    let options = LoadOptions {
        settings: vec![faults.parse().unwrap(), "workloads.rate=1".parse().unwrap()],
        ..LoadOptions::default()
    };
    let chaos = Scenario::load_with("bugs/none-consistent", &options).unwrap();
    let mut explained = 0;
    for seed in 1..=15 {
        let checks = run(&chaos, seed).unwrap().checks;
        for (check, _) in checks.iter().filter(|it| it.1.verdict == Verdict::Violated) {
            let (cause, words) = causes(&chaos, seed, Some(*check));
            assert_ne!(cause, Mechanism::Ordinary, "seed {seed}, {check}: {words}");
            explained += 1;
        }
    }
    assert!(explained >= 5);
}
