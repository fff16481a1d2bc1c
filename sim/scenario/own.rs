//! Users' own code: scripts as clients and invariants, and programs.

use std::{fmt, time::Duration};

use itertools::{Itertools, chain};

use super::{
    Check, Error, Scenario, ScopedCheck, Step, Time, Workload, WorkloadKind, shell_quote, suggest,
    table::table,
};

table! {
    /// One turn of one script client.
    pub struct Turn {
        /// The client's `id`.
        client: u32,
        /// Its `turn`.
        turn: u64,
        /// The simulated time before which it does not begin.
        at: Time,
        /// Pins its delays and its `Math.random`, whatever the seed.
        timing: Option<u64>,
    }
}

/// A real program that is run as a scenario's clients. Only the command line gives one.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub(crate) command: Vec<String>,
    /// How many copies run side by side.
    pub(crate) clients: u32,
    /// The real time that it may take between two requests.
    pub(crate) patience: Duration,
    /// Whether each client waits for the one before it to end, so that none races.
    pub(crate) is_serial: bool,
}

impl Program {
    pub(crate) const CLIENTS: u32 = 4;
    pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

    /// Its command, for a shell.
    pub(crate) fn line(&self) -> String {
        self.command.iter().map(|it| shell_quote(it)).join(" ")
    }
}

/// The end of a command line that runs it.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.patience != Program::PATIENCE {
            write!(f, "--patience {}ms ", self.patience.as_millis())?;
        }
        write!(f, "--clients {} -- {}", self.clients, self.line())
    }
}

impl Scenario {
    pub(crate) fn script_workloads(&self) -> impl Iterator<Item = &Workload> {
        (self.workloads.iter()).filter(|it| it.kind == WorkloadKind::Script)
    }

    /// Whether it has script workloads, and no run has shown yet which buckets they use.
    pub(crate) fn has_unknown_requests(&self) -> bool {
        self.script_requests.is_none() && self.script_workloads().next().is_some()
    }

    /// All its steps, and the requests that its script workloads are known to make.
    pub(crate) fn known_steps(&self) -> impl Iterator<Item = &Step> {
        self.all_steps()
            .chain(self.script_requests.iter().flatten())
    }

    /// The workloads, but for those that [`Scenario::known_steps`] stands for.
    pub(crate) fn plain_workloads(&self) -> impl Iterator<Item = &Workload> {
        let is_known = self.script_requests.is_some();
        (self.workloads.iter()).filter(move |it| !is_known || it.kind != WorkloadKind::Script)
    }

    /// Whether [`Scenario::buckets_in_use`] has them all. A scenario that makes no requests is
    /// served, or used as a library, with any bucket.
    pub(super) fn knows_its_buckets(&self) -> bool {
        self.buckets_in_use().next().is_some()
            && !self.has_unknown_requests()
            && self.program.is_none()
    }

    /// Whether scripts send requests, as clients or as invariants.
    pub(crate) fn has_script_actors(&self) -> bool {
        self.script_workloads().next().is_some() || !self.invariants.is_empty()
    }

    /// Whether any of its clients are users' own code.
    pub(crate) fn has_own_clients(&self) -> bool {
        self.script_workloads().next().is_some() || self.program.is_some()
    }

    /// A client that fails has tested nothing, so that must not pass unless the scenario says so.
    pub(crate) fn expect_clients_to_pass(&mut self) {
        let expect = &self.expect;
        let mut named = chain!(&expect.holds, &expect.violated, &expect.sometimes);
        if self.has_own_clients() && !named.any(|it| *it == Check::ClientsPass) {
            self.expect.holds.push(Check::ClientsPass.into());
        }
    }

    /// Refuses a check that is neither built in nor one of its invariants.
    pub(crate) fn vouch_for(&self, scoped: &ScopedCheck) -> Result<(), Error> {
        let check = scoped.check;
        if let Check::Invariant(name) = check
            && !self.invariants.iter().any(|it| it == name)
        {
            let own = self.invariants.iter().map(String::as_str);
            let known = Vec::from_iter(chain!(Check::ALL.map(Check::name), own));
            return Err(match name.parse::<Check>() {
                Err(unknown) if !self.has_script_actors() => Error::new(unknown.to_string()),
                _ => Error::new(format!("unknown check `{name}`")).with_help(format!(
                    "list it under `invariants`, or {}",
                    suggest(name, &known)
                )),
            });
        }
        if check.is_own() && scoped.bucket.is_some() {
            let error = Error::new(format!("`{check}` is about the whole run, and no bucket"));
            return Err(error.with_help(format!("write `{check}` alone")));
        }
        Ok(())
    }
}
