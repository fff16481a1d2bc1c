//! Clients that try again.

use super::{Client, Origin, Shared, Turn, Work};
use crate::world::draw_from;

/// The wait between two attempts doubles this many times at most.
const DOUBLINGS: u8 = 6;

impl Turn<'_> {
    #[inline]
    pub(super) fn first(client: &Client, serial: u64, origin: Origin) -> Turn<'_> {
        Turn {
            client,
            serial,
            origin,
            cause: origin.cause,
            attempt: 0,
        }
    }
}

/// Takes a turn, and takes it again while its last request fails and it has `retries` left. Each
/// attempt has the same verb and key, and a value of its own, by which the checks know it.
#[inline]
pub(super) async fn persist(work: &impl Work, shared: &Shared, mut turn: Turn<'_>) {
    let (sim, spec) = (&shared.sim, &shared.spec);
    loop {
        work.turn(shared, turn).await;
        if turn.attempt == spec.retries || !has_failed(shared, turn.client) {
            return;
        }
        turn.origin = Origin {
            is_retry: true,
            ..turn.origin.then(u64::MAX)
        };
        let wait = draw_from(spec.backoff, turn.origin.cause.named("backoff"));
        sim.sleep(wait.saturating_mul(1 << turn.attempt.min(DOUBLINGS)))
            .await;
        turn.origin.via = shared.route(turn.client, turn.origin.cause);
        turn.attempt += 1;
    }
}

/// A turn ends with its last request, so no other has ended since.
fn has_failed(shared: &Shared, client: &Client) -> bool {
    let mut recorder = shared.sim.recorder();
    let last = recorder.last_ended.take().map(|op| &recorder.history[op]);
    last.is_some_and(|op| op.client == client.id && !op.was_served())
}
