//! `no-failed-writes-read`: a read returns a write that was refused.

use ringsim_store::Map;

use super::Role;
use super::key_log::KeyLog;
use super::tally::{Tally, read_returned};
use crate::history::{History, OpId, Outcome, ValueId};

/// Whether a node answered the write with an error other than `timeout`.
fn refused(history: &History, write: OpId) -> bool {
    let op = &history[write];
    let answered = op.outcome == Outcome::Fail || op.node_running;
    answered && history.error(op).is_some_and(|error| error != "timeout")
}

pub(super) fn check(log: &KeyLog<'_>, tally: &mut Tally) {
    let history = log.history;
    // For each value that was refused: the first such write, and when the first other write of it began.
    let mut suspects: Map<ValueId, (OpId, u32)> = Map::default();
    for &write in log.failed.iter().filter(|&&write| refused(history, write)) {
        let value = history[write].value;
        suspects.entry(value).or_insert_with(|| {
            let alike = log.explanations(value, u32::MAX).iter();
            let mut alike = alike.map(|&at| &log.writes[at as usize]);
            let innocent =
                alike.find(|other| other.op.is_none_or(|other| !refused(history, other)));
            (write, innocent.map_or(u32::MAX, |other| other.invoked))
        });
    }
    if suspects.is_empty() {
        return;
    }
    for read in &log.reads {
        let mut returned = log.returned(read).iter().filter_map(|it| suspects.get(it));
        let only_refused = |&&(write, innocent): &&(OpId, u32)| {
            (history[write].invoked..innocent).contains(&read.completed)
        };
        let Some(&(write, _)) = returned.find(only_refused) else {
            continue;
        };
        tally.offence(read.completed, || {
            let (seen, put) = (read_returned(history, read.op), history.describe(write));
            let error = history.error(&history[write]).unwrap_or_default();
            log.witness(&format!("{seen}, although {put} was refused with {error}"))
                .with(Role::Read, [read.op])
                .with(Role::Returned, [write])
        });
    }
}
