//! Trials of how soon a write can be read: write a fresh key, wait, and read it.

use std::sync::Arc;

use ringsim_store::{Change, Request};

use super::{Shared, Turn, Work};
use crate::history::Context;

pub(super) struct Visibility;

impl Work for Visibility {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let (sim, delays) = (&shared.sim, &shared.spec.after);
        let Some(at) = turn.serial.checked_rem(delays.len() as u64) else {
            return;
        };
        let (delay, value) = (&delays[at as usize], shared.unique_value(turn));
        let key = shared
            .bucket
            .key([shared.prefix.as_bytes(), &value].concat());
        let put = Change::Put(Arc::new(shared.content(turn)));
        let put = Request::write(key.clone(), put, None, shared.params);
        let (written, write) = sim.request(&turn.origin, put, Context::None).await;
        if written.error().is_some() {
            return;
        }
        sim.sleep(delay.time.nanos()).await;
        let mut origin = turn.origin.then(1);
        origin.via = shared.route(turn.client, origin.cause);
        let (_, read) =
            (sim.request(&origin, Request::get(key, shared.params), Context::None)).await;
        sim.recorder().history.trial(&delay.text, write, read);
    }
}
