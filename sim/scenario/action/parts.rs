//! What actions have in common: a name, contexts, nested steps and nodes.

use super::Action;
use crate::scenario::{
    Cpu, Disk, DropMessages, During, IndexQuery, Link, Messages, NodeRef, Put, Release, Step,
};

impl Action {
    /// The value of `do`.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether an operator changes the cluster's members.
    pub(crate) fn changes_members(&self) -> bool {
        matches!(
            self,
            Self::Join { .. }
                | Self::Leave { .. }
                | Self::Replace { .. }
                | Self::ForceRemove { .. }
                | Self::Down { .. }
        )
    }

    /// Whether it sends something to a node, and so takes `via`, `client` and `params`.
    pub(crate) fn is_request(&self) -> bool {
        matches!(
            self,
            Self::Put(_)
                | Self::Get { .. }
                | Self::Delete { .. }
                | Self::Update { .. }
                | Self::Fill(_)
                | Self::Index(_)
                | Self::Keys { .. }
                | Self::Buckets
                | Self::Walk { .. }
                | Self::Search(_)
                | Self::Ping
                | Self::Mapred { .. }
                | Self::Peek
        )
    }

    /// The name of the context that it sends.
    pub fn context(&self) -> Option<&str> {
        match self {
            Self::Put(Put { context, .. })
            | Self::Delete { context, .. }
            | Self::Update { context, .. } => context.as_deref(),
            _ => None,
        }
    }

    /// The name under which it saves its reply's context.
    pub(crate) fn save(&self) -> Option<&str> {
        match self {
            Self::Put(Put { save, .. })
            | Self::Get { save }
            | Self::Delete { save, .. }
            | Self::Update { save, .. } => save.as_deref(),
            _ => None,
        }
    }

    /// The steps that interrupt it, if it is a scan.
    pub(crate) fn during(&self) -> &[During] {
        match self {
            Self::Index(IndexQuery { during, .. })
            | Self::Keys { during }
            | Self::Mapred { during, .. } => during,
            _ => &[],
        }
    }

    /// The steps directly within it.
    pub(crate) fn nested(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let repeated = match self {
            Self::Repeat { steps, .. } => steps.as_slice(),
            _ => &[],
        };
        repeated
            .iter()
            .chain(self.during().iter().flat_map(|during| &during.steps))
    }

    /// The lists of steps directly within it, each with its path from the step.
    pub(crate) fn nested_mut(&mut self) -> Vec<(String, &mut Vec<Step>)> {
        match self {
            Self::Repeat { steps, .. } => vec![("steps".to_owned(), steps)],
            Self::Index(IndexQuery { during, .. })
            | Self::Keys { during }
            | Self::Mapred { during, .. } => (1..)
                .zip(during)
                .map(|(n, during)| (format!("during.{n}.steps"), &mut during.steps))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The lists of nodes that it names, each with its key.
    pub(crate) fn nodes(&self) -> Vec<(&'static str, &[NodeRef])> {
        use std::slice::from_ref;
        match self {
            Self::Partition { groups, .. } => {
                groups.iter().map(|group| ("groups", &group[..])).collect()
            }
            Self::Cut { from, to, .. }
            | Self::Heal { from, to, .. }
            | Self::Hold(Messages { from, to, .. })
            | Self::Release(Release {
                which: Messages { from, to, .. },
                ..
            })
            | Self::Drop(DropMessages {
                which: Messages { from, to, .. },
                ..
            }) => vec![("from", from), ("to", to)],
            Self::Link(Link { from, to, node, .. }) => {
                vec![("from", from), ("to", to), ("node", node)]
            }
            Self::Replace { node, with, .. } => {
                vec![("node", from_ref(node)), ("with", from_ref(with))]
            }
            Self::Stop { node }
            | Self::Kill { node }
            | Self::PowerOff { node }
            | Self::Start { node, .. }
            | Self::Pause { node }
            | Self::Resume { node, .. }
            | Self::Lose { node }
            | Self::Wipe { node, .. }
            | Self::Disk(Disk { node, .. })
            | Self::Cpu(Cpu { node, .. })
            | Self::Skew { node, .. }
            | Self::Join { node }
            | Self::Leave { node }
            | Self::ForceRemove { node }
            | Self::Down { node }
            | Self::Repair { node, .. }
            | Self::Coverage { node, .. } => vec![("node", node)],
            _ => Vec::new(),
        }
    }
}
