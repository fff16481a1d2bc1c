//! What happened to a key, in time order.

use ringsim_store::node::Why;
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{Map, Object, Set};
use serde::Serialize;

use super::Period;
use super::case::Case;
use super::record::{Birth, Change, Decision, Vnode};
use super::words::{capital, fault, json, nodes, removal, some_of};
use crate::compare::units::counted;
use crate::history::text::seconds;
use crate::history::{Kind, OpId};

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

fn moment(at: Nanos, text: &str, pivotal: bool) -> Moment {
    Moment {
        at,
        text: capital(text) + ".",
        pivotal,
        replicas: Vec::new(),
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
    moments.sort_by_key(|it| it.at);
    let told = moments.len();
    // What is furthest from anything pivotal goes first.
    let pivots: Vec<_> = (0..told).filter(|&at| moments[at].pivotal).collect();
    let mut kept: Vec<_> = (0..told).collect();
    kept.sort_by_key(|&at| pivots.iter().map(|it| it.abs_diff(at)).min());
    kept.truncate(MOMENTS);
    kept.sort_unstable();
    let mut moments: Vec<_> = kept.into_iter().map(|at| moments[at].clone()).collect();
    add_replicas(case, &mut moments);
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

fn add_replicas(case: &Case, moments: &mut [Moment]) {
    let copies: Vec<_> = moments
        .iter()
        .map(|it| case.record.copies_at(it.at))
        .collect();
    for (moment, copies) in moments.iter_mut().zip(&copies) {
        let at = moment.at;
        let vnodes: Set<Vnode> = case
            .primaries(at)
            .into_iter()
            .chain(copies.keys().copied())
            .collect();
        let holding = |vnode: &Vnode| Holding {
            partition: vnode.partition,
            node: vnode.node,
            primary: case.record.is_primary(*vnode, at),
            down: case.outage(vnode.node, &(at..=at)).is_some(),
            value: case.copy(copies.get(vnode).copied()),
            clock: copies.get(vnode).map(|it| case.clock(it.clock())),
        };
        moment.replicas = vnodes.iter().take(VNODES).map(holding).collect();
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

fn operation(case: &Case, id: OpId) -> Vec<Moment> {
    let (history, op, record) = (case.history, &case.history[id], case.record);
    let mut who = format!(
        "client {}'s {}",
        history.client_name(op.client),
        history.describe_briefly(id)
    );
    if let Some(key) = op.key().filter(|key| Some(*key) != record.key_id) {
        who += &format!(" of key {}", history.describe_key(key));
    }
    let context = match (op.context_source(), op.kind) {
        (Some(source), _) => format!(", with the context of {}", case.dated(source)),
        (None, Kind::Write) => ", with no context".to_owned(),
        _ => String::new(),
    };
    let (sent, outcome) = (
        format!("{who} through node {}{context}", op.node),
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
            moment(op.start, &format!("{sent}, begins"), pivotal),
            moment(op.end, &format!("{who} ends: {outcome}{details}"), pivotal),
        ],
        false => vec![moment(
            op.end,
            &format!("{sent}: {outcome}{details}"),
            pivotal,
        )],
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
fn changes(case: &Case, cast: &[OpId]) -> Vec<Moment> {
    let (record, history) = (case.record, case.history);
    let births: Vec<&Birth> = cast.iter().flat_map(|&op| record.births_of(op)).collect();
    let starts = cast.first().map_or(0, |op| history[*op].start);
    let ends = cast.iter().map(|op| history[*op].end).max().unwrap_or(0);
    let mut moments: Vec<(Moment, String, Vec<Vnode>)> = Vec::new();
    for change in &record.changes {
        let (before, after) = (change.before.as_ref(), change.after.as_ref());
        let dropped = |it: &&Birth| {
            (it.is_in(before) || it.is_in(change.incoming.as_ref())) && !it.is_in(after)
        };
        let gained = |it: &&Birth| it.is_in(after) && !it.is_in(before);
        let of_subject = |it: &&Birth| it.strand.op.is_some_and(|op| case.subject.has(op));
        let pivotal = births
            .iter()
            .copied()
            .filter(of_subject)
            .any(|it| dropped(&it));
        let during = (starts..=ends).contains(&change.at);
        let concerns = case.is_short()
            || pivotal
            || during && (after.is_none() || births.iter().any(|it| gained(&it) || dropped(&it)));
        let is_routine = matches!(change.why, Why::Coordinated | Why::Replicated)
            && change.strand.op.is_some_and(|op| {
                let op = &history[op];
                op.end - op.start <= PROMPT && change.at <= op.start + PROMPT
            });
        let is_idle =
            before == after && change.incoming.as_ref().is_none_or(|it| Some(it) == after);
        if !concerns || is_idle || is_routine && !pivotal {
            continue;
        }
        let text = deed(case, change);
        match moments.last_mut() {
            Some((last, same, vnodes)) if *same == text && change.at - last.at < SECOND / 100 => {
                last.at = change.at;
                vnodes.push(change.vnode);
            }
            _ => moments.push((moment(change.at, "", pivotal), text, vec![change.vnode])),
        }
    }
    let told = moments.into_iter().map(|(it, text, vnodes)| {
        moment(
            it.at,
            &format!("{} {text}", case.vnodes(vnodes, it.at)),
            it.pivotal,
        )
    });
    told.collect()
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

fn reduces(case: &Case) -> impl Iterator<Item = Moment> {
    let missing = case
        .record
        .mapped
        .iter()
        .filter(|it| it.object.is_none())
        .take(10);
    let missing = missing.map(|it| {
        let key = crate::history::text::quoted(it.key.name());
        let text = format!(
            "the map phase found no {key} at any primary, and put out {}",
            json(&it.outputs)
        );
        moment(it.at, &text, false)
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
            moment(call.at, &text, false)
        });
    missing.chain(calls)
}

/// The faults of a period, and the nodes' noticing them.
fn faults(case: &Case, period: &Period) -> Vec<Moment> {
    let mut moments = Vec::new();
    for it in case.faults_during(period) {
        let (name, is_instant) = (fault(it), it.end == Some(it.start));
        moments.push(match it.start < *period.start() {
            true => moment(
                period.start().saturating_sub(1),
                &format!("fault {name} is in force, since {}", seconds(it.start)),
                false,
            ),
            false if is_instant => moment(it.start, &format!("fault {name}"), false),
            false => moment(it.start, &format!("fault {name} begins"), false),
        });
        let ended = it.end.filter(|end| !is_instant && period.contains(end));
        moments.extend(ended.map(|end| moment(end, &format!("fault {name} ends"), false)));
    }
    let noticed = case
        .record
        .noticed
        .iter()
        .filter(|it| period.contains(&it.0));
    let mut by_fault: Map<_, Vec<_>> = Map::default();
    for it in noticed.filter(|it| case.primaries(it.0).iter().any(|vnode| vnode.node == it.1)) {
        let fault = case.obstacle(it.2, it.1, &(it.0..=it.0));
        by_fault
            .entry(fault.map(|it| it.start))
            .or_default()
            .push(it);
    }
    for all in by_fault.values() {
        let (first, last) = (all[0].0, all[all.len() - 1].0);
        let text = format!(
            "from now until {}, silent primaries ({}) are noticed to be down, one connection at a time",
            seconds(last),
            nodes(all.iter().map(|it| it.1))
        );
        moments.push(moment(first, &text, false));
    }
    moments
}
