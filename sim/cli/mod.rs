//! The command line: one thin file per command, over the plumbing that they share.
//!
//! A command's file has a clap `Args` and a `run(Args) -> Outcome`. It takes shared options from
//! [`args`], and writes only through [`output`] and [`files`].

pub mod args;
mod capacity;
mod check;
mod compare;
mod completions;
mod explain;
mod explore;
pub mod files;
mod interrupt;
mod list;
mod merge;
mod new;
pub mod output;
mod program;
mod ring;
mod run;
mod schema;
#[cfg(feature = "serve")]
mod serve;
mod shrink;
pub mod sweeping;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::run::Status;
pub use crate::scenario::Error;

/// A command's result. An error is bad input, or output that could not be written: exit status 2.
pub type Outcome = Result<Status, Error>;

const EXAMPLES: &str = "\
Examples:
  ringsim compare cap/split --profiles ca,cp,ap,strict
  ringsim new mine.toml && ringsim run mine.toml
  ringsim run cap/split --profile ap --seed 7

Exit status: 0, every expectation was met; 1, one was not; 2, bad input;
3, an expected check is unknown.";

/// A deterministic simulation testbed for a Riak-style store
#[derive(Parser)]
#[command(name = "ringsim", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios: steps, verdicts, metrics, and the command that replays them
    Run(run::Args),
    /// Check a Jepsen history, recorded anywhere, for linearizability
    Check(check::Args),
    /// Show what each profile costs in some scenarios
    Compare(compare::Args),
    /// Find the best tuning that meets your requirements
    Tune(tune::Args),
    /// Find the highest rate at which each profile meets your requirements
    Capacity(capacity::Args),
    /// Search many seeds for failures, group them, and shrink one of each group
    Explore(explore::Args),
    /// Search every short run for one that breaks a check
    Verify(verify::Args),
    /// Cut one seed's failure down to a few plain steps
    Shrink(shrink::Args),
    /// Say why one seed came out as it did, and which settings prevent that
    Explain(explain::Args),
    /// Join the shards of a compare, tune, explore or verify
    Merge(merge::Args),
    /// Put Riak's HTTP and Protocol Buffers ports in front of a simulated cluster
    #[cfg(feature = "serve")]
    Serve(serve::Args),
    /// Show who owns the ring, and where a key lives
    Ring(ring::Args),
    /// List the built-in scenarios and profiles, the checks and the metrics
    List(list::Args),
    /// Write a commented scenario to start from, or a copy of a built-in one
    New(new::Args),
    /// Print the JSON Schema of scenario files, for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run(args) => run::run(args),
            Self::Capacity(args) => capacity::run(args),
            Self::Check(args) => check::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Explore(args) => explore::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Shrink(args) => shrink::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Merge(args) => merge::run(args),
            #[cfg(feature = "serve")]
            Self::Serve(args) => serve::run(args),
            Self::Ring(args) => ring::run(args),
            Self::List(args) => list::run(args),
            Self::New(args) => new::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    start_logging();
    let outcome = command.run();
    #[cfg(all(unix, feature = "serve"))]
    drop(crate::serve::programs::dismiss_keeper());
    ExitCode::from(match outcome {
        Ok(Status::Passed) => 0,
        Ok(Status::Failed) => 1,
        Ok(Status::Unknown) => 3,
        Err(error) => {
            output::show_error(&error);
            2
        }
    })
}

/// Lines carry simulated time in their fields, so the wall clock is left out.
fn start_logging() {
    if std::env::var_os(EnvFilter::DEFAULT_ENV).is_some() {
        tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::from_default_env())
            .with_writer(std::io::stderr)
            .with_ansi(output::stderr_has_colour())
            .log_internal_errors(false)
            .without_time()
            .init();
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_options_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
