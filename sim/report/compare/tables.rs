//! The tables and phrases that the terminal, Markdown and HTML share.

use std::collections::BTreeSet;

use ringsim_store::{Set, props::PropsPatch};
use serde::Serialize;
use serde_json::json;

use super::escape::plain;
use crate::{
    check::Check,
    compare::{Cell, CheckTally, Comparison, METRICS, unseen_bound},
    words::{Unit, counted, milliseconds},
};

#[derive(Serialize)]
pub(super) struct Table {
    /// The first is over the rows' labels.
    pub header: Vec<String>,
    pub groups: Vec<Group>,
}

#[derive(Serialize)]
pub(super) struct Group {
    /// Empty in a table of one group.
    pub heading: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub label: String,
    /// Whether it says more about the row before.
    pub is_detail: bool,
    pub figures: Vec<Figure>,
}

#[derive(Default, Serialize)]
pub(super) struct Figure {
    pub value: String,
    /// A margin, or a seed.
    pub aside: String,
    /// Whether it is a failure or an anomaly.
    pub is_bad: bool,
}

impl Figure {
    pub fn text(value: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }

    pub fn metric(cell: &Cell, name: &str) -> Self {
        let Some(estimate) = cell.metrics.get(name) else {
            return Self::text("-");
        };
        let (value, aside) = Unit::of(name).show_with_margin(estimate.mean, estimate.margin());
        let is_anomaly = ["stale_reads", "stale_counter", "lost_", "wrong_", "torn_"]
            .iter()
            .any(|start| name.starts_with(start));
        let is_bad = match is_anomaly {
            true => estimate.mean > 0.0,
            false => Unit::of(name) == Unit::Share && estimate.mean < 1.0,
        };
        Self {
            value,
            aside,
            is_bad,
        }
    }

    fn check(tally: Option<&CheckTally>) -> Self {
        let Some(tally) = tally else {
            return Self::text("-");
        };
        match tally.first_seed {
            Some(seed) => Self {
                value: format!("✗ {}/{}", tally.violated_seeds, tally.seeds),
                aside: format!("seed {seed}"),
                is_bad: true,
            },
            None if tally.unknown_seeds > 0 => Self {
                value: format!("? {}/{}", tally.unknown_seeds, tally.seeds),
                aside: "unknown".into(),
                is_bad: false,
            },
            None => Self::text("held"),
        }
    }
}

/// Every figure, with a column for each of a scenario's `cells`.
pub(super) fn details(cells: &[Cell]) -> Table {
    let row = |label: &str, figure: &dyn Fn(&Cell) -> Figure| Row {
        label: plain(label),
        is_detail: label.starts_with(' '),
        figures: cells.iter().map(figure).collect(),
    };
    let says_something = |name: &str| match name {
        "reads" | "writes" => false,
        "unreachable_requests" => cells.iter().any(|cell| cell.mean(name) > 0.0),
        _ => cells.iter().any(|cell| cell.metrics.contains_key(name)),
    };
    let mut groups = Vec::new();
    for metrics in METRICS.chunk_by(|a, b| a.group == b.group) {
        let shown = metrics.iter().filter(|metric| says_something(metric.name));
        let rows = shown.map(|metric| row(metric.label, &|cell| Figure::metric(cell, metric.name)));
        groups.push(Group {
            heading: metrics[0].group,
            rows: rows.collect(),
        });
    }
    let delays = delays(cells).into_iter();
    groups.push(Group {
        heading: "Chance of a fresh read",
        rows: (delays.map(|name| row(&name.replace('_', " "), &|cell| Figure::metric(cell, name))))
            .collect(),
    });
    let checks: BTreeSet<&Check> = cells.iter().flat_map(|cell| cell.checks.keys()).collect();
    groups.push(Group {
        heading: "Checks: seeds violated",
        rows: (checks.into_iter())
            .map(|check| row(check.name(), &|cell| Figure::check(cell.checks.get(check))))
            .collect(),
    });
    groups.retain(|group| !group.rows.is_empty());
    let profiles = cells.iter().map(|cell| plain(&cell.profile));
    Table {
        header: std::iter::once(String::new()).chain(profiles).collect(),
        groups,
    }
}

fn delays(cells: &[Cell]) -> Set<&str> {
    let metrics = cells.iter().flat_map(Cell::visibility);
    metrics.map(|(name, ..)| name).collect()
}

/// The main figures, with a row for each of a scenario's `cells`.
pub(super) fn glance(cells: &[Cell]) -> Table {
    const COLUMNS: [(&str, &str); 7] = [
        ("reads ok", "read_availability"),
        ("writes ok", "write_availability"),
        ("stale reads", "stale_reads"),
        ("lost writes", "lost_writes"),
        ("lost updates", "lost_updates"),
        ("read p99", "read_p99_ms"),
        ("write p99", "write_p99_ms"),
    ];
    let row = |cell: &Cell| {
        let means = COLUMNS.iter().map(|(_, name)| match *name {
            "stale_reads" => cell.staleness_metric(),
            name => name,
        });
        let means = means.map(|name| Figure {
            aside: String::new(),
            ..Figure::metric(cell, name)
        });
        let held = cell
            .checks
            .values()
            .filter(|tally| tally.violation_rate_below.is_some());
        let held = Figure::text(format!("{} of {}", held.count(), cell.checks.len()));
        Row {
            label: plain(&cell.profile),
            is_detail: false,
            figures: means.chain([held]).collect(),
        }
    };
    let header = ["profile"]
        .into_iter()
        .chain(COLUMNS.map(|column| column.0));
    Table {
        header: header.chain(["checks ok"]).map(String::from).collect(),
        groups: vec![Group {
            heading: "",
            rows: cells.iter().map(row).collect(),
        }],
    }
}

/// Such as `n_val=5 r=quorum`.
pub(super) fn properties(props: &PropsPatch) -> String {
    let props = json!(props);
    let pairs = props
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| {
            format!(
                "{name}={}",
                value.as_str().map_or_else(|| value.to_string(), plain)
            )
        });
    pairs.collect::<Vec<_>>().join(" ")
}

/// The faults of a scenario's first cell, as a sentence.
pub(super) fn faults(cell: &Cell) -> String {
    const NAMED: usize = 4;
    let time = |nanos: u64| Unit::Milliseconds.show(milliseconds(nanos));
    let mut faults: Vec<_> = (cell.faults().iter().take(NAMED))
        .map(|fault| {
            let when = match fault.end.filter(|end| *end > fault.start) {
                Some(end) => format!("from {} to {}", time(fault.start), time(end)),
                None => format!("at {}", time(fault.start)),
            };
            plain(&format!("{} {} {when}", fault.kind, fault.label))
        })
        .collect();
    if cell.faults().len() > NAMED {
        faults.push(format!("and {} more", cell.faults().len() - NAMED));
    }
    match (faults.is_empty(), cell.curves.timeline.is_typical) {
        (true, true) => "No faults.".to_owned(),
        (true, false) => "No faults on the first seed; others have some.".to_owned(),
        (false, true) => format!("Faults: {}.", faults.join("; ")),
        (false, false) => format!("Faults of the first seed: {}.", faults.join("; ")),
    }
}

/// How to read the figures.
pub(super) fn method(comparison: &Comparison) -> String {
    let (count, first) = (comparison.seeds, comparison.first_seed);
    if count == 1 {
        return format!(
            "Every profile met seed {first}. One seed gives no interval, and a check that held \
             on it may well fail on another."
        );
    }
    format!(
        "Every profile met the same {} ({first} to {}). Figures are means per run; ± is a 95% \
         interval across seeds. \"Held\" is a bound, not a guarantee: with 95% confidence, under \
         {} of a scenario's seeds violate the check.",
        counted(count, "seed"),
        first + (count - 1),
        Unit::Share.show(unseen_bound(count)),
    )
}
