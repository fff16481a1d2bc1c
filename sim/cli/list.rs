//! `ringsim list`

use serde::Serialize;

use super::{Error, Outcome, Status, args::Format, output};
use crate::scenario::{LoadOptions, Profile, Scenario, builtin};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim list
  ringsim list incidents")]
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
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    title: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variants: Vec<String>,
}

pub(super) fn run(args: Args) -> Outcome {
    let filter = args.filter.unwrap_or_default();
    let entries = |files: Vec<builtin::Builtin>,
                   describe: fn(builtin::Builtin) -> Result<Entry, Error>| {
        let wanted = files.into_iter().filter(|file| file.name.contains(&filter));
        wanted.map(describe).collect::<Result<Vec<_>, _>>()
    };
    let listing = Listing {
        scenarios: entries(builtin::scenarios(), |file| {
            let Scenario { title, origin, .. } = file.scenario(&LoadOptions::default())?;
            Ok(Entry {
                name: file.name,
                title,
                variants: origin.variants,
            })
        })?,
        profiles: entries(builtin::profiles(), |file| {
            let title = Profile::parse(file.name, file.text)?.title().to_owned();
            Ok(Entry {
                name: file.name,
                title,
                variants: Vec::new(),
            })
        })?,
    };
    if args.format.json {
        output::print_json(&listing)?;
    } else {
        let scenarios = section("Scenarios", &listing.scenarios);
        output::print(format!(
            "{scenarios}\n{}",
            section("Profiles", &listing.profiles)
        ))?;
    }
    Ok(Status::Met)
}

fn section(heading: &str, entries: &[Entry]) -> String {
    let width = entries
        .iter()
        .map(|entry| entry.name.len())
        .max()
        .unwrap_or(0);
    let mut text = format!("{heading}\n");
    for Entry {
        name,
        title,
        variants,
    } in entries
    {
        text += &format!("  {name:width$}  {title}");
        if !variants.is_empty() {
            text += &format!(" (variants: {})", variants.join(", "));
        }
        text += "\n";
    }
    text
}
