//! `ringsim compare`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{
    Error, Outcome, Status,
    args::{Format, Overrides, Seeds, expand_all, profiles_named},
    files::Files,
    output,
    sweeping::{self, Sweeping},
};
use crate::{
    compare::{Axis, Plan, Tunings},
    report::compare as report,
    scenario::{LoadOptions, Profile},
    sweep::Sweep,
};

const DEFAULT_PROFILES: [&str; 4] = ["ca", "cp", "ap", "strict"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim compare cap/split --profiles ca,cp,ap,strict
  ringsim compare cap --profiles riak,mine.toml --out report
  ringsim compare cap/split --sweep r=1..3 --sweep w+dw=1..3")]
pub(super) struct Args {
    /// Files, built-in names, or folders of either
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// Built-in profiles or files; `all` is every built-in one [default: ca,cp,ap,strict]
    #[arg(long, value_name = "P,Q,...", value_delimiter = ',')]
    profiles: Vec<String>,
    /// Try each value of a property or key, such as r=1..3; several multiply
    #[arg(long = "sweep", value_name = "KEY=VALUES")]
    axes: Vec<Axis>,
    /// A count, or A..B
    #[arg(long, value_name = "N", default_value = "20")]
    seeds: Seeds,
    /// Do not search for runs that break the checks which the seeds did not
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sweeping: Sweeping,
    #[command(flatten)]
    style: Style,
}

/// What goes to standard output.
#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub(super) struct Style {
    /// Print every figure, even for a sweep of many profiles
    #[arg(long)]
    full: bool,
    /// Print CSV instead of text
    #[arg(long, conflicts_with_all = ["json", "full"])]
    pub csv: bool,
    #[command(flatten)]
    pub format: Format,
}

impl Args {
    /// With nothing else to compare, `--profile` moves from the `options` to the tunings.
    fn tunings(&self, options: &mut LoadOptions) -> Result<Tunings, Error> {
        let (named, axes) = (profiles_named(&self.profiles)?, self.axes.clone());
        let profiles = if !named.is_empty() || !axes.is_empty() {
            named
        } else if let Some(only) = options.profile.take() {
            vec![only]
        } else {
            DEFAULT_PROFILES.iter().map(Profile::load).try_collect()?
        };
        Ok(Tunings { profiles, axes })
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let scenarios = expand_all(&args.scenarios)?;
    let mut options = args.overrides.options()?;
    let tunings = args.tunings(&mut options)?;
    let mut plan = Plan::new(&scenarios, &options, &tunings, args.seeds)?;
    plan.no_verify = args.no_verify;
    let sweep = args.sweeping.start("compare", &plan)?;
    let out = args.sweeping.out.as_deref();
    args.sweeping
        .jobs
        .install(|| finish(&plan, sweep, out, args.style))?
}

/// Does what is left of `sweep`, and reports. A comparison expects nothing, so it always passes.
pub(super) fn finish(plan: &Plan, mut sweep: Sweep, out: Option<&Path>, style: Style) -> Outcome {
    let comparison = plan.run(&mut sweep)?;
    if sweep.shard().is_some() {
        return sweeping::finish_shard(sweep, style.format);
    }
    if let Some(folder) = out {
        Files::sparing_scenarios(plan.scenarios())
            .write_all(folder, &report::files(&comparison)?)?;
    }
    sweep.finish()?;
    style.format.print(&comparison, || match style.csv {
        true => report::csv(&comparison),
        false => report::terminal(&comparison, style.full),
    })?;
    if let Some(page) = out.map(|folder| folder.join("report.html")) {
        let page = page.display();
        output::note(format!(
            "Wrote {page}, and beside it Markdown, JSON and CSV."
        ));
    }
    Ok(Status::Passed)
}
