//! What the two ends of a vnode's transfer send each other.

use crate::object::Object;
use crate::ring::Partition;

/// The most objects in one batch, and the bytes at which it is full.
pub(crate) const BATCH_OBJECTS: usize = 500;
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// Names one batch of one transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchId {
    /// The sender's number for the transfer.
    pub transfer: u32,
    /// The batch's number. Batch 0 is empty: it asks whether the receiver is there.
    pub number: u32,
    /// The sender's partition.
    pub source: Partition,
    /// The receiver's. It is the same one, but in a repair.
    pub target: Partition,
}

/// One step of a transfer.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The partition that is moving, or being repaired.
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
    /// The receiver asks for a repair. The batch has only its partitions.
    Refill,
    /// The sender has sent all of a repair.
    Refilled,
}

impl Message {
    pub(super) fn salt(&self) -> u32 {
        let neighbour = u32::from(self.batch.source ^ self.partition) << 22;
        (self.batch.number << 10 | u32::from(self.partition)) ^ neighbour
    }
}

impl BatchId {
    /// The first batch of a transfer.
    pub(crate) fn first(transfer: u32, source: Partition, target: Partition) -> BatchId {
        BatchId {
            transfer,
            number: 0,
            source,
            target,
        }
    }

    /// Whether it copies data to a neighbouring partition, and does not move it.
    pub fn is_repair(self) -> bool {
        self.source != self.target
    }

    pub(crate) fn message(self, body: Body) -> super::Message {
        let (batch, partition) = (self, self.target);
        super::Message::Handoff(Box::new(Message {
            partition,
            batch,
            body,
        }))
    }
}
