//! Refutes a long history by a short stretch of it.
//!
//! A search that is stuck late in a history must retry every earlier choice before it can say no.
//! But if the operations just before that point fit no order from any starting value, none will help.

use super::Failure;
use super::model::any_appends;
use super::search::search;
use crate::history::{Access, Effect};

/// How many operations the windows reach back.
const LENGTHS: [usize; 5] = [4, 16, 64, 256, 1024];

/// Whether some stretch of `accesses` that ends at event `end` is shown to fit no order.
pub(super) fn refutes(accesses: &[Access], values: usize, end: u32, budget: u64) -> bool {
    if any_appends(accesses) {
        // There is no list of the strings that the key could start with.
        return false;
    }
    let begun = &accesses[..accesses.partition_point(|access| access.invoked < end)];
    LENGTHS
        .into_iter()
        .filter_map(|length| begun.len().checked_sub(length))
        .any(|first| {
            let mut window = relaxed(begun, begun[first].invoked, end);
            // Values that nothing looks for are all alike, so one new value stands for them.
            let looked_for = window.iter().filter_map(|it| it.effect.looks_for());
            let mut starts: Vec<_> = looked_for.chain([values as u32]).collect();
            starts.sort_unstable();
            starts.dedup();
            // Setting a search up costs a step for each operation and value.
            let share = budget / (LENGTHS.len() * starts.len()) as u64;
            let Some(share) = share.checked_sub((window.len() + values) as u64) else {
                return false;
            };
            starts.into_iter().all(|start| {
                window[0].effect = Effect::Write(start);
                let result = search(&window, values + 1, &[], share);
                matches!(result, Err(Failure::Conflict(_)))
            })
        })
}

/// A first write, to set the starting value, and then what may happen between events `start` and
/// `end`. An operation that reaches outside may have taken effect there, so it becomes uncertain.
fn relaxed(accesses: &[Access], start: u32, end: u32) -> Vec<Access> {
    let mut window = vec![Access {
        op: 0,
        invoked: 1,
        completed: 2,
        effect: Effect::Write(0),
    }];
    for mut access in accesses.iter().copied().filter(|it| it.completed > start) {
        if access.invoked < start || access.completed > end {
            access.completed = u32::MAX;
        }
        // Events move up by two, to make room for the first write.
        access.invoked += 2;
        access.completed = access.completed.saturating_add(2);
        if access.is_certain() || !access.effect.only_observes() {
            window.push(access);
        }
    }
    window
}
