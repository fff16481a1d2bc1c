//! Reads, and writes of unique values with the client's last context for the key.

use std::cell::RefCell;
use std::sync::Arc;

use ringsim_store::{Change, Object, Request, Response};

use super::{Shared, Turn, Verb, Work};
use crate::history::{Context, OpId};
use crate::run::requests::context_in;
use crate::run::{Lookup, Origin};

#[derive(Default)]
pub(super) struct Register {
    /// By client and key: the object whose clock it is, which is smaller to keep than that clock.
    contexts: RefCell<Lookup<(u32, u32), (Object, OpId)>>,
}

impl Work for Register {
    #[inline]
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let change = match shared.verb(turn) {
            Verb::Read => None,
            Verb::Write => Some(Change::Put(Arc::new(shared.content(turn)))),
            Verb::Delete => return Box::pin(self.delete(shared, turn)).await,
        };
        match change {
            Some(put) if shared.is_consistent => Box::pin(self.put(shared, turn, put)).await,
            _ => self.send(shared, turn, &turn.origin, change).await,
        }
    }
}

impl Register {
    /// Reads first where the bucket needs that. The put is sent even if the read fails, so that it
    /// counts towards availability as it does in any other bucket.
    pub async fn put(&self, shared: &Shared, turn: Turn<'_>, put: Change) {
        let mut origin = turn.origin;
        if shared.is_consistent {
            self.send(shared, turn, &origin, None).await;
            origin = origin.then(1);
        }
        self.send(shared, turn, &origin, Some(put)).await;
    }

    /// Deletes as a careful client does: with a context, which it reads if it has none. A delete
    /// without one is acknowledged even where it found nothing to delete.
    pub async fn delete(&self, shared: &Shared, turn: Turn<'_>) {
        let slot = (turn.client.number, shared.pick(turn));
        let known = || self.contexts.borrow().contains_key(&slot);
        let mut origin = turn.origin;
        if shared.is_consistent || !known() {
            self.send(shared, turn, &origin, None).await;
            if !known() || !turn.client.spend() {
                return;
            }
            origin = origin.then(1);
        }
        self.send(shared, turn, &origin, Some(Change::Delete)).await;
    }

    /// Reads the turn's key, or makes `change` to it, and keeps the reply's context.
    #[inline]
    pub async fn send(
        &self,
        shared: &Shared,
        turn: Turn<'_>,
        origin: &Origin,
        change: Option<Change>,
    ) {
        let slot = (turn.client.number, shared.pick(turn));
        let params = shared.params;
        let (op, request) = match change {
            None => shared.begin_read(origin, slot.1),
            Some(change) => {
                let context = |(object, op): &(Object, OpId)| (object.clock().clone(), *op);
                let (clock, from) = self.contexts.borrow().get(&slot).map(context).unzip();
                let from = from.map_or(Context::None, Context::From);
                let request = Request::write(shared.key(slot.1), change, clock, params);
                (shared.sim.enter(origin, &request, from), request)
            }
        };
        let (response, op) = shared.sim.transact(origin, op, request).await;
        let mut contexts = self.contexts.borrow_mut();
        match context_in(&response, &params) {
            Some(object) => _ = contexts.insert(slot, (object.clone(), op)),
            None if matches!(response, Response::NotFound(_)) => _ = contexts.remove(&slot),
            None => {}
        }
    }
}
