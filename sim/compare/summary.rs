//! A few sentences on each profile, computed from its cells.

use ringsim_store::{Map, Set, props::PropsPatch};
use serde::Serialize;

use super::{
    Cell,
    plan::Entry,
    units::{Unit, counted, listed},
};
use crate::check::Check;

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
            let (_, cells) = by_profile
                .entry(&entry.profile)
                .or_insert((entry, Vec::new()));
            cells.push(cell);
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

/// A check that gets a sentence of its own.
struct Loss {
    check: Check,
    /// How bad it is in a cell.
    size: fn(&Cell) -> f64,
    /// The same as a clause.
    clause: fn(&Cell) -> String,
}

const LOSSES: [Loss; 4] = [
    Loss {
        check: Check::Available,
        size: |cell| 1.0 - cell.availability(),
        clause: failures,
    },
    Loss {
        check: Check::NoStaleReads,
        size: |cell| cell.mean("stale_reads"),
        clause: |cell| {
            let share = Unit::Share.show(cell.mean("stale_reads"));
            let age = Unit::Milliseconds.show(cell.mean("staleness_mean_ms"));
            format!("{share} of reads are stale, by {age} on average")
        },
    },
    Loss {
        check: Check::NoLostWrites,
        size: |cell| of_acknowledged(cell, "lost_writes"),
        clause: |cell| {
            let share = Unit::Share.show(of_acknowledged(cell, "lost_writes"));
            format!("{share} of acknowledged writes are lost")
        },
    },
    Loss {
        check: Check::NoLostUpdates,
        size: |cell| of_acknowledged(cell, "lost_updates"),
        clause: |cell| {
            let share = Unit::Share.show(of_acknowledged(cell, "lost_updates"));
            format!("{share} of acknowledged writes are overwritten unseen")
        },
    },
];

fn of_acknowledged(cell: &Cell, metric: &str) -> f64 {
    (cell.mean(metric) / cell.mean("acknowledged_writes").max(f64::MIN_POSITIVE)).min(1.0)
}

fn failures(cell: &Cell) -> String {
    let failed = ["write", "read"].into_iter().filter_map(|kind| {
        let share = 1.0 - cell.mean(&format!("{kind}_availability"));
        (share > 0.0).then(|| format!("{} of {kind}s", Unit::Share.show(share)))
    });
    format!("{} fail", listed(&failed.collect::<Vec<_>>()))
}

/// Such as `Under a partition (cap/split)`.
fn circumstances(cell: &Cell, with_name: bool) -> String {
    let kinds: Set<_> = cell
        .faults()
        .iter()
        .map(|fault| fault_words(&fault.kind))
        .collect();
    let kinds: Vec<_> = kinds.into_iter().collect();
    let faults = match kinds.len() {
        0 => "With no fault".to_owned(),
        1 | 2 => format!("Under {}", listed(&kinds)),
        _ => "Under mixed faults".to_owned(),
    };
    match with_name {
        true => format!("{faults} ({})", cell.scenario),
        false => faults,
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
    let several = cells.len() > 1;
    let mut by_worst: Map<&str, (&Cell, Vec<String>)> = Map::default();
    for loss in &LOSSES {
        let hit = || cells.iter().rev().filter(|cell| cell.violates(loss.check));
        if let Some(worst) = hit().max_by(|a, b| (loss.size)(a).total_cmp(&(loss.size)(b))) {
            let mut clause = (loss.clause)(worst);
            if hit().count() > 1 {
                clause += &format!(
                    " (the worst of {})",
                    counted(hit().count() as u64, "scenario")
                );
            }
            by_worst
                .entry(&worst.scenario)
                .or_insert((worst, Vec::new()))
                .1
                .push(clause);
        }
    }
    let sentence = |(cell, clauses): (&Cell, Vec<String>)| {
        format!("{}, {}.", circumstances(cell, several), clauses.join("; "))
    };
    let mut sentences: Vec<_> = by_worst.into_values().map(sentence).collect();
    let others = names(|check| {
        LOSSES.iter().all(|loss| loss.check != check) && cells.iter().any(|it| it.violates(check))
    });
    if !others.is_empty() {
        let also = if sentences.is_empty() { "" } else { "also " };
        sentences.push(format!("It {also}violates {}.", listed(&others)));
    }
    sentences
}

fn keeps(cells: &[&Cell]) -> Vec<String> {
    let tallies = |check| cells.iter().filter_map(move |cell| cell.checks.get(&check));
    let applies = |check| tallies(check).next().is_some();
    let always = |check| tallies(check).all(|tally| tally.violation_rate_below.is_some());
    let held = names(|check| applies(check) && always(check));
    let mut sentences = Vec::new();
    if !held.is_empty() {
        let runs = counted(cells.iter().map(|cell| cell.seeds).sum(), "run");
        sentences.push(format!("Held in {runs}: {}.", listed(&held)));
    }
    let calm: Vec<_> = cells
        .iter()
        .filter(|cell| cell.faults().is_empty())
        .collect();
    let when_calm = names(|check| {
        let mut tallies = calm
            .iter()
            .filter_map(|cell| cell.checks.get(&check))
            .peekable();
        let applies = tallies.peek().is_some();
        !always(check) && applies && tallies.all(|tally| tally.violation_rate_below.is_some())
    });
    if !when_calm.is_empty() {
        sentences.push(format!(
            "With no fault, these held too: {}.",
            listed(&when_calm)
        ));
    }
    let undecided = names(|check| {
        tallies(check).any(|tally| tally.unknown_seeds > 0)
            && tallies(check).all(|tally| tally.violated_seeds == 0)
    });
    if !undecided.is_empty() {
        sentences.push(format!("Undecided: {}.", listed(&undecided)));
    }
    sentences
}

fn names(wanted: impl Fn(Check) -> bool) -> Vec<&'static str> {
    let checks = Check::ALL.into_iter().filter(|check| wanted(*check));
    checks.map(Check::name).collect()
}
