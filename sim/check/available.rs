//! `available`: every request to a running node succeeds.

use super::tally::Tally;
use super::{Finding, Role, Witness};
use crate::history::{History, Op, Outcome};

/// Whether an operation counts towards availability and latency: it ended, on a running node.
pub(super) fn counts(op: &Op) -> bool {
    op.node_running && op.outcome != Outcome::Open
}

pub(super) fn check(history: &History) -> Finding {
    let mut tally = Tally::default();
    for (id, op) in history.iter().filter(|(_, op)| counts(op) && !op.is_ok()) {
        tally.offence(op.completed, || {
            let error = history.error(op).unwrap_or_default();
            let clause = format!(
                "{} failed with {error}, although the node was running",
                history.describe(id)
            );
            let witness = op.key().map_or_else(
                || Witness::new(&clause),
                |key| Witness::on(history, key, &clause),
            );
            witness.with(Role::Failed, [id])
        });
    }
    tally.finish()
}
