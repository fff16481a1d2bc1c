//! `available`: every request succeeds, or is answered with a conflict.

use super::tally::Tally;
use super::{Role, Witness};
use crate::history::{History, Op, OpId};

pub(super) fn check<'h>(
    history: &History,
    ops: impl Iterator<Item = (OpId, &'h Op)>,
    tally: &mut Tally,
) {
    for (id, op) in ops {
        tally.apply(op.has_ended());
        if op.was_served() || !op.has_ended() {
            continue;
        }
        tally.offence(op.completed, || {
            let error = history.error(op).unwrap_or_default();
            let node = match op.node_running {
                true => "although the node was running",
                false => "as the node was down or frozen",
            };
            let clause = format!("{} failed with {error}, {node}", history.describe(id));
            let witness = match op.key() {
                Some(key) => Witness::on(history, key, &clause),
                None => Witness::new(&clause),
            };
            witness.with(Role::Failed, [id])
        });
    }
}
