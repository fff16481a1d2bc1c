//! What clients saw during a run, and what the cluster held at its end.
//!
//! A [`History`] knows nothing of the store. Its recorder names things once and then uses their ids.

mod access;
mod ending;
pub(crate) mod file;
mod fingerprint;
mod intern;
mod op;
mod record;
mod tables;
mod text;
mod working;
mod writes;

use std::ops::{Index, Range};

use ringsim_store::Map;

pub(crate) use access::{Access, Effect};
pub(crate) use intern::Interner;
use op::Returned;
pub use op::{BucketId, ClientId, Context, KeyId, Kind, NameId, Op, OpId, Outcome, Side, ValueId};
pub(crate) use record::{Action, Call};
pub use tables::{
    Answer, Bucket, Data, FaultId, FaultPeriod, Hit, Job, Key, Over, Query, Replica, Scan, Term,
    Totals, Trial,
};
use tables::{Detail, Final};
use writes::{Collections, Sightings};
pub use writes::{Ending, Endings};

/// The record of one run: all that the checks and metrics read.
#[derive(Clone, Debug, Default)]
pub struct History {
    ops: Vec<Op>,
    events: u32,
    /// A bit for each kind of operation that occurs.
    kinds: u16,
    buckets: Vec<Bucket>,
    keys: Vec<Key>,
    /// Each key's name, after four bytes of its bucket's id.
    key_names: Interner,
    /// Value `n` is string `n - 1`, because 0 is not-found.
    values: Interner,
    clients: Interner,
    names: Interner,
    bucket_names: Interner,
    errors: Vec<Box<str>>,
    details: Vec<Detail>,
    terms: Vec<(NameId, Term)>,
    /// Lists of values, which the tables of siblings and final states point into.
    lists: Vec<ValueId>,
    siblings: Vec<Range<u32>>,
    scans: Vec<Scan>,
    jobs: Vec<Job>,
    trials: Vec<Trial>,
    finals: Vec<Option<Final>>,
    replicas: Vec<Replica>,
    final_elements: Map<KeyId, Vec<i64>>,
    /// The value that each conditional put expects to replace.
    conditions: Map<OpId, ValueId>,
    /// When each workload ran.
    working: Vec<Range<u64>>,
    scratch: Vec<u8>,
    /// The writes that each reply had, tombstones included.
    pub(crate) shown: Sightings,
    pub(crate) collections: Collections,
    /// The faults, in the order in which they began.
    pub faults: Vec<FaultPeriod>,
    /// What became of each write.
    pub endings: Endings,
    /// Counts and times of the whole run.
    pub totals: Totals,
}

fn span<'a, T>(table: &'a [T], range: &Range<u32>) -> &'a [T] {
    &table[range.start as usize..range.end as usize]
}

impl History {
    /// Every operation, in order of invocation. An [`OpId`] is a position here.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// Every operation with its id.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (OpId, &Op)> + Clone {
        (0..self.ops.len() as u32).map(OpId).zip(&self.ops)
    }

    /// Writes one event a line, in real-time order. `out` needs no buffer of its own.
    pub(crate) fn write(
        &self,
        format: file::Format,
        out: impl std::io::Write,
    ) -> std::io::Result<()> {
        file::write(self, format, out)
    }

    /// Whether any operation is of this kind.
    pub fn has(&self, kind: Kind) -> bool {
        self.kinds & 1 << kind as u8 != 0
    }

    /// Every key. A [`KeyId`] is a position here.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Every bucket. A [`BucketId`] is a position here.
    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    /// The number of distinct values, not-found included.
    pub(crate) fn value_count(&self) -> usize {
        self.values.len() + 1
    }

    /// The number of clients.
    pub(crate) fn client_count(&self) -> usize {
        self.clients.len()
    }

    /// A key's name within its bucket.
    pub fn key_name(&self, key: KeyId) -> &[u8] {
        &self.key_names.get(key.0)[4..]
    }

    /// A value's bytes, abbreviated if longer than 1,024; `None` for not-found.
    pub fn value_bytes(&self, value: ValueId) -> Option<&[u8]> {
        value.0.checked_sub(1).map(|id| self.values.get(id))
    }

    /// A value as a decimal integer, if it is one.
    pub fn value_number(&self, value: ValueId) -> Option<i64> {
        let text = str::from_utf8(self.value_bytes(value)?).ok()?;
        text.trim().parse().ok()
    }

    /// A client's name.
    pub fn client_name(&self, client: ClientId) -> &str {
        str::from_utf8(self.clients.get(client.0)).unwrap_or_default()
    }

    /// The bytes of an index's name, a binary term or a trial's label.
    pub fn name_bytes(&self, name: NameId) -> &[u8] {
        self.names.get(name.0)
    }

    /// The values in an operation's reply: one for each sibling, with [`ValueId::ABSENT`] for a
    /// tombstone or a missing key. Empty if the reply had no body.
    pub fn returned<'a>(&'a self, op: &'a Op) -> &'a [ValueId] {
        match op.shape {
            Returned::Nothing | Returned::Conflict => &[],
            Returned::One => std::slice::from_ref(&op.returned),
            Returned::Many => span(&self.lists, &self.siblings[op.returned.index()]),
        }
    }

    /// The name of the error that an operation ended with.
    pub fn error(&self, op: &Op) -> Option<&str> {
        Some(&self.errors[usize::from(op.error.checked_sub(1)?)])
    }

    fn detail(&self, op: &Op) -> Option<&Detail> {
        self.details.get(op.detail as usize)
    }

    /// The index entries of a put.
    pub fn terms(&self, op: &Op) -> &[(NameId, Term)] {
        match self.detail(op) {
            Some(Detail::Terms(range)) => span(&self.terms, range),
            _ => &[],
        }
    }

    /// The element that a `set` workload's write added, an increment's amount, or a counter as read.
    pub fn number(&self, op: &Op) -> Option<i64> {
        match self.detail(op)? {
            Detail::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// The value that a conditional put expects to replace.
    pub fn condition(&self, put: OpId) -> Option<ValueId> {
        self.conditions.get(&put).copied()
    }

    /// The bucket that an operation is about, if it is about one.
    pub fn bucket_of(&self, op: &Op) -> Option<BucketId> {
        (op.key().map(|key| self[key].bucket))
            .or_else(|| Some(self.scan(op)?.query.bucket))
            .or_else(|| Some(self.job(op)?.bucket))
    }

    /// The query and results of a scan.
    pub fn scan(&self, op: &Op) -> Option<&Scan> {
        match self.detail(op)? {
            Detail::Scan(scan) => Some(&self.scans[*scan as usize]),
            _ => None,
        }
    }

    /// The inputs and answer of a job.
    pub fn job(&self, op: &Op) -> Option<&Job> {
        match self.detail(op)? {
            Detail::Job(job) => Some(&self.jobs[*job as usize]),
            _ => None,
        }
    }

    /// The trials of `visibility` workloads.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    fn final_state(&self, key: KeyId) -> Option<&Final> {
        self.finals.get(key.index())?.as_ref()
    }

    /// The merge of what a key's preflist held at the end, if that was recorded. It is never empty:
    /// a missing key is [`ValueId::ABSENT`].
    pub fn final_values(&self, key: KeyId) -> Option<&[ValueId]> {
        Some(span(&self.lists, &self.final_state(key)?.merged))
    }

    /// The node and values of each of a key's live primaries at the end.
    pub fn final_replicas(&self, key: KeyId) -> impl Iterator<Item = (u16, &[ValueId])> {
        let state = self.final_state(key);
        let replicas = state.map_or(&[][..], |it| span(&self.replicas, &it.replicas));
        (replicas.iter()).map(|it| (it.node, span(&self.lists, &it.values)))
    }

    /// The sorted elements of all the final values of a [`Data::Set`] key.
    pub fn final_elements(&self, key: KeyId) -> Option<&[i64]> {
        self.final_elements.get(&key).map(Vec::as_slice)
    }
}

impl Index<OpId> for History {
    type Output = Op;

    fn index(&self, op: OpId) -> &Op {
        &self.ops[op.index()]
    }
}

impl Index<KeyId> for History {
    type Output = Key;

    fn index(&self, key: KeyId) -> &Key {
        &self.keys[key.index()]
    }
}

impl Index<BucketId> for History {
    type Output = Bucket;

    fn index(&self, bucket: BucketId) -> &Bucket {
        &self.buckets[bucket.index()]
    }
}
