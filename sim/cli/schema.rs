//! `ringsim schema`

use super::{Outcome, Status, output};
use crate::scenario::Scenario;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim schema > ringsim.schema.json

Then start a TOML scenario with the line `#:schema ./ringsim.schema.json`,
or give a JSON one the key \"$schema\".")]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> Outcome {
    output::print_json(&Scenario::schema())?;
    Ok(Status::Passed)
}
