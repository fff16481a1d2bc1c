//! The freshness of counters, sets and maps, whose values do not tell which updates they have.
//! The simulator's record does.

use ringsim_store::Map;

use super::{CHECKS, Misses, sort_completions};
use crate::check::evidence::Evidence;
use crate::check::fates::{Fates, Place};
use crate::history::{ClientId, Kind, OpId};

/// Some writes that a read must not go behind.
#[derive(Default)]
struct Floor {
    /// The furthest update in each chain, and the operation that told of it.
    updates: Vec<(Place, OpId)>,
    /// The delete or put that began last.
    replacement: Option<OpId>,
}

/// A successful read, and what its state had.
struct Seen<'a> {
    fates: &'a Fates<'a>,
    read: OpId,
    reach: &'a [Place],
}

impl Floor {
    fn raise(&mut self, places: &[Place], by: OpId) {
        for &place in places {
            match self.updates.iter_mut().find(|it| it.0.chain == place.chain) {
                Some(known) if known.0.position >= place.position => {}
                Some(known) => *known = (place, by),
                None => self.updates.push((place, by)),
            }
        }
    }

    fn add_write(&mut self, fates: &Fates<'_>, write: OpId) {
        match fates.lineage.places(write) {
            [] => self.replacement = self.replacement.max(Some(write)),
            places => self.raise(&places[..1], write),
        }
    }

    /// The updates that the read lacks. Those that are gone for good are dropped on the way.
    fn lacking(&mut self, seen: &Seen<'_>) -> impl Iterator<Item = (Place, OpId)> {
        let (fates, began) = (seen.fates, seen.fates.history[seen.read].invoked);
        let write = |place| fates.lineage.write_at(place);
        self.updates
            .retain(|it| !seen.is_cleared_by(write(it.0), began));
        (self.updates.iter().copied()).filter(move |it| seen.lacks(write(it.0)))
    }

    /// The delete or put, if all that the read returned is older. One tombstone is as good as another.
    fn outdating(&self, seen: &Seen<'_>) -> Option<OpId> {
        let (history, by) = (seen.fates.history, self.replacement?);
        let shown = history.shown.of(seen.read);
        let is_outdated = shown.iter().all(|&it| seen.fates.is_older(it, by))
            && shown.iter().any(|&it| history[it].kind != Kind::Delete);
        is_outdated.then_some(by)
    }
}

impl Seen<'_> {
    fn is_cleared_by(&self, update: OpId, event: u32) -> bool {
        (self.fates.get(update).and_then(|it| it.cleared)).is_some_and(|began| began < event)
    }

    /// Whether the state is without `update`, and no delete or put accounts for that.
    fn lacks(&self, update: OpId) -> bool {
        let (fates, history) = (self.fates, self.fates.history);
        let accounts =
            |&it: &OpId| fates.lineage.places(it).is_empty() && !fates.is_older(it, update);
        !fates.lineage.has(self.reach, update)
            && !self.is_cleared_by(update, history[self.read].completed)
            && !history.shown.of(self.read).iter().any(accounts)
    }

    /// The first update up to `last` that it lacks, and that was acknowledged before it began.
    fn first_missed(&self, last: Place) -> Option<OpId> {
        let history = self.fates.history;
        let mut beyond = self.fates.lineage.beyond(self.reach, last).iter().copied();
        beyond.find(|&it| history[it].acknowledged() < history[self.read].invoked && self.lacks(it))
    }
}

pub(in crate::check) fn check_data_type(fates: &Fates<'_>, ops: &[OpId], evidence: &mut Evidence) {
    let (history, lineage) = (fates.history, &fates.lineage);
    let reach = |read| lineage.reach(history.shown.of(read).iter().copied());
    let mut completions = Vec::new();
    sort_completions(history, ops, &mut completions);
    let mut completions = completions.into_iter().peekable();
    let (mut floor, mut acknowledgements) = (Floor::default(), Vec::new());
    // What each client has written, and what it has read.
    let mut sessions: Map<ClientId, (Floor, Floor)> = Map::default();
    for &read in ops.iter().filter(|&&op| history[op].kind.reads_a_key()) {
        evidence.apply(&CHECKS, history[read].is_ok());
        if !history[read].is_ok() {
            continue;
        }
        while let Some((at, id)) = completions.next_if(|it| it.0 < history[read].invoked) {
            let (wrote, saw) = sessions.entry(history[id].client).or_default();
            if history[id].kind.writes() {
                acknowledgements.push(at);
                floor.add_write(fates, id);
                wrote.add_write(fates, id);
            } else {
                saw.raise(&reach(id), id);
            }
        }
        let reach = &reach(read);
        let seen = &Seen { fates, read, reach };
        let (wrote, saw) = sessions.entry(history[read].client).or_default();
        let outdating = floor.outdating(seen);
        let missed = floor.lacking(seen).filter_map(|it| seen.first_missed(it.0));
        let first = missed
            .chain(outdating)
            .min_by_key(|&it| history[it].completed);
        let since = |it: OpId| acknowledgements.partition_point(|&at| at < history[it].completed);
        let own = wrote.lacking(seen).next().map(|it| it.1);
        let misses = Misses {
            read,
            returned: None,
            acknowledged: first.map(|it| (it, acknowledgements.len() - since(it))),
            own: own.or(wrote.outdating(seen)),
            seen: (saw.lacking(seen).next()).map(|it| (lineage.write_at(it.0), it.1)),
        };
        evidence.reads += 1;
        misses.report(history, fates.key, evidence);
    }
}
