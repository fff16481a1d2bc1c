//! Picks the failure of a run that `explain`, `shrink` and `explore` attend to.

use serde::{Deserialize, Serialize};

use super::{Judgement, Run};
use crate::check::Verdict;
use crate::scenario::{Check, Error, Scenario, ScopedCheck};
use crate::words::listed;

/// Something that went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Failure {
    /// A check is violated.
    Check(ScopedCheck),
    /// The step at this place, such as `steps.4`, misses its expectation.
    Step(String),
}

/// Why a failure needs attention. Earlier variants need more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    ShouldHold,
    MissedStep,
    ShouldBeViolated,
    ShouldSometimesBeViolated,
    Unforeseen,
}

impl Failure {
    /// The failures of `run`, from the one that most needs attention: violations of checks that
    /// should hold, the first step to miss its expectation, the violations that the scenario
    /// expects, and then the rest. Within each of those, the gravest comes first.
    pub(crate) fn all(scenario: &Scenario, run: &Run) -> Vec<Failure> {
        let expect = &scenario.expect;
        let of_checks = run.violations_for(expect).into_iter().filter_map(|check| {
            let concern = match Judgement::of(expect, &check, Some(Verdict::Violated)) {
                Judgement::Violated => Concern::ShouldHold,
                Judgement::Met => Concern::ShouldBeViolated,
                _ if expect.sometimes.contains(&check) => Concern::ShouldSometimesBeViolated,
                _ if is_scripted(scenario, run, check.check) => return None,
                _ => Concern::Unforeseen,
            };
            Some((concern, Failure::Check(check)))
        });
        // Later steps often miss only because the first did.
        let miss = run.misses.iter().find(|miss| miss.check.is_none());
        let of_step = miss.map(|miss| (Concern::MissedStep, Failure::Step(miss.place.to_string())));
        let mut all: Vec<_> = of_checks.chain(of_step).collect();
        all.sort_by_key(|(concern, _)| *concern);
        all.into_iter().map(|(_, failure)| failure).collect()
    }

    /// The failure that most needs attention: an expectation that `run` missed, or else a
    /// violation that the scenario expects, or else the gravest one.
    pub fn of(scenario: &Scenario, run: &Run) -> Option<Failure> {
        Failure::all(scenario, run).into_iter().next()
    }

    /// The failure that was `asked` for, or by default [`Failure::of`] the run.
    ///
    /// # Errors
    /// If the run does not have the one that was asked for.
    pub(crate) fn pick(
        scenario: &Scenario,
        run: &Run,
        asked: Option<Failure>,
    ) -> Result<Option<Failure>, Error> {
        let Some(failure) = asked else {
            return Ok(Failure::of(scenario, run));
        };
        if failure.describe(run).is_some() {
            return Ok(Some(failure));
        }
        let (seed, name) = (run.seed, failure.name());
        let message = match failure {
            Failure::Check(_) => format!("seed {seed} does not violate `{name}`"),
            Failure::Step(_) => format!("seed {seed} does not miss the expectation at `{name}`"),
        };
        if let Failure::Check(check) = &failure
            && let Some(advice) = run.misspelling(check)
        {
            return Err(Error::new(message).with_help(advice));
        }
        let violated: Vec<_> = run.violations().into_iter().map(Check::name).collect();
        Err(
            Error::new(message).with_help(match (&failure, violated.is_empty()) {
                (_, false) => format!("it violates {}", listed(&violated)),
                (Failure::Check(_), _) => {
                    format!("`ringsim explore --check {name}` searches for a seed that does")
                }
                (Failure::Step(_), _) => {
                    "`ringsim explore` searches for a seed that does".to_owned()
                }
            }),
        )
    }

    /// The check's name, or the step's place.
    pub(crate) fn name(&self) -> String {
        match self {
            Failure::Check(check) => check.to_string(),
            Failure::Step(place) => place.clone(),
        }
    }

    /// How `run` fails in this way, in a sentence. `None` if it does not.
    pub(crate) fn describe<'a>(&self, run: &'a Run) -> Option<&'a str> {
        match self {
            Failure::Check(check) => {
                let finding = run
                    .finding(check)
                    .filter(|it| it.verdict == Verdict::Violated)?;
                Some(finding.witness.as_ref().map_or("", |witness| &witness.text))
            }
            Failure::Step(place) => {
                let miss = run.misses.iter().find(|it| it.place.as_ref() == place)?;
                Some(&miss.message)
            }
        }
    }
}

/// Whether a check is violated only by errors that the steps themselves expect.
fn is_scripted(scenario: &Scenario, run: &Run, check: Check) -> bool {
    let steps = scenario.steps.iter().zip(&run.steps);
    let expected =
        steps.filter(|(step, report)| step.expect.is_some() && report.answer.error.is_some());
    check == Check::Available && expected.count() as u64 >= run.checks[&check].count
}
