//! The numbers by which a run's record knows its operations and its events.

use serde::{Deserialize, Serialize};

/// An operation. They are numbered from 0 in the order of their invocations, and a write is known
/// by the operation that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OpId(pub u32);

impl OpId {
    /// Stands for work that no recorded operation asked for.
    pub const NONE: OpId = OpId(u32::MAX);

    /// The id as a position in a table.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The id, unless it is [`OpId::NONE`].
    pub fn known(self) -> Option<OpId> {
        (self != OpId::NONE).then_some(self)
    }
}

/// An event of the trace. They are numbered from 1 in the order in which they happen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u32);

impl EventId {
    /// What leads to the events that nothing led to, and stands for any while no trace is kept.
    pub const NONE: EventId = EventId(0);
}
