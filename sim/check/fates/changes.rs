//! The fates of changes to counters, sets and maps, and of a `set` workload's elements.
//!
//! A change lives on in the writes that build on it. So it is replaced if one of those was meant to
//! be, and is otherwise lost with the last of them. Since changes do not conflict, that is a lost write.
//! Only assignments to a register do, and can be lost updates.

use super::effects::{Effect, Effects};
use super::{End, Fate, Fates, Loss};
use crate::history::{Data, Kind, OpId};

impl Fates<'_> {
    /// The element that a put adds to a set.
    pub(super) fn element(&self, write: OpId) -> Option<i64> {
        let op = &self.history[write];
        let is_set = self.history[self.key].data == Data::Set && op.kind == Kind::Write;
        is_set.then(|| self.history.number(op))?
    }

    pub(super) fn settle_addition(&mut self, at: usize, element: i64) -> Fate {
        let elements = self.history.final_elements(self.key).unwrap_or_default();
        match elements.binary_search(&element) {
            Ok(_) => Fate::Kept,
            Err(_) => self.if_gone(at),
        }
    }

    /// The fate of a change, were it not in the final state.
    fn if_gone(&mut self, at: usize) -> Fate {
        let (end, change) = (self.end(at), &mut self.writes[at]);
        let loss = match end {
            End::Replaced(by) => {
                change.cleared = Some(change.cleared.map_or(by, |other| other.min(by)));
                return Fate::Replaced;
            }
            _ if change.cleared.is_some() => return Fate::Replaced,
            End::Lost(loss) => loss,
            End::Overwritten(by) => Loss::GaveWay(by),
        };
        Fate::LostWrite(change.lost_with.get_or_insert((change.op, loss)).1)
    }

    /// Passes what became of one change on to an earlier one that it built on.
    pub(super) fn carry(&mut self, from: usize, to: usize) {
        let (later, earlier) = (self.writes[from], &mut self.writes[to]);
        earlier.cleared = earlier.cleared.into_iter().chain(later.cleared).min();
        earlier.lost_with = later.lost_with.or(earlier.lost_with);
    }

    /// Gives the updates of a data type their fates.
    pub(super) fn settle_updates(&mut self) {
        let (history, key) = (self.history, self.key);
        if !history[key].data.is_joined() {
            return;
        }
        let applied = self.applied.get(key.index()).to_vec();
        self.lineage = applied.iter().collect();
        let writes = applied.iter().map(|it| it.write);
        let kept = (self.lineage).reach(writes.clone().filter(|&it| history.endings.is_kept(it)));
        let effects = Effects::new(self, writes);
        for update in applied.iter().rev() {
            let (id, Some(at)) = (update.write, self.position(update.write)) else {
                continue;
            };
            // Where an actor forgot this update and went on, a merge may have kept parts of it.
            let is_joined = self.lineage.has(&kept, id);
            let rival = self.lineage.tip(&kept, update.line);
            let is_unaware = |by: OpId| {
                let seen = |read| self.lineage.reach(history.shown.of(read).iter().copied());
                (history[by].context_source()).is_some_and(|it| !self.lineage.has(&seen(it), id))
            };
            let effect =
                (is_joined || rival.is_some()).then(|| effects.of(id, is_joined, is_unaware));
            let mut if_gone = self.if_gone(at);
            let change = &mut self.writes[at];
            if let (Fate::LostWrite(loss), Some(Effect::Lacking(instead))) = (&mut if_gone, effect)
                && (is_joined || *loss == Loss::Missing)
            {
                let instead = instead.or(rival.filter(|_| !is_joined));
                *loss = instead.map_or(Loss::Missing, Loss::GaveWay);
                change.lost_with = Some((id, *loss));
            }
            change.fate = match effect {
                Some(Effect::Shown) => Fate::Kept,
                Some(Effect::Overridden) => Fate::Replaced,
                Some(Effect::Overwritten(by)) => Fate::LostUpdate(by),
                Some(Effect::Lacking(_)) | None => if_gone,
            };
            if let Some(earlier) = update.after.and_then(|it| self.position(it)) {
                self.carry(at, earlier);
            }
        }
    }
}
