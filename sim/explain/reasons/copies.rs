//! Copies that were wiped, left out of reach, or never mended.

use ringsim_store::protocol::trace::Why;
use ringsim_store::time::Nanos;
use ringsim_store::{Clock, Object};

use super::{Mechanism, Reason};
use crate::explain::case::Case;
use crate::explain::record::{Birth, Change};
use crate::explain::words::{blame, removal};
use crate::words::seconds;

/// A value that no merge discarded: where its copies went.
pub(super) fn copies_lost(case: &Case, birth: &Birth) -> Reason {
    let (record, ours) = (case.record, case.writer(birth));
    let changes = &record.changes[birth.change..];
    let holders = changes.iter().filter(|it| birth.is_in(it.after.as_ref()));
    let holders: ringsim_store::Set<_> = holders.map(|it| it.vnode).collect();
    let mut sentences = vec![format!(
        "{ours} only ever reached {}",
        case.vnodes(holders.iter().copied(), birth.at)
    )];
    let mut last = birth.at;
    for &vnode in holders.iter().take(5) {
        let name = case.vnode(vnode, birth.at);
        let mut own = changes.iter().rev().filter(|it| it.vnode == vnode);
        let end = own.find(|it| birth.is_in(it.before.as_ref()) && !birth.is_in(it.after.as_ref()));
        last = last.max(end.map_or(0, |it| it.at));
        sentences.push(match end {
            Some(end) => format!("at {} {name} {}", seconds(end.at), removal(end.why)),
            None => format!(
                "{name} still has it, but is not among the key's replicas at the end{}",
                blame(case.outage(vnode.node, &(Nanos::MAX - 1..=Nanos::MAX)))
            ),
        });
    }
    let others = case
        .primaries(last)
        .into_iter()
        .filter(|it| !holders.contains(it));
    sentences.extend(others.take(3).map(|vnode| {
        format!(
            "{} never had it: {}",
            case.vnode(vnode, last),
            case.lack(vnode, birth, last)
        )
    }));
    Reason::new(Mechanism::CopiesLost, sentences, birth.strand.op)
}

/// The losses of copies that may have taken a counter's increments with them.
pub(super) fn lost_increments(case: &Case) -> Option<Reason> {
    let changes = case.record.changes.iter();
    let losses =
        changes.filter(|it| matches!(it.why, Why::Wiped | Why::Forgotten | Why::PowerLost));
    let was_unique = |loss: &&Change| {
        let copies = case.record.copies_at(loss.at);
        let mut left = Clock::default();
        copies.values().for_each(|copy| left.merge(copy.clock()));
        loss.before
            .as_ref()
            .is_some_and(|it| !left.descends(it.clock()))
    };
    let losses = losses.filter(was_unique).take(4).map(|it| {
        let (vnode, held) = (case.vnode(it.vnode, it.at), case.copy(it.before.as_ref()));
        format!(
            "at {} {vnode}, which had counted {held}, {}",
            seconds(it.at),
            removal(it.why)
        )
    });
    let mut sentences: Vec<_> = losses.collect();
    sentences.first()?;
    sentences.push("that copy had increments which no other replica had yet".to_owned());
    Some(Reason::new(Mechanism::CopiesLost, sentences, []))
}

/// Why the primaries differ at the end.
pub(super) fn divergence(case: &Case) -> Option<Reason> {
    let (record, end) = (case.record, Nanos::MAX);
    let (copies, primaries) = (record.copies_at(end), case.primaries(end));
    let held = |vnode| copies.get(vnode).copied();
    let siblings = primaries.iter().filter_map(held).flat_map(Object::siblings);
    let births = siblings.filter_map(|sibling| record.birth(sibling));
    let births = births.filter(|birth| primaries.iter().any(|it| !birth.is_in(held(it))));
    let newest = births
        .max_by_key(|birth| birth.change)
        .filter(|_| record.full_at.is_none())?;
    let last = record.changes.last()?.at;
    let behind = primaries.iter().filter(|it| !newest.is_in(held(it)));
    let mut sentences = Vec::from_iter(behind.take(3).map(|vnode| {
        let (name, copy) = (case.vnode(*vnode, end), case.copy(held(vnode)));
        let lack = case.lack(*vnode, newest, last);
        format!(
            "{name} ends with {copy} and without {}, because {lack}",
            case.writer(newest)
        )
    }));
    let cluster = &case.scenario.cluster;
    sentences.push(format!(
        "nothing mended that: {}, and {}",
        if cluster.read_repair {
            "no later read repaired it"
        } else {
            "read repair is off"
        },
        if cluster.anti_entropy {
            "anti-entropy did not"
        } else {
            "anti-entropy is off"
        },
    ));
    Some(Reason::new(
        Mechanism::NeverRepaired,
        sentences,
        newest.strand.op,
    ))
}
