//! `no-stale-reads`, `read-your-writes` and `monotonic-reads`.
//!
//! All three ask whether a read's values are older than some write that it should have seen. They
//! differ in which writes those are, so one sweep through a key's events serves them all.

use super::key_log::{KeyLog, Read, Write};
use super::tally::{Tally, read_returned};
use super::{Role, Witness};
use crate::history::{History, KeyId, Kind, OpId};

/// A read that missed an acknowledged write.
#[derive(Clone, Copy, Debug)]
pub(super) struct StaleRead {
    pub op: OpId,
    /// Nanoseconds from the first acknowledgement of a newer write to the start of the read.
    pub age: u64,
    /// The writes acknowledged in that time.
    pub versions: u32,
}

/// Of some writes that a read must not go behind, the one that began last.
#[derive(Clone, Copy, Debug)]
struct Floor {
    invoked: u32,
    write: Option<OpId>,
}

impl Floor {
    const NONE: Floor = Floor {
        invoked: 0,
        write: None,
    };

    fn raise(&mut self, invoked: u32, write: Option<OpId>) -> bool {
        let higher = invoked > self.invoked;
        if higher {
            *self = Floor { invoked, write };
        }
        higher
    }

    /// The write, if `returned` is older than it.
    fn above(&self, returned: &Write) -> Option<OpId> {
        self.write.filter(|_| returned.acknowledged < self.invoked)
    }
}

/// What one client has written and read of one key.
#[derive(Clone, Copy, Debug)]
struct Session {
    key: Option<KeyId>,
    wrote: Floor,
    saw: Floor,
    saw_in: Option<OpId>,
}

impl Session {
    const NEW: Session = Session {
        key: None,
        wrote: Floor::NONE,
        saw: Floor::NONE,
        saw_in: None,
    };
}

pub(super) struct Freshness {
    pub stale: Tally,
    pub own_writes: Tally,
    pub monotonic: Tally,
    pub stale_reads: Vec<StaleRead>,
    sessions: Vec<Session>,
    /// The key's successful operations, in order of completion.
    completions: Vec<(u32, OpId)>,
    /// The floor after each acknowledgement so far.
    floors: Vec<Floor>,
}

impl Freshness {
    pub fn new(history: &History) -> Self {
        Freshness {
            stale: Tally::default(),
            own_writes: Tally::default(),
            monotonic: Tally::default(),
            stale_reads: Vec::new(),
            sessions: vec![Session::NEW; history.client_count()],
            completions: Vec::new(),
            floors: Vec::new(),
        }
    }

    pub fn check(&mut self, log: &KeyLog<'_>, ops: &[OpId]) {
        if log.reads.is_empty() || log.writes.len() == 1 {
            return;
        }
        self.floors.clear();
        self.completions.clear();
        self.completions
            .extend(ops.iter().map(|&op| (log.history[op].acknowledged(), op)));
        self.completions
            .sort_unstable_by_key(|completion| completion.0);
        let mut next = 0;
        for read in &log.reads {
            // The read's own completion is still to come, so this stays in bounds.
            while self.completions[next].0 < read.invoked {
                self.complete(log, self.completions[next].1);
                next += 1;
            }
            if let Some(returned) = log.newest_explanation(log.returned(read), read.completed) {
                self.judge(log, read, returned);
            }
        }
    }

    fn session(&mut self, log: &KeyLog<'_>, op: OpId) -> &mut Session {
        let session = &mut self.sessions[log.history[op].client.index()];
        if session.key != Some(log.key) {
            *session = Session {
                key: Some(log.key),
                ..Session::NEW
            };
        }
        session
    }

    fn complete(&mut self, log: &KeyLog<'_>, id: OpId) {
        let op = &log.history[id];
        let session = self.session(log, id);
        match op.kind {
            Kind::Write | Kind::Delete => {
                session.wrote.raise(op.invoked, Some(id));
                let mut floor = self.floors.last().copied().unwrap_or(Floor::NONE);
                floor.raise(op.invoked, Some(id));
                self.floors.push(floor);
            }
            Kind::Read => {
                for &value in log.history.returned(op) {
                    // Every write that could explain the value must offend, so the earliest decides.
                    let Some(&first) = log.explanations(value, op.completed).first() else {
                        continue;
                    };
                    let write = &log.writes[first as usize];
                    if session.saw.raise(write.invoked, write.op) {
                        session.saw_in = Some(id);
                    }
                }
            }
            _ => {}
        }
    }

    fn judge(&mut self, log: &KeyLog<'_>, read: &Read, returned: &Write) {
        let history = log.history;
        let witness = |missed: OpId, why: &str| {
            let clause = format!(
                "{}, which is older than {}, {why}",
                read_returned(history, read.op),
                history.describe(missed)
            );
            Witness::on(history, log.key, &clause)
                .with(Role::Read, [read.op])
                .with(Role::Returned, returned.op)
                .with(Role::Missed, [missed])
        };
        if self
            .floors
            .last()
            .is_some_and(|floor| floor.above(returned).is_some())
        {
            let first = self
                .floors
                .partition_point(|floor| floor.above(returned).is_none());
            if let Some(missed) = self.floors[first].write {
                let age = history[read.op].start.saturating_sub(history[missed].end);
                self.stale_reads.push(StaleRead {
                    op: read.op,
                    age,
                    versions: (self.floors.len() - first) as u32,
                });
                self.stale.offence(read.completed, || {
                    witness(missed, "acknowledged before the read began")
                });
            }
        }
        let session = *self.session(log, read.op);
        if let Some(missed) = session.wrote.above(returned) {
            let why = "the same client's own, acknowledged before the read began";
            self.own_writes
                .offence(read.completed, || witness(missed, why));
        }
        if let (Some(missed), Some(earlier)) = (session.saw.above(returned), session.saw_in) {
            self.monotonic.offence(read.completed, || {
                witness(
                    missed,
                    &format!("already seen by {}", history.describe(earlier)),
                )
                .with(Role::EarlierRead, [earlier])
            });
        }
    }
}
