//! A workload's keys, each made once.

use std::cell::{RefCell, RefMut};

use ringsim_store::{Bucket, Key, Request};

use super::Shared;
use crate::history::{Action, Context, KeyId, Kind, OpId};
use crate::run::{Lookup, Origin};
use crate::scenario::Workload;

/// A key and, once it has been read as a register, its id in the history.
type Known = (Key, Option<KeyId>);
type Row = Vec<Option<Known>>;

/// By number. Only a workload that will use most of its keys has room for them in a row.
#[derive(Clone)]
pub(super) struct Keys(RefCell<(Row, Lookup<u32, Known>)>);

impl Keys {
    pub fn of(spec: &Workload) -> Keys {
        let is_dense = spec.expected_operations() >= f64::from(spec.keys);
        let in_a_row = if is_dense { spec.keys as usize } else { 0 };
        Keys(RefCell::new((vec![None; in_a_row], Lookup::default())))
    }
}

/// Keys are named by the prefix and a number from 1, as `fill` names them.
pub(in crate::run) fn key(bucket: &Bucket, prefix: &str, number: u32) -> Key {
    bucket.key(format!("{prefix}{}", number + 1))
}

impl Shared {
    #[inline]
    fn known(&self, number: u32) -> RefMut<'_, Known> {
        let named = || (key(&self.bucket, &self.prefix, number), None);
        RefMut::map(self.keys.0.borrow_mut(), |(row, others)| {
            match row.get_mut(number as usize) {
                Some(known) => known.get_or_insert_with(named),
                None => others.entry(number).or_insert_with(named),
            }
        })
    }

    #[inline]
    pub(super) fn key(&self, number: u32) -> Key {
        self.known(number).0.clone()
    }

    /// A read of a key, with its start entered in the history. Among many keys, looking the key's
    /// id up again would be a good part of a read's cost.
    #[inline]
    pub(super) fn begin_read(&self, origin: &Origin, number: u32) -> (OpId, Request) {
        let (key, id) = &mut *self.known(number);
        let request = Request::get(key.clone(), self.params);
        let op = match *id {
            Some(key) => self.sim.invoke(origin, Action::Read { key }, &request),
            None => {
                let op = self.sim.enter(origin, &request, Context::None);
                let read = &self.sim.recorder().history[op];
                *id = read.key().filter(|_| read.kind == Kind::Read);
                op
            }
        };
        (op, request)
    }
}
