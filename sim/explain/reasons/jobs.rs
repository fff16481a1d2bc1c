//! MapReduce jobs: what their functions were given that their authors may not expect.

use super::{Mechanism, Reason};
use crate::explain::case::Case;
use crate::explain::words::{json, some_of};
use crate::history::OpId;
use crate::words::{counted, quoted};

/// A reduce function that was called again on its own output.
pub(super) fn re_reduce(case: &Case, job: OpId) -> Option<Reason> {
    let calls: Vec<_> = case
        .record
        .reduced
        .iter()
        .filter(|it| it.op == job)
        .collect();
    let last = calls.iter().rfind(|it| it.inputs.len() > it.fresh)?;
    let (carried, fresh) = last.inputs.split_at(last.inputs.len() - last.fresh);
    let inputs: usize = calls.iter().map(|it| it.fresh).sum();
    let sentences = [
        format!(
            "reduce was called {} for {}, a batch at a time, and each call was given the previous call's output among its inputs (re-reduce)",
            counted(calls.len() as u64, "time"),
            counted(inputs as u64, "input")
        ),
        format!(
            "the last such call got its own earlier output {} and {}, {} in all, and returned {}",
            json(&carried),
            counted(fresh.len() as u64, "new input"),
            counted(last.inputs.len() as u64, "element"),
            json(&last.outputs)
        ),
        "that is right only for a function that can take its output as input: a sum can, but a count of the list's length takes all earlier batches for one element; the phase argument reduce_phase_only_1 makes it a single call".to_owned(),
    ];
    Some(Reason::new(Mechanism::ReReduce, sentences, [job]))
}

/// Inputs that did not exist, and the markers that stood for them.
pub(super) fn not_found_inputs(case: &Case, job: OpId) -> Option<Reason> {
    let is_marker = |value: &serde_json::Value| value.get("not_found").is_some();
    let mapped = case
        .record
        .mapped
        .iter()
        .filter(|it| it.op == job && it.object.is_none());
    let missing: Vec<_> = mapped
        .filter(|it| it.outputs.iter().any(is_marker))
        .collect();
    let mut sentences = vec![format!(
        "no primary had the input {}, so the map function did not run for it, and the phase put out the marker {} instead",
        some_of(missing.iter().map(|it| quoted(it.key.name()))),
        json(missing.first()?.outputs.first()?)
    )];
    let mut calls = case.record.reduced.iter().filter(|it| it.op == job);
    sentences.extend(calls.find(|it| it.inputs.iter().any(is_marker)).map(|call| {
        format!(
            "the reduce function got that marker among its {}, and returned {}; Riak.filterNotFound removes such markers, and Riak.reduceSum calls it",
            counted(call.inputs.len() as u64, "input"),
            json(&call.outputs)
        )
    }));
    // A check allows for markers, so they are never the cause of its verdict.
    (case.subject.check.is_none()).then(|| Reason::new(Mechanism::NotFoundMarker, sentences, [job]))
}

/// A map phase that read the key from a replica that was behind.
pub(super) fn single_replica(case: &Case, job: OpId) -> Option<Reason> {
    let record = case.record;
    let mut mapped = record.mapped.iter().filter(|it| it.op == job);
    let input = mapped.find(|it| Some(&it.key) == record.key.as_ref())?;
    let birth = case.unmet_write(input.object.as_ref(), input.at)?;
    let sentences = [
        "a map phase has no quorum: it takes each input from the first replica that has any copy"
            .to_owned(),
        format!(
            "it mapped {} at {}, which lacked {}: {}",
            case.copy(input.object.as_ref()),
            case.vnode(input.vnode, input.at),
            case.writer(birth),
            case.lack(input.vnode, birth, input.at)
        ),
    ];
    Some(Reason::new(
        Mechanism::SingleReplica,
        sentences,
        birth.strand.op.into_iter().chain([job]),
    ))
}
