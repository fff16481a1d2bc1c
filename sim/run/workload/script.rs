//! Clients whose turn is a function of the scenario's scripts.

use std::cell::Cell;
use std::rc::Rc;

use ringsim_store::{Cause, Map};

use super::{Client, Shared, Turn, Work, launch};
use crate::run::actor::Actor;
use crate::scenario::{self, Error, Time, WorkloadKind, timing_of};

/// Each client, with its `id`. Those count on through the scenario's script workloads.
struct Script(Vec<(u32, Rc<Actor>)>);

pub(super) fn start(shared: Shared) {
    let sim = shared.sim.clone();
    let started = match shared.spec.turns.is_empty() {
        true => start_all(shared),
        false => start_listed(shared),
    };
    started.unwrap_or_else(|error| sim.fail(error));
}

fn start_all(shared: Shared) -> Result<(), Error> {
    let earlier = shared.sim.scenario().workloads[..shared.number].iter();
    let earlier = earlier.filter(|it| it.kind == WorkloadKind::Script);
    let before: u32 = earlier.map(|it| it.clients).sum();
    let names = (1..=shared.spec.clients).map(|number| (before + number, number));
    launch(Script(actors(&shared, names)?), shared);
    Ok(())
}

/// Takes the workload's `turns`. A client's overlap only if it has a `rate`.
fn start_listed(shared: Shared) -> Result<(), Error> {
    let mut lists = Map::<u32, Vec<scenario::Turn>>::default();
    for turn in &shared.spec.turns {
        lists.entry(turn.client).or_default().push(turn.clone());
    }
    let actors = actors(&shared, lists.keys().map(|&id| (id, id)))?;
    let shared = Rc::new(shared);
    for ((id, actor), turns) in actors.into_iter().zip(lists.into_values()) {
        let (sim, shared) = (shared.sim.clone(), shared.clone());
        sim.clone().spawn_work(u64::MAX, async move {
            for turn in turns {
                sim.sleep_until(turn.at.nanos()).await;
                let drawn = || timing_of(sim.cause("turn").with(id.into()).with(turn.turn));
                let cause = Cause(turn.timing.unwrap_or_else(drawn));
                note(&shared, id, turn.turn, cause);
                let actor = actor.clone();
                let work = async move { actor.turn(turn.turn, cause, None).await };
                match shared.spec.rate {
                    Some(_) => sim.spawn(work),
                    None => work.await,
                }
            }
            Ok(())
        });
    }
    Ok(())
}

/// For each `id`, and number in the client's name.
fn actors(
    shared: &Shared,
    names: impl Iterator<Item = (u32, u32)>,
) -> Result<Vec<(u32, Rc<Actor>)>, Error> {
    let (sim, spec, router) = (
        &shared.sim,
        Rc::new(shared.spec.clone()),
        Rc::new(shared.clone()),
    );
    let actor = |(id, number): (u32, u32)| {
        let (name, router) = (format!("w{}c{number}", shared.number + 1), router.clone());
        let client = Client {
            number: id.saturating_sub(1),
            id: sim.client(&name),
            cause: Cause(0),
            left: Cell::new(0),
        };
        let (workload, who) = ((shared.number, spec.clone()), (id, client.id));
        let route = Box::new(move |cause| router.route(&client, cause));
        Ok((id, Actor::of_workload(sim, workload, who, route)?))
    };
    names.map(actor).collect()
}

/// Enters a turn in the journal, if one is kept.
fn note(shared: &Shared, client: u32, turn: u64, cause: Cause) {
    let sim = &shared.sim;
    if sim.recorder().journal.is_some() {
        let (at, timing) = (Time::from_nanos(sim.now()), Some(cause.0));
        let turn = scenario::Turn {
            client,
            turn,
            at,
            timing,
        };
        sim.own().turns.push((shared.number, turn));
    }
}

impl Work for Script {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let (id, actor) = &self.0[turn.client.number as usize];
        let number = turn.serial / u64::from(shared.spec.clients) + 1;
        note(shared, *id, number, turn.origin.cause);
        actor.turn(number, turn.origin.cause, turn.origin.due).await;
    }
}
