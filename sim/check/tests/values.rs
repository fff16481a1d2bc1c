//! The checks on plain values, each seen to fire and to stay quiet.

use super::script::{checks, counts};
use crate::check::Check;

#[test]
fn linearizable() {
    counts(
        Check::Linearizable,
        &[
            (0, "a put x; a get x; a del; a get -"),
            (1, "a put x; a put y; b get x"),
            (1, "a put x; b get -"),
            (1, "a get x"),
            (1, "a put x (; b put y; a ); c get x,y"),
            (0, "a put x; a put y !timeout; b get x; b get y"),
            (1, "a put x; a put y !timeout; b get y; b get x"),
            (1, "a put x ?overload; b get x"),
            (0, "a put x; a put y; a put x; a put y; b get y"),
            (0, "a del !timeout; a put x; b get -"),
            (1, "a del !timeout; a put x; b get -; a put y; b get -"),
            (2, "a put x; a get -; a put x @j; a get - @j"),
        ],
    );
}

#[test]
fn no_stale_reads() {
    counts(
        Check::NoStaleReads,
        &[
            (2, "a put x; a put y; b get x; b get -"),
            (0, "a put x; a put y (; b get x; a )"),
            (0, "a put x (; b put y; a ); c get x"),
            (0, "a put x !timeout; a put y; b get x"),
            (1, "a put x !timeout; b get x; a put y; b get x"),
            (1, "a put x (; b get x; b put y ^1; b get x; a )"),
            (0, "a put x; a put y !timeout; b get y; c get x"),
            (0, "a put x; a put y; b get x,y"),
            (1, "a put x; a put y; a put z; b get x,y"),
            (1, "a put x; a del; b get x"),
            (0, "a put x; a put y; a put x; b get x"),
            (1, "a put x; a put y; b get x; a put x"),
        ],
    );
}

#[test]
fn read_your_writes() {
    counts(
        Check::ReadYourWrites,
        &[
            (1, "a put x; a put y; a get x"),
            (0, "a put x; a put y; b get x"),
            (0, "a put x; a put y !timeout; a get x"),
            (0, "a put x @j; b put y; a get -"),
        ],
    );
}

#[test]
fn monotonic_reads() {
    counts(
        Check::MonotonicReads,
        &[
            (1, "a put x; a put y; b get y; b get x"),
            (1, "a put x !timeout; b get x; b get -"),
            (0, "a put x; a put y; b get y; c get x"),
            (0, "a put x; a put y; b get y (; b get x; b )"),
            (0, "a put y; a put x; a put y; b get y; b get x"),
        ],
    );
}

#[test]
fn no_failed_writes_read() {
    counts(
        Check::NoFailedWritesRead,
        &[
            (1, "a put x !pw_val_unsatisfied; b get x"),
            (1, "a put y; a put x ?overload; b get x,y"),
            (0, "a put x !timeout; b get x"),
            (0, "a put x !disconnected down; b get x"),
            (0, "a put x !w_val_unsatisfied; a put x; b get x"),
            (1, "a put x !w_val_unsatisfied; b get x; a put x"),
            (0, "a put x; a del !w_val_unsatisfied; b get -"),
        ],
    );
}

#[test]
fn no_resurrection() {
    counts(
        Check::NoResurrection,
        &[
            (1, "a put x; a del; b get -; c get x"),
            (1, "a put x; a del; a put y; b get y; c get x,y"),
            (0, "a put x; a del; b get x"),
            (0, "a put x; a del !timeout; b get -; c get x"),
            (0, "b get -; a put x; a del; c get x"),
            (0, "a put x; a del; b get -; a put x; c get x"),
            (0, "a put x; a del; b get - (; c get x; b )"),
            (0, "a put x !timeout; a del; b get -; c get x"),
            (1, "a put x !timeout; a get x; a del ^1; b get -; c get x"),
            (
                1,
                "a put x !timeout; a get x; a put y ^1; a get y; a del ^3; b get -; c get x",
            ),
        ],
    );
}

#[test]
fn converges() {
    counts(
        Check::Converges,
        &[
            (0, "a put x; end x | x | x"),
            (1, "a put x; end x | x | x | -"),
            (0, "a put x; end x,y | x,y | y,x,-"),
            (1, "a put x; end x,y | x,y | y"),
        ],
    );
}

#[test]
fn available() {
    counts(
        Check::Available,
        &[
            (0, "a get -; a get x ("),
            (1, "a get -; a put x ?connection_refused down"),
            (2, "a put x !timeout; a get x ?r_val_unsatisfied"),
        ],
    );
}

#[test]
fn only_the_checks_that_apply_are_given() {
    let names = |text| checks(text).into_keys().collect::<Vec<_>>();
    assert_eq!(names("a inc 1"), [Check::CountersExact, Check::Available]);
    assert_eq!(names("a put x"), [Check::Linearizable, Check::Available]);
    assert!(checks("a put x; a get - ?timeout")[&Check::NoStaleReads].nothing_to_judge);
}

#[test]
fn witnesses_read_as_sentences_and_name_their_operations() {
    let checks = checks(
        "a put x #1; a put y !w_val_unsatisfied; a get y; a get x; a put z ^3; a get z; a del ^5; a get -; a get x; a put w; \
         a inc 2 @c; a list -; a values k=7; end x | x | -; end 1 @c",
    );
    let mut text = String::new();
    for (check, witness) in checks
        .iter()
        .filter_map(|(check, finding)| Some((check, finding.witness.as_ref()?)))
    {
        let operations: Vec<_> = witness
            .operations
            .iter()
            .map(|op| format!("{:?} {}", op.role, op.op.0))
            .collect();
        text += &format!("{check}: {}\n  {}\n", operations.join(", "), witness.text);
    }
    insta::assert_snapshot!(text);
}
