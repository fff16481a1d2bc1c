//! `ringsim run`

use std::path::{Path, PathBuf};

use super::{
    Error, Outcome, Status,
    args::{Format, Jobs, Overrides, Seeds},
    files::Files,
    output,
    program::ProgramArgs,
    sweeping::with_bar,
};
use crate::{
    explore::suite::{Case, FailureKind, Suite},
    history::file,
    report::{run::RunReport, suite},
    scenario::Scenario,
    sweep::Sweep,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim run cap/split --profile ap
  ringsim run mine.toml --seed 7 --history history.jsonl
  ringsim run mine.toml --variant siblings --set cluster.nodes=7 --json
  ringsim run scenarios/ --seeds 100 --junit results.xml
  ringsim run app.toml --clients 3 -- python3 app.py")]
pub(super) struct Args {
    /// Files, built-in scenarios (see `ringsim list`), or folders of either
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// The seed [default: the scenario's]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Run seeds 1 to N, or A..B, and print a summary
    #[arg(long, value_name = "N", conflicts_with_all = ["seed", "history", "fingerprint"])]
    seeds: Option<Seeds>,
    #[command(flatten)]
    overrides: Overrides,
    /// Write what the clients saw, as JSON Lines or, to a .edn file, as EDN
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Write JUnit XML, with one test case a scenario
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Say so if the run differs from the one that a replay command was made from
    #[arg(long, value_name = "VERSION:DIGEST")]
    fingerprint: Option<String>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    program: ProgramArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenarios = args.overrides.load_all(&args.scenarios)?.into_iter();
    let scenarios = Vec::from_iter(scenarios.map(|it| args.program.add_to(it)));
    let files = Files::sparing_scenarios(&scenarios);
    (args.history.iter().chain(&args.junit)).try_for_each(|path| files.check(path))?;
    if args.history.is_some() && args.history == args.junit {
        return Err(Error::new("--history and --junit name the same file"));
    }
    // A folder gets a summary even if it holds one scenario, so that scripts know what to expect.
    let cases = match (&scenarios[..], &args.scenarios[..]) {
        ([scenario], [name]) if args.seeds.is_none() && !is_folder(name, scenario) => {
            vec![one(&args, scenario, &files)?]
        }
        _ => many(&args, &scenarios)?,
    };
    if let Some(path) = &args.junit {
        files.write(path, suite::junit(&cases))?;
    }
    match cases.iter().filter_map(Case::worst).max() {
        None => Ok(Status::Passed),
        Some(FailureKind::Unknown) => Ok(Status::Unknown),
        Some(FailureKind::Unmet) => Ok(Status::Failed),
        Some(FailureKind::Broken) => Err(Error::new("a scenario could not be run to its end")),
    }
}

fn is_folder(name: &Path, scenario: &Scenario) -> bool {
    let loaded = Path::new(scenario.name());
    loaded != name && loaded.starts_with(name)
}

fn one(args: &Args, scenario: &Scenario, files: &Files) -> Result<Case, Error> {
    let run = crate::run::run(scenario, args.seed.unwrap_or(scenario.seed))?;
    if let Some(path) = &args.history {
        files.write_with(path, |out| run.history.write(file::Format::of(path), out))?;
    }
    let report = RunReport::new(scenario, &run);
    args.format.print(&report, || report.text())?;
    if let Some(recorded) = &args.fingerprint {
        compare_fingerprints(recorded, &report.fingerprint);
    }
    Ok(Case::of(scenario, &run))
}

fn compare_fingerprints(recorded: &str, ours: &str) {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let (version, theirs) = recorded.rsplit_once(':').unwrap_or((VERSION, recorded));
    if theirs.eq_ignore_ascii_case(ours) {
        return;
    }
    let why = match version {
        VERSION => "The scenario, a profile or an option has probably changed.".to_owned(),
        _ => format!("Unless the scenario has changed, ringsim {version} replays it exactly."),
    };
    output::note(format!(
        "warning: this run differs from the one that ringsim {version} made: \
         its fingerprint was {theirs}, and ringsim {VERSION} gives {ours}. {why}"
    ));
}

fn many(args: &Args, scenarios: &[Scenario]) -> Result<Vec<Case>, Error> {
    if args.history.is_some() || args.fingerprint.is_some() {
        let error = Error::new("--history and --fingerprint are for a single run");
        return Err(error.with_help("name one scenario"));
    }
    let one_seed = args.seed.map(|seed| Seeds {
        first: seed,
        last: seed,
    });
    let all = Suite {
        scenarios,
        seeds: args.seeds.or(one_seed),
    };
    let run = || all.run(&mut with_bar(Sweep::default()));
    let cases = args.jobs.install(run)??;
    (args.format).print(&suite::json(&cases), || suite::text(&cases))?;
    Ok(cases)
}
