//! One key's reads and writes, arranged once for all the checks on plain values.

use super::Witness;
use super::grouping::{Groups, Numbering};
use crate::history::{Access, Effect, History, KeyId, Kind, OpId, Outcome, ValueId};

/// The position of an event that never happens.
pub(super) const NEVER: u32 = u32::MAX;

/// A put or delete that took effect or may have, or the initial state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Write {
    /// `None` for the initial state.
    pub op: Option<OpId>,
    pub invoked: u32,
    /// When it was acknowledged, or a reply returned a value that only it can explain. It is older
    /// than the writes that begin later, and so than all that follow it.
    pub done: u32,
    /// Its value's number in this log; 0 is not-found.
    pub value: u32,
    /// Of this write and the earlier ones of its value, the one done last.
    pub newest_alike: u32,
}

/// A successful read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub op: OpId,
    pub invoked: u32,
    pub completed: u32,
}

/// The log of one key at a time. Loading another reuses its memory.
pub(super) struct KeyLog<'h> {
    pub history: &'h History,
    pub key: KeyId,
    /// In order of invocation, after the initial state.
    pub writes: Vec<Write>,
    /// In order of invocation.
    pub reads: Vec<Read>,
    /// Whether there was any read, successful or not.
    pub was_asked: bool,
    /// Successful writes whose replies had a body.
    answered: Vec<OpId>,
    /// Writes that ended in an error, whether or not they may have taken effect.
    pub failed: Vec<OpId>,
    /// The reads and writes together, in order of invocation. A read with siblings is left out.
    pub accesses: Vec<Access>,
    /// The first read with siblings.
    pub read_with_siblings: Option<OpId>,
    /// The not-founds that expiry left, in order. Each is as old as the newest write expired so far.
    expired: Vec<Write>,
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
            was_asked: false,
            answered: Vec::new(),
            failed: Vec::new(),
            accesses: Vec::new(),
            read_with_siblings: None,
            expired: Vec::new(),
            numbering: Numbering::new(history.value_count()),
            by_value: Groups::default(),
            newest: Vec::new(),
        }
    }

    /// Turns to `key`, whose operations are `ops`.
    pub fn load(&mut self, key: KeyId, ops: &[OpId]) {
        (self.key, self.read_with_siblings, self.was_asked) = (key, None, false);
        self.numbering.clear();
        self.reads.clear();
        self.answered.clear();
        self.failed.clear();
        self.accesses.clear();
        self.writes.clear();
        self.writes.push(Write::default());
        ops.iter().for_each(|&op| self.add(op));

        let values = self.value_count();
        let numbers = self.writes.iter().map(|write| write.value as usize);
        self.by_value.refill(values, numbers.zip(0..));
        // A read tells nothing new unless a write that began before its end was still open then.
        let (mut begun, mut open_until) = (0, 0);
        for at in 0..self.reads.len() {
            let read = self.reads[at];
            while let Some(write) = self.writes.get(begun)
                && write.invoked < read.completed
            {
                (begun, open_until) = (begun + 1, write.done.max(open_until));
            }
            if open_until > read.completed {
                self.note_reply(read.op);
            }
        }
        for at in 0..self.answered.len() {
            self.note_reply(self.answered[at]);
        }
        self.newest.clear();
        self.newest.resize(values, NEVER);
        for at in 0..self.writes.len() {
            let Write { value, done, .. } = self.writes[at];
            let newest = &mut self.newest[value as usize];
            if *newest == NEVER || self.writes[*newest as usize].done <= done {
                *newest = at as u32;
            }
            self.writes[at].newest_alike = *newest;
        }
        self.add_expiries(ops);
    }

    /// Once a copy of a value has expired, the key may go from that value to not-found at any time.
    fn add_expiries(&mut self, ops: &[OpId]) {
        let history = self.history;
        self.expired.clear();
        let mut expiries = Vec::from_iter(history.endings.expiries(ops));
        expiries.sort_unstable_by_key(|&(op, after)| (after, op));
        for &(op, invoked) in &expiries {
            let done = (self.expired.last())
                .map_or(0, |it| it.done)
                .max(self.done(op));
            self.expired.push(Write {
                invoked,
                done,
                ..Write::default()
            });
            let value = self.numbering.find(history[op].value.0);
            self.accesses
                .extend(value.filter(|&it| it != 0).map(|value| Access {
                    op: op.0,
                    invoked,
                    completed: NEVER,
                    effect: Effect::Swap(value, 0),
                }));
        }
        if !expiries.is_empty() {
            self.accesses.sort_by_key(|it| it.invoked);
        }
    }

    fn note_reply(&mut self, id: OpId) {
        let reply = &self.history[id];
        for &value in self.history.returned(reply) {
            if let &[only] = self.explanations(value, reply.completed) {
                let write = &mut self.writes[only as usize];
                write.done = write.done.min(reply.completed);
            }
        }
    }

    fn add(&mut self, id: OpId) {
        let op = &self.history[id];
        self.was_asked |= op.kind == Kind::Read;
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
                    done: completed,
                    value,
                    newest_alike: 0,
                });
                if !self.history.returned(op).is_empty() {
                    self.answered.push(id);
                }
                match self.history.condition(id) {
                    Some(expected) => Effect::Swap(self.numbering.number(expected.0), value),
                    None => Effect::Write(value),
                }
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

    /// A witness about this key.
    pub fn witness(&self, clause: &str) -> Witness {
        Witness::on(self.history, self.key, clause)
    }

    /// When a write was [done](Write::done).
    pub fn done(&self, write: OpId) -> u32 {
        let at = self.writes.binary_search_by_key(&Some(write), |it| it.op);
        at.map_or(self.history[write].acknowledged(), |at| {
            self.writes[at].done
        })
    }

    /// The values that a read returned.
    pub fn returned(&self, read: &Read) -> &'h [ValueId] {
        self.history.returned(&self.history[read.op])
    }

    /// The writes that could explain `value` in a reply that arrived at event `by`, as positions in `writes`.
    pub fn explanations(&self, value: ValueId, by: u32) -> &[u32] {
        let number = self.numbering.find(value.0);
        let alike = number.map_or(&[][..], |number| self.by_value.get(number as usize));
        &alike[..alike.partition_point(|&at| self.writes[at as usize].invoked < by)]
    }

    /// Of all the writes that could explain any of `values`, the one done last. The values
    /// are older than another write just when this one is. `None` if one of them has no explanation.
    pub fn newest_explanation(&self, values: &[ValueId], by: u32) -> Option<&Write> {
        let mut newest = &self.writes[0];
        for &value in values {
            let last = &self.writes[*self.explanations(value, by).last()? as usize];
            let write = &self.writes[last.newest_alike as usize];
            if write.done > newest.done {
                newest = write;
            }
        }
        let expired = self.expired[..self.expired.partition_point(|it| it.invoked < by)].last();
        let expired = expired.filter(|it| it.done > newest.done && values == [ValueId::ABSENT]);
        Some(expired.unwrap_or(newest))
    }
}
