//! What the two ends of a vnode's transfer send each other.

use crate::object::Object;
use crate::ring::Partition;

/// The most objects in one batch.
pub(crate) const BATCH_OBJECTS: usize = 500;

/// Names one batch of one transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchId {
    /// The sender's number for the transfer.
    pub transfer: u32,
    /// The batch's number. Batch 0 is empty: it asks whether the receiver is there.
    pub number: u32,
}

/// One step of a transfer.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The partition that is moving.
    pub partition: Partition,
    /// The batch that it carries or acknowledges.
    pub batch: BatchId,
    /// What it says.
    pub body: Body,
}

/// What a handoff [`Message`] says.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// Objects to merge.
    Objects(Vec<Object>),
    /// Whether the receiver's disk took them all.
    Stored(bool),
    /// The receiver has no transfer free.
    Full,
    /// The sender is done, or has given up.
    End,
}

impl Message {
    pub(super) fn salt(&self) -> u32 {
        self.batch.number << 10 | u32::from(self.partition)
    }
}

impl BatchId {
    pub(crate) fn message(self, partition: Partition, body: Body) -> super::Message {
        let batch = self;
        super::Message::Handoff(Box::new(Message {
            partition,
            batch,
            body,
        }))
    }
}
