//! A search's result: the frontier, a profile file, and the command that applies it to a real Riak.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ringsim_store::{Coordinator, Set, props::PropsPatch};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    escape::plain,
    tables::{self, Figure, Group, Row, Table},
    terminal::{bold, paragraph, table},
};
use crate::{
    compare::{
        Estimate,
        tune::{Goal, Measured, Plan, Quantity, TRADE_OFFS, Tuning},
        unseen_bound,
    },
    scenario::{Scenario, shell_quote, without_conflict_rules},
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
        let mut parts = vec![paragraph(
            "",
            &format!(
                "Tried {} of {}, in {}.",
                Unit::Count.show(tuning.tried as f64),
                counted(tuning.space as u64, "tuning"),
                counted(tuning.runs as u64, "run"),
            ),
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
            let names: Vec<_> = match conflict.requirements.as_slice() {
                [_] => vec!["closest".into()],
                several => several
                    .iter()
                    .map(|text| format!("without {}", plain(text)))
                    .collect(),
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
    let figures = measured.map(|(quantity, it)| {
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
        figures.collect::<Vec<_>>().join(", "),
    );
    if goal.quantities().any(|it| it.metric().is_none()) {
        let bound = Unit::Share.show(unseen_bound(count));
        text += &format!(" With 95% confidence, under {bound} of seeds violate a required check.");
    }
    text
}

/// A column for each tuning. Those past the `names` are numbered.
fn side_by_side(tunings: &[Measured], names: &[String]) -> String {
    let row = |label: &str, figure: &dyn Fn(&Measured) -> Figure| Row {
        label: plain(label),
        is_detail: false,
        figures: tunings.iter().map(figure).collect(),
    };
    let property = |name: &String| {
        row(name, &|it| match &json!(it.properties)[name] {
            Value::Null => Figure::text("-"),
            Value::String(word) => Figure::text(plain(word)),
            other => Figure::text(other.to_string()),
        })
    };
    let metric = |metric: Quantity| {
        let show = |figure: &Estimate| metric.unit().show(figure.mean);
        row(&metric.to_string(), &|it| {
            Figure::text(it.metrics.get(&metric).map_or("-".into(), show))
        })
    };
    let metrics = tunings.iter().flat_map(|it| it.metrics.keys().cloned());
    let metrics: Set<_> = TRADE_OFFS
        .map(Quantity::Metric)
        .into_iter()
        .chain(metrics)
        .collect();
    let seeds = row("seeds", &|it| Figure::text(it.seeds.to_string()));
    let properties = json!(tunings[0].properties);
    let properties = properties
        .as_object()
        .into_iter()
        .flat_map(|table| table.keys());
    let name = |at: usize| {
        names
            .get(at)
            .cloned()
            .unwrap_or_else(|| (at + 1).to_string())
    };
    table(&Table {
        header: [String::new()]
            .into_iter()
            .chain((0..tunings.len()).map(name))
            .collect(),
        groups: vec![
            Group {
                heading: "Properties".into(),
                rows: properties.map(property).collect(),
            },
            Group {
                heading:
                    "Figures of whole runs, unless a name says otherwise, in the worst scenario"
                        .into(),
                rows: metrics.into_iter().map(metric).chain([seeds]).collect(),
            },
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
    let commands = |scenario: &Scenario| -> Vec<String> {
        let command = |(bucket_type, bucket): (Option<&str>, &crate::scenario::Blob)| {
            let encoded = |name: &[u8]| percent_encode(name, IN_PATH).to_string();
            let prefix = bucket_type.map(|name| format!("/types/{}", encoded(name.as_bytes())));
            let url = format!(
                "http://127.0.0.1:8098{}/buckets/{}/props",
                prefix.unwrap_or_default(),
                encoded(bucket)
            );
            let mut props = props.clone();
            let own = plan.scope.buckets.get(&*String::from_utf8_lossy(bucket));
            own.iter().for_each(|own| props.merge(own));
            // Riak has no word for "every node".
            props.n_val = props
                .n_val
                .map(|n| ringsim_store::props::NVal::Count(n.resolve(scenario.cluster.nodes)));
            if scenario
                .type_props(bucket_type)
                .is_some_and(|it| it.datatype.is_some())
            {
                props = without_conflict_rules(&props);
            }
            let body = shell_quote(&json!({ "props": props }).to_string());
            format!(
                "curl -X PUT {} -H 'Content-Type: application/json' -d {body}\n",
                shell_quote(&url)
            )
        };
        scenario.buckets_in_use().map(command).collect()
    };
    plan.scenarios()
        .flat_map(commands)
        .collect::<Set<_>>()
        .into_iter()
        .collect()
}
