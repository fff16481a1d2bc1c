//! Picks what to explain.

use ringsim_store::object::Rule;
use ringsim_store::{Bucket, Key, Map};

use super::own;
use crate::check::{Fate, Involved, Role, fates, scan_reports};
use crate::history::{Ending, History, KeyId, Kind, OpId};
use crate::run::{Failure, Run};
use crate::scenario::{Check, Scenario, ScopedCheck};
use crate::words::{counted, shortened};

/// How many keys are looked at in a run of steps alone, and for a job that no check has judged.
pub(super) const KEYS: usize = 4;
const KEYS_OF_A_JOB: usize = 100;

/// What an explanation is about.
#[derive(Debug, Default)]
pub(super) struct Subject {
    /// With none, it is the last request.
    pub failure: Option<Failure>,
    /// For a failure of users' own code: the store's check that the walk explains.
    pub part: Option<Check>,
    pub what: String,
    /// Whether it may be about how long a request took.
    pub is_timed: bool,
    /// The offender comes first.
    pub ops: Vec<Involved>,
    /// The key whose story is told.
    pub key: Option<KeyId>,
    /// All the keys that are looked at.
    pub keys: Map<KeyId, Key>,
    /// The keys that a scan got wrong, and those that changed under it, each with whether it is wrong.
    pub scanned: Map<KeyId, bool>,
}

impl Subject {
    /// The `note` follows what is said of a failure of users' own code.
    pub fn new(scenario: &Scenario, run: &Run, failure: Option<Failure>, note: &str) -> Subject {
        let mut subject = match &failure {
            Some(Failure::Check(check)) if check.check.is_own() => {
                Subject::of_own(run, check, note)
            }
            Some(Failure::Check(check)) => Subject::of_check(run, check),
            Some(Failure::Step(place)) => Subject::of_step(run, place).unwrap_or_default(),
            None => Subject::of_last(run),
        };
        let (history, offender) = (&run.history, subject.offender());
        subject.is_timed = match &failure {
            Some(step @ Failure::Step(_)) => {
                step.describe(run).is_some_and(|it| it.contains(" within "))
            }
            other => other.is_none(),
        };
        subject.failure = failure;
        subject.scanned = (offender.and_then(|op| scanned(history, op))).unwrap_or_default();
        subject.key = subject.key.or(subject.scanned.first().map(|it| *it.0));
        let wanted = match offender.map(|op| history[op].kind) {
            Some(Kind::Job | Kind::Other) if subject.check().is_none() => KEYS_OF_A_JOB,
            _ => KEYS * usize::from(scenario.workloads.is_empty()),
        };
        let own = Vec::from_iter(subject.key.iter().chain(subject.scanned.keys()).copied());
        let recent = history.ops().iter().rev().filter_map(|op| op.key());
        for (at, key) in own.iter().copied().chain(recent).enumerate() {
            if at < own.len() || subject.keys.len() < wanted {
                (subject.keys.entry(key)).or_insert_with(|| store_key(history, key));
            }
        }
        subject
    }

    fn of_check(run: &Run, check: &ScopedCheck) -> Subject {
        let finding = run.finding(check).cloned().unwrap_or_default();
        let mut witness = finding.witness.unwrap_or_default();
        if check.check == Check::CountersExact && witness.op(Role::Read).is_none() {
            // A counter that ends wrong is explained by an increment that is lost, if one is.
            let own = fates(&run.history).into_iter();
            let mut own = own.filter(|it| run.history[it.0].key() == witness.key_id);
            let lost = own.find(|it| matches!(it.1, Fate::LostWrite(_)));
            if let Some((op, _)) = lost {
                let dropped_for = run.history.endings.of(op).find_map(|it| match it {
                    Ending::GaveWay {
                        to,
                        rule: Rule::Arrival,
                    } => Some((to, Role::Survivor)),
                    _ => None,
                });
                let cast = [(op, Role::Lost)].into_iter().chain(dropped_for);
                witness.operations = cast.map(|(op, role)| Involved { op, role }).collect();
            }
        }
        let times = match finding.count {
            0 | 1 => String::new(),
            count => format!(" {}, first here", counted(count, "time")),
        };
        let first_key = || (witness.operations.iter()).find_map(|it| run.history[it.op].key());
        Subject {
            what: format!("{check} is violated{times}. {}", witness.text),
            key: witness.key_id.or_else(first_key),
            ops: witness.operations,
            ..Subject::default()
        }
    }

    fn of_own(run: &Run, check: &ScopedCheck, note: &str) -> Subject {
        let (what, history) = (Subject::of_check(run, check).what, &run.history);
        let what = format!("{}.{note}", what.trim_end_matches('.'));
        let trail = &run
            .own
            .trails
            .get(&check.check)
            .cloned()
            .unwrap_or_default();
        let Some((part, witness)) = own::stores_part(run, trail) else {
            let what = format!("{what} The store violated no check on the keys used.");
            return Subject::around(history, own::last_request(run, trail), what);
        };
        let first_key = || (witness.operations.iter()).find_map(|it| history[it.op].key());
        Subject {
            what: format!(
                "{what} The store's gravest anomaly on the keys used violates {part}. {}",
                witness.text
            ),
            part: Some(part),
            key: witness.key_id.or_else(first_key),
            ops: witness.operations,
            ..Subject::default()
        }
    }

    fn of_step(run: &Run, place: &str) -> Option<Subject> {
        let miss = run.misses.iter().find(|it| it.place.as_ref() == place)?;
        let (number, how) = (miss.place.top_level()?, miss.message.trim_end_matches('.'));
        // A `fill` answers with its first failure. A step that sends nothing follows a request.
        let (own, history) = (miss.ops.clone().map(OpId), &run.history);
        let mut puts = (own.clone()).take_while(|&op| history[op].kind == Kind::Write);
        let op = puts.find(|&op| !history[op].is_ok()).or(own.min());
        let op = op.or(miss.ops.start.checked_sub(1).map(OpId));
        let what = format!("Step {number} missed its expectation: {how}.");
        Some(Subject::around(history, op, what))
    }

    fn of_last(run: &Run) -> Subject {
        let mut what = String::from(match run.violations().is_empty() {
            true => "No check is violated.",
            false => "No check is violated, but for requests that were expected to fail.",
        });
        if let Some(miss) = run.misses.first() {
            what += &format!(" That misses an expectation: {}.", miss.message);
        }
        let last = run.history.iter().next_back().map(|it| it.0);
        what += &match last.map(|op| run.history.describe(op)) {
            None => " No client sent a request, so there is nothing to explain.".to_owned(),
            Some(last) => format!(" This is the story of the last request, {last}."),
        };
        Subject::around(&run.history, last, what)
    }

    fn around(history: &History, op: Option<OpId>, what: String) -> Subject {
        let role = match op.is_some_and(|op| history[op].is_ok()) {
            true => Role::Read,
            false => Role::Failed,
        };
        Subject {
            what,
            ops: Vec::from_iter(op.map(|op| Involved { op, role })),
            key: op.and_then(|op| history[op].key()),
            ..Subject::default()
        }
    }

    /// The store's check that is explained.
    pub fn check(&self) -> Option<Check> {
        self.part.or(self.violated().filter(|it| !it.is_own()))
    }

    /// The check that has failed.
    pub fn violated(&self) -> Option<Check> {
        match &self.failure {
            Some(Failure::Check(it)) => Some(it.check),
            _ => None,
        }
    }

    pub fn offender(&self) -> Option<OpId> {
        self.ops.first().map(|it| it.op)
    }

    pub fn named(&self, role: Role) -> Option<OpId> {
        Some(self.ops.iter().find(|it| it.role == role)?.op)
    }

    pub fn has(&self, op: OpId) -> bool {
        self.ops.iter().any(|it| it.op == op)
    }
}

fn scanned(history: &History, op: OpId) -> Option<Map<KeyId, bool>> {
    let bucket = history.scan(&history[op])?.query.bucket;
    let (_, report) = scan_reports(history, &[op]).pop()?;
    let ids = (0..history.keys().len() as u32).map(KeyId);
    let ids = ids.filter(|&id| history[id].bucket == bucket);
    let ids = Map::from_iter(ids.map(|id| (String::from_utf8_lossy(history.key_name(id)), id)));
    let wrong = [report.missing, report.deleted_earlier, report.repeated];
    let wrong = (wrong.into_iter()).flat_map(|it| it.keys.into_iter().map(|it| (it, true)));
    let all = wrong.chain(report.changed.keys.into_iter().map(|it| (it, false)));
    let with_id = |(name, wrong): (String, bool)| Some((*ids.get(&*name)?, wrong));
    all.map(with_id).collect()
}

/// The store's name for a key of the history.
pub(super) fn store_key(history: &History, key: KeyId) -> Key {
    let bucket = &history[history[key].bucket];
    let bucket_type = Some(bucket.bucket_type.to_vec().into());
    Bucket::typed(bucket_type, bucket.name.to_vec()).key(history.key_name(key).to_vec())
}

/// Each step's answer in a few words.
pub(super) fn answers(run: &Run) -> impl Iterator<Item = String> {
    run.steps.iter().map(|step| {
        let it = &step.answer;
        let text = match (&it.result, it.values.len(), it.keys.len()) {
            (Some(result), ..) => result.to_string(),
            (_, 0, 0) => it.outcome.to_owned(),
            (_, 1, 0) => it.values[0].to_string(),
            (_, values, 0) => counted(values as u64, "sibling"),
            (.., keys) => counted(keys as u64, "key"),
        };
        shortened(text.as_bytes())
    })
}
