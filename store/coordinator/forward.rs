//! Getting a write to a node of its preflist, since one of its vnodes has to give it a clock.

use std::sync::Arc;

use super::{Coordinator, Machine, Waiter, quorum, timeout};
use crate::config;
use crate::protocol::trace::Sequel;
use crate::protocol::{Caller, Change, Cx, Error, Message, Owner, RequestId, Response, Write};
use crate::ring::{NodeId, NodeSet, Preflist};
use crate::time::{MILLISECOND, Nanos, SECOND};

const POLL_TIMEOUT: Nanos = 100 * MILLISECOND;
const ACK_TIMEOUT: Nanos = 3 * SECOND;
/// How much longer than the write's own timeout the receiving node waits.
const GRACE: Nanos = 100 * MILLISECOND;
/// Nodes with different views can pass a write round in a circle. It is dropped after this.
const MAX_HOPS: u8 = 16;

/// Where a write has been.
#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Forward {
    caller: Waiter,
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

impl Coordinator {
    /// Coordinates `write` here if that is possible, and forwards it otherwise.
    #[inline]
    pub(super) fn route(&mut self, write: Arc<Write>, caller: Waiter, route: Route, cx: &mut Cx) {
        let preflist = match Coordinator::write_preflist(&write, &route, cx) {
            Ok(preflist) => preflist,
            Err(error) => return self.reply(caller, Response::Refused(error), cx),
        };
        let needs_vnode = match write.change {
            Change::Update(_) => true,
            Change::Restore(_) => false,
            _ => {
                cx.config.coordinator == config::Coordinator::Riak
                    && write.params.asis != Some(true)
            }
        };
        let local = preflist.iter().find(|replica| replica.node == cx.id);
        if !needs_vnode || local.is_some() {
            let first = local.copied().filter(|_| needs_vnode);
            return self.start_put(write, &preflist, first, caller, cx);
        }
        let draw = cx.cause().named("coordinator").with(route.hops.into());
        let random = preflist[draw.below(preflist.len() as u64) as usize].node;
        let polls = write.params.mbox_check.unwrap_or(cx.config.mbox_check);
        let gives_up = cx.now + timeout(&write.params) + GRACE;
        let forward = Forward {
            caller,
            write,
            route,
            stage: Stage::Polling(random),
            retried: false,
            gives_up,
        };
        let id = cx.open(Owner::Coordinator, POLL_TIMEOUT);
        self.machines.insert(id, Machine::Forward(forward));
        if !polls {
            return self.on_polled(random, id, cx);
        }
        let nodes: NodeSet = preflist.iter().map(|replica| replica.node).collect();
        for node in nodes.iter() {
            cx.send(node, Message::Poll(id));
        }
    }

    #[inline]
    fn write_preflist(write: &Write, route: &Route, cx: &Cx) -> Result<Preflist, Error> {
        let props = cx.catalog.props_of(write.key.bucket());
        let n = quorum::n_val(&write.params, props)?;
        let sloppy = write.params.sloppy_quorum.unwrap_or(props.sloppy_quorum);
        let up = (route.avoid.as_ref()).map_or(*cx.up, |avoid| cx.up.difference(avoid));
        let preflist = cx.ring().preflist_at(write.key.position(), n, &up, sloppy);
        match preflist.is_empty() {
            true => Err(Error::AllNodesDown),
            false => Ok(preflist),
        }
    }

    pub fn on_polled(&mut self, from: NodeId, id: RequestId, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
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
        cx.send(from, message);
        // A data type's operation is never sent twice, because it would count twice.
        let retries = !matches!(forward.write.change, Change::Update(_))
            && (forward.write.params.retry_put_coordinator_failure)
                .unwrap_or(cx.config.retry_put_coordinator_failure);
        forward.stage = match retries {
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

    pub fn on_forward(
        &mut self,
        from: NodeId,
        id: RequestId,
        hops: u8,
        write: Arc<Write>,
        avoid: Option<Box<NodeSet>>,
        cx: &mut Cx,
    ) {
        cx.send(from, Message::Accepted(id));
        if hops <= MAX_HOPS {
            let route = Route { hops, avoid };
            self.route(
                write,
                Waiter::Caller(Caller::Forwarder(from, id)),
                route,
                cx,
            );
        }
    }

    pub fn on_accepted(&mut self, from: NodeId, id: RequestId, cx: &mut Cx) {
        if let Some(Machine::Forward(forward)) = self.machines.get(id)
            && matches!(forward.stage, Stage::Sent(to, _) if to == from)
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
        let twice = forward.retried || matches!(forward.stage, Stage::Sent(..));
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
            Stage::Polling(random) => self.on_polled(random, id, cx),
            Stage::Sent(silent, until) if cx.now >= until => {
                // The silent node may still answer, so this request stays, and hears from both.
                (forward.stage, forward.retried) = (Stage::Accepted, true);
                let (write, mut route) = (forward.write.clone(), forward.route.clone());
                route.avoid.get_or_insert_default().insert(silent);
                self.reschedule_forward(id, cx);
                let cause = cx.cause().named("retry");
                cx.continue_as(cause, Sequel::Retry);
                let caller = Waiter::Caller(Caller::Forwarder(cx.id, id));
                self.route(write, caller, route, cx);
            }
            _ if cx.now >= forward.gives_up => {
                self.forward_ended(id, Response::Failed(Error::Timeout), cx);
            }
            _ => self.reschedule_forward(id, cx),
        }
    }
}
