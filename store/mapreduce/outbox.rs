//! Sends a worker's outputs to where they belong, and remembers each message until its answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Input, JobError};
use crate::job::excerpt;
use crate::job::plan::{Plan, Work};
use crate::object::{Key, Object};
use crate::protocol::job::{Batch, Body, JobId, Kept, Token};
use crate::protocol::{Cx, RequestId, Task};
use crate::random::Cause;
use crate::ring::{NodeId, NodeSet, Partition, Preflist, Replica};

/// A stage's outputs. Keys stay keys as long as they can, since JSON cannot hold every name.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Items {
    Keys(Vec<Input>),
    Values(Vec<Value>),
}

/// An input, and its object or else the primaries that are left to ask for that.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Search {
    /// The vnode that the input came to.
    pub partition: Partition,
    pub input: Input,
    pub rest: Preflist,
    pub object: Option<Object>,
}

/// A message that awaits its answer.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sent {
    pub stage: usize,
    pub to: NodeId,
    pub what: Awaited,
    size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Awaited {
    /// Keys, which another primary can take if these nodes do not.
    Keys(Vec<Input>, NodeSet),
    /// Inputs of the reducer, which has no stand-in.
    Reducer,
    Results,
    Objects(Vec<Search>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Outbox {
    pub job: JobId,
    pub plan: Arc<Plan>,
    /// Counts messages in its low half. The high half tells this worker from one that the same
    /// node had before it restarted.
    token: Token,
    sent: BTreeMap<Token, Sent>,
    /// For each stage: how many answers it awaits, and the nodes that took its outputs.
    stages: Vec<(usize, NodeSet)>,
    /// How many items are on their way.
    pub in_flight: usize,
}

/// The live primaries of `key`, in order. Jobs never use fallbacks.
pub(super) fn primaries(key: &Key, cx: &mut Cx) -> Preflist {
    cx.preflist(key, cx.catalog.props_of(key.bucket()).n_val, false)
}

impl Items {
    fn is_empty(&self) -> bool {
        match self {
            Items::Keys(keys) => keys.is_empty(),
            Items::Values(values) => values.is_empty(),
        }
    }

    fn to_values(&self) -> Vec<Value> {
        match self {
            Items::Keys(keys) => keys.iter().map(Input::to_json).collect(),
            Items::Values(values) => values.clone(),
        }
    }

    fn into_values(self) -> Vec<Value> {
        match self {
            Items::Values(values) => values,
            keys => keys.to_values(),
        }
    }

    /// The items as inputs of `phase`, which reads objects.
    pub fn into_keys(self, phase: usize) -> Result<Vec<Input>, JobError> {
        let input = |value| {
            Input::from_json(value).ok_or_else(|| {
                let value = excerpt(value);
                let form = "[bucket, key], with optional keydata and type";
                JobError::in_phase(phase, format!("an input must be {form}, not {value}"))
            })
        };
        match self {
            Items::Keys(keys) => Ok(keys),
            Items::Values(ref values) => values.iter().map(input).collect(),
        }
    }
}

impl Outbox {
    pub fn new(job: JobId, plan: Arc<Plan>, cx: &Cx) -> Outbox {
        Outbox {
            job,
            token: Cause(0).with(cx.now).0 << 32,
            sent: BTreeMap::new(),
            stages: vec![Default::default(); plan.stages.len()],
            in_flight: 0,
            plan,
        }
    }

    /// The nodes that took a stage's outputs, once it awaits no answer.
    pub fn settled(&self, stage: usize) -> Option<NodeSet> {
        let (open, takers) = self.stages[stage];
        (open == 0).then_some(takers)
    }

    /// Remembers a message that is about to be sent.
    fn expect(&mut self, stage: usize, to: NodeId, what: Awaited, size: usize) -> Token {
        self.token += 1;
        self.stages[stage].0 += 1;
        self.in_flight += size;
        let sent = Sent {
            stage,
            to,
            what,
            size,
        };
        self.sent.insert(self.token, sent);
        self.token
    }

    /// Forgets a message that has been answered.
    pub fn answered(&mut self, token: Token) -> Option<Sent> {
        let sent = self.sent.remove(&token)?;
        self.stages[sent.stage].0 -= 1;
        self.in_flight -= sent.size;
        Some(sent)
    }

    /// The work that `peer` has not said that it took. A fetch is not among it: Riak's worker
    /// waits for that without end.
    pub fn owed_by(&self, peer: NodeId) -> Vec<Token> {
        let owed = |sent: &Sent| sent.to == peer && !matches!(sent.what, Awaited::Objects(_));
        let sent = self.sent.iter().filter(|(_, sent)| owed(sent));
        sent.map(|(&token, _)| token).collect()
    }

    /// Sends the client outputs of a kept stage.
    pub fn keep(&mut self, stage: usize, kept: Kept, cx: &mut Cx) {
        let size = match &kept {
            Kept::Values(values) => values.len(),
            Kept::Objects(objects) => objects.len(),
        };
        if size > 0 {
            let (job, phase) = (self.job, self.plan.stages[stage].phase);
            let token = self.expect(stage, job.home, Awaited::Results, size);
            job.send(job.home, Body::Results(token, phase, kept), cx);
        }
    }

    /// Sends a stage's outputs to the client, if it is kept, and to the next stage.
    pub fn emit(&mut self, stage: usize, items: Items, cx: &mut Cx) -> Result<(), JobError> {
        if self.plan.stages[stage].keep {
            if stage + 1 == self.plan.stages.len() {
                self.keep(stage, Kept::Values(items.into_values()), cx);
                return Ok(());
            }
            self.keep(stage, Kept::Values(items.to_values()), cx);
        }
        self.forward(stage, items, cx)
    }

    /// Sends a stage's outputs to the next stage only.
    pub fn forward(&mut self, stage: usize, items: Items, cx: &mut Cx) -> Result<(), JobError> {
        let Some(next) = self
            .plan
            .stages
            .get(stage + 1)
            .filter(|_| !items.is_empty())
        else {
            return Ok(());
        };
        let (phase, reducer) = (next.phase, self.plan.reducer);
        let batch = match next.work {
            Work::Reduce(_) => Batch::Values(items.into_values()),
            Work::Distinct => {
                let keys = items.into_keys(phase)?.into_iter();
                Batch::Keys(keys.map(|input| (reducer, input)).collect())
            }
            _ => return self.route(stage, items.into_keys(phase)?, NodeSet::new(), cx),
        };
        let to = cx.ring().owner(reducer);
        if cx.pass_over(NodeSet::from_iter([to])) {
            return Err(self.exhausted(stage));
        }
        self.send_work(stage, to, Awaited::Reducer, batch, cx);
        Ok(())
    }

    /// Sends each key to its first live primary that is not on a node of `tried`.
    fn route(
        &mut self,
        stage: usize,
        inputs: Vec<Input>,
        tried: NodeSet,
        cx: &mut Cx,
    ) -> Result<(), JobError> {
        let mut batches = BTreeMap::<NodeId, Vec<_>>::new();
        for input in inputs {
            let mut primaries = primaries(&input.key, cx).into_iter();
            let first = primaries.find(|primary| !tried.contains(primary.node));
            let first = first.ok_or_else(|| self.exhausted(stage))?;
            batches
                .entry(first.node)
                .or_default()
                .push((first.partition, input));
        }
        for (to, keys) in batches {
            let inputs = keys.iter().map(|(_, input)| input.clone()).collect();
            let what = Awaited::Keys(inputs, tried);
            self.send_work(stage, to, what, Batch::Keys(keys), cx);
        }
        Ok(())
    }

    /// Sends some of the outputs of `stage` to a node that is to work on the next.
    fn send_work(&mut self, stage: usize, to: NodeId, what: Awaited, batch: Batch, cx: &mut Cx) {
        let size = match &batch {
            Batch::Keys(keys) => keys.len(),
            Batch::Values(values) => values.len(),
        };
        let token = self.expect(stage, to, what, size);
        let work = Body::Work(token, self.plan.clone(), stage + 1, batch);
        self.job.send(to, work, cx);
    }

    fn exhausted(&self, stage: usize) -> JobError {
        let phase = self.plan.stages[stage + 1].phase;
        JobError::PreflistExhausted { phase }
    }

    /// Notes that a message was taken, or finds another taker for it.
    pub fn taken(&mut self, token: Token, taken: bool, cx: &mut Cx) -> Result<(), JobError> {
        let Some(sent) = self.answered(token) else {
            return Ok(());
        };
        match sent.what {
            Awaited::Results | Awaited::Objects(_) => {}
            _ if taken => _ = self.stages[sent.stage].1.insert(sent.to),
            Awaited::Reducer => return Err(self.exhausted(sent.stage)),
            Awaited::Keys(inputs, mut tried) => {
                tried.insert(sent.to);
                return self.route(sent.stage, inputs, tried, cx);
            }
        }
        Ok(())
    }

    /// Asks the next primary of each search for its object. None may have run out of primaries.
    pub fn fetch(&mut self, stage: usize, searches: Vec<Search>, cx: &mut Cx) {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for mut search in searches {
            let next = search.rest.remove(0);
            (batches.entry((next.node, next.partition)).or_default()).push(search);
        }
        for ((to, partition), searches) in batches {
            let keys = Vec::from_iter(searches.iter().map(|it| it.input.key.clone()));
            let token = self.expect(stage, to, Awaited::Objects(searches), keys.len());
            let task = Task::Fetch(Box::new((self.job, token, keys)));
            cx.ask(Replica::primary(partition, to), RequestId::none(), task);
        }
    }
}
