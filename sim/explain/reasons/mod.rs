//! Detectors: each looks in the record for one mechanism, and says in words what it found.

mod copies;
mod jobs;
mod merges;
mod reads;
mod scans;
mod stalls;
mod tombstones;
mod writes;

use serde::Serialize;

use super::case::Case;
use crate::check::Role;
use crate::history::{Kind, OpId};
use crate::scenario::Check;
use crate::words::{capital, seconds};

/// A way in which the store comes to surprise its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    /// Of two concurrent values, the one with the later timestamp was kept.
    LaterTimestamp,
    /// With `last_write_wins`, the value that arrived later was kept.
    LaterArrival,
    /// A coordinator that had forgotten a key gave out a counter again.
    ReissuedCounter,
    /// A clock covered a value that no client had replaced.
    CoveredClock,
    /// A write whose context covered a value replaced it.
    Replaced,
    /// The copies of a value were wiped, forgotten or out of reach.
    CopiesLost,
    /// The replicas that a read counted lacked a write.
    QuorumMissedWrite,
    /// A read saw a write that had reached only some replicas.
    PartialWrite,
    /// Concurrent values were kept side by side.
    Siblings,
    /// Without dots, values that a context covered were kept as siblings.
    SiblingsWithoutDots,
    /// A write that failed or timed out was stored all the same.
    FailedWriteStored,
    /// Two vnodes each coordinated one put.
    CoordinatedTwice,
    /// `pr` or `pw` was reported met by too few primaries.
    TooFewPrimaries,
    /// Two conditional puts both passed their tests.
    ConditionsRaced,
    /// A copy outlived the tombstones that would have superseded it.
    ReapedTooSoon,
    /// A restored backup was merged with what the cluster held.
    RestoreMerged,
    /// A tombstone was never reaped.
    UnreapedTombstone,
    /// Primaries held different values at the end.
    NeverRepaired,
    /// A scan or job read a key from one replica, which was behind.
    SingleReplica,
    /// Keys changed while a scan ran.
    NoSnapshot,
    /// Some keys had no live primary for a scan to read.
    NoCoverage,
    /// A request was refused, for want of replicas that looked up.
    TooFewReplicas,
    /// The vnode that was to store a write first turned it down.
    CoordinatorRefused,
    /// A request waited for replicas that did not answer.
    Stall,
    /// A reduce function was given its own output.
    ReReduce,
    /// A job's input was not found, and a marker stood for it.
    NotFoundMarker,
    /// The record shows nothing out of the ordinary.
    Ordinary,
}

/// One cause.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// Its kind.
    pub mechanism: Mechanism,
    /// What happened, in sentences.
    pub text: String,
    /// The operations that it is about.
    pub operations: Vec<OpId>,
}

impl Reason {
    fn new(
        mechanism: Mechanism,
        sentences: impl IntoIterator<Item = String>,
        operations: impl IntoIterator<Item = OpId>,
    ) -> Reason {
        let sentences = sentences.into_iter().map(|text| capital(&text) + ".");
        Reason {
            mechanism,
            text: Vec::from_iter(sentences).join(" "),
            operations: operations.into_iter().collect(),
        }
    }
}

/// The causes of the subject, and whatever else is odd about its key.
pub(super) fn find(case: &Case) -> (Vec<Reason>, Vec<Reason>) {
    let mut why = Vec::new();
    add(&mut why, direct(case));
    let mut suspects = case.suspects();
    let named: Vec<OpId> = why.iter().flat_map(|it| it.operations.clone()).collect();
    suspects.extend(&named);
    suspects.sort_unstable();
    suspects.dedup();
    let mut besides = Vec::new();
    for reason in oddities(case, &suspects) {
        let bears = case.subject.check.is_none()
            || reason.operations.iter().any(|op| match reason.mechanism {
                // Other values are lost all the time. That bears on a read only if the read led to it.
                Mechanism::LaterTimestamp | Mechanism::LaterArrival | Mechanism::CoveredClock => {
                    case.subject.in_role(Role::Read).any(|read| read == *op)
                }
                _ => named.contains(op) || case.subject.has(*op),
            });
        if is_new(&reason, why.iter().chain(&besides)) {
            if bears { &mut why } else { &mut besides }.push(reason);
        }
    }
    // Siblings are the symptom where the want of dots is the cause.
    let is_deeper = |it: &Reason| it.mechanism == Mechanism::SiblingsWithoutDots;
    if why
        .first()
        .is_none_or(|it| it.mechanism == Mechanism::Siblings)
    {
        why.extend(besides.extract_if(.., |it| is_deeper(it)));
        why.sort_by_key(|it| !is_deeper(it));
    }
    if why.is_empty() && !case.subject.ops.is_empty() {
        let text = match (case.record.full_at, case.subject.check) {
            (Some(at), _) => format!(
                "the record of this key filled up at {}, before it showed a cause; `ringsim shrink` gives a run that fits",
                seconds(at)
            ),
            (None, Some(_)) => {
                "the record shows no known mechanism; the story has what it does show".to_owned()
            }
            (None, None) => "the record shows nothing out of the ordinary".to_owned(),
        };
        why.push(Reason::new(Mechanism::Ordinary, [text], []));
    }
    (why, besides)
}

/// What is odd about another key than the subject's, and has not been said in the same words.
pub(super) fn elsewhere<'r>(case: &Case, said: impl Iterator<Item = &'r Reason>) -> Vec<Reason> {
    let Some(key) = case.record.key_id else {
        return Vec::new();
    };
    let (said, mut found) = (Vec::from_iter(said), Vec::new());
    let scans = case.subject.in_role(Role::Read);
    add(
        &mut found,
        scans.filter_map(|op| scans::single_replica(case, op)),
    );
    let last_read = case
        .ops
        .iter()
        .rfind(|op| case.history[**op].kind == Kind::Read);
    add(
        &mut found,
        last_read.and_then(|&op| tombstones::resurrection(case, op)),
    );
    add(&mut found, oddities(case, &case.suspects()));
    found.retain(|reason| said.iter().all(|it| !it.text.ends_with(&reason.text)));
    // A bucket's other tombstones are left for the same reasons, and would only repeat them.
    found.retain(|reason| reason.mechanism != Mechanism::UnreapedTombstone);
    for reason in &mut found {
        reason.text = format!("Key {}: {}", case.history.describe_key(key), reason.text);
    }
    found
}

fn is_new<'r>(reason: &Reason, mut said: impl Iterator<Item = &'r Reason>) -> bool {
    said.all(|it| it.mechanism != reason.mechanism)
}

/// Adds the first reason of each mechanism.
fn add(reasons: &mut Vec<Reason>, more: impl IntoIterator<Item = Reason>) {
    for reason in more {
        if is_new(&reason, reasons.iter()) {
            reasons.push(reason);
        }
    }
}

/// What the roles of the subject's operations point to.
fn direct(case: &Case) -> Vec<Reason> {
    let (subject, history) = (case.subject, case.history);
    let in_role = |role| subject.in_role(role);
    let mut found = Vec::new();
    let failure = |op| writes::stored_anyway(case, op).or_else(|| stalls::failure(case, op));
    found.extend(in_role(Role::Failed).filter_map(failure));
    found.extend(in_role(Role::Lost).filter_map(|op| merges::loss(case, op)));
    if subject.check == Some(Check::Converges) {
        found.extend(tombstones::undone(case));
        found.extend(copies::divergence(case));
    }
    if subject.check == Some(Check::Linearizable) {
        found.extend(writes::conditions_raced(case, &case.suspects()));
    }
    for read in in_role(Role::Read) {
        if history[read].key().is_none() {
            found.extend(jobs::not_found_inputs(case, read));
            found.extend(jobs::re_reduce(case, read).filter(|_| subject.check.is_none()));
            found.extend(scans::no_snapshot(case, read));
            found.extend(scans::single_replica(case, read));
            found.extend(jobs::single_replica(case, read));
            if found.is_empty() && subject.check.is_some() {
                // The replica was not behind, so it had met the write and discarded it.
                let mut writes = subject.ops.iter();
                found.extend(writes.find_map(|it| merges::unfair_loss(case, it.op)));
            }
            continue;
        }
        if subject.check == Some(Check::NoFailedWritesRead) {
            found.extend(in_role(Role::Returned).filter_map(|op| writes::stored_anyway(case, op)));
            continue;
        }
        found.extend(tombstones::resurrection(case, read));
        let missed = in_role(Role::Missed).chain(reads::latest_write(case, read));
        if found.is_empty() {
            found.extend(
                missed
                    .filter_map(|write| reads::missed(case, read, write))
                    .take(1),
            );
        }
        found.extend(reads::partial(case));
        if history[read].kind != Kind::ReadCounter && subject.check.is_some() && found.is_empty() {
            found.extend(reads::siblings(case, read));
        }
    }
    if subject.check == Some(Check::CountersExact) {
        let mut coordinated = case.record.births.iter().filter_map(|it| it.strand.op);
        let mut seen = ringsim_store::Set::default();
        let twice = coordinated.find(|op| !seen.insert(*op));
        found.extend(twice.and_then(|op| writes::coordinated_twice(case, op)));
        found.extend(copies::lost_increments(case));
    }
    if found.is_empty() && subject.check.is_some() {
        found.extend(indirect(case));
    }
    found
}

/// Where the offender did nothing odd: an earlier read that did, or a write that was discarded.
fn indirect(case: &Case) -> Option<Reason> {
    let in_role = |role| case.subject.in_role(role);
    let mut reads = in_role(Role::EarlierRead).chain(in_role(Role::Related));
    let stale = reads.find_map(|read| reads::missed(case, read, reads::latest_write(case, read)?));
    let latest = in_role(Role::Read).filter_map(|read| reads::latest_write(case, read));
    let mut writes = in_role(Role::Missed)
        .chain(latest)
        .chain(in_role(Role::Returned));
    stale.or_else(|| writes.find_map(|op| merges::discarded(case, op)))
}

/// What is worth saying of any of `ops`, whatever the subject.
fn oddities(case: &Case, ops: &[OpId]) -> Vec<Reason> {
    let each = |detect: fn(&Case, OpId) -> Option<Reason>| {
        ops.iter().rev().find_map(|&op| detect(case, op))
    };
    let found = [
        writes::conditions_raced(case, ops),
        each(writes::coordinated_twice),
        writes::too_few_primaries(case, ops),
        each(writes::stored_anyway),
        each(merges::unfair_loss),
        merges::without_dots(case),
        merges::restored(case),
        tombstones::unreaped(case),
        each(stalls::slow_forward),
        each(|case, op| {
            stalls::failure(case, op).filter(|_| case.record.births_of(op).next().is_none())
        }),
    ];
    found.into_iter().flatten().collect()
}
