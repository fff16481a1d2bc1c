//! What a reader of a search's result could otherwise misread.

use itertools::chain;
use ringsim_store::props::PropsPatch;

use super::{Goal, Measured, Plan, Quantity, Tuning, trials::USUAL_COPIES};
use crate::{
    compare::{plan::overridden, summary::failures},
    registry::Traffic,
    scenario::Profile,
};

pub(super) fn all(plan: &Plan, tuning: &Tuning) -> Vec<String> {
    let mut varied = PropsPatch::default();
    let shown = tuning.conflict.iter().flat_map(|it| &it.without);
    let shown = shown.map(|it| &it.properties);
    let strictest = tuning.obstacles.iter().map(|it| &it.properties);
    for profile in chain!(&tuning.best, shown, strictest) {
        chain!([&profile.props], profile.buckets.values()).for_each(|it| varied.merge(it));
    }
    let overridden = plan.scenarios().filter_map(|it| overridden(it, &varied));
    let few = tuning.best.as_ref().and_then(|it| few_copies(plan, it));
    let refusals = (tuning.confirmation.as_ref()).and_then(|it| refusals(&plan.goal, it));
    chain!(overridden, few, refusals).collect()
}

fn few_copies(plan: &Plan, best: &Profile) -> Option<String> {
    let is_free =
        |name: &String| (plan.scope.buckets.get(name)).is_none_or(|it| it.n_val.is_none());
    let own = best.buckets.iter().filter(|it| is_free(it.0));
    let sizes = chain!([&best.props], own.map(|it| it.1)).filter_map(|it| it.n_val);
    let copies = sizes.map(|n| n.resolve(u16::MAX)).min()?;
    (copies < USUAL_COPIES && plan.scope.fixed.n_val.is_none()).then(|| {
        format!(
            "n_val = {copies} keeps fewer copies than Riak's usual three. To rule that out, \
             add --profile n_val=3, or a scenario that loses a node."
        )
    })
}

/// A refusal is quick and never stale, so a search that lets requests fail favours that.
fn refusals(goal: &Goal, winner: &Measured) -> Option<String> {
    let bounded: Vec<_> = goal.required().filter_map(Quantity::metric).collect();
    let is_free = |kind: &Traffic| !kind.availabilities().iter().any(|it| bounded.contains(&it));
    let mut kinds = vec![Traffic::Reads, Traffic::Writes];
    kinds.retain(is_free);
    let figures = |metric| {
        let figure = winner.metrics.get(&Quantity::Metric(metric));
        figure.map_or(1.0, |it| it.mean)
    };
    let availability = |kind: &Traffic| kind.availabilities()[0].clone();
    let lowest = (kinds.iter().map(availability))
        .min_by(|a, b| figures(a.clone()).total_cmp(&figures(b.clone())))?;
    let failures = failures(kinds, &figures, 0.01)?;
    Some(format!(
        "With the best tuning {failures}, which no requirement forbids. To limit that, add a \
             bound such as --require '{lowest}>=0.9'."
    ))
}
