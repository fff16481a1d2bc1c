//! Judges the checks' verdicts against what a scenario expects of them.

use super::{Remark, Run, Status};
use crate::check::{Check, Finding, Verdict};
use crate::scenario::{Expect, Place, ScopedCheck, suggest};

/// How one check's verdict in one run stands with a scenario's expectations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Judgement {
    /// Nothing is expected of it in any single run.
    Free,
    /// It is as expected.
    Met,
    /// It should hold, and had nothing to judge.
    Idle,
    /// Something is expected of it, and it ran out of its budget.
    Undecided,
    /// It should hold, and is violated.
    Violated,
    /// It should be violated, and holds.
    Held,
    /// It should be violated, and had nothing to judge.
    Untested,
}

impl Judgement {
    /// `verdict` is `None` if the check had nothing to judge.
    pub fn of(expect: &Expect, check: &ScopedCheck, verdict: Option<Verdict>) -> Judgement {
        let should_hold = expect.holds.contains(check);
        match (verdict, should_hold) {
            (_, false) if !expect.violated.contains(check) => Judgement::Free,
            (Some(Verdict::Unknown), _) => Judgement::Undecided,
            (Some(Verdict::Holds), true) | (Some(Verdict::Violated), false) => Judgement::Met,
            (Some(Verdict::Violated), true) => Judgement::Violated,
            (Some(Verdict::Holds), false) => Judgement::Held,
            (None, true) => Judgement::Idle,
            (None, false) => Judgement::Untested,
        }
    }

    /// What it makes of the run.
    pub fn status(self) -> Status {
        match self {
            Judgement::Free | Judgement::Met => Status::Passed,
            Judgement::Idle | Judgement::Undecided => Status::Unknown,
            Judgement::Violated | Judgement::Held | Judgement::Untested => Status::Failed,
        }
    }

    /// What there is to say after the check's name.
    fn complaint(self) -> Option<&'static str> {
        Some(match self {
            Judgement::Free | Judgement::Met => return None,
            Judgement::Idle => "had nothing to judge in this run",
            Judgement::Undecided => "ran out of its budget of steps",
            Judgement::Violated => "should hold, but is violated",
            Judgement::Held => "should be violated, but holds",
            Judgement::Untested => "should be violated, but had nothing to judge",
        })
    }
}

/// The expectations that only a sweep can miss: those of `sometimes` that no seed violated.
pub(crate) fn never_violated(
    expect: &Expect,
    was_violated: impl Fn(&ScopedCheck) -> bool,
) -> Vec<ScopedCheck> {
    let sometimes = expect.sometimes.iter();
    sometimes.filter(|it| !was_violated(it)).cloned().collect()
}

impl Run {
    /// The checks that are violated in the whole run, and in the buckets that `expect` names, the
    /// gravest first.
    pub(crate) fn violations_for(&self, expect: &Expect) -> Vec<ScopedCheck> {
        let of_buckets = expect.of_buckets().filter(|&it| self.violates(it.clone()));
        let whole = self.violations().into_iter().map(ScopedCheck::from);
        let mut all = Vec::from_iter(of_buckets.cloned().chain(whole));
        all.sort_by_key(|it| it.check.gravity());
        all
    }

    /// Advice, if `check` is of a bucket that the run did not use.
    pub(crate) fn misspelling(&self, check: &ScopedCheck) -> Option<String> {
        let name = check
            .bucket
            .as_deref()
            .filter(|it| self.part(Some(it)).is_none())?;
        let used = Vec::from_iter(self.history.buckets().iter().map(|it| it.label()));
        Some(format!(
            "no request used the bucket `{name}`; {}",
            suggest(name, &used)
        ))
    }

    /// Why `clients-pass` has nothing to judge, as in a program's shrunk file that is run alone.
    fn lack_of_clients(&self, check: &ScopedCheck) -> Option<String> {
        let advice = "it needs a `script` workload, or a program after `--`";
        let is_judged = self.finding(check).and_then(Finding::judged).is_some();
        (*check == Check::ClientsPass && !is_judged).then(|| advice.to_owned())
    }

    /// Enters what the expectations of checks make of the run.
    pub(super) fn judge(&mut self, expect: &Expect) {
        for (list, checks) in [("holds", &expect.holds), ("violated", &expect.violated)] {
            for check in checks {
                let verdict = self.finding(check).and_then(Finding::judged);
                let judgement = Judgement::of(expect, check, verdict);
                let findings = match &check.bucket {
                    Some(name) => self.buckets.get_mut(name).map(|it| &mut it.checks),
                    None => Some(&mut self.checks),
                };
                if let Some(findings) = findings.filter(|_| judgement == Judgement::Idle) {
                    findings.insert(check.check, Finding::idle());
                }
                let own = self.finding(check).filter(|_| check.check.is_own());
                let how = own.and_then(|it| Some(it.witness.as_ref()?.text.clone()));
                let advice = (how.or_else(|| self.misspelling(check)))
                    .or_else(|| self.lack_of_clients(check));
                let advice = advice.map(|it| format!(": {it}")).unwrap_or_default();
                let remark = judgement.complaint().map(|complaint| Remark {
                    place: Place(Some(format!("expect.{list}").into())),
                    check: Some(check.check),
                    message: format!("`{check}` {complaint}{advice}"),
                    ops: 0..0,
                });
                self.misses.extend(remark);
                self.status = self.status.max(judgement.status());
            }
        }
    }
}
