//! Whether an anomaly lasted.

use super::reason::{Mechanism, Reason};
use super::subject::Subject;
use crate::check::{Check, Fate, Loss, Role, fates};
use crate::history::{History, Kind, Op, OpId, ValueId};
use crate::words::seconds;

/// Whether the subject lasted to the end of the run, and that in a sentence, if the run shows it.
pub(super) fn of(history: &History, subject: &Subject, why: &[Reason]) -> Option<(bool, String)> {
    let cause = why.iter().find(|it| it.mechanism != Mechanism::Ordinary)?;
    let end = subject.key.and_then(|key| history.final_values(key));
    let ending = end.map(|it| format!("the key ends as {}", history.describe_values(it)));
    let (lasted, how) = match subject.ops.first().map(|it| (&history[it.op], it.role)) {
        _ if subject.check() == Some(Check::Converges) => (
            true,
            "they still differ once the cluster is quiet".to_owned(),
        ),
        Some((op, Role::Failed)) => after_failure(history, op)?,
        Some((op, _)) if op.key().is_none() => why.iter().find_map(|it| it.sequel.clone())?,
        Some((op, Role::Read)) if let Some(write) = gone_for_good(history, subject, op) => {
            let write = history.describe_briefly(write);
            (
                true,
                format!("the {write} is lost for good, and {}", ending?),
            )
        }
        Some((op, Role::Read)) if !op.kind.writes() => {
            let (own, read) = (
                (history.returned(op), history.number(op)),
                subject.offender()?,
            );
            // An ending that only looks the same, since a client wrote it, is not the anomaly's.
            let is_kept =
                |&it: &OpId| history[it].kind == Kind::Delete || history.endings.is_kept(it);
            let is_delete =
                |it: &&Op| it.kind == Kind::Delete && it.key() == op.key() && it.is_ok();
            let delete =
                (history.ops().iter().filter(is_delete)).find(|it| it.completed > op.invoked);
            let is_same_write = match own.0 {
                [] | [ValueId::ABSENT] => delete.is_none(),
                _ => history.shown.of(read).iter().all(is_kept),
            };
            let lasted = match (cause.mechanism, subject.named(Role::Returned)) {
                (Mechanism::FailedWriteStored, Some(write)) => history.endings.is_kept(write),
                _ if own.0.len() > 1 && subject.named(Role::Missed).is_none() => {
                    let shown = history.shown.of(read).iter();
                    shown.filter(|it| history.endings.is_kept(**it)).count() > 1
                }
                _ if op.kind != Kind::ReadCounter => own.0 == end? && is_same_write,
                _ => own.1 == end?.last().and_then(|it| history.value_number(*it)),
            };
            let is_other = |it: &Op| (history.returned(it), history.number(it)) != own;
            let other = repeats(history, op).find(|it| it.is_ok() && is_other(it));
            let other = other.filter(|_| !lasted).map(|it| seconds(it.start));
            let other = other.map(|at| format!("the read at {at} got another answer, and "));
            let since = if !lasted && own.0 == end? {
                ", by a later write"
            } else {
                ""
            };
            (lasted, other.unwrap_or_default() + &ending? + since)
        }
        _ => (true, ending?),
    };
    let verb = if lasted { "lasted" } else { "did not last" };
    Some((lasted, format!("It {verb}: {how}.")))
}

/// The write that `read` missed, if no later reply had it and it was lost.
fn gone_for_good(history: &History, subject: &Subject, read: &Op) -> Option<OpId> {
    let write = subject.named(Role::Missed)?;
    let returned = history.shown.of(subject.offender()?);
    if history[write].kind == Kind::Delete {
        // A delete has been in vain only for as long as the value that came back is there.
        returned.iter().find(|it| history.endings.is_kept(**it))?;
    }
    let mut later = history.iter().filter(|it| it.1.invoked > read.completed);
    let is_seen = later.any(|(op, _)| history.shown.of(op).contains(&write));
    let (_, fate) = fates(history).into_iter().find(|it| it.0 == write)?;
    // If it gave way to a write that the read missed too, that loss is another matter.
    let is_lost = match fate {
        Fate::LostUpdate(to) | Fate::LostWrite(Loss::GaveWay(to)) => returned.contains(&to),
        Fate::LostWrite(_) => true,
        Fate::Kept | Fate::Replaced => false,
    };
    (is_lost && !is_seen).then_some(write)
}

/// The later operations of the same kind on the same key.
fn repeats<'a>(history: &'a History, own: &'a Op) -> impl Iterator<Item = &'a Op> + Clone {
    let later = history.ops().iter().filter(|it| it.invoked > own.completed);
    later.filter(|it| (it.kind, it.key()) == (own.kind, own.key()))
}

fn after_failure(history: &History, own: &Op) -> Option<(bool, String)> {
    let mut later = repeats(history, own).filter(|it| it.node == own.node);
    let such = format!("such request to node {}", own.node);
    match later.clone().find(|it| it.is_ok()) {
        Some(it) => Some((false, format!("at {} one {such} worked", seconds(it.start)))),
        None => (later.next()).map(|_| (true, format!("every later {such} failed too"))),
    }
}
