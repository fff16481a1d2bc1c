//! Scans, jobs and counters, each seen to fire and to stay quiet.

use super::script::{counts, history};
use crate::check::{Check, analyse, scan_reports};
use crate::history::{Action, Call, Context, Data, History, Hit, OpId, Over, Query, Term};

#[test]
fn scans_complete() {
    counts(
        Check::ScansComplete,
        &[
            (0, "a put x @p #1; a put x @q #20; a scan p"),
            (1, "a put x @p #1; a scan -"),
            (1, "a put x @p #1; a scan p,p"),
            (0, "a put x @p #1 #2; a scan p,p"),
            (1, "a put x @p #1 #2; a scan p=1"),
            (1, "a put x @p #1; a put x @p #2; a scan p=1,p=2"),
            (1, "a put x @p #1; a del @p; a scan p"),
            (1, "a put x @p; a del @p; a list p"),
            (1, "a list p"),
            (0, "a put x @p #1; b scan - (; a del @p; b )"),
            (0, "a put x @p #1; a del @p !timeout; b scan -; b scan p"),
            (1, "a put x @p #1; b scan - (; a put y @p #1; b )"),
            (
                0,
                "a put x @p #2; a put x @q #1; a scan p,q; a scan q,p sorted",
            ),
            (1, "a put x @p #2; a put x @q #1; a scan p,q sorted"),
            (1, "a put x @p #1; a put x @q #1; a scan q=1,p=1 sorted"),
            (0, "a put x @p #1; a scan - ?timeout; a scan p"),
            (1, "a put x @p #1 !timeout; a get x @p; a del @p; a scan p"),
            (
                0,
                "allow_mult; a put x @p #1; a put y @p #2; a scan p=1,p=2",
            ),
            (
                1,
                "allow_mult; a put x @p #1; a get x @p; a put y @p #2 ^1; a scan p=1,p=2",
            ),
        ],
    );
}

#[test]
fn scans_snapshot() {
    let around = |returned| {
        format!("a put x @p #1; a put x @q #2; b scan {returned} (; a del @p; a del @q; b )")
    };
    counts(
        Check::ScansSnapshot,
        &[
            (0, &around("p,q")),
            (0, &around("q")),
            (0, &around("-")),
            (1, &around("p")),
            (
                0,
                "a put x @p #1; a put x @q #2; b scan p (; a del @p (; c del @q; a ); b )",
            ),
            (1, "a put x @p #1; b scan p=1,p=2 (; a put x @p #2; b )"),
            (1, "a put x @p #1; b scan - (; a put x @p #2; b )"),
            (1, "a put x @p #1; a scan -"),
        ],
    );
    counts(Check::ScansComplete, &[(0, &around("p"))]);
}

#[test]
fn a_report_classes_each_key() {
    let history = history(
        "a put x @p #1; a put x @q #2; a put x @r #3; a put x @s #4; a put x @t #5; a put x @u #50; a del @s; \
         b scan p,s,t,t (; a del @q; b )",
    );
    let reports = scan_reports(&history, &[OpId(0), OpId(7)]);
    let expected = "1 right; 1 changed during the scan (q); 1 missing (r); 1 deleted earlier (s); 1 repeated (t)";
    assert_eq!(
        reports
            .iter()
            .map(|(op, report)| (op.0, report.to_string()))
            .collect::<Vec<_>>(),
        [(7, expected.into())]
    );
}

#[test]
fn key_ranges_and_regular_expressions_narrow_a_scan() {
    let offences = |by_key: bool, returned: &[&str]| {
        let mut history = History::default();
        let (bucket, call) = (
            history.bucket(b"default", b"b", false),
            Call::new(history.client("a"), 1),
        );
        let (index, value) = (history.name(b"name_bin"), history.value(b"x"));
        for name in ["ann", "bea", "bob", "cy", "dee"].map(str::as_bytes) {
            let (key, terms) = (
                history.key(bucket, name, Data::Register),
                &[(index, Term::Bin(history.name(name)))],
            );
            let put = history.invoke(
                0,
                call,
                Action::Write {
                    key,
                    value,
                    context: Context::None,
                    terms,
                },
            );
            history.ok(put, 0, &[]);
        }
        let (low, high) = (history.name(b"b"), history.name(b"d"));
        let over = if by_key {
            Over::Keys(low, high)
        } else {
            Over::Index {
                index,
                low: Term::Bin(low),
                high: Term::Bin(high),
            }
        };
        let scan = history.invoke(
            0,
            call,
            Action::Scan(Query {
                bucket,
                over,
                regex: "[ay]".parse().ok(),
                sorted: true,
            }),
        );
        let hits = returned
            .iter()
            .map(|name| Hit {
                key: history.key(bucket, name.as_bytes(), Data::Register),
                term: None,
            })
            .collect();
        history.ok_scan(scan, 0, hits);
        analyse(&history).0[&Check::ScansComplete].count
    };
    for by_key in [false, true] {
        assert_eq!(offences(by_key, &["bea", "cy"]), 0);
        for wrong in [
            &["bea"][..],
            &["cy", "bea"],
            &["bea", "bob", "cy"],
            &["ann", "bea", "cy"],
        ] {
            assert_eq!(offences(by_key, wrong), 1, "{wrong:?}");
        }
    }
}

#[test]
fn jobs_exact() {
    let around =
        |answer| format!("a put 1 @p; a put 10 @q; b {answer} (; a put 3 @p; a del @q; b )");
    counts(
        Check::JobsExact,
        &[
            (0, &around("values p=1")),
            (0, &around("values p=3,q=10")),
            (1, &around("values q=10")),
            (1, &around("values p=2")),
            (1, &around("values p=1,p=3")),
            (1, "a put 1 @p; a put 2 @p; b values p=1"),
            (0, "allow_mult; a put 1 @p; a put 2 @p; b values p=1,p=2"),
            (1, "allow_mult; a put 1 @p; a put 2 @p; b values p=1"),
        ],
    );
}

#[test]
fn counters_exact() {
    counts(
        Check::CountersExact,
        &[
            (0, "a inc 2; a inc -1; a count 1; end 1"),
            (1, "a inc 2; a inc 3; end 3"),
            (1, "a inc 2; end -"),
            (0, "a inc 1 !timeout; a inc 1; end 2"),
            (0, "a inc 1 !timeout; a inc 1; end 1"),
            (1, "a inc 1 ?overload; a inc 1; end 2"),
            (1, "a inc 1; a count 2; a inc 1; end 2"),
            (0, "a inc 1; a count 0; end 1"),
            (0, "a inc 5; a del; a inc 1; end 1"),
            (1, "a inc 5; a del; a inc 1; end -"),
        ],
    );
}
