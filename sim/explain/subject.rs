//! Picks what to explain.

use ringsim_store::{Bucket, Key, Request};

use crate::check::{Involved, Role};
use crate::history::{History, KeyId, Kind, OpId};
use crate::run::{Failure, Run, StepReport};
use crate::scenario::{Check, Error, Scenario, ScopedCheck, Step};
use crate::words::{counted, shortened};

/// What an explanation is about.
#[derive(Debug, Default)]
pub(super) struct Subject {
    pub check: Option<Check>,
    /// The position of the top-level step whose expectation was missed.
    pub step: Option<usize>,
    pub what: String,
    /// The offender comes first.
    pub ops: Vec<Involved>,
    pub key: Option<KeyId>,
}

/// The store's name for a key of the history.
pub(super) fn store_key(history: &History, key: KeyId) -> Key {
    let bucket = &history[history[key].bucket];
    let bucket_type = Some(bucket.bucket_type.to_vec().into());
    Bucket::typed(bucket_type, bucket.name.to_vec()).key(history.key_name(key).to_vec())
}

impl Subject {
    pub fn pick(
        scenario: &Scenario,
        run: &Run,
        asked: Option<ScopedCheck>,
    ) -> Result<Subject, Error> {
        let failure = Failure::pick(scenario, run, asked.map(Failure::Check))?;
        Ok(match &failure {
            Some(Failure::Check(check)) => Subject::of_check(run, check),
            Some(missed @ Failure::Step(_)) => Subject::of_step(scenario, run, missed),
            None => Subject::of_last(run),
        })
    }

    fn of_check(run: &Run, check: &ScopedCheck) -> Subject {
        let finding = run.finding(check).cloned().unwrap_or_default();
        let mut witness = finding.witness.clone().unwrap_or_default();
        if witness
            .op(Role::Lost)
            .is_some_and(|op| run.history[op].kind != Kind::Delete)
        {
            // What is left at the end may have come long after the loss, and had no part in it.
            witness.operations.retain(|it| it.role != Role::Survivor);
        }
        let times = match finding.count {
            0 | 1 => String::new(),
            count => format!(" {}, first here", counted(count, "time")),
        };
        let first_key = || (witness.operations.iter()).find_map(|it| run.history[it.op].key());
        Subject {
            check: Some(check.check),
            step: None,
            what: format!("{check} is violated{times}. {}", witness.text),
            key: witness.key_id.or_else(first_key),
            ops: witness.operations,
        }
    }

    /// The top-level step that is the `missed` one, or has it inside.
    fn of_step(scenario: &Scenario, run: &Run, missed: &Failure) -> Subject {
        let path = format!("{}.", missed.name());
        let contains = |step: &Step| path.starts_with(&format!("{}.", step.place));
        let mut steps = scenario.steps.iter().zip(&run.steps);
        let position = steps.position(|(step, report)| !report.met && contains(step));
        let Some(position) = position else {
            return Subject::of_last(run);
        };
        let step = &run.steps[position];
        let ended = step.started + (step.elapsed_ms * 1e6) as u64;
        let mut sent = run.journal.iter().rev();
        let own = sent.clone().find(|it| is_of(step, it.origin.cause.0));
        let op = own.or_else(|| sent.find(|it| run.history[it.op].start <= ended));
        let how = step.unmet.as_deref().or(missed.describe(run));
        Subject {
            step: Some(position),
            what: format!(
                "Step {} (`{}`) missed its expectation: {}.",
                position + 1,
                step.action,
                how.map_or("", |how| how.trim_end_matches('.'))
            ),
            ..Subject::around(run, op.map(|it| it.op))
        }
    }

    fn of_last(run: &Run) -> Subject {
        let mut what = String::from(match run.violations().is_empty() {
            true => "No check is violated.",
            false => "No check is violated, but for requests that were expected to fail.",
        });
        if let Some(miss) = run.misses.first() {
            what += &format!(" That misses an expectation: {}.", miss.message);
        }
        let last = run.journal.last();
        match last {
            None => what += " No client sent a request, so there is nothing to explain.",
            Some(sent) => {
                let mut steps = run.steps.iter().rev();
                let step = steps.find(|step| is_of(step, sent.origin.cause.0));
                what += &format!(" This is the story of the last request, {}", {
                    let text = run.history.describe(sent.op);
                    match sent.request {
                        Request::MapReduce(_) => text.replacen("request", "job", 1),
                        _ => text,
                    }
                });
                what += &step.map_or_else(String::new, |it| format!(", answered {}", answer(it)));
                what.push('.');
            }
        }
        Subject {
            what,
            ..Subject::around(run, last.map(|it| it.op))
        }
    }

    /// One operation, with its key. A scan borrows the last key that was used before it.
    fn around(run: &Run, op: Option<OpId>) -> Subject {
        let Some(op) = op else {
            return Subject::default();
        };
        let history = &run.history;
        let sent = run.journal.iter().rev().find(|sent| sent.op == op);
        let is_job = sent.is_some_and(|sent| matches!(sent.request, Request::MapReduce(_)));
        let mut earlier = history.ops()[..=op.index()].iter().rev();
        let role = match history[op].is_ok() {
            true => Role::Read,
            false => Role::Failed,
        };
        Subject {
            ops: vec![Involved { op, role }],
            key: earlier.find_map(|op| op.key()).filter(|_| !is_job),
            ..Subject::default()
        }
    }

    pub fn in_role(&self, role: Role) -> impl Iterator<Item = OpId> {
        let involved = self.ops.iter().filter(move |it| it.role == role);
        involved.map(|it| it.op)
    }

    pub fn has(&self, op: OpId) -> bool {
        self.ops.iter().any(|it| it.op == op)
    }
}

/// A request's cause is its step's, less the top bit.
fn is_of(step: &StepReport, cause: u64) -> bool {
    step.cause.0 << 1 == cause << 1
}

/// A step's answer in a few words.
pub(super) fn answer(step: &StepReport) -> String {
    let answer = &step.answer;
    let text = match (&answer.result, answer.values.len(), answer.keys.len()) {
        _ if answer.outcome != "ok" => answer.outcome.to_owned(),
        (Some(result), ..) => result.to_string(),
        (_, 1, 0) => answer.values[0].to_string(),
        (_, 0, 0) if !matches!(step.action, "keys" | "index") => "ok".to_owned(),
        (_, values @ 2.., 0) => counted(values as u64, "sibling"),
        (.., keys) => counted(keys as u64, "key"),
    };
    shortened(text.as_bytes())
}
