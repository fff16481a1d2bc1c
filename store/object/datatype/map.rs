//! Maps, and the values that they embed.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::counter::Counter;
use super::dots::{Deferred, Dot, Dots};
use super::set::OrSet;
use super::{Error, Field, FieldKind, MapOp, Op, Value};

/// What one operation brings to every level of a map.
#[derive(Clone, Copy)]
pub(super) struct Event<'a> {
    pub dot: Dot,
    pub context: Option<&'a Dots>,
    pub now_micros: u64,
}

/// Fields that come and go as a set's members do, each holding a data type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct OrMap {
    pub clock: Dots,
    fields: BTreeMap<Field, Entry>,
    deferred: Deferred<Field>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Entry {
    /// The field's value after each of its concurrent updates.
    versions: BTreeMap<Dot, Embedded>,
    /// What removals of the field had seen. It is taken out of the versions on reading.
    removed: Dots,
}

/// When it was assigned, in microseconds, and what. A merge keeps the greater.
type Register = (u64, Bytes);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Embedded {
    Counter(Counter),
    Register(Register),
    Map(OrMap),
    /// Enabled while it has its one member, the empty string.
    Flag(OrSet),
    Set(OrSet),
}

impl OrMap {
    pub fn value(&self) -> Value {
        let fields = self.fields.iter();
        Value::Map(
            fields
                .map(|(field, entry)| (field.clone(), entry.merged(field.kind).value()))
                .collect(),
        )
    }

    pub fn size(&self) -> usize {
        let size = |version: &Embedded| match version {
            Embedded::Counter(_) => size_of::<i64>(),
            Embedded::Register((_, value)) => value.len(),
            Embedded::Map(map) => map.size(),
            Embedded::Flag(set) | Embedded::Set(set) => set.size(),
        };
        let fields = self.fields.iter();
        fields
            .map(|(field, entry)| {
                field.name.len() + entry.versions.values().map(size).sum::<usize>()
            })
            .sum()
    }

    pub fn apply(&mut self, ops: &[MapOp], event: Event) -> Result<(), Error> {
        self.clock.add(event.dot);
        for op in ops {
            match (op, event.context) {
                (MapOp::Update(field, op), _) => {
                    let entry = self.fields.entry(field.clone()).or_default();
                    let mut value = std::mem::take(entry).merged(field.kind);
                    value.set_clock(&self.clock);
                    value.apply(op, event)?;
                    entry.versions.insert(event.dot, value);
                }
                (MapOp::Remove(field), Some(context)) => self.remove_seen(field, context),
                (MapOp::Remove(field), None) => {
                    self.fields
                        .remove(field)
                        .ok_or_else(|| Error::FieldNotPresent(field.clone()))?;
                }
            }
        }
        Ok(())
    }

    fn remove_seen(&mut self, field: &Field, context: &Dots) {
        self.deferred.note(&self.clock, context, field);
        let Some(entry) = self.fields.get_mut(field) else {
            return;
        };
        entry.versions.retain(|&dot, _| !context.covers(dot));
        entry.removed.merge(&context.common(&self.clock));
        if entry.versions.is_empty() {
            self.fields.remove(field);
        }
    }

    pub fn merge(&mut self, other: &OrMap) {
        if self == other {
            return;
        }
        // A side that lacks a field has removed whatever it had seen of it.
        for (field, entry) in &mut self.fields {
            let theirs = other.fields.get(field);
            let held = |dot| theirs.is_some_and(|theirs| theirs.versions.contains_key(&dot));
            entry
                .versions
                .retain(|&dot, _| held(dot) || !other.clock.covers(dot));
            entry
                .removed
                .merge(theirs.map_or(&other.clock, |theirs| &theirs.removed));
        }
        for (field, theirs) in &other.fields {
            for (&dot, value) in theirs
                .versions
                .iter()
                .filter(|(dot, _)| !self.clock.covers(**dot))
            {
                let entry = self.fields.entry(field.clone()).or_insert_with(|| {
                    let mut removed = theirs.removed.clone();
                    removed.merge(&self.clock);
                    Entry {
                        versions: BTreeMap::new(),
                        removed,
                    }
                });
                entry.versions.insert(dot, value.clone());
            }
        }
        self.fields.retain(|_, entry| !entry.versions.is_empty());
        self.clock.merge(&other.clock);
        for (context, field) in self.deferred.take_with(&other.deferred) {
            self.remove_seen(&field, &context);
        }
    }
}

impl Entry {
    fn merged(&self, kind: FieldKind) -> Embedded {
        let mut merged = Embedded::new(kind);
        self.versions
            .values()
            .for_each(|version| merged.merge(version));
        let mut tombstone = Embedded::new(kind);
        tombstone.set_clock(&self.removed);
        merged.merge(&tombstone);
        merged
    }
}

impl Embedded {
    fn new(kind: FieldKind) -> Embedded {
        match kind {
            FieldKind::Counter => Embedded::Counter(Counter::default()),
            FieldKind::Register => Embedded::Register(Register::default()),
            FieldKind::Map => Embedded::Map(OrMap::default()),
            FieldKind::Flag => Embedded::Flag(OrSet::default()),
            FieldKind::Set => Embedded::Set(OrSet::default()),
        }
    }

    fn set_clock(&mut self, clock: &Dots) {
        match self {
            Embedded::Counter(counter) => counter.clock.clone_from(clock),
            Embedded::Map(map) => map.clock.clone_from(clock),
            Embedded::Flag(set) | Embedded::Set(set) => set.clock.clone_from(clock),
            Embedded::Register(_) => {}
        }
    }

    fn apply(&mut self, op: &Op, event: Event) -> Result<(), Error> {
        match (self, op) {
            (Embedded::Counter(counter), Op::Counter(amount)) => counter.add(event.dot, *amount),
            (Embedded::Register((micros, value)), Op::Register(new)) => {
                // An assignment from a clock that is behind is acknowledged and ignored.
                if event.now_micros > *micros || *micros == 0 {
                    (*micros, *value) = (event.now_micros, new.clone());
                }
            }
            (Embedded::Map(map), Op::Map(ops)) => map.apply(ops, event)?,
            (Embedded::Flag(set), Op::Flag(true)) => set.add(&Bytes::new(), event.dot),
            (Embedded::Flag(set), Op::Flag(false)) => {
                set.remove(&Bytes::new(), event.context);
            }
            (Embedded::Set(set), Op::Set(ops)) => set.apply(ops, |_| event.dot, event.context)?,
            _ => return Err(Error::WrongKind(op.kind())),
        }
        Ok(())
    }

    fn merge(&mut self, other: &Embedded) {
        match (self, other) {
            (Embedded::Counter(ours), Embedded::Counter(theirs)) => ours.merge(theirs),
            (Embedded::Map(ours), Embedded::Map(theirs)) => ours.merge(theirs),
            (Embedded::Flag(ours), Embedded::Flag(theirs))
            | (Embedded::Set(ours), Embedded::Set(theirs)) => ours.merge(theirs),
            (Embedded::Register(ours), Embedded::Register(theirs)) => {
                if theirs > ours {
                    ours.clone_from(theirs);
                }
            }
            _ => unreachable!("a field's kind is part of its name"),
        }
    }

    fn value(&self) -> Value {
        match self {
            Embedded::Counter(counter) => Value::Counter(counter.value()),
            Embedded::Register((_, value)) => Value::Register(value.clone()),
            Embedded::Map(map) => map.value(),
            Embedded::Flag(set) => Value::Flag(set.members().next().is_some()),
            Embedded::Set(set) => Value::Set(set.members().cloned().collect()),
        }
    }
}
