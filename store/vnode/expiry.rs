//! A backend's expiry of keys. It goes by the node's own date and by when each copy was written
//! there, and tells nothing above it: hash trees and search indexes keep the key.

use std::collections::BTreeSet;

use super::{Vnode, Vnodes};
use crate::Map;
use crate::config::Backend;
use crate::object::{Key, Object};
use crate::protocol::trace::{Strand, Why};
use crate::protocol::{Cx, Timer};
use crate::ring::Partition;
use crate::time::{MICROSECOND, Micros};

/// What a backend keeps for the sake of `expiry`. Without that it stays empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Ages {
    /// Every key, with the date at which it was written.
    pub by_date: BTreeSet<(Micros, Key)>,
    /// What has expired in the memory backend. Folds see it until the key is next looked up.
    pub husks: Map<Key, Object>,
}

impl Vnode<'_> {
    /// The key that expires next, and its date for that.
    fn next_to_expire(&self, cx: &Cx) -> Option<(Micros, &Key)> {
        let (written, key) = self.data.ages.by_date.first()?;
        Some((written + cx.config.expiry? / MICROSECOND, key))
    }

    /// Drops the copies whose time has come, and sets a timer for the next.
    #[cold]
    pub fn expire(&mut self, cx: &mut Cx) {
        let strand = cx.strand;
        // No request has led to this, even if one is about to find out.
        cx.strand = Strand::new(strand.cause);
        while let Some((_, key)) = self.next_to_expire(cx).filter(|it| it.0 <= cx.clock()) {
            let key = key.clone();
            self.data.record_removal(&key, Why::Expired, None, cx);
            self.drop_expired(&key, cx);
        }
        self.watch_expiry(cx);
        cx.strand = strand;
    }

    fn drop_expired(&mut self, key: &Key, cx: &Cx) {
        let data = &mut *self.data;
        let Some(object) = data.take_out(key) else {
            return;
        };
        match cx.config.backend {
            Backend::Memory => _ = data.ages.husks.insert(key.clone(), object.clone()),
            _ => data.indexes.remove(&object),
        }
        if cx.config.anti_entropy {
            data.leave_in_trees(object, cx.now);
        }
    }

    /// Makes sure that a timer fires when the next copy expires.
    pub(super) fn watch_expiry(&mut self, cx: &mut Cx) {
        let Some((date, _)) = self.next_to_expire(cx) else {
            return;
        };
        let delay = date.saturating_sub(cx.clock()) * MICROSECOND;
        let is_set = (self.activity.expires_at)
            .is_some_and(|at| cx.now < at && at <= cx.now + delay + MICROSECOND);
        if !is_set {
            self.activity.expires_at = Some(cx.now + delay);
            let cause = cx.cause();
            cx.start_timer(delay, Timer::Expire(self.data.partition), cause);
        }
    }

    /// What a vnode holds of `key`, for a read. One that finds a husk clears it away.
    #[inline]
    pub(super) fn look_up(&mut self, key: &Key) -> Option<Object> {
        self.data.sweep_husk(key);
        self.data.get(key).cloned()
    }
}

impl super::Data {
    #[inline]
    pub(super) fn sweep_husk(&mut self, key: &Key) {
        if !self.ages.husks.is_empty()
            && let Some(husk) = self.ages.husks.swap_remove(key)
        {
            self.indexes.remove(&husk);
        }
    }
}

impl Vnodes<'_> {
    /// A copy of the vnode of `partition` may have come to its time.
    pub fn on_expiry(&mut self, partition: Partition, cx: &mut Cx) {
        if let Some(mut vnode) = self.get(partition) {
            vnode.expire(cx);
        }
    }
}
