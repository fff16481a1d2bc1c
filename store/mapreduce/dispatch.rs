//! Hands a job's messages to its worker on this node, or to the job itself.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::run::Run;
use super::worker::Worker;
use crate::coordinator::Coordinator;
use crate::job::JobError;
use crate::job::plan::Plan;
use crate::protocol::job::{Body, JobId, Message};
use crate::protocol::{Cx, Table};
use crate::ring::NodeId;
use crate::scan::Scans;
use crate::search::Searches;
use crate::vnode::Vnodes;

/// How many ended jobs a node remembers, so that their late messages start no new work.
const REMEMBERED: usize = 256;

/// The jobs that a node has a part in.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Jobs {
    /// Those that it received.
    pub(super) runs: Table<Box<Run>>,
    workers: BTreeMap<JobId, Box<Worker>>,
    ended: VecDeque<JobId>,
}

/// A node's jobs, with the subsystems that they read through, lent for one input.
pub(crate) struct Pipeline<'a> {
    pub jobs: &'a mut Jobs,
    pub coordinator: &'a mut Coordinator,
    pub scans: &'a mut Scans,
    pub searches: &'a mut Searches,
    pub vnodes: &'a Vnodes<'a>,
}

impl Jobs {
    /// Drops this node's work on a job, and takes no more.
    pub(super) fn stop(&mut self, job: JobId) {
        self.workers.remove(&job);
        if self.ended.len() == REMEMBERED {
            self.ended.pop_front();
        }
        self.ended.push_back(job);
    }
}

impl Pipeline<'_> {
    pub fn on_message(&mut self, from: NodeId, message: Message, cx: &mut Cx) {
        let (Message { job, body }, vnodes) = (message, self.vnodes);
        match body {
            // A worker cannot start without the job's home.
            Body::Work(token, ..) if from != job.home && !cx.up.contains(job.home) => {
                cx.pass_over([job.home].into_iter().collect());
                job.send(from, Body::Taken(token, false), cx);
            }
            Body::Work(token, plan, stage, batch) => {
                self.work_on(job, Some(plan), cx, |worker, cx| {
                    worker.work(vnodes, (from, token), stage, batch, cx)
                })
            }
            Body::Taken(token, taken) => {
                self.work_on(job, None, cx, |worker, cx| {
                    worker.outbox.taken(token, taken, cx)
                });
            }
            Body::Fetched(token, objects) => {
                self.work_on(job, None, cx, |worker, cx| {
                    worker.fetched(token, objects, cx)
                });
            }
            Body::Finish(plan, stage) => self.work_on(job, Some(plan), cx, |worker, _| {
                worker.finish(stage);
                Ok(())
            }),
            Body::Stop => self.jobs.stop(job),
            Body::Results(token, phase, kept) => {
                self.on_results(job.request, (from, token), phase, kept, cx)
            }
            Body::Finished(stage, takers) => self.on_finished(job.request, from, stage, takers, cx),
            Body::Failed(error) => self.finish_job(job.request, error.into(), cx),
        }
    }

    /// Gives a task to this node's worker for `job`. With a `plan`, starts one if need be.
    pub(super) fn work_on(
        &mut self,
        job: JobId,
        plan: Option<Arc<Plan>>,
        cx: &mut Cx,
        task: impl FnOnce(&mut Worker, &mut Cx) -> Result<(), JobError>,
    ) {
        let worker = self.jobs.workers.remove(&job).or_else(|| {
            let plan = plan.filter(|_| !self.jobs.ended.contains(&job))?;
            Some(Box::new(Worker::new(job, plan, cx)))
        });
        let Some(mut worker) = worker else {
            return;
        };
        match task(&mut worker, cx).and_then(|()| worker.settle(cx)) {
            Ok(()) => _ = self.jobs.workers.insert(job, worker),
            Err(error) => {
                // Its stage now never ends, so the job cannot succeed even if this message is lost.
                self.jobs.stop(job);
                job.send(job.home, Body::Failed(error), cx);
            }
        }
    }

    /// Drops the work for `peer`'s jobs, and carries on the others without it.
    pub fn lose(&mut self, peer: NodeId, cx: &mut Cx) {
        self.jobs.workers.retain(|job, _| job.home != peer);
        for job in self.jobs.workers.keys().copied().collect::<Vec<_>>() {
            self.work_on(job, None, cx, |worker, cx| {
                let mut owed = worker.outbox.owed_by(peer).into_iter();
                owed.try_for_each(|token| worker.outbox.taken(token, false, cx))
            });
        }
        for id in self.jobs.runs.ids() {
            self.strike_off(id, peer, cx);
        }
    }
}
