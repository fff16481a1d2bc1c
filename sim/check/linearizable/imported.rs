//! Linearizability of a history from a file.

use super::{Conflict, Failure, Linearizable, out_of_steps};
use crate::check::grouping::{Groups, Numbering};
use crate::check::tally::Tally;
use crate::check::{Finding, Role, Witness};
use crate::history::file::Imported;
use crate::history::{Access, Effect};

/// Whether each key's operations among `keyed` fit some order, searching at most `steps` steps for
/// each. The count is of keys that fit none, and the witness names operations by their lines.
pub fn check_registers(history: &Imported, keyed: &[(u32, Access)], steps: u64) -> Finding {
    let keys = keyed.iter().map(|(key, _)| *key as usize);
    let by_key = Groups::new(history.key_count(), keys.zip(0u32..));
    let original = |position: u32| &keyed[position as usize].1;
    let (mut checker, mut tally) = (Linearizable::default(), Tally::default());
    let mut numbering = Numbering::new(history.value_count());
    let (mut accesses, mut texts) = (Vec::new(), Vec::new());
    for key in 0..history.key_count() as u32 {
        let ops = by_key.get(key as usize);
        numbering.clear();
        accesses.clear();
        accesses.extend(ops.iter().map(|&op| {
            let mut access = Access {
                op,
                ..*original(op)
            };
            access.effect = access.effect.renumbered(|value| numbering.number(value));
            access
        }));
        texts.clear();
        texts.extend(numbering.values().iter().map(|&it| history.value_bytes(it)));
        match checker.decide(&accesses, texts.len(), &texts, steps) {
            Ok(()) => {}
            Err(Failure::OutOfSteps(_)) => tally.undecided(key, || {
                let clause = out_of_steps(steps) + "; a larger --steps may settle it";
                Witness::in_file(history, key, &clause)
            }),
            Err(Failure::Conflict(conflict)) => {
                let offender = original(conflict.offender());
                tally.offence(offender.completed, || {
                    let mut clause = conflict.clause(|op| history.describe(original(op)));
                    let around = match conflict {
                        Conflict::Stuck { .. } => {
                            rivals(offender, ops.iter().map(|&op| original(op)))
                        }
                        _ => [None; 2],
                    };
                    let roles = [
                        (Role::Returned, "that value was last offered by"),
                        (Role::Missed, "it began after"),
                    ];
                    let mut cast = conflict.cast(Witness::default());
                    for involved in &mut cast.operations {
                        involved.op.0 = original(involved.op.0).op;
                    }
                    for (access, (role, relation)) in around.into_iter().zip(roles) {
                        if let Some(access) = access {
                            clause += &format!("; {relation} {}", history.describe(access));
                            cast = cast.with_line(role, access.op);
                        }
                    }
                    Witness {
                        operations: cast.operations,
                        ..Witness::in_file(history, key, &clause)
                    }
                })
            }
        }
    }
    tally.finish()
}

/// Of a key's operations: the last that could have written the value which `stuck` needs, and the
/// last before `stuck` that left a value which it cannot follow.
fn rivals<'a>(
    stuck: &Access,
    accesses: impl DoubleEndedIterator<Item = &'a Access> + Clone,
) -> [Option<&'a Access>; 2] {
    let Some(value) = stuck.effect.looks_for() else {
        return [None; 2];
    };
    let needs = !matches!(stuck.effect, Effect::Differs(_));
    let others = accesses.rev().filter(|access| access.op != stuck.op);
    let source = others.clone().find(|access| {
        let writes =
            access.effect.leaves() == Some(value) && access.effect.looks_for() != Some(value);
        needs && writes && access.invoked < stuck.completed
    });
    let mut earlier = others.filter(|access| access.completed < stuck.invoked);
    let obstacle = earlier.find(|access| match access.effect {
        Effect::Append(_) => true,
        effect => effect.leaves().is_some_and(|left| (left == value) != needs),
    });
    [source, obstacle]
}
