//! A comparison as files: JSON, CSV, Markdown with SVG plots, and one page that needs nothing else.

use minijinja::{AutoEscape, Environment, Value, context, syntax::SyntaxConfig, value::Serde};
use ringsim_store::Set;
use serde::Serialize;

use super::{
    chart::Chart,
    charts::charts,
    csv,
    escape::{markdown, plain},
    tables::{self, Table},
};
use crate::{
    compare::{Cell, Comparison, Summary},
    scenario::Error,
};

/// The most profiles in one table.
const COLUMNS: usize = 8;

#[derive(Serialize)]
struct Document {
    version: &'static str,
    method: String,
    notes: Vec<String>,
    profiles: Vec<Profile>,
    scenarios: Vec<Section>,
}

#[derive(Serialize)]
struct Profile {
    name: String,
    title: String,
    properties: String,
    gives_up: String,
    keeps: String,
}

#[derive(Serialize)]
struct Section {
    /// Unique, and safe in a file's name and a link.
    slug: String,
    name: String,
    title: String,
    about: String,
    faults: String,
    glance: Table,
    details: Vec<Table>,
    charts: Vec<Chart>,
    replays: Vec<Replay>,
}

/// One run, and the checks whose first violation it shows, each with its witness.
#[derive(Serialize)]
struct Replay {
    command: String,
    violations: Vec<(&'static str, String)>,
}

impl Profile {
    fn of(summary: &Summary) -> Self {
        Self {
            name: plain(&summary.name),
            title: plain(&summary.title),
            properties: tables::properties(&summary.properties),
            gives_up: plain(&summary.gives_up.join(" ")),
            keeps: plain(&summary.keeps.join(" ")),
        }
    }
}

impl Section {
    fn of(cells: &[Cell], slugs: &mut Set<String>) -> Self {
        let first = &cells[0];
        let name = first
            .scenario
            .trim_end_matches(".toml")
            .to_ascii_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let words = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-");
        let mut slug = words[words.len().saturating_sub(60)..]
            .trim_start_matches('-')
            .to_owned();
        while slug.is_empty() || !slugs.insert(slug.clone()) {
            slug += &slugs.len().to_string();
        }
        Self {
            slug,
            name: plain(&first.scenario),
            title: plain(&first.title),
            about: plain(&first.about),
            faults: tables::faults(first),
            glance: tables::glance(cells),
            details: cells.chunks(COLUMNS).map(tables::details).collect(),
            charts: charts(cells),
            replays: cells.iter().flat_map(replays).collect(),
        }
    }
}

fn replays(cell: &Cell) -> Vec<Replay> {
    let mut by_command: ringsim_store::Map<_, Vec<_>> = Default::default();
    for (check, tally) in &cell.checks {
        if let Some(command) = &tally.replay {
            let witness = plain(tally.witness.as_deref().unwrap_or_default());
            by_command
                .entry(plain(command))
                .or_default()
                .push((check.name(), witness));
        }
    }
    let replays = by_command.into_iter();
    replays
        .map(|(command, violations)| Replay {
            command,
            violations,
        })
        .collect()
}

/// Every value is escaped for its template's format, unless it is marked `safe`.
pub(in crate::report) fn templates() -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    templates.set_auto_escape_callback(|name| match name.ends_with(".md") {
        true => AutoEscape::Custom("markdown".into()),
        false => AutoEscape::Html,
    });
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && *state.auto_escape() != AutoEscape::Html => {
            Ok(out.write_str(&markdown(text))?)
        }
        _ if value.is_safe() || value.is_number() => Ok(write!(out, "{value}")?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    templates.add_template("report.html", include_str!("templates/report.html"))?;
    templates.add_template("report.css", include_str!("templates/report.css"))?;
    templates.add_template("report.md", include_str!("templates/report.md"))?;
    templates.add_template("chart.svg", include_str!("templates/chart.svg"))?;
    templates.add_template("chart.css", include_str!("templates/chart.css"))?;
    Ok(templates)
}

/// Each file of the report: its path within the report's folder, and its text.
pub fn files(comparison: &Comparison) -> Result<Vec<(String, String)>, Error> {
    let mut slugs = Set::default();
    let document = Document {
        version: comparison.version,
        method: tables::method(comparison),
        notes: comparison.notes.iter().map(|note| plain(note)).collect(),
        profiles: comparison.profiles.iter().map(Profile::of).collect(),
        scenarios: comparison
            .scenarios()
            .map(|cells| Section::of(cells, &mut slugs))
            .collect(),
    };
    let mut files = render(&document)
        .map_err(|cause| Error::new(format!("cannot render the report: {cause}")))?;
    files.push(("report.csv".into(), csv(comparison)));
    files.push((
        "report.json".into(),
        format!("{:#}\n", serde_json::json!(comparison)),
    ));
    Ok(files)
}

fn render(document: &Document) -> Result<Vec<(String, String)>, minijinja::Error> {
    let templates = templates()?;
    let render = |name: &str, values: Value| {
        templates
            .get_template(name)?
            .render(values)
            .map(|text| text.trim_end().to_owned() + "\n")
    };
    let mut files = Vec::new();
    for section in &document.scenarios {
        for chart in &section.charts {
            let svg = render(
                "chart.svg",
                context! { chart => Serde(chart), alone => true },
            )?;
            files.push((format!("plots/{}-{}.svg", section.slug, chart.name), svg));
        }
    }
    let values = Value::from(Serde(document));
    for name in ["report.md", "report.html"] {
        files.push((name.to_owned(), render(name, values.clone())?));
    }
    Ok(files)
}
