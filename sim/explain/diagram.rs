//! The messages and operations of a story, for drawing.

use ringsim_store::protocol::{Progress, Task};
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{Message, MessageKind};
use serde::Serialize;

use super::Period;
use super::case::Case;
use super::record::Flight;
use crate::history::OpId;
use crate::words::shortened;

/// The most arrows in a diagram, and the most for one operation.
const ARROWS: usize = 200;
const ARROWS_EACH: usize = 30;
/// The most operations in a timeline.
const SPANS: usize = 60;

/// A message diagram.
#[derive(Clone, Debug, Serialize)]
pub struct Diagram {
    /// The messages, in the order in which they were sent.
    pub arrows: Vec<Arrow>,
    /// How many more there were.
    pub omitted: usize,
}

/// One message.
#[derive(Clone, Debug, Serialize)]
pub struct Arrow {
    /// When it was sent, in nanoseconds.
    pub sent: Nanos,
    /// When it arrived, if it did.
    pub arrived: Option<Nanos>,
    /// Its sender; `None` for a client.
    pub from: Option<NodeId>,
    /// Its receiver; `None` for a client.
    pub to: Option<NodeId>,
    /// What it said.
    pub label: String,
    /// Whether it belongs to one of the subject's operations.
    pub pivotal: bool,
}

/// One operation on the clients' timeline.
#[derive(Clone, Debug, Serialize)]
pub struct Span {
    /// Its client's name.
    pub client: String,
    /// When it was sent, in nanoseconds.
    pub start: Nanos,
    /// When it ended.
    pub end: Nanos,
    /// What it asked for.
    pub request: String,
    /// What it was answered.
    pub outcome: String,
    /// Whether it succeeded.
    pub ok: bool,
    /// Whether it is one of the subject's.
    pub pivotal: bool,
}

/// The messages of `cast`. Those of the subject and of `pivots` are marked, and kept first.
pub(super) fn messages(case: &Case, cast: &[OpId], pivots: &[OpId]) -> Diagram {
    let is_pivotal = |op: OpId| case.subject.has(op) || pivots.contains(&op);
    let (mut arrows, mut total) = (Vec::new(), 0);
    let mut cast = cast.to_vec();
    cast.sort_by_key(|op| !is_pivotal(*op));
    for &id in &cast {
        let (op, pivotal) = (&case.history[id], is_pivotal(id));
        let (node, client) = (
            Some(NodeId(op.node)),
            shortened(case.history.client_name(op.client).as_bytes()),
        );
        let flights = case
            .record
            .flights_of(id)
            .filter_map(|it| arrow(case, it, pivotal));
        let mut own: Vec<_> = flights.collect();
        total += own.len() + 2;
        own.truncate(ARROWS_EACH);
        let asked = case.record.asked(id).map(|it| it.at);
        let is_watched = op.key().is_none() || op.key() == case.record.key_id;
        own.insert(
            0,
            Arrow {
                sent: op.start,
                arrived: asked.or((!is_watched).then_some(op.start)),
                from: None,
                to: node,
                label: format!("client {client}: {}", case.history.describe_briefly(id)),
                pivotal,
            },
        );
        own.push(Arrow {
            sent: op.end,
            arrived: Some(op.end),
            from: node,
            to: None,
            label: format!("to client {client}: {}", case.outcome(id)),
            pivotal,
        });
        if arrows.len() + own.len() <= ARROWS {
            arrows.extend(own.into_iter().map(|arrow| (arrow, Some(id))));
        }
    }
    let first = arrows.iter().map(|it| it.0.sent).min().unwrap_or(0);
    let handoffs = case
        .record
        .flights
        .iter()
        .filter(|it| it.kind() == MessageKind::Handoff && it.sent >= first);
    let handoffs: Vec<_> = handoffs
        .take(4)
        .filter_map(|it| arrow(case, it, false))
        .collect();
    let omitted = total - arrows.len();
    arrows.extend(handoffs.into_iter().map(|arrow| (arrow, None)));
    arrows.sort_by_key(|(arrow, op)| (arrow.sent, *op));
    let arrows = arrows.into_iter().map(|it| it.0).collect();
    Diagram { arrows, omitted }
}

/// `None` for the chatter that would hide the rest.
fn arrow(case: &Case, flight: &Flight, pivotal: bool) -> Option<Arrow> {
    let vnode = flight
        .message
        .partition()
        .map_or_else(String::new, |it| format!("p{it}"));
    let arrived = flight.ended.filter(|_| flight.loss.is_none());
    let label = match &flight.message {
        Message::Vnode { task, .. } => match task {
            Task::Get(_) | Task::Open | Task::Ping => format!("ask {vnode}"),
            Task::Coordinate(_) => format!("{vnode} coordinates"),
            Task::Put { object, .. } => format!("put {} on {vnode}", case.copy(Some(object))),
            Task::Repair { object, .. } => {
                format!("repair {vnode} with {}", case.copy(Some(object)))
            }
            Task::Fetch(_) => format!("fetch from {vnode}"),
            Task::Ship(_) | Task::Receive(_) => format!("hand off {vnode}"),
            Task::Reap(_) | Task::Remove(_) => format!("reap {vnode}"),
            Task::Scan(_) => {
                let primaries = case.primaries(flight.sent);
                let holds_key = primaries
                    .iter()
                    .any(|it| Some(it.partition) == flight.message.partition());
                (holds_key || arrived.is_none()).then(|| format!("scan {vnode}"))?
            }
        },
        Message::Held { object, .. } => format!("{vnode} has {}", case.copy(object.as_ref())),
        Message::Written { progress, .. } => match progress {
            Progress::Begun => format!("{vnode} has begun"),
            Progress::Stored => format!("{vnode} acknowledges"),
            Progress::Failed => format!("{vnode} cannot write"),
        },
        Message::Forward { .. } => "forward the write".to_owned(),
        Message::Accepted(_) => "the write is taken up".to_owned(),
        Message::Outcome(_, response) => {
            format!("outcome: {}", response.error().map_or("ok", |it| it.name()))
        }
        Message::Handoff(_) => format!("hand off {vnode}"),
        _ => arrived.is_none().then(|| flight.kind().to_string())?,
    };
    Some(Arrow {
        sent: flight.sent,
        arrived,
        from: Some(flight.from),
        to: Some(flight.to),
        label,
        pivotal,
    })
}

/// The cast, and the operations on the key that are nearest to them.
pub(super) fn spans(case: &Case, cast: &[OpId], period: &Period) -> Vec<Span> {
    let history = case.history;
    let during = case
        .ops
        .iter()
        .filter(|op| period.contains(&history[**op].start));
    let mut ops: Vec<OpId> = during.chain(cast).copied().collect();
    ops.sort_by_cached_key(|op| (cast.iter().map(|it| it.0.abs_diff(op.0)).min(), *op));
    ops.dedup();
    ops.truncate(SPANS);
    ops.sort_unstable();
    let span = |id: OpId| Span {
        client: shortened(history.client_name(history[id].client).as_bytes()),
        start: history[id].start,
        end: history[id].end,
        request: history.describe_briefly(id),
        outcome: case.outcome(id),
        ok: history[id].is_ok(),
        pivotal: case.subject.has(id),
    };
    ops.into_iter().map(span).collect()
}
