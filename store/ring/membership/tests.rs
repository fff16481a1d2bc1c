use super::*;
use crate::random::Cause;

fn cluster(size: usize, nodes: u16) -> Membership {
    Membership::settled(Ring::claimed(size, nodes), NodeSet::first(nodes))
}

/// Every witness sees the state.
fn spread(state: &mut Membership) {
    for node in state.witnesses() {
        state.reconcile(node, &state.clone());
    }
}

/// Lets every transfer and exit finish, and returns how many partitions moved.
fn finish(state: &mut Membership) -> usize {
    let mut moved = 0;
    for _ in 0..50 {
        spread(state);
        for transfer in state.transfers().to_vec() {
            assert_eq!(state.ring().owner(transfer.partition), transfer.from);
            state.complete(transfer.partition);
            moved += 1;
        }
        state.members().iter().for_each(|node| state.exit(node));
        if !state.advance(Cause(7)) {
            assert!(state.is_settled(), "{state:?}");
            return moved;
        }
    }
    panic!("the ring never settles: {state:?}");
}

fn commit(state: &mut Membership, joins: &[u16], changes: &[Change]) -> Result<(), Refusal> {
    state.stage_joins(joins.iter().copied().map(NodeId).collect())?;
    spread(state);
    state.commit(changes, Cause(3))
}

#[test]
fn nodes_that_join_together_get_the_claimed_ring() {
    let mut state = cluster(32, 1);
    commit(&mut state, &[2, 3, 4, 5], &[]).unwrap();
    assert_eq!(state.ring(), &Ring::claimed(32, 1));
    finish(&mut state);
    assert_eq!(state.ring(), &Ring::claimed(32, 5));
}

#[test]
fn a_replacement_takes_exactly_the_old_nodes_partitions() {
    let (old, new) = (NodeId(2), NodeId(6));
    let partitions: Vec<Partition> = Ring::claimed(32, 5).owned_by(old).collect();
    for (change, moved) in [
        (Change::Replace(old, new), partitions.len()),
        (Change::ForceReplace(old, new), 0),
    ] {
        let mut state = cluster(32, 5);
        commit(&mut state, &[6], &[change]).unwrap();
        assert_eq!(finish(&mut state), moved);
        assert_eq!(state.ring().owned_by(new).collect::<Vec<_>>(), partitions);
        assert_eq!(state.status(old), None);
    }
}

#[test]
fn a_claimant_that_leaves_passes_its_role_on() {
    let mut state = cluster(64, 6);
    commit(&mut state, &[], &[Change::Leave(NodeId(1))]).unwrap();
    finish(&mut state);
    assert_eq!((state.claimant(), state.members().len()), (NodeId(2), 5));
}

#[test]
fn changes_are_refused_as_riak_refuses_them() {
    let [one, two, three, nine] = [1, 2, 3, 9].map(NodeId);
    for (nodes, joins, changes, refusal) in [
        (3, &[2][..], &[][..], "not_single_node"),
        (3, &[], &[], "nothing_planned"),
        (3, &[], &[Change::Leave(nine)], "not_member"),
        (1, &[], &[Change::Leave(one)], "only_member"),
        (3, &[], &[Change::ForceRemove(one)], "is_claimant"),
        (
            3,
            &[],
            &[Change::Replace(two, three)],
            "invalid_replacement",
        ),
        (
            3,
            &[9],
            &[Change::Replace(two, nine), Change::Replace(three, nine)],
            "already_replacement",
        ),
    ] {
        assert_eq!(
            commit(&mut cluster(8, nodes), joins, changes)
                .unwrap_err()
                .name(),
            refusal
        );
    }
    let mut state = cluster(8, 3);
    commit(&mut state, &[], &[Change::Leave(two)]).unwrap();
    assert_eq!(
        state.commit(&[Change::Leave(two)], Cause(0)),
        Err(Refusal::AlreadyLeaving)
    );
    assert_eq!(
        state.commit(&[Change::Leave(three)], Cause(0)),
        Err(Refusal::RingNotReady)
    );
}

#[test]
fn a_deposed_claimants_versions_lose_and_it_comes_back_as_a_member() {
    let (mut old, mut new) = (cluster(16, 3), cluster(16, 3));
    for joiner in 4..9 {
        old.stage_joins(NodeSet::from_iter([NodeId(joiner)]))
            .unwrap();
    }
    new.mark_down(NodeId(1), NodeId(3)).unwrap();
    assert!(old.reconcile(NodeId(1), &new));
    new.reconcile(NodeId(2), &old);
    finish(&mut new);
    assert_eq!(
        (new.claimant(), new.status(NodeId(1))),
        (NodeId(2), Some(Status::Valid))
    );
    assert_eq!(new.members(), NodeSet::first(3));
}

#[test]
fn any_run_of_changes_settles_with_members_owning_the_ring() {
    for seed in 0..600 {
        let cause = Cause(seed).with(0);
        let mut state = cluster(8 << (seed % 5), 1 + cause.below(8) as u16);
        for turn in 0..8 {
            let cause = cause.with(turn);
            let (old, new) = (
                state.members().pick(cause.with(1)).unwrap(),
                NodeId(9 + turn as u16),
            );
            let outcome = match cause.below(6) {
                0 => commit(&mut state, &[new.0], &[]),
                1 => commit(&mut state, &[], &[Change::Leave(old)]),
                2 => commit(&mut state, &[], &[Change::ForceRemove(old)]),
                3 => commit(&mut state, &[new.0], &[Change::Replace(old, new)]),
                4 => commit(&mut state, &[new.0], &[Change::ForceReplace(old, new)]),
                _ => state.mark_down(old, state.claimant()),
            };
            if outcome.is_err() {
                state.stage_joins(NodeSet::new()).unwrap();
            }
            assert!(
                state
                    .ring()
                    .owners()
                    .iter()
                    .all(|&owner| state.status(owner).is_some()),
                "seed {seed}"
            );
            if cause.with(2).below(2) == 0 {
                finish(&mut state);
            }
        }
        finish(&mut state);
        if state.down.is_empty() {
            let share = state.ring().size() / state.members().len();
            assert!(
                state
                    .members()
                    .iter()
                    .all(|node| state.ring().owned_by(node).count() >= share),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn only_a_join_with_a_location_deals_the_ring_afresh() {
    let rack = |first: u16| NodeSet::from_iter([first, first + 1].map(NodeId));
    let racks = Locations::from_iter([1, 3, 5, 7].map(rack));
    let mut state = Membership::settled(Ring::located(64, 6, &racks), NodeSet::first(6));
    state.locations = racks.clone();

    let mut replaced = state.clone();
    commit(
        &mut replaced,
        &[7],
        &[Change::Replace(NodeId(2), NodeId(7))],
    )
    .unwrap();
    assert_eq!(
        finish(&mut replaced),
        state.ring().owned_by(NodeId(2)).count()
    );

    commit(&mut state, &[7, 8], &[]).unwrap();
    finish(&mut state);
    assert_eq!(state.ring(), &Ring::located(64, 8, &racks));

    commit(&mut state, &[], &[Change::Leave(NodeId(8))]).unwrap();
    assert!(state.transfers().iter().all(|it| it.from == NodeId(8)));
}
