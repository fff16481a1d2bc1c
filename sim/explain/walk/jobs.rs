//! MapReduce jobs: where each input came from, and what their functions were given.

use itertools::Itertools;
use ringsim_store::{Object, Set};
use serde_json::Value;

use super::scans::reader;
use super::{Found, Walk};
use crate::explain::reason::{Mechanism, Reason};
use crate::explain::record::{mapped, node_of, placed, reduced, vnode_of};
use crate::explain::words::{json, some_of};
use crate::history::{KeyId, OpId, ValueId};
use crate::trace::What;
use crate::words::{counted, quoted};

impl Walk<'_> {
    pub(super) fn job(&self, op: OpId) -> Vec<Reason> {
        // A check names one key, and allows for what a job's own functions do.
        let is_checked = self.subject.check().is_some();
        let keys = self.subject.keys.keys().copied();
        let keys = keys.filter(|&it| !is_checked || Some(it) == self.subject.key);
        let mut found = self.by_cause(keys, |it, key| it.input(op, key));
        if !is_checked {
            found.extend(self.answer(move |it| it.not_found_inputs(op)));
            found.extend(self.answer(move |it| it.re_reduce(op)));
        }
        if found.is_empty() {
            found = self.answer(move |it| it.worker_lost(op));
        }
        if found.is_empty() {
            found = self.answer(move |it| it.stored_twice(op));
        }
        if found.is_empty() && !is_checked {
            found = self.answer(move |it| it.own_functions(op));
        }
        found
    }

    /// Why a job did not have the key's latest value, if its replicas were the cause.
    fn input(&self, job: OpId, key: KeyId) -> Found {
        let own = self.events.iter().copied().filter(|it| it.op == Some(job));
        let rows = (self.history.job(&self.history[job])).and_then(|it| it.answer.as_ref());
        let is_row = |&(id, value): &(KeyId, ValueId)| id == key && value != ValueId::ABSENT;
        let is_answered = rows.is_none_or(|it| it.iter().any(is_row));
        let is_gone = |it: &Option<Object>| it.as_ref().is_none_or(Object::is_tombstone);
        let (event, read) = match Vec::from_iter(own.clone().filter_map(mapped))[..] {
            [(event, read)] if is_answered || is_gone(&read.object) => (event, read),
            // Its listing may have left the key out.
            [] if reader(self, job)?.2.is_none() => return self.scanned(job, false, true),
            _ => return None,
        };
        // It takes the first copy that any primary has, which may have changed on the way.
        let (object, first) = (read.object.as_ref(), (read.partition, node_of(event)));
        let primaries = own.filter_map(placed).flat_map(|(_, it)| &it.replicas);
        let mut asked = Set::from_iter([first].into_iter().chain(primaries.map(vnode_of)));
        asked.retain(|vnode| self.copy(*vnode, event) == object);
        asked.truncate(if object.is_some() { 1 } else { usize::MAX });
        let mut answers = Vec::from_iter(asked.iter().map(|it| (*it, event, object)));
        let replaced = (self.past(event)).find(|it| asked.is_empty() && it.before == object);
        answers.extend(replaced.map(|it| (it.vnode, it.event, object)));
        self.behind(job, &answers, |_| true)
    }

    /// A put that is two of the siblings which a job mapped.
    fn stored_twice(&self, job: OpId) -> Found {
        let own = self.events.iter().copied().filter(|it| it.op == Some(job));
        let mut objects = own.filter_map(mapped).flat_map(|(_, it)| &it.object);
        let write = objects.find_map(|it| it.writes().duplicates().next())?;
        let [job, put] = [job, write].map(|it| self.name(it));
        self.say(format!(
            "{job} mapped {put} more than once, as siblings of each other"
        ));
        self.coordinated_twice(write)
    }

    /// Work that was lost with a node, or done again after it.
    fn worker_lost(&self, job: OpId) -> Found {
        let (began, end, name) = (self.of(job).next()?, self.end(job)?, self.name(job));
        let nodes = Set::from_iter(self.of(job).map(node_of));
        let noticed = self.between(began, end).filter(|event| match event.what {
            What::Noticed(peer) => nodes.contains(&peer) && nodes.contains(&node_of(event)),
            _ => false,
        });
        self.say(format!("{name} went on without a node: a job loses what such a node has taken, with no error, and sends elsewhere what it has not acknowledged"));
        self.tell([noticed.min_by_key(|it| it.node != began.node)?]);
        let own = self.events.iter().copied().filter(|it| it.op == Some(job));
        if !self.tell(own.filter(|it| mapped(it).is_some())) && self.key.is_some() {
            self.say("the key was never mapped");
        }
        self.obstacles(job, end);
        Some(Mechanism::WorkerLost)
    }

    /// A reduce function that was called again on its own output, if that changed the answer.
    fn re_reduce(&self, job: OpId) -> Found {
        let (mut calls, name) = (self.of(job).filter_map(reduced), self.name(job));
        let times = counted(calls.clone().count() as u64, "time");
        let inputs = counted(calls.clone().map(|(_, it)| it.fresh as u64).sum(), "input");
        self.say(format!("{name} called reduce {times} for {inputs}, each time with its last output among them (re-reduce)"));
        self.tell([calls.rfind(|(_, it)| it.inputs.len() > it.fresh)?.0]);
        self.say("a sum can take its own output, but a count takes all earlier batches for one element; the phase argument reduce_phase_only_1 makes it a single call");
        (!self.verdicts.clears_re_reduce).then_some(Mechanism::ReReduce)
    }

    /// Inputs that did not exist, and the markers that stood for them.
    fn not_found_inputs(&self, job: OpId) -> Found {
        let has_marker = |values: &[Value]| values.iter().any(|it| it.get("not_found").is_some());
        let missing = (self.of(job).filter_map(mapped)).filter(|(_, it)| has_marker(&it.outputs));
        let keys = some_of(missing.map(|(_, it)| quoted(it.key.name())));
        self.say(format!("the phase found no copy of {keys}, so it put out a `not_found` marker in place of mapping it"));
        let call = (self.of(job).filter_map(reduced)).find(|(_, it)| has_marker(&it.inputs));
        if let Some(outputs) = call.map(|(_, it)| json(&it.outputs)) {
            self.say(format!("reduce got that marker, and returned {outputs}"));
            self.say("Riak.filterNotFound takes markers out");
        }
        (!keys.is_empty()).then_some(Mechanism::NotFoundMarker)
    }

    /// What the functions gave, in a job to which the store did nothing odd.
    fn own_functions(&self, job: OpId) -> Found {
        let outputs = (self.of(job).filter_map(mapped)).map(|(_, it)| json(&it.outputs));
        let inputs = counted(outputs.clone().count() as u64, "input");
        let outputs = some_of(Set::from_iter(outputs));
        self.say("the record shows no mechanism of the store: the answer is what the job's own functions make of their inputs");
        (!outputs.is_empty())
            .then(|| self.say(format!("for its {inputs} the map gives {outputs}")));
        Some(Mechanism::Ordinary)
    }
}
