//! Persistent vectors and tables: plain arrays while small, and trees that share structure beyond.
//!
//! Changes go through `&mut self`, and copy only what another value still points to.

use std::mem;

use rpds::RedBlackTreeMap;
use smallvec::SmallVec;

use super::heap::{Shared, Text};
use super::machine::{Eval, Machine};
use super::value::Value;

/// As in Clojure, maps up to this size keep their keys in insertion order.
const ARRAY_LIMIT: usize = 8;
/// The path that a new version of a tree copies, in values' worth of memory.
const TREE_PATH: usize = 32;

#[derive(Clone)]
pub struct Vector(Shared<Items>);

enum Items {
    Flat(SmallVec<[Value; 2]>),
    Trie(rpds::Vector<Value>),
}

impl Vector {
    pub fn new(items: impl IntoIterator<Item = Value>) -> Self {
        let items: SmallVec<_> = items.into_iter().collect();
        let spilled = if items.spilled() { items.len() } else { 0 };
        Self(Shared::holding(Items::Flat(items), spilled))
    }

    pub fn len(&self) -> usize {
        match &*self.0 {
            Items::Flat(items) => items.len(),
            Items::Trie(items) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        match &*self.0 {
            Items::Flat(items) => items.get(index),
            Items::Trie(items) => items.get(index),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub fn push(&mut self, m: &mut Machine, item: Value) -> Eval<()> {
        if self.len() < ARRAY_LIMIT {
            *self = Self::new(self.iter().cloned().chain([item]));
            return Ok(());
        }
        m.grow_tree(1)?;
        self.change(m, |trie| trie.push_back_mut(item))
    }

    /// Does nothing if `index` is out of range.
    pub fn set(&mut self, m: &mut Machine, index: usize, item: Value) -> Eval<()> {
        self.change(m, |trie| _ = trie.set_mut(index, item))
    }

    pub fn pop(&mut self, m: &mut Machine) -> Eval<()> {
        self.change(m, |trie| _ = trie.drop_last_mut())
    }

    fn change(&mut self, m: &mut Machine, edit: impl FnOnce(&mut rpds::Vector<Value>)) -> Eval<()> {
        if let Some(Items::Trie(trie)) = self.0.unique() {
            edit(trie);
            return Ok(());
        }
        let mut trie = match &*self.0 {
            Items::Trie(trie) => trie.clone(),
            Items::Flat(items) => {
                m.grow_tree(items.len())?;
                items.iter().cloned().collect()
            }
        };
        edit(&mut trie);
        self.0 = Shared::holding(Items::Trie(trie), TREE_PATH);
        m.tick(8)
    }
}

/// The content of a map or a set.
#[derive(Clone)]
pub struct Table(Shared<Content>);

#[derive(Clone)]
struct Content {
    entries: Entries,
    /// JSON has no keywords, so in a map that came from JSON `:name` also finds `"name"`.
    from_json: bool,
}

#[derive(Clone)]
enum Entries {
    Array(Vec<(Value, Value)>),
    /// A sorted map, or any large one.
    Tree(RedBlackTreeMap<Value, Value>),
    /// Sorted by a user's comparator.
    SortedBy(Value, Vec<(Value, Value)>),
}

impl Table {
    pub fn new() -> Self {
        Self::with(Entries::Array(Vec::new()), false)
    }

    pub fn for_json() -> Self {
        Self::with(Entries::Array(Vec::new()), true)
    }

    pub fn sorted(comparator: Option<Value>) -> Self {
        let by = |comparator| Entries::SortedBy(comparator, Vec::new());
        Self::with(
            comparator.map_or_else(|| Entries::Tree(RedBlackTreeMap::new()), by),
            false,
        )
    }

    fn with(entries: Entries, from_json: bool) -> Self {
        let values = match &entries {
            Entries::Array(_) => ARRAY_LIMIT,
            Entries::Tree(_) => TREE_PATH,
            Entries::SortedBy(_, entries) => 2 * entries.len(),
        };
        Self(Shared::holding(Content { entries, from_json }, values))
    }

    /// An empty table that orders its keys as this one does.
    pub fn emptied(&self) -> Self {
        match &self.0.entries {
            Entries::Array(_) => Self::new(),
            Entries::Tree(_) => Self::sorted(None),
            Entries::SortedBy(comparator, _) => Self::sorted(Some(comparator.clone())),
        }
    }

    pub fn len(&self) -> usize {
        match &self.0.entries {
            Entries::Array(entries) | Entries::SortedBy(_, entries) => entries.len(),
            Entries::Tree(tree) => tree.size(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let (array, tree) = match &self.0.entries {
            Entries::Array(entries) | Entries::SortedBy(_, entries) => (&entries[..], None),
            Entries::Tree(tree) => (&[][..], Some(tree)),
        };
        array
            .iter()
            .map(|(key, value)| (key, value))
            .chain(tree.into_iter().flatten())
    }

    pub fn get(&self, m: &mut Machine, key: &Value) -> Eval<Option<&Value>> {
        let key = self.stored_key(m, key)?;
        let slot = self.slot(m, &key)?;
        Ok(match &self.0.entries {
            Entries::Tree(tree) => tree.get(&key),
            Entries::Array(entries) | Entries::SortedBy(_, entries) => {
                slot.ok().map(|index| &entries[index].1)
            }
        })
    }

    pub fn insert(&mut self, m: &mut Machine, key: &Value, value: Value) -> Eval<()> {
        let key = self.stored_key(m, key)?;
        let slot = self.slot(m, &key)?;
        let before = self.len();
        self.change(m, |entries| match (&mut *entries, slot) {
            (Entries::Tree(tree), _) => tree.insert_mut(key, value),
            (Entries::Array(array), Err(ARRAY_LIMIT)) => {
                *entries =
                    Entries::Tree(mem::take(array).into_iter().chain([(key, value)]).collect());
            }
            (Entries::Array(array) | Entries::SortedBy(_, array), Ok(index)) => {
                array[index].1 = value
            }
            (Entries::Array(array) | Entries::SortedBy(_, array), Err(index)) => {
                array.insert(index, (key, value));
            }
        })?;
        if self.len() > before.max(ARRAY_LIMIT) {
            m.grow_tree(2)
        } else {
            Ok(())
        }
    }

    pub fn remove(&mut self, m: &mut Machine, key: &Value) -> Eval<()> {
        let key = self.stored_key(m, key)?;
        let slot = self.slot(m, &key)?;
        self.change(m, |entries| match entries {
            Entries::Tree(tree) => _ = tree.remove_mut(&key),
            Entries::Array(array) | Entries::SortedBy(_, array) => {
                if let Ok(index) = slot {
                    array.remove(index);
                }
            }
        })
    }

    /// `key`, ready to be compared, in the form in which this table has it.
    fn stored_key(&self, m: &mut Machine, key: &Value) -> Eval {
        m.realize(key)?;
        if let (true, Value::Keyword(name)) = (self.0.from_json, key) {
            let text = Value::Str(Text::clone(name));
            if self.get(m, &text)?.is_some() {
                return Ok(text);
            }
        }
        Ok(key.clone())
    }

    /// Where `key` is, or belongs, in an array. Trees do their own searching.
    fn slot(&self, m: &mut Machine, key: &Value) -> Eval<Result<usize, usize>> {
        Ok(match &self.0.entries {
            Entries::Tree(_) => Err(0),
            Entries::Array(array) => array
                .iter()
                .position(|entry| entry.0 == *key)
                .ok_or(array.len()),
            Entries::SortedBy(comparator, array) => {
                let (mut low, mut high) = (0, array.len());
                while low < high {
                    let middle = low.midpoint(high);
                    match m.nested(|m| m.compare_with(comparator, key, &array[middle].0))? {
                        std::cmp::Ordering::Equal => return Ok(Ok(middle)),
                        std::cmp::Ordering::Less => high = middle,
                        std::cmp::Ordering::Greater => low = middle + 1,
                    }
                }
                Err(low)
            }
        })
    }

    fn change(&mut self, m: &mut Machine, edit: impl FnOnce(&mut Entries)) -> Eval<()> {
        let steps = match &self.0.entries {
            Entries::Array(_) => 1,
            Entries::Tree(_) => 8,
            Entries::SortedBy(_, entries) => entries.len() / 8,
        };
        if let Some(content) = self.0.unique() {
            edit(&mut content.entries);
        } else {
            let mut entries = self.0.entries.clone();
            edit(&mut entries);
            *self = Self::with(entries, self.0.from_json);
        }
        m.tick(steps)
    }
}
