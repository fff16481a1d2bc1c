//! Jepsen's and Maelstrom's counter tests: each read is within what the adds allow.

use std::{iter::once, ops::RangeInclusive};

use super::{Assessment, conclude};
use crate::check::counters::{Bounds, allowed};
use crate::check::tally::Tally;
use crate::check::{Role, Witness};
use crate::history::file::{Collection, Imported, Reading, StaleReads};
use crate::words::counted;

/// The most ranges that [`totals`] keeps apart.
const MOST_RANGES: usize = 1024;

pub(super) fn check(history: &Imported, first: i64, keys: &[Collection<i64, i64>]) -> Assessment {
    let marked = keys.iter().flat_map(|it| &it.reads).any(|it| it.is_final);
    let rule = history.options.stale_reads;
    let may_lag = rule.map_or(marked, |rule| rule == StaleReads::Allowed);
    let (mut tally, mut judged) = (Tally::default(), false);
    // Reads that lack an earlier add and are not final, and those that are wrong in any other way.
    let (mut stale, mut wrong) = (0, 0);
    for (counter, key) in keys.iter().zip(0..) {
        let adds = || counter.adds.iter().filter(|add| !add.failed);
        let bounds = Bounds::new(
            once((0, first)).chain(adds().map(|add| (add.invoked, add.value))),
            once((0, first)).chain(adds().map(|add| (add.acknowledged, add.value))),
        );
        let last_add = adds().map(|add| add.invoked).max().unwrap_or(0);
        // A log has no marks, so there a final read is one with which a process ends.
        let is_final = |read: &Reading<i64>| match marked {
            true => read.is_final,
            false => read.is_last && read.invoked > last_add,
        };
        let acknowledgements = adds().map(|add| add.acknowledged);
        let last_acknowledged = acknowledgements.filter(|&at| at != u32::MAX).max();
        let settled = last_add.max(last_acknowledged.unwrap_or(0));
        let totals = may_lag.then(|| totals(first, counter));
        for read in &counter.reads {
            let count = i128::from(read.value);
            let fresh = bounds.between(read.invoked, read.completed);
            let lagging = bounds.between(1, read.completed);
            let must_be_fresh = !may_lag || is_final(read);
            judged |= must_be_fresh;
            let lacks = |totals: &[RangeInclusive<_>]| !totals.iter().any(|it| it.contains(&count));
            let in_gap =
                must_be_fresh && settled < read.invoked && totals.as_deref().is_some_and(lacks);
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
                    let line = read.line;
                    let clause =
                        format!("the read invoked on line {line} returned {count}, but {limit}");
                    Witness::in_file(history, key, &clause).with_line(Role::Read, line)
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
    let lack = match may_lag {
        true => "no final read succeeded",
        false => "no read succeeded",
    };
    conclude(tally, (!judged).then_some(lack), note)
}

/// The totals of all acknowledged adds and any choice of the uncertain ones. If there are too many
/// gaps between them, those are filled.
fn totals(first: i64, counter: &Collection<i64, i64>) -> Vec<RangeInclusive<i128>> {
    let adds = counter.adds.iter().filter(|add| !add.failed);
    let (certain, uncertain): (Vec<_>, Vec<_>) = adds.partition(|add| add.acknowledged != u32::MAX);
    let added: i128 = certain.iter().map(|add| i128::from(add.value)).sum();
    let sum = i128::from(first) + added;
    let mut ranges = vec![(sum, sum)];
    for add in uncertain {
        let by = i128::from(add.value);
        let moved = Vec::from_iter(ranges.iter().map(|(low, high)| (low + by, high + by)));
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
