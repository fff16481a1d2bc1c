//! `ringsim explain`

use std::path::PathBuf;

use super::{
    Outcome,
    args::{Format, Jobs, Overrides, any_check},
    files::Files,
    output,
    program::ProgramArgs,
};
use crate::{
    explain::{Question, explain},
    report::explain::{page, terminal},
    scenario::ScopedCheck,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim explain incidents/loss-despite-pr-pw-quorum
  ringsim explain cap/split --seed 7 --check no-stale-reads --html why.html")]
pub(super) struct Args {
    /// A file, or a built-in name
    scenario: PathBuf,
    /// The seed to explain [default: the scenario's]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The violation to explain [default: a missed expectation, or else the gravest]
    #[arg(long, value_name = "NAME", value_parser = any_check)]
    check: Option<ScopedCheck>,
    /// Also write the explanation as one offline page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Do not try other settings and remedies
    #[arg(long)]
    no_reruns: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    jobs: Jobs,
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
    args.html.iter().try_for_each(|path| files.check(path))?;
    let seed = args.seed.unwrap_or(scenario.seed);
    let question = Question {
        check: args.check.clone(),
        reruns: !args.no_reruns,
    };
    let explanation = args.jobs.install(|| explain(&scenario, seed, question))??;
    if let Some(path) = &args.html {
        files.write(path, page(&explanation)?)?;
        output::note(format!("Wrote {}.", path.display()));
    }
    args.format.print(&explanation, || terminal(&explanation))?;
    Ok(explanation.status)
}
