//! Failures drawn from chaos: each has a cause, and each fault that is blamed did what is said.
//!
//! Chaos is written out as steps, so that a fault can be taken out by editing the scenario.
//! `FAILURES` says how many are drawn, and `RINGSIM` which binary explains them.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use rayon::prelude::*;
use ringsim::Verdict;
use ringsim::history::OpId;
use ringsim::run::{Options, Run, run, run_with};
use ringsim::scenario::{Action, Check, Scenario, Time, Wait};
use ringsim::store::Cause;
use ringsim::store::protocol::trace::Note;
use ringsim::trace::{Event, What};
use serde_json::Value;

use crate::support::{Finished, Sandbox, traced};

const WORKLOADS: [&str; 7] = [
    "update",
    "register",
    "set",
    "counter",
    "index",
    "mapreduce",
    "visibility",
];
const SETTINGS: [&str; 7] = [
    "",
    "defaults = { allow_mult = true, dvv_enabled = true }",
    "defaults = { pr = 2, pw = 2 }",
    "defaults = { r = 1, w = 1, dw = 1 }\ncluster.anti_entropy = false",
    "defaults = { allow_mult = true, notfound_ok = false }\ncluster.backend = 'memory'",
    "defaults = { sloppy_quorum = false }\ncluster.coordinator = 'dynamo'",
    "defaults.last_write_wins = true",
];
/// The most failures that one seed gives.
const PER_SEED: usize = 3;
/// The harms that a message or a copy must survive once their fault is taken out.
const HARMS: [&str; 3] = ["stopped", "avoided", "erased"];

type Traced = (Run, Vec<Event>);

/// A short run with every kind of fault, whose steps are what chaos did on `seed`.
fn drawn(seed: u64) -> Option<Scenario> {
    let kind = WORKLOADS[seed as usize % WORKLOADS.len()];
    let settings = SETTINGS[(seed + seed / 7) as usize % SETTINGS.len()];
    let extra = match kind {
        "visibility" => "after = ['0ms', '2s']",
        "set" | "counter" => "",
        _ => "deletes = 0.15",
    };
    // Counters cannot be had with `last_write_wins`.
    let settings = if kind == "counter" && settings.contains("last") {
        ""
    } else {
        settings
    };
    let text = format!(
        "seed = {seed}\n{settings}\ncluster.ring_size = 8\ncluster.detect_after = '2s..6s'\nchaos.every = '1s..5s'
        [[workloads]]\nkind = '{kind}'\nkeys = 3\nrate = 2\nduration = '30s'\ntimeout = '2s'\n{extra}"
    );
    let mut scenario: Scenario = text.parse().unwrap();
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
    // A step may name a node whose join had not ended.
    scenario.to_toml().parse().ok()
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

/// Checks the causes of one failure against runs of its scenario. Returns what was checked.
fn verify(scenario: &Scenario, why: &[Value]) -> Result<Vec<String>, String> {
    let mut checked = Vec::from_iter(
        why.iter()
            .map(|it| format!("cause: {}", it["mechanism"].as_str().unwrap())),
    );
    if why.is_empty() || why.iter().any(|it| it["mechanism"] == "ordinary") {
        return Err("it has no cause".to_owned());
    }
    let all = |field| why.iter().flat_map(move |it| it[field].as_array().unwrap());
    for blamed in all("faults") {
        if !all("harms").any(|it| it["step"] == *blamed || it["next_step"] == *blamed) {
            return Err(format!("step {blamed} is blamed, and did nothing"));
        }
    }
    let with = traced(scenario, scenario.seed);
    for step in BTreeSet::from_iter(all("harms").map(|it| it["step"].as_u64().unwrap())) {
        let mut spared = scenario.clone();
        let action = &mut spared.steps[step as usize - 1].action;
        checked.push(format!("fault: {}", action.name()));
        *action = Action::Wait(Wait::For(Time::default().into()));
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

/// Some of the checks that a scenario violates, beginning at another for each seed.
fn failures(scenario: Scenario) -> impl Iterator<Item = (Scenario, Check)> {
    let checks = run(&scenario, scenario.seed).map(|it| it.checks);
    let checks = checks.unwrap_or_default().into_iter();
    let violated = checks.filter(|it| it.1.verdict == Verdict::Violated);
    let mut violated = Vec::from_iter(violated.map(|it| it.0));
    // Nearly every run has a request to a node that is down.
    violated.retain(|it| *it != Check::Available || scenario.seed.is_multiple_of(2));
    let first = scenario.seed as usize % violated.len().max(1);
    violated.rotate_left(first);
    violated.truncate(PER_SEED);
    violated.into_iter().map(move |it| (scenario.clone(), it))
}

#[test]
fn failures_under_chaos_have_causes_and_blame_only_faults_that_did_harm() {
    let wanted = std::env::var("FAILURES").map_or(40, |it| it.parse().unwrap());
    let binary = std::env::var("RINGSIM").unwrap_or(env!("CARGO_BIN_EXE_ringsim").to_owned());
    let failures = (1..).filter_map(drawn).flat_map(failures).take(wanted);
    let verified = failures.par_bridge().map(|(scenario, check)| {
        let (sandbox, mut command) = (Sandbox::new(), Command::new(&binary));
        sandbox.write("chaos.toml", scenario.to_toml());
        command.args(["explain", "--json", "--no-reruns", "--check", check.name()]);
        let json = Finished::of(command.arg(sandbox.path().join("chaos.toml"))).json();
        let about = |fault| {
            format!(
                "seed {}, {check}: {fault}\n{:#}",
                scenario.seed, json["why"]
            )
        };
        let checked = verify(&scenario, json["why"].as_array().unwrap()).map_err(about)?;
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
}
