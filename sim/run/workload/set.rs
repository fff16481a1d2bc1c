//! Jepsen's set: read a JSON array, take the union of its siblings, add a number, write it back.

use std::rc::Rc;
use std::sync::Arc;

use ringsim_store::{Change, Content, Request};

use super::{Shared, Turn, Work};
use crate::history::Context;
use crate::run::Lock;
use crate::run::requests::{context_in, with_element};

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
        let value = Content::new(with_element(read.object(), element));
        let clock = context_in(&read, &params).map(|object| object.clock().clone());
        let context = clock.as_ref().map_or(Context::None, |_| Context::From(op));
        let put = Request::write(key, Change::Put(Arc::new(value)), clock, params);
        sim.add_to_set(&turn.origin.then(1), put, context, element)
            .await;
    }
}
