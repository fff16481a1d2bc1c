//! `-- COMMAND...`, which runs a real program as a scenario's clients.

use std::time::Duration;

use clap::{Args, value_parser};

use crate::scenario::{Program, Scenario, Time, limits};

/// `--clients`, `--patience` and the command.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ProgramArgs {
    /// How many copies of COMMAND run side by side [default: 4]
    #[arg(long, value_name = "N", requires = "command",
          value_parser = value_parser!(u32).range(1..=i64::from(limits::PROGRAM_CLIENTS)))]
    clients: Option<u32>,
    /// The real time that COMMAND may take between two requests [default: 15s]
    #[arg(long, value_name = "TIME", requires = "command", value_parser = patience)]
    patience: Option<Duration>,
    /// A program to run as the clients, with any Riak client library
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn patience(text: &str) -> Result<Duration, String> {
    let time = *text.parse::<Time>().map_err(|why| why.to_string())?;
    (time.as_millis() >= 100)
        .then_some(time)
        .ok_or("it must be at least 100ms".into())
}

impl ProgramArgs {
    /// `scenario` with the program, if there is one.
    pub fn add_to(&self, mut scenario: Scenario) -> Scenario {
        if !self.command.is_empty() {
            scenario.program = Some(Program {
                command: self.command.clone(),
                clients: self.clients.unwrap_or(Program::CLIENTS),
                patience: self.patience.unwrap_or(Program::PATIENCE),
                is_serial: false,
            });
            scenario.expect_clients_to_pass();
            #[cfg(all(unix, feature = "serve"))]
            {
                crate::run::PROGRAM_HOST.get_or_init(|| crate::serve::programs::run);
                super::interrupt::catch();
                // Each process takes several file descriptors.
                _ = rlimit::increase_nofile_limit(8192);
            }
        }
        scenario
    }
}
