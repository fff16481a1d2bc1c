//! `no-lost-writes` and `no-lost-updates`: acknowledged writes that are gone at the end.

use super::key_log::{Follows, KeyLog, NEVER, Write, follows};
use super::tally::Tally;
use super::{Role, Witness};
use crate::history::{OpId, ValueId};

#[derive(Default)]
pub(super) struct Lost {
    pub writes: Tally,
    pub updates: Tally,
    /// For each value: [`NEVER`] if it remains, or else the last reply that gave it to a later write as context.
    excused_until: Vec<u32>,
}

/// The two latest acknowledgements of some writes, so that a write can be compared with all the others.
#[derive(Default)]
struct LatestTwo {
    first: (u32, Option<OpId>),
    second: u32,
}

impl LatestTwo {
    fn add(&mut self, write: &Write) {
        self.second = self.second.max(self.first.0.min(write.acknowledged));
        self.first = self.first.max((write.acknowledged, write.op));
    }

    /// Whether all of them but `write` itself are older than it.
    fn older_than(&self, write: &Write) -> bool {
        (if self.first.1 == write.op {
            self.second
        } else {
            self.first.0
        }) < write.invoked
    }
}

impl Lost {
    pub fn check(&mut self, log: &KeyLog<'_>) {
        let Some(remaining) = log.history.final_values(log.key) else {
            return;
        };
        if log.writes.len() == 1 {
            return;
        }
        self.excused_until.clear();
        self.excused_until.resize(log.value_count(), 0);
        for number in remaining.iter().filter_map(|&value| log.number(value)) {
            self.excused_until[number] = NEVER;
        }
        self.lost_writes(log, remaining);
        self.lost_updates(log, remaining);
    }

    fn lost_writes(&mut self, log: &KeyLog<'_>, remaining: &[ValueId]) {
        let history = log.history;
        let survivor = log.newest_explanation(remaining, NEVER);
        let last_delete = log
            .newest_explanation(&[ValueId::ABSENT], NEVER)
            .map_or(0, |delete| delete.acknowledged);
        let elements = history.final_elements(log.key);
        for (id, write) in acknowledged(log) {
            let lost = match elements
                .and_then(|elements| Some((elements, history.number(&history[id])?)))
            {
                Some((elements, element)) => elements.binary_search(&element).is_err(),
                // A write whose value remains is among the explanations, and so is not newer than them.
                None => survivor.is_some_and(|survivor| survivor.acknowledged < write.invoked),
            };
            if lost && (write.is_delete() || last_delete < write.invoked) {
                self.writes.offence(write.acknowledged, || {
                    witness(log, id, remaining, "yet it is gone at the end")
                });
            }
        }
    }

    fn lost_updates(&mut self, log: &KeyLog<'_>, remaining: &[ValueId]) {
        let keeps_siblings = log.history[log.history[log.key].bucket].always_allow_mult;
        // Writes that may replace what they never saw, and the last write whose context is unknown.
        let (mut blind, mut untraced) = (LatestTwo::default(), 0);
        for write in &log.writes {
            let Some(id) = write.op else { continue };
            let follows = follows(log.history, id);
            if write.is_delete() || (matches!(follows, Follows::Nothing) && !keeps_siblings) {
                blind.add(write);
            }
            match follows {
                Follows::Nothing => {}
                Follows::Anything => untraced = write.invoked,
                Follows::Reply(values, arrived) => {
                    for number in values.iter().filter_map(|&value| log.number(value)) {
                        self.excused_until[number] = self.excused_until[number].max(arrived);
                    }
                }
            }
        }
        for (id, write) in acknowledged(log).filter(|(_, write)| !write.is_delete()) {
            let excused = write.invoked < self.excused_until[write.value as usize].max(untraced);
            if !excused && blind.older_than(write) {
                let how = "and no later write had seen it, yet it is gone at the end";
                self.updates
                    .offence(write.acknowledged, || witness(log, id, remaining, how));
            }
        }
    }
}

fn acknowledged<'a>(log: &'a KeyLog<'_>) -> impl Iterator<Item = (OpId, &'a Write)> {
    log.writes
        .iter()
        .filter(|write| write.acknowledged != NEVER)
        .filter_map(|write| Some((write.op?, write)))
}

fn witness(log: &KeyLog<'_>, lost: OpId, remaining: &[ValueId], how: &str) -> Witness {
    let history = log.history;
    let (write, rest) = (history.describe(lost), history.describe_values(remaining));
    let survivor = log
        .newest_explanation(remaining, NEVER)
        .and_then(|write| write.op);
    Witness::on(
        history,
        log.key,
        &format!("{write} was acknowledged, {how}, when the key reads as {rest}"),
    )
    .with(Role::Lost, [lost])
    .with(Role::Survivor, survivor)
}
