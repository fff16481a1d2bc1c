//! Linearizability of a history from a file.

use super::{Failure, Linearizable, out_of_steps};
use crate::check::grouping::{Groups, Numbering};
use crate::check::tally::Tally;
use crate::check::{Finding, Witness};
use crate::history::file::Imported;
use crate::history::{Access, OpId};

/// The search's usual budget for each key: a few seconds, and under a gigabyte.
pub const DEFAULT_STEPS: u64 = 100_000_000;

/// Whether each key's operations fit some order, searching at most `steps` steps for each.
/// The count is of keys that fit none, and the witness names operations by their lines.
pub fn check_imported(history: &Imported, steps: u64) -> Finding {
    let keyed = history
        .accesses
        .iter()
        .zip(0u32..)
        .map(|((key, _), position)| (*key as usize, position));
    let by_key = Groups::new(history.key_count(), keyed);
    let original = |position: u32| &history.accesses[position as usize].1;
    let (mut checker, mut tally) = (Linearizable::default(), Tally::default());
    let mut numbering = Numbering::new(history.value_count());
    let (mut accesses, mut texts) = (Vec::new(), Vec::new());
    for key in 0..history.key_count() as u32 {
        numbering.clear();
        accesses.clear();
        accesses.extend(by_key.get(key as usize).iter().map(|&op| {
            Access {
                op,
                effect: original(op)
                    .effect
                    .renumbered(|value| numbering.number(value)),
                ..*original(op)
            }
        }));
        texts.clear();
        texts.extend(
            numbering
                .values()
                .iter()
                .map(|&value| history.value_bytes(value)),
        );
        let witness = |clause: String| match history.describe_key(key) {
            Some(name) => Witness {
                key: Some(name.clone()),
                ..Witness::new(&format!("on key {name}, {clause}"))
            },
            None => Witness::new(&clause),
        };
        match checker.decide(&accesses, texts.len(), &texts, steps) {
            Ok(()) => {}
            Err(Failure::OutOfSteps(_)) => tally.undecided(key, || witness(out_of_steps(steps))),
            Err(Failure::Conflict(conflict)) => {
                tally.offence(original(conflict.offender()).completed, || {
                    let mut witness = conflict.cast(witness(
                        conflict.clause(|op| history.describe(original(op))),
                    ));
                    witness
                        .operations
                        .iter_mut()
                        .for_each(|involved| involved.op = OpId(original(involved.op.0).op));
                    witness
                })
            }
        }
    }
    tally.finish()
}
