//! A failure of users' own code: its requests, and what the store did to the keys that it used.
//!
//! Only the code knows which answer misled it. So a run of scripts is first pared down to the turns
//! that the failure needs, and the store's part is told as no more than its gravest anomaly.

use crate::check::{Check, Verdict, Witness, analyse_key};
use crate::explore::needed_turns;
use crate::history::{KeyId, OpId};
use crate::run::{Failure, Run, Trail, run};
use crate::scenario::Scenario;
use crate::words::counted;

/// How many of the code's keys are looked at.
const KEYS: usize = 50;
/// The most requests that are listed of the clients, and of an invariant or a program's check.
const REQUESTS: usize = 40;
const LATER_REQUESTS: usize = 10;

/// A run without the turns that its failure does not need.
pub(super) struct Pared {
    pub scenario: Scenario,
    pub run: Run,
    /// A sentence that says so.
    pub note: String,
}

pub(super) fn pare(scenario: &Scenario, seed: u64, failure: &Failure) -> Option<Pared> {
    let is_own = matches!(failure, Failure::Check(it) if it.check.is_own());
    scenario.script_workloads().next().filter(|_| is_own)?;
    let (scenario, [left, all]) = needed_turns(scenario, seed, failure.clone())?;
    let all = counted(all as u64, "turn");
    Some(Pared {
        run: run(&scenario, seed).ok()?,
        scenario,
        note: format!(
            " It fails just so with {left} of its {all}, and this is the run of those alone."
        ),
    })
}

/// The keys of the run that the code used, the latest first, and then those that others used last.
fn keys(run: &Run, trail: &Trail) -> Vec<KeyId> {
    let known = (trail.keys.iter().copied()).filter(|it| it.index() < run.history.keys().len());
    let recent = run.history.ops().iter().rev().filter_map(|op| op.key());
    let keys = ringsim_store::Set::from_iter(known.chain(recent));
    keys.into_iter().take(KEYS).collect()
}

/// The store's check and its witness, if those keys violate any.
pub(super) fn stores_part(run: &Run, trail: &Trail) -> Option<(Check, Witness)> {
    let found = (keys(run, trail).into_iter()).flat_map(|key| analyse_key(&run.history, key));
    let violated = found.filter(|it| it.1.verdict == Verdict::Violated);
    let (check, finding) = violated.min_by_key(|it| it.0.gravity())?;
    Some((check, finding.witness?))
}

/// The last request of the run on the key that the code used last.
pub(super) fn last_request(run: &Run, trail: &Trail) -> Option<OpId> {
    let key = keys(run, trail).first().copied();
    let is_own = |op: &OpId| op.index() < run.history.ops().len();
    let own = trail.requests.last().map(|it| it.0).filter(is_own);
    own.or_else(|| Some(run.history.iter().rfind(|it| it.1.key() == key)?.0))
}

/// The requests on the code's keys up to its failure, or else those around `focus`. Then come
/// those that it made after the run.
pub(super) fn requests(run: &Run, trail: &Trail, focus: Option<OpId>) -> Vec<String> {
    let (history, keys) = (&run.history, keys(run, trail));
    let until = trail.requests.last().map(|it| it.0);
    let ops = history.iter().filter(|(id, op)| {
        until.is_none_or(|it| *id <= it) && op.key().is_none_or(|key| keys.contains(&key))
    });
    let ops = Vec::from_iter(ops.map(|it| it.0));
    let later = trail
        .requests
        .iter()
        .filter(|it| it.0.index() >= history.ops().len());
    let later = Vec::from_iter(later.map(|it| it.1.clone()));
    let middle = (focus.filter(|_| !later.is_empty()))
        .map_or(ops.len(), |op| ops.partition_point(|it| *it < op));
    let end = (middle + REQUESTS / 2).max(REQUESTS).min(ops.len());
    let (start, skipped) = (
        end.saturating_sub(REQUESTS),
        later.len().saturating_sub(LATER_REQUESTS),
    );
    let gap = |count: usize| (count > 0).then(|| format!("… {}", counted(count as u64, "request")));
    let shown = ops[start..end].iter().map(|&op| history.account(op));
    let rest = gap(ops.len() - end + skipped)
        .into_iter()
        .chain(later.into_iter().skip(skipped));
    gap(start).into_iter().chain(shown).chain(rest).collect()
}
