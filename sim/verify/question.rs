//! One bucket under some kinds of fault and request, and what the inquiries about it add up to.

use std::hash::{Hash, Hasher};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bound::{Asked, Bound, Effort, Limits, Rung, Scope, fewest_requests, ladder};
use super::faults::{Faults, Kind};
use super::finding::{Example, Finding, Lead, Need, Rank};
use super::inquiry::{Outcome, inquire};
use super::stage::{Stage, Verb};
use crate::check::Verdict;
use crate::run::{run, surveyed};
use crate::scenario::{Check, Error, Scenario};

/// Whether a bucket's checks can be broken. Equal questions have equal answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub(super) stage: Stage,
    pub(super) faults: Faults,
}

impl PartialEq for Question {
    fn eq(&self, other: &Question) -> bool {
        let (ours, theirs) = (&self.stage, &other.stage);
        (self.faults, ours.scenario()) == (other.faults, theirs.scenario())
            && (&ours.calls, &ours.scans) == (&theirs.calls, &theirs.scans)
            && ours.is_partial == theirs.is_partial
    }
}

impl Eq for Question {}

impl Hash for Question {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.faults, self.stage.scenario().to_toml()).hash(state);
    }
}

impl Question {
    /// One for each bucket that `scenario` uses, under its own kinds of fault and request.
    pub fn all(scenario: &Scenario) -> Result<Vec<Question>, Error> {
        Question::under(scenario, Faults::of(scenario), None)
    }

    /// The same under `faults`, with `deletes` or without them if that is given.
    pub(super) fn under(
        scenario: &Scenario,
        faults: Faults,
        deletes: Option<bool>,
    ) -> Result<Vec<Question>, Error> {
        let (scenario, mut buckets) = (&*surveyed(scenario)?, Vec::new());
        for target in scenario.buckets_in_use() {
            buckets.extend((!buckets.contains(&target)).then_some(target));
        }
        if buckets.is_empty() {
            buckets.push((scenario.type_or_default(&None), &scenario.bucket));
        }
        let question = |target| {
            let stage = Stage::new(scenario, target, deletes);
            stage.scenario().validate()?;
            Ok(Question { stage, faults })
        };
        buckets.into_iter().map(question).collect()
    }

    /// The bucket's name.
    pub fn bucket(&self) -> String {
        self.stage.scenario().bucket.to_string()
    }

    /// Whether the systematic search puts `check` to the test. If not, it is never said to hold.
    pub fn covers(&self, check: Check) -> bool {
        self.stage.covers(&check)
    }

    /// A finding for each of `checks`. The `budget` is that of a full effort, and caps any other.
    pub fn answer(&self, checks: &[Check], effort: Effort, budget: Option<u64>) -> Vec<Finding> {
        let (mut open, mut outcomes) = (checks.to_vec(), Vec::new());
        for faults in [Faults::DELAY, self.faults].into_iter().dedup() {
            let stalls_matter = faults.has(Kind::Stall) && self.stage.has_short_timers();
            let hardships = [self.stage.has(Verb::Delete), stalls_matter];
            let limits = Limits::of(effort, hardships, budget);
            // The search with stalls has every loss that one with slow links would find.
            let is_aside =
                limits.is_frugal && faults != self.faults && self.faults.has(Kind::Stall);
            let asked = open.iter().filter(|it| !is_aside || Scope::Reads.has(it));
            let outcome = self.inquire(faults, &Vec::from_iter(asked.copied()), &limits, &|_| {});
            open.retain(|it| best_lead(&[&outcome], it).is_none_or(|it| it.rank > Rank::Plain));
            outcomes.push(outcome);
        }
        let outcomes = Vec::from_iter(&outcomes);
        let finding = |check| {
            let lead = best_lead(&outcomes, check);
            let example = lead.and_then(|it| it.example(effort != Effort::Glance));
            self.conclude(check, &outcomes, example, Asked::default())
        };
        checks.iter().map(finding).collect()
    }

    /// One of its two parts: that which has all its `faults`, or that of delays alone.
    pub(super) fn inquire(
        &self,
        faults: Faults,
        checks: &[Check],
        limits: &Limits,
        progress: &dyn Fn(u64),
    ) -> Outcome {
        let mut rungs = self.ladder(limits.bound);
        rungs.retain(|it| (it.faults == Faults::DELAY) == (faults == Faults::DELAY));
        inquire(&self.stage, faults, checks, &rungs, limits, progress)
    }

    /// The same bucket under other `faults`.
    pub(super) fn with(&self, faults: Faults) -> Question {
        let stage = self.stage.clone();
        Question { stage, faults }
    }

    fn ladder(&self, asked: Asked) -> Vec<Rung> {
        ladder(self.faults, asked, self.stage.props().consistent)
    }

    /// Whether the counterexample of another question breaks its check here too.
    pub fn is_refuted_by(&self, other: &Finding) -> bool {
        let theirs = other.counterexample.as_deref().map(str::parse::<Scenario>);
        let Some(Ok(theirs)) = theirs else {
            return false;
        };
        let script = Scenario {
            timing: theirs.timing,
            ..self.stage.playing(theirs.steps)
        };
        let is_asked = !other.needs_delete || self.stage.has(Verb::Delete);
        let run = script.validate().and_then(|()| run(&script, theirs.seed));
        is_asked && run.is_ok_and(|run| Lead::is_fair(&run, &other.check, self.faults))
    }

    /// Whether `rung` goes far enough to be a test of `check`, unless the user has `asked` for less.
    /// Of three requests from an empty key, none can bring a value back.
    fn tests(&self, rung: &Rung, check: &Check, asked: Asked) -> bool {
        let is_consistent = self.stage.props().consistent;
        let is_free = asked == Asked::default();
        let needs_value = is_free && !is_consistent && *check == Check::NoResurrection;
        rung.scope.has(check)
            && rung.is_primed == needs_value
            && (!is_free || rung.bound.requests >= fewest_requests(is_consistent))
    }

    /// Whether the searches that were `tests` of a check have had both the faults, and a link that
    /// is held up for as long as those allow.
    fn is_tried(&self, tests: &[&Rung]) -> bool {
        let stalls = |it: Faults| it.has(Kind::Stall);
        let holds_up = |it: &&Rung| it.bound.stalls > 0 && stalls(it.faults) == stalls(self.faults);
        tests.iter().any(holds_up) && tests.iter().any(|it| it.faults == self.faults)
    }

    /// What the `outcomes` and the best `example` among them say of `check`.
    pub(super) fn conclude(
        &self,
        check: &Check,
        outcomes: &[&Outcome],
        example: Option<Example>,
        asked: Asked,
    ) -> Finding {
        let (rungs, is_test) = (self.ladder(asked), |it: &&Rung| {
            self.tests(it, check, asked)
        });
        let searched = Vec::from_iter(outcomes.iter().flat_map(|it| &it.searched).filter(is_test));
        let own = || (rungs.iter().filter(is_test)).filter(|it| it.faults == self.faults);
        let others = Vec::from_iter(own().filter(|it| searched.contains(it)).map(|it| it.bound));
        let widest = |it: &Bound| (it.faults, it.stalls, it.requests);
        let reached = others.iter().copied().max_by_key(widest);
        let (aim, is_complete) = match asked == Asked::default() {
            true => {
                let unfinished = rungs
                    .iter()
                    .filter(is_test)
                    .find(|it| !searched.contains(it));
                (unfinished.map(|it| it.bound), self.is_tried(&searched))
            }
            false => {
                let aim = own().map(|it| it.bound).max_by_key(widest);
                (aim, reached == aim)
            }
        };
        let is_doubted = best_lead(outcomes, check).is_some()
            || outcomes.iter().any(|it| it.doubts.contains(check));
        let verdict = match example {
            Some(_) => Verdict::Violated,
            None if is_complete && self.stage.covers(check) && !is_doubted => Verdict::Holds,
            None => Verdict::Unknown,
        };
        let bound = reached.filter(|_| is_complete).or(aim).unwrap_or_default();
        let is_widest = |it: &Bound| others.iter().all(|other| other == it || !other.covers(*it));
        let needs = example
            .as_ref()
            .map(|it| it.needs.clone())
            .unwrap_or_default();
        Finding {
            faults: self.faults,
            check: *check,
            verdict,
            needs_delete: needs.contains(&Need::Delete),
            needs,
            witness: example.as_ref().map(|it| it.witness.clone()),
            steps: example.as_ref().map(|it| it.steps),
            counterexample: example.map(|it| it.text),
            bound,
            other_bounds: (others.iter().copied())
                .filter(|it| *it != bound && is_widest(it))
                .sorted()
                .collect(),
            is_doubted: is_doubted && verdict == Verdict::Unknown,
            states: outcomes.iter().map(|it| it.states).sum(),
            seeds: outcomes.iter().map(|it| it.seeds).sum(),
        }
    }
}

/// Of the lowest rank, and then the smallest. The earlier outcomes need less, and so win ties.
pub(super) fn best_lead<'a>(outcomes: &[&'a Outcome], check: &Check) -> Option<&'a Lead> {
    let leads = outcomes.iter().flat_map(|it| &it.leads);
    let size = |it: &Lead| it.size.map_or(u8::MAX, |it| it.requests);
    (leads.filter(|it| it.check == *check)).min_by_key(|it| (it.rank, size(it)))
}
