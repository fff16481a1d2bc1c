//! One node's share of a job: the maps of its vnodes, and the reduces if they fell to it.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde_json::Value;

use super::outbox::{Awaited, Items, Outbox, Search, primaries};
use super::{Input, JobError, MAX_IN_FLIGHT, MAX_ITEMS};
use crate::Set;
use crate::job::plan::{Plan, Reducer, Work};
use crate::object::Object;
use crate::protocol::Cx;
use crate::protocol::job::{Batch, Body, JobId, Kept, Token};
use crate::protocol::trace::{Mapped, Note, Reduced};
use crate::ring::{NodeId, Partition, Replica};
use crate::vnode::Vnodes;

type Outcome = Result<(), JobError>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Worker {
    pub outbox: Outbox,
    /// The work that has been taken, so that a duplicate is not done twice.
    seen: Set<(NodeId, Token)>,
    /// By stage, and then by vnode.
    reductions: BTreeMap<usize, BTreeMap<Partition, Reduction>>,
    /// The links that each step of a walk has followed.
    followed: Set<(usize, Input)>,
    /// The stage that will get no more inputs, and whose end has yet to be reported.
    finishing: Option<usize>,
    /// The last stage that the job's home has declared finished.
    finished: usize,
}

/// A reduce function's last output, followed by the inputs that have come since.
#[derive(Clone, Debug, Default, PartialEq)]
struct Reduction {
    values: Vec<Value>,
    /// How many have come since. With none, and no call yet, a call is still owed.
    fresh: usize,
    called: bool,
}

impl Reduction {
    fn add(&mut self, values: Vec<Value>, reducer: &Reducer, cx: &mut Cx) -> Outcome {
        for value in values {
            self.values.push(value);
            self.fresh += 1;
            if self.fresh >= reducer.batch {
                self.call(reducer, cx)?;
            }
        }
        Ok(())
    }

    fn call(&mut self, reducer: &Reducer, cx: &mut Cx) -> Outcome {
        let inputs = cx.trace.is_full().then(|| self.values.clone());
        let now = cx.clock();
        self.values = reducer.reduce(take(&mut self.values), cx.functions, now)?;
        cx.note(|| {
            Note::Reduced(Reduced {
                inputs: inputs.unwrap_or_default(),
                fresh: self.fresh,
                outputs: self.values.clone(),
            })
        });
        (self.fresh, self.called) = (0, true);
        Ok(())
    }

    fn finish(mut self, reducer: &Reducer, cx: &mut Cx) -> Result<Items, JobError> {
        if self.fresh > 0 || !self.called {
            self.call(reducer, cx)?;
        }
        Ok(Items::Values(self.values))
    }
}

impl Worker {
    pub fn new(job: JobId, plan: Arc<Plan>, cx: &Cx) -> Worker {
        Worker {
            outbox: Outbox::new(job, plan, cx),
            seen: Set::default(),
            reductions: BTreeMap::new(),
            followed: Set::default(),
            finishing: None,
            finished: 0,
        }
    }

    /// Sends some of the job's inputs on their way, and reports when they have been taken.
    pub fn feed(&mut self, inputs: Vec<Input>, cx: &mut Cx) -> Outcome {
        self.finishing = Some(0);
        self.outbox.emit(0, Items::Keys(inputs), cx)
    }

    pub fn work(
        &mut self,
        vnodes: &Vnodes,
        id: (NodeId, Token),
        stage: usize,
        batch: Batch,
        cx: &mut Cx,
    ) -> Outcome {
        if !self.seen.insert(id) {
            return Ok(());
        }
        self.outbox.job.send(id.0, Body::Taken(id.1, true), cx);
        let plan = self.outbox.plan.clone();
        match (&plan.stages[stage].work, batch) {
            (Work::Reduce(reducer), Batch::Values(values)) => {
                self.reduce(stage, plan.reducer, values, reducer, cx)
            }
            (Work::Distinct, Batch::Keys(keys)) => {
                let inputs = keys.into_iter().map(|(_, input)| input);
                let new = inputs.filter(|input| self.followed.insert((stage, input.clone())));
                let new = Items::Keys(new.collect());
                self.outbox.emit(stage, new, cx)
            }
            (_, Batch::Keys(keys)) => {
                let read = |(partition, input): (Partition, Input)| {
                    let read = vnodes.read_at_once(partition, &input.key, cx);
                    let (mut rest, object) = (Default::default(), read.flatten().cloned());
                    if object.is_none() {
                        rest = primaries(&input.key, cx);
                        rest.retain(|primary| primary.partition != partition);
                    }
                    if read.is_none() {
                        rest.insert(0, Replica::primary(partition, cx.id));
                    }
                    Search {
                        partition,
                        input,
                        rest,
                        object,
                    }
                };
                let reads = keys.into_iter().map(read).collect();
                self.resolve(stage, reads, cx)
            }
            (_, Batch::Values(_)) => unreachable!("only a reduce stage is sent values"),
        }
    }

    pub fn fetched(&mut self, token: Token, objects: Vec<Option<Object>>, cx: &mut Cx) -> Outcome {
        let asked = self.outbox.answered(token).map(|it| (it.stage, it.what));
        let Some((stage, Awaited::Objects(mut searches))) = asked else {
            return Ok(());
        };
        for (search, object) in searches.iter_mut().zip(objects) {
            search.object = object;
        }
        self.resolve(stage, searches, cx)
    }

    /// Works on the inputs whose search has ended, and goes on searching for the others.
    fn resolve(&mut self, stage: usize, mut reads: Vec<Search>, cx: &mut Cx) -> Outcome {
        let goes_on = |it: &mut Search| it.object.is_none() && !it.rest.is_empty();
        let searches = reads.extract_if(.., goes_on).collect();
        self.outbox.fetch(stage, searches, cx);
        let objects = reads.iter().filter_map(|read| read.object.as_ref());
        let plan = self.outbox.plan.clone();
        let filter = match &plan.stages[stage].work {
            Work::Link(filter) => Some(filter),
            Work::Visit { keep, next } => {
                let kept = objects.clone().filter(|_| *keep).cloned().collect();
                self.outbox.keep(stage, Kept::Objects(kept), cx);
                next.as_ref()
            }
            _ => return self.map(stage, reads, cx),
        };
        let mut links = Vec::new();
        for object in objects {
            links.extend(filter.into_iter().flat_map(|filter| filter.follow(object)));
            self.check_flood(stage, links.len())?;
        }
        self.outbox.emit(stage, Items::Keys(links), cx)
    }

    fn map(&mut self, stage: usize, reads: Vec<Search>, cx: &mut Cx) -> Outcome {
        let plan = self.outbox.plan.clone();
        let Work::Map(mapper, prereduce) = &plan.stages[stage].work else {
            unreachable!("every other stage that reads follows links");
        };
        let (mut outputs, now) = (Vec::with_capacity(reads.len()), cx.clock());
        for read in reads {
            let values = mapper.map(&read.input, read.object.as_ref(), cx.functions, now)?;
            cx.note(|| {
                Note::Mapped(Mapped {
                    partition: read.partition,
                    key: read.input.key,
                    object: read.object,
                    outputs: values.clone(),
                })
            });
            match prereduce {
                None => outputs.extend(values),
                Some(_) if values.is_empty() => {}
                Some(reducer) => {
                    if plan.stages[stage].keep {
                        outputs.extend_from_slice(&values);
                    }
                    self.reduce(stage, read.partition, values, reducer, cx)?;
                }
            }
            self.check_flood(stage, outputs.len())?;
        }
        if prereduce.is_some() {
            self.outbox.keep(stage, Kept::Values(outputs), cx);
            return Ok(());
        }
        self.outbox.emit(stage, Items::Values(outputs), cx)
    }

    fn reduce(
        &mut self,
        stage: usize,
        vnode: Partition,
        values: Vec<Value>,
        reducer: &Reducer,
        cx: &mut Cx,
    ) -> Outcome {
        let vnodes = self.reductions.entry(stage).or_default();
        let reduction = vnodes.entry(vnode).or_default();
        reduction.add(values, reducer, cx)?;
        let phase = self.outbox.plan.stages[stage].phase;
        JobError::check_count(phase, reduction.values.len(), MAX_ITEMS, "held")
    }

    /// Phases that each multiply their inputs would fill the memory long before the timeout.
    fn check_flood(&self, stage: usize, outputs: usize) -> Outcome {
        let phase = self.outbox.plan.stages[stage].phase;
        let count = self.outbox.in_flight + outputs;
        JobError::check_count(phase, count, MAX_IN_FLIGHT, "sent at once")
    }

    /// Takes the word that a stage will get no more inputs.
    pub fn finish(&mut self, stage: usize) {
        if stage > self.finished {
            (self.finishing, self.finished) = (Some(stage), stage);
            if matches!(self.outbox.plan.stages[stage].work, Work::Reduce(_)) {
                // A reduce function that was given nothing is still called once.
                let vnodes = self.reductions.entry(stage).or_default();
                vnodes.entry(self.outbox.plan.reducer).or_default();
            }
        }
    }

    /// Once a finishing stage awaits no answer: emits what it has reduced, or reports its end.
    pub fn settle(&mut self, cx: &mut Cx) -> Outcome {
        let settled = |stage: &usize| self.outbox.settled(*stage).is_some();
        let Some(stage) = self.finishing.filter(settled) else {
            return Ok(());
        };
        let plan = self.outbox.plan.clone();
        let work = &plan.stages[stage].work;
        if let Work::Reduce(reducer) | Work::Map(_, Some(reducer)) = work {
            let reductions = self.reductions.remove(&stage).unwrap_or_default();
            for reduction in reductions.into_values() {
                let outputs = reduction.finish(reducer, cx)?;
                match work {
                    Work::Reduce(_) => self.outbox.emit(stage, outputs, cx)?,
                    _ => self.outbox.forward(stage, outputs, cx)?,
                }
            }
        }
        if let Some(takers) = self.outbox.settled(stage) {
            self.finishing = None;
            let job = self.outbox.job;
            job.send(job.home, Body::Finished(stage, takers), cx);
        }
        Ok(())
    }
}
