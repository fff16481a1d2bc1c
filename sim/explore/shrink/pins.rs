//! Pulls the `timing` pins that the failure does not need.
//!
//! With every pin in, the seed changes nothing. A pin stays out only if many seeds agree.

use ringsim_store::time::MILLISECOND;

use super::Shrinker;
use crate::scenario::{Action, Latency, Scenario, Step, Time, Wait};

/// The seeds that must all fail before a file goes without a pin.
pub(super) const THOROUGH: u64 = 1000;
/// The same, where dozens of files are made at once.
pub(super) const BRIEF: u64 = 50;
/// The seeds that a single pin is first tried on.
const QUICK: u64 = 12;
/// How often a seed that passes after all is added to those, before every pin is left in.
const ROUNDS: usize = 6;
/// A pin is renumbered if one of this many small numbers does as well.
const SMALL: u64 = 30;

pub(super) fn pull_all(scenario: &mut Scenario) {
    (0..=scenario.steps.len()).for_each(|place| *pin(scenario, place) = None);
}

/// The pin of each step, and after those the file's own.
fn pin(scenario: &mut Scenario, place: usize) -> &mut Option<u64> {
    match scenario.steps.get_mut(place) {
        Some(step) => &mut step.timing,
        None => &mut scenario.timing,
    }
}

/// Whether a step makes no draws, so that its pin does nothing.
pub(super) fn is_certain(step: &Step) -> bool {
    match &step.action {
        Action::Wait(Wait::For(time)) => time.low == time.high,
        Action::Peek => true,
        Action::Repeat { .. } | Action::Backup | Action::Restore => false,
        action => !action.is_request() && !action.changes_members(),
    }
}

impl Shrinker {
    pub(super) fn pull_pins(&mut self, enough: u64) {
        self.attempt(|it| {
            let certain = it.steps.iter_mut().filter(|step| is_certain(step));
            certain.for_each(|step| step.timing = None);
        });
        let mut free = self.scenario.clone();
        pull_all(&mut free);
        let mut fixed = free.clone();
        fixed.network.latency = Latency::Uniform(Time::from_nanos(MILLISECOND).into());
        for candidate in [free, fixed] {
            if self.passing_seed(&candidate, 1..=enough).is_none() {
                self.scenario = candidate;
                return;
            }
        }
        self.renumber_pins();
        self.pull_some_pins(enough);
    }

    /// The first of `seeds` that does not fail, or that the budget leaves untried.
    fn passing_seed(
        &mut self,
        candidate: &Scenario,
        seeds: impl IntoIterator<Item = u64>,
    ) -> Option<u64> {
        let judge = &mut self.judge;
        (seeds.into_iter()).find(|&seed| judge.is_spent() || judge.fails(candidate, seed).is_none())
    }

    pub(super) fn renumber_pins(&mut self) {
        for place in 0..=self.len() {
            if pin(&mut self.scenario, place).is_some_and(|timing| timing > SMALL) {
                // Two steps with one pin would draw the same delays.
                let taken: Vec<_> = self.scenario.steps.iter().map(|step| step.timing).collect();
                let mut free = (1..=SMALL).map(Some).filter(|small| !taken.contains(small));
                free.any(|small| self.attempt(|it| *pin(it, place) = small));
            }
        }
    }

    fn pull_some_pins(&mut self, enough: u64) {
        let mut seeds: Vec<_> = (1..=QUICK).collect();
        for _ in 0..ROUNDS {
            let mut best = self.scenario.clone();
            for place in (0..=self.len()).rev() {
                let timing = pin(&mut best, place).take();
                if timing.is_some() && self.passing_seed(&best, seeds.iter().copied()).is_some() {
                    *pin(&mut best, place) = timing;
                }
            }
            if best == self.scenario {
                return;
            }
            match self.passing_seed(&best, QUICK + 1..=enough) {
                Some(seed) => seeds.insert(0, seed),
                None => return self.scenario = best,
            }
        }
    }
}
