//! Values that merges and restores did away with, or kept.

use ringsim_store::protocol::trace::Why;
use ringsim_store::{Bug, Change as Operation};

use super::copies::copies_lost;
use super::{Mechanism, Reason, tombstones};
use crate::check::Role;
use crate::explain::case::Case;
use crate::explain::fate::{Defeat, Rule};
use crate::explain::record::Birth;
use crate::explain::words::{removal, some_of};
use crate::history::{Kind, OpId};
use crate::words::{capital, counted, seconds};

/// The most writes through which a lost one is followed.
const HEIRS: usize = 500;

/// Why a write's value is gone. If another write took its place in good order, as a set's next
/// version or a second tombstone does, it is that one's loss that matters.
pub(super) fn loss(case: &Case, op: OpId) -> Option<Reason> {
    let first = case.record.births_of(op).last()?;
    let is_delete = case.history[op].kind == Kind::Delete;
    let (mut birth, mut defeat) = (first, case.defeat(first));
    for _ in 0..HEIRS {
        let in_order = |it: &&Defeat| {
            matches!(it.rule, Rule::Replaced) || is_delete && it.winner.content.deleted
        };
        let Some(heir) = defeat
            .as_ref()
            .filter(in_order)
            .and_then(|it| case.record.birth(it.winner))
        else {
            break;
        };
        (birth, defeat) = (heir, case.defeat(heir));
    }
    let mut reason = match (defeat, is_delete) {
        (Some(defeat), _) => defeated(case, birth, &defeat),
        (None, true) => tombstones::undone(case).unwrap_or_else(|| copies_lost(case, birth)),
        (None, false) => copies_lost(case, birth),
    };
    if birth.change != first.change && reason.mechanism != Mechanism::ReapedTooSoon {
        let (heir, ours) = (case.writer(birth), case.writer(first));
        reason.text = format!(
            "{} lived on in {heir}, which took its place. {}",
            capital(&ours),
            reason.text
        );
    }
    Some(reason)
}

/// A write that a merge discarded although no client had replaced it.
pub(super) fn discarded(case: &Case, op: OpId) -> Option<Reason> {
    let birth = case.record.births_of(op).last()?;
    let defeat = case
        .defeat(birth)
        .filter(|it| !matches!(it.rule, Rule::Replaced))?;
    Some(defeated(case, birth, &defeat))
}

/// An acknowledged put that was done away with although no client replaced it.
pub(super) fn unfair_loss(case: &Case, op: OpId) -> Option<Reason> {
    let write = &case.history[op];
    let birth = case.record.births_of(op).last()?;
    let defeat = case
        .defeat(birth)
        .filter(|_| write.is_ok() && write.kind == Kind::Write)?;
    let rival = case.record.birth(defeat.winner)?;
    // A put without a context that comes after another is meant to overwrite it.
    let blind = rival.context.entries().is_empty() && rival.at > write.end;
    let intended = match defeat.rule {
        Rule::Replaced => true,
        Rule::Reissued(_) => false,
        _ => {
            blind
                && rival
                    .strand
                    .op
                    .and_then(|op| not_found_before(case, op))
                    .is_none()
        }
    };
    (!intended).then(|| defeated(case, birth, &defeat))
}

/// The read that had just told a write's client that the key does not exist.
fn not_found_before(case: &Case, write: OpId) -> Option<OpId> {
    let (history, client) = (case.history, case.history[write].client);
    let earlier = case.ops[..case.ops.partition_point(|op| *op < write)]
        .iter()
        .rev();
    let previous = *earlier
        .take(100)
        .find(|op| history[**op].client == client)?;
    let response = &case.record.decision(previous)?.response;
    matches!(response, ringsim_store::Response::NotFound(None)).then_some(previous)
}

fn defeated(case: &Case, birth: &Birth, defeat: &Defeat) -> Reason {
    let (ours, value) = (case.writer(birth), case.value(defeat.winner));
    let rival = case.record.birth(defeat.winner);
    let theirs = rival.map_or_else(|| format!("the write of {value}"), |it| case.writer(it));
    let vanished = format!(
        "{ours} was first discarded at {}, {}",
        seconds(defeat.at),
        defeat.place
    );
    let (mechanism, mut sentences) = match defeat.rule {
        Rule::Timestamp => (
            Mechanism::LaterTimestamp,
            vec![
                format!(
                    "{ours} and {theirs} were concurrent: {}",
                    unaware(case, birth, rival)
                ),
                format!(
                    "with allow_mult = false only the later timestamp survives, and that of {value} was {}",
                    case.margin(birth, defeat.winner)
                ),
            ],
        ),
        Rule::Arrival => (
            Mechanism::LaterArrival,
            vec![format!(
                "with last_write_wins = true a vnode keeps whatever reaches it last, whatever the clocks say, so {theirs} overwrote {ours}"
            )],
        ),
        Rule::Replaced => (
            Mechanism::Replaced,
            vec![format!(
                "{theirs} carried a context that covered {ours}, and so replaced it"
            )],
        ),
        Rule::Covered => (
            Mechanism::CoveredClock,
            vec![format!(
                "{value} was held under a clock that already covered {ours}, so that write looked superseded although no client had replaced it"
            )],
        ),
        Rule::Reissued(earlier) => (
            Mechanism::ReissuedCounter,
            reissue(case, birth, earlier, defeat),
        ),
    };
    sentences.push(vanished);
    let rival = rival.and_then(|it| it.strand.op);
    let ops = [
        birth.strand.op,
        rival,
        rival.and_then(|op| not_found_before(case, op)),
    ];
    Reason::new(mechanism, sentences, ops.into_iter().flatten())
}

/// Why the later of two writes did not know of the earlier.
pub(super) fn unaware(case: &Case, birth: &Birth, rival: Option<&Birth>) -> String {
    let (first, second) = match rival {
        Some(rival) if rival.at > birth.at => (birth, rival),
        Some(rival) => (rival, birth),
        None => return "neither's context covered the other".to_owned(),
    };
    let (earlier, later) = (case.writer(first), case.writer(second));
    let Some(source) = second
        .strand
        .op
        .and_then(|op| case.history[op].context_source())
    else {
        return match second.strand.op.and_then(|op| not_found_before(case, op)) {
            Some(read) => format!(
                "{later} carried no context, since {} had found nothing",
                case.dated(read)
            ),
            None => format!("{later} carried no context, so it claimed to replace nothing"),
        };
    };
    let context = format!("{later} took its context from {}", case.dated(source));
    let read = case
        .record
        .decision(source)
        .filter(|it| !it.write && it.at > first.at);
    let answered = read.into_iter().flat_map(|it| &it.replicas).find(|it| it.1);
    match (read.zip(answered), case.history[source].end < first.at) {
        (_, true) => format!("{context}, before {earlier} was made"),
        (Some((read, (replica, _))), _) => {
            let vnode = (*replica).into();
            let time = case
                .record
                .reply(read.strand, vnode)
                .map_or(read.at, |it| it.0.sent);
            let (name, lack) = (case.vnode(vnode, time), case.lack(vnode, first, time));
            format!(
                "{context}, which did not see {earlier}; {name} answered without it, because {lack}"
            )
        }
        (None, _) => format!("{context}, whose reply did not have {earlier}"),
    }
}

fn reissue(case: &Case, birth: &Birth, earlier: &Birth, defeat: &Defeat) -> Vec<String> {
    let (record, counter) = (case.record, birth.dot.map_or(0, |dot| dot.counter));
    let past = record.changes[..birth.change].iter();
    let past: Vec<_> = past.filter(|it| it.vnode == birth.vnode).collect();
    let forgot = past
        .iter()
        .rposition(|it| it.after.is_none() || it.why == Why::PowerLost);
    let coordinator = case.vnode(birth.vnode, birth.at);
    let mut sentences = Vec::new();
    if record.props.last_write_wins {
        sentences.push("with last_write_wins = true a coordinator counts on from the client's context alone, however old that is".to_owned());
    } else if let Some(position) = forgot {
        let (at, how) = (seconds(past[position].at), removal(past[position].why));
        sentences.push(format!(
            "at {at} {coordinator} {how}, and so forgot how many writes to this key it had coordinated, but kept its vnode id"
        ));
        if let Some(refill) = past[position + 1..].iter().find(|it| it.incoming.is_some()) {
            sentences.push(format!(
                "at {} {} gave it an old copy, {}, whose clock set its counter back",
                seconds(refill.at),
                case.carrier(refill),
                case.copy(refill.incoming.as_ref())
            ));
        }
    }
    let bugs = [Bug::NoKeyEpochs, Bug::NoEpochOnRepair].into_iter();
    let mut bugs = bugs.filter(|bug| case.scenario.cluster.bugs.contains(bug));
    let bug = bugs
        .next()
        .map(|bug| format!("; without the bug `{bug}` it would have started a new epoch"));
    sentences.push(format!(
        "so when {coordinator} coordinated {}, it reissued counter {counter}, which it had already given to {}{}",
        case.writer(birth),
        case.writer(earlier),
        bug.unwrap_or_default()
    ));
    sentences.push(format!(
        "the clock of an older value, {}, already covered that counter, so the older value looked newer",
        case.value(defeat.winner)
    ));
    if defeat.winner.content.deleted {
        sentences.extend(tombstones::hideout(case, defeat.winner, birth.at));
    }
    sentences
}

/// Siblings that a write's context covered, and that were kept because they have no dots.
pub(super) fn without_dots(case: &Case) -> Option<Reason> {
    let record = case.record;
    let read = case
        .subject
        .in_role(Role::Read)
        .find_map(|op| record.decision(op));
    let births = record
        .births
        .iter()
        .take_while(|it| read.is_none_or(|read| it.at <= read.at));
    let kept = births.filter_map(|birth| {
        let after = record.changes[birth.change].after.as_ref()?;
        let undotted = after
            .siblings()
            .iter()
            .filter(|it| it.dot.is_none() && it.content.crdt.is_none());
        let mut older = undotted.filter_map(|it| record.birth(it));
        let covered = older.find(|it| it.dot.is_some_and(|dot| birth.context.covers(dot)))?;
        (after.siblings().len() > 1).then_some((birth, covered, after.siblings().len()))
    });
    let kept: Vec<_> = kept.collect();
    let example = kept
        .iter()
        .find(|it| read.is_none_or(|read| it.1.is_in(read.response.object())));
    let ((birth, covered, _), most) = (example?, kept.iter().map(|it| it.2).max()?);
    let sentences = [
        "with dvv_enabled = false, siblings carry no dots, so a vnode cannot tell which of them a put's context covers: if the context misses even one write, it keeps them all and adds another".to_owned(),
        format!(
            "for example it kept the value of {}, which the context of {} covered",
            case.writer(covered),
            case.writer(birth)
        ),
        format!("that happened to {}, and the key grew to {most} siblings", counted(kept.len() as u64, "put")),
    ];
    let ops = [birth.strand.op, covered.strand.op].into_iter().flatten();
    Some(Reason::new(Mechanism::SiblingsWithoutDots, sentences, ops))
}

/// A restored copy that met a value written since the backup.
pub(super) fn restored(case: &Case) -> Option<Reason> {
    let record = case.record;
    let restores = record.requests.iter();
    let mut restores = restores.filter(|it| {
        it.write()
            .is_some_and(|it| matches!(it.change, Operation::Restore(_)))
    });
    let change = restores.find_map(|restore| {
        let mut own = record
            .changes
            .iter()
            .filter(|it| it.strand == restore.strand);
        own.find(|it| it.before.is_some() && it.after != it.incoming)
    })?;
    let copies = [&change.incoming, &change.before].map(|it| case.copy(it.as_ref()));
    let text = format!(
        "a restore merges and does not rewind: at {} it put the saved copy again with its saved clock, and merging {} left {}",
        seconds(change.at),
        some_of(copies),
        case.copy(change.after.as_ref())
    );
    Some(Reason::new(Mechanism::RestoreMerged, [text], []))
}
