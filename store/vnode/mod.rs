//! One replica of one partition: its data on the node's disk, and its mailbox in the node's
//! process.

mod data;
mod expiry;
mod fold;
mod mailbox;
mod peer;
mod table;
mod tasks;
mod tree;
mod write;

use std::collections::VecDeque;

pub(crate) use data::Data;
pub(crate) use mailbox::Letter;
pub(crate) use table::{Running, Stored, Vnodes};

use crate::Set;
use crate::object::Key;
use crate::time::Nanos;

/// One vnode's two halves, lent for a moment.
pub(crate) struct Vnode<'a> {
    pub data: &'a mut Data,
    pub activity: &'a mut Activity,
    /// Counts the node's timers that remove a tombstone.
    reaps: &'a mut usize,
}

/// What a vnode is doing. It goes with the node's process.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Activity {
    /// The tasks that wait. The vnode is at work on the first.
    mailbox: VecDeque<Letter>,
    /// In order of arrival. The first few have workers.
    folds: Vec<fold::Fold>,
    /// When it was last sent a task.
    pub last_active: Nanos,
    /// How long a fallback goes without one before it hands off.
    idle_after: Nanos,
    /// While it sends a transfer: what has yet to go.
    pub unsent: Option<Box<Unsent>>,
    /// When the timer for its next expiry fires.
    expires_at: Option<Nanos>,
}

/// The rest of a transfer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unsent {
    pub transfer: u32,
    pub keys: Set<Key>,
    /// Whether keys that are written meanwhile join it, as they must if the vnode is to go.
    pub follows_writes: bool,
}

impl Vnode<'_> {
    /// Whether it holds nothing, and has nothing waiting that could change that.
    pub fn is_vacant(&self) -> bool {
        self.data.is_empty() && self.activity.mailbox.is_empty()
    }

    /// Whether it has gone without a task for long enough to hand off, if it is a fallback.
    pub fn is_inactive(&self, now: Nanos) -> bool {
        now >= self.activity.last_active + self.activity.idle_after
    }
}
