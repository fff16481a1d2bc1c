//! `no-stale-reads`, `read-your-writes` and `monotonic-reads`.
//!
//! All three ask whether a read misses some write that it should have seen. They differ in which
//! writes those are, so one sweep through a key's events serves them all.

mod data_types;
mod values;

use super::evidence::Evidence;
use super::tally::read_returned;
use super::{Check, Role, Witness};
use crate::history::{History, KeyId, OpId};
pub(super) use data_types::check_data_type;
pub(super) use values::Freshness;

const CHECKS: [Check; 3] = [
    Check::NoStaleReads,
    Check::ReadYourWrites,
    Check::MonotonicReads,
];

/// A read that missed an acknowledged write.
#[derive(Clone, Copy, Debug)]
pub(super) struct StaleRead {
    pub op: OpId,
    /// Nanoseconds from the first acknowledgement of a write that it missed to its own start.
    pub age: u64,
    /// The writes acknowledged in that time.
    pub versions: u32,
}

/// The writes that one read should have seen, and did not.
struct Misses {
    read: OpId,
    /// The write whose value it returned.
    returned: Option<OpId>,
    /// The first to be acknowledged, and how many were from then on.
    acknowledged: Option<(OpId, usize)>,
    /// One of its client's own.
    own: Option<OpId>,
    /// One that its client had read, and that read.
    seen: Option<(OpId, OpId)>,
}

impl Misses {
    #[inline]
    fn report(self, history: &History, key: KeyId, evidence: &mut Evidence) {
        let (read, at) = (self.read, history[self.read].completed);
        let witness = |missed: OpId, why: &str| {
            let relation = match history[missed].kind.updates() {
                true => "lacks",
                false => "is older than",
            };
            let (seen, write) = (read_returned(history, read), history.describe(missed));
            let clause = format!("{seen}, which {relation} {write}, {why}");
            Witness::on(history, key, &clause)
                .with(Role::Read, [read])
                .with(Role::Returned, self.returned)
                .with(Role::Missed, [missed])
        };
        if let Some((missed, versions)) = self.acknowledged {
            evidence.stale.push(StaleRead {
                op: read,
                age: history[read].start.saturating_sub(history[missed].end),
                versions: versions as u32,
            });
            let why = "acknowledged before the read began";
            evidence[Check::NoStaleReads].offence(at, || witness(missed, why));
        }
        if let Some(missed) = self.own {
            let why = "the same client's own, acknowledged before the read began";
            evidence[Check::ReadYourWrites].offence(at, || witness(missed, why));
        }
        if let Some((missed, earlier)) = self.seen {
            evidence[Check::MonotonicReads].offence(at, || {
                let why = format!("already seen by {}", history.describe(earlier));
                witness(missed, &why).with(Role::EarlierRead, [earlier])
            });
        }
    }
}

/// Fills `completions` with the acknowledgement of each of `ops`, in order. Failures come last.
fn sort_completions(history: &History, ops: &[OpId], completions: &mut Vec<(u32, OpId)>) {
    completions.clear();
    completions.extend(ops.iter().map(|&op| (history[op].acknowledged(), op)));
    completions.sort_unstable_by_key(|completion| completion.0);
}
