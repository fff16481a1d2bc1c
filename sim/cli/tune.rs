//! `ringsim tune`

use std::path::{Path, PathBuf};

use super::{
    Outcome, Status,
    args::{Format, Overrides, Seeds},
    files::Files,
    sweeping::{self, Sweeping},
};
use crate::{
    compare::{
        Axis,
        tune::{Goal, Objective, Plan, Requirement, Scope},
    },
    report::{compare::Advice, json_file},
    sweep::Sweep,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim tune cap/healthy --require no-stale-reads --require no-lost-updates
  ringsim tune pbs/lnkd-disk --profile n_val=3,consistent=false --require 'fresh_after_10ms>=0.999' --minimize write_p99_ms
  ringsim tune cap/split --profile n_val=3 --require no-lost-updates --require 'write_availability>=0.8'

The properties that --profile sets stay fixed. The exit status is 1 if no tuning will do.")]
pub(super) struct Args {
    /// Files, built-in names, or folders of either
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// A check that must hold, or a bound such as 'write_availability>=0.999'
    #[arg(long = "require", value_name = "EXPR", num_args = 1.., value_delimiter = ',')]
    requirements: Vec<Requirement>,
    /// A metric, or a sum of some [default: the most available wins, then the fastest]
    #[arg(long, value_name = "METRIC")]
    minimize: Option<Objective>,
    /// As --minimize, where more is better
    #[arg(long, value_name = "METRIC", conflicts_with = "minimize")]
    maximize: Option<Objective>,
    /// Vary only these properties, such as r=1..3; several multiply
    #[arg(long = "sweep", value_name = "KEY=VALUES")]
    axes: Vec<Axis>,
    /// The search's seeds, as a count or A..B; as many more confirm the winner
    #[arg(long, value_name = "N", default_value = "20")]
    seeds: Seeds,
    /// Try every tuning if there are at most this many, else the usual ones and their neighbours
    #[arg(long, value_name = "N", default_value = "400")]
    screen: usize,
    /// Run every tuning on every seed
    #[arg(long, conflicts_with = "screen")]
    exhaustive: bool,
    /// Judge required checks by the seeds alone
    #[arg(long)]
    no_verify: bool,
    /// The most work on verifying a winner, as for `verify`
    #[arg(long, value_name = "N", conflicts_with = "no_verify", value_parser = super::verify::budget())]
    budget: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sweeping: Sweeping,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    let maximize = args.minimize.is_none();
    let mut objective = args.minimize.or(args.maximize).unwrap_or_default();
    objective.maximize = maximize;
    let goal = Goal {
        requirements: args.requirements,
        objective,
    };
    let profile = args.overrides.options()?.profile.unwrap_or_default();
    let scope = Scope {
        axes: args.axes,
        fixed: profile.props,
        buckets: profile.buckets,
        cluster: profile.cluster,
        apart: Vec::new(),
        no_verify: args.no_verify,
        budget: args.budget,
        screen: args.screen,
        exhaustive: args.exhaustive,
    };
    let scenarios = args.overrides.load_all(&args.scenarios)?;
    args.sweeping.jobs.install(|| {
        let plan = Plan::new(scenarios, goal, scope, args.seeds)?;
        let sweep = args.sweeping.start("tune", &plan)?;
        finish(&plan, sweep, args.sweeping.out.as_deref(), args.format)
    })?
}

/// Does what is left of the search, and reports.
pub(super) fn finish(plan: &Plan, mut sweep: Sweep, out: Option<&Path>, format: Format) -> Outcome {
    let Some(tuning) = plan.run(&mut sweep)? else {
        return sweeping::finish_shard(sweep, format);
    };
    let advice = Advice::new(plan, &tuning);
    if let Some(folder) = out {
        // With no winner, the file must not keep that of an earlier search, nor load as a profile.
        let none = "# No tuning met the requirements; see tune.json.\nno_tuning = true\n";
        let mut files = vec![("tune.json".to_owned(), json_file(&advice))];
        if advice.profile.is_some() || folder.join("best.toml").exists() {
            let best = advice.profile.as_deref().unwrap_or(none);
            files.push(("best.toml".into(), best.into()));
        }
        for (number, obstacle) in (1..).zip(&tuning.obstacles) {
            let name = format!("obstacle-{number}.toml");
            files.push((name, obstacle.counterexample.clone()));
        }
        Files::sparing_scenarios(plan.scenarios()).write_all(folder, &files)?;
    }
    sweep.finish()?;
    format.print(&advice, || advice.terminal())?;
    Ok(match tuning.best {
        Some(_) => Status::Passed,
        None => Status::Failed,
    })
}
