//! `ringsim shrink`

use std::path::PathBuf;

use serde_json::json;

use super::{
    Outcome, Status,
    args::{Format, Overrides, any_check},
    files::Files,
    output,
    program::ProgramArgs,
};
use crate::{
    explore::{Goal, shrink},
    report::paint::printable,
    scenario::ScopedCheck,
};

#[derive(clap::Args)]
#[command(after_help = "Example:
  ringsim shrink cap/split --seed 7 --check no-lost-updates --out small.toml

Exit status: 0, shrunk; 2, the seed does not fail that way; 3, the result is too long to print.")]
pub(super) struct Args {
    /// A file, or a built-in name
    scenario: PathBuf,
    /// The seed that fails [default: the scenario's]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The violation to keep [default: a missed expectation, or else the gravest]
    #[arg(long, value_name = "NAME", value_parser = any_check)]
    check: Option<ScopedCheck>,
    /// Write the shrunk scenario here [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    program: ProgramArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenario = args.program.add_to(args.overrides.load(&args.scenario)?);
    args.check
        .iter()
        .try_for_each(|it| scenario.vouch_for(it))?;
    let files = Files::sparing_scenarios([&scenario]);
    args.out.iter().try_for_each(|path| files.check(path))?;
    let seed = args.seed.unwrap_or(scenario.seed);
    let shrunk = shrink(&scenario, seed, args.check.map(Goal::Check))?;
    let name = args.out.as_ref().map(|path| path.display().to_string());
    let text = shrunk.to_text(name.as_deref().unwrap_or_default());
    if let Some(path) = &args.out {
        files.write(path, &text)?;
    }

    let steps = shrunk.scenario.steps.len() as u64;
    let check = shrunk.goal.name();
    let why = shrunk.why_not_shorter();
    let is_delivered = name.is_some() || shrunk.is_readable();
    match (args.format.json, name) {
        (true, name) => output::print_json(&json!({
            "scenario": scenario.name(), "seed": seed, "check": check, "faults": shrunk.families(),
            "replay": name.as_deref().map(|it| shrunk.command(it)),
            "witness": shrunk.summary(), "shrunk": name, "shrunk_steps": steps,
            "shrunk_toml": shrunk.is_readable().then_some(text), "why_not_shorter": why,
        }))?,
        (false, None) if is_delivered => output::print(text)?,
        (false, name) => {
            let (steps, summary) = (shrunk.size(), printable(shrunk.summary()));
            let why = why.map_or_else(String::new, |why| {
                format!("It could not be shrunk further: {why}.\n")
            });
            let fate = match name {
                Some(name) if scenario.program.is_some() => {
                    format!(
                        "Wrote {steps} to {name}.\nReplay: {}",
                        shrunk.command(&name)
                    )
                }
                Some(name) => format!("Wrote {steps} to {name}."),
                None => "That is too long to print; --out FILE saves it.".to_owned(),
            };
            output::print(format!("{check}: {summary}\n{why}{fate}\n"))?;
        }
    }
    Ok(if is_delivered {
        Status::Passed
    } else {
        Status::Unknown
    })
}
