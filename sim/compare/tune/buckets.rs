//! Tunes each bucket by itself, and then tries their winners together.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use itertools::Itertools;

use super::{Plan, Tuning, trials::Stage, vetting::Verifier};
use crate::{
    scenario::{ClusterPatch, DeleteMode, Error, Profile, Scenario, without_conflict_rules},
    sweep::Sweep,
};

/// More buckets than this all get the same properties.
const BUCKETS: usize = 16;

/// The buckets to tune apart. Scenarios that each have one are conditions of the same data,
/// whatever they call it.
pub(super) fn apart(scenarios: &[Scenario]) -> Vec<String> {
    let names = |scenario: &Scenario| -> BTreeSet<_> {
        let all = scenario.buckets_in_use();
        all.map(|it| String::from_utf8(it.1.to_vec()).ok())
            .collect()
    };
    let all = BTreeSet::from_iter(scenarios.iter().flat_map(names));
    let is_wanted = all.len() <= BUCKETS && scenarios.iter().any(|it| names(it).len() > 1);
    // A profile cannot name a bucket that is not text.
    let all: Option<Vec<String>> = all.into_iter().collect();
    all.filter(|_| is_wanted).unwrap_or_default()
}

/// Where a bound on the whole run is in the way, it falls back on the same properties for all.
pub(super) fn search(
    plan: &Plan,
    sweep: &mut Sweep,
    verifier: &mut Verifier,
) -> Result<Option<Tuning>, Error> {
    let names = &plan.scope.apart;
    let each = (0..names.len()).map(|at| plan.search(Stage::Bucket(at), 0, sweep, verifier));
    let each: Vec<Option<Tuning>> = each.try_collect()?;
    let Some(parts) = each.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let Some(failed) = parts.iter().find(|it| it.best.is_none()) else {
        let confirmations = parts.iter().flat_map(|it| &it.confirmation);
        let used = confirmations.map(|it| it.first_seed.wrapping_sub(plan.seeds.0));
        let more = (used.max().unwrap_or(0).saturating_sub(plan.seeds.1)) as usize;
        let stage = Stage::Together(&joined(plan, &parts));
        let together = plan.search(stage, more, sweep, verifier)?;
        let Some(mut whole) = together.filter(|it| it.best.is_some()) else {
            return alike(plan, &parts, sweep, verifier).map(Some);
        };
        count_in(&mut whole, &parts);
        for (name, part) in zip(names, parts) {
            whole.frontiers.insert(name.clone(), part.frontier);
            whole.obstacles.extend(part.obstacles);
            (whole.notes).extend(part.notes.iter().map(|note| format!("{name}: {note}")));
        }
        return Ok(Some(whole));
    };
    if failed.conflict.as_ref().is_some_and(|it| it.has_bound) {
        return alike(plan, &parts, sweep, verifier).map(Some);
    }
    let mut whole = Tuning {
        space: 0,
        tried: 0,
        runs: 0,
        obstacles: parts.iter().flat_map(|it| it.obstacles.clone()).collect(),
        ..failed.clone()
    };
    count_in(&mut whole, &parts);
    Ok(Some(whole))
}

fn alike(
    plan: &Plan,
    parts: &[Tuning],
    sweep: &mut Sweep,
    verifier: &mut Verifier,
) -> Result<Tuning, Error> {
    let mut whole = (plan.search(Stage::Alike, 0, sweep, verifier)?).unwrap_or_default();
    count_in(&mut whole, parts);
    whole.notes.push(
        "Tuned one by one, the buckets did not meet the requirements, so all were then given the \
         same properties. BUCKET: before a bound applies it to one."
            .into(),
    );
    Ok(whole)
}

fn count_in(whole: &mut Tuning, parts: &[Tuning]) {
    for part in parts {
        whole.space += part.space;
        whole.tried += part.tried;
        whole.runs += part.runs;
    }
}

/// Each bucket's winner. The nodes' settings are shared, so the safest that any needs wins.
fn joined(plan: &Plan, parts: &[Tuning]) -> Profile {
    let (mut cluster, mut buckets) = (ClusterPatch::default(), BTreeMap::new());
    for (name, best) in zip(&plan.scope.apart, parts.iter().flat_map(|it| &it.best)) {
        let safe = ClusterPatch {
            coordinator: None,
            retry_put_coordinator_failure: cluster.retry_put_coordinator_failure.filter(|it| !it),
            delete_mode: cluster.delete_mode.filter(|it| *it == DeleteMode::Keep),
        };
        cluster = safe.over(best.cluster).over(cluster);
        let props = match plan.scenarios().any(|it| it.holds_data_type(name)) {
            true => without_conflict_rules(&best.props),
            false => best.props.clone(),
        };
        buckets.insert(name.clone(), props);
    }
    Profile::of(plan.scope.fixed.clone(), cluster, buckets)
}
