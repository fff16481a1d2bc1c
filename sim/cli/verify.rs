//! `ringsim verify`

use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::value_parser;
use itertools::Itertools;
use ringsim_store::Map;

use super::{
    Error, Outcome,
    args::{Format, Overrides, profiles_named},
    files::Files,
    output,
    sweeping::{self, Sweeping},
};
use crate::{
    report,
    scenario::{LoadOptions, Scenario, ScopedCheck},
    sweep::Sweep,
    verify::{Asked, Faults, Limits, Plan, REQUESTS, Request, Verification},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim verify --profile strict
  ringsim verify --profile pr=2,pw=2 --faults partition,stall+partition --deletes no --out found
  ringsim verify cap/split --profiles strict,consensus --check linearizable

The exit status is 1 if a check of --check or of the scenario's `holds` is violated, and 3 if one is
unknown.")]
pub(super) struct Args {
    /// A file or a built-in name, whose cluster, kinds of fault and kinds of request are used
    scenario: Option<PathBuf>,
    /// Built-in profiles or files, each with a table; `all` is every built-in one
    #[arg(long, value_name = "P,Q,...", value_delimiter = ',')]
    profiles: Vec<String>,
    /// The columns: delay, stall, partition, kill, power_off, wipe or skew, or several joined by +
    /// [default: the scenario's, or each in turn]
    #[arg(long, value_name = "F,G,...", value_delimiter = ',')]
    faults: Vec<Faults>,
    /// Whether clients delete [default: as in the scenario, or yes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    deletes: Option<bool>,
    /// Only this check, which must hold
    #[arg(long = "check", value_name = "NAME", value_delimiter = ',')]
    checks: Vec<ScopedCheck>,
    /// The most requests in a run. This or the next two set a bound, which is searched to its end
    /// [default in a bound: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(REQUESTS)))]
    requests: Option<u8>,
    /// The most faults in a run, beside stalls [default in a bound: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=100))]
    max_faults: Option<u8>,
    /// The most stalls in a run [default in a bound: 3 for delay, 2 for stall, 1 beside a fault]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=100))]
    stalls: Option<u8>,
    /// The most work on each column, in millions of steps [default: 28 to 140, or 2000 with a bound]
    #[arg(long, value_name = "N", value_parser = budget())]
    budget: Option<u64>,
    /// The most megabytes for each column's search [default: 400, or 1500 with a bound]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u64).range(1..=100_000))]
    memory: Option<u64>,
    /// Random scripts for each column, which reach past the bound [default: 25 times the budget, up to 3500]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(..=100_000_000))]
    seeds: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sweeping: Sweeping,
    #[command(flatten)]
    format: Format,
}

pub(super) fn budget() -> RangedU64ValueParser {
    value_parser!(u64).range(1..=1_000_000)
}

impl Args {
    /// The scenario under each profile, by the profile's name.
    fn scenarios(&self) -> Result<Vec<(String, Scenario)>, Error> {
        let options = self.overrides.options()?;
        let below = options.profile.as_ref();
        let mut profiles = Map::default();
        for profile in profiles_named(&self.profiles)? {
            profiles.insert(profile.name.clone(), Some(profile.over(below)));
        }
        if profiles.is_empty() {
            let name = below.map_or("as written", |it| &it.name);
            profiles.insert(name.to_owned(), below.cloned());
        }
        let load = |(name, profile)| {
            let options = LoadOptions {
                profile,
                ..options.clone()
            };
            Ok((
                name,
                super::args::load_or_empty(self.scenario.as_deref(), &options)?,
            ))
        };
        profiles.into_iter().map(load).try_collect()
    }

    fn request(&self) -> Request {
        let bound = Asked {
            requests: self.requests,
            faults: self.max_faults,
            stalls: self.stalls,
        };
        let faults = match self.faults.is_empty() && self.scenario.is_none() {
            true => Faults::each(),
            false => self.faults.clone(),
        };
        let columns = faults.iter().filter(|it| **it != Faults::DELAY).unique();
        let mut limits = Limits::full(bound, columns.count(), self.budget);
        limits.megabytes = self.memory.unwrap_or(limits.megabytes);
        limits.seeds = self.seeds.unwrap_or(limits.seeds);
        Request {
            faults,
            deletes: self.deletes,
            checks: self.checks.clone(),
            limits,
        }
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let scenarios = args.scenarios()?;
    let plan = Plan::new(&scenarios, &args.request())?;
    let sweep = args.sweeping.open("verify", &plan)?;
    let out = args.sweeping.out.as_deref();
    let files = Files::sparing_scenarios(scenarios.iter().map(|it| &it.1));
    (args.sweeping.jobs)
        .install(|| finish(&plan, sweep, out.map(|it| (it, &files)), args.format))?
}

/// Does what is left of `sweep`, and reports.
pub(super) fn finish(
    plan: &Plan,
    mut sweep: Sweep,
    out: Option<(&Path, &Files)>,
    format: Format,
) -> Outcome {
    let bar = output::progress(plan.budget(&sweep), "million steps");
    let found = plan.run(&mut sweep, &|work| bar.inc(work))?;
    drop(bar);
    let Some(mut found) = found else {
        return sweeping::finish_shard(sweep, format);
    };
    if let Some((folder, files)) = out {
        save(&mut found, folder, files)?;
    }
    sweep.finish()?;
    format.print(&found, || report::verify::terminal(&found))?;
    Ok(found.status())
}

/// Writes each cell's counterexample, and `verify.json`, which names them as they are called in the folder.
fn save(found: &mut Verification, folder: &Path, files: &Files) -> Result<(), Error> {
    let has_profiles = !found.cells.iter().map(|it| &it.profile).all_equal();
    let has_buckets = !found.cells.iter().map(|it| &it.bucket).all_equal();
    let mut contents: Vec<(String, String)> = Vec::new();
    for cell in &mut found.cells {
        let Some(text) = &cell.finding.counterexample else {
            continue;
        };
        let owners = [(has_profiles, &cell.profile), (has_buckets, &cell.bucket)];
        let owners = owners.iter().filter(|it| it.0);
        let prefix = owners.map(|it| format!("{:.80}-", it.1)).join("");
        let stem = format!("{prefix}{}-{}", cell.finding.check, cell.finding.faults);
        let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut names = (1..).map(|nth| match nth {
            1 => format!("{stem}.toml"),
            _ => format!("{stem}-{nth}.toml"),
        });
        cell.file = names.find(|name| !contents.iter().any(|it| it.0.eq_ignore_ascii_case(name)));
        contents.extend(cell.file.clone().map(|name| (name, text.clone())));
    }
    contents.push(("verify.json".into(), report::json_file(found)));
    files.write_all(folder, &contents)?;
    for name in found.cells.iter_mut().filter_map(|it| it.file.as_mut()) {
        *name = folder.join(&name).display().to_string();
    }
    Ok(())
}
