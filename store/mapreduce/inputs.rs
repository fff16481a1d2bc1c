//! Starts a job or a walk: reads what its plan needs, and then produces its inputs.

use std::sync::Arc;

use serde_json::json;

use super::outbox::Items;
use super::plan::{self, Plan, Sources, Stage};
use super::run::Run;
use super::{Action, Code, Input, Inputs, Job, JobError, Submission, Walk};
use crate::coordinator::{Caller, DEFAULT_TIMEOUT, Machine};
use crate::node::RequestId;
use crate::node::Sequel;
use crate::props::{Params, Quorum};
use crate::scan::{Hit, Over, Scan};
use crate::time::{Nanos, nanos};
use crate::{Error, Io, Key, Node, Object, Response};

/// What a [`Run`] was asked to do.
#[derive(Debug)]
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

impl Job {
    /// The first phase whose stored function is not in `sources`, and that function's key.
    fn unread_source(&self, sources: &Sources) -> Option<(usize, &Key)> {
        let mut phases = self.phases.iter().enumerate();
        phases.find_map(|(phase, spec)| match &spec.action {
            Action::Map(callee) | Action::Reduce(callee) => match &callee.code {
                Code::Stored(key) if !sources.contains_key(key) => Some((phase, key)),
                _ => None,
            },
            Action::Link(_) => None,
        })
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

impl Node {
    pub(crate) fn start_job(&mut self, submission: Arc<Submission>, caller: Caller, io: &mut Io) {
        if let Inputs::Keys(inputs) = &submission.job.inputs
            && inputs
                .iter()
                .any(|input| io.catalog.props(input.key.bucket()).is_none())
        {
            return self.answer(caller, Response::Refused(Error::NoType), io);
        }
        let timeout = nanos(submission.job.timeout);
        let id = self.open_run(
            Origin::Job(submission, Sources::default()),
            timeout,
            caller,
            io,
        );
        self.prepare_job(id, io);
    }

    pub(crate) fn start_walk(&mut self, walk: Arc<Walk>, caller: Caller, io: &mut Io) {
        let start = walk.start.clone();
        let r = io.catalog.props_of(start.bucket()).n_val.min(2);
        let id = self.open_run(Origin::Walk(walk), DEFAULT_TIMEOUT, caller, io);
        self.read_for_job(id, start, r, io);
    }

    fn open_run(
        &mut self,
        origin: Origin,
        timeout: Nanos,
        caller: Caller,
        io: &mut Io,
    ) -> RequestId {
        let deadline = io.now + timeout;
        let run = Machine::Job(Box::new(Run::new(origin, caller, deadline)));
        let id = self.pending.insert(run, deadline, io);
        self.jobs.running.insert(id);
        id
    }

    fn read_for_job(&mut self, id: RequestId, key: Key, r: u16, io: &mut Io) {
        let params = Params {
            r: Some(Quorum::Count(r)),
            ..Params::default()
        };
        io.continue_as(io.cause.with(key.position()), Sequel::Fetch);
        self.start_get(key, &params, Caller::Job(id), io);
    }

    /// Reads the next stored function or, with all of them read, sets the job going.
    fn prepare_job(&mut self, id: RequestId, io: &mut Io) {
        let Some(Origin::Job(submission, sources)) = self.job(id).map(|run| &run.origin) else {
            return;
        };
        let submission = submission.clone();
        if let Some((_, key)) = submission.job.unread_source(sources) {
            return self.read_for_job(id, key.clone(), 1, io);
        }
        let started = plan::job_stages(&submission.job, sources, io).and_then(|stages| {
            self.adopt_plan(id, stages, io);
            self.start_inputs(id, &submission.job.inputs, io)
        });
        match started {
            Ok(()) => self.advance_job(id, io),
            Err(error) => self.fail_job(id, error, io),
        }
    }

    /// Picks a live vnode for the reduce phases.
    fn adopt_plan(&mut self, id: RequestId, stages: Vec<Stage>, io: &Io) {
        let (ring, draw) = (&self.ring, io.cause.named("reducer"));
        let first = ring.after(0, draw.below(ring.size() as u64) as usize);
        let mut partitions = (0..ring.size()).map(|step| ring.after(first, step));
        let live = partitions.find(|&partition| self.up.contains(ring.owner(partition)));
        let reducer = live.unwrap_or(first);
        if let Some(run) = self.job(id) {
            run.plan = Some(Arc::new(Plan { stages, reducer }));
        }
    }

    fn start_inputs(
        &mut self,
        id: RequestId,
        inputs: &Inputs,
        io: &mut Io,
    ) -> Result<(), JobError> {
        let listing = |over| Scan {
            stream: true,
            ..Scan::new(over)
        };
        let (mut keys, caller) = (Vec::new(), Caller::Job(id));
        let scan = match inputs {
            Inputs::Bucket { bucket, .. } => {
                self.start_scan(&listing(Over::Keys(bucket.clone())), caller, io)
            }
            Inputs::Index(query) => {
                self.start_scan(&listing(Over::Index(query.clone())), caller, io)
            }
            Inputs::Search(query) => {
                self.start_search(query, caller, io);
                // A search has one answer, so there is nothing to stop early.
                Some(RequestId::NONE)
            }
            Inputs::Keys(inputs) => {
                keys.clone_from(inputs);
                None
            }
            Inputs::Function { function, arg } => {
                let listed = io
                    .functions
                    .reduce(plan::call(function, Some(arg), io), Vec::new());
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
    pub(crate) fn on_job_response(&mut self, id: RequestId, response: Response, io: &mut Io) {
        let Some(run) = self.job(id) else {
            return;
        };
        match (&mut run.origin, response) {
            (Origin::Walk(walk), Response::Found(start)) => {
                let walk = walk.clone();
                self.begin_walk(id, &walk, &start, io);
            }
            (Origin::Job(submission, sources), response) if run.plan.is_none() => {
                let Some((phase, key)) = submission.job.unread_source(sources) else {
                    return;
                };
                match source_text(&response) {
                    Ok(text) => {
                        sources.insert(key.clone(), text);
                        self.prepare_job(id, io);
                    }
                    Err(cause) => {
                        let message = format!("cannot read the function stored at {key}: {cause}");
                        self.fail_job(id, JobError::in_phase(phase, message), io);
                    }
                }
            }
            (_, Response::Chunk(hits)) => self.take_hits(id, &hits, io),
            (_, Response::Page(page)) => {
                run.scan = None;
                self.take_hits(id, &page.hits, io);
            }
            (_, Response::Searched(found)) => {
                run.scan = None;
                // Riak's search gives each key an empty object as its keydata.
                let keys = found.docs.into_iter().map(|doc| doc.key);
                run.unfed.extend(keys.map(|key| Input {
                    key,
                    keydata: Some(json!({})),
                }));
                self.advance_job(id, io);
            }
            (_, other) => self.finish_job(id, other, io),
        }
    }

    fn begin_walk(&mut self, id: RequestId, walk: &Walk, start: &Object, io: &mut Io) {
        self.adopt_plan(id, plan::walk_stages(&walk.steps), io);
        if let (Some(run), Some(first)) = (self.job(id), walk.steps.first()) {
            run.unfed = first.links.follow(start).into();
        }
        self.advance_job(id, io);
    }

    fn take_hits(&mut self, id: RequestId, hits: &[Hit], io: &mut Io) {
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
                Err(error) => return self.fail_job(id, error, io),
            }
        }
        self.advance_job(id, io);
    }
}
