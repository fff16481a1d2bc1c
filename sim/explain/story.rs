//! What happened to a key, in time order.

use ringsim_store::protocol::trace::Why;
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Map, Object, Set};
use serde::Serialize;

use super::Period;
use super::case::Case;
use super::fate::Rule;
use super::record::{Birth, Change, Decision, Vnode};
use super::words::{fault, json, nodes, removal, some_of};
use crate::history::{Kind, OpId};
use crate::words::{capital, counted, quoted, seconds, shortened};

/// The most moments in a story.
const MOMENTS: usize = 60;
/// The most vnodes whose copies are shown.
const VNODES: usize = 12;
/// An operation that takes longer than this is told as a beginning and an end.
const PROMPT: Nanos = 50 * MILLISECOND;

/// One step of a story.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    /// When, in nanoseconds.
    pub at: Nanos,
    /// What happened.
    pub text: String,
    /// Whether it is one of the subject's operations, or did away with one's value.
    pub pivotal: bool,
    /// What each replica held then.
    pub replicas: Vec<Holding>,
}

/// One vnode's copy of the key.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Holding {
    /// Its partition.
    pub partition: Partition,
    /// Its node.
    pub node: NodeId,
    /// Whether the node owns the partition.
    pub primary: bool,
    /// Whether the node is down or paused.
    pub down: bool,
    /// Its values in words, or `nothing`.
    pub value: String,
    /// Its clock, with a letter for each actor.
    pub clock: Option<String>,
}

/// What comes first among the moments of one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Answer,
    Fault,
    /// The key's changes, up to so many.
    Changes(usize),
    Request,
}

/// A moment before the replicas' copies are added.
struct Draft {
    at: Nanos,
    turn: Turn,
    text: String,
    pivotal: bool,
}

impl Turn {
    fn at(self, at: Nanos, text: String, pivotal: bool) -> Draft {
        Draft {
            at,
            turn: self,
            text,
            pivotal,
        }
    }
}

/// The story of `cast`, and a word on what it leaves out.
pub(super) fn tell(case: &Case, cast: &[OpId]) -> (Vec<Moment>, Option<String>) {
    let mut moments: Vec<_> = cast.iter().flat_map(|&op| operation(case, op)).collect();
    moments.extend(changes(case, cast));
    moments.extend(reduces(case));
    let times = || moments.iter().map(|it| it.at);
    let start = times().min().filter(|_| !case.is_short()).unwrap_or(0);
    let period = start..=times().max().unwrap_or(0);
    moments.extend(faults(case, &period));
    moments.sort_by_key(|it| (it.at, it.turn));
    let told = moments.len();
    // What is furthest from anything pivotal goes first.
    let pivots: Vec<_> = (0..told).filter(|&at| moments[at].pivotal).collect();
    let mut kept: Vec<_> = (0..told).collect();
    kept.sort_by_key(|&at| pivots.iter().map(|it| it.abs_diff(at)).min());
    kept.truncate(MOMENTS);
    kept.sort_unstable();
    let moments: Vec<_> = kept
        .into_iter()
        .map(|at| finish(case, &moments[at]))
        .collect();
    let untold = case
        .ops
        .iter()
        .filter(|op| cast.binary_search(op).is_err())
        .count();
    let omissions = [
        (untold, "other operation"),
        (told - moments.len(), "lesser event"),
    ];
    let omissions = omissions.into_iter().filter(|it| it.0 > 0);
    let omitted = some_of(omissions.map(|(count, noun)| counted(count as u64, noun)));
    (
        moments,
        (!omitted.is_empty()).then(|| format!("Left out: {omitted} on this key.")),
    )
}

fn finish(case: &Case, draft: &Draft) -> Moment {
    let (at, record) = (draft.at, case.record);
    let copies = match draft.turn {
        Turn::Changes(count) => record.copies_after(count),
        Turn::Request => record.copies_at(at),
        Turn::Answer | Turn::Fault => record.copies_at(at.saturating_sub(1)),
    };
    let vnodes: Set<Vnode> = case
        .primaries(at)
        .into_iter()
        .chain(copies.keys().copied())
        .collect();
    let faults_at = at.saturating_sub(Nanos::from(draft.turn == Turn::Answer));
    let holding = |vnode: &Vnode| Holding {
        partition: vnode.partition,
        node: vnode.node,
        primary: record.is_primary(*vnode, at),
        down: case.outage(vnode.node, &(faults_at..=faults_at)).is_some(),
        value: case.copy(copies.get(vnode).copied()),
        clock: copies.get(vnode).map(|it| case.clock(it.clock())),
    };
    Moment {
        at,
        text: capital(&draft.text) + ".",
        pivotal: draft.pivotal,
        replicas: vnodes.iter().take(VNODES).map(holding).collect(),
    }
}

impl Case<'_> {
    /// What a client was told.
    pub fn outcome(&self, id: OpId) -> String {
        let (history, op) = (self.history, &self.history[id]);
        let found = self.record.decision(id).and_then(|it| it.response.object());
        match (history.error(op), op.kind, history.scan(op)) {
            (Some(error), ..) => error.to_owned(),
            _ if !op.is_ok() => "no answer".to_owned(),
            (_, _, Some(scan)) => counted(scan.hits.len() as u64, "key"),
            (_, Kind::Read | Kind::ReadCounter, _) => match found {
                Some(object) if !object.is_tombstone() => self.copy(found),
                _ => history.describe_values(history.returned(op)),
            },
            _ => "ok".to_owned(),
        }
    }
}

fn operation(case: &Case, id: OpId) -> Vec<Draft> {
    let (history, op, record) = (case.history, &case.history[id], case.record);
    let mut who = case.op(id);
    if let Some(key) = op.key().filter(|key| Some(*key) != record.key_id) {
        who += &format!(" of key {}", history.describe_key(key));
    }
    let context = match (op.context_source(), op.kind) {
        (Some(source), _) => format!(", with the context of {}", case.dated(source)),
        (None, Kind::Write) => ", with no context".to_owned(),
        _ => String::new(),
    };
    let (sent, outcome) = (
        format!(
            "{who}, from client {} through node {}{context}",
            shortened(history.client_name(op.client).as_bytes()),
            op.node
        ),
        case.outcome(id),
    );
    let mut details: Vec<_> = record
        .decision(id)
        .map(|it| quorum(case, it))
        .unwrap_or_default();
    details.extend(case.readers(id).into_iter().take(4).map(|(at, vnode)| {
        let held = case.copy(record.copies_at(at).get(&vnode).copied());
        format!(
            "its plan read this key's range from {}, which held {held}",
            case.vnode(vnode, at)
        )
    }));
    let details: String = details
        .iter()
        .map(|it| format!(". {}", capital(it)))
        .collect();
    let pivotal = case.subject.has(id);
    match op.end - op.start > PROMPT {
        true => vec![
            Turn::Request.at(op.start, format!("{sent}, begins"), pivotal),
            Turn::Answer.at(op.end, format!("{who} ends: {outcome}{details}"), pivotal),
        ],
        false => vec![Turn::Answer.at(op.end, format!("{sent}: {outcome}{details}"), pivotal)],
    }
}

/// Who answered a coordinator, and why the others did not.
fn quorum(case: &Case, decision: &Decision) -> Vec<String> {
    let heard = decision
        .replicas
        .iter()
        .filter(|it| it.1)
        .map(|it| Vnode::from(it.0));
    let mut groups: Map<String, Vec<Vnode>> = Map::default();
    for vnode in heard {
        let what = match decision.write {
            true => "acknowledged it".to_owned(),
            false => {
                let reply = case.record.reply(decision.strand, vnode);
                format!("answered with {}", case.copy(reply.and_then(|it| it.1)))
            }
        };
        groups.entry(what).or_default().push(vnode);
    }
    let groups = groups.into_iter().take(4);
    let heard = groups.map(|(what, vnodes)| format!("{} {what}", case.vnodes(vnodes, decision.at)));
    let mut sentences: Vec<_> = heard.collect();
    // Someone is always the slowest. That is only worth a sentence in the subject.
    let is_subject = decision.strand.op.is_some_and(|op| case.subject.has(op));
    let mut silences = case.silences(decision);
    silences.retain(|it| !it.ends_with("too late") || is_subject && !decision.write);
    sentences.extend(silences.into_iter().take(3));
    sentences
}

/// The changes to replicas that the operations' own moments do not tell.
fn changes(case: &Case, cast: &[OpId]) -> Vec<Draft> {
    let (record, history) = (case.record, case.history);
    let births: Vec<&Birth> = cast.iter().flat_map(|&op| record.births_of(op)).collect();
    let is_wronged = |birth: &&Birth| {
        birth.strand.op.is_some_and(|op| case.subject.has(op))
            && !case
                .defeat(birth)
                .is_some_and(|it| matches!(it.rule, Rule::Replaced))
    };
    let wronged: Vec<_> = births.iter().copied().filter(is_wronged).collect();
    let starts = cast.first().map_or(0, |op| history[*op].start);
    let ends = cast.iter().map(|op| history[*op].end).max().unwrap_or(0);
    let mut drafts: Vec<(Draft, Vec<Vnode>)> = Vec::new();
    for (count, change) in (1..).zip(&record.changes) {
        let (before, after) = (change.before.as_ref(), change.after.as_ref());
        let pivotal =
            change.why != Why::HandedOff && wronged.iter().any(|it| it.is_dropped_by(change));
        let moves = |it: &&Birth| it.is_in(after) != it.is_in(before);
        let concerns = case.is_short()
            || (starts..=ends).contains(&change.at)
                && (after.is_none() || births.iter().any(moves));
        let is_routine = matches!(change.why, Why::Coordinated | Why::Replicated)
            && change
                .strand
                .op
                .is_some_and(|op| history[op].end.max(change.at) <= history[op].start + PROMPT);
        let is_idle =
            before == after && change.incoming.as_ref().is_none_or(|it| Some(it) == after);
        if !pivotal && (!concerns || is_idle || is_routine) {
            continue;
        }
        let draft = Turn::Changes(count).at(change.at, deed(case, change), pivotal);
        match drafts.last_mut() {
            Some((last, vnodes)) if last.text == draft.text && draft.at - last.at < PROMPT => {
                *last = draft;
                vnodes.push(change.vnode);
            }
            _ => drafts.push((draft, vec![change.vnode])),
        }
    }
    let named = drafts.into_iter().map(|(draft, vnodes)| Draft {
        text: format!("{} {}", case.vnodes(vnodes, draft.at), draft.text),
        ..draft
    });
    named.collect()
}

/// What a vnode did, to follow its name.
fn deed(case: &Case, change: &Change) -> String {
    let copy = |object: &Option<Object>| case.copy(object.as_ref());
    let (incoming, before, after) = (
        copy(&change.incoming),
        copy(&change.before),
        copy(&change.after),
    );
    let result = match &change.before {
        None => format!("stored {after}"),
        Some(_) if before == after && change.before != change.after => {
            format!("kept {after}, under a later clock")
        }
        Some(_) if before == after => format!("kept {after}"),
        Some(_) => format!("went from {before} to {after}"),
    };
    match change.why {
        Why::Coordinated => {
            let write = change
                .strand
                .op
                .map_or_else(|| "a write".to_owned(), |op| case.op(op));
            format!("coordinated {write}, and {result}")
        }
        Why::Replicated | Why::Repaired | Why::Received => {
            let carrier = case.carrier(change);
            match change.before {
                None => format!("got {incoming} by {carrier}"),
                Some(_) => format!("got {incoming} by {carrier}, and {result}"),
            }
        }
        why => removal(why).to_owned(),
    }
}

fn reduces(case: &Case) -> impl Iterator<Item = Draft> {
    let missing = case
        .record
        .mapped
        .iter()
        .filter(|it| it.object.is_none())
        .take(10);
    let missing = missing.map(|it| {
        let key = quoted(it.key.name());
        let text = format!(
            "the map phase found no {key} at any primary, and put out {}",
            json(&it.outputs)
        );
        Turn::Answer.at(it.at, text, false)
    });
    let calls = case
        .record
        .reduced
        .iter()
        .rev()
        .take(MOMENTS / 2)
        .rev()
        .map(|call| {
            let carried = match &call.inputs[..call.inputs.len() - call.fresh] {
                [] => String::new(),
                carried => format!("its earlier output {} and ", json(&carried)),
            };
            let (fresh, outputs) = (counted(call.fresh as u64, "new input"), json(&call.outputs));
            let text = format!(
                "reduce, on node {}, took {carried}{fresh}, and returned {outputs}",
                call.node
            );
            Turn::Answer.at(call.at, text, false)
        });
    missing.chain(calls)
}

/// The faults of a period, and the nodes' noticing them.
fn faults(case: &Case, period: &Period) -> Vec<Draft> {
    let mut moments = Vec::new();
    for it in case.faults_during(period) {
        let (name, is_instant) = (fault(it), it.end == Some(it.start));
        moments.push(match it.start < *period.start() {
            true => Turn::Fault.at(
                period.start().saturating_sub(1),
                format!("fault {name} is in force, since {}", seconds(it.start)),
                false,
            ),
            false if is_instant => Turn::Fault.at(it.start, format!("fault {name}"), false),
            false => Turn::Fault.at(it.start, format!("fault {name} begins"), false),
        });
        let ended = it.end.filter(|end| !is_instant && period.contains(end));
        moments.extend(ended.map(|end| Turn::Fault.at(end, format!("fault {name} ends"), false)));
    }
    let noticed = case
        .record
        .noticed
        .iter()
        .filter(|it| period.contains(&it.0));
    let mut by_fault: Map<_, Vec<_>> = Map::default();
    for it in noticed.filter(|it| case.primaries(it.0).iter().any(|vnode| vnode.node == it.1)) {
        let fault = case.obstacle(it.2, it.1, &(it.0..=it.0));
        if let Some(fault) = fault.filter(|fault| fault.start < it.0) {
            by_fault.entry(fault.start).or_default().push(it);
        }
    }
    for all in by_fault.values() {
        let (first, last) = (all[0].0, all[all.len() - 1].0);
        let (silent, by) = (
            nodes(all.iter().map(|it| it.1)),
            nodes(all.iter().map(|it| it.2)),
        );
        let text = match first == last {
            true => format!("the silence of {silent} is noticed by {by}"),
            false => format!(
                "from now until {}, the silence of {silent} is noticed by {by}",
                seconds(last)
            ),
        };
        moments.push(Turn::Fault.at(first, text, false));
    }
    moments
}
