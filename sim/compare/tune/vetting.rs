//! Puts tunings through the systematic search, so that none wins by luck.

use std::collections::BTreeSet;
use std::iter::zip;

use itertools::Itertools;
use ringsim_store::{Map, props::Quorum};
use serde::Serialize;

use super::search::Search;
use crate::{
    check::{Check, Verdict},
    compare::verification::{Inquiry, rarity},
    scenario::{DeleteMode, Error, Profile},
    sweep::Sweep,
    verify::{Bound, Effort, Finding, Question},
};

/// The most counterexamples that are replayed under a tuning before it gets a search of its own.
const REPLAYS: usize = 32;

/// What the systematic search said of a required check, under one tuning.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    /// The check.
    pub check: Check,
    /// The bucket that was searched.
    pub bucket: String,
    /// The kinds of fault that were allowed.
    pub faults: String,
    /// `unknown` for a check that no such search can confirm.
    pub verdict: Verdict,
    /// What the search covered.
    pub bound: Bound,
}

/// Why no quorum tuning keeps a check.
#[derive(Clone, Debug, Serialize)]
pub struct Obstacle {
    /// The requirement, as it was written.
    pub requirement: String,
    /// The bucket in which it is broken.
    pub bucket: String,
    /// The quorum tuning that is the hardest to break.
    pub properties: Profile,
    /// What it takes to break that.
    pub needs: Vec<String>,
    /// The same, in sentences.
    pub explanation: String,
    /// The scenario that does, as TOML.
    pub counterexample: String,
}

type Claim = (Question, Check);

/// All that has been found out, which the searches of one plan share.
#[derive(Default)]
pub(super) struct Verifier {
    budget: Option<u64>,
    answers: Map<Claim, (Effort, Finding)>,
    /// The one that last refuted a tuning comes last.
    counterexamples: Vec<Finding>,
    /// Why the latest tuning failed more than a glance, and what to do about it.
    pub last_failure: String,
}

impl Verifier {
    pub fn within(budget: Option<u64>) -> Verifier {
        Verifier {
            budget,
            ..Verifier::default()
        }
    }

    fn is_settled(&self, claim: &Claim, effort: Effort) -> bool {
        self.answers.get(claim).is_some_and(|(spent, finding)| {
            finding.verdict == Verdict::Violated || *spent as u8 >= effort as u8
        })
    }

    /// Whether it is violated, or the full search could have confirmed it and did not.
    fn fails(&self, claim: &Claim) -> bool {
        (self.answers.get(claim)).is_some_and(|(spent, finding)| match finding.verdict {
            Verdict::Holds => false,
            Verdict::Unknown => matches!(spent, Effort::Full) && claim.0.covers(claim.1),
            Verdict::Violated => true,
        })
    }

    fn explain_failure(&mut self, claim @ (question, check): &Claim) {
        let (bucket, finding) = (question.bucket(), &self.answers[claim].1);
        self.last_failure = match finding.verdict {
            Verdict::Violated => format!(
                "The last breaks {check} in {bucket}, given {}. Take that out of the scenarios, \
                 or narrow the search with --profile.",
                finding.needs_in_words()
            ),
            _ => format!("The last search of {check} in {bucket} did not end; raise --budget."),
        };
    }

    /// Whether another tuning's counterexample breaks it too.
    fn replay(&mut self, claim @ (question, check): &Claim) -> bool {
        let known = self.counterexamples.iter().enumerate().rev();
        let mut known = known.filter(|it| it.1.check == *check).take(REPLAYS);
        let Some((at, finding)) = known.find(|it| question.is_refuted_by(it.1)) else {
            return false;
        };
        (self.answers).insert(claim.clone(), (Effort::Glance, finding.clone()));
        self.counterexamples[at..].rotate_left(1);
        true
    }

    /// A search of its own for each of `claims`.
    fn ask(&mut self, claims: Vec<Claim>, effort: Effort, sweep: &mut Sweep) -> Result<(), Error> {
        let mut asked: Map<Question, BTreeSet<Check>> = Map::default();
        for (question, check) in claims {
            asked.entry(question).or_default().insert(check);
        }
        let inquiry = Inquiry {
            asked,
            effort,
            budget: self.budget,
        };
        let answers = sweep.run_aside(&inquiry)?;
        for (question, findings) in zip(inquiry.asked.keys(), &answers) {
            for finding in findings {
                let claim = (question.clone(), finding.check);
                if finding.verdict == Verdict::Violated || !self.is_settled(&claim, effort) {
                    self.answers.insert(claim, (effort, finding.clone()));
                }
                if finding.counterexample.is_some() {
                    self.counterexamples.push(finding.clone());
                }
            }
        }
        Ok(())
    }
}

impl Search<'_> {
    /// What must be so for a tuning to meet the requirements at the `wanted` positions.
    fn claims(&self, candidate: usize, wanted: &[usize]) -> Result<Vec<(usize, Claim)>, Error> {
        let requirements = &self.judge.goal.requirements;
        let checks =
            (wanted.iter()).filter_map(|&at| Some((at, requirements[at].quantity.check()?)));
        let (checks, mut claims) = (checks.collect_vec(), Vec::new());
        if checks.is_empty() || self.trials.plan.scope.no_verify {
            return Ok(claims);
        }
        for (position, scenario) in self.trials.tuned(candidate)?.iter().enumerate() {
            let questions = Question::all(scenario)?;
            for &(at, check) in &checks {
                let quantity = &requirements[at].quantity;
                let mut readings = self.tried.values().flat_map(|it| &it.readings);
                if readings.any(|it| it[position].value(self.judge.column(quantity)).is_some()) {
                    let bucket = quantity.bucket().or(self.trials.bucket);
                    let is_ours = |it: &&Question| bucket.is_none_or(|name| it.bucket() == name);
                    let ours = questions.iter().filter(is_ours);
                    claims.extend(ours.map(|it| (at, (it.clone(), check))));
                }
            }
        }
        Ok(claims)
    }

    /// Those of `candidates` in which a search with this `effort` finds no fault. The standings of
    /// the others now say which of the `wanted` requirements they miss.
    pub(super) fn vet(
        &mut self,
        candidates: &[usize],
        wanted: &[usize],
        effort: Effort,
    ) -> Result<Vec<usize>, Error> {
        let (mut all, mut open) = (Vec::new(), Vec::new());
        for &candidate in candidates {
            let claims = self.claims(candidate, wanted)?;
            let verifier = &mut *self.verifier;
            let mut unsettled = claims.iter().map(|it| &it.1).collect_vec();
            let has_failed = unsettled.iter().any(|it| verifier.fails(it));
            unsettled.retain(|it| !verifier.is_settled(it, effort));
            if !has_failed && !unsettled.iter().any(|it| verifier.replay(it)) {
                open.extend(unsettled.into_iter().cloned());
            }
            all.push(claims);
        }
        self.verifier.ask(open, effort, self.sweep)?;
        let mut passed = Vec::new();
        for (&candidate, mut claims) in zip(candidates, all) {
            claims.retain(|it| self.verifier.fails(&it.1));
            if let Some((_, claim)) = claims.first().filter(|_| effort != Effort::Glance) {
                self.verifier.explain_failure(claim);
            }
            match claims.is_empty() {
                true => passed.push(candidate),
                false => self.refute(candidate, claims.iter().map(|it| it.0)),
            }
        }
        Ok(passed)
    }

    /// Whether one tuning comes through [`Search::vet`].
    pub(super) fn passes(
        &mut self,
        candidate: usize,
        wanted: &[usize],
        effort: Effort,
    ) -> Result<bool, Error> {
        Ok(!self.vet(&[candidate], wanted, effort)?.is_empty())
    }

    /// What was found of a tuning that has been vetted.
    pub(super) fn verified(&self, winner: usize, all: &[usize]) -> Result<Vec<Verified>, Error> {
        let claims = self
            .claims(winner, all)?
            .into_iter()
            .map(|it| it.1)
            .unique();
        let verified = claims.filter_map(|claim| {
            let (_, finding) = self.verifier.answers.get(&claim)?;
            Some(Verified {
                check: claim.1,
                bucket: claim.0.bucket(),
                faults: finding.faults.to_string(),
                verdict: finding.verdict,
                bound: finding.bound,
            })
        });
        Ok(verified.collect())
    }

    /// What breaks the check that the requirement at this position asks for, if no quorum tuning
    /// keeps it. A weak tuning falls to less, so this asks the strictest, or for
    /// `available` the laxest.
    pub(super) fn obstacle(&mut self, at: usize) -> Result<Option<Obstacle>, Error> {
        let mut hardest: Option<(usize, String, Finding)> = None;
        let wants_less =
            self.judge.goal.requirements[at].quantity.check() == Some(Check::Available);
        for candidate in self.strictest(wants_less) {
            let claims = self.claims(candidate, &[at])?.into_iter().map(|it| it.1);
            let claims = claims.unique().collect_vec();
            (self.verifier).ask(claims.clone(), Effort::Brief, self.sweep)?;
            let findings = claims.iter().map(|it| self.verifier.answers[it].1.clone());
            let broken = zip(&claims, findings).filter(|it| it.1.counterexample.is_some());
            let Some((claim, easiest)) = broken.min_by_key(|it| rarity(&it.1)) else {
                return Ok(None);
            };
            if (hardest.as_ref()).is_none_or(|it| rarity(&it.2) < rarity(&easiest)) {
                hardest = Some((candidate, claim.0.bucket(), easiest));
            }
        }
        let space = &self.trials.space;
        let is_quorum = |at| space.candidate(at).props.consistent != Some(true);
        let Some((candidate, bucket, finding)) = hardest else {
            return Ok(None);
        };
        if self.any_of(&[at], &is_quorum)?.is_some() {
            return Ok(None);
        }
        let (properties, needs) = (self.trials.profile(candidate), finding.needs_in_words());
        let requirement = self.judge.goal.requirements[at].text.clone();
        let place = (self.trials.bucket).map_or(String::new(), |it| format!(" in {it}"));
        let strictest = properties.name.replace(',', " ");
        let extreme = if wants_less { "laxest" } else { "strictest" };
        Ok(Some(Obstacle {
            explanation: format!(
                "No quorum tuning tried keeps {}{place}, given {needs}. That breaks even the \
                 {extreme}: {strictest}.",
                finding.check
            ),
            requirement,
            bucket,
            properties,
            needs: finding.needs.iter().map(ToString::to_string).collect(),
            counterexample: finding.counterexample.unwrap_or_default(),
        }))
    }

    /// The tunings with the largest quorums and the safest settings: one with siblings, one without.
    /// For a check that `wants_less`, those with the smallest.
    fn strictest(&self, wants_less: bool) -> Vec<usize> {
        let space = &self.trials.space;
        let strictness = |at: &usize| {
            let props = &space.candidate(*at).props;
            let n = props
                .n_val
                .map_or(3, |it| it.resolve(self.trials.scenarios[0].cluster.nodes));
            let count = |it: Option<Quorum>| it.map_or(0, |it| it.resolve(n));
            let cluster = space.cluster(*at);
            (
                cluster.retry_put_coordinator_failure == Some(false),
                cluster.delete_mode == Some(DeleteMode::Keep),
                count(props.pr) + count(props.pw),
                count(props.r) + count(props.w) + count(props.dw),
                n,
                std::cmp::Reverse(*at),
            )
        };
        let of_kind = |siblings: bool| {
            let is_of_kind = |at: &usize| {
                let props = &space.candidate(*at).props;
                props.consistent != Some(true) && (props.allow_mult == Some(true)) == siblings
            };
            let mut ranked = (0..space.len())
                .filter(is_of_kind)
                .sorted_by_key(strictness);
            let is_valid = |at: &usize| self.trials.tuned(*at).is_ok();
            match wants_less {
                true => ranked.find(is_valid),
                false => ranked.rfind(is_valid),
            }
        };
        [false, true].into_iter().filter_map(of_kind).collect()
    }
}
