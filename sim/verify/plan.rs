//! The table of `ringsim verify`: checks against kinds of fault, for each profile.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use ringsim_store::{Map, Set};
use serde::{Deserialize, Serialize};

use super::bound::{Asked, Limits};
use super::faults::Faults;
use super::finding::Finding;
use super::inquiry::Outcome;
use super::question::{Question, best_lead};
use super::stage::Scan;
use crate::check::Verdict;
use crate::run::Status;
use crate::scenario::{Check, Error, Scenario, ScopedCheck, suggest};
use crate::sweep::{Jobs, Sweep};

/// What to verify.
#[derive(Clone, Debug)]
pub struct Request {
    /// The columns. With none, the scenario's own kinds of fault are the one column.
    pub faults: Vec<Faults>,
    /// Whether clients delete, if that is not to be as in the scenario.
    pub deletes: Option<bool>,
    /// The rows, which must then hold. With none, all that apply.
    pub checks: Vec<ScopedCheck>,
    /// What limits the work on each column.
    pub limits: Limits,
}

/// One profile's bucket.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Table {
    profile: String,
    /// For delays alone.
    question: Question,
    columns: Vec<Faults>,
    checks: Vec<Check>,
    /// Those that must hold.
    required: Vec<Check>,
}

impl Table {
    /// The inquiries that it needs. That of delays alone, the first, serves every column.
    fn inquiries(&self) -> Set<Faults> {
        [Faults::DELAY]
            .iter()
            .chain(&self.columns)
            .copied()
            .collect()
    }

    /// What the `outcome` of each of its inquiries adds up to.
    fn cells<'a>(
        &self,
        outcome: &(dyn Fn(Faults) -> &'a Outcome + Sync),
        asked: Asked,
    ) -> Vec<Cell> {
        let own = |faults| Vec::from_iter([Faults::DELAY, faults].into_iter().dedup().map(outcome));
        let places = || iproduct!(&self.columns, &self.checks);
        let leads = places().filter_map(|(&faults, check)| best_lead(&own(faults), check));
        let leads = Vec::from_iter(leads.unique_by(|it| (&it.check, &it.toml)));
        let examples = leads.into_par_iter().with_max_len(1);
        let examples: Vec<_> = examples.filter_map(|it| it.example(true)).collect();
        let cell = |(&faults, check): (&Faults, &Check)| {
            // Once it is shrunk, what one column has found may need none of that column's faults.
            let fitting = (examples.iter()).filter(|it| it.check == *check && it.fits(faults));
            let example = fitting.min_by_key(|it| it.rarity()).cloned();
            let question = self.question.with(faults);
            Cell {
                profile: self.profile.clone(),
                bucket: question.bucket(),
                finding: question.conclude(check, &own(faults), example, asked),
                file: None,
                is_required: self.required.contains(check),
                is_covered: question.stage.covers(check),
            }
        };
        places().map(cell).collect()
    }
}

/// All that decides a verification.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    #[serde(rename = "scenarios or profiles")]
    tables: Vec<Table>,
    limits: Limits,
}

/// One check of one profile's bucket, under some kinds of fault.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    /// The profile's name.
    pub profile: String,
    /// The bucket's.
    pub bucket: String,
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
    /// Where the counterexample has been written, if anywhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whether `--check` or the scenario says that it must hold.
    #[serde(skip)]
    pub is_required: bool,
    /// Whether the systematic search puts the check to the test.
    #[serde(skip)]
    pub is_covered: bool,
}

/// The result of a [`Plan`].
#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    /// The version of its layout in JSON, which is that of its sweep's results.
    pub format: u32,
    /// The version of ringsim that ran it.
    pub version: &'static str,
    /// By profile, bucket, kinds of fault and check.
    pub cells: Vec<Cell>,
    /// How many states all the searches met.
    pub states: u64,
    /// How many inputs they gave nodes.
    pub transitions: u64,
    /// How many random scripts were run.
    pub seeds: u64,
}

impl Verification {
    /// That of the worst cell whose check must hold.
    pub fn status(&self) -> Status {
        let required = self.cells.iter().filter(|it| it.is_required);
        match required.map(|it| it.finding.verdict).max() {
            Some(Verdict::Violated) => Status::Failed,
            Some(Verdict::Unknown) => Status::Unknown,
            _ => Status::Passed,
        }
    }
}

impl Plan {
    /// For `scenarios`, each under the name of its profile.
    pub fn new(scenarios: &[(String, Scenario)], request: &Request) -> Result<Plan, Error> {
        let mut tables = Vec::new();
        let scans = [Check::ScansComplete, Check::ScansSnapshot];
        for (profile, scenario) in scenarios {
            (request.checks.iter()).try_for_each(|it| scenario.vouch_for(it))?;
            let questions = Question::under(scenario, Faults::DELAY, request.deletes)?;
            let buckets = Vec::from_iter(questions.iter().map(Question::bucket));
            let mut named = request.checks.iter().filter_map(|it| it.bucket.as_ref());
            if let Some(name) = named.find(|it| !buckets.contains(it)) {
                let message = format!("{} uses no bucket `{name}`", scenario.name());
                return Err(Error::new(message).with_help(suggest(name, &buckets)));
            }
            let columns = match request.faults.as_slice() {
                [] => vec![Faults::of(scenario)],
                given => given
                    .iter()
                    .copied()
                    .collect::<Set<_>>()
                    .into_iter()
                    .collect(),
            };
            for mut question in questions {
                let own = |checks: &[ScopedCheck]| {
                    let own = checks
                        .iter()
                        .filter(|it| it.bucket.as_ref().is_none_or(|it| *it == question.bucket()));
                    Vec::from_iter(own.map(|it| it.check).sorted().dedup())
                };
                let (mut checks, mut required) = (own(&request.checks), own(&request.checks));
                if request.checks.is_empty() {
                    required = own(&scenario.expect.holds);
                    let stage = &question.stage;
                    let applies = |it: &Check| {
                        stage.judges(it) || !stage.scans.is_empty() && scans.contains(it)
                    };
                    checks.extend(
                        Check::ALL
                            .into_iter()
                            .filter(applies)
                            .chain(required.clone())
                            .sorted()
                            .dedup(),
                    );
                }
                if question.stage.scans.is_empty() && checks.iter().any(|it| scans.contains(it)) {
                    question.stage.scans.push(Scan::Index);
                }
                tables.extend((!checks.is_empty()).then(|| Table {
                    profile: profile.clone(),
                    columns: columns.clone(),
                    question,
                    checks,
                    required,
                }));
            }
        }
        let limits = request.limits;
        Ok(Plan { tables, limits })
    }

    fn jobs(&self) -> Vec<(usize, Faults)> {
        let tables = self.tables.iter().enumerate();
        tables
            .flat_map(|(at, table)| table.inquiries().into_iter().map(move |it| (at, it)))
            .collect()
    }

    /// The most millions of units of work that it can take, or that one shard's jobs can.
    pub fn budget(&self, sweep: &Sweep) -> u64 {
        let jobs = (0..self.jobs().len() as u64)
            .filter(|&it| sweep.shard().is_none_or(|shard| shard.has(it)));
        jobs.count() as u64 * self.limits.budget
    }

    /// Searches, and tells `progress` of each part of its [budget](Plan::budget) that is spent or
    /// not needed. A shard concludes nothing.
    pub fn run(
        &self,
        sweep: &mut Sweep,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Option<Verification>, Error> {
        let (jobs, mut outcomes) = (self.jobs(), Map::default());
        let inquiries = Inquiries {
            plan: self,
            jobs: &jobs,
            progress,
        };
        sweep.run(&inquiries, |job, outcome| {
            _ = outcomes.insert(jobs[job as usize], outcome)
        })?;
        if sweep.shard().is_some() {
            return Ok(None);
        }
        let tables = self.tables.par_iter().enumerate();
        let cells = tables.flat_map_iter(|(at, table)| {
            table.cells(&|faults| &outcomes[&(at, faults)], self.limits.bound)
        });
        let sum = |of: fn(&Outcome) -> u64| outcomes.values().map(of).sum();
        Ok(Some(Verification {
            format: sweep.format(),
            version: env!("CARGO_PKG_VERSION"),
            cells: cells.collect(),
            states: sum(|it| it.states),
            transitions: sum(|it| it.transitions),
            seeds: sum(|it| it.seeds),
        }))
    }
}

struct Inquiries<'a> {
    plan: &'a Plan,
    jobs: &'a [(usize, Faults)],
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Jobs for Inquiries<'_> {
    type Output = Outcome;

    fn count(&self) -> u64 {
        self.jobs.len() as u64
    }

    fn run(&self, job: u64) -> Result<Outcome, Error> {
        let ((table, faults), limits) = (self.jobs[job as usize], &self.plan.limits);
        let table = &self.plan.tables[table];
        let is_shared = !table.columns.contains(&faults);
        let question = (table.question).with(if is_shared { table.columns[0] } else { faults });
        let left = std::cell::Cell::new(limits.budget);
        let spend = |work: u64| {
            (self.progress)(work.min(left.get()));
            left.set(left.get().saturating_sub(work));
        };
        let outcome = question.inquire(faults, &table.checks, limits, &spend);
        spend(left.get());
        Ok(outcome)
    }

    fn describe(&self, job: u64) -> String {
        let (table, faults) = self.jobs[job as usize];
        format!(
            "the search of {} under {faults}",
            self.plan.tables[table].profile
        )
    }
}
