//! Jobs and data type operations, which the store's own parsers check.

use ringsim_store::{
    mapreduce::Job,
    object::datatype::{Kind, Op},
};
use serde_json::Value;

use super::Checked;
use crate::scenario::{Step, problem::Problem};

/// Whether the step expects an error, and so may be there to show what Riak says to nonsense.
pub(super) fn expects_refusal(step: &Step) -> bool {
    let outcome = step.expect.as_ref().and_then(|it| it.outcome.as_deref());
    !matches!(outcome, None | Some("ok" | "notfound"))
}

pub(super) fn job(job: &Value) -> Checked {
    Job::from_json_or_text(job).map(drop).map_err(|cause| {
        let cause = cause.to_string().trim().replace('\n', " ");
        Problem::new("job", format!("the job is not valid: {cause}"))
    })
}

/// Without a data type, the only operations are those of Riak's old counters.
pub(super) fn operation(op: &Value, kind: Option<Kind>) -> Checked {
    let Err(cause) = Op::from_json(kind.unwrap_or(Kind::Counter), op) else {
        return Ok(());
    };
    let advice = match kind {
        Some(Kind::Counter) => "write { increment = 1 } or { decrement = 1 }",
        Some(Kind::Set) => "write { add = \"x\" }, or use remove, add_all or remove_all",
        Some(Kind::Gset) => "write { add = \"x\" }, or use add_all; nothing leaves a gset",
        Some(Kind::Map) => "write { update = { name_register = \"Ann\" } }, or use remove",
        None => "for a set or a map, give the step a `type` that has a datatype",
    };
    Err(Problem::new("op", format!("the operation is not valid: {cause}")).help(advice))
}
