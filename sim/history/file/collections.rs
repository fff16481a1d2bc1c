//! What a file's operations say of sets and counters.

use ringsim_store::Map;

use super::datum::Datum;
use super::edn::Problem;
use super::import::Values;
use super::meaning::Function;
use super::pairing::{Ending, Pairing};
use super::registers::returned;

/// The operations on one key, to which `A` is added and which reads as `R`.
#[derive(Debug, Default)]
pub(crate) struct Collection<A, R> {
    pub adds: Vec<Add<A>>,
    /// The reads that succeeded.
    pub reads: Vec<Reading<R>>,
}

/// An add. Its times are positions among all events.
#[derive(Debug)]
pub(crate) struct Add<A> {
    pub value: A,
    /// The line of its invocation.
    pub line: u32,
    pub invoked: u32,
    /// `u32::MAX` unless it succeeded.
    pub acknowledged: u32,
    pub failed: bool,
}

/// A read that succeeded. Its times are positions among all events.
#[derive(Debug)]
pub(crate) struct Reading<R> {
    pub value: R,
    /// The line of its invocation.
    pub line: u32,
    pub invoked: u32,
    pub completed: u32,
    /// Whether the file marks it as coming after the system has settled.
    pub is_final: bool,
    /// Whether its process sent nothing after it.
    pub is_last: bool,
}

/// Each key's set. A read's elements are in ascending order of their numbers.
pub(super) fn sets(
    pairing: &mut Pairing<'_>,
    values: &mut Values,
) -> Result<Vec<Collection<u32, Vec<u32>>>, Problem> {
    let members = |values: &mut Values, read: Datum<'_>| match read {
        Datum::Nil => Ok(Vec::new()),
        Datum::List(items) => {
            let mut members: Vec<_> = items.iter().map(|item| values.number(item)).collect();
            members.sort_unstable();
            members.dedup();
            Ok(members)
        }
        other => Err(format!(
            "the value is {other}, and must be a set or list of elements"
        )),
    };
    let element = |values: &mut Values, added: Datum<'_>| Ok(values.number(&added));
    collect(pairing, values, element, members)
}

/// Each key's counter.
pub(super) fn counters(pairing: &mut Pairing<'_>) -> Result<Vec<Collection<i64, i64>>, Problem> {
    let amount = |_: &mut (), added: Datum<'_>| match added {
        Datum::Nil => Err("this add has no amount".into()),
        added => count(added),
    };
    collect(pairing, &mut (), amount, |_, read| count(read))
}

/// A counter's value, which is 0 if it is missing.
pub(super) fn count(value: Datum<'_>) -> Result<i64, String> {
    match value {
        Datum::Nil => Ok(0),
        Datum::Int(count) => Ok(count),
        other => Err(format!(
            "the value is {other}, and must be a whole number of 64 bits"
        )),
    }
}

fn collect<A: Default, R: Default, T>(
    pairing: &mut Pairing<'_>,
    table: &mut T,
    added: impl Fn(&mut T, Datum<'_>) -> Result<A, String>,
    read: impl Fn(&mut T, Datum<'_>) -> Result<R, String>,
) -> Result<Vec<Collection<A, R>>, Problem> {
    let mut keys: Vec<Collection<A, R>> = Vec::new();
    // Where each process's latest operation is among the reads, if it is one.
    let mut latest = Map::default();
    pairing.read(|operation| {
        let (key, line, invoked) = (operation.key as usize, operation.line, operation.invoked);
        keys.resize_with(keys.len().max(key + 1), Collection::default);
        let Collection { adds, reads } = &mut keys[key];
        let (succeeded, completed) = (operation.ending == Ending::Ok, operation.completed);
        latest.swap_remove(&operation.process);
        if operation.function == Function::Add {
            adds.push(Add {
                value: added(table, operation.value.unwrap_or_default())?,
                line,
                invoked,
                acknowledged: if succeeded { completed } else { u32::MAX },
                failed: matches!(operation.ending, Ending::Declined | Ending::Failed),
            });
        } else if succeeded {
            latest.insert(operation.process, (key, reads.len()));
            reads.push(Reading {
                value: read(table, returned(operation.value)?)?,
                line,
                invoked,
                completed,
                is_final: operation.is_final,
                is_last: false,
            });
        }
        Ok(())
    })?;
    for &(key, read) in latest.values() {
        keys[key].reads[read].is_last = true;
    }
    Ok(keys)
}
