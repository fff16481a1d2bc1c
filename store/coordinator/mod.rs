//! Requests on one key: a state machine for each, run by the node that received it.

mod forward;
mod get;
mod hooks;
mod once;
mod put;
mod quorum;
mod versions;
mod write;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub(crate) use get::is_readable;

use crate::object::Key;
use crate::props::Params;
use crate::protocol::ensemble::{Ask, Wish};
use crate::protocol::trace::Note;
use crate::protocol::{
    Caller, Cx, DEFAULT_TIMEOUT, Errand, Error, GRACE, Owner, Reply, RequestId, Response, Table,
    Task, Write,
};
use crate::ring::Partition;
use crate::time::{Nanos, nanos};

/// The gets, puts and deletes that a node is running.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coordinator {
    machines: Table<Machine>,
    /// How many deletes have yet to read their keys again.
    reap_reads: usize,
    /// How many gets, and puts, hold one of the places of `max_concurrent_requests`.
    gets: usize,
    puts: usize,
}

#[derive(Clone, Debug, PartialEq)]
enum Machine {
    Get(get::Get),
    Put(put::Put),
    Forward(forward::Forward),
    /// Waits for the outcome of a ping, or of a delete that may outlast its client.
    Await(Caller),
    /// Waits for the leader of a consistent key.
    Routed(Waiter),
}

/// Who waits for a machine's response.
#[derive(Clone, Debug, PartialEq)]
enum Waiter {
    Caller(Caller),
    /// A delete or conditional put, which reads first.
    Writer(Arc<Write>, Caller),
    /// A delete, which reads the key again once its tombstone is written.
    Deleter(Key, Caller),
}

/// What a get or a put makes of a reply, or of its deadline.
#[derive(Default)]
struct Step {
    answer: Option<(Waiter, Response)>,
    /// Whether it waits for nothing more.
    ended: bool,
}

impl Default for Waiter {
    fn default() -> Waiter {
        Waiter::Caller(Caller::Nobody)
    }
}

#[inline]
fn timeout(params: &Params) -> Nanos {
    params.timeout.map_or(DEFAULT_TIMEOUT, nanos)
}

/// The parameters of a read that the store makes for itself. A bucket's `sloppy_quorum` stands
/// for what its clients send, so it does not apply.
pub(crate) fn own_read() -> Params {
    Params {
        sloppy_quorum: Some(true),
        ..Params::default()
    }
}

impl Hash for Coordinator {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for machine in self.machines.states() {
            match machine {
                Machine::Get(get) => get.hash(state),
                Machine::Put(put) => put.hash(state),
                Machine::Forward(forward) => forward.hash(state),
                Machine::Await(_) | Machine::Routed(_) => {}
            }
        }
    }
}

impl Coordinator {
    /// Makes ready for an agenda that starts its ids again.
    pub fn forget_requests(&mut self) {
        self.machines = Table::default();
    }

    /// Whether it has nothing to come beside the requests on the agenda.
    pub fn is_idle(&self) -> bool {
        self.reap_reads == 0
    }

    #[inline]
    pub fn running(&self, puts: bool) -> usize {
        if puts { self.puts } else { self.gets }
    }

    /// Refuses one more put, or get, if every place is taken.
    #[inline]
    fn admit(&self, put: bool, cx: &mut Cx) -> Result<(), Error> {
        let running = self.running(put);
        if running < cx.config.max_concurrent_requests {
            return Ok(());
        }
        cx.note(|| Note::TurnedAway(running));
        Err(Error::Overload)
    }

    #[inline]
    fn reply(&mut self, waiter: Waiter, response: Response, cx: &mut Cx) {
        match waiter {
            Waiter::Caller(Caller::Forwarder(node, id)) if node == cx.id => {
                self.on_outcome(id, response, cx)
            }
            Waiter::Caller(caller) => cx.answer(caller, response),
            Waiter::Writer(write, caller) => self.write_after_read(write, caller, response, cx),
            Waiter::Deleter(key, caller) => self.finish_delete(key, caller, response, cx),
        }
    }

    /// Takes a vnode's answer to a get or a put.
    #[inline]
    pub fn on_reply(&mut self, id: RequestId, partition: Partition, reply: Reply, cx: &mut Cx) {
        let step = match (self.machines.get(id), reply) {
            (Some(Machine::Get(get)), Reply::Held(object)) => get.hear(partition, Ok(object), cx),
            (Some(Machine::Get(get)), Reply::Overloaded) => get.hear(partition, Err(()), cx),
            (Some(Machine::Put(put)), reply) => put.hear(id, partition, reply, cx),
            _ => return,
        };
        self.follow(id, step, cx);
    }

    pub fn on_deadline(&mut self, id: RequestId, cx: &mut Cx) {
        let timeout = Response::Failed(Error::Timeout);
        let step = match self.machines.get(id) {
            Some(Machine::Get(get)) => get.conclude(Some(timeout), true, cx),
            Some(Machine::Put(put)) => put.conclude(timeout, cx),
            Some(Machine::Forward(_)) => return self.forward_timed_out(id, cx),
            _ => return self.on_outcome(id, timeout, cx),
        };
        self.follow(id, step, cx);
    }

    #[inline]
    fn follow(&mut self, id: RequestId, step: Step, cx: &mut Cx) {
        if step.ended {
            match self.machines.close(id, cx.agenda) {
                Some(Machine::Get(_)) => self.gets -= 1,
                _ => self.puts -= 1,
            }
        }
        if let Some((waiter, response)) = step.answer {
            self.reply(waiter, response, cx);
        }
    }

    /// Passes on what another node, or a vnode, answered for this one.
    pub fn on_outcome(&mut self, id: RequestId, response: Response, cx: &mut Cx) {
        let waiter = match self.machines.get(id) {
            Some(&mut Machine::Await(caller)) => Waiter::Caller(caller),
            Some(Machine::Routed(waiter)) => std::mem::take(waiter),
            _ => return self.forward_ended(id, response, cx),
        };
        self.machines.close(id, cx.agenda);
        self.reply(waiter, response, cx);
    }

    /// Has the leader of a consistent key carry out a request. Only its `timeout` counts of `params`.
    fn consult(&mut self, wish: Wish, params: &Params, waiter: Waiter, cx: &mut Cx) {
        if cx.trace.is_full() {
            cx.preflist(
                wish.key(),
                cx.catalog.props_of(wish.key().bucket()).n_val,
                false,
            );
        }
        let (origin, id) = (cx.id, cx.open(Owner::Coordinator, timeout(params) + GRACE));
        self.machines.insert(id, Machine::Routed(waiter));
        cx.pass_on(Errand::Route(Ask { origin, id, wish }));
    }

    pub fn ping(&mut self, key: &Key, caller: Caller, cx: &mut Cx) {
        let Some(&primary) = cx.preflist(key, 1, false).first() else {
            return cx.answer(caller, Response::Refused(Error::AllNodesDown));
        };
        let id = cx.open(Owner::Coordinator, DEFAULT_TIMEOUT);
        self.machines.insert(id, Machine::Await(caller));
        cx.ask(primary, id, Task::Ping);
    }
}
