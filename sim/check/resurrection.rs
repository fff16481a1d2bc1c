//! `no-resurrection`: a deleted put comes back after a read found it gone.

use super::Role;
use super::key_log::{KeyLog, NEVER, Read};
use super::tally::{Tally, read_returned};
use crate::history::{OpId, ValueId};

#[derive(Clone, Copy)]
struct Burial {
    delete: OpId,
    read: Read,
}

#[derive(Default)]
pub(super) struct Resurrection {
    /// For each write, the first read that found it gone after a delete, once that has been looked for.
    burials: Vec<Option<Option<Burial>>>,
    /// Acknowledged deletes, in order of invocation.
    deletes: Vec<OpId>,
    /// Reads in order of completion.
    finished: Vec<Read>,
}

impl Resurrection {
    pub fn check(&mut self, log: &KeyLog<'_>, tally: &mut Tally) {
        let deletes = log.explanations(ValueId::ABSENT, NEVER).iter();
        let deletes = deletes.filter_map(|&at| log.writes[at as usize].op);
        self.deletes.clear();
        (self.deletes).extend(deletes.filter(|&delete| log.history[delete].is_ok()));
        if self.deletes.is_empty() || log.reads.len() < 2 {
            return;
        }
        self.burials.clear();
        self.burials.resize(log.writes.len(), None);
        self.finished.clone_from(&log.reads);
        self.finished.sort_unstable_by_key(|read| read.completed);
        for read in &log.reads {
            let mut puts = log
                .returned(read)
                .iter()
                .filter(|&&it| it != ValueId::ABSENT);
            let Some((put, burial)) = puts.find_map(|&value| self.buried(log, value, read)) else {
                continue;
            };
            tally.offence(read.completed, || {
                let history = log.history;
                let (seen, value) = (
                    read_returned(history, read.op),
                    history.describe_values(&[history[put].value]),
                );
                let (delete, earlier) = (
                    history.describe(burial.delete),
                    history.describe(burial.read.op),
                );
                log.witness(&format!(
                    "{seen}, although {delete} came after {value} and {earlier} had found it gone"
                ))
                .with(Role::Read, [read.op])
                .with(Role::Returned, [put])
                .with(Role::Missed, [burial.delete])
                .with(Role::EarlierRead, [burial.read.op])
            });
        }
    }

    /// The last put that could explain `value`, if every such put was found gone before `read` began.
    fn buried(&mut self, log: &KeyLog<'_>, value: ValueId, read: &Read) -> Option<(OpId, Burial)> {
        let mut last = None;
        for &at in log.explanations(value, read.completed).iter().rev() {
            let burial = self.burials[at as usize]
                .unwrap_or_else(|| self.find_burial(log, at as usize, value));
            self.burials[at as usize] = Some(burial);
            let burial = burial.filter(|burial| burial.read.completed < read.invoked)?;
            last.get_or_insert((log.writes[at as usize].op?, burial));
        }
        last
    }

    fn find_burial(&self, log: &KeyLog<'_>, at: usize, value: ValueId) -> Option<Burial> {
        let (history, done) = (log.history, log.writes[at].done);
        let (deletes, finished) = (&self.deletes, &self.finished);
        let delete = *deletes.get(deletes.partition_point(|&it| history[it].invoked < done))?;
        let before = finished.partition_point(|read| read.completed < history[delete].invoked);
        let finds_it_gone = |it: &&Read| it.invoked > done && !log.returned(it).contains(&value);
        let read = *finished[before..].iter().find(finds_it_gone)?;
        Some(Burial { delete, read })
    }
}
