//! Watching a run: for `RUST_LOG`, and for its causal record.

use std::time::Duration;

use ringsim_store::Cause;
use ringsim_store::node::Note;
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;

use super::{Packet, World};

/// Is shown all that happens in a world, and can change none of it.
pub trait Observer {
    /// Takes one happening.
    fn see(&mut self, now: Nanos, seen: Seen<'_>);
}

/// One happening.
#[derive(Clone, Copy, Debug)]
pub enum Seen<'a> {
    /// A node sent a message.
    Sent(&'a Packet),
    /// A node is about to take a message.
    Delivered(&'a Packet),
    /// A message will never arrive.
    Lost(&'a Packet, Loss),
    /// A node decided or stored something, for the operation with this cause.
    Note(NodeId, Cause, &'a Note),
    /// `by` declared its connection to `of` dead.
    Noticed {
        /// The node that had gone silent.
        of: NodeId,
        /// The node that noticed.
        by: NodeId,
    },
}

/// Why a message was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Its connection was closed, by a partition or because a node went down.
    Disconnected,
    /// Its link loses a share of messages.
    Lossy,
    /// A `drop` step took it.
    Dropped,
}

impl World {
    /// Shows `observer` everything from now on.
    pub fn watch(&mut self, observer: Box<dyn Observer>) {
        self.observer = Some(observer);
    }

    #[inline]
    pub(super) fn observe(&mut self, seen: Seen<'_>) {
        if self.observer.is_some() || tracing::level_enabled!(tracing::Level::DEBUG) {
            self.show(seen);
        }
    }

    #[cold]
    fn show(&mut self, seen: Seen<'_>) {
        let time = Duration::from_nanos(self.now);
        match seen {
            Seen::Sent(Packet {
                from, to, message, ..
            }) => tracing::trace!(?time, node = %from, "sends to {to}: {message:?}"),
            Seen::Delivered(Packet {
                from, to, message, ..
            }) => tracing::debug!(?time, node = %to, "receives from {from}: {message:?}"),
            Seen::Lost(Packet { to, message, .. }, why) => {
                tracing::debug!(?time, node = %to, "misses ({why:?}): {message:?}");
            }
            Seen::Noticed { of, by } => tracing::debug!(?time, node = %by, "finds {of} down"),
            Seen::Note(..) => {}
        }
        if let Some(observer) = &mut self.observer {
            observer.see(self.now, seen);
        }
    }
}
