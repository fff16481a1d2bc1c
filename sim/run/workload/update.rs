//! Read-modify-write: a read of a key, and then a write of it with that context.

use std::sync::Arc;

use ringsim_store::{Change, Request, Response};

use super::index::indexed_put;
use super::{Shared, Turn, Verb, Work};
use crate::history::Context;
use crate::run::requests::context_in;

pub(super) struct Update;

impl Work for Update {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let verb = shared.verb(turn);
        let change = |read: &Response| match verb {
            Verb::Read => None,
            Verb::Write if shared.spec.indexed => Some(indexed_put(shared, turn)),
            Verb::Write => Some(Change::Put(Arc::new(shared.content(turn)))),
            Verb::Delete => matches!(read, Response::Found(_)).then_some(Change::Delete),
        };
        if let Some((write, context)) = read_for_write(shared, turn, change).await {
            shared
                .sim
                .request(&turn.origin.then(1), write, context)
                .await;
        }
    }
}

/// Reads the turn's key. If that succeeds, gives the write of what `change` makes of the reply,
/// and where its context came from.
pub(super) async fn read_for_write(
    shared: &Shared,
    turn: Turn<'_>,
    change: impl FnOnce(&Response) -> Option<Change>,
) -> Option<(Request, Context)> {
    let (key, params) = (shared.key(shared.pick(turn)), shared.params);
    let get = Request::get(key.clone(), params);
    let (read, op) = shared.sim.request(&turn.origin, get, Context::None).await;
    let change = change(Some(&read).filter(|read| read.error().is_none())?)?;
    let clock = context_in(&read, &params).map(|object| object.clock().clone());
    let context = clock.as_ref().map_or(Context::None, |_| Context::From(op));
    Some((Request::write(key, change, clock, params), context))
}
