//! Jobs that return every key with its value, beside writes and deletes.

use ringsim_store::mapreduce::{Input, Inputs, Job};

use super::register::Register;
use super::{Shared, Turn, Verb, Work};

/// The most keys of a job that lists its inputs.
const LISTED_KEYS: usize = 20;

#[derive(Default)]
pub(super) struct MapReduce(Register);

impl Work for MapReduce {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        if shared.verb(turn) != Verb::Read {
            return self.0.turn(shared, turn).await;
        }
        let heads = |purpose| turn.cause.named(purpose).below(2) == 0;
        let inputs = if heads("listing") {
            let (bucket, filter) = (shared.bucket.clone(), None);
            Inputs::Bucket { bucket, filter }
        } else {
            let (first, keys) = (shared.pick(turn), shared.spec.keys);
            let numbers = (first..keys).chain(0..first).take(LISTED_KEYS);
            Inputs::Keys(numbers.map(|n| Input::from(shared.key(n))).collect())
        };
        let mut job = Job::rows(inputs, heads("reduce"));
        job.timeout = shared.params.timeout.unwrap_or(job.timeout);
        shared.sim.run_job(&turn.origin, job).await;
    }
}
