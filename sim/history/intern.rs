//! Byte strings numbered in order of first appearance, and stored once.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// An arena of distinct byte strings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interner {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Each string's hash and number. Keeping the hash lets the table grow without rereading the arena.
    table: HashTable<(u32, u32)>,
}

/// Strings that differ only in their last byte get neighbouring places. Workloads number their
/// values, so the table is then mostly written where the cache already has it.
fn hash_of(text: &[u8]) -> u32 {
    let (last, rest) = text.split_last().unwrap_or((&0, text));
    (FxBuildHasher.hash_one(rest) as u32).wrapping_add((*last).into())
}

fn spread(hash: u32) -> u64 {
    u64::from(hash.wrapping_mul(0x9e37_79b9)) << 32 | u64::from(hash)
}

impl Interner {
    /// The number of `text`, which is [`Self::len`] if it is new.
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        let hash = hash_of(text);
        if let Some(id) = self.lookup(hash, text) {
            return id;
        }
        let id = self.ends.len() as u32;
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
        self.table
            .insert_unique(spread(hash), (hash, id), |entry| spread(entry.0));
        id
    }

    /// The number of `text`, if it has one.
    pub fn find(&self, text: &[u8]) -> Option<u32> {
        self.lookup(hash_of(text), text)
    }

    fn lookup(&self, hash: u32, text: &[u8]) -> Option<u32> {
        let same = |&(other, id): &(u32, u32)| other == hash && self.get(id) == text;
        self.table.find(spread(hash), same).map(|entry| entry.1)
    }

    pub fn get(&self, id: u32) -> &[u8] {
        let id = id as usize;
        let start = if id == 0 { 0 } else { self.ends[id - 1] };
        &self.bytes[start..self.ends[id]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// All the strings end to end, and where each one ends.
    pub fn arena(&self) -> (&[u8], &[usize]) {
        (&self.bytes, &self.ends)
    }
}
