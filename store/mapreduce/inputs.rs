//! Starts a job or a walk: reads what its plan needs, and then produces its inputs.

use std::sync::Arc;

use serde_json::json;

use super::outbox::Items;
use super::run::Run;
use super::{Input, Inputs, JobError, Pipeline, Submission, Walk};
use crate::index::{Hit, Over, Scan};
use crate::job::functions::Call;
use crate::job::plan::{self, Plan, Sources, Stage};
use crate::object::Key;
use crate::props::{Params, Quorum};
use crate::protocol::trace::Sequel;
use crate::protocol::{Caller, Cx, DEFAULT_TIMEOUT, Error, Owner, RequestId, Response};
use crate::time::nanos;

/// What a [`Run`] was asked to do.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// A job, and the stored functions that have been read for it so far.
    Job(Arc<Submission>, Sources),
    Walk(Arc<Walk>),
}

impl Origin {
    pub fn submission(&self) -> Option<&Arc<Submission>> {
        match self {
            Origin::Job(submission, _) => Some(submission),
            Origin::Walk(_) => None,
        }
    }
}

fn source_text(response: &Response) -> Result<Arc<str>, String> {
    match response {
        Response::Found(object) => match object.siblings() {
            [only] => str::from_utf8(&only.content.value)
                .map(Into::into)
                .map_err(|_| "it is not UTF-8".into()),
            _ => Err("it has siblings".into()),
        },
        other => Err(other.error().unwrap_or(&Error::NotFound).to_string()),
    }
}

/// Picks a live vnode for the reduce phases.
fn plan_for(stages: Vec<Stage>, cx: &Cx) -> Arc<Plan> {
    let (ring, draw) = (cx.ring(), cx.cause().named("reducer"));
    let first = ring.after(0, draw.below(ring.size() as u64) as usize);
    let mut partitions = (0..ring.size()).map(|step| ring.after(first, step));
    let live = partitions.find(|&partition| cx.up.contains(ring.owner(partition)));
    let reducer = live.unwrap_or(first);
    Arc::new(Plan { stages, reducer })
}

impl Pipeline<'_> {
    pub fn start_job(&mut self, submission: Arc<Submission>, caller: Caller, cx: &mut Cx) {
        if let Inputs::Keys(inputs) = &submission.job.inputs
            && inputs
                .iter()
                .any(|input| cx.catalog.props(input.key.bucket()).is_none())
        {
            return cx.answer(caller, Response::Refused(Error::NoType));
        }
        let id = cx.open(Owner::Jobs, nanos(submission.job.timeout));
        let run = Run::new(Origin::Job(submission, Sources::default()), caller);
        self.jobs.runs.insert(id, Box::new(run));
        self.prepare_job(id, cx);
    }

    pub fn start_walk(&mut self, walk: Arc<Walk>, caller: Caller, cx: &mut Cx) {
        let start = walk.start.clone();
        let r = cx.catalog.props_of(start.bucket()).n_val.min(2);
        let id = cx.open(Owner::Jobs, DEFAULT_TIMEOUT);
        let run = Run::new(Origin::Walk(walk), caller);
        self.jobs.runs.insert(id, Box::new(run));
        self.read_for_job(id, start, r, cx);
    }

    fn read_for_job(&mut self, id: RequestId, key: Key, r: u16, cx: &mut Cx) {
        let params = Params {
            r: Some(Quorum::Count(r)),
            ..Params::default()
        };
        let cause = cx.cause().with(key.position());
        cx.continue_as(cause, Sequel::Fetch);
        self.coordinator.get(key, &params, Caller::Job(id), cx);
    }

    /// Reads the next stored function or, with all of them read, sets the job going.
    fn prepare_job(&mut self, id: RequestId, cx: &mut Cx) {
        let Some(run) = self.job(id) else {
            return;
        };
        let Origin::Job(submission, sources) = &run.origin else {
            return;
        };
        let submission = submission.clone();
        if let Some((_, key)) = submission.job.unread_source(sources) {
            return self.read_for_job(id, key.clone(), 1, cx);
        }
        match plan::job_stages(&submission.job, sources, cx.functions) {
            Ok(stages) => run.plan = Some(plan_for(stages, cx)),
            Err(error) => return self.finish_job(id, error.into(), cx),
        }
        match self.start_inputs(id, &submission.job.inputs, cx) {
            Ok(()) => self.advance_job(id, cx),
            Err(refusal) => self.finish_job(id, refusal, cx),
        }
    }

    fn start_inputs(
        &mut self,
        id: RequestId,
        inputs: &Inputs,
        cx: &mut Cx,
    ) -> Result<(), Response> {
        let (mut keys, caller) = (Vec::new(), Caller::Job(id));
        let mut list = |over| {
            let scan = Scan {
                stream: true,
                ..Scan::new(over)
            };
            (self.scans.start(&scan, caller, cx).map(Some)).map_err(Response::Refused)
        };
        let scan = match inputs {
            Inputs::Bucket { bucket, .. } => list(Over::Keys(bucket.clone()))?,
            Inputs::Index(query) => list(Over::Index(query.clone()))?,
            Inputs::Search(query) => {
                let started = self.searches.start(query, caller, self.scans, cx);
                started.map_err(Response::Refused)?;
                // A search has one answer, so there is nothing to stop early.
                Some(RequestId::none())
            }
            Inputs::Keys(inputs) => {
                keys.clone_from(inputs);
                None
            }
            Inputs::Function { function, arg } => {
                let call = Call::new(function, Some(arg), cx.clock());
                let listed = cx.functions.reduce(call, Vec::new());
                let listed = listed.map_err(|error| JobError::Inputs(error.message))?;
                keys = Items::Values(listed).into_keys(0)?;
                None
            }
        };
        if let Some(run) = self.job(id) {
            (run.scan, run.unfed) = (scan, keys.into());
        }
        Ok(())
    }

    /// Takes the answer to a get, scan or search that a job or a walk made.
    pub fn on_response(&mut self, id: RequestId, response: Response, cx: &mut Cx) {
        let Some(run) = self.job(id) else {
            return;
        };
        match (&mut run.origin, response) {
            (Origin::Walk(walk), Response::Found(start)) => {
                let stages = plan::walk_stages(&walk.steps);
                let first = walk.steps.first().into_iter();
                run.unfed = first.flat_map(|step| step.links.follow(&start)).collect();
                run.plan = Some(plan_for(stages, cx));
                self.advance_job(id, cx);
            }
            (Origin::Job(submission, sources), response) if run.plan.is_none() => {
                let Some((phase, key)) = submission.job.unread_source(sources) else {
                    return;
                };
                match source_text(&response) {
                    Ok(text) => {
                        sources.insert(key.clone(), text);
                        self.prepare_job(id, cx);
                    }
                    Err(cause) => {
                        let message = format!("cannot read the function stored at {key}: {cause}");
                        self.finish_job(id, JobError::in_phase(phase, message).into(), cx);
                    }
                }
            }
            (_, Response::Chunk(hits)) => self.take_hits(id, &hits, cx),
            (_, Response::Page(page)) => {
                run.scan = None;
                self.take_hits(id, &page.hits, cx);
            }
            (_, Response::Searched(found)) => {
                run.scan = None;
                // Riak's search gives each key an empty object as its keydata.
                let keys = found.docs.into_iter().map(|doc| doc.key);
                run.unfed.extend(keys.map(|key| Input {
                    key,
                    keydata: Some(json!({})),
                }));
                self.advance_job(id, cx);
            }
            (_, other) => self.finish_job(id, other, cx),
        }
    }

    fn take_hits(&mut self, id: RequestId, hits: &[Hit], cx: &mut Cx) {
        let Some(run) = self.job(id) else {
            return;
        };
        let filter = match run.origin.submission().map(|it| &it.job.inputs) {
            Some(Inputs::Bucket { filter, .. }) => filter.as_ref(),
            _ => None,
        };
        for Hit { key, .. } in hits {
            match filter.map_or(Ok(true), |filter| filter.accepts(key.name())) {
                Ok(true) => run.unfed.push_back(key.clone().into()),
                Ok(false) => {}
                Err(error) => return self.finish_job(id, error.into(), cx),
            }
        }
        self.advance_job(id, cx);
    }
}
