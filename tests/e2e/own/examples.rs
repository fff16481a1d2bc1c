//! The scenarios under `apps/`, through every command.

use ringsim::explain::{Mechanism, Question, explain};
use ringsim::explore::{Family, shrink};
use ringsim::run::run;
use ringsim::scenario::{LoadOptions, Profile, builtin};
use ringsim::{Check, Scenario, Verdict};

use crate::support::{Sandbox, misses_on_seeds};

/// Each with its invariant, and the seed that its `about` names.
const EXAMPLES: [(&str, &str, u64); 3] = [
    ("apps/cart", "complete", 1),
    ("apps/unique-name", "unique", 1),
    ("apps/bank", "total", 2),
];

fn violates(scenario: &Scenario, invariant: &str, seed: u64) -> bool {
    run(scenario, seed)
        .unwrap()
        .verdict(Check::invariant(invariant))
        == Some(Verdict::Violated)
}

#[test]
fn each_bug_is_found_and_shrinks_to_a_file_that_fails_on_any_seed() {
    for (name, invariant, seed) in EXAMPLES {
        let scenario = Scenario::load(name).unwrap();
        assert!(scenario.about.contains(&format!("Seed {seed} ")));
        assert!(violates(&scenario, invariant, seed), "{name}");
        let text = shrink(&scenario, seed, None).unwrap().to_text("small.toml");
        let small: Scenario = text.parse().unwrap();
        let faults = small
            .steps
            .iter()
            .filter_map(|it| Family::of(it.action.name()));
        let workload = &small.workloads[0];
        assert!(workload.clients <= 3 && faults.count() <= 2, "{text}");
        assert!((1..=4).contains(&workload.turns.len()), "{text}");
        assert!(
            (1..=5).all(|seed| violates(&small, invariant, seed)),
            "{text}"
        );
    }
}

#[test]
fn each_mended_version_passes() {
    let options = LoadOptions {
        variant: Some("fixed".into()),
        ..LoadOptions::default()
    };
    for (name, invariant, _) in EXAMPLES {
        let fixed = Scenario::load_with(name, &options).unwrap();
        assert!(
            fixed
                .expect
                .holds
                .contains(&Check::invariant(invariant).into())
        );
        assert_eq!(misses_on_seeds(&fixed, 1..=10), None);
    }
}

#[test]
fn only_consensus_makes_a_name_unique() {
    let scenario = Scenario::load("apps/unique-name").unwrap();
    for profile in builtin::profiles() {
        let tuned = scenario
            .with_profile(&Profile::load(profile.name).unwrap())
            .unwrap();
        let fails = (1..=20).any(|seed| violates(&tuned, "unique", seed));
        assert_eq!(fails, profile.name != "consensus", "{}", profile.name);
    }
}

#[test]
fn an_explanation_has_the_needed_requests_and_the_stores_part() {
    let explained =
        |name, seed| explain(&Scenario::load(name).unwrap(), seed, Question::default()).unwrap();
    let bank = explained("apps/bank", 2);
    assert_eq!(bank.check, Some(Check::invariant("total")));
    assert!(
        bank.what
            .contains("add up to -3. It fails just so with 6 of its"),
        "{}",
        bank.what
    );
    let tries = Vec::from_iter(
        bank.requests
            .iter()
            .filter(|it| it.contains("increment by -2")),
    );
    assert!(
        tries[0].ends_with("timeout") && tries[1].ends_with("ok"),
        "{tries:?}"
    );
    assert!(bank.why[0].harms[0].fault.starts_with("pause"));

    let name = explained("apps/unique-name", 1);
    assert_eq!(name.key.as_deref(), Some("\"names/ann\""));
    assert_ne!(name.why[0].mechanism, Mechanism::Ordinary);
}

#[test]
fn an_invariant_is_a_check_in_every_command() {
    let sandbox = Sandbox::new();
    let found = sandbox.run("explore apps/bank --seeds 4 --check total --no-shrink --json");
    let group = &found.exits(1).json()["failures"][0];
    assert_eq!(
        (&group["check"], &group["first_seed"]),
        (&"total".into(), &2.into())
    );

    sandbox
        .run("run apps/bank --seeds 2 --set expect.holds=total --junit out.xml")
        .exits(1);
    assert!(
        sandbox
            .read("out.xml")
            .contains("the accounts add up to -3")
    );

    let compare =
        "compare apps/unique-name --profiles strict,consensus --seeds 5 --json --out page";
    let cells = &sandbox.run(compare).json()["cells"];
    assert_ne!(cells[0]["checks"]["unique"]["violated_seeds"], 0);
    assert_eq!(cells[1]["checks"]["unique"]["violated_seeds"], 0);
    assert!(sandbox.read("page/report.html").contains(">unique<"));

    sandbox.run("explain apps/bank --seed 2 --check total --no-reruns --html why.html");
    assert!(
        sandbox
            .read("why.html")
            .contains("increment by -2 → timeout")
    );

    for command in [
        "explore --check",
        "shrink --check",
        "explain --check",
        "tune --require",
    ] {
        let (verb, option) = command.split_once(' ').unwrap();
        let refused = sandbox
            .run(&format!("{verb} apps/bank {option} totl"))
            .exits(2);
        assert!(
            refused.stderr.contains("did you mean `total`"),
            "{}",
            refused.stderr
        );
    }
}
