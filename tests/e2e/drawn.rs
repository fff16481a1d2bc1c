//! Failures drawn from chaos, with every fault and every workload.
//!
//! `FAILURES` says how many are drawn, and `RINGSIM` which binary is given them.

use std::process::Command;

use ringsim::run::run;
use ringsim::store::Cause;
use ringsim::{Check, Scenario, Verdict};
use serde_json::Value;

use crate::support::{Finished, Sandbox};

const WORKLOADS: [&str; 7] = [
    "kind = 'register'\ndeletes = 0.15",
    "kind = 'update'\ndeletes = 0.15",
    "kind = 'set'",
    "kind = 'counter'",
    "kind = 'index'\ndeletes = 0.15",
    "kind = 'mapreduce'\ndeletes = 0.15",
    "kind = 'visibility'\nafter = ['0ms', '2s']",
];
const SETTINGS: [&str; 7] = [
    "",
    "defaults = { allow_mult = true, dvv_enabled = true }",
    "defaults = { pr = 2, pw = 2 }",
    "defaults = { r = 1, w = 1, dw = 1 }\ncluster.anti_entropy = false",
    "defaults = { allow_mult = true, notfound_ok = false }\ncluster.backend = 'memory'",
    "defaults = { sloppy_quorum = false }\ncluster.coordinator = 'dynamo'",
    "network.preset = 'lnkd-ssd'",
];
/// The most failures that one seed gives.
const PER_SEED: usize = 3;

/// A short run under every kind of fault.
pub fn chaos(seed: u64) -> Scenario {
    chaos_under(pick(seed, "settings", &SETTINGS), seed).unwrap()
}

fn pick(seed: u64, purpose: &str, choices: &[&'static str]) -> &'static str {
    choices[Cause(seed).named(purpose).below(choices.len() as u64) as usize]
}

/// The same with given settings, unless the seed's workload cannot have them.
pub fn chaos_under(settings: &str, seed: u64) -> Option<Scenario> {
    let workload = WORKLOADS[seed as usize % WORKLOADS.len()];
    let routing = pick(seed, "routing", &["sticky", "random", "failover"]);
    let text = format!(
        "seed = {seed}\n{settings}\ncluster.ring_size = 8\ncluster.detect_after = '2s..6s'\nchaos.every = '1s..5s'
        [[workloads]]\nkeys = 3\nrate = 3\nduration = '40s'\ntimeout = '2s'\nrouting = '{routing}'\n{workload}"
    );
    text.parse().ok()
}

/// The first violations of the scenarios that `draw` gives: `usual` of them, or `FAILURES`.
pub fn failures(usual: usize, draw: fn(u64) -> Scenario) -> Vec<(Scenario, Check)> {
    let wanted = std::env::var("FAILURES").map_or(usual, |it| it.parse().unwrap());
    let failures = (1..).map(draw).flat_map(|scenario| {
        let checks = run(&scenario, scenario.seed)
            .map(|run| run.checks)
            .unwrap_or_default();
        let mut violated = Vec::from_iter(
            checks
                .into_iter()
                .filter(|it| it.1.verdict == Verdict::Violated),
        );
        let first = scenario.seed as usize % violated.len().max(1);
        violated.rotate_left(first);
        let chosen = violated.into_iter().take(PER_SEED);
        chosen.map(move |(check, _)| (scenario.clone(), check))
    });
    failures.take(wanted).collect()
}

/// The JSON that a command gives for one failure.
pub fn report(command: &[&str], scenario: &Scenario, check: Check) -> Value {
    let binary = std::env::var("RINGSIM").unwrap_or(env!("CARGO_BIN_EXE_ringsim").to_owned());
    let sandbox = Sandbox::new();
    let file = sandbox
        .write("chaos.toml", scenario.to_toml())
        .path()
        .join("chaos.toml");
    let mut binary = Command::new(binary);
    let finished = Finished::of(
        binary
            .args(command)
            .args(["--json", "--check", check.name()])
            .arg(file),
    );
    assert!(
        !finished.stdout.is_empty(),
        "seed {}, {check}: {}",
        scenario.seed,
        finished.stderr
    );
    finished.json()
}
