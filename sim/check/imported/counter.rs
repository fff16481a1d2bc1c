//! Jepsen's and Maelstrom's counter tests: each read is within what the adds allow.

use std::ops::RangeInclusive;

use super::{Assessment, conclude};
use crate::check::counters::{Bounds, allowed};
use crate::check::tally::Tally;
use crate::check::{Role, Witness};
use crate::history::file::{Collection, Imported, Reading, StaleReads};
use crate::words::counted;

/// The most ranges that [`totals`] keeps apart.
const MOST_RANGES: usize = 1024;

pub(super) fn check(history: &Imported, first: i64, keys: &[Collection<i64, i64>]) -> Assessment {
    let marked = keys
        .iter()
        .flat_map(|counter| &counter.reads)
        .any(|read| read.is_final);
    let may_lag = history
        .options
        .stale_reads
        .map_or(marked, |rule| rule == StaleReads::Allowed);
    let (mut tally, mut judged) = (Tally::default(), false);
    // Reads that lack an earlier add and are not final, and those that are wrong in any other way.
    let (mut stale, mut wrong) = (0, 0);
    for (counter, key) in keys.iter().zip(0..) {
        let adds = || counter.adds.iter().filter(|add| !add.failed);
        let start = [(0, first)].into_iter();
        let bounds = Bounds::new(
            start
                .clone()
                .chain(adds().map(|add| (add.invoked, add.value))),
            start.chain(adds().map(|add| (add.acknowledged, add.value))),
        );
        let last_add = adds().map(|add| add.invoked).max().unwrap_or(0);
        // A log has no marks, so there a final read is one with which a process ends.
        let is_final = |read: &Reading<i64>| match marked {
            true => read.is_final,
            false => read.is_last && read.invoked > last_add,
        };
        let settled = adds()
            .map(|add| {
                if add.acknowledged == u32::MAX {
                    add.invoked
                } else {
                    add.acknowledged
                }
            })
            .max();
        let totals = may_lag.then(|| totals(first, counter));
        for read in &counter.reads {
            let count = i128::from(read.value);
            let (fresh, lagging) = (
                bounds.between(read.invoked, read.completed),
                bounds.between(1, read.completed),
            );
            let must_be_fresh = !may_lag || is_final(read);
            judged |= must_be_fresh;
            let in_gap = must_be_fresh
                && settled < Some(read.invoked)
                && totals
                    .as_ref()
                    .is_some_and(|totals| !totals.iter().any(|range| range.contains(&count)));
            if fresh.contains(&count) && !in_gap {
                continue;
            }
            let only_stale = lagging.contains(&count) && !is_final(read);
            *(if only_stale { &mut stale } else { &mut wrong }) += 1;
            if must_be_fresh || !only_stale {
                tally.offence(read.completed, || {
                    let limit = match must_be_fresh {
                        true if fresh.contains(&count) => {
                            "no choice among its uncertain increments gives that".into()
                        }
                        true => allowed(fresh),
                        false => allowed(lagging),
                    };
                    let clause = format!(
                        "the read invoked on line {} returned {count}, but {limit}",
                        read.line
                    );
                    Witness::in_file(history, key, &clause).with_line(Role::Read, read.line)
                });
            }
        }
    }
    let note = match (stale, wrong) {
        (0, _) => None,
        _ if may_lag => Some(format!(
            "{} before the final ones lacked an earlier add. Maelstrom allows that, and Jepsen's `counter` checker does not (--stale-reads forbidden).",
            counted(stale, "read")
        )),
        (_, 0) => Some("These reads are only stale, and none is final. Maelstrom's counter tests allow that (--stale-reads allowed).".into()),
        _ => None,
    };
    let lack = if may_lag {
        "no final read succeeded"
    } else {
        "no read succeeded"
    };
    Assessment {
        finding: conclude(tally, (!judged).then_some(lack)),
        notes: note.into_iter().collect(),
    }
}

/// The totals of all acknowledged adds and any choice of the uncertain ones. If there are too many
/// gaps between them, those are filled.
fn totals(first: i64, counter: &Collection<i64, i64>) -> Vec<RangeInclusive<i128>> {
    let adds = counter.adds.iter().filter(|add| !add.failed);
    let (certain, uncertain): (Vec<_>, Vec<_>) = adds.partition(|add| add.acknowledged != u32::MAX);
    let sum = certain
        .iter()
        .fold(i128::from(first), |sum, add| sum + i128::from(add.value));
    let mut ranges = vec![(sum, sum)];
    for add in uncertain {
        let by = i128::from(add.value);
        let moved: Vec<_> = ranges
            .iter()
            .map(|(low, high)| (low + by, high + by))
            .collect();
        ranges.extend(moved);
        ranges.sort();
        let fill = ranges.len() > 2 * MOST_RANGES;
        ranges.dedup_by(|next, kept| {
            let joins = fill || next.0 <= kept.1 + 1;
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
    }
    ranges.into_iter().map(|(low, high)| low..=high).collect()
}
