//! The fixed-size record of one operation, and the ids that it holds.

pub use ringsim_store::OpId;
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The id as a position in a table.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// A bucket, with its type.
    BucketId
);
id!(
    /// A key of a bucket.
    KeyId
);
id!(
    /// A value. Equal bytes have equal ids.
    ValueId
);
id!(
    /// A client: one session, which may have several requests open.
    ClientId
);
id!(
    /// The name of an index, or a binary index term.
    NameId
);

impl ValueId {
    /// Not-found: what a delete writes, and what a tombstone or a missing key reads as.
    pub const ABSENT: ValueId = ValueId(0);
}

/// What an operation asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A get.
    Read,
    /// A put, including the write of a `set` workload.
    Write,
    /// A delete.
    Delete,
    /// A change to a counter.
    Increment,
    /// A read of a counter.
    ReadCounter,
    /// A change to a data type other than a counter.
    Update,
    /// An index query or key listing, with all its pages.
    Scan,
    /// A MapReduce job whose answer can be checked.
    Job,
    /// Any other request that changes nothing. It counts towards availability and latency only.
    Other,
}

impl Kind {
    /// Whether it changes its key.
    pub const fn writes(self) -> bool {
        matches!(
            self,
            Kind::Write | Kind::Delete | Kind::Increment | Kind::Update
        )
    }

    /// Whether it changes a data type.
    pub(crate) const fn updates(self) -> bool {
        matches!(self, Kind::Increment | Kind::Update)
    }

    /// Whether it is a get.
    pub(crate) const fn reads_a_key(self) -> bool {
        matches!(self, Kind::Read | Kind::ReadCounter)
    }
}

/// How an operation ended, in Jepsen's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It has not ended. Checks treat it as [`Outcome::Info`].
    Open,
    /// It succeeded. A read that finds nothing succeeds.
    Ok,
    /// It failed, and certainly had no effect.
    Fail,
    /// It failed, and may have taken effect or may yet.
    Info,
}

/// Where the node that was asked stood in a partition, when it was asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// There was no partition.
    #[default]
    Whole,
    /// In a group with more than half of the nodes.
    Majority,
    /// In any other group.
    Minority,
}

/// Where a write's causal context came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Context {
    /// It carried none.
    #[default]
    None,
    /// From the reply to this earlier operation.
    From(OpId),
    /// It carried one that cannot be traced to a reply, so it may follow any earlier write.
    Unknown,
}

pub(super) const NONE: u32 = u32::MAX;
pub(super) const UNKNOWN: u32 = u32::MAX - 1;

/// How [`Op::returned`] is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Returned {
    Nothing,
    /// It is the value itself.
    One,
    /// It is the position of a list of siblings.
    Many,
    /// Nothing, and it is a compare-and-set whose condition did not hold.
    Conflict,
}

/// One operation: 64 bytes. Anything larger is in the [`History`](super::History)'s side tables.
///
/// Several events may share one time, so only `invoked` and `completed` give real-time order.
#[derive(Clone, Debug)]
pub struct Op {
    /// When it should have been sent, in nanoseconds. Latency counts from here.
    pub due: u64,
    /// When it was sent.
    pub start: u64,
    /// When it ended; `start` while it is open.
    pub end: u64,
    /// The position of its invocation among all events, from 1.
    pub invoked: u32,
    /// The position of its completion among all events; `u32::MAX` while it is open.
    pub completed: u32,
    /// Who sent it.
    pub client: ClientId,
    /// What a put wrote; [`ValueId::ABSENT`] for anything else.
    pub value: ValueId,
    pub(super) key: u32,
    pub(super) context: u32,
    pub(super) returned: ValueId,
    pub(super) detail: u32,
    /// The node that was asked, from 1.
    pub node: u16,
    pub(super) error: u8,
    pub(super) shape: Returned,
    /// What it asked for.
    pub kind: Kind,
    /// How it ended.
    pub outcome: Outcome,
    /// The node's side of a partition.
    pub side: Side,
    /// Whether the node was running when asked, and did not go down with the request open.
    pub node_running: bool,
}

const _: () = assert!(size_of::<Op>() == 64);

impl Op {
    /// The key, for an operation on a single one.
    pub fn key(&self) -> Option<KeyId> {
        (self.key != NONE).then_some(KeyId(self.key))
    }

    /// Where its causal context came from.
    pub fn context(&self) -> Context {
        match self.context {
            NONE => Context::None,
            UNKNOWN => Context::Unknown,
            op => Context::From(OpId(op)),
        }
    }

    /// The operation whose reply gave its context, if that is known.
    pub fn context_source(&self) -> Option<OpId> {
        (self.context < UNKNOWN).then_some(OpId(self.context))
    }

    /// Whether it ended, and so counts towards availability and latency.
    pub(crate) fn has_ended(&self) -> bool {
        self.outcome != Outcome::Open
    }

    /// Whether it succeeded.
    pub fn is_ok(&self) -> bool {
        self.outcome == Outcome::Ok
    }

    /// Whether it is a compare-and-set that was turned down because its key had changed.
    pub fn is_conflict(&self) -> bool {
        self.shape == Returned::Conflict
    }

    /// Whether it counts as available: it succeeded, or was answered with a conflict.
    pub(crate) fn was_served(&self) -> bool {
        self.is_ok() || self.is_conflict()
    }

    /// The position of its acknowledgement among all events; `u32::MAX` if it has none.
    pub fn acknowledged(&self) -> u32 {
        if self.is_ok() {
            self.completed
        } else {
            u32::MAX
        }
    }
}
