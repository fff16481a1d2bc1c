//! One key's reads and writes, arranged once for all the checks on plain values.

use super::grouping::{Groups, Numbering};
use crate::history::{Access, Context, Effect, History, KeyId, Kind, OpId, Outcome, ValueId};

/// The position of an event that never happens.
pub(super) const NEVER: u32 = u32::MAX;

/// A put or delete that took effect or may have, or the initial state.
#[derive(Clone, Copy, Debug)]
pub(super) struct Write {
    /// `None` for the initial state.
    pub op: Option<OpId>,
    pub invoked: u32,
    /// [`NEVER`] if it was not, so that it is older than nothing.
    pub acknowledged: u32,
    /// Its value's number in this log; 0 is not-found.
    pub value: u32,
    /// Of this write and the earlier ones of its value, the one acknowledged last.
    pub newest_alike: u32,
}

impl Write {
    pub fn is_delete(&self) -> bool {
        self.value == 0 && self.op.is_some()
    }
}

/// A successful read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub op: OpId,
    pub invoked: u32,
    pub completed: u32,
}

/// The earlier writes that a write's context names.
pub(super) enum Follows<'h> {
    /// It had no context.
    Nothing,
    /// Those that wrote these values, in a reply that arrived at this event.
    Reply(&'h [ValueId], u32),
    /// Its context cannot be traced.
    Anything,
}

/// What the context of `write` names.
pub(super) fn follows(history: &History, write: OpId) -> Follows<'_> {
    let source = match history[write].context() {
        Context::None => return Follows::Nothing,
        Context::Unknown => return Follows::Anything,
        Context::From(source) => &history[source],
    };
    if source.key() != history[write].key() || source.acknowledged() > history[write].invoked {
        return Follows::Anything;
    }
    match history.returned(source) {
        // A put's reply with no body still stands for that put.
        [] => Follows::Reply(std::slice::from_ref(&source.value), source.completed),
        values => Follows::Reply(values, source.completed),
    }
}

/// The log of one key at a time. Loading another reuses its memory.
pub(super) struct KeyLog<'h> {
    pub history: &'h History,
    pub key: KeyId,
    /// In order of invocation, after the initial state.
    pub writes: Vec<Write>,
    /// In order of invocation.
    pub reads: Vec<Read>,
    /// Writes that ended in an error, whether or not they may have taken effect.
    pub failed: Vec<OpId>,
    /// The reads and writes together, in order of invocation. A read with siblings is left out.
    pub accesses: Vec<Access>,
    /// The first read with siblings.
    pub read_with_siblings: Option<OpId>,
    numbering: Numbering,
    /// Positions in `writes`, by value.
    by_value: Groups<u32>,
    newest: Vec<u32>,
}

impl<'h> KeyLog<'h> {
    pub fn new(history: &'h History) -> Self {
        KeyLog {
            history,
            key: KeyId(0),
            writes: Vec::new(),
            reads: Vec::new(),
            failed: Vec::new(),
            accesses: Vec::new(),
            read_with_siblings: None,
            numbering: Numbering::new(history.value_count()),
            by_value: Groups::default(),
            newest: Vec::new(),
        }
    }

    /// Turns to `key`, whose operations are `ops`.
    pub fn load(&mut self, key: KeyId, ops: &[OpId]) {
        (self.key, self.read_with_siblings) = (key, None);
        self.numbering.clear();
        self.reads.clear();
        self.failed.clear();
        self.accesses.clear();
        self.writes.clear();
        self.writes.push(Write {
            op: None,
            invoked: 0,
            acknowledged: 0,
            value: 0,
            newest_alike: 0,
        });
        ops.iter().for_each(|&op| self.add(op));

        let values = self.value_count();
        self.by_value.refill(
            values,
            self.writes
                .iter()
                .zip(0..)
                .map(|(write, at)| (write.value as usize, at)),
        );
        self.newest.clear();
        self.newest.resize(values, NEVER);
        for at in 0..self.writes.len() {
            let Write {
                value,
                acknowledged,
                ..
            } = self.writes[at];
            let newest = &mut self.newest[value as usize];
            if self
                .writes
                .get(*newest as usize)
                .is_none_or(|newest| newest.acknowledged <= acknowledged)
            {
                *newest = at as u32;
            }
            self.writes[at].newest_alike = *newest;
        }
    }

    fn add(&mut self, id: OpId) {
        let op = &self.history[id];
        let (invoked, completed) = (op.invoked, op.acknowledged());
        let effect = match op.kind {
            Kind::Read if op.is_ok() => {
                self.reads.push(Read {
                    op: id,
                    invoked,
                    completed,
                });
                let [value] = self.history.returned(op) else {
                    self.read_with_siblings.get_or_insert(id);
                    return;
                };
                Effect::Read(self.numbering.number(value.0))
            }
            Kind::Write | Kind::Delete => {
                if matches!(op.outcome, Outcome::Fail | Outcome::Info) {
                    self.failed.push(id);
                }
                if op.outcome == Outcome::Fail {
                    return;
                }
                let value = self.numbering.number(op.value.0);
                self.writes.push(Write {
                    op: Some(id),
                    invoked,
                    acknowledged: completed,
                    value,
                    newest_alike: 0,
                });
                Effect::Write(value)
            }
            _ => return,
        };
        self.accesses.push(Access {
            op: id.0,
            invoked,
            completed,
            effect,
        });
    }

    /// How many values have a number in this log.
    pub fn value_count(&self) -> usize {
        self.numbering.values().len()
    }

    /// A value's number in this log.
    pub fn number(&self, value: ValueId) -> Option<usize> {
        self.numbering.find(value.0).map(|number| number as usize)
    }

    /// The values that a read returned.
    pub fn returned(&self, read: &Read) -> &'h [ValueId] {
        self.history.returned(&self.history[read.op])
    }

    /// The writes that could explain `value` in a reply that arrived at event `by`, as positions in `writes`.
    pub fn explanations(&self, value: ValueId, by: u32) -> &[u32] {
        let alike = self
            .number(value)
            .map_or(&[][..], |number| self.by_value.get(number));
        &alike[..alike.partition_point(|&at| self.writes[at as usize].invoked < by)]
    }

    /// Of all the writes that could explain any of `values`, the one acknowledged last. The values
    /// are older than another write just when this one is. `None` if one of them has no explanation.
    pub fn newest_explanation(&self, values: &[ValueId], by: u32) -> Option<&Write> {
        let mut newest = &self.writes[0];
        for &value in values {
            let last = &self.writes[*self.explanations(value, by).last()? as usize];
            let write = &self.writes[last.newest_alike as usize];
            if write.acknowledged > newest.acknowledged {
                newest = write;
            }
        }
        Some(newest)
    }
}
