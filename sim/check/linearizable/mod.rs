//! `linearizable`: each key's operations fit some order of a single register.

mod demand;
mod imported;
mod model;
mod pending;
mod search;
#[cfg(test)]
mod tests;
mod window;
mod zones;

use ringsim_store::Map;

use super::freshness::StaleRead;
use super::key_log::KeyLog;
use super::tally::{Tally, read_returned};
use super::{Role, Witness};
use crate::history::{Access, Effect, Kind, OpId};
pub(super) use imported::check_registers;
use zones::Zones;

/// The search's budget for one key of a run, and what each of the key's operations adds to it.
const STEPS_PER_KEY: u64 = 1_000_000;
const STEPS_PER_OPERATION: u64 = 200;

/// Why no order exists. The numbers are operations; `None` is the initial state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Conflict {
    /// No write of the read's value had begun when the read ended.
    Unwritten { read: u32 },
    /// The value of `write` was in place once `established` ended, and still when `read` began. Yet
    /// another value was in place between the start of `other_begins` and the end of `other_ends`.
    Interrupted {
        read: u32,
        write: Option<u32>,
        established: Option<u32>,
        other_write: Option<u32>,
        other_begins: u32,
        other_ends: u32,
    },
    /// Two compare-and-sets succeeded in replacing a value that was written only once.
    ReplacedTwice { first: u32, second: u32 },
    /// No order of the operations so far can include this one.
    Stuck { op: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Failure {
    Conflict(Conflict),
    /// The search gave up, having got no further than this operation.
    OutOfSteps(Option<Access>),
}

impl Conflict {
    /// The first [`Conflict::ReplacedTwice`] among `accesses`.
    fn of_swaps(accesses: &[Access]) -> Option<Conflict> {
        let mut writes = Map::from_iter([(0, 1)]);
        for value in accesses.iter().filter_map(|access| access.effect.sets()) {
            *writes.entry(value).or_default() += 1;
        }
        let mut replaced = Map::default();
        accesses.iter().find_map(|access| match access.effect {
            Effect::Swap(old, _) if access.is_certain() && writes.get(&old) == Some(&1) => {
                let (first, second) = (replaced.insert(old, access.op)?, access.op);
                Some(Conflict::ReplacedTwice { first, second })
            }
            _ => None,
        })
    }

    fn offender(self) -> u32 {
        match self {
            Conflict::Unwritten { read: op }
            | Conflict::Interrupted { read: op, .. }
            | Conflict::ReplacedTwice { second: op, .. }
            | Conflict::Stuck { op } => op,
        }
    }

    /// The conflict in words, given the words for an operation and its result.
    fn clause(self, describe: impl Fn(u32) -> String) -> String {
        match self {
            Conflict::Unwritten { read } => {
                format!("nothing had written the result of {}", describe(read))
            }
            Conflict::ReplacedTwice { first, second } => {
                let (first, second) = (describe(first), describe(second));
                format!("both {first} and {second} succeeded")
            }
            Conflict::Stuck { op } => format!(
                "no order of the operations before and around it allows {}",
                describe(op)
            ),
            Conflict::Interrupted {
                read,
                established,
                other_begins,
                other_ends,
                ..
            } => {
                let (read, other) = (describe(read), describe(other_begins));
                let first = established.map_or_else(|| "the initial state".to_owned(), &describe);
                if other_begins == other_ends {
                    format!(
                        "{read} went back to a value that had been replaced: {other} came after {first} and before that read"
                    )
                } else {
                    let ends = describe(other_ends);
                    format!(
                        "neither of two values can be the later one: {read} came after {ends}, but {other} came after {first}"
                    )
                }
            }
        }
    }

    /// Adds the conflict's operations to a witness.
    fn cast(self, witness: Witness) -> Witness {
        let witness = witness.with(Role::Read, [OpId(self.offender())]);
        match self {
            Conflict::Unwritten { .. } | Conflict::Stuck { .. } => witness,
            Conflict::ReplacedTwice { first, .. } => witness.with(Role::Missed, [OpId(first)]),
            Conflict::Interrupted {
                write,
                established,
                other_write,
                other_begins,
                other_ends,
                ..
            } => witness
                .with(Role::Returned, write.map(OpId))
                .with(Role::Missed, other_write.map(OpId))
                .with(Role::EarlierRead, [OpId(other_ends)])
                .with(Role::Related, established.map(OpId))
                .with(Role::Related, [OpId(other_begins)]),
        }
    }
}

#[derive(Default)]
pub(super) struct Linearizable {
    zones: Zones,
}

impl Linearizable {
    /// Decides one register. `texts` has the string of each of the `values` values, if any access appends.
    fn decide(
        &mut self,
        accesses: &[Access],
        values: usize,
        texts: &[&[u8]],
        budget: u64,
    ) -> Result<(), Failure> {
        match self.zones.check(accesses, values) {
            Ok(true) => Ok(()),
            Ok(false) => match search::search(accesses, values, texts, budget / 2) {
                Err(Failure::OutOfSteps(Some(stuck)))
                    if window::refutes(accesses, values, stuck.completed, budget / 2) =>
                {
                    Err(Failure::Conflict(Conflict::Stuck { op: stuck.op }))
                }
                result => result,
            },
            Err(conflict) => Err(Failure::Conflict(conflict)),
        }
    }

    /// Checks one key of a run. A stale read of it, if one is known, spares the search.
    pub fn check(&mut self, log: &KeyLog<'_>, stale: Option<StaleRead>, tally: &mut Tally) {
        // Writes alone fit any order.
        let swaps = |it: &Access| matches!(it.effect, Effect::Swap(..)) && it.is_certain();
        let has_seen = !log.reads.is_empty() || log.accesses.iter().any(swaps);
        tally.apply(has_seen);
        if !has_seen {
            return;
        }
        let history = log.history;
        if let Some(read) = log.read_with_siblings {
            let at = history[read].completed;
            return tally.offence(at, || {
                let values = history.returned(&history[read]).iter().take(2);
                let writes = values.filter_map(|&value| log.newest_explanation(&[value], at)?.op);
                let seen = read_returned(history, read);
                log.witness(&format!("{seen}, which a single register cannot hold"))
                    .with(Role::Read, [read])
                    .with(Role::Returned, writes)
            });
        }
        let budget = match stale {
            Some(_) => 0,
            None => STEPS_PER_KEY + STEPS_PER_OPERATION * log.accesses.len() as u64,
        };
        let stuck = |op| Conflict::of_swaps(&log.accesses).unwrap_or(Conflict::Stuck { op });
        let decision = self.decide(&log.accesses, log.value_count(), &[], budget);
        let conflict = match (decision, stale) {
            (Ok(()), _) => return,
            (Err(Failure::Conflict(Conflict::Stuck { op })), _) => stuck(op),
            (Err(Failure::Conflict(conflict)), _) => conflict,
            (Err(Failure::OutOfSteps(_)), Some(stale)) => stuck(stale.op.0),
            (Err(Failure::OutOfSteps(_)), None) => {
                return tally.undecided(log.key.0, || log.witness(&out_of_steps(budget)));
            }
        };
        tally.offence(history[OpId(conflict.offender())].completed, || {
            let describe = |op| match &history[OpId(op)] {
                read if read.kind == Kind::Read => {
                    let values = history.describe_values(history.returned(read));
                    format!("{} of {values}", history.describe(OpId(op)))
                }
                _ => history.describe(OpId(op)),
            };
            conflict.cast(log.witness(&conflict.clause(describe)))
        });
    }
}

fn out_of_steps(budget: u64) -> String {
    format!("the search for an order found no answer within its budget of {budget} steps")
}
