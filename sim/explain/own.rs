//! A failure of users' own code: its requests, and what the store did to the keys that it used.
//!
//! Only the code knows which answer misled it. So the store's part is the gravest anomaly of the
//! last key that it used which has one, and is told as no more than that.

use crate::check::{Check, Checks, Verdict, Witness, analyse_key};
use crate::history::{KeyId, OpId};
use crate::run::{Run, Trail};
use crate::words::counted;

/// How many of the code's keys are looked at.
const KEYS: usize = 20;
/// The most requests that are listed of the clients, and of an invariant or a program's check.
const REQUESTS: usize = 40;
const LATER_REQUESTS: usize = 10;

/// The keys of the run that the code used, the latest first. If it used none, those of all clients.
fn keys(run: &Run, trail: &Trail) -> Vec<KeyId> {
    let known = trail
        .keys
        .iter()
        .copied()
        .filter(|it| it.index() < run.history.keys().len());
    let recent = run.history.ops().iter().rev().filter_map(|op| op.key());
    let mut keys = ringsim_store::Set::from_iter(known.take(KEYS));
    if keys.is_empty() {
        keys.extend(recent.take(KEYS));
    }
    keys.into_iter().collect()
}

/// The store's check and its witness, if those keys violate any.
pub(super) fn stores_part(run: &Run, trail: &Trail) -> Option<(Check, Witness)> {
    let gravest = |checks: Checks| {
        let violated = checks
            .into_iter()
            .filter(|it| it.1.verdict == Verdict::Violated);
        let (check, finding) = violated.min_by_key(|it| it.0.gravity())?;
        Some((check, finding.witness?))
    };
    let found =
        (keys(run, trail).into_iter()).filter_map(|key| gravest(analyse_key(&run.history, key)));
    // A failed request says less than any anomaly of another key.
    found.min_by_key(|it| it.0 == Check::Available)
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
