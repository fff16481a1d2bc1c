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
    /// How often a value has been compared with another of the same hash, in vain.
    pub collisions: u64,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        let (items, table, collisions) = Default::default();
        Pool {
            items,
            table,
            collisions,
        }
    }
}

impl<T: PartialEq + Hash> Pool<T> {
    pub fn intern(&mut self, item: T) -> Ix {
        let hash = FxBuildHasher.hash_one(&item);
        for &(_, known) in self.table.iter_hash(hash).filter(|it| it.0 == hash) {
            if self.items[known as usize] == item {
                return known;
            }
            self.collisions += 1;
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
