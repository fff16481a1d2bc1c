//! Failures drawn from chaos: each has a cause, the trace bears its sentences out, and each fault
//! that is blamed did what is said, or is needed.
//!
//! Chaos is written out as steps, so that a fault can be taken out by editing the scenario.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use ringsim::Verdict;
use ringsim::history::OpId;
use ringsim::run::{Options, Run, run, run_with};
use ringsim::scenario::{Action, Check, Scenario, Time, Wait};
use ringsim::store::Cause;
use ringsim::store::protocol::trace::Note;
use ringsim::trace::{Event, What};
use serde_json::Value;

use super::facts;
use crate::drawn;
use crate::support::traced;

/// The harms that a message or a copy must survive once their fault is taken out.
const HARMS: [&str; 3] = ["stopped", "avoided", "erased"];

type Traced = (Run, Vec<Event>);

/// A drawn run whose steps are what its chaos did.
fn written_out(seed: u64) -> Scenario {
    let overwriting = drawn::chaos_under("defaults.last_write_wins = true", seed);
    let overwriting = overwriting.filter(|_| seed.is_multiple_of(8));
    let mut scenario = overwriting.unwrap_or_else(|| drawn::chaos(seed));
    let options = Options {
        journal: true,
        ..Options::default()
    };
    scenario.steps = run_with(&scenario, seed, options).unwrap().chaos;
    scenario.steps.sort_by_key(|step| step.at);
    for step in &mut scenario.steps {
        let is_order = ["join", "leave", "replace", "force_remove"].contains(&step.action.name());
        step.background = is_order.then(|| "operator".to_owned());
    }
    scenario.chaos = None;
    // A step may name a node whose join had not ended. An empty scenario has no failures.
    scenario.to_toml().parse().or_else(|_| "".parse()).unwrap()
}

/// The harm that an event shows, in the terms of an explanation's JSON.
fn harm_in(event: &Event) -> Option<[Value; 4]> {
    let here = event.fault.and(event.node)?.0;
    let (harm, from, to, kind) = match &event.what {
        What::Held(from, kind) | What::Lost(from, kind, _) => {
            ("stopped", from.0, Some(here), Some(*kind))
        }
        What::Sent(to, message) => ("delayed", here, Some(to.0), Some(message.identity().0)),
        What::Noted(Note::PassedOver(to)) | What::Noticed(to) => {
            ("avoided", here, Some(to.0), None)
        }
        What::Noted(Note::Stored(_)) => ("erased", here, None, None),
        _ => return None,
    };
    Some([
        harm.into(),
        from.into(),
        to.into(),
        kind.map(|it| it.to_string()).into(),
    ])
}

/// The steps whose faults do `harm` in a traced run, where `op` is the operation that met it.
fn culprits(harm: &Value, op: Option<OpId>, (run, events): &Traced) -> BTreeSet<u64> {
    let is_then = |event: &&Event| event.op == op && (op.is_some() || harm["at"] == event.at);
    let found = events.iter().filter(is_then).filter_map(|event| {
        let [what, from, to, kind] = harm_in(event)?;
        let is_kind = kind == harm["message"] || kind.is_null() || harm["message"].is_null();
        let is_as_bad = what == harm["harm"] || what != "delayed";
        let is_it = (&from, &to) == (&harm["node"], &harm["to"]) && is_kind && is_as_bad;
        is_it.then_some(run.history.faults[event.fault?.index()].step? as u64)
    });
    found.collect()
}

/// Each request of a traced run, with the key of its draws, which other runs share.
fn requests((_, events): &Traced) -> impl Iterator<Item = (OpId, Cause)> {
    events.iter().filter_map(|event| match event.what {
        What::Requested(_, cause) => Some((event.op?, cause)),
        _ => None,
    })
}

/// Checks a harm to a message or a copy against runs with its fault and without. Says how it went.
fn verify_harm(harm: &Value, with: &Traced, without: &Traced) -> Result<&'static str, String> {
    let op = harm["op"].as_u64().map(|it| OpId(it as u32));
    if !culprits(harm, op, with)
        .iter()
        .any(|it| harm["step"] == *it)
    {
        return Err(format!("{harm} did not happen"));
    }
    let cause = requests(with).find(|it| Some(it.0) == op).map(|it| it.1);
    let twin = requests(without).find(|it| Some(it.1) == cause);
    let left = culprits(harm, twin.map(|it| it.0), without);
    match left.is_empty() {
        _ if op.is_some() && twin.is_none() => {
            Ok("harm: without its fault there is no such request")
        }
        true => Ok("harm: it goes with its fault"),
        false if left.iter().any(|it| harm["next_step"] == *it) => {
            Ok("harm: the next fault is named")
        }
        false => Err(format!("without its fault, steps {left:?} still do {harm}")),
    }
}

/// The scenario with nothing in the place of one step.
fn sparing(scenario: &Scenario, step: u64) -> Scenario {
    let mut spared = scenario.clone();
    spared.steps[step as usize - 1].action = Action::Wait(Wait::For(Time::default().into()));
    spared
}

/// Checks the causes of one failure against runs of its scenario. Returns what was checked.
fn verify(scenario: &Scenario, check: Check, json: &Value) -> Result<Vec<String>, String> {
    let why = json["why"].as_array().unwrap();
    let mut checked = Vec::from_iter(
        why.iter()
            .map(|it| format!("cause: {}", it["mechanism"].as_str().unwrap())),
    );
    if why.is_empty() || why.iter().any(|it| it["mechanism"] == "ordinary") {
        return Err("it has no cause".to_owned());
    }
    let all = |field| why.iter().flat_map(move |it| it[field].as_array().unwrap());
    let with = traced(scenario, scenario.seed);
    checked.extend(facts::verify(json, &with.1)?);
    for blamed in all("faults") {
        if !all("harms").any(|it| it["step"] == *blamed || it["next_step"] == *blamed) {
            let without = run(&sparing(scenario, blamed.as_u64().unwrap()), scenario.seed).unwrap();
            let [ours, theirs] = [&with.0, &without].map(|it| &it.checks[&check]);
            if theirs.verdict == Verdict::Violated && theirs.witness == ours.witness {
                return Err(format!("step {blamed} is blamed, and is not needed"));
            }
            checked.push("need: the violation goes with its fault".to_owned());
        }
    }
    for step in BTreeSet::from_iter(all("harms").map(|it| it["step"].as_u64().unwrap())) {
        let (spared, action) = (
            sparing(scenario, step),
            &scenario.steps[step as usize - 1].action,
        );
        checked.push(format!("fault: {}", action.name()));
        // Without a join, the steps that name its node cannot run.
        if run(&spared, scenario.seed).is_ok() {
            let without = traced(&spared, scenario.seed);
            let is_of_data = |it: &&Value| HARMS.iter().any(|harm| it["harm"] == *harm);
            for harm in all("harms")
                .filter(|it| it["step"] == step)
                .filter(is_of_data)
            {
                checked.push(verify_harm(harm, &with, &without)?.to_owned());
            }
        }
    }
    Ok(checked)
}

#[test]
fn failures_under_chaos_have_causes_and_blame_only_faults_that_did_harm() {
    let failures = drawn::failures(40, written_out);
    let wanted = failures.len();
    let verified = failures.into_par_iter().map(|(scenario, check)| {
        let json = drawn::report(&["explain", "--no-reruns"], &scenario, check);
        let about = |fault| {
            format!(
                "seed {}, {check}: {fault}\n{:#}",
                scenario.seed, json["why"]
            )
        };
        let checked = verify(&scenario, check, &json).map_err(about)?;
        Ok([checked, vec![format!("check: {check}")]].concat())
    });
    let (mut counts, mut untrue) = (BTreeMap::<_, usize>::new(), Vec::<String>::new());
    for result in verified.collect::<Vec<_>>() {
        for name in result.map_err(|it| untrue.push(it)).unwrap_or_default() {
            *counts.entry(name).or_default() += 1;
        }
    }
    println!("{wanted} failures: {counts:#?}");
    assert!(untrue.is_empty(), "{}", untrue.join("\n"));
    assert!(counts["harm: it goes with its fault"] * 3 >= wanted);
    assert!(counts["claim: a fault"] >= wanted / 2 && counts["claim: a time"] >= wanted);
}
