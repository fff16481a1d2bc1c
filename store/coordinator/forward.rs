//! Getting a write to a node of its preflist, since one of its vnodes has to give it a clock.

use std::sync::Arc;

use super::{Caller, Machine, quorum, timeout};
use crate::Coordinator;
use crate::node::{Change, Error, Io, Message, Node, RequestId, Response, Sequel, Write};
use crate::ring::{NodeId, NodeSet, Preflist};
use crate::time::{MILLISECOND, Nanos, SECOND};

const POLL_TIMEOUT: Nanos = 100 * MILLISECOND;
const ACK_TIMEOUT: Nanos = 3 * SECOND;
/// How much longer than the write's own timeout the receiving node waits.
const GRACE: Nanos = 100 * MILLISECOND;
/// Nodes with different views can pass a write round in a circle. It is dropped after this.
const MAX_HOPS: u8 = 16;

/// Where a write has been.
#[derive(Clone, Debug, Default)]
pub(super) struct Route {
    hops: u8,
    /// Nodes that did not acknowledge it, and that it treats as down.
    avoid: Option<Box<NodeSet>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Waiting for a node to answer the poll. If none does, the write goes to this one.
    Polling(NodeId),
    /// Waiting, until this time, for this node's acknowledgement.
    Sent(NodeId, Nanos),
    /// Waiting only for the outcome.
    Accepted,
}

#[derive(Debug)]
pub(crate) struct Forward {
    caller: Caller,
    write: Arc<Write>,
    route: Route,
    stage: Stage,
    retried: bool,
    /// When the caller is told of a timeout; never, once it has been answered.
    gives_up: Nanos,
}

impl Forward {
    /// When there is next something to do. The wait for an acknowledgement goes on after the
    /// caller has been answered, as in Riak, where two processes do the waiting.
    fn deadline(&self) -> Option<Nanos> {
        match self.stage {
            Stage::Sent(_, until) => Some(until.min(self.gives_up)),
            _ => (self.gives_up != Nanos::MAX).then_some(self.gives_up),
        }
    }
}

impl Node {
    /// Coordinates `write` here if that is possible, and forwards it otherwise.
    #[inline]
    pub(super) fn route(&mut self, write: Arc<Write>, caller: Caller, route: Route, io: &mut Io) {
        let preflist = match self.write_preflist(&write, &route, io) {
            Ok(preflist) => preflist,
            Err(error) => return self.answer(caller, Response::Refused(error), io),
        };
        let needs_vnode = match write.change {
            Change::Update(_) => true,
            Change::Restore(_) => false,
            _ => io.config.coordinator == Coordinator::Riak && write.params.asis != Some(true),
        };
        let local = preflist.iter().find(|replica| replica.node == self.id);
        if !needs_vnode || local.is_some() {
            let first = local.copied().filter(|_| needs_vnode);
            return self.start_put(write, &preflist, first, caller, io);
        }
        let draw = io.cause.named("coordinator").with(route.hops.into());
        let random = preflist[draw.below(preflist.len() as u64) as usize].node;
        let polls = write.params.mbox_check.unwrap_or(io.config.mbox_check);
        let gives_up = io.now + timeout(&write.params) + GRACE;
        let forward = Forward {
            caller,
            write,
            route,
            stage: Stage::Polling(random),
            retried: false,
            gives_up,
        };
        let deadline = io.now + POLL_TIMEOUT;
        let id = self.pending.insert(Machine::Forward(forward), deadline, io);
        if !polls {
            return self.on_polled(random, id, io);
        }
        let nodes: NodeSet = preflist.iter().map(|replica| replica.node).collect();
        for node in nodes.iter() {
            io.send(node, Message::Poll(id));
        }
    }

    #[inline]
    fn write_preflist(&self, write: &Write, route: &Route, io: &Io) -> Result<Preflist, Error> {
        let props = io.catalog.props_of(write.key.bucket());
        let n = quorum::n_val(&write.params, props)?;
        let sloppy = write.params.sloppy_quorum.unwrap_or(props.sloppy_quorum);
        let up = (route.avoid.as_ref()).map_or(self.up, |avoid| self.up.difference(avoid));
        let first = self.ring.partition_of(write.key.position());
        let preflist = self.ring.preflist(first, n.into(), &up, sloppy);
        match preflist.is_empty() {
            true => Err(Error::AllNodesDown),
            false => Ok(preflist),
        }
    }

    pub(crate) fn on_polled(&mut self, from: NodeId, id: RequestId, io: &mut Io) {
        let Some(Machine::Forward(forward)) = self.pending.get(id) else {
            return;
        };
        if !matches!(forward.stage, Stage::Polling(_)) {
            return;
        }
        let message = Message::Forward {
            id,
            hops: forward.route.hops + 1,
            write: forward.write.clone(),
            avoid: forward.route.avoid.clone(),
        };
        io.send(from, message);
        // A data type's operation is never sent twice, because it would count twice.
        let retries = !matches!(forward.write.change, Change::Update(_))
            && (forward.write.params.retry_put_coordinator_failure)
                .unwrap_or(io.config.retry_put_coordinator_failure);
        forward.stage = match retries {
            true => Stage::Sent(from, io.now + ACK_TIMEOUT),
            false => Stage::Accepted,
        };
        self.reschedule_forward(id, io);
    }

    fn reschedule_forward(&mut self, id: RequestId, io: &mut Io) {
        if let Some(Machine::Forward(forward)) = self.pending.get(id) {
            match forward.deadline() {
                Some(deadline) => self.pending.postpone(id, deadline, io),
                None => self.pending.remove(id),
            }
        }
    }

    pub(crate) fn on_forward(
        &mut self,
        from: NodeId,
        id: RequestId,
        hops: u8,
        write: Arc<Write>,
        avoid: Option<Box<NodeSet>>,
        io: &mut Io,
    ) {
        io.send(from, Message::Accepted(id));
        if hops <= MAX_HOPS {
            let route = Route { hops, avoid };
            self.route(write, Caller::Forwarder(from, id), route, io);
        }
    }

    pub(crate) fn on_accepted(&mut self, from: NodeId, id: RequestId) {
        if let Some(Machine::Forward(forward)) = self.pending.get(id)
            && matches!(forward.stage, Stage::Sent(to, _) if to == from)
        {
            forward.stage = Stage::Accepted;
            if forward.deadline().is_none() {
                self.pending.remove(id);
            }
        }
    }

    /// Gives the caller the first outcome of any attempt.
    pub(super) fn forward_ended(&mut self, id: RequestId, response: Response, io: &mut Io) {
        let Some(Machine::Forward(forward)) = self.pending.get(id) else {
            return;
        };
        // Another attempt may have been stored, or may yet be if this one is never acknowledged.
        let twice = forward.retried || matches!(forward.stage, Stage::Sent(..));
        let response = match response {
            Response::Refused(error) if twice => Response::Failed(error),
            response => response,
        };
        let caller = std::mem::take(&mut forward.caller);
        forward.gives_up = Nanos::MAX;
        self.reschedule_forward(id, io);
        self.answer(caller, response, io);
    }

    pub(super) fn forward_timed_out(&mut self, id: RequestId, io: &mut Io) {
        let Some(Machine::Forward(forward)) = self.pending.get(id) else {
            return;
        };
        match forward.stage {
            Stage::Polling(random) => self.on_polled(random, id, io),
            Stage::Sent(silent, until) if io.now >= until => {
                // The silent node may still answer, so this request stays, and hears from both.
                (forward.stage, forward.retried) = (Stage::Accepted, true);
                let (write, mut route) = (forward.write.clone(), forward.route.clone());
                route.avoid.get_or_insert_default().insert(silent);
                self.reschedule_forward(id, io);
                io.continue_as(io.cause.named("retry"), Sequel::Retry);
                self.route(write, Caller::Forwarder(self.id, id), route, io);
            }
            _ if io.now >= forward.gives_up => {
                self.forward_ended(id, Response::Failed(Error::Timeout), io);
            }
            _ => self.reschedule_forward(id, io),
        }
    }
}
