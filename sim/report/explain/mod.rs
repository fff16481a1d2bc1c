//! An explanation, for a terminal and as a page.

mod page;
mod terminal;

pub use page::page;
pub use terminal::terminal;

use ringsim_store::ring::NodeId;
use serde::Serialize;

use crate::explain::{Arrow, Effect, Explanation, Rerun};
use crate::words::listed;

/// How an explanation names vnodes.
const VNODES: &str = "\"p13 on node 4\" is that node's vnode for partition 13. A primary owns its \
    partition; a fallback stands in while the owner looks down.";

/// The lanes of a message diagram: the clients', and then each node's.
fn lanes<'a>(arrows: impl Iterator<Item = &'a Arrow>) -> Vec<Option<NodeId>> {
    let mut lanes: Vec<_> = arrows.flat_map(|it| [it.from, it.to]).collect();
    lanes.sort_unstable();
    lanes.dedup();
    lanes
}

/// An arrow's label, with its fate if that was not a prompt arrival.
fn caption(arrow: &Arrow) -> String {
    match arrow
        .arrived
        .map(|at| std::time::Duration::from_nanos(at - arrow.sent))
    {
        None => format!("{} (never arrives)", arrow.label),
        Some(delay) if delay.as_millis() >= 10 => format!("{} (takes {delay:.1?})", arrow.label),
        Some(_) => arrow.label.clone(),
    }
}

/// The reruns in words.
#[derive(Serialize)]
struct Remedies {
    /// Each setting that makes a difference, with that difference and its cost.
    helpful: Vec<(String, String)>,
    /// Sentences on the others.
    rest: Vec<String>,
}

impl Remedies {
    fn of(explanation: &Explanation) -> Remedies {
        let reruns = &explanation.reruns;
        let with = |effect| reruns.iter().filter(move |it| it.effect == effect);
        let helpful = [Effect::Prevents, Effect::Lessens, Effect::Changes]
            .into_iter()
            .flat_map(with);
        let helpful: Vec<_> = helpful
            .map(|it| (it.setting.clone(), consequence(it)))
            .collect();
        let mut rest = Vec::new();
        if explanation.check.is_some()
            && !reruns.is_empty()
            && with(Effect::Prevents).next().is_none()
        {
            rest.push("None of the settings tried prevents it.".to_owned());
        }
        let idle: Vec<_> = with(Effect::None).map(|it| it.setting.as_str()).collect();
        let verb = if explanation.check.is_some() {
            "No help"
        } else {
            "No change"
        };
        rest.extend((!idle.is_empty()).then(|| format!("{verb}: {}.", idle.join("; "))));
        rest.extend(
            with(Effect::Unknown).map(|it| format!("Unknown with {}: {}.", it.setting, it.detail)),
        );
        Remedies { helpful, rest }
    }
}

fn consequence(rerun: &Rerun) -> String {
    let effect = match rerun.effect {
        Effect::Prevents => "prevents it".to_owned(),
        Effect::Lessens => format!("lessens it ({})", rerun.detail),
        _ => rerun.detail.clone(),
    };
    let shares = [
        ("read", rerun.read_availability),
        ("write", rerun.write_availability),
    ];
    let costs = shares.into_iter().filter_map(|(kind, shares)| {
        let [before, after] =
            shares?.map(|share| format!("{:.2}%", share * 100.0).replace(".00", ""));
        (before != after).then(|| format!("{kind} availability goes from {before} to {after}"))
    });
    let mut costs: Vec<_> = costs.collect();
    if costs.is_empty() {
        costs.push("availability is unchanged".to_owned());
    }
    let broken: Vec<_> = rerun.newly_violated.iter().map(|it| it.name()).collect();
    costs.extend((!broken.is_empty()).then(|| format!("it now violates {}", listed(&broken))));
    format!("{effect}; {}", costs.join("; "))
}

/// The other violated checks, as a sentence.
fn others(explanation: &Explanation) -> Option<String> {
    let names: Vec<_> = explanation
        .also_violated
        .iter()
        .map(|it| it.name())
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "This seed also violates {}: choose with --check.",
            listed(&names)
        )
    })
}
