//! What a history knows besides its operations' fixed-size records.

use std::ops::Range;

use super::{BucketId, KeyId, NameId, OpId, ValueId};

/// What a key holds, which decides the checks that apply to it.
///
/// A key that is used in several ways counts as the last of them in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    /// Plain values.
    Register,
    /// The `set` workload's values: JSON arrays of integers.
    Set,
    /// A counter. Its final values are decimal numbers.
    Counter,
    /// A set or a map.
    Collection,
    /// Values that a hook rewrites.
    Other,
}

impl Data {
    /// Whether a read returns what some put wrote.
    pub(crate) fn is_plain(self) -> bool {
        self <= Data::Set
    }

    /// Whether it is one of Riak's data types, whose states are joined.
    pub(crate) fn is_joined(self) -> bool {
        matches!(self, Data::Counter | Data::Collection)
    }
}

/// A bucket.
#[derive(Clone, Debug)]
pub struct Bucket {
    /// Its type; `default` for an untyped bucket.
    pub bucket_type: Box<[u8]>,
    /// Its name.
    pub name: Box<[u8]>,
    /// Whether `allow_mult` was on throughout.
    pub always_allow_mult: bool,
    /// Whether `allow_mult` was on at any time.
    pub ever_allow_mult: bool,
    /// Whether its puts go into secondary indexes. Those to a write-once bucket do not.
    pub keeps_indexes: bool,
}

impl Bucket {
    /// Its name, as results have it.
    pub(crate) fn label(&self) -> String {
        String::from_utf8_lossy(&self.name).into_owned()
    }
}

/// A key. [`History::key_name`](super::History::key_name) has its name.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// Its bucket.
    pub bucket: BucketId,
    /// What it holds.
    pub data: Data,
}

/// A term of a secondary index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// Of an `_int` index.
    Int(i64),
    /// Of a `_bin` index, or of `$key`: bytes, for [`History::name_bytes`](super::History::name_bytes).
    Bin(NameId),
}

/// What a scan reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Over {
    /// Every key of the bucket: a key listing, or the `$bucket` index.
    Bucket,
    /// The `$key` index, between two names inclusive.
    Keys(NameId, NameId),
    /// A secondary index, between two terms inclusive. They are equal in an exact match.
    Index {
        /// The index's name, spelled as in the puts.
        index: NameId,
        /// The lowest term.
        low: Term,
        /// The highest term.
        high: Term,
    },
}

/// The question that a scan asks.
#[derive(Clone, Debug)]
pub struct Query {
    /// The bucket.
    pub bucket: BucketId,
    /// The index and range.
    pub over: Over,
    /// A `term_regex` that binary terms must match.
    pub regex: Option<regex::bytes::Regex>,
    /// Whether results were promised in order of term, then key.
    pub sorted: bool,
}

/// One result of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    /// The key.
    pub key: KeyId,
    /// The term, if the reply had it.
    pub term: Option<Term>,
}

/// A scan and its results.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What was asked.
    pub query: Query,
    /// The results of all pages, in the order received.
    pub hits: Vec<Hit>,
}

/// What a checkable MapReduce job answered: each input that exists, with its value. A key with
/// siblings may appear once for each.
pub type Answer = Vec<(KeyId, ValueId)>;

/// A checkable MapReduce job.
#[derive(Clone, Debug)]
pub struct Job {
    /// The bucket that it reads.
    pub bucket: BucketId,
    /// Its input keys, without repeats; `None` for the whole bucket.
    pub inputs: Option<Vec<KeyId>>,
    /// Its answer, if it succeeded.
    pub answer: Option<Answer>,
}

/// The part of an operation that does not fit its record.
#[derive(Clone, Debug)]
pub(super) enum Detail {
    Terms(Range<u32>),
    /// A set's new element, an increment, or a counter as read.
    Number(i64),
    Scan(u32),
    Job(u32),
}

/// One trial of a `visibility` workload.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// The delay between the two operations, spelled as the scenario gave it.
    pub label: NameId,
    /// The write.
    pub write: OpId,
    /// The read that looked for it.
    pub read: OpId,
}

/// A fault. They are numbered from 1 in the order in which they begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FaultId(std::num::NonZeroU32);

impl FaultId {
    /// The fault at a position of [`History::faults`](super::History::faults).
    pub fn at(index: usize) -> FaultId {
        FaultId(std::num::NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// Its position there.
    pub fn index(self) -> usize {
        self.number() as usize - 1
    }

    /// Its number.
    pub fn number(self) -> u32 {
        self.0.get()
    }
}

/// A time during which a fault was in force.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FaultPeriod {
    /// The step that caused it, such as `partition`.
    pub kind: String,
    /// A few words for a plot or a sentence, such as `1,2 | 3,4,5`.
    pub label: String,
    /// When it began, in nanoseconds.
    pub start: u64,
    /// When it was lifted, if it was.
    pub end: Option<u64>,
    /// The number of the top-level step that caused it, unless chaos did.
    #[serde(skip)]
    pub step: Option<usize>,
    /// The key of its step's draws, which finds it again in another run of the seed.
    #[serde(skip)]
    pub cause: ringsim_store::Cause,
}

/// What the run's driver knows about the run as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Messages sent between nodes.
    pub messages: u64,
    /// Their bytes.
    pub bytes_sent: u64,
    /// The bytes of those between zones.
    pub cross_zone_bytes: u64,
    /// The share of its cores that the busiest node used at worst, if work took any.
    pub cpu_peak: Option<f64>,
    /// Objects held by all vnodes at the end.
    pub copies_stored: u64,
    /// When the last fault was lifted, in nanoseconds.
    pub faults_ended: Option<u64>,
    /// When the cluster became quiet after that, if it did.
    pub quiet: Option<u64>,
}

/// What one live primary holds at the end.
#[derive(Clone, Debug)]
pub struct Replica {
    /// Its node, from 1.
    pub node: u16,
    pub(super) values: Range<u32>,
}

/// A key at the end of a run.
#[derive(Clone, Debug)]
pub(super) struct Final {
    pub merged: Range<u32>,
    pub replicas: Range<u32>,
}
