//! The end of a run: letting the cluster settle, then checking it against what was expected.

use std::collections::BTreeMap;
use std::ops::Range;

use ringsim_store::time::{Nanos, SECOND};

use super::recorder::Sent;
use super::sim::STALL;
use super::{Own, Sim, StepReport};
use crate::check::{self, Analysis, Checks, Finding, Metrics, Verdict};
use crate::history::History;
use crate::scenario::{Check, Place, ScopedCheck, Step};

/// Something to tell the user about a place in the scenario.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// The place, for [`Scenario::locate`](crate::scenario::Scenario::locate).
    pub place: Place,
    /// The check that it is about, if it is about one.
    pub check: Option<Check>,
    /// What to say.
    pub message: String,
    /// For a missed step, the operations that began while it ran.
    pub(crate) ops: Range<u32>,
}

impl Remark {
    pub(crate) fn new(place: Place, message: String) -> Remark {
        Remark {
            place,
            check: None,
            message,
            ops: 0..0,
        }
    }
}

/// Whether a run did what its scenario expects. Later variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Every expectation was met.
    Passed,
    /// None was missed, but an expected check had nothing to judge, or ran out of its budget.
    Unknown,
    /// One was not met.
    Failed,
}

/// A finished run.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its seed.
    pub seed: u64,
    /// Whether it did what its scenario expects. `sometimes` is left to a sweep of seeds.
    pub status: Status,
    /// The simulated time that it took.
    pub elapsed: Nanos,
    /// What became of each top-level step.
    pub steps: Vec<StepReport>,
    /// The finding of each check that applies.
    pub checks: Checks,
    /// Its figures.
    pub metrics: Metrics,
    /// The checks and figures of each bucket by its name, if it used several.
    pub buckets: BTreeMap<String, Analysis>,
    /// The expectations, of steps and of checks, that were not met.
    pub misses: Vec<Remark>,
    /// Faults that touched nothing, and the like.
    pub warnings: Vec<Remark>,
    /// What its clients saw.
    pub history: History,
    /// Every request, if [`Options::journal`](super::Options::journal) asked for them.
    pub journal: Vec<Sent>,
    /// The steps that chaos took, each with its `at` and `timing`, if a journal was asked for.
    pub chaos: Vec<Step>,
    /// What users' own code did.
    pub own: Own,
}

impl Run {
    /// Whether every expectation was met.
    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// A check's verdict, or `None` if it does not apply to this run.
    pub fn verdict(&self, check: impl Into<ScopedCheck>) -> Option<Verdict> {
        self.finding(&check.into()).map(|finding| finding.verdict)
    }

    /// What a check found, in the whole run or in one bucket.
    pub fn finding(&self, scoped: &ScopedCheck) -> Option<&Finding> {
        self.part(scoped.bucket.as_deref())?.0.get(&scoped.check)
    }

    /// The checks and figures of a bucket, if the run used it, or else of the whole run.
    pub(crate) fn part(&self, bucket: Option<&str>) -> Option<(&Checks, &Metrics)> {
        let is_whole = |name| self.history.buckets().iter().any(|it| it.label() == name);
        match bucket.map(|name| (name, self.buckets.get(name))) {
            Some((_, Some(part))) => Some((&part.checks, &part.metrics)),
            Some((name, None)) if !is_whole(name) => None,
            _ => Some((&self.checks, &self.metrics)),
        }
    }

    /// Whether `check` is violated.
    pub(crate) fn violates(&self, check: impl Into<ScopedCheck>) -> bool {
        self.verdict(check) == Some(Verdict::Violated)
    }

    /// The checks that are violated, the gravest first.
    pub(crate) fn violations(&self) -> Vec<Check> {
        let checks = self.checks.keys().copied();
        let mut violated: Vec<_> = checks.filter(|&check| self.violates(check)).collect();
        violated.sort_by_key(|check| check.gravity());
        violated
    }
}

impl Sim {
    /// Lifts every fault, starts the nodes that are not lost, and waits for quiet.
    pub async fn settle(&self) {
        self.tasks().dismiss_daemons();
        self.world().lift_faults();
        let lifted = self.now();
        self.expect_by(lifted + STALL);
        let mut quiet = false;
        self.wait_for(|world| {
            super::membership::give_up_on_lost_members(world, self.cause("settle"));
            quiet = world.is_quiet() && world.has_detected();
            quiet || world.now() > lifted + STALL
        })
        .await;
        let (ended, mended) = {
            // A fault may have ended, and its damage been mended, while the workloads went on.
            let world = self.world();
            let periods = world.faults().iter().map(|fault| &fault.period);
            match periods
                .map(|period| period.end.unwrap_or(period.start))
                .max()
            {
                Some(ended) => (ended, world.last_mended().max(ended)),
                None => (lifted, world.now()),
            }
        };
        let totals = &mut self.recorder().history.totals;
        (totals.faults_ended, totals.quiet) = (Some(ended), quiet.then_some(mended));
        if !quiet {
            let message = format!(
                "the cluster was not quiet {}h after the end",
                STALL / SECOND / 3600
            );
            self.warn(&Place(Some("cluster".into())), message);
        }
    }

    /// A copy of the history, and whether the cluster is at rest with no fault in force. Only then
    /// is its present state entered as the final one.
    pub fn history_so_far(&self) -> (History, bool) {
        let (mut world, mut recorder) = (self.world(), self.recorder().clone());
        let settled =
            world.faults_in_force().is_empty() && world.is_quiet() && world.has_detected();
        recorder.history.set_endings(world.endings().clone());
        if settled {
            recorder.record_final_state(&mut world);
        }
        world.enter_costs(&mut recorder.history);
        recorder.history.faults = world.faults().iter().map(|it| it.period.clone()).collect();
        (recorder.history, settled)
    }

    /// Takes the history, adds the cluster's present state as the final one, and judges it.
    pub fn finish(&self) -> Run {
        self.conclude(self.assess())
    }

    /// Adds what users' own code found to `run`, and judges it by the scenario's expectations.
    pub(crate) fn conclude(&self, mut run: Run) -> Run {
        run.own = std::mem::take(&mut *self.own());
        run.checks.append(&mut run.own.findings);
        run.warnings.extend(self.unused_bucket(&run.history));
        run.judge(&self.scenario().expect);
        run
    }

    /// Takes the history, adds the cluster's present state as the final one, and checks it.
    pub(super) fn assess(&self) -> Run {
        let mut world = self.world();
        let mut recorder = std::mem::take(&mut *self.recorder());
        recorder
            .history
            .set_endings(std::mem::take(world.endings()));
        recorder.record_final_state(&mut world);
        let mut history = recorder.history;
        world.enter_costs(&mut history);
        history.totals.copies_stored = world.copies();
        for fault in world.faults() {
            history.faults.push(fault.period.clone());
            if !fault.touched {
                let why = "no request or message met it while it lasted";
                self.warn(
                    &fault.place,
                    format!("`{}` touched nothing: {why}", fault.period.kind),
                );
            }
        }
        let (Analysis { checks, metrics }, buckets) = check::analyse_with_buckets(&history);
        let mut notebook = std::mem::take(&mut *self.notebook());
        (notebook.warnings).extend(super::membership::crowding(self.scenario(), &world));
        let mut steps: Vec<_> = notebook.reports.into_iter().flatten().collect();
        for (number, step) in (1..).zip(&mut steps) {
            step.met &= !notebook.spoilt.contains(&number);
        }
        super::scan::add_reports(&history, &mut steps);
        Run {
            seed: self.seed(),
            status: if notebook.misses.is_empty() {
                Status::Passed
            } else {
                Status::Failed
            },
            elapsed: world.now(),
            steps,
            checks,
            metrics,
            buckets,
            misses: notebook.misses,
            warnings: notebook.warnings,
            history,
            chaos: recorder.chaos,
            journal: recorder.journal.unwrap_or_default(),
            own: Own::default(),
        }
    }
}
