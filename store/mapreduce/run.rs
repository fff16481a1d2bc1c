//! A job or a walk, on the node that received it: feeds its inputs, ends its stages one after
//! another, and gathers its results.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use super::inputs::Origin;
use super::{Answer, Input, JobError, MAX_ITEMS, PhaseOutput, Pipeline};
use crate::Set;
use crate::job::plan::{Plan, Work};
use crate::object::Object;
use crate::protocol::job::{Body, JobId, Kept, Token};
use crate::protocol::{Caller, Cx, Error, RequestId, Response};
use crate::ring::{NodeId, NodeSet, Ring};

/// Riak feeds inputs one at a time, and waits until each is taken. Here they go in batches, of a
/// size between these, which grows with what has been fed.
const FEED_BATCH: (usize, usize) = (32, 256);
const FEED_GROWTH: usize = 64;

/// A job or a walk in progress.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Run {
    caller: Caller,
    pub(super) origin: Origin,
    /// Absent while stored functions, or a walk's first object, are being read.
    pub(super) plan: Option<Arc<Plan>>,
    /// The listing, index query or search that is still producing inputs.
    pub(super) scan: Option<RequestId>,
    pub(super) unfed: VecDeque<Input>,
    fed: usize,
    /// The stage that is being ended, and the nodes that have yet to report its end.
    stage: usize,
    awaited: NodeSet,
    /// The nodes known to have inputs of the next stage, and of any stage.
    next: NodeSet,
    involved: NodeSet,
    /// A node was lost, and with it the knowledge of where its outputs went.
    lost_track: bool,
    seen: Set<(NodeId, Token)>,
    outputs: Vec<PhaseOutput>,
    objects: Vec<(usize, Vec<Object>)>,
    received: usize,
    /// How many outputs in all make it stand still.
    hold_at: Option<usize>,
    /// How it failed while it stood still.
    failure: Option<Response>,
}

enum Step {
    Wait,
    Hold,
    Feed(Arc<Plan>, Vec<Input>),
    Finish(Arc<Plan>, usize, NodeSet),
    Answer(Response),
}

impl Run {
    pub(super) fn new(origin: Origin, caller: Caller) -> Run {
        Run {
            caller,
            hold_at: origin.submission().and_then(|it| it.hold_after),
            origin,
            plan: None,
            scan: None,
            unfed: VecDeque::new(),
            fed: 0,
            stage: 0,
            awaited: NodeSet::new(),
            next: NodeSet::new(),
            involved: NodeSet::new(),
            lost_track: false,
            seen: Set::default(),
            outputs: Vec::new(),
            objects: Vec::new(),
            received: 0,
            failure: None,
        }
    }

    fn streams(&self) -> bool {
        self.origin.submission().is_some_and(|it| it.stream)
    }

    fn step(&mut self, home: NodeId, ring: &Ring, up: &NodeSet) -> Step {
        let Some(plan) = self.plan.clone() else {
            return Step::Wait;
        };
        if self.hold_at.is_some_and(|count| self.received >= count) {
            return Step::Hold;
        }
        if !self.awaited.is_empty() || self.unfed.is_empty() && self.scan.is_some() {
            return Step::Wait;
        }
        if !self.unfed.is_empty() {
            // A job that is going to stand still must not have run far past that point.
            let least = if self.hold_at.is_some() {
                1
            } else {
                FEED_BATCH.0
            };
            let count = (self.fed / FEED_GROWTH).clamp(least, FEED_BATCH.1);
            let inputs: Vec<_> = self.unfed.drain(..count.min(self.unfed.len())).collect();
            self.fed += inputs.len();
            self.awaited.insert(home);
            return Step::Feed(plan, inputs);
        }
        self.stage += 1;
        let Some(stage) = plan.stages.get(self.stage) else {
            return Step::Answer(self.answer(&plan));
        };
        let mut workers = take(&mut self.next);
        if self.lost_track && stage.work.reads() {
            workers = *up;
        } else if self.lost_track {
            workers.insert(ring.owner(plan.reducer));
        }
        self.awaited = workers.intersection(up);
        if self.awaited.is_empty() && matches!(stage.work, Work::Reduce(_)) {
            // A reduce phase without a worker is run here, on nothing.
            self.awaited.insert(home);
        }
        self.involved = self.involved.union(&self.awaited);
        Step::Finish(plan, self.stage, self.awaited)
    }

    fn answer(&mut self, plan: &Plan) -> Response {
        if self.origin.submission().is_some() {
            return Response::Answer(Box::new(Answer {
                outputs: take(&mut self.outputs),
                keeps_several: plan.stages.iter().filter(|stage| stage.keep).count() > 1,
                held: None,
            }));
        }
        let kept =
            (plan.stages.iter()).filter(|it| matches!(it.work, Work::Visit { keep: true, .. }));
        let found = |phase: usize| {
            let parts = self.objects.iter().filter(|part| part.0 == phase);
            parts.flat_map(|part| part.1.iter().cloned()).collect()
        };
        Response::Walked(kept.map(|stage| found(stage.phase)).collect())
    }
}

impl Pipeline<'_> {
    pub(super) fn job(&mut self, id: RequestId) -> Option<&mut Run> {
        self.jobs.runs.get(id).map(|run| &mut **run)
    }

    /// Does all that a job can do without waiting.
    pub(super) fn advance_job(&mut self, id: RequestId, cx: &mut Cx) {
        let job = own_job(id, cx);
        while let Some(run) = self.job(id).filter(|_| !cx.agenda.is_held(id)) {
            match run.step(cx.id, cx.ring(), cx.up) {
                Step::Wait => return,
                Step::Hold => {
                    let (caller, held) = (take(&mut run.caller), Some(id));
                    cx.agenda.hold(id, cx.io);
                    let answer = Answer {
                        held,
                        ..Answer::default()
                    };
                    cx.answer(caller, Response::Answer(answer.into()));
                }
                Step::Feed(plan, inputs) => {
                    self.work_on(job, Some(plan), cx, |worker, cx| worker.feed(inputs, cx));
                }
                Step::Finish(plan, stage, workers) => {
                    for worker in workers.iter() {
                        job.send(worker, Body::Finish(plan.clone(), stage), cx);
                    }
                }
                Step::Answer(response) => self.finish_job(id, response, cx),
            }
        }
    }

    /// Goes on with a job that stood still, for a new caller.
    pub fn resume(
        &mut self,
        id: RequestId,
        hold_after: Option<usize>,
        caller: Caller,
        cx: &mut Cx,
    ) {
        let Some(run) = self.job(id) else {
            return;
        };
        run.caller = caller;
        run.hold_at = hold_after.map(|more| more.saturating_add(run.hold_at.unwrap_or(0)));
        match run.failure.take() {
            Some(response) => self.finish_job(id, response, cx),
            None => self.advance_job(id, cx),
        }
    }

    pub(super) fn on_results(
        &mut self,
        id: RequestId,
        message: (NodeId, Token),
        phase: usize,
        kept: Kept,
        cx: &mut Cx,
    ) {
        let job = own_job(id, cx);
        let Some(run) = self.job(id).filter(|run| !run.seen.contains(&message)) else {
            return;
        };
        run.seen.insert(message);
        job.send(message.0, Body::Taken(message.1, true), cx);
        match kept {
            Kept::Objects(objects) => run.objects.push((phase, objects)),
            Kept::Values(data) => {
                run.received += data.len();
                let counted = JobError::check_count(phase, run.received, MAX_ITEMS, "returned");
                if let Err(error) = counted {
                    return self.finish_job(id, error.into(), cx);
                }
                let output = PhaseOutput { phase, data };
                if run.streams() && !cx.agenda.is_held(id) {
                    cx.answer(run.caller, Response::Outputs(output.into()));
                } else {
                    run.outputs.push(output);
                }
            }
        }
        self.advance_job(id, cx);
    }

    pub(super) fn on_finished(
        &mut self,
        id: RequestId,
        from: NodeId,
        stage: usize,
        takers: NodeSet,
        cx: &mut Cx,
    ) {
        if let Some(run) = self.job(id).filter(|run| run.stage == stage) {
            run.awaited.remove(from);
            run.next = run.next.union(&takers);
            self.advance_job(id, cx);
        }
    }

    /// As in Riak, a worker that is lost is struck off, and the job goes on without what it held.
    pub(super) fn strike_off(&mut self, id: RequestId, peer: NodeId, cx: &mut Cx) {
        if let Some(run) = self.job(id) {
            run.lost_track = true;
            run.awaited.remove(peer);
            self.advance_job(id, cx);
        }
    }

    pub fn finish_job(&mut self, id: RequestId, response: Response, cx: &mut Cx) {
        let (job, up) = (own_job(id, cx), *cx.up);
        let Some(run) = self.job(id) else {
            return;
        };
        if cx.agenda.is_held(id) && !matches!(response, Response::Failed(Error::Timeout)) {
            // No one is listening until the job is resumed.
            run.failure.get_or_insert(response);
            return;
        }
        let failed_midway = response.error().is_some() && run.plan.is_some();
        let involved = if failed_midway { up } else { run.involved };
        let mut workers = involved.intersection(&up);
        workers.remove(job.home);
        let (caller, scan) = (take(&mut run.caller), run.scan);
        self.jobs.runs.close(id, cx.agenda);
        self.jobs.stop(job);
        for worker in workers {
            job.send(worker, Body::Stop, cx);
        }
        if let Some(scan) = scan {
            self.scans.stop(scan, cx);
        }
        cx.answer(caller, response);
    }
}

fn own_job(request: RequestId, cx: &Cx) -> JobId {
    let home = cx.id;
    JobId { home, request }
}
