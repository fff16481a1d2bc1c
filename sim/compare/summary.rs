//! A few sentences on each profile, computed from its cells.

use std::collections::BTreeMap;

use ringsim_store::{Map, Set, props::PropsPatch};
use serde::Serialize;

use super::{
    Cell, CheckTally,
    cell::{Figures, failed_share},
    plan::Entry,
};
use crate::registry::{Check, Metric, Traffic};
use crate::words::{Unit, counted, listed};

/// What one profile keeps and gives up, over all the scenarios.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The profile's name, or a sweep's values.
    pub name: String,
    /// What its file says that it is.
    pub title: String,
    /// The bucket properties that it sets.
    pub properties: PropsPatch,
    /// Sentences on what goes wrong, how badly, and under which fault.
    pub gives_up: Vec<String>,
    /// Sentences on what no seed violated.
    pub keeps: Vec<String>,
}

impl Summary {
    pub(super) fn all(entries: &[Entry], cells: &[Cell]) -> Vec<Self> {
        let mut by_profile: Map<&str, (&Entry, Vec<&Cell>)> = Map::default();
        for (entry, cell) in entries.iter().zip(cells) {
            let profile = by_profile.entry(&entry.profile);
            profile.or_insert((entry, Vec::new())).1.push(cell);
        }
        let summary = |(entry, cells): (&Entry, Vec<&Cell>)| Self {
            name: entry.profile.clone(),
            title: entry.profile_title.clone(),
            properties: entry.props.clone(),
            gives_up: gives_up(&cells),
            keeps: keeps(&cells),
        };
        by_profile.into_values().map(summary).collect()
    }
}

/// Something that gets a sentence of its own.
struct Loss {
    /// The check that it stands for.
    check: Check,
    /// The share of requests that it affects.
    share: fn(Figures) -> f64,
    /// What happens, given that share as text.
    clause: fn(&str, Figures) -> String,
}

const LOSSES: [Loss; 4] = [
    Loss {
        check: Check::Available,
        share: failed_share,
        clause: |_, figures| {
            failures([Traffic::Writes, Traffic::Reads], figures, 0.0).unwrap_or_default()
        },
    },
    Loss {
        check: Check::NoStaleReads,
        share: |figures| figures(Metric::StaleReads),
        clause: |share, figures| match figures(Metric::StalenessMean) {
            0.0 => format!("{share} of reads are stale"),
            age => {
                let age = Unit::Milliseconds.show(age);
                format!("{share} of reads are stale, by {age} on average")
            }
        },
    },
    Loss {
        check: Check::NoLostWrites,
        share: |figures| of_acknowledged(figures, Metric::LostWrites),
        clause: |share, _| format!("{share} of acknowledged writes are lost"),
    },
    Loss {
        check: Check::NoLostUpdates,
        share: |figures| of_acknowledged(figures, Metric::LostUpdates),
        clause: |share, _| format!("{share} of acknowledged writes are overwritten unseen"),
    },
];

/// Faults are blamed for a loss only if they make it this many times as common. The run without
/// them is of one seed, so a smaller difference may be luck.
const BLAME: f64 = 1.25;

impl Loss {
    /// The circumstances and the clause for the cell where it is worst, if any cell has it.
    fn describe(&self, cells: &[&Cell]) -> Option<(String, String)> {
        let share = |cell: &Cell| (self.share)(&|metric| cell.mean(metric));
        let clause =
            |figures: Figures| (self.clause)(&Unit::Share.show((self.share)(figures)), figures);
        let hit = || (cells.iter().rev()).filter(|cell| cell.violates(self.check));
        let worst = hit().max_by(|a, b| share(a).total_cmp(&share(b)))?;
        let name = (cells.len() > 1).then_some(worst.scenario.as_str());
        let control = |metric| worst.control.get(&metric).copied().unwrap_or(0.0);
        let baseline = (self.share)(&control);
        if baseline > 0.0 && share(worst) <= BLAME * baseline {
            let faults = name.map_or("the faults".into(), |it| format!("the faults of {it}"));
            return Some((format!("Even without {faults}"), clause(&control)));
        }
        let mut asides = Vec::new();
        if baseline > 0.0 {
            asides.push(format!("{} with no fault", Unit::Share.show(baseline)));
        }
        if let count @ 2.. = hit().count() {
            asides.push(format!("the worst of {count} scenarios"));
        }
        let aside = |text: String, aside: &str| match aside {
            "" => text,
            aside => format!("{text} ({aside})"),
        };
        Some((
            aside(circumstances(worst), name.unwrap_or_default()),
            aside(clause(&|metric| worst.mean(metric)), &asides.join(", ")),
        ))
    }
}

fn of_acknowledged(figures: Figures, metric: Metric) -> f64 {
    (figures(metric) / figures(Metric::AcknowledgedWrites).max(f64::MIN_POSITIVE)).min(1.0)
}

/// Such as `5% of writes and 2% of reads fail`, for each kind of which more than `least` do.
pub(super) fn failures(
    kinds: impl IntoIterator<Item = Traffic>,
    figures: Figures,
    least: f64,
) -> Option<String> {
    let failed = kinds.into_iter().filter_map(|kind| {
        let [availability, ..] = kind.availabilities();
        let share = 1.0 - figures(availability);
        (share > least).then(|| format!("{} of {}", Unit::Share.show(share), kind.name()))
    });
    let failed: Vec<_> = failed.collect();
    (!failed.is_empty()).then(|| format!("{} fail", listed(&failed)))
}

/// Such as `Over whole runs with a partition`.
fn circumstances(cell: &Cell) -> String {
    let kinds = cell.faults().iter().map(|fault| fault_words(&fault.kind));
    let kinds = Vec::from_iter(kinds.collect::<Set<_>>());
    match kinds.len() {
        _ if cell.has_chaos => "Over whole runs with random faults".to_owned(),
        0 => "With no fault".to_owned(),
        1 | 2 => format!("Over whole runs with {}", listed(&kinds)),
        _ => "Over whole runs with mixed faults".to_owned(),
    }
}

fn fault_words(kind: &str) -> &str {
    match kind {
        "partition" => "a partition",
        "cut" => "a one-way cut",
        "stop" => "a stopped node",
        "kill" => "a crash",
        "power_off" => "a power cut",
        "pause" => "a frozen node",
        "lose" => "the loss of a node",
        "wipe" => "a wiped disk",
        "disk" => "a bad disk",
        "link" => "a bad link",
        "skew" => "clock skew",
        "hold" => "held messages",
        "drop" => "dropped messages",
        "join" | "leave" | "replace" | "force_remove" => "a change of members",
        other => other,
    }
}

fn gives_up(cells: &[&Cell]) -> Vec<String> {
    let mut clauses: Map<String, Vec<String>> = Map::default();
    for (circumstances, clause) in LOSSES.iter().filter_map(|loss| loss.describe(cells)) {
        clauses.entry(circumstances).or_default().push(clause);
    }
    let mut sentences: Vec<_> = (clauses.iter())
        .map(|(circumstances, clauses)| format!("{circumstances}, {}.", clauses.join("; ")))
        .collect();
    let others = names(cells, |check, tallies| {
        LOSSES.iter().all(|loss| loss.check != check) && is_violated(tallies)
    });
    if !others.is_empty() {
        let also = if sentences.is_empty() { "" } else { "also " };
        sentences.push(format!("It {also}violates {others}."));
    }
    sentences
}

fn keeps(cells: &[&Cell]) -> Vec<String> {
    // A check that only some scenarios put to the test has fewer runs behind it.
    let mut held: Map<u64, Vec<Check>> = Map::default();
    for (check, tallies) in tested(cells) {
        if always_held(&tallies) {
            let runs = tallies.iter().map(|tally| tally.seeds).sum();
            held.entry(runs).or_default().push(check);
        }
    }
    let mut sentences: Vec<_> = (held.iter())
        .map(|(runs, checks)| format!("Held in {}: {}.", counted(*runs, "run"), listed(checks)))
        .collect();
    let mut calm = cells.to_vec();
    calm.retain(|cell| cell.faults().is_empty() && !cell.has_chaos);
    let when_calm = names(&calm, |check, tallies| {
        always_held(tallies) && !held.values().any(|checks| checks.contains(&check))
    });
    if !when_calm.is_empty() {
        sentences.push(format!("With no fault, these held too: {when_calm}."));
    }
    let undecided = names(cells, |_, tallies| {
        tallies.iter().any(|tally| tally.unknown_seeds > 0) && !is_violated(tallies)
    });
    if !undecided.is_empty() {
        sentences.push(format!("Undecided: {undecided}."));
    }
    sentences
}

fn always_held(tallies: &[&CheckTally]) -> bool {
    tallies.iter().all(|it| it.violation_rate_below.is_some())
}

fn is_violated(tallies: &[&CheckTally]) -> bool {
    tallies.iter().any(|it| it.violated_seeds > 0)
}

/// The checks that apply in some of the cells, with their tallies there.
fn tested<'a>(cells: &[&'a Cell]) -> BTreeMap<Check, Vec<&'a CheckTally>> {
    let mut tested = BTreeMap::<_, Vec<_>>::new();
    for (check, tally) in cells.iter().flat_map(|cell| &cell.checks) {
        tested.entry(*check).or_default().push(tally);
    }
    tested
}

fn names(cells: &[&Cell], wanted: impl Fn(Check, &[&CheckTally]) -> bool) -> String {
    let mut checks = tested(cells);
    checks.retain(|check, tallies| wanted(*check, tallies));
    listed(checks.keys())
}
