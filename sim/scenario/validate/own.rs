//! Script workloads, invariants, and the names of checks.

use itertools::Itertools;

use super::{Checked, refuse, require, within_limit};
use crate::scenario::{
    Check, Scenario, Workload, WorkloadKind, limits,
    problem::{Problem, Within},
    source::join,
};

pub(super) fn check(scenario: &Scenario) -> Checked {
    let mut clients = 0;
    for (number, load) in (1..).zip(&scenario.workloads) {
        let is_script = load.kind == WorkloadKind::Script;
        clients += u64::from(load.clients) * u64::from(is_script);
        within_limit("clients", "script clients", clients, limits::SCRIPT_CLIENTS)
            .and_then(|()| workload(scenario, load))
            .within(join("workloads", number))?;
    }
    for (at, name) in scenario.invariants.iter().enumerate() {
        invariant(scenario, name, &scenario.invariants[..at]).within(join("invariants", at + 1))?;
    }
    let expect = &scenario.expect;
    for (key, checks) in [
        ("holds", &expect.holds),
        ("violated", &expect.violated),
        ("sometimes", &expect.sometimes),
    ] {
        for (number, check) in (1..).zip(checks) {
            scenario.vouch_for(check).map_err(|error| {
                let problem = Problem::new(format!("expect.{key}.{number}"), error.message());
                error.advice().into_iter().fold(problem, Problem::help)
            })?;
        }
    }
    Ok(())
}

fn workload(scenario: &Scenario, load: &Workload) -> Checked {
    if load.kind != WorkloadKind::Script {
        let only = |key, is_absent| {
            require(
                is_absent,
                key,
                &format!("only a `script` workload takes `{key}`"),
            )
        };
        return only("function", load.function.is_none()).and(only("turns", load.turns.is_empty()));
    }
    let Some(name) = &load.function else {
        let advice = "add function = \"NAME\", of a function that takes the client";
        return refuse("kind", "a `script` workload needs a function", advice);
    };
    function(scenario, name).within("function")?;
    let plain = Workload::default();
    for (key, is_absent) in [
        ("keys", load.keys == plain.keys),
        ("prefix", load.prefix.is_empty()),
        ("reads", load.reads.is_none()),
        ("deletes", load.deletes == plain.deletes),
        ("distribution", load.distribution == plain.distribution),
        ("value_size", load.value_size == plain.value_size),
        ("retries", load.retries == 0),
        ("backoff", load.backoff == plain.backoff),
    ] {
        let message = format!("a `script` workload takes no `{key}`: its function decides that");
        require(is_absent, key, &message)?;
    }
    let are_numbered = load.turns.iter().all(|it| it.client > 0 && it.turn > 0);
    require(
        are_numbered,
        "turns",
        "each turn needs a `client` and a `turn`, from 1",
    )?;
    let named = load.turns.iter().map(|it| it.client).sorted().dedup();
    let message = "the turns name more clients than `clients`";
    require(named.count() <= load.clients as usize, "turns", message)
}

fn invariant(scenario: &Scenario, name: &str, earlier: &[String]) -> Checked {
    function(scenario, name)?;
    if let Ok(check) = name.parse::<Check>() {
        let message = format!("`{check}` is the name of a built-in check");
        return refuse("", message, "give the function another name");
    }
    let message = format!("`{name}` is listed twice");
    require(!earlier.iter().any(|it| it == name), "", &message)
}

fn function(scenario: &Scenario, name: &str) -> Checked {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    if !name.chars().all(is_plain) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        let advice = "write the name of a global function, without brackets";
        return refuse("", format!("`{name}` is not a function's name"), advice);
    }
    if scenario.scripts.is_empty() && scenario.javascript.is_none() {
        let advice = "add scripts = [\"FILE.js\"] at the top of the file";
        return refuse("", format!("no script defines `{name}`"), advice);
    }
    Ok(())
}
