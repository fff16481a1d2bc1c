//! Scenarios whose causes are known: the incidents, and cases that invite a wrong guess.

use ringsim::explain::Mechanism::{self, *};

use super::{assert_causes, explained, load};

/// A scenario, the mechanisms of its causes, the steps to blame, and words that must be said.
type Known = (
    &'static str,
    &'static [Mechanism],
    &'static [usize],
    &'static [&'static str],
);

#[rustfmt::skip]
const CASES: [Known; 13] = [
    ("decoy-cut", &[Stall], &[2], &["held up (`hold put`"]),
    ("decoy-drop", &[NeverRepaired], &[3], &["dropped (`drop put`"]),
    ("decoy-hold", &[Stall], &[3], &["held up (`hold put`"]),
    ("dot-after-reap", &[ReissuedCounter], &[], &["reissued a dot", "reaped the tombstone"]),
    ("left-out-of-coverage", &[NoCoverage], &[], &["`not_in_coverage`"]),
    ("lww-delete", &[NothingDeleted, QuorumMissedWrite], &[1], &["wrote no tombstone", "were chosen for it instead"]),
    ("map-counter-not-reset", &[ConcurrentRemoval], &[3], &["removed `n_counter`"]),
    ("reap-read-fails", &[UnreapedTombstone], &[3], &["`get` of p16 from node 5 to 2 was dropped"]),
    ("set-delete-races-add", &[ConcurrentRemoval], &[2], &["removed the key"]),
    ("two-failures", &[FailedWriteStored], &[2], &["`disk_failed`"]),
    ("weaker-quorums", &[QuorumMissedWrite], &[1, 3], &["missed the delete"]),
    ("wipe", &[CopiesLost], &[3], &["lost \"b\" to a wiped"]),
    ("wrong-map", &[Ordinary], &[], &["the map gives [2]"]),
];

#[rustfmt::skip]
const INCIDENTS: [Known; 25] = [
    ("conditional-puts-both-succeed", &[ConditionsRaced], &[], &["found nothing"]),
    ("coordinator-forgets-its-clock", &[ReissuedCounter], &[4], &["wiped", "`no-key-epochs`"]),
    ("counter-double-counts-on-retry", &[FailedWriteStored], &[1], &["were dropped"]),
    ("deleted-key-returns-after-handoff", &[ReapedTooSoon], &[1], &["later than the reap", "by handoff"]),
    ("deleted-key-stays-in-listings", &[UnreapedTombstone], &[2], &["a copy from every primary"]),
    ("doomstone-from-fallback", &[ReissuedCounter, ReapedTooSoon], &[4], &["still held a tombstone"]),
    ("doomstone-on-crashed-primary", &[ReissuedCounter, ReapedTooSoon], &[6], &["in memory", "by read repair"]),
    ("failed-write-beats-successful-write", &[FailedWriteStored], &[2], &["refused the put"]),
    ("index-results-vary-between-queries", &[SingleReplica], &[4], &["force_remove", "had node 3 as the owner"]),
    ("index-results-worsen-when-node-returns", &[SingleReplica], &[2], &["had not handed it off"]),
    ("insufficient-vnodes-available", &[NoCoverage], &[2, 4], &["use no fallbacks"]),
    ("keys-deleted-during-paginated-scan", &[NoSnapshot], &[], &["missed \"test/k15\"", "returned \"test/k10\""]),
    ("latency-at-start-of-silent-partition", &[Stall], &[3], &["needed 2 of 3"]),
    ("loss-despite-pr-pw-quorum", &[LaterTimestamp, FailedWriteStored], &[], &["`timeout`", "does not need"]),
    ("lww-loss-on-healthy-cluster", &[LaterTimestamp], &[], &["before the put of \"[1]\" was made"]),
    ("lww-loss-under-partition", &[QuorumMissedWrite], &[2, 6], &["held nothing"]),
    ("mapreduce-not-found-inputs", &[NotFoundMarker], &[], &["\"k3\"", "[object Object]"]),
    ("not-found-then-found", &[QuorumMissedWrite], &[2, 3], &["slow link"]),
    ("old-backup-resurrects-deleted-keys", &[ReapedTooSoon], &[], &["\"old a\" by the restore"]),
    ("one-forwarded-put-makes-siblings", &[CoordinatedTwice], &[1], &["tried another coordinator"]),
    ("pw-met-by-unreachable-primary", &[TooFewReplicas, TooFewPrimaries], &[2], &["on the replies of 2"]),
    ("re-reduce-miscounts", &[ReReduce], &[], &["5 times for 100 inputs"]),
    ("read-repair-rewinds-coordinator-clock", &[ReissuedCounter], &[1, 9, 10], &["got \"v2\" by read repair"]),
    ("sibling-explosion-without-dvv", &[SiblingsWithoutDots, Siblings], &[], &["99 siblings"]),
    ("tombstone-reap-loses-race", &[UnreapedTombstone], &[2], &["repaired instead of reaping"]),
];

#[test]
fn each_is_given_its_cause() {
    for (name, mechanisms, steps, phrases) in CASES.into_iter().chain(INCIDENTS) {
        assert_causes(
            &explained(&load(name), None, false),
            mechanisms,
            steps,
            phrases,
        );
    }
}
