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
        tune::{Goal, Measured, Plan, TRADE_OFFS, Tuning},
        unseen_bound,
    },
    registry::Metric,
    scenario::{Scenario, shell_quote},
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
    let is_in_goal = |metric| goal.quantities().any(|it| it.metric() == Some(metric));
    let measured = winner
        .metrics
        .iter()
        .filter(|(metric, _)| is_in_goal(metric));
    let figures = measured.map(|(metric, estimate)| {
        let unit = metric.entry().unit;
        let (mean, margin) = unit.show_with_margin(estimate.mean, estimate.margin());
        format!("{metric} {mean} {margin}").trim_end().to_owned()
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
    let metric = |metric: Metric| {
        let show = |figure: &Estimate| metric.entry().unit.show(figure.mean);
        row(metric.name(), &|it| {
            Figure::text(it.metrics.get(&metric).map_or("-".into(), show))
        })
    };
    let metrics = tunings.iter().flat_map(|it| it.metrics.keys().cloned());
    let metrics: Set<Metric> = TRADE_OFFS.into_iter().chain(metrics).collect();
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
                heading: "Properties",
                rows: properties.map(property).collect(),
            },
            Group {
                heading: "Figures, in the worst scenario",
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
        let of_loads = scenario
            .workloads
            .iter()
            .map(|load| scenario.workload_target(load));
        let requests = scenario.all_steps().filter(|step| step.is_request());
        let of_steps = requests
            .map(|step| scenario.target(step))
            .map(|(kind, name, _)| (kind, name));
        let command = |(bucket_type, bucket): (Option<&str>, &crate::scenario::Blob)| {
            let encoded = |name: &[u8]| percent_encode(name, IN_PATH).to_string();
            let prefix = bucket_type.map(|name| format!("/types/{}", encoded(name.as_bytes())));
            let url = format!(
                "http://127.0.0.1:8098{}/buckets/{}/props",
                prefix.unwrap_or_default(),
                encoded(bucket)
            );
            let mut props = props.clone();
            // Riak has no word for "every node", and a data type cannot do without siblings.
            props.n_val = props
                .n_val
                .map(|n| ringsim_store::props::NVal::Count(n.resolve(scenario.cluster.nodes)));
            if scenario
                .type_props(bucket_type)
                .is_some_and(|it| it.datatype.is_some())
            {
                (props.allow_mult, props.dvv_enabled, props.last_write_wins) = (None, None, None);
            }
            let body = shell_quote(&json!({ "props": props }).to_string());
            format!(
                "curl -X PUT {} -H 'Content-Type: application/json' -d {body}\n",
                shell_quote(&url)
            )
        };
        of_loads.chain(of_steps).map(command).collect()
    };
    plan.scenarios()
        .flat_map(commands)
        .collect::<Set<_>>()
        .into_iter()
        .collect()
}
