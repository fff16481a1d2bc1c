//! Jepsen's set tests: nothing that was added is lost, and nothing else appears.

use ringsim_store::Map;

use super::{Assessment, conclude};
use crate::check::tally::Tally;
use crate::check::{Role, Witness};
use crate::history::file::{Collection, Imported, Reading, StaleReads};
use crate::words::counted;

type Set = Collection<u32, Vec<u32>>;

/// What is known of one element. Times are positions among all events.
struct Element {
    /// When it was first offered, by an add with any outcome.
    offered: u32,
    /// When an add or a read first showed it to be in the set, and that operation's line.
    known: (u32, u32),
    /// Whether that was an add.
    acknowledged: bool,
    /// Whether every add of it failed.
    refused: bool,
}

impl Element {
    const UNHEARD_OF: Element = Element {
        offered: u32::MAX,
        known: (u32::MAX, 0),
        acknowledged: false,
        refused: true,
    };
}

#[derive(Default)]
struct Sets {
    tally: Tally,
    /// Whether any element was read, or had to be.
    judged: bool,
    /// Acknowledged elements whose add did not end before the last read began, and which it lacks.
    unread: u64,
    /// Elements that were read although their adds failed.
    recovered: u64,
    stale_reads: u64,
}

pub(super) fn check(history: &Imported, keys: &[Set]) -> Assessment {
    let mut sets = Sets::default();
    for (set, key) in keys.iter().zip(0..) {
        let elements = sets.elements(history, key, set);
        sets.completeness(history, key, &set.reads, &elements);
    }
    let notes = [
        (
            sets.unread,
            "element",
            "could not be judged, for want of a read that began after the add; Jepsen's `set` checker would count that as a loss, and its `set-full` would not",
        ),
        (
            sets.recovered,
            "element",
            "appeared although the add had failed, which Jepsen's checkers allow too",
        ),
        (
            sets.stale_reads,
            "read",
            "lacked what was in the set by then, which only --stale-reads forbidden counts",
        ),
    ];
    let notes = notes.into_iter().filter(|note| note.0 > 0);
    let notes = notes.map(|(count, noun, rest)| format!("{} {rest}.", counted(count, noun)));
    let lack = (!sets.judged).then_some("no read succeeded after an add");
    conclude(sets.tally, lack, notes)
}

impl Sets {
    /// Gathers a set's elements, and counts those that were read before anything offered them.
    fn elements(&mut self, history: &Imported, key: u32, set: &Set) -> Map<u32, Element> {
        let mut elements = Map::default();
        for add in &set.adds {
            let element = elements.entry(add.value).or_insert(Element::UNHEARD_OF);
            element.offered = element.offered.min(add.invoked);
            element.refused &= add.failed;
            if add.acknowledged < element.known.0 {
                (element.known, element.acknowledged) = ((add.acknowledged, add.line), true);
            }
        }
        // Reads are in order of completion, so only an element's first can change anything.
        for read in &set.reads {
            for &value in &read.value {
                let element = elements.entry(value).or_insert(Element::UNHEARD_OF);
                self.judged = true;
                if element.known.0 < read.completed {
                    continue;
                }
                (element.known, element.acknowledged) = ((read.completed, read.line), false);
                if element.offered < read.completed {
                    self.recovered += u64::from(element.refused);
                    continue;
                }
                self.tally.offence(read.completed, || {
                    let clause = format!(
                        "the read invoked on line {} has {}, which nothing had added",
                        read.line,
                        history.describe_value(value)
                    );
                    Witness::in_file(history, key, &clause).with_line(Role::Read, read.line)
                });
            }
        }
        // What came from nowhere has been counted, and is not missed.
        elements
            .retain(|_, element| element.offered < element.known.0 && element.known.0 != u32::MAX);
        elements
    }

    /// Counts the elements that the last read lacks, and the other reads that lack any.
    fn completeness(
        &mut self,
        history: &Imported,
        key: u32,
        reads: &[Reading<Vec<u32>>],
        elements: &Map<u32, Element>,
    ) {
        let lacks =
            |read: &Reading<Vec<u32>>, value: &u32| read.value.binary_search(value).is_err();
        let witness = |read: &Reading<_>, which: &str, (&value, element): (&u32, &Element)| {
            let (how, role) = match element.acknowledged {
                true => ("the add", Role::Lost),
                false => ("the read", Role::EarlierRead),
            };
            let clause = format!(
                "{which} read, invoked on line {}, lacks {}, which {how} invoked on line {} had confirmed by then",
                read.line,
                history.describe_value(value),
                element.known.1
            );
            Witness::in_file(history, key, &clause)
                .with_line(Role::Read, read.line)
                .with_line(role, element.known.1)
        };

        let last = reads.iter().max_by_key(|read| read.invoked);
        for entry @ (value, element) in elements {
            match last {
                Some(last) if !lacks(last, value) => {}
                Some(last) if element.known.0 < last.invoked => {
                    self.judged = true;
                    self.tally
                        .offence(element.known.0, || witness(last, "the last", entry));
                }
                _ => self.unread += u64::from(element.acknowledged),
            }
        }

        let mut known: Vec<_> = elements.values().map(|element| element.known.0).collect();
        known.sort_unstable();
        let earlier = reads
            .iter()
            .filter(|read| last.is_some_and(|last| last.invoked != read.invoked));
        for read in earlier {
            let is_due = |element: &Element| element.known.0 < read.invoked;
            let is_due_value = |value: &&u32| elements.get(*value).is_some_and(is_due);
            let present = read.value.iter().filter(is_due_value).count();
            if present == known.partition_point(|&known| known < read.invoked) {
                continue;
            }
            if history.options.stale_reads == Some(StaleReads::Forbidden) {
                self.tally.offence(read.completed, || {
                    let missing = elements.iter().find(|it| is_due(it.1) && lacks(read, it.0));
                    witness(read, "a", missing.expect("it has fewer than were due"))
                });
            } else {
                self.stale_reads += 1;
            }
        }
    }
}
