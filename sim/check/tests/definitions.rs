//! On random histories, the checks accuse no ideal store, and count what their definitions say.

use std::path::Path;

use super::model_store::{Behaviour, ModelStore};
use crate::check::{Check, DEFAULT_STEPS, Verdict, analyse, check_imported};
use crate::history::file::{Format, Imported, Options};
use crate::history::{Data, History, KeyId, Kind, Op, Outcome, ValueId};

const SEEDS: u64 = 500;

#[test]
fn no_check_but_available_fires_on_an_ideal_store() {
    for (seed, behaviour) in
        (0..SEEDS).flat_map(|seed| [(seed, Behaviour::Refuses), (seed, Behaviour::KeepsSiblings)])
    {
        for (check, finding) in analyse(&ModelStore::run(seed, behaviour)).0 {
            let excused = check == Check::Available
                || (check == Check::Linearizable && behaviour == Behaviour::KeepsSiblings);
            assert!(
                excused || finding.judged().is_none_or(|it| it == Verdict::Holds),
                "{check}, {behaviour:?}, seed {seed}: {finding:?}"
            );
        }
    }
}

#[test]
fn a_written_history_has_the_verdict_of_its_run() {
    for (seed, behaviour) in
        (0..40).flat_map(|seed| [(seed, Behaviour::Refuses), (seed, Behaviour::Faulty)])
    {
        let history = ModelStore::run(seed, behaviour);
        let expected = &analyse(&history).0[&Check::Linearizable];
        for format in [Format::JsonLines, Format::Edn] {
            let mut file = Vec::new();
            history.write(format, &mut file).unwrap();
            let imported = Imported::parse(Path::new("h"), &file, &Options::default()).unwrap();
            let finding = check_imported(&imported, DEFAULT_STEPS).finding;
            assert_eq!(
                (finding.verdict, finding.count),
                (expected.verdict, expected.count),
                "seed {seed}"
            );
            assert_eq!(imported.operations, history.ops().len());
        }
    }
}

#[test]
fn counts_match_the_definitions_on_a_faulty_store() {
    let mut fired = ringsim_store::Set::default();
    for seed in 0..SEEDS {
        let history = ModelStore::run(seed, Behaviour::Faulty);
        for (check, finding) in analyse(&history).0 {
            let keys = (0..history.keys().len() as u32)
                .map(KeyId)
                .filter(|&key| history[key].data == Data::Register);
            let expected: Option<usize> = keys
                .map(|key| {
                    Plainly {
                        history: &history,
                        key,
                    }
                    .offences(check)
                })
                .sum();
            assert!(
                expected.is_none_or(|count| count as u64 == finding.count),
                "{check}, seed {seed}: {expected:?}, {finding:?}"
            );
            fired.extend((finding.count > 0).then_some(check));
        }
    }
    let quiet: Vec<_> = Check::ALL
        .into_iter()
        .filter(|check| !fired.contains(check))
        .collect();
    assert_eq!(
        quiet,
        [Check::Converges, Check::CountersExact, Check::ClientsPass]
    );
}

/// The definitions word for word, with no thought for speed.
struct Plainly<'a> {
    history: &'a History,
    key: KeyId,
}

impl<'a> Plainly<'a> {
    fn ops(&self) -> impl Iterator<Item = &'a Op> {
        self.history
            .ops()
            .iter()
            .filter(|op| op.key() == Some(self.key))
    }

    fn reads(&self) -> impl Iterator<Item = &'a Op> {
        self.ops().filter(|op| op.kind == Kind::Read && op.is_ok())
    }

    fn writes(&self) -> impl Iterator<Item = &'a Op> {
        self.ops()
            .filter(|op| op.kind.writes() && op.outcome != Outcome::Fail)
    }

    /// Whether `value`, seen by event `by`, has an explanation, and all of them pass `test`.
    fn explained_by(&self, value: ValueId, by: u32, test: impl Fn(Option<&Op>) -> bool) -> bool {
        let writes = self
            .writes()
            .filter(|write| write.value == value && write.invoked < by)
            .map(Some);
        let all: Vec<_> = writes
            .chain((value == ValueId::ABSENT).then_some(None))
            .collect();
        !all.is_empty() && all.into_iter().all(test)
    }

    /// `None` is the initial state.
    fn is_older(&self, write: Option<&Op>, than: &Op) -> bool {
        write.is_none_or(|write| {
            let is_it = |other: Option<&Op>| other.is_some_and(|it| it.invoked == write.invoked);
            let shows = |read: &Op| {
                self.history.returned(read).contains(&write.value)
                    && self.explained_by(write.value, read.completed, is_it)
            };
            write.acknowledged() < than.invoked
                || self
                    .reads()
                    .any(|read| read.completed < than.invoked && shows(read))
        })
    }

    fn all_older(&self, values: &[ValueId], by: u32, than: &Op) -> bool {
        values
            .iter()
            .all(|&value| self.explained_by(value, by, |write| self.is_older(write, than)))
    }

    fn behind(&self, read: &Op, write: &Op) -> bool {
        self.all_older(self.history.returned(read), read.completed, write)
    }

    fn offences(&self, check: Check) -> Option<usize> {
        let history = self.history;
        let missed =
            |read: &Op, write: &Op| write.acknowledged() < read.invoked && self.behind(read, write);
        let reads_where =
            |offends: &dyn Fn(&Op) -> bool| self.reads().filter(|read| offends(read)).count();
        Some(match check {
            Check::NoStaleReads => {
                reads_where(&|read| self.writes().any(|write| missed(read, write)))
            }
            Check::ReadYourWrites => reads_where(&|read| {
                self.writes()
                    .any(|write| write.client == read.client && missed(read, write))
            }),
            Check::MonotonicReads => reads_where(&|read| self.goes_back(read)),
            Check::NoFailedWritesRead => reads_where(&|read| {
                history
                    .returned(read)
                    .iter()
                    .any(|&value| self.only_refused(value, read))
            }),
            _ => return None,
        })
    }

    fn goes_back(&self, read: &Op) -> bool {
        let mut earlier = self
            .reads()
            .filter(|earlier| earlier.client == read.client && earlier.completed < read.invoked);
        earlier.any(|earlier| {
            let newer = |write: Option<&Op>| write.is_some_and(|write| self.behind(read, write));
            self.history
                .returned(earlier)
                .iter()
                .any(|&value| self.explained_by(value, earlier.completed, newer))
        })
    }

    fn only_refused(&self, value: ValueId, read: &Op) -> bool {
        let writes: Vec<_> = self
            .ops()
            .filter(|op| op.kind == Kind::Write && op.value == value && op.invoked < read.completed)
            .collect();
        !writes.is_empty()
            && writes.iter().all(|write| {
                self.history
                    .error(write)
                    .is_some_and(|error| error != "timeout")
            })
    }
}
