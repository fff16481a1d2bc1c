//! What `explain` says of consistent buckets.

use ringsim::explain::{Mechanism, Question, explain};
use ringsim::run::run;
use ringsim::scenario::{LoadOptions, Scenario};
use ringsim::{Check, Verdict};

use super::CONSISTENT;
use crate::support::scenario;

/// The nearest cause of a check's violation, or of a step's miss, and the words of all causes.
fn causes(scenario: &Scenario, seed: u64, check: Option<Check>) -> (Mechanism, String) {
    let (check, reruns) = (check.map(Into::into), false);
    let why = explain(scenario, seed, Question { check, reruns })
        .unwrap()
        .why;
    let words = Vec::from_iter(why.iter().map(|it| it.text.as_str())).join("\n");
    (why[0].mechanism, words)
}

#[track_caller]
fn assert_cause(steps: &str, tables: &str, cause: Mechanism, phrases: &[&str]) {
    let (found, words) = causes(&scenario(steps, tables), 1, None);
    assert_eq!(found, cause, "{words}");
    for phrase in phrases {
        assert!(words.contains(phrase), "no `{phrase}` in {words}");
    }
}

#[test]
fn a_context_that_an_election_made_stale_is_put_down_to_the_refresh() {
    let steps = "put value = 'a'
        get save = 'c'
        stop node = [1, 2, 3, 4, 5]
        start node = [1, 2, 3, 4, 5]
        wait for = '30s'
        put value = 'b', context = 'c', expect = { outcome = 'ok' }";
    let words = ["was elected leader", "refreshed the key"];
    assert_cause(steps, CONSISTENT, Mechanism::Conflict, &words);
}

#[test]
fn an_outage_names_the_peer_that_is_not_trusted() {
    let steps = "put value = 'a'
        kill node = ['primary:2', 'primary:3']
        start node = 'primary:2'
        wait for = '1m'
        get";
    let tables = "type = 'c'\ntypes.c.consistent = true";
    assert_cause(steps, tables, Mechanism::NoLeader, &["untrusted"]);
}

#[test]
fn a_key_that_expiry_has_made_unreadable_is_put_down_to_that() {
    let steps = "put value = 'a'\nwait for = '2m'\nget";
    let tables = format!("{CONSISTENT}cluster.expiry = '1m'");
    assert_cause(steps, &tables, Mechanism::Expired, &["trees"]);
}

#[test]
fn a_listing_shows_the_tombstone_that_a_get_left() {
    let steps = "get\nwait for = '1m'\nkeys";
    let words = ["found the key missing"];
    assert_cause(steps, CONSISTENT, Mechanism::UnreapedTombstone, &words);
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
        let (found, words) = causes(&broken, seed.unwrap(), Some(Check::Linearizable));
        assert_eq!(found, cause, "{words}");
        assert!(words.contains(bug), "{words}");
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
