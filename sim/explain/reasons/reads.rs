//! Reads that missed a write, saw one that others could not, or returned siblings.

use ringsim_store::protocol::trace::Why;
use ringsim_store::{Map, MessageKind, Request};

use super::{Mechanism, Reason, merges};
use crate::check::Role;
use crate::explain::case::Case;
use crate::explain::record::{Birth, Decision, Vnode};
use crate::explain::words::blame;
use crate::history::OpId;
use crate::words::seconds;

/// The last write that was acknowledged before a read began.
pub(super) fn latest_write(case: &Case, read: OpId) -> Option<OpId> {
    let history = case.history;
    let before = |op: &OpId| {
        history[*op].kind.writes() && history[*op].acknowledged() < history[read].invoked
    };
    case.ops
        .iter()
        .copied()
        .filter(before)
        .max_by_key(|op| history[*op].completed)
}

/// Why a read did not return a write.
pub(super) fn missed(case: &Case, read: OpId, write: OpId) -> Option<Reason> {
    let record = case.record;
    let decision = record.decision(read).filter(|it| !it.write)?;
    let birth = record.births_of(write).last()?;
    if birth.is_in(decision.response.object()) {
        return None;
    }
    let answers = decision
        .replicas
        .iter()
        .filter(|it| it.1)
        .filter_map(|(replica, _)| {
            let (flight, copy) = record.reply(decision.strand, (*replica).into())?;
            Some((Vnode::from(*replica), flight.sent, copy))
        });
    let answers: Vec<_> = answers.collect();
    // A copy whose clock covers the write has met it, and either holds it or has discarded it.
    let has_met = |copy: &ringsim_store::Object| {
        birth.is_in(Some(copy)) || birth.dot.is_some_and(|dot| copy.clock().covers(dot))
    };
    if answers.iter().any(|it| it.2.is_some_and(has_met)) {
        let heirs = || merges::loss(case, write).filter(|_| case.subject.check.is_some());
        let reason = merges::discarded(case, write).or_else(heirs);
        return reason.filter(|it| it.mechanism != Mechanism::CopiesLost);
    }
    let (props, ours) = (&record.props, case.writer(birth));
    let params = match &record.asked(read)?.request {
        Request::Get { params, .. } => *params,
        _ => return None,
    };
    let r = params.r.unwrap_or(props.r).resolve(props.n_val);
    let mut sentences = vec![format!(
        "{} (r = {r}) answered after hearing from {} of {} replicas, and so missed {ours}",
        case.dated(read),
        answers.len(),
        decision.replicas.len()
    )];
    sentences.extend(answers.iter().take(4).map(|&(vnode, time, copy)| {
        let lack = case.lack(vnode, birth, time);
        format!(
            "{} held {}: {lack}",
            case.vnode(vnode, time),
            case.copy(copy)
        )
    }));
    if answers.iter().any(|it| it.2.is_none()) && params.notfound_ok.unwrap_or(props.notfound_ok) {
        sentences
            .push("with notfound_ok = true, an empty replica's answer counts towards r".to_owned());
    }
    sentences.extend(whereabouts(case, decision, birth));
    Some(Reason::new(
        Mechanism::QuorumMissedWrite,
        sentences,
        [read, write],
    ))
}

/// Where a value was while a read missed it, and whether the read mended that.
fn whereabouts(case: &Case, read: &Decision, birth: &Birth) -> Vec<String> {
    let record = case.record;
    let holders = birth
        .sibling
        .iter()
        .flat_map(|it| record.holders(it.vtag, read.at));
    let mut groups: Map<String, Vec<Vnode>> = Map::default();
    for vnode in holders {
        let mut flights = record.flights.iter().filter(|it| it.strand == read.strand);
        let question = flights.find(|it| it.is_to(vnode, MessageKind::Get));
        let excuse = match (question, record.reply(read.strand, vnode)) {
            (_, Some((reply, _))) if reply.arrived_by(read.at) => {
                "which stored it just after answering".to_owned()
            }
            (_, Some((reply, _))) => format!("whose answer {}", case.mishap(reply, read.at)),
            (Some(question), _) => format!("where the question {}", case.mishap(question, read.at)),
            (None, _) => {
                let fault = case.obstacle(read.node, vnode.node, &(read.at..=read.at));
                format!("which the read did not ask{}", blame(fault))
            }
        };
        groups.entry(excuse).or_default().push(vnode);
    }
    let excuses = groups.into_iter().take(3);
    let excuses =
        excuses.map(|(excuse, vnodes)| format!("{}, {excuse}", case.vnodes(vnodes, read.at)));
    let excuses: Vec<_> = excuses.collect();
    let mut sentences = Vec::new();
    if !excuses.is_empty() {
        sentences.push(format!("the write was on {}", excuses.join("; and on ")));
    }
    let changes = record.changes.iter().filter(|it| it.strand == read.strand);
    let mut repairs =
        changes.filter(|it| it.why == Why::Repaired && birth.is_in(it.after.as_ref()));
    sentences.extend(repairs.next().map(|repair| {
        format!(
            "the late answer set off read repair at {}, after the client had its reply, so later reads can find the write",
            seconds(repair.at)
        )
    }));
    sentences
}

/// A read that saw a write before that was acknowledged, and so before every quorum had it.
pub(super) fn partial(case: &Case) -> Option<Reason> {
    let (history, record) = (case.history, case.record);
    let read = case.subject.in_role(Role::EarlierRead).next()?;
    let decision = record.decision(read).filter(|it| !it.write)?;
    let births = case
        .subject
        .in_role(Role::Missed)
        .flat_map(|op| record.births_of(op));
    let mut seen = births.filter(|birth| birth.is_in(decision.response.object()));
    let (birth, write) = seen.find_map(|it| Some((it, it.strand.op?)))?;
    let holders = record.holders(birth.sibling.as_ref()?.vtag, decision.at);
    let text = format!(
        "{} had already returned {}, which was unacknowledged and only on {}: a read does not wait for what it returns to reach a quorum",
        case.dated(read),
        case.op(write),
        case.vnodes(holders, decision.at)
    );
    (history[write].acknowledged() > history[read].completed)
        .then(|| Reason::new(Mechanism::PartialWrite, [text], [read, write]))
}

/// Why a read returned more than one value.
pub(super) fn siblings(case: &Case, read: OpId) -> Option<Reason> {
    let object = case.record.decision(read)?.response.object()?;
    let mut births = object
        .siblings()
        .iter()
        .rev()
        .filter_map(|it| case.record.birth(it));
    let (newest, other) = (births.next()?, births.next()?);
    let ops = [other.strand.op, newest.strand.op].into_iter().flatten();
    let sentences = [
        format!(
            "{} and {} were concurrent: {}",
            case.writer(other),
            case.writer(newest),
            merges::unaware(case, other, Some(newest))
        ),
        "with allow_mult = true the store keeps such values as siblings, so nothing is lost, but no single register could give that answer".to_owned(),
    ];
    (newest.strand.op != other.strand.op).then(|| Reason::new(Mechanism::Siblings, sentences, ops))
}
