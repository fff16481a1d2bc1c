//! `ringsim new`

use std::path::{Path, PathBuf};

use super::{Error, Outcome, Status, files::Files, output};
use crate::scenario::riak::{Draft, from_riak_conf};
use crate::scenario::{LoadOptions, Scenario, builtin, shell_quote};

const TEMPLATE: &str = include_str!("template.toml");

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim new mine.toml
  ringsim new split.toml --from cap/split
  ringsim new ours.toml --from /etc/riak/riak.conf")]
pub(super) struct Args {
    /// The file to create, as JSON if it ends in .json [default: standard output]
    file: Option<PathBuf>,
    /// Copy this scenario, or take the settings of this riak.conf
    #[arg(long, value_name = "SOURCE")]
    from: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let name = args.file.as_deref().unwrap_or(Path::new("scenario.toml"));
    let name = name.to_string_lossy();
    let Draft { text, inputs } = draft(args.from.as_deref(), &name)?;
    let Some(file) = &args.file else {
        output::print(text)?;
        return Ok(Status::Passed);
    };
    // Such a file would hide the built-in scenario, and a copy was probably meant.
    if builtin::scenarios().iter().any(|it| it.name == name) {
        let error = Error::new(format!("{name} is the name of a built-in scenario"));
        return Err(error.with_help(format!("to copy it: ringsim new mine.toml --from {name}")));
    }
    if file.exists() && !args.force {
        let error = Error::new(format!("{name} already exists"));
        return Err(error.with_help("name another file, or add --force"));
    }
    Files::sparing(inputs).write(file, text)?;
    let quoted = shell_quote(&name);
    output::note(format!("Wrote {name}. Next: ringsim run {quoted}"));
    Ok(Status::Passed)
}

/// What to save under `name`. A file of an unknown extension is whichever it can be read as.
fn draft(from: Option<&Path>, name: &str) -> Result<Draft, Error> {
    let copy = |scenario: Scenario| {
        let (text, inputs) = (
            scenario.copy_as(name)?,
            from.into_iter().map(Into::into).collect(),
        );
        Ok(Draft { text, inputs })
    };
    let Some(from) = from else {
        return copy(Scenario::parse(
            "template",
            TEMPLATE,
            &LoadOptions::default(),
        )?);
    };
    let file_name = from
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    match file_name.rsplit('.').next() {
        Some("toml" | "json") => copy(Scenario::load(from)?),
        _ if file_name.contains(".conf") => from_riak_conf(from, name),
        _ => Scenario::load(from)
            .map_or_else(|error| from_riak_conf(from, name).or(Err(error)), copy),
    }
}
