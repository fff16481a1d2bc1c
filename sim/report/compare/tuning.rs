//! A search's result: the frontier, a profile file, and the command that applies it to a real Riak.

use itertools::{Itertools, chain};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ringsim_store::props::{NVal, PropsPatch};
use ringsim_store::{Coordinator, Set};
use serde::Serialize;
use serde_json::json;

use super::{
    escape::plain,
    tables::{self, Figure, Group, Row, Table, shown_properties},
    terminal::{bold, paragraph, table},
};
use crate::{
    compare::{
        Estimate,
        tune::{Goal, Measured, Plan, Quantity, TRADE_OFFS, Tuning},
        unseen_bound,
    },
    scenario::{shell_quote, without_conflict_rules},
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
    /// The commands that give the winner's properties to the scenarios' buckets on a real Riak.
    pub curl: Option<String>,
}

impl<'a> Advice<'a> {
    /// The advice that follows from a `plan`'s result.
    pub fn new(plan: &'a Plan, tuning: &'a Tuning) -> Self {
        let best = tuning.best.as_ref();
        Self {
            tuning,
            goal: &plan.goal,
            profile: best.map(|props| profile_file(plan, tuning, props)),
            curl: best.map(|props| curl(plan, props)),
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
        if let (Some(winner), Some(profile), Some(curl)) =
            (&tuning.confirmation, &self.profile, &self.curl)
        {
            parts.push(
                bold("Best")
                    + &paragraph("", &tables::properties(&winner.properties))
                    + &paragraph("", &confirmation(tuning, self.goal, winner)),
            );
            let about =
                "The best, then others that meet the requirements and beat it in another way.";
            parts.push(
                bold("Frontier")
                    + &paragraph("", about)
                    + &side_by_side(&tuning.frontier, &["best".into()]),
            );
            parts.push(bold("As a profile file") + profile);
            parts.push(bold("On a real Riak") + curl);
        } else {
            parts.push(bold("No tuning meets the requirements"));
        }
        if let (Some(conflict), Some(part)) = (&tuning.conflict, parts.last_mut()) {
            *part += &paragraph("", &conflict.explanation);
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

fn aim(tuning: &Tuning) -> String {
    let end = if tuning.maximize { "highest" } else { "lowest" };
    match tuning.requirements.as_slice() {
        [] => format!("the {end} {}", tuning.objective),
        all => format!("the {end} {} found with {}", tuning.objective, listed(all)),
    }
}

fn confirmation(tuning: &Tuning, goal: &Goal, winner: &Measured) -> String {
    let (first, count) = (winner.first_seed, winner.seeds);
    let is_in_goal = |quantity| goal.quantities().any(|it| it == quantity);
    let measured = winner.metrics.iter().filter(|it| is_in_goal(it.0));
    let mut figures = measured.map(|(quantity, it)| {
        let (mean, interval) = quantity.unit().show_with_interval(it.mean, it.low, it.high);
        format!("{quantity} {mean} {interval}")
            .trim_end()
            .to_owned()
    });
    let mut text = format!(
        "It has {}. Confirmed on {} that the search did not use ({first} to {}): {}.",
        aim(tuning),
        counted(count, "seed"),
        first.wrapping_add(count - 1),
        figures.join(", "),
    );
    if goal.quantities().any(|it| it.metric().is_none()) {
        let bound = Unit::Share.show(unseen_bound(count));
        text += &format!(" With 95% confidence, under {bound} of seeds violate a required check.");
    }
    text
}

/// A column for each tuning. Those past the `names` are numbered.
fn side_by_side(tunings: &[Measured], names: &[String]) -> String {
    let row = |label: &str, text: &dyn Fn(&Measured) -> Option<String>| {
        let figure = |it: &Measured| Figure::text(text(it).unwrap_or("-".into()));
        Row::of(label, tunings, figure)
    };
    let shown = |it: &Measured| shown_properties(&it.properties);
    let names_shown = Set::from_iter(tunings.iter().flat_map(|it| shown(it).into_keys()));
    let property = |name: String| row(&name, &|it| shown(it).swap_remove(&name));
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

fn profile_file(plan: &Plan, tuning: &Tuning, props: &PropsPatch) -> String {
    let mut table = toml::to_string(props).expect("bucket properties are a TOML table");
    // It may have come from `--profile`, which this file replaces.
    if (plan.scenarios()).all(|it| it.cluster.coordinator == Coordinator::Dynamo) {
        table.insert_str(0, "coordinator = \"dynamo\"\n");
    }
    format!("# Tuned for {}\n{table}", plain(&aim(tuning)))
}

fn curl(plan: &Plan, props: &PropsPatch) -> String {
    const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let encoded = |name: &[u8]| percent_encode(name, IN_PATH).to_string();
    let mut commands = Set::default();
    for scenario in plan.scenarios() {
        for (bucket_type, bucket) in scenario.buckets_in_use() {
            let prefix = bucket_type.map(|name| format!("/types/{}", encoded(name.as_bytes())));
            let (prefix, name) = (prefix.unwrap_or_default(), encoded(bucket));
            let url = format!("http://127.0.0.1:8098{prefix}/buckets/{name}/props");
            let mut props = props.clone();
            let own = plan.scope.buckets.get(&*String::from_utf8_lossy(bucket));
            own.iter().for_each(|own| props.merge(own));
            // Riak has no word for "every node".
            props.n_val = (props.n_val).map(|n| NVal::Count(n.resolve(scenario.cluster.nodes)));
            let of_type = scenario.type_props(bucket_type);
            if of_type.is_some_and(|it| it.datatype.is_some()) {
                props = without_conflict_rules(&props);
            }
            let body = shell_quote(&json!({ "props": props }).to_string());
            if props.consistent == Some(true) {
                commands.insert(consistent_type(&body));
                continue;
            }
            if props.consistent.is_some() {
                commands.insert(
                    "# A consistent type stays so: give these to a bucket of another type.\n"
                        .into(),
                );
            }
            commands.insert(format!(
                "curl -X PUT {} -H 'Content-Type: application/json' -d {body}\n",
                shell_quote(&url)
            ));
        }
    }
    String::from_iter(commands)
}

/// Riak makes a type consistent only as it creates it.
fn consistent_type(props: &str) -> String {
    format!(
        "# With strong_consistency = on in riak.conf. The data must move to buckets of this type,\n\
         # and clients must read before they write, and retry after `failed`.\n\
         riak admin bucket-type create consistent {props}\n\
         riak admin bucket-type activate consistent\n"
    )
}
