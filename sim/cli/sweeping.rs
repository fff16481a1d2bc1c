//! What `compare`, `tune` and `explore` share: `--jobs`, `--shard`, `--out` and a progress bar.
//!
//! A command calls [`Sweeping::start`] and does its work on the [`Sweep`]. If that is a shard, it
//! ends with [`finish_shard`]. Otherwise it writes its outputs, and then calls [`Sweep::finish`].
//! `merge` gives the same code a sweep that reads the shards.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::{
    Error, Outcome, Status,
    args::{Format, Jobs, Shard},
    output,
};
use crate::sweep::{Journal, Sweep};

/// `--out`, `--shard` and `--jobs`.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Sweeping {
    /// Write the results into this folder; an interrupted command resumes from it
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Do only part K of N, for `ringsim merge` to join
    #[arg(long, value_name = "K/N", requires = "out")]
    pub shard: Option<Shard>,
    /// The threads.
    #[command(flatten)]
    pub jobs: Jobs,
}

impl Sweeping {
    /// Starts or resumes the sweep of a `command`. The `plan` is all that decides its results.
    pub fn start(&self, command: &str, plan: &impl Serialize) -> Result<Sweep, Error> {
        self.open(command, plan).map(with_bar)
    }

    /// The same, for a command that has a progress bar of its own.
    pub fn open(&self, command: &str, plan: &impl Serialize) -> Result<Sweep, Error> {
        let Some(folder) = &self.out else {
            return Ok(Sweep::default());
        };
        let journal = Journal::open(folder, command, plan, self.shard)?;
        let (path, results) = (journal.path.display(), journal.results());
        if journal.started_over {
            output::note(format!("Starting over: {path} was of other inputs."));
        } else if results > 0 {
            output::note(format!("Resuming: {path} already has {results} runs."));
        }
        Ok(Sweep::recording(journal))
    }
}

/// Adds a progress bar, which clears itself whenever the jobs asked for so far are done.
pub fn with_bar(sweep: Sweep) -> Sweep {
    let bar = output::progress(0, "runs");
    sweep.on_progress(move |done, total| {
        if bar.is_finished() {
            bar.reset();
        }
        if bar.length() != Some(total) {
            bar.set_length(total);
        }
        bar.set_position(done);
        if done == total {
            bar.finish_and_clear();
        }
    })
}

/// Seals a shard, and says so.
pub fn finish_shard(sweep: Sweep, format: Format) -> Outcome {
    let shard = sweep.shard().unwrap_or(Shard::WHOLE);
    sweep.finish()?;
    format.print(&json!({ "shard": shard.number, "of": shard.of }), || {
        format!("Shard {shard} is done. When all are, run `ringsim merge DIR... --out DIR`.\n")
    })?;
    Ok(Status::Passed)
}
