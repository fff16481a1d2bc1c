//! `converges`: a key's live primaries hold the same values at the end.

use super::tally::Tally;
use super::{Role, Witness};
use crate::history::{History, KeyId, OpId, ValueId};

/// Whether two replicas hold the same values, in any order. A tombstone equals absence.
fn same(a: &[ValueId], b: &[ValueId]) -> bool {
    let live = |values: &[ValueId]| {
        let mut live = values.to_vec();
        live.retain(|&value| value != ValueId::ABSENT);
        live.sort_unstable();
        live.dedup();
        live
    };
    a == b || live(a) == live(b)
}

pub(super) fn check(history: &History, key: KeyId, ops: &[OpId], tally: &mut Tally) {
    let is_stored = |&op: &OpId| history[op].is_ok() || history.endings.is_kept(op);
    tally.apply(ops.iter().any(is_stored));
    // Each copy expires in its own time.
    let is_expiring = (history.endings.expiries(ops)).any(|it| history.endings.is_kept(it.0));
    let counts = |(_, values): &(u16, &[ValueId])| !is_expiring || *values != [ValueId::ABSENT];
    let mut replicas = history.final_replicas(key).filter(counts);
    let Some((node, values)) = replicas.next() else {
        return;
    };
    let Some((other_node, others)) = replicas.find(|(_, others)| !same(values, others)) else {
        return;
    };
    tally.apply(true);
    tally.offence(key.0, || {
        let [one, other] = [values, others].map(|it| history.describe_values(it));
        let last_write = |values: &[ValueId]| {
            let wrote =
                |&op: &OpId| history[op].kind.writes() && values.contains(&history[op].value);
            ops.iter().copied().rfind(wrote)
        };
        let clause = format!("node {node} ends with {one} and node {other_node} with {other}");
        let survivors = [values, others].into_iter().filter_map(last_write);
        Witness::on(history, key, &clause).with(Role::Survivor, survivors)
    });
}
