//! Tombstones that went too soon, or never.

use ringsim_store::protocol::trace::{Sequel, Why};
use ringsim_store::time::Nanos;
use ringsim_store::{Bug, MessageKind, Object, Set, Sibling};

use super::{Mechanism, Reason};
use crate::explain::case::Case;
use crate::explain::record::{Change, Decision, Vnode, has};
use crate::explain::words::{blame, some_of};
use crate::history::OpId;
use crate::scenario::DeleteMode;
use crate::words::seconds;

/// Where a value was at an instant when the other replicas were rid of it, and how it came back.
pub(super) fn hideout(case: &Case, sibling: &Sibling, time: Nanos) -> Vec<String> {
    let (record, value) = (case.record, case.value(sibling));
    let born = record.birth(sibling).map_or(0, |birth| birth.at);
    let holders = record.holders(sibling.vtag, time).into_iter().take(3);
    let mut sentences = Vec::from_iter(holders.map(|vnode| {
        let outage = case
            .outage(vnode.node, &(time..=time))
            .or(case.outage(vnode.node, &(born..=time)));
        let mut reaps = record
            .flights
            .iter()
            .filter(|it| it.is_to(vnode, MessageKind::Reap));
        let was_told = reaps.any(|it| it.sent >= born && it.arrived_by(time));
        let why = match (outage, record.is_primary(vnode, time)) {
            (Some(_), _) if was_told => {
                ", which was due to reap it, but lost the timer when it went down"
            }
            (Some(_), true) => ", which was down",
            (Some(_), false) => ", which was down, and so could not hand it off",
            (None, false) => ", which no request asked any more, and which had not handed it off",
            (None, true) => "",
        };
        format!(
            "a copy of {value} survived on {}{why}{}",
            case.vnode(vnode, time),
            blame(outage)
        )
    }));
    let later = &record.changes[record.changes_until(time).len()..];
    let mut returns = later.iter().filter(|it| {
        has(it.after.as_ref(), sibling.vtag) && !has(it.before.as_ref(), sibling.vtag)
    });
    sentences.extend(returns.next().map(|it| {
        let (vnode, held) = (case.vnode(it.vnode, it.at), case.copy(it.before.as_ref()));
        format!(
            "at {} {} brought {value} back to {vnode}, which held {held}",
            seconds(it.at),
            case.carrier(it)
        )
    }));
    sentences
}

/// A read that returned a value from before a delete whose tombstones had been reaped.
pub(super) fn resurrection(case: &Case, read: OpId) -> Option<Reason> {
    let decision = case.record.decision(read)?;
    let mut reason = revival(case, decision.response.object()?, decision.at)?;
    reason.operations.push(read);
    Some(reason)
}

/// A value from before a reaped delete that some replica holds at the end.
pub(super) fn undone(case: &Case) -> Option<Reason> {
    let copies = case.record.copies_at(Nanos::MAX);
    copies
        .values()
        .find_map(|copy| revival(case, copy, Nanos::MAX))
}

fn revival(case: &Case, object: &Object, time: Nanos) -> Option<Reason> {
    let record = case.record;
    let (changes, siblings) = (record.changes_until(time), object.siblings().iter());
    let buried = |reap: &Change| record.birth(reap.before.as_ref()?.siblings().last()?);
    let mut live = siblings.filter(|it| !it.content.deleted);
    let (birth, sibling, reaps) = live.find_map(|sibling| {
        let birth = record.birth(sibling)?;
        let reaps = changes
            .iter()
            .filter(|it| it.why == Why::Reaped && buried(it).is_some_and(|it| it.at > birth.at));
        Some((birth, sibling, Vec::from_iter(reaps))).filter(|it| !it.2.is_empty())
    })?;
    let last = reaps.last()?;
    let tombstone = buried(last)?;
    let reaps = reaps
        .iter()
        .filter(|it| tombstone.is_in(it.before.as_ref()));
    let reapers: Set<_> = reaps.map(|it| case.vnode(it.vnode, it.at)).collect();
    let mut sentences = vec![format!(
        "{} left tombstones, which {} reaped by {} (delete_mode = {}), so nothing recorded the delete any more",
        case.writer(tombstone),
        some_of(reapers),
        seconds(last.at),
        case.scenario.cluster.delete_mode
    )];
    sentences.extend(hideout(case, sibling, last.at));
    sentences.push(
        "with no tombstone left to supersede it, the old value counted as live again".to_owned(),
    );
    let ops = [birth.strand.op, tombstone.strand.op];
    Some(Reason::new(
        Mechanism::ReapedTooSoon,
        sentences,
        ops.into_iter().flatten(),
    ))
}

/// A tombstone that a scan met, or that is still there at the end.
pub(super) fn unreaped(case: &Case) -> Option<Reason> {
    let record = case.record;
    let mut plans = record.plans.iter().rev();
    let scanned = plans.find_map(|it| Some((it.0, it.1)).filter(|_| case.subject.has(it.1)));
    if scanned.is_none() && case.subject.check.is_some() {
        return None;
    }
    let time = scanned.map_or(Nanos::MAX, |it| it.0);
    let copies = record.copies_at(time);
    let graves = copies.iter().filter(|(_, copy)| copy.is_tombstone());
    let graves: Vec<_> = graves.collect();
    let birth = record.birth(graves.first()?.1.siblings().last()?)?;
    let is_grave = |(_, vnode): &(Nanos, Vnode)| graves.iter().any(|it| it.0 == vnode);
    let is_listed =
        scanned.is_some_and(|(_, op)| case.lists(op) && case.readers(op).iter().any(is_grave));
    let mode = case.scenario.cluster.delete_mode;
    if scanned.is_some() && !is_listed || scanned.is_none() && mode == DeleteMode::Keep {
        return None;
    }
    let mut sentences = vec![format!(
        "{} left a tombstone, which is still on {}",
        case.writer(birth),
        case.vnodes(graves.iter().map(|it| *it.0), time)
    )];
    sentences.push("a tombstone is an object: gets and index terms hide it, but key listings, $bucket and $key name it until it is reaped".to_owned());
    if mode == DeleteMode::Keep {
        sentences.push("with delete_mode = keep it never is".to_owned());
    } else {
        sentences
            .push("only a read that finds the tombstone on all primaries starts a reap".to_owned());
        let reads = record
            .decisions
            .iter()
            .filter(|it| !it.write && (birth.at..time).contains(&it.at));
        let reads: Vec<_> = reads.collect();
        let shown = reads.iter().take(2).chain(reads.iter().skip(2).last());
        sentences.extend(shown.map(|read| no_reap(case, read)));
        let stays = record
            .copies_at(Nanos::MAX)
            .values()
            .any(|it| birth.is_in(Some(it)));
        sentences.extend(stays.then(|| {
            "no later read started one, and handoff does not, so it is still there when the run ends".to_owned()
        }));
    }
    Some(Reason::new(
        Mechanism::UnreapedTombstone,
        sentences,
        birth.strand.op,
    ))
}

/// Why a read did not lead to a tombstone's removal.
fn no_reap(case: &Case, read: &Decision) -> String {
    let record = case.record;
    let who = match read.strand.sequel {
        Some(Sequel::Reap) => "the delete's own background read",
        _ => "the read",
    };
    let mut replicas = read.replicas.iter().map(|it| Vnode::from(it.0));
    let mut sent = record.flights.iter().filter(|it| it.strand == read.strand);
    let held = |vnode| record.reply(read.strand, vnode).and_then(|it| it.1);
    let why = if sent.any(|it| it.kind() == MessageKind::Reap) {
        "asked for a reap, which had not been carried out".to_owned()
    } else if let Some((fallback, _)) = read.replicas.iter().find(|it| !it.0.primary) {
        let owner = record.ring_at(read.at).owner(fallback.partition);
        format!(
            "had a fallback in place of node {owner}{}, and no reap starts while a fallback is involved",
            blame(case.obstacle(read.node, owner, &(read.at..=read.at)))
        )
    } else if let Some(vnode) = replicas.find(|it| !held(*it).is_some_and(Object::is_tombstone)) {
        let bug = Bug::RepairPreventsReap;
        let is_bug = held(vnode).is_some() && case.scenario.cluster.bugs.contains(&bug);
        format!(
            "got {} from {}, which the tombstone had not reached, so it repaired instead of reaping{}",
            case.copy(held(vnode)),
            case.vnode(vnode, read.at),
            if is_bug {
                format!(" (the bug `{bug}`)")
            } else {
                String::new()
            }
        )
    } else {
        "did not hear the same from every primary".to_owned()
    };
    format!("{who} at {} {why}", seconds(read.at))
}
