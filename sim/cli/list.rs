//! `ringsim list`

use serde::Serialize;

use super::{Error, Outcome, Status, args::Format};
use crate::registry::{Better, Check, Metric};
use crate::report::paint::widest;
use crate::scenario::{LoadOptions, Profile, Scenario, builtin};
use crate::words::Unit;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim list
  ringsim list incidents
  ringsim list availability")]
pub(super) struct Args {
    /// Show only names that contain this
    filter: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Listing {
    scenarios: Vec<Entry>,
    profiles: Vec<Entry>,
    checks: Vec<Entry>,
    metrics: Vec<Entry>,
}

#[derive(Default, Serialize)]
struct Entry {
    name: String,
    title: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variants: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<Unit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    better: Option<Better>,
}

impl Entry {
    fn new(name: &str, title: &str) -> Entry {
        Entry {
            name: name.to_owned(),
            title: title.to_owned(),
            ..Entry::default()
        }
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let filter = args.filter.unwrap_or_default();
    let is_wanted = |name: &str| name.contains(&filter);
    let scenario = |file: builtin::Builtin| {
        let Scenario { title, origin, .. } = file.scenario(&LoadOptions::default())?;
        Ok(Entry {
            variants: origin.variants,
            ..Entry::new(file.name, &title)
        })
    };
    let profile = |file: builtin::Builtin| {
        let profile = Profile::parse(file.name, file.text)?;
        Ok(Entry::new(file.name, profile.title()))
    };
    let metric = |metric: Metric| Entry {
        unit: Some(metric.entry().unit),
        better: Some(metric.entry().better),
        ..Entry::new(metric.name(), metric.meaning())
    };
    let [scenarios, profiles] = [builtin::scenarios(), builtin::profiles()]
        .map(|files| files.into_iter().filter(|file| is_wanted(file.name)));
    let checks = Check::ALL.into_iter().filter(|it| is_wanted(it.name()));
    let metrics = Metric::known().filter(|it| is_wanted(it.name()));
    let listing = Listing {
        scenarios: scenarios.map(scenario).collect::<Result<_, Error>>()?,
        profiles: profiles.map(profile).collect::<Result<_, Error>>()?,
        checks: checks
            .map(|it| Entry::new(it.name(), it.meaning()))
            .collect(),
        metrics: metrics.map(metric).collect(),
    };
    args.format.print(&listing, || {
        let sections = [
            section("Scenarios", &listing.scenarios),
            section("Profiles", &listing.profiles),
            section("Checks", &listing.checks),
            section("Metrics", &listing.metrics),
        ];
        sections.join("\n")
    })?;
    Ok(Status::Passed)
}

fn section(heading: &str, entries: &[Entry]) -> String {
    let width = widest(entries.iter().map(|entry| &entry.name));
    let mut text = format!("{heading}\n");
    for entry in entries {
        text += &format!("  {:width$}  {}", entry.name, entry.title);
        if !entry.variants.is_empty() {
            text += &format!(" (variants: {})", entry.variants.join(", "));
        }
        text += "\n";
    }
    text
}
