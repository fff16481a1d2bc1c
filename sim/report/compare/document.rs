//! A comparison as files: JSON, CSV, Markdown with SVG plots, and one page that needs nothing else.

use itertools::Itertools;
use minijinja::{AutoEscape, Environment, Value, context, syntax::SyntaxConfig, value::Serde};
use ringsim_store::{Map, Set};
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
    report::json_file,
    scenario::Error,
};

/// The most profiles in one table.
const COLUMNS: usize = 8;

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
    possible: Vec<Possible>,
}

/// A check that no seed violated, and a short run does.
#[derive(Serialize)]
struct Possible {
    profile: String,
    check: &'static str,
    needs: String,
    path: String,
}

/// What the sections so far have claimed.
#[derive(Default)]
pub(super) struct Names<'a> {
    slugs: Set<String>,
    /// The path of each counterexample, by its text.
    counterexamples: Map<&'a str, String>,
}

impl<'a> Names<'a> {
    /// A new name like `name` that is safe in a file's name and a link.
    pub(super) fn slug(&mut self, name: &str) -> String {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let words = words.filter(|it| !it.is_empty()).join("-").to_lowercase();
        let mut slug = words[words.len().saturating_sub(60)..]
            .trim_start_matches('-')
            .to_owned();
        while slug.is_empty() || !self.slugs.insert(slug.clone()) {
            slug += &self.slugs.len().to_string();
        }
        slug
    }

    fn possible(&mut self, section: &str, cell: &'a Cell) -> Vec<Possible> {
        let findings = cell.checks.values().filter_map(|it| it.finding.as_ref());
        let possible = findings.filter_map(|finding| {
            let (text, check) = (finding.counterexample.as_deref()?, finding.check.name());
            if !self.counterexamples.contains_key(text) {
                let slug = self.slug(&format!("{section} {} {check}", cell.profile));
                (self.counterexamples).insert(text, format!("counterexamples/{slug}.toml"));
            }
            Some(Possible {
                profile: plain(&cell.profile),
                check,
                needs: finding.needs_in_words(),
                path: self.counterexamples[text].clone(),
            })
        });
        possible.collect()
    }
}

/// One run's command, and the checks whose first violation it shows, each with its witness.
type Replay = (String, Vec<(&'static str, String)>);

fn profile(summary: &Summary) -> Value {
    context! {
        name => plain(&summary.name),
        title => plain(&summary.title),
        properties => tables::properties(&summary.properties),
        paragraphs => Serde(summary.paragraphs().map(|it| (it.0, plain(&it.1))).collect_vec()),
    }
}

impl Section {
    fn of<'a>(cells: &'a [Cell], names: &mut Names<'a>) -> Self {
        let first = &cells[0];
        let slug = names.slug(first.scenario.trim_end_matches(".toml"));
        Self {
            possible: cells
                .iter()
                .flat_map(|it| names.possible(&slug, it))
                .collect(),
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

fn replays(cell: &Cell) -> impl Iterator<Item = Replay> {
    let mut by_command: Map<_, Vec<_>> = Map::default();
    for (check, tally) in &cell.checks {
        if let Some(command) = &tally.replay {
            let witness = plain(tally.witness.as_deref().unwrap_or_default());
            let violations = by_command.entry(plain(command)).or_default();
            violations.push((check.name(), witness));
        }
    }
    by_command.into_iter()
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
    let mut files = render(comparison)
        .map_err(|cause| Error::new(format!("cannot render the report: {cause}")))?;
    files.push(("report.csv".into(), csv(comparison)));
    files.push(("report.json".into(), json_file(comparison)));
    Ok(files)
}

fn render(comparison: &Comparison) -> Result<Vec<(String, String)>, minijinja::Error> {
    let templates = templates()?;
    let render = |name: &str, values: Value| {
        let text = templates.get_template(name)?.render(values);
        text.map(|text| text.trim_end().to_owned() + "\n")
    };
    let (mut files, mut names) = (Vec::new(), Names::default());
    let sections = comparison.scenarios().map(|it| Section::of(it, &mut names));
    let sections = sections.collect_vec();
    files.extend((names.counterexamples.into_iter()).map(|(text, path)| (path, text.to_owned())));
    for section in &sections {
        for chart in &section.charts {
            let values = context! { chart => Serde(chart), alone => true };
            let path = format!("plots/{}-{}.svg", section.slug, chart.name);
            files.push((path, render("chart.svg", values)?));
        }
    }
    let values = context! {
        version => comparison.version,
        method => tables::method(comparison),
        notes => comparison.notes.iter().map(|note| plain(note)).collect_vec(),
        profiles => comparison.profiles.iter().map(profile).collect_vec(),
        scenarios => Serde(&sections),
    };
    for name in ["report.md", "report.html"] {
        files.push((name.to_owned(), render(name, values.clone())?));
    }
    Ok(files)
}
