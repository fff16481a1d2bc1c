//! An exploration, for a terminal.

use std::fmt::Write;

use itertools::chain;

use super::paint::printable;
use crate::explore::{Exploration, Group};
use crate::words::{counted, listed};

/// Each group with its rate, cause, replay command and shrunk example.
pub fn terminal(exploration: &Exploration) -> String {
    let (failures, expected) = (&exploration.failures, &exploration.expected);
    let seeds = counted(exploration.seeds, "seed");
    let mut text = format!("{}: {seeds}", exploration.scenario);
    if exploration.interrupted {
        text.push_str(" before it was interrupted");
    }
    _ = match failures.len() as u64 {
        0 => writeln!(text, ", no failure"),
        count => writeln!(text, ", {} of failures", counted(count, "group")),
    };
    // One example of each check is enough to read; `--out` and `--json` have them all.
    let shortest = |group: &Group| {
        let alike = chain!(failures, expected).filter(|it| it.check == group.check);
        let best = alike.min_by_key(|it| it.example_steps());
        best.is_some_and(|best| std::ptr::eq(best, group))
    };
    for (groups, remark) in [(failures, ""), (expected, " (expected sometimes)")] {
        for group in groups {
            write_group(&mut text, group, remark, shortest(group));
        }
    }
    for check in &exploration.never_violated {
        text += &format!("\n{check} should be violated sometimes, and no seed did that\n");
    }
    for check in &exploration.never_applied {
        _ = writeln!(text, "\n{check} had nothing to judge in any seed");
    }
    for warning in &exploration.warnings {
        _ = writeln!(text, "\nIn every seed, {}", printable(warning));
    }
    text
}

fn write_group(text: &mut String, group: &Group, remark: &str, in_full: bool) {
    let faults: Vec<_> = group.faults.iter().map(ToString::to_string).collect();
    let faults = match (faults.is_empty(), &group.example) {
        (true, None) => String::new(),
        (true, Some(_)) => ", with no fault".to_owned(),
        (false, None) => format!(", probably from {}", listed(&faults)),
        (false, Some(_)) => format!(", with {}", listed(&faults)),
    };
    _ = writeln!(text, "\n{}{remark}: {}{faults}", group.check, group.cause);
    let (seeds, percent) = (counted(group.count, "seed"), group.rate * 100.0);
    let (digits, first) = (if percent < 0.1 { 3 } else { 1 }, group.first_seed);
    _ = writeln!(text, "  {seeds} ({percent:.digits$}%), first {first}");
    if !group.witness.is_empty() {
        _ = writeln!(text, "  {}", printable(&group.witness));
    }
    text.push_str(&super::suite::output(&group.output, 4));
    _ = writeln!(text, "  {}", group.replay);
    if let Some(why) = &group.why_not_shorter {
        let how_far = group.example.as_ref().map_or("", |_| " further");
        _ = writeln!(text, "  It could not be shrunk{how_far}: {why}.");
    }
    let Some(example) = &group.example else {
        return;
    };
    let steps = &example.size;
    match &group.shrunk {
        Some(file) => _ = writeln!(text, "  Shrunk to {steps}: {file}"),
        None if in_full => {
            _ = writeln!(text, "  Shrunk to {steps}:\n");
            for line in example.text.lines() {
                _ = writeln!(text, "{}", format!("    {line}").trim_end());
            }
        }
        None => _ = writeln!(text, "  Shrunk to {steps}; --out DIR saves them."),
    }
}
