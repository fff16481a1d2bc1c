//! The freshness of plain values, from what clients saw alone.

use super::{CHECKS, Misses, sort_completions};
use crate::check::evidence::Evidence;
use crate::check::key_log::{KeyLog, Read, Write};
use crate::history::{History, KeyId, Kind, OpId};

/// Of some writes that a read must not go behind, the one that began last.
#[derive(Clone, Copy, Debug, Default)]
struct Floor {
    invoked: u32,
    write: Option<OpId>,
}

impl Floor {
    fn raise(&mut self, invoked: u32, write: Option<OpId>) -> bool {
        let higher = invoked > self.invoked;
        if higher {
            *self = Floor { invoked, write };
        }
        higher
    }

    /// The write, if `returned` is older than it.
    fn above(&self, returned: &Write) -> Option<OpId> {
        self.write.filter(|_| returned.done < self.invoked)
    }
}

/// What one client has written and read of one key.
#[derive(Clone, Copy, Debug, Default)]
struct Session {
    key: Option<KeyId>,
    wrote: Floor,
    saw: Floor,
    saw_in: Option<OpId>,
}

pub(in crate::check) struct Freshness {
    sessions: Vec<Session>,
    /// The key's successful operations, in order of completion.
    completions: Vec<(u32, OpId)>,
    /// The floor after each acknowledgement so far.
    floors: Vec<Floor>,
}

impl Freshness {
    pub fn new(history: &History) -> Self {
        Freshness {
            sessions: vec![Session::default(); history.client_count()],
            completions: Vec::new(),
            floors: Vec::new(),
        }
    }

    pub fn check(&mut self, log: &KeyLog<'_>, ops: &[OpId], evidence: &mut Evidence) {
        if log.was_asked {
            evidence.apply(&CHECKS, !log.reads.is_empty());
        }
        evidence.reads += log.reads.len() as u64;
        if log.reads.is_empty() || log.writes.len() == 1 {
            return;
        }
        self.floors.clear();
        sort_completions(log.history, ops, &mut self.completions);
        let mut next = 0;
        for read in &log.reads {
            // The read's own completion is still to come, so this stays in bounds.
            while self.completions[next].0 < read.invoked {
                self.complete(log, self.completions[next].1);
                next += 1;
            }
            if let Some(returned) = log.newest_explanation(log.returned(read), read.completed) {
                (self.misses(log, read, returned)).report(log.history, log.key, evidence);
            }
        }
    }

    fn session(&mut self, log: &KeyLog<'_>, op: OpId) -> &mut Session {
        let session = &mut self.sessions[log.history[op].client.index()];
        if session.key != Some(log.key) {
            *session = Session::default();
            session.key = Some(log.key);
        }
        session
    }

    fn complete(&mut self, log: &KeyLog<'_>, id: OpId) {
        let op = &log.history[id];
        let session = self.session(log, id);
        match op.kind {
            Kind::Write | Kind::Delete => {
                session.wrote.raise(op.invoked, Some(id));
                let mut floor = self.floors.last().copied().unwrap_or_default();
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

    fn misses(&mut self, log: &KeyLog<'_>, read: &Read, returned: &Write) -> Misses {
        let (session, floors) = (*self.session(log, read.op), &self.floors);
        let is_stale = floors.last().and_then(|it| it.above(returned)).is_some();
        let first = is_stale.then(|| floors.partition_point(|it| it.above(returned).is_none()));
        Misses {
            read: read.op,
            returned: returned.op,
            acknowledged: first.and_then(|at| Some((floors[at].write?, floors.len() - at))),
            own: session.wrote.above(returned),
            seen: session.saw.above(returned).zip(session.saw_in),
        }
    }
}
