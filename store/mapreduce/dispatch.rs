//! Hands a job's messages to its worker on this node, or to the job itself.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::message::{Body, JobId};
use super::plan::Plan;
use super::worker::Worker;
use super::{JobError, Message};
use crate::node::RequestId;
use crate::ring::NodeId;
use crate::{Io, Node};

/// How many ended jobs a node remembers, so that their late messages start no new work.
const REMEMBERED: usize = 256;

/// The jobs that a node has a part in.
#[derive(Debug, Default)]
pub(crate) struct Jobs {
    /// Those that it received.
    pub(super) running: BTreeSet<RequestId>,
    workers: BTreeMap<JobId, Box<Worker>>,
    ended: VecDeque<JobId>,
}

impl Jobs {
    /// Drops this node's work on a job, and takes no more.
    fn stop(&mut self, job: JobId) {
        self.workers.remove(&job);
        if self.ended.len() == REMEMBERED {
            self.ended.pop_front();
        }
        self.ended.push_back(job);
    }

    /// As [`Jobs::stop`], for a job that this node received.
    pub(super) fn forget(&mut self, job: JobId) {
        self.running.remove(&job.request);
        self.stop(job);
    }
}

impl Node {
    pub(crate) fn on_job_message(&mut self, from: NodeId, message: Message, io: &mut Io) {
        let Message { job, body } = message;
        match body {
            // A worker cannot start without the job's home.
            Body::Work { token, .. } if from != job.home && !self.up.contains(job.home) => {
                job.send(from, Body::Taken(token, false), io);
            }
            Body::Work {
                token,
                plan,
                stage,
                batch,
            } => self.work_on(job, Some(plan), io, |worker, node, io| {
                worker.work(node, (from, token), stage, batch, io)
            }),
            Body::Taken(token, taken) => {
                self.work_on(job, None, io, |worker, node, io| {
                    worker.taken(node, token, taken, io)
                });
            }
            Body::Fetch(token, keys) => {
                let objects = keys
                    .iter()
                    .map(|(partition, key)| self.stored(*partition, key).cloned());
                job.send(from, Body::Fetched(token, objects.collect()), io);
            }
            Body::Fetched(token, objects) => {
                self.work_on(job, None, io, |worker, node, io| {
                    worker.fetched(node, token, objects, io)
                });
            }
            Body::Finish(plan, stage) => self.work_on(job, Some(plan), io, |worker, _, _| {
                worker.finish(stage);
                Ok(())
            }),
            Body::Stop => self.jobs.stop(job),
            Body::Results(token, phase, kept) => {
                self.on_results(job.request, (from, token), phase, kept, io)
            }
            Body::Finished(stage, takers) => self.on_finished(job.request, from, stage, takers, io),
            Body::Failed(error) => self.fail_job(job.request, error, io),
        }
    }

    /// Gives a task to this node's worker for `job`. With a `plan`, starts one if need be.
    pub(super) fn work_on(
        &mut self,
        job: JobId,
        plan: Option<Arc<Plan>>,
        io: &mut Io,
        task: impl FnOnce(&mut Worker, &Node, &mut Io) -> Result<(), JobError>,
    ) {
        let worker = self.jobs.workers.remove(&job).or_else(|| {
            let plan = plan.filter(|_| !self.jobs.ended.contains(&job))?;
            Some(Box::new(Worker::new(job, plan, io)))
        });
        let Some(mut worker) = worker else {
            return;
        };
        match task(&mut worker, self, io).and_then(|()| worker.settle(self, io)) {
            Ok(()) => _ = self.jobs.workers.insert(job, worker),
            Err(error) => {
                // Its stage now never ends, so the job cannot succeed even if this message is lost.
                self.jobs.stop(job);
                job.send(job.home, Body::Failed(error), io);
            }
        }
    }

    /// Drops the work for `peer`'s jobs, and carries on the others without it.
    pub(crate) fn jobs_lose(&mut self, peer: NodeId, io: &mut Io) {
        self.jobs.workers.retain(|job, _| job.home != peer);
        for job in self.jobs.workers.keys().copied().collect::<Vec<_>>() {
            self.work_on(job, None, io, |worker, node, io| {
                let mut owed = worker.outbox.owed_by(peer).into_iter();
                owed.try_for_each(|token| worker.taken(node, token, false, io))
            });
        }
        for id in self.jobs.running.clone() {
            self.strike_off(id, peer, io);
        }
    }
}
