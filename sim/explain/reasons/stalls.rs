//! Requests that were refused, failed or waited.

use ringsim_store::protocol::trace::Sequel;
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::{Message, MessageKind, Set};

use super::{Mechanism, Reason};
use crate::explain::case::{Case, names};
use crate::explain::record::{Asked, Decision, Flight};
use crate::explain::words::{blame, fault, length, nodes, some_of};
use crate::history::OpId;
use crate::words::seconds;

/// Why a request failed.
pub(super) fn failure(case: &Case, op: OpId) -> Option<Reason> {
    let (request, record) = (&case.history[op], case.record);
    let error = case.history.error(request)?;
    let waited = length(request.end - request.start);
    let mut sentences = vec![format!(
        "{} ended with {error} after {waited}",
        case.dated(op)
    )];
    let Some(asked) = record.asked(op) else {
        let fault = case.outage(NodeId(request.node), &(request.start..=request.end));
        sentences.push(format!(
            "node {} never took the request{}",
            request.node,
            blame(fault)
        ));
        return Some(Reason::new(Mechanism::Stall, sentences, [op]));
    };
    if matches!(
        error,
        "insufficient_vnodes_available" | "preflist_exhausted"
    ) {
        let reasons = no_coverage(case, asked);
        // A job also exhausts a preflist whose nodes fail after it has begun.
        if reasons.len() > 1 || error != "preflist_exhausted" {
            sentences.extend(reasons);
            return Some(Reason::new(Mechanism::NoCoverage, sentences, [op]));
        }
    }
    let is_refusal =
        |it: &&Flight| matches!(it.message, Message::Coordinated { result: Err(_), .. });
    if let Some(refusal) = record.flights_of(op).find(is_refusal) {
        let mut faults = case.faults_during(&(refusal.sent..=refusal.sent));
        let disk = faults.find(|it| {
            error == "disk_failed" && it.kind == "disk" && names(&it.label, refusal.from)
        });
        sentences.push(format!(
            "the vnode on node {} that was to store it first turned it down{}, so no other replica was sent it",
            refusal.from,
            blame(disk)
        ));
        return Some(Reason::new(Mechanism::CoordinatorRefused, sentences, [op]));
    }
    let decision = record
        .decisions
        .iter()
        .find(|it| it.strand.op == Some(op) && it.response.error().is_some());
    let dispatched = decision.is_some() || record.births_of(op).next().is_some();
    if !dispatched
        && (error.ends_with("unsatisfied")
            || matches!(error, "insufficient_vnodes" | "all_nodes_down"))
    {
        sentences.extend(too_few(case, asked, op, error));
        return Some(Reason::new(Mechanism::TooFewReplicas, sentences, [op]));
    }
    let mut astray = record
        .flights_of(op)
        .filter(|it| !it.arrived_by(request.end) && it.kind() != MessageKind::Poll);
    match decision {
        Some(decision) => {
            let heard = decision.replicas.iter().filter(|it| it.1).count();
            sentences.push(format!(
                "node {} heard from {heard} of {} replicas, which was not enough",
                decision.node,
                decision.replicas.len()
            ));
            sentences.extend(case.silences(decision).into_iter().take(3));
            sentences.extend(undetected_by(case, decision, op));
        }
        None => match astray.next() {
            Some(flight) => {
                let (kind, mishap) = (flight.kind(), case.mishap(flight, request.end));
                sentences.push(format!(
                    "its `{kind}` message from node {} to node {} {mishap}",
                    flight.from, flight.to
                ));
                sentences.extend(undetected(case, flight.from, [flight.to].into_iter(), op));
            }
            None => {
                let faults = case
                    .faults_during(&(request.start..=request.end))
                    .map(fault);
                let faults =
                    Some(some_of(faults)).filter(|it| !it.is_empty() && error != "job_failed");
                sentences.push(format!(
                    "every message arrived; in force meanwhile: {}",
                    faults?
                ));
            }
        },
    }
    Some(Reason::new(Mechanism::Stall, sentences, [op]))
}

/// [`undetected`], of the replicas that a coordinator did not hear from.
pub(super) fn undetected_by(case: &Case, decision: &Decision, op: OpId) -> Option<String> {
    let silent = decision
        .replicas
        .iter()
        .filter(|it| !it.1)
        .map(|it| it.0.node);
    undetected(case, decision.node, silent, op)
}

/// That a node went on counting on others that a fault had put out of its reach.
fn undetected(
    case: &Case,
    by: NodeId,
    silent: impl Iterator<Item = NodeId>,
    op: OpId,
) -> Option<String> {
    let start = case.history[op].start;
    let cut_off: Vec<_> = silent
        .filter(|&to| case.obstacle(by, to, &(start..=start + 1)).is_some())
        .collect();
    let ends = case
        .obstacle(by, *cut_off.first()?, &(start..=start + 1))?
        .end;
    let mut noticed = (case.record.noticed.iter()).filter(|it| ends.is_none_or(|end| it.0 <= end));
    let noticed = noticed.find(|it| it.0 >= start && it.2 == by && cut_off.contains(&it.1));
    Some(format!(
        "the failure was silent, so node {by} still took {} to be up, and waited instead of using fallbacks or refusing; {} (detect_after = {})",
        nodes(cut_off.iter().copied()),
        noticed.map_or_else(
            || "the fault ended before it noticed".to_owned(),
            |it| format!("it only noticed at {}", seconds(it.0))
        ),
        case.scenario.cluster.detect_after
    ))
}

fn too_few(case: &Case, asked: &Asked, op: OpId, error: &str) -> Vec<String> {
    // A forwarded write is judged by its coordinator, whose view may differ.
    let forward = case
        .record
        .flights_of(op)
        .filter(|it| it.kind() == MessageKind::Forward)
        .last();
    let judge = forward.map_or(asked.node, |it| it.to);
    let (primaries, now) = (case.primaries(asked.at), asked.at..=asked.at);
    let is_down = |node: &NodeId| match forward {
        None => !asked.up.contains(*node),
        Some(_) => case.obstacle(judge, *node, &now).is_some(),
    };
    let down: Vec<_> = primaries.iter().map(|it| it.node).filter(is_down).collect();
    let Some(&first) = down.first() else {
        return vec![format!(
            "node {judge} saw too few of the key's replicas as up"
        )];
    };
    let rule = match error.split_once("_val_") {
        Some((quorum, _)) => format!(
            "the request's {quorum} asks for more primaries than that, and fallbacks do not count"
        ),
        None => "that is too few for the quorum, and no fallback stood in".to_owned(),
    };
    vec![
        format!(
            "node {judge} saw {} as down{}, which left {} of the key's {} primaries",
            nodes(down.iter().copied()),
            blame(case.obstacle(judge, first, &now)),
            primaries.len() - down.len(),
            primaries.len()
        ),
        format!("{rule}, so it was refused before anything was stored"),
    ]
}

fn no_coverage(case: &Case, asked: &Asked) -> Vec<String> {
    let (ring, excluded) = (&asked.ring, &case.scenario.cluster.not_in_coverage);
    let n = usize::from(case.record.props.n_val);
    let usable = |node: NodeId| asked.up.contains(node) && !excluded.contains(&node);
    let owners = |first: Partition| (0..n).map(move |steps| ring.owner(ring.after(first, steps)));
    let bare = (0..ring.size() as Partition).filter(|first| !owners(*first).any(usable));
    let bare: Vec<_> = bare.collect();
    let down: Set<_> = bare.iter().flat_map(|first| owners(*first)).collect();
    let mut sentences = vec![
        "a listing, index query or job must read every key range from one of its primaries: unlike gets and puts it never uses fallbacks, and it fails rather than return a part".to_owned(),
    ];
    sentences.extend(down.first().map(|&first| {
        format!(
            "node {} saw {} as down{}, which left {} of the {} preflists with no live primary",
            asked.node,
            nodes(down.iter().copied()),
            blame(case.obstacle(asked.node, first, &(asked.at..=asked.at))),
            bare.len(),
            ring.size()
        )
    }));
    sentences
}

/// A put that was forwarded to a node out of reach, and so was late.
pub(super) fn slow_forward(case: &Case, op: OpId) -> Option<Reason> {
    let flights = case.record.flights_of(op);
    let retry = flights
        .clone()
        .find(|it| it.strand.sequel == Some(Sequel::Retry))?;
    let first = flights.clone().find(|it| it.kind() == MessageKind::Forward);
    let first = first.filter(|it| !it.arrived_by(retry.sent))?;
    let text = format!(
        "{} was {} late: node {} holds no replica and forwarded it to node {}, which still looked up; that message {}, and only then was another coordinator tried",
        case.dated(op),
        length(retry.sent - first.sent),
        first.from,
        first.to,
        case.mishap(first, retry.sent)
    );
    Some(Reason::new(Mechanism::Stall, [text], [op]))
}
