//! `ringsim explain`.

mod blame;
mod causes;
mod facts;
mod known;
mod reruns;
mod sequels;
mod truth;

use ringsim::explain::{Explanation, Mechanism, Question, explain};
use ringsim::scenario::{Check, Scenario};
use ringsim::store::time::SECOND;

use crate::support::{Sandbox, scenario};

fn explained(scenario: &Scenario, check: Option<Check>, reruns: bool) -> Explanation {
    let check = check.map(Into::into);
    explain(scenario, scenario.seed, Question { check, reruns }).unwrap()
}

fn why(check: Check, steps: &str, tables: &str) -> Explanation {
    explained(&scenario(steps, tables), Some(check), false)
}

/// A file of `cases/`, or else a built-in incident.
fn load(name: &str) -> Scenario {
    let root = env!("CARGO_MANIFEST_DIR");
    let case = Scenario::load(format!("{root}/tests/e2e/explain/cases/{name}.toml"));
    (case.or_else(|_| Scenario::load(format!("incidents/{name}")))).unwrap()
}

/// Asserts the mechanisms of the causes, the steps that they blame, and words that they have.
#[track_caller]
fn assert_causes(it: &Explanation, mechanisms: &[Mechanism], steps: &[usize], phrases: &[&str]) {
    let words = Vec::from_iter(it.why.iter().map(|it| it.text.as_str())).join("\n");
    let about = format!("{}: {}\n{words}", it.scenario, it.what);
    let found = Vec::from_iter(it.why.iter().map(|it| it.mechanism));
    assert_eq!(found, mechanisms, "{about}");
    let mut blamed = Vec::from_iter(it.why.iter().flat_map(|it| &it.faults).copied());
    blamed.sort_unstable();
    blamed.dedup();
    assert_eq!(blamed, steps, "{about}");
    for phrase in phrases {
        assert!(words.contains(phrase), "no `{phrase}` in {about}");
    }
}

#[test]
fn an_explanation_does_not_grow_with_the_run() {
    let size = |operations: u32| {
        let tables = format!("[[workloads]]\nkind = 'update'\nkeys = 1\noperations = {operations}");
        let explanation = explained(&scenario("", &tables), None, false);
        assert_eq!(explanation.why[0].mechanism, Mechanism::LaterTimestamp);
        serde_json::to_string(&explanation).unwrap().len()
    };
    assert!(size(20_000) < 2 * size(1000));
}

#[test]
fn an_operation_has_one_time() {
    let explanation = explained(&load("weaker-quorums"), None, false);
    let read = explanation.operations.last().unwrap().start;
    let time = format!("at {}.{:06}s", read / SECOND, read % SECOND / 1000);
    assert!(explanation.what.contains(&time), "{}", explanation.what);
    assert!(
        explanation.why[0]
            .text
            .starts_with(&format!("The read {time}"))
    );
    assert!(
        explanation
            .story
            .iter()
            .any(|it| it.at == read && it.pivotal)
    );
}

#[test]
fn the_command_explains_a_missed_step_and_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    let steps = r#"steps = [
        { do = "put", value = "<script>\u001b[31m" },
        { do = "get", expect = { values = ["tea"] } },
    ]"#;
    sandbox.write("mine.toml", steps).write("empty.toml", "");
    let text = sandbox
        .run("explain mine.toml --html why.html")
        .exits(1)
        .stdout;
    assert!(
        text.contains("Step 2 missed") && !text.contains('\u{1b}'),
        "{text}"
    );
    let page = sandbox.read("why.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    let json = |jobs| {
        sandbox
            .run(&format!("explain mine.toml --json --jobs {jobs}"))
            .json()
    };
    assert_eq!(json(1), json(2));

    let refusal = sandbox.run("explain mine.toml --check converges").exits(2);
    assert!(refusal.stderr.contains("does not violate `converges`"));
    sandbox.run("explain mine.toml --html mine.toml").exits(2);
    let idle = sandbox.run("explain empty.toml --html empty.html").exits(0);
    assert!(idle.stdout.contains("nothing to explain"));
}

#[test]
fn an_explanation_reads_as_it_did() {
    let finished = Sandbox::new()
        .run("explain incidents/not-found-then-found")
        .exits(0);
    insta::assert_snapshot!(finished.stdout);
}

#[test]
fn a_misspelt_bucket_before_a_check_is_given_the_nearest() {
    let sandbox = Sandbox::new();
    let text = "bucket = 'carts'\nsteps = [{ do = 'put' }]\nexpect.holds = ['crats:available']";
    sandbox.write("typo.toml", text);
    let run = sandbox.run("run typo.toml").exits(3).stdout;
    let refusal = sandbox
        .run("explain typo.toml --check crats:available")
        .exits(2);
    assert!(
        run.contains("`carts`?") && refusal.stderr.contains("`carts`?"),
        "{run}"
    );
}
