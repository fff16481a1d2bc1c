//! `ringsim check`

use std::path::PathBuf;

use serde::Serialize;

use super::{Error, Outcome, Status, args::Format, output};
use crate::check::{DEFAULT_STEPS, Finding, Verdict, check_imported};
use crate::history::file::{Dialect, FailedCas, Imported, Model, NilRead, Options};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim run cap/split --history h.jsonl; ringsim check h.jsonl
  ringsim check history.edn --model cas-register --independent
  ringsim check etcd.log --model cas-register --failed-cas ignored

Exit status: 0, linearizable; 1, not; 2, bad input; 3, the search ran out of steps.")]
pub(super) struct Args {
    /// A Jepsen history: JSON Lines, EDN or log lines
    history: PathBuf,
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
    #[serde(flatten)]
    finding: Finding,
    operations: usize,
    keys: usize,
    dialect: &'static str,
}

pub(super) fn run(args: Args) -> Outcome {
    let Args {
        model,
        dialect,
        initial,
        nil_read,
        failed_cas,
        independent,
        ..
    } = args;
    let options = Options {
        model,
        dialect,
        initial,
        nil_read,
        failed_cas,
        independent,
    };
    let history =
        Imported::read(&args.history, &options).map_err(|error| Error::new(error.to_string()))?;
    let report = Report {
        finding: check_imported(&history, args.steps),
        operations: history.operations,
        keys: history.key_count(),
        dialect: history.dialect.name(),
    };
    if args.format.json {
        output::print_json(&report)?;
    } else {
        output::print(text(&report))?;
    }
    Ok(match report.finding.verdict {
        Verdict::Holds => Status::Met,
        Verdict::Violated => Status::Unmet,
        Verdict::Unknown => Status::Unknown,
    })
}

fn text(
    Report {
        finding,
        operations,
        keys,
        dialect,
    }: &Report,
) -> String {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut text = format!("linearizable: {}", finding.verdict);
    if finding.verdict == Verdict::Violated && *keys > 1 {
        text += &format!(" on {}", counted(finding.count as usize, "key"));
    }
    text += &format!(
        " ({} on {}, {dialect} dialect)\n",
        counted(*operations, "operation"),
        counted(*keys, "key")
    );
    if let Some(witness) = &finding.witness {
        text += &format!("{}\n", witness.text);
    }
    if finding.verdict == Verdict::Unknown {
        text += "A larger --steps may settle it.\n";
    }
    text
}
