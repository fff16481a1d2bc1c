//! Jepsen's set: read a JSON array, take the union of its siblings, add a number, write it back.

use std::rc::Rc;
use std::sync::Arc;

use ringsim_store::{Change, Content, Request, Response};
use serde_json::from_slice;

use super::{Shared, Turn, Work};
use crate::history::{Action, Context};
use crate::run::Lock;
use crate::run::requests::context_in;

pub(super) struct Set {
    lock: Option<Rc<Lock>>,
}

impl Set {
    pub fn new(shared: &Shared) -> Set {
        Set {
            lock: shared.spec.lock.then(|| shared.sim.lock()),
        }
    }
}

impl Work for Set {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let _held = match &self.lock {
            Some(lock) => Some(lock.take().await),
            None => None,
        };
        let (sim, key, params) = (&shared.sim, shared.key(shared.pick(turn)), shared.params);
        let get = Request::get(key.clone(), params);
        let (read, op) = sim.request(&turn.origin, get, Context::None).await;
        if read.error().is_some() {
            return;
        }
        let element = shared.unique(turn) as i64;
        let value = with_element(&read, element);
        let clock = context_in(&read, &params).map(|object| object.clock().clone());
        let action = {
            let (world, mut recorder) = (sim.world(), sim.recorder());
            Action::Add {
                key: recorder.key(&key, &world.catalog),
                value: recorder.history.value(&value),
                context: clock.as_ref().map_or(Context::None, |_| Context::From(op)),
                element,
            }
        };
        let put = Request::write(
            key,
            Change::Put(Arc::new(Content::new(value))),
            clock,
            params,
        );
        let origin = turn.origin.then(1);
        let op = sim.invoke(&origin, action, &put);
        sim.complete(op, &sim.send(&origin, put).last().await);
    }
}

fn with_element(read: &Response, element: i64) -> Vec<u8> {
    let siblings = read
        .object()
        .into_iter()
        .flat_map(|object| object.siblings());
    // A tombstone, or something that a step put there, has no elements.
    let held = siblings.flat_map(|s| from_slice::<Vec<i64>>(&s.content.value).unwrap_or_default());
    let mut elements: Vec<i64> = held.chain([element]).collect();
    elements.sort();
    elements.dedup();
    serde_json::to_vec(&elements).expect("numbers always serialise")
}
