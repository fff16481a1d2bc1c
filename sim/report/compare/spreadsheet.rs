//! A comparison as CSV: one row for each cell.

use std::collections::BTreeSet;

use ringsim_store::Set;

use super::escape::spreadsheet;
use crate::compare::{Cell, Comparison};

/// One row for each scenario and profile, with empty fields for what does not apply.
pub fn csv(comparison: &Comparison) -> String {
    let cells = &comparison.cells;
    let metrics: Set<_> = cells.iter().flat_map(|cell| cell.metrics.keys()).collect();
    let checks: BTreeSet<_> = cells.iter().flat_map(|cell| cell.checks.keys()).collect();
    let mut header = Vec::from(["scenario", "title", "profile", "seeds"].map(String::from));
    for metric in &metrics {
        header.extend(["", "_low", "_high"].map(|end| format!("{metric}{end}")));
    }
    for check in &checks {
        let fields = ["violated_seeds", "unknown_seeds", "first_seed", "verified"];
        header.extend(fields.map(|field| format!("{check}_{field}")));
    }
    let row = |cell: &Cell| {
        let mut row =
            Vec::from([&cell.scenario, &cell.title, &cell.profile].map(|t| spreadsheet(t)));
        row.push(cell.seeds.to_string());
        for metric in &metrics {
            let estimate = cell.metrics.get(*metric);
            let fields = estimate.map(|it| [it.mean, it.low, it.high].map(|n| n.to_string()));
            row.extend(fields.unwrap_or_default());
        }
        for check in &checks {
            let tally = cell.checks.get(check);
            let counts =
                tally.map(|it| [it.violated_seeds, it.unknown_seeds].map(|n| n.to_string()));
            row.extend(counts.unwrap_or_default());
            let first = tally.and_then(|it| it.first_seed);
            row.push(first.map(|seed| seed.to_string()).unwrap_or_default());
            row.push(tally.map(|it| it.verified.to_string()).unwrap_or_default());
        }
        row
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in std::iter::once(header).chain(cells.iter().map(row)) {
        (writer.write_record(record)).expect("the rows are of one length, and go to memory");
    }
    let bytes = writer.into_inner().expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("the fields are text")
}
