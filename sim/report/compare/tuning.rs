//! A search's result: the winner and its evidence, the frontier, and a profile file.

use itertools::{Itertools, chain};
use ringsim_store::{Coordinator, Map, Set};
use serde::Serialize;

use super::{
    escape::plain,
    riak::Instructions,
    tables::{self, Figure, Group, Row, Table},
    terminal::{bold, paragraph, table},
};
use crate::{
    check::Verdict,
    compare::{
        Estimate,
        tune::{Goal, Measured, Plan, Quantity, TRADE_OFFS, Tuning, Verified},
        unseen_bound,
    },
    registry::Metric::{ReadAvailability, ReadP99, WriteAvailability, WriteP99},
    scenario::Profile,
    words::{Unit, counted, listed},
};

/// A search's result, with what is needed to use it. It serialises as `tune --json`.
#[derive(Serialize)]
pub struct Advice<'a> {
    #[serde(flatten)]
    tuning: &'a Tuning,
    #[serde(skip)]
    goal: &'a Goal,
    /// The winner as a profile file.
    pub profile: Option<String>,
    #[serde(flatten)]
    riak: Instructions,
}

impl<'a> Advice<'a> {
    /// The advice that follows from a `plan`'s result.
    pub fn new(plan: &'a Plan, tuning: &'a Tuning) -> Self {
        let best = tuning.best.as_ref();
        Self {
            tuning,
            goal: &plan.goal,
            profile: best.map(|best| profile_file(plan, tuning, best)),
            riak: best
                .map(|best| Instructions::new(plan, best))
                .unwrap_or_default(),
        }
    }

    /// For a terminal of 100 columns. It has ANSI styles, for the caller to strip.
    pub fn terminal(&self) -> String {
        let tuning = self.tuning;
        let tried = Unit::Count.show(tuning.tried as f64);
        let space = counted(tuning.space as u64, "tuning");
        let runs = counted(tuning.runs as u64, "run");
        let mut parts = vec![paragraph(
            "",
            &format!("Tried {tried} of {space}, in {runs}."),
        )];
        if let (Some(winner), Some(profile)) = (&tuning.confirmation, &self.profile) {
            let evidence = chain!(
                [
                    tables::properties(&winner.properties),
                    confirmation(tuning, self.goal, winner)
                ],
                verification(tuning, self.goal, winner),
                tuning.obstacles.iter().map(|it| plain(&it.explanation)),
            );
            parts.push(bold("Best") + &evidence.map(|it| paragraph("", &it)).join(""));
            let about =
                "The best, then others that meet the requirements and beat it in another way.";
            let frontier = |heading: &str, tunings| {
                bold(heading) + &paragraph("", about) + &side_by_side(tunings, &["best".into()])
            };
            for (name, tunings) in &tuning.frontiers {
                parts.push(frontier(&format!("Frontier of {}", plain(name)), tunings));
            }
            if tuning.frontiers.is_empty() {
                parts.push(frontier("Frontier", &tuning.frontier));
            }
            parts.push(bold("As a profile file") + profile);
            parts.push(bold("On a real Riak") + &self.riak.text());
        } else {
            parts.push(bold("No tuning meets the requirements"));
        }
        if let (Some(conflict), Some(part)) = (&tuning.conflict, parts.last_mut()) {
            let reasons = tuning.obstacles.iter().map(|it| &it.explanation);
            part.extend(
                chain!([&conflict.explanation], reasons).map(|it| paragraph("", &plain(it))),
            );
            let without = |text: &String| format!("without {}", plain(text));
            let names = match conflict.requirements.as_slice() {
                [_] => vec!["closest".into()],
                several => several.iter().map(without).collect(),
            };
            if !conflict.without.is_empty() {
                parts.push(side_by_side(&conflict.without, &names));
            }
        }
        parts.extend(tuning.notes.iter().map(|note| paragraph("Note: ", note)));
        parts.join("\n")
    }
}

fn aim(tuning: &Tuning, goal: &Goal) -> String {
    let best = match (goal.objective.is_default(), tuning.maximize) {
        (true, _) => "the highest availability, then the lowest latency,".to_owned(),
        (false, true) => format!("the highest {}", tuning.objective),
        (false, false) => format!("the lowest {}", tuning.objective),
    };
    match tuning.requirements.as_slice() {
        [] => format!("{best} that was found"),
        all => format!("{best} found with {}", listed(all)),
    }
}

fn confirmation(tuning: &Tuning, goal: &Goal, winner: &Measured) -> String {
    let (first, count) = (winner.first_seed, winner.seeds);
    let is_in_goal = |quantity: &Quantity| {
        let decides = |it| {
            matches!(
                it,
                ReadAvailability | WriteAvailability | ReadP99 | WriteP99
            )
        };
        goal.quantities().any(|it| it == quantity)
            || goal.objective.is_default() && quantity.metric().cloned().is_some_and(decides)
    };
    let measured = winner.metrics.iter().filter(|it| is_in_goal(it.0));
    let mut figures = measured.map(|(quantity, it)| {
        let (mean, interval) = quantity.unit().show_with_interval(it.mean, it.low, it.high);
        format!("{quantity} {mean} {interval}")
            .trim_end()
            .to_owned()
    });
    format!(
        "It has {}. On {} that the search did not use ({first} to {}), it met every \
         requirement, with {}.",
        aim(tuning, goal),
        counted(count, "seed"),
        first.wrapping_add(count - 1),
        figures.join(", "),
    )
}

/// What the required checks rest on, besides the seeds.
fn verification(tuning: &Tuning, goal: &Goal, winner: &Measured) -> Vec<String> {
    let is_open = |it: &&Verified| it.verdict != Verdict::Holds;
    let mut searches: Map<_, Set<_>> = Map::default();
    let mut open = Set::from_iter(goal.quantities().filter_map(Quantity::check));
    for it in tuning.verified.iter().filter(|it| !is_open(it)) {
        let name = match tuning.frontiers.is_empty() {
            true => it.check.to_string(),
            false => plain(&format!("{}:{}", it.bucket, it.check)),
        };
        let search = (&it.faults, it.bound.to_string());
        searches.entry(search).or_default().insert(name);
        open.shift_remove(&it.check);
    }
    open.extend(tuning.verified.iter().filter(is_open).map(|it| it.check));
    let held = searches.iter().map(|((faults, bound), checks)| {
        format!(
            "Under {faults}, no run of up to {bound} violates {}.",
            checks.iter().join(" or ")
        )
    });
    let unverified = (!open.is_empty()).then(|| {
        format!(
            "Not verified: {}. With 95% confidence, under {} of seeds violate a required check.",
            listed(&open),
            Unit::Share.show(unseen_bound(winner.seeds))
        )
    });
    held.chain(unverified).collect()
}

/// A column for each tuning. Those past the `names` are numbered.
fn side_by_side(tunings: &[Measured], names: &[String]) -> String {
    let row = |label: &str, text: &dyn Fn(&Measured) -> Option<String>| {
        let figure = |it: &Measured| Figure::text(text(it).unwrap_or("-".into()));
        Row::of(label, tunings, figure)
    };
    let shown = |it: &Measured| it.properties.values();
    let names_shown = Set::from_iter(tunings.iter().flat_map(|it| shown(it).into_keys()));
    let property = |name: String| row(&name, &|it| shown(it).get(&name).map(|it| plain(it)));
    let metric = |metric: Quantity| {
        let show = |figure: &Estimate| metric.unit().show(figure.mean);
        row(&metric.to_string(), &|it| it.metrics.get(&metric).map(show))
    };
    let measured = tunings.iter().flat_map(|it| it.metrics.keys().cloned());
    let metrics: Set<_> = chain!(TRADE_OFFS.map(Quantity::Metric), measured).collect();
    let seeds = row("seeds", &|it| Some(it.seeds.to_string()));
    let name = |at: usize| names.get(at).cloned().unwrap_or((at + 1).to_string());
    let heading = "Figures of whole runs, unless a name says otherwise, in the worst scenario";
    table(&Table {
        header: chain!([String::new()], (0..tunings.len()).map(name)).collect(),
        groups: vec![
            Group::new("Properties", names_shown.into_iter().map(property)),
            Group::new(heading, metrics.into_iter().map(metric).chain([seeds])),
        ],
    })
}

fn profile_file(plan: &Plan, tuning: &Tuning, best: &Profile) -> String {
    let mut best = best.clone();
    if (plan.scenarios()).all(|it| it.cluster.coordinator == Coordinator::Dynamo) {
        best.cluster.coordinator = Some(Coordinator::Dynamo);
    }
    let table = toml::to_string(&best).expect("a profile is a TOML table");
    format!("# Tuned for {}\n{table}", plain(&aim(tuning, &plan.goal)))
}
