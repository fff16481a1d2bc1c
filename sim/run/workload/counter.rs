//! Increments and reads of counters.

use ringsim_store::object::datatype::Op;
use ringsim_store::props::PropsPatch;
use ringsim_store::{Change, Request};

use super::{Shared, Turn, Verb, Work};
use crate::history::{Action, Context};

pub(super) struct Counter;

impl Counter {
    /// Turns on `allow_mult` for the workload's bucket, without which Riak refuses counters.
    /// They do not work in a consistent bucket either.
    pub fn new(shared: &Shared) -> Counter {
        let mut world = shared.sim.world();
        let props = world.catalog().props_of(&shared.bucket);
        if !props.allow_mult || props.consistent && props.datatype.is_none() {
            let patch = PropsPatch {
                allow_mult: Some(true),
                consistent: Some(false),
                ..PropsPatch::default()
            };
            world.configure(|catalog| catalog.define(&shared.bucket, &patch));
        }
        Counter
    }
}

impl Work for Counter {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let (sim, key) = (&shared.sim, shared.key(shared.pick(turn)));
        if shared.verb(turn) != Verb::Read {
            let increment = Change::Update(Box::new((Op::Counter(1), None)));
            let request = Request::write(key, increment, None, shared.params);
            sim.request(&turn.origin, request, Context::None).await;
            return;
        }
        let id = sim.recorder().key(&key, sim.world().catalog());
        let request = Request::get(key, shared.params);
        let op = sim.invoke(&turn.origin, Action::ReadCounter { key: id }, &request);
        sim.complete(op, &sim.send(&turn.origin, op, request).last().await);
    }
}
