//! Linear-time grouping, which keeps the checks' cost in proportion to the history.

use crate::history::{History, KeyId, OpId};

/// Each key's operations, in order of invocation.
pub(super) fn group_by_key(history: &History) -> Groups<OpId> {
    let keyed = (history.iter()).filter_map(|(id, op)| Some((op.key()?.index(), id)));
    Groups::new(history.keys().len(), keyed)
}

/// Every key, with its operations.
pub(super) fn each_key<'a>(
    history: &History,
    by_key: &'a Groups<OpId>,
) -> impl Iterator<Item = (KeyId, &'a [OpId])> + use<'a> {
    (0..history.keys().len() as u32).map(|key| (KeyId(key), by_key.get(key as usize)))
}

/// Items sorted into numbered groups, each in its original order.
#[derive(Debug, Default)]
pub(super) struct Groups<T> {
    items: Vec<T>,
    /// Where each group starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl<T: Copy> Groups<T> {
    /// Sorts items into `count` groups.
    pub fn new(count: usize, items: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut groups = Groups {
            items: Vec::new(),
            starts: Vec::new(),
        };
        groups.refill(count, items);
        groups
    }

    /// Like [`Self::new`], in the memory that it already has.
    pub fn refill(&mut self, count: usize, items: impl Iterator<Item = (usize, T)> + Clone) {
        self.starts.clear();
        self.starts.resize(count + 2, 0);
        self.items.clear();
        let Some((_, filler)) = items.clone().next() else {
            return;
        };
        // Counts go two places up, so that filling moves each group's start into its own place.
        items
            .clone()
            .for_each(|(group, _)| self.starts[group + 2] += 1);
        for group in 2..count + 2 {
            self.starts[group] += self.starts[group - 1];
        }
        self.items.resize(self.starts[count + 1] as usize, filler);
        for (group, item) in items {
            let next = &mut self.starts[group + 1];
            self.items[*next as usize] = item;
            *next += 1;
        }
    }

    pub fn get(&self, group: usize) -> &[T] {
        &self.items[self.starts[group] as usize..self.starts[group + 1] as usize]
    }
}

/// Small dense numbers for the few values, out of a history's many, that one key sees. 0 stays 0.
#[derive(Debug)]
pub(super) struct Numbering {
    local: Vec<u32>,
    global: Vec<u32>,
}

impl Numbering {
    /// For values below `count`.
    pub fn new(count: usize) -> Self {
        Numbering {
            local: vec![0; count],
            global: vec![0],
        }
    }

    /// Forgets every number.
    pub fn clear(&mut self) {
        self.global
            .drain(1..)
            .for_each(|value| self.local[value as usize] = 0);
    }

    /// The number of a value, which is given one if need be.
    pub fn number(&mut self, value: u32) -> u32 {
        self.find(value).unwrap_or_else(|| {
            let number = self.global.len() as u32;
            self.local[value as usize] = number;
            self.global.push(value);
            number
        })
    }

    pub fn find(&self, value: u32) -> Option<u32> {
        let number = self.local[value as usize];
        (number != 0 || value == 0).then_some(number)
    }

    /// The value of each number.
    pub fn values(&self) -> &[u32] {
        &self.global
    }
}
