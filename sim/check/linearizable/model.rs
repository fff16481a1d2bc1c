//! How effects change a register, for the search.

use ringsim_store::Map;

use crate::history::{Access, Effect};

/// A register's contents, or a class of contents that no operation can tell apart.
pub(super) type State = u64;

/// The sequential behaviour of one key.
pub(super) enum Model<'a> {
    /// A state is a value's number.
    Register,
    /// Values are strings that grow by appending.
    Text(Text<'a>),
}

/// A string matters only while it is the start of one that some read returned. So a state is the
/// first such string in sorted order, with a length, and all other strings are one state.
pub(super) struct Text<'a> {
    values: &'a [&'a [u8]],
    read: Vec<&'a [u8]>,
    appended: Map<(State, u32), State>,
}

const EMPTY: State = 0;
const NEVER_READ: State = State::MAX;

pub(super) fn any_appends(accesses: &[Access]) -> bool {
    (accesses.iter()).any(|access| matches!(access.effect, Effect::Append(_)))
}

impl<'a> Model<'a> {
    /// The model for `accesses`. `texts` has the string of each value, if any of them appends.
    pub fn new(accesses: &[Access], texts: &'a [&'a [u8]]) -> Self {
        if !any_appends(accesses) {
            return Model::Register;
        }
        let read = accesses.iter().filter_map(|it| it.effect.looks_for());
        let mut read: Vec<_> = read
            .map(|it| texts[it as usize])
            .chain([&b""[..]])
            .collect();
        read.sort_unstable();
        read.dedup();
        Model::Text(Text {
            values: texts,
            read,
            appended: Map::default(),
        })
    }

    /// The state in which the register holds `value`.
    pub fn state(&mut self, value: u32) -> State {
        match self {
            Model::Register => value.into(),
            Model::Text(text) => text.append(EMPTY, value),
        }
    }

    /// The state after `effect`, if it can happen in `state`.
    pub fn step(&mut self, state: State, effect: Effect) -> Option<State> {
        match effect {
            Effect::Read(value) => (state == self.state(value)).then_some(state),
            Effect::Differs(value) => (state != self.state(value)).then_some(state),
            Effect::Write(value) => Some(self.state(value)),
            Effect::Swap(old, new) => (state == self.state(old)).then(|| self.state(new)),
            Effect::Append(value) => match self {
                Model::Register => None,
                Model::Text(text) => Some(text.append(state, value)),
            },
        }
    }
}

impl Text<'_> {
    fn append(&mut self, state: State, value: u32) -> State {
        if state == NEVER_READ {
            return state;
        }
        *self.appended.entry((state, value)).or_insert_with(|| {
            let (first, length) = ((state >> 32) as usize, state as u32 as usize);
            let whole = [&self.read[first][..length], self.values[value as usize]].concat();
            let first = self.read.partition_point(|read| **read < *whole);
            match self.read.get(first) {
                Some(read) if read.starts_with(&whole) => (first as u64) << 32 | whole.len() as u64,
                _ => NEVER_READ,
            }
        })
    }
}
