//! What a file's operations say of registers, in a dialect.

use super::datum::Datum;
use super::edn::Problem;
use super::import::Values;
use super::meaning::Function;
use super::pairing::{Ending, Pairing};
use super::{Dialect, FailedCas, NilRead, Options};
use crate::history::{Access, Effect};

/// The operations that took effect or may have, with their keys, in order of invocation.
pub(super) fn read(
    pairing: &mut Pairing<'_>,
    values: &mut Values,
    options: &Options,
    dialect: Dialect,
) -> Result<Vec<(u32, Access)>, Problem> {
    let nil_says_nothing = match options.nil_read {
        Some(meaning) => meaning == NilRead::Any,
        None => dialect == Dialect::Knossos && options.model.is_register(),
    };
    let mismatches = match options.failed_cas {
        Some(meaning) => meaning == FailedCas::Mismatch,
        None => dialect == Dialect::Etcd,
    };
    let mut accesses = Vec::new();
    pairing.read(|operation| {
        let effect = match (operation.function, operation.ending, operation.value) {
            (Function::Read, Ending::Ok, None | Some(Datum::Nil)) if nil_says_nothing => {
                return Ok(());
            }
            (Function::Read, Ending::Ok, value) => Effect::Read(values.number(&returned(value)?)),
            // What a cas did is not known if it was invoked without values and did not succeed.
            (Function::Cas, Ending::Declined | Ending::Unknown, None | Some(Datum::Nil)) => {
                return Ok(());
            }
            (Function::Cas, Ending::Declined, Some(pair)) if mismatches => {
                Effect::Differs(values.number(&pair.into_pair(SWAP)?.0))
            }
            (Function::Read, ..) | (_, Ending::Declined | Ending::Failed, _) => return Ok(()),
            (Function::Delete, ..) => Effect::Write(values.number(&Datum::Nil)),
            (.., None) => return Err("this operation has no `value`".into()),
            (Function::Cas, _, Some(pair)) => {
                let (old, new) = pair.into_pair(SWAP)?;
                Effect::Swap(values.number(&old), values.number(&new))
            }
            (Function::Append, _, Some(value)) => Effect::Append(values.number(&value)),
            (.., Some(value)) => match &operation.condition {
                Some(old) => Effect::Swap(values.number(old), values.number(&value)),
                None => Effect::Write(values.number(&value)),
            },
        };
        let access = Access {
            op: operation.line,
            invoked: operation.invoked,
            completed: operation.completed,
            effect,
        };
        accesses.resize(accesses.len().max(operation.number + 1), None);
        accesses[operation.number] = Some((operation.key, access));
        Ok(())
    })?;
    // Unlike `flatten`, this collects in place.
    #[allow(clippy::filter_map_identity)]
    Ok(accesses.into_iter().filter_map(|access| access).collect())
}

const SWAP: &str = "[expected new]";

/// The value of a read that succeeded.
pub(super) fn returned(value: Option<Datum<'_>>) -> Result<Datum<'_>, String> {
    value.ok_or_else(|| {
        "this successful read has no `value`; a missing key reads as null or nil".into()
    })
}
