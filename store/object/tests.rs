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

fn merge(a: &Object, b: &Object, props: &Props) -> Object {
    a.merge(b, props, &mut Discards::default())
}

fn write(at: u64, actor: u64, seen: &Clock, stored: Option<&Object>, props: &Props) -> Object {
    write_telling(at, actor, seen, stored, props).0
}

/// Write number `at`, and the write, winner and rule of each value that it discards.
fn write_telling(
    at: u64,
    actor: u64,
    seen: &Clock,
    stored: Option<&Object>,
    props: &Props,
) -> (Object, Vec<(u32, u32, Rule)>) {
    let value = NewValue {
        key: &Bucket::new("b").key("k"),
        context: seen,
        sibling: Sibling {
            content: Arc::new(Content::new(at.to_string())),
            modified: at,
            vtag: at,
            dot: None,
            write: OpId(at as u32),
        },
        actor: Actor(actor),
        seconds: at as u32,
    };
    let mut discards = Discards::default();
    (value.over(stored, props, &mut discards).0, told(&discards))
}

fn told(discards: &Discards) -> Vec<(u32, u32, Rule)> {
    Vec::from_iter(
        discards
            .iter()
            .map(|it| (it.lost.0.0, it.kept.0.0, it.rule)),
    )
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
            false => merge(stored, seen, props),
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
        let join = |a: &Object, b: &Object| merge(a, b, &props);
        prop_assert_eq!(join(a, b), join(b, a));
        prop_assert_eq!(&join(a, &a.with_clock(|_| {})), a);
        prop_assert_eq!(join(&join(a, b), c), join(a, &join(b, c)));

        let mut discards = Discards::default();
        let merged = a.merge(b, &props, &mut discards);
        let is_kept = |write| merged.siblings().iter().any(|it| it.write == write);
        for sibling in a.siblings().iter().chain(b.siblings()) {
            let is_told = discards.iter().any(|it| it.lost.0 == sibling.write && is_kept(it.kept.0));
            prop_assert_ne!(is_kept(sibling.write), is_told);
        }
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

#[test]
fn a_merge_names_what_it_discards_for_what_and_by_which_rule() {
    let (plain, dotted, nothing) = (props(false, false), props(true, true), Clock::default());
    let overwriting = Props {
        last_write_wins: true,
        ..plain.clone()
    };
    let first = write(5, 1, &nothing, None, &plain);
    for (at, seen, props, expected) in [
        (6, first.clock(), &plain, (5, 6, Rule::Context)),
        (6, &nothing, &plain, (5, 6, Rule::Timestamp)),
        (4, &nothing, &plain, (4, 5, Rule::Timestamp)),
        (4, &nothing, &overwriting, (5, 4, Rule::Arrival)),
    ] {
        assert_eq!(
            write_telling(at, 2, seen, Some(&first), props).1,
            [expected]
        );
    }

    let first = write(1, 1, &nothing, None, &dotted);
    let successor = write(2, 1, first.clock(), Some(&first), &dotted);
    let beside = write(3, 2, &nothing, Some(&first), &dotted);
    for (stale, rule) in [(&first, Rule::Clock), (&beside, Rule::Dot)] {
        let mut discards = Discards::default();
        _ = stale.merge(&successor, &dotted, &mut discards);
        assert_eq!(told(&discards), [(1, 2, rule)]);
    }
}
