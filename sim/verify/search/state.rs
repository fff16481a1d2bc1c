//! A cluster in which no message is moving, as numbers.

use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::Nanos;
use smallvec::SmallVec;

use super::pool::Ix;

/// A sender and a receiver, by their indexes.
pub type Link = [u8; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Letter {
    pub link: Link,
    pub input: Ix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alarm {
    pub at: Nanos,
    pub node: u8,
    pub input: Ix,
}

/// The faults that are in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Troubles {
    pub down: NodeSet,
    /// Those of them whose peers do not know it yet.
    pub unnoticed: NodeSet,
    /// One side of a partition.
    pub apart: NodeSet,
    /// The nodes whose dates are wrong, either way.
    pub ahead: NodeSet,
    pub behind: NodeSet,
}

impl Troubles {
    /// The number of the default.
    pub const NONE: Ix = 0;

    #[inline]
    pub fn joins(&self, a: NodeId, b: NodeId) -> bool {
        !self.down.contains(a)
            && !self.down.contains(b)
            && self.apart.contains(a) == self.apart.contains(b)
    }
}

#[derive(Debug, Default)]
pub struct State {
    pub nodes: SmallVec<[Ix; 8]>,
    /// In order.
    pub stalled: SmallVec<[Link; 8]>,
    /// What waits on those links, in order of link and then of sending.
    pub held: SmallVec<[Letter; 8]>,
    /// In order.
    pub alarms: SmallVec<[Alarm; 6]>,
    /// The operations that have not been answered, each with its node.
    pub open: SmallVec<[[u8; 2]; 8]>,
    pub now: Nanos,
    pub story: Ix,
    pub troubles: Ix,
    /// In milliseconds. Each write that takes it moves it on by one, and a wait to the next second.
    pub date: u16,
    /// Whether ensembles have had a fault or a stall since time last passed.
    pub is_stirred: bool,
}

impl Clone for State {
    #[inline]
    fn clone(&self) -> State {
        State {
            nodes: SmallVec::from_slice(&self.nodes),
            stalled: SmallVec::from_slice(&self.stalled),
            held: SmallVec::from_slice(&self.held),
            alarms: SmallVec::from_slice(&self.alarms),
            open: SmallVec::from_slice(&self.open),
            ..*self
        }
    }
}

impl State {
    /// Writes it in a few dozen bytes, which are equal for equal states.
    pub fn pack(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.extend([self.is_stirred.into(), self.open.len() as u8]);
        bytes.extend(self.date.to_le_bytes());
        for count in [self.stalled.len(), self.held.len(), self.alarms.len()] {
            bytes.extend((count as u16).to_le_bytes());
        }
        bytes.extend(self.now.to_le_bytes());
        for number in [self.story, self.troubles].iter().chain(&self.nodes) {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend_from_slice(self.open.as_flattened());
        bytes.extend_from_slice(self.stalled.as_flattened());
        for letter in &self.held {
            bytes.extend(letter.link);
            bytes.extend(letter.input.to_le_bytes());
        }
        for alarm in &self.alarms {
            bytes.extend(alarm.at.to_le_bytes());
            bytes.push(alarm.node);
            bytes.extend(alarm.input.to_le_bytes());
        }
    }

    /// The state of so many `nodes` that was packed as `bytes`.
    pub fn unpack(mut bytes: &[u8], nodes: usize) -> State {
        fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
            let (first, rest) = bytes.split_first_chunk().expect("it was packed");
            *bytes = rest;
            *first
        }
        let bytes = &mut bytes;
        let number = |bytes: &mut &[u8]| Ix::from_le_bytes(take(bytes));
        let [is_stirred, open] = take(bytes);
        let [date, stalled, held, alarms] = [(); 4].map(|()| u16::from_le_bytes(take(bytes)));
        let letter = |bytes: &mut &[u8]| Letter {
            link: take(bytes),
            input: number(bytes),
        };
        let alarm = |bytes: &mut &[u8]| Alarm {
            at: Nanos::from_le_bytes(take(bytes)),
            node: u8::from_le_bytes(take(bytes)),
            input: number(bytes),
        };
        State {
            now: Nanos::from_le_bytes(take(bytes)),
            story: number(bytes),
            troubles: number(bytes),
            nodes: (0..nodes).map(|_| number(bytes)).collect(),
            open: (0..open).map(|_| take(bytes)).collect(),
            stalled: (0..stalled).map(|_| take(bytes)).collect(),
            held: (0..held).map(|_| letter(bytes)).collect(),
            alarms: (0..alarms).map(|_| alarm(bytes)).collect(),
            date,
            is_stirred: is_stirred != 0,
        }
    }

    pub fn stall(&mut self, link: Link) {
        if let Err(at) = self.stalled.binary_search(&link) {
            self.stalled.insert(at, link);
        }
    }
}
