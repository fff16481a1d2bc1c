//! The messages and operations of a story, for drawing.

use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{Map, MessageKind};
use serde::Serialize;

use super::record::answer;
use super::story::Cast;
use crate::history::OpId;
use crate::trace::{Event, What, words};
use crate::words::shortened;

/// The most arrows in a diagram, and the most for one operation.
const ARROWS: usize = 200;
const ARROWS_EACH: usize = 30;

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

impl Cast<'_> {
    /// The messages of the story's operations, and those that the causes rest on.
    pub(super) fn diagram(&self) -> Diagram {
        let (case, mut arrows, mut counts) = (self.case, Vec::new(), Map::default());
        let is_drawn = |it: &&Event| it.sends().is_some_and(|it| it != MessageKind::Coordinate);
        for event in case.all.iter().filter(is_drawn) {
            let is_cited = (case.next(event).chain([event])).any(|it| self.cited.contains(&it.id));
            let pivotal = is_cited || event.op.is_some_and(|op| case.subject.has(op));
            if pivotal || event.op.is_some_and(|op| self.ops.contains(&op)) {
                let count: &mut usize = counts.entry(event.op).or_default();
                *count += 1;
                let is_spare = *count > ARROWS_EACH && !is_cited && event.message().is_some();
                arrows.extend((!is_spare).then_some((event, pivotal)));
            }
        }
        arrows.sort_by_key(|(_, pivotal)| !pivotal);
        arrows.truncate(ARROWS);
        arrows.sort_by_key(|(event, _)| event.id);
        let omitted = counts.values().sum::<usize>() - arrows.len();
        let arrows = arrows.into_iter().filter_map(|it| self.arrow(it)).collect();
        Diagram { arrows, omitted }
    }

    fn arrow(&self, (event, pivotal): (&Event, bool)) -> Option<Arrow> {
        let case = self.case;
        let arrival = (case.next(event)).find(|it| matches!(it.what, What::Arrived(..)));
        let (from, to, label) = match &event.what {
            What::Responded(it) if let Some(found) = it.object() => {
                (event.node, None, case.values(Some(found)))
            }
            What::Responded(it) => (event.node, None, words::outcome(it).to_owned()),
            What::Sent(to, it) => {
                let cargo = it.cargo().iter().find(|it| Some(it.key()) == case.key);
                let values = answer(event).map(|(.., held)| held).or(cargo.map(Some));
                let mut label = it.identity().0.to_string();
                label.extend(it.partition().map(|it| format!(" of p{it}")));
                label.extend(values.map(|it| format!(": {}", case.values(it))));
                (event.node, Some(*to), label)
            }
            _ => (None, event.node, case.kind(event.op?)),
        };
        let (sent, arrived) = (event.at, arrival.map(|it| it.at));
        Some(Arrow {
            sent,
            arrived,
            from,
            to,
            label,
            pivotal,
        })
    }

    /// The operations of the story.
    pub(super) fn spans(&self) -> Vec<Span> {
        let (case, history) = (self.case, self.case.history);
        let span = |&id: &OpId| Span {
            client: shortened(history.client_name(history[id].client).as_bytes()),
            start: history[id].start,
            end: history[id].end,
            request: case.kind(id),
            outcome: case.outcome(id),
            ok: history[id].is_ok(),
            pivotal: case.subject.has(id),
        };
        self.ops.iter().map(span).collect()
    }
}
