//! `ringsim check`

use std::path::PathBuf;

use serde::Serialize;

use super::{Error, Outcome, Status, args::Format};
use crate::check::{Assessment, DEFAULT_STEPS, Verdict, check_imported};
use crate::history::file::{Dialect, FailedCas, Imported, Model, NilRead, Options, StaleReads};
use crate::words::counted;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim run cap/split --history h.jsonl; ringsim check h.jsonl
  ringsim check store/latest/jepsen.log --model cas-register
  ringsim check history.edn --model set

Exit status: 0, it holds; 1, it is violated; 2, bad input; 3, there was nothing to judge, or the search ran out of steps.")]
pub(super) struct Args {
    /// Jepsen histories: history.edn, history.txt, jepsen.log or JSON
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
    /// Whether a set's or counter's read may lack an earlier add [default: as its test's checker has it]
    #[arg(long, value_name = "RULE")]
    stale_reads: Option<StaleReads>,
    /// Each value is a pair [key value], even if no read is invoked with [key nil]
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
    assessment: Assessment,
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
        stale_reads: args.stale_reads,
        independent: args.independent,
    };
    let reports = args.histories.iter().map(|path| {
        let history =
            Imported::read(path, &options).map_err(|error| Error::new(error.to_string()))?;
        Ok(Report {
            file: path.display().to_string(),
            assessment: check_imported(&history, args.steps),
            operations: history.operations,
            keys: history.key_count(),
            dialect: history.dialect.name(),
        })
    });
    let reports = reports.collect::<Result<Vec<_>, Error>>()?;
    let verdicts = reports.iter().map(|it| it.assessment.finding.verdict);
    let verdict = verdicts.max().unwrap_or_default();
    let texts = || reports.iter().map(|it| text(it, args.model)).collect();
    match &reports[..] {
        [report] => args.format.print(report, texts)?,
        files => args.format.print(&Several { verdict, files }, texts)?,
    }
    Ok(match verdict {
        Verdict::Holds => Status::Passed,
        Verdict::Violated => Status::Failed,
        Verdict::Unknown => Status::Unknown,
    })
}

fn text(report: &Report, model: Model) -> String {
    let Assessment { finding, notes } = &report.assessment;
    let mut size = format!(
        "{} on {}",
        counted(report.operations as u64, "operation"),
        counted(report.keys as u64, "key")
    );
    let verdict = if matches!(model, Model::Set | Model::Counter) {
        match finding.verdict {
            Verdict::Violated => format!("violated {}", counted(finding.count, "time")),
            verdict => verdict.to_string(),
        }
    } else {
        size += &format!(", {} dialect", report.dialect);
        match finding.verdict {
            Verdict::Holds => "linearizable".to_owned(),
            Verdict::Violated if report.keys == 1 => "not linearizable".to_owned(),
            Verdict::Violated => format!("not linearizable on {}", counted(finding.count, "key")),
            Verdict::Unknown => "unknown".to_owned(),
        }
    };
    let witness = finding.witness.iter().map(|witness| &witness.text);
    let sentences: String = witness
        .chain(notes)
        .map(|text| format!("  {text}\n"))
        .collect();
    format!("{}: {verdict} ({size})\n{sentences}", report.file)
}
