//! `jobs-exact`: a job's answer comes from values that were current at some time during it.

use ringsim_store::Map;

use super::evidence::ByBucket;
use super::lifetimes::{Lifetimes, Version};
use super::{Check, Role, Witness};
use crate::history::{History, KeyId, OpId, ValueId};

/// A key that a job got wrong.
struct Mistake {
    key: KeyId,
    /// What the job did with it.
    what: String,
    /// A write that the answer should have shown.
    missed: Option<OpId>,
}

pub(super) fn check<'h>(
    history: &'h History,
    mut lifetimes: Lifetimes<'h>,
    evidence: &mut ByBucket,
) {
    for (id, op) in history.iter() {
        let Some(job) = history.job(op) else { continue };
        let tally = &mut evidence.of(job.bucket)[Check::JobsExact];
        tally.apply(job.answer.is_some());
        let Some(answer) = &job.answer else { continue };
        let inputs = job.inputs.as_deref();
        let inputs = inputs.unwrap_or(lifetimes.keys_of(job.bucket)).to_vec();
        let mut returned: Map<KeyId, Vec<ValueId>> = Map::default();
        for &(key, value) in answer {
            returned.entry(key).or_default().push(value);
        }
        let instants = op.invoked..op.completed;
        let on_an_input = inputs.into_iter().find_map(|key| {
            let siblings = returned.swap_remove(&key).unwrap_or_default();
            let versions = lifetimes.during(key, &instants);
            judge_input(history, key, &siblings, versions, instants.start)
        });
        if let Some(mistake) = on_an_input.or_else(|| stray(history, returned)) {
            tally.offence(op.completed, || {
                Witness::new(&format!("{} {}", history.describe(id), mistake.what))
                    .about(history, mistake.key)
                    .with(Role::Read, [id])
                    .with(Role::Missed, mistake.missed)
            });
        }
    }
}

/// Compares the `siblings` that a job gave for a key with its `versions` during the job, which
/// began at the instant `start`.
fn judge_input(
    history: &History,
    key: KeyId,
    siblings: &[ValueId],
    versions: &[Version],
    start: u32,
) -> Option<Mistake> {
    let mut values = siblings.to_vec();
    values.retain(|&value| value != ValueId::ABSENT);
    let value = |version: &Version| version.value(history);
    let copies = |wanted| versions.iter().filter(|it| value(it) == wanted).count();
    let repeated = |wanted: &ValueId| {
        values.iter().filter(|&other| other == wanted).count() > copies(*wanted).max(1)
    };
    let latest = || versions.iter().filter(|it| it.latest_until > start);
    let may_be_absent = latest().any(|it| !it.exists);
    // Without dots, a store keeps replaced values as siblings of the current one.
    let allow_mult = history[history[key].bucket].ever_allow_mult;
    let excused = allow_mult && siblings.iter().any(|&value| copies(value) > 0);
    let name = || history.describe_key(key);
    let what = if values.is_empty() && !may_be_absent {
        format!("left out {}, which existed throughout", name())
    } else if let Some(&wrong) = values.iter().find(|&&value| copies(value) == 0 && !excused) {
        let (given, name) = (history.describe_values(&[wrong]), name());
        format!("gave {given} for {name}, which it did not hold at any time during the job")
    } else if !may_be_absent && !latest().any(|it| values.contains(&value(it))) {
        let given = history.describe_values(&values);
        format!("gave only {given} for {}, which had a newer value", name())
    } else if values.len() > 1 && (!allow_mult || values.iter().any(repeated)) {
        format!("counted {} {} times", name(), values.len())
    } else {
        return None;
    };
    let missed = latest().find_map(|version| version.op);
    Some(Mistake { key, what, missed })
}

/// The first key with a value among those that a job gave and had not been asked for.
fn stray(history: &History, unasked: Map<KeyId, Vec<ValueId>>) -> Option<Mistake> {
    let exists = |values: &[ValueId]| values.iter().any(|&value| value != ValueId::ABSENT);
    let (key, _) = unasked.into_iter().find(|(_, values)| exists(values))?;
    let name = history.describe_key(key);
    Some(Mistake {
        key,
        what: format!("gave {name}, which is not one of its inputs"),
        missed: None,
    })
}
