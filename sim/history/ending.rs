//! Recording what the cluster held at the end of a run.

use std::ops::Range;

use super::tables::Final;
use super::{Data, History, KeyId, Replica, ValueId};

impl History {
    /// Records the merge of what a key's preflist holds at the end: each sibling's bytes, or `None`
    /// for a tombstone. A counter is its decimal value, and another data type any canonical bytes.
    ///
    /// Follow it at once with [`Self::final_replica`] for each live primary.
    pub(crate) fn final_merge<'a>(
        &mut self,
        key: KeyId,
        siblings: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) {
        let mut elements = (self[key].data == Data::Set).then(Vec::new);
        let siblings = siblings.into_iter().inspect(|sibling| {
            if let (Some(elements), Some(bytes)) = (&mut elements, sibling) {
                // A step may have put something else there, which holds no elements.
                elements.extend(serde_json::from_slice::<Vec<i64>>(bytes).unwrap_or_default());
            }
        });
        let merged = self.push_siblings(siblings);
        if let Some(mut elements) = elements {
            elements.sort_unstable();
            elements.dedup();
            self.final_elements.insert(key, elements);
        }
        self.finals.resize(self.keys.len(), None);
        let next = self.replicas.len() as u32;
        self.finals[key.index()] = Some(Final {
            merged,
            replicas: next..next,
        });
    }

    /// Records what one live primary holds of the key last given to [`Self::final_merge`].
    ///
    /// # Panics
    /// If `key` is not that key.
    pub(crate) fn final_replica<'a>(
        &mut self,
        key: KeyId,
        node: u16,
        siblings: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) {
        let values = self.push_siblings(siblings);
        let next = self.replicas.len() as u32;
        let state = self.finals.get_mut(key.index()).and_then(Option::as_mut);
        let state = state
            .filter(|state| state.replicas.end == next)
            .expect("a key's replicas follow its merge");
        state.replicas.end += 1;
        self.replicas.push(Replica { node, values });
    }

    fn push_siblings<'a>(
        &mut self,
        siblings: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) -> Range<u32> {
        let start = self.lists.len();
        for sibling in siblings {
            let value = sibling.map_or(ValueId::ABSENT, |bytes| self.value(bytes));
            self.lists.push(value);
        }
        if self.lists.len() == start {
            self.lists.push(ValueId::ABSENT);
        }
        start as u32..self.lists.len() as u32
    }
}
