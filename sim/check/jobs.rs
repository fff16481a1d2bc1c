//! `jobs-exact`: a job's answer comes from values that were current at some time during it.

use std::ops::Range;

use ringsim_store::{Map, Set};

use super::lifetimes::{Lifetimes, Version};
use super::tally::Tally;
use super::{Finding, Role, Witness};
use crate::history::{Answer, History, KeyId, OpId, ValueId};

/// How many partial sums one job's check may try.
const STEPS_PER_JOB: usize = 2_000_000;

enum Judgement {
    Exact,
    /// What the job did wrong, and the key and writes concerned if there is one.
    Wrong(String, Option<(KeyId, Vec<OpId>)>),
    OutOfSteps,
}

struct Judge<'a, 'h> {
    history: &'h History,
    lifetimes: &'a mut Lifetimes<'h>,
    inputs: Vec<KeyId>,
    instants: Range<u32>,
}

pub(super) fn check<'h>(history: &'h History, mut lifetimes: Lifetimes<'h>) -> Finding {
    let mut tally = Tally::default();
    for (id, op) in history.iter() {
        let Some((job, Some(answer))) = history.job(op).map(|job| (job, &job.answer)) else {
            continue;
        };
        let inputs = job
            .inputs
            .clone()
            .unwrap_or_else(|| lifetimes.keys_of(job.bucket).to_vec());
        let mut judge = Judge {
            history,
            lifetimes: &mut lifetimes,
            inputs,
            instants: op.invoked..op.completed,
        };
        let witness = |what: &str| {
            Witness::new(&format!("{} {what}", history.describe(id))).with(Role::Read, [id])
        };
        match judge.answer(answer) {
            Judgement::Exact => {}
            Judgement::Wrong(what, None) => tally.offence(op.completed, || witness(&what)),
            Judgement::Wrong(what, Some((key, writes))) => {
                tally.offence(op.completed, || {
                    witness(&what)
                        .about(history, key)
                        .with(Role::Missed, writes)
                });
            }
            Judgement::OutOfSteps => tally.undecided(op.completed, || {
                witness("has too many possible sums to try")
            }),
        }
    }
    tally.finish()
}

fn value(history: &History, version: &Version) -> ValueId {
    version.op.map_or(ValueId::ABSENT, |op| history[op].value)
}

fn may_be_absent(versions: &[Version], instants: &Range<u32>) -> bool {
    versions
        .iter()
        .any(|version| !version.exists && version.latest_until > instants.start)
}

impl Judge<'_, '_> {
    fn answer(&mut self, answer: &Answer) -> Judgement {
        match answer {
            Answer::Values(pairs) => self.values(pairs),
            Answer::Sum(sum) => self.sum(*sum),
            Answer::Count(count) => self.count(*count),
        }
    }

    fn values(&mut self, pairs: &[(KeyId, ValueId)]) -> Judgement {
        let history = self.history;
        let mut returned: Map<KeyId, Vec<ValueId>> = Map::default();
        for &(key, value) in pairs {
            returned.entry(key).or_default().push(value);
        }
        for &key in &self.inputs {
            let siblings = returned.swap_remove(&key).unwrap_or_default();
            let mut values = siblings.clone();
            values.retain(|&value| value != ValueId::ABSENT);
            let versions = self.lifetimes.during(key, &self.instants);
            let copies = |wanted: ValueId| {
                versions
                    .iter()
                    .filter(|version| value(history, version) == wanted)
                    .count()
            };
            let repeated = |wanted: &ValueId| {
                values.iter().filter(|&other| other == wanted).count() > copies(*wanted).max(1)
            };
            // Without dots, a store keeps replaced values as siblings of the current one.
            let allow_mult = history[history[key].bucket].ever_allow_mult;
            let excused = allow_mult && siblings.iter().any(|&value| copies(value) > 0);
            let name = || history.describe_key(key);
            let what = if values.is_empty() && !may_be_absent(versions, &self.instants) {
                format!("left out {}, which existed throughout", name())
            } else if let Some(&wrong) =
                values.iter().find(|&&value| copies(value) == 0 && !excused)
            {
                format!(
                    "gave {} for {}, which it did not hold at any time during the job",
                    history.describe_values(&[wrong]),
                    name()
                )
            } else if values.len() > 1 && (!allow_mult || values.iter().any(repeated)) {
                format!("counted {} {} times", name(), values.len())
            } else {
                continue;
            };
            return Judgement::Wrong(
                what,
                Some((
                    key,
                    versions
                        .iter()
                        .filter_map(|version| version.op)
                        .take(1)
                        .collect(),
                )),
            );
        }
        returned.retain(|_, values| values.iter().any(|&value| value != ValueId::ABSENT));
        returned.first().map_or(Judgement::Exact, |(&key, _)| {
            Judgement::Wrong(
                format!(
                    "gave {}, which is not one of its inputs",
                    history.describe_key(key)
                ),
                Some((key, Vec::new())),
            )
        })
    }

    fn count(&mut self, count: i64) -> Judgement {
        let (mut low, mut high) = (0, 0);
        for &key in &self.inputs {
            let versions = self.lifetimes.during(key, &self.instants);
            low += i64::from(!may_be_absent(versions, &self.instants));
            high += i64::from(versions.iter().any(|version| version.exists));
        }
        if (low..=high).contains(&count) {
            return Judgement::Exact;
        }
        Judgement::Wrong(
            format!(
                "counted {count} keys, but {} existed during it",
                between(low.into(), high.into())
            ),
            None,
        )
    }

    /// Picks one number for each key so that they add up to `sum`.
    fn sum(&mut self, sum: i64) -> Judgement {
        let history = self.history;
        // The least possible sum, and what each key that changed may add to it.
        let (mut least, mut choices) = (0, Vec::new());
        for &key in &self.inputs {
            let versions = self.lifetimes.during(key, &self.instants).iter();
            let numbers = versions.map(|version| {
                i128::from(history.value_number(value(history, version)).unwrap_or(0))
            });
            let lowest = numbers.clone().min().unwrap_or(0);
            least += lowest;
            if numbers.clone().any(|number| number != lowest) {
                let mut extras: Vec<_> = numbers.map(|number| number - lowest).collect();
                extras.sort_unstable();
                extras.dedup();
                choices.push(extras);
            }
        }
        let mut room: i128 = choices.iter().filter_map(|extras| extras.last()).sum();
        let range = between(least, least + room);
        let mut missing: Set<i128> = Set::from_iter([i128::from(sum) - least]);
        let mut steps = 0;
        // Large choices first, so that the bounds soon rule most partial sums out.
        choices.sort_by_key(|extras| std::cmp::Reverse(extras.last().copied()));
        for extras in &choices {
            steps += missing.len() * extras.len();
            if steps > STEPS_PER_JOB {
                return Judgement::OutOfSteps;
            }
            room -= extras.last().unwrap_or(&0);
            let next = missing
                .iter()
                .flat_map(|rest| extras.iter().map(move |extra| rest - extra));
            missing = next.filter(|rest| (0..=room).contains(rest)).collect();
        }
        if missing.contains(&0) {
            return Judgement::Exact;
        }
        Judgement::Wrong(
            format!(
                "gave a sum of {sum}, which no choice of the values during it makes: they add up to {range}"
            ),
            None,
        )
    }
}

fn between(low: i128, high: i128) -> String {
    if low == high {
        low.to_string()
    } else {
        format!("between {low} and {high}")
    }
}
