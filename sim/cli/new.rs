//! `ringsim new`

use std::path::PathBuf;

use super::{Error, Outcome, Status, files::Files, output};
use crate::scenario::{LoadOptions, Scenario, builtin, shell_quote};

const TEMPLATE: &str = include_str!("template.toml");

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim new mine.toml
  ringsim new split.toml --from cap/split")]
pub(super) struct Args {
    /// The file to create, as JSON if it ends in .json [default: standard output]
    file: Option<PathBuf>,
    /// Copy this scenario
    #[arg(long, value_name = "SCENARIO")]
    from: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenario = match &args.from {
        Some(name) => Scenario::load(name)?,
        None => Scenario::parse("template", TEMPLATE, &LoadOptions::default())?,
    };
    let Some(file) = &args.file else {
        output::print(scenario.copy_as("scenario.toml")?)?;
        return Ok(Status::Passed);
    };
    // Such a file would hide the built-in scenario, and a copy was probably meant.
    let name = file.to_string_lossy();
    if builtin::scenarios().iter().any(|it| it.name == name) {
        let error = Error::new(format!("{name} is the name of a built-in scenario"));
        return Err(error.with_help(format!("to copy it: ringsim new mine.toml --from {name}")));
    }
    if file.exists() && !args.force {
        let error = Error::new(format!("{name} already exists"));
        return Err(error.with_help("name another file, or add --force"));
    }
    Files::sparing(&args.from).write(file, scenario.copy_as(&name)?)?;
    let quoted = shell_quote(&name);
    output::note(format!("Wrote {name}. Next: ringsim run {quoted}"));
    Ok(Status::Passed)
}
