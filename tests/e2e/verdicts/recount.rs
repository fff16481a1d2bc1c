//! The manual's definitions word for word, on the full trace. It uses none of the record that the
//! checks read, and no discard: only what each vnode held before and after each change.

use std::collections::{BTreeMap, BTreeSet};

use ringsim::history::{Context, History, Kind, Op, OpId};
use ringsim::store::protocol::trace::{Note, Why};
use ringsim::store::{MessageKind, Object, Sibling};
use ringsim::trace::{Event, What};

/// What happened to the copies of one write.
#[derive(Default)]
struct Copies {
    gave_way_to: BTreeSet<OpId>,
    /// When one last went.
    last_went: Option<u64>,
    is_kept: bool,
}

pub struct Recount<'h> {
    history: &'h History,
    copies: BTreeMap<OpId, Copies>,
    /// The writes in the reply to each successful operation.
    replies: BTreeMap<OpId, Vec<OpId>>,
    /// The writes that each write follows directly.
    followed: BTreeMap<OpId, Vec<OpId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Fine,
    LostWrite,
    LostUpdate,
}

fn values(object: Option<&Object>) -> &[Sibling] {
    object.map_or(&[], Object::siblings)
}

fn writes(object: Option<&Object>) -> Vec<OpId> {
    values(object).iter().map(|it| it.write).collect()
}

impl<'h> Recount<'h> {
    pub fn new(history: &'h History, events: &[Event]) -> Self {
        let (copies, replies, followed) = Default::default();
        let mut recount = Recount {
            history,
            copies,
            replies,
            followed,
        };
        let mut new = None;
        for event in events {
            match (&event.what, event.op) {
                (What::Noted(Note::Stamped(it)), _) => new = Some(it.sibling.clone()),
                (What::Noted(Note::Stored(it)), _) if it.why == Why::PowerLost => {
                    let mut unsynced = values(it.before.as_ref()).to_vec();
                    unsynced.retain(|value| !values(it.after.as_ref()).contains(value));
                    recount.compare(&unsynced, None, event.at);
                }
                (What::Noted(Note::Stored(it)), _) if it.why != Why::HandedOff => {
                    let new = new.take();
                    let held = [&it.before, &it.incoming].map(|it| values(it.as_ref()));
                    for version in held.into_iter().chain([new.as_slice()]) {
                        recount.compare(version, it.after.as_ref(), event.at);
                    }
                }
                (What::Remained(it), _) => {
                    for (_, version) in &it.replicas {
                        recount.compare(values(version.as_ref()), it.merged.as_ref(), event.at);
                    }
                    for write in writes(it.merged.as_ref()) {
                        recount.copies.entry(write).or_default().is_kept = true;
                    }
                }
                (What::Arrived(_, MessageKind::Response), Some(op)) if history[op].is_ok() => {
                    let mut earlier = std::iter::successors(Some(event), |it| {
                        Some(&events[it.after?.0 as usize - 1])
                    });
                    let reply = earlier.find_map(|it| match &it.what {
                        What::Responded(response) => Some(writes(response.object())),
                        _ => None,
                    });
                    recount.replies.insert(op, reply.unwrap());
                }
                _ => {}
            }
        }
        for (id, op) in history.iter() {
            let seen = op
                .context_source()
                .map(|read| recount.replies[&read].clone());
            recount.followed.insert(id, seen.unwrap_or_default());
        }
        recount
    }

    fn compare(&mut self, version: &[Sibling], result: Option<&Object>, now: u64) {
        let result = values(result);
        let lacks = |all: &[Sibling], value: &Sibling| all.iter().all(|it| it.vtag != value.vtag);
        for gone in version.iter().filter(|it| lacks(result, it)) {
            let copies = self.copies.entry(gone.write).or_default();
            copies.last_went = Some(now);
            let instead = result.iter().rfind(|it| lacks(version, it));
            let instead = instead.or(result.last()).map(|it| it.write);
            copies
                .gave_way_to
                .extend(instead.filter(|&it| it != gone.write));
        }
    }

    fn of_its_key(&self, op: OpId) -> impl Iterator<Item = (OpId, &'h Op)> {
        let key = self.history[op].key();
        self.history.iter().filter(move |(_, it)| it.key() == key)
    }

    fn has(&self, reply: OpId, write: OpId) -> bool {
        self.replies
            .get(&reply)
            .is_some_and(|it| it.contains(&write))
    }

    fn is_older(&self, write: OpId, than: OpId) -> bool {
        let began = self.history[than].invoked;
        let mut earlier = self
            .of_its_key(write)
            .filter(|(_, op)| op.acknowledged() < began);
        earlier.any(|(id, _)| id == write || self.has(id, write))
    }

    /// The stored writes that follow `write`, directly or not.
    fn followers(&self, write: OpId) -> BTreeSet<OpId> {
        let mut all = BTreeSet::new();
        for (id, _) in self
            .of_its_key(write)
            .filter(|it| self.copies.contains_key(&it.0))
        {
            if self.followed[&id]
                .iter()
                .any(|it| *it == write || all.contains(it))
            {
                all.insert(id);
            }
        }
        all
    }

    /// Whether it failed, and so did all that took its place, until they were destroyed.
    fn has_vanished(&self, write: OpId, for_whom: OpId) -> bool {
        let (op, Some(copies)) = (&self.history[write], self.copies.get(&write)) else {
            return false;
        };
        let in_time = |it: &OpId| self.history[*it].start < copies.last_went.unwrap_or(u64::MAX);
        let followers = self.followers(write).into_iter().filter(in_time);
        let mut successors = copies.gave_way_to.iter().copied().chain(followers);
        write > for_whom
            && op.kind == Kind::Write
            && !op.is_ok()
            && !copies.is_kept
            && successors.all(|it| self.has_vanished(it, write))
    }

    pub fn outcome(&self, write: OpId) -> Outcome {
        let (history, never_stored) = (self.history, Copies::default());
        let copies = self.copies.get(&write).unwrap_or(&never_stored);
        let last_went = copies.last_went.unwrap_or(history[write].end);
        let lasts = |it: &OpId| !self.has_vanished(*it, write);
        let rivals = Vec::from_iter(copies.gave_way_to.iter().copied().filter(lasts));
        let followers = Vec::from_iter(self.followers(write).into_iter().filter(lasts));
        let is_delete = |it: OpId| history[it].kind == Kind::Delete;
        let bucket = &history[history.bucket_of(&history[write]).unwrap()];
        let replaces = |&rival: &OpId| {
            let is_blind = history[rival].context() == Context::None
                && (is_delete(write) || !bucket.always_allow_mult);
            is_delete(rival) && is_delete(write)
                || (is_delete(rival) || is_blind) && !self.is_older(rival, write)
        };
        let outlives = |(value, op): (OpId, &Op)| {
            let mut late = self
                .of_its_key(write)
                .filter(|(_, it)| it.start >= last_went);
            op.kind == Kind::Write
                && self.is_older(value, write)
                && (self.copies.get(&value).is_some_and(|it| it.is_kept)
                    || late.any(|(reply, _)| self.has(reply, value)))
        };
        if copies.is_kept
            || followers
                .iter()
                .any(|&it| history[it].start < copies.last_went.unwrap_or(u64::MAX))
            || rivals.iter().any(replaces)
        {
            Outcome::Fine
        } else if rivals.iter().any(|&rival| self.is_older(rival, write)) {
            Outcome::LostWrite
        } else if !rivals.is_empty() {
            if followers.is_empty() {
                Outcome::LostUpdate
            } else {
                Outcome::Fine
            }
        } else if is_delete(write) && !self.of_its_key(write).any(outlives) {
            Outcome::Fine
        } else {
            Outcome::LostWrite
        }
    }

    /// The reads that are behind a write which `should_see` picks, given the read. A reply that
    /// has nothing is not behind if a delete that is not older may have been reaped.
    pub fn reads_behind(&self, should_see: impl Fn(&Op, OpId) -> bool) -> u64 {
        let is_behind = |read: OpId, write: OpId| {
            let mut stored = self
                .of_its_key(read)
                .filter(|it| self.copies.contains_key(&it.0));
            let reaped = |(id, op): (OpId, &Op)| {
                op.kind == Kind::Delete
                    && self.copies[&id]
                        .last_went
                        .is_some_and(|at| at <= self.history[read].end)
                    && !self.is_older(id, write)
            };
            match &self.replies[&read][..] {
                [] => self.history[write].kind != Kind::Delete && !stored.any(reaped),
                values => values.iter().all(|&it| self.is_older(it, write)),
            }
        };
        let reads = (self.history.iter()).filter(|(_, op)| op.kind == Kind::Read && op.is_ok());
        let behind = reads.filter(|&(read, op)| {
            let mut writes = self.of_its_key(read).filter(|(_, it)| it.kind.writes());
            writes.any(|(write, _)| should_see(op, write) && is_behind(read, write))
        });
        behind.count() as u64
    }

    /// Whether the client of `read` had been shown `write` by a read that had finished.
    pub fn had_seen(&self, read: &Op, write: OpId) -> bool {
        self.of_its_key(write).any(|(id, earlier)| {
            (earlier.kind, earlier.client) == (Kind::Read, read.client)
                && earlier.completed < read.invoked
                && self.has(id, write)
        })
    }
}
