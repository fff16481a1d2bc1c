//! Reference-counted storage that knows its total size, and that frees deep structures without
//! deep recursion.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

/// A count's header and the allocator's own, roughly.
const OVERHEAD: usize = 32;
const MAX_DROP_DEPTH: u32 = 32;

thread_local! {
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
    static SERIAL: Cell<u64> = const { Cell::new(0) };
    static DROP_DEPTH: Cell<u32> = const { Cell::new(0) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: RefCell<Vec<Rc<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes held by this thread's values. Only differences within one call mean anything.
pub fn live_bytes() -> usize {
    LIVE_BYTES.get()
}

fn gain(bytes: usize) {
    LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(bytes));
}

fn lose(bytes: usize) {
    LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(bytes));
}

/// An immutable string.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(Rc<str>);

impl Text {
    pub fn new(text: &str) -> Self {
        gain(text.len() + OVERHEAD);
        Self(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            lose(self.0.len() + OVERHEAD);
        }
    }
}

/// A pointer to anything that can hold other values. It is `None` only while being dropped.
pub struct Shared<T: 'static>(Option<Rc<Node<T>>>);

struct Node<T> {
    bytes: usize,
    serial: u64,
    content: T,
}

impl<T> Shared<T> {
    pub fn new(content: T) -> Self {
        Self::holding(content, 0)
    }

    /// For content that owns room for `values` values of its own.
    pub fn holding(content: T, values: usize) -> Self {
        let bytes = size_of::<T>() + OVERHEAD + values * size_of::<super::Value>();
        gain(bytes);
        SERIAL.set(SERIAL.get() + 1);
        Self(Some(Rc::new(Node {
            bytes,
            serial: SERIAL.get(),
            content,
        })))
    }

    /// Greater for values that were made later.
    pub fn serial(&self) -> u64 {
        self.0.as_ref().map_or(0, |node| node.serial)
    }

    /// The content, if nothing else points to it.
    pub fn unique(&mut self) -> Option<&mut T> {
        Some(&mut Rc::get_mut(self.0.as_mut()?)?.content)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("not dropped yet").content
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.0.take_if(|node| Rc::strong_count(node) == 1) {
            lose(node.bytes);
            free(node);
        }
    }
}

/// Below a certain depth, hands nodes to the outermost call, which frees them in a loop.
fn free(node: Rc<dyn Any>) {
    let depth = DROP_DEPTH.get();
    if depth == MAX_DROP_DEPTH {
        HAS_DEFERRED.set(true);
        DEFERRED.with_borrow_mut(|deferred| deferred.push(node));
        return;
    }
    DROP_DEPTH.set(depth + 1);
    drop(node);
    if depth == 0 && HAS_DEFERRED.get() {
        while let Some(node) = DEFERRED.with_borrow_mut(Vec::pop) {
            drop(node);
        }
        HAS_DEFERRED.set(false);
    }
    DROP_DEPTH.set(depth);
}
