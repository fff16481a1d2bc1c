//! Recording: naming things, and invoking and completing operations.
//!
//! The order of the calls is real-time order. Times are nanoseconds since the run began.

use std::ops::Range;

use super::op::{NONE, Returned, UNKNOWN};
use super::tables::Detail;
use super::{
    Answer, Bucket, BucketId, ClientId, Context, Data, History, Hit, Job, Key, KeyId, Kind, NameId,
    Op, OpId, Outcome, Query, Scan, Side, Term, Trial, ValueId,
};

/// A longer value is kept as its first bytes, its length and a 128-bit digest. Checks need only its
/// identity, and a growing set would otherwise take quadratic space.
pub const LONGEST_VALUE: usize = 1024;

/// How much of a long value is kept.
const PREFIX: usize = 32;

/// Who sent a request, and to whom.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The client.
    pub client: ClientId,
    /// The node that was asked, from 1.
    pub node: u16,
    /// Whether that node was running.
    pub node_running: bool,
    /// Its side of a partition.
    pub side: Side,
    /// When an open-loop client should have sent it, if that was earlier.
    pub due: Option<u64>,
}

#[cfg(test)]
impl Call {
    /// A punctual request to a running node of a whole cluster.
    pub(crate) fn new(client: ClientId, node: u16) -> Self {
        Call {
            client,
            node,
            node_running: true,
            side: Side::Whole,
            due: None,
        }
    }
}

/// What a request asks for.
#[derive(Clone, Debug)]
pub enum Action<'a> {
    /// A get. It succeeds through [`History::ok`].
    Read { key: KeyId },
    /// A put, with its index entries.
    Write {
        key: KeyId,
        value: ValueId,
        context: Context,
        terms: &'a [(NameId, Term)],
    },
    /// A `set` workload's put of `value`, the whole array, to which it added `element`.
    Add {
        key: KeyId,
        value: ValueId,
        context: Context,
        element: i64,
    },
    /// A delete.
    Delete { key: KeyId, context: Context },
    /// A change to a counter.
    Increment { key: KeyId, by: i64 },
    /// A read of a counter. It succeeds through [`History::ok_counter`].
    ReadCounter { key: KeyId },
    /// A change to any other data type.
    Update { key: KeyId, context: Context },
    /// An index query or listing, read to its end. It succeeds through [`History::ok_scan`].
    Scan(Query),
    /// A workload's job over some keys, or the whole bucket. It succeeds through [`History::ok_job`].
    Job {
        bucket: BucketId,
        inputs: Option<Vec<KeyId>>,
    },
    /// Any other request that changes nothing, such as a search or a fetch of a map.
    Other { key: Option<KeyId> },
}

impl Action<'_> {
    /// A put, as one that adds `element` to the set that it has read.
    pub(crate) fn adding(self, element: i64) -> Self {
        match self {
            Action::Write {
                key,
                value,
                context,
                ..
            } => Action::Add {
                key,
                value,
                context,
                element,
            },
            other => other,
        }
    }
}

impl History {
    /// Makes room for `count` more operations, which spares copying them as they grow.
    pub(crate) fn reserve(&mut self, count: usize) {
        self.ops.reserve_exact(count);
        self.shown.reserve(count);
    }

    /// Names a client.
    pub(crate) fn client(&mut self, name: &str) -> ClientId {
        ClientId(self.clients.intern(name.as_bytes()))
    }

    /// Names a bucket. Call it again when its `allow_mult` changes.
    pub(crate) fn bucket(&mut self, bucket_type: &[u8], name: &[u8], allow_mult: bool) -> BucketId {
        let type_id = self.name(bucket_type).0;
        let id = self
            .bucket_names
            .intern(prefixed(&mut self.scratch, type_id, name));
        match self.buckets.get_mut(id as usize) {
            Some(bucket) => {
                bucket.always_allow_mult &= allow_mult;
                bucket.ever_allow_mult |= allow_mult;
            }
            None => self.buckets.push(Bucket {
                bucket_type: bucket_type.into(),
                name: name.into(),
                always_allow_mult: allow_mult,
                ever_allow_mult: allow_mult,
                keeps_indexes: true,
            }),
        }
        BucketId(id)
    }

    /// Notes that a bucket's puts do not go into secondary indexes.
    pub(crate) fn leave_unindexed(&mut self, bucket: BucketId) {
        self.buckets[bucket.index()].keeps_indexes = false;
    }

    /// Names a key. [`Data::Register`] never changes what an existing key is known to hold.
    pub(crate) fn key(&mut self, bucket: BucketId, name: &[u8], data: Data) -> KeyId {
        let id = self
            .key_names
            .intern(prefixed(&mut self.scratch, bucket.0, name));
        match self.keys.get_mut(id as usize) {
            Some(key) => key.data = key.data.max(data),
            None => self.keys.push(Key { bucket, data }),
        }
        KeyId(id)
    }

    /// Names a value.
    pub(crate) fn value(&mut self, bytes: &[u8]) -> ValueId {
        if bytes.len() <= LONGEST_VALUE {
            return ValueId(self.values.intern(bytes) + 1);
        }
        let prefix = String::from_utf8_lossy(&bytes[..PREFIX]);
        let digest = xxhash_rust::xxh3::xxh3_128(bytes);
        self.value(format!("{prefix}… ({} bytes, {digest:032x})", bytes.len()).as_bytes())
    }

    /// Names an index, a binary term or a trial's delay.
    pub(crate) fn name(&mut self, bytes: &[u8]) -> NameId {
        NameId(self.names.intern(bytes))
    }

    /// Records that a request was sent.
    pub(crate) fn invoke(&mut self, now: u64, call: Call, action: Action<'_>) -> OpId {
        let (value, context) = match action {
            Action::Write { value, context, .. } | Action::Add { value, context, .. } => {
                (value, context)
            }
            Action::Delete { context, .. } | Action::Update { context, .. } => {
                (ValueId::ABSENT, context)
            }
            _ => (ValueId::ABSENT, Context::None),
        };
        let (kind, key, detail) = self.file_action(action);
        let detail = detail.map_or(NONE, |detail| push(&mut self.details, detail));
        self.kinds |= 1 << kind as u8;
        self.events += 1;
        self.ops.push(Op {
            due: call.due.map_or(now, |due| due.min(now)),
            start: now,
            end: now,
            invoked: self.events,
            completed: u32::MAX,
            client: call.client,
            value,
            key: key.map_or(NONE, |key| key.0),
            context: match context {
                Context::None => NONE,
                Context::From(op) if op.index() < self.ops.len() => op.0,
                Context::From(_) | Context::Unknown => UNKNOWN,
            },
            returned: ValueId::ABSENT,
            detail,
            node: call.node,
            error: 0,
            shape: Returned::Nothing,
            kind,
            outcome: Outcome::Open,
            side: call.side,
            node_running: call.node_running,
        });
        OpId(self.ops.len() as u32 - 1)
    }

    /// Records that a put is to be made only if its key holds `expected`.
    pub(crate) fn make_conditional(&mut self, put: OpId, expected: ValueId) {
        self.conditions.insert(put, expected);
    }

    /// Moves the bulky parts of an action to the side tables.
    fn file_action(&mut self, action: Action<'_>) -> (Kind, Option<KeyId>, Option<Detail>) {
        match action {
            Action::Read { key } => (Kind::Read, Some(key), None),
            Action::Write { key, terms, .. } => {
                let detail =
                    (!terms.is_empty()).then(|| Detail::Terms(append(&mut self.terms, terms)));
                (Kind::Write, Some(key), detail)
            }
            Action::Add { key, element, .. } => {
                let element = Some(Detail::Number(element));
                (Kind::Write, self.holds(key, Data::Set), element)
            }
            Action::Delete { key, .. } => (Kind::Delete, Some(key), None),
            Action::Increment { key, by } => {
                let amount = Some(Detail::Number(by));
                (Kind::Increment, self.holds(key, Data::Counter), amount)
            }
            Action::ReadCounter { key } => {
                (Kind::ReadCounter, self.holds(key, Data::Counter), None)
            }
            Action::Update { key, .. } => (Kind::Update, self.holds(key, Data::Collection), None),
            Action::Scan(query) => {
                let hits = Vec::new();
                let at = push(&mut self.scans, Scan { query, hits });
                (Kind::Scan, None, Some(Detail::Scan(at)))
            }
            Action::Job { bucket, inputs } => {
                let job = Job {
                    bucket,
                    inputs,
                    answer: None,
                };
                (
                    Kind::Job,
                    None,
                    Some(Detail::Job(push(&mut self.jobs, job))),
                )
            }
            Action::Other { key } => (Kind::Other, key, None),
        }
    }

    fn holds(&mut self, key: KeyId, data: Data) -> Option<KeyId> {
        let known = &mut self.keys[key.index()].data;
        *known = data.max(*known);
        Some(key)
    }

    /// Ends an operation, and says whether it was open. Only its first completion counts.
    fn complete(&mut self, op: OpId, now: u64, outcome: Outcome) -> bool {
        let op = &mut self.ops[op.index()];
        if op.outcome != Outcome::Open {
            return false;
        }
        self.events += 1;
        (op.completed, op.end, op.outcome) = (self.events, now.max(op.start), outcome);
        true
    }

    /// Records a success, with the values in the reply: one for each sibling, and
    /// [`ValueId::ABSENT`] for a tombstone. With none, a read found nothing and a write had no body.
    pub(crate) fn ok(&mut self, op: OpId, now: u64, returned: &[ValueId]) {
        if !self.complete(op, now, Outcome::Ok) {
            return;
        }
        let op = &mut self.ops[op.index()];
        (op.shape, op.returned) = match returned {
            [] if op.kind == Kind::Read => (Returned::One, ValueId::ABSENT),
            [] => return,
            [value] => (Returned::One, *value),
            siblings => {
                let list = append(&mut self.lists, siblings);
                (Returned::Many, ValueId(push(&mut self.siblings, list)))
            }
        };
    }

    /// Records a successful read of a counter. A missing counter is 0.
    pub(crate) fn ok_counter(&mut self, op: OpId, now: u64, count: i64) {
        if self.complete(op, now, Outcome::Ok) && self[op].kind == Kind::ReadCounter {
            self.ops[op.index()].detail = push(&mut self.details, Detail::Number(count));
        }
    }

    /// Records a successful scan, with the results of all its pages in the order received.
    pub(crate) fn ok_scan(&mut self, op: OpId, now: u64, hits: Vec<Hit>) {
        if self.complete(op, now, Outcome::Ok)
            && let Some(&Detail::Scan(scan)) = self.detail(&self[op])
        {
            self.scans[scan as usize].hits = hits;
        }
    }

    /// Records a successful job.
    pub(crate) fn ok_job(&mut self, op: OpId, now: u64, answer: Answer) {
        if self.complete(op, now, Outcome::Ok)
            && let Some(&Detail::Job(job)) = self.detail(&self[op])
        {
            self.jobs[job as usize].answer = Some(answer);
        }
    }

    /// Records a failure that certainly had no effect, under Riak's name for it.
    pub(crate) fn fail(&mut self, op: OpId, now: u64, error: &str) {
        self.end_with_error(op, now, Outcome::Fail, error);
    }

    /// Records that a compare-and-set was turned down because its condition did not hold.
    pub(crate) fn conflict(&mut self, op: OpId, now: u64, error: &str) {
        if self[op].outcome == Outcome::Open {
            self.ops[op.index()].shape = Returned::Conflict;
        }
        self.fail(op, now, error);
    }

    /// Records a failure that may have had an effect, such as `timeout` or `w_val_unsatisfied`.
    /// An operation that writes nothing has none, so it is recorded as [`Outcome::Fail`].
    pub(crate) fn info(&mut self, op: OpId, now: u64, error: &str) {
        let outcome = if self[op].kind.writes() {
            Outcome::Info
        } else {
            Outcome::Fail
        };
        self.end_with_error(op, now, outcome, error);
    }

    /// Records that the node went down with the request open. The request may have had an effect,
    /// but nobody refused it.
    pub(crate) fn disconnected(&mut self, op: OpId, now: u64, error: &str) {
        if self[op].outcome == Outcome::Open {
            self.ops[op.index()].node_running = false;
        }
        self.info(op, now, error);
    }

    fn end_with_error(&mut self, op: OpId, now: u64, outcome: Outcome, error: &str) {
        if !self.complete(op, now, outcome) {
            return;
        }
        // Riak has a few dozen error names. The last two numbers are kept for `timeout`, which the
        // checks tell apart, and for whatever else no longer fits.
        let find =
            |errors: &[Box<str>], name: &str| errors.iter().position(|known| **known == *name);
        let fits =
            self.errors.len() < 253 || error == "timeout" || find(&self.errors, error).is_some();
        let name = if fits { error } else { "error" };
        let position = find(&self.errors, name);
        let position = position.unwrap_or_else(|| push(&mut self.errors, name.into()) as usize);
        self.ops[op.index()].error = position as u8 + 1;
    }

    /// Records a trial of a `visibility` workload. `label` is its delay, spelled as it was given.
    pub(crate) fn trial(&mut self, label: &str, write: OpId, read: OpId) {
        let label = self.name(label.as_bytes());
        self.trials.push(Trial { label, write, read });
    }
}

fn prefixed<'a>(buffer: &'a mut Vec<u8>, prefix: u32, name: &[u8]) -> &'a [u8] {
    buffer.clear();
    buffer.extend_from_slice(&prefix.to_le_bytes());
    buffer.extend_from_slice(name);
    buffer
}

/// Returns the item's position.
fn push<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    table.len() as u32 - 1
}

fn append<T: Copy>(table: &mut Vec<T>, items: &[T]) -> Range<u32> {
    let start = table.len() as u32;
    table.extend_from_slice(items);
    start..table.len() as u32
}
