//! The versions of a key that replicas have answered with, and what a coordinator makes of them.

use smallvec::SmallVec;

use crate::object::{Causality, Discards, Object, Rule};
use crate::protocol::Cx;
use crate::protocol::trace::{Merged, Note};

/// In order of arrival, each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Versions(SmallVec<[Object; 2]>);

impl Versions {
    #[inline]
    pub fn add(&mut self, version: &Object) {
        if !self.0.iter().any(|known| known.is(version)) {
            self.0.push(version.clone());
        }
    }

    /// The merge of them all.
    #[inline]
    pub fn merged(&self, cx: &mut Cx) -> Option<Object> {
        self.reconcile(false, cx)
    }

    /// What a read answers. It passes over a version that those before it descend from, and so
    /// keeps the first of two with equal clocks, whatever their values.
    #[inline]
    pub fn best(&self, cx: &mut Cx) -> Option<Object> {
        self.reconcile(true, cx)
    }

    /// What this leaves out is still on the replicas' disks, so only the full trace is told.
    #[inline]
    fn reconcile(&self, keeps_first: bool, cx: &mut Cx) -> Option<Object> {
        let first = self.0.first()?;
        if self.0.len() == 1 && first.siblings().len() == 1 {
            return Some(first.clone());
        }
        let (mut best, discards) = (
            SmallVec::<[_; 4]>::from_iter([first]),
            &mut Discards::only_if(cx.trace.is_full()),
        );
        for version in &self.0[1..] {
            let equals = |it: &&Object| it.clock().compare(version.clock()) == Causality::Equal;
            let covers = |it: &&Object| it.clock().descends(version.clock());
            match best.iter().copied().find(equals) {
                Some(earlier) if keeps_first && best.iter().all(covers) => {
                    _ = earlier.in_place_of(version, Rule::EqualClock, discards);
                }
                _ => best.push(version),
            }
        }
        let props = cx.catalog.props_of(first.key().bucket());
        let merged = Object::merge_all(&best, props, discards)?.resolved(props, discards);
        if !discards.is_empty() {
            cx.note(|| {
                let (versions, discards) = (self.0.to_vec(), discards.to_vec());
                Note::Merged(Merged { versions, discards })
            });
        }
        Some(merged)
    }
}
