//! A verification, for a terminal: a table for each profile, and what its numbers stand for.

use itertools::Itertools;
use ringsim_store::{Map, Set};

use super::paint::{Paint, hanging, widest};
use crate::check::Verdict;
use crate::verify::{Bound, Cell, Finding, Verification};
use crate::words::{counted, listed};

/// Each table, with its counterexamples and its bounds.
pub fn terminal(verification: &Verification) -> String {
    let cells = &verification.cells;
    let names_buckets = !cells.iter().map(|it| &it.bucket).all_equal();
    let tables = cells.chunk_by(|a, b| (&a.profile, &a.bucket) == (&b.profile, &b.bucket));
    let mut parts = Vec::from_iter(tables.map(|it| section(it, names_buckets)));
    let mut footer = format!(
        "Searched {} and ran {}. ✓ means that neither found a violation; a longer run may have one.",
        counted(verification.states, "state"),
        counted(verification.seeds, "random script"),
    );
    let examples = Vec::from_iter(
        cells
            .iter()
            .filter_map(|it| it.finding.counterexample.as_ref())
            .unique(),
    );
    match (
        cells.iter().find_map(|it| it.file.as_ref()),
        examples.as_slice(),
    ) {
        (Some(file), _) => {
            footer += &format!(
                " Each ✗ is saved under its row's and its column's names. For a cause: ringsim explain {}",
                crate::scenario::shell_quote(file)
            )
        }
        (None, []) => {}
        (None, [only]) => parts.push(
            only.lines()
                .map(|it| format!("    {}", Paint::Plain.on(it)).trim_end().to_owned() + "\n")
                .collect(),
        ),
        (None, _) => {
            footer +=
                " With --out DIR, each counterexample is saved as a scenario to run or explain."
        }
    }
    parts.push(hanging("", &footer, false));
    parts.join("\n")
}

fn section(cells: &[Cell], names_bucket: bool) -> String {
    let violated = cells.iter().map(|it| &it.finding);
    let violated = violated.filter(|it| it.verdict == Verdict::Violated);
    let needs = Set::from_iter(violated.map(Finding::needs_in_words));
    let mut text = match names_bucket {
        true => Paint::Bold.on(format!("{}, bucket {}", cells[0].profile, cells[0].bucket)),
        false => Paint::Bold.on(&cells[0].profile),
    } + "\n";
    text += &table(cells, &needs);
    let held = cells.iter().map(|it| &it.finding);
    let held = held.filter(|it| it.verdict == Verdict::Holds);
    let bounds = Vec::from_iter(held.map(|it| it.bound).sorted().dedup());
    if !needs.is_empty() || !bounds.is_empty() {
        text.push('\n');
    }
    for (number, words) in (1..).zip(&needs) {
        text += &hanging(&format!("✗{number:<7}"), &format!("needs {words}"), false);
    }
    for bound in bounds {
        let words = format!("holds in every run of up to {bound}");
        text += &hanging(&format!("✓{:<7}", brief(bound)), &words, false);
    }
    let limits = limits(cells);
    if !limits.is_empty() {
        text += &format!("\n{}", hanging("", &limits.join(" "), false));
    }
    text
}

fn table(cells: &[Cell], needs: &Set<String>) -> String {
    let columns = Vec::from_iter(cells.chunk_by(|a, b| a.finding.faults == b.finding.faults));
    let width = widest(cells.iter().map(|it| it.finding.check.to_string()));
    let heads = Vec::from_iter(
        columns
            .iter()
            .map(|it| format!("{:<7}", it[0].finding.faults)),
    );
    let mut text = format!("{:width$}  {}", "", heads.join("  "))
        .trim_end()
        .to_owned()
        + "\n";
    for (row, first) in columns[0].iter().enumerate() {
        text += &format!("{:width$}", first.finding.check.to_string());
        let mut gap = 2;
        for (column, head) in columns.iter().zip(&heads) {
            let finding = &column[row].finding;
            let number = (finding.counterexample.as_ref())
                .and_then(|_| needs.get_index_of(&finding.needs_in_words()));
            let (paint, word) = match (number, finding.verdict) {
                (Some(at), _) => (Paint::Red, format!("✗{}", at + 1)),
                (None, Verdict::Holds) => (Paint::Green, format!("✓{}", brief(finding.bound))),
                (None, _) => (Paint::Yellow, "unknown".to_owned()),
            };
            text += &format!("{:gap$}{}", "", paint.on(&word));
            gap = (2 + head.len()).saturating_sub(word.chars().count()).max(1);
        }
        text.push('\n');
    }
    text
}

fn brief(bound: Bound) -> String {
    format!("{}/{}/{}", bound.requests, bound.faults, bound.stalls)
}

/// Sentences on why some cells are unknown.
fn limits(cells: &[Cell]) -> Vec<String> {
    let mut columns: Map<Bound, Set<String>> = Map::default();
    let open = cells
        .iter()
        .filter(|it| it.is_covered)
        .map(|it| &it.finding);
    for finding in open.filter(|it| it.verdict == Verdict::Unknown && !it.is_doubted) {
        (columns.entry(finding.bound).or_default()).insert(finding.faults.to_string());
    }
    let mut sentences = Vec::from_iter(columns.into_iter().map(|(bound, columns)| {
        format!(
            "Under {}, the search of {bound} did not end; raise --budget and --memory, or ask for less.",
            listed(columns)
        )
    }));
    let doubted = cells
        .iter()
        .map(|it| &it.finding)
        .filter(|it| it.is_doubted);
    let doubted = listed(doubted.map(|it| format!("{} under {}", it.check, it.faults)));
    if !doubted.is_empty() {
        sentences.push(format!(
            "The search broke {doubted}, in a run that the simulator did not repeat."
        ));
    }
    let left_out = cells
        .iter()
        .filter(|it| !it.is_covered && it.finding.verdict == Verdict::Unknown);
    let left_out = listed(left_out.map(|it| &it.finding.check).sorted().dedup());
    if !left_out.is_empty() {
        sentences.push(format!(
            "The search does not try all that could break {left_out}."
        ));
    }
    sentences
}
