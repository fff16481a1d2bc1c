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

/// A vnode whose mailbox is thought to be this long coordinates only if no other is free.
const SOFT_LIMIT: u32 = 100;

/// How often a node with several vnodes in the preflist hears first from the last, which it polls
/// first. Measured on Riak.
const LAST_ANSWERS_FIRST: f64 = 0.76;

/// Where a write is to be coordinated.
enum Place {
    /// On this node, by this vnode if it needs one.
    Here(Preflist, Option<Replica>),
    /// On a node of this preflist. The second is the one to try when no other answers a poll: this
    /// one if it has a vnode there, and otherwise one at random.
    Elsewhere(Preflist, NodeId),
}

/// How a write comes to be placed.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// This node is the first to have it, or tries again.
    First,
    /// The poll has found no free vnode.
    LastResort,
    /// It has been forwarded so often.
    Forwarded(u8),
}

/// A poll that has found no free vnode yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Polling {
    /// Where the write goes when all have answered, or at `until`, and that vnode's load.
    best: (u32, NodeId),
    unanswered: u16,
    until: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Polling(Polling),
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
            Stage::Polling(Polling { until, .. }) | Stage::Sent(_, until) => {
                Some(until.min(self.gives_up))
            }
            _ => (self.gives_up != Nanos::MAX).then_some(self.gives_up),
        }
    }
}

impl Coordinator {
    /// Coordinates `write` here if that is possible, and forwards it otherwise.
    #[inline]
    pub(super) fn route(&mut self, write: Arc<Write>, caller: Waiter, cx: &mut Cx) {
        match (self.admit(true, cx)).and_then(|()| place(&write, cx.up, Occasion::First, cx)) {
            Err(error) => self.reply(caller, Response::Refused(error), cx),
            Ok(Place::Here(preflist, first)) => self.start_put(write, &preflist, first, caller, cx),
            Ok(Place::Elsewhere(preflist, otherwise)) => {
                let id = cx.open(Owner::Coordinator, POLL_TIMEOUT);
                let forward = Forward {
                    caller,
                    stage: Stage::Accepted,
                    avoid: NodeSet::new(),
                    gives_up: cx.now + timeout(&write.params) + GRACE,
                    write,
                };
                self.machines.insert(id, Machine::Forward(forward));
                self.poll(id, &preflist, otherwise, cx);
            }
        }
    }

    /// Moves a forwarded write on. It holds one of the node's places until it is accepted.
    fn set_stage(&mut self, id: RequestId, stage: Stage) {
        if let Some(Machine::Forward(forward)) = self.machines.get(id) {
            self.puts += usize::from(stage != Stage::Accepted);
            self.puts -= usize::from(forward.stage != Stage::Accepted);
            forward.stage = stage;
        }
    }

    /// Asks the other nodes of `preflist` which is free or, without polls, goes to `otherwise`.
    fn poll(&mut self, id: RequestId, preflist: &[Replica], otherwise: NodeId, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        if !polls(&forward.write, cx) {
            return self.forward_to(otherwise, id, cx);
        }
        // A forwarded write goes to its node's last vnode, so that is the one to ask.
        let mut asked = Preflist::from_iter(preflist.iter().rev().copied());
        asked.retain(|it| it.node != cx.id);
        asked.sort_by_key(|it| it.node);
        asked.dedup_by_key(|it| it.node);
        for vnode in &asked {
            cx.send(vnode.node, Message::Poll(id, vnode.partition));
        }
        let polling = Polling {
            best: (if otherwise == cx.id { 0 } else { u32::MAX }, otherwise),
            unanswered: asked.len() as u16,
            until: cx.now + POLL_TIMEOUT,
        };
        self.set_stage(id, Stage::Polling(polling));
    }

    pub fn on_polled(&mut self, from: NodeId, id: RequestId, load: u32, cx: &mut Cx) {
        let Some(Machine::Forward(Forward {
            stage: Stage::Polling(polling),
            ..
        })) = self.machines.get(id)
        else {
            return;
        };
        polling.best = polling.best.min((load, from));
        polling.unanswered -= 1;
        let (best, is_over) = (polling.best.1, polling.unanswered == 0);
        if load < SOFT_LIMIT {
            self.forward_to(from, id, cx);
        } else if is_over {
            self.forward_to(best, id, cx);
        }
    }

    fn forward_to(&mut self, to: NodeId, id: RequestId, cx: &mut Cx) {
        if to == cx.id {
            return self.place_again(id, Occasion::LastResort, cx);
        }
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        let stage = match retries(&forward.write, cx) {
            true => Stage::Sent(to, cx.now + ACK_TIMEOUT),
            false => Stage::Accepted,
        };
        let forwarded = Forwarded {
            origin: cx.id,
            id,
            hops: 1,
            write: forward.write.clone(),
        };
        cx.send(to, Message::Forward(forwarded));
        self.set_stage(id, stage);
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
        match (self.admit(true, cx))
            .and_then(|()| place(&write, cx.up, Occasion::Forwarded(hops), cx))
        {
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
            let is_answered = forward.gives_up == Nanos::MAX;
            self.set_stage(id, Stage::Accepted);
            if is_answered {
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
            Stage::Polling(it) if cx.now >= it.until => self.forward_to(it.best.1, id, cx),
            Stage::Sent(silent, until) if cx.now >= until => {
                // The silent node may still answer, so this request stays, and hears from both.
                forward.avoid.insert(silent);
                let cause = cx.cause().named("retry").with(silent.0.into());
                cx.continue_as(cause, Sequel::Retry);
                self.place_again(id, Occasion::First, cx);
            }
            _ if cx.now >= forward.gives_up => {
                self.forward_ended(id, Response::Failed(Error::Timeout), cx);
            }
            _ => self.reschedule_forward(id, cx),
        }
    }

    fn place_again(&mut self, id: RequestId, occasion: Occasion, cx: &mut Cx) {
        let Some(Machine::Forward(forward)) = self.machines.get(id) else {
            return;
        };
        let write = forward.write.clone();
        let place = place(&write, &cx.up.difference(&forward.avoid), occasion, cx);
        match &place {
            Ok(Place::Elsewhere(preflist, otherwise)) => self.poll(id, preflist, *otherwise, cx),
            _ => self.set_stage(id, Stage::Accepted),
        }
        self.reschedule_forward(id, cx);
        let caller = Waiter::Caller(Caller::Forwarder(cx.id, id));
        match place {
            Err(error) => self.reply(caller, Response::Refused(error), cx),
            Ok(Place::Here(preflist, first)) => self.start_put(write, &preflist, first, caller, cx),
            Ok(Place::Elsewhere(..)) => {}
        }
    }
}

/// Where a write belongs, when the nodes of `up` look up.
#[inline]
fn place(write: &Write, up: &NodeSet, occasion: Occasion, cx: &mut Cx) -> Result<Place, Error> {
    let props = cx.catalog.props_of(write.key.bucket());
    let n = quorum::n_val(&write.params, props)?;
    let sloppy = write.params.sloppy_quorum.unwrap_or(props.sloppy_quorum);
    let preflist = cx.preflist_among(up, &write.key, n, sloppy);
    let needs_vnode = match write.change {
        Change::Update(_) => true,
        Change::Restore(_) => false,
        _ => cx.config.coordinator == config::Coordinator::Riak && write.params.asis != Some(true),
    };
    let hops = match occasion {
        Occasion::Forwarded(hops) => hops,
        _ => 0,
    };
    let draw = || cx.cause().named("coordinator").with(hops.into());
    let mut local = preflist.iter().copied().filter(|it| it.node == cx.id);
    let load = |vnode: &Replica| cx.proxies.load(vnode.partition);
    let least_loaded = local.clone().rev().min_by_key(load);
    let first = match local.next_back() {
        _ if preflist.is_empty() => return Err(Error::AllNodesDown),
        _ if !needs_vnode => None,
        Some(last) if hops > 0 || !polls(write, cx) => Some(last),
        Some(last) => {
            let others = local.clone().count() as u64;
            let quickest = match others > 0 && draw().fraction() >= LAST_ANSWERS_FIRST {
                true => local.nth(draw().with(1).below(others) as usize),
                false => Some(last),
            };
            let first = quickest.filter(|it| load(it) < SOFT_LIMIT).or(least_loaded);
            if occasion == Occasion::First
                && first.is_some_and(|it| load(&it) >= SOFT_LIMIT)
                && preflist.iter().any(|it| it.node != cx.id)
            {
                return Ok(Place::Elsewhere(preflist, cx.id));
            }
            first
        }
        None => {
            let random = preflist[draw().below(preflist.len() as u64) as usize].node;
            return Ok(Place::Elsewhere(preflist, random));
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
