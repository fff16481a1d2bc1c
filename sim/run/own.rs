//! The record of users' own code: what it found wrong, what it printed, and the turns that it took.

use std::collections::BTreeMap;

use itertools::Itertools;
use ringsim_store::Map;
use serde::Serialize;
use serde_json::json;

use super::{Remark, Sim};
use crate::check::{Check, Checks, Involved, Role, Verdict, Witness};
use crate::history::{ClientId, History, KeyId, OpId};
use crate::scenario::{Place, Step, Turn};
use crate::words::clipped;

/// The most that is kept of what one client prints: its end.
pub(crate) const OUTPUT_BYTES: usize = 64 << 10;
/// How many of the last requests of code that fails are remembered.
const TRAIL: usize = 200;

/// What users' own code did in a run.
#[derive(Clone, Debug, Default)]
pub struct Own {
    /// What each script client and each process printed, if anything.
    pub output: Vec<Printed>,
    /// The scripts' turns, each with its workload's place from 0, if a journal was asked for.
    pub(crate) turns: Vec<(usize, Turn)>,
    /// One of each kind of request that those turns made, by its bucket, action and parameters.
    pub(super) requests: Map<String, Step>,
    /// For each violated check, what the code had asked of the store when it first failed.
    pub(crate) trails: BTreeMap<Check, Trail>,
    pub(super) findings: Checks,
    /// Whether the history of the run has been taken, so that later requests are not in it.
    pub(super) has_ended: bool,
}

/// What one client printed.
#[derive(Clone, Debug, Serialize)]
pub struct Printed {
    /// Its name in the history.
    pub client: String,
    /// The end of its output.
    pub text: String,
}

/// The last requests of some code that failed. Those of an invariant are not in the run's history,
/// and nor are the keys that only it used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    pub client: String,
    /// Their keys, the latest first.
    pub keys: Vec<KeyId>,
    /// Each with its answer, in words.
    pub requests: Vec<(OpId, String)>,
}

impl Own {
    /// Notes that `check` has had something to judge.
    pub(crate) fn apply(&mut self, check: Check) {
        self.findings.entry(check).or_default();
    }

    pub(crate) fn print(&mut self, client: &str, text: &str) {
        if text.is_empty() {
            return;
        }
        let at = self.output.iter().position(|it| it.client == client);
        let at = at.unwrap_or_else(|| {
            let (client, text) = (client.to_owned(), String::new());
            self.output.push(Printed { client, text });
            self.output.len() - 1
        });
        let kept = &mut self.output[at].text;
        kept.push_str(text);
        if kept.len() > 2 * OUTPUT_BYTES {
            kept.drain(..kept.ceil_char_boundary(kept.len() - OUTPUT_BYTES));
        }
    }

    /// The last lines of a few clients' output, each after its client's name. Those that failed
    /// come last.
    pub(crate) fn shown_output(&self) -> Vec<String> {
        const CLIENTS: usize = 8;
        const LINES: usize = 20;
        const WIDTH: usize = 300;
        let has_failed = |it: &&Printed| self.trails.values().any(|own| own.client == it.client);
        let shown = self.output.iter().sorted_by_key(has_failed).tail(CLIENTS);
        let lines = shown.flat_map(|Printed { client, text }| {
            let line = move |it: &str| format!("{client}| {}", clipped(it, WIDTH));
            text.lines().tail(LINES).map(line)
        });
        lines.collect()
    }
}

impl Sim {
    /// The warning that users' own code never used a bucket that the profile names.
    pub(super) fn unused_bucket(&self, history: &History) -> Option<Remark> {
        let scenario = self.scenario();
        let profile = (scenario.origin.profile.as_ref()).filter(|_| scenario.has_own_clients())?;
        let is_used = |name: &str| history.buckets().iter().any(|it| it.label() == name);
        let bucket = profile.buckets.keys().find(|it| !is_used(it))?;
        let message = format!(
            "no request was for the bucket `{bucket}` of `{}`",
            profile.name
        );
        Some(Remark::new(Place(None), message))
    }

    /// Notes the kind of a script client's request, if a journal is kept.
    pub(super) fn note_request(&self, step: &Step) {
        if self.recorder().journal.is_some() && !self.own().has_ended {
            let kind = json!([
                step.bucket_type,
                step.bucket,
                step.action.name(),
                step.params
            ]);
            (self.own().requests.entry(kind.to_string())).or_insert_with(|| step.clone());
        }
    }

    /// Enters a violation of `check` by code that has been `client` since the operation `first`.
    /// `text` says what happened, and `symptom` is the part that all such failures share.
    pub(crate) fn offence(
        &self,
        check: Check,
        (client, first): (ClientId, usize),
        text: String,
        symptom: String,
    ) {
        let mut own = self.own();
        let finding = own.findings.entry(check).or_default();
        (finding.verdict, finding.count) = (Verdict::Violated, finding.count + 1);
        if finding.witness.is_some() {
            return;
        }
        let history = &self.recorder().history;
        let ops = (first..history.ops().len()).map(|it| OpId(it as u32));
        let ops = Vec::from_iter(ops.filter(|&op| history[op].client == client).tail(TRAIL));
        let role = Role::Related;
        let known = ops.iter().filter(|_| !own.has_ended).tail(8);
        let operations = known.map(|&op| Involved { op, role }).collect();
        own.findings.entry(check).or_default().witness = Some(Witness {
            text,
            symptom: Some(symptom),
            operations,
            ..Witness::default()
        });
        let keys = ops.iter().rev().filter_map(|&op| history[op].key());
        let trail = Trail {
            client: history.client_name(client).to_owned(),
            keys: ringsim_store::Set::from_iter(keys).into_iter().collect(),
            requests: ops.iter().map(|&op| (op, history.account(op))).collect(),
        };
        own.trails.insert(check, trail);
    }
}
