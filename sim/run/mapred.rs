//! The steps `mapred` and `walk`, and how a job is entered in the history.

use std::sync::Arc;

use ringsim_store::mapreduce::{Inputs, Job, LinkFilter, Submission, Walk, WalkStep};
use ringsim_store::{Bucket, Cause, Request, Response, Set};
use serde_json::Value;

use super::scan::Interruptions;
use super::{Answer, Origin, Sim};
use crate::history::{Action, Data, OpId, ValueId};
use crate::scenario::{Blob, Error, Step, WalkPhase};

impl Sim {
    pub(super) async fn mapred(
        &self,
        step: &Step,
        job: &Value,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let origin = self.origin_of(step, cause)?;
        let mut job = match Job::from_json_or_text(job) {
            Ok(job) => job,
            Err(error) => return Ok(Response::from(error).into()),
        };
        job.timeout = step.params.store.timeout.unwrap_or(job.timeout);
        let mut stops = Interruptions::of(step, cause);
        let stream = step.params.stream == Some(true);
        let response = self.run_job_with(&origin, job, stream, &mut stops).await?;
        if let Response::Answer(answer) = &response {
            let count = answer.outputs.iter().map(|part| part.data.len()).sum();
            stops.warn_of_the_rest(self, step, count);
        }
        Ok(response.into())
    }

    /// Runs a job to its end, and enters it in the history.
    pub async fn run_job(&self, origin: &Origin, job: Job) -> Response {
        let mut stops = Interruptions::default();
        let response = self.run_job_with(origin, job, false, &mut stops).await;
        response.expect("only an interruption can fail")
    }

    async fn run_job_with(
        &self,
        origin: &Origin,
        job: Job,
        stream: bool,
        stops: &mut Interruptions<'_>,
    ) -> Result<Response, Error> {
        let mut hold_after = stops.run_due(self, 0).await?;
        let submission = Arc::new(Submission {
            hold_after,
            stream: stream && hold_after.is_none(),
            ..job.into()
        });
        let op = self.invoke_job(origin, &submission);
        let exchange = self.send(origin, op, Request::MapReduce(submission));
        let mut response = exchange.gather(&mut Vec::new(), |_| ()).await;
        let mut count = 0;
        while let Response::Answer(answer) = &response
            && let Some(scan) = answer.held
        {
            count += hold_after.unwrap_or(0);
            hold_after = stops.run_due(self, count).await?;
            let resume = Request::Resume { scan, hold_after };
            response = self
                .send(&origin.then(count as u64), op, resume)
                .last()
                .await;
        }
        self.complete_job(op, &response);
        Ok(response)
    }

    /// The bucket of a job whose answer `jobs-exact` can judge.
    fn judged_bucket<'a>(&self, job: &'a Job) -> Option<&'a Bucket> {
        let bucket = match &job.inputs {
            _ if !job.gives_rows() => return None,
            Inputs::Bucket {
                bucket,
                filter: None,
            } => bucket,
            Inputs::Keys(inputs) => {
                let bucket = inputs.first()?.key.bucket();
                let keys = inputs.iter().map(|input| &input.key);
                let distinct: Set<_> = keys.filter(|key| key.bucket() == bucket).collect();
                (distinct.len() == inputs.len()).then_some(bucket)?
            }
            _ => return None,
        };
        // The history does not know what a data type, or a pre-commit hook, makes of a write.
        let world = self.world();
        let props = world.catalog().props_of(bucket);
        (props.datatype.is_none() && props.precommit.is_empty()).then_some(bucket)
    }

    fn invoke_job(&self, origin: &Origin, submission: &Arc<Submission>) -> OpId {
        let job = &submission.job;
        let action = self.judged_bucket(job).map(|bucket| {
            let (world, mut recorder) = (self.world(), self.recorder());
            let catalog = world.catalog();
            let inputs = match &job.inputs {
                Inputs::Keys(inputs) => Some(
                    inputs
                        .iter()
                        .map(|it| recorder.key(&it.key, catalog))
                        .collect(),
                ),
                _ => None,
            };
            let bucket = recorder.bucket(bucket, catalog);
            Action::Job { bucket, inputs }
        });
        let action = action.unwrap_or(Action::Other { key: None });
        self.invoke(origin, action, &Request::MapReduce(submission.clone()))
    }

    fn complete_job(&self, op: OpId, response: &Response) {
        let (now, mut recorder) = (self.now(), self.recorder());
        let history = &mut recorder.history;
        let bucket = history.job(&history[op]).map(|job| job.bucket);
        let (Some(bucket), Response::Answer(answer)) = (bucket, response) else {
            drop(recorder);
            return self.complete(op, response);
        };
        let rows = answer.outputs.iter().flat_map(|output| &output.data);
        let pairs = rows.filter_map(|row| {
            let key = history.key(bucket, &Blob::from_json(&row[0]).ok()?, Data::Register);
            let value = match &row[1] {
                Value::Null => ValueId::ABSENT,
                value => history.value(&Blob::from_json(value).ok()?),
            };
            Some((key, value))
        });
        let pairs = pairs.collect();
        history.ok_job(op, now, pairs);
    }

    pub(super) async fn walk(
        &self,
        step: &Step,
        hops: &[WalkPhase],
        cause: Cause,
    ) -> Result<Answer, Error> {
        let walk = Walk {
            start: self.key_of(step),
            steps: hops.iter().map(walk_step).collect(),
        };
        self.ask(step, Request::Walk(walk.into()), cause).await
    }
}

fn walk_step(hop: &WalkPhase) -> WalkStep {
    WalkStep {
        links: LinkFilter {
            bucket: hop.bucket.clone().map(|name| name.0),
            tag: hop.tag.clone().map(|name| name.0),
        },
        keep: hop.keep == Some(true),
    }
}
