//! Metrics and series, against figures worked out by hand.

use super::script::history;
use crate::check::{Latencies, Served, analyse, timeline};
use crate::history::{Action, Call, History, OpId, Side};

#[track_caller]
fn assert_metrics(history: &History, expected: &[(&str, f64)]) {
    let (_, metrics) = analyse(history);
    let got: Vec<_> = expected
        .iter()
        .map(|&(name, _)| (name, metrics[name]))
        .collect();
    assert_eq!(got, expected);
}

const STALE: &str = "a put x; a put y; a put z; a put w !timeout; b get x; b get y,z; b get - ?node_down down; end y";

#[test]
fn staleness_and_availability() {
    assert_metrics(
        &history(STALE),
        &[
            ("operations", 7.0),
            ("read_availability", 2.0 / 3.0),
            ("write_availability", 0.75),
            ("unreachable_requests", 1.0),
            ("stale_reads", 0.5),
            ("staleness_max_ms", 2.0),
            ("stale_versions_max", 2.0),
            ("acknowledged_writes", 3.0),
            ("max_siblings", 2.0),
        ],
    );
}

#[test]
fn latency_counts_from_when_a_request_was_due_and_includes_timeouts() {
    let mut history = History::default();
    let client = history.client("a");
    for n in 1..=1000 {
        let side = if n > 980 {
            Side::Minority
        } else {
            Side::Majority
        };
        let op = history.invoke(
            500_000,
            Call {
                side,
                due: Some(0),
                ..Call::new(client, 1)
            },
            Action::Other { key: None },
        );
        if n > 985 {
            history.info(op, n * 1_000_000, "timeout")
        } else {
            history.ok(op, n * 1_000_000, &[])
        }
    }
    (history.totals.faults_ended, history.totals.quiet) = (Some(1_000_000), Some(3_500_000));
    assert_metrics(
        &history,
        &[
            ("read_p50_ms", 500.0),
            ("read_p99_ms", 990.0),
            ("read_p999_ms", 999.0),
            ("majority_read_availability", 1.0),
            ("minority_read_availability", 0.25),
            ("converge_ms", 2.5),
        ],
    );
    let mut latencies = Latencies::default();
    latencies.record(&history);
    assert!((Latencies::curve(&latencies.reads, &[0.99])[0] - 990.0).abs() < 1.0);
    assert!(Latencies::curve(&latencies.writes, &[0.99]).is_empty());
}

#[test]
fn visibility_is_reported_for_each_delay() {
    let mut history =
        history("a put x @p; a get - @p; a put x @q; a get x @q; a put x @r; a get x @r");
    for (label, write) in [("0ms", 0), ("0ms", 2), ("10 ms", 4)] {
        history.trial(label, OpId(write), OpId(write + 1));
    }
    assert_metrics(
        &history,
        &[("fresh_after_0ms", 0.5), ("fresh_after_10 ms", 1.0)],
    );
}

#[test]
fn a_timeline_bins_requests_by_when_they_were_due() {
    let bins = timeline(&history(STALE), 4_000_000);
    assert_eq!(bins.len(), 2);
    assert_eq!(
        (bins[0].writes, bins[0].stale_share()),
        (
            Served {
                requests: 4,
                succeeded: 3
            },
            None
        )
    );
    assert_eq!(
        (bins[1].reads, bins[1].stale_share()),
        (
            Served {
                requests: 3,
                succeeded: 2
            },
            Some(0.5)
        )
    );
}

#[test]
fn the_fingerprint_changes_with_anything_in_the_history() {
    let texts = [
        "a put x; b get x",
        "a put y; b get y",
        "a put x; b get -",
        "a put x; a get x",
        "a put x !timeout; b get x",
        "a put x (; b get x; a )",
        "a put x #1; b get x",
        "a put x; b get x; end x",
        "a put x; b list k",
        "a put x; b list -",
    ];
    let fingerprints: ringsim_store::Set<_> = texts
        .iter()
        .chain(&texts)
        .map(|text| history(text).fingerprint())
        .collect();
    assert_eq!(fingerprints.len(), texts.len());
}
