//! `no-resurrection`: a deleted put comes back after a read found it gone.

use super::key_log::{Follows, KeyLog, NEVER, Read, follows};
use super::tally::{Tally, read_returned};
use super::{Role, Witness};
use crate::history::{OpId, ValueId};

/// What became of one write.
#[derive(Clone, Copy)]
struct Fate {
    /// The event by which it had certainly taken effect.
    present: u32,
    /// The first acknowledged delete that follows it.
    followed_by: Option<OpId>,
    /// The first read that found it gone after a delete, once that has been looked for.
    gone: Option<Option<Burial>>,
}

#[derive(Clone, Copy)]
struct Burial {
    delete: OpId,
    read: Read,
}

#[derive(Default)]
pub(super) struct Resurrection {
    pub tally: Tally,
    fates: Vec<Fate>,
    /// Acknowledged deletes, in order of invocation.
    deletes: Vec<OpId>,
    /// Reads in order of completion.
    finished: Vec<Read>,
}

/// The earlier of two operations, whose ids are in order of invocation.
fn earlier(a: Option<OpId>, b: Option<OpId>) -> Option<OpId> {
    a.into_iter().chain(b).min()
}

impl Resurrection {
    pub fn check(&mut self, log: &KeyLog<'_>) {
        let deletes = log
            .explanations(ValueId::ABSENT, NEVER)
            .iter()
            .map(|&at| &log.writes[at as usize]);
        self.deletes.clear();
        self.deletes.extend(
            deletes
                .filter(|delete| delete.acknowledged != NEVER)
                .filter_map(|delete| delete.op),
        );
        if self.deletes.is_empty() || log.reads.len() < 2 {
            return;
        }
        self.trace_contexts(log);
        self.finished.clone_from(&log.reads);
        self.finished.sort_unstable_by_key(|read| read.completed);
        for read in &log.reads {
            let mut puts = log
                .returned(read)
                .iter()
                .filter(|&&value| value != ValueId::ABSENT);
            let Some((put, burial)) = puts.find_map(|&value| self.buried(log, value, read)) else {
                continue;
            };
            self.tally.offence(read.completed, || {
                let history = log.history;
                let (seen, value) = (read_returned(history, read.op), history.describe_values(&[history[put].value]));
                let (delete, earlier) = (history.describe(burial.delete), history.describe(burial.read.op));
                Witness::on(history, log.key, &format!("{seen}, although {delete} had removed {value} and {earlier} had found it gone"))
                    .with(Role::Read, [read.op])
                    .with(Role::Returned, [put])
                    .with(Role::Missed, [burial.delete])
                    .with(Role::EarlierRead, [burial.read.op])
            });
        }
    }

    /// Passes each delete back along the chain of contexts, to the writes that it certainly follows.
    fn trace_contexts(&mut self, log: &KeyLog<'_>) {
        self.fates.clear();
        self.fates.extend(log.writes.iter().map(|write| Fate {
            present: write.acknowledged,
            followed_by: None,
            gone: None,
        }));
        for (at, write) in log.writes.iter().enumerate().rev() {
            let Some(Follows::Reply(values, arrived)) = write.op.map(|op| follows(log.history, op))
            else {
                continue;
            };
            let own = write
                .op
                .filter(|_| write.is_delete() && write.acknowledged != NEVER);
            let delete = earlier(own, self.fates[at].followed_by);
            for &value in values {
                if let &[only] = log.explanations(value, arrived) {
                    let fate = &mut self.fates[only as usize];
                    fate.present = fate.present.min(arrived);
                    fate.followed_by = earlier(fate.followed_by, delete);
                }
            }
        }
    }

    /// The last put that could explain `value`, if every such put was found gone before `read` began.
    fn buried(&mut self, log: &KeyLog<'_>, value: ValueId, read: &Read) -> Option<(OpId, Burial)> {
        let mut last = None;
        for &at in log.explanations(value, read.completed).iter().rev() {
            let burial = self.fates[at as usize]
                .gone
                .unwrap_or_else(|| self.find_burial(log, at as usize, value));
            self.fates[at as usize].gone = Some(burial);
            let burial = burial.filter(|burial| burial.read.completed < read.invoked)?;
            last.get_or_insert((log.writes[at as usize].op?, burial));
        }
        last
    }

    fn find_burial(&self, log: &KeyLog<'_>, at: usize, value: ValueId) -> Option<Burial> {
        let (history, fate) = (log.history, self.fates[at]);
        let newer = self
            .deletes
            .partition_point(|&delete| history[delete].invoked < log.writes[at].acknowledged);
        let delete = earlier(fate.followed_by, self.deletes.get(newer).copied())?;
        let after = &self.finished[self
            .finished
            .partition_point(|read| read.completed < history[delete].invoked)..];
        let read = after
            .iter()
            .find(|read| read.invoked > fate.present && !log.returned(read).contains(&value))?;
        Some(Burial {
            delete,
            read: *read,
        })
    }
}
