//! What became of each write, from the simulator's record of its copies and of who saw it.
//!
//! A key's writes are taken from the last to the first, so that each knows what follows it.

mod changes;
mod effects;
mod lineage;

use ringsim_store::object::{Rule, datatype::Applied};
use ringsim_store::protocol::trace::Why;

use super::grouping::{Groups, each_key, group_by_key};
use crate::history::{Context, Ending, FaultId, History, KeyId, Kind, OpId};
pub(super) use lineage::{Lineage, Place};

/// What became of an acknowledged write. `docs/checks.md` has the exact definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The final state has it.
    Kept,
    /// A client meant it to go, or it expired, or it is a delete that has done its work.
    Replaced,
    /// It is gone, although no conflict rule should allow that.
    LostWrite(Loss),
    /// It gave way to this write, which had not seen it.
    LostUpdate(OpId),
}

/// How a write was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A merge discarded it for this write.
    GaveWay(OpId),
    /// Its copies were destroyed, the last in this way and by this fault.
    Destroyed(Why, Option<FaultId>),
    /// It is a delete, and this older write outlived its tombstones.
    Undone(OpId),
    /// None of its key's replicas has it. A vnode that is no longer one of them may.
    Missing,
}

/// The fate of each acknowledged write of a finished run, in order of invocation.
pub fn fates(history: &History) -> Vec<(OpId, Fate)> {
    let (mut fates, mut all) = (Fates::new(history), Vec::new());
    for (key, ops) in each_key(history, &group_by_key(history)) {
        all.extend(fates.of(key, ops).acknowledged().map(|it| (it.op, it.fate)));
    }
    all.sort_unstable_by_key(|it| it.0);
    all
}

/// What is known of one write, acknowledged or not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written {
    pub op: OpId,
    pub fate: Fate,
    /// For a change to a counter, set or map: the event at which the first write began that was
    /// meant to take it away.
    pub cleared: Option<u32>,
    /// For such a change: the last write that carried it, and how that was lost.
    lost_with: Option<(OpId, Loss)>,
    /// The event at which it was acknowledged, or a reply had it.
    done: u32,
    /// The last request to be answered with it.
    last_shown: Option<OpId>,
    /// The first stored write that follows it.
    follower: Option<OpId>,
}

impl Written {
    /// The later write with which a change was lost.
    pub fn carrier(&self) -> Option<OpId> {
        self.lost_with.map(|it| it.0).filter(|&op| op != self.op)
    }

    /// Whether it failed and was then destroyed, or undone by a leader's refresh. It has replaced
    /// nothing, since nobody will miss it.
    fn has_vanished(&self, history: &History) -> bool {
        let is_undoing = |it| matches!(it, Ending::GaveWay { rule, .. } if rule == Rule::Version);
        let is_gone = match self.fate {
            Fate::LostWrite(Loss::Destroyed(..)) => true,
            Fate::LostWrite(Loss::GaveWay(_)) => history.endings.of(self.op).any(is_undoing),
            _ => false,
        };
        is_gone && !history[self.op].is_ok()
    }
}

/// How the copies of a write went.
enum End {
    /// For a write that began at this event, or by expiry just after it.
    Replaced(u32),
    Lost(Loss),
    /// For this write, which had not seen it.
    Overwritten(OpId),
}

/// The writes of one key at a time.
pub(super) struct Fates<'h> {
    pub history: &'h History,
    pub key: KeyId,
    pub lineage: Lineage,
    /// In order of invocation.
    writes: Vec<Written>,
    /// For each operation, its position in `writes` when its key was loaded.
    positions: Vec<u32>,
    applied: Groups<Applied>,
    read_by_deletes: Groups<(OpId, OpId)>,
    /// For a key with deletes: when each value was done, in that order, and of the values so far
    /// the one that lasted longest, with the time until which it was seen.
    longest_lived: Vec<(u32, (u64, OpId))>,
}

impl<'h> Fates<'h> {
    pub fn new(history: &'h History) -> Self {
        let key_of = |op: OpId| Some(history.ops().get(op.index())?.key()?.index());
        let (keys, endings) = (history.keys().len(), &history.endings);
        let applied = (endings.applied.iter()).filter_map(|it| Some((key_of(it.write)?, *it)));
        let read = (endings.read_by_deletes.iter()).filter_map(|it| Some((key_of(it.1)?, *it)));
        Fates {
            history,
            key: KeyId(u32::MAX),
            lineage: Lineage::default(),
            writes: Vec::new(),
            positions: vec![0; history.ops().len()],
            applied: Groups::new(keys, applied),
            read_by_deletes: Groups::new(keys, read),
            longest_lived: Vec::new(),
        }
    }

    /// Turns to `key`, whose operations are `ops`.
    pub fn of(&mut self, key: KeyId, ops: &[OpId]) -> &Self {
        if self.key != key {
            self.key = key;
            self.load(ops);
            (0..self.writes.len()).rev().for_each(|at| self.settle(at));
            self.settle_updates();
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn acknowledged(&self) -> impl Iterator<Item = &Written> {
        self.writes.iter().filter(|it| self.history[it.op].is_ok())
    }

    pub fn get(&self, write: OpId) -> Option<&Written> {
        Some(&self.writes[self.position(write)?])
    }

    pub fn is_older(&self, write: OpId, than: OpId) -> bool {
        (self.get(write)).is_some_and(|write| write.done < self.history[than].invoked)
    }

    fn position(&self, write: OpId) -> Option<usize> {
        let at = *self.positions.get(write.index())? as usize;
        (self.writes.get(at)?.op == write).then_some(at)
    }

    fn is_stored(&self, write: OpId) -> bool {
        let endings = &self.history.endings;
        endings.last_time(write).is_some() || endings.is_kept(write)
    }

    fn load(&mut self, ops: &[OpId]) {
        let history = self.history;
        self.writes.clear();
        self.longest_lived.clear();
        for &op in ops.iter().filter(|&&op| history[op].kind.writes()) {
            self.positions[op.index()] = self.writes.len() as u32;
            self.writes.push(Written {
                op,
                fate: Fate::LostWrite(Loss::Missing),
                cleared: None,
                lost_with: None,
                done: history[op].acknowledged(),
                last_shown: None,
                follower: None,
            });
        }
        for &reply in ops {
            for &write in history.shown.of(reply) {
                if let Some(at) = self.position(write) {
                    let write = &mut self.writes[at];
                    write.done = write.done.min(history[reply].completed);
                    write.last_shown = Some(reply);
                }
            }
        }
        for at in 0..self.read_by_deletes.get(self.key.index()).len() {
            let (write, delete) = self.read_by_deletes.get(self.key.index())[at];
            if let Some(at) = self.position(write).filter(|_| self.is_stored(delete)) {
                self.follow(at, delete);
            }
        }
    }

    fn follow(&mut self, at: usize, by: OpId) {
        let follower = &mut self.writes[at].follower;
        *follower = Some(follower.map_or(by, |earlier| earlier.min(by)));
    }

    /// Gives a put or delete its fate, and tells the writes that it had seen.
    fn settle(&mut self, at: usize) {
        let (history, id) = (self.history, self.writes[at].op);
        if history[id].kind.updates() {
            return;
        }
        let element = self.element(id);
        self.writes[at].fate = match element {
            Some(element) => self.settle_addition(at, element),
            None if history.endings.is_kept(id) => Fate::Kept,
            None if self.timely_follower(at).is_some() => Fate::Replaced,
            None => match self.end(at) {
                End::Replaced(_) => Fate::Replaced,
                End::Lost(loss) => Fate::LostWrite(loss),
                End::Overwritten(by) => Fate::LostUpdate(by),
            },
        };
        let write = self.writes[at];
        let Some(source) = history[id].context_source().filter(|_| self.is_stored(id)) else {
            return;
        };
        let follower = match write.has_vanished(history) {
            true => write.follower,
            false => Some(id),
        };
        for &seen in history.shown.of(source) {
            match (self.position(seen), follower) {
                (Some(to), _) if element.and(self.element(seen)).is_some() => self.carry(at, to),
                (Some(seen), Some(follower)) => self.follow(seen, follower),
                _ => {}
            }
        }
    }

    /// The first follower of a write, if that was sent before its last copy went.
    fn timely_follower(&self, at: usize) -> Option<OpId> {
        let (write, follower) = (self.writes[at].op, self.writes[at].follower?);
        let last_time = self.history.endings.last_time(write);
        (last_time.is_none_or(|last| self.history[follower].start < last)).then_some(follower)
    }

    /// How the copies of a write went, were it not in the final state.
    fn end(&mut self, at: usize) -> End {
        let (history, write) = (self.history, self.writes[at]);
        let mut replaced = self.timely_follower(at).map(|by| history[by].invoked);
        let mut replace = |at: u32| replaced = Some(replaced.map_or(at, |other| other.min(at)));
        let mut is_tombstone = history[write.op].kind == Kind::Delete;
        let (mut older, mut unseen, mut destroyed) = (None, None, Loss::Missing);
        for ending in history.endings.of(write.op) {
            match ending {
                Ending::Removed { why, fault } => {
                    is_tombstone |= why == Why::Reaped;
                    destroyed = Loss::Destroyed(why, fault);
                }
                // A forwarded put that is retried is stored twice.
                Ending::GaveWay { to, .. } if to == write.op => {}
                Ending::GaveWay { to, .. } => match self.get(to) {
                    // The history ended before that write.
                    None => replace(0),
                    Some(rival) if self.replaces(to, write.op) && !rival.has_vanished(history) => {
                        replace(history[to].invoked);
                    }
                    Some(rival) => match rival.fate {
                        Fate::LostWrite(loss) if rival.has_vanished(history) => destroyed = loss,
                        _ if self.is_older(to, write.op) => _ = older.get_or_insert(to),
                        _ => _ = unseen.get_or_insert(to),
                    },
                },
            }
        }
        match (replaced, older, unseen, write.follower) {
            (Some(at), ..) => End::Replaced(at),
            (_, Some(to), ..) => End::Lost(Loss::GaveWay(to)),
            // It lives on in its follower, which a client had yet to send.
            (_, _, Some(_), Some(follower)) => End::Replaced(history[follower].invoked),
            (_, _, Some(to), None) => End::Overwritten(to),
            _ if is_tombstone => {
                let gone = (history.endings.last_time(write.op)).unwrap_or(history[write.op].end);
                let outlived = self.outliving(write.op, gone);
                outlived.map_or(End::Replaced(0), |by| End::Lost(Loss::Undone(by)))
            }
            _ => (history.endings.expiry(write.op)).map_or(End::Lost(destroyed), End::Replaced),
        }
    }

    /// Whether `rival` was meant to take the place of `write`, whether or not it had seen it.
    fn replaces(&self, rival: OpId, write: OpId) -> bool {
        let history = self.history;
        let (op, over_delete) = (&history[rival], history[write].kind == Kind::Delete);
        if self.is_older(rival, write) {
            return over_delete && op.kind == Kind::Delete;
        }
        match op.context() {
            _ if op.kind == Kind::Delete => true,
            _ if self.element(rival).and(self.element(write)).is_some() => false,
            Context::From(_) => false,
            Context::Unknown => true,
            Context::None if over_delete => true,
            Context::None => {
                let keeps_siblings = history[history[self.key].bucket].always_allow_mult;
                !keeps_siblings && history.condition(rival).is_none()
            }
        }
    }

    /// A value that is older than `delete`, and was still there at the time `gone` or later.
    fn outliving(&mut self, delete: OpId, gone: u64) -> Option<OpId> {
        let history = self.history;
        if self.longest_lived.is_empty() {
            let values = (self.writes.iter()).filter(|it| history[it.op].kind != Kind::Delete);
            self.longest_lived.extend(values.map(|value| {
                let seen_until = match history.endings.is_kept(value.op) {
                    true => u64::MAX,
                    false => value.last_shown.map_or(0, |reply| history[reply].start),
                };
                (value.done, (seen_until, value.op))
            }));
            self.longest_lived.sort_unstable();
            for at in 1..self.longest_lived.len() {
                self.longest_lived[at].1 =
                    self.longest_lived[at].1.max(self.longest_lived[at - 1].1);
            }
        }
        let older = (self.longest_lived).partition_point(|it| it.0 < history[delete].invoked);
        let (_, (seen_until, value)) = *self.longest_lived[..older].last()?;
        (seen_until >= gone.max(1)).then_some(value)
    }
}
