//! Riak's data types: counters, sets and maps, whose replicas merge without siblings.

mod counter;
mod dots;
mod json;
mod lineage;
mod map;
mod op;
mod set;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use bytes::Bytes;
use counter::PlainCounter;
pub use dots::{Actor, Context};
pub use json::ParseError;
use lineage::Lineage;
pub use lineage::{Applied, Line};
use map::{Event, OrMap};
pub use op::{Error, Field, FieldKind, MapOp, Op, SetOp, Value};
use set::OrSet;

use crate::id::OpId;
pub use crate::props::Kind;
use crate::random::Cause;

impl From<Kind> for FieldKind {
    fn from(kind: Kind) -> FieldKind {
        match kind {
            Kind::Counter => FieldKind::Counter,
            Kind::Set | Kind::Gset => FieldKind::Set,
            Kind::Map => FieldKind::Map,
        }
    }
}

/// One replica's state of a data type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Crdt {
    state: State,
    lineage: Lineage,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum State {
    Counter(PlainCounter),
    Set(OrSet),
    Gset(BTreeSet<Bytes>),
    Map(OrMap),
}

impl Crdt {
    /// Zero, the empty set or the empty map.
    pub fn new(kind: Kind) -> Crdt {
        let state = match kind {
            Kind::Counter => State::Counter(PlainCounter::default()),
            Kind::Set => State::Set(OrSet::default()),
            Kind::Gset => State::Gset(BTreeSet::new()),
            Kind::Map => State::Map(OrMap::default()),
        };
        let lineage = Lineage::default();
        Crdt { state, lineage }
    }

    /// Which data type this is.
    pub fn kind(&self) -> Kind {
        match self.state {
            State::Counter(_) => Kind::Counter,
            State::Set(_) => Kind::Set,
            State::Gset(_) => Kind::Gset,
            State::Map(_) => Kind::Map,
        }
    }

    /// Applies all of `op` as `actor`, or none of it. `now_micros` stamps registers.
    ///
    /// With a context, a remove takes only what the client had seen, and never fails.
    pub(crate) fn apply(
        &mut self,
        op: &Op,
        actor: Actor,
        context: Option<&Context>,
        now_micros: u64,
    ) -> Result<(), Error> {
        let context = context.map(|context| &context.0);
        let can_fail = match op {
            Op::Set(ops) => {
                context.is_none() && ops.iter().any(|op| matches!(op, SetOp::Remove(_)))
            }
            _ => matches!(op, Op::Map(_)),
        };
        let before = can_fail.then(|| self.clone());
        let result = match (&mut self.state, op) {
            (State::Counter(counter), Op::Counter(amount)) => {
                counter.add(actor, *amount);
                Ok(())
            }
            (State::Set(set), Op::Set(ops)) => set.apply(ops, |clock| clock.next(actor), context),
            (State::Gset(members), Op::Set(ops)) if op.fits(Kind::Gset) => {
                members.extend(
                    ops.iter()
                        .map(|(SetOp::Add(it) | SetOp::Remove(it))| it.clone()),
                );
                Ok(())
            }
            (State::Map(map), Op::Map(ops)) => map.apply(
                ops,
                Event {
                    dot: map.clock.next(actor),
                    context,
                    now_micros,
                },
            ),
            _ => Err(Error::WrongKind(op.kind())),
        };
        if let (Err(_), Some(before)) = (&result, before) {
            *self = before;
        }
        result
    }

    /// Takes in another replica's state. One of another kind is ignored: as in Riak,
    /// the two can only be siblings.
    pub(crate) fn merge(&mut self, other: &Crdt) {
        match (&mut self.state, &other.state) {
            (State::Counter(ours), State::Counter(theirs)) => ours.merge(theirs),
            (State::Set(ours), State::Set(theirs)) => ours.merge(theirs),
            (State::Gset(ours), State::Gset(theirs)) => ours.extend(theirs.iter().cloned()),
            (State::Map(ours), State::Map(theirs)) => ours.merge(theirs),
            _ => return,
        }
        self.lineage.merge(&other.lineage);
    }

    /// Notes that `op`, which `actor` has just applied, was the operation `write`. `boot` tells
    /// the processes of the actor's node apart.
    pub fn credit(&mut self, write: OpId, op: &Op, mut actor: Actor, boot: u32) -> Applied {
        if let State::Gset(_) = self.state {
            // A union keeps what an actor forgot in a crash, beside what it added afterwards.
            actor.0 = Cause(actor.0).with(boot.into()).0;
        }
        self.lineage.extend(write, op, actor)
    }

    /// The latest update of each actor that this state has.
    pub fn tips(&self) -> impl Iterator<Item = OpId> {
        self.lineage.tips()
    }

    /// What a fetch returns.
    pub fn value(&self) -> Value {
        match &self.state {
            State::Counter(counter) => Value::Counter(counter.value()),
            State::Set(set) => Value::Set(set.members().cloned().collect()),
            State::Gset(members) => Value::Set(members.iter().cloned().collect()),
            State::Map(map) => map.value(),
        }
    }

    /// The bytes of its members, names and registers, and eight for each counter.
    pub(crate) fn size(&self) -> usize {
        match &self.state {
            State::Counter(_) => size_of::<i64>(),
            State::Set(set) => set.size(),
            State::Gset(members) => members.iter().map(Bytes::len).sum(),
            State::Map(map) => map.size(),
        }
    }

    /// What this state has seen. It is empty unless its kind [has one](Kind::has_context).
    pub fn context(&self) -> Context {
        match &self.state {
            State::Counter(_) | State::Gset(_) => Context::default(),
            State::Set(set) => Context(set.clock.clone()),
            State::Map(map) => Context(map.clock.clone()),
        }
    }
}
