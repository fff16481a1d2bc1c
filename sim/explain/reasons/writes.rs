//! Writes that did more, or less, than their clients were told.

use ringsim_store::protocol::trace::{Sequel, Why};
use ringsim_store::{Bug, MessageKind, Request, Set};

use super::{Mechanism, Reason};
use crate::explain::case::Case;
use crate::explain::record::{Decision, Vnode};
use crate::explain::words::{length, some_of};
use crate::history::{Kind, OpId};
use crate::words::seconds;

/// A write that failed or timed out, and took effect.
pub(super) fn stored_anyway(case: &Case, op: OpId) -> Option<Reason> {
    let (history, record) = (case.history, case.record);
    let (write, birth) = (&history[op], record.births_of(op).next()?);
    let error = history.error(write)?;
    let changes = record.changes.iter().filter(|it| it.strand.op == Some(op));
    let decision = record.decision(op);
    let failed = decision
        .map_or(write.end, |it| it.at.min(write.end))
        .max(birth.at);
    let (early, late): (Vec<_>, Vec<_>) = changes.partition(|it| it.at <= failed);
    let stored: Set<_> = early.iter().map(|it| it.vnode).collect();
    let shortfall = decision.and_then(|it| it.response.error()?.shortfall());
    let mut sentences = vec![format!(
        "{} failed with {error}{}, but {} stored it, and nothing rolls a write back",
        case.dated(op),
        shortfall.map_or_else(String::new, |(need, got)| format!(" ({got} of {need})")),
        case.vnodes(stored, birth.at)
    )];
    sentences.extend(
        decision
            .into_iter()
            .flat_map(|it| case.silences(it))
            .take(3),
    );
    sentences.extend(decision.and_then(|it| super::stalls::undetected_by(case, it, op)));
    sentences.extend(late.last().map(|last| {
        format!(
            "it went on to reach {} by {}",
            case.vnodes(late.iter().map(|it| it.vnode), last.at),
            seconds(last.at)
        )
    }));
    let mut ops = vec![op];
    if write.kind == Kind::Increment {
        let repeats = |later: &&OpId| {
            let later = &history[**later];
            (later.client, later.kind) == (write.client, write.kind)
                && later.start >= write.end
                && history.number(later) == history.number(write)
        };
        let retry = case.ops.iter().find(repeats);
        if let Some((&retry, second)) =
            retry.and_then(|it| Some((it, record.births_of(*it).next()?)))
        {
            ops.push(retry);
            sentences.push(format!(
                "the same client then sent {}, which was added on top and made {}: increments have no identity, so a retry is counted twice",
                case.dated(retry),
                case.copy(record.changes[second.change].after.as_ref())
            ));
        }
    }
    let mut spread = record.changes[birth.change..].iter().filter(|it| {
        matches!(it.why, Why::Repaired | Why::Received)
            && birth.is_in(it.after.as_ref())
            && !birth.is_in(it.before.as_ref())
    });
    sentences.extend(spread.next().map(|it| {
        let (vnode, old) = (case.vnode(it.vnode, it.at), case.copy(it.before.as_ref()));
        format!(
            "at {} {} spread it to {vnode}, which had held {old}",
            seconds(it.at),
            case.carrier(it)
        )
    }));
    Some(Reason::new(Mechanism::FailedWriteStored, sentences, ops))
}

/// One put that became two values.
pub(super) fn coordinated_twice(case: &Case, op: OpId) -> Option<Reason> {
    let record = case.record;
    let mut births = record.births_of(op);
    let (first, second) = (births.next()?, births.next()?);
    let retry = record
        .flights_of(op)
        .find(|it| it.strand.sequel == Some(Sequel::Retry));
    let retried = retry
        .map(|it| it.sent)
        .filter(|_| first.strand != second.strand);
    let forwarder = record.asked(op)?;
    let mut sentences = vec![format!(
        "{} was sent once but coordinated twice, by {} at {} and by {} at {}",
        case.op(op),
        case.vnode(first.vnode, first.at),
        seconds(first.at),
        case.vnode(second.vnode, second.at),
        seconds(second.at)
    )];
    let mut handshake = record.flights_of(op).filter(|it| {
        matches!(it.kind(), MessageKind::Forward | MessageKind::ForwardAck)
            && retried.is_some_and(|at| !it.arrived_by(at))
    });
    sentences.push(match (retried, handshake.next()) {
        (None, _) => "the network delivered the forwarded put twice".to_owned(),
        (Some(at), lost) => format!(
            "node {} holds no replica and had forwarded the put; the first coordinator's word that it had begun {}, so after {} node {0} tried another (retry_put_coordinator_failure = true)",
            forwarder.node,
            lost.map_or_else(|| "did not come in time".to_owned(), |it| case.mishap(it, at)),
            length(at - forwarder.at)
        ),
    });
    if case.history[op].kind == Kind::Increment {
        sentences.push("each applied it, so it was counted twice".to_owned());
    } else if record.props.allow_mult {
        sentences.push("each gave it a clock of its own, so the two are concurrent and stay as siblings of equal content".to_owned());
    }
    Some(Reason::new(Mechanism::CoordinatedTwice, sentences, [op]))
}

/// Requests that succeeded with fewer primaries' replies than `pr` or `pw` asks for.
pub(super) fn too_few_primaries(case: &Case, ops: &[OpId]) -> Option<Reason> {
    let short = ops.iter().filter_map(|&op| {
        let (asked, decision) = (case.record.asked(op)?, case.record.decision(op)?);
        let props = asked
            .props
            .as_ref()
            .filter(|_| decision.response.error().is_none())?;
        let (name, quorum) = match &asked.request {
            Request::Get { params, .. } => ("pr", params.pr.unwrap_or(props.pr)),
            _ => ("pw", asked.write()?.params.pw.unwrap_or(props.pw)),
        };
        let need = quorum.resolve(props.n_val);
        let got = decision
            .replicas
            .iter()
            .filter(|it| it.0.primary && it.1)
            .count();
        // Without `notfound_ok`, a read may give up with not-found before any quorum is met.
        let concluded = decision.write || decision.response.object().is_some() || props.notfound_ok;
        let text = format!(
            "{} succeeded with {name} = {need} on the replies of {got}",
            case.dated(op)
        );
        (got < need.into() && concluded).then_some((op, text, decision))
    });
    let short: Vec<_> = short.collect();
    let bug = Bug::PrimaryQuorumsIgnoreReplies;
    // A reply that was merely slower than the others makes a poor example.
    let is_cut_off = |it: &&(OpId, String, &Decision)| {
        let period = it.2.at..=it.2.at;
        let mut silent = it.2.replicas.iter().filter(|it| !it.1);
        silent.any(|(replica, _)| case.obstacle(it.2.node, replica.node, &period).is_some())
    };
    let mut shown = Vec::from_iter(short.iter().filter(is_cut_off));
    if shown.is_empty() {
        shown.extend(&short);
    }
    let silent = case.silences(shown.first()?.2);
    let mut sentences = vec![some_of(
        shown.iter().map(|it| format!("{} primaries", it.1)),
    )];
    sentences.extend(silent.into_iter().take(2));
    sentences.push(format!(
        "with the bug `{bug}`, pr and pw are compared with the preflist, where a primary counts as long as it looks up, and never with the replies"
    ));
    let ops = shown.iter().map(|it| it.0).take(4);
    (case.scenario.cluster.bugs.contains(&bug))
        .then(|| Reason::new(Mechanism::TooFewPrimaries, sentences, ops))
}

/// Two conditional puts whose tests both saw the same version.
pub(super) fn conditions_raced(case: &Case, ops: &[OpId]) -> Option<Reason> {
    let record = case.record;
    let passed = ops
        .iter()
        .filter(|op| case.history[**op].is_ok())
        .filter_map(|&op| {
            let asked = record.asked(op)?;
            let params = asked.write()?.params;
            let condition = match (params.if_none_match, params.if_not_modified) {
                (Some(true), _) => "if_none_match",
                (_, Some(true)) => "if_not_modified",
                _ => return None,
            };
            let test = record
                .decisions
                .iter()
                .find(|it| it.strand == asked.strand && !it.write)?;
            Some((op, condition, test, record.births_of(op).next()?))
        });
    let passed: Vec<_> = passed.collect();
    let pairs = passed
        .iter()
        .enumerate()
        .flat_map(|(at, a)| passed[at + 1..].iter().map(move |b| (a, b)));
    let (a, b) = pairs.into_iter().find(|(a, b)| {
        a.2.response.object() == b.2.response.object()
            && (b.2.at < a.3.at || a.1 == b.1 && b.2.at < case.history[a.0].end)
    })?;
    let sentences = [
        format!(
            "{} and {} both passed their `{}` test",
            case.op(a.0),
            case.op(b.0),
            a.1
        ),
        format!(
            "the condition is an ordinary read made before an ordinary write, with no lock between them: the two reads, at {} and {}, both found {}, and the writes were stored at {} and {}",
            seconds(a.2.at),
            seconds(b.2.at),
            case.copy(a.2.response.object()),
            seconds(a.3.at),
            seconds(b.3.at)
        ),
        "no quorum setting closes that gap".to_owned(),
    ];
    Some(Reason::new(
        Mechanism::ConditionsRaced,
        sentences,
        [a.0, b.0],
    ))
}

impl Case<'_> {
    /// Why each replica that a coordinator had not heard from was silent.
    pub(in crate::explain) fn silences(&self, decision: &Decision) -> Vec<String> {
        use ringsim_store::{Message, protocol::Progress};
        let (flights, at) = (&self.record.flights, decision.at);
        let flights = flights.iter().filter(|it| it.strand == decision.strand);
        let flights: Vec<_> = flights.collect();
        let (asks, what) = match decision.write {
            true => ([MessageKind::Put, MessageKind::Coordinate], "write"),
            false => ([MessageKind::Get; 2], "question"),
        };
        let silent = decision.replicas.iter().filter(|it| !it.1);
        let silence = |vnode: Vnode| {
            let ask = flights.iter().find(|it| {
                matches!(it.message, Message::Vnode { .. })
                    && asks.iter().any(|kind| it.is_to(vnode, *kind))
            });
            let mut replies = flights.iter().rev().filter(|it| it.is_from(vnode));
            let reply = replies.find(|it| (it.kind() == MessageKind::GetReply) != decision.write);
            let name = self.vnode(vnode, at);
            match (ask, reply) {
                (None, _) => format!("{name} was never sent the {what}"),
                (Some(ask), _) if !ask.arrived_by(at) => {
                    format!("the {what} to {name} {}", self.mishap(ask, at))
                }
                (_, Some(reply))
                    if matches!(
                        reply.message,
                        Message::Written {
                            progress: Progress::Failed,
                            ..
                        }
                    ) =>
                {
                    format!("the disk of {name} refused the write")
                }
                (_, Some(reply)) if !reply.arrived_by(at) => {
                    format!("the reply of {name} {}", self.mishap(reply, at))
                }
                _ => format!("{name} had the {what}, but had not got through it"),
            }
        };
        silent.map(|it| silence(it.0.into())).collect()
    }
}
