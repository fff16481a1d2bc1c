//! Which updates a state of a data type has, given the latest of each of its actors.

use ringsim_store::Map;
use ringsim_store::object::datatype::{Applied, Line};
use smallvec::SmallVec;

use crate::history::OpId;

/// An update's chain, and its position there. It stands for the earlier ones of the chain too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::check) struct Place {
    pub chain: usize,
    pub position: usize,
}

/// Updates of one line, each of which built on the one before.
struct Chain {
    line: Line,
    /// What the first built on, if its actor went back to an earlier state.
    base: Option<Place>,
    writes: Vec<OpId>,
}

/// The furthest place in each chain that a state has.
type Reach = SmallVec<[Place; 6]>;

/// The updates of one key.
#[derive(Default)]
pub(in crate::check) struct Lineage {
    chains: Vec<Chain>,
    /// A duplicated message applies an update more than once.
    places: Map<OpId, SmallVec<[Place; 1]>>,
}

impl<'a> FromIterator<&'a Applied> for Lineage {
    fn from_iter<I: IntoIterator<Item = &'a Applied>>(updates: I) -> Lineage {
        let mut lineage = Lineage::default();
        for &Applied { write, line, after } in updates {
            let before = after.map_or(&[][..], |after| lineage.places(after));
            let base = (before.iter().copied()).rfind(|it| lineage.chains[it.chain].line == line);
            let is_last = |it: &Place| it.position + 1 == lineage.chains[it.chain].writes.len();
            let chain = base
                .filter(is_last)
                .map_or(lineage.chains.len(), |it| it.chain);
            if chain == lineage.chains.len() {
                let writes = Vec::new();
                lineage.chains.push(Chain { line, base, writes });
            }
            let position = lineage.chains[chain].writes.len();
            lineage.chains[chain].writes.push(write);
            (lineage.places.entry(write).or_default()).push(Place { chain, position });
        }
        lineage
    }
}

impl Lineage {
    /// Where `write` was applied; nowhere, if it is no update.
    pub fn places(&self, write: OpId) -> &[Place] {
        self.places.get(&write).map_or(&[], |places| places)
    }

    pub fn write_at(&self, place: Place) -> OpId {
        self.chains[place.chain].writes[place.position]
    }

    /// What a state has, whose latest updates are `tips`.
    pub fn reach(&self, tips: impl Iterator<Item = OpId>) -> Reach {
        let mut reach = Reach::new();
        for &tip in tips.flat_map(|tip| self.places(tip)) {
            for place in std::iter::successors(Some(tip), |it| self.chains[it.chain].base) {
                match reach.iter_mut().find(|it| it.chain == place.chain) {
                    Some(known) => known.position = known.position.max(place.position),
                    None => reach.push(place),
                }
            }
        }
        reach
    }

    pub fn has(&self, reach: &[Place], write: OpId) -> bool {
        let covers = |far: &Place, it: &Place| far.chain == it.chain && far.position >= it.position;
        (self.places(write).iter()).any(|it| reach.iter().any(|far| covers(far, it)))
    }

    /// The latest update of `line` within `reach`.
    pub fn tip(&self, reach: &[Place], line: Line) -> Option<OpId> {
        let own = reach.iter().filter(|it| self.chains[it.chain].line == line);
        own.max_by_key(|it| it.chain).map(|it| self.write_at(*it))
    }

    /// The updates of a chain that are beyond `reach`, up to `last`.
    pub fn beyond(&self, reach: &[Place], last: Place) -> &[OpId] {
        let within = reach.iter().find(|it| it.chain == last.chain);
        let beyond = within.map_or(0, |it| it.position + 1)..=last.position;
        (self.chains[last.chain].writes.get(beyond)).unwrap_or_default()
    }
}
