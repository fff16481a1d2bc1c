//! One state machine for each kind of request, run by the node that received it.

mod forward;
mod get;
mod put;
mod quorum;
mod write;

use std::sync::Arc;

use crate::node::{
    Effect, Error, Io, Message, Node, RequestId, Response, Task, Ticket, Timer, Write,
};
use crate::object::Key;
use crate::props::Params;
use crate::ring::NodeId;
use crate::time::{Nanos, SECOND, nanos};

pub(crate) const DEFAULT_TIMEOUT: Nanos = 60 * SECOND;
/// A request that stands still and that no one resumes is dropped after this long.
pub(crate) const LONGEST_HOLD: Nanos = 365 * 86_400 * SECOND;

/// A request in progress.
#[derive(Debug)]
pub(crate) enum Machine {
    Get(get::Get),
    Put(put::Put),
    Forward(forward::Forward),
    Ping(Caller),
    Scan(Box<crate::scan::Coordinator>),
    Job(Box<crate::mapreduce::Run>),
}

impl Machine {
    /// Whether the request stands still until it is resumed.
    pub fn is_held(&self) -> bool {
        match self {
            Machine::Scan(scan) => scan.is_held(),
            Machine::Job(run) => run.is_held(),
            _ => false,
        }
    }
}

/// Who waits for a request's response.
#[derive(Clone, Debug, Default)]
pub(crate) enum Caller {
    /// No one: the request is made for its side effects, or has been answered.
    #[default]
    Nobody,
    Client(Ticket),
    /// Anti-entropy, which reads one key at a time.
    Exchange,
    /// A job or a link walk, which is gathering its functions or its inputs.
    Job(RequestId),
    /// A node, perhaps this one, that forwarded a write.
    Forwarder(NodeId, RequestId),
    /// A delete or conditional put, which reads first.
    Writer(Box<(Arc<Write>, Caller)>),
    /// A delete, which reads the key again once its tombstone is written.
    Deleter(Box<(Key, Caller)>),
}

#[inline]
fn timeout(params: &Params) -> Nanos {
    params.timeout.map_or(DEFAULT_TIMEOUT, nanos)
}

impl Node {
    #[inline]
    pub(crate) fn answer(&mut self, caller: Caller, response: Response, io: &mut Io) {
        match caller {
            Caller::Nobody => {}
            Caller::Exchange => io.after(0, Timer::Mended),
            Caller::Job(id) => self.on_job_response(id, response, io),
            Caller::Client(ticket) => io.emit(Effect::Respond(ticket, response)),
            Caller::Forwarder(node, id) => io.send(node, Message::Outcome(id, response.into())),
            Caller::Writer(writer) => self.write_after_read(writer.0, writer.1, response, io),
            Caller::Deleter(deleter) => self.finish_delete(deleter.0, deleter.1, response, io),
        }
    }

    pub(crate) fn on_deadline(&mut self, io: &mut Io) {
        while let Some(id) = self.pending.expired(io) {
            let timeout = Response::Failed(Error::Timeout);
            match self.pending.get(id) {
                Some(Machine::Get(_)) => self.get_timed_out(id, io),
                Some(Machine::Put(_)) => self.finish_put(id, timeout, io),
                Some(Machine::Forward(_)) => self.forward_timed_out(id, io),
                Some(Machine::Scan(_)) => self.finish_scan(id, timeout, io),
                Some(Machine::Job(_)) => self.finish_job(id, timeout, io),
                _ => self.on_outcome(id, timeout, io),
            }
        }
    }

    /// Passes on what another node, or a vnode, answered for this one.
    pub(crate) fn on_outcome(&mut self, id: RequestId, response: Response, io: &mut Io) {
        let Some(Machine::Ping(caller)) = self.pending.get(id) else {
            return self.forward_ended(id, response, io);
        };
        let caller = std::mem::take(caller);
        self.pending.remove(id);
        self.answer(caller, response, io);
    }

    /// Lets a scan or a job that stands still go on.
    pub(crate) fn resume(
        &mut self,
        id: RequestId,
        hold_after: Option<usize>,
        caller: Caller,
        io: &mut Io,
    ) {
        match self.pending.get(id) {
            Some(Machine::Job(_)) => self.resume_job(id, hold_after, caller, io),
            _ => self.resume_scan(id, hold_after, caller, io),
        }
    }

    pub(crate) fn start_ping(&mut self, key: &Key, caller: Caller, io: &mut Io) {
        let Some(&primary) = self.preflist(key, 1, false).first() else {
            return self.answer(caller, Response::Refused(Error::AllNodesDown), io);
        };
        let deadline = io.now + DEFAULT_TIMEOUT;
        let id = self.pending.insert(Machine::Ping(caller), deadline, io);
        quorum::ask(primary, id, Task::Ping, io);
    }
}
