//! `no-lost-writes` and `no-lost-updates`, which count the fates of acknowledged writes.

use ringsim_store::protocol::trace::Why;

use super::evidence::Evidence;
use super::fates::{Fate, Fates, Loss, Written};
use super::{Check, Role, Witness};
use crate::history::ValueId;
use crate::words::seconds;

/// `remaining` is the key's final state.
pub(super) fn check(fates: &Fates<'_>, remaining: &[ValueId], evidence: &mut Evidence) {
    let mut any_acknowledged = false;
    for write in fates.acknowledged() {
        any_acknowledged = true;
        let (check, loss) = match write.fate {
            Fate::Kept | Fate::Replaced => continue,
            Fate::LostWrite(loss) => (Check::NoLostWrites, loss),
            Fate::LostUpdate(to) => (Check::NoLostUpdates, Loss::GaveWay(to)),
        };
        // The loss itself is a plainer witness than the earlier changes that went with it.
        let rank = fates.history[write.op].completed | u32::from(write.carrier().is_some()) << 31;
        evidence[check].offence(rank, || witness(fates, write, loss, remaining));
    }
    if !fates.is_empty() {
        evidence[Check::NoLostWrites].apply(any_acknowledged);
        evidence[Check::NoLostUpdates].apply(any_acknowledged);
    }
}

fn witness(fates: &Fates<'_>, write: &Written, loss: Loss, remaining: &[ValueId]) -> Witness {
    let history = fates.history;
    let (how, survivor) = match loss {
        Loss::GaveWay(to) => {
            let which = match fates.is_older(to, write.op) {
                true => "is older",
                false => "had not seen it",
            };
            let to_what = history.describe(to);
            (format!("it gave way to {to_what}, which {which}"), Some(to))
        }
        Loss::Undone(by) => (format!("{} outlived it", history.describe(by)), Some(by)),
        Loss::Destroyed(why, fault) => {
            let how = match why {
                Why::PowerLost => "it had not reached the disk",
                Why::Forgotten => "it was only in memory",
                _ => "its data was destroyed",
            };
            let fault = fault.and_then(|fault| history.faults.get(fault.index()));
            let when =
                fault.map(|it| format!(" at `{} {}` ({})", it.kind, it.label, seconds(it.start)));
            (how.to_owned() + &when.unwrap_or_default(), None)
        }
        Loss::Missing => ("its replicas lack it".to_owned(), None),
    };
    let carried =
        (write.carrier()).map(|it| format!(" and carried on by {}", history.describe(it)));
    let clause = format!(
        "{} was acknowledged{}, but {how}; the key ends as {}",
        history.describe(write.op),
        carried.unwrap_or_default(),
        history.describe_values(remaining)
    );
    Witness::on(history, fates.key, &clause)
        .with(Role::Lost, [write.op])
        .with(Role::Survivor, survivor)
        .with(Role::Related, write.carrier())
}
