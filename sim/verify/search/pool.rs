//! Values that are kept once, and known by their numbers.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A value's number in its [`Pool`].
pub type Ix = u32;

/// Unlike a set, it needs no `Eq`, and a hash may cover as little of a value as tells most apart.
pub struct Pool<T> {
    items: Vec<T>,
    table: HashTable<(u64, Ix)>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        let (items, table) = Default::default();
        Pool { items, table }
    }
}

impl<T: PartialEq + Hash> Pool<T> {
    pub fn intern(&mut self, item: T) -> Ix {
        let hash = FxBuildHasher.hash_one(&item);
        let is_it = |it: &(u64, Ix)| it.0 == hash && self.items[it.1 as usize] == item;
        if let Some(known) = self.table.find(hash, is_it) {
            return known.1;
        }
        let number = self.items.len() as Ix;
        self.table.insert_unique(hash, (hash, number), |it| it.0);
        self.items.push(item);
        number
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }
}

impl<T> Index<Ix> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: Ix) -> &T {
        &self.items[number as usize]
    }
}
