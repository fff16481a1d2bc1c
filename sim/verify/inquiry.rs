//! The work on one question: the searches of its bounds in turn, and then the random scripts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::bound::{Limits, Rung};
use super::faults::Faults;
use super::finding::{Lead, Rank};
use super::search::{Cluster, Find, Search, Wanted};
use super::seeds;
use super::stage::{Stage, Verb};
use crate::run::run;
use crate::scenario::{Check, Scenario};

/// The draws with which each way of writing a run is tried.
const DRAWS: u64 = 4;
/// Once so many runs that break a check have not replayed, only ever fewer of the next are tried.
const FAILURES: u64 = 8;
/// The work of one run on the simulator.
const RUN: u64 = 5000;

/// A search with one more request takes at least this many times the work.
const GROWTH: u64 = 8;

/// What an inquiry found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// For each check, the lowest rank last.
    pub(super) leads: Vec<Lead>,
    /// The checks that a run of the search broke, which the simulator then did not repeat.
    pub(super) doubts: Vec<Check>,
    /// The searches that came to their ends.
    pub(super) searched: Vec<Rung>,
    pub(super) states: u64,
    pub(super) transitions: u64,
    pub(super) seeds: u64,
}

#[derive(Debug)]
enum End {
    Done,
    OutOfBudget,
    OutOfMemory,
}

struct Inquiry<'a> {
    stage: &'a Stage,
    wanted: Wanted,
    outcome: Outcome,
    /// The work beside the cluster's.
    work: u64,
    /// By check: how many runs of the search have broken it, with no replay yet.
    misses: ringsim_store::Map<Check, u64>,
}

/// Looks for violations of `checks` in the searches of `rungs`, and in random scripts with `faults`.
/// It tells `progress` of each million units of work.
pub(super) fn inquire(
    stage: &Stage,
    faults: Faults,
    checks: &[Check],
    rungs: &[Rung],
    limits: &Limits,
    progress: &dyn Fn(u64),
) -> Outcome {
    let wanted = |checks: &[Check]| match stage.has(Verb::Delete) {
        true => Wanted::new(checks),
        false => Wanted::new(checks).without_deletes(),
    };
    let covered = Vec::from_iter(checks.iter().filter(|it| stage.judges(it)).cloned());
    let mut inquiry = Inquiry {
        stage,
        wanted: wanted(&covered),
        outcome: Outcome::default(),
        work: 0,
        misses: Default::default(),
    };
    inquiry.climb(faults, rungs, limits, progress);
    inquiry.outcome.doubts = inquiry.misses.keys().cloned().collect();
    inquiry.wanted = wanted(checks);
    for lead in &inquiry.outcome.leads {
        inquiry.wanted.settle(&lead.check, lead.rank);
    }
    inquiry.run_scripts(faults, checks, limits.seeds);
    inquiry.outcome
}

impl Inquiry<'_> {
    /// Makes the searches of `rungs` until the budget is spent, but for those that take too much memory.
    fn climb(&mut self, faults: Faults, rungs: &[Rung], limits: &Limits, progress: &dyn Fn(u64)) {
        let (mut left, mut at_work) = (VecDeque::from(rungs.to_vec()), None);
        left.retain(|it| !(limits.is_frugal && it.is_wide()));
        while let Some(&rung) = left.front() {
            let is_fresh = at_work.is_none();
            let cluster = at_work.get_or_insert_with(|| Cluster::new(self.stage, faults));
            let (transitions, before) = (cluster.transitions(), cluster.work() + self.work);
            let end = self.search(cluster, rung, limits, progress);
            self.outcome.transitions += cluster.transitions() - transitions;
            let spent = cluster.work() + self.work;
            if limits.is_frugal && spent + (spent - before) * GROWTH > limits.budget * 1_000_000 {
                left.retain(|it| {
                    it.scope != rung.scope || it.bound.requests <= rung.bound.requests
                });
            }
            match end {
                End::Done => self.outcome.searched.extend(left.pop_front()),
                End::OutOfBudget => break,
                End::OutOfMemory => {
                    // It may fit by itself, without what the searches before it worked out.
                    left.retain(|it| !(is_fresh && it.covers(rung)));
                    self.work += cluster.work();
                    at_work = None;
                }
            }
        }
    }

    fn search(
        &mut self,
        cluster: &mut Cluster,
        rung: Rung,
        limits: &Limits,
        progress: &dyn Fn(u64),
    ) -> End {
        let mut search = Search::new(cluster, rung, &self.wanted);
        let mut millions = (search.work() + self.work) / 1_000_000;
        let end = loop {
            if search.is_done() || self.wanted.is_empty() {
                break End::Done;
            } else if millions >= limits.budget {
                break End::OutOfBudget;
            } else if search.bytes() >> 20 >= limits.megabytes {
                break End::OutOfMemory;
            }
            if let Some(find) = search.advance(&self.wanted) {
                self.replay(&mut search, &find, rung.faults);
            }
            let before = std::mem::replace(&mut millions, (search.work() + self.work) / 1_000_000);
            if millions > before {
                progress(millions - before);
            }
        };
        let (states, work, bytes) = (search.states(), search.work() + self.work, search.bytes());
        tracing::debug!(faults = %rung.faults, rung.is_primed, ?rung.scope, ?end, states, work, bytes, "searched {}", rung.bound);
        self.work += search.own_work();
        self.outcome.states += search.states();
        end
    }

    /// Makes a lead of `find`, if the simulator can be brought to do the same.
    fn replay(&mut self, search: &mut Search, find: &Find, faults: Faults) {
        let misses = self.misses.entry(find.check).or_default();
        *misses += 1;
        if *misses > FAILURES && !(*misses / FAILURES).is_power_of_two() {
            return;
        }
        let scripts = search.scripts(find);
        for (draw, script) in itertools::iproduct!(0..DRAWS, &scripts) {
            let script = redrawn(script, draw);
            self.work += RUN;
            let Ok(run) = run(&script, script.seed) else {
                continue;
            };
            if let Some(rank) = Lead::judge(&script, &run, &find.check, faults) {
                self.misses.swap_remove(&find.check);
                // The search takes a retry that made no difference for one that did.
                self.wanted.settle(&find.check, find.rank);
                return self.keep(&find.check, rank, Some(find), &script);
            }
        }
        tracing::debug!(check = %find.check, "does not replay:\n{}", scripts[1].to_toml());
    }

    fn keep(&mut self, check: &Check, rank: Rank, find: Option<&Find>, script: &Scenario) {
        self.wanted.settle(check, rank);
        self.outcome.leads.push(Lead {
            check: *check,
            rank,
            size: find.map(|it| it.size),
            toml: script.to_toml(),
        });
    }

    fn run_scripts(&mut self, faults: Faults, checks: &[Check], seeds: u64) {
        let cast = self.stage.cast();
        for seed in 1..=seeds {
            if self.wanted.is_empty() {
                break;
            }
            self.outcome.seeds += 1;
            let script = seeds::script(self.stage, &cast, faults, seed);
            let run = match run(&script, script.seed) {
                Ok(run) => run,
                Err(error) => {
                    tracing::debug!(seed, "a random script cannot run: {error}");
                    continue;
                }
            };
            let has_delete = run.history.has(crate::history::Kind::Delete);
            for check in checks {
                let least = if has_delete {
                    Rank::Delete
                } else {
                    Rank::Plain
                };
                if self.wanted.has(check, least)
                    && let Some(rank) = Lead::judge(&script, &run, check, faults)
                    && self.wanted.has(check, rank)
                {
                    tracing::debug!(%faults, %check, ?rank, seed, "a random script breaks a check");
                    self.keep(check, rank, None, &script);
                }
            }
        }
    }
}

/// The same steps with other draws. Draw 0 has those of the search.
fn redrawn(script: &Scenario, draw: u64) -> Scenario {
    let mut script = script.clone();
    for timing in script.steps.iter_mut().filter_map(|it| it.timing.as_mut()) {
        *timing += 100 * draw;
    }
    script
}
