//! A comparison as text for a terminal of 100 columns. It has ANSI styles, for the caller to strip.

use itertools::Itertools;
use textwrap::core::display_width;

use super::{
    escape::plain,
    tables::{self, Figure, Table},
};
use crate::{
    compare::{Cell, Comparison, Summary},
    report::paint::{Paint, WIDTH, hanging},
};

/// With more profiles than this, each gets only one line, unless all is asked for.
const FEW_PROFILES: usize = 12;

/// `text`, wrapped, with `lead` before its first line and the others indented to match.
pub(super) fn paragraph(lead: &str, text: &str) -> String {
    hanging(lead, text.trim(), false)
}

/// A heading, wrapped.
pub(super) fn bold(text: &str) -> String {
    paragraph("", text)
        .lines()
        .map(|line| Paint::Bold.on(line) + "\n")
        .collect()
}

/// The report. Unless `full`, a sweep of many profiles has only its main figures.
pub fn terminal(comparison: &Comparison, full: bool) -> String {
    let is_brief = !full && comparison.profiles.len() > FEW_PROFILES;
    let mut parts: Vec<String> = Vec::new();
    if !is_brief {
        parts.extend(comparison.profiles.iter().map(summary));
    }
    for cells in comparison.scenarios() {
        parts.push(heading(&cells[0]));
        if !is_brief {
            parts.extend(side_by_side(cells));
        }
        parts.push(table(&tables::glance(cells)));
    }
    let mut footer = paragraph("", &tables::method(comparison));
    if is_brief {
        footer += "Add --full for every figure and check.\n";
    }
    let mut tallies = comparison.cells.iter().flat_map(|it| it.checks.values());
    if let Some(replay) = tallies.find_map(|tally| tally.replay.as_ref()) {
        footer += &format!("Replay a violation by its seed: {}\n", plain(replay));
    }
    let command = |cell: &Cell| {
        let (check, _) = cell
            .checks
            .iter()
            .find(|it| it.1.counterexample.is_some())?;
        Some(plain(&format!(
            "{} --check {check} --out found",
            cell.verify
        )))
    };
    if let Some(command) = comparison.cells.iter().find_map(command) {
        footer += &format!("Get a possible one: {command}\n");
    }
    footer.extend(comparison.notes.iter().map(|it| paragraph("Note: ", it)));
    parts.push(footer);
    parts.join("\n")
}

fn summary(profile: &Summary) -> String {
    let name = plain(&profile.name);
    let lead = " ".repeat(display_width(&name) + 2);
    let properties = paragraph(&lead, &tables::properties(&profile.properties));
    let mut lines = properties.lines().map(|it| Paint::Dim.on(it.trim_start()));
    let lines = lines.join(&format!("\n{lead}"));
    let mut text = format!("{}  {lines}\n", Paint::Bold.on(name));
    for (label, sentences) in profile.paragraphs() {
        text += &paragraph(&format!("  {label:<11}"), &sentences);
    }
    text
}

fn heading(cell: &Cell) -> String {
    let title = match cell.title.as_str() {
        "" => cell.scenario.clone(),
        title => format!("{}: {title}", cell.scenario),
    };
    bold(&title) + &paragraph("", &tables::faults(cell))
}

/// As few tables as fit the width, with about as many profiles in each.
fn side_by_side(cells: &[Cell]) -> Vec<String> {
    let render = |columns: usize| -> Vec<String> {
        let columns = cells.len().div_ceil(cells.len().div_ceil(columns));
        let tables = cells.chunks(columns).map(tables::details);
        tables.map(|details| table(&details)).collect()
    };
    let fitting = (2..=6)
        .rev()
        .map(render)
        .find(|texts| texts.iter().all(|text| fits(text)));
    fitting.unwrap_or_else(|| render(1))
}

fn fits(text: &str) -> bool {
    text.lines().all(|line| display_width(line) <= WIDTH)
}

/// A table that is too wide gets the first word of each header on a line of its own.
pub(super) fn table(table: &Table) -> String {
    let names = || table.header[1..].iter().map(String::as_str);
    let text = lay_out(table, &[names().collect()]);
    if fits(&text) || !names().any(|name| name.contains(' ')) {
        return text;
    }
    let (above, below) = names()
        .map(|name| name.split_once(' ').unwrap_or(("", name)))
        .unzip();
    lay_out(table, &[above, below])
}

/// Values are aligned at their right, and their asides at their left.
fn lay_out(table: &Table, headers: &[Vec<&str>]) -> String {
    let rows = || table.groups.iter().flat_map(|group| &group.rows);
    let indent = |is_detail| 2 * (usize::from(table.groups.len() > 1) + usize::from(is_detail));
    let labels = rows().map(|row| indent(row.is_detail) + display_width(&row.label));
    let label_width = labels.fold(display_width(&table.header[0]), usize::max);
    let widths: Vec<(usize, usize)> = (0..headers[0].len())
        .map(|column| {
            let widest = |part: fn(&Figure) -> &str| {
                let widths = rows().map(|row| display_width(part(&row.figures[column])));
                widths.max().unwrap_or(0)
            };
            let names = headers.iter().map(|header| display_width(header[column]));
            let value = names.fold(widest(|figure| &figure.value), usize::max);
            (value, widest(|figure| &figure.aside))
        })
        .collect();
    let gap = |text: &str, width: usize| " ".repeat(width - display_width(text));
    let line = |label: &str, figures: &[Figure], style: Paint| {
        let mut line = style.on(label) + &gap(label, label_width);
        for (figure, &(value, aside)) in figures.iter().zip(&widths) {
            let style = if figure.is_bad { Paint::Red } else { style };
            line += &format!("  {}{}", gap(&figure.value, value), style.on(&figure.value));
            line += &match figure.aside.as_str() {
                "" => " ".repeat(aside + usize::from(aside > 0)),
                text => format!(" {}{}", Paint::Dim.on(text), gap(text, aside)),
            };
        }
        line.trim_end().to_owned() + "\n"
    };
    let mut text = String::new();
    for (at, header) in (1..).zip(headers) {
        let is_last = at == headers.len();
        let corner = if is_last { &table.header[0] } else { "" };
        let names = header.iter().copied().map(Figure::text).collect_vec();
        text += &line(corner, &names, Paint::Bold);
    }
    for group in &table.groups {
        text += &bold(&group.heading);
        for row in &group.rows {
            let label = " ".repeat(indent(row.is_detail)) + &row.label;
            text += &line(&label, &row.figures, Paint::Plain);
        }
    }
    text
}
