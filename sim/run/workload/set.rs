//! Jepsen's set: read a JSON array, take the union of its siblings, add a number, write it back.

use std::rc::Rc;
use std::sync::Arc;

use ringsim_store::{Change, Content, Response};

use super::update::read_for_write;
use super::{Shared, Turn, Work};
use crate::run::Lock;
use crate::run::requests::with_element;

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
        let element = shared.unique(turn) as i64;
        let add = |read: &Response| {
            let value = Content::new(with_element(read.object(), element));
            Some(Change::Put(Arc::new(value)))
        };
        if let Some((put, context)) = read_for_write(shared, turn, add).await {
            (shared
                .sim
                .add_to_set(&turn.origin.then(1), put, context, element))
            .await;
        }
    }
}
