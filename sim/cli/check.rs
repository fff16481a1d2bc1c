//! `ringsim check`

use std::path::PathBuf;

use serde::Serialize;

use super::{Error, Outcome, Status, args::Format, output};
use crate::check::{DEFAULT_STEPS, Finding, Verdict, check_imported};
use crate::history::file::{Dialect, FailedCas, Imported, Model, NilRead, Options};
use crate::words::counted;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim run cap/split --history h.jsonl; ringsim check h.jsonl
  ringsim check history.edn --model cas-register --independent
  ringsim check etcd.log --model cas-register --failed-cas ignored

Exit status: 0, linearizable; 1, not; 2, bad input; 3, the search ran out of steps.")]
pub(super) struct Args {
    /// Jepsen histories: JSON Lines, EDN or log lines
    #[arg(required = true, value_name = "HISTORY")]
    histories: Vec<PathBuf>,
    /// What the operations act on
    #[arg(long, value_enum, default_value_t)]
    model: Model,
    /// The conventions for the next three options [default: by the file's syntax]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// Every key's first value, in EDN, such as nil or 0
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    initial: Option<String>,
    /// What a successful read of nil tells
    #[arg(long, value_name = "MEANING")]
    nil_read: Option<NilRead>,
    /// What a failed cas tells
    #[arg(long, value_name = "MEANING")]
    failed_cas: Option<FailedCas>,
    /// Each value is a pair [key value], as jepsen.independent writes it
    #[arg(long)]
    independent: bool,
    /// The search's budget for each key
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEPS)]
    steps: u64,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    file: String,
    #[serde(flatten)]
    finding: Finding,
    operations: usize,
    keys: usize,
    dialect: &'static str,
}

#[derive(Serialize)]
struct Several<'a> {
    /// The worst of the files' verdicts.
    verdict: Verdict,
    files: &'a [Report],
}

pub(super) fn run(args: Args) -> Outcome {
    let options = Options {
        model: args.model,
        dialect: args.dialect,
        initial: args.initial,
        nil_read: args.nil_read,
        failed_cas: args.failed_cas,
        independent: args.independent,
    };
    let reports = args.histories.iter().map(|path| {
        let history =
            Imported::read(path, &options).map_err(|error| Error::new(error.to_string()))?;
        Ok(Report {
            file: path.display().to_string(),
            finding: check_imported(&history, args.steps),
            operations: history.operations,
            keys: history.key_count(),
            dialect: history.dialect.name(),
        })
    });
    let reports = reports.collect::<Result<Vec<_>, Error>>()?;
    let verdict = reports
        .iter()
        .map(|report| report.finding.verdict)
        .max()
        .unwrap_or_default();
    match (&reports[..], args.format.json) {
        ([report], true) => output::print_json(report)?,
        (files, true) => output::print_json(&Several { verdict, files })?,
        (files, false) => output::print(files.iter().map(text).collect::<String>())?,
    }
    Ok(match verdict {
        Verdict::Holds => Status::Passed,
        Verdict::Violated => Status::Failed,
        Verdict::Unknown => Status::Unknown,
    })
}

fn text(report: &Report) -> String {
    let Report {
        file,
        finding,
        dialect,
        ..
    } = report;
    let verdict = match finding.verdict {
        Verdict::Holds => "linearizable".to_owned(),
        Verdict::Violated if report.keys == 1 => "not linearizable".to_owned(),
        Verdict::Violated => format!("not linearizable on {}", counted(finding.count, "key")),
        Verdict::Unknown => "unknown; a larger --steps may settle it".to_owned(),
    };
    let size = format!(
        "{} on {}",
        counted(report.operations as u64, "operation"),
        counted(report.keys as u64, "key")
    );
    let witness = finding
        .witness
        .as_ref()
        .map(|witness| format!("  {}\n", witness.text));
    format!(
        "{file}: {verdict} ({size}, {dialect} dialect)\n{}",
        witness.unwrap_or_default()
    )
}
