//! A failure's cause, as far as its witness and the run's faults tell it without a rerun.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::check::{Role, Witness};
use crate::history::{History, Kind, Op, ValueId};
use crate::run::Run;
use crate::scenario::{Check, ScopedCheck};

/// Faults that do harm in the same way. The earlier are the likelier to be to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    /// `lose`, `wipe`, `power_off` and `force_remove`.
    #[strum(to_string = "lost data")]
    LostData,
    /// `partition` and `cut`.
    #[strum(to_string = "a split")]
    Split,
    /// `stop`, `kill` and `pause`.
    #[strum(to_string = "a node down")]
    Outage,
    /// `link`, `hold` and `drop`.
    #[strum(to_string = "late or lost messages")]
    Messages,
    /// `disk`.
    #[strum(to_string = "a bad disk")]
    Disk,
    /// `cpu`.
    #[strum(to_string = "a slow CPU")]
    Cpu,
    /// `join`, `leave`, `replace` and `down`.
    #[strum(to_string = "a change of members")]
    Membership,
    /// `skew`.
    #[strum(to_string = "a wrong clock")]
    Clock,
}

impl Family {
    /// The family of a step's `do`, if that is a fault.
    pub fn of(action: &str) -> Option<Family> {
        Some(match action {
            "lose" | "wipe" | "power_off" | "force_remove" => Family::LostData,
            "partition" | "cut" => Family::Split,
            "stop" | "kill" | "pause" => Family::Outage,
            "link" | "hold" | "drop" => Family::Messages,
            "disk" => Family::Disk,
            "cpu" => Family::Cpu,
            "join" | "leave" | "replace" | "down" => Family::Membership,
            "skew" => Family::Clock,
            _ => return None,
        })
    }
}

const OLDER_WINS: &str = "an older write wins";

pub(super) fn witness<'a>(run: &'a Run, check: &ScopedCheck) -> Option<&'a Witness> {
    run.finding(check)?.witness.as_ref()
}

/// What went wrong, in a few words that are the same for every failure of its kind.
pub(super) fn symptom(check: Check, witness: &Witness, history: &History) -> String {
    if let Some(own) = &witness.symptom {
        return own.clone();
    }
    let op = |role| witness.op(role).map(|id| &history[id]);
    if let Some(failed) = op(Role::Failed) {
        let error = history.error(failed).unwrap_or("no answer");
        return format!("a request ends in {error}");
    }
    let words = match (op(Role::Lost), op(Role::Read)) {
        (Some(lost), _) => loss(lost, op(Role::Survivor)),
        (_, Some(read)) if read.kind == Kind::Read => match history.returned(read) {
            [] | [ValueId::ABSENT] => "a read finds nothing",
            [_, _, ..] if check == Check::Linearizable => "a read returns siblings",
            _ if op(Role::Returned).is_some_and(|write| !write.is_ok()) => {
                "a read returns a write that failed"
            }
            _ => "a read returns an old value",
        },
        _ => match check {
            Check::ScansComplete | Check::ScansSnapshot => "a scan is wrong",
            Check::JobsExact => "a job is wrong",
            Check::CountersExact => "a count is wrong",
            Check::Converges => "replicas differ",
            _ => "operations fit no order",
        },
    };
    words.to_owned()
}

fn loss(lost: &Op, survivor: Option<&Op>) -> &'static str {
    match survivor {
        None => "nothing remains",
        Some(survivor) if !survivor.is_ok() => "a write that failed wins",
        Some(survivor) if survivor.acknowledged() < lost.invoked => OLDER_WINS,
        Some(_) => "a write that never saw it wins",
    }
}

/// The likeliest family among the faults that were in force while the witness's operations ran.
pub(super) fn suspect(symptom: &str, witness: &Witness, history: &History) -> Option<Family> {
    if witness.symptom.is_some() {
        return None;
    }
    let ops = || witness.operations.iter().map(|it| &history[it.op]);
    let from = ops().map(|op| op.start).min().unwrap_or(0);
    let until = ops().map(|op| op.end).max().unwrap_or(u64::MAX);
    let is_final = witness.op(Role::Read).is_none() && witness.op(Role::Failed).is_none();
    let families = history.faults.iter().filter_map(|fault| {
        let family = Family::of(&fault.kind)?;
        let overlaps = fault.start <= until && fault.end.is_none_or(|end| end >= from);
        // Data that is lost after the last operation is still missing at the end.
        (overlaps || is_final && family == Family::LostData && fault.start >= from)
            .then_some(family)
    });
    families.min_by_key(|&family| (family != Family::Clock || symptom != OLDER_WINS, family))
}

/// A message without the numbers that differ from seed to seed.
pub(super) fn without_numbers(message: &str) -> String {
    let is_number = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    let masked = |word| if is_number(word) { "#" } else { word };
    message.split(' ').map(masked).dedup().join(" ")
}
