//! The tables and phrases that the terminal, Markdown and HTML share.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};
use ringsim_store::Set;
use serde::Serialize;

use super::escape::plain;
use crate::{
    check::Verdict,
    compare::{Cell, CheckTally, Comparison, unseen_bound},
    registry::{
        Check, Metric,
        Row::{Detail, Hidden, IfAny, Main, Named},
    },
    scenario::Profile,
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
    pub heading: String,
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
    /// An interval, or a seed.
    pub aside: String,
    /// Whether it is a failure or an anomaly.
    pub is_bad: bool,
}

impl Group {
    pub fn new(heading: &str, rows: impl Iterator<Item = Row>) -> Self {
        let (heading, rows) = (plain(heading), rows.collect());
        Self { heading, rows }
    }
}

impl Row {
    /// A row with the `figure` of each of `columns`.
    pub fn of<T>(label: &str, columns: &[T], figure: impl Fn(&T) -> Figure) -> Self {
        Self {
            label: plain(label),
            is_detail: false,
            figures: columns.iter().map(figure).collect(),
        }
    }
}

impl Figure {
    pub fn text(value: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }

    pub fn metric(cell: &Cell, metric: &Metric) -> Self {
        let Some(estimate) = cell.metrics.get(metric) else {
            return Self::text("-");
        };
        let entry = metric.entry();
        let (value, aside) =
            (entry.unit).show_with_interval(estimate.mean, estimate.low, estimate.high);
        Self {
            value,
            aside,
            is_bad: entry.is_failure(estimate.mean),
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
            None if tally.verified == Verdict::Violated => Self {
                is_bad: true,
                ..Self::text("possible")
            },
            None if tally.unknown_seeds > 0 => Self {
                value: format!("? {}/{}", tally.unknown_seeds, tally.seeds),
                aside: "unknown".into(),
                is_bad: false,
            },
            None if tally.verified == Verdict::Holds => Self::text("holds"),
            None => Self::text("not seen"),
        }
    }
}

/// Every figure, with a column for each of a scenario's `cells`.
pub(super) fn details(cells: &[Cell]) -> Table {
    let metric_row = |metric: &&Metric| {
        let mut estimates = cells.iter().filter_map(|cell| cell.metrics.get(*metric));
        let row = |label: &str| Row::of(label, cells, |cell| Figure::metric(cell, metric));
        match metric.place().1 {
            _ if estimates.clone().next().is_none() => None,
            Main(label) => Some(row(label)),
            IfAny(label) => estimates.any(|it| it.mean > 0.0).then(|| row(label)),
            Detail(label) => Some(Row {
                is_detail: true,
                ..row(label)
            }),
            Named => Some(row(&metric.name().replace('_', " "))),
            Hidden => None,
        }
    };
    let measured = cells.iter().flat_map(|cell| cell.metrics.keys());
    let metrics: Set<&Metric> = Metric::FIXED.iter().chain(measured).collect();
    let metrics = Vec::from_iter(metrics);
    let group = |all: &[&Metric]| Group::new(all[0].place().0, all.iter().filter_map(metric_row));
    let sections = metrics.chunk_by(|a, b| a.place().0 == b.place().0);
    let mut groups: Vec<_> = sections.map(group).collect();
    let checks: BTreeSet<&Check> = cells.iter().flat_map(|cell| cell.checks.keys()).collect();
    let row = |it: &Check| Row::of(it.name(), cells, |cell| Figure::check(cell.checks.get(it)));
    let rows = checks.into_iter().map(row);
    groups.push(Group::new("Checks: seeds violated", rows));
    groups.retain(|group| !group.rows.is_empty());
    let profiles = cells.iter().map(|cell| plain(&cell.profile));
    Table {
        header: std::iter::once(String::new()).chain(profiles).collect(),
        groups,
    }
}

/// The main figures, with a row for each of a scenario's `cells`.
pub(super) fn glance(cells: &[Cell]) -> Table {
    /// The JSON has any further ones.
    const BUCKETS: usize = 12;
    const COLUMNS: [(&str, Metric); 7] = [
        ("reads ok", Metric::ReadAvailability),
        ("writes ok", Metric::WriteAvailability),
        ("stale reads", Metric::StaleReads),
        ("lost writes", Metric::LostWrites),
        ("lost updates", Metric::LostUpdates),
        ("read p99", Metric::ReadP99),
        ("write p99", Metric::WriteP99),
    ];
    let row = |cell: &Cell| {
        Row::of(&cell.profile, &COLUMNS, |(_, metric)| Figure {
            aside: String::new(),
            ..Figure::metric(cell, metric)
        })
    };
    let header = chain!(["profile"], COLUMNS.map(|column| column.0));
    let whole = Group::new("Over the whole run", cells.iter().map(row));
    let names: BTreeSet<_> = cells.iter().flat_map(|cell| cell.buckets.keys()).collect();
    let buckets = names.into_iter().take(BUCKETS).map(|name| {
        let parts = cells.iter().filter_map(|cell| cell.buckets.get(name));
        Group::new(&format!("The same, in the bucket {name}"), parts.map(row))
    });
    Table {
        header: header.map(String::from).collect(),
        groups: std::iter::once(whole).chain(buckets).collect(),
    }
}

/// Such as `n_val=5 r=quorum`.
pub(super) fn properties(profile: &Profile) -> String {
    let pair = |(name, value)| format!("{name}={value}");
    plain(&profile.values().into_iter().map(pair).join(" "))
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

/// How to read the figures and the checks.
pub(super) fn method(comparison: &Comparison) -> String {
    let (count, first) = (comparison.seeds, comparison.first_seed);
    let percentiles = match comparison.is_pooled() {
        true => ", and percentiles are of all the runs' requests",
        false => "",
    };
    let few = match count {
        ..20 => ", and too narrow with so few if some seeds are far worse than the rest",
        _ => "",
    };
    let mut text = match count {
        1 => format!("Every profile met seed {first}. One seed gives no interval."),
        _ => format!(
            "Every profile met the same {} ({first} to {}). Figures are means per run{percentiles}; \
             ± or a range is a 95% interval across seeds{few}.",
            counted(count, "seed"),
            first + (count - 1),
        ),
    };
    let tallies = || comparison.cells.iter().flat_map(|it| it.checks.values());
    if tallies().any(|it| it.finding.is_some()) {
        text += " Where no seed violated a check, short runs were searched, with the scenario's \
                 kinds of fault and request: it is \"possible\" if one violates it, and \"holds\" if \
                 none within the bound does.";
    }
    if tallies().any(|it| it.verified == Verdict::Unknown) {
        text += &format!(
            " \"Not seen\" is not a guarantee: with 95% confidence, under {} of a scenario's seeds \
             violate the check.",
            Unit::Share.show(unseen_bound(count)),
        );
    }
    text
}
