//! Real programs as a run's clients, in lockstep with the simulation.
//!
//! The simulation moves only while every process is still, and stops as soon as one is answered.
//! Requests that wait are let in by the order of their clients. So nothing depends on how long a
//! process takes.

mod keeper;
mod process;
mod tree;

use std::{cell::Cell, os::unix::process::ExitStatusExt, rc::Rc, time::Duration};

use itertools::Itertools;
use ringsim_store::time::Nanos;
use tokio::{
    runtime,
    task::{LocalSet, spawn_local},
    time::{MissedTickBehavior, interval},
};

pub use keeper::dismiss_keeper;

use super::{
    Engine,
    seat::{Seat, Table},
};
use crate::{
    run::{Clients, Options, Remark, Run, Simulation},
    scenario::{Check, Error, Place, Program, Scenario},
    words::clipped,
};
use process::Process;

/// How often the processes are looked at, to see whether they hang.
const TICK: Duration = Duration::from_millis(100);

/// Runs a scenario that has a program.
pub fn run(scenario: &Scenario, seed: u64, options: Options) -> Result<Run, Error> {
    let program = (scenario.program.clone()).ok_or_else(|| Error::new("there is no program"))?;
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::new(format!("cannot start: {cause}")))?;
    let sim = Simulation::new(scenario.clone(), seed, options, Clients::Any)?;
    let host = Host {
        engine: Engine::in_lockstep(sim),
        program,
        requests: Cell::new(0),
    };
    // A task of its own is woken without a system call.
    let playing = async move {
        let run = host.play().await;
        // Requests that are still open hold the engine, which holds them.
        host.engine.sim.abandon();
        run
    };
    let playing = async { spawn_local(playing).await };
    let played = LocalSet::new().block_on(&runtime, playing);
    keeper::end_strays();
    played.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

struct Host {
    engine: Rc<Engine>,
    program: Program,
    /// How many all its processes have sent.
    requests: Cell<u64>,
}

impl Host {
    async fn play(&self) -> Result<Run, Error> {
        let sim = &self.engine.sim;
        let is_set_up = self.phase("setup", &[0]).await?;
        let (lock, clients) = (sim.lock(), Vec::from_iter(1..=self.program.clients));
        let running = lock.join();
        sim.spawn_work(Nanos::MAX, async move {
            lock.take().await;
            Ok(())
        });
        sim.start();
        sim.end_chaos_with_work();
        sim.run_ready();
        let at_once = if self.program.is_serial {
            1
        } else {
            clients.len()
        };
        for together in clients.chunks(at_once).filter(|_| is_set_up) {
            self.phase("client", together).await?;
        }
        drop(running);
        let mut run = sim.wind_down()?;
        if is_set_up {
            self.phase("check", &[0]).await?;
        }
        if is_set_up && self.requests.get() == 0 {
            let message = "the program sent no request: it must connect to RIAK_HTTP or RIAK_PB";
            run.warnings
                .push(Remark::new(Place(None), message.to_owned()));
        }
        Ok(sim.conclude(run))
    }

    /// Runs a process for each of `numbers` to its end, and says whether all exited with 0.
    async fn phase(&self, phase: &str, numbers: &[u32]) -> Result<bool, Error> {
        let (sim, table) = (&self.engine.sim, Rc::<Table>::default());
        let (first_op, mut processes) = (sim.recorder().history.ops().len(), Vec::new());
        let mut outcome = numbers.iter().try_for_each(|&number| {
            let name = match number {
                0 => phase.to_owned(),
                _ => format!("{phase}{number}"),
            };
            let seat = Seat::new(sim, &name, number, &table);
            let process = Process::start(&self.engine, &self.program, phase, seat);
            processes.push(process.map_err(Error::fatal)?);
            Ok(())
        });
        let seats = Vec::from_iter(processes.iter().map(|it| it.seat.clone()));
        if outcome.is_ok() {
            outcome = tokio::select! {
                biased;
                outcome = self.lockstep(&table, &processes) => outcome,
                () = self.watch(&table, &seats) => Ok(()),
            };
        }
        let (trouble, mut outputs) = (table.trouble.take(), Vec::new());
        for process in processes {
            self.requests.update(|it| it + process.seat.requests.get());
            outputs.push((process.seat.clone(), process.finish().await));
        }
        outcome?;
        if let Some((name, what, advice)) = trouble {
            let output = outputs.iter().find(|it| it.0.name == name);
            return Err(self.error(&name, &what, advice, output.map_or("", |it| &it.1)));
        }
        sim.own().apply(Check::ClientsPass);
        let passed = outputs
            .iter()
            .map(|(seat, output)| self.judge(seat, phase, first_op, output));
        Ok(passed.filter(|passed| !passed).count() == 0)
    }

    /// Moves the simulation and the processes in turn, until all have ended or one is in trouble.
    async fn lockstep(&self, table: &Table, processes: &[Process]) -> Result<(), Error> {
        let sim = &self.engine.sim;
        let are_still = || processes.iter().all(|it| it.seat.is_still());
        while table.trouble.borrow().is_none() {
            if !are_still() {
                table.changed.notified().await;
            } else if let Some(process) = processes.iter().find(|it| it.seat.is_at_gate()) {
                process.hold_request().await;
                process.seat.let_in();
            } else if processes.iter().all(|it| it.seat.has_ended()) {
                break;
            } else {
                sim.drive(Nanos::MAX, || sim.check().map(|()| are_still()))?;
            }
        }
        Ok(())
    }

    /// Ends when a process has neither sent a request nor exited for too long.
    async fn watch(&self, table: &Table, seats: &[Rc<Seat>]) {
        let (mut ticks, mut seen, mut waited) = (interval(TICK), 0, Duration::ZERO);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.reset();
        while waited < self.program.patience {
            ticks.tick().await;
            keeper::report_strays();
            let progress = table.progress.get();
            waited = if progress == seen {
                waited + TICK
            } else {
                Duration::ZERO
            };
            seen = progress;
        }
        let what = format!(
            "hangs: it has neither sent a request nor exited for {:?}",
            self.program.patience
        );
        let advice = "clients take turns, so one cannot wait for another except through the store; \
                      if it is only slow, raise --patience";
        let running = seats.iter().find(|it| !it.is_still());
        running.unwrap_or(&seats[0]).complain(what, advice);
    }

    /// Keeps what a process printed, and says whether it exited with 0.
    fn judge(&self, seat: &Seat, phase: &str, first_op: usize, output: &str) -> bool {
        let sim = &self.engine.sim;
        sim.own().print(&seat.name, output);
        let Some(status) = seat.status.get().filter(|it| !it.success()) else {
            return true;
        };
        let (past, present) = match (status.code(), status.signal().unwrap_or(0)) {
            (Some(code), _) => (
                format!("exited with status {code}"),
                format!("exits with {code}"),
            ),
            (_, signal) => (
                format!("was killed by signal {signal}"),
                format!("dies of signal {signal}"),
            ),
        };
        let last = output.lines().rfind(|it| !it.trim().is_empty());
        let last = last.map_or_else(|| ".".into(), |it| format!(": {}", clipped(it.trim(), 300)));
        let text = format!("`{}`, as {}, {past}{last}", self.program.line(), seat.name);
        let symptom = format!("the program's {phase} {present}");
        sim.offence(Check::ClientsPass, (seat.client, first_op), text, symptom);
        false
    }

    fn error(&self, name: &str, what: &str, advice: &str, output: &str) -> Error {
        let sim = &self.engine.sim;
        let last = output
            .lines()
            .tail(5)
            .map(|it| format!("\n{name}| {}", clipped(it, 120)));
        let message = format!(
            "`{}`, as {name}, {what}{}",
            self.program.line(),
            String::from_iter(last)
        );
        let replay = sim.scenario().command("run", sim.seed());
        Error::new(message)
            .with_help(format!("{advice}\nto repeat this: {replay}"))
            .fatal()
    }
}
