//! `ringsim merge`

use std::path::PathBuf;

use super::{
    Error, Outcome,
    args::Jobs,
    compare::{self, Style},
    explore,
    files::Files,
    sweeping, tune, verify,
};
use crate::sweep::{Shards, Sweep};

#[derive(clap::Args)]
#[command(after_help = "Example:
  ringsim compare cap/split --shard 1/2 --out one
  ringsim compare cap/split --shard 2/2 --out two
  ringsim merge one two --out report")]
pub(super) struct Args {
    /// The folders that hold the shards
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// Write the results into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    style: Style,
}

pub(super) fn run(args: Args) -> Outcome {
    let shards = Shards::open(&args.shards)?;
    let (out, style) = (args.out.as_deref(), args.style);
    let merging = |shards| sweeping::with_bar(Sweep::merging(shards));
    args.jobs.install(|| match shards.command() {
        "compare" => compare::finish(&shards.plan()?, merging(shards), out, style),
        other if style.csv => Err(Error::new(format!(
            "these are shards of `{other}`, and only `compare` has --csv"
        ))),
        "explore" => explore::finish(&shards.plan()?, merging(shards), out, style.format),
        "tune" => tune::finish(&shards.plan()?, merging(shards), out, style.format),
        "verify" => {
            let (plan, files) = (shards.plan()?, Files::sparing_scenarios([]));
            verify::finish(
                &plan,
                Sweep::merging(shards),
                out.map(|it| (it, &files)),
                style.format,
            )
        }
        other => Err(Error::new(format!("cannot merge shards of `{other}`"))),
    })?
}
