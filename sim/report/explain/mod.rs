//! An explanation, for a terminal and as a page.

mod page;
mod terminal;

pub use page::page;
pub use terminal::terminal;

use ringsim_store::Map;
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

fn lane_name(lane: &Option<NodeId>) -> String {
    lane.map_or_else(|| "client".to_owned(), |node| format!("n{node}"))
}

/// An arrow's label, with its fate if that was not a prompt arrival.
fn caption(arrow: &Arrow) -> String {
    let delay = |at| std::time::Duration::from_nanos(at - arrow.sent);
    match arrow.arrived.map(delay) {
        None => format!("{} (never arrives)", arrow.label),
        Some(delay) if delay.as_millis() >= 10 => format!("{} (takes {delay:.1?})", arrow.label),
        Some(_) => arrow.label.clone(),
    }
}

/// The reruns in words.
#[derive(Serialize)]
struct Remedies<'a> {
    /// Each difference that is made, with its cost, and the settings that make it.
    helpful: Vec<(String, Vec<&'a str>)>,
    /// Sentences on the others.
    rest: Vec<String>,
}

impl Remedies<'_> {
    fn of(explanation: &Explanation) -> Remedies<'_> {
        let mut reruns = Vec::from_iter(&explanation.reruns);
        reruns.sort_by_key(|it| it.effect);
        let [mut helpful, mut alike] = <[Map<_, Vec<&str>>; 2]>::default();
        for rerun @ Rerun { detail, .. } in reruns.iter().copied() {
            let tried = match rerun.seeds {
                1 => "on this seed".to_owned(),
                seeds => format!("on {seeds} seeds"),
            };
            let lead = match rerun.effect {
                Effect::Prevents | Effect::Lessens | Effect::Changes => consequence(rerun),
                Effect::Silences => {
                    format!("No remedy, since {tried} they only hide it by {detail}")
                }
                Effect::Unknown => format!("Unknown ({detail})"),
                Effect::None if explanation.check.is_some() => format!("No help {tried}"),
                Effect::None => "No change".to_owned(),
            };
            let is_helpful = rerun.effect <= Effect::Changes;
            let groups = if is_helpful { &mut helpful } else { &mut alike };
            groups.entry(lead).or_default().push(&rerun.setting);
        }
        let helpful = helpful.into_iter().collect();
        let best = explanation.check.and(reruns.first());
        let none = best.filter(|it| it.effect != Effect::Prevents);
        let mut rest =
            Vec::from_iter(none.map(|_| "Nothing that was tried is shown to prevent it.".into()));
        rest.extend((alike.iter()).map(|(lead, all)| format!("{lead}: {}.", all.join("; "))));
        Remedies { helpful, rest }
    }
}

fn consequence(rerun: &Rerun) -> String {
    let effect = match rerun.effect {
        Effect::Prevents => format!("prevents it ({})", rerun.detail),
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
    let names = Vec::from_iter(explanation.also_violated.iter().map(|it| it.name()));
    let all = (!names.is_empty()).then(|| listed(&names))?;
    Some(format!(
        "This seed also violates {all}: choose with --check."
    ))
}
