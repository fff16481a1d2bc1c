//! Scans of an index, beside writes and deletes of the keys in it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ringsim_store::scan::Terms;
use ringsim_store::{Change, Metadata, Term};

use super::register::Register;
use super::{Shared, Turn, Verb, Work};
use crate::run::scan::index_scan;

/// The index in which each key's term is its number.
const INDEX: Bytes = Bytes::from_static(b"n_int");
/// The most terms that a scan covers, so that its cost does not grow with `keys`.
const WIDTH: u32 = 100;
/// Riak would wait for ever for a vnode that is gone, and a client with it.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Index(Register);

impl Work for Index {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        match shared.verb(turn) {
            Verb::Read => {
                let last_start = shared.spec.keys.saturating_sub(WIDTH) + 1;
                let low = turn.cause.named("range").between(1, last_start.into());
                let high = low + u64::from(WIDTH) - 1;
                let terms = Terms::Range(low.to_string().into(), high.to_string().into());
                let mut scan = index_scan(shared.bucket.clone(), INDEX, terms, &shared.spec.params);
                scan.timeout.get_or_insert(TIMEOUT);
                shared.sim.scan(&turn.origin, scan).await;
            }
            Verb::Write => self.0.put(shared, turn, indexed_put(shared, turn)).await,
            Verb::Delete => self.0.delete(shared, turn).await,
        }
    }
}

/// A put of a unique value, with its key's entry in the index.
pub(super) fn indexed_put(shared: &Shared, turn: Turn<'_>) -> Change {
    let metadata = Metadata {
        indexes: vec![(INDEX, Term::Int(i128::from(shared.pick(turn)) + 1))],
        ..Metadata::default()
    };
    Change::Put(Arc::new(shared.content(turn).with_metadata(metadata)))
}
