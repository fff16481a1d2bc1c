//! `ringsim completions`

use clap::CommandFactory;

use super::{Cli, Outcome, Status, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(ringsim completions bash)
  ringsim completions fish > ~/.config/fish/completions/ringsim.fish")]
pub(super) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "ringsim", &mut script);
    output::print(String::from_utf8_lossy(&script))?;
    Ok(Status::Passed)
}
