//! What the systematic search says of the checks that no seed violated.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use ringsim_store::Map;

use super::{Cell, CheckTally};
use crate::{
    check::{Check, Verdict},
    scenario::{Error, Scenario},
    sweep::{Jobs, Sweep},
    verify::{Effort, Finding, Need, Question},
};

/// A comparison with more questions than this has only a glance at each.
const BRIEF_QUESTIONS: usize = 128;

/// Distinct questions, each with the checks to ask it about.
pub(super) struct Inquiry {
    pub asked: Map<Question, BTreeSet<Check>>,
    pub effort: Effort,
    pub budget: Option<u64>,
}

impl Jobs for Inquiry {
    type Output = Vec<Finding>;

    fn count(&self) -> u64 {
        self.asked.len() as u64
    }

    fn run(&self, job: u64) -> Result<Vec<Finding>, Error> {
        let (question, checks) = (self.asked.get_index(job as usize)).expect("jobs are counted");
        Ok(question.answer(
            &Vec::from_iter(checks.iter().copied()),
            self.effort,
            self.budget,
        ))
    }

    fn describe(&self, _: u64) -> String {
        "the same command, where --no-verify leaves this search out".to_owned()
    }
}

/// Searches for a run that breaks each check which the seeds of its cell did not.
pub(super) fn verify<'a>(
    cells: &mut [Cell],
    scenarios: impl Iterator<Item = &'a Scenario>,
    sweep: &mut Sweep,
) -> Result<(), Error> {
    let mut asked: Map<Question, BTreeSet<Check>> = Map::default();
    let mut places = Vec::new();
    for (at, (cell, scenario)) in zip(&*cells, scenarios).enumerate() {
        for question in Question::all(scenario)? {
            let part = cell.buckets.get(&question.bucket()).unwrap_or(cell);
            let mut open = part
                .checks
                .keys()
                .copied()
                .filter(|it| !part.violates(*it))
                .peekable();
            if open.peek().is_some() {
                let entry = asked.entry(question);
                places.push((at, entry.key().bucket(), entry.index()));
                entry.or_default().extend(open);
            }
        }
    }
    let effort = match asked.len() {
        ..=BRIEF_QUESTIONS => Effort::Brief,
        _ => Effort::Glance,
    };
    let answers = sweep.run_aside(&Inquiry {
        asked,
        effort,
        budget: None,
    })?;
    for (at, bucket, question) in places {
        let cell = &mut cells[at];
        for finding in &answers[question] {
            let part = cell.buckets.get_mut(&bucket);
            if part.is_none_or(|it| learn(&mut it.checks, finding)) {
                learn(&mut cell.checks, finding);
            }
        }
    }
    Ok(())
}

/// A check is as weak as its weakest bucket. Returns whether it was open.
fn learn(checks: &mut BTreeMap<Check, CheckTally>, finding: &Finding) -> bool {
    let Some(tally) = (checks.get_mut(&finding.check)).filter(|it| it.violated_seeds == 0) else {
        return false;
    };
    if tally.finding.is_none() || finding.verdict > tally.verified {
        tally.verified = finding.verdict;
        tally.counterexample.clone_from(&finding.counterexample);
        tally.bound = (finding.verdict == Verdict::Holds).then_some(finding.bound);
        tally.finding = Some(finding.clone());
    }
    true
}

/// The more a counterexample needs beyond slow links, the fewer users will meet it.
pub(super) fn rarity(finding: &Finding) -> usize {
    (finding.needs.iter().filter(|it| **it != Need::SlowLink)).count()
}
