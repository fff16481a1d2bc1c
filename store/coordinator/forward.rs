//! Getting a write to a node of its preflist, since one of its vnodes has to give it a clock.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Coordinator, GRACE, Machine, Waiter, quorum, timeout};
use crate::config;
use crate::protocol::trace::Sequel;
use crate::protocol::{
    Caller, Change, Cx, Error, Forwarded, Message, Owner, RequestId, Response, Write,
};
use crate::ring::{NodeId, NodeSet, Preflist, Replica};
use crate::time::{MILLISECOND, Nanos, SECOND};

const POLL_TIMEOUT: Nanos = 100 * MILLISECOND;
const ACK_TIMEOUT: Nanos = 3 * SECOND;
/// Nodes with different views can pass a write round in a circle. It is dropped after this.
const MAX_HOPS: u8 = 16;

/// How often a node with several vnodes in the preflist hears first from the last, which it polls
/// first. Measured on Riak.
const LAST_ANSWERS_FIRST: f64 = 0.76;

/// Where a write is to be coordinated.
enum Place {
    /// On this node, by this vnode if it needs one.
    Here(Preflist, Option<Replica>),
    /// On one of these nodes. The second is the one to try when there is no poll, or no answer to it.
    Elsewhere(NodeSet, NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// Waiting for a node to answer the poll. If none has by this time, the write goes to this one.
    Polling(NodeId, Nanos),
    /// Waiting, until this time, for the word that the node has taken it up.
    Sent(NodeId, Nanos),
    /// Waiting only for the outcome.
    Accepted,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Forward {
    caller: Waiter,
    write: Arc<Write>,
    stage: Stage,
    /// The nodes that did not acknowledge it, and that it treats as down.
    avoid: NodeSet,
    /// When the caller is told of a timeout; never, once it has been answered.
    gives_up: Nanos,
}

impl Hash for Forward {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.stage, &self.write.context).hash(state);
    }
}

impl Forward {
    /// When there is next something to do. The wait for an acknowledgement goes on after the
    /// caller has been answered, as in Riak, where two processes do the waiting.
    fn deadline(&self) -> Option<Nanos> {
        match self.stage {
            Stage::Polling(_, until) | Stage::Sent(_, until) => Some(until.min(self.gives_up)),
            _ => (self.gives_up != Nanos::MAX).then_some(self.gives_up),
        }
    }
}

impl Coordinator {
    /// Coordinates `write` here if that is possible, and forwards it otherwise.
    #[inline]
    pub(super) fn route(&mut self, write: Arc<Write>, caller: Waiter, cx: &mut Cx) {
        match place(&write, cx.up, 0, cx) {
            Err(error) => self.reply(caller, Response::Refused(error), cx),
            Ok(Place::Here(preflist, first)) => self.start_put(write, &preflist, first, caller, cx),
            Ok(Place::Elsewhere(nodes, random)) => {
                let (id, polls) = (cx.open(Owner::Coordinator, POLL_TIMEOUT), polls(&write, cx));
                let forward = Forward {
                    caller,
                    stage: Stage::Polling(random, cx.now + POLL_TIMEOUT),
                    avoid: NodeSet::new(),
                    gives_up: cx.now + timeout(&write.params) + GRACE,
                    write,
                };
                self.machines.insert(id, Machine::Forward(forward));
                self.poll(id, polls.then_some(nodes), random, cx);
            }
        }
    }

    /// Asks `nodes` which is free or, without them, goes straight to `random`.
    fn poll(&mut self, id: RequestId, nodes: Option<NodeSet>, random: NodeId, cx: &mut Cx) {
        match nodes {
            Some(nodes) => nodes.iter().for_each(|to| cx.send(to, Message::Poll(id))),
            None => self.on_polled(random, id, cx),
        }
    }

    pub fn on_polled(&mut self, from: NodeId, id: RequestId, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        if !matches!(forward.stage, Stage::Polling(..)) {
            return;
        }
        let forwarded = Forwarded {
            origin: cx.id,
            id,
            hops: 1,
            write: forward.write.clone(),
        };
        cx.send(from, Message::Forward(forwarded));
        forward.stage = match retries(&forward.write, cx) {
            true => Stage::Sent(from, cx.now + ACK_TIMEOUT),
            false => Stage::Accepted,
        };
        self.reschedule_forward(id, cx);
    }

    fn reschedule_forward(&mut self, id: RequestId, cx: &mut Cx) {
        if let Some(Machine::Forward(forward)) = self.machines.get(id) {
            match forward.deadline() {
                Some(deadline) => cx.agenda.postpone(id, deadline, cx.io),
                None => _ = self.machines.close(id, cx.agenda),
            }
        }
    }

    /// Takes a write that `origin` has forwarded. One that does not belong here, by this node's
    /// view, is passed on without a poll, and only `origin` waits for it.
    pub fn on_forward(&mut self, forwarded: Forwarded, cx: &mut Cx) {
        let caller = Waiter::Caller(Caller::Forwarder(forwarded.origin, forwarded.id));
        let Forwarded { hops, write, .. } = forwarded;
        match place(&write, cx.up, hops, cx) {
            Err(error) => self.reply(caller, Response::Refused(error), cx),
            Ok(Place::Here(preflist, first)) => self.start_put(write, &preflist, first, caller, cx),
            Ok(Place::Elsewhere(_, to)) if hops < MAX_HOPS => {
                let hops = hops + 1;
                cx.send(
                    to,
                    Message::Forward(Forwarded {
                        hops,
                        write,
                        ..forwarded
                    }),
                );
            }
            Ok(Place::Elsewhere(..)) => {}
        }
    }

    /// Tells the node that forwarded a write, if one did, that it has passed validation and the
    /// hooks. One that is refused gets no such word, and so is tried again.
    #[inline]
    pub(super) fn acknowledge(&mut self, write: &Write, caller: &Waiter, cx: &mut Cx) {
        match *caller {
            Waiter::Caller(Caller::Forwarder(origin, id)) if origin == cx.id => {
                self.on_accepted(id, cx)
            }
            Waiter::Caller(Caller::Forwarder(origin, id)) if retries(write, cx) => {
                cx.send(origin, Message::Accepted(id));
            }
            _ => {}
        }
    }

    pub fn on_accepted(&mut self, id: RequestId, cx: &mut Cx) {
        if let Some(Machine::Forward(forward)) = self.machines.get(id)
            && matches!(forward.stage, Stage::Sent(..))
        {
            forward.stage = Stage::Accepted;
            if forward.deadline().is_none() {
                self.machines.close(id, cx.agenda);
            }
        }
    }

    /// Gives the caller the first outcome of any attempt.
    pub(super) fn forward_ended(&mut self, id: RequestId, response: Response, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        // Another attempt may have been stored, or may yet be if this one is never acknowledged.
        let twice = !forward.avoid.is_empty() || matches!(forward.stage, Stage::Sent(..));
        let response = match response {
            Response::Refused(error) if twice => Response::Failed(error),
            response => response,
        };
        let caller = std::mem::take(&mut forward.caller);
        forward.gives_up = Nanos::MAX;
        self.reschedule_forward(id, cx);
        self.reply(caller, response, cx);
    }

    pub(super) fn forward_timed_out(&mut self, id: RequestId, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        match forward.stage {
            Stage::Polling(random, until) if cx.now >= until => self.on_polled(random, id, cx),
            Stage::Sent(silent, until) if cx.now >= until => {
                // The silent node may still answer, so this request stays, and hears from both.
                forward.avoid.insert(silent);
                let cause = cx.cause().named("retry").with(silent.0.into());
                cx.continue_as(cause, Sequel::Retry);
                self.retry(id, cx);
            }
            _ if cx.now >= forward.gives_up => {
                self.forward_ended(id, Response::Failed(Error::Timeout), cx);
            }
            _ => self.reschedule_forward(id, cx),
        }
    }

    fn retry(&mut self, id: RequestId, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        let write = forward.write.clone();
        let place = place(&write, &cx.up.difference(&forward.avoid), 0, cx);
        forward.stage = match place {
            Ok(Place::Elsewhere(_, random)) => Stage::Polling(random, cx.now + POLL_TIMEOUT),
            _ => Stage::Accepted,
        };
        self.reschedule_forward(id, cx);
        let caller = Waiter::Caller(Caller::Forwarder(cx.id, id));
        match place {
            Err(error) => self.reply(caller, Response::Refused(error), cx),
            Ok(Place::Here(preflist, first)) => self.start_put(write, &preflist, first, caller, cx),
            Ok(Place::Elsewhere(nodes, random)) => {
                self.poll(id, polls(&write, cx).then_some(nodes), random, cx);
            }
        }
    }
}

/// Where a write that has been forwarded `hops` times belongs, when the nodes of `up` look up.
#[inline]
fn place(write: &Write, up: &NodeSet, hops: u8, cx: &mut Cx) -> Result<Place, Error> {
    let props = cx.catalog.props_of(write.key.bucket());
    let n = quorum::n_val(&write.params, props)?;
    let sloppy = write.params.sloppy_quorum.unwrap_or(props.sloppy_quorum);
    let preflist = cx.preflist_among(up, &write.key, n, sloppy);
    let needs_vnode = match write.change {
        Change::Update(_) => true,
        Change::Restore(_) => false,
        _ => cx.config.coordinator == config::Coordinator::Riak && write.params.asis != Some(true),
    };
    let draw = || cx.cause().named("coordinator").with(hops.into());
    let mut local = preflist.iter().copied().filter(|it| it.node == cx.id);
    let first = match local.next_back() {
        _ if preflist.is_empty() => return Err(Error::AllNodesDown),
        _ if !needs_vnode => None,
        Some(last) => {
            let others = local.clone().count() as u64;
            let overtaken = others > 0
                && hops == 0
                && polls(write, cx)
                && draw().fraction() >= LAST_ANSWERS_FIRST;
            match overtaken {
                true => local.nth(draw().with(1).below(others) as usize),
                false => Some(last),
            }
        }
        None => {
            let random = preflist[draw().below(preflist.len() as u64) as usize].node;
            let nodes = preflist.iter().map(|it| it.node).collect();
            return Ok(Place::Elsewhere(nodes, random));
        }
    };
    Ok(Place::Here(preflist, first))
}

fn polls(write: &Write, cx: &Cx) -> bool {
    write.params.mbox_check.unwrap_or(cx.config.mbox_check)
}

/// A data type's operation is never sent twice, because it would count twice.
fn retries(write: &Write, cx: &Cx) -> bool {
    let asked = write.params.retry_put_coordinator_failure;
    !matches!(write.change, Change::Update(_))
        && asked.unwrap_or(cx.config.retry_put_coordinator_failure)
}
