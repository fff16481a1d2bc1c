//! Shrinks a run of users' own code. The code stays, and so do the requests that set its data up.
//! Clients, turns and faults go.

use std::rc::Rc;

use itertools::Itertools;
use ringsim_store::time::SECOND;

use super::judge::Judge;
use super::transcript::{Focus, transcribe};
use super::{Goal, Shrinker, pins, run_with_journal, tidy};
use crate::explore::cause::Family;
use crate::run::Run;
use crate::scenario::{Action, Scenario, Step, Time, Turn, WorkloadKind};

/// The seeds on which fewer copies of a program get a chance to fail.
const SEEDS: u64 = 6;
/// A turn's pin is renumbered if one of this many small numbers does as well.
const SMALL: u64 = 20;
/// The time between turns that are to meet no other.
const APART: u64 = 600 * SECOND;

/// Whether the failure is shrunk here, with the workloads left in.
pub(super) fn is_kept(scenario: &Scenario, goal: &Goal) -> bool {
    scenario.has_own_clients() || matches!(goal, Goal::Check(it) if it.check.is_own())
}

/// `None` if the run does not fail in the same way with its faults and turns written out.
pub(super) fn shrink(scenario: &Scenario, run: &Run, judge: Judge) -> Option<Shrinker> {
    let mut transcript = transcribe(scenario, run, &judge.goal, Focus::Nothing)?;
    (transcript.seed, transcript.workloads) = (run.seed, scenario.workloads.clone());
    transcript.invariants = scenario.invariants.clone();
    transcript
        .invariants
        .retain(|name| *name == judge.goal.name());
    list_turns(&mut transcript, run);
    for load in transcript
        .workloads
        .iter_mut()
        .filter(|it| !it.turns.is_empty())
    {
        (load.start, load.duration, load.operations) = Default::default();
    }
    let mut it = Shrinker::new(transcript, judge)?;
    it.attempt(|it| it.steps.retain(is_setup));
    it.remove_copies();
    while it.remove_turns() | it.remove_clients() | it.remove_faults() {}
    it.remove_copies();
    Some(it)
}

/// `scenario` with only the turns that `seed` needs to fail in the very same words. Its steps and
/// its chaos stay. `None` if it has no turns, or cannot do without any.
pub(crate) fn needed_turns(
    scenario: &Scenario,
    seed: u64,
    goal: Goal,
) -> Option<(Scenario, [usize; 2])> {
    let run = run_with_journal(scenario, seed).ok()?;
    let mut listed = Scenario {
        seed,
        ..scenario.clone()
    };
    list_turns(&mut listed, &run);
    let (words, judge) = (
        goal.describe(&run)?.to_owned(),
        Judge::new(goal.clone(), &run)?,
    );
    let is_same = Rc::new(move |other: &Run| goal.describe(other) == Some(&words));
    let mut it = Shrinker::new(listed, judge.admitting(is_same))?;
    while it.remove_turns() {}
    let counts = [turns(&it.scenario).count(), run.own.turns.len()];
    (counts[0] < counts[1]).then_some((it.scenario, counts))
}

/// Has the script workloads take just the turns that they took in `run`.
fn list_turns(scenario: &mut Scenario, run: &Run) {
    scenario
        .workloads
        .iter_mut()
        .for_each(|it| it.turns.clear());
    for (workload, turn) in &run.own.turns {
        scenario.workloads[*workload].turns.push(turn.clone());
    }
    drop_idle_workloads(scenario);
}

/// The same code with no fault and no race. If that passes, it must go on passing: an invariant
/// also fails for want of the turns that it counts on.
pub(super) fn calm(scenario: &Scenario) -> Scenario {
    let mut calm = scenario.clone();
    calm.steps.retain(is_setup);
    calm.chaos = None;
    let turns = calm.workloads.iter_mut().flat_map(|it| &mut it.turns);
    for (place, turn) in (1..).zip(turns.sorted_by_key(|it| it.at)) {
        turn.at = Time::from_nanos(turn.at.nanos() + place * APART);
    }
    calm.program.iter_mut().for_each(|it| it.is_serial = true);
    calm
}

fn is_setup(step: &Step) -> bool {
    let is_needed = matches!(
        step.action,
        Action::Props { .. } | Action::SearchIndex { .. }
    );
    step.is_request() || is_needed || step.action.nested().any(is_setup)
}

fn turns(scenario: &Scenario) -> impl Iterator<Item = &Turn> {
    scenario.workloads.iter().flat_map(|it| &it.turns)
}

fn turns_mut(scenario: &mut Scenario) -> impl Iterator<Item = &mut Turn> {
    scenario.workloads.iter_mut().flat_map(|it| &mut it.turns)
}

/// Drops the script workloads that have no turn, and counts the others' clients.
fn drop_idle_workloads(scenario: &mut Scenario) {
    scenario
        .workloads
        .retain(|it| it.kind != WorkloadKind::Script || !it.turns.is_empty());
    for load in scenario
        .workloads
        .iter_mut()
        .filter(|it| !it.turns.is_empty())
    {
        load.clients = load
            .turns
            .iter()
            .map(|it| it.client)
            .sorted()
            .dedup()
            .count() as u32;
    }
}

/// How many clients, turns and faults a scenario of users' own code has.
pub(super) fn size(scenario: &Scenario) -> [u64; 3] {
    let copies = scenario.program.iter().map(|it| it.clients);
    let clients: u32 = scenario
        .workloads
        .iter()
        .map(|it| it.clients)
        .chain(copies)
        .sum();
    let faults = scenario
        .all_steps()
        .filter_map(|it| Family::of(it.action.name()));
    [
        clients.into(),
        turns(scenario).count() as u64,
        faults.count() as u64,
    ]
}

impl Shrinker {
    /// Keeps the turns for which `stays` is true, given their places, if the failure remains.
    fn keep_turns(&mut self, stays: impl Fn(usize, &Turn) -> bool) -> bool {
        let is_any_left = turns(&self.scenario)
            .enumerate()
            .any(|(at, it)| stays(at, it));
        is_any_left
            && self.attempt(|it| {
                let mut places = 0..;
                for load in &mut it.workloads {
                    load.turns
                        .retain(|turn| stays(places.next().unwrap_or(0), turn));
                }
                drop_idle_workloads(it);
            })
    }

    /// Returns whether any went.
    fn remove_turns(&mut self) -> bool {
        let count = |it: &Shrinker| turns(&it.scenario).count();
        let before = count(self);
        // The turns are in order of time, and what comes after the failure can always go.
        self.in_halves(before, |it, stretch| {
            it.keep_turns(|at, _| !stretch.contains(&at));
            count(it)
        });
        count(self) < before
    }

    /// Takes out the workloads that are not scripts, and whole clients. Returns whether any went.
    fn remove_clients(&mut self) -> bool {
        let before = size(&self.scenario);
        for at in (0..self.scenario.workloads.len()).rev() {
            if self.scenario.has_own_clients() && self.scenario.workloads[at].turns.is_empty() {
                self.attempt(|it| _ = it.workloads.remove(at));
            }
        }
        let clients = Vec::from_iter(turns(&self.scenario).map(|it| it.client).sorted().dedup());
        for client in clients.into_iter().rev() {
            // Its turns may be needed, and yet another client of its workload be able to take them.
            let lists = self.scenario.workloads.iter().map(|it| &it.turns);
            let own = lists.filter(|list| list.iter().any(|it| it.client == client));
            let others = Vec::from_iter(own.flatten().map(|it| it.client).sorted().dedup());
            let mut others = others.into_iter().filter(|it| *it != client).take(3);
            _ = self.keep_turns(|_, turn| turn.client != client)
                || others.any(|other| self.attempt(|it| rename(it, client, other)));
        }
        size(&self.scenario) < before
    }

    /// Returns whether any step went.
    fn remove_faults(&mut self) -> bool {
        let places =
            |it: &Shrinker| Vec::from_iter(it.scenario.steps.iter().positions(|it| !is_setup(it)));
        let before = self.len();
        // A single one is a stretch too.
        self.in_halves(places(self).len() + 1, |it, stretch| {
            let all = places(it);
            let doomed = &all[stretch.start.min(all.len())..stretch.end.min(all.len())];
            it.attempt(|it| doomed.iter().rev().for_each(|&at| _ = it.steps.remove(at)));
            places(it).len() + 1
        });
        self.len() < before
    }

    /// Runs fewer copies of a program. They are numbered from 1, so the race that two of them had
    /// may take another seed.
    fn remove_copies(&mut self) {
        let now = self.scenario.program.as_ref().map_or(0, |it| it.clients);
        let own = self.scenario.seed;
        let counts = [1, 2, 3, now / 2]
            .into_iter()
            .filter(|it| (1..now).contains(it));
        let tries = counts.flat_map(|count| {
            let others = (1..=SEEDS).filter(move |it| count > 1 && *it != own);
            [own]
                .into_iter()
                .chain(others)
                .map(move |seed| (count, seed))
        });
        for (count, seed) in tries {
            let fewer = |it: &mut Scenario| {
                it.seed = seed;
                it.program.iter_mut().for_each(|it| it.clients = count);
            };
            if self.attempt(fewer) {
                return;
            }
        }
    }

    /// Leaves out the keys that do nothing, and gives the rest small numbers.
    pub(super) fn tidy_own(&mut self) {
        self.attempt(|it| {
            let certain = it.steps.iter_mut().filter(|step| pins::is_certain(step));
            certain.for_each(|step| step.timing = None);
        });
        _ = self.attempt(|it| it.steps.iter_mut().for_each(|it| it.background = None))
            || self.attempt(|it| tidy::rename_backgrounds(&mut it.steps));
        self.attempt(|it| it.gap = Default::default());
        if self.scenario.program.is_some() {
            // Its requests draw from the seed, which the file keeps.
            self.attempt(|it| it.timing = None);
            return;
        }
        self.attempt(|it| {
            it.workloads
                .iter_mut()
                .filter(|it| !it.turns.is_empty())
                .for_each(|it| it.rate = None)
        });
        self.attempt(|it| {
            let setup = it.steps.iter_mut().take_while(|it| is_setup(it));
            setup.for_each(|step| step.at = None);
        });
        let clients = Vec::from_iter(turns(&self.scenario).map(|it| it.client).sorted().dedup());
        self.attempt(|it| {
            (1..)
                .zip(clients)
                .for_each(|(new, old)| rename(it, old, new))
        });
        self.renumber_pins();
        for at in 0..turns(&self.scenario).count().min(super::SHORT) {
            let change = |it: &mut Shrinker, change: &dyn Fn(&mut Turn)| {
                it.attempt(|it| turns_mut(it).nth(at).into_iter().for_each(change))
            };
            let taken = Vec::from_iter(turns(&self.scenario).map(|it| it.timing));
            let mut free = (1..=SMALL).map(Some).filter(|it| !taken.contains(it));
            free.any(|small| change(self, &|it| it.timing = small));
            let mut units = [SECOND, SECOND / 1000, 1000].into_iter();
            units.any(|unit| {
                change(self, &|it| {
                    it.at = Time::from_nanos(it.at.nanos() / unit * unit)
                })
            });
        }
    }
}

/// Gives one client's turns to another. Their numbers go on rising, as code may count on that.
fn rename(scenario: &mut Scenario, old: u32, new: u32) {
    let mut last = 0;
    for turn in turns_mut(scenario).filter(|it| [old, new].contains(&it.client)) {
        last = turn.turn.max(last + 1);
        (turn.client, turn.turn) = (new, last);
    }
    drop_idle_workloads(scenario);
}
