//! Both deciders against brute force.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::history::Effect;

const TEXTS: [&[u8]; 7] = [b"", b"a", b"b", b"ab", b"ba", b"aa", b"aba"];

/// Tries every order, on the strings themselves.
fn brute_force(left: &[Access], state: &[u8]) -> bool {
    let Some(due) = left
        .iter()
        .filter(|access| access.is_certain())
        .map(|access| access.completed)
        .min()
    else {
        return true;
    };
    let text = |value: u32| TEXTS[value as usize];
    (0..left.len())
        .filter(|&at| left[at].invoked < due)
        .any(|at| {
            let next = match left[at].effect {
                Effect::Read(value) => (state == text(value)).then(|| state.to_vec()),
                Effect::Differs(value) => (state != text(value)).then(|| state.to_vec()),
                Effect::Write(value) => Some(text(value).to_vec()),
                Effect::Swap(old, new) => (state == text(old)).then(|| text(new).to_vec()),
                Effect::Append(value) => Some([state, text(value)].concat()),
            };
            next.is_some_and(|next| brute_force(&[&left[..at], &left[at + 1..]].concat(), &next))
        })
}

/// Up to ten operations with random overlaps, a fifth of the writes being uncertain.
fn accesses(effect: impl Strategy<Value = Effect>) -> impl Strategy<Value = Vec<Access>> {
    prop::collection::vec((effect, 0..4u32, 0..9u32, 0..5u32), 1..=10).prop_map(|ops| {
        let mut now = 0;
        let accesses = ops
            .into_iter()
            .zip(0..)
            .map(|((effect, gap, length, luck), op)| {
                now += gap;
                let uncertain = luck == 0 && !effect.only_observes();
                let completed = if uncertain {
                    u32::MAX
                } else {
                    (now + length) * 32 + 16 + op
                };
                Access {
                    op,
                    invoked: now * 32 + 1 + op,
                    completed,
                    effect,
                }
            });
        accesses.collect()
    })
}

/// Gives each put its own value, and has each read return not-found or a put near it.
fn with_unique_puts(mut accesses: Vec<Access>) -> Vec<Access> {
    let mut last = 0;
    for access in &mut accesses {
        access.effect = match access.effect {
            Effect::Write(1..) if last < 6 => {
                last += 1;
                Effect::Write(last)
            }
            Effect::Write(_) => Effect::Write(0),
            Effect::Read(back @ 1..) => Effect::Read(last.saturating_sub(back - 1)),
            other => other,
        };
    }
    accesses
}

fn reads_and_writes() -> impl Strategy<Value = Effect> {
    prop_oneof![
        (0..3u32).prop_map(Effect::Read),
        (0..3u32).prop_map(Effect::Write)
    ]
}

fn agrees(accesses: &[Access]) -> Result<(), TestCaseError> {
    let expected = brute_force(accesses, b"");
    prop_assert_eq!(
        Linearizable::default()
            .decide(accesses, TEXTS.len(), &TEXTS, u64::MAX)
            .is_ok(),
        expected
    );
    prop_assert_eq!(
        search::search(accesses, TEXTS.len(), &TEXTS, u64::MAX).is_ok(),
        expected
    );
    for end in accesses
        .iter()
        .filter(|access| expected && access.is_certain())
    {
        prop_assert!(!window::refutes(
            accesses,
            TEXTS.len(),
            end.completed,
            u64::MAX
        ));
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn unique_puts_and_deletes_need_no_search(accesses in accesses(reads_and_writes()).prop_map(with_unique_puts)) {
        prop_assert_ne!(Zones::default().check(&accesses, TEXTS.len()), Ok(false));
        agrees(&accesses)?;
    }

    #[test]
    fn repeated_values(accesses in accesses(reads_and_writes())) {
        agrees(&accesses)?;
    }

    #[test]
    fn compare_and_set(accesses in accesses(prop_oneof![
        3 => reads_and_writes(),
        2 => (0..3u32, 0..3u32).prop_map(|(old, new)| Effect::Swap(old, new)),
        1 => (0..3u32).prop_map(Effect::Differs),
    ])) {
        agrees(&accesses)?;
    }

    #[test]
    fn appends(accesses in accesses(prop_oneof![
        1 => reads_and_writes(),
        2 => (1..3u32).prop_map(Effect::Append),
        1 => (0..7u32).prop_map(Effect::Read),
    ])) {
        agrees(&accesses)?;
    }
}

#[test]
fn a_late_conflict_is_found_without_retrying_every_earlier_choice() {
    let access = |op, length, effect| Access {
        op,
        invoked: 10 * op + 1,
        completed: 10 * op + 1 + length,
        effect,
    };
    let overlapping = (0..300).map(|op| {
        access(
            op,
            65,
            if op % 4 == 3 {
                Effect::Read(op / 4 % 5)
            } else {
                Effect::Write(op % 5)
            },
        )
    });
    let ending = [
        Effect::Write(1),
        Effect::Write(2),
        Effect::Write(3),
        Effect::Swap(3, 2),
        Effect::Read(1),
    ];
    let accesses: Vec<_> = overlapping
        .chain(
            ending
                .into_iter()
                .zip(400..)
                .map(|(effect, op)| access(op, 5, effect)),
        )
        .collect();
    let decide = |accesses, budget| Linearizable::default().decide(accesses, 5, &[], budget);
    assert_eq!(decide(&accesses[..304], 20_000), Ok(()));
    assert!(matches!(
        search::search(&accesses, 5, &[], 20_000),
        Err(Failure::OutOfSteps(_))
    ));
    assert_eq!(
        decide(&accesses, 20_000),
        Err(Failure::Conflict(Conflict::Stuck { op: 404 }))
    );
    assert!(matches!(
        decide(&accesses, 100),
        Err(Failure::OutOfSteps(_))
    ));
}
