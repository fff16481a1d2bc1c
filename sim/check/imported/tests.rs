use std::path::Path;

use super::*;
use crate::check::Verdict::{self, Holds, Unknown, Violated};
use crate::history::file::{Model, Options, StaleReads};

/// Judges events that are given as `process type f value`, with `;` between them. One without a
/// process is a whole operation, as `f value` or `type f value`.
fn assess(events: &str, options: &Options) -> Assessment {
    let event = |process: &str, kind: &str, rest: &str| {
        let (f, value) = rest.split_once(' ').unwrap();
        format!("{{:process {process} :type :{kind} :f :{f} :value {value}}}\n")
    };
    let lines = events
        .split(';')
        .map(str::trim)
        .zip(100..)
        .map(|(text, fresh): (_, u32)| {
            let (first, rest) = text.split_once(' ').unwrap();
            let (kind, operation) = match first {
                "fail" | "info" => (first, rest),
                _ if first.parse::<u32>().is_err() => ("ok", text),
                _ => {
                    let (kind, rest) = rest.split_once(' ').unwrap();
                    return event(first, kind, rest);
                }
            };
            let process = if kind == "info" {
                fresh.to_string()
            } else {
                "9".into()
            };
            event(&process, "invoke", operation) + &event(&process, kind, operation)
        });
    let text: String = lines.collect();
    let history = Imported::parse(Path::new("h"), text.as_bytes(), options).unwrap();
    check_imported(&history, DEFAULT_STEPS)
}

/// Asserts each history's verdict, and a part of its witness and notes; `""` is for none.
#[track_caller]
fn expect(options: &Options, cases: &[(&str, Verdict, &str)]) {
    for &(events, verdict, part) in cases {
        let Assessment { finding, notes } = assess(events, options);
        let text = finding
            .witness
            .map(|witness| witness.text)
            .unwrap_or_default()
            + &notes.concat();
        assert_eq!(finding.verdict, verdict, "{events}: {text}");
        assert!(
            text.contains(part) && text.is_empty() == part.is_empty(),
            "{events}: {text}"
        );
    }
}

fn model(model: Model) -> Options {
    Options {
        model,
        ..Options::default()
    }
}

#[test]
fn a_set_keeps_what_was_added_and_nothing_else() {
    expect(
        &model(Model::Set),
        &[
            ("add 1; add 2; read #{1 2}", Holds, ""),
            (
                "add 1; info add 2; info add 3; fail add 4; read [3 1]",
                Holds,
                "",
            ),
            (
                "add 1; add 2; read #{1}",
                Violated,
                "lacks 2, which the add invoked on line 3",
            ),
            ("add 1; read nil", Violated, "lacks 1"),
            (
                "info add 1; read [1]; read []",
                Violated,
                "which the read invoked on line 3",
            ),
            (
                "add 1; read [1 7]",
                Violated,
                "has 7, which nothing had added",
            ),
            (
                "read [1]; add 1; read [1]",
                Violated,
                "has 1, which nothing had added",
            ),
            ("add 1; read []; read [1]", Holds, "1 read lacked"),
            (
                "add 1; 0 invoke read nil; add 2; 0 ok read [1]",
                Holds,
                "1 element could not be judged",
            ),
            ("fail add 1; read [1]", Holds, "although the add had failed"),
            ("add 1; fail read nil", Unknown, "nothing to judge"),
            ("read []; add 1", Unknown, "nothing to judge"),
            (
                "add [:a 1]; add [:b 2]; 0 invoke read [:b nil]; 0 ok read [:b [1]]",
                Violated,
                "On key :b",
            ),
        ],
    );
    let fresh = Options {
        stale_reads: Some(StaleReads::Forbidden),
        ..model(Model::Set)
    };
    expect(
        &fresh,
        &[(
            "add 1; read []; read [1]",
            Violated,
            "A read, invoked on line 3, lacks 1",
        )],
    );
    assert_eq!(
        assess("add 1; add 2; add 3; read [2 7]", &fresh)
            .finding
            .count,
        3
    );
}

#[test]
fn a_counter_stays_within_its_adds() {
    expect(
        &model(Model::Counter),
        &[
            ("read nil; add 1; add 2; read 3", Holds, ""),
            ("add 1; info add 5; read 1; read 6", Holds, ""),
            ("0 invoke read nil; add 2; add -3; 0 ok read -3", Holds, ""),
            (
                "add 1; fail add 1; read 2",
                Violated,
                "returned 2, but its increments allow only 1",
            ),
            ("read 1; add 1", Violated, "allow only 0"),
            ("add 1; read 0; read 1", Violated, "--stale-reads allowed"),
            ("add 1", Unknown, "nothing to judge"),
        ],
    );
    let from_ten = Options {
        initial: Some("10".into()),
        ..model(Model::Counter)
    };
    expect(
        &from_ten,
        &[
            ("add 1; read 11", Holds, ""),
            ("read 0", Violated, "only 10"),
        ],
    );
}

#[test]
fn where_reads_may_lag_the_final_ones_are_exact() {
    let cases = [
        (
            "add 1; read 0; read 1 :final? true",
            Holds,
            "1 read before the final ones",
        ),
        (
            "add 1; read 1; read 0 :final? true",
            Violated,
            "allow only 1",
        ),
        (
            "add 1; read 2; read 1 :final? true",
            Violated,
            "allow 0 to 1",
        ),
        (
            "add 1; info add 5; info add -2; read 4 :final? true",
            Holds,
            "",
        ),
        (
            "add 1; info add 5; info add -2; read 3 :final? true",
            Violated,
            "no choice among",
        ),
    ];
    expect(&model(Model::Counter), &cases);
    let lagging = Options {
        stale_reads: Some(StaleReads::Allowed),
        ..model(Model::Counter)
    };
    for (events, verdict, part) in cases {
        expect(
            &lagging,
            &[(&events.replace(":final? true", ""), verdict, part)],
        );
    }
    expect(&lagging, &[("read 0; add 1", Unknown, "No final read")]);
}

#[test]
fn a_verdict_that_hangs_on_a_convention_says_so() {
    let in_dialect = |dialect| Options {
        dialect: Some(dialect),
        ..model(Model::CasRegister)
    };
    expect(
        &in_dialect(Dialect::Jepsen),
        &[
            (
                "write 1; read nil",
                Violated,
                "since there a read of nil matches any value (--nil-read any).",
            ),
            (
                "read 0; write 1; read 1",
                Violated,
                "first value is 0 (--initial 0).",
            ),
            (
                "cas [42 1]; read nil",
                Violated,
                "(--initial 42 --dialect knossos).",
            ),
            ("read nil; write 1; read 1", Holds, ""),
            (
                "0 invoke write 4; 0 ok write 5; read 4",
                Violated,
                "line 1 succeeded with another value",
            ),
        ],
    );
    assert_eq!(
        assess("write 1; read nil; read 2", &model(Model::Register)).notes,
        [""; 0]
    );
    expect(
        &in_dialect(Dialect::Etcd),
        &[(
            "write 1; fail cas [1 2]",
            Violated,
            "(--failed-cas ignored)",
        )],
    );
    expect(
        &in_dialect(Dialect::Knossos),
        &[
            ("read 0", Holds, "(--initial nil)"),
            ("write 0; read 0", Holds, ""),
            ("cas [nil 1]", Violated, "(--initial nil)"),
        ],
    );
}

#[test]
fn a_history_in_which_nothing_succeeded_is_unknown() {
    let idle = [
        "info write 1",
        "0 invoke read nil",
        "fail write 1; fail read nil",
    ];
    expect(
        &model(Model::Register),
        &idle.map(|events| (events, Unknown, "nothing to judge")),
    );
    let knossos = Options {
        dialect: Some(Dialect::Knossos),
        ..Options::default()
    };
    expect(
        &knossos,
        &[
            (idle[0], Unknown, "nothing to judge"),
            (idle[2], Holds, "as Knossos does"),
        ],
    );
}

#[test]
fn a_witness_from_the_search_names_the_operations_around_it() {
    let events = "write 5; 1 invoke cas [5 7]; write 6; 1 ok cas [5 7]; read 7";
    let witness = assess(events, &model(Model::CasRegister))
        .finding
        .witness
        .unwrap();
    let mut lines: Vec<_> = witness
        .operations
        .iter()
        .map(|involved| involved.op.0)
        .collect();
    lines.sort_unstable();
    assert_eq!(lines, [3, 4, 7], "{}", witness.text);
}
