//! A few sentences on each profile, computed from its cells.

use std::collections::BTreeMap;

use itertools::Itertools;
use ringsim_store::{Map, Set};
use serde::Serialize;

use super::{
    Cell, CheckTally,
    cell::{Figures, failed_share},
    plan::Entry,
    verification::rarity,
};
use crate::check::Verdict;
use crate::registry::{Check, Metric, Traffic};
use crate::scenario::Profile;
use crate::words::{Unit, counted, listed};

/// What one profile keeps and gives up, over all the scenarios.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The profile's name, or a sweep's values.
    pub name: String,
    /// What its file says that it is.
    pub title: String,
    /// What it sets.
    pub properties: Profile,
    /// Sentences on what goes wrong, how badly, and under which fault.
    pub gives_up: Vec<String>,
    /// Sentences on what no seed violated, but a short run does.
    pub can_break: Vec<String>,
    /// Sentences on what no seed violated, and no run within the search's bound does.
    pub keeps: Vec<String>,
    /// Sentences on what no seed violated, and the search did not decide.
    pub not_seen: Vec<String>,
    /// Sentences on how long requests take.
    pub latency: Vec<String>,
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
            properties: entry.properties(),
            gives_up: gives_up(&cells),
            can_break: can_break(&cells),
            keeps: keeps(&cells),
            not_seen: not_seen(&cells),
            latency: latency(&cells),
        };
        by_profile.into_values().map(summary).collect()
    }

    /// Each kind of sentence that it has, under its label.
    pub fn paragraphs(&self) -> impl Iterator<Item = (&'static str, String)> {
        let all = [
            ("Gives up", &self.gives_up),
            ("Can break", &self.can_break),
            ("Keeps", &self.keeps),
            ("Not seen", &self.not_seen),
            ("Latency", &self.latency),
        ];
        let said = all.into_iter().filter(|it| !it.1.is_empty());
        said.map(|(label, sentences)| (label, sentences.join(" ")))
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
        "cpu" => "a slow CPU",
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

fn can_break(cells: &[&Cell]) -> Vec<String> {
    let mut by_needs: Map<String, Vec<Check>> = Map::default();
    for (check, tallies) in tested(cells).iter().filter(|it| !is_violated(it.1)) {
        let found = tallies.iter().filter_map(|it| it.finding.as_ref());
        let broken = found.filter(|it| it.verdict == Verdict::Violated);
        if let Some(easiest) = broken.min_by_key(|it| rarity(it)) {
            by_needs
                .entry(easiest.needs_in_words())
                .or_default()
                .push(*check);
        }
    }
    let clause = |(needs, checks)| format!("{}, given {needs}", listed(checks));
    let clauses = by_needs.iter().map(clause).join("; and ");
    let sentence = format!("Not seen in these runs, but a short run violates {clauses}.");
    Vec::from_iter((!clauses.is_empty()).then_some(sentence))
}

fn keeps(cells: &[&Cell]) -> Vec<String> {
    // A check that only some scenarios put to the test has fewer runs behind it.
    let mut held: Map<(u64, String), Vec<Check>> = Map::default();
    for (check, tallies) in tested(cells).iter().filter(|it| is_kept(it.1)) {
        let bounds = tallies.iter().filter_map(|it| it.bound);
        let bound = match bounds.map(|it| it.to_string()).dedup().exactly_one() {
            Ok(bound) => format!("of up to {bound}"),
            Err(_) => "within each search's bound".to_owned(),
        };
        held.entry((runs(tallies), bound)).or_default().push(*check);
    }
    let sentence = |((runs, bound), checks): (&(u64, String), _)| {
        let (runs, checks) = (counted(*runs, "run"), listed(checks));
        format!("Held in {runs}, and in every run {bound}: {checks}.")
    };
    held.iter().map(sentence).collect()
}

fn not_seen(cells: &[&Cell]) -> Vec<String> {
    let (mut held, mut undecided) = (Map::<u64, Vec<Check>>::default(), Vec::new());
    for (check, tallies) in tested(cells) {
        if is_kept(&tallies) || tallies.iter().any(|it| it.verified == Verdict::Violated) {
            continue;
        }
        match tallies.iter().any(|it| it.unknown_seeds > 0) {
            true => undecided.push(check),
            false => held.entry(runs(&tallies)).or_default().push(check),
        }
    }
    let sentence = |(runs, checks)| {
        let (runs, checks) = (counted(runs, "run"), listed(checks));
        format!("Held in {runs}, and not verified: {checks}.")
    };
    let undecided = (!undecided.is_empty()).then(|| format!("Undecided: {}.", listed(undecided)));
    held.into_iter().map(sentence).chain(undecided).collect()
}

/// For reads and for writes, the median and the tail in the scenario where that is longest.
fn latency(cells: &[&Cell]) -> Vec<String> {
    let sentence = |(kind, median, tail): (&str, Metric, Metric)| {
        let of = |cell: &Cell| cell.mean(tail.clone());
        let measured = cells
            .iter()
            .rev()
            .filter(|it| it.metrics.contains_key(&tail));
        let worst = measured.max_by(|a, b| of(a).total_cmp(&of(b)))?;
        let [half, most] = [worst.mean(median), of(worst)].map(|it| Unit::Milliseconds.show(it));
        let mut text = format!("{kind} take {half} at the median and {most} at p99");
        if cells.len() > 1 {
            text += &format!(" in {}", worst.scenario);
        }
        if let Some(calm) = worst.control.get(&tail) {
            text += &format!(" ({} with no fault)", Unit::Milliseconds.show(*calm));
        }
        Some(text + ".")
    };
    let kinds = [
        ("Reads", Metric::ReadP50, Metric::ReadP99),
        ("Writes", Metric::WriteP50, Metric::WriteP99),
    ];
    kinds.into_iter().filter_map(sentence).collect()
}

fn runs(tallies: &[&CheckTally]) -> u64 {
    tallies.iter().map(|tally| tally.seeds).sum()
}

fn is_kept(tallies: &[&CheckTally]) -> bool {
    (tallies.iter()).all(|it| it.verified == Verdict::Holds && it.unknown_seeds == 0)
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
