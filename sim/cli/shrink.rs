//! `ringsim shrink`

use std::path::PathBuf;

use serde_json::json;

use super::{
    Outcome, Status,
    args::{Format, Overrides},
    files::Files,
    output,
};
use crate::{
    explore::{Goal, shrink},
    scenario::ScopedCheck,
    words::counted,
};

#[derive(clap::Args)]
#[command(after_help = "Example:
  ringsim shrink cap/split --seed 7 --check no-lost-updates --out small.toml")]
pub(super) struct Args {
    /// A file, or a built-in name
    scenario: PathBuf,
    /// The seed that fails [default: the scenario's]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The violation to keep [default: a missed expectation, or else the gravest]
    #[arg(long, value_name = "NAME")]
    check: Option<ScopedCheck>,
    /// Write the shrunk scenario here [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenario = args.overrides.load(&args.scenario)?;
    let files = Files::sparing_scenarios([&scenario]);
    args.out.iter().try_for_each(|path| files.check(path))?;
    let seed = args.seed.unwrap_or(scenario.seed);
    let shrunk = shrink(&scenario, seed, args.check.map(Goal::Check))?;
    let name = args.out.as_ref().map(|path| path.display().to_string());
    let text = shrunk.to_text(name.as_deref().unwrap_or_default());
    args.out
        .iter()
        .try_for_each(|path| files.write(path, &text))?;

    let steps = shrunk.scenario.steps.len() as u64;
    let check = shrunk.goal.name();
    match (args.format.json, name) {
        (true, name) => output::print_json(&json!({
            "scenario": scenario.name(), "seed": seed, "check": check, "faults": shrunk.families(),
            "witness": shrunk.summary(), "shrunk": name, "shrunk_steps": steps, "shrunk_toml": text,
        }))?,
        (false, None) => output::print(text)?,
        (false, Some(name)) => {
            let (steps, summary) = (counted(steps, "step"), shrunk.summary());
            output::print(format!("{check}: {summary}\nWrote {steps} to {name}.\n"))?;
        }
    }
    Ok(Status::Passed)
}
