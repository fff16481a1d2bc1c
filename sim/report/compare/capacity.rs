//! What `capacity` found, for a terminal and as files.

use minijinja::{context, value::Serde};

use super::{
    chart::{Plot, STYLES},
    charts::{linear, logarithmic, range},
    document::{Names, templates},
    escape::plain,
    tables::{Figure, Group, Row, Table},
    terminal::{bold, paragraph, table},
};
use crate::{
    compare::{Capacity, Limit, Point},
    registry::Metric,
    report::json_file,
    scenario::Error,
    words::{Unit, counted, listed},
};

/// The figures of each rate, with their headings.
const COLUMNS: [(Metric, &str); 6] = [
    (Metric::ReadP99, "read p99"),
    (Metric::WriteP99, "write p99"),
    (Metric::ReadAvailability, "reads ok"),
    (Metric::WriteAvailability, "writes ok"),
    (Metric::CpuPeak, "CPU"),
    (Metric::Throughput, "successes/s"),
];

/// Each profile's highest rate and what stops it, and then its figures at each rate.
pub fn terminal(capacity: &Capacity) -> String {
    let mut parts = Vec::new();
    for cells in capacity.scenarios() {
        let verdicts: String = cells.iter().map(verdict).collect();
        parts.push(bold(&cells[0].scenario) + &verdicts);
        let headings = COLUMNS.iter().map(|it| it.1);
        let header = ["rate"]
            .into_iter()
            .chain(headings)
            .map(String::from)
            .collect();
        let groups = cells.iter().map(curve).collect();
        parts.push(table(&Table { header, groups }));
    }
    let (required, seeds) = (
        listed(&capacity.requirements),
        counted(capacity.seeds, "seed"),
    );
    let mut footer = paragraph(
        "",
        &format!("Required: {required}. Each rate ran on {seeds}."),
    );
    let mut misses = capacity.cells.iter().filter_map(|it| it.at(it.missed_at?));
    if let Some(point) = misses.next() {
        footer += &format!("Replay a rate that misses: {}\n", plain(&point.replay));
    }
    footer.extend(capacity.notes.iter().map(|it| paragraph("Note: ", it)));
    parts.push(footer);
    parts.join("\n")
}

fn verdict(limit: &Limit) -> String {
    let rate = Unit::Count.show(limit.rate);
    let miss = |point: &Point| {
        let missed = point
            .missed
            .iter()
            .map(|(it, figure)| format!("{it} ({figure})"));
        format!(
            "At {} it misses {}.",
            Unit::Count.show(point.rate),
            listed(missed)
        )
    };
    let text = match limit.missed_at.and_then(|rate| limit.at(rate)) {
        None => format!("at least {rate} a second."),
        Some(point) if limit.rate == 0.0 => format!("no rate will do. {}", miss(point)),
        Some(point) => format!("{rate} a second. {}", miss(point)),
    };
    paragraph(&format!("  {}: ", plain(&limit.profile)), &text)
}

/// The rates up to the first that misses. Those that only narrowed the search are left out.
fn curve(limit: &Limit) -> Group {
    let is_shown = |it: &&Point| {
        it.rate < 0.9 * limit.rate || it.rate == limit.rate || Some(it.rate) == limit.missed_at
    };
    let row = |point: &Point| {
        let label = Unit::Count.show(point.rate)
            + if point.missed.is_empty() {
                ""
            } else {
                ", misses"
            };
        Row::of(&label, &COLUMNS, |(metric, _)| {
            Figure::text(
                (point.mean(metric.clone())).map_or("-".into(), |it| metric.entry().unit.show(it)),
            )
        })
    };
    Group::new(
        &limit.profile,
        limit.points.iter().filter(is_shown).map(row),
    )
}

/// The results as JSON, and for each scenario the plots of latency against rate.
pub fn files(capacity: &Capacity) -> Result<Vec<(String, String)>, Error> {
    let failed = |cause| Error::new(format!("cannot render the plots: {cause}"));
    let (templates, mut names) = (templates().map_err(failed)?, Names::default());
    let mut files = vec![("capacity.json".to_owned(), json_file(capacity))];
    for cells in capacity.scenarios().flat_map(|cells| cells.chunks(STYLES)) {
        let slug = names.slug(cells[0].scenario.trim_end_matches(".toml"));
        let plots = [
            plot(
                cells,
                Metric::ReadP99,
                "read-latency",
                "Read latency against rate",
            ),
            plot(
                cells,
                Metric::WriteP99,
                "write-latency",
                "Write latency against rate",
            ),
        ];
        for chart in plots
            .into_iter()
            .flatten()
            .map(|it| it.lay_out(&cells[0].scenario))
        {
            let values = context! { chart => Serde(&chart), alone => true };
            let text = templates
                .get_template("chart.svg")
                .and_then(|it| it.render(values));
            files.push((
                format!("{slug}-{}.svg", chart.name),
                text.map_err(failed)? + "\n",
            ));
        }
    }
    Ok(files)
}

/// `None` if there were no such requests.
fn plot(cells: &[Limit], metric: Metric, name: &'static str, title: &'static str) -> Option<Plot> {
    let place = |it: &Point| Some((it.rate, it.mean(metric.clone()).filter(|it| *it > 0.0)?));
    let line = |it: &Limit| {
        (
            it.profile.clone(),
            Vec::from_iter(it.points.iter().filter_map(place)),
        )
    };
    let series = Vec::from_iter(cells.iter().map(line));
    let all = || series.iter().flat_map(|line| &line.1);
    let (_, highest) = range(all().map(|it| it.0))?;
    Some(Plot {
        name,
        title,
        x: linear("Operations a second", (0.0, highest), |it| {
            Unit::Count.show(it)
        }),
        y: logarithmic("p99", range(all().map(|it| it.1))?),
        series,
        bands: Vec::new(),
        frontier: Vec::new(),
        others: Vec::new(),
    })
}
