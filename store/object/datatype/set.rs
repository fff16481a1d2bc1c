//! The set in which an add wins over a concurrent remove.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::dots::{Deferred, Dot, Dots};
use super::{Error, SetOp};

/// Members with the events that added them. A dot that the clock covers and no
/// member holds was removed, so no tombstones are needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct OrSet {
    pub clock: Dots,
    members: BTreeMap<Bytes, Dots>,
    deferred: Deferred<Bytes>,
}

impl OrSet {
    pub fn members(&self) -> impl Iterator<Item = &Bytes> {
        self.members.keys()
    }

    pub fn size(&self) -> usize {
        self.members().map(Bytes::len).sum()
    }

    /// Applies `ops` in order. `stamp` gives each add its event, from the clock so far.
    pub fn apply(
        &mut self,
        ops: &[SetOp],
        stamp: impl Fn(&Dots) -> Dot,
        context: Option<&Dots>,
    ) -> Result<(), Error> {
        for op in ops {
            match op {
                SetOp::Add(member) => self.add(member, stamp(&self.clock)),
                SetOp::Remove(member) => {
                    if !self.remove(member, context) && context.is_none() {
                        return Err(Error::MemberNotPresent(member.clone()));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn add(&mut self, member: &Bytes, dot: Dot) {
        self.clock.add(dot);
        self.members.insert(member.clone(), Dots::of(dot));
    }

    /// Removes the adds that `context` has seen, or all of them. True if the member went.
    pub fn remove(&mut self, member: &Bytes, context: Option<&Dots>) -> bool {
        if let Some(context) = context {
            self.deferred.note(&self.clock, context, member);
            if let Some(dots) = self.members.get_mut(member) {
                dots.drop_seen(context, None);
                if !dots.is_empty() {
                    return false;
                }
            }
        }
        self.members.remove(member).is_some()
    }

    pub fn merge(&mut self, other: &OrSet) {
        if self == other {
            return;
        }
        self.members.retain(|member, dots| {
            dots.drop_seen(&other.clock, other.members.get(member));
            !dots.is_empty()
        });
        for (member, dots) in &other.members {
            if !self.clock.descends(dots) {
                let mut unseen = dots.clone();
                unseen.drop_seen(&self.clock, None);
                self.members
                    .entry(member.clone())
                    .or_default()
                    .merge(&unseen);
            }
        }
        self.clock.merge(&other.clock);
        for (context, member) in self.deferred.take_with(&other.deferred) {
            self.remove(&member, Some(&context));
        }
    }
}
