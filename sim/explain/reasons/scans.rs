//! Scans: each key is read from one replica, at one moment of many.

use ringsim_store::ring::Cover;
use ringsim_store::time::Nanos;
use ringsim_store::{MessageKind, Object};

use super::{Mechanism, Reason};
use crate::check::Role;
use crate::explain::case::Case;
use crate::explain::record::{Birth, Vnode};
use crate::explain::words::some_of;
use crate::history::OpId;
use crate::words::{counted, seconds};

impl<'a> Case<'a> {
    /// For each page of a scan, the vnode that answered for the key, and when it began to.
    pub(in crate::explain) fn readers(&self, scan: OpId) -> Vec<(Nanos, Vnode)> {
        let record = self.record;
        let plans = record.plans.iter().filter(|it| it.1 == scan);
        let reader = |(at, _, plan): &(Nanos, OpId, Vec<Cover>)| {
            let (position, primaries) = (record.key.as_ref()?.position(), self.primaries(*at));
            let cover = plan.iter().find(|cover| {
                primaries.iter().any(|it| it.partition == cover.partition)
                    && cover.filter.admits(record.ring_at(*at), position)
            })?;
            let (partition, node) = (cover.partition, cover.node);
            let vnode = Vnode { partition, node };
            let mut orders = record.flights_of(scan).filter(|it| it.sent >= *at);
            let order = orders.find(|it| it.is_to(vnode, MessageKind::Scan));
            Some((order.and_then(|it| it.ended).unwrap_or(*at), vnode))
        };
        plans.take(1000).filter_map(reader).collect()
    }

    /// Whether a scan returned the key.
    pub(in crate::explain) fn lists(&self, scan: OpId) -> bool {
        let scan = self.history.scan(&self.history[scan]);
        scan.is_some_and(|it| {
            it.hits
                .iter()
                .any(|hit| Some(hit.key) == self.record.key_id)
        })
    }

    /// The last acknowledged write by an instant, if `copy` has not met it.
    pub(super) fn unmet_write(&self, copy: Option<&Object>, time: Nanos) -> Option<&'a Birth> {
        let mut births = self.record.births.iter().rev();
        let acknowledged = |op: OpId| self.history[op].is_ok() && self.history[op].end <= time;
        let birth = births.find(|it| it.strand.op.is_some_and(acknowledged))?;
        let covered = copy
            .zip(birth.dot)
            .is_some_and(|(it, dot)| it.clock().covers(dot));
        let deleted = birth.sibling.as_ref().is_some_and(|it| it.content.deleted);
        (!(covered || deleted && copy.is_none())).then_some(birth)
    }
}

/// A scan that read the key from a replica that was behind.
pub(super) fn single_replica(case: &Case, scan: OpId) -> Option<Reason> {
    let record = case.record;
    let (time, vnode, copy, birth) = case.readers(scan).into_iter().find_map(|(time, vnode)| {
        let copy = record.copies_at(time).get(&vnode).copied();
        Some((time, vnode, copy, case.unmet_write(copy, time)?))
    })?;
    let mut sentences = vec![
        "a scan has no quorum and no read repair: it reads each key from just one of its primaries, which a coverage plan picks anew for every query and page".to_owned(),
        format!(
            "for this key the plan picked {}, which at {} held {} and lacked {}: {}",
            case.vnode(vnode, time),
            seconds(time),
            case.copy(copy),
            case.writer(birth),
            case.lack(vnode, birth, time)
        ),
    ];
    let holders = birth
        .sibling
        .iter()
        .flat_map(|it| record.holders(it.vtag, time));
    let holders: Vec<_> = holders.filter(|it| record.is_primary(*it, time)).collect();
    if !holders.is_empty() {
        sentences.push(format!(
            "{} had it, so the same query can give another answer with another plan",
            case.vnodes(holders, time)
        ));
    }
    Some(Reason::new(
        Mechanism::SingleReplica,
        sentences,
        birth.strand.op.into_iter().chain([scan]),
    ))
}

/// Writes that landed while a scan ran.
pub(super) fn no_snapshot(case: &Case, scan: OpId) -> Option<Reason> {
    let (history, span) = (case.history, &case.history[scan]);
    let writes = case
        .subject
        .in_role(Role::Missed)
        .filter(|op| history[*op].end > span.start);
    let writes: Vec<_> = writes.collect();
    let plans = case.record.plans.iter().filter(|it| it.1 == scan);
    let pages = Some(plans.count()).filter(|&pages| pages > 0 && !writes.is_empty())?;
    let hits = &history.scan(span)?.hits;
    let changes = writes.iter().filter_map(|&op| {
        let key = history[op].key()?;
        let fate = match hits.iter().any(|hit| hit.key == key) {
            true => "returned",
            false => "not returned",
        };
        Some(format!(
            "{} of key {} ({fate})",
            case.dated(op),
            history.describe_key(key)
        ))
    });
    let sentences = [
        format!(
            "the scan ran from {} to {}, in {}, and is no snapshot: each vnode reads its part of each page when it gets there, and nothing retracts a key once it is sent",
            seconds(span.start),
            seconds(span.end),
            counted(pages as u64, "page")
        ),
        format!("meanwhile came {}", some_of(changes)),
        "so some keys are as they were before those writes, and others as they were after"
            .to_owned(),
    ];
    Some(Reason::new(
        Mechanism::NoSnapshot,
        sentences,
        writes.into_iter().chain([scan]),
    ))
}
