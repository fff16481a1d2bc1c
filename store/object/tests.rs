use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::datatype::Actor;
use super::merge::NewValue;
use super::*;
use crate::props::Props;

fn props(allow_mult: bool, dvv_enabled: bool) -> Props {
    Props {
        allow_mult,
        dvv_enabled,
        ..Props::untyped()
    }
}

fn write(at: u64, actor: u64, seen: &Clock, stored: Option<&Object>, props: &Props) -> Object {
    let value = NewValue {
        key: &Bucket::new("b").key("k"),
        context: seen,
        sibling: Sibling {
            content: Arc::new(Content::new(at.to_string())),
            modified: at,
            vtag: at,
            dot: None,
        },
        actor: Actor(actor),
        seconds: at as u32,
    };
    value.over(stored, props)
}

/// Every version that three replicas pass through. A move is (replica, version seen, is a write).
fn versions(moves: &[(usize, usize, bool)], props: &Props) -> Vec<Object> {
    let first = write(0, 9, &Clock::default(), None, props);
    let mut replicas = [first.clone(), first.clone(), first.clone()];
    let mut all = vec![first];
    for (at, &(replica, seen, is_write)) in (1..).zip(moves) {
        let (stored, seen) = (&replicas[replica], &all[seen % all.len()]);
        replicas[replica] = match is_write {
            true => write(at, replica as u64, seen.clock(), Some(stored), props),
            false => stored.merge(seen, props),
        };
        all.push(replicas[replica].clone());
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn merges_obey_the_lattice_laws(
        moves in prop::collection::vec((0..3usize, 0..30usize, any::<bool>()), 1..30),
        picks: [prop::sample::Index; 3],
        siblings: bool,
    ) {
        let props = props(siblings, siblings);
        let all = versions(&moves, &props);
        let [a, b, c] = picks.map(|pick| pick.get(&all));
        prop_assert_eq!(a.merge(b, &props), b.merge(a, &props));
        prop_assert_eq!(&a.merge(&a.with_clock(|_| {}), &props), a);
        prop_assert_eq!(
            a.merge(b, &props).merge(c, &props),
            a.merge(&b.merge(c, &props), &props)
        );
    }

    #[test]
    fn a_context_reads_back_or_is_refused(bytes in prop::collection::vec(any::<u8>(), 0..50)) {
        if let Some(clock) = Clock::from_bytes(&bytes) {
            prop_assert_eq!(clock.to_bytes(), bytes);
        }
    }
}

#[test]
fn interleaved_writers_multiply_siblings_only_without_dots() {
    for (dots, expected) in [(true, 2), (false, 20)] {
        let props = props(true, dots);
        let mut seen = [Clock::default(), Clock::default()];
        let mut stored = None;
        for at in 0..20 {
            let object = write(at, 1, &seen[at as usize % 2], stored.as_ref(), &props);
            seen[at as usize % 2] = object.clock().clone();
            stored = Some(object);
        }
        assert_eq!(stored.unwrap().siblings().len(), expected);
    }
}

#[test]
fn pruning_spares_young_entries_and_stops_at_the_small_size() {
    let props = Props {
        small_vclock: 2,
        big_vclock: 2,
        ..Props::untyped()
    };
    let mut clock = Clock::default();
    for (actor, seconds) in [(1, 30), (2, 10), (3, 20), (4, 40)] {
        clock.increment(Actor(actor), seconds);
    }
    let actors = |clock: &Clock| {
        clock
            .entries()
            .iter()
            .map(|e| e.actor.0)
            .collect::<Vec<_>>()
    };
    clock.prune(&props, 35);
    assert_eq!(actors(&clock), [1, 3, 4]);
    clock.prune(&props, 1000);
    assert_eq!(actors(&clock), [1, 4]);
}
