//! `ringsim capacity`

use std::path::PathBuf;

use super::{
    Outcome, Status,
    args::{Format, Jobs, Overrides, Seeds, expand_all, profiles_named},
    files::Files,
    output,
    sweeping::with_bar,
};
use crate::{
    compare::{Axis, Capacity, Plan, Tunings, tune::Requirement},
    report::compare::capacity as report,
    sweep::Sweep,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim capacity cap/peak-node-loss --profiles riak,strict --out capacity
  ringsim capacity mine.toml --require 'write_p99_ms<50' 'cpu_peak<70%' --sweep machines.cores=4,8

The rates of all workloads rise together. The exit status is 1 if some scenario meets the
requirements at no rate, under any profile.")]
pub(super) struct Args {
    /// Files, built-in names, or folders of either
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// Built-in profiles or files; `all` is every built-in one [default: the scenario as written]
    #[arg(long, value_name = "P,Q,...", value_delimiter = ',')]
    profiles: Vec<String>,
    /// A check that must hold, or a bound on a metric
    #[arg(long = "require", value_name = "EXPR", num_args = 1.., value_delimiter = ',',
        default_value = "read_availability>=99%,write_availability>=99%,read_p99_ms<100,write_p99_ms<100")]
    requirements: Vec<Requirement>,
    /// Try each value of a property or key, such as machines.cores=4,8; several multiply
    #[arg(long = "sweep", value_name = "KEY=VALUES")]
    axes: Vec<Axis>,
    /// The seeds of each rate, as a count or A..B
    #[arg(long, value_name = "N", default_value = "2")]
    seeds: Seeds,
    /// Write the results, and plots of latency against rate, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut options = args.overrides.options()?;
    let mut profiles = profiles_named(&args.profiles)?;
    if profiles.is_empty() {
        profiles.extend(options.profile.take());
    }
    let tunings = Tunings {
        profiles,
        axes: args.axes,
    };
    let plan = Plan::new(
        &expand_all(&args.scenarios)?,
        &options,
        &tunings,
        args.seeds,
    )?;
    let search = || Capacity::find(&plan, &args.requirements, &mut with_bar(Sweep::default()));
    let capacity = args.jobs.install(search)??;
    args.format
        .print(&capacity, || report::terminal(&capacity))?;
    if let Some(folder) = &args.out {
        Files::sparing_scenarios(plan.scenarios()).write_all(folder, &report::files(&capacity)?)?;
        output::note(format!(
            "Wrote capacity.json and its plots into {}.",
            folder.display()
        ));
    }
    let is_met = (capacity.scenarios()).all(|cells| cells.iter().any(|it| it.rate > 0.0));
    Ok(if is_met {
        Status::Passed
    } else {
        Status::Failed
    })
}
